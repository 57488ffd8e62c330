"""Confidence: an estimate of how good a translation is, so that a reviewer can start with the worst."""

from collections.abc import Sequence

import numpy as np

from nmt.search.beam import Hypothesis
from nmt.search.searcher import Request, Searcher
from nmt.token_ids import EOS


def rate(searcher: Searcher, requests: Sequence[Request], found: list[list[Hypothesis]]) -> list[float]:
    """Rate every hypothesis of every request from 0 to 1, by the mean probability of its tokens."""
    pairs = [(request, each) for request, ranked in zip(requests, found, strict=True) for each in ranked]
    sources = [request.source for request, _ in pairs]
    targets = [[*request.start, *each.tokens, EOS] for request, each in pairs]
    return [float(np.exp(log_probs).mean()) for log_probs in searcher.score_tokens(sources, targets)]
