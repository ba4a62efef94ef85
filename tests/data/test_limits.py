"""Oversized input is refused with the limit, and without being held in memory."""

import json
import tracemalloc

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from srtop.data.tables import read_texts
from tests.support.processes import run_srtop

TEMPLATES = {
    "rows.tsv": "text\ttree\n{0}\t[IN:A a ]\n",
    "headerless.tsv": "{0}\t[IN:A a ]\n",
    "quoted.csv": 'text,tree\n"a\n{0}",[IN:A a ]\n',
    "rows.jsonl": '{{"text": "{0}", "tree": "[IN:A a ]"}}\n',
    "nlu.yml": "nlu:\n- intent: a\n  examples: |\n    - {0}\n",
    "seq.in": "{0}\n",
}


@pytest.mark.parametrize("length", [200_000, 40_000_000])
@pytest.mark.parametrize("name", TEMPLATES)
def test_an_oversized_row_is_refused(write_file, name, length):
    write_file("seq.out", "O\n")
    write_file("label", "A\n")
    run_srtop("data", "check", write_file(name, ""))  # Import before measuring.
    source = write_file(name, TEMPLATES[name].format("a" * length))
    tracemalloc.start()
    result = run_srtop("data", "check", source)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert result.returncode == 2
    assert "limit" in result.stderr.replace(source.rpartition("/")[0], "")
    assert peak_bytes < 35_000_000


@pytest.mark.parametrize("use_dictionary", [False, True])
def test_an_oversized_parquet_value_is_refused(tmp_path, use_dictionary):
    texts = ["a" * 2_000_000, *["a"] * (100 if use_dictionary else 0)]
    table = pa.table({"text": texts, "tree": ["[IN:A a ]"] * len(texts)})
    pq.write_table(table, path := tmp_path / "rows.parquet", use_dictionary=use_dictionary)
    result = run_srtop("data", "check", path)
    assert result.returncode == 2
    assert "exceeds the limit of 1,000,000 bytes" in result.stderr


def test_an_oversized_rasa_file_is_refused(get_read_error):
    content = "nlu: []\n" + f"# {'a' * 900_000}\n" * 36
    assert "limit of 32,000,000 characters" in get_read_error("nlu.yml", content)


def test_rasa_aliases_are_limited(get_read_error):
    intent = f"- &intent {{intent: a, examples: [{'hi, ' * 200}]}}\n"
    assert "aliases expand past" in get_read_error(
        "nlu.yml", "nlu:\n" + intent + "- *intent\n" * 200
    )


@pytest.mark.parametrize(
    ("name", "format_line"), [("a.txt", str), ("a.jsonl", lambda text: json.dumps({"text": text}))]
)
def test_utterances_after_an_oversized_line_are_still_read(write_file, name, format_line):
    content = "\n".join(map(format_line, ["first", "a" * 25_000_000, "last"]))
    first, error, last = read_texts(write_file(name, content))
    assert (first, last) == ("first", "last")
    assert f"{name}:2: the line exceeds the limit" in str(error)
