"""The LSTM, convolutional and Transformer encoder-decoders."""

from abc import ABC, abstractmethod
from typing import ClassVar, override

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from benchmarks.baselines.sequences import BOUNDARY_ID, PADDING_ID

MAX_POSITIONS = 512
DROPOUT = 0.2

_KERNEL_SIZE = 3
_RESIDUAL_SCALE = 0.5**0.5
"""Keeps the variance of a sum of two vectors at that of each."""


class EncoderDecoder(nn.Module, ABC):
    """Sequences are [batch_size, sequence_length], and `padding` marks the source's padding."""

    limits_output: ClassVar[bool] = True
    """See `SequenceCodec`."""
    learning_rate: ClassVar[float] = 2e-3

    def __init__(self, source_size: int, target_size: int, width: int) -> None:
        super().__init__()
        self.source_embedding = nn.Embedding(source_size, width)
        self.target_embedding = nn.Embedding(target_size, width)
        self.dropout = nn.Dropout(DROPOUT)
        self.output = nn.Linear(width, target_size)

    @abstractmethod
    def encode(self, source: Tensor) -> Tensor:
        """Return the memory: [batch_size, source_length, memory_size]."""

    @abstractmethod
    def decode(self, memory: Tensor, padding: Tensor, inputs: Tensor) -> Tensor:
        """Return a vector for each of the decoder's `inputs`, which depends on no later one."""

    @override
    def forward(self, source: Tensor, target: Tensor) -> Tensor:
        """Return the logits of each token of `target`, given those before it."""
        inputs = functional.pad(target[:, :-1], (1, 0), value=BOUNDARY_ID)
        return self.output(self.decode(self.encode(source), source == PADDING_ID, inputs))


class LstmNetwork(EncoderDecoder):
    """One bidirectional layer, one decoder layer, and dot-product attention."""

    def __init__(self, source_size: int, target_size: int, width: int) -> None:
        super().__init__(source_size, target_size, width)
        self.encoder = nn.LSTM(width, width // 2, batch_first=True, bidirectional=True)
        self.decoder = nn.LSTM(width, width, batch_first=True)
        self.query = nn.Linear(width, width)
        self.merge = nn.Linear(2 * width, width)

    @override
    def encode(self, source: Tensor) -> Tensor:
        lengths = (source != PADDING_ID).sum(1).cpu()
        embeddings = self.dropout(self.source_embedding(source))
        packed = pack_padded_sequence(embeddings, lengths, batch_first=True, enforce_sorted=False)
        return pad_packed_sequence(self.encoder(packed)[0], batch_first=True)[0]

    @override
    def decode(self, memory: Tensor, padding: Tensor, inputs: Tensor) -> Tensor:
        initial = (memory.sum(1) / (~padding).sum(1, keepdim=True))[None]
        vectors, _ = self.decoder(self.dropout(self.target_embedding(inputs)), (initial, initial))
        context = _attend(self.query(vectors), memory, self.dropout(memory), padding)
        return self.dropout(self.merge(torch.cat([vectors, context], -1)).tanh())


class ConvolutionalNetwork(EncoderDecoder):
    """Gated convolutions with attention in each decoder layer, after Gehring et al. (2017)."""

    layer_count = 5

    def __init__(self, source_size: int, target_size: int, width: int) -> None:
        super().__init__(source_size, target_size, width)
        self.source_positions = PositionEmbedding(width)
        self.target_positions = PositionEmbedding(width)
        layers = range(self.layer_count)
        self.encoder = nn.ModuleList(GatedConvolution(width, is_causal=False) for _ in layers)
        self.decoder = nn.ModuleList(GatedConvolution(width, is_causal=True) for _ in layers)
        self.queries = nn.ModuleList(nn.Linear(width, width) for _ in layers)

    @override
    def encode(self, source: Tensor) -> Tensor:
        vectors = embeddings = self.source_positions(self.source_embedding(source))
        for layer in self.encoder:
            vectors = vectors.masked_fill((source == PADDING_ID)[..., None], 0)
            vectors = (vectors + layer(self.dropout(vectors))) * _RESIDUAL_SCALE
        return torch.cat([vectors, (vectors + embeddings) * _RESIDUAL_SCALE], -1)

    @override
    def decode(self, memory: Tensor, padding: Tensor, inputs: Tensor) -> Tensor:
        keys, values = memory.chunk(2, -1)
        vectors = embeddings = self.target_positions(self.target_embedding(inputs))
        for layer, query in zip(self.decoder, self.queries, strict=True):
            update = layer(self.dropout(vectors))
            context = _attend(query(update) + embeddings, keys, values, padding)
            vectors = (vectors + update + context) * _RESIDUAL_SCALE
        return self.dropout(vectors)


class TransformerNetwork(EncoderDecoder):
    """Three encoder and three decoder layers with four heads. It writes the words themselves."""

    limits_output = False
    learning_rate = 1e-3

    def __init__(self, source_size: int, target_size: int, width: int) -> None:
        super().__init__(source_size, target_size, width)
        self.positions = PositionEmbedding(width)
        layer_options = {"dropout": DROPOUT, "batch_first": True, "norm_first": True}
        encoder_layer = nn.TransformerEncoderLayer(width, 4, 2 * width, **layer_options)
        decoder_layer = nn.TransformerDecoderLayer(width, 4, 2 * width, **layer_options)
        self.encoder = nn.TransformerEncoder(
            encoder_layer, 3, nn.LayerNorm(width), enable_nested_tensor=False
        )
        self.decoder = nn.TransformerDecoder(decoder_layer, 3, nn.LayerNorm(width))

    @override
    def encode(self, source: Tensor) -> Tensor:
        embeddings = self.dropout(self.positions(self.source_embedding(source)))
        return self.encoder(embeddings, src_key_padding_mask=source == PADDING_ID)

    @override
    def decode(self, memory: Tensor, padding: Tensor, inputs: Tensor) -> Tensor:
        embeddings = self.dropout(self.positions(self.target_embedding(inputs)))
        mask = nn.Transformer.generate_square_subsequent_mask(inputs.shape[1], inputs.device)
        return self.decoder(
            embeddings, memory, mask, memory_key_padding_mask=padding, tgt_is_causal=True
        )


NETWORKS: dict[str, type[EncoderDecoder]] = {
    "lstm": LstmNetwork,
    "cnn": ConvolutionalNetwork,
    "transformer": TransformerNetwork,
}


class PositionEmbedding(nn.Module):
    """Adds a learned vector for each position."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(MAX_POSITIONS, width))

    @override
    def forward(self, embeddings: Tensor) -> Tensor:
        return (embeddings + self.weight[: embeddings.shape[1]]) * _RESIDUAL_SCALE


class GatedConvolution(nn.Module):
    def __init__(self, width: int, is_causal: bool) -> None:
        super().__init__()
        self.convolution = nn.Conv1d(width, 2 * width, _KERNEL_SIZE)
        nn.init.normal_(self.convolution.weight, std=(4 / (_KERNEL_SIZE * width)) ** 0.5)
        self.padding = (_KERNEL_SIZE - 1, 0) if is_causal else (_KERNEL_SIZE // 2,) * 2

    @override
    def forward(self, vectors: Tensor) -> Tensor:
        return functional.glu(self.convolution(functional.pad(vectors.mT, self.padding)).mT)


def _attend(queries: Tensor, keys: Tensor, values: Tensor, padding: Tensor) -> Tensor:
    return functional.scaled_dot_product_attention(queries, keys, values, ~padding[:, None])
