"""Network, training and decoding settings. This module does not import torch."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple, Self

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from srtop.errors import SrtopError
from srtop.presets import PRESETS
from srtop.storage import Location
from srtop.transitions import SystemName
from srtop.yaml_loader import load_yaml


class NetworkConfig(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    network: Literal["stack-transformer", "rnng"] = "stack-transformer"
    """The 2024 paper's network, or the 2018 paper's."""
    system: SystemName = "in-order"
    """The transition system."""
    encoder: str = "sentence-transformers/all-MiniLM-L6-v2"
    """A Hugging Face encoder with a fast tokenizer: its name or its directory."""
    fine_tune: bool = True
    """Train the encoder. If not, words are the mean of its frozen layers."""
    fold_case: bool = True
    """Ignore letter case, so that typed and transcribed text parse alike."""
    width: int = Field(128, ge=8, multiple_of=2)
    """The size of a word's and a step's vector."""
    heads: int = Field(4, ge=2)
    """Attention heads. One sees only the stack and one only the buffer."""
    feed_forward: int = Field(256, ge=1)
    """The inner size of a Transformer layer."""
    encoder_layers: int = Field(0, ge=0)
    """Transformer layers on top of the pretrained encoder."""
    decoder_layers: int = Field(1, ge=1)
    """Stack-Transformer layers, or the layers of each of the RNNG's LSTMs."""
    state_inputs: bool = True
    """Give each step the word vectors that its state points at, and the open label."""
    span_scores: bool = True
    """In bottom-up, score each REDUCE by the word at which its constituent would start."""
    draft: bool = True
    """Train a head that drafts whole derivations, for the decoder to verify."""
    dropout: float = Field(0.1, ge=0, lt=1)
    """Dropout outside the pretrained encoder."""
    beam: int = Field(1, ge=1)
    """The beam width that the model parses with by default; 1 is greedy."""
    unseen_rule_penalty: float = Field(0.0, ge=0)
    """In a beam, the log-probability that a node loses if its rule is not in training."""
    glove: str | None = None
    """A file of GloVe vectors for the RNNG. Without one it takes `encoder`'s word embeddings."""
    stack_lstm: bool = True
    """Whether the RNNG reads its stack."""
    buffer_lstm: bool = True
    """Whether the RNNG reads its buffer."""
    action_lstm: bool = True
    """Whether the RNNG reads its earlier actions."""

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        if self.network == "rnng":
            if self.system != "top-down" or self.draft:
                raise ValueError("the RNNG needs system=top-down and draft=false")
            if not (self.stack_lstm or self.buffer_lstm or self.action_lstm):
                raise ValueError("the RNNG needs at least one of its three LSTMs")
        elif self.glove:
            raise ValueError("only the RNNG takes GloVe vectors")
        elif self.width % self.heads:
            raise ValueError("width must be a multiple of heads")
        return self


class TrainingConfig(NetworkConfig):
    model_config = ConfigDict(extra="forbid")

    preset: str = "fast"
    """The preset that the other settings start from."""
    seed: int = Field(0, ge=0, lt=2**32)
    """Decides the initial weights, the data's order, augmentation and dropout."""
    epochs: int | None = Field(None, ge=1)
    """Passes over the data. The default decreases as the number of rows grows."""
    least_epochs: int = Field(3, ge=1)
    """The lower bound of the default `epochs`."""
    polish_epochs: int = Field(0, ge=0)
    """Epochs of a second phase, which continues at half the learning rates with R-Drop."""
    self_training_rounds: int = Field(3, ge=1)
    """With unlabelled text and no teacher, how often the model labels it and trains on it."""
    self_training_epochs: int = Field(1, ge=1)
    """The epochs of each of those rounds."""
    pseudo_label_fraction: float = Field(0.8, gt=0, le=1)
    """The fraction of each intent's parses that a round trains on: the most confident."""
    batch_size: int | None = Field(None, ge=1)
    """Utterances per step, over all workers. By default 16, 32 or 64, by the data's size."""
    batch_tokens: int | None = Field(None, ge=1)
    """Actions per step, padding included. If set, it replaces `batch_size`."""
    encoder_rate: float = Field(2e-4, gt=0)
    """The peak learning rate of the pretrained encoder."""
    decoder_rate: float = Field(2e-3, gt=0)
    """The peak learning rate of everything else."""
    layer_decay: float = Field(1.0, gt=0, le=1)
    """Each of the encoder's layers learns at this fraction of the rate of the one above it."""
    schedule: Literal["linear", "inverse-sqrt"] = "linear"
    """How the learning rate decays after the warm-up."""
    warmup_steps: int | None = Field(None, ge=1)
    """Steps over which the learning rate increases. By default a tenth of all."""
    weight_decay: float = Field(0.01, ge=0)
    """AdamW's decay, on matrices only."""
    clip_norm: float | None = Field(5.0, gt=0)
    """The maximum norm of a step's gradient."""
    label_smoothing: float = Field(0.0, ge=0, lt=1)
    """The fraction of each target that is spread over the legal actions."""
    draft_weight: float = Field(0.5, gt=0)
    """The weight of the draft head's loss beside the decoder's."""
    swap_rate: float = Field(0.3, ge=0, le=1)
    """The fraction of slots that get another's subtree in each epoch."""
    unpunctuated_rate: float = Field(0.7, ge=0, le=1)
    """The fraction of rows that lose their final punctuation in each epoch."""
    lowercased_rate: float = Field(0.0, ge=0, le=1)
    """The fraction of rows that lose their capitals in each epoch."""
    typo_rate: float = Field(0.4, ge=0, le=1)
    """The fraction of rows that get a typing error in each epoch."""
    noise_rate: float = Field(0.5, ge=0, le=1)
    """The fraction of rows that get fillers, punctuation, politeness or emoji in each epoch."""
    fragment_rate: float = Field(0.04, ge=0, le=1)
    """The fraction of rows that are cut to one slot, or to start at a slot, in each epoch."""
    template_rows: int = Field(30, ge=0)
    """With a schema, the rows that each intent gets from its templates in each epoch."""
    hidden_rate: float = Field(0.1, ge=0, lt=1)
    """The fraction of tokens that are replaced by the unknown token, for a fine-tuned encoder."""
    consistency: float = Field(0.0, ge=0)
    """If set, each row runs twice, and the runs' disagreement counts with this weight (R-Drop)."""
    prior_weight: float = Field(1.0, ge=0)
    """How strongly to correct for the labels that SPIS sampling inflates."""
    average_best: int | None = Field(None, ge=1)
    """The model is the mean of this many epochs, the best on validation data. By default 1 to 3."""
    mixed_precision: bool = True
    """Compute in bf16 where the device does so natively, and else a wide encoder in int8."""
    int8_graphs: bool = True
    """Export the int8 graphs for a CPU. Without them, the model parses in torch."""
    student_layers: int = Field(2, ge=1)
    """In distillation, the layers of the student's encoder."""
    student_width: int = Field(128, ge=8)
    """In distillation, the size of a vector in the student's encoder."""
    variations: int = Field(150_000, ge=0)
    """In distillation, the number of generated utterances that the teacher labels."""

    def get_epoch_count(self, row_count: int) -> int:
        """Return the number of epochs of the first phase, for `row_count` training rows.

        >>> [TrainingConfig(least_epochs=8).get_epoch_count(n) for n in (20, 176, 4800, 28_000)]
        [40, 33, 10, 8]
        """
        return self.epochs or max(min(round(200 / row_count**0.35), 40), self.least_epochs)

    def get_phases(
        self, row_count: int, has_small_holdout: bool = False, has_unlabelled: bool = False
    ) -> list[TrainingPhase]:
        """Return the phases of training on `row_count` rows.

        With `has_small_holdout`, no epoch is chosen on the held-out rows, and a last phase trains
        on them too. With `has_unlabelled`, each round of self-training is a phase.

        >>> config = TrainingConfig(epochs=6, polish_epochs=2)
        >>> [phase.epochs for phase in config.get_phases(45, has_small_holdout=True)]
        [range(1, 7), range(7, 9), range(9, 11)]
        """
        ranks_epochs = not has_small_holdout
        phases = [TrainingPhase(self, range(1, self.get_epoch_count(row_count) + 1), ranks_epochs)]

        def add_phase(epoch_count: int, consistency: float, **flags: bool) -> None:
            rates = {key: getattr(self, key) / 2 for key in ("encoder_rate", "decoder_rate")}
            start = phases[-1].epochs.stop
            epochs = range(start, start + epoch_count)
            config = self.model_copy(update=rates | {"consistency": consistency})
            phases.append(TrainingPhase(config, epochs, ranks_epochs, **flags))

        if self.polish_epochs:
            add_phase(self.polish_epochs, self.consistency or 1.0)
        for _ in range(self.self_training_rounds if has_unlabelled else 0):
            add_phase(self.self_training_epochs, self.consistency, includes_unlabelled=True)
        if has_small_holdout:
            add_phase(max(len(phases[0].epochs) // 3, 1), self.consistency, includes_holdout=True)
        return phases

    def get_averaged_epoch_count(self, epoch_count: int) -> int:
        """Return how many epochs to average. A short run's early epochs would lower the accuracy.

        >>> [TrainingConfig().get_averaged_epoch_count(epochs) for epochs in (1, 3, 6, 10, 40)]
        [1, 1, 2, 3, 3]
        """
        return self.average_best or min(max(epoch_count // 3, 1), 3)

    def get_batch_size(self, row_count: int) -> int:
        return self.batch_size or (16 if row_count < 1000 else 32 if row_count < 20_000 else 64)

    def to_yaml(self) -> str:
        return yaml.safe_dump(self.model_dump(), sort_keys=False)


class TrainingPhase(NamedTuple):
    """Consecutive epochs with their own optimizer and learning-rate schedule."""

    config: TrainingConfig
    epochs: range
    """Their numbers in the whole run."""
    ranks_epochs: bool = True
    """Whether the averaged epochs are the best on validation data, and not simply the last."""
    includes_holdout: bool = False
    """Whether the validation rows are trained on, so that they cannot be scored."""
    includes_unlabelled: bool = False
    """Whether the network labels the unlabelled text before the phase, and then trains on it."""


def load_config(
    file: Location | None = None,
    overrides: Mapping[str, Any] | None = None,
    inherited: Mapping[str, Any] | None = None,
) -> TrainingConfig:
    """Merge the settings over their preset, and validate them.

    Args:
        file: A YAML file of settings. It overrides `inherited`.
        overrides: Settings that override all others.
        inherited: The settings of the model that training starts from.
    """
    settings = {**(inherited or {}), **(read_settings(file) if file else {}), **(overrides or {})}
    preset = str(settings.get("preset", "fast"))
    if preset not in PRESETS:
        raise SrtopError(f"There is no preset {preset!r}. Choose from: {', '.join(PRESETS)}.")
    try:
        return TrainingConfig.model_validate(PRESETS[preset] | settings)
    except ValidationError as error:
        raise SrtopError("\n".join(map(_format_error, error.errors()))) from None


def read_settings(file: Location) -> dict[str, Any]:
    settings = load_yaml(file) or {}
    if not isinstance(settings, dict):
        raise SrtopError(f"{file} must hold lines of `key: value`, such as `epochs: 3`.")
    return settings


def parse_settings(pairs: Iterable[str], **flags: object) -> dict[str, Any]:
    """Read `--set` options. `flags` are settings with an option of their own, None if not given.

    Values stay text, which `TrainingConfig` converts, except for `null`.

    >>> parse_settings(["epochs=3", "clip_norm=null"])
    {'epochs': '3', 'clip_norm': None}
    """
    settings: dict[str, Any] = {}
    for pair in pairs:
        key, equals, value = map(str.strip, pair.partition("="))
        if not equals:
            raise SrtopError(f"--set takes KEY=VALUE, such as epochs=3, not {pair!r}.")
        if key not in TrainingConfig.model_fields:
            raise SrtopError(_format_unknown_key(key))
        settings[key] = None if value == "null" else value
    return settings | {key: value for key, value in flags.items() if value is not None}


def _format_error(error: Mapping[str, Any]) -> str:
    if not error["loc"]:
        return f"The settings conflict: {error['ctx']['error']}."
    key = str(error["loc"][0])
    if key in TrainingConfig.model_fields:
        return f"{key} cannot be {error['input']!r}. {error['msg']}."
    return _format_unknown_key(key)


def _format_unknown_key(key: str) -> str:
    if matches := difflib.get_close_matches(key, TrainingConfig.model_fields, n=1):
        return f"There is no setting {key!r}. Did you mean {matches[0]!r}?"
    return (
        f"There is no setting {key!r}. The settings are: {', '.join(TrainingConfig.model_fields)}."
    )
