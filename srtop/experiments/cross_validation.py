"""Cross-validation: one grid run for each fold, and their scores combined."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from statistics import fmean, stdev
from typing import TYPE_CHECKING, Any

from srtop import storage
from srtop.config import TrainingConfig
from srtop.data.folds import FoldSelection
from srtop.errors import SrtopError
from srtop.evaluation.scores import BracketCounts, summarize_label_counts
from srtop.experiments.run import GridRun, hash_data
from srtop.experiments.runner import RunExecutor, print_progress

if TYPE_CHECKING:
    from srtop.schema.definition import Schema

_AVERAGED_SCORES = ("exact_match", "intent_accuracy", "fallback_rate")


def plan_folds(
    config: TrainingConfig, data: FoldSelection, schema: Schema | None, output_directory: str
) -> dict[str, GridRun]:
    """Return the run of each fold of `data`, by its directory in `output_directory`."""
    runs = {}
    for index in range(data.fold_count):
        fold = replace(data, fold_index=index)
        run = GridRun(f"fold-{index + 1}", "", config, fold, "test", top_k=1, schema=schema)
        name = run.get_directory_name(hash_data(fold, "test"))
        runs[storage.join_path(output_directory, name)] = run
    return runs


def execute_folds(runs: Mapping[str, GridRun], executor: RunExecutor) -> dict[str, Any]:
    """Execute the `runs` that have no record yet, and return the combined scores of all."""
    records = {directory: run.read_record(directory) or {} for directory, run in runs.items()}
    if pending := {directory: run for directory, run in runs.items() if not records[directory]}:
        with closing(executor(pending)) as results:
            for directory, result in results:
                name = runs[directory].dataset
                if isinstance(result, BaseException):
                    raise SrtopError(f"{name} failed: {result}") from result
                records[directory] = result
                print_progress(f"{name}: {result['scores']['exact_match']:.2%} exact match")
    return combine_scores([record["scores"] for record in records.values()])


def combine_scores(folds: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Return the scores of all rows together, with the spread of exact match over `folds`."""
    row_counts = [scores["instance_count"] for scores in folds]
    label_counts: defaultdict[str, BracketCounts] = defaultdict(BracketCounts)
    for scores in folds:
        for label, row in scores["by_label"].items():
            matched = round(row["recall"] * row["gold"])
            label_counts[label] += BracketCounts(row["gold"], row["predicted"], matched)
    return {
        "instance_count": sum(row_counts),
        **{key: fmean([scores[key] for scores in folds], row_counts) for key in _AVERAGED_SCORES},
        "exact_match_standard_deviation": stdev(scores["exact_match"] for scores in folds),
        **summarize_label_counts(label_counts),
        "folds": list(folds),
    }
