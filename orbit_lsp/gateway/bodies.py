"""JSON in and out of the HTTP gateway."""

import json
from typing import TypeVar

from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.validation import describe

Shape = TypeVar("Shape", bound=BaseModel)


async def read_body(request: Request, shape: type[Shape], most_bytes: int = 1_000_000) -> Shape:
    too_large = HTTPException(413, f"The request is over {most_bytes:,} bytes. Send less.")
    if int(request.headers.get("content-length", 0)) > most_bytes:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > most_bytes:
            raise too_large
    try:
        return shape.model_validate_json(body or b"{}")
    except ValidationError as error:
        raise UsageError(describe(error, shape)) from None


def respond(data: object, status: int = 200) -> Response:
    """As ASCII, which can spell even the stand-ins for a file's undecodable bytes."""
    return Response(json.dumps(data), status, media_type="application/json")
