"""From text to words to subword ids, and the input limits. Training and parsing share it.

A word is the unit that the parser shifts, so no slot edge falls inside one. Words start as the
segments of `segment_words`. `TokenizationRules`, which training fits, then join and split them.
"""

import unicodedata
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel
from tokenizers import Tokenizer

from srtop.compounds import find_inner_offsets
from srtop.errors import UtteranceError
from srtop.text import Span, segment_words

MAX_CHARACTERS = 2000
MAX_WORDS = 128
MAX_TOKENS = 256

PADDING_WORD_ID = -1

_CACHE_SIZE = 1 << 15
_MAX_CACHED_CHARACTERS = 32


class SpecialTokenIds(NamedTuple):
    first: int
    last: int
    unknown: int
    padding: int


class TokenizationRules(BaseModel):
    """How a model's words differ from plain segments. The defaults change nothing."""

    joins_subwords: bool = False
    """Encode adjacent segments together, and make one word of those that share a token."""
    names_emoji: bool = False
    """Encode an unknown emoji by its Unicode name, and exclude symbols from content words."""
    compound_kinds: list[str] = []
    """The kinds of compound that are one word: keys of `COMPOUND_PATTERNS`."""
    word_splits: dict[str, list[int]] = {}
    """Case-folded words that training had slot edges inside, with the offsets of those edges."""


class TokenizedWords(NamedTuple):
    input_ids: list[int]
    word_ids: list[int]
    """Each token's word position. The first special token has 0, and words count from 1."""
    content_positions: list[int]
    """The positions of the words that carry meaning for the encoder, and of both special tokens."""

    @property
    def word_count(self) -> int:
        return self.word_ids[-1] - 1


class Utterance(NamedTuple):
    text: str
    spans: list[Span]
    """The character span of each word."""
    tokens: TokenizedWords


class _Word(NamedTuple):
    start: int
    end: int
    input_ids: list[int]


class SubwordTokenizer:
    """Splits text into words, so that every word has a token and no token spans two words.

    Args:
        tokenizer_json: The encoder's tokenizer, as the `tokenizers` library serializes it.
        special_token_ids: The ids of that tokenizer's special tokens.
        fold_case: Whether to case-fold text before encoding it.
        rules: The model's rules for words.
    """

    def __init__(
        self,
        tokenizer_json: str,
        special_token_ids: SpecialTokenIds,
        fold_case: bool,
        rules: TokenizationRules | None = None,
    ) -> None:
        self.backend = Tokenizer.from_str(tokenizer_json)
        self.backend.no_padding()
        self.backend.no_truncation()
        self.special_token_ids = special_token_ids
        self.rules = rules or TokenizationRules()
        self.marker: Callable[[Utterance], TokenizedWords] | None = None
        self._normalize_case = str.casefold if fold_case else str
        self._encode_cached_segment = lru_cache(_CACHE_SIZE)(self._encode_segment)
        self._encode_cached_chunk = lru_cache(_CACHE_SIZE)(self._encode_chunk)

    def with_marker(self, marker: Callable[[Utterance], TokenizedWords]) -> SubwordTokenizer:
        """Return a tokenizer whose tokens `marker` rewrites. See `srtop.schema.marks`."""
        tokenizer = copy(self)
        tokenizer.marker = marker
        return tokenizer

    def encode_text(self, text: str) -> Utterance:
        """Return the words and tokens of `text`, without checking the limits."""
        spans: list[Span] = []
        input_ids, word_ids, content_positions = [self.special_token_ids.first], [0], [0]
        offset = position = 0
        for chunk in text.split(" "):
            is_short = len(chunk) <= _MAX_CACHED_CHARACTERS
            words = self._encode_cached_chunk(chunk) if is_short else self._encode_chunk(chunk)
            for (start, end, word_input_ids), is_content in words:
                position += 1
                spans.append((offset + start, offset + end))
                input_ids += word_input_ids
                word_ids += [position] * len(word_input_ids)
                if is_content:
                    content_positions.append(position)
            offset += len(chunk) + 1
        if self.rules.names_emoji and len(content_positions) == 1:
            content_positions += range(1, position + 1)
        input_ids.append(self.special_token_ids.last)
        word_ids.append(position + 1)
        content_positions.append(position + 1)
        utterance = Utterance(text, spans, TokenizedWords(input_ids, word_ids, content_positions))
        return Utterance(text, spans, self.marker(utterance)) if self.marker else utterance

    def pad_batch(
        self, batch: Sequence[TokenizedWords]
    ) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Return `input_ids` and `word_ids`, both [batch_size, sequence_length]."""
        length = max([len(tokens.input_ids) for tokens in batch])
        padding_id = self.special_token_ids.padding
        input_ids = [ids + [padding_id] * (length - len(ids)) for ids, _, _ in batch]
        word_ids = [ids + [PADDING_WORD_ID] * (length - len(ids)) for _, ids, _ in batch]
        return np.array(input_ids, np.int64), np.array(word_ids, np.int64)

    def _encode_chunk(self, chunk: str) -> list[tuple[_Word, bool]]:
        """Return the words of a text without spaces, each with whether it is a content word."""
        spans = segment_words(chunk)
        words = self._encode_jointly(chunk, spans) if self.rules.joins_subwords else None
        if words is None:
            input_ids = map(self._encode_cached_segment, extract_words(chunk, spans))
            words = [_Word(*span, ids) for span, ids in zip(spans, input_ids, strict=True)]
        if len(words) > 1:
            words = _join_words(words, find_inner_offsets(chunk, self.rules.compound_kinds))
        parts = [part for word in words for part in self._split_word(chunk, word)]
        return [(part, self._is_content(chunk, part)) for part in parts]

    def _encode_segment(self, text: str) -> list[int]:
        unknown = [self.special_token_ids.unknown]
        encoding = self.backend.encode(self._normalize_case(text), add_special_tokens=False)
        input_ids: list[int] = encoding.ids or unknown
        if self.rules.names_emoji and unknown[0] in input_ids:
            symbols = [symbol for symbol in text if unicodedata.category(symbol) == "So"]
            if names := [unicodedata.name(symbol, "").lower() for symbol in symbols[:2]]:
                name = " " + " ".join(names)
                return unknown + list(self.backend.encode(name, add_special_tokens=False).ids)
        return input_ids

    def _encode_jointly(self, chunk: str, spans: list[Span]) -> list[_Word] | None:
        """Encode the segments as the encoder was pretrained to. Return None if one is unknown."""
        segments = list(map(self._normalize_case, extract_words(chunk, spans)))
        encoding = self.backend.encode("".join(segments), add_special_tokens=False)
        if not spans or self.special_token_ids.unknown in encoding.ids:
            return None
        segment_ends = list(accumulate(map(len, segments)))
        words = [_Word(start, end, []) for start, end in spans]
        inner_offsets: set[int] = set()
        for input_id, (start, end) in zip(encoding.ids, encoding.offsets, strict=True):
            last = bisect_left(segment_ends, end)
            first = min(bisect_left(segment_ends, start + 1), last)
            words[last].input_ids.append(input_id)
            inner_offsets.update(word.start for word in words[first + 1 : last + 1])
        words = _join_words(words, inner_offsets)
        return words if all(word.input_ids for word in words) else None

    def _split_word(self, chunk: str, word: _Word) -> list[_Word]:
        offsets = self.rules.word_splits.get(chunk[word.start : word.end].casefold())
        if not offsets or word.start + offsets[-1] >= word.end:
            return [word]
        edges = [word.start, *(word.start + offset for offset in offsets), word.end]
        return [
            _Word(start, end, self._encode_cached_segment(" " * (start == 0) + chunk[start:end]))
            for start, end in pairwise(edges)
        ]

    def _is_content(self, chunk: str, word: _Word) -> bool:
        is_symbol = not any(map(str.isalnum, chunk[word.start : word.end]))
        is_unknown = word.input_ids == [self.special_token_ids.unknown]
        return not (is_unknown or (is_symbol and self.rules.names_emoji))


def _join_words(words: list[_Word], inner_offsets: set[int]) -> list[_Word]:
    """Join each word that starts at one of `inner_offsets` to the word before it."""
    joined = words[:1]
    for word in words[1:]:
        if word.start in inner_offsets:
            joined[-1] = _Word(joined[-1].start, word.end, joined[-1].input_ids + word.input_ids)
        else:
            joined.append(word)
    return joined


def extract_words(text: str, spans: Iterable[Span]) -> list[str]:
    """Return the words at `spans`. One that does not touch the previous word gets a space first."""
    words, previous_end = [], -1
    for start, end in spans:
        words.append(text[start:end] if start == previous_end else " " + text[start:end])
        previous_end = end
    return words


def tokenize_utterance(text: str, tokenizer: SubwordTokenizer) -> Utterance:
    """Return the words and tokens of `text`. Raise `UtteranceError` if it is past a limit."""
    if not isinstance(text, str):
        raise UtteranceError(f"An utterance must be a string, not {type(text).__name__}.")
    _check_limit(len(text), MAX_CHARACTERS, "characters")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise UtteranceError(
            f"The utterance is not valid Unicode at offset {error.start}."
        ) from None
    utterance = tokenizer.encode_text(text)
    _check_limit(len(utterance.spans), MAX_WORDS, "words")
    _check_limit(len(utterance.tokens.input_ids) - 2, MAX_TOKENS, "subword tokens")
    return utterance


def _check_limit(count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise UtteranceError(
            f"The utterance has {count} {unit}, and the limit is {limit}. Send a shorter one."
        )
