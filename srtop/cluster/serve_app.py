"""The Ray Serve application: batching, autoscaling replicas of the web app."""

import asyncio
from typing import cast

from fastapi import FastAPI
from ray import serve

from srtop.cluster.embedded import get_serve_host
from srtop.cluster.resources import check_reserved_gpu
from srtop.cluster.serve_metrics import SharedMetrics
from srtop.web.app import build_app
from srtop.web.server import configure_interpreter
from srtop.web.service import ParsingService
from srtop.web.settings import ServerSettings

# A replica admits or rejects a request itself, by its cost. So Ray's limit is far higher, and its
# queue holds requests only while no replica runs.
MAX_ONGOING_REQUESTS = 1024
MAX_QUEUED_REQUESTS = 128
MAX_TRANSIT_PERIODS = 3
TRANSIT_SECONDS = 2
"""The time that a drain allows for a request or a response to pass through the proxy."""
AUTOSCALING = {
    "min_replicas": 1,
    "target_ongoing_requests": 3,  # A replica may reject the fifth large request.
    "look_back_period_s": 5,
    "metrics_interval_s": 1,
    "upscale_delay_s": 5,
}


@serve.deployment(
    name="parser",
    autoscaling_config=AUTOSCALING,
    max_ongoing_requests=MAX_ONGOING_REQUESTS,
    max_queued_requests=MAX_QUEUED_REQUESTS,
    backpressure_config={"retry_after_s": 1},
    max_surge_percent=100,  # In a redeployment, an old replica stops once its successor is ready.
    graceful_shutdown_timeout_s=70,
    health_check_period_s=2,
    logging_config={"enable_access_log": False},
)
@serve.ingress()
class Replica:
    """One process of the deployment. It gets requests only once its models are loaded and warm."""

    def __init__(self, settings: ServerSettings) -> None:
        self._host = get_serve_host()
        settings.check_exposure(self._host)
        check_reserved_gpu()
        self._service = ParsingService(settings, SharedMetrics())
        configure_interpreter()

    def __serve_build_asgi_app__(self) -> FastAPI:
        return build_app(self._service, self._host)

    def __del__(self) -> None:
        """Ray Serve calls this before it stops a replica, which runs no `atexit` handler."""
        if hasattr(self, "_service"):  # The constructor may have raised.
            self._service.close_request_log()

    async def drain_requests(self) -> None:
        """Answer the accepted requests and reject others. `serve.shutdown` would cut them off."""
        for _ in range(MAX_TRANSIT_PERIODS):  # Requests may still be queued in the proxy.
            received_count = self._service.received_count
            await asyncio.sleep(TRANSIT_SECONDS)
            if self._service.received_count == received_count:
                break
        await self._service.drain_requests()
        await asyncio.sleep(TRANSIT_SECONDS)


DEPLOYMENT = cast(serve.Deployment, Replica)
"""Type checkers do not see that the decorator has replaced the class."""


def application(settings: ServerSettings) -> serve.Application:
    """Build the application from the `args` of a Serve config."""
    return DEPLOYMENT.bind(settings)
