"""The Stack-Transformer of section 3.2 of the 2024 paper.

Equations 1 and 2 are `layers.Attention` with the masks of `build_head_masks`, and equation 3 is
`training.loss.ParserLoss`. The settings `draft`, `state_inputs` and `span_scores` extend the paper.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from srtop.config import NetworkConfig
from srtop.model.embeddings import ActionEmbedding, KeyedEmbedding
from srtop.model.encoder import WordEncoder
from srtop.model.layers import DecoderLayer, EncoderLayer, build_position_embeddings
from srtop.model.network import Network, gather_vectors, normalize_logits
from srtop.model.spans import SpanScorer
from srtop.transitions.derivation import ActionVocabulary
from srtop.transitions.system import Action

MAX_STEPS = 768
"""Exceeds the padded length of any derivation of an utterance within the input limits."""


class StackTransformer(Network):
    position_embeddings: Tensor

    def __init__(
        self, config: NetworkConfig, action_vocabulary: ActionVocabulary, encoder: WordEncoder
    ) -> None:
        super().__init__(encoder)
        self.config = config
        hidden_size, actions = config.width, action_vocabulary.actions
        self.dropout = nn.Dropout(config.dropout)

        self.projection = nn.Linear(encoder.hidden_size, hidden_size)
        self.encoder_layers = nn.ModuleList(
            EncoderLayer(config) for _ in range(config.encoder_layers)
        )
        if config.draft:
            chunk_keys = [
                tuple(actions[action_id] for action_id in chunk)
                for chunk in action_vocabulary.action_chunks
            ]
            self.draft_projection = nn.Linear(2 * hidden_size, hidden_size)
            self.action_chunks = KeyedEmbedding(chunk_keys, hidden_size, hidden_size**-0.5)

        has_span_scores = config.span_scores and config.system == "bottom-up"
        if has_span_scores:  # They replace arity embeddings, which overfit the training lengths.
            actions = [action._replace(arity=1) for action in actions]
        self.previous_actions = ActionEmbedding([*actions, Action("SHIFT", "START")], hidden_size)
        position_embeddings = build_position_embeddings(MAX_STEPS, hidden_size)
        self.register_buffer("position_embeddings", position_embeddings, persistent=False)
        if config.state_inputs:
            label_keys = ["", *action_vocabulary.label_ids]
            self.state_projection = nn.Linear(5 * hidden_size, hidden_size)
            self.open_labels = KeyedEmbedding(label_keys, hidden_size, hidden_size**-0.5)
        self.decoder_layers = nn.ModuleList(
            DecoderLayer(config) for _ in range(config.decoder_layers)
        )
        self.next_actions = ActionEmbedding(actions, hidden_size)
        self.spans = SpanScorer(action_vocabulary.system, hidden_size) if has_span_scores else None

    def encode(self, features: Tensor, word_ids: Tensor) -> tuple[Tensor, Tensor]:
        """Return the paper's encoder states H, and the draft head's scores."""
        words = self.dropout(self.projection(features))
        if self.encoder_layers:
            positions = torch.arange(words.shape[1], device=words.device)
            padding_mask = (positions <= word_ids.amax(1, keepdim=True))[:, None, None]
            padding_mask = padding_mask.expand(-1, -1, words.shape[1], -1)
            for layer in self.encoder_layers:
                words = layer(words, padding_mask)
        if not self.config.draft:
            return words, words[..., :0]
        next_words = torch.cat([words[:, 1:], words[:, :1]], dim=1)
        boundaries = self.draft_projection(torch.cat([words, next_words], dim=-1)).relu()
        return words, functional.linear(boundaries, self.action_chunks())

    def score_actions(self, words: Tensor, steps: Tensor) -> Tensor:
        hidden_states = self._embed_steps(words, steps, self.position_embeddings[: steps.shape[1]])
        step_indices = torch.arange(steps.shape[1], device=steps.device)
        causal_mask = step_indices <= step_indices[:, None]
        head_masks, _ = build_head_masks(words, steps, self.config.heads)
        for layer in self.decoder_layers:
            hidden_states = layer(hidden_states, causal_mask, words, head_masks)
        return self._compute_logits(hidden_states, words, head_masks)

    def create_cache(self, words: Tensor, steps: Tensor) -> list[Tensor]:
        """Return the `cache` for the first call of `decode_step`, with one entry of padding."""
        beams, head_count = steps.shape[:2], self.config.heads
        key_shape = (*beams, head_count, 1, self.config.width // head_count)
        shapes = [(*beams, words.shape[1]), *[key_shape] * (2 * len(self.decoder_layers))]
        return [words.new_zeros(shape) for shape in shapes]

    def decode_step(
        self, words: Tensor, steps: Tensor, legal: Tensor, step_index: Tensor, *cache: Tensor
    ) -> tuple[Tensor, ...]:
        """Compute one step of `decode` for each derivation of a beam, which share their words.

        Args:
            words: The word vectors from `encode`.
            steps: Each derivation's last `StepFeatures`, [batch_size, beam_width, feature_count].
            legal: The mask of legal actions, [batch_size, beam_width, action_count].
            step_index: The number of earlier steps, [1].
            cache: The `reduce_counts` of `build_head_masks`, then each layer's self-attention keys
                and values. Their last `step_index` entries are used, and any others are padding.

        Returns:
            The log-probabilities, in the shape of `legal`, and then the next step's `cache`.
        """
        position_embedding = functional.embedding(step_index, self.position_embeddings)
        hidden_states = self._embed_steps(words, steps, position_embedding)
        head_masks, reduce_counts = build_head_masks(words, steps, self.config.heads, cache[0])
        ages = torch.arange(cache[1].shape[3], -1, -1, device=steps.device)
        attention_mask, next_cache = ages <= step_index, [reduce_counts]
        for layer, keys, values in zip(self.decoder_layers, cache[1::2], cache[2::2], strict=True):
            assert isinstance(layer, DecoderLayer)
            hidden_states, *keys_and_values = layer.self_attention.attend_to_cache(
                hidden_states, keys, values, attention_mask
            )
            hidden_states = layer.attend_to_words(hidden_states, words, head_masks)
            next_cache += keys_and_values
        logits = self._compute_logits(hidden_states, words, head_masks)
        return normalize_logits(logits, legal), *next_cache

    def _embed_steps(self, words: Tensor, steps: Tensor, position_embeddings: Tensor) -> Tensor:
        previous_action, open_label = steps[..., 0], steps[..., -1]
        _, word_count, last_shifted, top_start, open_start, _ = steps.split(1, dim=-1)
        scale = self.config.width**0.5
        inputs = functional.embedding(previous_action, self.previous_actions() * scale)
        inputs = inputs + position_embeddings
        if self.config.state_inputs:
            buffer_front, start_token = last_shifted + 1, word_count * 0
            positions = [buffer_front, last_shifted, top_start, open_start, start_token]
            inputs = inputs + self.state_projection(gather_vectors(words, torch.cat(positions, -1)))
            inputs = inputs + functional.embedding(open_label, self.open_labels() * scale)
        hidden_states: Tensor = self.dropout(inputs)
        return hidden_states

    def _compute_logits(self, hidden_states: Tensor, words: Tensor, head_masks: Tensor) -> Tensor:
        logits = functional.linear(hidden_states, self.next_actions())
        return logits + self.spans(hidden_states, words, head_masks[:, 0]) if self.spans else logits


def build_head_masks(
    words: Tensor,  # [batch_size, sequence_length, hidden_size]
    steps: Tensor,  # [batch_size, step_count, feature_count]
    head_count: int,
    previous_counts: Tensor | None = None,  # [batch_size, step_count, sequence_length]
) -> tuple[Tensor, Tensor]:
    """Return the paper's m_stack for head 0, m_buffer for head 1 and a padding mask for the rest.

    As in Figure 3, a SHIFT moves a word from m_buffer to m_stack, and a REDUCE permanently masks
    all words of the new constituent but the first. That constituent is the next step's top item.

    Returns:
        The masks, [batch_size, head_count, step_count, sequence_length], and `reduce_counts`: how
        many steps so far have masked each word in that way. Given `previous_counts`, each of
        `steps` continues a different derivation, which had those counts.
    """
    _, word_count, last_shifted, top_start, _, _ = steps.split(1, dim=-1)
    positions = torch.arange(words.shape[1], device=words.device)
    is_shifted = positions <= last_shifted
    is_reduced = (is_shifted & (positions > top_start)).float()
    counts = is_reduced.cumsum(dim=1) if previous_counts is None else previous_counts + is_reduced
    stack_mask = is_shifted & (counts == 0) & (positions > 0)
    buffer_mask = (positions <= word_count) ^ is_shifted
    padding_mask = positions <= word_count + 1
    return torch.stack([stack_mask, buffer_mask, *[padding_mask] * (head_count - 2)], dim=1), counts
