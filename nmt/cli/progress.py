"""Progress through windows of lines. A window counts once the caller comes back for the next."""

import logging
import sys
import time
from collections.abc import Iterable, Iterator

from nmt.text.stream import Line, Window

log = logging.getLogger(__name__)

LOG_SECONDS = 30


def with_progress(windows: Iterable[Window[Line]], total: int | None, *, printed: bool) -> Iterator[Window[Line]]:
    """A bar on a terminal, unless the results are `printed` there too. In a log, a plain line now and then."""
    if not sys.stderr.isatty():
        return _with_log(windows, total)
    return iter(windows) if printed and sys.stdout.isatty() else _with_bar(windows, total)


def _with_bar(windows: Iterable[Window[Line]], total: int | None) -> Iterator[Window[Line]]:
    from tqdm import tqdm
    from tqdm.contrib.logging import logging_redirect_tqdm

    with tqdm(total=total, unit=" lines", leave=False) as bar, logging_redirect_tqdm([logging.getLogger("nmt")]):
        for window in windows:
            yield window
            bar.update(len(window.lines))


def _with_log(windows: Iterable[Window[Line]], total: int | None) -> Iterator[Window[Line]]:
    logged = time.monotonic()
    for window in windows:
        yield window
        if time.monotonic() - logged >= LOG_SECONDS:
            log.info("%d%s lines done", window.first_line + len(window.lines), f" of {total}" if total else "")
            logged = time.monotonic()
