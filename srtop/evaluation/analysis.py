"""Error analysis: the six breakdowns of the 2024 paper's figure 4, and the intent confusions.

Lengths count the gold tree's tokens, as in the paper. Each function takes the `evaluations` of one
or more models on the same examples.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from srtop.evaluation.evaluate import Evaluation, ScoredExample
from srtop.evaluation.scores import Bracket, compute_exact_match, count_brackets, count_brackets_by
from srtop.text import locate_tokens
from srtop.tree import read_top

_MAX_PLOTTED_LABELS = 10


class ScoreBucket(NamedTuple):
    """A subset of the utterances or brackets, with each model's score on it."""

    name: str
    size: int
    scores: list[float]


class ScoreBreakdown(NamedTuple):
    title: str
    axis_label: str
    buckets: list[ScoreBucket]


@dataclass(frozen=True)
class BucketBounds:
    """Partitions the positive integers at inclusive upper bounds.

    >>> bounds = BucketBounds((1, 5))
    >>> [bounds.format_bucket(bounds.find_bucket(number)) for number in (1, 2, 5, 6)]
    ['1', '2-5', '2-5', '6+']
    """

    upper_bounds: tuple[int, ...]

    def find_bucket(self, number: int) -> int:
        return bisect_left(self.upper_bounds, number)

    def format_bucket(self, index: int) -> str:
        lower = self.upper_bounds[index - 1] + 1 if index else 1
        if index == len(self.upper_bounds):
            return f"{lower}+"
        upper = self.upper_bounds[index]
        return str(lower) if lower == upper else f"{lower}-{upper}"


def score_by_utterance_length(evaluations: Sequence[Evaluation]) -> list[ScoreBreakdown]:
    """Figures 4(a) and 4(b)."""
    return _score_by_utterance(
        evaluations,
        "utterance length",
        BucketBounds((5, 10, 15, 20)),
        lambda row: len(read_top(row.example.top)[0]),
    )


def score_by_intent_count(evaluations: Sequence[Evaluation]) -> list[ScoreBreakdown]:
    """Figures 4(c) and 4(d)."""
    return _score_by_utterance(
        evaluations,
        "number of intents",
        BucketBounds((1, 2, 3)),
        lambda row: sum(node.is_intent for node in row.gold.tree.walk()),
    )


def score_by_span_length(evaluations: Sequence[Evaluation]) -> ScoreBreakdown:
    """Figure 4(e)."""
    bounds = BucketBounds((1, 2, 3, 5, 10, 15))
    counts_by_model = [
        count_brackets_by(
            evaluation.rows, lambda row, bracket: bounds.find_bucket(_count_tokens(row, bracket))
        )
        for evaluation in evaluations
    ]
    buckets = [
        ScoreBucket(
            bounds.format_bucket(index),
            first_counts.gold,
            [counts[index].f1 for counts in counts_by_model],
        )
        for index, first_counts in sorted(counts_by_model[0].items())
        if first_counts.gold
    ]
    return ScoreBreakdown("Bracket F1 by span length", "span length (gold brackets)", buckets)


def score_by_frequent_label(evaluations: Sequence[Evaluation]) -> ScoreBreakdown:
    """Figure 4(f)."""
    span_lengths = defaultdict(list)
    for row in evaluations[0].rows:
        for node in read_top(row.example.top)[1].walk():
            span_lengths[node.label].append(node.end - node.start)
    counts_by_model = [evaluation.count_brackets_by_label() for evaluation in evaluations]
    buckets = [
        ScoreBucket(
            f"{label} ({fmean(span_lengths[label]):.1f})",
            first_counts.gold,
            [counts[label].f1 for counts in counts_by_model],
        )
        for label, first_counts in counts_by_model[0].items()
        if first_counts.gold
    ]
    title = "Bracket F1 of the most frequent labels"
    return ScoreBreakdown(title, "label (mean span length)", buckets[:_MAX_PLOTTED_LABELS])


def build_confusion_matrix(evaluation: Evaluation) -> dict[str, Counter[str | None]]:
    """Count the predicted root intents for each gold root intent, the most frequent first."""
    groups = evaluation.group_rows(lambda row: row.gold.tree.name)
    return {
        name: Counter(row.predicted.tree.name if row.predicted else None for row in rows)
        for name, rows in sorted(groups.items(), key=lambda item: -len(item[1]))
    }


def _score_by_utterance(
    evaluations: Sequence[Evaluation],
    quantity: str,
    bounds: BucketBounds,
    measure_row: Callable[[ScoredExample], int],
) -> list[ScoreBreakdown]:
    groups_by_model = [
        evaluation.group_rows(lambda row: bounds.find_bucket(measure_row(row)))
        for evaluation in evaluations
    ]

    def build_breakdown(
        metric: str, score_rows: Callable[[list[ScoredExample]], float]
    ) -> ScoreBreakdown:
        buckets = [
            ScoreBucket(
                bounds.format_bucket(index),
                len(rows),
                [score_rows(groups[index]) for groups in groups_by_model],
            )
            for index, rows in sorted(groups_by_model[0].items())
        ]
        return ScoreBreakdown(f"{metric} by {quantity}", f"{quantity} (utterances)", buckets)

    return [
        build_breakdown("Exact match", compute_exact_match),
        build_breakdown("Bracket F1", lambda rows: count_brackets(rows).f1),
    ]


def _count_tokens(row: ScoredExample, bracket: Bracket) -> int:
    """Return the number of gold tokens that `bracket` overlaps."""
    start, end = bracket.span or (0, 0)
    tokens = locate_tokens(read_top(row.example.top)[0], row.example.text)
    return sum(token_start < end and start < token_end for token_start, token_end in tokens)
