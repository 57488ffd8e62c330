"""Marian's weights in our Transformer. Rearranging them is enough: both models compute the same function."""

from typing import Any

import torch
from torch import Tensor

from nmt.interop.marian_checkpoint import ACTIVATIONS
from nmt.model.architecture import Architecture
from nmt.model.transformer import Transformer
from nmt.text.tokenizer import BOS

UNLIKELY = 30  # off a logit, this leaves too little probability to change any other token's in fp32


def convert(marian: Any, rows: list[int]) -> Transformer:
    """`rows` holds Marian's id for each of ours."""
    config = marian.config
    arch = Architecture(
        vocab_size=len(rows),
        d_model=config.d_model,
        heads=config.encoder_attention_heads,
        ffn=config.encoder_ffn_dim,
        encoder_layers=config.encoder_layers,
        decoder_layers=config.decoder_layers,
        dropout=config.dropout,
        norm="post",
        positions="sinusoidal",
        activation=ACTIVATIONS[config.activation_function],
        bias=True,
        output_bias=True,
    )
    # Marian's positions are all the sines, then all the cosines, and ours alternate. Features have no order of their
    # own, so it is enough to interleave the two halves in every weight that reads or writes the residual stream.
    order = torch.arange(arch.d_model).view(2, -1).T.flatten()
    ours: Any = Transformer(arch).eval().requires_grad_(False)
    ours.embedding.copy_(marian.model.shared.weight[rows][:, order])
    ours.output_bias.copy_(marian.final_logits_bias[0, rows])
    if rows.count(rows[BOS]) > 1:  # Marian starts from the zero row of its padding, which must not count twice
        ours.output_bias[BOS] -= UNLIKELY

    theirs = [*marian.model.encoder.layers, *marian.model.decoder.layers]
    for layer, their in zip([*ours.encoder, *ours.decoder], theirs, strict=True):
        attention = their.self_attn
        _reads(layer.self_attention.query_key_value, order, attention.q_proj, attention.k_proj, attention.v_proj)
        _writes(layer.self_attention.output, order, attention.out_proj)
        _writes(layer.around_self_attention.norm, order, their.self_attn_layer_norm)
        _reads(layer.ffn.expand, order, their.fc1)
        _writes(layer.ffn.output, order, their.fc2)
        _writes(layer.around_ffn.norm, order, their.final_layer_norm)
    for layer, their in zip(ours.decoder, marian.model.decoder.layers, strict=True):
        attention = their.encoder_attn
        _reads(layer.cross_attention.query, order, attention.q_proj)
        _reads(layer.cross_attention.key_value, order, attention.k_proj, attention.v_proj)
        _writes(layer.cross_attention.output, order, attention.out_proj)
        _writes(layer.around_cross_attention.norm, order, their.encoder_attn_layer_norm)

    if not config.scale_embedding:  # we always scale, so the table shrinks, and the last norm makes up for it in logits
        ours.embedding.div_(arch.d_model**0.5)
        for weight in ours.decoder[-1].around_ffn.norm.parameters():
            weight.mul_(arch.d_model**0.5)
    return ours


def _reads(linear: Any, order: Tensor, *parts: Any) -> None:
    linear.weight.copy_(torch.cat([part.weight for part in parts])[:, order])
    linear.bias.copy_(torch.cat([part.bias for part in parts]))


def _writes(module: Any, order: Tensor, theirs: Any) -> None:
    module.weight.copy_(theirs.weight[order])
    module.bias.copy_(theirs.bias[order])
