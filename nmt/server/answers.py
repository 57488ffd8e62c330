"""Makes the answers in JSON, also those to errors."""

import logging

from pydantic_core import to_json
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response

from nmt.errors import UserError
from nmt.server.failures import describe
from nmt.server.pool import BUSY, Busy

log = logging.getLogger(__name__)


def json_response(content: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    """Make an answer in JSON. FastAPI's own way takes several times as long."""
    return Response(to_json(content), status, headers, "application/json")


async def error_response(_: object, error: Exception) -> Response:
    """Answer an error as LibreTranslate does. One that is not the client's fault is logged, without its message."""
    if isinstance(error, HTTPException):
        return json_response({"error": error.detail}, error.status_code, dict(error.headers or {}))
    if isinstance(error, UserError | ClientDisconnect):
        return json_response({"error": str(error)}, 400)
    if isinstance(error, Busy):
        return json_response({"error": BUSY}, 503, {"retry-after": "1"})
    log.error("A request failed: %s", describe(error))
    return json_response({"error": "Cannot translate text: the server's log has the reason"}, 500)
