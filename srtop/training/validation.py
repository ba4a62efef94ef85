"""Exact match on validation data during training, without a search.

Greedy decoding gives the gold tree exactly when the gold action scores best at every step of the
gold derivation. One teacher-forced pass shows whether it does.
"""

from collections.abc import Sequence
from contextlib import suppress

import torch

from srtop.errors import TreeError
from srtop.inference.batching import batch_by_size
from srtop.model.network import Network
from srtop.training.data_loader import IGNORE_INDEX, Batch, TrainingDataLoader
from srtop.training.dataset import TrainingExample, ValidationExample, get_oracle_action_ids
from srtop.training.loss import score_batch
from srtop.transitions.derivation import ActionVocabulary
from srtop.tree import Node

BATCH_TOKENS = {"cpu": 1024, "cuda": 16_384}


class Validator:
    """Scores `network` on `examples`, which `data_loader` collates once, on first use."""

    def __init__(
        self,
        network: Network,
        examples: Sequence[ValidationExample],
        data_loader: TrainingDataLoader,
    ) -> None:
        self.network, self.examples, self.data_loader = network, examples, data_loader
        self._batches: list[Batch] = []

    @torch.no_grad()
    def compute_exact_match(self) -> float:
        self.network.eval()
        self._batches = self._batches or self._build_batches()
        correct_count = 0
        for batch in self._batches:
            greedy_actions = score_batch(self.network, batch)[0].argmax(-1)
            is_correct = (greedy_actions == batch.actions) | (batch.actions == IGNORE_INDEX)
            correct_count += int(is_correct.all(-1).sum())
        return correct_count / len(self.examples)

    def _build_batches(self) -> list[Batch]:
        loader = self.data_loader
        examples = [
            TrainingExample(words, tokens, tree)
            for words, tokens, tree, _ in self.examples
            if tree and _is_derivable(loader.vocabulary, tree)
        ]
        token_counts = [len(example.tokens.input_ids) for example in examples]
        index_batches = batch_by_size(token_counts, BATCH_TOKENS[loader.device.type])
        loader.cache_features(examples)
        batches = ([examples[index] for index in indices] for indices in index_batches)
        return [loader.collate(batch).to(loader.device) for batch in batches]


def _is_derivable(vocabulary: ActionVocabulary, tree: Node) -> bool:
    """Whether `tree` is well formed, and needs no label or action that `vocabulary` lacks."""
    with suppress(KeyError, ValueError, TreeError):
        actions = [vocabulary.actions[index] for index in get_oracle_action_ids(vocabulary, tree)]
        return vocabulary.system.build_tree(tree.end, actions) == tree
    return False
