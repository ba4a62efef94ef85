"""Copies a model at a user's request, which must not lose an existing model or its weights."""

import os

from srtop import storage
from srtop.artifact.directory import has_model, read_manifest
from srtop.artifact.manifest import ENCODER_GRAPH, WEIGHTS
from srtop.artifact.writer import copy_model
from srtop.errors import ModelError
from srtop.storage import Location


def copy_for_deployment(
    source: Location, target: Location, keep_weights: bool = True, overwrite: bool = False
) -> None:
    """Copy a model without its training logs.

    Args:
        source: The model's directory or `s3://` URI.
        target: The location of the copy.
        keep_weights: Whether to copy the fp32 weights, which only torch reads.
        overwrite: Whether to replace a model at `target`.
    """
    if ENCODER_GRAPH not in read_manifest(source).files and not keep_weights:
        raise ModelError(
            f"The model at {source} has no ONNX graphs, so it needs its weights. Omit --no-weights."
        )
    if len({os.path.realpath(storage.resolve_path(path)) for path in (source, target)}) == 1:
        raise ModelError(f"{target} is the source directory. Specify another target.")
    if has_model(target) and not overwrite:
        raise ModelError(f"{target} already holds a model. Choose another, or add --overwrite.")
    copy_model(source, target, omitted_names=() if keep_weights else [WEIGHTS])
