"""Word encoders: one vector per subword token, averaged over the tokens of a word."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel, PreTrainedModel

from srtop.model.embeddings import MarkEmbedding
from srtop.model.layers import MASK_VALUE
from srtop.schema.marks import TOKEN_ID_LIMIT
from srtop.tokenization import PADDING_WORD_ID

# On sequences as short as utterances, fused attention trains more slowly than eager attention.
TRANSFORMER_OPTIONS: dict[str, Any] = {"attn_implementation": "eager", "dtype": torch.float32}
_BERT_MODEL_TYPES = {"bert", "roberta", "xlm-roberta"}


class WordEncoder(nn.Module, ABC):
    hidden_size: int
    is_capturable = False
    """Whether a CUDA graph can capture `forward`."""
    may_skip_parameters = False
    """Whether `forward` may leave a trainable parameter unused."""

    def __init__(self) -> None:
        super().__init__()
        self.marks: MarkEmbedding | None = None

    def set_lists(self, list_names: Sequence[str]) -> None:
        """Embed the marks of `list_names`. A list that the encoder had keeps its vectors."""
        previous = self.marks
        self.marks = MarkEmbedding(list_names, self.hidden_size) if list_names else None
        if previous and self.marks:
            self.marks.vectors.inherit_weights(previous.vectors)

    @abstractmethod
    def embed_tokens(
        self,
        input_ids: Tensor,  # [batch_size, sequence_length]
        padding_mask: Tensor,  # [batch_size, sequence_length], False at padding
    ) -> Tensor:  # [batch_size, sequence_length, hidden_size]
        """Return one vector per token."""

    @abstractmethod
    def get_architecture(self) -> dict[str, Any]:
        """Return the `architecture` argument of `build_empty_encoder`."""

    def forward(
        self,
        input_ids: Tensor,  # [batch_size, sequence_length]
        word_ids: Tensor,  # [batch_size, sequence_length]
    ) -> Tensor:  # [batch_size, sequence_length, hidden_size]
        """Return the features of the start token, the words and the end token, then zeros."""
        positions = torch.arange(word_ids.shape[1], device=word_ids.device)
        membership = (word_ids[:, None, :] == positions[:, None]).float()
        pooling_weights = membership / membership.sum(-1, keepdim=True).clamp(min=1)
        padding_mask = word_ids != PADDING_WORD_ID
        if self.marks is None:
            return pooling_weights @ self.embed_tokens(input_ids, padding_mask)
        vectors: Tensor = self.marks(input_ids)
        return pooling_weights @ (
            vectors + self.embed_tokens(input_ids % TOKEN_ID_LIMIT, padding_mask)
        )


class TransformerEncoder(WordEncoder):
    """A Hugging Face encoder.

    Args:
        pretrained: The model. Its token embeddings are always frozen.
        fine_tune: If false, the output is the mean of the frozen layers, as in the 2024 paper.
    """

    def __init__(self, pretrained: PreTrainedModel, fine_tune: bool) -> None:
        super().__init__()
        if getattr(pretrained, "pooler", None) is not None:
            pretrained.register_module("pooler", None)
        pretrained.requires_grad_(fine_tune)
        pretrained.get_input_embeddings().requires_grad_(False)
        self.pretrained = pretrained
        self.fine_tune = fine_tune
        self.hidden_size = pretrained.config.hidden_size
        self.is_bert = self.is_capturable = pretrained.config.model_type in _BERT_MODEL_TYPES
        self.may_skip_parameters = fine_tune and not self.is_bert

    def embed_tokens(self, input_ids: Tensor, padding_mask: Tensor) -> Tensor:
        inputs = {"attention_mask": padding_mask.long()}
        if self.is_bert:  # The model's own code for these two synchronizes with the CPU.
            additive_mask = torch.where(padding_mask, 0.0, MASK_VALUE)[:, None, None]
            # ONNX Runtime's Attention does not broadcast a mask over the queries.
            inputs["attention_mask"] = additive_mask.expand(-1, -1, input_ids.shape[1], -1)
            inputs["token_type_ids"] = torch.zeros(1, 1, dtype=torch.long, device=input_ids.device)
        output = self.pretrained(input_ids, **inputs, output_hidden_states=True)
        layer_outputs: list[Tensor] = list(output.hidden_states[1:])
        return layer_outputs[-1] if self.fine_tune else torch.stack(layer_outputs).mean(0)

    def get_architecture(self) -> dict[str, Any]:
        return dict(json.loads(self.pretrained.config.to_json_string()))


class VectorEncoder(WordEncoder):
    """Frozen context-free `vectors` of shape [vocabulary_size, hidden_size], such as GloVe's."""

    def __init__(self, vectors: Tensor) -> None:
        super().__init__()
        self.vectors = nn.Parameter(vectors, requires_grad=False)
        self.hidden_size = vectors.shape[1]

    def embed_tokens(self, input_ids: Tensor, padding_mask: Tensor) -> Tensor:
        return self.vectors[input_ids]

    def get_architecture(self) -> dict[str, Any]:
        return {"vectors": list(self.vectors.shape)}


def build_empty_encoder(architecture: dict[str, Any], fine_tune: bool) -> WordEncoder:
    """Build an encoder without its trained weights. Nothing is downloaded.

    Args:
        architecture: The result of `WordEncoder.get_architecture`.
        fine_tune: The setting that the encoder was trained with.
    """
    if "vectors" in architecture:
        return VectorEncoder(torch.zeros(architecture["vectors"]))
    config = AutoConfig.for_model(**architecture)
    return TransformerEncoder(AutoModel.from_config(config, **TRANSFORMER_OPTIONS), fine_tune)
