"""The operations where the time goes, each in the form that is fastest on the tensor's device."""

import platform
from functools import lru_cache
from typing import Any, NamedTuple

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


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    if weight.dtype != x.dtype and not x.is_cpu:  # only the CPU's kernel mixes precisions
        weight, bias = weight.to(x.dtype), bias.to(x.dtype)
    return torch.layer_norm(x, weight.shape, weight, bias)


def _softmax(products: Tensor, d_head: int, mask: Tensor) -> Tensor:
    scores = torch.add(mask, products, alpha=d_head**-0.5)
    if scores.shape[-1] % 32:  # a CPU's bf16 softmax takes 32 at a time, and the rest one by one
        return scores.float().softmax(-1).to(products.dtype)
    return scores.softmax(-1)


def attention_weights(query: Tensor, key: Tensor, mask: Tensor) -> Tensor:
    """softmax(QK' / sqrt(d) + mask), as (batch, heads, query, key)."""
    return _softmax(query @ key.mT, key.shape[-1], mask)


class _Attention(torch.autograd.Function):
    """Autograd would leave the keys' gradient transposed, which slows each operation after it."""

    @staticmethod
    def forward(ctx: Any, query: Tensor, key: Tensor, value: Tensor, mask: Tensor) -> Tensor:
        query = query.contiguous()
        weights = attention_weights(query, key, mask)
        ctx.save_for_backward(query, key, value, weights)
        return weights @ value

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        query, key, value, weights = ctx.saved_tensors
        grad = grad.contiguous()
        scale, flat_grad, flat_value = query.shape[-1] ** -0.5, grad.flatten(0, 1), value.flatten(0, 1)
        weights_grad = torch.empty_like(weights)
        weights_grad.flatten(0, 1).baddbmm_(flat_grad, flat_value.mT, beta=0, alpha=scale)
        score_grad = torch._softmax_backward_data(weights_grad, weights, -1, weights.dtype)
        return score_grad @ key, score_grad.mT @ query, weights.mT @ grad, None


def attention(query: Tensor, key: Tensor, value: Tensor, mask: Tensor) -> Tensor:
    """softmax(QK' / sqrt(d) + mask) V, over (batch, heads, length, d)."""
    if not query.is_cpu:
        return F.scaled_dot_product_attention(query, key, value, mask)
    # Torch's fused CPU kernel is made for long sequences. On sentences it is several times slower than this.
    if query.requires_grad:
        return _Attention.apply(query, key, value, mask)
    return attention_weights(query, key, mask) @ value


class Bags(NamedTuple):
    """Groups of a table's rows, all of one size."""

    rows: Tensor
    offsets: Tensor

    def weighted_sums(self, table: Tensor, weights: Tensor) -> Tensor:
        return torch.embedding_bag(table.flatten(0, -2), *self, False, 0, False, weights.reshape(-1), True)[0]


Lookup = tuple[Bags, Bags]  # into the keys and into the values


def lookup(entry: Tensor, heads: int, d_head: int, length: int) -> Lookup:
    """Where `cached_attention` finds the keys and values of each hypothesis's entry. All layers share it."""

    def bags(size: int) -> Bags:
        within = torch.arange(heads * size, dtype=entry.dtype, device=entry.device)
        rows = torch.add(within, entry[:, None], alpha=heads * size).view(-1)
        return Bags(rows, torch.arange(0, rows.numel() + 1, size, dtype=entry.dtype, device=entry.device))

    return bags(d_head), bags(length)


def cached_attention(query: Tensor, keys: Tensor, values: Tensor, mask: Tensor, lookup: Lookup) -> Tensor:
    """`attention` for one query a hypothesis, over transposed keys.

    A vector times a matrix is a weighted sum of the matrix's rows, which is what an embedding bag computes. It is
    several times faster than a batch of such small products, and hypotheses can share keys without copying them.
    """
    products = lookup[0].weighted_sums(keys, query).view(*query.shape[:3], -1)
    return lookup[1].weighted_sums(values, _softmax(products, query.shape[-1], mask)).view(query.shape)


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
