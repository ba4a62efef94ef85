import json
from collections import Counter

import pytest

from srtop.data.example import Example
from srtop.data.reading import ReadDiagnostics
from srtop.data.sources import read_examples
from srtop.errors import SrtopError


@pytest.mark.parametrize(
    ("text", "decoupled", "expected"),
    [
        ("hello there", "[IN:HI ]", "[IN:HI hello there ]"),
        ("time for me", "[IN:A [SL:WHO me ] ]", "[IN:A time for [SL:WHO me ] ]"),
        ("at 6:30pm ok", "[IN:A [SL:T 6 : 30 PM ] ]", "[IN:A at [SL:T 6 : 30 pm ] ok ]"),
        ("a or a", "[IN:A [SL:X a ] [SL:Y a ] ]", "[IN:A [SL:X a ] or [SL:Y a ] ]"),
        ("a or b", "[IN:A [SL:Y b ] [SL:X a ] ]", "[IN:A [SL:X a ] or [SL:Y b ] ]"),
        (
            "call my old aunt now",
            "[IN:CALL [SL:WHO [IN:FIND [SL:OF my ] [SL:KIN aunt ] ] ] ]",
            "[IN:CALL call [SL:WHO [IN:FIND [SL:OF my ] old [SL:KIN aunt ] ] ] now ]",
        ),
    ],
)
def test_a_decoupled_tree_gets_its_missing_words(read_file, text, decoupled, expected):
    diagnostics = ReadDiagnostics()
    assert read_file("a.tsv", f"{text}\t{decoupled}", diagnostics=diagnostics) == [
        Example(text, expected)
    ]
    assert not diagnostics.warnings


def test_a_decoupled_slot_with_two_occurrences_is_reported(read_file):
    [example] = read_file(
        "a.tsv", "me and me\t[IN:A [SL:WHO me ] ]", diagnostics=(diagnostics := ReadDiagnostics())
    )
    assert example.top == "[IN:A [SL:WHO me ] and me ]"
    assert "occur twice" in next(iter(diagnostics.warnings))


def test_mtop_offsets_determine_the_position_and_the_width(read_file):
    tree = "[IN:A [SL:WHO [IN:FIND [SL:OF my ] ] ] ]"
    row = ["1", "IN:A", "9:16:SL:WHO", "my turn, my boss", "work", "en_XX", tree, '{"tokens":[]}']
    [example] = read_file("eval.txt", "\t".join(row))
    assert example.top == "[IN:A my turn , [SL:WHO [IN:FIND [SL:OF my ] boss ] ] ]"
    assert (example.domain, example.split) == ("work", "valid")


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("sometimes\t[IN:A [SL:WHO me ] ]", "not in the utterance"),
        ("a b c\t[IN:A [SL:X [IN:B [SL:P a ] [SL:Q c ] ] ] [SL:Y b ] ]", "interleaved"),
        ("a " * 2000 + "\t[IN:A [SL:X a ] ]", "over 2,000 characters"),
    ],
    ids=["absent", "interleaved", "long"],
)
def test_a_decoupled_tree_that_does_not_fit_is_refused(get_read_error, row, cause):
    assert cause in get_read_error("a.tsv", row)


def test_massive(read_file, get_read_error):
    row = {"partition": "dev", "scenario": "alarm", "intent": "alarm_set", "utt": "up at 6:30"}
    assert read_file("a.jsonl", json.dumps(row | {"annot_utt": "up at [time : 6:30]"})) == [
        Example("up at 6:30", "[IN:alarm_set up at [SL:time 6 : 30 ] ]", "alarm", "valid")
    ]
    assert "bracket" in get_read_error(
        "a.jsonl", json.dumps(row | {"annot_utt": "up at [time : 6:30"})
    )
    assert "'7'" in get_read_error("a.jsonl", json.dumps(row | {"annot_utt": "up at [time : 7]"}))


@pytest.fixture
def read_bio(write_file, tmp_path):
    def read_bio(words, tags, intents):
        for name, content in [("seq.in", words), ("seq.out", tags), ("label", intents)]:
            write_file(f"dev/{name}", content)
        return list(read_examples(str(tmp_path)))

    return read_bio


def test_bio(read_bio):
    examples = read_bio("\ufeffplay a b c [d] \r\n\r\n", "O B-x I-x B-x I-y\n", "Play It")
    top = r"[IN:Play_It play [SL:x a b ] [SL:x c ] [SL:y \[d\] ] ]"
    assert examples == [Example("play a b c [d]", top, split="valid")]


def test_bio_errors_are_all_listed(read_bio):
    with pytest.raises(SrtopError) as raised:
        read_bio("a b\nc\nd\n", "O\nE-x\nO\n", "A\nB\n")
    assert "seq.out:1: there are 1 tags for the 2 words" in str(raised.value)
    assert "seq.out:2: the tag 'E-x'" in str(raised.value)
    assert "label has too few lines" in str(raised.value)


RASA = """\
version: "3.1"
nlu:
- intent: no
  examples: |
    - 007
    - fly to [NYC](city:New York) [sic]
    - from [Rome]{"entity": "city", "role": "start", "value": "Roma"}!
- intent: greet
  examples:
  - text: |
      hi [Ann][{"entity": "name"}, {"entity": "friend"}]
    metadata: {mood: good}
- regex: zip
  examples: |
    - \\d{5}
- lookup: city
  examples: |
    - Oslo
"""


def test_rasa_in_both_styles(read_file):
    examples = read_file(
        "nlu.yml", RASA.replace("\n", "\r\n"), diagnostics=(diagnostics := ReadDiagnostics())
    )
    assert [(example.text, example.top, example.synonyms) for example in examples] == [
        ("007", "[IN:no 007 ]", ()),
        ("fly to NYC [sic]", r"[IN:no fly to [SL:city NYC ] \[ sic \] ]", (("NYC", "New York"),)),
        ("from Rome!", "[IN:no from [SL:city@start Rome ] ! ]", (("Rome", "Roma"),)),
        ("hi Ann", "[IN:greet hi [SL:name Ann ] ]", ()),
    ]
    for unused in ("metadata", "regex", "second Rasa entity"):
        assert any(unused in warning for warning in diagnostics.warnings)


def test_rasa_synonyms_may_be_in_another_file(write_file, tmp_path):
    write_file("nlu.yml", RASA)
    write_file("synonyms.yml", "nlu:\n- synonym: Oslo\n  examples: |\n    - Christiania\n")
    write_file("stories.yml", "stories: []\n")
    examples = list(read_examples(str(tmp_path), diagnostics=(diagnostics := ReadDiagnostics())))
    assert ("Christiania", "Oslo") in examples[0].synonyms
    assert "the Rasa section 'stories' is not used" in diagnostics.warnings


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("New York)", "New York", "nlu.yml:6: a broken annotation"),
        ('"role":', "role:", "nlu.yml:7: the annotation"),
        ("    - 007", "    007", "nlu.yml:5: an example must begin"),
        ("- intent: greet", "- intnt: greet", "nlu.yml:8: expected `intent: NAME`"),
        ("- intent: greet", "  intent: greet", "nlu.yml:3: a key is repeated"),
        ("- intent: greet", "\t- intent: greet", "nlu.yml:8: not valid YAML"),
        *(
            ("[NYC](city:New York)", markup, "nlu.yml:6: a broken annotation")
            for markup in (
                "[NYC] (city)",
                "[NYC] (city:New York)",
                "[NYC(city)",
                "[NYC]city)",
                "(NYC)[city]",
                'NYC{"entity": "city"}',
            )
        ),
        ("|\n    - 007\n", ">\n    - 007\n", "nlu.yml:4: write `examples: |`"),
        ('"3.1"', "[" * 10_000, "nested more than 64"),
    ],
    ids=lambda value: value[:20],
)
def test_rasa_errors_give_their_line(get_read_error, old, new, cause):
    assert cause in get_read_error("nlu.yml", RASA.replace(old, new))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("top", {"train": 31_279, "valid": 4_462, "test": 9_042}),
        ("topv2", {"train": 124_597, "valid": 17_160, "test": 38_785}),
        ("mtop", {"valid": 2_235}),
        ("massive", {"train": 11_514, "valid": 2_033, "test": 2_974}),
        ("snips-bio", {"train": 13_084, "valid": 700, "test": 700}),
        ("rasa", {"train": 578}),
        ("intent-table", {"train": 10_003, "test": 3_080}),
    ],
)
def test_public_data_is_read_completely(real_data, name, expected):
    assert Counter(example.split for example in read_examples(str(real_data / name))) == expected


def test_a_blank_bio_utterance_is_skipped_with_its_line(read_bio, tmp_path):
    assert [example.tree.name for example in read_bio("a\n\nc\n", "O\n\nO\n", "A\nB\nC")] == [
        "A",
        "C",
    ]
    list(read_examples(str(tmp_path), diagnostics=(diagnostics := ReadDiagnostics())))
    assert list(diagnostics.warnings) == ["dev/seq.in:2 is blank, and is not used"]
    with pytest.raises(SrtopError, match="label:2: the line is blank"):
        read_bio("a\nb\n", "O\nO\n", "A\n\n")


@pytest.mark.parametrize(
    ("examples", "text"),
    [
        ("'- so long\n\n    '", "so long"),
        ('"- so - long"', "so - long"),
        ('[{text: "nice \\ud83d\\ude00"}]', "nice 😀"),
    ],
)
def test_rasa_examples_in_quoted_scalars(read_file, examples, text):
    [example] = read_file("nlu.yml", f"nlu:\n- intent: a\n  examples: {examples}\n")
    assert example.text == text


def test_unused_files_and_empty_intents_are_reported(write_file, tmp_path):
    write_file("nlu.yml", "nlu:\n- intent: a\n  examples: [hi]\n- intent: b\n  examples: |\n")
    write_file("extra.md", "## Ideas\n- bye\n")
    write_file("README.md", "# Data\n")
    write_file("cities.csv", "zip,city\n0150,Oslo\n")
    write_file("events.jsonl", '{"id": 1}\n')
    examples = list(read_examples(str(tmp_path), diagnostics=(diagnostics := ReadDiagnostics())))
    assert [example.text for example in examples] == ["hi"]
    assert set(diagnostics.warnings) == {
        "the Rasa intent 'b' has no examples",
        "extra.md is not in a known format, and is not used",
        "cities.csv has no text or tree column, and is not used",
        "events.jsonl has no text or tree column, and is not used",
    }


@pytest.mark.parametrize("content", ["text,gold\nhi,greet\n", "said,gold\nhi,[IN:A hi ]\n"])
def test_a_table_that_may_be_labelled_is_never_skipped(write_file, tmp_path, content):
    write_file("rows.tsv", "hi\t[IN:A hi ]\n")
    write_file("more.csv", content)
    with pytest.raises(SrtopError, match=r"more\.csv: there is no 'tree' column"):
        list(read_examples(str(tmp_path)))
