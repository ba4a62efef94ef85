"""Temporary environment variables, which Ray's processes inherit from their driver."""

import os
from collections.abc import Generator, Mapping
from contextlib import contextmanager


@contextmanager
def override_environment(variables: Mapping[str, str]) -> Generator[None]:
    """Set `variables` for the duration of the block, then restore the whole environment."""
    original = os.environ.copy()
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in os.environ.keys() - original.keys():
            del os.environ[name]
        os.environ.update(original)
