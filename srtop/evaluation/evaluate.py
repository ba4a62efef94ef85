"""Runs a parser over labelled examples, and scores its results."""

import logging
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import batched
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter

from srtop.data.example import Example
from srtop.evaluation.calibration import ConfidenceBin, bin_by_confidence, compute_calibration_error
from srtop.evaluation.scores import (
    BracketCounts,
    TreeComparison,
    TreeWithLeaves,
    compute_official_scores,
    count_brackets_by,
    divide_or_zero,
    summarize_label_counts,
)
from srtop.inference.result import Refusal, Result

if TYPE_CHECKING:
    from srtop.inference.parser import Parser

_BATCH_SIZE = 512

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class ScoredExample(TreeComparison):
    """An example with a parser's result. Both trees are over the characters of its text."""

    example: Example
    result: Result | Refusal

    @classmethod
    def from_result(cls, example: Example, result: Result | Refusal) -> ScoredExample:
        """Compare `result` with `example`. A refusal or an empty parse is an invalid prediction."""
        intent = result.intent if isinstance(result, Result) else None
        predicted = TreeWithLeaves(example.text, intent.to_tree()) if intent else None
        return cls(TreeWithLeaves(example.text, example.tree), predicted, example, result)

    @property
    def confidence(self) -> float:
        return self.result.confidence if isinstance(self.result, Result) else 0.0

    @property
    def has_correct_root(self) -> bool:
        return self.predicted is not None and self.predicted.tree.label == self.gold.tree.label

    @property
    def is_fallback(self) -> bool:
        return isinstance(self.result, Result) and self.result.fallback

    def is_in_top_k(self, k: int) -> bool:
        alternatives = self.result.alternatives[: k - 1] if isinstance(self.result, Result) else []
        return self.is_exact or any(
            alternative.intent.to_tree() == self.gold.tree for alternative in alternatives
        )


@dataclass(frozen=True)
class Evaluation:
    """One model's results on a list of examples, in order."""

    rows: list[ScoredExample]
    top_k: int = 1
    labels: frozenset[str] = frozenset()
    """The labels that the model has."""

    def group_rows[KeyT: Hashable](
        self, key: Callable[[ScoredExample], KeyT]
    ) -> dict[KeyT, list[ScoredExample]]:
        groups = defaultdict(list)
        for row in self.rows:
            groups[key(row)].append(row)
        return dict(groups)

    def count_brackets_by_label(self) -> dict[str, BracketCounts]:
        """Return the bracket counts of each label, the most frequent first."""
        counts = count_brackets_by(self.rows, lambda _, bracket: bracket.label)
        return dict(sorted(counts.items(), key=lambda item: (-item[1].gold, item[0])))

    def get_confidence_bins(self) -> list[ConfidenceBin]:
        return bin_by_confidence((row.confidence, row.is_exact) for row in self.rows)

    def to_dict(self) -> dict[str, Any]:
        """Return the official scores and the additional ones, all as fractions."""
        scores = compute_official_scores(self.rows)
        if self.top_k > 1:
            scores["top_k"] = self.top_k
            scores["accuracy_by_k"] = [
                self._compute_rate(row.is_in_top_k(k) for row in self.rows)
                for k in range(1, self.top_k + 1)
            ]
            scores["top_k_accuracy"] = scores["accuracy_by_k"][-1]
        domains = self.group_rows(lambda row: row.example.domain)
        return scores | {
            "intent_accuracy": self._compute_rate(row.has_correct_root for row in self.rows),
            "expected_calibration_error": compute_calibration_error(self.get_confidence_bins()),
            "fallback_rate": self._compute_rate(row.is_fallback for row in self.rows),
            "by_domain": {
                name: compute_official_scores(domains[name]) for name in sorted(domains) if name
            },
            **summarize_label_counts(self.count_brackets_by_label()),
        }

    def _compute_rate(self, flags: Iterable[bool]) -> float:
        return divide_or_zero(sum(flags), len(self.rows))


def evaluate_parser(
    parser: Parser,
    examples: Sequence[Example],
    top_k: int = 1,
    on_progress: Callable[[int, int], None] | None = None,
    is_validation: bool = False,
) -> Evaluation:
    """Parse the raw text of every example.

    Args:
        parser: The model.
        examples: The gold data.
        top_k: The number of parses to request for each example.
        on_progress: Called after each batch with the completed and the total example count.
        is_validation: If the model's last phase trained on its hold-out, score those rows by the
            results that it stored before that phase.
    """
    holdout_results = _load_holdout_results(parser) if is_validation else {}
    if any(example.text in holdout_results for example in examples):
        logger.warning(
            "Note: the held-out rows are scored as the model parsed them before its last "
            "training phase, which included them."
        )
    rows: list[ScoredExample] = []
    for batch in batched(examples, _BATCH_SIZE, strict=False):
        results = parser.parse_batch([example.text for example in batch], top_k=top_k)
        rows += [
            ScoredExample.from_result(example, holdout_results.get(example.text, result))
            for example, result in zip(batch, results, strict=True)
        ]
        if on_progress:
            on_progress(len(rows), len(examples))
    return Evaluation(rows, top_k, frozenset(parser.manifest.labels))


def evaluate_off_topic(parser: Parser, texts: Iterable[str]) -> dict[str, Any]:
    """Return the number of `texts`, and the fraction that `parser` falls back on or refuses."""
    flags = [
        isinstance(result, Refusal) or result.fallback
        for batch in batched(texts, _BATCH_SIZE, strict=False)
        for result in parser.parse_batch(batch)
    ]
    return {
        "off_topic_count": len(flags),
        "off_topic_fallback_rate": divide_or_zero(sum(flags), len(flags)),
    }


def _load_holdout_results(parser: Parser) -> dict[str, Result]:
    results = TypeAdapter(list[Result]).validate_python(parser.manifest.holdout_results)
    for result in results:
        result.fallback = result.familiarity < parser.threshold
    return {result.text: result for result in results}
