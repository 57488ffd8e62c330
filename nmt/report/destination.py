"""Where a page or a picture goes."""

import os
from pathlib import Path

from nmt.errors import UserError
from nmt.run_dir import atomic

PICTURE, PAGE = (".png", ".svg", ".pdf"), (".html", ".htm")


def check_destination(path: Path, suffixes: tuple[str, ...]) -> None:
    """Call it before the work. No corpus and no file of a run has such a suffix, so none can be overwritten."""
    real = Path(os.path.realpath(path))
    if not {path.suffix.lower(), real.suffix.lower()} <= set(suffixes):
        raise UserError(f"{path}: name a file that ends in {' or '.join(suffixes)}")
    if not os.access(real.parent, os.W_OK) or not real.parent.is_dir() or real.is_dir():
        raise UserError(f"{path}: cannot write there; name a file in a folder that exists and is writable")


def write(path: Path, content: bytes) -> None:
    with atomic(path.resolve()) as draft:  # a symbolic link stays one
        draft.write_bytes(content)
