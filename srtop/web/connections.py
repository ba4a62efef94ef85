"""uvicorn's HTTP protocol, with a timeout on connections that have not sent a request."""

import asyncio
from typing import override

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_SHUTDOWN_GRACE_SECONDS = 1


class IdleTimeoutProtocol(HttpToolsProtocol):
    """Closes a connection that sends no complete headers within uvicorn's `timeout_keep_alive`.

    uvicorn's own timer starts only after a response, and any received byte stops it.
    """

    _idle_timer: asyncio.TimerHandle | None = None

    @override
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_idle_timer()

    @override
    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_idle_timer()
        super().connection_lost(exc)

    @override
    def on_headers_complete(self) -> None:
        self._stop_idle_timer()
        super().on_headers_complete()

    @override
    def on_response_complete(self) -> None:
        if not self.pipeline:
            self._start_idle_timer()
        super().on_response_complete()

    @override
    def shutdown(self) -> None:
        """Close after the next response. A request that is in transit has a moment to arrive."""
        self.retire(_SHUTDOWN_GRACE_SECONDS)
        self.loop.call_later(_SHUTDOWN_GRACE_SECONDS, super().shutdown)

    def _start_idle_timer(self) -> None:
        self._stop_idle_timer()
        # Unlike `close`, `abort` does not wait for a client that never reads its response.
        self._idle_timer = self.loop.call_later(self.timeout_keep_alive, self.transport.abort)

    def _stop_idle_timer(self) -> None:
        if self._idle_timer:
            self._idle_timer.cancel()
        self._idle_timer = None
