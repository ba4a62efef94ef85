"""The settings that identify a grid's run or a sweep, in a form that is stable across releases."""

from typing import Any

from srtop.config import TrainingConfig

NEUTRAL_VALUES: dict[str, Any] = {
    "typo_rate": 0,
    "noise_rate": 0,
    "fragment_rate": 0,
    "template_rows": 30,  # Grids and sweeps have no schema.
    "int8_graphs": True,
    # Grids and sweeps have no unlabelled text.
    "self_training_rounds": 3,
    "self_training_epochs": 1,
    "pseudo_label_fraction": 0.8,
}
"""Each setting that is newer than the stored hashes, with the value that disables it.

A setting is left out of the hashes while it has this value, so finished runs keep their directory
names. A new setting that is missing here changes every hash, which a test detects. Never change an
entry: a run with the new value would find the results of a run with the previous one.
"""


def serialize_settings(config: TrainingConfig) -> str:
    """Return `config` as compact JSON in field order, without the settings at a neutral value."""
    neutral = {name for name, value in NEUTRAL_VALUES.items() if getattr(config, name) == value}
    return config.model_dump_json(exclude=neutral)
