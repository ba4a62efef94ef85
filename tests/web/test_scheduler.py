import asyncio
import threading
import time
from types import SimpleNamespace

import pytest

from srtop.errors import SrtopError
from srtop.web import time_slicing
from srtop.web.admission import MAX_WAIT_SECONDS, CostModel
from srtop.web.batching import BatchKey
from srtop.web.errors import OverloadError
from srtop.web.metrics import ReplicaMetrics
from srtop.web.scheduler import MAX_GREEDY_REQUESTS, Scheduler
from tests.support.web import LONGEST_TEXT, NESTED_TEXT


class BlockingParser:
    """Blocks on a text that starts with "block", until `released` is set or it is cancelled."""

    search = SimpleNamespace(beam=1)
    examples = ("example",)

    def __init__(self):
        self.started, self.stopped, self.released = (threading.Event() for _ in range(3))
        self.batches = []

    def with_lists(self, lists):
        return self

    def parse_batch(self, texts, *options, check_cancelled=None, **keywords):
        self.batches.append(list(texts))
        if "my secret" in texts:
            raise KeyError(texts)
        if texts[0].startswith("block"):
            self.started.set()
            try:
                while not self.released.wait(0.001):
                    if check_cancelled:
                        check_cancelled()
            finally:
                self.stopped.set()
        return [text.upper() for text in texts]


@pytest.fixture
def scheduler():
    return Scheduler(60, ReplicaMetrics("only"))


@pytest.fixture
def key():
    parser = BlockingParser()
    key = BatchKey(parser, CostModel(parser))
    parser.batches.clear()
    yield key
    parser.released.set()


async def start_requests(scheduler, key, texts):
    """Start a request for each of `texts`, the others only once the first blocks the parser."""
    tasks = [asyncio.create_task(scheduler.parse_texts(key, texts[:1]))]
    await asyncio.to_thread(key.parser.started.wait)
    tasks += [asyncio.create_task(scheduler.parse_texts(key, [text])) for text in texts[1:]]
    await asyncio.sleep(0)
    return tasks


def run_async(coroutine):
    return asyncio.run(asyncio.wait_for(coroutine, 120))


def test_each_request_gets_its_own_results(scheduler, parser):
    key = BatchKey(parser, CostModel(parser))

    async def send_requests():
        return await asyncio.gather(
            scheduler.parse_texts(key, ["rain in Oslo", NESTED_TEXT]),
            scheduler.parse_texts(key._replace(top_k=2), ["snow"]),
            scheduler.parse_texts(key._replace(intents=("NO_SUCH",)), ["hail"]),
            scheduler.parse_texts(key, ["", "wind"]),
            return_exceptions=True,
        )

    first, second, unknown, last = run_async(send_requests())
    assert first == parser.parse_batch(["rain in Oslo", NESTED_TEXT])
    assert second == parser.parse_batch(["snow"], top_k=2)
    assert isinstance(unknown, SrtopError)
    assert last == parser.parse_batch(["", "wind"])


def test_batch_omits_a_cancelled_request_and_isolates_an_internal_error(scheduler, key, caplog):
    async def send_requests():
        tasks = await start_requests(scheduler, key, ["block", "rain", "my secret", "hail", "snow"])
        tasks[3].cancel()
        await asyncio.wait([tasks[3]])
        key.parser.released.set()
        return await asyncio.gather(*tasks, return_exceptions=True)

    _, rain, failure, _, snow = run_async(send_requests())
    assert key.parser.batches[1] == ["rain", "my secret", "snow"]
    assert (rain, failure.status_code, snow) == (["RAIN"], 500, ["SNOW"])
    assert "KeyError" in caplog.text
    assert "my secret" not in caplog.text


@pytest.mark.parametrize(
    ("seconds", "capacity"), [(0, MAX_GREEDY_REQUESTS), (MAX_WAIT_SECONDS / 2.5, 3)]
)
def test_queue_is_limited_by_count_and_by_measured_cost(scheduler, key, seconds, capacity):
    async def send_requests():
        tasks = await start_requests(scheduler, key, ["block"] * (capacity + 2))
        key.parser.released.set()
        return await asyncio.gather(*tasks, return_exceptions=True)

    key.cost_model.record(["block"], 1, seconds)
    results = run_async(send_requests())
    assert list(map(type, results)) == [list] * capacity + [OverloadError] * 2


def test_one_stall_does_not_change_the_estimate(key):
    for seconds in (1, 1, 1000):
        key.cost_model.record(["rain"], 1, seconds)
    assert key.cost_model.estimate(["snow", "hail"], 1) == pytest.approx(2)


def test_large_request_shares_the_parser_and_stops_when_cancelled(scheduler, key):
    async def send_requests():
        (task,) = await start_requests(scheduler, key, [f"block {LONGEST_TEXT}"])
        assert await scheduler.parse_texts(key, [LONGEST_TEXT]) == [LONGEST_TEXT.upper()]
        assert not key.parser.stopped.is_set()
        task.cancel()
        await asyncio.to_thread(key.parser.stopped.wait, 60)

    run_async(send_requests())
    assert key.parser.stopped.is_set()


def test_request_that_would_miss_its_deadline_is_refused_early(key, monkeypatch):
    def parse_slowly(texts, *options, **keywords):
        key.parser.batches.append(texts)
        time.sleep(0.05)
        return texts

    monkeypatch.setattr(time_slicing, "_MIN_PROJECTION_SECONDS", 0.04)
    monkeypatch.setattr(key.parser, "parse_batch", parse_slowly)
    scheduler = Scheduler(10, ReplicaMetrics("only"))
    with pytest.raises(SrtopError, match="the limit is 10"):
        run_async(scheduler.parse_texts(key._replace(top_k=10), [LONGEST_TEXT] * 256))
    assert len(key.parser.batches) == 1
