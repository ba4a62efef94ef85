"""How well a parser's confidence predicts that its tree is correct.

>>> bins = bin_by_confidence([(1.0, True), (0.9, False), (0.25, False), (0.25, False)])
>>> [tuple(confidence_bin) for confidence_bin in bins]
[(2, 0.25, 0.0), (2, 0.95, 0.5)]
>>> round(compute_calibration_error(bins), 3)
0.35
"""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

from srtop.evaluation.scores import divide_or_zero

BIN_COUNT = 10


class ConfidenceBin(NamedTuple):
    row_count: int
    confidence: float
    accuracy: float


def bin_by_confidence(rows: Iterable[tuple[float, bool]]) -> list[ConfidenceBin]:
    """Group `rows` of confidence and correctness into bins of equal width. Omit empty bins."""
    bins: list[list[tuple[float, bool]]] = [[] for _ in range(BIN_COUNT)]
    for confidence, is_correct in rows:
        bins[min(int(confidence * BIN_COUNT), BIN_COUNT - 1)].append((confidence, is_correct))
    return [
        ConfidenceBin(len(pairs), *map(fmean, zip(*pairs, strict=True))) for pairs in bins if pairs
    ]


def compute_calibration_error(bins: Sequence[ConfidenceBin]) -> float:
    """Return the expected calibration error: the weighted mean of |confidence - accuracy|."""
    total_error = sum(count * abs(confidence - accuracy) for count, confidence, accuracy in bins)
    return divide_or_zero(total_error, sum(count for count, _, _ in bins))
