"""The top-down system: name a constituent, build its children, then reduce it.

>>> tree = Node("IN:PLAY", 0, 2, (Node("SL:TITLE", 1, 2),))
>>> system = TopDown(["IN:PLAY", "SL:TITLE"], max_arity=3)
>>> print(*system.get_oracle_actions(tree))
NT-IN:PLAY SHIFT NT-SL:TITLE SHIFT REDUCE REDUCE
>>> system.build_tree(2, system.get_oracle_actions(tree)) == tree
True
"""

from collections.abc import Sequence

from srtop.transitions.system import (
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


class TopDown(TransitionSystem):
    name = "top-down"

    def __init__(self, labels: Sequence[str], max_arity: int) -> None:
        super().__init__(labels, max_arity)
        self.actions = [SHIFT, REDUCE, *(Action("NT", label) for label in labels)]

    def get_legal_actions(self, state: State) -> LegalActions:
        if not state.open_nodes:
            return allow_actions(intent=True)  # The root is an intent.
        parent = state.open_nodes[-1]
        has_buffer = state.front < state.length
        has_child = len(state.stack) > parent.base
        if parent.is_intent:
            # Added: no slot opens with nothing to hold, and the root closes last.
            is_root = len(state.open_nodes) == 1
            can_reduce = has_child and not (is_root and has_buffer)
            return allow_actions(shift=has_buffer, slot=has_buffer, reduce=can_reduce)
        if not has_child:
            return allow_actions(shift=True, intent=state.intent_budget > 0)
        # An intent is its slot's only child.
        return allow_actions(shift=has_buffer and state.stack[-1].label == WORD, reduce=True)

    def apply_action(self, state: State, action: Action) -> None:
        if action.kind == "SHIFT":
            state.shift()
        elif action.kind == "NT":
            state.open_node(action.label, base=len(state.stack))
        else:
            state.close_node()
            state.finished = not state.open_nodes

    def get_oracle_actions(self, tree: Node) -> list[Action]:
        if tree.label == WORD:
            return [SHIFT]
        child_actions = [
            action for item in get_stack_items(tree) for action in self.get_oracle_actions(item)
        ]
        return [Action("NT", tree.label), *child_actions, REDUCE]

    def may_name_root(self, state: State, action: Action) -> bool:
        return not state.open_nodes

    def find_root_step(self, tree: Node, action_count: int) -> int:
        return 0
