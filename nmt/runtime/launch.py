"""One rank for each granted GPU of this box, so that plain `nmt train` uses them all."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch

from nmt.config.load import dump_config
from nmt.config.schema import Config
from nmt.errors import Interrupted, RunError, UserError
from nmt.runtime.cores import allowed_cores
from nmt.runtime.signals import STOP_SIGNALS, on_stop_signal

GRANTS = ("CUDA_VISIBLE_DEVICES", "SLURM_JOB_GPUS", "SLURM_STEP_GPUS")
GRACE_SECONDS = 20


def granted_gpus(device: str) -> int:
    """A shared box's other GPUs are other people's, so several are used only when they were handed over by name."""
    if device != "auto" or "RANK" in os.environ or not any(name in os.environ for name in GRANTS):
        return 1
    return max(1, torch.cuda.device_count())


def launch(config: Config, size: int) -> None:
    """Train in `size` processes with torchrun's variables. Torchrun itself would hide their exit statuses."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "WORLD_SIZE": str(size)}
    shared = {"OMP_NUM_THREADS": str(max(1, allowed_cores() // size)), **os.environ, **shared}
    workers: list[subprocess.Popen[bytes]] = []

    def forward(number: int) -> None:
        for worker in workers:
            worker.send_signal(number)

    with tempfile.TemporaryDirectory() as folder, on_stop_signal(forward):
        path = Path(folder, "config.yaml")
        path.write_text(dump_config(config), encoding="utf-8")
        for rank in map(str, range(size)):
            command = [sys.executable, "-m", "nmt", "train", "--config", str(path)]
            workers.append(subprocess.Popen(command, env=shared | {"RANK": rank, "LOCAL_RANK": rank}))
        status = _wait(workers)
    if status - 128 in STOP_SIGNALS:
        raise Interrupted(status - 128)
    if status:
        raise (UserError if status == 2 else RunError)("training stopped; the message above says why")


def _wait(workers: list[subprocess.Popen[bytes]]) -> int:
    """Rank 0's exit status, or another's failure. Once a rank has failed, the rest have a short time to follow."""
    deadline = float("inf")
    while None in (statuses := [worker.poll() for worker in workers]):
        if any(statuses):
            deadline = min(deadline, time.monotonic() + GRACE_SECONDS)
        if time.monotonic() > deadline:
            for worker in workers:
                worker.kill()
        time.sleep(0.1)
    status = next((status for status in statuses if status), 0)
    return status if status >= 0 else 128 - status
