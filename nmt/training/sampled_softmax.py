"""Implements the sampled softmax (Jean et al., 2015), which scores only a part of the vocabulary in each step.

The output layer is the largest product of a small model, and nearly all of its columns only add to the softmax's
denominator. A random sample of those columns estimates that sum.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nmt.model.transformer import Transformer
from nmt.runtime.ranks import Ranks
from nmt.token_ids import PAD

SAMPLED = 1536  # at least so many pieces are scored beside the batch's own
MULTIPLE = 256  # of the number of columns, so that the kernels meet few shapes
FLATTENING = 0.75  # the power of a piece's frequency. A rare piece can be likely in its own context


class Columns(NamedTuple):
    """Lists the pieces that a step scores."""

    ids: Tensor  # sorted, so PAD keeps its id
    correction: Tensor  # of each one's logit: a piece that had one chance in n to be drawn counts n times


class ColumnSampler:
    """Chooses the columns of each step. `counts` says how often each piece occurs in the targets."""

    def __init__(self, counts: np.ndarray, seed: int, ranks: Ranks) -> None:
        self.weights = (counts / counts.sum() + 0.1 / len(counts)) ** FLATTENING  # label smoothing reaches every piece
        self.seed, self.ranks = seed, ranks

    def draw(self, targets: Tensor, step: int) -> Columns | None:
        """Choose the target pieces of all ranks, and a sample of the others. Return None if that would be all.

        This is priority sampling (Duffield et al., 2007), which draws a fixed number and estimates sums without bias.
        """
        vocab_size = len(self.weights)
        needed = self.ranks.all_reduce_sum(targets.flatten().bincount(minlength=vocab_size)).numpy() > 0
        needed[PAD] = True
        size = MULTIPLE * math.ceil((needed.sum() + SAMPLED) / MULTIPLE)
        if size >= vocab_size:
            return None
        weights = np.where(needed, np.inf, self.weights)
        priority = weights / (1 - np.random.default_rng([self.seed, step]).random(vocab_size))
        order = np.argpartition(-priority, size)
        ids = np.sort(order[:size])
        chance = np.minimum(1, weights[ids] / priority[order[size]])
        return Columns(torch.from_numpy(ids), torch.from_numpy(-np.log(chance)).float())


def sampled_cross_entropy(
    model: Transformer, columns: Columns, states: Tensor, targets: Tensor, smoothing: float, consistency: float
) -> Tensor:
    """Estimate the model's `cross_entropy` from these columns of its output layer."""
    table, bias, (ids, correction) = model.embedding, model.output_bias, columns
    own_table, own_bias = table.index_select(0, ids), correction if bias is None else correction + bias[ids]
    places = torch.searchsorted(ids, targets.contiguous())
    loss = model.cross_entropy(states, own_table, places, smoothing, own_bias, consistency)
    # Label smoothing needs only the mean logit, which is cheap. So the whole vocabulary's replaces the sample's.
    real, passes = targets != PAD, states.unflatten(0, (-1, len(targets)))
    state_sum = (passes * real[..., None]).sum((0, 1, 2), dtype=table.dtype) / len(passes)
    bias_gap = own_bias.mean() - (0 if bias is None else bias.mean())
    return loss + smoothing * (state_sum @ (own_table.mean(0) - table.mean(0)) + real.sum() * bias_gap)
