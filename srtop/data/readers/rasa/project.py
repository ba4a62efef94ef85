"""The files of a Rasa project beside its training data: the configuration and the domain."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

import yaml

from srtop.data.file_names import SourceFile
from srtop.data.reading import ReadDiagnostics
from srtop.errors import SrtopError
from srtop.schema.rasa_settings import DIMENSIONS
from srtop.schema.reference_time import localize_now

type Sections = Mapping[str, yaml.Node]

CONFIG_SECTIONS = {
    "recipe",
    "language",
    "pipeline",
    "policies",
    "assistant_id",
    "importers",
    "imports",
}
DOMAIN_SECTIONS = {"intents", "entities", "slots", "forms", "actions", "session_config", "config"}

_CONFIG_NAMES = ("config.yml", "config.yaml")
_DEFAULT_FALLBACK = {"threshold": 0.3, "ambiguity_threshold": 0.1}
_REPLACED_COMPONENT = re.compile(
    r".*(Tokenizer|Featurizer|NLP|IntentClassifier)|DIETClassifier|LogisticRegressionClassifier"
    r"|ResponseSelector|EntitySynonymMapper|(CRF|Mitie)EntityExtractor"
)
_JSON_SCALAR = re.compile(r"true|false|null|-?(0|[1-9][0-9]{0,15})(\.[0-9]+)?")


class RasaProject:
    """Collects the schema's `rasa` section from a source's YAML files.

    Args:
        files: All of the source's Rasa files.
        diagnostics: Receives the warnings.
    """

    def __init__(self, files: Sequence[SourceFile], diagnostics: ReadDiagnostics) -> None:
        self.settings: dict[str, Any] = {}
        """In the JSON form of `RasaSettings`."""
        self.extracted_kinds: set[str] = set()
        """`lookup` and `regex`, if a `RegexEntityExtractor` uses them."""
        self._diagnostics = diagnostics
        paths = [PurePosixPath(file.name) for file in files]
        config_paths = (path for path in paths if path.name in _CONFIG_NAMES)
        self._config_path = min(config_paths, key=lambda path: len(path.parts), default=None)
        root = self._config_path and self._config_path.parent
        has_data_directory = root and any(path.is_relative_to(root / "data") for path in paths)
        self._root = root if has_data_directory else None
        self._imports: list[str] = []

    def is_config(self, file: SourceFile) -> bool:
        return PurePosixPath(file.name) == self._config_path

    def is_foreign(self, file: SourceFile) -> bool:
        """Whether `file` is in a directory that Rasa does not read, such as `train_test_split`."""
        path = PurePosixPath(file.name)
        if not self._root or not path.is_relative_to(self._root):
            return False
        first, *rest = (path := path.relative_to(self._root)).parts
        is_imported = any(map(path.is_relative_to, self._imports))
        return bool(rest) and not is_imported and not first.startswith(("data", "test", "domain"))

    def read_sections(self, file: SourceFile, sections: Sections) -> set[str]:
        """Read what `file` has of a configuration or a domain. Return the sections that covers."""
        names = set()
        if CONFIG_SECTIONS & sections.keys() and self.is_config(file):
            config = {name: _convert_node(node) for name, node in sections.items()}
            self._read_pipeline(config, file.location)
            if isinstance(node := sections.get("imports"), yaml.SequenceNode):
                self._imports += _list_names(node)
            names |= CONFIG_SECTIONS
        for key in ("intents", "entities"):
            if isinstance(node := sections.get(key), yaml.SequenceNode):
                self.settings.setdefault(key, []).extend(_list_names(node))
                names |= DOMAIN_SECTIONS
        if isinstance(node := sections.get("responses"), yaml.MappingNode):
            for name, variations in _convert_node(node).items():
                if "/" in name and isinstance(variations, list):
                    responses = self.settings.setdefault("responses", {})
                    responses[name.removeprefix("utter_")] = variations
            names |= {"responses", *DOMAIN_SECTIONS}
        return names & sections.keys()

    def _read_pipeline(self, config: dict[str, Any], location: str) -> None:
        pipeline = config.get("pipeline")
        if pipeline is None:  # Rasa fills in its default pipeline.
            pipeline = [{"name": "FallbackClassifier"}]
        self.settings["fallback_threshold"] = 0
        for component in pipeline if isinstance(pipeline, list) else ():
            try:
                if not isinstance(component, dict):
                    raise SrtopError("write each component of the pipeline as `- name: NAME`")
                self._read_component(component, str(config.get("language") or "en"), location)
            except SrtopError as error:
                raise SrtopError(f"{location}: {error}") from None

    def _read_component(self, component: dict[str, Any], language: str, location: str) -> None:
        match name := str(component.get("name")).rpartition(".")[2]:
            case "FallbackClassifier":
                options = _DEFAULT_FALLBACK | component
                self.settings["fallback_threshold"] = _read_threshold(options, "threshold")
                ambiguity = _read_threshold(options, "ambiguity_threshold")
                self.settings["ambiguity_threshold"] = ambiguity
            case "DucklingEntityExtractor" | "DucklingHTTPExtractor":
                self._read_duckling(component, str(component.get("locale") or language), location)
            case "RegexEntityExtractor":
                self.settings["case_sensitive"] = bool(component.get("case_sensitive"))
                keys = {"lookup": "use_lookup_tables", "regex": "use_regexes"}
                self.extracted_kinds |= {kind for kind in keys if component.get(keys[kind], True)}
            case _ if not _REPLACED_COMPONENT.fullmatch(name):
                message = f"the Rasa component {name!r:.80} has no replacement, so it is not run"
                self._diagnostics.add_warning(message, location)

    def _read_duckling(self, component: dict[str, Any], locale: str, location: str) -> None:
        dimensions = component.get("dimensions") or list(DIMENSIONS)
        for dimension in dimensions if isinstance(dimensions, list) else [dimensions]:
            if dimension in DIMENSIONS:
                self.settings.setdefault("dimensions", []).append(dimension)
            else:
                message = f"Duckling's dimension {dimension!r:.80} is not extracted"
                self._diagnostics.add_warning(message, location)
        if timezone := component.get("timezone"):
            localize_now(timezone=str(timezone))
            self.settings["timezone"] = str(timezone)
        if not locale.lower().startswith("en"):
            message = f"Duckling's dimensions are read as English, not as {locale!r:.20}"
            self._diagnostics.add_warning(message, location)


def _read_threshold(options: Mapping[str, Any], key: str) -> float:
    try:
        if 0 <= (threshold := float(options[key])) < float("inf"):
            return threshold
    except TypeError, ValueError:
        pass
    raise SrtopError(f"the FallbackClassifier's {key} is {options[key]!r:.40}; write a number")


def _list_names(node: yaml.SequenceNode) -> Iterator[str]:
    """An intent or an entity is a name, or a mapping from its name to its options."""
    for item in node.value:
        name = item.value[0][0] if isinstance(item, yaml.MappingNode) and item.value else item
        if isinstance(name, yaml.ScalarNode):
            yield name.value


def _convert_node(node: yaml.Node) -> Any:
    """Return a JSON value. Rasa reads YAML 1.2, in which `no` and `on` are text."""
    if isinstance(node, yaml.SequenceNode):
        return [_convert_node(item) for item in node.value]
    if isinstance(node, yaml.MappingNode):
        return {str(key.value): _convert_node(value) for key, value in node.value}
    if node.tag.endswith(":null"):
        return None
    is_literal = not node.tag.endswith(":str") and _JSON_SCALAR.fullmatch(node.value.lower())
    return json.loads(node.value.lower()) if is_literal else node.value
