"""Scoring models and predictions."""

import logging
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, get_args

from srtop import storage
from srtop.arguments import to_tuple
from srtop.dependencies import explain_missing_dependency
from srtop.errors import SrtopError
from srtop.storage import Location

if TYPE_CHECKING:
    from srtop.data.example import Example, Split
    from srtop.data.selection import DataSelection
    from srtop.data.training_record import TrainingRecord
    from srtop.evaluation.evaluate import Evaluation
    from srtop.inference.parser import Parser

logger = logging.getLogger(__name__)


@explain_missing_dependency()
def evaluate(
    model: Location | Parser | Sequence[Location],
    data: Location,
    *,
    domains: str | Iterable[str] = (),
    split: Split = "test",
    spis: int | None = None,
    drop_unsupported: bool = False,
    top_k: int = 1,
    report: Location | None = None,
    off_topic: Location | None = None,
    text_column: str | None = None,
    tree_column: str | None = None,
    skip_malformed: bool = False,
    threshold: float | None = None,
    device: str | None = None,
    threads: int | None = None,
    beam: int | None = None,
    on_progress: Callable[[int, int], None] | None = None,
) -> dict[str, Any]:
    """Score one or more models on labelled data, and return what `srtop evaluate --json` prints.

    Args:
        model: A model's location, a loaded parser, or a list of locations. For a list, the result
            has the scores of each model under its location.
        data: A file, a directory or an S3 URI of labelled utterances.
        domains: The domains to score. By default, all.
        split: `test`, `valid` or `train`.
        spis: Score the validation rows of this sample size.
        drop_unsupported: Exclude the rows with an `IN:UNSUPPORTED` intent.
        top_k: Also score how often the gold tree is among this many parses.
        report: The location to write an HTML report to.
        off_topic: A text file or a table of utterances that should fall back.
        text_column: The name of the utterance column, if it is not a default one.
        tree_column: The name of the tree or intent column, if it is not a default one.
        skip_malformed: Leave out malformed rows and log them, instead of raising an error.
        threshold: As for `srtop.load`.
        device: As for `srtop.load`.
        threads: As for `srtop.load`.
        beam: As for `srtop.load`.
        on_progress: Called with the completed and the total example count of the current model.
    """
    from srtop.data.selection import DataSelection
    from srtop.data.tables import read_valid_texts
    from srtop.evaluation.evaluate import evaluate_off_topic
    from srtop.inference.loading import load
    from srtop.inference.parser import Parser

    load_options: dict[str, Any] = {
        "threshold": threshold,
        "device": device,
        "threads": threads,
        "beam": beam,
    }
    is_list = isinstance(model, Sequence) and not isinstance(model, str)
    if isinstance(model, Parser):
        if names := [name for name, value in load_options.items() if value is not None]:
            raise SrtopError(f"{names[0]} cannot change a loaded parser. Pass it to srtop.load.")
        parsers = {"model": model}
    else:
        locations: Any = model if is_list else [model]
        parsers = {os.fspath(path): load(path, **load_options) for path in locations}
    if not parsers:
        raise SrtopError("The list of models is empty. Pass at least one.")

    selection = DataSelection(
        storage.resolve_path(data),
        to_tuple(domains),
        spis,
        drop_unsupported,
        text_column=text_column,
        tree_column=tree_column,
        skip_malformed=skip_malformed,
    )
    evaluations = run_evaluations(parsers, selection, split, top_k, report, on_progress)
    scores = {name: evaluation.to_dict() for name, evaluation in evaluations.items()}
    if off_topic:
        for name, parser in parsers.items():
            scores[name] |= evaluate_off_topic(parser, read_valid_texts(os.fspath(off_topic)))
    return scores if is_list else next(iter(scores.values()))


def run_evaluations(
    parsers: Mapping[str, Parser],
    selection: DataSelection,
    split: Split,
    top_k: int,
    report: Location | None,
    on_progress: Callable[[int, int], None] | None,
    needs_same_rows: bool = False,
) -> dict[str, Evaluation]:
    """Parse `split` with each of `parsers`, and write the `report` if one is requested."""
    from srtop.data.example import Split
    from srtop.evaluation.evaluate import evaluate_parser

    if split not in get_args(Split):
        raise SrtopError(f"split must be train, valid or test, not {split!r}.")
    if selection.spis and split != "valid":
        logger.warning("Note: --spis has no effect on the %s split, only on valid.", split)
    records = [_get_training_record(parser) for parser in parsers.values()]
    example_lists = replace(selection, seed=records[0].seed).load_scoring_splits(split, records)
    if any(examples != example_lists[0] for examples in example_lists):
        example_lists = _reconcile_hold_outs(example_lists, needs_same_rows or bool(report))
    evaluations = {
        name: evaluate_parser(parser, examples, top_k, on_progress, split == "valid")
        for (name, parser), examples in zip(parsers.items(), example_lists, strict=True)
    }
    if report:
        from srtop.evaluation.report import render_report

        storage.write_bytes(report, render_report(evaluations).encode())
    return evaluations


def _get_training_record(parser: Parser) -> TrainingRecord:
    from srtop.data.training_record import TrainingRecord

    manifest = parser.manifest
    row_count = manifest.summary.get("rows", 0) + manifest.summary.get("rows_left_out", 0)
    seed = manifest.config["seed"]
    return TrainingRecord(seed, manifest.format_version, manifest.labels, row_count)


def _reconcile_hold_outs(
    example_lists: list[list[Example]], needs_same_rows: bool
) -> list[list[Example]]:
    """Return each model's own hold-out, or their intersection if `needs_same_rows`."""
    cause = "the models' training runs held out different rows"
    if not needs_same_rows:
        logger.warning("Note: %s, so each model is scored on its own.", cause)
        return example_lists
    common_examples = set(example_lists[0]).intersection(*example_lists)
    examples = [example for example in example_lists[0] if example in common_examples]
    if not examples:
        raise SrtopError(
            f"A comparison needs rows that no model was trained on, but {cause}. "
            "Use a test or validation file, or evaluate each model alone."
        )
    logger.warning("Note: %s, so only the %d in common are scored.", cause, len(examples))
    return [examples] * len(example_lists)


def evaluate_calls(
    model: Location | Parser, cases: Location, **load_options: Any
) -> dict[str, Any]:
    """Score a model's calls, and return what `srtop evaluate --calls FILE --json` prints.

    Args:
        model: A model's location, or a loaded parser.
        cases: JSON Lines of `text` and expected `calls`, with optional `now`, `timezone`, `lists`.
        **load_options: The options of `srtop.load`.
    """
    from srtop.evaluation.calls import score_calls
    from srtop.inference.loading import load
    from srtop.inference.parser import Parser

    parser = model if isinstance(model, Parser) else load(model, **load_options)
    return score_calls(parser, os.fspath(cases))


def score_predictions(
    gold: Location, predictions: Location, *, skip_malformed: bool = False
) -> dict[str, Any]:
    """Return the official scores of any parser's predictions, as `srtop score --json` prints them.

    Args:
        gold: Labelled data in any format, or a file with one tree per line.
        predictions: A file with one tree per line, in the order of `gold`.
        skip_malformed: Leave out the malformed rows of `gold`, which then have no prediction. In a
            file of trees, the prediction on the same line is left out too.
    """
    from srtop.evaluation.files import compare_files
    from srtop.evaluation.scores import compute_official_scores

    comparisons = compare_files(os.fspath(gold), os.fspath(predictions), skip_malformed)
    invalid_lines = [number for number, row in enumerate(comparisons, 1) if row.predicted is None]
    if invalid_lines:
        logger.warning(
            "Lines of %s that hold no valid tree: %s, the first being line %d.",
            predictions,
            f"{len(invalid_lines):,}",
            invalid_lines[0],
        )
    return compute_official_scores(comparisons)
