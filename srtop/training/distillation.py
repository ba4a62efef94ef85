"""Distillation: a teacher labels many more utterances than the data has, for a small student.

The new utterances are training examples with slots swapped, and with words dropped or replaced by
their nearest neighbours among the teacher's token embeddings. The student's embeddings start from
the teacher's too, so it generalizes to words that no example has.
"""

import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import batched
from random import Random
from typing import Any

import torch
from torch import distributed
from torch.nn import functional
from transformers import AutoModel, BertConfig

from srtop import storage
from srtop.artifact.directory import read_model_file
from srtop.artifact.manifest import TOKENIZER
from srtop.config import TrainingConfig
from srtop.errors import SrtopError, UtteranceError
from srtop.inference.loading import load
from srtop.model.build import load_network
from srtop.model.encoder import TRANSFORMER_OPTIONS, TransformerEncoder
from srtop.model.pretrained import PretrainedEncoder, get_token_embeddings
from srtop.schema.marks import TOKEN_ID_LIMIT
from srtop.tokenization import tokenize_utterance
from srtop.training.augmentation import SlotSwapper
from srtop.training.dataset import LabelledText, TrainingExample
from srtop.tree import Node, to_character_spans

SWAP_RATE = 0.5
REPLACE_RATE = 0.15
DROP_RATE = 0.04
NEIGHBOUR_COUNT = 60
LOG_INTERVAL = 20_000
"""In labelled utterances."""

logger = logging.getLogger(__name__)


class Teacher:
    """The trained Stack-Transformer at `location`, as the source of a student's data."""

    def __init__(self, location: str) -> None:
        self.parser = load(location, threads=torch.get_num_threads(), beam=1)
        self.manifest, self.tokenizer = self.parser.manifest, self.parser.search.tokenizer
        self.tokenizer_json = read_model_file(location, self.manifest, TOKENIZER).decode()
        encoder = load_network(location, self.manifest).word_encoder
        if not isinstance(encoder, TransformerEncoder):
            raise SrtopError(f"{location} is an RNNG. A teacher must be a Stack-Transformer.")
        embeddings = get_token_embeddings(encoder.pretrained)
        self._unit_embeddings = functional.normalize(embeddings - embeddings.mean(0))
        self._get_neighbours = cache(self._find_neighbours)

    def build_student_encoder(self, config: TrainingConfig) -> PretrainedEncoder:
        """Return a small encoder whose embeddings are the teacher's principal components."""
        vocabulary_size, teacher_width = self._unit_embeddings.shape
        if (width := config.student_width) > teacher_width:
            raise SrtopError(f"student_width can be at most the teacher's, {teacher_width}.")
        if width % config.heads:
            raise SrtopError(f"student_width must be a multiple of heads, {config.heads}.")
        architecture = BertConfig(
            vocab_size=vocabulary_size,
            hidden_size=width,
            num_hidden_layers=config.student_layers,
            num_attention_heads=config.heads,
            intermediate_size=config.feed_forward,
            hidden_act="relu",
            hidden_dropout_prob=config.dropout,
            attention_probs_dropout_prob=0.0,
            pad_token_id=self.manifest.special_token_ids.padding,
        )
        model = AutoModel.from_config(architecture, **TRANSFORMER_OPTIONS)
        _, eigenvectors = torch.linalg.eigh(self._unit_embeddings.T @ self._unit_embeddings)
        embeddings = self._unit_embeddings @ eigenvectors[:, -width:]
        scale = 2 * architecture.initializer_range / embeddings.std()
        get_token_embeddings(model).copy_(embeddings * scale)
        encoder = TransformerEncoder(model, fine_tune=True)
        return PretrainedEncoder(
            encoder,
            self.tokenizer_json,
            self.manifest.special_token_ids,
            self.manifest.encoder_revision,
        )

    def generate_variations(
        self, examples: Sequence[TrainingExample], count: int, random: Random
    ) -> Iterator[str]:
        """Yield `count` variations of `examples`, less those that equal one of them."""
        swapper = SlotSwapper(((words, tree) for words, _, tree in examples), SWAP_RATE)
        known_texts = {"".join(example.words) for example in examples}
        for example in random.choices(examples, k=count):
            words, _ = swapper.swap_slots(example.words, example.tree, random)
            text = "".join(self._perturb_word(word, random) for word in words)
            if text not in known_texts:
                yield text

    def label_texts(self, texts: Sequence[str]) -> list[LabelledText]:
        """Parse each of `texts` that has words and is within the limits."""
        labelled: list[LabelledText] = []
        for text_batch in batched(texts, LOG_INTERVAL, strict=False):
            if labelled:
                logger.warning("The teacher has labelled %d of %d.", len(labelled), len(texts))
            utterances = []
            for text in text_batch:
                with suppress(UtteranceError):
                    utterances.append(tokenize_utterance(text, self.tokenizer))
            utterances = [utterance for utterance in utterances if utterance.spans]
            tokens = [utterance.tokens for utterance in utterances]
            for batch in self.parser.search.decode_batches(tokens):
                for index, tree in zip(batch.indices, batch.trees, strict=True):
                    text, spans, _ = utterances[index]
                    labelled.append((text, to_character_spans(tree, spans)))
        return labelled

    def _perturb_word(self, word: str, random: Random) -> str:
        draw = random.random()
        if draw < REPLACE_RATE and word[0] == " ":
            return random.choice(self._get_neighbours(word))
        return "" if draw > 1 - DROP_RATE else word

    def _find_neighbours(self, word: str) -> list[str]:
        marked_ids = self.tokenizer.encode_text(word).tokens.input_ids[1:-1]
        input_ids = [input_id % TOKEN_ID_LIMIT for input_id in marked_ids]
        similarities = self._unit_embeddings @ self._unit_embeddings[input_ids].mean(0)
        nearest_ids = similarities.topk(min(NEIGHBOUR_COUNT, len(similarities))).indices.tolist()
        tokens = [self.tokenizer.backend.decode([input_id]).strip() for input_id in nearest_ids]
        return [word, *(" " + token for token in tokens if token.isalnum())]


def label_texts_once(teacher: Teacher, texts: Sequence[str], cache_file: str) -> list[LabelledText]:
    """Return the teacher's labels for `texts`, from `cache_file` if an earlier run stored them.

    In a process group every worker must call this. Each labels a shard, and the first one writes.
    """
    if storage.exists(cache_file):
        with suppress(ValueError):  # A damaged file is written again.
            return [
                (text, _to_node(*tree)) for text, tree in json.loads(storage.read_bytes(cache_file))
            ]
    if distributed.is_initialized():
        rank, worker_count = distributed.get_rank(), distributed.get_world_size()
        shards: list[list[LabelledText]] = [[] for _ in range(worker_count)]
        distributed.all_gather_object(shards, teacher.label_texts(texts[rank::worker_count]))
    else:
        rank, shards = 0, [teacher.label_texts(texts)]
    labelled = sorted(pair for shard in shards for pair in shard)
    if rank == 0:
        storage.write_bytes(cache_file, json.dumps(labelled).encode())
    return labelled


def _to_node(label: str, start: int, end: int, children: list[Any]) -> Node:
    return Node(label, start, end, tuple(_to_node(*child) for child in children))
