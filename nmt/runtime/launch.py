"""One rank for each granted GPU of this box, so that plain `nmt train` uses them all."""

import ctypes
import os
import shlex
import signal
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
PR_SET_PDEATHSIG = 1  # from linux/prctl.h


def granted_gpus(device: str) -> int:
    """A shared box's other GPUs are other people's, so several are used only when they were handed over by name."""
    if device != "auto" or "RANK" in os.environ or not any(name in os.environ for name in GRANTS):
        return 1
    return max(1, torch.cuda.device_count())


def command_line() -> str:
    """What the user typed, also in a rank that `launch` started."""
    return os.environ.get("NMT_COMMAND") or shlex.join(sys.orig_argv)


def _die_with_parent() -> None:
    """Or `kill -9` would leave the ranks running, with the GPUs and the run's lock."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def meeting_point(size: int) -> tuple[torch.distributed.Store, dict[str, str]]:
    """A store on loopback, which serves as long as it is referred to, and the variables that lead ranks to it."""
    listener = socket.create_server(("127.0.0.1", 0))
    host, port = listener.getsockname()
    store = torch.distributed.TCPStore(host, port, is_master=True, master_listen_fd=listener.detach())
    variables = {"MASTER_ADDR": host, "MASTER_PORT": str(port), "WORLD_SIZE": str(size)}
    return store, variables | {"TORCHELASTIC_USE_AGENT_STORE": "True"}


def launch(config: Config, size: int) -> None:
    """Train in `size` processes with torchrun's variables. Torchrun itself would hide their exit statuses."""
    _store, variables = meeting_point(size)
    threads = {"OMP_NUM_THREADS": str(max(1, allowed_cores() // size))}
    shared = {**threads, **os.environ, **variables, "NMT_COMMAND": command_line()}
    workers: list[subprocess.Popen[bytes]] = []

    def forward(number: int) -> None:
        for worker in workers:
            worker.send_signal(number)

    with tempfile.TemporaryDirectory() as folder, on_stop_signal(forward):
        path = Path(folder, "config.yaml")
        path.write_text(dump_config(config), encoding="utf-8")
        command = [sys.executable, "-m", "nmt", "train", "--config", str(path)]
        for rank in map(str, range(size)):
            env = shared | {"RANK": rank, "LOCAL_RANK": rank}
            workers.append(subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, preexec_fn=_die_with_parent))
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
