"""Measure the servers' throughput, memory and behaviour under abuse, on loopback.

python -m benchmarks.load MODEL TEXTS --server no-ray --server ray --baseline OLD/.venv/bin/python

All servers run at once with one replica each, and the throughput rounds alternate between them.
"""

import argparse
import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import cycle
from statistics import median
from typing import Any, NamedTuple

import psutil

from srtop.data.tables import read_valid_texts

CLIENT_COUNT, ROUND_COUNT, ROUND_SECONDS = 32, 3, 3
OVERLOAD_FACTOR, OVERLOAD_SECONDS = 5, 8
LONGEST_TEXT = "will it rain in Oslo on Friday night " * 16
FAST_MODE = {"RAY_SERVE_ENABLE_HA_PROXY": "1", "RAY_SERVE_THROUGHPUT_OPTIMIZED": "1"}

type Connection = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class Response(NamedTuple):
    status: int
    """0 if the connection failed."""
    seconds: float


class Server:
    """A server process, with a minimal keep-alive client that leaves most of the CPU to it."""

    def __init__(self, process: psutil.Popen) -> None:
        self.process = process
        self.port = int(process.stdout.readline().rpartition(":")[2])
        self.idle_connections: list[Connection] = []

    async def post(self, body: dict[str, Any]) -> Response:
        start_time, content = time.perf_counter(), json.dumps(body).encode()
        head = f"POST /parse HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(content)}\r\n\r\n"
        with suppress(OSError, asyncio.IncompleteReadError):
            reader, writer = await self._get_connection()
            try:
                writer.write(head.encode() + content)
                headers = (await reader.readuntil(b"\r\n\r\n")).lower()
                if length := headers.partition(b"content-length:")[2]:
                    await reader.readexactly(int(length.split()[0]))
                else:
                    await reader.readuntil(b"0\r\n\r\n")
            except BaseException:
                writer.close()
                raise
            self.idle_connections.append((reader, writer))
            return Response(int(headers[9:12]), time.perf_counter() - start_time)
        return Response(0, time.perf_counter() - start_time)

    def close_connections(self) -> None:
        while self.idle_connections:
            self.idle_connections.pop()[1].close()

    def get_processes(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)]

    def get_cpu_seconds(self) -> float:
        return sum(sum(process.cpu_times()[:2]) for process in self.get_processes())

    async def _get_connection(self) -> Connection:
        while self.idle_connections:
            reader, writer = self.idle_connections.pop()
            if not reader.at_eof() and not writer.is_closing():
                return reader, writer
            writer.close()
        return await asyncio.open_connection("127.0.0.1", self.port)


@contextmanager
def start_server(python: str, model: str, name: str) -> Iterator[Server]:
    command = [python, "-m", "srtop", "serve", "--model", model, "--device=cpu", "--port=0"]
    command.append("--no-ray" if name == "no-ray" else "--max-replicas=1")
    environment = os.environ | (FAST_MODE if name == "haproxy" else {})
    options: dict[str, Any] = {"cwd": tempfile.gettempdir(), "env": environment, "text": True}
    with psutil.Popen(command, stdout=subprocess.PIPE, **options) as process:
        try:
            yield Server(process)
        finally:
            with suppress(psutil.NoSuchProcess):
                process.terminate()


async def run_clients(
    server: Server, texts: Iterator[str], client_count: int, seconds: float
) -> list[Response]:
    """Keep one request of each client in flight. A client stops at its first failure."""
    responses, deadline = [], time.perf_counter() + seconds

    async def run_client() -> None:
        while time.perf_counter() < deadline:
            responses.append(response := await server.post({"text": next(texts)}))
            if response.status != 200:
                break

    await asyncio.gather(*(run_client() for _ in range(client_count)))
    server.close_connections()
    return responses


async def measure_throughput(servers: dict[str, Server], texts: Iterator[str]) -> dict[str, float]:
    """Print and return each server's requests per second."""
    rounds: dict[str, list[tuple[float, float]]] = {name: [] for name in servers}
    for _ in range(ROUND_COUNT):
        for name, server in servers.items():
            await run_clients(server, texts, CLIENT_COUNT, 0.3)
            start_time, start_cpu = time.perf_counter(), server.get_cpu_seconds()
            responses = await run_clients(server, texts, CLIENT_COUNT, ROUND_SECONDS)
            count = sum(response.status == 200 for response in responses)
            rate = count / (time.perf_counter() - start_time)
            rounds[name].append((rate, (server.get_cpu_seconds() - start_cpu) / count))
    rates = {}
    for name, server in servers.items():
        rates[name], cpu_seconds = map(median, zip(*rounds[name], strict=True))
        memory = [process.memory_full_info() for process in server.get_processes()]
        print(
            f"{name}: {rates[name]:.0f} requests/s, {cpu_seconds * 1000:.2f} ms of CPU each; "
            f"{len(memory)} processes, PSS {sum(item.pss for item in memory) / 1e6:.0f} MB, "
            f"RSS {sum(item.rss for item in memory) / 1e6:.0f} MB"
        )
    return rates


async def measure_neighbour(server: Server, texts: Iterator[str]) -> None:
    """Print one client's latency when idle, and while large requests run without pause."""

    async def repeat_request(body: dict[str, Any]) -> None:
        while True:
            await server.post(body)

    long_body = {"texts": [LONGEST_TEXT] * 256}
    for label, body in [
        ("idle", None),
        ("256 long", long_body),
        ("top_k=10", long_body | {"top_k": 10}),
    ]:
        task = asyncio.create_task(repeat_request(body) if body else asyncio.sleep(0))
        plain = sorted(item.seconds * 1000 for item in await run_clients(server, texts, 1, 3))
        beam = [(await server.post({"text": next(texts), "top_k": 3})).seconds for _ in range(5)]
        task.cancel()
        p99 = plain[len(plain) * 99 // 100]
        print(
            f"  {label}: plain median {median(plain):.1f} ms, p99 {p99:.1f}, "
            f"max {plain[-1]:.1f}; top_k=3 median {median(beam) * 1000:.0f} ms"
        )


async def measure_overload(server: Server, texts: Iterator[str], capacity: float) -> None:
    """Send requests at a fixed rate whatever the responses, and print how they were answered."""
    tasks: list[asyncio.Task[Response]] = []
    start_time = time.perf_counter()
    while (elapsed := time.perf_counter() - start_time) < OVERLOAD_SECONDS:
        for _ in range(int(elapsed * capacity * OVERLOAD_FACTOR) - len(tasks)):
            tasks.append(asyncio.create_task(server.post({"text": next(texts)})))
        await asyncio.sleep(0.005)
    responses = await asyncio.gather(*tasks)
    recovery_seconds = time.perf_counter() - start_time - OVERLOAD_SECONDS
    server.close_connections()
    rejections = sorted(item.seconds for item in responses if item.status == 503) or [0]
    success_count = sum(item.status == 200 for item in responses)
    print(
        f"  overload: {len(responses)} sent, {success_count} parsed, {len(rejections)} rejected "
        f"(median {median(rejections):.3f} s, max {rejections[-1]:.3f}); "
        f"cleared {recovery_seconds:.1f} s after its end"
    )


async def measure_drain(server: Server, texts: Iterator[str]) -> None:
    """Print how each client's last request ends after SIGTERM: 503, or 0 for a closed socket."""
    clients = asyncio.create_task(run_clients(server, texts, 16, 60))
    await asyncio.sleep(1)
    server.process.terminate()
    statuses = [item.status for item in await clients if item.status != 200]
    print(f"  SIGTERM: last statuses {set(statuses)}, exit status {server.process.wait()}")


async def run_benchmark(servers: dict[str, Server], texts: Iterator[str]) -> None:
    rates = await measure_throughput(servers, texts)
    if baseline := servers.pop("baseline", None):
        baseline.process.terminate()
    for name, server in servers.items():
        print(name)
        await measure_neighbour(server, texts)
        await measure_overload(server, texts, rates[name])
        await measure_drain(server, texts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=os.path.abspath)
    parser.add_argument("texts", help="A file of utterances, as for `srtop parse --input`.")
    parser.add_argument("--server", action="append", choices=["no-ray", "ray", "haproxy"])
    parser.add_argument("--baseline", help="The Python of another installation, to compare with.")
    arguments = parser.parse_args()
    pythons = {"baseline": arguments.baseline} if arguments.baseline else {}
    pythons |= dict.fromkeys(arguments.server or ["no-ray", "ray"], sys.executable)
    with ExitStack() as stack:
        servers = {
            name: stack.enter_context(start_server(python, arguments.model, name))
            for name, python in pythons.items()
        }
        asyncio.run(run_benchmark(servers, cycle(read_valid_texts(arguments.texts))))


if __name__ == "__main__":
    main()
