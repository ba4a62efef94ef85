"""Converts between trees and the token ids that a sequence-to-sequence network reads and writes."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from srtop.tree import Node, read_top, write_top

PADDING_ID, UNKNOWN_ID, BOUNDARY_ID = range(3)
"""`BOUNDARY_ID` ends every sequence, and is the decoder's first input."""
MIN_WORD_COUNT = 2

_SPECIAL_TOKENS = ("<padding>", "<unknown>", "<boundary>")


class SequencePair(NamedTuple):
    source: list[int]
    target: list[int]


class SequenceCodec:
    """The vocabularies of the training trees. Words are case-folded, and rare ones are unknown.

    Args:
        training_trees: In the TOP notation.
        limits_output: Whether every word of a target is `UNKNOWN_ID`: the paper's limited output
            token vocabulary.
    """

    def __init__(self, training_trees: Iterable[str], limits_output: bool) -> None:
        counts = Counter(token for top in training_trees for token in _split_tokens(top))
        brackets = sorted(filter(_is_bracket, counts))
        words = sorted(
            token
            for token, count in counts.items()
            if count >= MIN_WORD_COUNT and not _is_bracket(token) and token not in _SPECIAL_TOKENS
        )
        self.source_tokens = [*_SPECIAL_TOKENS, *words]
        self.target_tokens = [*_SPECIAL_TOKENS, *brackets, *([] if limits_output else words)]
        self._source_ids = _index_tokens(self.source_tokens)
        self._target_ids = _index_tokens(self.target_tokens)

    def encode_tree(self, top: str) -> SequencePair:
        tokens = _split_tokens(top)
        source = [self._source_ids.get(t, UNKNOWN_ID) for t in tokens if not _is_bracket(t)]
        target = [self._target_ids.get(token, UNKNOWN_ID) for token in tokens]
        return SequencePair([*source, BOUNDARY_ID], [*target, BOUNDARY_ID])

    def decode_tree(self, target: Iterable[int], words: Sequence[str]) -> str:
        """Return `target` in the TOP notation, with `words` in the order of its word tokens.

        Nothing is repaired: the result can have unbalanced brackets, or the wrong number of words.
        """
        escaped_words = iter(write_top(words, Node("", 0, len(words))).split()[1:-1])
        tokens = [self.target_tokens[index] for index in target if index != BOUNDARY_ID]
        return " ".join(
            token if _is_bracket(token) else next(escaped_words, token) for token in tokens
        )


def pad_sequences(sequences: Iterable[list[int]], device: torch.device) -> Tensor:
    """Return [batch_size, sequence_length]."""
    tensors = [torch.tensor(sequence) for sequence in sequences]
    return pad_sequence(tensors, batch_first=True, padding_value=PADDING_ID).to(device)


def batch_by_length(lengths: Sequence[float], batch_size: int) -> Iterator[tuple[int, ...]]:
    """Return the indices of `lengths` in batches of similar length."""
    indices = sorted(range(len(lengths)), key=lengths.__getitem__)
    return batched(indices, batch_size, strict=False)


def _split_tokens(top: str) -> list[str]:
    tokens = write_top(*read_top(top)).split()
    return [token if _is_bracket(token) else token.casefold() for token in tokens]


def _is_bracket(token: str) -> bool:
    return token.startswith(("[", "]"))


def _index_tokens(tokens: Sequence[str]) -> dict[str, int]:
    """Leave out the special tokens, so that a word that is spelled like one is unknown."""
    return {token: index for index, token in enumerate(tokens) if index >= len(_SPECIAL_TOKENS)}
