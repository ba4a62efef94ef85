"""Estimates how much a SPIS sample inflates each label's frequency, from the sample alone.

SPIS sampling draws utterances at random, and keeps those with a label that it has too few of. A
rare label therefore collects its examples from many more draws than a frequent one, and a model
trained on the sample overestimates its prior. The order of the rows determines the draw counts.
"""

from collections import Counter
from collections.abc import Sequence
from math import log


def estimate_log_inflation(rows: Sequence[Sequence[str]], spis: int) -> dict[str, float]:
    """Return the log ratio of each label's draw count to that of the most frequent label.

    The result is empty if SPIS sampling cannot have produced the order of `rows`.

    Args:
        rows: The labels of each row, in the order of sampling.
        spis: The sample's size per label.

    >>> estimate_log_inflation([["sun"], ["sun"], ["hail"], ["hail"]], spis=2)
    {'sun': 0.0, 'hail': 1.386...}
    >>> estimate_log_inflation([["sun"], ["sun"], ["sun"]], spis=2)
    {}
    """
    label_counts: Counter[str] = Counter()
    draws_until_full: dict[str, float] = {}
    draw_count = 0.0
    unsaturated_rows: list[Sequence[str]] = []  # Those with a label that has fewer than `spis`.
    for labels in rows:
        if all(label in draws_until_full for label in labels):
            return {}
        # Every earlier draw of an unsaturated label was kept, which gives the acceptance rate.
        draw_count += max(draw_count / max(len(unsaturated_rows), 1), 1)
        unsaturated_rows.append(labels)
        label_counts.update(labels)
        full_labels = {label for label in labels if label_counts[label] >= spis}
        if newly_full_labels := full_labels - draws_until_full.keys():
            draws_until_full |= dict.fromkeys(newly_full_labels, draw_count)
            unsaturated_rows = [
                row for row in unsaturated_rows if any(label_counts[label] < spis for label in row)
            ]
    min_draw_count = min(draws_until_full.values(), default=draw_count)
    return {
        label: log(draws_until_full.get(label, draw_count) / min_draw_count)
        for label in label_counts
    }
