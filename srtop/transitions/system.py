"""The states, actions and interface that the three transition systems share.

Section 3.1 of the 2024 paper gives each system's constraints. They allow dead ends and unbounded
chains of single children, so each system here adds a few, marked "Added". With them every legal
path ends in a well-formed tree. Its length is bounded because each state has a budget of intents,
and a slot never holds a slot.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from operator import attrgetter
from typing import ClassVar, Literal, NamedTuple

from srtop.errors import TreeError
from srtop.tree import INTENT, MAX_DEPTH, Node

MAX_INTENTS = MAX_DEPTH // 2
EXTRA_INTENTS = 3
"""A tree may have this many more intents than words."""

WORD = ""
"""The label of a word on the stack."""
_get_label = attrgetter("label")
_make_node = partial(tuple.__new__, Node)
"""Equals `Node._make`, without a call of a Python function."""


class Action(NamedTuple):
    kind: Literal["SHIFT", "NT", "REDUCE", "FINISH"]
    label: str = ""
    arity: int = 1
    """The k of a bottom-up REDUCE#k."""

    def __str__(self) -> str:
        """Format the action as the paper's tables do."""
        if not self.label:
            return self.kind
        return f"NT-{self.label}" if self.kind == "NT" else f"RE#{self.arity}-{self.label}"


SHIFT = Action("SHIFT")
REDUCE = Action("REDUCE")
FINISH = Action("FINISH")


class LegalActions(NamedTuple):
    """The actions that a state allows, whatever their labels' names.

    `intent` and `slot` are the largest arity of an action with such a label. An NT has arity 1,
    so they are plain booleans outside the bottom-up system.
    """

    shift: bool = False
    intent: int = False
    slot: int = False
    reduce: bool = False
    finish: bool = False
    min_intent_arity: int = 1

    def allows(self, action: Action) -> bool:
        if action.label.startswith(INTENT):
            return self.min_intent_arity <= action.arity <= self.intent
        if action.label:
            return action.arity <= self.slot
        return {SHIFT: self.shift, REDUCE: self.reduce, FINISH: self.finish}[action]


allow_actions = cache(LegalActions)
"""A cached constructor: every step needs a `LegalActions`, and few distinct ones exist."""


@dataclass(slots=True)
class OpenNonTerminal:
    """A non-terminal that waits for its REDUCE."""

    label: str
    is_intent: bool
    start: int
    base: int
    """The stack index of its first child."""


@dataclass(slots=True)
class State:
    """The paper's configuration. The buffer is the words from `front` up to `length`."""

    length: int
    front: int
    stack: list[Node]
    """Words and finished constituents."""
    open_nodes: list[OpenNonTerminal]
    """The stack's non-terminals, kept apart from its other items."""
    intent_budget: int
    """How many more intents may be opened."""
    finished: bool = False

    @classmethod
    def create_initial(cls, length: int, max_intents: int = MAX_INTENTS) -> State:
        """Return the state before the first action, for a tree over `length` words."""
        return cls(length, 0, [], [], min(length + EXTRA_INTENTS, max_intents))

    def copy(self) -> State:
        stack, open_nodes = self.stack.copy(), self.open_nodes.copy()
        return State(self.length, self.front, stack, open_nodes, self.intent_budget, self.finished)

    def shift(self) -> None:
        self.stack.append(get_word_node(self.front))
        self.front += 1

    def open_node(self, label: str, base: int) -> None:
        """Begin a constituent whose children will be the stack's items from `base` up."""
        is_intent = label.startswith(INTENT)
        start = self.stack[base].start if base < len(self.stack) else self.front
        self.open_nodes.append(OpenNonTerminal(label, is_intent, start, base))
        self.intent_budget -= is_intent

    def close_node(self) -> None:
        """Replace the innermost non-terminal and its children with a constituent."""
        open_node = self.open_nodes.pop()
        children = tuple(filter(_get_label, self.stack[open_node.base :]))
        del self.stack[open_node.base :]
        self.stack.append(_make_node((open_node.label, open_node.start, self.front, children)))


class TransitionSystem(ABC):
    """A set of actions, with their legality, their effects and an oracle."""

    name: ClassVar[str]
    actions: list[Action]
    counts_words: ClassVar[bool] = False
    """Whether a SHIFT after a SHIFT can change the legal actions without emptying the buffer."""

    def __init__(self, labels: Sequence[str], max_arity: int) -> None:
        """`max_arity` must exceed the number of children of every node in training."""
        self.labels = list(labels)
        self.max_arity = max_arity

    @abstractmethod
    def get_legal_actions(self, state: State) -> LegalActions:
        """Return the actions that an unfinished `state` allows. There is always at least one."""

    @abstractmethod
    def apply_action(self, state: State, action: Action) -> None:
        """Change `state` by a legal action."""

    @abstractmethod
    def get_oracle_actions(self, tree: Node) -> list[Action]:
        """Return the actions that build `tree`, a well-formed tree over words."""

    @abstractmethod
    def may_name_root(self, state: State, action: Action) -> bool:
        """Whether the intent that `action` names here can become the root."""

    @abstractmethod
    def find_root_step(self, tree: Node, action_count: int) -> int:
        """Return the index of the action that names the root, of those that derive `tree`."""

    def build_tree(self, length: int, actions: Iterable[Action]) -> Node:
        """Return the tree that `actions` derive over `length` words: the oracle's inverse."""
        state = State.create_initial(length)
        for action in actions:
            if state.finished or not self.get_legal_actions(state).allows(action):
                raise TreeError(f"{action} is illegal after word {state.front}")
            self.apply_action(state, action)
        if not state.finished:
            raise TreeError("the actions end before the tree does")
        return state.stack[0]


@cache
def get_word_node(position: int) -> Node:
    return Node(WORD, position, position + 1)


def get_stack_items(node: Node) -> list[Node]:
    """Return the children of `node` as the stack holds them: its constituents and its own words."""
    items: list[Node] = []
    position = node.start
    for child in node.children:
        items += map(get_word_node, range(position, child.start))
        items.append(child)
        position = child.end
    return [*items, *map(get_word_node, range(position, node.end))]
