"""Checkpoints: one safetensors file each, with the progress and a checksum in its header."""

import json
import logging
import shutil
import zlib
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from nmt.errors import RunError, UserError
from nmt.model.storage import FORMAT_VERSION, check_format
from nmt.run_dir import RunDir, atomic
from nmt.training.progress import Progress

log = logging.getLogger(__name__)

DAMAGE = (SafetensorError, OSError, ValueError, KeyError, TypeError)


def _checksum(tensors: dict[str, Tensor], progress: str) -> str:
    checksum = zlib.crc32(progress.encode())
    for name in sorted(tensors):
        checksum = zlib.crc32(tensors[name].numpy().data, checksum)
    return str(checksum)


def _shapes(tensors: dict[str, Tensor]) -> dict[str, tuple[int, ...]]:
    return {name: tensor.shape for name, tensor in tensors.items()}


def _restore(path: Path, state: dict[str, Tensor]) -> Progress:
    with safe_open(path, "pt") as file:
        header = file.metadata()
        check_format(int(header["format_version"]), path)
        tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (it is no dict)
    if _checksum(tensors, header["progress"]) != header["checksum"]:
        raise ValueError("its checksum is wrong")
    if _shapes(tensors) != _shapes(state):
        raise UserError(f"{path} holds another model or optimizer than config.yaml describes; undo that file's edit")
    for name, tensor in state.items():
        tensor.copy_(tensors[name])
    return Progress(**json.loads(header["progress"]))


def save_checkpoint(run: RunDir, progress: Progress, state: dict[str, Tensor], keep: int) -> None:
    tensors, text = {name: tensor.cpu() for name, tensor in state.items()}, json.dumps(asdict(progress))
    header = {"format_version": str(FORMAT_VERSION), "progress": text, "checksum": _checksum(tensors, text)}
    path = run.checkpoints / f"step-{progress.step:09}.safetensors"
    run.checkpoints.mkdir(exist_ok=True)
    for leftover in [*run.checkpoints.glob(".draft.*"), *run.checkpoints.glob(".tmp*")]:  # of a save that was killed
        leftover.unlink()
    try:
        with atomic(path) as draft:
            save_file(tensors, draft, header)
            shutil.copymode(run.config, draft)  # safetensors ignores the umask
    except SafetensorError as error:
        raise RunError(f"cannot write {path}: {error}. Free some space and run the same command again") from None
    # A checkpoint of a later step can only be a damaged one that this run has gone back from.
    kept = [other for other in run.saved_steps() if other <= path][:keep]
    for other in set(run.saved_steps()) - set(kept):
        other.unlink()


def load_checkpoint(run: RunDir, state: dict[str, Tensor]) -> Progress:
    """Copy the newest whole checkpoint into `state`. With no checkpoint at all, the run is at its start."""
    paths = run.saved_steps()
    for path in paths:
        try:
            return _restore(path, state)
        except DAMAGE as error:
            log.warning("%s is damaged (%s); trying the checkpoint before it", path, error)
    if paths:
        raise UserError(f"every checkpoint in {run.checkpoints} is damaged; restore one, or set another `run_dir`")
    return Progress()


def newest_progress(run: RunDir) -> Progress:
    """What the newest checkpoint's header says, if there is one that can be read."""
    with suppress(IndexError, *DAMAGE), safe_open(run.saved_steps()[0], "pt") as file:
        return Progress(**json.loads(file.metadata()["progress"]))
    return Progress()
