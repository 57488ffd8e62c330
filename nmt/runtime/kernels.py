"""The operations where the time goes, each in the form that is fastest on the tensor's device."""

import platform
from functools import lru_cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

ONEDNN = torch.backends.mkldnn.is_available() and platform.machine() == "x86_64"
ONEDNN_FROM = 1 << 21  # multiplications; a smaller product is over before oneDNN has started
NOISE_OFFSETS = 1 << 20


def _prefers_onednn(x: Tensor, weight: Tensor) -> bool:
    """Torch gives fp32 products to MKL, which on AMD's CPUs runs at as little as half of oneDNN's speed."""
    if x.dtype != torch.float32 or not x.is_cpu or torch.compiler.is_compiling():
        return False
    return ONEDNN and x.numel() * len(weight) >= ONEDNN_FROM


def product(x: Tensor, weight: Tensor) -> Tensor:
    """x W', outside autograd."""
    if not _prefers_onednn(x, weight):
        return x @ weight.T
    if x.ndim == 2 and not x.is_contiguous() and len(x) > len(weight):  # oneDNN copies x, so let it be the smaller
        return product(weight, x).T
    return torch.ops.mkldnn._linear_pointwise(x, weight, None, "none", [], "")


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return product(x, weight)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor]:
        x, weight = ctx.saved_tensors
        return product(grad, weight.T), product(grad.flatten(0, -2).T, x.flatten(0, -2).T)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """x W' + b in the precision of x. While training, weights stay in fp32, where small updates are not lost."""
    if weight.dtype != x.dtype:
        weight, bias = weight.to(x.dtype), None if bias is None else bias.to(x.dtype)
    if not _prefers_onednn(x, weight):
        return F.linear(x, weight, bias)
    return _Product.apply(x, weight) if bias is None else _Product.apply(x, weight) + bias


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    if weight.dtype != x.dtype and not x.is_cpu:  # only the CPU's kernel mixes precisions
        weight, bias = weight.to(x.dtype), bias.to(x.dtype)
    return torch.layer_norm(x, weight.shape, weight, bias)


def _attention_weights(query: Tensor, key: Tensor, mask: Tensor) -> Tensor:
    scores = torch.add(mask, query @ key.mT, alpha=query.shape[-1] ** -0.5)
    return scores.softmax(-1, dtype=torch.float32).to(query.dtype)  # on short rows, faster than a softmax in bf16


class _Attention(torch.autograd.Function):
    """Autograd would leave the keys' gradient transposed, which slows each operation after it."""

    @staticmethod
    def forward(ctx: Any, query: Tensor, key: Tensor, value: Tensor, mask: Tensor) -> Tensor:
        query = query.contiguous()
        weights = _attention_weights(query, key, mask)
        ctx.save_for_backward(query, key, value, weights)
        return weights @ value

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        query, key, value, weights = ctx.saved_tensors
        grad = grad.contiguous()
        score_grad = torch._softmax_backward_data(grad @ value.mT, weights, -1, weights.dtype)
        score_grad *= query.shape[-1] ** -0.5
        return score_grad @ key, score_grad.mT @ query, weights.mT @ grad, None


def attention(query: Tensor, key: Tensor, value: Tensor, mask: Tensor) -> Tensor:
    """softmax(QK' / sqrt(d) + mask) V, over (batch, heads, length, d)."""
    if not query.is_cpu:
        return F.scaled_dot_product_attention(query, key, value, mask)
    # Torch's fused CPU kernel is made for long sequences. On sentences it is several times slower than this.
    if query.requires_grad:
        return _Attention.apply(query, key, value, mask)
    return _attention_weights(query, key, mask) @ value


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
