"""Confidence: an estimate of how good a translation is, so that a reviewer can start with the worst.

It is a weighted sum of four signs. The weights come from a linear regression of sentence chrF on the validation sets
of Multi30k, LibreOffice's help and KFTT together.
"""

from collections.abc import Sequence

import numpy as np

from nmt.search.beam import Hypothesis
from nmt.search.searcher import Request, Searcher
from nmt.token_ids import EOS
from nmt.tokenizer.base import SPACE, Tokenizer

BASE = -0.1
PROBABILITY = 0.76  # the mean probability of the translation's tokens
PIECE_LENGTH = 0.075  # the log of their mean length. Rare and invented words have short pieces
COVERAGE = 0.5  # the mean cosine of each source token with its nearest in the translation
COPIED = -0.36  # the share of the translation that repeats the source. A copy has the cosine 1, but proves little


def _lengths(tokenizer: Tokenizer, ids: list[int], *, with_spaces: bool) -> np.ndarray:
    """Count the characters of each piece. A byte, a mark or the end token counts as one."""
    pieces = (piece if with_spaces else piece.removeprefix(SPACE) for piece in tokenizer.pieces(ids))
    return np.array([1 if piece.startswith("<") else len(piece) for piece in pieces])


def _confidence(
    tokenizer: Tokenizer, source: list[int], target: list[int], log_probs: list[float], nearest: np.ndarray
) -> float:
    """Rate one translation. `nearest` has a cosine for each token of the source."""
    lengths, read = _lengths(tokenizer, target, with_spaces=True), set(source)
    estimate = (
        BASE
        + PROBABILITY * np.exp(log_probs).mean()
        + PIECE_LENGTH * np.log(lengths.mean())
        + COVERAGE * np.average(nearest, weights=np.append(_lengths(tokenizer, source[:-1], with_spaces=False), 1e-3))
        + COPIED * np.average([token in read for token in target], weights=lengths)
    )
    return float(np.nan_to_num(estimate).clip(0, 1))


def rate(searcher: Searcher, requests: Sequence[Request], found: list[list[Hypothesis]]) -> list[float]:
    """Rate every hypothesis of every request, from 0 to 1."""
    pairs = [(request, each) for request, ranked in zip(requests, found, strict=True) for each in ranked]
    sources, targets = [request.source for request, _ in pairs], [[*each.tokens, EOS] for _, each in pairs]
    marked = [[*request.start, *target] for (request, _), target in zip(pairs, targets, strict=True)]
    signs = sources, targets, searcher.score_tokens(sources, marked), searcher.nearest_cosines(sources, targets)
    return [_confidence(searcher.tokenizer, *each) for each in zip(*signs, strict=True)]
