"""Maps a table's columns to their roles."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from srtop.data.example import check_field_length
from srtop.data.json_files import get_text
from srtop.errors import SrtopError

type TableRow = dict[str, Any]
"""A row's cells by role. The roles are the keys of `DEFAULT_COLUMN_NAMES`."""
type NumberedRows = Iterator[tuple[int, TableRow | SrtopError]]
"""Each row with its line number. A malformed row is replaced by an error."""

DEFAULT_COLUMN_NAMES = {
    "text": ["text", "utterance", "raw_utterance", "utt", "sentence", "query", "phrase", "input"],
    "tree": ["tree", "semantic_parse", "seqlogical", "top", "parse", "logical_form", "target"],
    "domain": ["domain", "scenario"],
    "split": ["split", "partition"],
    "synonyms": ["synonyms"],
    "schema": ["source_schema"],
    "spis": ["published_spis"],
    "sample_indices": ["published_places"],
    "slot_offsets": ["slot_string"],
    "annotated": ["annot_utt"],
    "intent": ["intent", "intent_name", "label_text", "category", "label", "class"],
    "entities": ["entities"],
}
_FLAT_ROLES = ("annotated", "intent", "entities")
TREE_START = re.compile(r"\[IN:", re.IGNORECASE)


class ColumnError(SrtopError):
    """A header lacks a required column."""


class UnrelatedTableError(ColumnError):
    """A table has neither utterances nor labels, so it is probably not meant as examples."""


@dataclass
class Columns:
    """The columns to look for in one table. An explicit name replaces the default names."""

    text: str | None = None
    tree: str | None = None
    """The column of trees, or of intents."""
    labelled: bool = True
    """Whether labels are required, or only utterances."""
    unused: set[str] = field(default_factory=set)
    """The column names encountered so far that have no role."""

    def match_header(self, header: Sequence[str]) -> dict[str, int]:
        """Return each role's index in `header`, ignoring letter case, spaces and punctuation."""
        names = [_normalize_name(name) for name in header]
        explicit_names = {"text": self.text, "tree": self.tree}
        indices: dict[str, int] = {}
        for role, default_names in DEFAULT_COLUMN_NAMES.items():
            if role in _FLAT_ROLES and ("tree" in indices or self.tree):
                continue
            explicit_name = explicit_names.get(role)
            candidates = map(_normalize_name, [explicit_name] if explicit_name else default_names)
            name = next((name for name in candidates if name in names), None)
            if name and (explicit_name or names.index(name) not in indices.values()):
                if names.count(name) > 1:
                    raise SrtopError(f"two columns are named {name!r}; rename or remove one")
                indices[role] = names.index(name)
        unused = {name for index, name in enumerate(header) if index not in indices.values()} - {""}
        has_text = "text" in indices or "annotated" in indices
        if self.labelled and "tree" not in indices and not (has_text and "intent" in indices):
            is_related = has_text or ("intent" in indices and "intent" in names)
            error_type = ColumnError if is_related else UnrelatedTableError
            role = "text" if "intent" in indices else "tree"
            raise error_type(_describe_missing_column(role, explicit_names[role], header))
        if "text" not in indices and (unused or self.text or not self.labelled):
            raise ColumnError(_describe_missing_column("text", self.text, header))
        self.unused |= unused
        return indices


def get_text_cell(row: TableRow, role: str) -> str:
    """Return the cell of `row` that has `role`, which must be a string within the length limit."""
    return check_field_length(role, get_text(row, role))


def has_text_column(header: Iterable[str]) -> bool:
    """Return whether `header` has a default name of the utterance or of the tree."""
    names = map(_normalize_name, DEFAULT_COLUMN_NAMES["text"] + DEFAULT_COLUMN_NAMES["tree"])
    return not set(names).isdisjoint(map(_normalize_name, header))


def _describe_missing_column(role: str, explicit_name: str | None, header: Sequence[str]) -> str:
    names = ", ".join(repr(name[:30]) for name in header[:12])
    default_name = "'tree' or 'intent'" if role == "tree" else repr(role)
    return (
        f"there is no {explicit_name or role!r} column among {names}; "
        f"select one with --{role}-column, or name it {default_name} in a header"
    )


def _normalize_name(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold() or name.strip()
