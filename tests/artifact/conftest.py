import shutil
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def stored_models():
    """Three small models that need no training."""
    names = ["model-v1", "model-v1-synonyms", "model-v1-bottom-up"]
    return [Path(__file__).with_name(name) for name in names]


@pytest.fixture
def model(stored_models, tmp_path):
    """A copy of the first of `stored_models`, which a test may change."""
    ignore = shutil.ignore_patterns("parses.json")
    return shutil.copytree(stored_models[0], tmp_path / "model", ignore=ignore)
