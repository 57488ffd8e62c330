"""The processes that train one model together, as torchrun starts them. A lone process is rank 0 of 1."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist

from nmt.errors import RunError, UserError

T = TypeVar("T")
PREPARING_LIMIT = timedelta(days=7)
FAILED = "failed"


@dataclass(frozen=True)
class Ranks:
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        """Rank 0 prepares the data, writes and logs."""
        return self.rank == 0

    def largest(self, *values: float) -> list[float]:
        """The largest of each value over all ranks. It travels between CPUs, so no GPU waits."""
        if self.size == 1:
            return list(values)
        tensor = torch.tensor(values, dtype=torch.float64)
        dist.all_reduce(tensor, dist.ReduceOp.MAX)
        return tensor.tolist()

    def total(self, tensor: torch.Tensor) -> list[float]:
        tensor = tensor.to("cpu", torch.float64, copy=True)
        if self.size > 1:
            dist.all_reduce(tensor)
        return tensor.tolist()

    def gather(self, value: T) -> list[T]:
        values: list[Any] = [value] * self.size
        if self.size > 1:
            dist.all_gather_object(values, value)
        return values


def ranks_from_environment() -> Ranks:
    if "RANK" not in os.environ and int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) > 1:
        raise UserError(
            "srun started several tasks, which would each train alone. On one node run `srun --ntasks=1 nmt train`; "
            "on several, `srun --ntasks-per-node=1 torchrun ... -m nmt train`, as scripts/slurm.sh does"
        )
    return Ranks(int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1)))


@contextmanager
def process_group(ranks: Ranks, device: torch.device, prepare: Callable[[], str]) -> Iterator[str]:
    """Rank 0 calls `prepare`, and all get its result. They wait outside the group, whose collectives time out."""
    if ranks.size == 1:
        yield prepare()
        return
    store, _, _ = next(dist.rendezvous("env://", timeout=PREPARING_LIMIT))
    store = dist.PrefixStore(f"nmt/{os.environ.get('TORCHELASTIC_RESTART_COUNT', 0)}", store)
    if ranks.leads:
        result = FAILED
        try:
            result = prepare()
        finally:
            store.set("prepared", result)
    while not store.check(["prepared"]):  # polled, because a blocking wait is deaf to signals
        time.sleep(0.05)
    result = store.get("prepared").decode()
    if result == FAILED:
        raise RunError("rank 0 could not start the run; see its message")
    backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
    dist.init_process_group(backend, store=store, rank=ranks.rank, world_size=ranks.size)
    yield result
    dist.destroy_process_group()  # not after an error: a failing rank must exit, not wait for the others
