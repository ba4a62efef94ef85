"""The scores of TOP's official scorer: exact match, two bracketing scores and tree validity.

>>> from srtop.tree import read_top
>>> gold = TreeWithLeaves(*read_top("[IN:ASK rain in [SL:CITY Oslo ] [SL:DAY today ] ]"))
>>> predicted = TreeWithLeaves(*read_top("[IN:ASK rain in [SL:CITY Oslo ] today ]"))
>>> scores = compute_official_scores([TreeComparison(gold, predicted)])
>>> scores["exact_match"], scores["labeled_bracketing_scores"]["f1"]
(0.0, 0.8)
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from srtop.text import Span
from srtop.tree import SLOT, Node, write_top


class Bracket(NamedTuple):
    label: str
    span: Span | None
    """None for an empty node."""
    subtree: str = ""
    """The bracket's content in the TOP notation, for the tree-labelled score."""


class TreeWithLeaves(NamedTuple):
    """A tree, and the sequence that its spans index: tokens, or the characters of a text."""

    leaves: Sequence[str]
    tree: Node

    def get_brackets(self, with_subtrees: bool) -> Counter[Bracket]:
        return Counter(
            Bracket(
                node.label,
                (node.start, node.end) if node.start < node.end else None,
                write_top(self.leaves, node) if with_subtrees else "",
            )
            for node in self.tree.walk()
        )


@dataclass(frozen=True, slots=True)
class BracketCounts:
    """The number of brackets in the gold trees, in the predicted trees, and in both."""

    gold: int = 0
    predicted: int = 0
    matched: int = 0

    def __add__(self, other: BracketCounts) -> BracketCounts:
        return BracketCounts(
            self.gold + other.gold, self.predicted + other.predicted, self.matched + other.matched
        )

    @property
    def f1(self) -> float:
        return divide_or_zero(2 * self.matched, self.gold + self.predicted)

    def to_dict(self) -> dict[str, float]:
        return {
            "precision": divide_or_zero(self.matched, self.predicted),
            "recall": divide_or_zero(self.matched, self.gold),
            "f1": self.f1,
        }


@dataclass(frozen=True, slots=True)
class TreeComparison:
    """A gold tree and its prediction, which is None if it is invalid."""

    gold: TreeWithLeaves
    predicted: TreeWithLeaves | None

    @property
    def is_exact(self) -> bool:
        return self.gold == self.predicted

    def get_brackets(
        self, with_subtrees: bool = False
    ) -> tuple[Counter[Bracket], Counter[Bracket]]:
        """Return the gold brackets and the predicted brackets, as multisets."""
        predicted = self.predicted.get_brackets(with_subtrees) if self.predicted else Counter()
        return self.gold.get_brackets(with_subtrees), predicted


def compute_official_scores(comparisons: Sequence[TreeComparison]) -> dict[str, Any]:
    """Return the scores of `comparisons` as fractions, under the official scorer's keys."""
    valid_count = sum(comparison.predicted is not None for comparison in comparisons)
    return {
        "instance_count": len(comparisons),
        "exact_match": compute_exact_match(comparisons),
        "labeled_bracketing_scores": count_brackets(comparisons).to_dict(),
        "tree_labeled_bracketing_scores": count_brackets(comparisons, with_subtrees=True).to_dict(),
        "tree_validity": divide_or_zero(valid_count, len(comparisons)),
    }


def select_main_scores(scores: dict[str, Any]) -> dict[str, float]:
    """Return the main values of official or evaluation `scores`, by display name."""
    main_scores = {
        "Exact match": scores["exact_match"],
        f"Among the top {scores.get('top_k')}": scores.get("top_k_accuracy"),
        "Root intent accuracy": scores.get("intent_accuracy"),
        "Slot F1": scores.get("slot_scores", {}).get("f1"),
        "Bracket precision": scores["labeled_bracketing_scores"]["precision"],
        "Bracket recall": scores["labeled_bracketing_scores"]["recall"],
        "Bracket F1": scores["labeled_bracketing_scores"]["f1"],
        "Tree-labelled F1": scores["tree_labeled_bracketing_scores"]["f1"],
        "Tree validity": scores["tree_validity"],
        "Calibration error": scores.get("expected_calibration_error"),
        "Fallback rate": scores.get("fallback_rate"),
        "Off-topic fallback rate": scores.get("off_topic_fallback_rate"),
    }
    return {name: score for name, score in main_scores.items() if score is not None}


def compute_exact_match(comparisons: Sequence[TreeComparison]) -> float:
    return divide_or_zero(sum(comparison.is_exact for comparison in comparisons), len(comparisons))


def count_brackets(
    comparisons: Iterable[TreeComparison], with_subtrees: bool = False
) -> BracketCounts:
    """Sum the brackets of `comparisons`. With `with_subtrees`, their content must match too."""
    counts = BracketCounts()
    for comparison in comparisons:
        gold, predicted = comparison.get_brackets(with_subtrees)
        counts += BracketCounts(gold.total(), predicted.total(), (gold & predicted).total())
    return counts


def count_brackets_by[ComparisonT: TreeComparison, KeyT: Hashable](
    comparisons: Iterable[ComparisonT], key: Callable[[ComparisonT, Bracket], KeyT]
) -> dict[KeyT, BracketCounts]:
    """Sum the labelled brackets of `comparisons` separately for each value of `key`."""
    counts: dict[KeyT, BracketCounts] = defaultdict(BracketCounts)
    for comparison in comparisons:
        gold, predicted = comparison.get_brackets()
        for bracket in gold | predicted:
            occurrences = gold[bracket], predicted[bracket]
            counts[key(comparison, bracket)] += BracketCounts(*occurrences, min(occurrences))
    return dict(counts)


def summarize_label_counts(label_counts: Mapping[str, BracketCounts]) -> dict[str, Any]:
    """Return the scores of all slots together, and those of each label."""
    slot_counts = (counts for label, counts in label_counts.items() if label.startswith(SLOT))
    return {
        "slot_scores": sum(slot_counts, BracketCounts()).to_dict(),
        "by_label": {
            label: {"gold": counts.gold, "predicted": counts.predicted} | counts.to_dict()
            for label, counts in label_counts.items()
        },
    }


def divide_or_zero(numerator: float, denominator: int) -> float:
    return numerator / denominator if denominator else 0.0
