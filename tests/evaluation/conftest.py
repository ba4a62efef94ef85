import pytest

from srtop.data.example import Example
from srtop.evaluation.evaluate import ScoredExample
from srtop.inference.result import Alternative, Intent, Result, Slot
from srtop.tree import read_top


def to_intent(node, text):
    slots = [
        Slot(
            slot.name,
            *[text[slot.start : slot.end]] * 2,
            slot.start,
            slot.end,
            1.0,
            to_intent(slot.children[0], text) if slot.children else None,
        )
        for slot in node.children
    ]
    return Intent(node.name, node.start, node.end, 1.0, slots)


@pytest.fixture(scope="session")
def score_prediction():
    """Score predicted trees, the best first, against a gold tree."""

    def score_prediction(gold, *predicted, confidence=1.0, fallback=False, domain=""):
        text = " ".join(read_top(gold)[0])
        best, *alternatives = [
            Alternative(top, confidence, to_intent(Example(text, top).tree, text))
            for top in predicted
        ]
        result = Result(text, best.top, confidence, 1.0, fallback, best.intent, alternatives)
        return ScoredExample.from_result(Example(text, gold, domain), result)

    return score_prediction
