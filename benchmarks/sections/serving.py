"""`srtop serve` and Rasa's own server under load, on loopback, one at a time."""

import asyncio
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import cycle, islice
from math import nan
from typing import Any, NamedTuple

import aiohttp

from benchmarks.measurements import KeyFigure, Measurements, MeasurementTable
from benchmarks.session import FAST, LatencyStatistics, open_session
from benchmarks.workspace import SRTOP, Workspace

HOST = "127.0.0.1"
CLIENT_COUNT = 32
BATCH_SIZE, BATCH_CLIENT_COUNT = 64, 4
LOAD_SECONDS, WARMUP_SECONDS, START_TIMEOUT_SECONDS = 4, 0.5, 300
MAX_REQUESTS = 100_000


class LoadTestResult(NamedTuple):
    requests_per_second: float = nan
    latency: LatencyStatistics = LatencyStatistics()

    def to_row(self, batch_size: int = 1) -> dict[str, float]:
        return {
            "Utterances a second": self.requests_per_second * batch_size,
            "Median ms": self.latency.median,
            "p99 ms": self.latency.p99,
        }


def measure_section(workspace: Workspace, domain: str) -> Measurements:
    texts, seconds = workspace.load_texts(domain), LOAD_SECONDS * workspace.scale
    singles = [{"text": text} for text in texts]
    starts = range(0, len(texts) - BATCH_SIZE + 1, BATCH_SIZE)
    batches = [{"texts": texts[start : start + BATCH_SIZE]} for start in starts]
    single = batched = rasa = LoadTestResult()

    if model := workspace.find_model("fast", domain):
        options = ("--host", HOST, "--device", "cpu", "--threads", workspace.threads)
        command = (*SRTOP, "serve", "--model", model, "--max-replicas", 1, *options)
        with _start_server(workspace, command, "/parse") as url:
            single = _run_load_test(url, singles, CLIENT_COUNT, seconds)
            batched = _run_load_test(url, batches, BATCH_CLIENT_COUNT, seconds)
    if model := workspace.find_model("rasa", domain):
        options = ("--model", model / "model.tar.gz", "--interface", HOST)
        command = (workspace.get_python("rasa"), "-m", "rasa", "run", "--enable-api", *options)
        with _start_server(workspace, command, "/model/parse") as url:
            rasa = _run_load_test(url, singles, CLIENT_COUNT, seconds)
    with open_session(workspace, domain, [FAST]) as session:
        in_process = session.measure_throughput([FAST], BATCH_SIZE, min_count=1024)[FAST]

    title = "srtop fast" + " behind HAProxy" * workspace.haproxy
    rows = {
        f"Rasa, {CLIENT_COUNT} clients, one a request": rasa.to_row(),
        f"{title}, {CLIENT_COUNT} clients, one a request": single.to_row(),
        f"{title}, {BATCH_CLIENT_COUNT} clients, {BATCH_SIZE} a request": batched.to_row(
            BATCH_SIZE
        ),
        f"srtop fast, in process, {BATCH_SIZE} a call": {"Utterances a second": in_process},
    }
    yield MeasurementTable("Over HTTP", rows)
    yield KeyFigure(
        "HTTP: times Rasa's requests", single.requests_per_second / rasa.requests_per_second
    )
    yield KeyFigure("HTTP: p99 over Rasa's", single.latency.p99 / rasa.latency.p99)
    fraction = batched.requests_per_second * BATCH_SIZE / in_process
    yield KeyFigure(f"HTTP, {BATCH_SIZE} a request: fraction of the in-process rate", fraction)


@contextmanager
def _start_server(workspace: Workspace, command: tuple[object, ...], path: str) -> Iterator[str]:
    """Start a server on a free port, and yield its URL once it parses."""
    with socket.create_server((HOST, 0)) as listener:
        port = listener.getsockname()[1]
    url, deadline = f"http://{HOST}:{port}{path}", time.monotonic() + START_TIMEOUT_SECONDS
    with workspace.start_process(*command, "--port", port) as process:
        while not _is_responding(url):
            if process.poll() is not None or time.monotonic() > deadline:
                raise workspace.create_error("Starting a server")
            time.sleep(0.2)
        yield url


def _is_responding(url: str) -> bool:
    with suppress(aiohttp.ClientError):
        return bool(asyncio.run(_send_requests(url, [{"text": "hello"}], clients=1, seconds=0)))
    return False


def _run_load_test(
    url: str, bodies: list[dict[str, Any]], clients: int, seconds: float
) -> LoadTestResult:
    asyncio.run(_send_requests(url, bodies[::-1], clients, WARMUP_SECONDS))
    start_time = time.perf_counter()
    durations = asyncio.run(_send_requests(url, bodies, clients, seconds))
    return LoadTestResult(
        len(durations) / (time.perf_counter() - start_time),
        LatencyStatistics.from_seconds(durations),
    )


async def _send_requests(
    url: str, bodies: list[dict[str, Any]], clients: int, seconds: float
) -> list[float]:
    """Keep one request of each client in flight, and return each request's duration in seconds."""
    queue, durations = islice(cycle(bodies), MAX_REQUESTS), []
    deadline = time.perf_counter() + seconds

    async def run_client(session: aiohttp.ClientSession) -> None:
        for body in queue:
            start_time = time.perf_counter()
            async with session.post(url, json=body) as response:
                await response.read()
            durations.append(time.perf_counter() - start_time)
            if time.perf_counter() > deadline:
                break

    async with aiohttp.ClientSession(raise_for_status=True) as session:
        await asyncio.gather(*(run_client(session) for _ in range(clients)))
    return durations
