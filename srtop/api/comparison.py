"""Comparing a candidate model with a baseline."""

import os
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from srtop import storage
from srtop.api.evaluation import run_evaluations
from srtop.arguments import to_tuple
from srtop.storage import Location

if TYPE_CHECKING:
    from srtop.data.example import Split


def compare(
    baseline: Location,
    candidate: Location,
    data: Location,
    *,
    domains: str | Iterable[str] = (),
    split: Split = "test",
    spis: int | None = None,
    drop_unsupported: bool = False,
    text_column: str | None = None,
    tree_column: str | None = None,
    skip_malformed: bool = False,
    report: Location | None = None,
    on_progress: Callable[[int, int], None] | None = None,
    **load_options: Any,
) -> dict[str, Any]:
    """Compare two models row by row, and return what `srtop compare --json` prints.

    The key `regression` says whether `candidate` is significantly worse than `baseline`. The other
    arguments are those of `srtop.evaluate`.
    """
    from srtop.data.selection import DataSelection
    from srtop.evaluation.comparison import compare_evaluations
    from srtop.inference.loading import load

    baseline_parser, candidate_parser = (
        load(path, **load_options) for path in (baseline, candidate)
    )
    parsers = {
        f"{os.fspath(baseline)} (baseline)": baseline_parser,
        f"{os.fspath(candidate)} (candidate)": candidate_parser,
    }
    selection = DataSelection(
        storage.resolve_path(data),
        to_tuple(domains),
        spis,
        drop_unsupported,
        text_column=text_column,
        tree_column=tree_column,
        skip_malformed=skip_malformed,
    )
    evaluations = run_evaluations(
        parsers, selection, split, 1, report, on_progress, needs_same_rows=True
    )
    return compare_evaluations(*evaluations.values())
