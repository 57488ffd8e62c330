"""Which positions may attend to which. Every mask comes from a batch's valid lengths, here."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from nmt.data.batch import Rows

PADDING = -1
MASKED = -30000  # fits fp16. Near the type's own minimum, the rounding errors of fused kernels overflow their exp()


class Layout(NamedTuple):
    sentence: Tensor  # (batch, length): the number of a token's sentence in its row, or PADDING
    position: Tensor  # (batch, length): its place in that sentence


def layout(rows: Rows) -> Layout:
    ends = rows.lengths.cumsum(1)
    column = torch.arange(rows.tokens.shape[1], device=ends.device).repeat(len(ends), 1)
    sentence = torch.searchsorted(ends, column, right=True)
    starts = torch.cat([ends - rows.lengths, ends[:, -1:]], 1)  # padding starts where the last sentence ends
    real = column < ends[:, -1:]
    return Layout(sentence.where(real, PADDING), (column - starts.gather(1, sentence)) * real)


def additive(allowed: Tensor, dtype: torch.dtype) -> Tensor:
    """Zero where attention is allowed. Elsewhere so low that the softmax gives zero."""
    return torch.full_like(allowed, MASKED, dtype=dtype).masked_fill_(allowed, 0)


def sentence_mask(query: Layout, key: Layout, dtype: torch.dtype, causal: bool = False) -> Tensor:
    """A token sees its own sentence pair alone and, if causal, nothing that comes after it."""
    allowed = query.sentence[:, None, :, None] == key.sentence[:, None, None, :]  # (batch, 1, query, key)
    allowed |= query.sentence[:, None, :, None] == PADDING  # in cuDNN, a query with no key can make the gradient NaN
    return additive(allowed.tril() if causal else allowed, dtype)


def padding_mask(key: Layout, dtype: torch.dtype, spare: int = 0) -> Tensor:
    """For rows of one sentence, where every query sees the same keys. `spare` more keys follow, all padding."""
    return additive(F.pad(key.sentence != PADDING, (0, spare))[:, None, None, :], dtype)  # (batch, 1, 1, key)


def past_mask(position: Tensor, capacity: int, dtype: torch.dtype) -> Tensor:
    """The causal mask of one decoding step: the cache is filled up to `position`."""
    return additive(torch.arange(capacity, device=position.device).view(1, 1, 1, -1) <= position, dtype)
