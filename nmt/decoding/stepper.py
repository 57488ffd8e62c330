"""The Transformer as search's step function. It owns the cache, and moves as little of it as it can.

Sizes are rounded up, so that the model sees few shapes: the CPU's kernels are built once for each shape.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from nmt.data.batch import Rows, send
from nmt.model.cache import GROWTH
from nmt.model.transformer import Transformer

CPU_GROUP, GPU_GROUP = 768, 16384  # tokens


def round_up(size: int) -> int:
    """To one of eight sizes in each doubling."""
    unit = 1 << max(0, size.bit_length() - 4)
    return -(-size // unit) * unit


def assign_slots(inherited: np.ndarray, slots: int) -> tuple[np.ndarray, np.ndarray]:
    """Give each heir its own slot below `slots`, if possible the one it inherits. Also returns who has to move."""
    heirs = np.arange(len(inherited))
    owner = np.full(max(slots, inherited.max() + 1), -1)
    owner[inherited] = heirs
    movers = np.flatnonzero((owner[inherited] != heirs) | (inherited >= slots))
    assigned = inherited.copy()
    assigned[movers] = np.flatnonzero(owner[:slots] < 0)[: len(movers)]
    return assigned, movers


def _groups(sources: list[list[int]], device: torch.device) -> Iterator[list[list[int]]]:
    """Runs of the sources, which come longest first, that are alike in length and large enough to be worth a pass."""
    least = CPU_GROUP if device.type == "cpu" else GPU_GROUP
    start = 0
    for index, source in enumerate(sources):
        width = len(sources[start])
        if (index - start) * width >= least and len(source) < 0.9 * width:
            yield sources[start:index]
            start = index
    yield sources[start:]


class Stepper:
    def __init__(self, model: Transformer, sources: list[list[int]]) -> None:
        self.model, self.device = model, model.embedding.device
        self.cache = model.start(*(Rows.one_per_row(group).to(self.device) for group in _groups(sources, self.device)))
        self.position = 0
        self.slot = np.arange(len(sources))  # of each hypothesis in the cache

    def _tensor(self, array: np.ndarray) -> Tensor:
        return send(torch.from_numpy(array), self.device)

    def _follow(self, parent: np.ndarray, slots: int) -> None:
        """Give each hypothesis its parent's past. One child takes it over, and only the others need a copy."""
        past, inherited = self.cache.past, self.slot[parent]
        self.slot, movers = assign_slots(inherited, slots)
        if slots > past.entries:
            past.resize(slots, past.length)
        if len(movers):
            past.copy_entries(self._tensor(inherited[movers]), self._tensor(self.slot[movers]))
        if self.position == past.length:
            past.resize(slots, past.length + GROWTH)

    def __call__(self, sentence: np.ndarray, parent: np.ndarray, token: np.ndarray) -> Tensor:
        slots = round_up(len(token))
        self._follow(parent, slots)
        table = np.zeros((3, slots), np.int32)
        table[0, self.slot], table[1, self.slot], table[2, : len(token)] = token, sentence, self.slot
        tokens, sentences, order = self._tensor(table).unbind()
        states = self.model.step(tokens, sentences, self._tensor(np.array([self.position])), self.cache)
        self.position += 1
        return self.model.logits(states.index_select(0, order))[: len(token)]


def mixture(logits: Sequence[Tensor]) -> Tensor:
    """Logits of the mean of several models' probabilities."""
    if len(logits) == 1:
        return logits[0]
    return torch.stack(list(logits)).float().log_softmax(-1).logsumexp(0)
