"""Runs the application on uvicorn in this process, without Ray."""

import asyncio
import gc
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import override

import uvicorn

from srtop.errors import SrtopError
from srtop.web.app import build_app
from srtop.web.connections import IdleTimeoutProtocol
from srtop.web.metrics import ReplicaMetrics
from srtop.web.middleware import BODY_TIMEOUT_SECONDS
from srtop.web.service import ParsingService
from srtop.web.settings import ServerSettings

_SWITCH_INTERVAL_SECONDS = 0.0005


class DrainingServer(uvicorn.Server):
    """A uvicorn server that answers every connection that it has accepted before it stops.

    The constructor loads the models.

    Args:
        settings: The models and the limits.
        metrics: Where requests are counted.
        bind_host: The address that the sockets of `run` listen on.
        on_ready: Called once requests are served.
    """

    def __init__(
        self,
        settings: ServerSettings,
        metrics: ReplicaMetrics,
        bind_host: str,
        on_ready: Callable[[], object] = lambda: None,
    ) -> None:
        self._service = ParsingService(settings, metrics)
        config = uvicorn.Config(
            build_app(self._service, bind_host),
            # uvloop accepts one connection per iteration, so under load they wait in the backlog.
            loop="asyncio",
            http=IdleTimeoutProtocol,
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="error",
            access_log=False,
            timeout_keep_alive=settings.idle_timeout,
            timeout_graceful_shutdown=BODY_TIMEOUT_SECONDS + settings.request_timeout,
        )
        super().__init__(config)
        self._on_ready = on_ready

    @override
    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._on_ready()

    @override
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Accept the backlog as well, whose connections closing a listener would reset."""
        loop = asyncio.get_running_loop()
        for listener in sockets or ():
            with suppress(NotImplementedError):  # Windows's event loop has no readers.
                loop.remove_reader(listener)
        await asyncio.sleep(0.05)  # asyncio attaches an accepted connection in a later iteration.
        backlog = []
        for listener, server in zip(sockets or (), self.servers, strict=True):
            with suppress(OSError):
                while True:
                    backlog.append(listener.accept()[0])
            server.close()
        for connection in backlog:
            await loop.connect_accepted_socket(
                lambda: IdleTimeoutProtocol(self.config, self.server_state, {}), connection
            )
        await super().shutdown(sockets)
        self._service.close_request_log()


def configure_interpreter() -> None:
    """Reduce the pauses of small requests. Call this once a server process has its models."""
    gc.freeze()
    # A small request reacquires the GIL dozens of times, and by default waits 5 ms for each.
    sys.setswitchinterval(_SWITCH_INTERVAL_SECONDS)


def open_listener(host: str, port: int, reuse_port: bool = False) -> socket.socket:
    """Return a socket that listens on `host` and `port`. Port 0 selects a free one."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, reuse_port=reuse_port)
    except OSError as error:
        raise SrtopError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port or --host."
        ) from None
    # Connections inherit this. asyncio sets it only on the sockets that it has created.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def format_url(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
