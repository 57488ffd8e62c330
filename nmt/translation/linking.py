"""Choosing the links between the words of a sentence and of its translation.

Each pair of words gets a score, from the model and from their spelling. Scores are logarithms, in a (source words,
target words) matrix. The words then compete for each other, and links draw their neighbours along.
"""

import unicodedata

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nmt.search.alignment import SIMILARITY, Evidence

# The weights were fitted on the first 100 pairs of the benchmark and on German image captions together, and rounded.
CONTRIBUTION, POTENTIAL, COSINE = 2, 0.75, 0.8
SAME_SPELLING, PUNCTUATION_WITH_WORD = 2.5, -3.5
# What a sure link adds to the pairs of words around it, because phrases stay together, and mostly in their order.
SUPPORT = 0.75 + np.pad([[2, 1, 1], [1, -0.75, 1], [1, 1, 2]], 2)
ROUNDS = 2
THRESHOLD = -1.25  # a link needs a share of about 0.29 of its two words
SAME_MARKS = str.maketrans("、。「」『』“”„«»،؟।", ',.""""""""",?.')


def model_scores(evidence: Evidence, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Score the words by the evidence for their tokens. `source` and `target` are (words, tokens) shares."""
    source_mean, target_mean = (shares / shares.sum(1, keepdims=True).clip(1e-9) for shares in (source, target))

    def pooled(scores: np.ndarray) -> np.ndarray:
        return np.log(source_mean @ np.exp(scores).T @ target_mean.T + 1e-9)

    contribution = evidence.contribution / evidence.contribution.sum(1, keepdims=True).clip(1e-9)
    potential = evidence.potential - evidence.potential.mean(0)  # some tokens would add to any other
    potential -= potential.mean(1, keepdims=True)
    return (
        CONTRIBUTION * np.log(source @ contribution.T @ target_mean.T + 0.01)
        + POTENTIAL * pooled(potential / (potential.std() + 1e-6))
        + COSINE * pooled(SIMILARITY * evidence.cosine)
    )


def spelling_scores(source: list[str], target: list[str]) -> np.ndarray:
    """Favour words that are spelt the same, and keep punctuation apart from words."""
    sides = [
        [unicodedata.normalize("NFKC", word).lower().translate(SAME_MARKS) for word in side]
        for side in (source, target)
    ]
    is_word = [[any(map(str.isalnum, word)) for word in side] for side in sides]
    same = np.array([[a == b for b in sides[1]] for a in sides[0]])
    return SAME_SPELLING * same + PUNCTUATION_WITH_WORD * np.not_equal.outer(*is_word)


def _normalised(scores: np.ndarray, axis: int) -> np.ndarray:
    return scores - np.logaddexp.reduce(scores, axis, keepdims=True)


def _competed(scores: np.ndarray) -> np.ndarray:
    """Return the log of each link's share of its two words. No word can draw all the others."""
    of_target = _normalised(_normalised(scores, 1), 0)
    return (of_target + _normalised(of_target, 1)) / 2


def choose_links(scores: np.ndarray) -> np.ndarray:
    """Return a matrix that is true for each link."""
    shares = _competed(scores)
    for _ in range(ROUNDS):
        around = sliding_window_view(np.pad(np.exp(shares), len(SUPPORT) // 2), SUPPORT.shape)
        shares = _competed(scores + np.einsum("ijab,ab->ij", around, SUPPORT))
    return shares > THRESHOLD
