"""Matrix products, through oneDNN where that is faster than torch's own choice."""

import platform
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

ONEDNN = torch.backends.mkldnn.is_available() and platform.machine() == "x86_64"
ONEDNN_FROM = 1 << 21  # multiplications; a smaller product is over before oneDNN has started


def _prefers_onednn(x: Tensor, weight: Tensor) -> bool:
    """Torch gives fp32 products to MKL, which on AMD's CPUs runs at as little as half of oneDNN's speed."""
    if x.dtype != torch.float32 or not x.is_cpu or torch.compiler.is_compiling():
        return False
    return ONEDNN and x.numel() * weight.shape[0] >= ONEDNN_FROM


def product(x: Tensor, weight: Tensor) -> Tensor:
    """x W', outside autograd."""
    if not _prefers_onednn(x, weight):
        return x @ weight.T
    if x.ndim == 2 and not x.is_contiguous() and len(x) > len(weight):  # oneDNN copies x, so let it be the smaller
        return product(weight, x).T
    return torch.ops.mkldnn._linear_pointwise(x, weight, None, "none", [], "")


def add_product(total: Tensor, x: Tensor, weight: Tensor) -> Tensor:
    """total += x W', outside autograd."""
    return total.add_(product(x, weight)) if _prefers_onednn(x, weight) else total.addmm_(x, weight.T)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return product(x, weight).detach()  # not a view, so that ReLU may work in place

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor]:
        x, weight = ctx.saved_tensors
        return product(grad, weight.T), product(grad.flatten(0, -2).T, x.flatten(0, -2).T)


def pack(weight: Tensor) -> Tensor | None:
    """A finished weight in the layout that oneDNN multiplies in, to which it is otherwise copied at each product."""
    if ONEDNN and weight.is_cpu and weight.dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported():
        return torch.ops.mkldnn._reorder_linear_weight(weight, 256)
    return None


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """x W' + b in the precision of x. While training, weights stay in fp32, where small updates are not lost."""
    if weight.is_mkldnn:
        return torch.ops.mkldnn._linear_pointwise.default(x, weight, bias, "none", [], "")
    if weight.dtype != x.dtype:
        weight, bias = weight.to(x.dtype), None if bias is None else bias.to(x.dtype)
    if not _prefers_onednn(x, weight):
        return F.linear(x, weight, bias)
    return _Product.apply(x, weight) if bias is None else _Product.apply(x, weight) + bias
