"""HTTP errors. Ray's proxy imports this module, so it must not import the parser."""

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse


class OverloadError(HTTPException):
    """The 503 for a request that was not admitted, and so can be sent again."""

    def __init__(self, cause: str = "The server is overloaded") -> None:
        super().__init__(503, f"{cause}. Retry after 1 second.", {"Retry-After": "1"})


def build_error_response(error: HTTPException) -> JSONResponse:
    return JSONResponse({"error": error.detail}, error.status_code, error.headers)
