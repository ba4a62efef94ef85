"""`srtop serve`: serve models over HTTP."""

import signal
import sys
import threading
from collections.abc import Generator
from contextlib import contextmanager
from typing import Annotated

from typer import Option

from srtop.cli import options
from srtop.dependencies import explain_missing_dependency
from srtop.errors import SrtopError

LOOPBACK = "127.0.0.1"


def serve(
    models: Annotated[
        list[str],
        Option(
            "--model", metavar="[NAME=]DIR", description="Repeatable. The first is the default."
        ),
    ],
    host: Annotated[
        str, Option(metavar="H", description="Beyond loopback, set SRTOP_TOKEN or pass --no-token.")
    ] = LOOPBACK,
    port: Annotated[
        int, Option(ge=0, le=65535, metavar="N", description="0 selects a free port.")
    ] = 8000,
    no_token: Annotated[
        bool, Option("--no-token", description="Allow any --host with no token, open to anyone.")
    ] = False,
    allowed_hosts: Annotated[
        list[str] | None,
        Option(
            "--allowed-host",
            metavar="NAME",
            description="A Host or Origin to serve, such as a reverse proxy's. Repeatable.",
        ),
    ] = None,
    request_timeout: Annotated[
        int, Option(ge=1, metavar="SECONDS", description="When a request is cancelled.")
    ] = 60,
    idle_timeout: Annotated[
        int, Option(ge=1, metavar="SECONDS", description="When an idle connection is closed.")
    ] = 30,
    request_log: Annotated[
        str | None,
        Option(metavar="DIR", description="Store utterances and their parses here, as Parquet."),
    ] = None,
    no_ray: Annotated[
        bool, Option("--no-ray", description="Serve on uvicorn, with no autoscaling.")
    ] = False,
    processes: Annotated[
        int,
        Option(ge=0, metavar="N", description="Processes of --no-ray; 0 starts one for each core."),
    ] = 1,
    min_replicas: Annotated[int, Option(ge=1, metavar="N", description="Replicas when idle.")] = 1,
    max_replicas: Annotated[
        int | None,
        Option(ge=1, metavar="N", description="Replicas under load. Default: all that fit."),
    ] = None,
    scale_down_after: Annotated[
        int, Option(ge=0, metavar="SECONDS", description="How long a surplus replica is kept.")
    ] = 300,
    threads: Annotated[
        int | None,
        Option(
            ge=1,
            metavar="N",
            description="CPU threads of each replica. Default: 1, or up to 4 with --no-ray.",
        ),
    ] = None,
    device: options.Device = None,
    gpu_fraction: options.GpuFraction = None,
    beam: options.BeamWidth = None,
    threshold: options.Threshold = None,
    verbose: options.Verbose = False,
) -> None:
    """Serve models over HTTP, until Ctrl-C or SIGTERM."""
    from srtop.inference.backends.protocol import get_default_threads
    from srtop.web.settings import ServerSettings

    if no_ray and (min_replicas > 1 or (max_replicas or 1) > 1 or gpu_fraction):
        raise SrtopError("--no-ray has no replicas to scale or to share a GPU. Set --processes.")
    if not no_ray and processes != 1:
        raise SrtopError("--processes needs --no-ray. With Ray, set --min-replicas instead.")
    if threads is None:  # Ray Serve and `--processes 0` fill the cores with processes instead.
        threads = get_default_threads(processes) if no_ray and processes else 1
    settings = ServerSettings.from_options(
        models=models,
        device=device,
        threads=threads,
        beam=beam,
        threshold=threshold,
        no_token=no_token,
        allowed_hosts=allowed_hosts,
        request_timeout=request_timeout,
        idle_timeout=idle_timeout,
        request_log=request_log,
    )

    def print_url(url: str) -> None:
        print(f"Serving {', '.join(settings.models)} at {url}", flush=True)

    if no_ray:
        from srtop.web.processes import serve_without_ray

        with _exit_on_sigterm():
            serve_without_ray(settings, host, port, processes, print_url)
    else:
        with explain_missing_dependency("Or serve with --no-ray."):
            from srtop.cluster.serve_endpoint import ReplicaScaling, run_server

        scaling = ReplicaScaling(min_replicas, max_replicas, scale_down_after, gpu_fraction)
        with run_server(settings, host, port, scaling, verbose) as url, _exit_on_sigterm():
            print_url(url)
            threading.Event().wait()


@contextmanager
def _exit_on_sigterm() -> Generator[None]:
    """Make SIGTERM unwind the stack, which drains the server, and exit with status 0."""
    previous_handler = signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
