"""A paired comparison of two models on the same examples."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import NormalDist
from typing import Any

from srtop.evaluation.evaluate import Evaluation, ScoredExample
from srtop.evaluation.scores import divide_or_zero
from srtop.inference.result import Result

CONFIDENCE_LEVEL = 0.95

type RowPair = tuple[ScoredExample, ScoredExample]
"""One example, as the baseline and the candidate parsed it."""


def compare_evaluations(baseline: Evaluation, candidate: Evaluation) -> dict[str, Any]:
    """Return the rows that `candidate` fixes and breaks, and whether it is significantly worse."""
    pairs = list(zip(baseline.rows, candidate.rows, strict=True))
    pairs_by_intent = defaultdict(list)
    for pair in pairs:
        pairs_by_intent[pair[0].gold.tree.name].append(pair)
    by_intent = {name: _count_changes(group) for name, group in sorted(pairs_by_intent.items())}
    total = _count_changes(pairs)
    lower, upper = compute_paired_interval(total["fixed"], total["broken"], len(pairs))
    changed = [pair for pair in pairs if _is_correct(pair[0]) != _is_correct(pair[1])]
    gold_labels = {node.label for row in baseline.rows for node in row.gold.tree.walk()}
    return total | {
        "confidence_interval": [lower, upper],
        "regression": upper < 0,
        "lost_labels": sorted(baseline.labels - candidate.labels),
        "unknown_labels": sorted(gold_labels - candidate.labels),
        "by_intent": dict(sorted(by_intent.items(), key=lambda item: _get_net_gain(item[1]))),
        "fixed_rows": [_describe_pair(pair) for pair in changed if _is_correct(pair[1])],
        "broken_rows": [_describe_pair(pair) for pair in changed if _is_correct(pair[0])],
    }


def compute_paired_interval(
    fixed_count: int, broken_count: int, row_count: int
) -> tuple[float, float]:
    """Return the confidence interval of a change in accuracy (Agresti and Min, 2005).

    >>> [round(bound, 3) for bound in compute_paired_interval(70, 130, 2000)]
    [-0.044, -0.016]
    """
    # Half a row is added to each cell of the 2x2 table, so the interval holds for few changes too.
    size, gain = row_count + 2, fixed_count - broken_count
    standard_error = math.sqrt(fixed_count + broken_count + 1 - gain**2 / size) / size
    margin = NormalDist().inv_cdf((1 + CONFIDENCE_LEVEL) / 2) * standard_error
    return max(gain / size - margin, -1.0), min(gain / size + margin, 1.0)


def format_verdict(comparison: dict[str, Any]) -> str:
    """Return one sentence on the result of `compare_evaluations`."""
    lower, upper = (100 * bound for bound in comparison["confidence_interval"])
    verdict = "No significant change"
    if upper < 0 or lower > 0:
        verdict = "A significant regression" if upper < 0 else "A significant improvement"
    return (
        f"{verdict}: {100 * comparison['difference']:+.2f} points, "
        f"{CONFIDENCE_LEVEL:.0%} confidence interval {lower:+.2f} to {upper:+.2f}."
    )


def _is_correct(row: ScoredExample) -> bool:
    """An application gets no call from a fallback, whatever its tree."""
    return row.is_exact and not row.is_fallback


def _count_changes(pairs: Sequence[RowPair]) -> dict[str, Any]:
    outcomes = [(_is_correct(baseline), _is_correct(candidate)) for baseline, candidate in pairs]
    fixed, broken = outcomes.count((False, True)), outcomes.count((True, False))
    both_correct = outcomes.count((True, True))
    return {
        "instance_count": len(pairs),
        "baseline_accuracy": divide_or_zero(both_correct + broken, len(pairs)),
        "candidate_accuracy": divide_or_zero(both_correct + fixed, len(pairs)),
        "fixed": fixed,
        "broken": broken,
        "difference": divide_or_zero(fixed - broken, len(pairs)),
    }


def _get_net_gain(changes: dict[str, Any]) -> int:
    return int(changes["fixed"] - changes["broken"])


def _describe_pair(pair: RowPair) -> dict[str, Any]:
    example = pair[0].example
    description: dict[str, Any] = {"text": example.text, "tree": example.top}
    for role, row in zip(("baseline", "candidate"), pair, strict=True):
        top = row.result.top if isinstance(row.result, Result) else None
        description[role] = {"top": top, "fallback": row.is_fallback}
    return description
