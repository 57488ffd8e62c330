"""The hardware, what nmt chooses on it, and the best rate of a large matrix product in that precision."""

import time
from typing import Any

import torch
from jobs import Job, serve

from nmt.decoding.translator import LENGTH_FACTOR, LENGTH_SLACK
from nmt.runtime.device import DTYPES, choose_device, choose_dtype, describe, tune_process

SECONDS = 0.5


def gflops(device: torch.device, dtype: torch.dtype) -> float:
    size = 8192 if device.type == "cuda" else 2048
    matrix = torch.randn(size, size, device=device, dtype=dtype)
    times: list[float] = []
    while len(times) < 4 or sum(times[1:]) < SECONDS:
        start = time.perf_counter()
        torch.nn.functional.linear(matrix, matrix)[0, 0].item()  # reading a value waits for a GPU
        times.append(time.perf_counter() - start)
    return 2 * size**3 / min(times) / 1e9


def examine(job: Job) -> dict[str, Any]:
    device = choose_device(job["device"])
    dtype = choose_dtype("auto", device)
    tune_process(device)
    return {
        "device": describe(device),
        "precision": next(name for name in DTYPES if DTYPES[name] == dtype),
        "torch": torch.__version__,
        "cores": torch.get_num_threads(),
        "length_factor": LENGTH_FACTOR,
        "length_slack": LENGTH_SLACK,
        "gflops": gflops(device, dtype),
    }


if __name__ == "__main__":
    serve(examine)
