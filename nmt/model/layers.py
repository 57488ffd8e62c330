"""The encoder's and the decoder's blocks (sections 3.1 and 3.3)."""

from collections.abc import Callable
from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn

from nmt.model.architecture import Architecture
from nmt.model.attention import CrossAttention, SelfAttention
from nmt.model.cache import Cached, Memory
from nmt.model.linear import Linear
from nmt.model.positions import Rotation
from nmt.runtime import kernels

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {"relu": F.relu_, "swish": F.silu, "gelu": F.gelu}


class FeedForward(nn.Module):
    """The position-wise FFN: the same two layers for each token."""

    def __init__(self, arch: Architecture) -> None:
        super().__init__()
        self.expand = Linear(arch.d_model, arch.ffn, arch.bias)
        self.activation = ACTIVATIONS[arch.activation]
        self.output = Linear(arch.ffn, arch.d_model, arch.bias)

    def forward(self, x: Tensor) -> Tensor:
        return self.output(self.activation(self.expand(x)))


class AddNorm(nn.Module):
    """The residual connection around a sublayer.

    The paper normalises the sum (post-norm). Normalising the sublayer's input instead (pre-norm) leaves the gradient
    a straight path through the stack, and trains at higher learning rates.
    """

    def __init__(self, arch: Architecture) -> None:
        super().__init__()
        self.norm = LayerNorm(arch.d_model)
        self.pre_norm, self.dropout = arch.norm == "pre", arch.dropout

    def forward(self, sublayer: nn.Module, x: Tensor, *context: Any) -> Tensor:
        rate = self.dropout if self.training else 0
        if self.pre_norm:
            return kernels.dropout(sublayer(self.norm(x), *context), rate, residual=x)
        return self.norm(kernels.dropout(sublayer(x, *context), rate, residual=x))


class LayerNorm(nn.LayerNorm):
    def forward(self, x: Tensor) -> Tensor:
        return kernels.layer_norm(x, self.weight, self.bias)


class EncoderLayer(nn.Module):
    def __init__(self, arch: Architecture) -> None:
        super().__init__()
        self.self_attention, self.around_self_attention = SelfAttention(arch), AddNorm(arch)
        self.ffn, self.around_ffn = FeedForward(arch), AddNorm(arch)

    def forward(self, x: Tensor, mask: Tensor, rotation: Rotation | None) -> Tensor:
        x = self.around_self_attention(self.self_attention, x, mask, rotation)
        return self.around_ffn(self.ffn, x)


class DecoderLayer(nn.Module):
    def __init__(self, arch: Architecture) -> None:
        super().__init__()
        self.self_attention, self.around_self_attention = SelfAttention(arch), AddNorm(arch)
        self.cross_attention, self.around_cross_attention = CrossAttention(arch), AddNorm(arch)
        self.ffn, self.around_ffn = FeedForward(arch), AddNorm(arch)

    def forward(
        self, x: Tensor, mask: Tensor, rotation: Rotation | None, memory: Memory | Cached, past: Cached | None = None
    ) -> Tensor:
        x = self.around_self_attention(self.self_attention, x, mask, rotation, past)
        x = self.around_cross_attention(self.cross_attention, x, memory)
        return self.around_ffn(self.ffn, x)
