import pytest

from srtop.data.sources import read_examples
from srtop.synonyms import build_synonym_tables, resolve_synonym

NLU = """
nlu:
- intent: book
  examples: |
    - leave on [sun](day:Sunday) with [SUN](airline:Sun Country)
    - fly to [L'Aquila](city:QAQ) or [São Paulo](city:GRU)
    - fly to [Zurich](city)
    - fly from [Bern]{"entity": "city", "role": "from", "value": "BRN"}
- synonym: Zurich
  examples: |
    - züri
- synonym: economy
  examples: |
    - coach
"""


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    (path := tmp_path_factory.mktemp("synonyms") / "nlu.yml").write_text(NLU, encoding="utf-8")
    examples = [(row.text, row.tree, row.synonyms) for row in read_examples(str(path))]
    return build_synonym_tables(examples, inherited={"SL:day": {"mon": "Monday"}})


@pytest.mark.parametrize(
    ("slot", "text", "expected"),
    [
        ("day", "Sun", "Sunday"),
        ("airline", "sun", "Sun Country"),
        ("city", "sun", "sun"),
        ("city", "l\u2019aquila", "QAQ"),
        ("city", "Sa\u0303o\u00a0 Paulo", "GRU"),
        ("day", "SUNDAY", "Sunday"),
        ("city", "Züri", "Zurich"),
        ("airline", "Züri", "Züri"),
        ("airline", "Coach", "economy"),
        ("day", "mon", "Monday"),
        ("city", "bern", "BRN"),
        ("city@from", "züri", "Zurich"),
        ("city@from", "L'Aquila", "QAQ"),
    ],
)
def test_a_synonym_belongs_to_its_slot_in_any_spelling(tables, slot, text, expected):
    assert resolve_synonym(tables, f"SL:{slot}", text) == expected
