"""Using several CPU cores: how many this process may use, and a pool of worker processes."""

import math
import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from threading import Thread
from types import ModuleType
from typing import Any, Self

from nmt.errors import RunError

CGROUP = Path("/sys/fs/cgroup")

Function = Callable[[Any], Any]
_start: Callable[[], Function]  # in a worker process: gives the function that it calls


def _quota(root: Path) -> float:
    """Read the container's CPU limit in cores, from cgroup v2 or v1. The CPU affinity does not show it."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        if (root / names[0]).exists():
            quota, period = " ".join((root / name).read_text() for name in names).split()
            return math.inf if quota in {"max", "-1"} else int(quota) / int(period)
    return math.inf


def allowed_cores(cgroup: Path = CGROUP) -> int:
    """Count the CPU cores that this process may use."""
    visible = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, int(min(visible, _quota(cgroup))))


def _start_worker(start: Callable[[], Function]) -> None:
    """Make a new worker leave Ctrl-C to its parent, and end when its parent is killed. `start` makes its function."""
    from multiprocessing import parent_process

    def end_with(parent: Any) -> None:
        parent.join()
        os._exit(1)

    global _start
    _start = cache(start)  # it runs with the first item, so that its errors reach the parent
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    Thread(target=end_with, args=[parent_process()], daemon=True).start()


def _start_lasting_worker(starts: Sequence[Callable[[], Function]], numbers: Any, inherited: list[int]) -> None:
    """Start a worker with the next of the `starts`. It lets go of its parent's files, or a pipe could never close."""
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in inherited:
        os.dup2(nothing, descriptor)
    _start_worker(starts[numbers.get()])


def open_files() -> list[int]:
    """List this process's file descriptors, but for standard error."""
    return [int(name) for name in os.listdir("/dev/fd") if name != "2" and os.path.lexists(f"/dev/fd/{name}")]  # noqa: PTH208


def _call(item: Any) -> Any:
    return _start()(item)


class Workers(ExitStack):
    """A pool of processes that all call one function. With a `count` below 2, this process calls it itself.

    The workers are forked, so they inherit the function and all that it refers to. A spawned worker would import
    everything again, and run the user's script again too.
    """

    def __init__(self, function: Function, count: int) -> None:
        super().__init__()
        self.function = function
        self.pool: Any = None
        if count > 1:
            from concurrent.futures import ProcessPoolExecutor
            from multiprocessing import get_context

            self.pool = ProcessPoolExecutor(count, get_context("fork"), _start_worker, (lambda: function,))
            self.callback(self.pool.shutdown, cancel_futures=True)

    @classmethod
    def lasting(cls, starts: Sequence[Callable[[], Function]], fork: bool) -> Self:
        """Start workers that serve many calls. Each makes its function with one of the `starts`.

        Unless they `fork`, they are new programs, which get the `starts` by pickling. Closing the pool kills them.
        """
        from concurrent.futures import ProcessPoolExecutor
        from multiprocessing import active_children, get_context

        context, inherited, others = (
            get_context("fork" if fork else "spawn"),
            open_files() if fork else [],
            active_children(),
        )
        workers, numbers = cls(_call, 0), context.SimpleQueue()
        for number in range(len(starts)):
            numbers.put(number)
        workers.pool = ProcessPoolExecutor(len(starts), context, _start_lasting_worker, (starts, numbers, inherited))
        workers.callback(workers.pool.shutdown, cancel_futures=True)
        main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")  # or each would run it again
        try:
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # about fork beside threads
                for _ in starts:
                    workers.pool.submit(int)  # the pool starts its processes only when there is work
        finally:
            sys.modules["__main__"] = main
        for process in set(active_children()) - set(others):
            workers.callback(process.terminate)
        return workers

    def map(self, items: Iterable[Any]) -> Iterator[Any]:
        """Yield the function's result for each item, in order."""
        from concurrent.futures import BrokenExecutor

        try:
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # about fork beside threads
                results = self.pool.map(_call, items) if self.pool else map(self.function, items)
            yield from results
        except BrokenExecutor:
            raise RunError("a worker process was killed, perhaps because memory ran out") from None
