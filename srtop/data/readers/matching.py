"""Labels the occurrences of list and pattern entities that an export leaves implicit."""

from collections.abc import Collection, Iterator
from contextlib import suppress

from srtop.data.readers.entities import EntityCatalog
from srtop.data.readers.spans import EntitySpan
from srtop.errors import SrtopError
from srtop.schema.lists import ListMatcher
from srtop.schema.patterns import compile_pattern
from srtop.text import segment_words


class EntityMatcher:
    """Finds the exact matches of those `entities` that `catalog` has a list or a pattern for."""

    def __init__(self, catalog: EntityCatalog, entities: Collection[str]) -> None:
        self._matchers, self._patterns = {}, {}
        for entity in sorted(entities):
            definition = catalog.definitions.get(entity, {})
            with suppress(SrtopError):  # Training reports a list or a pattern past the limits.
                if "list" in definition:
                    self._matchers[entity] = ListMatcher({"": catalog.lists[definition["list"]]})
                elif "pattern" in definition:
                    self._patterns[entity] = compile_pattern(definition["pattern"])

    def find_spans(self, text: str, labelled: list[EntitySpan]) -> list[EntitySpan]:
        """Return the longest matches in `text` that overlap neither each other nor a leaf slot."""
        selected: list[EntitySpan] = []
        for match in sorted(self._find_matches(text), key=lambda span: span.start - span.end):
            if all(_can_coexist(match, span) for span in (*labelled, *selected)):
                selected.append(match)
        return selected

    def _find_matches(self, text: str) -> Iterator[EntitySpan]:
        words = segment_words(text) if self._matchers or self._patterns else []
        for entity, matcher in self._matchers.items():
            for _, start, end, is_exact in matcher.find_matches(text, words):
                if is_exact:
                    yield EntitySpan(entity, words[start][0], words[end - 1][1])
        starts, ends = {start for start, _ in words}, {end for _, end in words}
        for entity, pattern in self._patterns.items():
            for start, end in (match.span() for match in pattern.finditer(text)):
                if start < end and start in starts and end in ends:
                    yield EntitySpan(entity, start, end)


def _can_coexist(match: EntitySpan, span: EntitySpan) -> bool:
    is_inside = span.is_composite and span.start <= match.start and match.end <= span.end
    return is_inside or match.end <= span.start or span.end <= match.start
