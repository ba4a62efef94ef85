"""Prepares a job: reads and tokenizes its data, fits the vocabularies, and builds the network."""

import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from random import Random
from typing import Any, NamedTuple

import torch

from srtop import storage
from srtop.artifact.directory import read_manifest, read_model_file, retry_if_replaced
from srtop.artifact.manifest import FORMAT_VERSION, TOKENIZER, Manifest
from srtop.compounds import select_compound_kinds
from srtop.config import NetworkConfig, TrainingConfig
from srtop.data.example import Example
from srtop.data.priors import estimate_log_inflation
from srtop.data.source_schema import SchemaPart
from srtop.data.tables import read_valid_texts
from srtop.errors import SrtopError
from srtop.model.build import build_network, load_network
from srtop.model.network import Network
from srtop.model.pretrained import PretrainedEncoder, load_pretrained_encoder
from srtop.schema.definition import Schema
from srtop.schema.marks import ListMarker
from srtop.schema.resolver import SlotResolver
from srtop.synonyms import build_synonym_tables
from srtop.tokenization import SubwordTokenizer, TokenizationRules
from srtop.training import dataset, schema_data
from srtop.training.augmentation import Augmenter
from srtop.training.data_loader import TrainingDataLoader
from srtop.training.dataset import LabelledText, TrainingExample, ValidationExample
from srtop.training.distillation import Teacher, label_texts_once
from srtop.training.fingerprint import compute_fingerprint
from srtop.training.job import TrainingJob
from srtop.training.self_training import sample_unlabelled_texts
from srtop.training.source_schema import add_list_synonyms, combine_schemas, remove_source_parts
from srtop.transitions import SYSTEMS
from srtop.transitions.derivation import ActionVocabulary
from srtop.transitions.grammar import COMMAND_SEPARATOR, extract_rules, get_intent_depth

MAX_VALIDATION_ROWS = 5000
"""Of more rows, a seeded sample is used."""
MIN_HOLDOUT_ROWS = 20
"""A smaller hold-out is scored and then trained on, since its rows are worth more in training."""
MAX_UNKNOWN_FRACTION = 0.2
"""Training suggests another encoder if a larger fraction of the words is unknown to this one."""

logger = logging.getLogger(__name__)

_SETTINGS_FIXED_BY_INIT = NetworkConfig.model_fields.keys() - {
    "fold_case",
    "dropout",
    "beam",
    "unseen_rule_penalty",
}


@dataclass
class TrainingContext:
    manifest: Manifest
    action_vocabulary: ActionVocabulary
    tokenizer: SubwordTokenizer
    network: Network
    train: list[TrainingExample]
    valid: list[ValidationExample]
    holdout: list[TrainingExample]
    """The validation rows as training examples, if a last phase trains on them."""
    inflation: dict[str, float]
    """By label, from `estimate_log_inflation`."""
    fingerprint: str
    """Depends on the settings, the data and the starting weights."""
    resolver: SlotResolver | None
    """The schema, if there is one."""
    template_pools: list[list[TrainingExample]]
    """The examples from each intent's templates."""
    has_real_validation: bool
    """False if `valid` is from the templates, and so says nothing about other phrasings."""
    unlabelled_texts: list[str]
    """The utterances of self-training."""

    def count_epoch_rows(self) -> int:
        row_count: int = self.manifest.config["template_rows"]
        return len(self.train) + row_count * len(self.template_pools)

    def build_data_loader(
        self, config: TrainingConfig, examples: Sequence[TrainingExample], device: torch.device
    ) -> TrainingDataLoader:
        augmenter = Augmenter(
            config,
            [*examples, *chain.from_iterable(self.template_pools)],
            self.tokenizer,
            self.manifest.max_arity,
            self.resolver,
        )
        return TrainingDataLoader(
            config,
            examples,
            self.template_pools,
            augmenter,
            self.action_vocabulary,
            self.network.word_encoder,
            device,
        )


class _SourceTexts(NamedTuple):
    """A job's labelled utterances, before tokenization."""

    train_rows: list[Example]
    holdout_rows: list[Example]
    valid: list[LabelledText]
    templates: list[LabelledText]
    schema: Schema | None
    """The job's schema, combined with `source_schema`."""
    source_schema: SchemaPart


def build_training_context(job: TrainingJob) -> TrainingContext:
    """Prepare `job`. In a process group every worker must call this, and all get equal results."""
    source = _read_source(job)
    config, schema = job.config, source.schema
    rows = source.train_rows + source.holdout_rows
    texts = [(row.text, row.tree) for row in rows]
    explicit_schema = remove_source_parts(job.schema) if job.schema else None
    if explicit_schema:
        schema_data.check_slots(explicit_schema, texts)

    torch.manual_seed(config.seed)
    teacher = Teacher(job.teacher) if job.teacher else None
    encoder, parent, parent_network = _load_starting_model(job, teacher)
    unlabelled_texts: list[str] = []
    if job.unlabelled:
        stream = read_valid_texts(job.unlabelled)
        unlabelled_texts = list(stream) if teacher else sample_unlabelled_texts(stream, config.seed)
    fingerprint = compute_fingerprint(
        [
            [FORMAT_VERSION, config.model_dump(), parent and parent.files, encoder.revision],
            [weight.shape for weight in encoder.encoder.parameters()],
            [texts, source.valid, unlabelled_texts, schema and schema.to_dict()],
        ]
    )

    resolver = SlotResolver(schema) if schema else None
    tokenizer = _fit_tokenizer(config, encoder, texts + source.templates, parent)
    if resolver and resolver.matcher.list_names:
        tokenizer = tokenizer.with_marker(ListMarker(resolver.matcher))
    examples, summary = dataset.build_training_examples(texts, tokenizer)
    templates = dataset.build_derivable_examples(source.templates, tokenizer)
    _check_language(examples or templates, config, tokenizer)
    playground_texts = _select_playground_texts(examples + templates)
    if teacher:
        variations = teacher.generate_variations(
            examples + templates, config.variations, Random(config.seed)
        )
        cache_file = storage.join_path(job.checkpoint_directory, fingerprint, "teacher-labels.json")
        new_texts = list(dict.fromkeys([*unlabelled_texts, *variations]))
        examples += dataset.build_derivable_examples(
            label_texts_once(teacher, new_texts, cache_file), tokenizer
        )
        summary["rows"] = len(examples)
    template_pools = schema_data.group_by_root(templates)
    if template_pools:
        summary["template_rows"] = config.template_rows * len(template_pools)

    manifest = Manifest(
        config=config.model_dump(),
        summary=summary,
        **_fit_vocabulary(config, examples + templates, explicit_schema, parent),
        list_names=list(schema.lists if schema else ()),
        encoder=encoder.encoder.get_architecture(),
        encoder_revision=encoder.revision,
        special_token_ids=encoder.special_token_ids,
        tokenization=tokenizer.rules,
        synonyms=build_synonym_tables(
            ((*text, row.synonyms) for text, row in zip(texts, rows, strict=True)),
            add_list_synonyms(parent.synonyms if parent else {}, source.source_schema),
        ),
        examples=playground_texts,
    )
    action_vocabulary = manifest.build_action_vocabulary()
    encoder.encoder.set_lists(manifest.list_names)
    network = build_network(config, action_vocabulary, encoder.encoder)
    if parent_network:
        network.inherit_weights(parent_network)
    holdout = dataset.build_derivable_examples(texts[len(source.train_rows) :], tokenizer)
    return TrainingContext(
        manifest,
        action_vocabulary,
        tokenizer,
        network,
        train=examples[: len(examples) - len(holdout)],
        valid=dataset.build_validation_examples(source.valid, tokenizer),
        holdout=holdout,
        inflation=_estimate_inflation(job, source.train_rows),
        fingerprint=fingerprint,
        resolver=resolver,
        template_pools=template_pools,
        has_real_validation=job.data is not None,
        unlabelled_texts=[] if teacher else unlabelled_texts,
    )


def _read_source(job: TrainingJob) -> _SourceTexts:
    config = job.config
    splits, source_schema = job.data.load_data("train", "valid") if job.data else ([], {})
    schema = combine_schemas(job.schema, source_schema)
    templates = schema_data.sample_template_texts(
        schema or Schema(), config.template_rows, config.seed
    )
    if job.data is None:
        if not schema or not templates:
            raise SrtopError(
                "There is nothing to train on. Add --data, or templates to the schema."
            )
        valid = schema_data.sample_validation_texts(schema, config.seed)
        return _SourceTexts([], [], valid, templates, schema, source_schema)
    train_rows, valid_rows = splits
    if len(valid_rows) > MAX_VALIDATION_ROWS:
        valid_rows = Random(config.seed).sample(valid_rows, MAX_VALIDATION_ROWS)
    is_small = len(valid_rows) < MIN_HOLDOUT_ROWS and not job.teacher
    holdout_rows = valid_rows if is_small and job.data.holds_out_validation() else []
    valid = [(row.text, row.tree) for row in valid_rows]
    return _SourceTexts(train_rows, holdout_rows, valid, templates, schema, source_schema)


def _fit_vocabulary(
    config: TrainingConfig,
    examples: Sequence[TrainingExample],
    schema: Schema | None,
    parent: Manifest | None,
) -> dict[str, Any]:
    """Return the manifest's fields that say which trees the model can build."""
    label_set = dataset.collect_labels(examples).union(parent.labels if parent else ())
    if schema and schema.multiple_commands:
        label_set.add(COMMAND_SEPARATOR)
    labels, max_arity = sorted(label_set), dataset.get_max_arity(examples) + 1
    plain_vocabulary = ActionVocabulary(SYSTEMS[config.system](labels, max_arity))
    trees = [example.tree for example in examples]
    parent_depth = (parent.max_intent_depth or 1) if parent else 1
    return {
        "labels": labels,
        "max_arity": max_arity,
        "action_chunks": dataset.select_common_chunks(plain_vocabulary, examples),
        "rules": sorted({*extract_rules(trees), *(parent.rules if parent else ())}),
        "max_intent_depth": max(parent_depth, *map(get_intent_depth, trees)),
        "allowed_slots": schema_data.list_allowed_slots(schema or Schema(), labels),
    }


@retry_if_replaced
def _load_starting_model(
    job: TrainingJob, teacher: Teacher | None
) -> tuple[PretrainedEncoder, Manifest | None, Network | None]:
    """Return the initial encoder, the manifest of `init` or `teacher`, and `init`'s network."""
    if teacher:
        return teacher.build_student_encoder(job.config), teacher.manifest, None
    if not job.init:
        return load_pretrained_encoder(job.config, job.verbose), None, None
    manifest = read_manifest(job.init)
    for key in sorted(_SETTINGS_FIXED_BY_INIT):
        if (value := getattr(manifest.network, key)) != getattr(job.config, key):
            raise SrtopError(
                f"{job.init} was trained with {key}={value}, which --init cannot change. "
                "Leave that setting out, or train without --init."
            )
    network = load_network(job.init, manifest)
    tokenizer_json = read_model_file(job.init, manifest, TOKENIZER).decode()
    encoder = PretrainedEncoder(
        network.word_encoder, tokenizer_json, manifest.special_token_ids, manifest.encoder_revision
    )
    return encoder, manifest, network


def _fit_tokenizer(
    config: TrainingConfig,
    encoder: PretrainedEncoder,
    texts: Sequence[LabelledText],
    parent: Manifest | None,
) -> SubwordTokenizer:
    """Return a tokenizer whose words have no slot edge of `texts` inside them."""
    # WordPiece and word-level vocabularies split at punctuation themselves, and mark no spaces.
    tokenizer_type = json.loads(encoder.tokenizer_json)["model"]["type"]
    joins_subwords = tokenizer_type not in ("WordPiece", "WordLevel")
    rules = TokenizationRules(
        joins_subwords=parent.tokenization.joins_subwords if parent else joins_subwords,
        names_emoji=True,
        compound_kinds=select_compound_kinds(texts),
    )
    arguments = encoder.tokenizer_json, encoder.special_token_ids, config.fold_case
    tokenizer = SubwordTokenizer(*arguments, rules)
    if word_splits := dataset.find_word_splits(texts, tokenizer):
        return SubwordTokenizer(*arguments, rules.model_copy(update={"word_splits": word_splits}))
    return tokenizer


def _check_language(
    examples: Sequence[TrainingExample], config: TrainingConfig, tokenizer: SubwordTokenizer
) -> None:
    fraction = dataset.compute_unknown_fraction(examples, tokenizer.special_token_ids.unknown)
    if fraction > MAX_UNKNOWN_FRACTION and config.preset != "multilingual":
        logger.warning(
            "Note: %.0f%% of the training words are unknown to the encoder %s. "
            "If the text is not English, train with --preset multilingual.",
            100 * fraction,
            config.encoder,
        )


def _estimate_inflation(job: TrainingJob, rows: Sequence[Example]) -> dict[str, float]:
    """Only a SPIS sample of a single domain has one inflation factor for each label."""
    has_one_domain = len({row.domain for row in rows}) == 1
    spis = job.data.spis if job.data else None
    if job.teacher or not (job.config.prior_weight and spis and has_one_domain):
        return {}
    labels = [[node.label for node in row.tree.walk()] for row in rows]
    if not (inflation := estimate_log_inflation(labels, spis)):
        logger.warning("Note: the rows are not in sampling order, so priors are not corrected.")
    return inflation


def _select_playground_texts(examples: Sequence[TrainingExample], count: int = 6) -> list[str]:
    """Return short utterances with many labels, each with a different root intent."""
    candidates = [example for example in examples if len(example.words) <= 12]
    candidates.sort(key=lambda example: -len(dataset.collect_labels([example])))
    texts_by_root: dict[str, str] = {}
    for words, _, tree in candidates:
        texts_by_root.setdefault(tree.label, "".join(words).strip())
    return list(texts_by_root.values())[:count]
