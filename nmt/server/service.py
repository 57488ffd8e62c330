"""Decides which worker does a job, and keeps the workers' models up to date."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from starlette.requests import ClientDisconnect

from nmt.errors import UserError
from nmt.kernels.compiler import find_compiler
from nmt.search.autobuild import NO_COMPILER
from nmt.server.engine import Engine, Job, Result
from nmt.server.failures import Failure
from nmt.server.pool import Pool
from nmt.server.worker import Worker

log = logging.getLogger(__name__)

SHORT = 2000  # characters. A request with more is a long one
BATCH = 4000  # characters of short requests
LONG_WORKERS = 4  # at least
LONG_LIMIT = 32  # long requests that are accepted at once
# The niceness of the workers. HTTP comes before all of them, so that a refusal is quick however busy the cores are.
FOREGROUND, BACKGROUND = 5, 15


class Service:
    """Sends short requests to workers that batch them. Each long one gets a process of its own, with a low priority.

    So the operating system shares the cores out, and no short request ever waits for a step of a long one.
    """

    def __init__(self, engine: Engine, workers: int, max_queue: int, load: Callable[[], Engine] | None = None) -> None:
        """With `load`, each worker loads an engine of its own. Otherwise they are forks that share `engine`."""
        self.engine, self.forks = engine, load is None
        start = load or (lambda: engine)
        long_workers = max(workers, LONG_WORKERS) if self.forks else workers
        self.short = Pool([Worker(start, self.forks, FOREGROUND) for _ in range(workers)], max_queue, BATCH)
        self.long = Pool([Worker(start, self.forks, BACKGROUND) for _ in range(long_workers)], LONG_LIMIT, 0)
        self.builder = Worker(lambda: self._build, niceness=BACKGROUND)
        self.workers = [*self.short.workers, *self.long.workers, self.builder]

    async def run(self, job: Job, hang_up: Callable[[], Awaitable[object]]) -> Result:
        """Do a job. A long one is dropped when `hang_up` returns; a short one is not worth watching."""
        size = (sum(map(len, job.contents)) + len(job.contents)) * (1 + job.alternatives)
        if size <= SHORT and isinstance(job.contents[0], str):  # a small file may unpack to any size
            return await self.short.run(job, size)
        work, watch = asyncio.create_task(self.long.run(job)), asyncio.ensure_future(hang_up())
        try:
            await asyncio.wait([work, watch], return_when=asyncio.FIRST_COMPLETED)
            if not work.done():
                raise ClientDisconnect
            return work.result()
        finally:
            work.cancel()
            watch.cancel()

    def _build(self, _: None) -> None:
        """Compile the decoder. This runs in the builder's process."""
        self.engine.compile()

    async def compile(self) -> None:
        """Build any missing decoder in the background, and then have the workers use it."""
        if not (self.forks and self.engine.can_compile()):
            return
        if not find_compiler():
            log.warning("A compiled decoder would translate two or more times as fast, but %s", NO_COMPILER)
            return
        log.info("Compiling the decoder in the background. Until that is done, translating is slower")
        try:
            await self.builder.call(None)
        except (Failure, UserError) as error:
            log.warning("Translating uncompiled: %s", error)
            return
        finally:
            self.builder.stop()
        self.engine.compile()  # only loads the build, for the new forks
        for worker in self.workers:
            worker.outdated = True
        log.info("The decoder is compiled")

    def stop(self) -> None:
        """End every worker."""
        for worker in self.workers:
            worker.stop()
