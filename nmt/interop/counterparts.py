"""Which of our weights is which in Transformers' Marian and Pegasus, for importing and exporting alike.

Their positions are all the sines, then all the cosines, and ours alternate. Features have no order of their own, so it
is enough to interleave the two halves in every weight that reads or writes the residual stream.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor


class Counterpart(NamedTuple):
    """The two models agree where `ours` equals `theirs[index]`."""

    ours: Tensor
    theirs: Tensor
    index: Any


def feature_order(d_model: int) -> Tensor:
    """Their feature for each of ours."""
    return torch.arange(d_model).view(2, -1).T.flatten()


def counterparts(ours: Any, theirs: Any) -> Iterator[Counterpart]:
    """All but the embeddings and the output bias, whose rows depend on the vocabulary."""
    order, encoder, decoder = feature_order(ours.arch.d_model), theirs.model.encoder, theirs.model.decoder
    for layer, their in zip([*ours.encoder, *ours.decoder], [*encoder.layers, *decoder.layers], strict=True):
        attention = their.self_attn
        yield from _reads(
            layer.self_attention.query_key_value, order, attention.q_proj, attention.k_proj, attention.v_proj
        )
        yield from _writes(layer.self_attention.output, order, attention.out_proj)
        yield from _writes(layer.around_self_attention.norm, order, their.self_attn_layer_norm)
        yield from _reads(layer.ffn.expand, order, their.fc1)
        yield from _writes(layer.ffn.output, order, their.fc2)
        yield from _writes(layer.around_ffn.norm, order, their.final_layer_norm)
    for layer, their in zip(ours.decoder, decoder.layers, strict=True):
        attention = their.encoder_attn
        yield from _reads(layer.cross_attention.query, order, attention.q_proj)
        yield from _reads(layer.cross_attention.key_value, order, attention.k_proj, attention.v_proj)
        yield from _writes(layer.cross_attention.output, order, attention.out_proj)
        yield from _writes(layer.around_cross_attention.norm, order, their.encoder_attn_layer_norm)
    if ours.arch.norm == "pre":
        yield from _writes(ours.encoder_norm, order, encoder.layer_norm)
        yield from _writes(ours.decoder_norm, order, decoder.layer_norm)


def _reads(linear: Any, order: Tensor, *parts: Any) -> Iterator[Counterpart]:
    for number, part in enumerate(parts):
        yield Counterpart(linear.weight.chunk(len(parts))[number], part.weight, (..., order))
        if linear.bias is not None:
            yield Counterpart(linear.bias.chunk(len(parts))[number], part.bias, ...)


def _writes(module: Any, order: Tensor, theirs: Any) -> Iterator[Counterpart]:
    yield Counterpart(module.weight, theirs.weight, order)
    if module.bias is not None:
        yield Counterpart(module.bias, theirs.bias, order)
