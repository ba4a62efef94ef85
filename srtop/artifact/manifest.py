"""`model.json`: a model's settings, its vocabularies and the checksums of its other files.

The field names and the file names in this module are stored. Changing one takes a new
`FORMAT_VERSION` and a migration.
"""

from pathlib import PurePosixPath
from typing import Annotated, Any

from pydantic import BaseModel, Field

from srtop.config import NetworkConfig
from srtop.tokenization import SpecialTokenIds, SubwordTokenizer, TokenizationRules
from srtop.transitions import SYSTEMS
from srtop.transitions.derivation import ActionVocabulary
from srtop.transitions.grammar import COMMAND_SEPARATOR, Grammar, Rule

FORMAT_VERSION = 2
MANIFEST = "model.json"

TOKENIZER = "tokenizer.json"
WEIGHTS = "weights.safetensors"
ENCODER_GRAPH = "encoder.onnx"
DECODER_GRAPH = "decoder.onnx"
STEP_GRAPH = "decoder_step.onnx"
FAMILIARITY_GRAPH = "familiarity.onnx"
CALIBRATION = "calibration.safetensors"
SCHEMA = "schema.json"


class Manifest(BaseModel):
    """The content of `model.json`. An older format's fields are migrated to these when read."""

    format_version: int = FORMAT_VERSION
    """The format that the model's files are stored in."""
    config: dict[str, Any]
    """Every setting that the model was trained with."""
    summary: dict[str, Any] = {}
    """The training run's row counts, duration and validation score."""
    labels: list[str]
    max_arity: int
    """One more than the largest number of children of a training node."""
    action_chunks: list[list[int]]
    """The draft head's classes, as action ids."""
    rules: list[Rule]
    """Each label with the children that it had in training."""
    max_intent_depth: int | None
    """The deepest nesting of intents in training. None leaves the nesting of parses unlimited."""
    allowed_slots: dict[str, list[str]] = {}
    """The slot labels of each intent label. It is empty unless the schema denies a slot."""
    list_names: list[str] = []
    """The schema's lists, in the order of their mark ids."""
    encoder: dict[str, Any]
    """The pretrained encoder's architecture."""
    encoder_revision: str | None = None
    """The pretrained encoder's commit on the model hub. None for a local directory."""
    special_token_ids: SpecialTokenIds
    tokenization: TokenizationRules
    synonyms: dict[str, dict[str, str | bool | int | float]] = {}
    """Values by slot label and normalized slot text. See `srtop.synonyms`."""
    examples: list[str] = []
    """A few training utterances, for the playground."""
    holdout_results: list[dict[str, Any]] = []
    """If a small hold-out was trained on last: its results from before that, for evaluation."""
    fallback_uses_parse: bool = True
    """Whether familiarity depends on the root's confidence and on short answers too."""
    may_overflow: bool = False
    """Whether the int8 weights can overflow the 16-bit accumulator of the AVX2 kernel."""
    files: dict[str, Annotated[str, Field(pattern=r"^[0-9a-f]{8}$")]] = {}
    """The CRC-32 of each file, by name."""

    @property
    def network(self) -> NetworkConfig:
        return NetworkConfig.model_validate(self.config)

    def build_action_vocabulary(self) -> ActionVocabulary:
        system = SYSTEMS[self.network.system](self.labels, self.max_arity)
        return ActionVocabulary(system, self.action_chunks)

    def build_grammar(self, splits_commands: bool = True) -> Grammar:
        """Return the grammar. It allows a separator if the model has one, and `splits_commands`."""
        return Grammar(
            self.rules,
            self.network.unseen_rule_penalty,
            self.max_intent_depth,
            self.allowed_slots,
            splits_commands and COMMAND_SEPARATOR in self.labels,
        )

    def build_tokenizer(self, tokenizer_json: str) -> SubwordTokenizer:
        return SubwordTokenizer(
            tokenizer_json, self.special_token_ids, self.network.fold_case, self.tokenization
        )

    def get_stored_name(self, name: str) -> str:
        """Return the file name that `name` is stored under, which includes its checksum."""
        path = PurePosixPath(name)
        return f"{path.stem}-{self.files[name]}{path.suffix}"
