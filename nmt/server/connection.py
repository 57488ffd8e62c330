"""Adds to uvicorn's HTTP connections what they lack: limits on silence and on headers, and a cheap refusal."""

import json
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from nmt.server.pool import BUSY, Pool

MAX_HEAD = 1 << 16  # bytes of a request's URL and headers
BUSY_BODY = json.dumps({"error": BUSY}).encode()
BUSY_ANSWER = (
    b"HTTP/1.1 503 Service Unavailable\r\nretry-after: 1\r\ncontent-type: application/json\r\n"
    b"content-length: %d\r\n\r\n%b" % (len(BUSY_BODY), BUSY_BODY)
)


class Connection(HttpToolsProtocol):
    """Is closed when it is silent with no request under way, or when its headers are too long.

    While `pool` is full, it answers `POST /translate` by itself. Under overload that is most requests, and any time
    that they cost is taken from translating.
    """

    def __init__(self, pool: Pool, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.pool, self.refusing, self.heard = pool, False, True
        self.is_last = False  # whether the connection ends after the current request
        self.head = 0  # the bytes that have come since the parser last got to a body

    @property
    def _is_idle(self) -> bool:
        return self.cycle is None or self.cycle.response_complete

    def _watch(self) -> None:
        """Close the connection if it has been silent since the last look. A timer for each read would cost more."""
        if self._is_idle and not self.heard:
            self.transport.close()
        self.heard = not self._is_idle
        self.watch = self.loop.call_later(self.timeout_keep_alive, self._watch)

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._watch()

    def connection_lost(self, exc: Exception | None) -> None:
        self.watch.cancel()
        super().connection_lost(exc)

    def data_received(self, data: Any) -> None:
        self.head, self.heard = self.head + len(data), True
        super().data_received(data)
        if self.head > MAX_HEAD and not self.transport.is_closing():
            self.send_400_response("The URL or the headers are too long.")

    def on_headers_complete(self) -> None:
        self.head = 0
        self.refusing = (
            self.pool.is_full
            and (self.parser.get_method(), self.url) == (b"POST", b"/translate")
            and self._is_idle
            and not (self.expect_100_continue or self.flow.write_paused or self.parser.should_upgrade())
        )
        if self.refusing:
            self.transport.write(BUSY_ANSWER)
            self.is_last = not self.parser.should_keep_alive()
        else:
            super().on_headers_complete()
            # Closing before the whole body has come would reset the connection, and the client would miss a 413.
            self.is_last, self.cycle.keep_alive = not self.cycle.keep_alive, True

    def on_body(self, body: bytes) -> None:
        self.head = 0
        if not self.refusing:
            super().on_body(body)

    def on_message_complete(self) -> None:
        if not self.refusing:
            super().on_message_complete()
        if self.is_last:
            self.shutdown()  # closes it now, or after the answer
