"""The default backend on a CPU: int8 graphs in ONNX Runtime."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, cast

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from srtop.artifact.manifest import DECODER_GRAPH, ENCODER_GRAPH, FAMILIARITY_GRAPH, STEP_GRAPH
from srtop.inference.backends.protocol import (
    DecoderCache,
    DistanceFunction,
    DraftVerification,
    EncoderOutput,
    FloatArray,
    IntArray,
    count_accepted_actions,
)
from srtop.inference.calibration import FamiliarityModel

EXTERNAL_DATA_SUFFIX = ".data"
"""Appended to a large graph's file name, it names the file that holds the weights."""
MIN_MULTITHREADED_COST = 400_000
"""In positions times `hidden_size` squared. Below it, waking threads costs more than it saves."""


class OnnxBackend:
    """Passes inputs and reads outputs by position, because their names differ between formats.

    Args:
        files: The content of the graphs and of their external data, by file name.
        encoder_size: The word encoder's `hidden_size`. The cost of a padding token grows with it.
        threads: The number of threads per call.
        may_overflow: See `Manifest.may_overflow`.
    """

    max_batch_tokens = 768
    max_padding_steps = 128.0

    def __init__(
        self,
        files: Mapping[str, bytes],
        encoder_size: int,
        threads: int,
        may_overflow: bool = False,
    ) -> None:
        self.encoder_size = encoder_size
        self.max_padding_tokens = 6144 / encoder_size
        external_data = {
            name: content for name, content in files.items() if name.endswith(EXTERNAL_DATA_SUFFIX)
        }
        self._files = files
        self._open_graph: Callable[[str], OnnxGraph] = lambda name: OnnxGraph(
            files[name], threads, may_overflow, external_data
        )
        self.encoder, self.decoder = map(self._open_graph, (ENCODER_GRAPH, DECODER_GRAPH))
        self.has_decoder_cache = STEP_GRAPH in files

    @cached_property
    def step_decoder(self) -> OnnxGraph:
        return self._open_graph(STEP_GRAPH)

    def encode(self, input_ids: IntArray, word_ids: IntArray) -> EncoderOutput:
        cost = input_ids.size * self.encoder_size**2
        return EncoderOutput._make(self.encoder.run((input_ids, word_ids), cost))

    def decode(
        self,
        words: FloatArray,
        utterances: Sequence[int],
        steps: IntArray,
        legal: NDArray[np.bool_],
    ) -> FloatArray:
        cost = len(steps) * steps.shape[1] * words.shape[2] ** 2
        (log_probs,) = self.decoder.run((words.take(utterances, axis=0), steps, legal), cost)
        return log_probs

    def verify_drafts(
        self,
        words: FloatArray,
        utterances: Sequence[int],
        steps: IntArray,
        legal: NDArray[np.bool_],
    ) -> DraftVerification:
        log_probs = self.decode(words, utterances, steps, legal)
        greedy_actions = log_probs.argmax(-1)
        # Indexing is faster than `max` over so short an axis.
        offsets = np.arange(0, log_probs.size, log_probs.shape[2]).reshape(greedy_actions.shape)
        accept_lengths = count_accepted_actions(greedy_actions, steps)
        return DraftVerification(
            accept_lengths, greedy_actions, log_probs.take(offsets + greedy_actions)
        )

    def decode_step(
        self,
        words: FloatArray,
        utterances: Sequence[int],
        steps: IntArray,
        legal: NDArray[np.bool_],
        cache: DecoderCache | None,
    ) -> tuple[FloatArray, DecoderCache]:
        graph, (beam_count, beam_width, _) = self.step_decoder, steps.shape
        if cache is None:
            key_shapes = [node.shape for node in graph.inputs[5:]]
            shapes = [(words.shape[1],), *((shape[2], 1, shape[4]) for shape in key_shapes)]
            cache = DecoderCache(0, [np.zeros((*steps.shape[:2], *s), np.float32) for s in shapes])
        step_index = np.array([cache.step_count], np.int64)
        inputs: list[Any] = [
            words.take(utterances, axis=0),
            steps,
            legal,
            step_index,
            *cache.arrays,
        ]
        log_probs, *arrays = graph.run(inputs, beam_count * beam_width * words.shape[2] ** 2)
        return log_probs, DecoderCache(cache.step_count + 1, arrays)

    def build_distance_function(self, familiarity: FamiliarityModel) -> DistanceFunction:
        if FAMILIARITY_GRAPH in self._files:
            return open_distance_graph(self._files[FAMILIARITY_GRAPH])
        if find_spec("onnx") is None:  # srtop-runtime does not install it.
            return familiarity.compute_distance_pairs
        # Format 2 stores this graph, because importing `onnx` to build it slows a cold start.
        from srtop.inference.backends.onnx_familiarity import build_familiarity_graph, refine_ties

        return refine_ties(open_distance_graph(build_familiarity_graph(familiarity)), familiarity)

    def to_numpy(self, array: NDArray[Any]) -> NDArray[Any]:
        return array


class OnnxGraph:
    """A graph's multithreaded session, and a single-threaded one that small inputs open lazily."""

    def __init__(
        self, graph: bytes, threads: int, may_overflow: bool, external_data: Mapping[str, bytes]
    ) -> None:
        self.threads = threads
        self._get_session = cache(
            partial(open_session, graph, may_overflow=may_overflow, external_data=external_data)
        )
        self.inputs = self._get_session(threads).get_inputs()
        self._input_names = [node.name for node in self.inputs]
        self._output_names = [node.name for node in self._get_session(threads).get_outputs()]

    def select_session(self, cost: int) -> onnxruntime.InferenceSession:
        """Return the session for an input of `cost`, in the unit of `MIN_MULTITHREADED_COST`."""
        return self._get_session(self.threads if cost >= MIN_MULTITHREADED_COST else 1)

    def run(self, inputs: Sequence[NDArray[Any]], cost: int) -> list[FloatArray]:
        session = self.select_session(cost)
        feed = dict(zip(self._input_names, inputs, strict=True))
        return cast(list[FloatArray], session.run(self._output_names, feed))


def open_distance_graph(content: bytes) -> DistanceFunction:
    graph = OnnxGraph(content, threads=1, may_overflow=False, external_data={})
    return lambda features, weights: graph.run((features, weights), cost=0)[0]


def open_session(
    graph: bytes | Path,
    threads: int,
    may_overflow: bool = False,
    external_data: Mapping[str, bytes] | None = None,
) -> onnxruntime.InferenceSession:
    """Load an ONNX model for the CPU.

    Args:
        graph: The model's content or its path.
        threads: The number of threads per call.
        may_overflow: See `Manifest.may_overflow`.
        external_data: The content of the files that `graph` refers to, by file name.
    """
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.enable_mem_pattern = False  # It plans memory per input shape, and few shapes recur.
    options.log_severity_level = 3
    # The encoder and the decoder alternate, so the idle session's threads must not spin.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    if may_overflow and not _has_vnni():  # Select the slower kernel, which accumulates in 32 bits.
        options.add_session_config_entry("session.x64quantprecision", "1")
    if external_data:
        buffers = list(external_data.values())
        options.add_external_initializers_from_files_in_memory(
            list(external_data), buffers, list(map(len, buffers))
        )
    return onnxruntime.InferenceSession(
        graph,
        options,
        providers=["CPUExecutionProvider"],
        disabled_optimizers={"SkipLayerNormFusion"},  # Its kernel is slower than the two it fuses.
    )


def _has_vnni() -> bool:
    extensions = np.show_config(mode="dicts")["SIMD Extensions"].get("found", ())
    return not {"AVX512_CLX", "AVX512_ICL"}.isdisjoint(extensions)
