"""Runs the application on uvicorn until a signal stops it."""

import asyncio
import logging
import socket
from contextlib import AbstractContextManager
from functools import partial

import uvicorn

from nmt.errors import Interrupted
from nmt.runtime.signals import on_stop_signal
from nmt.server.access import Access
from nmt.server.app import make_app
from nmt.server.connection import Connection
from nmt.server.listening import BACKLOG, allow_many_connections, is_public, url_of
from nmt.server.service import Service
from nmt.server.settings import Settings

log = logging.getLogger(__name__)

IDLE_SECONDS = 30  # after which a connection without a request is closed
HEADERS = [("cache-control", "no-store"), ("x-content-type-options", "nosniff")]
QUIET_LOGGERS = ("uvicorn.error", "python_multipart.multipart")  # their messages quote requests


class _Server(uvicorn.Server):
    """Finishes the accepted requests at the first stop signal, and ends at once at the second."""

    signal = 0

    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        return on_stop_signal(self._stop)

    def _stop(self, number: int) -> None:
        self.should_exit, self.force_exit = True, self.should_exit
        self.signal = self.signal or number
        if self.force_exit:
            for connection in list(self.server_state.connections):
                asyncio.get_running_loop().call_soon_threadsafe(connection.transport.abort)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        log.info("Listening on %s", *map(url_of, sockets or ()))


def run(service: Service, settings: Settings, listener: socket.socket) -> None:
    """Serve requests, and raise `Interrupted` at the end."""
    for name in QUIET_LOGGERS:
        logging.getLogger(name).disabled = True
    allow_many_connections()
    app = make_app(service, settings, Access(settings, is_public(listener.getsockname()[0])))
    server = _Server(
        uvicorn.Config(
            app,
            http=partial(Connection, service.short),  # type: ignore[arg-type]
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            server_header=False,
            headers=HEADERS,
            backlog=BACKLOG,
            timeout_keep_alive=IDLE_SECONDS,
        )
    )

    async def main() -> None:
        compiling = asyncio.create_task(service.compile())
        try:
            await server.serve([listener])
        finally:
            compiling.cancel()
            service.stop()

    # uvloop is not used: it accepts one connection in each turn, so under load new clients wait for seconds.
    asyncio.run(main())
    raise Interrupted(server.signal)
