"""An epoch's batches. They depend only on the seed and the epoch, so every worker plans alike."""

from collections.abc import Sequence
from itertools import batched
from random import Random
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from srtop.config import TrainingConfig
from srtop.inference.batching import batch_by_size
from srtop.model.cuda_graphs import pad_axis, round_up
from srtop.model.encoder import WordEncoder
from srtop.tokenization import PADDING_WORD_ID, SubwordTokenizer
from srtop.training.augmentation import Augmenter
from srtop.training.dataset import TrainingExample, get_oracle_action_ids
from srtop.transitions.derivation import ActionVocabulary, Derivation, stack_steps

IGNORE_INDEX = -100
"""The target of a padding step or position."""
BATCHES_PER_BUCKET = 32
"""So many batches are sorted by length together, which limits padding and still varies batches."""
FROZEN_BATCH_TOKENS = 2048

type _FeatureKey = tuple[int, ...]


class Batch(NamedTuple):
    input_ids: Tensor  # [batch_size, sequence_length]
    word_ids: Tensor  # [batch_size, sequence_length]
    steps: Tensor  # [batch_size, step_count, feature_count]
    legal: Tensor  # [batch_size, step_count, action_count]
    actions: Tensor  # [batch_size, step_count]
    action_chunks: Tensor  # [batch_size, sequence_length]
    features: Tensor | None = None  # [batch_size, sequence_length, hidden_size], if frozen

    def to(self, device: torch.device) -> Batch:
        return Batch._make(None if tensor is None else tensor.to(device) for tensor in self)

    def pad_to_graph_shape(self) -> Batch:
        """Pad to one of the few shapes that CUDA graphs are captured for. The loss is unchanged."""
        length = round_up(self.input_ids.shape[1], 16)
        step_count = round_up(self.steps.shape[1], 32)
        return Batch(
            pad_axis(self.input_ids, 1, length),
            pad_axis(self.word_ids, 1, length, PADDING_WORD_ID),
            pad_axis(self.steps, 1, step_count),
            pad_axis(self.legal, 1, step_count),
            pad_axis(self.actions, 1, step_count, IGNORE_INDEX),
            pad_axis(self.action_chunks, 1, length, IGNORE_INDEX),
            None if self.features is None else pad_axis(self.features, 1, length, 0),
        )


class TrainingDataLoader:
    """Augments, shuffles and collates the training examples.

    Args:
        config: Gives the seed and the batch size.
        examples: The training examples, which every epoch has.
        template_pools: For each intent, the examples that an epoch draws `template_rows` of.
        augmenter: Varies each example.
        vocabulary: The network's action vocabulary.
        word_encoder: The network's encoder. If `config` freezes it, its features are cached.
        device: Where a frozen `word_encoder` runs.
    """

    def __init__(
        self,
        config: TrainingConfig,
        examples: Sequence[TrainingExample],
        template_pools: Sequence[Sequence[TrainingExample]],
        augmenter: Augmenter,
        vocabulary: ActionVocabulary,
        word_encoder: WordEncoder,
        device: torch.device,
    ) -> None:
        self.config, self.examples, self.device = config, examples, device
        self.template_pools, self.augmenter = template_pools, augmenter
        self.vocabulary, self.tokenizer = vocabulary, augmenter.tokenizer
        self.word_encoder = word_encoder
        self._frozen_features: dict[_FeatureKey, Tensor] = {}

    def plan_epoch(self, epoch: int) -> list[list[TrainingExample]]:
        """Return the augmented examples of epoch number `epoch`, in batches. It uses no torch."""
        random = Random(f"{self.config.seed}/{epoch}")
        examples = list(self.examples)
        for pool in self.template_pools:
            examples += random.choices(pool, k=self.config.template_rows)
        examples = [self.augmenter.augment_example(example, random) for example in examples]
        random.shuffle(examples)
        if self.config.batch_tokens:
            get_actions = self.vocabulary.system.get_oracle_actions
            step_counts = [len(get_actions(example.tree)) for example in examples]
            index_batches = batch_by_size(step_counts, self.config.batch_tokens)
            batches = [[examples[index] for index in indices] for indices in index_batches]
        else:
            batch_size = self.config.get_batch_size(len(examples))
            batches = [
                list(batch)
                for bucket in batched(examples, BATCHES_PER_BUCKET * batch_size, strict=False)
                for batch in batched(sorted(bucket, key=_count_tokens), batch_size, strict=False)
            ]
        random.shuffle(batches)
        return batches

    def collate(self, examples: Sequence[TrainingExample]) -> Batch:
        """Return a batch on the CPU. `cache_features` must have been called with `examples`."""
        batch = collate_examples(examples, self.vocabulary, self.tokenizer, "cpu")
        if self.config.fine_tune:
            return batch
        features = [self._frozen_features[_get_feature_key(example)] for example in examples]
        return batch._replace(features=pad_sequence(features, True).float())

    @torch.no_grad()
    def cache_features(self, examples: Sequence[TrainingExample], evict: bool = False) -> None:
        """Run a frozen encoder on the `examples` that are not cached. `evict` drops all others."""
        if self.config.fine_tune:
            return
        if evict:
            keys = set(map(_get_feature_key, examples)) & self._frozen_features.keys()
            self._frozen_features = {key: self._frozen_features[key] for key in keys}
        cache, encoder = self._frozen_features, self.word_encoder.eval()
        uncached = [example for example in examples if _get_feature_key(example) not in cache]
        for indices in batch_by_size(list(map(_count_tokens, uncached)), FROZEN_BATCH_TOKENS):
            batch = [uncached[index] for index in indices]
            inputs = self.tokenizer.pad_batch([example.tokens for example in batch])
            features = encoder(*(torch.as_tensor(array, device=self.device) for array in inputs))
            for example, vectors in zip(batch, features.half().cpu(), strict=True):
                cache[_get_feature_key(example)] = vectors[: _count_tokens(example)]


def collate_examples(
    examples: Sequence[TrainingExample],
    vocabulary: ActionVocabulary,
    tokenizer: SubwordTokenizer,
    device: torch.device | str,
) -> Batch:
    """Return the network's inputs and the oracle's targets for `examples`, on `device`."""
    derivations = [Derivation(vocabulary, len(example.words)) for example in examples]
    for derivation, example in zip(derivations, examples, strict=True):
        derivation.apply_actions(get_oracle_action_ids(vocabulary, example.tree))
    input_ids, word_ids = tokenizer.pad_batch([example.tokens for example in examples])
    steps, legal = stack_steps(derivations)
    actions = [derivation.actions for derivation in derivations]
    chunk_ids = [
        [vocabulary.chunk_ids.get(chunk, IGNORE_INDEX) for chunk in chunks]
        for chunks in map(vocabulary.split_into_chunks, actions)
    ]
    targets = (_pad_targets(actions, steps.shape[1]), _pad_targets(chunk_ids, input_ids.shape[1]))
    arrays = (input_ids, word_ids, steps, legal, *targets)
    return Batch(*(torch.as_tensor(array, device=device) for array in arrays))


def _get_feature_key(example: TrainingExample) -> _FeatureKey:
    return *example.tokens.input_ids, *example.tokens.word_ids


def _count_tokens(example: TrainingExample) -> int:
    return len(example.tokens.input_ids)


def _pad_targets(targets: list[list[int]], length: int) -> list[list[int]]:
    return [row + [IGNORE_INDEX] * (length - len(row)) for row in targets]
