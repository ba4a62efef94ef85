"""The labelled utterance that every reader yields."""

from dataclasses import dataclass
from typing import Any, Literal

from srtop.errors import TreeError
from srtop.synonyms import SlotValue
from srtop.text import locate_tokens
from srtop.tree import Node, read_top, to_character_spans

Split = Literal["train", "valid", "test"]

MAX_FIELD_CHARACTERS = 100_000


@dataclass(frozen=True, slots=True)
class Example:
    text: str
    """The raw utterance."""
    top: str
    """Its tree in the TOP notation, with the source's own tokens as leaves."""
    domain: str = ""
    split: Split = "train"
    synonyms: tuple[tuple[str, SlotValue], ...] = ()
    """Pairs of a slot's text and its canonical value."""

    @property
    def tree(self) -> Node:
        """The labels as spans over the characters of `text`."""
        tokens, tree = read_top(self.top)
        return to_character_spans(tree, locate_tokens(tokens, self.text))

    @property
    def is_unsupported(self) -> bool:
        """Whether the tree has an `IN:UNSUPPORTED...` intent at any depth."""
        return "[IN:UNSUPPORTED" in self.top

    def to_dict(self) -> dict[str, Any]:
        """Return the example as a row of a dataset or of an export."""
        row = {"text": self.text, "tree": self.top, "domain": self.domain, "split": self.split}
        return {**row, "synonyms": self.synonyms} if self.synonyms else row


def normalize_text(text: str) -> str:
    """Return the key that duplicates of `text` have in common: case-folded, without whitespace."""
    return "".join(text.casefold().split())


def check_field_length(name: str, value: str) -> str:
    """Return `value`, or raise an error about the field `name` if it is too long."""
    if len(value) > MAX_FIELD_CHARACTERS:
        raise TreeError(
            f"the {name} has {len(value):,} characters, "
            f"which exceeds the limit of {MAX_FIELD_CHARACTERS:,}"
        )
    return value
