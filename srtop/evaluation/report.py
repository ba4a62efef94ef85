"""The error report: one self-contained HTML page."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from srtop.evaluation import analysis
from srtop.evaluation.comparison import compare_evaluations, format_verdict
from srtop.evaluation.evaluate import Evaluation, ScoredExample
from srtop.evaluation.scores import TreeWithLeaves, select_main_scores
from srtop.tree import Node


class DiffNode(NamedTuple):
    """A node as the page displays it."""

    node: Node
    text: str
    differs: bool
    """Whether a tree that this one is compared with lacks the node's label and span."""
    children: list[DiffNode]


class ErrorCase(NamedTuple):
    """An example that at least one model parses incorrectly, with each model's prediction."""

    gold: DiffNode
    rows: Sequence[ScoredExample]
    predictions: list[DiffNode | None]


def render_report(evaluations: Mapping[str, Evaluation]) -> str:
    """Return the page that compares `evaluations`, by model name, of the same examples."""
    models = list(evaluations.values())
    scores = [evaluation.to_dict() for evaluation in models]
    environment = Environment(
        loader=PackageLoader("srtop.evaluation"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = lambda fraction, digits=1: f"{100 * fraction:.{digits}f}"
    environment.filters["thousands"] = "{:,}".format
    environment.filters["verdict"] = format_verdict
    return environment.get_template("report.html").render(
        names=list(evaluations),
        scores=scores,
        main_scores=list(map(select_main_scores, scores)),
        comparisons=[compare_evaluations(models[0], candidate) for candidate in models[1:]],
        breakdowns=[
            *analysis.score_by_utterance_length(models),
            *analysis.score_by_intent_count(models),
            analysis.score_by_span_length(models),
        ],
        frequent_labels=analysis.score_by_frequent_label(models),
        confidence_bins=[evaluation.get_confidence_bins() for evaluation in models],
        confusion_matrices=list(map(analysis.build_confusion_matrix, models)),
        error_cases=_find_error_cases(models),
    )


def _find_error_cases(evaluations: Sequence[Evaluation]) -> list[ErrorCase]:
    """Sort by confidence: a confident error is the most harmful, or indicates a gold error."""
    rows_by_example = zip(*(evaluation.rows for evaluation in evaluations), strict=True)
    incorrect = [rows for rows in rows_by_example if not all(row.is_exact for row in rows)]
    incorrect.sort(key=lambda rows: -max(row.confidence for row in rows if not row.is_exact))
    return [
        ErrorCase(
            _diff_tree(rows[0].gold, [row.predicted for row in rows if row.predicted]),
            rows,
            [row.predicted and _diff_tree(row.predicted, [row.gold]) for row in rows],
        )
        for rows in incorrect
    ]


def _diff_tree(parse: TreeWithLeaves, references: Sequence[TreeWithLeaves]) -> DiffNode:
    bracket_sets = [
        {node._replace(children=()) for node in reference.tree.walk()} for reference in references
    ]

    def diff_node(node: Node) -> DiffNode:
        differs = any(node._replace(children=()) not in brackets for brackets in bracket_sets)
        text = "".join(parse.leaves[node.start : node.end])
        return DiffNode(node, text, differs, list(map(diff_node, node.children)))

    return diff_node(parse.tree)
