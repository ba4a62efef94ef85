"""Rasa's training data in YAML: the `nlu` section of any of a project's files."""

from collections.abc import Iterator

import yaml

from srtop.data.file_names import SourceFile
from srtop.data.readers.rasa.entries import KINDS, RasaEntry, read_rasa_text
from srtop.data.readers.rasa.project import RasaProject
from srtop.data.reading import ReadDiagnostics
from srtop.errors import SrtopError
from srtop.yaml_loader import compose_yaml

_DIALOGUE_SECTIONS = {"stories", "rules"}


class YamlFileReader:
    def __init__(self, file: SourceFile, diagnostics: ReadDiagnostics) -> None:
        self._file, self._location, self._diagnostics = file, file.location, diagnostics

    def read_entries(self, project: RasaProject) -> Iterator[RasaEntry]:
        """Yield the file's entries, and pass a configuration or a domain to `project`."""
        text = read_rasa_text(self._location)
        if (root := compose_yaml(text, self._location)) is None:
            return
        sections = self._get_unique_fields(root)
        if "url" in _get_fields(sections.get("nlu")):  # The NLU server in endpoints.yml.
            del sections["nlu"]
        used_names = project.read_sections(self._file, sections) | sections.keys() & {"nlu"}
        self._report_unused_sections(sections, used_names)
        for item in self._get_items(sections["nlu"]) if "nlu" in sections else ():
            fields = self._get_unique_fields(item)
            kind = next((key for key in KINDS if key in fields), "")
            if kind and isinstance(fields[kind], yaml.ScalarNode) and "examples" in fields:
                self._warn_about_metadata(fields)
                name, examples = fields[kind].value, list(self._read_examples(fields["examples"]))
                if not examples:
                    message = f"the Rasa {kind} {name!r} has no examples"
                    self._diagnostics.add_warning(message, self._location, _get_line_number(item))
                yield from (RasaEntry(kind, name, *example) for example in examples)
            else:
                self._add_error(item, "expected `intent: NAME` and its `examples:`")

    def _report_unused_sections(self, sections: dict[str, yaml.Node], used_names: set[str]) -> None:
        if not used_names:
            self._diagnostics.unread_files.append(self._location)
        if not used_names and _DIALOGUE_SECTIONS.isdisjoint(sections):
            message = f"{self._file.name} has no NLU examples, and is not used"
            self._diagnostics.add_warning(message, self._location)
            return
        for name, node in sections.items():
            if name != "version" and name not in used_names:
                message = f"the Rasa section {name!r} is not used"
                self._diagnostics.add_warning(message, self._location, _get_line_number(node))

    def _read_examples(self, node: yaml.Node) -> Iterator[tuple[int, str]]:
        """Yield line numbers and texts, from a block of `- text` lines or from a list."""
        if isinstance(node, yaml.ScalarNode):
            yield from self._read_example_block(node)
            return
        for item in self._get_items(node):
            self._warn_about_metadata(fields := _get_fields(item))
            if isinstance(text := fields.get("text", item), yaml.ScalarNode):
                yield _get_line_number(text), text.value.strip()
            else:
                self._add_error(item, "this example is not text; write `examples: |` above")

    def _read_example_block(self, node: yaml.ScalarNode) -> Iterator[tuple[int, str]]:
        text = node.value.strip()
        # Any style but `|` folds adjacent lines into one, which would merge their examples.
        spans_lines = node.end_mark.line > node.start_mark.line
        is_folded = node.style != "|" and "\n" not in text and spans_lines and " - " in text
        if is_folded or (node.style != "|" and text and not text.startswith(("-", "#"))):
            self._add_error(node, "write `examples: |` and then one `- text` per line")
            return
        first_line_number = _get_line_number(node) + (node.style in ("|", ">"))
        for line_number, line in enumerate(
            map(str.strip, node.value.split("\n")), first_line_number
        ):
            if line.startswith("-"):
                yield line_number, line[1:].strip()
            elif line and not line.startswith("#"):
                cause = "an example must begin with `- `"
                self._diagnostics.add_error(self._location, line_number, cause)

    def _get_unique_fields(self, node: yaml.Node | None) -> dict[str, yaml.Node]:
        fields = _get_fields(node)
        if isinstance(node, yaml.MappingNode) and len(fields) < len(node.value):
            raise SrtopError(
                f"{self._location}:{_get_line_number(node)}: a key is repeated or is not text; "
                "is a `- ` missing?"
            )
        return fields

    def _get_items(self, node: yaml.Node) -> list[yaml.Node]:
        if isinstance(node, yaml.SequenceNode):
            return list(node.value)
        if node.value:
            self._add_error(node, "expected a list, each item beginning with `- `")
        return []

    def _warn_about_metadata(self, fields: dict[str, yaml.Node]) -> None:
        if "metadata" in fields:
            line_number = _get_line_number(fields["metadata"])
            self._diagnostics.add_warning("Rasa metadata is not used", self._location, line_number)

    def _add_error(self, node: yaml.Node, cause: str) -> None:
        self._diagnostics.add_error(self._location, _get_line_number(node), cause)


def _get_fields(node: yaml.Node | None) -> dict[str, yaml.Node]:
    pairs = node.value if isinstance(node, yaml.MappingNode) else ()
    return {key.value.lower(): value for key, value in pairs if isinstance(key, yaml.ScalarNode)}


def _get_line_number(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1
