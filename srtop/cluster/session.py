"""The Ray that a command runs on: the cluster at RAY_ADDRESS, or else an embedded one."""

import logging
import os
import signal
import sys
import threading
from collections.abc import Generator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from typing import Any, TextIO, cast

from srtop.cluster.embedded import run_embedded_ray
from srtop.errors import SrtopError


@contextmanager
def open_ray_session(verbose: bool = False, cpus: int | None = None) -> Generator[None]:
    """Connect to Ray for the duration of the block.

    An open connection is reused and left open. Otherwise this connects to the cluster at
    RAY_ADDRESS, which is also set in a submitted job. Without one, it runs an embedded Ray.

    Args:
        verbose: Whether to print Ray's logs and the workers' output on stderr.
        cpus: The embedded Ray's number of CPUs. None means all of this machine's.
    """
    import ray

    if ray.is_initialized():
        yield
        return
    address = os.environ.get("RAY_ADDRESS") or "local"
    logging_level = logging.INFO if verbose else logging.ERROR
    with ExitStack() as stack:
        stack.callback(set_signal_handler, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
        stack.enter_context(redirect_stdout(cast(TextIO, _StdoutFilter(sys.stdout, verbose))))
        stack.enter_context(
            run_embedded_ray(cpus, verbose, logging_level)
            if address == "local"
            else _connect_to_cluster(address, verbose, logging_level)
        )
        # Ray's handler prints a stack dump, and aborts if the cleanup takes a few seconds.
        set_signal_handler(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        yield


def enter_directory(directory: str) -> None:
    """Make a worker resolve relative paths as its driver does, if its node has `directory`."""
    with suppress(OSError):
        os.chdir(directory)


def set_signal_handler(number: signal.Signals, handler: Any) -> None:
    """Call `signal.signal`, unless `handler` is None or this is not the main thread."""
    if handler is not None and threading.current_thread() is threading.main_thread():
        signal.signal(number, handler)


@contextmanager
def _connect_to_cluster(address: str, log_to_driver: bool, logging_level: int) -> Generator[None]:
    import ray

    if "://" in address:
        raise SrtopError(
            f"RAY_ADDRESS is {address}, which cannot host a driver. On a node of the cluster, set "
            "it to HOST:6379 or `auto`; from elsewhere, use `ray job submit`. Unset it to run here."
        )
    try:
        ray.init(address, log_to_driver=log_to_driver, logging_level=logging_level)
    except (ConnectionError, ValueError, ray.exceptions.AuthenticationError) as error:
        raise SrtopError(
            f"Cannot join the Ray cluster at {address}: {error}\n"
            "Check RAY_ADDRESS and the cluster's token, or unset RAY_ADDRESS to run here."
        ) from error
    try:
        yield
    finally:
        ray.shutdown()


class _StdoutFilter:
    """Wraps stdout to keep Ray's notices out of a command's results.

    Ray's background threads print them even with `log_to_driver=False`. Their output goes to
    stderr if `verbose` is set, and is discarded otherwise.
    """

    def __init__(self, stdout: TextIO, verbose: bool) -> None:
        self._stdout, self._verbose = stdout, verbose

    def write(self, text: str) -> int:
        if not threading.current_thread().name.startswith("ray_"):
            return self._stdout.write(text)
        return sys.stderr.write(text) if self._verbose else len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stdout, name)
