"""The in-order system: build a constituent's first child, name it, build the rest, reduce it.

>>> tree = Node("IN:PLAY", 0, 2, (Node("SL:TITLE", 1, 2),))
>>> system = InOrder(["IN:PLAY", "SL:TITLE"], max_arity=3)
>>> print(*system.get_oracle_actions(tree))
SHIFT NT-IN:PLAY SHIFT NT-SL:TITLE REDUCE REDUCE FINISH
>>> system.build_tree(2, system.get_oracle_actions(tree)) == tree
True
"""

from collections.abc import Sequence

from srtop.transitions.system import (
    FINISH,
    REDUCE,
    SHIFT,
    WORD,
    Action,
    LegalActions,
    State,
    TransitionSystem,
    allow_actions,
    get_stack_items,
)
from srtop.tree import Node


class InOrder(TransitionSystem):
    name = "in-order"

    def __init__(self, labels: Sequence[str], max_arity: int) -> None:
        super().__init__(labels, max_arity)
        self.actions = [SHIFT, REDUCE, FINISH, *(Action("NT", label) for label in labels)]

    def get_legal_actions(self, state: State) -> LegalActions:
        stack, open_nodes, intent_budget = state.stack, state.open_nodes, state.intent_budget
        if not stack:
            return allow_actions(shift=True)
        top = stack[-1]
        has_buffer = state.front < state.length
        if not open_nodes:
            # Added: the only item becomes a first child before the next word comes.
            if top.is_intent:
                return allow_actions(slot=intent_budget > 0, finish=not has_buffer)
            return allow_actions(intent=True, slot=top.label == WORD)
        parent = open_nodes[-1]
        if not parent.is_intent:
            # An intent is its slot's only child. Added: so nothing opens among a slot's words.
            return allow_actions(shift=has_buffer and top.label == WORD, reduce=True)
        # Added: the outermost intent closes early only if another can still become the root.
        can_reduce = len(open_nodes) > 1 or not has_buffer or intent_budget > 0
        if len(stack) == parent.base + 1:  # Its NT is on top.
            return allow_actions(shift=has_buffer, reduce=can_reduce)
        if top.label != WORD and top.is_intent:
            return allow_actions(slot=True)  # An intent never holds an intent.
        return allow_actions(has_buffer, intent_budget > 0, top.label == WORD, can_reduce)

    def apply_action(self, state: State, action: Action) -> None:
        if action.kind == "SHIFT":
            state.shift()
        elif action.kind == "NT":
            state.open_node(action.label, base=len(state.stack) - 1)
        elif action.kind == "REDUCE":
            state.close_node()
        else:
            state.finished = True

    def get_oracle_actions(self, tree: Node) -> list[Action]:
        return [*self._derive_subtree(tree), FINISH]

    def _derive_subtree(self, node: Node) -> list[Action]:
        if node.label == WORD:
            return [SHIFT]
        first_item, *other_items = get_stack_items(node)
        later_actions = [action for item in other_items for action in self._derive_subtree(item)]
        return [*self._derive_subtree(first_item), Action("NT", node.label), *later_actions, REDUCE]

    def may_name_root(self, state: State, action: Action) -> bool:
        return not state.open_nodes

    def find_root_step(self, tree: Node, action_count: int) -> int:
        # The root's NT follows the actions of its first item.
        starts_with_slot = tree.children and tree.children[0].start == 0
        return len(self._derive_subtree(tree.children[0])) if starts_with_slot else 1
