"""The torch backends: fp32 on a CPU, and bf16 with CUDA graphs on a GPU."""

from collections.abc import Sequence
from functools import partial
from math import inf
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from srtop.artifact.manifest import Manifest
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
from srtop.model.build import load_network
from srtop.model.cuda_graphs import CudaGraphRunner, TensorFunction, pad_axis, round_up
from srtop.model.device import has_native_bf16, select_device
from srtop.model.network import Network
from srtop.model.stack_transformer import StackTransformer
from srtop.storage import Location
from srtop.tokenization import PADDING_WORD_ID

_MAX_GRAPH_BATCH_SIZE = 64


class TorchBackend:
    """Runs `network` on the device that holds it."""

    max_batch_tokens = 1024
    max_padding_tokens = max_padding_steps = inf

    def __init__(self, network: Network) -> None:
        self.network = network.eval()
        self.device = next(network.parameters()).device
        self.has_decoder_cache = isinstance(network, StackTransformer)

    def encode(self, input_ids: IntArray, word_ids: IntArray) -> EncoderOutput:
        return EncoderOutput(*self._run_encoder(*map(self._to_device, (input_ids, word_ids))))

    @torch.no_grad()
    def decode(
        self, words: Tensor, utterances: Sequence[int], steps: IntArray, legal: NDArray[np.bool_]
    ) -> FloatArray:
        inputs = self._get_decoder_inputs(words, utterances, steps, legal)
        return self.to_numpy(self.network.decode(*inputs))

    def verify_drafts(
        self, words: Tensor, utterances: Sequence[int], steps: IntArray, legal: NDArray[np.bool_]
    ) -> DraftVerification:
        outputs = self._run_verification(*self._get_decoder_inputs(words, utterances, steps, legal))
        return DraftVerification._make(map(self.to_numpy, outputs))

    def decode_step(
        self,
        words: Tensor,
        utterances: Sequence[int],
        steps: IntArray,
        legal: NDArray[np.bool_],
        cache: DecoderCache | None,
    ) -> tuple[FloatArray, DecoderCache]:
        assert isinstance(self.network, StackTransformer)
        inputs = self._get_decoder_inputs(words, utterances, steps, legal)
        cache = cache or DecoderCache(0, self.network.create_cache(*inputs[:2]))
        log_probs, *arrays = self._advance_cache(inputs, cache)
        return self.to_numpy(log_probs), DecoderCache(cache.step_count + 1, arrays)

    def build_distance_function(self, familiarity: FamiliarityModel) -> DistanceFunction:
        compute_distances = self._bind_familiarity(familiarity)
        return lambda features, weights: self.to_numpy(
            *compute_distances(features, self._to_device(weights))
        )

    def to_numpy(self, array: Tensor) -> NDArray[Any]:
        return array.cpu().numpy()

    @torch.no_grad()
    def _run_encoder(self, input_ids: Tensor, word_ids: Tensor) -> tuple[Tensor, ...]:
        features = self._compute_features(input_ids, word_ids)
        return *self.network.encode(features, word_ids), features

    @torch.no_grad()
    def _run_verification(self, words: Tensor, steps: Tensor, legal: Tensor) -> tuple[Tensor, ...]:
        log_probs, greedy_actions = self.network.decode(words, steps, legal).max(-1)
        return count_accepted_actions(greedy_actions, steps), greedy_actions, log_probs

    @torch.no_grad()
    def _run_step(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        assert isinstance(self.network, StackTransformer)
        return self.network.decode_step(*inputs)

    def _advance_cache(self, inputs: Sequence[Tensor], cache: DecoderCache) -> Sequence[Tensor]:
        step_index = torch.full([1], cache.step_count, device=self.device)
        return self._run_step(*inputs, step_index, *cache.arrays)

    def _bind_familiarity(self, familiarity: FamiliarityModel) -> TensorFunction:
        parameters = [torch.tensor(a, device=self.device) for a in familiarity.get_parameters()]
        return partial(_compute_distances, parameters)

    def _compute_features(self, input_ids: Tensor, word_ids: Tensor) -> Tensor:
        features: Tensor = self.network.word_encoder(input_ids, word_ids)
        return features

    def _get_decoder_inputs(
        self, words: Tensor, utterances: Sequence[int], steps: IntArray, legal: NDArray[np.bool_]
    ) -> tuple[Tensor, Tensor, Tensor]:
        rows = self._to_device(np.array(utterances, np.int64))
        return words.index_select(0, rows), self._to_device(steps), self._to_device(legal)

    def _to_device(self, array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(self.device)


class CudaBackend(TorchBackend):
    """Runs the word encoder in bf16, and small batches as CUDA graphs."""

    max_batch_tokens = 16_384

    def __init__(self, network: Network) -> None:
        super().__init__(network)
        self.uses_bf16 = has_native_bf16(self.device)
        for layer in network.word_encoder.modules():
            if self.uses_bf16 and isinstance(layer, torch.nn.Linear):
                layer.bfloat16()
        self.encoder_runner = CudaGraphRunner(self._run_encoder, self.device)
        self.decoder_runner = CudaGraphRunner(self._run_verification, self.device)
        self.step_runner = CudaGraphRunner(self._run_step, self.device)

    def encode(self, input_ids: IntArray, word_ids: IntArray) -> EncoderOutput:
        if not self._uses_graph(len(input_ids)):
            return super().encode(input_ids, word_ids)
        length = round_up(input_ids.shape[1], 16)
        inputs = self._pad(input_ids, length), self._pad(word_ids, length, PADDING_WORD_ID)
        return EncoderOutput(*self.encoder_runner(*inputs))

    def verify_drafts(
        self, words: Tensor, utterances: Sequence[int], steps: IntArray, legal: NDArray[np.bool_]
    ) -> DraftVerification:
        batch_size, step_count, _ = steps.shape
        if not self._uses_graph(batch_size):
            return super().verify_drafts(words, utterances, steps, legal)
        rows = [*utterances, *[utterances[-1]] * (round_up(batch_size) - batch_size)]
        length = round_up(step_count, 32)
        outputs = self.decoder_runner(
            words[rows], self._pad(steps, length), self._pad(legal, length)
        )
        accept_lengths, *by_step = (self.to_numpy(tensor)[:batch_size] for tensor in outputs)
        return DraftVerification(accept_lengths, *(array[:, :step_count] for array in by_step))

    def build_distance_function(self, familiarity: FamiliarityModel) -> DistanceFunction:
        function = self._bind_familiarity(familiarity)
        runner = CudaGraphRunner(function, self.device)

        def compute_distances(features: Tensor, weights: FloatArray) -> FloatArray:
            if not self._uses_graph(len(weights)):
                return self.to_numpy(*function(features, self._to_device(weights)))
            (distances,) = runner(features, self._pad(weights, features.shape[1], 0))
            return self.to_numpy(distances)[: len(weights)]

        return compute_distances

    def _advance_cache(self, inputs: Sequence[Tensor], cache: DecoderCache) -> Sequence[Tensor]:
        beam_count, beam_width, _ = inputs[1].shape
        if not self._uses_graph(beam_count * beam_width):
            return super()._advance_cache(inputs, cache)
        # The oldest entries are padding. Adding or removing some gives many steps one shape.
        reduce_counts, *keys_and_values = cache.arrays
        padding = (0, 0, round_up(cache.step_count, 32) - keys_and_values[0].shape[3], 0)
        arrays = [reduce_counts, *(functional.pad(array, padding) for array in keys_and_values)]
        padded = [pad_axis(tensor, 0, round_up(beam_count)) for tensor in (*inputs, *arrays)]
        step_index = torch.full([1], cache.step_count, device=self.device)
        outputs = self.step_runner(*padded[:3], step_index, *padded[3:])
        return [tensor[:beam_count] for tensor in outputs]

    def _uses_graph(self, batch_size: int) -> bool:
        return batch_size <= _MAX_GRAPH_BATCH_SIZE and self.network.is_capturable

    def _pad(self, array: NDArray[Any], length: int, value: int | None = None) -> Tensor:
        """Pad the batch axis to a graph's size and the next to `length`, and copy to the GPU."""
        padded = pad_axis(torch.from_numpy(array), 1, length, value)
        return pad_axis(padded, 0, round_up(len(array))).to(self.device)

    def _compute_features(self, input_ids: Tensor, word_ids: Tensor) -> Tensor:
        with torch.autocast("cuda", torch.bfloat16 if self.uses_bf16 else None, self.uses_bf16):
            return super()._compute_features(input_ids, word_ids).float()


def load_backend(
    location: Location, manifest: Manifest, device: str | None, threads: int
) -> TorchBackend:
    """Load a stored model's network into torch.

    Args:
        location: The model directory.
        manifest: That directory's manifest.
        device: A device name. The default is a GPU if there is one.
        threads: The number of CPU threads for torch.
    """
    torch.set_num_threads(threads)
    torch_device = select_device(device)
    network = load_network(location, manifest).to(torch_device)
    return CudaBackend(network) if torch_device.type == "cuda" else TorchBackend(network)


def _compute_distances(
    parameters: Sequence[Tensor], features: Tensor, weights: Tensor
) -> tuple[Tensor]:
    """Compute `DistanceFunction`, with the result of `FamiliarityModel.get_parameters`."""
    whitening, centres, half_square_norms, gibberish_centre = parameters
    whitened = (weights[:, None] @ features)[:, 0] @ whitening
    nearest_centres = centres.index_select(0, (whitened @ centres.T - half_square_norms).argmax(1))
    offsets = torch.stack([whitened - nearest_centres, whitened - gibberish_centre], dim=1)
    return (offsets.square().sum(2),)
