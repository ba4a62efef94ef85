"""The checks of a request before it reaches a model: host, origin, token and schema."""

import secrets

from fastapi import Request
from pydantic import BaseModel, SecretStr, ValidationError
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from srtop.web.errors import build_error_response
from srtop.web.settings import ServerSettings, is_loopback, parse_host_name


class HostCheckMiddleware:
    """Rejects a foreign `Host` or `Origin`, by which a web page could use an open local server.

    Args:
        app: The wrapped application.
        settings: The check applies on loopback without a `token`, and with `allowed_hosts`.
        bind_host: The address that the server listens on. None takes each connection's.
    """

    def __init__(self, app: ASGIApp, settings: ServerSettings, bind_host: str | None) -> None:
        self._app, self._settings, self._bind_host = app, settings, bind_host

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and self._is_enabled(scope):
            headers = Headers(scope=scope)
            for header in ("Host", "Origin"):
                if (value := headers.get(header)) is not None and not self._is_allowed(value):
                    message = (
                        f"The {header} {value[:80]!r} is not allowed. To serve it, add "
                        "--allowed-host (`allowed_hosts` in a Serve config or in create_app)."
                    )
                    response = build_error_response(HTTPException(403, message))
                    await response(scope, receive, send)
                    return
        await self._app(scope, receive, send)

    def _is_enabled(self, scope: Scope) -> bool:
        if allowed_hosts := self._settings.allowed_hosts:
            return "*" not in allowed_hosts
        address = self._bind_host
        if address is None:
            address, port = scope.get("server") or ("", None)
            if port is None:  # A Unix socket, or an in-process client.
                return False
        return not self._settings.token and is_loopback(address)

    def _is_allowed(self, value: str) -> bool:
        name = parse_host_name(value)
        return (
            is_loopback(name) or name.endswith(".localhost") or name in self._settings.allowed_hosts
        )


def check_token(request: Request, token: SecretStr, token_in_body: str | None = None) -> None:
    """Raise 401 unless `request` has the server's token.

    Args:
        request: Its `Authorization` header is checked.
        token: The server's token. An empty one admits every request.
        token_in_body: The token of a Rasa request, which counts if there is no bearer header.
    """
    if not token:
        return
    scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
    request_token = credentials if scheme.lower() == "bearer" else token_in_body or ""
    if not secrets.compare_digest(request_token.encode(), token.get_secret_value().encode()):
        raise HTTPException(
            401,
            "The token is missing or wrong. Send it as `Authorization: Bearer TOKEN`.",
            {"WWW-Authenticate": "Bearer"},
        )


async def read_json[Body: BaseModel](request: Request, schema: type[Body]) -> Body:
    """Read the body of `request` as JSON that matches `schema`, whatever its content type."""
    try:
        return schema.model_validate_json(await request.body())
    except ValidationError as error:
        first_error = error.errors()[0]
        field = ".".join(map(str, first_error["loc"]))[:80] or "body"
        raise HTTPException(422, f"{field}: {first_error['msg']}") from None
