"""Word alignment: which source token each target token translates, from one pass of the model over both.

Attention alone is a poor guide, because many heads look elsewhere. So each cross-attention weight counts by how much
its value raises the logit of the target token. Tokens with similar embeddings, such as a copied name, count extra.
"""

from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from nmt.model.batch import Batch, Rows
from nmt.model.masks import padding_mask
from nmt.model.transformer import Transformer

SIMILARITY = 4  # the weight of the embeddings' cosine, in the exponent


class Evidence(NamedTuple):
    """Three signs that a target token translates a source token. Each is (target, source), without the end tokens."""

    contribution: np.ndarray  # what the source token adds to the target token's logit, if that is positive
    potential: np.ndarray  # what it would add with all the attention. A weak model knows more than it attends to
    cosine: np.ndarray  # of their embeddings


def _contributions(model: Transformer, batch: Batch) -> tuple[Tensor, Tensor]:
    """Sum over layers and heads what each source token adds, and could add, to the logit of each target token."""
    total: Any = 0
    potential: Any = 0
    mask = padding_mask(batch.source.lengths, batch.source.tokens.shape[1], torch.float32)
    embedded = model.embedding[batch.target.tokens].float()
    direction = embedded * getattr(model.decoder_norm, "weight", 1)  # (batch, target, d_model)

    def add(attention: Any, arguments: tuple[Any, ...]) -> None:
        nonlocal total, potential
        x, (key, value, _) = arguments
        (query,) = attention.split_heads(attention.query(x))
        (wanted,) = attention.split_heads(direction @ attention.output.weight.float())  # back through W^O
        weights = torch.softmax(query.float() @ key.float().mT / attention.d_head**0.5 + mask, -1)
        gains = wanted @ value.float().mT  # (batch, heads, target, source)
        total += (weights * gains.relu()).sum(1)
        potential += gains.sum(1)

    with ExitStack() as hooks:
        for layer in model.decoder:
            hooks.enter_context(layer.cross_attention.register_forward_pre_hook(add))
        model(batch)
    return total, potential


def _cosines(model: Transformer, sources: list[list[int]], targets: list[list[int]]) -> tuple[Batch, Tensor]:
    """Make a batch, and compare the embeddings of its tokens: (batch, target, source)."""
    batch = Batch(Rows.one_per_row(sources), Rows.one_per_row(targets)).to(model.embedding.device)
    centre = model.embedding[:: 1 + len(model.embedding) // 1024].float().mean(0)
    source, target = (
        F.normalize(model.embedding[side.tokens] - centre, dim=-1) for side in (batch.source, batch.target)
    )
    return batch, target @ source.mT


def nearest_cosines(model: Transformer, sources: list[list[int]], targets: list[list[int]]) -> list[np.ndarray]:
    """Return, for each token of each source, the cosine of its embedding with the most similar one of the target."""
    cosines = _cosines(model, sources, targets)[1].cpu().numpy()
    return [own[: len(b), : len(a)].max(0) for own, a, b in zip(cosines, sources, targets, strict=True)]


def gather_evidence(model: Transformer, sources: list[list[int]], targets: list[list[int]]) -> list[Evidence]:
    """Run the model over the pairs, and return the evidence for each."""
    batch, cosine = _cosines(model, sources, targets)
    signs = torch.stack([*_contributions(model, batch), cosine], 1).cpu().numpy()
    return [
        Evidence(*own[:, : len(target_ids) - 1, : len(source_ids) - 1].copy())
        for own, source_ids, target_ids in zip(signs, sources, targets, strict=True)
    ]


def soft_alignment(evidence: Evidence) -> np.ndarray:
    """Return how far each target token is aligned to each source token. Each row sums to 1."""
    matrix = (evidence.contribution + 1e-6) * np.exp(SIMILARITY * evidence.cosine)
    matrix = matrix / matrix.sum(0, keepdims=True)  # so that no source token, such as the full stop, draws them all
    return matrix / matrix.sum(1, keepdims=True)
