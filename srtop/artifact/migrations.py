"""Converts models of older formats to the current one, in memory. Their files are not rewritten."""

import re
from typing import Any

from srtop.synonyms import ANY_SLOT, normalize_slot_text

_FORMAT_1_FIELDS = {
    "widest": "max_arity",
    "gaps": "action_chunks",
    "markers": "special_token_ids",
}
_FORMAT_1_WEIGHTS = {
    r"^gaps\.": "action_chunks.",
    r"(?<=_actions\.)own\.": "action.",
    r"(?<=_actions\.)width\.": "arity.",
    r"^project\.": "projection.",
    r"^between_words\.": "draft_projection.",
    r"^state_words\.": "state_projection.",
    r"^composed\.": "composition_projection.",
    r"^(\w+_layers\.\d+\.feed_forward)\.expand\.": r"\1.up_projection.",
    r"^(\w+_layers\.\d+\.feed_forward)\.shrink\.": r"\1.down_projection.",
}


def migrate_manifest(fields: dict[str, Any]) -> dict[str, Any]:
    """Return the `fields` of a stored `model.json` as the current format names and means them."""
    if fields["format_version"] > 1:
        return fields
    fields = {_FORMAT_1_FIELDS.get(name, name): value for name, value in fields.items()}
    # The first format 1 models lack these three entries.
    fields.setdefault("rules", [])
    fields.setdefault("may_overflow", True)
    fields["config"] = {"span_scores": False} | fields["config"]
    # Each segment is a word and is encoded alone, nesting is not limited, and familiarity depends
    # only on the distance.
    fields |= {"tokenization": {}, "max_intent_depth": None, "fallback_uses_parse": False}
    # One synonym table applies to all slots.
    synonyms = dict(fields.get("synonyms", {})).items()
    fields["synonyms"] = {ANY_SLOT: {normalize_slot_text(text): value for text, value in synonyms}}
    return fields


def migrate_weights[Weight](weights: dict[str, Weight], format_version: int) -> dict[str, Weight]:
    """Return `weights`, stored in `format_version`, under the current modules' parameter names."""
    if format_version == 1:
        for pattern, new_name in _FORMAT_1_WEIGHTS.items():
            weights = {re.sub(pattern, new_name, name): weight for name, weight in weights.items()}
    return weights
