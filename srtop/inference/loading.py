"""Loads a stored model into a `Parser`, in the runtime that suits the device."""

import ctypes
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Literal, get_args

from srtop.arguments import check_range
from srtop.artifact.directory import read_manifest, read_model_file, retry_if_replaced
from srtop.artifact.manifest import CALIBRATION, ENCODER_GRAPH, SCHEMA, TOKENIZER, WEIGHTS, Manifest
from srtop.dependencies import explain_missing_dependency
from srtop.errors import SrtopError
from srtop.inference.backends.protocol import Backend, get_default_threads
from srtop.inference.calibration import DEFAULT_THRESHOLD, Calibration
from srtop.inference.parser import Parser
from srtop.inference.search import Search
from srtop.storage import Location

if TYPE_CHECKING:
    from srtop.schema.definition import Schema

Runtime = Literal["onnx", "torch"]

MAX_BEAM = 100


@explain_missing_dependency()
@retry_if_replaced
def load(
    location: Location,
    *,
    device: str | None = None,
    threads: int | None = None,
    beam: int | None = None,
    threshold: float | None = None,
    runtime: Runtime | None = None,
) -> Parser:
    """Load a model from a directory or from S3.

    It runs in torch on a GPU if there is one, and otherwise in ONNX Runtime in int8.
    `runtime="torch"` gives fp32 on a CPU. An RNNG always runs in torch.
    """
    manifest = read_manifest(location)
    beam = manifest.network.beam if beam is None else beam
    threshold = DEFAULT_THRESHOLD if threshold is None else threshold
    threads = get_default_threads() if threads is None else threads
    check_range("beam", beam, 1, MAX_BEAM)
    check_range("threshold", threshold, 0, 1)
    check_range("threads", threads, 1, 1024)

    calibration = Calibration.from_bytes(read_model_file(location, manifest, CALIBRATION))
    backend: Backend
    if WEIGHTS not in manifest.files:
        device = device or "cpu"
    if _select_runtime(runtime, device, ENCODER_GRAPH in manifest.files) == "onnx":
        from srtop.inference.backends.onnx_backend import OnnxBackend

        graphs = {
            name: read_model_file(location, manifest, name)
            for name in manifest.files
            if ".onnx" in name
        }
        backend = OnnxBackend(
            graphs, len(calibration.familiarity.whitening), threads, manifest.may_overflow
        )
    else:
        from srtop.inference.backends.torch_backend import load_backend

        backend = load_backend(location, manifest, device, threads)
    tokenizer = manifest.build_tokenizer(read_model_file(location, manifest, TOKENIZER).decode())
    search = Search(
        backend, manifest.build_action_vocabulary(), tokenizer, beam, manifest.build_grammar()
    )
    if schema := read_stored_schema(location, manifest):
        from srtop.schema.resolver import SlotResolver

        return Parser(manifest, search, calibration, threshold, SlotResolver(schema))
    return Parser(manifest, search, calibration, threshold)


def read_stored_schema(location: Location, manifest: Manifest) -> Schema | None:
    if SCHEMA not in manifest.files:
        return None
    from srtop.schema.definition import Schema

    return Schema.model_validate_json(read_model_file(location, manifest, SCHEMA))


def _select_runtime(runtime: Runtime | None, device: str | None, has_graphs: bool) -> Runtime:
    if runtime is not None and runtime not in get_args(Runtime):
        raise SrtopError(f"runtime must be 'onnx' or 'torch', not {runtime!r}.")
    if runtime == "onnx" and not has_graphs:
        raise SrtopError("This model has no ONNX graphs. Omit runtime, or set it to 'torch'.")
    if runtime == "onnx" and device not in (None, "cpu"):
        raise SrtopError(
            f"The runtime 'onnx' runs only on the device 'cpu', not on {device!r}. "
            "Omit runtime, or set it to 'torch'."
        )
    if runtime or not has_graphs:
        return runtime or "torch"
    if device is not None:
        return "onnx" if device == "cpu" else "torch"
    # Importing torch takes longer than a whole parse, so look for NVIDIA's driver first.
    with suppress(OSError, ModuleNotFoundError):  # srtop-runtime has no torch.
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
        from srtop.model.device import has_gpu

        return "torch" if has_gpu() else "onnx"
    return "onnx"
