"""Multi-head attention (section 3.2)."""

from torch import Tensor, nn

from nmt.model.architecture import Architecture
from nmt.model.cache import Cached, Memory
from nmt.model.linear import Linear
from nmt.model.positions import Rotation
from nmt.runtime import kernels


def split_heads(x: Tensor, heads: int, d_head: int) -> Tensor:
    """(batch, length, parts * d_model) to (parts, batch, heads, length, d_head)."""
    return x.view(*x.shape[:2], -1, heads, d_head).permute(2, 0, 3, 1, 4).contiguous()


def merge_heads(x: Tensor) -> Tensor:
    """(batch, heads, length, d_head) to (batch, length, d_model)."""
    return x.transpose(1, 2).flatten(2)


class SelfAttention(nn.Module):
    """Queries, keys and values all come from the same sentence."""

    def __init__(self, arch: Architecture) -> None:
        super().__init__()
        self.heads = (arch.heads, arch.d_head)
        self.query_key_value = Linear(arch.d_model, arch.d_model, arch.bias, parts=3)
        self.output = Linear(arch.d_model, arch.d_model, arch.bias)

    def project(self, x: Tensor, rotation: Rotation | None) -> tuple[Tensor, Tensor, Tensor]:
        query, key, value = split_heads(self.query_key_value(x), *self.heads).unbind()
        return (rotation(query), rotation(key), value) if rotation else (query, key, value)

    def forward(self, x: Tensor, mask: Tensor, rotation: Rotation | None, past: Cached | None = None) -> Tensor:
        query, key, value = self.project(x, rotation)  # each (batch, heads, length, d_head)
        seen = past.extend(key, value) if past else Memory(key, value, mask)
        return self.output(merge_heads(seen.attend(query)))

    def weights(self, x: Tensor, mask: Tensor, rotation: Rotation | None, past: None = None) -> Tensor:
        """Where `forward` looks, given the same arguments and no cache: (batch, heads, length, length)."""
        query, key, _ = self.project(x, rotation)
        return kernels.attention_weights(query, key, mask)


class CrossAttention(nn.Module):
    """Queries come from the target, keys and values from the encoded source."""

    def __init__(self, arch: Architecture) -> None:
        super().__init__()
        self.heads = (arch.heads, arch.d_head)
        self.query = Linear(arch.d_model, arch.d_model, arch.bias)
        self.key_value = Linear(arch.d_model, arch.d_model, arch.bias, parts=2)
        self.output = Linear(arch.d_model, arch.d_model, arch.bias)

    def keys_and_values(self, encoded: Tensor) -> Tensor:
        return split_heads(self.key_value(encoded), *self.heads)  # (2, batch, heads, source, d_head)

    def queries(self, x: Tensor) -> Tensor:
        return self.query(x).view(*x.shape[:2], *self.heads).transpose(1, 2)  # (batch, heads, target, d_head)

    def forward(self, x: Tensor, memory: Memory | Cached) -> Tensor:
        return self.output(merge_heads(memory.attend(self.queries(x))))

    def weights(self, x: Tensor, memory: Memory) -> Tensor:
        """Where `forward` looks, given the same arguments: (batch, heads, target, source)."""
        return kernels.attention_weights(self.queries(x), memory.keys, memory.mask)
