"""What a parse returns: the same object in Python, on the command line and over HTTP."""

from dataclasses import dataclass, field
from typing import Any

from srtop.schema.calls import Call, ResolvedValue
from srtop.tree import INTENT, SLOT, Node


@dataclass(slots=True)
class Slot:
    """A slot. Its offsets count code points, so `text` is the utterance's `[start:end]`."""

    name: str
    text: str
    value: str | bool | int | float
    """The value that the training data gives this text in this slot, or else the text itself."""
    start: int
    end: int
    confidence: float
    intent: Intent | None
    resolved: ResolvedValue | None = None
    """The value of the slot's type in the schema. None if there is none, or if it has an intent."""

    def to_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "text": self.text,
            "value": self.value,
            "resolved": self.resolved,
            "start": self.start,
            "end": self.end,
            "confidence": self.confidence,
            "intent": self.intent and self.intent.to_dict(),
        }

    def to_tree(self) -> Node:
        children = (self.intent.to_tree(),) if self.intent else ()
        return Node(SLOT + self.name, self.start, self.end, children)


@dataclass(slots=True)
class Intent:
    """An intent with its slots."""

    name: str
    start: int
    end: int
    confidence: float
    slots: list[Slot]

    def to_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "start": self.start,
            "end": self.end,
            "confidence": self.confidence,
            "slots": [slot.to_dict() for slot in self.slots],
        }

    def to_tree(self) -> Node:
        """Return the labels as a tree over the utterance's characters."""
        children = tuple(slot.to_tree() for slot in self.slots)
        return Node(INTENT + self.name, self.start, self.end, children)


@dataclass(slots=True)
class Alternative:
    """A less probable parse of the utterance."""

    top: str
    confidence: float
    intent: Intent

    def to_dict(self) -> dict[str, Any]:
        return {"top": self.top, "confidence": self.confidence, "intent": self.intent.to_dict()}


@dataclass(slots=True)
class Result:
    """The parse of one utterance. One with no words has no intent and an empty `top`."""

    text: str
    top: str
    confidence: float
    """The probability that the whole tree is correct."""
    familiarity: float
    """The fraction of in-domain utterances that are further from the training data than this."""
    fallback: bool
    """Whether `familiarity` is below the threshold: gibberish, or outside the model's domains."""
    intent: Intent | None
    alternatives: list[Alternative]
    calls: list[Call] = field(default_factory=list)
    """One function call for each command. It is empty on a fallback."""

    def to_dict(self) -> dict[str, Any]:
        return {
            "text": self.text,
            "top": self.top,
            "confidence": self.confidence,
            "familiarity": self.familiarity,
            "fallback": self.fallback,
            "intent": self.intent and self.intent.to_dict(),
            "alternatives": [alternative.to_dict() for alternative in self.alternatives],
            "calls": self.calls,
        }


@dataclass(slots=True)
class Refusal:
    """The entry of a batch's results for an utterance that was refused."""

    error: str

    def to_dict(self) -> dict[str, Any]:
        return {"error": self.error}
