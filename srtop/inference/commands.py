"""Several commands in one utterance.

The network labels the words between two commands as a slot. Each command is then parsed alone,
and the results are nested in one tree.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from srtop.inference.hypothesis import round_probability
from srtop.inference.result import Intent, Result, Slot
from srtop.tokenization import SubwordTokenizer, Utterance
from srtop.transitions.grammar import COMMAND_SEPARATOR
from srtop.tree import Node, to_word_spans, write_top

MULTIPLE_COMMANDS = "MULTIPLE_COMMANDS"
"""The name of the root intent of several commands."""
COMMAND = "COMMAND"
"""The name of the slot that holds each of them."""


class CommandSplit(NamedTuple):
    """An utterance and its commands, whose spans are offsets in the utterance's text."""

    utterance: Utterance
    commands: list[Utterance]


def has_separator(tree: Node) -> bool:
    return any(slot.label == COMMAND_SEPARATOR for slot in tree.children)


def split_commands(utterance: Utterance, tree: Node, tokenizer: SubwordTokenizer) -> CommandSplit:
    """Split `utterance` at the separators of `tree`. Fewer than two commands leave it whole."""
    separators = [slot for slot in tree.children if slot.label == COMMAND_SEPARATOR]
    starts = [0, *(separator.end for separator in separators)]
    ends = [*(separator.start for separator in separators), tree.end]
    text, commands = utterance.text, []
    for start, end in zip(starts, ends, strict=True):
        if start < end:
            offset = utterance.spans[start][0]
            command_text = text[offset : utterance.spans[end - 1][1]]
            if any(map(str.isalnum, command_text)):
                _, spans, tokens = tokenizer.encode_text(command_text)
                spans = [(offset + first, offset + last) for first, last in spans]
                commands.append(Utterance(text, spans, tokens))
    return CommandSplit(utterance, commands if len(commands) > 1 else [utterance])


def merge_commands(split: CommandSplit, results: Sequence[Result]) -> Result:
    """Return one result for the `results` of the commands. It falls back if any of them does."""
    if len(results) == 1:
        return results[0]
    text, utterance_spans, _ = split.utterance
    slots = [
        Slot(
            COMMAND, command_text, command_text, intent.start, intent.end, intent.confidence, intent
        )
        for result in results
        if (intent := result.intent) and (command_text := text[intent.start : intent.end])
    ]
    confidence = min(slot.confidence for slot in slots)
    root = Intent(
        MULTIPLE_COMMANDS, utterance_spans[0][0], utterance_spans[-1][1], confidence, slots
    )
    spans = [span for command in split.commands for span in command.spans]
    spans += [
        span
        for span in utterance_spans
        if not any(slot.start <= span[0] < slot.end for slot in slots)
    ]
    spans.sort()
    is_fallback = any(result.fallback for result in results)
    return Result(
        text,
        write_top([text[start:end] for start, end in spans], to_word_spans(root.to_tree(), spans)),
        round_probability(math.prod(result.confidence for result in results)),
        min(result.familiarity for result in results),
        is_fallback,
        root,
        [],
        [] if is_fallback else [call for result in results for call in result.calls],
    )
