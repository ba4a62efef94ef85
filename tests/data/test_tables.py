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

ROWS = [
    ("rain in Oslo, Norway?", "[IN:ASK rain in [SL:CITY Oslo ] , Norway ? ]"),
    ('"Hey Jude"', '[IN:PLAY " [SL:SONG Hey Jude ] " ]'),
    ('"Hey" it; Beyoncé', '[IN:PLAY " Hey " it ; [SL:ARTIST Beyoncé ] ]'),
    ('"play it', '[IN:PLAY " play it ]'),
    ("null", "[IN:OTHER null ]"),
    ("NA", "[IN:OTHER NA ]"),
    ("007", "[IN:OTHER 007 ]"),
]
EXAMPLES = [Example(*row) for row in ROWS]
HEADER = ("text", "tree")


def format_unquoted(rows):
    return "".join("\t".join(row) + "\n" for row in rows)


def format_csv(rows, **dialect):
    csv.writer(file := io.StringIO(), **dialect).writerows(rows)
    return file.getvalue()


CLEAN = format_unquoted([HEADER, *ROWS])
VARIANTS = {
    "clean.tsv": CLEAN,
    "byte-order-mark.tsv": "\ufeff" + CLEAN,
    "crlf.tsv": CLEAN.replace("\n", "\r\n"),
    "cr.tsv": CLEAN.replace("\n", "\r"),
    "blank-rows.tsv": "\n" + CLEAN.replace("\n", "\n\t\n\n"),
    "title.tsv": "Utterances, by team\t\nTOP\n\n" + CLEAN,
    "header-spelling.tsv": format_unquoted([(" Utterance ", "Semantic Parse"), *ROWS]),
    "column-order.tsv": format_unquoted([row[::-1] for row in [HEADER, *ROWS]]),
    "tight-brackets.tsv": CLEAN.replace(" ]", "]"),
    "no-header.tsv": format_unquoted(ROWS),
    "top-layout.tsv": "A title\t\t\n" + format_unquoted([(text, text, top) for text, top in ROWS]),
    "commas.csv": format_csv([HEADER, *ROWS]),
    "no-header.csv": format_csv(ROWS),
    "semicolons.csv": "sep=;\n" + format_csv([HEADER, *ROWS], delimiter=";"),
    "quoted.tsv": format_csv([HEADER, *ROWS], delimiter="\t"),
    "all-quoted.tsv": format_csv([HEADER, *ROWS], delimiter="\t", quoting=csv.QUOTE_ALL),
    "empty-cells.csv": format_csv([(*row, "", "") for row in [HEADER, *ROWS]]),
    "objects.jsonl": "\ufeff"
    + "".join(json.dumps({"Tree": top, "Text": text}) + "\r\n\r\n" for text, top in ROWS),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_every_file_variant_gives_the_same_examples(read_file, name):
    assert read_file(name, VARIANTS[name]) == EXAMPLES


@pytest.mark.parametrize("name", VARIANTS)
def test_every_file_variant_gives_the_same_utterances(write_file, name):
    assert list(read_texts(write_file(name, VARIANTS[name]))) == [text for text, _ in ROWS]


def test_parquet_gives_the_same_examples(tmp_path):
    texts, trees = zip(*ROWS, strict=True)
    pq.write_table(pa.table({"tree": trees, "text": texts}), path := tmp_path / "rows.parquet")
    assert list(read_examples(str(path))) == EXAMPLES


@pytest.mark.parametrize("delimiter", ",\t")
def test_a_quoted_cell_may_span_lines(get_read_error, read_file, delimiter):
    rows = [HEADER, ("one\ntwo", "[IN:A one two ]")]
    assert read_file("a.csv", format_csv(rows, delimiter=delimiter))[0].text == "one\ntwo"
    assert "a.csv:4:" in get_read_error(
        "a.csv", format_csv([*rows, ("x", "x")], delimiter=delimiter)
    )


def test_a_json_number_keeps_its_source_text(read_file):
    assert read_file("a.jsonl", '{"text": 1.50, "tree": "[IN:A 1.50 ]"}')[0].text == "1.50"


def test_custom_columns_need_an_option_and_unused_ones_are_reported(read_file, get_read_error):
    content = "id,said,gold\n1,hi,[IN:GREET hi ]\n"
    assert "--tree-column" in get_read_error("a.csv", content)
    assert "--text-column" in get_read_error("a.csv", content.replace("gold", "tree"))
    row_filter = RowFilter(text_column="said", tree_column="GOLD")
    diagnostics = ReadDiagnostics()
    assert read_file("a.csv", content, row_filter=row_filter, diagnostics=diagnostics) == [
        Example("hi", "[IN:GREET hi ]")
    ]
    assert list(diagnostics.warnings) == ["these columns are not used: id"]


def test_a_split_column_overrides_the_file_name(read_file):
    content = "text,tree,split,domain\na,[IN:A a ],Dev,x\nb,[IN:A b ],,y\n"
    examples = read_file("rows_test.csv", content)
    assert [(example.split, example.domain) for example in examples] == [
        ("valid", "x"),
        ("test", "y"),
    ]


def test_all_malformed_rows_are_listed_with_line_and_cause(get_read_error):
    rows = {
        "a,[IN:A a": "never closed",
        "a,[SL:A a ]": "root must be an intent",
        "a b,[IN:A a c ]": "the tree has 'c' where the utterance has 'b'",
        "a": "the tree is missing",
        "a, b,[IN:A a , b ]": "has 4 cells, not 2",
        '"a"b,[IN:A a ]': "bad quoting",
        "a," + "[IN:A [SL:B " * 5000 + "a" + " ]" * 10_000: "nested more than 64 deep",
    }
    _, *lines = get_read_error("a.csv", "\n".join(["text,tree", *rows])).splitlines()
    for number, (line, cause) in enumerate(zip(lines, rows.values(), strict=True), start=2):
        assert f"a.csv:{number}: " in line
        assert cause in line


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.tsv", CLEAN.encode("cp1252"), "not UTF-8"),
        ("a.tsv", CLEAN.encode("utf-16"), "not UTF-8"),
        ("a.tsv", "", "holds no examples"),
        ("a.csv", "text,tree,Text\n", "two columns are named"),
        ("a.xlsx", b"PK", "Save the sheet as CSV"),
        ("a.parquet", b"PAR1", "not a valid Parquet file"),
        ("a.json", "[\n{}\n]", "there is no 'tree' column"),
        ("a.jsonl", "[" * 1_000_000, "a.jsonl:1: the JSON is nested too deep"),
        ("a.jsonl", r'{"text": "\ud83d", "tree": "[IN:A \ud83d ]"}', "other half"),
        ("a.jsonl", '{"text": null, "tree": "[IN:A null ]"}', "the text is missing"),
        ("a.jsonl", '{"tree": "[IN:A a ]", "split": "hold"}', "write train, valid or test"),
        ("a.jsonl", '{"tree": "[IN:A a ]", "synonyms": true}', "[text, value] pairs"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_read_error_names_its_cause(get_read_error, name, content, cause):
    assert cause in get_read_error(name, content)


def test_plain_text_gives_one_utterance_for_each_line(write_file):
    path = write_file("a.txt", '\ufefftext\r\n\r\n"a\u2028b\n')
    assert list(read_texts(path)) == ["text", "", '"a\u2028b']


def test_an_error_replaces_a_row_with_no_text(write_file):
    first, error, last = read_texts(
        write_file("a.jsonl", '{"text": "a"}\n{"text": null}\n{"text": ""}')
    )
    assert (first, last) == ("a", "")
    assert "a.jsonl:2: the text is missing" in str(error)


@pytest.mark.parametrize(
    ("text", "tree_word"),
    [
        (r"C:\\temp", r"C:\\temp"),
        ("Tromse\u0301", "Troms\u00e9"),
        ("Troms\u00e9", "Tromse\u0301"),
    ],
)
def test_a_tree_may_have_literal_backslashes_or_another_normal_form(read_file, text, tree_word):
    [example] = read_file("a.tsv", f"to {text}\t[IN:A to [SL:B {tree_word} ] ]")
    [slot] = example.tree.children
    assert example.text[slot.start : slot.end] == text


def test_a_decoupled_slot_may_have_invisible_characters(read_file):
    [example] = read_file("a.tsv", "at 9\u200b pm ok\t[IN:A [SL:B 9 \u200b pm ] ]")
    assert example.top == "[IN:A at [SL:B 9 pm ] ok ]"
