"""The fingerprint that a run's checkpoints are stored under."""

import hashlib
import json
from collections.abc import Iterable


def compute_fingerprint(inputs: Iterable[object]) -> str:
    """Hash `inputs` as JSON, so that no Python name or library version affects the result.

    >>> compute_fingerprint([{"a": 1, "b": (2,)}]) == compute_fingerprint([{"b": [2], "a": 1}])
    True
    """
    digest = hashlib.sha256()
    for value in inputs:
        digest.update(json.dumps(value, sort_keys=True).encode() + b"\n")
    return digest.hexdigest()[:16]
