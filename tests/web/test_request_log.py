import shutil
import stat

import pyarrow.parquet as pq
import pytest

import srtop
from srtop import storage
from srtop.data.tables import read_valid_texts
from srtop.web import request_log
from srtop.web.request_log import RequestLog
from tests.support.processes import wait_until
from tests.support.web import sum_samples
from tests.web.conftest import start_server

TEXTS = ["will it rain in Oslo", "=cmd|' /C calc'!A0 \x1b[2J 🙂"]


@pytest.fixture(scope="module")
def results(tiny_model):
    return srtop.load(tiny_model).parse_batch([*TEXTS, "", "word " * 200, "rain \ud83d"])


def test_closing_writes_the_parsed_utterances(results, storage_root):
    directory = f"{storage_root}/log"
    log = RequestLog(directory, pytest.fail)
    log.append_results("home", "1a2b", results)
    log.close()
    assert list(read_valid_texts(directory)) == TEXTS
    (name,) = storage.list_files(directory)
    with storage.open_local_copy(f"{directory}/{name}") as path:
        row = pq.read_table(path).to_pylist()[0]
    assert (row["model"], row["version"], row["prediction"]) == ("home", "1a2b", results[0].top)
    assert row["confidence"] == results[0].confidence


def test_an_outage_drops_only_the_rows_past_the_limit(results, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(request_log, "FLUSH_INTERVAL_SECONDS", 0.05)
    monkeypatch.setattr(request_log, "MAX_BUFFERED_ROWS", 5)
    directory, dropped_counts = tmp_path / "log", []
    log = RequestLog(str(directory), dropped_counts.append)
    assert stat.S_IMODE(directory.stat().st_mode) == 0o700
    shutil.rmtree(directory)
    directory.touch()
    for _ in range(4):
        log.append_results("home", "1a2b", results)
    wait_until(lambda: "cannot be written" in caplog.text)
    with pytest.raises(srtop.SrtopError, match="Cannot write the request log"):
        RequestLog(str(directory), pytest.fail)
    directory.unlink()
    log.close()
    assert sum(dropped_counts) == 3
    assert list(read_valid_texts(str(directory))) == (TEXTS * 3)[:5]


def test_a_server_logs_and_counts_the_parses_of_every_route(tiny_model, tmp_path):
    with start_server(models=[f"home={tiny_model}"], request_log=tmp_path) as client:
        results = client.post("/parse", json={"texts": [TEXTS[0], "zxqv wkjh"]}).json()["results"]
        results.append(client.post("/parse", json={"text": TEXTS[0]}).json())
        client.post("/model/parse", json={"text": TEXTS[0]}).raise_for_status()
        version = client.get("/models").json()[0]["version"]
        assert [result["fallback"] for result in results] == [False, True, False]
        assert sum_samples(client, "srtop_intents_total") == 3
        assert sum_samples(client, "srtop_intents_total", intent="GET_WEATHER", model="home") == 3
        assert sum_samples(client, "srtop_confidence_count") == 4
        total = sum(result["confidence"] for result in [*results, results[0]])
        assert sum_samples(client, "srtop_confidence_sum") == pytest.approx(total)
    rows = pq.read_table(tmp_path).to_pylist()
    assert [row["text"] for row in rows] == [TEXTS[0], "zxqv wkjh", TEXTS[0], TEXTS[0]]
    assert {row["version"] for row in rows} == {version}
