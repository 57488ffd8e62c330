"""Transformers' MarianMTModel in one of nmt's shapes, with nmt's special ids and random weights."""

from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import MarianConfig, MarianMTModel

PAD, BOS, EOS = 0, 2, 3
DTYPES = {"bf16": torch.bfloat16, "fp16": torch.float16, "fp32": torch.float32}


def marian(architecture: dict[str, Any]) -> MarianMTModel:
    config = MarianConfig(
        vocab_size=architecture["vocab_size"],
        d_model=architecture["d_model"],
        encoder_layers=architecture["encoder_layers"],
        decoder_layers=architecture["decoder_layers"],
        encoder_attention_heads=architecture["heads"],
        decoder_attention_heads=architecture["heads"],
        encoder_ffn_dim=architecture["ffn"],
        decoder_ffn_dim=architecture["ffn"],
        dropout=architecture["dropout"],
        activation_function="relu",
        max_position_embeddings=4096,
        scale_embedding=True,
        pad_token_id=PAD,
        eos_token_id=EOS,
        decoder_start_token_id=BOS,
        forced_eos_token_id=None,
    )
    return MarianMTModel(config)


def padded(rows: list[list[int]], device: str, padding: int = PAD) -> torch.Tensor:
    return pad_sequence([torch.tensor(row) for row in rows], batch_first=True, padding_value=padding).to(device)
