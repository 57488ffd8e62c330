"""Reads the fields of a request from JSON or from a form, within limits on size and time. Nothing goes to disk."""

import asyncio
import sys
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any
from urllib.parse import parse_qsl

from pydantic_core import from_json
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request

from nmt.errors import UserError
from nmt.server.pool import Busy
from nmt.server.settings import MB

BODY_SECONDS = 60  # for a whole body to arrive
SMALL = 1 << 16  # bytes. Such a body is read however many others are arriving
MAX_FIELDS = 1000
JSON, FORM, MULTIPART = "application/json", "application/x-www-form-urlencoded", "multipart/form-data"


class _InMemory(MultiPartParser):
    spool_max_size = sys.maxsize


def _collect(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Turn a form into a dict. A repeated `q` is a list of texts; of any other field, the first counts."""
    texts = [value for name, value in pairs if name == "q"]
    return dict(reversed(pairs)) | ({"q": texts} if len(texts) > 1 else {})


def _query(data: bytes) -> list[tuple[str, str]]:
    """Parse a URL-encoded form. Unlike Starlette's parser, this refuses what is not UTF-8."""
    try:
        return parse_qsl(data.decode(), keep_blank_values=True, errors="strict", max_num_fields=MAX_FIELDS)
    except ValueError:
        raise UserError(f"Invalid request: a form must be in UTF-8, with at most {MAX_FIELDS} fields") from None


def _json(data: bytes) -> dict[str, Any]:
    try:
        fields = from_json(data.removeprefix(b"\xef\xbb\xbf"), cache_strings="keys")
    except ValueError:
        fields = None
    if not isinstance(fields, dict):
        raise UserError("Invalid JSON format")
    return fields


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise HTTPException(413, f"Invalid request: the body exceeds the limit of {limit / MB:.3g} MB")


class BodyReader:
    """Reads bodies of up to `limit` bytes. The large ones that are arriving may together hold eight times as much.

    What is not a file has `text_limit`, because all other requests wait while it is parsed.
    """

    def __init__(self, limit: int, text_limit: int) -> None:
        self.limit, self.text_limit, self.held = limit, text_limit, 0

    async def _chunks(self, request: Request, limit: int) -> AsyncGenerator[bytes, None]:
        """Yield a body as it arrives. A chunked one does not state its size, so the bytes are counted too."""
        size = 0
        try:
            async for chunk in request.stream():
                size, self.held = size + len(chunk), self.held + len(chunk)
                _check_size(size, limit)
                if size > SMALL and self.held > 8 * self.limit:
                    raise Busy
                yield chunk
        finally:
            self.held -= size

    async def __call__(self, request: Request) -> dict[str, Any]:
        """Return a request's fields. As in LibreTranslate, those of a form may also be in the URL."""
        kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        limit = self.limit if kind == MULTIPART else self.text_limit
        _check_size(int(request.headers.get("content-length", 0)), limit)
        try:
            async with asyncio.timeout(BODY_SECONDS), aclosing(self._chunks(request, limit)) as chunks:
                if kind == MULTIPART:
                    parser = _InMemory(request.headers, chunks, max_files=1, max_part_size=self.text_limit)
                    form = (await parser.parse()).multi_items()
                else:
                    body = b"".join([chunk async for chunk in chunks])
                    if kind.endswith(("/json", "+json")):
                        return _json(body)
                    form = list(_query(body))
        except TimeoutError:
            raise HTTPException(408, f"The request did not arrive within {BODY_SECONDS} seconds") from None
        except MultiPartException as error:
            raise UserError(f"Invalid request: {error.message}") from None
        return _collect([*_query(request.scope["query_string"]), *form])
