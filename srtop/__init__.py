"""srtop turns an utterance into a tree of nested intents and slots.

parser = srtop.load("models/weather")
parser.parse("weather in Oslo?").to_dict()
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from srtop.errors import SrtopError

if TYPE_CHECKING:
    from srtop.api import evaluate, train
    from srtop.inference.loading import load
    from srtop.schema.values import resolve
    from srtop.web.app import create_app

__version__ = "0.1.0"
__all__ = ["SrtopError", "create_app", "evaluate", "load", "resolve", "train"]

# From its import on, ONNX Runtime would report to Microsoft. This is the one place that is earlier.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

_HOMES = {
    "create_app": "srtop.web.app",
    "load": "srtop.inference.loading",
    "resolve": "srtop.schema.values",
    "train": "srtop.api",
    "evaluate": "srtop.api",
}


def __getattr__(name: str) -> Any:
    """Import each function when it is first used, so that importing srtop costs nothing."""
    if name not in _HOMES:
        raise AttributeError(f"module 'srtop' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
