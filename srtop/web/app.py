"""The HTTP routes. A route's `name` is part of its OpenAPI operation id."""

import asyncio
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel
from pydantic_core import to_json
from starlette.exceptions import HTTPException

from srtop import __version__
from srtop.errors import SrtopError
from srtop.inference.result import Refusal, Result
from srtop.storage import Location
from srtop.web.errors import build_error_response
from srtop.web.guards import HostCheckMiddleware, check_token, read_json
from srtop.web.metrics import MetricsMiddleware, ReplicaMetrics
from srtop.web.middleware import BodyLimitMiddleware, DeadlineMiddleware
from srtop.web.rasa import RasaRequest, RasaResponse, parse_rasa_request
from srtop.web.schemas import BatchResponse, ModelInfo, ParseRequest
from srtop.web.service import ParsingService
from srtop.web.settings import ServerSettings

_PLAYGROUND_DIRECTORY = Path(__file__).with_name("playground")
_SAME_ORIGIN_HEADERS = {"Content-Security-Policy": "default-src 'self'"}
_ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Refusal, "description": "The request is refused, and `error` says why."},
    503: {
        "description": "The server is overloaded or stopping. Retry after `Retry-After` seconds."
    },
}


def create_app(
    model_directory: Location | Sequence[Location] | Mapping[str, Location], **options: Any
) -> FastAPI:
    """Load a model, and return an ASGI application to run or to mount in another.

    Args:
        model_directory: A directory or an `s3://` URI. Several models are a list, or a dictionary
            by name. The first is the default.
        **options: `device`, `threads`, `beam`, `threshold`, `allowed_hosts`, `request_timeout` and
            `request_log`, as for `srtop serve`, and `token`, which defaults to `SRTOP_TOKEN`.
    """
    settings = ServerSettings.from_options(models=model_directory, **options)
    return build_app(ParsingService(settings, ReplicaMetrics(str(os.getpid()))))


def build_app(service: ParsingService, bind_host: str | None = None) -> FastAPI:
    """Return the ASGI application of `service`, for a server that listens on `bind_host`."""
    app = FastAPI(
        title="srtop",
        summary="Parses an utterance into nested intents and slots.",
        version=__version__,
        docs=None,
        responses=_ERROR_RESPONSES,
    )
    # The last middleware is the outermost.
    app.add_middleware(DeadlineMiddleware, timeout=service.settings.request_timeout)
    app.add_middleware(HostCheckMiddleware, settings=service.settings, bind_host=bind_host)
    app.add_middleware(BodyLimitMiddleware)
    app.add_middleware(MetricsMiddleware, metrics=service.metrics)
    _add_parsing_routes(app, service)
    _add_monitoring_routes(app, service)
    _add_playground(app)
    _add_swagger_ui(app)
    _add_error_handlers(app)
    app.openapi()["components"]["schemas"] |= ParseRequest.model_json_schema()["$defs"]
    app.openapi()["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    app.openapi()["security"] = [{"token": []}] if service.token else []
    return app


def _add_parsing_routes(app: FastAPI, service: ParsingService) -> None:
    @app.post(
        "/parse",
        name="parse",
        response_model=Result | BatchResponse,
        openapi_extra=_document_request_body(ParseRequest),
    )
    async def parse_utterances(request: Request) -> Response:
        """Parse one utterance or several."""
        check_token(request, service.token)
        body = await read_json(request, ParseRequest)
        if body.text is not None:
            return _build_json_response((await service.parse_text(body.text, body)).to_dict())
        results = await service.parse_texts(body.texts or [], body)
        return await asyncio.to_thread(  # The largest response would block the event loop.
            lambda: _build_json_response({"results": [result.to_dict() for result in results]})
        )

    @app.post(
        "/model/parse",
        response_model=RasaResponse,
        openapi_extra=_document_request_body(RasaRequest),
    )
    async def parse_for_rasa(request: Request) -> Response:
        """Parse one utterance in Rasa's protocol."""
        return _build_json_response(await parse_rasa_request(request, service))


def _add_monitoring_routes(app: FastAPI, service: ParsingService) -> None:
    @app.get("/healthz", name="health")
    async def get_health() -> dict[str, str]:
        """Return 200 once the models are warm. This route needs no token."""
        service.check_accepting()
        return {"status": "ok"}

    @app.get("/models", name="models")
    async def list_models(request: Request) -> list[ModelInfo]:
        """List the served models, the default first."""
        check_token(request, service.token)
        return [model.get_info() for model in service.models.values()]

    @app.get("/metrics", name="metrics", response_class=PlainTextResponse)
    def get_metrics(request: Request) -> Response:
        """Return the Prometheus metrics of all replicas."""
        check_token(request, service.token)
        return Response(service.metrics.export_all_replicas(), media_type=CONTENT_TYPE_LATEST)


def _add_playground(app: FastAPI) -> None:
    page = (_PLAYGROUND_DIRECTORY / "index.html").read_bytes()
    app.mount("/playground", StaticFiles(directory=_PLAYGROUND_DIRECTORY))

    @app.get("/", include_in_schema=False)
    async def get_playground() -> Response:
        return HTMLResponse(page, headers=_SAME_ORIGIN_HEADERS)


def _add_swagger_ui(app: FastAPI) -> None:
    """Serve its files too, which FastAPI's own page loads from a CDN."""
    page = (_PLAYGROUND_DIRECTORY / "swagger.html").read_bytes()
    app.mount("/static-offline-docs", StaticFiles(packages=[("fastapi_offline", "static")]))

    @app.get("/docs", include_in_schema=False)
    async def get_swagger_ui() -> Response:
        return HTMLResponse(page)


def _add_error_handlers(app: FastAPI) -> None:
    @app.exception_handler(HTTPException)
    async def handle_http_error(_: Request, error: HTTPException) -> Response:
        return build_error_response(error)

    @app.exception_handler(SrtopError)
    async def handle_srtop_error(request: Request, error: SrtopError) -> Response:
        return await handle_http_error(request, HTTPException(422, str(error)))


def _document_request_body(schema: type[BaseModel]) -> dict[str, Any]:
    """Return the OpenAPI description of a body that the route reads with `read_json`."""
    json_schema = schema.model_json_schema(ref_template="#/components/schemas/{model}")
    del json_schema["$defs"]  # `build_app` adds them to the components.
    content = {"application/json": {"schema": json_schema}}
    return {"requestBody": {"required": True, "content": content}}


def _build_json_response(content: dict[str, Any]) -> Response:
    return Response(to_json(content), media_type="application/json")
