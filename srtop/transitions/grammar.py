"""The structure of the training trees: a penalty for beam search, and the allowed trees."""

from collections.abc import Collection, Iterable, Mapping

from srtop.transitions.system import MAX_INTENTS
from srtop.tree import INTENT, SLOT, Node

COMMAND_SEPARATOR = SLOT + "COMMAND_SEPARATOR"
"""Labels the words between two commands. The root's label is that of the first command."""

type Rule = tuple[str, ...]
"""A node's label, and then its children's labels in alphabetical order."""


def extract_rules(trees: Iterable[Node]) -> list[Rule]:
    return [
        (node.label, *sorted(child.label for child in node.children))
        for tree in trees
        for node in tree.walk()
    ]


def get_intent_depth(tree: Node) -> int:
    """Return the largest number of intents on a path from the root of `tree` to a word."""
    return (tree.depth + 1) // 2


class Grammar:
    """Judges a tree by the training trees.

    Args:
        rules: The rules of the training trees.
        unseen_rule_penalty: The log-probability that a tree loses for each other rule.
        max_intent_depth: The training trees' largest intent depth. None leaves nesting unlimited.
        allowed_slots: The slot labels that each intent may have, for all intents or for none.
        allows_separator: Whether the root may have a `COMMAND_SEPARATOR`, and then any slot.
    """

    def __init__(
        self,
        rules: Iterable[Rule] = (),
        unseen_rule_penalty: float = 0.0,
        max_intent_depth: int | None = None,
        allowed_slots: Mapping[str, Iterable[str]] | None = None,
        allows_separator: bool = False,
    ) -> None:
        self.allowed_slots = {key: frozenset(slots) for key, slots in (allowed_slots or {}).items()}
        self.allows_separator = allows_separator
        self.rules = frozenset(rules)
        self.unseen_rule_penalty = unseen_rule_penalty
        self.max_intent_depth = max_intent_depth
        self.max_intents = 1 if max_intent_depth == 1 else MAX_INTENTS
        """The intent budget that a search starts with."""
        nesting_rules = [rule for rule in self.rules if rule[0].startswith(SLOT) and len(rule) > 1]
        self._nesting_labels = {label for rule in nesting_rules for label in rule}

    def compute_penalty(self, tree: Node) -> float:
        unseen_count = sum(rule not in self.rules for rule in extract_rules([tree]))
        return self.unseen_rule_penalty * unseen_count

    def allows(self, tree: Node) -> bool:
        """Whether `tree` has no slot that its intent is denied, and nests only as training did."""
        return self._allows_nesting(tree, 1) and (
            not self.allowed_slots or self._allows_slots(tree, self.allows_separator)
        )

    def allows_flat_prefix(
        self, labels: Collection[str], root_labels: Iterable[str] | None
    ) -> bool:
        """Whether a flat tree with `labels` can still be allowed, with one of `root_labels`."""
        if self.allows_separator and COMMAND_SEPARATOR in labels:
            return True
        slots = {label for label in labels if label.startswith(SLOT)}
        roots = [label for label in labels if label.startswith(INTENT)]
        return any(
            slots <= self.allowed_slots[root] for root in roots or root_labels or self.allowed_slots
        )

    def _allows_slots(self, intent: Node, allows_separator: bool = False) -> bool:
        labels = {slot.label for slot in intent.children}
        return (allows_separator and COMMAND_SEPARATOR in labels) or (
            labels <= self.allowed_slots[intent.label]
            and all(self._allows_slots(node) for slot in intent.children for node in slot.children)
        )

    def _allows_nesting(self, tree: Node, intent_depth: int) -> bool:
        if self.max_intent_depth is None:
            return True
        for slot in tree.children:
            for intent in slot.children:
                if not (
                    intent_depth < self.max_intent_depth
                    and slot.label in self._nesting_labels
                    and intent.label in self._nesting_labels
                    and self._allows_nesting(intent, intent_depth + 1)
                ):
                    return False
        return True


NO_GRAMMAR = Grammar()
