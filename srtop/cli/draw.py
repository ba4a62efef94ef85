"""Draws a parse as a tree in a terminal. No text is interpreted as markup or as escape codes."""

import json
from typing import Any, cast

from rich.console import Group, RenderableType
from rich.text import Text
from rich.tree import Tree

from srtop.inference.result import Alternative, Intent, Refusal, Result
from srtop.schema.calls import Call
from srtop.terminal import escape_control_characters
from srtop.tree import INTENT, SLOT


def draw_result(result: Result | Refusal) -> RenderableType:
    """Return the utterance of `result`, its tree, each alternative, and then its calls."""
    if isinstance(result, Refusal):
        return _build_text(("refused  ", "red"), (result.error, ""))
    heading = _build_text((result.text or "(empty)", "bold"))
    if result.fallback:
        heading.append("  fallback", "yellow")
    parses: list[Result | Alternative] = [result, *result.alternatives]
    trees = [
        _draw_intent(parse.intent, f"  {parse.confidence:.1%}") for parse in parses if parse.intent
    ]
    return Group(heading, *trees, *map(_draw_call, result.calls))


def format_call(call: Call) -> str:
    """Write a call as source code would.

    >>> format_call({"name": "f", "arguments": {"a": 1, "b": ["c"]}})
    'f(a=1, b=["c"])'
    """
    arguments = (f"{name}={_format_value(value)}" for name, value in call["arguments"].items())
    return f"{call['name']}({', '.join(arguments)})"


def _format_value(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_format_value, value))}]"
    if isinstance(value, dict) and "arguments" in value:
        return format_call(cast("Call", value))
    return json.dumps(value, ensure_ascii=False)


def _draw_call(call: Call) -> Text:
    missing = f"  missing: {', '.join(call['missing'])}" if call["missing"] else ""
    return _build_text((format_call(call), "magenta"), (missing, "yellow"))


def _draw_intent(intent: Intent, suffix: str = "") -> Tree:
    tree = Tree(_build_text((INTENT + intent.name, "cyan"), (suffix, "dim")), guide_style="dim")
    for slot in intent.slots:
        shown = slot.value if slot.resolved is None else slot.resolved
        value = "" if shown == slot.text else f"  = {_format_value(shown).strip('"')}"
        label = _build_text((SLOT + slot.name, "green"), (f"  {slot.text}", ""), (value, "dim"))
        subtree = tree.add(label)
        if slot.intent:
            subtree.children.append(_draw_intent(slot.intent))
    return tree


def _build_text(*segments: tuple[str, str]) -> Text:
    """Concatenate pairs of text and style."""
    return Text.assemble(*((escape_control_characters(text), style) for text, style in segments))
