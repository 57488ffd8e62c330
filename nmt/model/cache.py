"""What attention reads besides its input: the encoded source and, while decoding, the keys and values so far."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import torch.nn.functional as F
from torch import Tensor

from nmt.runtime import kernels

GROWTH = 16  # a cache's length is a multiple of this, which is also what a CPU's softmax takes at once


class Memory(NamedTuple):
    """Keys and values of whole sentences: a layer's own or, in teacher forcing, the source's."""

    keys: Tensor  # (batch, heads, source, d_head)
    values: Tensor
    mask: Tensor

    def attend(self, query: Tensor) -> Tensor:
        return kernels.attention(query, *self)


class Cached(NamedTuple):
    """One layer's part of a `KeyValues`, as one decoding step sees it."""

    keys: Tensor
    values: Tensor
    mask: Tensor
    lookup: kernels.Lookup  # which entry each hypothesis reads
    position: Tensor  # (1,): where the next token goes. A tensor, so that every step runs the same operations

    def extend(self, key: Tensor, value: Tensor) -> Self:
        self.keys.index_copy_(3, self.position, key.mT)
        self.values.index_copy_(2, self.position, value)
        return self

    def attend(self, query: Tensor) -> Tensor:
        return kernels.cached_attention(query, self.keys, self.values, self.mask, self.lookup)


@dataclass
class KeyValues:
    """All layers' keys and values. An entry is a sentence or a hypothesis."""

    keys: Tensor  # (layers, entries, heads, d_head, length)
    values: Tensor  # (layers, entries, heads, length, d_head)

    @property
    def entries(self) -> int:
        return self.keys.shape[1]

    @property
    def length(self) -> int:
        return self.keys.shape[4]

    def resize(self, entries: int, length: int) -> None:
        more, longer = entries - self.entries, length - self.length
        self.keys = F.pad(self.keys, (0, longer, 0, 0, 0, 0, 0, more)).contiguous()
        self.values = F.pad(self.values, (0, 0, 0, longer, 0, 0, 0, more)).contiguous()

    def copy_entries(self, sources: Tensor, targets: Tensor) -> None:
        for tensor in (self.keys, self.values):
            tensor.index_copy_(1, targets, tensor.index_select(1, sources))

    def layers(self, entry: Tensor, mask: Tensor, position: Tensor, used: int | None = None) -> list[Cached]:
        """Each layer's part, for hypotheses that read the given entries."""
        lookup = kernels.lookup(entry, *self.keys.shape[2:])
        pairs = zip(self.keys[:, :used].unbind(), self.values[:, :used].unbind(), strict=True)
        return [Cached(keys, values, mask, lookup, position) for keys, values in pairs]


@dataclass
class Cache:
    """What the caller keeps between decoding steps. None of it is ever computed again, as the decoder is causal."""

    source: KeyValues  # an entry a sentence, which all its hypotheses share
    source_mask: Tensor  # (sentences, 1, 1, source)
    past: KeyValues  # an entry a hypothesis
