"""`srtop serve --no-ray`: one server process, or a supervisor of several."""

import logging
import multiprocessing
import os
import signal
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path

from srtop.errors import SrtopError
from srtop.web.metrics import PUBLISH_INTERVAL_SECONDS, ReplicaMetrics
from srtop.web.server import DrainingServer, configure_interpreter, format_url, open_listener
from srtop.web.settings import ServerSettings

_RESTART_DELAY_SECONDS = 5

logger = logging.getLogger(__name__)


def serve_without_ray(
    settings: ServerSettings,
    host: str,
    port: int,
    process_count: int,
    on_ready: Callable[[str], object],
) -> None:
    """Serve until SIGINT or SIGTERM, and answer the accepted requests before that takes effect.

    Args:
        settings: The models and the limits.
        host: The address to listen on.
        port: The port to listen on. 0 selects a free one.
        process_count: The number of server processes. 0 means as many as the CPUs hold.
        on_ready: Called with the URL once every process has loaded the models.
    """
    settings.check_exposure(host)
    _raise_file_limit()
    process_count = process_count or max((os.process_cpu_count() or 1) // settings.threads, 1)
    with ExitStack() as stack:
        listener = stack.enter_context(open_listener(host, port))
        port = listener.getsockname()[1]
        report_url = partial(on_ready, format_url(host, port))
        if process_count == 1:
            _run_server(settings, ReplicaMetrics("0"), host, listener, report_url)
            return
        listeners = [listener] * process_count
        if sys.platform == "linux":  # Linux balances connections between the sockets of a port.
            listener.close()
            listeners = [stack.enter_context(open_listener(host, port, True)) for _ in listeners]
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="srtop-")))
        _Supervisor(settings, host, listeners, directory).run_workers(report_url)


class _Supervisor:
    """Runs a worker process for each of `listeners`, and replaces one that dies."""

    def __init__(
        self, settings: ServerSettings, host: str, listeners: list[socket.socket], directory: Path
    ) -> None:
        self._run_worker = partial(_run_worker, settings, host, directory)
        self._listeners = listeners
        self._workers: dict[int, BaseProcess] = {}

    def run_workers(self, on_ready: Callable[[], object]) -> None:
        try:
            for pipe in list(map(self._start_worker, range(len(self._listeners)))):
                _wait_until_ready(pipe)
            on_ready()
            while True:
                sentinels = wait([worker.sentinel for worker in self._workers.values()])
                for index, worker in list(self._workers.items()):
                    if worker.sentinel in sentinels:
                        self._restart_worker(index)
        finally:
            for listener in self._listeners:
                listener.close()
            for worker in self._workers.values():
                worker.terminate()
            for worker in self._workers.values():
                worker.join()

    def _start_worker(self, index: int) -> Connection:
        receiver, sender = multiprocessing.Pipe(duplex=False)
        with sender:
            worker = multiprocessing.get_context("spawn").Process(
                target=self._run_worker, args=(index, self._listeners[index], sender)
            )
            worker.start()
        self._workers[index] = worker
        return receiver

    def _restart_worker(self, index: int) -> None:
        self._workers[index].join()
        exit_code = self._workers[index].exitcode
        logger.warning("Server process %d exited with status %s. Restarting it.", index, exit_code)
        try:
            _wait_until_ready(self._start_worker(index))
        except SrtopError as error:
            logger.warning("%s", error)
            time.sleep(_RESTART_DELAY_SECONDS)


class _FileMetrics(ReplicaMetrics):
    """A worker's metrics, which it shares with the other workers as a file in `directory`."""

    def __init__(self, replica: str, directory: Path) -> None:
        super().__init__(replica)
        self._path = directory / f"{replica}.prom"
        threading.Thread(target=self._publish_periodically, daemon=True).start()

    def fetch_peer_exports(self) -> list[bytes]:
        paths = self._path.parent.glob("*.prom")
        return [path.read_bytes() for path in paths if path != self._path]

    def _publish_periodically(self) -> None:
        temporary_path = self._path.with_suffix(".tmp")
        while True:
            with suppress(OSError):
                temporary_path.write_bytes(self.export_replica())
                temporary_path.replace(self._path)
            time.sleep(PUBLISH_INTERVAL_SECONDS)


def _run_worker(
    settings: ServerSettings,
    host: str,
    directory: Path,
    index: int,
    listener: socket.socket,
    pipe: Connection,
) -> None:
    """Serve in a child process. `pipe` gets None once it is ready, or else the error message."""
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    try:
        with suppress(KeyboardInterrupt):
            metrics = _FileMetrics(str(index), directory)
            _run_server(settings, metrics, host, listener, partial(pipe.send, None))
    except (SrtopError, OSError) as error:
        pipe.send(str(error))


def _run_server(
    settings: ServerSettings,
    metrics: ReplicaMetrics,
    host: str,
    listener: socket.socket,
    on_ready: Callable[[], object],
) -> None:
    server = DrainingServer(settings, metrics, host, on_ready)
    configure_interpreter()
    server.run([listener])


def _wait_until_ready(pipe: Connection) -> None:
    try:
        with pipe:
            error = pipe.recv()
    except EOFError:
        error = "A server process exited before it had loaded the models."
    if error:
        raise SrtopError(error)


def _stop_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        signal.raise_signal(signal.SIGTERM)


def _raise_file_limit() -> None:
    """Allow as many connections as the hard limit does. The soft limit is often 1,024."""
    with suppress(ImportError, ValueError, OSError):
        import resource

        _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
