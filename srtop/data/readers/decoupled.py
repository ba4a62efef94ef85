"""Decoupled trees, as in MTOP: they contain only the words of slots, in any order."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate, pairwise

from srtop.data.example import normalize_text
from srtop.errors import TreeError
from srtop.text import Span, segment_words
from srtop.tree import Node

MAX_DECOUPLED_CHARACTERS = 2000


def is_decoupled(tree: Node) -> bool:
    """Return whether every word of `tree`, a tree over words, is in a leaf slot."""
    leaf_slots = (node for node in tree.walk() if node.is_slot and not node.children)
    return tree.end == sum(slot.end - slot.start for slot in leaf_slots)


class SlotAligner:
    """Locates the slots of a decoupled tree in its utterance.

    Args:
        text: The utterance.
        words: The tree's words.
        offsets: MTOP's list of the spans of the root's slots, such as `5:13:SL:CONTACT`.
    """

    def __init__(self, text: str, words: Sequence[str], offsets: str = "") -> None:
        if len(text) > MAX_DECOUPLED_CHARACTERS:
            raise TreeError(
                f"a decoupled tree's utterance is over {MAX_DECOUPLED_CHARACTERS:,} characters"
            )
        self._text, self._words = text, words
        self._word_spans = segment_words(text)
        self._normalized_words = [
            normalize_text(text[start:end]) for start, end in self._word_spans
        ]
        self._assigned_spans: list[Span] = []
        self._alternative_spans: set[Span] = set()
        self._annotated_spans: defaultdict[str, list[Span]] = defaultdict(list)
        if text.isascii():  # Only then do offsets in bytes and in characters agree.
            for start, end, label in re.findall(r"(\d{1,9}):(\d{1,9}):(SL:[^,\s]+)", offsets):
                self._annotated_spans[label].append((int(start), min(int(end), len(text))))

    @property
    def is_ambiguous(self) -> bool:
        """Whether some slot's words also occur at an unassigned position."""
        return any(map(self._is_unassigned, self._alternative_spans))

    def align_tree(self, root: Node) -> Node:
        """Convert `root`, a tree over its own words, to a tree over the utterance's characters."""
        slots = []
        for slot in root.children:
            spans = self._annotated_spans[slot.label]
            annotated_span = spans.pop(0) if spans else None
            aligned = self._align_node(slot, annotated_span or (0, len(self._text)))
            slots.append(_extend_slot(aligned, annotated_span) if annotated_span else aligned)
        return _build_parent(root.label, slots)._replace(start=0, end=len(self._text))

    def _align_node(self, node: Node, window: Span) -> Node:
        if node.children:
            children = [self._align_node(child, window) for child in node.children]
            return _build_parent(node.label, children)
        position = self._assigned_spans[-1][1] if self._assigned_spans else 0
        if node.start == node.end:
            return Node(node.label, max(position, window[0]), max(position, window[0]))
        phrase = " ".join(self._words[node.start : node.end])
        candidates = list(filter(self._is_unassigned, self._find_occurrences(phrase)))
        if not candidates:
            raise TreeError(f"{node.label} holds {phrase[:40]!r}, which is not in the utterance")
        candidates = [span for span in candidates if _contains_span(window, span)] or candidates
        selected, *alternatives = [span for span in candidates if span[0] >= position] or candidates
        self._assigned_spans.append(selected)
        self._alternative_spans.update(alternatives)
        return Node(node.label, *selected)

    def _find_occurrences(self, phrase: str) -> list[Span]:
        """Return the span of each sequence of complete words that equals `phrase`."""
        boundaries = accumulate(map(len, self._normalized_words), initial=0)
        word_indices = {offset: index for index, offset in enumerate(boundaries)}
        text = "".join(self._normalized_words)
        phrase = normalize_text("".join(phrase[start:end] for start, end in segment_words(phrase)))
        return [
            (self._word_spans[index][0], self._word_spans[word_indices[end] - 1][1])
            for offset, index in word_indices.items()
            if text.startswith(phrase, offset)
            and offset < (end := offset + len(phrase))
            and end in word_indices
        ]

    def _is_unassigned(self, span: Span) -> bool:
        return all(span[1] <= start or end <= span[0] for start, end in self._assigned_spans)


def _contains_span(outer: Span, inner: Span) -> bool:
    return outer[0] <= inner[0] and inner[1] <= outer[1]


def _build_parent(label: str, children: list[Node]) -> Node:
    """Return the smallest node that contains `children`, sorted by position."""
    ordered = sorted(children, key=lambda child: (child.start, child.end))
    for previous, following in pairwise(ordered):
        if following.start < previous.end:
            raise TreeError(f"the words of {previous.label} and {following.label} are interleaved")
    start, end = (ordered[0].start, ordered[-1].end) if ordered else (0, 0)
    return Node(label, start, end, tuple(ordered))


def _extend_slot(slot: Node, span: Span) -> Node:
    """Extend a slot that contains one intent to `span`, to cover words that the tree omits."""
    is_inside = slot.start == slot.end or _contains_span(span, (slot.start, slot.end))
    if len(slot.children) != 1 or span[0] >= span[1] or not is_inside:
        return slot
    [intent] = slot.children
    return Node(slot.label, *span, (Node(intent.label, *span, intent.children),))
