"""The linear layer."""

import torch
from torch import Tensor, nn

from nmt.runtime import kernels


class Linear(nn.Module):
    """`parts` projections of one input, stacked into one matrix so that they cost one product."""

    def __init__(self, inputs: int, outputs: int, bias: bool, parts: int = 1) -> None:
        super().__init__()
        self.parts = parts
        self.weight = nn.Parameter(torch.empty(parts * outputs, inputs))
        self.bias = nn.Parameter(torch.zeros(parts * outputs)) if bias else None
        self.packed: Tensor | None = None

    def initialise(self, gain: float) -> None:
        for matrix in self.weight.detach().chunk(self.parts):
            nn.init.xavier_uniform_(matrix, gain)

    def forward(self, x: Tensor) -> Tensor:
        return kernels.linear(x, self.weight if self.packed is None else self.packed, self.bias)
