"""What a schema contributes to a training run: examples from templates, and allowed slots."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable

from srtop.errors import SrtopError
from srtop.schema.definition import Schema
from srtop.schema.templates import MAX_TEMPLATE_EXAMPLES, sample_examples
from srtop.training.dataset import LabelledText, TrainingExample
from srtop.transitions.grammar import COMMAND_SEPARATOR
from srtop.tree import INTENT, SLOT

POOL_FACTOR = 10
"""An intent's pool has up to so many times the template rows that one epoch draws from it."""
VALIDATION_ROWS_PER_INTENT = 10

logger = logging.getLogger(__name__)


def sample_template_texts(schema: Schema, row_count: int, seed: int) -> list[LabelledText]:
    """Fill the templates, for epochs that each draw `row_count` rows of every intent."""
    intent_count = sum(bool(intent.templates) for intent in schema.intents.values())
    pool_size = min(POOL_FACTOR * row_count, MAX_TEMPLATE_EXAMPLES // max(intent_count, 1))
    return [(text, tree) for text, tree in sample_examples(schema, max(pool_size, row_count), seed)]


def sample_validation_texts(schema: Schema, seed: int) -> list[LabelledText]:
    """Fill the templates again, for a run that has no other data."""
    examples = sample_examples(schema, VALIDATION_ROWS_PER_INTENT, seed + 1)
    return [(text, tree) for text, tree in examples]


def group_by_root(examples: Iterable[TrainingExample]) -> list[list[TrainingExample]]:
    groups = defaultdict(list)
    for example in examples:
        groups[example.tree.label].append(example)
    return list(groups.values())


def check_slots(schema: Schema, texts: Iterable[LabelledText]) -> None:
    """Raise `SrtopError` if one of `texts` has a slot that `schema` denies its intent."""
    allowed_slots = {INTENT + name: schema.get_allowed_slots(name) for name in schema.intents}
    for text, tree in texts:
        for node in tree.walk():
            allowed = allowed_slots.get(node.label)
            for slot in () if allowed is None else node.children:
                if slot.is_slot and slot.name not in (allowed or ()):
                    raise SrtopError(
                        f"The training row {text!r:.80} gives {node.name} the slot {slot.name}, "
                        f"which the schema denies it. Add '{slot.name}: {{}}' under "
                        f"intents.{node.name}.slots, or correct the row."
                    )


def list_allowed_slots(schema: Schema, labels: Collection[str]) -> dict[str, list[str]]:
    """Return `Manifest.allowed_slots` for a model with `labels`."""
    if untrained := [name for name in schema.intents if INTENT + name not in labels]:
        logger.warning(
            "Note: these intents of the schema have neither templates nor training rows, "
            "so no parse will have them: %s.",
            ", ".join(untrained),
        )
    if not schema.intents and COMMAND_SEPARATOR not in labels:
        return {}
    slots = [label for label in labels if label.startswith(SLOT) and label != COMMAND_SEPARATOR]
    names_by_intent = {
        label: schema.get_allowed_slots(label.removeprefix(INTENT))
        for label in labels
        if label.startswith(INTENT)
    }
    return {
        intent: [slot for slot in slots if names is None or slot.removeprefix(SLOT) in names]
        for intent, names in names_by_intent.items()
    }
