"""Flat accuracy: the root intent and all its own slots are correct."""

import string
from collections.abc import Sequence
from statistics import mean

from benchmarks.engines import FlatParse
from srtop.data.example import Example
from srtop.tree import Node

_EDGE_CHARACTERS = string.punctuation + string.whitespace


def flatten_tree(tree: Node) -> FlatParse:
    slots = [(slot.name, slot.start, slot.end) for slot in tree.children if slot.start < slot.end]
    return FlatParse(tree.name, slots)


def compute_flat_accuracy(examples: Sequence[Example], predictions: Sequence[FlatParse]) -> float:
    return mean(
        _normalize_parse(example.text, flatten_tree(example.tree))
        == _normalize_parse(example.text, predicted)
        for example, predicted in zip(examples, predictions, strict=True)
    )


def trim_span(text: str, start: int, end: int) -> tuple[int, int]:
    """Return the span without punctuation at its edges, which Rasa's tokenizer drops."""
    return (
        end - len(text[start:end].lstrip(_EDGE_CHARACTERS)),
        len(text[:end].rstrip(_EDGE_CHARACTERS)),
    )


def _normalize_parse(text: str, parse: FlatParse) -> tuple[str, set[tuple[str, int, int]]]:
    intent, slots = parse
    return intent, {(name, *trim_span(text, start, end)) for name, start, end in slots}
