"""Adds to uvicorn's HTTP connections what they lack: limits on silence and on headers, and a cheap refusal.

uvicorn has no setting for any of these, and its class is no public interface. So pyproject.toml pins its version.
"""

import json
from typing import Any

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from nmt.server.pool import BUSY, Pool

MAX_HEAD = 1 << 16  # bytes of a request's URL and headers
BUSY_BODY = json.dumps({"error": BUSY}).encode()
BUSY_ANSWER = (
    b"HTTP/1.1 503 Service Unavailable\r\nretry-after: 1\r\ncontent-type: application/json\r\n"
    b"content-length: %d\r\n\r\n%b" % (len(BUSY_BODY), BUSY_BODY)
)


class Connection(HttpToolsProtocol):
    """Is closed when it has had no request for a while, or when its headers are too long.

    While `pool` is full, it answers `POST /translate` by itself. Under overload that is most requests, and any time
    that they cost is taken from translating.
    """

    def __init__(self, pool: Pool, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.pool = pool
        self.was_used = True  # whether it has had a request since `_watch` last ran
        self.for_app = True  # whether the application gets the current request
        self.is_last = False  # whether the connection ends after the current request
        self.head_bytes = 0  # that have come since the parser last got to a body

    @property
    def _is_idle(self) -> bool:
        return self.cycle is None or self.cycle.response_complete

    def _watch(self) -> None:
        """Close an unused connection. Headers that trickle in do not count as use, nor does a refused body."""
        if self._is_idle and not self.was_used:
            self.transport.close()
        self.was_used = not self._is_idle
        self.watch = self.loop.call_later(self.timeout_keep_alive, self._watch)

    def timeout_keep_alive_handler(self) -> None:
        """Leave this to `_watch`. uvicorn's own timer misses a client that never finishes a request."""

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._watch()

    def connection_lost(self, exc: Exception | None) -> None:
        self.watch.cancel()
        super().connection_lost(exc)

    def data_received(self, data: Any) -> None:
        self.head_bytes += len(data)
        try:
            while data:
                data = self._parse(data)
            if self.head_bytes > MAX_HEAD:
                raise HttpParserError
        except HttpParserError:
            self.send_400_response("This is not valid HTTP, or its URL and headers are too long.")

    def _parse(self, data: bytes) -> bytes:
        """Parse some bytes, and return those that must be parsed again.

        Java's client offers to upgrade to HTTP/2, and the parser then skips the request's body. So such a request is
        read a second time, without its offer.
        """
        try:
            self.parser.feed_data(data)
        except HttpParserUpgrade as upgrade:
            method, version = self.parser.get_method(), self.parser.get_http_version().encode()
            if method == b"CONNECT":
                raise HttpParserError from None
            self.parser = HttpRequestParser(self)
            headers = b"".join(b"%b: %b\r\n" % header for header in self.headers if header[0] != b"upgrade")
            return b"%b %b HTTP/%b\r\n%b\r\n%b" % (method, self.url, version, headers, data[upgrade.args[0] :])
        return b""

    def _can_refuse(self) -> bool:
        """Tell whether `BUSY_ANSWER` may be sent now, and is all that this request needs."""
        return (
            (self.parser.get_method(), self.url) == (b"POST", b"/translate")
            and self._is_idle
            and not (self.expect_100_continue or self.flow.write_paused)
            and b"origin" not in dict(self.headers)  # a web page can only read an answer with the headers of CORS
        )

    def on_headers_complete(self) -> None:
        if self.head_bytes > MAX_HEAD and len(self.url) + sum(len(a) + len(b) for a, b in self.headers) > MAX_HEAD:
            raise HttpParserError
        self.head_bytes, self.was_used = 0, True
        if self.parser.should_upgrade():
            self.for_app = self.is_last = False
        elif self.pool.is_full and self._can_refuse():
            self.transport.write(BUSY_ANSWER)
            self.for_app, self.is_last = False, not self.parser.should_keep_alive()
        else:
            super().on_headers_complete()
            self.for_app, self.is_last = True, not self.cycle.keep_alive
            # Closing before the whole body has come would reset the connection, and the client would miss a 413.
            self.cycle.keep_alive = True

    def on_body(self, body: bytes) -> None:
        self.head_bytes = 0
        if self.for_app:
            super().on_body(body)

    def on_message_complete(self) -> None:
        if self.for_app:
            super().on_message_complete()
        if self.is_last:
            self.shutdown()  # closes it now, or after the answer
