"""The non-binary bottom-up system: build all the children, then name and reduce them at once.

An utterance may need a REDUCE of more items than any in training. So an intent's REDUCE with
`max_arity` takes the whole stack, whatever its size.

>>> tree = Node("IN:PLAY", 0, 2, (Node("SL:TITLE", 1, 2),))
>>> system = BottomUp(["IN:PLAY", "SL:TITLE"], max_arity=3)
>>> print(*system.get_oracle_actions(tree))
SHIFT SHIFT RE#1-SL:TITLE RE#2-IN:PLAY FINISH
>>> system.build_tree(2, system.get_oracle_actions(tree)) == tree
True
"""

from collections.abc import Sequence
from itertools import takewhile

from srtop.transitions.system import (
    FINISH,
    SHIFT,
    WORD,
    Action,
    LegalActions,
    State,
    TransitionSystem,
    allow_actions,
    get_stack_items,
)
from srtop.tree import INTENT, Node


class BottomUp(TransitionSystem):
    name = "bottom-up"
    counts_words = True

    def __init__(self, labels: Sequence[str], max_arity: int) -> None:
        super().__init__(labels, max_arity)
        arities = range(1, max_arity + 1)
        reduces = [Action("REDUCE", label, arity) for label in labels for arity in arities]
        self.actions = [SHIFT, FINISH, *reduces]

    def get_legal_actions(self, state: State) -> LegalActions:
        stack, intent_budget = state.stack, state.intent_budget
        has_buffer = state.front < state.length
        if stack and stack[-1].is_intent:
            # It is the root, or else a slot's only child, so no intent lies deeper in the stack.
            return allow_actions(slot=intent_budget > 0, finish=len(stack) == 1 and not has_buffer)
        top_word_count = len(list(takewhile(lambda item: item.label == WORD, reversed(stack))))
        max_slot_arity = min(top_word_count, self.max_arity)
        max_intent_arity = min(len(stack), self.max_arity)
        if intent_budget > 1:
            return allow_actions(shift=has_buffer, intent=max_intent_arity, slot=max_slot_arity)
        # Added: the last intent in the budget is reserved for the root.
        if has_buffer:
            return allow_actions(shift=True, slot=max_slot_arity)
        return allow_actions(
            intent=max_intent_arity, min_intent_arity=max_intent_arity, slot=max_slot_arity
        )

    def apply_action(self, state: State, action: Action) -> None:
        if action.kind == "SHIFT":
            state.shift()
        elif action.kind == "REDUCE":
            state.open_node(action.label, self._get_base_index(state, action))
            state.close_node()
        else:
            state.finished = True

    def _get_base_index(self, state: State, action: Action) -> int:
        reduces_whole_stack = action.arity == self.max_arity and action.label.startswith(INTENT)
        return 0 if reduces_whole_stack else len(state.stack) - action.arity

    def get_oracle_actions(self, tree: Node) -> list[Action]:
        *child_actions, root = self._derive_subtree(tree)
        return [*child_actions, root._replace(arity=min(root.arity, self.max_arity)), FINISH]

    def _derive_subtree(self, node: Node) -> list[Action]:
        if node.label == WORD:
            return [SHIFT]
        items = get_stack_items(node)
        child_actions = [action for item in items for action in self._derive_subtree(item)]
        return [*child_actions, Action("REDUCE", node.label, len(items))]

    def may_name_root(self, state: State, action: Action) -> bool:
        return state.front == state.length and self._get_base_index(state, action) == 0

    def find_root_step(self, tree: Node, action_count: int) -> int:
        return action_count - 2  # The REDUCE before FINISH.
