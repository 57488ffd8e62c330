"""Dropout, with masks that cost a CPU almost nothing."""

from functools import lru_cache

import torch
import torch.nn.functional as F
from torch import Tensor

NOISE_OFFSETS = 1 << 20


@lru_cache(maxsize=8)
def _noise(size: int, rate: float, dtype: torch.dtype) -> Tensor:
    kept = torch.rand(size, generator=torch.Generator().manual_seed(0)) >= rate
    return (kept / (1 - rate)).to(dtype)


def _dropout_mask(x: Tensor, rate: float) -> Tensor:
    """A random window on a long, fixed mask. Drawing a new mask on a CPU takes longer than the layer itself."""
    noise = _noise(1 << (x.numel() + NOISE_OFFSETS).bit_length(), rate, x.dtype)
    start = int(torch.randint(NOISE_OFFSETS, ()))
    return noise[start : start + x.numel()].view(x.shape)


def dropout(x: Tensor, rate: float, residual: Tensor | None = None) -> Tensor:
    """Dropout(x), plus the residual if there is one, in a single pass over memory."""
    if rate and x.is_cpu and not torch.compiler.is_compiling():
        mask = _dropout_mask(x, rate)
        return x * mask if residual is None else torch.addcmul(residual, x, mask)
    if rate:
        x = F.dropout(x, rate)
    return x if residual is None else residual + x
