"""Runs the Serve application for the duration of a `with` block."""

import asyncio
import logging
import os
from collections.abc import Generator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from ray import serve
from ray.exceptions import RayError
from ray.serve.exceptions import RayServeException
from ray.serve.handle import DeploymentHandle

from srtop.arguments import check_gpu_fraction
from srtop.cluster.environment import override_environment
from srtop.cluster.gpu_memory import estimate_parser_memory
from srtop.cluster.resources import ClusterResources, Resources
from srtop.cluster.serve_app import AUTOSCALING, DEPLOYMENT
from srtop.cluster.serve_proxy import PROXY_ENVIRONMENT
from srtop.cluster.session import open_ray_session
from srtop.errors import SrtopError
from srtop.inference.replacement import load_warm_parser
from srtop.web.server import format_url, open_listener
from srtop.web.settings import ServerSettings

APPLICATION_NAME = "srtop"
_TIMEOUT_MARGIN_SECONDS = 10
"""Ray's timeouts exceed the application's, whose response names the cause."""

# The defaults of an embedded Ray: the parts of Serve's throughput mode that open no port.
_DEFAULT_ENVIRONMENT = {
    "RAY_SERVE_RUN_USER_CODE_IN_SEPARATE_THREAD": "0",
    "RAY_SERVE_RUN_ROUTER_IN_SEPARATE_LOOP": "0",
    "RAY_SERVE_FREEZE_GC_ON_STARTUP": "1",
}


@dataclass(frozen=True)
class ReplicaScaling:
    """The autoscaling limits. By default `max_replicas` is as many as the cluster can hold."""

    min_replicas: int = 1
    max_replicas: int | None = None
    downscale_delay_s: float = 300
    gpu_fraction: float | None = None

    def __post_init__(self) -> None:
        check_gpu_fraction(self.gpu_fraction)


@contextmanager
def run_server(
    settings: ServerSettings, host: str, port: int, scaling: ReplicaScaling, verbose: bool = False
) -> Generator[str]:
    """Serve with Ray Serve. The block gets the URL once a replica is ready, and ends with a drain.

    Args:
        settings: The models and the limits.
        host: The address to listen on.
        port: The port to listen on. 0 selects a free one.
        scaling: The numbers of replicas.
        verbose: Whether to show Ray's logs.
    """
    settings.check_exposure(host)
    with open_listener(host, port) as probe:  # Ray would silently share a port that is in use.
        port = probe.getsockname()[1]
    timeout = settings.request_timeout + _TIMEOUT_MARGIN_SECONDS
    proxy_environment = PROXY_ENVIRONMENT | {
        "RAY_SERVE_HAPROXY_TIMEOUT_CLIENT_S": str(settings.idle_timeout),
        "RAY_SERVE_PROXY_READY_CHECK_TIMEOUT_S": "60",  # A busy machine exceeds Ray's 5 s.
    }
    for location in settings.models.values():
        load_warm_parser(location, device="cpu", beam=settings.beam)
    environment = override_environment(_DEFAULT_ENVIRONMENT | dict(os.environ))
    with environment, open_ray_session(verbose), ExitStack() as cleanup:
        if serve.status().proxies:
            raise SrtopError(
                "Ray Serve already runs on this cluster. Add srtop to its config and use "
                "`serve deploy`, or unset RAY_ADDRESS to serve on this machine."
            )
        cluster = ClusterResources.query_ray()
        deployment = DEPLOYMENT.options(**plan_deployment(settings, scaling, cluster))
        logging.getLogger("ray.serve").disabled = not verbose
        cleanup.callback(serve.shutdown)
        serve.start(
            http_options={
                "host": host,
                "port": port,
                "request_timeout_s": timeout,
                "keep_alive_timeout_s": settings.idle_timeout,
            },
            controller_options={"runtime_env": {"env_vars": proxy_environment}},
            logging_config={"enable_access_log": False},
        )
        try:
            handle = serve.run(deployment.bind(settings), name=APPLICATION_NAME)
        except RuntimeError as error:
            cause = str(error).strip().splitlines()[-1]
            raise SrtopError(
                f"No replica could start: {cause}\nTry again with --verbose."
            ) from None
        cleanup.pop_all()
        try:
            yield format_url(host, port)
        finally:
            asyncio.run(_drain_and_shut_down(handle, timeout))


async def _drain_and_shut_down(handle: DeploymentHandle[Any], timeout: float) -> None:
    """In the fast mode, `handle` works only in an event loop, and must be closed in the same."""
    try:
        with suppress(RayError, RayServeException, TimeoutError):
            response = handle.broadcast("drain_requests")
            await response.results_async(timeout_s=timeout, return_exceptions=True)
    finally:
        await serve.shutdown_async()


def plan_deployment(
    settings: ServerSettings, scaling: ReplicaScaling, cluster: ClusterResources
) -> dict[str, Any]:
    """Return the deployment options that reserve each replica's threads and its part of a GPU.

    Args:
        settings: Its `models`, `threads` and `device` determine a replica's resources.
        scaling: The requested numbers of replicas.
        cluster: The nodes, including those that the autoscaler can start.
    """
    replica = _plan_replica(settings, scaling, cluster)
    cluster.check_capacity(replica)
    capacity = replica.count_worker_slots(cluster.largest)
    max_replicas = scaling.max_replicas or capacity
    if scaling.min_replicas > (limit := min(max_replicas, capacity)):
        raise SrtopError(
            f"At most {limit} replicas can run, given --max-replicas, --threads, --gpu-fraction "
            "and the hardware. Lower --min-replicas."
        )
    limits = {
        "min_replicas": scaling.min_replicas,
        "max_replicas": max_replicas,
        "downscale_delay_s": scaling.downscale_delay_s,
    }
    return {
        "ray_actor_options": {"num_cpus": replica.cpus, "num_gpus": replica.gpus},
        "autoscaling_config": AUTOSCALING | limits,
    }


def _plan_replica(
    settings: ServerSettings, scaling: ReplicaScaling, cluster: ClusterResources
) -> Resources:
    device = settings.device or ""
    gpus = 0.0 if device == "cpu" else max(node.gpus for node in cluster.largest)
    if device.startswith("cuda") and not gpus:
        raise SrtopError(f"No node has a CUDA GPU for --device {device}. Use --device cpu.")
    if ":" not in device or gpus <= 1:
        gpus = min(gpus, 1)
    elif scaling.gpu_fraction:
        raise SrtopError(
            f"--device {device} reserves all GPUs of a node, because Ray renumbers a replica's "
            "GPUs. With --gpu-fraction, use --device cuda."
        )
    max_cpus = max(node.cpus for node in cluster.largest if node.gpus >= gpus)
    cpus = min(settings.threads, max_cpus) or 1
    if gpus != 1:
        return Resources(cpus, gpus)
    estimate_memory = partial(estimate_parser_memory, settings.models.values())
    return cluster.plan_process(cpus, estimate_memory, scaling.max_replicas, scaling.gpu_fraction)
