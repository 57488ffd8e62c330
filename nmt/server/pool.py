"""A queue of jobs in front of some workers. Jobs that wait together are sent as one batch."""

import asyncio
import math
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

from nmt.server.worker import Worker

TURNAROUND = 0.0003  # seconds that HTTP takes for one answer and for its client's next request
LONGEST_PAUSE = 0.01  # seconds between two batches
BUSY = "The server is busy; try again shortly"


class Busy(Exception):
    """The server has as much work as it accepts."""


class _Entry(NamedTuple):
    job: Any
    size: int
    result: asyncio.Future[Any]


class Pool:
    """Runs jobs in order. A worker's function takes a list of jobs, and returns a result for each.

    At most `limit` jobs are accepted at once. A batch is closed once their sizes add up to `batch_size`.
    """

    def __init__(self, workers: Sequence[Worker], limit: int, batch_size: int) -> None:
        self.workers, self.limit, self.batch_size = workers, limit, batch_size
        self.idle = list(workers)  # a stack, so that a light load needs few processes and finds their caches warm
        self.queue: deque[_Entry] = deque()
        self.accepted = 0
        self.alone: dict[asyncio.Future[Any], Worker] = {}  # the jobs that have a worker to themselves
        self.tasks: set[asyncio.Task[None]] = set()

    @property
    def is_full(self) -> bool:
        return self.accepted >= self.limit

    async def run(self, job: Any, size: int = 1) -> Any:
        """Return a job's result, or raise `Busy` at once. Cancelling this drops the job, even if it has begun."""
        if self.is_full:
            raise Busy
        entry = _Entry(job, size, asyncio.get_running_loop().create_future())
        self.queue.append(entry)
        self.accepted += 1
        if self.idle and len(self.queue) == 1:
            self._wake()
        try:
            return await entry.result
        except asyncio.CancelledError:
            self.queue = deque(other for other in self.queue if other is not entry)
            if worker := self.alone.get(entry.result):
                worker.stop()
            raise
        finally:
            self.accepted -= 1

    def _wake(self) -> None:
        """Put an idle worker to work. It begins after the requests that have already arrived are in the queue."""
        task = asyncio.create_task(self._feed(self.idle.pop()))
        self.tasks.add(task)
        task.add_done_callback(self.tasks.discard)

    def _next_batch(self) -> list[_Entry]:
        """Take one worker's share of the jobs. One worker would otherwise take nearly all, and leave the rest idle."""
        share = math.ceil(self.accepted / len(self.workers))
        batch = [self.queue.popleft()]
        size = batch[0].size
        while self.queue and len(batch) < share and size < self.batch_size:
            batch.append(self.queue.popleft())
            size += batch[-1].size
        return batch

    async def _feed(self, worker: Worker) -> None:
        """Give a worker batches until the queue is empty."""
        while self.queue:
            batch = self._next_batch()
            if self.queue and self.idle:
                self._wake()
            await self._settle(worker, batch)
            # Clients that were answered together come back together. The first should not get a batch to itself.
            if len(batch) > 1 and len(self.queue) < len(batch):
                await asyncio.sleep(min(TURNAROUND * len(batch), LONGEST_PAUSE))
        self.idle.append(worker)

    async def _settle(self, worker: Worker, batch: list[_Entry]) -> None:
        """Give each job its result. A batch that fails is tried again in halves, so only a faulty job fails."""
        if not (batch := [entry for entry in batch if not entry.result.done()]):
            return
        first = batch[0].result
        if len(batch) == 1:
            self.alone[first] = worker
        try:
            for entry, result in zip(batch, await worker.call([entry.job for entry in batch]), strict=True):
                if not entry.result.done():
                    entry.result.set_result(result)
        except Exception as error:
            if len(batch) > 1:
                await self._settle(worker, batch[: len(batch) // 2])
                await self._settle(worker, batch[len(batch) // 2 :])
            elif not first.done():
                first.set_exception(error)
        finally:
            self.alone.pop(first, None)
