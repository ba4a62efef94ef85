"""Lists: find their entries in an utterance, and resolve a slot's text to an entry's value.

An entry matches by its key: its text without case, spaces, hyphens and apostrophes. A typo is one
insertion, deletion, substitution or transposition. A filter selects the keys to compare with.
"""

import re
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from copy import copy
from itertools import chain
from typing import NamedTuple, TypedDict

from rapidfuzz.distance import OSA
from rapidfuzz.process import extract

from srtop.errors import SrtopError
from srtop.text import Span

MAX_LISTS = 64
MAX_STORED_ENTRIES = 500_000
MAX_REQUEST_ENTRIES = 10_000
MAX_ENTRY_LENGTH = 200
MAX_MATCH_WORDS = 16
MIN_TYPO_LENGTH = 5
MIN_INITIAL_TYPO_LENGTH = 7
"""In a shorter key the first letter must match: "power" is no typo of "lower"."""

_MAX_UNHASHED_KEYS = 4000
_SEPARATOR = "\0"
_IGNORED_CHARACTERS = " \t\r\n-'`\u00ad\u02bc\u200b\u200c\u200d\u2010\u2013\u2014\u2018\u2019"
_NON_DIGITS = re.compile(rf"[^\d{_SEPARATOR}]+")


class AliasedEntry(TypedDict):
    """A value, and the texts that denote it."""

    value: str
    texts: list[str]


type ListEntry = str | AliasedEntry
type EntryLists = Mapping[str, Sequence[ListEntry]]


class ListMatch(NamedTuple):
    """The words `[start:end]` of an utterance are an entry of a list."""

    list_name: str
    start: int
    end: int
    is_exact: bool


class ListMatcher:
    """An immutable index of lists, which threads may share.

    >>> matcher = ListMatcher({"room": ["kitchen", {"value": "living_room", "texts": ["lounge"]}]})
    >>> matcher.resolve_entry("room", "Lounge"), matcher.resolve_entry("room", "kitchn")
    ('living_room', 'kitchen')
    """

    def __init__(self, stored_lists: EntryLists) -> None:
        self.list_names = tuple(stored_lists)
        self._indexes = [_KeyIndex(stored_lists, MAX_STORED_ENTRIES)]

    def with_request_lists(self, request_lists: EntryLists | None) -> ListMatcher:
        """Return a matcher that also has `request_lists`, whose entries take precedence.

        Raises:
            SrtopError: A list is unknown, an entry is malformed, or a limit is exceeded.
        """
        if request_lists is None:
            return self
        if not isinstance(request_lists, Mapping):
            raise SrtopError('lists must map names to entries, as in {"room": ["kitchen"]}.')
        for name in request_lists:
            if name not in self.list_names:
                raise SrtopError(
                    f"The model has no list {name!r:.80}. Use a list of its schema "
                    f"({', '.join(self.list_names) or 'it has none'}), or add one and train again."
                )
        matcher = copy(self)
        matcher._indexes = [
            _KeyIndex(request_lists, MAX_REQUEST_ENTRIES, _MAX_UNHASHED_KEYS),
            *self._indexes,
        ]
        return matcher

    def resolve_entry(self, list_name: str, *texts: str) -> str | None:
        """Return the value of the first of `texts` that is an entry, exactly or else with a typo.

        A text that is one typo away from entries with different values matches none.
        """
        keys = _normalize_keys(texts)
        for key in keys:
            if (value := self._get_value(list_name, key)) is not None:
                return value
        for key, digits in zip(keys, _extract_digits(keys), strict=True):
            values = {
                self._get_value(list_name, neighbor)
                for index in self._indexes
                for neighbor in index.find_neighbors(key, digits)
            } - {None}
            if len(values) == 1:
                return values.pop()
        return None

    def find_matches(self, text: str, words: Sequence[Span]) -> list[ListMatch]:
        """Return every span of `words` that is an entry, sorted. Spans may overlap.

        Args:
            text: The utterance.
            words: The character spans of its words, from `segment_words`.
        """
        word_keys = _normalize_keys([text[start:end] for start, end in words])
        word_digits = _extract_digits(word_keys)
        exact: set[ListMatch] = set()
        approximate: set[ListMatch] = set()
        for index in self._indexes:
            for start, end, key, matched_keys in index.scan_words(word_keys, word_digits):
                for name, values in index.values_by_list.items():
                    if key in values:
                        exact.add(ListMatch(name, start, end, True))
                    elif not values.keys().isdisjoint(matched_keys):
                        approximate.add(ListMatch(name, start, end, False))
        for name, start, end, _ in exact:
            # Neither an entry nor an entry with one more word ("a kitchen") is a typo.
            approximate.discard(ListMatch(name, start, end, False))
            if start and len(word_keys[start - 1]) == 1:
                approximate.discard(ListMatch(name, start - 1, end, False))
            if end < len(words) and len(word_keys[end]) == 1:
                approximate.discard(ListMatch(name, start, end + 1, False))
        return sorted(exact | approximate)

    def _get_value(self, list_name: str, key: str) -> str | None:
        for index in self._indexes:
            if (value := index.values_by_list.get(list_name, {}).get(key)) is not None:
                return value
        return None


class _KeyIndex:
    """The values of each list by key, and the keys of all lists for finding typos."""

    def __init__(self, lists: EntryLists, max_entries: int, max_unhashed_keys: int = 0) -> None:
        self.values_by_list: dict[str, dict[str, str]] = {}
        for name, (texts, values) in flatten_lists(lists, max_entries).items():
            # Reversed, so that the first of two entries with one key wins.
            pairs = zip(reversed(_normalize_keys(texts)), reversed(values), strict=True)
            self.values_by_list[name] = dict(pairs)
            self.values_by_list[name].pop("", None)
        self._keys = keys = dict.fromkeys(chain(*self.values_by_list.values()))
        self._max_length = max(map(len, keys), default=-1)
        long_keys = [key for key in keys if len(key) >= MIN_TYPO_LENGTH]
        filter_type = _LengthFilter if len(keys) <= max_unhashed_keys else _HalfFilter
        self._filter: _LengthFilter | _HalfFilter = filter_type(long_keys)

    def scan_words(
        self, word_keys: Sequence[str], word_digits: Sequence[str]
    ) -> list[tuple[int, int, str, list[str]]]:
        """Return each span that matches, as its start, end, key and the keys within one typo."""
        spans = []
        for start, first_key in enumerate(word_keys):
            key = digits = ""
            for last in range(start, min(start + MAX_MATCH_WORDS, len(word_keys))):
                key += word_keys[last]
                digits += word_digits[last]
                if not first_key or len(key) > self._max_length + 1:
                    break
                if word_keys[last] and (
                    (neighbors := self.find_neighbors(key, digits)) or key in self._keys
                ):
                    spans.append((start, last + 1, key, neighbors))
        return spans

    def find_neighbors(self, key: str, digits: str) -> list[str]:
        """Return the indexed keys that are within one typo of `key` and have its `digits`."""
        if len(key) < MIN_TYPO_LENGTH - 1:
            return []
        if not (candidates := self._filter.list_candidates(key, digits)):
            return []
        return [
            neighbor
            for neighbor, _, _ in extract(
                key, candidates, scorer=OSA.distance, score_cutoff=1, limit=None
            )
            if (neighbor[0] == key[0] or len(neighbor) >= MIN_INITIAL_TYPO_LENGTH)
            and _NON_DIGITS.sub("", neighbor) == digits  # "room 12" is no typo of "room 13".
        ]


class _HalfFilter:
    """Selects the keys that share a half and all digits with a span. A typo leaves one half."""

    def __init__(self, keys: list[str]) -> None:
        self._keys_by_prefix: defaultdict[str, list[str]] = defaultdict(list)
        self._keys_by_suffix: defaultdict[str, list[str]] = defaultdict(list)
        for key, digits in zip(keys, _extract_digits(keys), strict=True):
            half_length = (len(key) - 1) // 2
            self._keys_by_prefix[key[:half_length] + digits].append(key)
            self._keys_by_suffix[digits + key[-half_length:]].append(key)

    def list_candidates(self, key: str, digits: str) -> list[str]:
        candidates: list[str] = []
        for half_length in (len(key) // 2 - 1, len(key) // 2):
            candidates += self._keys_by_prefix.get(key[:half_length] + digits, ())
            candidates += self._keys_by_suffix.get(digits + key[-half_length:], ())
        return candidates


class _LengthFilter:
    """Selects the keys of about a span's length. It is quick to build, which suits a request."""

    def __init__(self, keys: list[str]) -> None:
        self._keys = sorted(keys, key=len)

    def list_candidates(self, key: str, digits: str) -> list[str]:
        start = bisect_left(self._keys, len(key) - 1, key=len)
        return self._keys[start : bisect_left(self._keys, len(key) + 2, start, key=len)]


def flatten_lists(lists: EntryLists, max_entries: int) -> dict[str, tuple[list[str], list[str]]]:
    """Check `lists`, and return each one's texts with their values. A value denotes itself too.

    Args:
        lists: Entries by list name.
        max_entries: The limit on the number of texts in all lists together.
    """
    flattened = {}
    entry_count = 0
    for name, entries in lists.items():
        if not isinstance(entries, list | tuple):
            raise SrtopError(f'The list {name!r} must be an array, as in ["kitchen", "office"].')
        texts = [entry for entry in entries[: max_entries + 1] if isinstance(entry, str)]
        values = texts.copy()
        aliased_entries = [
            entry for entry in entries[: max_entries + 1] if not isinstance(entry, str)
        ]
        for entry in aliased_entries:
            if not _is_aliased_entry(entry):
                raise SrtopError(_describe_invalid_entry(name, entry))
            texts += entry["texts"][: max(max_entries + 1 - len(texts), 0)]
            values += [entry["value"]] * (len(texts) - len(values))
        entry_count += max(len(texts), len(entries))
        if entry_count > max_entries:
            raise SrtopError(
                f"With {name!r}, the lists exceed the limit of {max_entries:,} texts. "
                "Remove entries."
            )
        aliased_values = [entry["value"] for entry in aliased_entries]
        texts += aliased_values
        if not _are_strings(texts) or max(map(len, texts), default=0) > MAX_ENTRY_LENGTH:
            invalid = next(t for t in texts if not isinstance(t, str) or len(t) > MAX_ENTRY_LENGTH)
            raise SrtopError(_describe_invalid_entry(name, invalid))
        flattened[name] = texts, values + aliased_values
    return flattened


def _is_aliased_entry(entry: object) -> bool:
    return (
        isinstance(entry, dict)
        and entry.keys() == {"value", "texts"}
        and isinstance(entry["texts"], list | tuple)
    )


def _are_strings(items: Collection[object]) -> bool:
    return all(issubclass(item_type, str) for item_type in set(map(type, items)))


def _describe_invalid_entry(list_name: str, entry: object) -> str:
    return (
        f"The list {list_name!r} has the invalid entry {entry!r:.80}. Write a text of at most "
        f'{MAX_ENTRY_LENGTH} characters, or {{"value": TEXT, "texts": [TEXT, ...]}}.'
    )


def _normalize_keys(texts: Sequence[str]) -> list[str]:
    """Return the key of each text. One pass over the joined texts is faster than one per text."""
    joined = _SEPARATOR.join(texts)
    if joined.count(_SEPARATOR) >= len(texts):
        joined = _SEPARATOR.join([text.replace(_SEPARATOR, "") for text in texts])
    joined = unicodedata.normalize("NFKC", joined).casefold()
    for character in _IGNORED_CHARACTERS:
        joined = joined.replace(character, "")
    return joined.split(_SEPARATOR) if texts else []


def _extract_digits(keys: Sequence[str]) -> list[str]:
    return _NON_DIGITS.sub("", _SEPARATOR.join(keys)).split(_SEPARATOR) if keys else []
