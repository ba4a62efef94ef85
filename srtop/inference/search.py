"""Runs the encoder and a search over any number of utterances, in batches of similar length."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from srtop.inference.backends.protocol import Backend, DeviceArray, EncoderOutput
from srtop.inference.batching import batch_by_size
from srtop.inference.beam import Beam, beam_search, rank_derivations
from srtop.inference.speculative import speculative_decode
from srtop.tokenization import SubwordTokenizer, TokenizedWords
from srtop.transitions.derivation import ActionVocabulary, Derivation
from srtop.transitions.grammar import NO_GRAMMAR, Grammar
from srtop.tree import Node

RETRY_BEAM, MAX_RETRY_BEAM = 4, 16
"""The beam width per requested tree, and in all, for an utterance with too few allowed trees."""


class SearchBatch(NamedTuple):
    """The search results of one batch."""

    indices: list[int]
    """The index of each of its utterances in the search's input."""
    derivations: list[list[Derivation]]
    """Each utterance's derivations, best first."""
    features: DeviceArray
    """The word encoder's output: [batch_size, sequence_length, hidden_size]."""
    words: DeviceArray
    """`EncoderOutput.words`."""

    @property
    def trees(self) -> list[Node]:
        return [derivations[0].tree for derivations in self.derivations]


@dataclass
class Search:
    """A network's backend with its vocabularies and decoding settings."""

    backend: Backend
    action_vocabulary: ActionVocabulary
    tokenizer: SubwordTokenizer
    beam: int = 1
    grammar: Grammar = NO_GRAMMAR
    check_cancelled: Callable[[], None] = lambda: None
    """Called before each call of the encoder or the decoder. It may raise to end the search."""

    def decode_batches(
        self,
        utterances: Sequence[TokenizedWords],
        top_k: int = 1,
        root_labels: Collection[str] | None = None,
    ) -> Iterator[SearchBatch]:
        """Yield the results batch by batch. No utterance's result depends on the others.

        Args:
            utterances: Tokenized utterances, each with at least one word.
            top_k: The largest number of derivations to return for an utterance.
            root_labels: The allowed labels of the root. None allows all.
        """
        max_tokens = self.backend.max_batch_tokens // max(self.beam, top_k)
        for indices, encoder_output in self.encode_batches(utterances, max_tokens):
            lengths = {row: utterances[index].word_count for row, index in enumerate(indices)}
            results = self._decode_rows(encoder_output, lengths, top_k)
            if root_labels is not None:
                lengths = {
                    row: length
                    for row, length in lengths.items()
                    if any(result.tree.label not in root_labels for result in results[row])
                }
                restricted = self._decode_rows(encoder_output, lengths, top_k, root_labels)
                for row, derivations in restricted.items():
                    results[row] = _merge_results(results[row], derivations, root_labels)[:top_k]
            yield SearchBatch(
                indices, list(results.values()), encoder_output.features, encoder_output.words
            )

    def encode_batches(
        self, utterances: Sequence[TokenizedWords], max_tokens: int
    ) -> Iterator[tuple[list[int], EncoderOutput]]:
        """Yield batches of up to `max_tokens`, as indices in `utterances` and encoder outputs."""
        token_counts = [len(tokens.input_ids) for tokens in utterances]
        for indices in batch_by_size(token_counts, max_tokens, self.backend.max_padding_tokens):
            self.check_cancelled()
            inputs = self.tokenizer.pad_batch([utterances[index] for index in indices])
            yield indices, self.backend.encode(*inputs)

    def _decode_rows(
        self,
        encoder_output: EncoderOutput,
        lengths: Mapping[int, int],
        top_k: int,
        root_labels: Collection[str] | None = None,
    ) -> dict[int, list[Derivation]]:
        """Decode the rows in `lengths` into trees that the grammar allows.

        A row with too few such trees is decoded again with a wider beam, and one with none then
        with a smaller intent budget. The last budget is 1, which always gives an allowed tree.
        A greedy search that only nested too deeply stays greedy, since a beam is far slower.
        """
        width, max_intents = max(self.beam, top_k), self.grammar.max_intents
        retry_width = width
        if self.grammar.allowed_slots or (top_k > 1 and (self.grammar.max_intent_depth or 1) > 1):
            retry_width = min(RETRY_BEAM * top_k, MAX_RETRY_BEAM)
        results: dict[int, list[Derivation]] = {}
        while True:
            results |= self._search_rows(
                encoder_output, lengths, top_k, root_labels, width, max_intents
            )
            may_widen = width < retry_width
            min_count = top_k if may_widen else 1
            lengths = {row: n for row, n in lengths.items() if len(results[row]) < min_count}
            if not lengths:
                return results
            if may_widen:
                width = retry_width
            elif max_intents > 1:
                max_intents = min(max_intents - 1, self.grammar.max_intent_depth or 1)
            else:
                raise FloatingPointError("The network's scores are NaN.")

    def _search_rows(
        self,
        encoder_output: EncoderOutput,
        lengths: Mapping[int, int],
        top_k: int,
        root_labels: Collection[str] | None,
        width: int,
        max_intents: int,
    ) -> dict[int, list[Derivation]]:
        grammar = self.grammar
        derivations = {
            row: Derivation(self.action_vocabulary, length, max_intents)
            for row, length in lengths.items()
        }
        if width == 1 and root_labels is None:
            speculative_decode(self.backend, encoder_output, derivations, self.check_cancelled)
            return {
                row: [derivation] if grammar.allows(derivation.tree) else []
                for row, derivation in derivations.items()
            }
        beams = {
            row: Beam([derivation.copy()], width, top_k, grammar, root_labels, max_intents == 1)
            for row, derivation in derivations.items()
        }
        if top_k == 1 and root_labels is None:
            speculative_decode(self.backend, encoder_output, derivations, self.check_cancelled)
            for row, beam in beams.items():
                beam.add_greedy_result(derivations[row])
        beam_search(self.backend, encoder_output, beams, self.check_cancelled)
        return {row: beam.finished for row, beam in beams.items()}


def _merge_results(
    unrestricted: list[Derivation], restricted: list[Derivation], root_labels: Collection[str]
) -> list[Derivation]:
    """Rank the trees of both searches that have an allowed root.

    The restricted search cannot tell an intent that is nested at the first word from the root, so
    it misses trees that the unrestricted search finds.
    """
    by_tree = {derivation.tree: derivation for derivation in [*restricted, *unrestricted]}
    return rank_derivations(by_tree[tree] for tree in by_tree if tree.label in root_labels)
