r"""Trees of intents and slots, and the TOP notation for them.

A tree holds labelled spans and no words. Its unit is the character wherever it describes raw
text, and the word inside the notation and the transition systems. `to_character_spans` and
`to_word_spans` convert between the two.

>>> words, tree = read_top(r"[IN:GET_WEATHER rain in [SL:LOCATION Oslo] \[sic\] ]")
>>> words
['rain', 'in', 'Oslo', '[sic]']
>>> tree.children
(Node(label='SL:LOCATION', start=2, end=3, children=()),)
>>> print(write_top(words, tree))
[IN:GET_WEATHER rain in [SL:LOCATION Oslo ] \[sic\] ]
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from srtop.errors import TreeError
from srtop.text import Span, segment_words

INTENT = "IN:"
SLOT = "SL:"
MAX_DEPTH = 64

_TOKEN = re.compile(r"\[([^\s\[\]]*)|(\])|((?:\\[\[\]\\]|[^\s\[\]])+)")
_ESCAPED = re.compile(r"\\([\[\]\\])")
_NEEDS_ESCAPE = re.compile(r"[\[\]\\]")
_ESCAPES = str.maketrans({"[": r"\[", "]": r"\]", "\\": r"\\"})


class Node(NamedTuple):
    """An intent or a slot, with the intents or slots directly inside it."""

    label: str
    start: int
    end: int
    children: tuple[Node, ...] = ()

    @property
    def is_intent(self) -> bool:
        return self.label.startswith(INTENT)

    @property
    def is_slot(self) -> bool:
        return self.label.startswith(SLOT)

    @property
    def name(self) -> str:
        """The label without `IN:` or `SL:`."""
        return self.label[len(INTENT) :]

    @property
    def depth(self) -> int:
        return 1 + max((child.depth for child in self.children), default=0)

    def walk(self) -> Iterator[Node]:
        """Yield this node and its descendants, parents first."""
        yield self
        for child in self.children:
            yield from child.walk()


def read_top(top: str) -> tuple[list[str], Node]:
    """Parse `top`, in the TOP notation, into its words and a tree over them.

    It accepts what the official scorer does, which is more than `check_well_formed`: published
    data has empty slots, and slots with an intent and words side by side.
    """
    words: list[str] = []
    stack: list[tuple[str, int, list[Node]]] = []
    root = None
    for match in _TOKEN.finditer(top):
        label, close, word = match.groups()
        if root is not None:
            raise TreeError(f"{match[0][:40]!r} comes after the root's closing bracket")
        if label is not None:
            if len(stack) == MAX_DEPTH:
                raise TreeError(f"the tree is nested more than {MAX_DEPTH} deep")
            stack.append((_read_label(label, stack[-1][0] if stack else None), len(words), []))
        elif not stack:
            raise TreeError(f"a tree begins with [IN:NAME, not with {match[0][:40]!r}")
        elif close:
            label, start, children = stack.pop()
            node = Node(label, start, len(words), tuple(children))
            if stack:
                stack[-1][2].append(node)
            else:
                root = node
        else:
            words.append(_ESCAPED.sub(r"\1", word) if "\\" in word else word)
    if root is None:
        raise TreeError(f"[{stack[-1][0]} is never closed" if stack else "the tree is empty")
    return words, root


def _read_label(raw_label: str, parent: str | None) -> str:
    prefix, name = raw_label[:3].upper(), raw_label[3:]
    if prefix not in (INTENT, SLOT) or not name:
        raise TreeError(
            f"'[{raw_label[:40]}' is neither [IN:NAME nor [SL:NAME; "
            r"write a literal bracket as \[ or \]"
        )
    if parent is None and prefix == SLOT:
        raise TreeError(f"the root must be an intent, not the slot {raw_label}")
    if parent is not None and parent.startswith(prefix):
        raise TreeError(
            f"{raw_label} is directly inside {parent}; intents and slots must alternate"
        )
    return prefix + name


def write_top(words: Sequence[str], tree: Node) -> str:
    """Return `tree`, a tree over `words`, in the TOP notation: the inverse of `read_top`."""
    if _NEEDS_ESCAPE.search("".join(words)):
        words = [word.translate(_ESCAPES) for word in words]
    parts: list[str] = []
    _append_parts(parts, words, tree)
    return " ".join(parts)


def _append_parts(parts: list[str], words: Sequence[str], node: Node) -> None:
    parts.append("[" + node.label)
    position = node.start
    for child in node.children:
        parts += words[position : child.start]
        _append_parts(parts, words, child)
        position = child.end
    parts += words[position : node.end]
    parts.append("]")


def annotate_text(text: str, tree: Node) -> str:
    """Return `tree`, over the characters of `text`, in the TOP notation. The root spans all words.

    >>> annotate_text("in Oslo?", Node("IN:ASK", 0, 8, (Node("SL:CITY", 3, 7),)))
    '[IN:ASK in [SL:CITY Oslo ] ? ]'
    """
    root = tree._replace(start=0, end=len(text))
    boundaries = sorted({boundary for node in root.walk() for boundary in (node.start, node.end)})
    words: list[str] = []
    word_indices = {0: 0}
    for segment_start, segment_end in pairwise(boundaries):
        segment = text[segment_start:segment_end]
        words += [segment[start:end] for start, end in segment_words(segment)]
        word_indices[segment_end] = len(words)
    return write_top(words, _map_boundaries(root, word_indices, word_indices))


def check_well_formed(tree: Node) -> None:
    """Raise unless `tree`, a tree over words, obeys TOP's three rules and has no empty node."""
    if not tree.is_intent:
        raise TreeError("the root must be an intent")
    for node in tree.walk():
        if node.start == node.end:
            raise TreeError(f"{node.label} is empty")
        if node.is_intent and not all(child.is_slot for child in node.children):
            raise TreeError("an intent may hold only words and slots")
        if node.is_slot and not all(
            child.is_intent and (child.start, child.end) == (node.start, node.end)
            for child in node.children
        ):
            raise TreeError("a slot must hold either words or a single intent")


def to_character_spans(tree: Node, words: Sequence[Span]) -> Node:
    """Convert `tree` from word indices to character offsets, given the spans of `words`."""
    end = words[tree.end - 1][1] if tree.end else 0
    start = words[tree.start][0] if tree.start < tree.end else end
    children = tuple([to_character_spans(child, words) for child in tree.children])
    return Node(tree.label, start, end, children)


def to_word_spans(tree: Node, words: Sequence[Span]) -> Node:
    """Convert `tree`, which has no empty node, from character offsets to indices of `words`."""
    starts = {start: index for index, (start, _) in enumerate(words)}
    ends = {end: index + 1 for index, (_, end) in enumerate(words)}
    try:
        return _map_boundaries(tree, starts, ends)
    except KeyError:
        raise TreeError("a label begins or ends inside a word") from None


def _map_boundaries(tree: Node, starts: dict[int, int], ends: dict[int, int]) -> Node:
    children = tuple(_map_boundaries(child, starts, ends) for child in tree.children)
    return Node(tree.label, starts[tree.start], ends[tree.end], children)
