"""Compounds: strings such as `-18.5`, `D.C.` or an e-mail address, which a slot takes whole."""

from collections import Counter
from collections.abc import Collection, Iterable

import regex

from srtop.tree import Node

COMPOUND_PATTERNS = {
    "decimal": regex.compile(r"(?<!\d)\d+(?:[.,]\d+)+"),
    "signed": regex.compile(r"(?<![\p{L}\d])[-+\u2212]\d+"),
    "time": regex.compile(r"(?<!\d)\d+(?::\d\d)+"),
    "abbreviation": regex.compile(r"(?<!\p{L})\p{L}(?:\.\p{L})+(?!\p{L})"),
    "abbreviation_end": regex.compile(r"(?<=(?<!\p{L})\p{L}\.)\p{L}\."),
    "email": regex.compile(r"(?a)(?<![\w.+%-])\w[\w.+%-]*+@[\w-]+(?:\.[\w-]+)+"),
    "url": regex.compile(r"(?ai)(?:https?://|www\.)[!-~]*[\w/]"),
}
"""The pattern of each kind of compound. Models store these names, so their meaning is fixed."""

MAX_SPLIT_FRACTION = 0.1
"""A kind is split into words if training has a slot edge inside more than this fraction of it."""


def find_inner_offsets(text: str, kinds: Iterable[str]) -> set[int]:
    """Return the offsets in `text` that are strictly inside a compound of one of `kinds`."""
    return {
        offset
        for kind in kinds
        for match in COMPOUND_PATTERNS[kind].finditer(text)
        for offset in range(match.start() + 1, match.end())
    }


def select_compound_kinds(examples: Iterable[tuple[str, Node]]) -> list[str]:
    """Return the kinds that `examples`, texts with trees over characters, label as a whole."""
    match_counts: Counter[str] = Counter()
    split_counts: Counter[str] = Counter()
    for text, tree in examples:
        edges = get_node_edges(tree)
        for kind, pattern in COMPOUND_PATTERNS.items():
            for match in pattern.finditer(text):
                match_counts[kind] += 1
                split_counts[kind] += any(match.start() < edge < match.end() for edge in edges)
    return [
        kind
        for kind in COMPOUND_PATTERNS
        if split_counts[kind] <= MAX_SPLIT_FRACTION * match_counts[kind]
    ]


def get_node_edges(tree: Node) -> Collection[int]:
    return {edge for node in tree.walk() for edge in (node.start, node.end)}
