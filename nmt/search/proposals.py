"""Which next tokens a hypothesis tries: the likeliest few, or one drawn at random."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from nmt.search.beam import Candidates, Live
from nmt.search.constraints import Tracker
from nmt.search.graphs import BLOCK
from nmt.token_ids import EOS

WINDOWS = 1 << 21


class Rules:
    """What search may emit: no control token or line break, no blank translation, and the end token at the limit."""

    def __init__(self, barred: list[int], blank: list[int], device: torch.device) -> None:
        self.barred, self.blank = (torch.tensor(ids, dtype=torch.long, device=device) for ids in (barred, blank))

    def apply(self, log_probs: Tensor, live: Live) -> Tensor:
        """Nothing is normalised again, so a hypothesis's score stays the model's own."""
        log_probs.index_fill_(1, self.barred, -torch.inf)
        if live.position == 0:
            log_probs[:, EOS] = -torch.inf
        elif live.blank.any():  # a word may start with a bare space, but then it has to go on
            rows = torch.from_numpy(np.flatnonzero(live.blank)).to(log_probs.device)
            log_probs[rows, EOS] = log_probs[rows[:, None], self.blank] = -torch.inf
        if live.must_end.any():
            rows = torch.from_numpy(np.flatnonzero(live.must_end)).to(log_probs.device)
            log_probs[rows, :EOS] = log_probs[rows, EOS + 1 :] = -torch.inf
        return log_probs


def candidates(live: Live, log_probs: np.ndarray, tokens: np.ndarray) -> Candidates:
    """List the candidates, given the (hypotheses, tries) tokens to try and their log-probabilities."""
    parent = np.arange(len(tokens)).repeat(tokens.shape[1])
    return Candidates(parent, tokens.ravel(), (live.log_prob[:, None] + log_probs).ravel())


def _on_host(values: Tensor, ids: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """Read fp32 values and their ids in one transfer, because each transfer waits for the GPU."""
    both = torch.stack([values, ids.float()]).cpu().numpy()  # fp32 holds an id exactly
    return both[0], both[1].astype(int)


def top_k(scores: Tensor, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The k highest scores of each row and their columns, in any order."""
    rows, columns = scores.shape
    if k == 1 and scores.is_cpu:  # numpy's argmax is vectorised, and torch's is not
        best = scores.numpy().argmax(1)[:, None]
        return scores.numpy()[np.arange(rows)[:, None], best], best
    if columns % BLOCK or columns <= k * BLOCK or not scores.is_cpu:
        return _on_host(*scores.topk(min(k, columns), sorted=False))
    # The k highest lie in the k blocks with the highest maxima, and a maximum is far cheaper than a selection.
    blocks = scores.view(rows, -1, BLOCK)
    best_blocks = blocks.amax(2).topk(k, sorted=False).indices.numpy()
    row = np.arange(rows)[:, None]
    values, within = torch.from_numpy(blocks.numpy()[row, best_blocks]).flatten(1).topk(k, sorted=False)
    block, offset = np.divmod(within.numpy(), BLOCK)
    return values.numpy(), best_blocks[row, block] * BLOCK + offset


@dataclass(frozen=True)
class Likeliest:
    """For greedy and beam search. Greedy search can do without probabilities when nobody asks for scores."""

    rules: Rules
    beam: int
    scored: bool
    margin: float | None = None  # of pruning. A token so far behind its hypothesis's best is not worth sorting

    def __call__(self, logits: Tensor, live: Live) -> Candidates:
        scores = logits.float()
        if self.scored or self.beam > 1:
            scores = scores.log_softmax(1)
        best, tokens = top_k(self.rules.apply(scores, live), self.beam)
        found = candidates(live, best, tokens)
        if self.margin is None:
            return found
        near = np.flatnonzero(best > best.max(1, keepdims=True) - self.margin)
        return Candidates(*(column[near] for column in found))


@dataclass(frozen=True)
class Constrained:
    """For constrained search: the likeliest tokens that are allowed, and those that the constraints want."""

    rules: Rules
    beam: int
    tracker: Tracker
    margin: float | None = None  # as for `Likeliest`

    def __call__(self, logits: Tensor, live: Live) -> Candidates:
        log_probs = self.rules.apply(logits.float().log_softmax(1), live)
        wanted = self.tracker.restrict(log_probs.numpy() if log_probs.is_cpu else log_probs, live.sentence)
        scores, likeliest = top_k(log_probs, self.beam)
        new = (wanted >= 0) & (wanted[:, :, None] != likeliest[:, None]).all(2)
        wanted_scores = log_probs.gather(1, torch.from_numpy(wanted.clip(0)).to(log_probs.device)).cpu().numpy()
        wanted_scores = np.where(new, wanted_scores, -np.inf)
        if self.margin is not None:  # the tokens that are not wanted share a bank, whose pruning would drop these
            is_free = (wanted[:, :, None] != likeliest[:, None]).all(1)
            best = np.where(is_free, scores, -np.inf).max(1, keepdims=True)
            scores = np.where(is_free & (scores < best - self.margin), -np.inf, scores)
        found = candidates(live, np.hstack([scores, wanted_scores]), np.hstack([likeliest, wanted]))
        return Candidates(*(column[found.log_prob > -np.inf] for column in found))


@lru_cache(maxsize=2)
def _gumbel_noise(vocab_size: int, device: torch.device) -> Tensor:
    """(WINDOWS, vocab_size): overlapping windows on one fixed run of noise, which is cheaper than drawing it anew."""
    noise = np.random.default_rng(0).gumbel(size=WINDOWS + vocab_size - 1)
    return torch.from_numpy(noise).to(device, torch.float32).unfold(0, vocab_size, 1)


@dataclass(frozen=True)
class Sampled:
    """Adding Gumbel noise and taking the largest draws from the softmax, and rounding seldom changes the winner.

    `draws` holds each sentence's own uniform numbers, one a step, so its sample does not depend on the batch.
    """

    rules: Rules
    draws: np.ndarray  # (sentences, steps)
    temperature: float
    top_k: int | None
    top_p: float | None

    def __call__(self, logits: Tensor, live: Live) -> Candidates:
        log_probs = self.rules.apply(logits.float().log_softmax(1), live)
        windows = _gumbel_noise(logits.shape[1], logits.device)
        chosen = torch.from_numpy((self.draws[live.sentence, live.position] * WINDOWS).astype(int)).to(logits.device)
        noisy = windows[chosen].add_(log_probs, alpha=1 / self.temperature)
        if self.top_k or self.top_p:
            likeliest, tokens = log_probs.topk(min(self.top_k or logits.shape[1], logits.shape[1]))
            probs = (likeliest / self.temperature).softmax(1)
            kept = probs.cumsum(1) - probs < (self.top_p or torch.inf)
            token = tokens.gather(1, noisy.gather(1, tokens).where(kept, -torch.inf).argmax(1, keepdim=True))
        else:
            token = noisy.argmax(1, keepdim=True)
        return candidates(live, *_on_host(log_probs.gather(1, token), token))
