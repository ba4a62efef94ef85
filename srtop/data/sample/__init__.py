"""The small model-labelled corpus that the demo and the tests train on."""

from pathlib import Path

SAMPLE = Path(__file__).parent
