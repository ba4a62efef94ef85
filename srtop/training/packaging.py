"""Turns a trained network into a model's files: weights, int8 graphs and the calibration."""

import json
from collections.abc import Sequence
from itertools import cycle, islice
from random import Random
from statistics import fmean

import safetensors.torch
import torch

from srtop.artifact.manifest import (
    CALIBRATION,
    ENCODER_GRAPH,
    FAMILIARITY_GRAPH,
    SCHEMA,
    TOKENIZER,
    WEIGHTS,
)
from srtop.config import TrainingConfig
from srtop.export.calibration import calibrate
from srtop.export.onnx_export import SAMPLE_BATCH_COUNT, SAMPLE_BATCH_SIZE, export_graphs
from srtop.inference.backends.onnx_backend import OnnxBackend
from srtop.inference.backends.onnx_familiarity import build_familiarity_graph
from srtop.inference.backends.protocol import Backend
from srtop.inference.backends.torch_backend import TorchBackend
from srtop.inference.calibration import DEFAULT_THRESHOLD, Calibration
from srtop.inference.parser import MAX_TOP_K, Parser
from srtop.inference.search import Search
from srtop.model.stack_transformer import StackTransformer
from srtop.training.augmentation import Augmenter
from srtop.training.context import TrainingContext
from srtop.training.data_loader import collate_examples
from srtop.training.dataset import TrainingExample, ValidationExample

MAX_CALIBRATION_ROWS = 5000
"""The largest sample of the training rows that familiarity is fitted on."""
MIN_AUGMENTED_ROWS = 400
"""That sample gains half as many augmented rows, and at least so many."""


def build_model_files(context: TrainingContext) -> tuple[dict[str, bytes], float]:
    """Return the files by name, and the validation exact match in the default runtime."""
    network = context.network.cpu().eval()
    examples = context.train + context.holdout + _list_template_examples(context)
    files = {
        TOKENIZER: context.tokenizer.backend.to_str().encode(),
        WEIGHTS: safetensors.torch.save(network.state_dict()),
    }
    if context.resolver:
        files[SCHEMA] = json.dumps(context.resolver.schema.to_dict()).encode()
    backend: Backend = TorchBackend(network)
    # The RNNG's graph differs with every tree.
    if context.manifest.config["int8_graphs"] and isinstance(network, StackTransformer):
        random = Random(0)
        samples = [random.choices(examples, k=SAMPLE_BATCH_SIZE) for _ in range(SAMPLE_BATCH_COUNT)]
        vocabulary, tokenizer = context.action_vocabulary, context.tokenizer
        batches = [collate_examples(sample, vocabulary, tokenizer, "cpu") for sample in samples]
        files |= export_graphs(network, [batch[:4] for batch in batches])
    if ENCODER_GRAPH in files:
        backend = OnnxBackend(files, network.word_encoder.hidden_size, torch.get_num_threads())
    search = _build_search(context, backend)
    valid = context.valid if context.has_real_validation and not context.holdout else []
    calibration, exact_match = _calibrate_search(context, search, examples, valid)
    if context.holdout:
        exact_match = context.manifest.summary["valid_exact_match"]
    elif not valid:
        exact_match = _compute_exact_match(search, context.valid)
    if ENCODER_GRAPH in files:
        files[FAMILIARITY_GRAPH] = build_familiarity_graph(calibration.familiarity)
    return files | {CALIBRATION: calibration.to_bytes()}, exact_match


def build_interim_parser(context: TrainingContext) -> tuple[Parser, float]:
    """Return a calibrated parser on the network's current weights, and its exact match."""
    search = _build_search(context, TorchBackend(context.network))
    examples = context.train + _list_template_examples(context)
    valid = context.valid if context.has_real_validation else []
    calibration, exact_match = _calibrate_search(context, search, examples, valid)
    return Parser(context.manifest, search, calibration, DEFAULT_THRESHOLD), exact_match


def score_holdout(context: TrainingContext) -> None:
    """Store the results and the exact match of the hold-out, before it is trained on."""
    (parser, exact_match), manifest = build_interim_parser(context), context.manifest
    results = parser.parse_batch([example.text for example in context.valid], MAX_TOP_K)
    manifest.holdout_results = [result.to_dict() for result in results]
    manifest.summary["valid_exact_match"] = exact_match


def _list_template_examples(context: TrainingContext) -> list[TrainingExample]:
    """Return as many examples of each intent's templates as one epoch has, if they are distinct."""
    row_count = context.manifest.config["template_rows"]
    return [example for pool in context.template_pools for example in pool[:row_count]]


def _compute_exact_match(search: Search, valid: Sequence[ValidationExample]) -> float:
    batches = search.decode_batches([example.tokens for example in valid])
    return fmean(
        tree == valid[index].tree
        for batch in batches
        for index, tree in zip(batch.indices, batch.trees, strict=True)
    )


def _build_search(context: TrainingContext, backend: Backend) -> Search:
    beam, grammar = context.manifest.network.beam, context.manifest.build_grammar()
    return Search(backend, context.action_vocabulary, context.tokenizer, beam, grammar)


def _calibrate_search(
    context: TrainingContext,
    search: Search,
    train: Sequence[TrainingExample],
    valid: Sequence[ValidationExample],
) -> tuple[Calibration, float]:
    """Calibrate on `valid`, and on `train` with variations, so that noise is not unfamiliar."""
    random = Random(0)
    sample = random.sample(train, min(len(train), MAX_CALIBRATION_ROWS))
    config = TrainingConfig.model_validate(context.manifest.config | {"fragment_rate": 0})
    max_arity = context.manifest.max_arity
    augmenter = Augmenter(config, sample, context.tokenizer, max_arity, context.resolver)
    augmenter.join_rate = 0  # Each command's familiarity is measured alone.
    originals = list(islice(cycle(sample), max(len(sample) // 2, MIN_AUGMENTED_ROWS)))
    sample += [augmenter.augment_example(example, random) for example in originals]
    train_pairs = [(example.tokens, example.tree) for example in sample]
    return calibrate(search, train_pairs, [(example.tokens, example.tree) for example in valid])
