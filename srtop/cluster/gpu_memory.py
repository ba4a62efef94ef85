"""Generous estimates of the GPU memory that one process needs, from its model's architecture.

Ray does not limit a process to its fraction of a GPU, so these decide how many may share one.
"""

import json
import logging
import math
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from srtop.artifact.directory import read_manifest
from srtop.config import NetworkConfig, TrainingConfig

_PROCESS_BYTES = 5 << 28
"""The CUDA context, the libraries' workspaces and the activations of inference."""
_FROZEN_PARAMETER_BYTES = 8
"""In fp32, twice: a replica briefly holds a model and its replacement."""
_TRAINED_PARAMETER_BYTES = 20
"""In fp32: the weight, its gradient, AdamW's two moments, and temporary copies."""
_ACTIVATION_BYTES = 64
"""What backpropagation retains per token, layer and hidden unit."""
_TOKENS_PER_UTTERANCE = 64
_MAX_DEFAULT_BATCH_SIZE = 64
_LARGEST_GLOVE = {"vectors": (400_000, 300)}

logger = logging.getLogger(__name__)


class _TransformerShape(NamedTuple):
    layer_count: int
    hidden_size: int
    feed_forward_size: int
    vocabulary_size: int = 0

    def count_parameters(self) -> int:
        """Count the weights of the embeddings, the attention and the feed-forward layers.

        >>> round(_TransformerShape(12, 768, 3072, 50_265).count_parameters() / 1e6)  # RoBERTa
        124
        """
        layer_size = 4 * self.hidden_size + 2 * self.feed_forward_size
        return self.hidden_size * (self.vocabulary_size + self.layer_count * layer_size)


def estimate_parser_memory(models: Iterable[str]) -> float:
    """Return the bytes of a process that parses with all of the `models`, given by location."""
    parameter_count = sum(
        shape.count_parameters()
        for manifest in map(read_manifest, models)
        for shape in (_get_encoder_shape(manifest.encoder), _get_decoder_shape(manifest.network))
    )
    return _PROCESS_BYTES + _FROZEN_PARAMETER_BYTES * parameter_count


def estimate_training_memory(config: TrainingConfig) -> float:
    """Return the bytes of a process that trains with `config`, or infinity if that is unknown."""
    architecture = _LARGEST_GLOVE if config.glove else _read_architecture(config.encoder)
    if architecture is None:
        return math.inf
    encoder, decoder = _get_encoder_shape(architecture), _get_decoder_shape(config)
    batch_size = config.batch_size or _MAX_DEFAULT_BATCH_SIZE
    token_count = config.batch_tokens or batch_size * _TOKENS_PER_UTTERANCE
    if config.consistency or config.polish_epochs:  # R-Drop runs each row twice.
        token_count *= 2

    def estimate_trained_memory(shape: _TransformerShape) -> int:
        activation_count = token_count * shape.layer_count * shape.hidden_size
        parameter_bytes = _TRAINED_PARAMETER_BYTES * shape.count_parameters()
        return parameter_bytes + _ACTIVATION_BYTES * activation_count

    encoder_bytes = (
        estimate_trained_memory(encoder)
        if config.fine_tune
        else _FROZEN_PARAMETER_BYTES * encoder.count_parameters()
    )
    return _PROCESS_BYTES + encoder_bytes + estimate_trained_memory(decoder)


def _get_encoder_shape(architecture: Mapping[str, Any]) -> _TransformerShape:
    """Read a Hugging Face config. The alternative keys are DistilBERT's."""
    if "vectors" in architecture:  # The RNNG's word vectors.
        vocabulary_size, hidden_size = architecture["vectors"]
        return _TransformerShape(0, hidden_size, 0, vocabulary_size)
    hidden_size = architecture.get("hidden_size") or architecture.get("dim", 0)
    return _TransformerShape(
        architecture.get("num_hidden_layers") or architecture.get("n_layers", 0),
        hidden_size,
        architecture.get("intermediate_size", 4 * hidden_size),
        architecture.get("vocab_size", 0),
    )


def _get_decoder_shape(config: NetworkConfig) -> _TransformerShape:
    layer_count = config.encoder_layers + 2 * config.decoder_layers  # With cross-attention.
    return _TransformerShape(layer_count, config.width, config.feed_forward)


@cache
def _read_architecture(encoder: str) -> dict[str, Any] | None:
    """Read the encoder's config.json. It is downloaded if the hub's cache does not have it."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        if not (path := Path(encoder, "config.json")).exists():
            cached = try_to_load_from_cache(encoder, path.name)
            path = Path(cached if isinstance(cached, str) else hf_hub_download(encoder, path.name))
        architecture: dict[str, Any] = json.loads(path.read_bytes())
        if _get_encoder_shape(architecture).layer_count:
            return architecture
    except Exception:  # The hub's client raises many types. A worker reports a bad `encoder`.
        pass
    logger.warning(
        "The size of the encoder %r is unknown, so each of its runs reserves a whole GPU. "
        "Set --gpu-fraction to share one.",
        encoder,
    )
    return None
