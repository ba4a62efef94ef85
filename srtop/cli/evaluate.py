"""`srtop evaluate`: score one or more models on labelled data."""

import json
from collections.abc import Callable
from typing import Annotated, Any

from typer import Option

from srtop import api
from srtop.cli import options
from srtop.cli.progress import show_progress
from srtop.errors import SrtopError


def evaluate_models(
    models: Annotated[
        list[str],
        Option(
            "--model", metavar="DIR", description="A trained model. Repeat it to compare several."
        ),
    ],
    data: options.OptionalData = None,
    calls: Annotated[
        str | None,
        Option(metavar="FILE.jsonl", description="Score expected calls, instead of --data."),
    ] = None,
    domains: options.Domains = None,
    split: options.ScoredSplit = "test",
    spis: options.Spis = None,
    drop_unsupported: options.DropUnsupported = False,
    top_k: Annotated[
        int,
        Option(
            ge=1, metavar="K", description="Also score how often the gold tree is in the K best."
        ),
    ] = 1,
    as_json: options.Json = False,
    report: options.Report = None,
    off_topic: Annotated[
        str | None, Option(metavar="FILE", description="Utterances that should fall back.")
    ] = None,
    text_column: options.TextColumn = None,
    tree_column: options.TreeColumn = None,
    skip_malformed: options.SkipMalformed = False,
    threshold: options.Threshold = None,
    device: options.Device = None,
    threads: options.Threads = None,
    beam: options.BeamWidth = None,
) -> None:
    """Score a model on labelled data, by domain and by label, or on expected calls."""
    from srtop.cli.score_tables import print_call_scores, print_scores

    load_options: dict[str, Any] = {
        "threshold": threshold,
        "device": device,
        "threads": threads,
        "beam": beam,
    }
    if calls:
        if data or domains or spis or drop_unsupported or top_k > 1 or report or off_topic:
            raise SrtopError("--calls takes neither --data nor its options. Run them separately.")
        scores = {model: api.evaluate_calls(model, calls, **load_options) for model in models}
        _print_results(scores, as_json, print_call_scores)
        return
    if not data:
        raise SrtopError("There is nothing to score. Pass --data SOURCE or --calls FILE.")
    with show_progress("Parsing") as on_progress:
        scores = api.evaluate(
            models,
            data,
            domains=domains or (),
            split=split,
            spis=spis,
            drop_unsupported=drop_unsupported,
            top_k=top_k,
            report=report,
            off_topic=off_topic,
            text_column=text_column,
            tree_column=tree_column,
            skip_malformed=skip_malformed,
            on_progress=on_progress,
            **load_options,
        )
    _print_results(scores, as_json, print_scores)


def _print_results(
    scores_by_model: dict[str, Any],
    as_json: bool,
    print_table: Callable[[dict[str, Any], str], None],
) -> None:
    if as_json:
        first, *others = scores_by_model.values()
        print(json.dumps(scores_by_model if others else first, indent=2))
    else:
        for model, scores in scores_by_model.items():
            print_table(scores, model)
