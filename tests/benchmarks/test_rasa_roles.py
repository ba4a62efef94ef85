from pathlib import Path

from benchmarks.rasa_roles import score_messages, split_examples
from srtop.data.example import Example
from srtop.data.sources import read_examples

NLU = Path(__file__).parents[1] / "web" / "rasa_project" / "data" / "nlu.yml"


def test_the_split_holds_out_a_fifth(tmp_path):
    split_examples(NLU, tmp_path)
    train, test, source = (
        [example.top for example in read_examples(str(path))]
        for path in (tmp_path / "train.yml", tmp_path / "test.yml", NLU)
    )
    assert sorted(train + test) == sorted(source)
    assert len(test) == len(source) // 5


def test_roles_and_retrieval_intents_are_scored():
    example = Example("a b!", "[IN:faq/x [SL:city@from a ] [SL:city@to b ] ! ]")
    message = {
        "intent_ranking": [{"name": "nlu_fallback"}, {"name": "faq"}],
        "response_selector": {
            "all_retrieval_intents": ["faq"],
            "default": {"response": {"intent_response_key": "faq/y"}},
        },
        "entities": [
            {"entity": "city", "start": 0, "end": 1},
            {"entity": "city", "role": "to", "start": 2, "end": 4},
        ],
    }
    scores = score_messages([example], [message])
    assert (scores["intent_accuracy"], scores["full_intent_accuracy"]) == (1, 0)
    assert scores["entity_f1"] == 0.5
