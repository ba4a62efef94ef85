import os
import signal
import subprocess
import sys

import psutil
import pytest

from srtop.cluster.embedded import get_embedded_directory
from srtop.cluster.session import open_ray_session
from srtop.errors import SrtopError
from tests.support.processes import TIMEOUT, wait_until
from tests.support.sandbox import Sandbox

pytestmark = pytest.mark.ray

BUSY_DRIVER = """
import signal, subprocess, time
import ray
from srtop.cluster.session import open_ray_session

signal.signal(signal.SIGINT, signal.default_int_handler)

@ray.remote
def start_detached_child():
    subprocess.Popen(["sleep", "600"], start_new_session=True)

with open_ray_session(cpus=1):
    ray.get(start_detached_child.remote())
    print("ready", flush=True)
    time.sleep(600)
"""


def has_exited(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("stop_signal", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=repr)
def test_a_stopped_driver_leaves_no_process_and_no_directory(stop_signal, tmp_path):
    with Sandbox(tmp_path) as sandbox:
        with sandbox.start("setsid", "python", "-c", BUSY_DRIVER, stdout=subprocess.PIPE) as parent:
            assert parent.stdout.readline() == "ready\n"
            [driver] = psutil.Process(parent.pid).children()
            processes = driver.children(recursive=True)
            assert {"raylet", "gcs_server", "sleep"} <= {process.name() for process in processes}
            assert "srtop-" in sandbox.run("ls", "/mnt")
            os.killpg(driver.pid, stop_signal)
        assert parent.returncode != 0
        if stop_signal == signal.SIGKILL:
            wait_until(lambda: all(map(has_exited, processes)))
        assert [process for process in processes if not has_exited(process)] == []
        assert "srtop-" not in sandbox.run("ls", "/mnt")


def open_two_sessions():
    import ray

    original_state = dict(os.environ), signal.getsignal(signal.SIGTERM), sys.stdout
    with open_ray_session(cpus=1):
        directory, first_token = get_embedded_directory(), os.environ["RAY_AUTH_TOKEN"]
        with open_ray_session():
            assert get_embedded_directory() == directory
        assert ray.get(ray.remote(get_embedded_directory).remote()) == directory
        own_child = subprocess.Popen(["sleep", "600"])
    assert own_child.poll() is None, "the reaper killed a process that is not Ray's"
    own_child.kill()
    with open_ray_session(cpus=1):
        script = "from srtop.cluster.session import *\nwith open_ray_session(): pass"
        address = ray.get_runtime_context().gcs_address
        other_driver = subprocess.run(
            [sys.executable, "-c", script],
            env=os.environ | {"RAY_ADDRESS": address, "RAY_AUTH_TOKEN": first_token},
            capture_output=True,
            text=True,
            timeout=TIMEOUT,
        )
    assert not ray.is_initialized()
    assert (dict(os.environ), signal.getsignal(signal.SIGTERM), sys.stdout) == original_state
    return other_driver.stderr


def test_a_session_nests_requires_its_own_token_and_restores_the_process(tmp_path):
    with Sandbox(tmp_path) as sandbox:
        other_driver_stderr, _, _ = sandbox.call(open_two_sessions)
    assert "SrtopError: Cannot join the Ray cluster" in other_driver_stderr
    assert not (tmp_path / ".ray").exists()


def test_the_address_of_a_job_server_is_explained(monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", "http://127.0.0.1:0")
    with pytest.raises(SrtopError, match="ray job submit"), open_ray_session():
        pass
