"""Embeddings whose rows are identified by keys, so that a trained model can gain labels."""

from collections.abc import Hashable, Sequence

import torch
from torch import Tensor, nn

from srtop.schema.marks import MARK_ID_LIMIT, MARK_STRIDES, list_mark_keys
from srtop.transitions.system import Action

MARK_SCALE = 0.25
"""The standard deviation of a mark's vector, which is about that of an encoder's output."""


class KeyedEmbedding(nn.Module):
    """One vector per key. Equal keys use the same vector.

    Args:
        keys: The key of every row of the output.
        hidden_size: The size of a vector.
        scale: The standard deviation of the initial weights.
    """

    row_indices: Tensor

    def __init__(self, keys: Sequence[Hashable], hidden_size: int, scale: float) -> None:
        super().__init__()
        self.index_by_key = {key: index for index, key in enumerate(dict.fromkeys(keys))}
        row_indices = torch.tensor([self.index_by_key[key] for key in keys])
        self.register_buffer("row_indices", row_indices, persistent=False)
        self.weight = nn.Parameter(torch.randn(len(self.index_by_key), hidden_size) * scale)

    def forward(self) -> Tensor:  # [key_count, hidden_size]
        return nn.functional.embedding(self.row_indices, self.weight)

    @torch.no_grad()
    def inherit_weights(self, source: KeyedEmbedding) -> None:
        """Copy the vectors of the keys that `source` has too."""
        for key in self.index_by_key.keys() & source.index_by_key.keys():
            self.weight[self.index_by_key[key]] = source.weight[source.index_by_key[key]]


class ActionEmbedding(nn.Module):
    """One vector per action: the sum of embeddings of the action, its label and its arity.

    The last two let bottom-up predict a REDUCE#k-L whose k and L never co-occur in training.
    """

    def __init__(self, actions: Sequence[Action], hidden_size: int) -> None:
        super().__init__()
        scale = (3 * hidden_size) ** -0.5
        label_keys = [(action.kind, action.label) for action in actions]
        arity_keys = [(action.label[:2], action.arity) for action in actions]
        self.action = KeyedEmbedding(actions, hidden_size, scale)
        self.label = KeyedEmbedding(label_keys, hidden_size, scale)
        self.arity = KeyedEmbedding(arity_keys, hidden_size, scale)

    def forward(self) -> Tensor:  # [action_count, hidden_size]
        embeddings: Tensor = self.action() + self.label() + self.arity()
        return embeddings


class MarkEmbedding(nn.Module):
    """One fixed random vector per mark. The layers above the word encoder learn to read them."""

    strides: Tensor

    def __init__(self, list_names: Sequence[str], hidden_size: int) -> None:
        super().__init__()
        self.vectors = KeyedEmbedding(list_mark_keys(list_names), hidden_size, MARK_SCALE)
        self.register_buffer("strides", torch.tensor(MARK_STRIDES), persistent=False)
        self.requires_grad_(False)

    def forward(
        self,
        input_ids: Tensor,  # [batch_size, sequence_length]
    ) -> Tensor:  # [batch_size, sequence_length, hidden_size]
        mark_ids = (input_ids[..., None] // self.strides) % MARK_ID_LIMIT
        table = nn.functional.pad(self.vectors(), (0, 0, 1, 0))  # Id 0 is no mark.
        return nn.functional.embedding(mark_ids, table).sum(2)
