"""The interface between search and a network, in any runtime."""

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from srtop.inference.calibration import FamiliarityModel

type FloatArray = NDArray[np.float32]
type IntArray = NDArray[np.int64]
type DeviceArray = Any
"""A NumPy array or a torch tensor, on the backend's device."""

type DistanceFunction = Callable[[DeviceArray, FloatArray], FloatArray]
"""Pools `EncoderOutput.features` with weights [batch_size, sequence_length].

It returns [batch_size, 2]: the squared Mahalanobis distance of each pooled embedding to the nearest
intent, and to the centre of gibberish.
"""

_MAX_DEFAULT_THREADS = 4
"""Utterances are so short that more threads only add synchronization."""


class EncoderOutput(NamedTuple):
    """An encoded batch. A backend may pad the first two axes."""

    words: DeviceArray
    """[batch_size, sequence_length, hidden_size]."""
    drafts: DeviceArray
    """[batch_size, sequence_length, chunk_count]. Without a draft head, `chunk_count` is 0."""
    features: DeviceArray
    """[batch_size, sequence_length, encoder_size]: the word encoder's output."""


class DraftVerification(NamedTuple):
    """The decoder's verdict on a batch of derivations."""

    accept_lengths: IntArray
    """[derivation_count]: the result of `count_accepted_actions`."""
    greedy_actions: IntArray
    """[derivation_count, step_count]: the id of each step's most probable action."""
    log_probs: FloatArray
    """[derivation_count, step_count]: that action's log-probability."""


class DecoderCache(NamedTuple):
    """What the decoder keeps from the previous steps of a beam search."""

    step_count: int
    arrays: Sequence[DeviceArray]
    """The `cache` of `StackTransformer.decode_step`: [batch_size, beam_width, ...] each."""

    def select_parents(self, parents: IntArray) -> DecoderCache:
        """Return the entries at `parents`, indices into the flattened first two axes."""
        if np.array_equal(parents.ravel(), np.arange(self.arrays[0].shape[0] * parents.shape[1])):
            return self
        arrays = [array.reshape(-1, *array.shape[2:])[parents] for array in self.arrays]
        return DecoderCache(self.step_count, arrays)


class Backend(Protocol):
    max_batch_tokens: int
    """The batch size, in tokens, with the highest throughput."""
    max_padding_tokens: float
    """The number of padding tokens that cost as much as another call of `encode`."""
    max_padding_steps: float
    """The number of padding steps that cost as much as another call of `decode`."""
    has_decoder_cache: bool
    """Whether `decode_step` is available. It is not for an RNNG, or for graphs of format 1."""

    def encode(self, input_ids: IntArray, word_ids: IntArray) -> EncoderOutput:
        """Encode a padded batch.

        Args:
            input_ids: Token ids, [batch_size, sequence_length].
            word_ids: The word position of every token, in the same shape.
        """

    def decode(
        self,
        words: DeviceArray,
        utterances: Sequence[int],
        steps: IntArray,
        legal: NDArray[np.bool_],
    ) -> FloatArray:
        """Return log-probabilities of shape [derivation_count, step_count, action_count].

        Args:
            words: `EncoderOutput.words`.
            utterances: For every derivation, the index of its utterance in `words`.
            steps: `StepFeatures`, [derivation_count, step_count, feature_count].
            legal: The mask of legal actions, in the shape of the result.
        """

    def verify_drafts(
        self,
        words: DeviceArray,
        utterances: Sequence[int],
        steps: IntArray,
        legal: NDArray[np.bool_],
    ) -> DraftVerification:
        """Run `decode`, and reduce its result over the actions before it leaves the device."""

    def decode_step(
        self,
        words: DeviceArray,
        utterances: Sequence[int],
        steps: IntArray,
        legal: NDArray[np.bool_],
        cache: DecoderCache | None,
    ) -> tuple[FloatArray, DecoderCache]:
        """Return the log-probabilities of one step of several beams, and the extended cache.

        Args:
            words: `EncoderOutput.words`.
            utterances: For every beam, the index of its utterance in `words`.
            steps: Each derivation's last `StepFeatures`, [beam_count, beam_width, feature_count].
            legal: The mask of legal actions, [beam_count, beam_width, action_count].
            cache: The previous steps of the same derivations. None at the first step.
        """

    def build_distance_function(self, familiarity: FamiliarityModel) -> DistanceFunction:
        """Load the parameters of `familiarity` on the device."""

    def to_numpy(self, array: DeviceArray) -> NDArray[Any]:
        """Copy `array` to the host."""


def count_accepted_actions(greedy_actions: DeviceArray, steps: DeviceArray) -> DeviceArray:
    """Count each derivation's leading actions that equal `greedy_actions`, in NumPy or torch.

    An action is read from the step after it. So a derivation's final action is not compared, and
    the count may include padding steps.
    """
    return ((greedy_actions[:, :-1] != steps[:, 1:, 0]).cumsum(1) == 0).sum(1)


def get_available_threads() -> int:
    """Return the number of cores for this process. Ray sets a worker's in OMP_NUM_THREADS."""
    if (thread_count := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        return max(int(thread_count), 1)
    return os.process_cpu_count() or 1


def get_default_threads(process_count: int = 1) -> int:
    """Return the threads of each of `process_count` parsers that share the available cores."""
    return min(max(get_available_threads() // process_count, 1), _MAX_DEFAULT_THREADS)
