"""Where to compute, and in which precision."""

import os

import torch

from nmt.errors import UserError
from nmt.runtime.cores import allowed_cores
from nmt.runtime.memory import bound_kernel_caches, keep_freed_memory

DTYPES = {"bf16": torch.bfloat16, "fp16": torch.float16, "fp32": torch.float32}


def choose_device(name: str) -> torch.device:
    """The device that `auto`, `cpu`, `cuda` or `cuda:N` means for this process."""
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    kind, _, number = name.partition(":")
    if name != "auto" and (kind != "cuda" or not (number or "0").isdecimal()):
        raise UserError(f"device {name!r} is unknown; use auto, cpu, cuda or cuda:N")
    index = int(number or os.environ.get("LOCAL_RANK", "0"))
    if index >= torch.cuda.device_count():
        raise UserError(f"device cuda:{index} is not there: torch sees {torch.cuda.device_count()} GPUs; use auto")
    return torch.device("cuda", index)


def has_bf16(device: torch.device) -> bool:
    """Whether bf16 is in the hardware. Emulated, it is slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    features = torch.cpu.get_capabilities()
    in_hardware = any(features.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))
    return in_hardware and torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()


def choose_dtype(precision: str, device: torch.device) -> torch.dtype:
    if precision == "auto":
        precision = "bf16" if has_bf16(device) else "fp16" if device.type == "cuda" else "fp32"
    if precision not in DTYPES:
        raise UserError(f"precision {precision!r} is unknown; use auto, bf16, fp16 or fp32")
    return DTYPES[precision]


def tune_process(device: torch.device) -> None:
    """Set up threads and memory, so that users need no environment variables."""
    torch.set_num_threads(min(torch.get_num_threads(), allowed_cores()))
    if device.type == "cuda":
        torch.cuda.set_device(device)
    else:
        keep_freed_memory()
        bound_kernel_caches()


def describe(device: torch.device) -> str:
    if device.type == "cuda":
        return f"{device} ({torch.cuda.get_device_name(device)})"
    return f"cpu ({torch.cpu.get_capabilities().get('cpu_name', 'unknown')}, {torch.get_num_threads()} threads)"
