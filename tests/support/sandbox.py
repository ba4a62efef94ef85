"""Isolated Linux namespaces, for tests that start Ray or that need a machine without a network."""

import inspect
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.support.processes import TIMEOUT

VETH = "veth0"
_REPOSITORY = Path(__file__).parents[2]
_CALL_SCRIPT = """
import json, runpy, sys
repository, path, name, arguments = sys.argv[1:]
sys.path.append(repository)
result = runpy.run_path(path)[name](*json.loads(arguments))
with open("result.json", "w") as file:
    json.dump(result, file)
"""


class Sandbox:
    """Network, PID and mount namespaces with no route out, a private /mnt and a private HOME.

    All of their processes are killed on exit.
    """

    def __init__(self, home, **environment):
        unshare = ["unshare", "--net", "--pid", "--mount-proc", "--fork", "--kill-child"]
        if not all(map(shutil.which, ["unshare", "nsenter", "ip"])):
            pytest.skip("needs unshare, nsenter and ip")
        if subprocess.run([*unshare, "true"], capture_output=True).returncode:
            pytest.skip("needs root, to create namespaces")
        self.home = Path(home)
        self.home.mkdir(exist_ok=True)
        self.environment = {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "HOME": str(home),
            "TMPDIR": "/mnt",
            "HF_HUB_OFFLINE": "1",
            **environment,
        }
        init_script = "ip link set lo up && mount -t tmpfs disk /mnt && echo ready && read"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._unshare = subprocess.Popen([*unshare, "bash", "-c", init_script], **pipes)
        assert self._unshare.stdout.readline() == b"ready\n"
        [self.init] = psutil.Process(self._unshare.pid).children()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._unshare.communicate()  # When init exits, the kernel kills the namespace's processes.

    def start(self, *command, **options):
        """Start a command in HOME. `options` are those of `subprocess.Popen`."""
        nsenter = ["nsenter", f"--target={self.init.pid}", "--net", "--pid", "--mount"]
        command = [*nsenter, f"--wd={self.home}", *map(str, command)]
        return subprocess.Popen(command, env=self.environment, text=True, **options)

    def run(self, *command, status=0):
        """Run a command, assert its exit `status`, and return its stdout and stderr, merged."""
        process = self.start(*command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        output, _ = process.communicate(timeout=TIMEOUT)
        assert process.returncode == status, output
        return output

    def call(self, function, *arguments, prefix=()):
        """Call a module-level function in a new process, under the command `prefix` if any.

        Its arguments and its result are passed as JSON. Returns the result, stdout and stderr.
        """
        target = [_REPOSITORY, inspect.getfile(function), function.__name__, json.dumps(arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = self.start(*prefix, "python", "-c", _CALL_SCRIPT, *target, **pipes)
        stdout, stderr = process.communicate(timeout=TIMEOUT)
        assert process.returncode == 0, stderr
        return json.loads((self.home / "result.json").read_text()), stdout, stderr

    def disable_ray_telemetry(self):
        """Set a token for `ray start`, and disable its metadata probes and its usage report."""
        (self.home / "ray_bootstrap_config.yaml").write_text("{}")
        self.environment |= {
            "RAY_AUTH_TOKEN": "only-for-this-test",
            "RAY_worker_niceness": "0",
            "RAY_SERVE_PROXY_HEALTH_CHECK_TIMEOUT_S": "120",  # The machine may be heavily loaded.
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:1",
        }

    def start_ray(self, *options):
        """Run `ray start` with `options`."""
        self.disable_ray_telemetry()
        log = self.home / "ray-start.log"
        with log.open("w") as file:  # Ray's daemons would keep a pipe open.
            process = self.start("ray", "start", *options, stdout=file, stderr=file)
        assert process.wait(TIMEOUT) == 0, log.read_text()

    def connect_to(self, peer, address, peer_address):
        """Link two sandboxes with a veth pair, which is named VETH in both."""
        first, second = (["name", VETH, "netns", str(end.init.pid)] for end in (self, peer))
        command = ["ip", "link", "add", *first, "type", "veth", "peer", *second]
        subprocess.run(command, check=True)
        for sandbox, own_address in [(self, address), (peer, peer_address)]:
            sandbox.run("ip", "address", "add", f"{own_address}/24", "dev", VETH)
            sandbox.run("ip", "link", "set", VETH, "up")
