"""Marks tell the network which words of an utterance are entries of which lists.

They are stored in the high bits of the input ids, so batches, backends and graphs have the same
inputs with and without lists. `WordEncoder` separates them from the token ids.
"""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from srtop.tokenization import TokenizedWords, Utterance

if TYPE_CHECKING:
    from srtop.schema.lists import ListMatch, ListMatcher

TOKEN_ID_LIMIT = 1 << 20
MARK_ID_LIMIT = 1 << 8
MARK_STRIDES = [TOKEN_ID_LIMIT * MARK_ID_LIMIT**index for index in range(3)]
"""An input id is a token id, plus each of its word's mark ids times one of these."""


def list_mark_keys(list_names: Sequence[str]) -> list[tuple[str, bool]]:
    """Return each mark's list and whether it is on an entry's first word. Ids count from 1."""
    return [(name, is_first) for name in list_names for is_first in (True, False)]


class ListMarker:
    """Marks the entries of a `matcher`'s lists. A tokenizer calls it on each utterance."""

    def __init__(self, matcher: ListMatcher) -> None:
        self.matcher = matcher
        self._mark_ids = {key: id for id, key in enumerate(list_mark_keys(matcher.list_names), 1)}

    def __call__(self, utterance: Utterance) -> TokenizedWords:
        matches = self.matcher.find_matches(utterance.text, utterance.spans)
        return self.mark_tokens(utterance.tokens, matches) if matches else utterance.tokens

    def mark_tokens(self, tokens: TokenizedWords, matches: Iterable[ListMatch]) -> TokenizedWords:
        """Return `tokens` with the marks of `matches` only. Within a list, the longest one wins."""
        marks_by_position: dict[int, dict[str, int]] = {}
        for name, start, end, _ in sorted(matches, key=lambda match: match.start - match.end):
            word_marks = [
                marks_by_position.setdefault(index + 1, {}) for index in range(start, end)
            ]
            if not any(name in marks for marks in word_marks):
                for index, marks in enumerate(word_marks):
                    marks[name] = self._mark_ids[name, index == 0]
        offsets = {
            position: sum(map(int.__mul__, marks.values(), MARK_STRIDES, strict=False))
            for position, marks in marks_by_position.items()
        }
        input_ids = [
            input_id % TOKEN_ID_LIMIT + offsets.get(position, 0)
            for input_id, position in zip(tokens.input_ids, tokens.word_ids, strict=True)
        ]
        return tokens._replace(input_ids=input_ids)
