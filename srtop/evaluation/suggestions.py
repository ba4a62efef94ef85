"""Selects the utterances that are most worth labelling, from a stream of any length.

One pass samples candidates with a probability that grows with the parse's uncertainty, so that
they resemble the errors that the traffic meets. The least confident parses alone would be outliers.
A greedy search then takes the candidates whose words and labels the others do not cover.
"""

import heapq
import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import batched, pairwise
from random import Random

from srtop.data.example import normalize_text
from srtop.inference.commands import MULTIPLE_COMMANDS
from srtop.inference.parser import Parser
from srtop.inference.result import Result

MAX_SUGGESTIONS = 10_000
CANDIDATES_PER_SUGGESTION = 4
MAX_FALLBACK_FRACTION = 0.2
"""Fallbacks show missing intents, but most are off-topic. More are suggested only to fill up."""
FEATURE_DECAY = 0.5
"""The factor by which a feature's value falls with each suggestion that has it."""
_BATCH_SIZE = 1024
_WORD = re.compile(r"[^\W\d]+")


def suggest_utterances(
    parser: Parser, texts: Iterable[str], count: int, excluded: Collection[str] = (), seed: int = 0
) -> list[Result]:
    """Return the parses of up to `count` distinct `texts`, the most useful first.

    Args:
        parser: The model to improve.
        texts: Unlabelled utterances. A repeated one is more likely to be suggested.
        count: The number of suggestions.
        excluded: The results of `normalize_text` for utterances that must not be suggested.
        seed: The seed of the candidates' sample.
    """
    random, capacity = Random(seed), CANDIDATES_PER_SUGGESTION * count
    # The sample by template stays varied even if nearly all of the traffic has one template.
    samples = {
        is_fallback: [_Reservoir(capacity, _get_text_key), _Reservoir(capacity, _get_template)]
        for is_fallback in (False, True)
    }
    row_counts: Counter[bool] = Counter()
    for result in _parse_commands(parser, texts):
        if not (excluded and _get_text_key(result) in excluded):
            row_counts[result.fallback] += 1
            priority = _get_uncertainty(result) ** 2 / random.expovariate()
            for reservoir in samples[result.fallback]:
                reservoir.add_result(result, priority)

    def select_results(is_fallback: bool) -> list[Result]:
        results = [result for sample in samples[is_fallback] for result in sample.list_results()]
        return _select_diverse(list({_get_text_key(row): row for row in results}.values()), count)

    accepted, fallbacks = select_results(False), select_results(True)
    fallback_fraction = min(row_counts[True] / max(row_counts.total(), 1), MAX_FALLBACK_FRACTION)
    fallbacks = fallbacks[: max(round(fallback_fraction * count), count - len(accepted))]
    return accepted[: count - len(fallbacks)] + fallbacks


class _Reservoir:
    """Holds the `capacity` results of the highest priority, at most one for each `get_key`."""

    def __init__(self, capacity: int, get_key: Callable[[Result], str]) -> None:
        self.capacity, self.get_key = capacity, get_key
        self.entries: dict[str, tuple[float, Result]] = {}
        self.min_priority = 0.0

    def add_result(self, result: Result, priority: float) -> None:
        if priority < self.min_priority:
            return
        key = self.get_key(result)
        if key not in self.entries or priority > self.entries[key][0]:
            self.entries[key] = priority, result
        if len(self.entries) >= 2 * self.capacity:
            self._prune_entries()

    def list_results(self) -> list[Result]:
        self._prune_entries()
        return [result for _, result in self.entries.values()]

    def _prune_entries(self) -> None:
        best = heapq.nlargest(self.capacity, self.entries.items(), key=lambda item: item[1][0])
        self.entries = dict(best)
        if len(best) == self.capacity:
            self.min_priority = best[-1][1][0]


def _parse_commands(parser: Parser, texts: Iterable[str]) -> Iterator[Result]:
    """Yield the parse of each command, since training takes one command per row."""
    for batch in batched(texts, _BATCH_SIZE, strict=False):
        commands: list[str] = []
        for result in parser.parse_batch(batch):
            if isinstance(result, Result) and result.intent:
                if result.intent.name == MULTIPLE_COMMANDS and len(result.intent.slots) > 1:
                    commands += [slot.text for slot in result.intent.slots]
                else:
                    yield result
        if commands:
            yield from _parse_commands(parser, commands)


def _select_diverse(results: list[Result], count: int) -> list[Result]:
    """Maximize the coverage of features greedily, discounting a template that is repeated.

    A gain can only fall, so it is updated when it reaches the top of the heap.
    """
    features = list(map(_extract_features, results))
    frequencies = Counter(feature for row in features for feature in row)
    values = {feature: math.log1p(frequency) for feature, frequency in frequencies.items()}

    templates, template_counts = list(map(_get_template, results)), Counter[str]()

    def compute_gain(index: int) -> float:
        coverage = sum(map(values.__getitem__, features[index])) / math.sqrt(len(features[index]))
        return (
            _get_uncertainty(results[index])
            * coverage
            / (1 + template_counts[templates[index]]) ** 2
        )

    heap = sorted((-compute_gain(index), index) for index in range(len(results)))
    selected: list[Result] = []
    while heap and len(selected) < count:
        _, index = heapq.heappop(heap)
        entry = -compute_gain(index), index
        if heap and entry > heap[0]:
            heapq.heappush(heap, entry)
            continue
        selected.append(results[index])
        template_counts[templates[index]] += 1
        for feature in features[index]:
            values[feature] *= FEATURE_DECAY
    return selected


def _extract_features(result: Result) -> list[str]:
    """Return the words of `result`, and the adjacent pairs among its words and labels."""
    words = _WORD.findall(result.top.casefold())
    return list(dict.fromkeys([*words, *map(" ".join, pairwise(words))]))


def _get_uncertainty(result: Result) -> float:
    return max(1 - result.confidence, 1e-4)


def _get_text_key(result: Result) -> str:
    return normalize_text(result.text)


def _get_template(result: Result) -> str:
    """Return the words of the text, with each top-level slot replaced by its name."""
    text = result.text
    for slot in reversed(result.intent.slots if result.intent else []):
        text = f"{text[: slot.start]} {slot.name} {text[slot.end :]}"
    return " ".join(_WORD.findall(text.casefold()))
