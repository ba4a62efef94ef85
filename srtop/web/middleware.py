"""ASGI middleware that bounds a request's size, its duration and the number of requests."""

import asyncio
from contextlib import suppress

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from srtop.web.errors import OverloadError, build_error_response

MAX_BODY_BYTES = 1 << 20
BODY_TIMEOUT_SECONDS = 10
MAX_CONCURRENT_REQUESTS = 256
MAX_BUFFERED_BYTES = 64 << 20
"""The limit on the total size of the incomplete bodies."""
TIMEOUT_HEADER = "x-request-timeout-seconds"

_LINGER_BYTES, _LINGER_SECONDS = 16 << 20, 1


class BodyLimitMiddleware:
    """Passes a request on only with its whole body, so that a stalled upload holds no slot.

    It runs in the application, and also in Ray's proxy, which would buffer any body.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._request_count = self._buffered_bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        try:
            body = await self._read_body(scope, receive)
        except HTTPException as error:
            response = build_error_response(error)
            if error.status_code == 413 and scope["path"].endswith("/model/parse"):
                from srtop.web.rasa import build_fallback  # Too slow for the proxy's start.

                response = JSONResponse(build_fallback("").to_dict())  # Rasa ignores an error.
            return await _respond_and_close(response, receive, send)
        if scope["method"] == "POST" and self._request_count >= MAX_CONCURRENT_REQUESTS:
            return await build_error_response(OverloadError())(scope, receive, send)
        messages: list[Message] = [{"type": "http.request", "body": body, "more_body": False}]

        async def replay_body() -> Message:
            return messages.pop() if messages else await receive()

        self._request_count += 1
        try:
            await self._app(scope, replay_body, send)
        finally:
            self._request_count -= 1

    async def _read_body(self, scope: Scope, receive: Receive) -> bytes:
        _check_size(int(Headers(scope=scope).get("content-length", 0)))
        body = bytearray()
        try:
            async with asyncio.timeout(BODY_TIMEOUT_SECONDS):
                while (message := await receive())["type"] == "http.request":
                    chunk = message.get("body", b"")
                    body += chunk
                    self._buffered_bytes += len(chunk)
                    _check_size(len(body))
                    if not message.get("more_body"):
                        return bytes(body)
                    if self._buffered_bytes > MAX_BUFFERED_BYTES:
                        raise OverloadError
        except TimeoutError:
            pass
        finally:
            self._buffered_bytes -= len(body)
        raise HTTPException(408, f"The body did not arrive in {BODY_TIMEOUT_SECONDS} seconds.")


class DeadlineMiddleware:
    """Cancels a POST request when its client disconnects, or after `timeout` seconds.

    The header `TIMEOUT_HEADER` can shorten the timeout. `BodyLimitMiddleware` must come first.
    """

    def __init__(self, app: ASGIApp, timeout: float) -> None:
        self._app, self._timeout = app, timeout

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST":
            return await self._app(scope, receive, send)
        body_message, seconds = await receive(), self._get_timeout(scope)
        deadline = asyncio.timeout(seconds)

        async def replay_body() -> Message:
            return body_message

        async def expire_on_disconnect() -> None:
            await receive()
            if not deadline.expired():
                deadline.reschedule(0)

        async def send_without_deadline(message: Message) -> None:
            watcher.cancel()
            deadline.reschedule(None)
            await send(message)

        watcher = asyncio.create_task(expire_on_disconnect())
        try:
            async with deadline:
                await self._app(scope, replay_body, send_without_deadline)
        except TimeoutError:
            message = (
                f"The request took over {seconds:g} seconds. Send fewer texts, or lower top_k."
            )
            status = 499 if watcher.done() else 408  # As in nginx, 499 counts a disconnection.
            await build_error_response(HTTPException(status, message))(scope, receive, send)
        finally:
            watcher.cancel()

    def _get_timeout(self, scope: Scope) -> float:
        with suppress(ValueError):
            if 0 < (seconds := float(Headers(scope=scope).get(TIMEOUT_HEADER, 0))) < self._timeout:
                return seconds
        return self._timeout


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise HTTPException(
            413, f"The body exceeds the limit of {MAX_BODY_BYTES} bytes. Send fewer utterances."
        )


async def _respond_and_close(response: JSONResponse, receive: Receive, send: Send) -> None:
    """Respond to a request whose body is incomplete, and close its connection.

    Closing with unread data resets the connection, and a client that is still sending may then
    miss the response. So a bounded part of the body is discarded first.
    """
    headers = [*response.raw_headers, (b"connection", b"close")]
    await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
    await send({"type": "http.response.body", "body": response.body, "more_body": True})
    with suppress(TimeoutError):
        async with asyncio.timeout(_LINGER_SECONDS):
            byte_count = 0
            while byte_count < _LINGER_BYTES and (message := await receive()).get("more_body"):
                byte_count += len(message["body"])
    await send({"type": "http.response.body"})
