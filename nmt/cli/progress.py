"""Progress through the input: a bar on a terminal, and in a log a plain line now and then."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from nmt.text.stream import Window

log = logging.getLogger(__name__)

LOG_SECONDS = 30


@contextmanager
def _bar(total: int | None, hidden: bool) -> Iterator[Callable[[int], object]]:
    from tqdm import tqdm
    from tqdm.contrib.logging import logging_redirect_tqdm

    with (
        tqdm(total=total, unit=" lines", leave=False, disable=hidden) as bar,
        logging_redirect_tqdm([logging.getLogger("nmt")]),
    ):
        yield lambda done: bar.update(done - bar.n)


@contextmanager
def _log(total: int | None) -> Iterator[Callable[[int], object]]:
    logged = time.monotonic()

    def show(done: int) -> None:
        nonlocal logged
        if time.monotonic() - logged >= LOG_SECONDS:
            log.info("%d%s lines done", done, f" of {total}" if total else "")
            logged = time.monotonic()

    yield show


@contextmanager
def show_progress(total: int | None, *, printed: bool) -> Iterator[Callable[[Window[Any], float], object]]:
    """Yields a function to tell what share of a window is done. No bar is drawn among `printed` results."""
    with _bar(total, hidden=printed and sys.stdout.isatty()) if sys.stderr.isatty() else _log(total) as show:
        yield lambda window, share: show(window.first_line + int(share * len(window.lines)))
