"""Writing the results of windows: straight to a pipe, or to a file that appears only when it is whole."""

import hashlib
import logging
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from xopen import xopen

from nmt.errors import UserError
from nmt.run_dir import atomic, flush_to_disk
from nmt.text.stream import Window

log = logging.getLogger(__name__)

Work = Callable[[Window[str]], list[str]]
Write = Callable[[Window[str], Work], None]  # writes a window's result, and does the work only if it must


def _encode(lines: list[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()


def _unwritable(path: Path, error: OSError) -> UserError:
    return UserError(f"{path}: cannot write there: {error.strerror}; name another --output")


def is_stream(path: Path) -> bool:
    """Whether `path` is no file to replace: `-`, a pipe, a device, or something that the shell has opened for us."""
    if path == Path("-"):
        return True
    try:
        standard = any(os.path.samestat(path.stat(), os.fstat(descriptor)) for descriptor in (1, 2))
    except FileNotFoundError:
        return False
    except OSError as error:
        raise _unwritable(path, error) from None
    return standard or not path.is_file() or path.parent.resolve() == Path("/dev/fd").resolve()


@contextmanager
def open_stream(path: Path) -> Iterator[Write]:
    try:
        # Opening /dev/stdout anew fails on a socket, and loses the shell's place in a file.
        stream = xopen("-" if path == Path("/dev/stdout") else str(path), "ab", threads=0)
    except OSError as error:
        raise _unwritable(path, error) from None

    def write(window: Window[str], work: Work) -> None:
        stream.write(_encode(work(window)))
        stream.flush()

    with stream:
        yield write


@contextmanager
def _claim(folder: Path, path: Path) -> Iterator[None]:
    """Be the only job that writes `path`. The folder stays behind only if it holds finished parts."""
    try:
        folder.mkdir(exist_ok=True)
        lock = FileLock(folder / "lock").acquire(blocking=False)
    except Timeout:
        raise UserError(f"another job is writing {path}; wait for it, or name another --output") from None
    except OSError as error:
        raise _unwritable(path, error) from None
    with lock:
        try:
            yield
        finally:
            if not any(folder.glob("[!.]*.part")):
                shutil.rmtree(folder, ignore_errors=True)


def _join(parts: list[Path], draft: Path, destination: Path) -> None:
    with xopen(draft, "wb", threads=0) as file:
        for part in parts:
            file.write(part.read_bytes())
    with suppress(FileNotFoundError):
        shutil.copymode(destination, draft)
    flush_to_disk(draft)
    draft.replace(destination)
    flush_to_disk(destination.parent)


@contextmanager
def open_file(path: Path, job: str) -> Iterator[Write]:
    """Keep each window's result in a folder beside `path`, and join them at the end.

    `job` stands for all that a result depends on besides its window. A part is named after the hash of both, so a
    job that is run again finds its own finished parts and no others.
    """
    destination = path.resolve()  # a symbolic link stays one
    folder = destination.with_name(f"{destination.name}.nmt-partial")
    parts: list[Path] = []

    def write(window: Window[str], work: Work) -> None:
        parts.append(folder / f"{hashlib.sha256(repr((job, window)).encode()).hexdigest()}.part")
        if parts[-1].exists():
            log.info("Lines %d to %d are already done", window.first_line + 1, window.first_line + len(window.lines))
            return
        with atomic(parts[-1]) as draft:
            draft.write_bytes(_encode(work(window)))

    with _claim(folder, path):
        yield write
        _join(parts, folder / f"whole{path.suffix}", destination)  # the suffix chooses the compression
        for part in folder.glob("*.part"):
            part.unlink()
