"""The metrics' statistics for every segment, counted once, in chunks that are spread over cores."""

import multiprocessing
import os
import signal
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from threading import Thread

import numpy as np

from nmt.errors import RunError
from nmt.text.metrics import Metrics
from nmt.text.ngrams import Texts

CHUNK_CHARACTERS = 30_000  # so that a chunk's n-grams stay in the CPU's cache
CHUNKS_PER_WORKER = 2  # fewer do not repay a process's start

Progress = Callable[[float], object]  # takes the share of the work that is done


def _chunks(systems: Texts, references: Texts) -> list[slice]:
    sizes = np.mean([list(map(len, lines)) for lines in [*systems, *references]], axis=0)
    _, starts = np.unique(np.cumsum(sizes + 1) // CHUNK_CHARACTERS, return_index=True)
    return [slice(start, end) for start, end in pairwise([*starts.tolist(), len(sizes)])]


def _count_chunk(metrics: Metrics, systems: Texts, references: Texts) -> dict[str, np.ndarray]:
    return {
        name: np.stack([metrics.statistics(name, lines, references) for lines in systems]) for name in metrics.names
    }


def _follow_parent() -> None:
    """A worker leaves Ctrl-C to its parent, and does not outlive a parent that is killed."""

    def wait() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=wait, daemon=True).start()


@contextmanager
def _mapper(workers: int) -> Iterator[Callable[..., Iterator]]:
    if workers < 2:
        yield map
        return
    # Forked, because a spawned worker imports everything again and reruns the user's script.
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _follow_parent)
    try:
        yield pool.map
    except BrokenExecutor:
        raise RunError("a worker was killed while scoring, perhaps for want of memory") from None
    finally:
        pool.shutdown(cancel_futures=True)


def count_statistics(
    metrics: Metrics, systems: Texts, references: Texts, cores: int = 1, progress: Progress | None = None
) -> dict[str, np.ndarray]:
    """An array for each metric: (system, segment, count)."""
    chunks, counted = _chunks(systems, references), []
    parts = ([[lines[chunk] for lines in texts] for chunk in chunks] for texts in (systems, references))
    with _mapper(min(cores, len(chunks) // CHUNKS_PER_WORKER)) as map_chunks:
        for chunk, statistics in zip(chunks, map_chunks(partial(_count_chunk, metrics), *parts), strict=True):
            counted.append(statistics)
            if progress:
                progress(chunk.stop / chunks[-1].stop)
    return {name: np.concatenate([statistics.pop(name) for statistics in counted], axis=1) for name in metrics.names}
