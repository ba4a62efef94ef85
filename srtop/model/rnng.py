"""The 2018 paper's parser: a discriminative recurrent neural network grammar (RNNG).

It uses the top-down system, and scores actions from the states of three LSTMs: over the stack, over
the reversed buffer, and over the previous actions. A REDUCE pushes one vector onto the stack, which
a BiLSTM composes from the constituent's label and children.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pack_padded_sequence

from srtop.config import NetworkConfig
from srtop.model.embeddings import KeyedEmbedding
from srtop.model.encoder import WordEncoder
from srtop.model.network import Network, gather_vectors
from srtop.transitions.derivation import ActionVocabulary
from srtop.transitions.system import REDUCE, SHIFT


class StackPush(NamedTuple):
    """The stack's top item at one step. Every action pushes one, so a step index identifies it."""

    below: int
    """The item under it."""
    children: list[int]
    """If a REDUCE pushed it, the items that it replaces, starting with the non-terminal."""
    height: int
    """The height of its subtree: 0 unless a REDUCE pushed it."""


class Rnng(Network):
    def __init__(
        self, config: NetworkConfig, action_vocabulary: ActionVocabulary, encoder: WordEncoder
    ) -> None:
        super().__init__(encoder)
        self.may_skip_parameters = True  # A batch of flat trees does not use `composition`.
        self.is_capturable = False  # It traces the stack on the CPU.
        self.config = config
        self.shift_id, self.reduce_id = action_vocabulary.ids[SHIFT], action_vocabulary.ids[REDUCE]
        size, layer_count = config.width, config.decoder_layers
        lstm_dropout = config.dropout * (layer_count > 1)
        self.dropout = nn.Dropout(config.dropout)
        self.projection = nn.Sequential(
            nn.LayerNorm(encoder.hidden_size), nn.Linear(encoder.hidden_size, size), nn.ReLU()
        )
        self.previous_actions = KeyedEmbedding([*action_vocabulary.actions, "START"], size, 1)
        self.composition = nn.LSTM(size, size, batch_first=True, bidirectional=True)
        self.composition_projection = nn.Sequential(nn.Linear(2 * size, size), nn.Tanh())
        self.stack_cells = nn.ModuleList(nn.LSTMCell(size, size) for _ in range(layer_count))
        self.buffer_lstm = nn.LSTM(size, size, layer_count, batch_first=True, dropout=lstm_dropout)
        self.action_lstm = nn.LSTM(size, size, layer_count, batch_first=True, dropout=lstm_dropout)
        lstm_count = config.stack_lstm + config.buffer_lstm + config.action_lstm
        self.summary = nn.Sequential(nn.Linear(lstm_count * size, size), nn.ReLU())
        self.next_actions = KeyedEmbedding(action_vocabulary.actions, size, size**-0.5)

    def encode(self, features: Tensor, word_ids: Tensor) -> tuple[Tensor, Tensor]:
        """Concatenate every word's vector with the buffer LSTM's state when it is in front."""
        words = self.dropout(self.projection(features))
        positions = torch.arange(words.shape[1], device=words.device)
        reversed_positions = (word_ids.amax(1, keepdim=True) - positions).clamp(min=0)[..., None]
        reversed_states, _ = self.buffer_lstm(gather_vectors(words, reversed_positions))
        buffer_states = gather_vectors(reversed_states, reversed_positions)
        return torch.cat([words, buffer_states], dim=-1), words[..., :0]

    def score_actions(self, words: Tensor, steps: Tensor) -> Tensor:
        previous_action, _, last_shifted, *_ = steps.unbind(-1)
        words, buffer_states = words.chunk(2, dim=-1)
        actions = self.dropout(functional.embedding(previous_action, self.previous_actions()))
        states = []
        if self.config.stack_lstm:
            traces = [self._trace_stack(action_ids) for action_ids in previous_action.tolist()]
            is_word = (previous_action == self.shift_id)[..., None]
            items = torch.where(is_word, gather_vectors(words, last_shifted[..., None]), actions)
            states.append(self._run_stack_lstm(self._compose_constituents(items, traces), traces))
        if self.config.buffer_lstm:
            states.append(gather_vectors(buffer_states, last_shifted[..., None] + 1))
        if self.config.action_lstm:
            states.append(self.action_lstm(actions)[0])
        summary = self.summary(self.dropout(torch.cat(states, dim=-1)))
        return functional.linear(summary, self.next_actions())

    def _trace_stack(self, previous_action_ids: list[int]) -> list[StackPush]:
        trace, stack, open_indices = [StackPush(0, [], 0)], [0], []
        for step, action_id in enumerate(previous_action_ids[1:], start=1):
            children: list[int] = []
            if action_id not in (self.shift_id, self.reduce_id):
                open_indices.append(len(stack))
            elif action_id == self.reduce_id and open_indices:  # Padding steps have none open.
                open_index = open_indices.pop()
                stack, children = stack[:open_index], stack[open_index:]
            height = max((trace[child].height + 1 for child in children), default=0)
            trace.append(StackPush(stack[-1], children, height))
            stack.append(step)
        return trace

    def _compose_constituents(self, items: Tensor, traces: list[list[StackPush]]) -> Tensor:
        """Replace the `items` that a REDUCE pushed. All those of one height form a batch."""
        vectors, step_count = items.flatten(0, 1), items.shape[1]
        for height in range(1, max(push.height for trace in traces for push in trace) + 1):
            # The non-terminal is at both ends, so that both directions read it first.
            sequences = {
                row * step_count + step: [
                    row * step_count + child for child in (*push.children, push.children[0])
                ]
                for row, trace in enumerate(traces)
                for step, push in enumerate(trace)
                if push.height == height
            }
            lengths = list(map(len, sequences.values()))
            max_length = max(lengths)
            padded = [indices + [0] * (max_length - len(indices)) for indices in sequences.values()]
            inputs = functional.embedding(torch.tensor(padded, device=items.device), vectors)
            packed = pack_padded_sequence(inputs, lengths, batch_first=True, enforce_sorted=False)
            _, (final_states, _) = self.composition(packed)
            constituents = self.composition_projection(final_states.transpose(0, 1).flatten(1))
            indices = torch.tensor(list(sequences), device=items.device)
            vectors = vectors.index_copy(0, indices, constituents)
        return vectors.view_as(items)

    def _run_stack_lstm(self, items: Tensor, traces: list[list[StackPush]]) -> Tensor:
        """Return every item's state, which continues from the state of the item below it."""
        device = items.device
        below = torch.tensor([[push.below for push in trace] for trace in traces], device=device)
        rows = torch.arange(len(items), device=device)
        for layer_index, cell in enumerate(self.stack_cells):
            first_item, *later_items = (self.dropout(items) if layer_index else items).unbind(1)
            # [step_count, 2 (hidden state, cell state), batch_size, hidden_size]
            states = torch.stack(cell(first_item))[None]
            for step, item in enumerate(later_items, start=1):
                state = cell(item, states[below[:, step], :, rows].unbind(1))
                states = torch.cat([states, torch.stack(state)[None]])
            items = states[:, 0].transpose(0, 1)
        return items
