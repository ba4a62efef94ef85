"""One module for each library, and the worker process that times any of them.

This file, the worker and the peers' modules run in the peers' own environments, so they may not
import srtop, and must work on Python 3.10.
"""

from collections.abc import Callable
from typing import Any, NamedTuple


class FlatParse(NamedTuple):
    """The part of a tree that the peers can express: the root intent and its own slots."""

    intent: str
    slots: list[tuple[str, int, int]]
    """Each slot's name, start offset and end offset."""


class Engine(NamedTuple):
    """A loaded parser. It returns its library's own objects. Only the two parse calls are timed."""

    parse: Callable[[Any], Any]
    parse_batch: Callable[[Any], list[Any]]
    flatten_result: Callable[[Any], FlatParse]
    get_tree: Callable[[Any], Any] = lambda result: None
    """Returns a result's whole tree, if the library predicts one."""
    prepare_input: Callable[[Any], Any] = lambda value: value
    """Converts a text, or a list of texts, to the argument of `parse` or `parse_batch`."""
