"""Joining the translations of a line's segments into translations of the line."""

import heapq
from collections.abc import Iterable, Iterator
from itertools import chain
from statistics import fmean
from typing import Any, NamedTuple, Self

from nmt.search.options import Options
from nmt.translation.segment import Plan, Segment

WITH_WARNINGS = 0.8  # times the confidence


def format_links(links: Iterable[tuple[int, int]]) -> str:
    """Write word links as aligners do: `0-0 1-2`."""
    return " ".join(f"{source}-{target}" for source, target in links)


class _Scored(NamedTuple):
    text: str
    log_prob: float
    score: float  # what ranks it: the log-probability under the length penalty


class Translation(_Scored):
    """A translation, as the tuple (text, log_prob, score). Its other attributes help a person to check it."""

    warnings: tuple[str, ...] = ()
    confidence: float | None = None  # from 0 to 1, if scores were asked for
    from_memory: bool = False
    alignment: list[tuple[int, int]] | None = None  # (source word, target word), if it was asked for

    def changed(self, text: str) -> Self:
        """Return a copy with another text."""
        copy = self._replace(text=text)
        vars(copy).update(vars(self))
        return copy

    def record(self) -> dict[str, Any]:
        """Return the translation's fields for JSON."""
        links = {} if self.alignment is None else {"alignment": format_links(self.alignment)}
        checks = {"confidence": self.confidence, "warnings": list(self.warnings), "from_memory": self.from_memory}
        return self._asdict() | checks | links

    def rated(self, confidence: float | None) -> Self:
        """Set the confidence, if there is one."""
        if confidence is not None:
            self.confidence = confidence
        return self

    def warned(self, warnings: Iterable[str]) -> Self:
        """Add warnings, each once."""
        self.warnings = tuple(dict.fromkeys([*self.warnings, *warnings]))
        return self

    def doubted(self) -> Self:
        """Lower the confidence if there are warnings. A model is very sure of itself when it loops, for example."""
        return self.rated(self.confidence and self.confidence * WITH_WARNINGS) if self.warnings else self


def join(plan: Plan, results: Iterator[list[Translation]], options: Options, scored: bool = False) -> list[Translation]:
    """Fill a plan with the next results, one for each of its segments. A line's score is the mean of theirs."""
    if len(plan) == 1 and isinstance(plan[0], Segment):
        return next(results)
    segments = [next(results) for part in plan if isinstance(part, Segment)]
    if options.samples and segments:
        choices: Iterable[tuple[Translation, ...]] = zip(*segments, strict=True)
    else:
        choices = _best_combinations(segments, options.nbest)
    lines = []
    for choice in choices:
        texts = (each.text for each in choice)
        text = "".join(part if isinstance(part, str) else next(texts) for part in plan)
        log_prob, score = sum(each.log_prob for each in choice), sum(each.score for each in choice) / (len(choice) or 1)
        line = Translation(text, float(log_prob), score).rated(_mean_confidence(choice) if scored else None)
        lines.append(line.warned(chain(*(each.warnings for each in choice))))
    return lines


def _mean_confidence(parts: tuple[Translation, ...]) -> float:
    """Weigh the confidence of a line's parts by their lengths. A line that is only copied has nothing to doubt."""
    return fmean([each.confidence or 0 for each in parts], [len(each.text) or 1 for each in parts]) if parts else 1.0


def _best_combinations(segments: list[list[Translation]], count: int) -> list[tuple[Translation, ...]]:
    """Find the best ways to take one translation of each segment. Each is kept as its few changes to the very best."""
    best: list[tuple[float, dict[int, Translation]]] = [(0.0, {})]
    for at, (first, *others) in enumerate(segments):
        worse = [(loss + first.score - other.score, swaps | {at: other}) for loss, swaps in best for other in others]
        best = heapq.nsmallest(count, best + worse, key=lambda combination: combination[0])
    return [tuple(swaps.get(at, ranked[0]) for at, ranked in enumerate(segments)) for _, swaps in best]
