import json
import tracemalloc
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from srtop import api, storage
from srtop.data import dataset
from srtop.data.example import Example
from srtop.data.sample import SAMPLE
from srtop.data.selection import DataSelection
from srtop.data.sources import read_examples
from srtop.errors import SrtopError
from tests.support.processes import run_srtop

VERSION_1 = Path(__file__).with_name("dataset-v1")
STORED = [
    Example("rain in Oslo?", "[IN:ASK rain in [SL:CITY Oslo ] ? ]", "sky"),
    Example("NYC snow", "[IN:ASK [SL:CITY NYC ] snow ]", "sky", "valid", (("NYC", "New York"),)),
    Example("007", "[IN:OTHER 007 ]", "", "test"),
]


def import_sources(output_directory, *sources):
    return api.import_data(sources, output_directory, overwrite=True)


def test_a_stored_dataset_of_version_1_opens():
    assert list(read_examples(str(VERSION_1))) == STORED
    assert DataSelection(str(VERSION_1), ("sky",), spis=1).load_split("train") == STORED[:1]


def test_a_newer_dataset_is_refused(tmp_path):
    table = pq.read_table(VERSION_1).replace_schema_metadata({"srtop.dataset_format": "3"})
    pq.write_table(table, tmp_path / "dataset.parquet")
    with pytest.raises(SrtopError, match=r"format 3, newer .* upgrade srtop"):
        list(read_examples(str(tmp_path)))


def test_export_and_import_are_inverses_and_replacing_needs_overwrite(write_file, tmp_path):
    exported = run_srtop("data", "export", VERSION_1).stdout
    assert list(json.loads(exported.splitlines()[0])) == ["text", "tree", "domain", "split"]
    output_directory = tmp_path / "out"
    assert (
        "Wrote 3 rows"
        in run_srtop(
            "data", "import", write_file("a.jsonl", exported), "--out", output_directory
        ).stdout
    )
    refused = run_srtop("data", "import", SAMPLE, "--out", output_directory)
    assert (refused.returncode, "--overwrite" in refused.stderr) == (2, True)
    assert list(read_examples(str(output_directory))) == STORED
    assert (
        run_srtop("data", "import", SAMPLE, "--out", output_directory, "--overwrite").returncode
        == 0
    )
    assert list(read_examples(str(output_directory))) == list(read_examples(str(SAMPLE)))


def test_export_filters():
    exported = run_srtop("data", "export", VERSION_1, "--domain", "sky", "--split", "valid").stdout
    assert json.loads(exported)["text"] == "NYC snow"


def test_a_malformed_row_exports_nothing(write_file):
    result = run_srtop("data", "export", write_file("a.tsv", "a\t[IN:A a ]\nb\t[IN:A b\n"))
    assert (result.returncode, result.stdout) == (2, "")
    assert "a.tsv:2:" in result.stderr


def test_a_failed_import_lists_every_source_and_keeps_the_old_dataset(write_file, tmp_path):
    import_sources(output_directory := tmp_path / "out", VERSION_1)
    sources = write_file("a.tsv", "a\t[IN:A a ]\nb\t[IN:A b\n"), write_file("b.tsv", b"\xff")
    with pytest.raises(SrtopError, match=r"a\.tsv:2: .*\n.*b\.tsv is not UTF-8"):
        import_sources(output_directory, *sources)
    assert [path.name for path in output_directory.iterdir()] == ["dataset.parquet"]
    assert list(read_examples(str(output_directory))) == STORED
    with pytest.raises(SrtopError):
        import_sources(tmp_path / "new", *sources)
    assert not (tmp_path / "new").exists()


def test_a_dataset_may_not_be_inside_its_source(tmp_path):
    with pytest.raises(SrtopError, match="inside the source"):
        dataset.check_output_directory(str(tmp_path / "out"), [str(tmp_path)], overwrite=True)


def test_published_samples_survive_an_import_without_doubling_rows(write_file, tmp_path):
    rows = [f"{text}\t[IN:A {text} ]\n" for text in "aabcd"]
    for name, file_rows in {
        "train": rows[:4],
        "eval": rows[4:],
        "train_9spis": [rows[2], rows[1]],
        "valid_9spis": rows[4:],
    }.items():
        write_file(f"source/x_{name}.tsv", "".join(file_rows))
    assert import_sources(output_directory := tmp_path / "out", tmp_path / "source") == {
        "train": 4,
        "valid": 1,
    }
    assert [
        example.text for example in DataSelection(str(output_directory), spis=9).load_split("train")
    ] == ["b", "a"]


def test_importing_ten_times_the_rows_takes_the_same_memory(write_file, tmp_path, monkeypatch):
    monkeypatch.setattr(dataset, "_ROW_GROUP_SIZE", 100)

    def measure_peak_memory(rows):
        source = write_file("a.tsv", "".join(f"{n}\t[IN:A {n} ]\n" for n in range(rows)))
        tracemalloc.start()
        import_sources(tmp_path / "out", source)
        _, peak_bytes = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak_bytes

    assert measure_peak_memory(500) * 1.5 > measure_peak_memory(5000)


def test_sources_and_datasets_on_s3(bucket):
    storage.write_bytes(f"{bucket}/raw/dev.csv", "\ufefftext,tree\r\né,[IN:A é ]\r\n".encode())
    import_sources(f"{bucket}/dataset", f"{bucket}/raw/", VERSION_1)
    expected = [Example("é", "[IN:A é ]", split="valid"), *STORED]
    assert list(read_examples(f"{bucket}/dataset")) == expected
    assert list(read_examples(f"{bucket}/raw/dev.csv")) == expected[:1]
    with pytest.raises(SrtopError, match="--overwrite"):
        dataset.check_output_directory(f"{bucket}/dataset", [], overwrite=False)
    with pytest.raises(SrtopError, match="does not exist"):
        list(read_examples(f"{bucket}/absent"))
