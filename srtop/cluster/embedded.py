"""A private Ray on this machine, and the only module that uses Ray's private API.

It needs four private names, for which Ray has no public equivalent. Each has a test in
tests/cluster/test_embedded.py that fails if Ray changes it.
"""

import importlib
import os
import secrets
import sys
import tempfile
from collections.abc import Generator
from contextlib import ExitStack, contextmanager
from typing import Any

from srtop.cluster.environment import override_environment
from srtop.cluster.reaper import OWNER_VARIABLE, reap_on_exit
from srtop.training.threads import limit_openmp_spin

_DIRECTORY_VARIABLE = "SRTOP_EMBEDDED_RAY"
_LOOPBACK_INTERFACE = "lo0" if sys.platform == "darwin" else "lo"
_ENVIRONMENT = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Despite its name, this binds Linux to loopback too.
    "GLOO_SOCKET_IFNAME": _LOOPBACK_INTERFACE,
    "NCCL_SOCKET_IFNAME": _LOOPBACK_INTERFACE,
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # Under `uv run`, Ray would copy the working directory.
    "RAY_worker_niceness": "0",  # At Ray's default, any other busy process starves the workers.
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.2",
    # With this unknown scheme, a state API call fails at once and opens no connection. Otherwise
    # Ray Train waits for the absent dashboard, which delays the end of each run.
    "RAY_API_SERVER_ADDRESS": "no-dashboard://none",
}


def get_embedded_directory() -> str | None:
    """Return the embedded Ray's temporary directory, in its driver or a worker; else None."""
    return os.environ.get(_DIRECTORY_VARIABLE)


@contextmanager
def run_embedded_ray(cpus: int | None, log_to_driver: bool, logging_level: int) -> Generator[None]:
    """Run a Ray that only this process can use, and remove all of it after the block.

    Args:
        cpus: Its number of CPUs. None means all of this machine's.
        log_to_driver: Whether to print the workers' output.
        logging_level: The level of Ray's logger.
    """
    import ray

    # The directory holds Unix sockets, whose paths are limited to about 100 bytes.
    parent = tempfile.gettempdir() if len(tempfile.gettempdir()) < 20 else "/tmp"
    directory = tempfile.mkdtemp(prefix="srtop-", dir=parent)
    variables = _ENVIRONMENT | {
        _DIRECTORY_VARIABLE: directory,
        "RAY_TMPDIR": directory,
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
    }
    with ExitStack() as stack:
        stack.enter_context(reap_on_exit(directory))
        stack.callback(_reload_ray_settings)
        stack.enter_context(override_environment(variables))
        _reload_ray_settings()
        limit_openmp_spin()  # The workers inherit it.
        stack.callback(ray.shutdown)
        with _skip_cluster_services(log_to_driver), _mark_child_processes(directory):
            ray.init(
                "local",
                num_cpus=cpus,
                include_dashboard=False,
                log_to_driver=log_to_driver,
                logging_level=logging_level,
            )
        yield


def get_serve_host() -> str:
    """Return the address on which Serve's HTTP proxy listens. Call this in a replica."""
    from ray.serve.context import _get_global_client

    client: Any = _get_global_client()
    return client.http_config.host or ""


@contextmanager
def _mark_child_processes(directory: str) -> Generator[None]:
    """Set `OWNER_VARIABLE` in the block. The variables that `ray.init` sets remain after it."""
    os.environ[OWNER_VARIABLE] = directory
    try:
        yield
    finally:
        del os.environ[OWNER_VARIABLE]


def _reload_ray_settings() -> None:
    """Make Ray read the environment again: it caches its settings on import, and its token."""
    from ray._private import ray_constants
    from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

    importlib.reload(ray_constants)
    AuthenticationTokenLoader.instance().reset_cache()


@contextmanager
def _skip_cluster_services(log_to_driver: bool) -> Generator[None]:
    """Make `ray.init` start a node without the services that only a cluster needs."""
    from ray._private import node

    class EmbeddedNode(node.Node):
        def start_api_server(self, **options: Any) -> None:
            """Skip it: it probes cloud metadata addresses, even with the dashboard off."""

        def start_monitor(self) -> None:
            """Skip the autoscaler."""

        def start_log_monitor(self) -> None:
            if log_to_driver:
                super().start_log_monitor()  # type: ignore[no-untyped-call]

    stock_node = node.Node
    node.Node = EmbeddedNode  # type: ignore[misc]
    try:
        yield
    finally:
        node.Node = stock_node  # type: ignore[misc]
