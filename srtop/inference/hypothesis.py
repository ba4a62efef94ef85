"""From a derivation over words to intents and slots over the text, with their confidences."""

from srtop.inference.calibration import Calibration, DerivationLogProbs
from srtop.inference.result import Intent, Slot
from srtop.synonyms import SynonymTables, resolve_synonym
from srtop.tokenization import Utterance
from srtop.transitions.derivation import Derivation
from srtop.tree import Node, write_top

MAX_SHORT_ANSWER_WORDS = 3


class Hypothesis:
    """One finished derivation of an utterance, as the fields of a result."""

    __slots__ = ("calibration", "log_probs", "spans", "synonyms", "text", "tokens", "tree")

    def __init__(
        self,
        utterance: Utterance,
        derivation: Derivation,
        calibration: Calibration,
        synonyms: SynonymTables,
    ) -> None:
        self.text, self.spans, self.tokens = utterance
        self.tree, self.log_probs = derivation.tree, DerivationLogProbs(derivation)
        self.calibration, self.synonyms = calibration, synonyms

    def format_top(self) -> str:
        return write_top([self.text[start:end] for start, end in self.spans], self.tree)

    def compute_confidence(self, confidence_scale: float) -> float:
        return round_probability(confidence_scale * self.calibration.parse(self.log_probs.parse))

    def is_short_answer(self) -> bool:
        """Whether the utterance has slots, and either few words or none outside those slots."""
        slots, positions = self.tree.children, self.tokens.content_positions[1:-1]
        return bool(slots) and (
            len(positions) <= MAX_SHORT_ANSWER_WORDS
            or all(any(slot.start < index <= slot.end for slot in slots) for index in positions)
        )

    def compute_min_slot_confidence(self) -> float:
        log_prob = min(map(self.log_probs.get_node_log_prob, self.tree.children))
        return round_probability(self.calibration.node(log_prob))

    def build_root(self, confidence_scale: float) -> Intent:
        """Return the root intent, with every confidence multiplied by `confidence_scale`."""
        confidence = round_probability(
            confidence_scale * self.calibration.root(self.log_probs.root)
        )
        return self._build_intent(self.tree, confidence, confidence_scale)

    def _build_intent(self, node: Node, confidence: float, scale: float) -> Intent:
        start, end = self.spans[node.start][0], self.spans[node.end - 1][1]
        slots = [self._build_slot(child, scale) for child in node.children]
        return Intent(node.name, start, end, confidence, slots)

    def _build_slot(self, node: Node, scale: float) -> Slot:
        start, end = self.spans[node.start][0], self.spans[node.end - 1][1]
        text = self.text[start:end]
        value = resolve_synonym(self.synonyms, node.label, text)
        probability = self.calibration.node(self.log_probs.get_node_log_prob(node))
        confidence = round_probability(scale * probability)
        intent = self._build_intent(node.children[0], confidence, scale) if node.children else None
        return Slot(
            node.name, text, value, start, end, confidence, intent, None if intent else value
        )


def round_probability(probability: float) -> float:
    """Round to four decimals, faster than `round(probability, 4)`."""
    return round(probability * 10_000) / 10_000
