"""Tables of text and intent, and JSON arrays."""

import csv
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from srtop.data.example import Example
from srtop.data.reading import ReadDiagnostics, RowFilter
from srtop.data.sources import read_examples
from srtop.data.tables import read_texts

ROWS = [("Where is\nmy card?", "card arrival"), ('Pay [now], "ok"', "pay"), ("007", "12")]
EXAMPLES = [
    Example("Where is\nmy card?", "[IN:card_arrival Where is my card ? ]"),
    Example('Pay [now], "ok"', r'[IN:pay Pay \[ now \] , " ok " ]'),
    Example("007", "[IN:12 007 ]"),
]
OBJECTS = [{"text": text, "intent": intent} for text, intent in ROWS]


def format_csv(rows, **dialect):
    csv.writer(file := io.StringIO(), **dialect).writerows(rows)
    return file.getvalue()


VARIANTS = {
    "banking.csv": format_csv([("text", "category"), *ROWS]),
    "reversed.tsv": format_csv([("Label", "Utterance"), *(r[::-1] for r in ROWS)], delimiter="\t"),
    "titled.csv": "\ufeffIntents;\n\n" + format_csv([("Text", "Intent"), *ROWS], delimiter=";"),
    "appended.csv": format_csv([("text", "intent"), ROWS[0], ("text", "intent"), *ROWS[1:]]),
    "numbered.csv": format_csv([("label", "text", "label_text"), *((0, *row) for row in ROWS)]),
    "lines.jsonl": "\n".join(map(json.dumps, OBJECTS)),
    "lines.json": "\n".join(map(json.dumps, OBJECTS)),
    "array.json": "\ufeff" + json.dumps(OBJECTS, indent=2).replace("\n", "\r\n"),
    "array.jsonl": json.dumps(OBJECTS).replace('"12"', "12"),
    "wrapped.json": json.dumps({"version": 1, "data": OBJECTS}),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_every_variant_gives_the_same_examples(write_file, tmp_path, name):
    path = write_file(name, VARIANTS[name])
    assert list(read_examples(path)) == list(read_examples(str(tmp_path))) == EXAMPLES
    assert list(read_texts(path)) == [text for text, _ in ROWS]


def test_the_tree_column_option_selects_intents_too(read_file, get_read_error):
    content = format_csv([("text", "topic"), *ROWS])
    assert "--tree-column" in get_read_error("a.csv", content)
    assert read_file("a.csv", content, row_filter=RowFilter(tree_column="topic")) == EXAMPLES


def test_a_label_column_may_have_trees(read_file, get_read_error):
    assert read_file("a.csv", "text,label\nhi,[IN:A hi ]") == [Example("hi", "[IN:A hi ]")]
    assert "a.csv:3: a tree begins" in get_read_error("a.csv", "text,label\nhi,[IN:A hi ]\nho,B")


def test_class_names_replace_the_integers_of_a_parquet_file(tmp_path):
    features = {"info": {"features": {"label": {"names": ["greet", "bye"]}}}}
    table = pa.table({"text": ["ciao"], "label": [1]})
    pq.write_table(table, tmp_path / "a.parquet")
    table = table.replace_schema_metadata({"huggingface": json.dumps(features)})
    pq.write_table(table, tmp_path / "b.parquet")
    assert [row.top for row in read_examples(str(tmp_path))] == ["[IN:1 ciao ]", "[IN:bye ciao ]"]


def test_entities_with_offsets_become_slots(read_file):
    entity = {"entity": "city", "role": "to", "start": 3, "end": 6, "value": "New York"}
    content = json.dumps([{"text": "to NYC", "intent": "fly", "entities": [entity]}])
    assert read_file("a.json", content) == [
        Example("to NYC", "[IN:fly to [SL:city@to NYC ] ]", synonyms=(("NYC", "New York"),))
    ]


def test_rasa_annotations_become_slots_and_links_do_not(read_file):
    slot, link = read_file("a.csv", "text,intent\nto [NYC](city:NY),fly\n[a](http://b),open")
    assert slot == Example("to NYC", "[IN:fly to [SL:city NYC ] ]", synonyms=(("NYC", "NY"),))
    assert (link.text, link.tree.children) == ("[a](http://b)", ())


def test_the_keys_of_a_document_may_name_splits(read_file):
    examples = read_file("a.json", json.dumps({"train": OBJECTS[:2], "val": OBJECTS[2:]}))
    assert [example.split for example in examples] == ["train", "train", "valid"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "text,intent\nhi,greet\nbye,\n", "a.csv:3: the intent is missing"),
        ("a.csv", "text,intent\nhi,greet\nbye\n", "a.csv:3: the intent is missing"),
        ("a.csv", "text,intent\n ,greet\n", "a.csv:2: the text is empty"),
        ("a.csv", 'text,intent\n"hi,a\nho,b\n"x",c\n', "a.csv:2: bad quoting"),
        ("a.csv", 'text,intent\n"hi,a\nho,b\n"x",c\n', "which runs to line 4"),
        ("a.csv", "said,intent\nhi,greet\n", "--text-column"),
        ("a.json", '[\n{"text": "{", "intent": "a"},\n\n{"text": "b"}]', "a.json:4: there is no"),
        ("a.json", '[{"text": "a", "intent": "a"},\n{"text"}]', "a.json:2: not JSON"),
        ("a.json", '[{"text": "a", "intent": ["a"]}]', "a.json:1: the intent is not a string"),
    ],
)
def test_an_error_names_its_line_and_cause(get_read_error, name, content, cause):
    assert cause in get_read_error(name, content)


def test_files_for_other_purposes_are_named_and_stop_nothing(write_file, tmp_path):
    write_file("data/nlu.yml", "nlu:\n- intent: a\n  examples: [hi]\n")
    write_file("config.yml", "")
    unread = {
        "results/intent_errors.json": json.dumps(OBJECTS),
        "data/products.csv": "name,category\nlamp,light\n",
        "data/settings.json": "{// a comment\n}",
        "data/vectors.json": "[[1, 2]]",
        "data/replies.json": '[{"text": "Hello!"}]',
        "data/notes.docx": "",
        "data/agent.zip": "",
    }
    for name, content in unread.items():
        write_file(name, content)
    examples = list(read_examples(str(tmp_path), diagnostics=(diagnostics := ReadDiagnostics())))
    assert [example.text for example in examples] == ["hi"]
    assert sorted(diagnostics.unread_files) == sorted(f"{tmp_path}/{name}" for name in unread)
    assert {warning.split()[0] for warning in diagnostics.warnings} >= unread.keys()
