"""Replaces the model in a served directory, once the new model has loaded and parsed."""

import logging
from contextlib import suppress
from typing import Any

from srtop.artifact.directory import has_model, read_manifest
from srtop.artifact.writer import ReplacementResult, rotate_models
from srtop.errors import ModelError
from srtop.inference.loading import load
from srtop.inference.parser import Parser
from srtop.storage import Location
from srtop.tree import INTENT

logger = logging.getLogger(__name__)


def replace_model(served: Location, new: Location) -> ReplacementResult:
    """Replace a served model, and keep the old one in `SERVED.previous`.

    An interrupted call changes both directories or neither. Concurrent calls run one at a time.

    Args:
        served: The directory or `s3://` URI that the server was started with.
        new: The model to serve. `SERVED.previous` rolls the last replacement back.
    """
    if not has_model(served):
        raise ModelError(
            f"{served} holds no model. Specify the directory that the server was started with."
        )
    new_intents = load_warm_parser(new, device="cpu").intents
    with suppress(ModelError):  # A damaged model must stay replaceable.
        labels = read_manifest(served).labels
        intents = {label.removeprefix(INTENT) for label in labels if label.startswith(INTENT)}
        if lost_intents := ", ".join(sorted(intents.difference(new_intents))):
            logger.warning("Note: %s lacks these intents of %s: %s.", new, served, lost_intents)
    return rotate_models(served, new)


def load_warm_parser(location: Location, **options: Any) -> Parser:
    """Load the model at `location` with the `options` of `load`, and parse its examples once."""
    parser = load(location, **options)
    parser.parse_batch(parser.examples)
    return parser
