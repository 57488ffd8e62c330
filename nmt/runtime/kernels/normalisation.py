"""Layer normalisation, whose weights may be more precise than its input."""

import torch
from torch import Tensor


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    if weight.dtype != x.dtype and not x.is_cpu:  # only the CPU's kernel mixes precisions
        weight, bias = weight.to(x.dtype), bias.to(x.dtype)
    return torch.layer_norm(x, weight.shape, weight, bias)
