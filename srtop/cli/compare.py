"""`srtop compare`: whether a candidate model is worse than a baseline."""

import json
from typing import Annotated, Any

from typer import Argument, Exit

from srtop import api
from srtop.cli import options
from srtop.cli.progress import show_progress

REGRESSION_STATUS = 1


def compare_models(
    baseline: Annotated[str, Argument(description="The model in use.")],
    candidate: Annotated[str, Argument(description="The model that may replace it.")],
    data: options.Data,
    domains: options.Domains = None,
    split: options.ScoredSplit = "test",
    spis: options.Spis = None,
    drop_unsupported: options.DropUnsupported = False,
    as_json: options.Json = False,
    report: options.Report = None,
    text_column: options.TextColumn = None,
    tree_column: options.TreeColumn = None,
    skip_malformed: options.SkipMalformed = False,
    threshold: options.Threshold = None,
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """List the rows that a candidate fixes and breaks. Exit with 1 on a significant regression."""
    is_regression = run_comparison(
        baseline,
        candidate,
        data,
        as_json,
        domains=domains or (),
        split=split,
        spis=spis,
        drop_unsupported=drop_unsupported,
        report=report,
        text_column=text_column,
        tree_column=tree_column,
        skip_malformed=skip_malformed,
        threshold=threshold,
        device=device,
        threads=threads,
    )
    if is_regression:
        raise Exit(REGRESSION_STATUS)


def run_comparison(
    baseline: str, candidate: str, data: str, as_json: bool = False, **arguments: Any
) -> bool:
    """Print the result of `srtop.compare`, and return whether it is a regression."""
    from srtop.cli.score_tables import print_comparison

    with show_progress("Parsing") as on_progress:
        comparison = api.compare(baseline, candidate, data, on_progress=on_progress, **arguments)
    if as_json:
        print(json.dumps(comparison, indent=2))
    else:
        print_comparison(comparison)
    return bool(comparison["regression"])
