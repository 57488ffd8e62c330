"""Constrained search: phrases that a translation must hold, and no loops.

Required phrases use dynamic beam allocation (Post and Vilar, 2018). Hypotheses are grouped into banks by how much of
the phrases they hold, and the beam keeps the best of each bank. So the model chooses the place, but cannot skip one.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from nmt.token_ids import EOS

REPEAT = 4  # with `no_loops`, no run of so many tokens may occur twice, and no token three times in a row
LIKELY = -0.7  # the log-probability of one in two

Tokens = tuple[int, ...]
Phrase = tuple[Tokens, ...]  # its alternative spellings, of which any one will do


class Constraints(NamedTuple):
    """What one sentence's translation must be like."""

    required: tuple[Phrase, ...] = ()
    no_loops: bool = False
    no_digits: bool = False  # outside the required phrases
    has_terms: bool = False  # some phrases are not in the source, and the model may find them very unlikely

    @property
    def length(self) -> int:
        """The number of tokens that the required phrases can take."""
        return tokens_needed(self.required)


def tokens_needed(phrases: Sequence[Phrase]) -> int:
    """Count the tokens that are enough for these phrases, in any spelling."""
    return sum(max(map(len, phrase)) for phrase in phrases)


class TokenKinds(NamedTuple):
    """The ids of the tokens that some constraints bar."""

    glued: np.ndarray  # they go on with a word, and so may not follow a phrase
    digits: np.ndarray


class Progress:
    """How far a hypothesis has come with the required phrases. Each is made once, and remembers where tokens lead."""

    def __init__(self, unmet: tuple[Phrase, ...], started: Tokens = (), ends_phrase: bool = False) -> None:
        self.unmet, self.ends_phrase = unmet, ends_phrase
        self.started = started  # the tokens at the hypothesis's end that begin an unmet phrase
        self.bank = len(started) - tokens_needed(unmet)  # grows as the phrases are written
        self.room = tokens_needed(unmet) + len(started) if unmet else -1  # the tokens that must still fit
        spellings, at = [spelling for phrase in unmet for spelling in phrase], len(started)
        # The tokens that would begin a phrase, or go on with the one that is begun.
        self.wanted = sorted({spelling[at] for spelling in spellings if spelling[:at] == started})
        self._in_phrases = {token for spelling in spellings for token in spelling}
        self._next: dict[int, Progress] = {}

    def after(self, token: int) -> "Progress":
        """Return the progress after one more token."""
        key = token if token in self._in_phrases else -1  # all other tokens lead to the same place
        if key not in self._next:
            self._next[key] = self._follow((*self.started, token))
        return self._next[key]

    def _follow(self, tail: Tokens) -> "Progress":
        """Return the progress after these newest tokens, which may continue or complete a phrase."""
        while tail:  # the longest tail that begins a phrase counts
            for index, phrase in enumerate(self.unmet):
                if tail in phrase:
                    return Progress(self.unmet[:index] + self.unmet[index + 1 :], ends_phrase=True)
            if any(spelling[: len(tail)] == tail for phrase in self.unmet for spelling in phrase):
                break
            tail = tail[1:]
        return self if tail == self.started and not self.ends_phrase else Progress(self.unmet, tail)


def looping(history: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the next tokens that would repeat what the (hypotheses, length) history says. Return their rows and ids."""
    earlier = max(0, history.shape[1] + 1 - REPEAT)  # runs of REPEAT tokens
    same = np.ones((len(history), earlier), bool)
    for at in range(REPEAT - 1 if earlier else 0):
        same &= history[:, at : at + earlier] == history[:, earlier + at, None]
    rows, start = same.nonzero()
    twice, _ = (history[:, -1:] == history[:, -2:-1]).nonzero()
    tokens = history[rows, start + REPEAT - 1], history[twice, -1:].ravel()
    return np.concatenate([rows, twice]), np.concatenate(tokens)


class Tracker:
    """Follows every live hypothesis of a batch, for `beam.search`."""

    def __init__(self, constraints: Sequence[Constraints], limits: np.ndarray, kinds: TokenKinds) -> None:
        self.limits, self.kinds = limits, kinds
        self.no_loops = np.array([each.no_loops for each in constraints])
        self.no_digits = np.array([each.no_digits for each in constraints])
        self.has_terms = np.array([each.has_terms for each in constraints])
        self.progress = [Progress(each.required) for each in constraints]
        self.history = np.empty((len(constraints), 0), int)

    def restrict(self, log_probs: Any, sentence: np.ndarray) -> np.ndarray:
        """Bar tokens in the (hypotheses, vocab_size) scores. Return those to try anyway, in rows padded with -1.

        The scores are an array, or a tensor on a GPU, from which they would take long to copy.
        """
        width = max(len(each.wanted) for each in self.progress)
        wanted = np.array([each.wanted + [-1] * (width - len(each.wanted)) for each in self.progress], int)
        exempt = np.nonzero(wanted >= 0)[0], wanted[wanted >= 0]
        kept, room = log_probs[exempt], np.array([each.room for each in self.progress])
        watched = np.flatnonzero(self.no_loops[sentence])
        rows, tokens = looping(self.history[watched])
        log_probs[watched[rows], tokens] = -np.inf
        log_probs[np.ix_(np.flatnonzero([each.ends_phrase for each in self.progress]), self.kinds.glued)] = -np.inf
        log_probs[np.ix_(np.flatnonzero(self.no_digits[sentence]), self.kinds.digits)] = -np.inf
        # A sentence that the model finds complete gets its missing terms, but no more words that nobody asked for.
        complete = np.array((log_probs[:, EOS] > LIKELY).tolist()) & self.has_terms[sentence]
        log_probs[(room > 0) & complete] = -np.inf
        log_probs[room > 0, EOS] = -np.inf
        log_probs[self.limits[sentence] - self.history.shape[1] - 1 <= room] = -np.inf  # only the phrases still fit
        log_probs[exempt] = kept
        return wanted

    def _after(self, parent: np.ndarray, token: np.ndarray) -> list[Progress]:
        """Return the progress of each candidate, from its parent's and its token."""
        return list(map(Progress.after, map(self.progress.__getitem__, parent.tolist()), token.tolist()))

    def banks(self, parent: np.ndarray, token: np.ndarray) -> np.ndarray:
        """Return the bank of each candidate."""
        return np.array([each.bank for each in self._after(parent, token)], int)

    def advance(self, parent: np.ndarray, token: np.ndarray) -> None:
        """Make these candidates the live hypotheses."""
        self.progress, self.history = self._after(parent, token), np.column_stack([self.history[parent], token])
