"""Running srtop's commands, and waiting for other processes."""

import io
import subprocess
import sys
import time
from contextlib import redirect_stderr, redirect_stdout, suppress
from unittest.mock import patch

import psutil

from srtop.cli.main import main

TIMEOUT = 1200
SRTOP = [sys.executable, "-m", "srtop"]


def run_srtop(*arguments):
    """Run a command in this process, which saves the imports of a new one."""
    arguments = ["srtop", *map(str, arguments)]
    stdout, stderr = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    status = 0
    with patch("sys.argv", arguments), redirect_stdout(stdout), redirect_stderr(stderr):
        try:
            main()
        except SystemExit as system_exit:
            status = system_exit.code
    outputs = (stream.buffer.getvalue().decode() for stream in (stdout, stderr))
    return subprocess.CompletedProcess(arguments, status, *outputs)


def spawn_srtop(*arguments, **options):
    """Run a command to its end in a new process."""
    command = [*SRTOP, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT, **options)


def to_set_options(settings):
    return [f"--set={key}={value}" for key, value in settings.items()]


def wait_until(condition, timeout=TIMEOUT):
    """Poll `condition` until it returns a true value, and return that value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"the condition was still false after {timeout} s"
        time.sleep(0.2)
    return value


def find_processes(ancestor, title):
    """Return the descendants of `ancestor` whose command line contains `title`."""
    matches = []
    for process in ancestor.children(recursive=True):
        with suppress(psutil.Error):
            if title in " ".join(process.cmdline()):
                matches.append(process)
    return matches
