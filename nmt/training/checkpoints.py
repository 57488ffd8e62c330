"""Checkpoints: one safetensors file each, with the progress and a checksum in its header."""

import json
import logging
import zlib
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from nmt.errors import RunError, UserError
from nmt.model.storage import FORMAT_VERSION, check_format
from nmt.run_dir import atomic
from nmt.training.progress import Progress

log = logging.getLogger(__name__)

DAMAGE = (SafetensorError, OSError, ValueError, KeyError, TypeError)


def _checksum(tensors: dict[str, Tensor], progress: str) -> str:
    checksum = zlib.crc32(progress.encode())
    for name in sorted(tensors):
        checksum = zlib.crc32(tensors[name].numpy().data, checksum)
    return str(checksum)


def _restore(path: Path, state: dict[str, Tensor]) -> Progress:
    with safe_open(path, "pt") as file:
        header = file.metadata()
        check_format(int(header["format_version"]), path)
        tensors = {name: file.get_tensor(name) for name in state}
    if _checksum(tensors, header["progress"]) != header["checksum"]:
        raise ValueError("its checksum is wrong")
    for name, tensor in state.items():
        tensor.copy_(tensors[name])
    return Progress(**json.loads(header["progress"]))


def newest_first(folder: Path) -> list[Path]:
    return sorted(folder.glob("step-*.safetensors"), reverse=True)


def save_checkpoint(folder: Path, progress: Progress, state: dict[str, Tensor], keep: int) -> None:
    tensors, text = {name: tensor.cpu() for name, tensor in state.items()}, json.dumps(asdict(progress))
    header = {"format_version": str(FORMAT_VERSION), "progress": text, "checksum": _checksum(tensors, text)}
    path = folder / f"step-{progress.step:09}.safetensors"
    folder.mkdir(exist_ok=True)
    for leftover in folder.glob(".*"):  # of a process that was killed while it saved
        leftover.unlink()
    try:
        with atomic(path) as draft:
            save_file(tensors, draft, header)
    except (SafetensorError, OSError) as error:
        raise RunError(f"cannot write {path}: {error}. Free some space and run the same command again") from None
    # A checkpoint of a later step can only be a damaged one that this run has gone back from.
    kept = [other for other in newest_first(folder) if other <= path][:keep]
    for other in set(newest_first(folder)) - set(kept):
        other.unlink()


def load_checkpoint(folder: Path, state: dict[str, Tensor]) -> Progress:
    """Copy the newest whole checkpoint into `state`. With no checkpoint at all, the run is at its start."""
    paths = newest_first(folder)
    for path in paths:
        try:
            return _restore(path, state)
        except DAMAGE as error:
            log.warning("%s is damaged (%s); trying the checkpoint before it", path, error)
    if paths:
        raise UserError(f"every checkpoint in {folder} is damaged; restore one, or set another `run_dir`")
    return Progress()


def newest_progress(folder: Path) -> Progress | None:
    """What the newest checkpoint's header says, if there is one that can be read."""
    with suppress(IndexError, *DAMAGE), safe_open(newest_first(folder)[0], "pt") as file:
        return Progress(**json.loads(file.metadata()["progress"]))
    return None
