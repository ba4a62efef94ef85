"""The limits that apply in Ray's own HTTP server, before a request takes a replica's slot."""

import time
from collections import deque
from itertools import islice

from starlette.middleware import Middleware
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.config import HTTP_PROTOCOLS

from srtop.web.connections import IdleTimeoutProtocol
from srtop.web.errors import OverloadError, build_error_response
from srtop.web.middleware import BodyLimitMiddleware

PROXY_ENVIRONMENT = {"RAY_SERVE_HTTP_PROXY_CALLBACK_IMPORT_PATH": f"{__name__}.configure_proxy"}

MIN_CONCURRENCY = 40
MAX_BACKLOG_SECONDS = 2
# A burst is admitted until this many of its requests are this old.
_OVERDUE_COUNT, _OVERDUE_SECONDS = 8, 0.5


def configure_proxy() -> list[Middleware]:
    """Return the middleware of Ray's proxy. Behind HAProxy, each replica calls this too."""
    # Ray has no option for uvicorn's protocol class, so this changes the default.
    HTTP_PROTOCOLS["auto"] = f"{IdleTimeoutProtocol.__module__}:{IdleTimeoutProtocol.__name__}"
    # The last is the outermost, so a stalled upload is not in the backlog.
    return [Middleware(BacklogLimitMiddleware), Middleware(BodyLimitMiddleware)]


class BacklogLimitMiddleware:
    """Rejects a POST while more are in flight than finished in the last `MAX_BACKLOG_SECONDS`.

    A replica's own rejection would wait in Ray's routing, which can cost more than a parse.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._start_times: dict[object, float] = {}
        self._finish_times: deque[float] = deque()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST":
            await self._app(scope, receive, send)
        elif self._is_overloaded():
            await build_error_response(OverloadError())(scope, receive, send)
        else:
            self._start_times[request_id := object()] = time.monotonic()
            try:
                await self._app(scope, receive, send)
            finally:
                del self._start_times[request_id]
                self._finish_times.append(time.monotonic())

    def _is_overloaded(self) -> bool:
        now = time.monotonic()
        while self._finish_times and self._finish_times[0] < now - MAX_BACKLOG_SECONDS:
            self._finish_times.popleft()
        if len(self._start_times) < max(MIN_CONCURRENCY, len(self._finish_times)):
            return False
        start_time = next(islice(self._start_times.values(), _OVERDUE_COUNT - 1, None))
        return now - start_time > _OVERDUE_SECONDS
