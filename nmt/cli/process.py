"""How a command's process starts and stops."""

import gc
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def heavy_imports() -> Iterator[None]:
    """Goes around the first import of torch."""
    # Ctrl-C inside an extension's import can surface as any error, or as a crash. There is nothing to save yet.
    on_interrupt = signal.signal(signal.SIGINT, lambda number, _: os._exit(128 + number))
    # The modules' objects live as long as the process. Searching them for garbage only slows its start and its exit.
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        signal.signal(signal.SIGINT, on_interrupt)


def end_with_reader() -> None:
    """End quietly when the output's reader has gone, as in `| head -1`. Not for training, whose ranks use sockets."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
