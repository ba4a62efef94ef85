"""Transformer layers whose attention takes one mask per head."""

import torch
from torch import Tensor, nn

from srtop.config import NetworkConfig

MASK_VALUE = -1e9
"""Replaces the paper's minus infinity, with which a fully masked softmax gives NaN."""


class Attention(nn.Module):
    """Equations 1 and 2 of the 2024 paper for all heads, with the residual and the layer norm."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.head_count, self.head_size = config.heads, config.width // config.heads
        self.query = nn.Linear(config.width, config.width)
        self.key = nn.Linear(config.width, config.width, bias=False)
        self.value = nn.Linear(config.width, config.width)
        self.output = nn.Linear(config.width, config.width)
        self.dropout = nn.Dropout(config.dropout)
        self.norm = nn.LayerNorm(config.width)

    def forward(
        self,
        queries: Tensor,  # The paper's q: [batch_size, query_length, hidden_size]
        keys: Tensor,  # The paper's h: [batch_size, key_length, hidden_size]
        attention_mask: Tensor,  # Broadcasts to [batch_size, head_count, query_length, key_length]
    ) -> Tensor:  # [batch_size, query_length, hidden_size]
        if torch.compiler.is_exporting():  # The same computation, as one ONNX node.
            z, *_ = torch.onnx.ops.attention(
                self.query(queries),
                self.key(keys),
                self.value(keys),
                attention_mask,
                q_num_heads=self.head_count,
                kv_num_heads=self.head_count,
            )
        else:
            alpha = self.compute_weights(queries, keys, attention_mask)
            z = (alpha @ self._split_heads(self.value(keys))).transpose(1, 2).flatten(2)
        hidden_states: Tensor = self.norm(queries + self.dropout(self.output(z)))
        return hidden_states

    def compute_weights(self, queries: Tensor, keys: Tensor, attention_mask: Tensor) -> Tensor:
        """Return the paper's alpha. It is zero for a query whose keys are all masked."""
        queries, keys = self._split_heads(self.query(queries)), self._split_heads(self.key(keys))
        return self._compute_alpha(queries, keys, attention_mask)

    def attend_to_cache(
        self,
        hidden_states: Tensor,  # One step per derivation: [batch_size, beam_width, hidden_size]
        keys: Tensor,  # [batch_size, beam_width, head_count, cache_length, head_size]
        values: Tensor,  # Like `keys`
        attention_mask: Tensor,  # [cache_length + 1]
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Run one step of self-attention. Return its output, and the extended keys and values."""
        shape = (*hidden_states.shape[:2], self.head_count, 1, self.head_size)
        keys = torch.cat([keys, self.key(hidden_states).view(shape)], dim=3)
        values = torch.cat([values, self.value(hidden_states).view(shape)], dim=3)
        alpha = self._compute_alpha(self.query(hidden_states).view(shape), keys, attention_mask)
        z = (alpha @ values).view_as(hidden_states)
        return self.norm(hidden_states + self.output(z)), keys, values

    def _compute_alpha(self, queries: Tensor, keys: Tensor, attention_mask: Tensor) -> Tensor:
        beta = queries @ keys.transpose(-2, -1) * self.head_size**-0.5
        return torch.where(attention_mask, beta, MASK_VALUE).softmax(-1) * attention_mask

    def _split_heads(self, vectors: Tensor) -> Tensor:
        return vectors.view(vectors.shape[0], -1, self.head_count, self.head_size).transpose(1, 2)


class FeedForward(nn.Module):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.up_projection = nn.Linear(config.width, config.feed_forward)
        self.down_projection = nn.Linear(config.feed_forward, config.width)
        self.dropout = nn.Dropout(config.dropout)
        self.norm = nn.LayerNorm(config.width)

    def forward(self, hidden_states: Tensor) -> Tensor:
        update = self.down_projection(self.up_projection(hidden_states).relu())
        output: Tensor = self.norm(hidden_states + self.dropout(update))
        return output


class EncoderLayer(nn.Module):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.attention = Attention(config)
        self.feed_forward = FeedForward(config)

    def forward(self, words: Tensor, padding_mask: Tensor) -> Tensor:
        output: Tensor = self.feed_forward(self.attention(words, words, padding_mask))
        return output


class DecoderLayer(nn.Module):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.self_attention = Attention(config)
        self.cross_attention = Attention(config)
        self.feed_forward = FeedForward(config)

    def forward(
        self, hidden_states: Tensor, causal_mask: Tensor, words: Tensor, head_masks: Tensor
    ) -> Tensor:
        hidden_states = self.self_attention(hidden_states, hidden_states, causal_mask)
        return self.attend_to_words(hidden_states, words, head_masks)

    def attend_to_words(self, hidden_states: Tensor, words: Tensor, head_masks: Tensor) -> Tensor:
        output: Tensor = self.feed_forward(self.cross_attention(hidden_states, words, head_masks))
        return output


def merge_last_axes(tensor: Tensor, size: int) -> Tensor:
    """Reshape a 4-D `tensor` to a last axis of `size`. Unlike `flatten`, it exports as one node."""
    return tensor.reshape(tensor.shape[0], -1, size)


def build_position_embeddings(length: int, hidden_size: int) -> Tensor:
    """Return the Transformer's sinusoidal position embeddings, of shape [length, hidden_size]."""
    frequencies = 10_000 ** (-torch.arange(0, hidden_size, 2) / hidden_size)
    angles = torch.arange(length)[:, None] * frequencies
    return torch.cat([angles.sin(), angles.cos()], dim=1)
