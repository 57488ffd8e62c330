"""The Transformer as search's step function. It owns the cache, and moves as little of it as it can.

Sizes are rounded up, so that the model sees few shapes: the CPU's kernels are built once for each shape, and a CUDA
graph is recorded for one.
"""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from nmt.data.batch import Rows, send
from nmt.model.cache import Seating
from nmt.model.transformer import Transformer

GROWTH = 8  # positions added to the cache at a time


def round_up(size: int) -> int:
    """To one of four sizes in each doubling."""
    unit = 1 << max(0, size.bit_length() - 3)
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


class Stepper:
    def __init__(self, model: Transformer, sources: list[list[int]], beam: int) -> None:
        self.model, self.beam, self.device = model, beam, model.embedding.device
        rows = Rows.one_per_row(sources, round_up(max(map(len, sources))))
        self.cache = model.start(rows.to(self.device), GROWTH)
        self.position = 0
        self.slot_of_hypothesis = np.arange(len(sources))
        self.slot_of_sentence = np.arange(len(sources))

    def _tensor(self, array: np.ndarray) -> Tensor:
        return send(torch.from_numpy(array), self.device)

    def _move(self, tensor: Tensor, dim: int, sources: np.ndarray, targets: np.ndarray) -> None:
        if len(sources):
            tensor.index_copy_(dim, self._tensor(targets), tensor.index_select(dim, self._tensor(sources)))

    def _follow(self, parent: np.ndarray, slots: int) -> None:
        """Give each hypothesis its parent's past. One child takes it over, and only the others need a copy."""
        cache, inherited = self.cache, self.slot_of_hypothesis[parent]
        self.slot_of_hypothesis, movers = assign_slots(inherited, slots)
        if slots > cache.past.shape[2]:
            cache.past = F.pad(cache.past, (0, 0, 0, 0, 0, 0, 0, slots - cache.past.shape[2]))
        self._move(cache.past, 2, inherited[movers], self.slot_of_hypothesis[movers])
        if self.position == cache.past.shape[4]:
            cache.past = F.pad(cache.past[:, :, :slots], (0, 0, 0, GROWTH))

    def _drop_finished(self, live: np.ndarray) -> None:
        cache, slots = self.cache, round_up(len(live))
        if slots < len(cache.memory_mask):
            before = self.slot_of_sentence[live]
            after, movers = assign_slots(before, slots)
            self._move(cache.memory, 2, before[movers], after[movers])
            self._move(cache.memory_mask, 0, before[movers], after[movers])
            cache.memory, cache.memory_mask = cache.memory[:, :, :slots], cache.memory_mask[:slots]
            self.slot_of_sentence[live] = after

    def _seating(self, sentence: np.ndarray, slots: int) -> Seating | None:
        if len(self.slot_of_sentence) == 1:
            return None  # all hypotheses are one sentence's already
        rank = np.arange(len(sentence)) - np.searchsorted(sentence, sentence)
        self._drop_finished(sentence[rank == 0])
        seats = self.beam if rank.any() else 1
        seat = self.slot_of_sentence[sentence] * seats + rank
        hypothesis_in_seat, seat_of_hypothesis = (
            np.zeros(len(self.cache.memory_mask) * seats, int),
            np.zeros(slots, int),
        )
        hypothesis_in_seat[seat], seat_of_hypothesis[self.slot_of_hypothesis] = self.slot_of_hypothesis, seat
        return Seating(self._tensor(hypothesis_in_seat), self._tensor(seat_of_hypothesis))

    def __call__(self, sentence: np.ndarray, parent: np.ndarray, token: np.ndarray) -> Tensor:
        slots = round_up(len(token))
        self._follow(parent, slots)
        tokens, order = np.zeros((2, slots), int)
        tokens[self.slot_of_hypothesis], order[: len(token)] = token, self.slot_of_hypothesis
        position = self._tensor(np.array([self.position]))
        states = self.model.step(self._tensor(tokens), position, self.cache, self._seating(sentence, slots))
        self.position += 1
        return self.model.logits(states.index_select(0, self._tensor(order)))[: len(token)]


def mixture(logits: Sequence[Tensor]) -> Tensor:
    """Logits of the mean of several models' probabilities."""
    if len(logits) == 1:
        return logits[0]
    return torch.stack(list(logits)).float().log_softmax(-1).logsumexp(0)
