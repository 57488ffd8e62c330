"""The encoder-decoder (figure 1).

Shapes: `batch` counts rows; `source` and `target` are their widths; `hypotheses` counts partial translations.
"""

from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from nmt.data.batch import Batch, Rows
from nmt.model.architecture import Architecture
from nmt.model.cache import GROWTH, Cache, KeyValues, Memory
from nmt.model.layers import DecoderLayer, EncoderLayer, LayerNorm
from nmt.model.linear import Linear
from nmt.model.masks import layout, padding_mask, past_mask, sentence_mask
from nmt.model.positions import Rotary, Rotation, Sinusoids
from nmt.runtime import kernels
from nmt.text.tokenizer import BOS


class Transformer(nn.Module):
    """Computes in `dtype`, whatever its weights are stored in. Call `initialise`, or load weights, before use."""

    output_bias: Tensor | None  # (vocab_size,), not trained

    def __init__(self, arch: Architecture, dtype: torch.dtype = torch.float32) -> None:
        super().__init__()
        self.arch, self.dtype = arch, dtype
        # One table embeds both languages and, transposed, scores the next token (section 3.4).
        self.embedding = nn.Parameter(torch.empty(arch.vocab_size, arch.d_model))
        self.register_buffer("output_bias", torch.zeros(arch.vocab_size) if arch.output_bias else None)
        self.packed: Tensor | None = None
        self.positions = Sinusoids(arch.d_model) if arch.positions == "sinusoidal" else Rotary(arch.d_head)
        self.encoder: Any = nn.ModuleList(EncoderLayer(arch) for _ in range(arch.encoder_layers))
        self.decoder: Any = nn.ModuleList(DecoderLayer(arch) for _ in range(arch.decoder_layers))
        # Pre-norm blocks leave their sum unnormalised.
        self.encoder_norm = LayerNorm(arch.d_model) if arch.norm == "pre" else nn.Identity()
        self.decoder_norm = LayerNorm(arch.d_model) if arch.norm == "pre" else nn.Identity()

    def initialise(self) -> "Transformer":
        """Start small. Above all, each sublayer adds little at first, so that every block starts near the identity."""
        nn.init.normal_(self.embedding, std=0.5 * self.arch.d_model**-0.5)
        for name, module in self.named_modules():
            if isinstance(module, Linear):
                module.initialise(gain=0.1 if name.endswith(".output") else 0.6)
        return self

    def pack(self) -> None:
        """Make the products of search faster. The weights must not change after this."""
        self.packed = kernels.pack(self.embedding)
        for module in self.modules():
            if isinstance(module, Linear):
                module.packed = kernels.pack(module.weight)

    def embed(self, tokens: Tensor, position: Tensor) -> tuple[Tensor, Rotation | None]:
        x, rotation = F.embedding(tokens, self.embedding) * self.arch.d_model**0.5, None
        if isinstance(self.positions, Sinusoids):
            x = x + self.positions(position)
        else:
            rotation = self.positions(position, self.dtype)
        return kernels.dropout(x.to(self.dtype), self.arch.dropout if self.training else 0), rotation

    def encode(self, tokens: Tensor, position: Tensor, mask: Tensor) -> list[Tensor]:
        """The source as each decoder layer sees it: (2, batch, heads, source, d_head) keys and values."""
        x, rotation = self.embed(tokens, position)  # (batch, source, d_model)
        for layer in self.encoder:
            x = layer(x, mask, rotation)
        x = self.encoder_norm(x)
        return [layer.cross_attention.keys_and_values(x) for layer in self.decoder]

    def decode(self, tokens: Tensor, position: Tensor, mask: Tensor, *per_layer: list[Any]) -> Tensor:
        """`per_layer` is each layer's view of the source and, when decoding step by step, of its own past."""
        x, rotation = self.embed(tokens, position)  # (batch, target, d_model)
        for layer, *context in zip(self.decoder, *per_layer, strict=True):
            x = layer(x, mask, rotation, *context)
        return self.decoder_norm(x)

    def logits(self, states: Tensor) -> Tensor:
        table = self.embedding if self.packed is None else self.packed
        return kernels.linear(states, table, self.output_bias)  # (..., vocab_size)

    def forward(self, batch: Batch) -> Tensor:
        """Teacher forcing: the state that predicts each target token from the true tokens before it."""
        source, target = layout(batch.source), layout(batch.target)
        encoded = self.encode(batch.source.tokens, source.position, sentence_mask(source, source, self.dtype))
        cross_mask = sentence_mask(target, source, self.dtype)
        memories = [Memory(keys, values, cross_mask) for keys, values in encoded]
        shifted = batch.target.tokens.roll(1, 1).where(target.position > 0, BOS)
        return self.decode(shifted, target.position, sentence_mask(target, target, self.dtype, causal=True), memories)

    def start(self, *groups: Rows) -> Cache:
        """Encode one sentence a row, and make an empty cache with one hypothesis for each.

        Each group is encoded at its own width, so that short sentences do not pay for long ones.
        """
        sentences, widest = sum(len(rows.tokens) for rows in groups), max(rows.tokens.shape[1] for rows in groups)
        source, past = (self._empty_cache(sentences, length) for length in (widest + -widest % GROWTH, GROWTH))
        masks, first = [], 0
        for rows in groups:
            where, (count, width) = layout(rows), rows.tokens.shape
            encoded = self.encode(rows.tokens, where.position, padding_mask(where, self.dtype))
            for layer, (keys, values) in enumerate(encoded):
                source.keys[layer, first : first + count, :, :, :width] = keys.mT
                source.values[layer, first : first + count, :, :width] = values
            masks.append(padding_mask(where, self.dtype, spare=source.length - width))
            first += count
        return Cache(source, torch.cat(masks), past)

    def _empty_cache(self, entries: int, length: int) -> KeyValues:
        shape, d_head = (self.arch.decoder_layers, entries, self.arch.heads), self.arch.d_head
        zeros = partial(self.embedding.new_zeros, dtype=self.dtype)
        return KeyValues(zeros((*shape, d_head, length)), zeros((*shape, length, d_head)))

    def step(self, tokens: Tensor, sentence: Tensor, position: Tensor, cache: Cache) -> Tensor:
        """Read one token of each hypothesis into the cache, and return the states that predict the next."""
        hypotheses, mask = tokens.shape[0], past_mask(position, cache.past.length, self.dtype)
        own_entry = torch.arange(hypotheses, dtype=sentence.dtype, device=sentence.device)
        pasts = cache.past.layers(own_entry, mask, position, used=hypotheses)
        memories = cache.source.layers(sentence, cache.source_mask.index_select(0, sentence), position)
        return self.decode(tokens[:, None], position[None], mask, memories, pasts)[:, 0]
