"""The log-probability of a given translation, by teacher forcing."""

from collections.abc import Sequence

import torch

from nmt.model.batch import Batch, Rows
from nmt.search.search_model import SearchModel, mixture

CHUNK = 256  # tokens whose logits exist at one time


def round_up(size: int) -> int:
    """Round to one of eight sizes in each doubling, because the CPU's bf16 kernels are built once for each shape."""
    unit = 1 << max(0, size.bit_length() - 4)
    return -(-size // unit) * unit


def forced_log_probs(
    models: Sequence[SearchModel], sources: list[list[int]], targets: list[list[int]], given: int = 0
) -> list[list[float]]:
    """Return the log-probability of each token of each target after its `given` first, under the models' mixture."""
    sides = (Rows.one_per_row(side, round_up(max(map(len, side)))) for side in (sources, targets))
    batch = Batch(*sides).to(models[0].transformer.embedding.device)
    tokens, log_probs = batch.target.tokens, []
    chunks = [model.transformer(batch).flatten(0, 1).split(CHUNK) for model in models]
    for token, *states in zip(tokens.view(-1, 1).split(CHUNK), *chunks, strict=True):
        logits = mixture([model.logits(state) for model, state in zip(models, states, strict=True)])
        log_probs.append(logits.float().log_softmax(1).gather(1, token))
    rows = torch.cat(log_probs).view_as(tokens).tolist()
    return [row[given : len(target)] for row, target in zip(rows, targets, strict=True)]
