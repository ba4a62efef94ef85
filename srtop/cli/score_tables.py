"""Prints scores as tables, in percent."""

from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table

from srtop.cli.draw import format_call
from srtop.evaluation.comparison import format_verdict
from srtop.evaluation.scores import select_main_scores
from srtop.terminal import escape_control_characters, print_escaped

MAX_PRINTED_ROWS = 10


def print_scores(scores: dict[str, Any], title: str = "") -> None:
    """Print the breakdowns in `scores`, and last the main scores, under `title`."""
    _print_label_scores(scores)
    if len(domains := scores.get("by_domain", {})) > 1:
        _print_table(
            ["Domain", "Rows", "Exact match", "Bracket F1"],
            (
                (
                    domain,
                    domain_scores["instance_count"],
                    domain_scores["exact_match"],
                    domain_scores["labeled_bracketing_scores"]["f1"],
                )
                for domain, domain_scores in domains.items()
            ),
        )
    heading = f"{title}  {scores['instance_count']:,} rows".strip()
    _print_table([heading, "%"], select_main_scores(scores).items())


def print_call_scores(scores: dict[str, Any], title: str = "") -> None:
    """Print each utterance whose calls differ from the expected ones, and then the accuracy."""
    for error in scores["call_errors"]:
        print_escaped(f"Line {error['line']}: {error['text']}")
        for key in ("expected", "predicted"):
            print_escaped(f"  {key:9}  {'; '.join(map(format_call, error[key])) or 'no call'}")
    heading = f"{title}  {scores['instance_count']:,} rows".strip()
    _print_table([heading, "%"], [("Exact calls", scores["call_accuracy"])])


def print_fold_scores(scores: dict[str, Any]) -> None:
    """Print the result of cross-validation: by label, by fold, and for all rows."""
    _print_label_scores(scores)
    rows = [(str(number), fold) for number, fold in enumerate(scores["folds"], 1)]
    _print_table(
        ["Fold", "Rows", "Exact match", "Root intent accuracy", "Slot F1", "Fallback rate"],
        (
            (
                name,
                *(row[key] for key in ("instance_count", "exact_match", "intent_accuracy")),
                row["slot_scores"]["f1"],
                row["fallback_rate"],
            )
            for name, row in [*rows, ("All", scores)]
        ),
    )
    deviation = 100 * scores["exact_match_standard_deviation"]
    print(f"Exact match has a standard deviation of {deviation:.2f} points over the folds.")


def print_comparison(comparison: dict[str, Any]) -> None:
    """Print the first changed rows, the changes by intent, and last the verdict."""
    for kind in ("fixed", "broken"):
        for row in comparison[f"{kind}_rows"][:MAX_PRINTED_ROWS]:
            print_escaped(f"{kind.capitalize()}: {escape_control_characters(row['text'])}")
            for role in ("baseline", "candidate"):
                print_escaped(
                    f"  {role:9}  {row[role]['top']}{'  (fallback)' * row[role]['fallback']}"
                )
        if (omitted_count := comparison[kind] - MAX_PRINTED_ROWS) > 0:
            print(f"{omitted_count:,} more rows are {kind}; --json and --report list them.")
    keys = ("instance_count", "baseline_accuracy", "candidate_accuracy", "fixed", "broken")
    _print_table(
        ["Intent", "Rows", "Baseline %", "Candidate %", "Fixed", "Broken"],
        (
            (name, *map(row.get, keys))
            for name, row in [*comparison["by_intent"].items(), ("All", comparison)]
        ),
    )
    for key, owner in (("lost_labels", "baseline"), ("unknown_labels", "data")):
        if labels := ", ".join(comparison[key]):
            print_escaped(f"The candidate lacks these labels of the {owner}: {labels}")
    print(format_verdict(comparison))


def _print_label_scores(scores: dict[str, Any]) -> None:
    if labels := scores.get("by_label"):
        _print_table(
            ["Label", "Gold", "Predicted", "Precision", "Recall", "F1"],
            ((label, *label_scores.values()) for label, label_scores in labels.items()),
        )


def _print_table(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    name_heading, *value_headings = map(escape_control_characters, headings)
    table = Table(
        Column(name_heading, overflow="fold"),
        *(Column(heading, justify="right") for heading in value_headings),
        box=box.SIMPLE_HEAD,
        collapse_padding=True,
        pad_edge=False,
    )
    for name, *values in rows:
        table.add_row(escape_control_characters(name), *map(_format_value, values))
    Console(markup=False, emoji=False).print(table)


def _format_value(value: float) -> str:
    return f"{100 * value:.2f}" if isinstance(value, float) else f"{value:,}"
