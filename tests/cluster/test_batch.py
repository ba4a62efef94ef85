import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import srtop
from srtop import storage
from srtop.cluster import batch
from srtop.cluster.session import open_ray_session
from srtop.cluster.workflows import parse_parquet
from srtop.data.sample import SAMPLE
from srtop.data.selection import DataSelection
from srtop.errors import SrtopError
from tests.support import gpus
from tests.support.processes import run_srtop


def write_parquet(path, **columns):
    pq.write_table(pa.table(columns), path)
    return str(path)


@pytest.mark.ray
def test_rows_keep_their_order_and_columns_and_invalid_ones_get_an_error(
    tiny_model, bucket, tmp_path, monkeypatch
):
    monkeypatch.setattr(batch, "_BLOCK_ROWS", 20)
    monkeypatch.setattr(batch, "_BATCH_ROWS", 8)
    valid_texts = ["", *(example.text for example in DataSelection(str(SAMPLE)).load_split("test"))]
    values = [None, b"\xff", b"word " * 200, *(text.encode() for text in valid_texts)]
    source = write_parquet(tmp_path / "in.parquet", id=range(len(values)), utterance=values)
    storage.write_bytes(f"{bucket}/batch/in/rows", storage.read_bytes(source))
    output = f"{bucket}/batch/out"
    logical_gpu = {"RAY_OVERRIDE_RESOURCES": '{"GPU": 1}', gpus.SIMULATE_VARIABLE: "1"}
    for name, value in (logical_gpu | gpus.get_hook_environment(tmp_path / "records")).items():
        monkeypatch.setenv(name, value)

    with open_ray_session(cpus=2):
        process = run_srtop(
            "batch", "--model", tiny_model, "--input", f"{bucket}/batch/in", "--output", output
        )
        assert process.stdout == f"Wrote {len(values)} rows to {output}; 3 have an error.\n"
        assert gpus.assert_gpu_is_shared(gpus.pop_reservations()) == 0.5
        with pytest.raises(SrtopError, match="Cannot start 3 worker"):
            parse_parquet(tiny_model, source, tmp_path / "other", workers=3)

    with storage.open_local_copy(output) as path:
        table = pq.read_table(path)
    assert table.select(["id", "utterance"]) == pq.read_table(source)
    null, undecodable, long, *parsed = table.to_pylist()
    assert "null" in null["error"]
    assert "Unicode" in undecodable["error"]
    assert "limit" in long["error"]
    assert long["top"] is None
    for row, expected in zip(parsed, srtop.load(tiny_model).parse_batch(valid_texts), strict=True):
        assert (row["top"], row["error"]) == (expected.top, None)
        assert json.loads(row["result"]) == expected.to_dict()
        assert json.loads(row["calls"]) == expected.calls
    assert storage.exists(storage.join_path(output, batch.SUCCESS_MARKER))
    assert not (tmp_path / "other").exists()


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"said": ["hi"]}, "--text-column"),
        ({"text": [7]}, "holds int64, not text"),
        ({"text": ["hi"], "top": ["mine"]}, "--prefix"),
        ({"text": pa.array([], pa.string())}, "no rows"),
    ],
)
def test_an_invalid_table_is_refused_before_ray_starts(tmp_path, columns, cause):
    with pytest.raises(SrtopError, match=cause):
        parse_parquet("model", write_parquet(tmp_path / "in.parquet", **columns), "out")


def test_a_directory_with_files_is_never_written_to(tiny_model, tmp_path):
    source = write_parquet(tmp_path / "in.parquet", text=["hi"])
    with pytest.raises(SrtopError, match="already exists"):
        parse_parquet(tiny_model, source, tmp_path)
    assert storage.list_files(tmp_path) == ["in.parquet"]


def test_a_directory_with_different_schemas_is_refused(tmp_path):
    write_parquet(tmp_path / "a.parquet", text=["hi"])
    write_parquet(tmp_path / "b.parquet", said=["hi"])
    with pytest.raises(SrtopError, match=r"b\.parquet has other columns"):
        parse_parquet("model", tmp_path, "out")
    (tmp_path / "b.parquet").write_text("text")
    with pytest.raises(SrtopError, match="not all Parquet"):
        parse_parquet("model", tmp_path, "out")
