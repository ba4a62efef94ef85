"""Scores bottom-up's REDUCE#k-L actions by the first word of the constituent that they build.

Without this a network has to count the stack's items, which takes much data to learn.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from srtop.model.embeddings import KeyedEmbedding
from srtop.transitions.system import TransitionSystem


class SpanScorer(nn.Module):
    def __init__(self, system: TransitionSystem, hidden_size: int) -> None:
        super().__init__()
        self.max_arity = system.max_arity
        self.non_reduce_count = sum(action.kind != "REDUCE" for action in system.actions)
        self.step = nn.Linear(hidden_size, hidden_size)
        self.start = nn.Linear(hidden_size, hidden_size, bias=False)
        self.labels = KeyedEmbedding(system.labels, hidden_size, hidden_size**-0.5)

    def forward(
        self,
        hidden_states: Tensor,  # [batch_size, step_count, hidden_size]
        words: Tensor,  # [batch_size, sequence_length, hidden_size]
        stack_mask: Tensor,  # [batch_size, step_count, sequence_length], True where an item starts
    ) -> Tensor:  # [batch_size, step_count, action_count]
        spans = (self.step(hidden_states)[:, :, None] + self.start(words)[:, None]).relu()
        # [batch_size, step_count, label_count, sequence_length]
        scores = functional.linear(spans, self.labels()).transpose(2, 3)
        starts = find_start_positions(stack_mask, self.max_arity)
        reduce_scores = scores.gather(3, starts[:, :, None].expand(-1, -1, scores.shape[2], -1))
        return functional.pad(reduce_scores.flatten(2), (self.non_reduce_count, 0))


def find_start_positions(stack_mask: Tensor, max_arity: int) -> Tensor:
    """Return the position of the k-th stack item from the top, or 0, for k up to `max_arity`.

    A REDUCE with k = `max_arity` takes the whole stack, so it starts at position 1.

    >>> find_start_positions(torch.tensor([[[0, 1, 1, 0, 1, 0]]]).bool(), max_arity=5)
    tensor([[[4, 2, 1, 0, 1]]])
    """
    cumulative_counts = stack_mask.long().cumsum(-1)
    counts_above = cumulative_counts[..., -1:] - cumulative_counts
    arities = torch.arange(1, max_arity, device=stack_mask.device)
    starts = (counts_above[:, :, None] >= arities[:, None]).sum(-1)
    return functional.pad(starts, (0, 1), value=1)
