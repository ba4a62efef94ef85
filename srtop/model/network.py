"""The interface between a parser's network and the trainer or a backend.

On the `sequence_length` axis of word vectors, position 0 is the start token, position i is word i
of the papers, and the end token follows the last word. The front of the buffer is therefore the
position after the last shifted word.
"""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from srtop.model.embeddings import KeyedEmbedding
from srtop.model.encoder import WordEncoder
from srtop.model.layers import MASK_VALUE, merge_last_axes


class Network(nn.Module, ABC):
    def __init__(self, word_encoder: WordEncoder) -> None:
        super().__init__()
        self.word_encoder = word_encoder
        self.may_skip_parameters = word_encoder.may_skip_parameters
        """Whether a training step may leave a trainable parameter without a gradient."""
        self.is_capturable = word_encoder.is_capturable
        """Whether a CUDA graph can capture the whole network."""

    @abstractmethod
    def encode(self, features: Tensor, word_ids: Tensor) -> tuple[Tensor, Tensor]:
        """Return the word vectors that the decoder reads, and the draft head's scores.

        Args:
            features: The word encoder's output, [batch_size, sequence_length, encoder_size].
            word_ids: The word position of every token, [batch_size, sequence_length].

        Returns:
            Tensors of shape [batch_size, sequence_length, hidden_size] and
            [batch_size, sequence_length, chunk_count].
        """

    @abstractmethod
    def score_actions(self, words: Tensor, steps: Tensor) -> Tensor:
        """Return logits [batch_size, step_count, action_count] that depend on no later step.

        Args:
            words: The word vectors from `encode`.
            steps: The `StepFeatures` of every step, [batch_size, step_count, feature_count].
        """

    def decode(self, words: Tensor, steps: Tensor, legal: Tensor) -> Tensor:
        """Return log P(a_t | a_<t, X), normalized over the legal actions.

        Args:
            words: As in `score_actions`.
            steps: As in `score_actions`.
            legal: The mask of legal actions, [batch_size, step_count, action_count].
        """
        return normalize_logits(self.score_actions(words, steps), legal)

    def inherit_weights(self, source: Network) -> None:
        """Copy the weights of `source`, which may differ from this network only in its labels."""
        weights, source_modules = source.state_dict(), dict(source.named_modules())
        for name, module in self.named_modules():
            if isinstance(module, KeyedEmbedding):
                module.inherit_weights(source_modules[name])
                weights[f"{name}.weight"] = module.weight
        self.load_state_dict(weights)


def normalize_logits(logits: Tensor, legal: Tensor) -> Tensor:
    """Return the log-softmax of `logits` over the actions at which `legal` is true."""
    return torch.where(legal, logits.float(), MASK_VALUE).log_softmax(-1)


def gather_vectors(
    vectors: Tensor,  # [batch_size, sequence_length, hidden_size]
    positions: Tensor,  # [batch_size, step_count, position_count]
) -> Tensor:  # [batch_size, step_count, position_count * hidden_size]
    """Concatenate, for every step, the `vectors` at its `positions`."""
    batch_size, length, _ = vectors.shape
    offsets = torch.arange(0, batch_size * length, length, device=vectors.device).view(-1, 1, 1)
    gathered = nn.functional.embedding(positions + offsets, vectors.flatten(0, 1))
    return merge_last_axes(gathered, int(positions.shape[2]) * int(vectors.shape[2]))
