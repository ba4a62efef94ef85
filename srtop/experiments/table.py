"""A grid's results as means and standard deviations over the seeds."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean, stdev
from typing import Any

from srtop.experiments.run import RunRecord

_AXES = ("dataset", "preset", "variant", "system")
_METRIC_HEADINGS = {
    "exact_match": "Exact match",
    "top_k_accuracy": "Among the top k",
    "bracket_f1": "Bracket F1",
    "tree_labeled_f1": "Tree-labelled F1",
    "tree_validity": "Tree validity",
    "training_seconds": "Training minutes",
}


def summarize_records(records: Iterable[RunRecord]) -> list[dict[str, Any]]:
    """Return one row for each group of `records` that differ only in their seed."""
    groups = defaultdict(list)
    for record in records:
        fields = record["config"] | record
        groups[tuple(fields[axis] for axis in _AXES)].append(record)
    rows = []
    for key, group in sorted(groups.items()):
        metrics = [_extract_metrics(record) for record in group]
        rows.append(
            dict(zip(_AXES, key, strict=True))
            | {"seeds": [record["seed"] for record in group]}
            | {name: _compute_statistics([run[name] for run in metrics]) for name in metrics[0]}
        )
    return rows


def format_table(rows: Sequence[dict[str, Any]], split: str) -> str:
    """Format the `rows` of `summarize_records` as Markdown, under a caption that names `split`."""
    axes = [axis for axis in _AXES if any(row[axis] for row in rows)]
    metrics = [name for name in _METRIC_HEADINGS if any(name in row for row in rows)]
    lines = [
        [*map(str.capitalize, axes), "Seeds", *(_METRIC_HEADINGS[name] for name in metrics)],
        ["---"] * len(axes) + ["---:"] * (1 + len(metrics)),
    ]
    for row in rows:
        values = [_format_metric(name, **row[name]) for name in metrics]
        lines.append([*(row[axis] for axis in axes), str(len(row["seeds"])), *values])
    table = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    return f"Scores on the {split} split, in percent: mean ± standard deviation.\n\n{table}"


def _extract_metrics(record: RunRecord) -> dict[str, float]:
    scores = record["scores"]
    metrics = {
        "exact_match": scores["exact_match"],
        "top_k_accuracy": scores.get("top_k_accuracy"),
        "bracket_f1": scores["labeled_bracketing_scores"]["f1"],
        "tree_labeled_f1": scores["tree_labeled_bracketing_scores"]["f1"],
        "tree_validity": scores["tree_validity"],
        "training_seconds": record["training"]["seconds"],
    }
    return {name: value for name, value in metrics.items() if value is not None}


def _compute_statistics(values: Sequence[float]) -> dict[str, float | None]:
    """Return the mean and the sample standard deviation, which is None for a single value."""
    return {"mean": fmean(values), "std": stdev(values) if len(values) > 1 else None}


def _format_metric(name: str, mean: float, std: float | None) -> str:
    if name == "training_seconds":
        return f"{mean / 60:.1f}"
    return f"{100 * mean:.2f}" + ("" if std is None else f" ± {100 * std:.2f}")
