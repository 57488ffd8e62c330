"""Scaled dot-product attention: over whole sentences, and for one step of decoding over a cache."""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor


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
