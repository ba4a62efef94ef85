"""Templates in hassil's syntax, sampled into labelled examples and never fully expanded."""

from collections.abc import Iterator, Mapping
from itertools import cycle, islice
from random import Random
from typing import NamedTuple

import hassil
from hassil.parser import ParseError

from srtop.errors import SrtopError, TreeError
from srtop.schema.definition import Schema, SlotDefinition
from srtop.schema.fillers import list_fillers
from srtop.schema.lists import EntryLists
from srtop.text import segment_words
from srtop.tree import INTENT, SLOT, Node, check_well_formed, to_word_spans

MAX_TEMPLATE_LENGTH = 1000
MAX_TEMPLATE_DEPTH = 16
MAX_TEMPLATE_EXAMPLES = 200_000

_ATTEMPTS_PER_EXAMPLE = 5
_CLOSING_BRACKETS = {"(": ")", "[": "]", "{": "}"}
_REPEAT_COUNTS = (1, 1, 1, 2, 2, 3)


class TemplateExample(NamedTuple):
    """An utterance, and its tree over characters."""

    text: str
    tree: Node


class _Fragment(NamedTuple):
    text: str
    slot_name: str | None = None


def check_template(template: str, slots: Mapping[str, SlotDefinition], lists: EntryLists) -> None:
    """Raise `SrtopError` unless `template` is valid and refers only to `slots` and `lists`."""
    if len(template) > MAX_TEMPLATE_LENGTH:
        raise SrtopError(f"the template has more than {MAX_TEMPLATE_LENGTH} characters; split it")
    if not template.strip():
        raise SrtopError("the template is empty; remove it")
    _check_brackets(template)
    for expression in _walk_expression(_parse_template(template)):
        if isinstance(expression, hassil.RuleReference):
            raise SrtopError(f"rules are not supported; write out <{expression.rule_name}>")
        if not isinstance(expression, hassil.ListReference):
            continue
        slot_name, list_name = expression.slot_name, expression.list_name
        if slot_name not in slots:
            raise SrtopError(
                f"the intent has no slot {slot_name!r}; add it under 'slots'"
                + (f", or use one of: {', '.join(slots)}" if slots else "")
            )
        if bounds := expression.get_inline_range():
            if bounds[0] > bounds[1] or bounds[2] == 0:
                raise SrtopError(f"the range {list_name} is empty; write LOW..HIGH,STEP")
        elif list_name != slot_name and list_name not in lists:
            raise SrtopError(f"the list {list_name!r} is not defined; add it under 'lists'")


def sample_examples(schema: Schema, count_per_intent: int, seed: int = 0) -> list[TemplateExample]:
    """Return distinct examples of each intent that has templates, which are used in turn.

    Args:
        schema: A schema from `read_schema`.
        count_per_intent: An intent gets fewer if its templates give fewer distinct texts.
        seed: The same seed gives the same examples.
    """
    templated_intents = [name for name, intent in schema.intents.items() if intent.templates]
    if count_per_intent * len(templated_intents) > MAX_TEMPLATE_EXAMPLES:
        raise SrtopError(
            f"{count_per_intent:,} examples for each of {len(templated_intents):,} intents exceed "
            f"the limit of {MAX_TEMPLATE_EXAMPLES:,}. Sample fewer examples per intent."
        )
    sampler = _TemplateSampler(schema, Random(seed))
    return [
        example
        for name in templated_intents
        for example in sampler.sample_intent(name, count_per_intent)
    ]


class _TemplateSampler:
    def __init__(self, schema: Schema, random: Random) -> None:
        self._schema = schema
        self._random = random
        self._fillers: dict[tuple[str, str], list[str]] = {}

    def sample_intent(self, intent_name: str, count: int) -> list[TemplateExample]:
        slots = self._schema.get_slots(intent_name)
        templates = list(map(_parse_template, self._schema.intents[intent_name].templates))
        self._random.shuffle(templates)
        examples: dict[str, TemplateExample] = {}
        for template in islice(cycle(templates), count * _ATTEMPTS_PER_EXAMPLE):
            if example := _join_fragments(intent_name, list(self._expand(template, slots))):
                examples.setdefault(example.text, example)
            if len(examples) == count:
                break
        if count and not examples:
            raise SrtopError(
                f"The templates of {intent_name!r} give no example whose slots are whole words. "
                "Put spaces around each {slot}."
            )
        return list(examples.values())

    def _expand(
        self, expression: hassil.Expression, slots: Mapping[str, SlotDefinition]
    ) -> Iterator[_Fragment]:
        if isinstance(expression, hassil.TextChunk):
            yield _Fragment(expression.original_text)
        elif isinstance(expression, hassil.ListReference):
            yield from self._fill_slot(expression, slots[expression.slot_name])
        elif isinstance(expression, hassil.Group):
            items = expression.items
            if isinstance(expression, hassil.Alternative):
                items = [self._random.choice(items)]
            elif isinstance(expression, hassil.Permutation):
                items = self._random.sample(items, len(items))
            for item in items:
                yield from self._expand(item, slots)

    def _fill_slot(
        self, reference: hassil.ListReference, slot: SlotDefinition
    ) -> Iterator[_Fragment]:
        name = reference.slot_name
        if bounds := reference.get_inline_range():
            yield _Fragment(str(self._random.randrange(bounds[0], bounds[1] + 1, bounds[2])), name)
            return
        if reference.list_name != name:
            slot = slot.model_copy(update={"list": reference.list_name})
        key = name, repr(slot)
        if key not in self._fillers:
            entries = self._schema.lists[slot.list] if slot.list else []
            self._fillers[key] = list_fillers(name, slot, entries, self._random)
        fillers = self._fillers[key]
        count = min(self._random.choice(_REPEAT_COUNTS) if slot.repeated else 1, len(fillers))
        for index, text in enumerate(self._random.sample(fillers, count)):
            if index:
                is_last = index == count - 1
                yield _Fragment(" and " if is_last else self._random.choice((", ", ", ", " and ")))
            yield _Fragment(text, name)


def _join_fragments(intent_name: str, fragments: list[_Fragment]) -> TemplateExample | None:
    """Join with single spaces. Return None for an empty text, or a slot edge inside a word."""
    text = ""
    slots = []
    for fragment, slot_name in fragments:
        start = len(text)
        for character in fragment:
            if not character.isspace():
                text += character
            elif text[-1:] not in ("", " "):
                text += " "
        if slot_name:
            slots.append(Node(SLOT + slot_name, start, len(text)))
    text = text.rstrip()
    tree = Node(INTENT + intent_name, 0, len(text), tuple(slots))
    try:
        check_well_formed(to_word_spans(tree, segment_words(text)))
    except TreeError:
        return None
    return TemplateExample(text, tree)


def _parse_template(template: str) -> hassil.Expression:
    try:
        return hassil.parse_sentence(template).expression
    except ParseError, AssertionError:
        raise SrtopError(
            "the template is invalid; use (a|b), [optional] and {slot}, with no empty brackets"
        ) from None


def _check_brackets(template: str) -> None:
    """hassil ignores some unbalanced brackets, and has no limit on their depth."""
    expected: list[str] = []
    characters = iter(template)
    for character in characters:
        if character == "\\":
            next(characters, None)
        elif character in _CLOSING_BRACKETS:
            expected.append(_CLOSING_BRACKETS[character])
            if len(expected) > MAX_TEMPLATE_DEPTH:
                raise SrtopError(f"brackets nest more than {MAX_TEMPLATE_DEPTH} deep; use fewer")
        elif character in ")]}" and (not expected or expected.pop() != character):
            raise SrtopError(f"the template has an unmatched '{character}'; balance its brackets")
    if expected:
        raise SrtopError(f"the template has an unclosed bracket; add '{expected[-1]}'")


def _walk_expression(expression: hassil.Expression) -> Iterator[hassil.Expression]:
    yield expression
    if isinstance(expression, hassil.Group):
        for item in expression.items:
            yield from _walk_expression(item)
