"""What attention reads besides its input. While decoding, the caller keeps it from step to step."""

from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor


class Past(NamedTuple):
    """One decoder layer's keys and values for the tokens so far. They never change, because the layer is causal."""

    keys: Tensor  # (hypotheses, heads, capacity, d_head)
    values: Tensor
    position: Tensor  # (1,): where the next token goes. A tensor, so that every step runs the same operations

    def extend(self, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        return self.keys.index_copy_(2, self.position, key), self.values.index_copy_(2, self.position, value)


class Seating(NamedTuple):
    """Groups hypotheses by sentence, so that all of a sentence's hypotheses query one copy of its keys."""

    hypothesis_in_seat: Tensor  # (sentences * seats,): an empty seat names any hypothesis
    seat_of_hypothesis: Tensor  # (hypotheses,)


class Memory(NamedTuple):
    """One decoder layer's keys and values for the encoder's output."""

    keys: Tensor  # (batch, heads, source, d_head)
    values: Tensor
    mask: Tensor
    seating: Seating | None = None


@dataclass
class Cache:
    """All layers' `Past` and `Memory`, stacked so that one copy moves a hypothesis or a sentence."""

    past: Tensor  # (layers, 2, hypotheses, heads, capacity, d_head)
    memory: Tensor  # (layers, 2, sentences, heads, source, d_head)
    memory_mask: Tensor  # (sentences, 1, 1, source)

    def pasts(self, hypotheses: int, position: Tensor) -> list[Past]:
        tensors = self.past[:, :, :hypotheses].flatten(0, 1).unbind()
        return [Past(keys, values, position) for keys, values in zip(tensors[::2], tensors[1::2], strict=True)]

    def memories(self, seating: Seating | None) -> list[Memory]:
        tensors = self.memory.flatten(0, 1).unbind()
        return [Memory(*pair, self.memory_mask, seating) for pair in zip(tensors[::2], tensors[1::2], strict=True)]
