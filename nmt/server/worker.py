"""A worker process, which the event loop talks to without any thread.

The server's main process runs Python on one thread only, and has torch use no other. So it can fork safely at any time,
and a worker that has died is replaced in milliseconds by one that shares the models' memory.
"""

import asyncio
import gc
import os
import pickle
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from multiprocessing import get_context
from typing import Any

from nmt.errors import RunError, UserError
from nmt.runtime.signals import STOP_SIGNALS
from nmt.server.failures import Failure, describe
from nmt.workers import Function, open_files

HEADER_BYTES = 8  # hold the size of an answer
LARGE = 1 << 17  # bytes of an answer. After a larger one a fork is ended, or it would keep the memory that it needed


def _work(channel: socket.socket, start: Callable[[], Function], niceness: int, inherited: list[int]) -> None:
    """Answer the parent's calls until it is gone."""
    os.setpgid(0, 0)  # so that stopping it also stops the programs that it has started
    os.nice(niceness)
    for number in STOP_SIGNALS:  # systemd signals every process, and the parent must still finish its requests
        signal.signal(number, signal.SIG_IGN)
    # It lets go of the clients' connections. It also has no standard error, where a library might print a user's text.
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in {1, 2, *inherited} - {channel.fileno()}:
        os.dup2(nothing, descriptor)
    gc.freeze()  # searching inherited objects for garbage would take time, and copy their memory
    function, calls = cache(start), channel.makefile("rb")

    def answer(argument: Any) -> Any:
        try:
            return function()(argument)
        except UserError as error:
            return UserError(str(error))
        except BaseException as error:  # a panic in a Rust library is no Exception
            return Failure(str(error) if isinstance(error, RunError) else describe(error))

    def send(data: bytes) -> None:
        channel.sendall(len(data).to_bytes(HEADER_BYTES) + data)

    with suppress(EOFError, OSError):
        while True:
            send(pickle.dumps(answer(pickle.load(calls))))


class Worker:
    """Calls the function that `start` makes, in a process that is started when it is first needed.

    Unless it may `fork`, the process is a new program that gets `start` by pickling. A GPU needs that.
    """

    def __init__(self, start: Callable[[], Function], fork: bool = True, niceness: int = 0) -> None:
        self.start, self.fork, self.niceness = start, fork, niceness
        self.process: Any = None
        self.writer: Any = None
        self.outdated = False  # if so, the next call gets a new process

    async def _launch(self) -> None:
        """Start a new process, in place of any old one."""
        self.stop()
        ours, theirs = socket.socketpair()
        with theirs:
            arguments = theirs, self.start, self.niceness, open_files() if self.fork else []
            process = get_context("fork" if self.fork else "spawn").Process(target=_work, args=arguments)  # type: ignore[attr-defined]
            process.start()
        self.process, self.outdated = process, False  # before any `await`, during which `stop` may be called
        self.reader, self.writer = await asyncio.open_connection(sock=ours)

    async def call(self, argument: Any) -> Any:
        """Return the function's result. Raise its `UserError`, or a `Failure` for anything else that goes wrong."""
        try:
            if self.process is None or self.outdated or self.reader.at_eof():
                await self._launch()
            self.writer.write(pickle.dumps(argument))
            size = int.from_bytes(await self.reader.readexactly(HEADER_BYTES))
            answer = pickle.loads(await self.reader.readexactly(size))
        except (EOFError, OSError):
            self.stop()
            raise Failure("a worker process died or could not start, perhaps because memory ran out") from None
        if size > LARGE and self.fork:
            self.stop()
        if isinstance(answer, Exception):
            raise answer
        return answer

    def stop(self) -> None:
        """Kill the process. A call that is under way fails.

        This does not wait, since a process with a low priority may take long to end. The next start collects it.
        """
        process, self.process = self.process, None
        if process and process.is_alive():
            with suppress(ProcessLookupError):  # it has no group of its own yet
                os.killpg(process.pid, signal.SIGKILL)
            process.kill()
        if self.writer:
            self.writer.close()
