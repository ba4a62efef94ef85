"""The YAML loader for all user files, with limits on size, nesting depth and alias expansion."""

from collections.abc import Generator
from contextlib import contextmanager
from typing import Any

import yaml

from srtop import storage
from srtop.errors import SrtopError

MAX_SETTINGS_BYTES = 1 << 20
MAX_NESTING_DEPTH = 64
MAX_NODES = 2_000_000
MAX_ALIASED_NODES = 20_000
MAX_ALIASED_CHARACTERS = 1_000_000


def load_yaml(location: storage.Location, max_bytes: int = MAX_SETTINGS_BYTES) -> Any:
    """Read a YAML file into Python values, as `yaml.safe_load` does.

    Args:
        location: A path or an S3 URI.
        max_bytes: The size above which the file is refused.

    Raises:
        SrtopError: The file is not valid YAML, or exceeds a limit.
    """
    with storage.open_local_copy(location) as path, path.open("rb") as file:
        content = file.read(max_bytes + 1)
    if len(content) > max_bytes:
        raise SrtopError(
            f"{location} exceeds the limit of {max_bytes:,} bytes for this kind of YAML file. "
            "Check the path."
        )
    with _translate_errors(location):
        return yaml.load(content, _LimitedLoader)


def compose_yaml(text: str, location: storage.Location) -> yaml.Node | None:
    """Parse YAML into nodes, which have line numbers and keep `no` or `007` as text.

    Args:
        text: The file's content, whose size the caller has limited.
        location: The file's name in error messages.
    """
    with _translate_errors(location):
        root: yaml.Node | None = yaml.compose(text, _LimitedLoader)
    return root


def compose_yaml_documents(text: str, location: storage.Location) -> list[yaml.Node]:
    """Do what `compose_yaml` does, for a file with any number of documents."""
    with _translate_errors(location):
        return list(yaml.compose_all(text, _LimitedLoader))


class _RefusedYamlError(yaml.MarkedYAMLError):
    """The YAML is syntactically valid, but exceeds a limit or is not Unicode text."""


class _LimitedLoader(yaml.SafeLoader):
    """Measures the document as if its aliases were expanded, without expanding them."""

    _depth = _node_count = _character_count = 0
    _aliased_node_count = _aliased_character_count = 0

    def __init__(self, stream: str | bytes) -> None:
        super().__init__(stream)
        self._anchor_sizes: dict[str, tuple[int, int]] = {}

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        event = self.peek_event()  # type: ignore[no-untyped-call]
        if isinstance(event, yaml.AliasEvent):
            node = super().compose_node(parent, index)
            self._count_alias(event)
            return node
        first_node, first_character = self._node_count, self._character_count
        self._node_count += 1
        self._depth += 1
        if self._depth > MAX_NESTING_DEPTH:
            raise _refuse(event, f"the YAML is nested more than {MAX_NESTING_DEPTH} levels deep")
        if self._node_count > MAX_NODES:
            raise _refuse(event, f"the YAML has more than {MAX_NODES:,} nodes; split the file")
        if isinstance(event, yaml.ScalarEvent):
            event.value = _join_surrogate_pairs(event)
            self._character_count += len(event.value)
        node = super().compose_node(parent, index)
        self._depth -= 1
        if event.anchor:
            size = self._node_count - first_node, self._character_count - first_character
            self._anchor_sizes[event.anchor] = size
        return node

    def _count_alias(self, event: yaml.AliasEvent) -> None:
        if event.anchor not in self._anchor_sizes:
            raise _refuse(event, f"the alias *{event.anchor} is inside its own anchor; remove it")
        node_count, character_count = self._anchor_sizes[event.anchor]
        self._node_count += node_count
        self._character_count += character_count
        self._aliased_node_count += node_count
        self._aliased_character_count += character_count
        if (
            self._aliased_node_count > MAX_ALIASED_NODES
            or self._aliased_character_count > MAX_ALIASED_CHARACTERS
        ):
            raise _refuse(
                event,
                f"the YAML aliases expand past the limit of {MAX_ALIASED_NODES:,} nodes or "
                f"{MAX_ALIASED_CHARACTERS:,} characters; use fewer aliases",
            )


def _join_surrogate_pairs(event: yaml.ScalarEvent) -> str:
    """PyYAML decodes the two JSON-style escapes of an emoji into two separate surrogates."""
    try:
        return event.value.encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeDecodeError:
        raise _refuse(event, r"a \ud800 to \udfff escape lacks its surrogate pair") from None


def _refuse(event: yaml.Event, message: str) -> _RefusedYamlError:
    return _RefusedYamlError(problem=message, problem_mark=event.start_mark)  # type: ignore[arg-type]


@contextmanager
def _translate_errors(location: storage.Location) -> Generator[None]:
    try:
        yield
    except yaml.MarkedYAMLError as error:
        line_number = error.problem_mark.line + 1 if error.problem_mark else 1
        prefix = "" if isinstance(error, _RefusedYamlError) else "not valid YAML: "
        raise SrtopError(f"{location}:{line_number}: {prefix}{error.problem}") from None
    except (yaml.YAMLError, ValueError, OverflowError) as error:  # Such as the date 2024-13-01.
        raise SrtopError(f"{location}: not valid YAML: {error}") from None
