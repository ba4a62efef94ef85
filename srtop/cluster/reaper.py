"""Removes the processes and the directory of an embedded Ray, however its driver exits.

The driver cleans up when it can. For SIGKILL, this module also runs as a small separate process,
which blocks until the driver has exited. An orphan cannot be traced to its driver, so Ray's
processes are recognized by an environment variable that they inherit.
"""

import shutil
import subprocess
import sys
from collections.abc import Generator
from contextlib import contextmanager, suppress

import psutil

OWNER_VARIABLE = "SRTOP_RAY_OWNER"
"""Set it to the embedded Ray's directory while Ray starts, and only then."""

_MAX_ROUNDS = 5


@contextmanager
def reap_on_exit(directory: str) -> Generator[None]:
    """Call `reap_processes` after the block, from another process if this one is killed first."""
    command = [sys.executable, "-P", __file__, directory]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True):
        try:
            yield
        finally:
            reap_processes(directory)


def reap_processes(directory: str) -> None:
    """Kill the processes whose `OWNER_VARIABLE` is `directory`, and remove the directory."""
    for _ in range(_MAX_ROUNDS):  # A process may start another before it is killed.
        if not (processes := _find_processes(directory)):
            break
        for process in processes:
            with suppress(psutil.Error):
                process.kill()
        psutil.wait_procs(processes, timeout=3)
    shutil.rmtree(directory, ignore_errors=True)


def _find_processes(directory: str) -> list[psutil.Process]:
    processes = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.environ().get(OWNER_VARIABLE) == directory:
                processes.append(process)
    return processes


if __name__ == "__main__":
    sys.stdin.read()  # The pipe closes when the driver exits.
    reap_processes(sys.argv[1])
