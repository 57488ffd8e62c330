"""Divides the translation of a sentence among the lines or the cues that its source was spread over."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from nmt.documents.codes import Kind, Part, text_of

UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3001-\u30ff\u3400-\u9fff\uff01-\uff9f"  # scripts without spaces
SPACES = re.compile(r" ++(?![?!:;»])")  # French puts a space before these marks
SPACES_OR_CHARACTERS = re.compile(rf"{SPACES.pattern}|(?<=[{UNSPACED}])(?<![「『（])(?=[{UNSPACED}])(?=\w)")
PAUSES = tuple(",;:.!?…、，；：。！？")
PAUSE_BONUS = 10  # characters by which a cut may move, to follow a comma as it does in the source
NEAR = 8  # gaps on each side of the ideal place that are considered


class _Gap(NamedTuple):
    """A place where the translation can be cut."""

    position: int  # the size of all that is before it
    part: int
    start: int
    end: int
    follows_pause: bool


def space_between(before: str, after: str) -> str:
    """Return what joins two lines of a sentence: a space, or nothing in a script without spaces."""
    return "" if re.fullmatch(f"[{UNSPACED}]{{2}}", before[-1:] + after[:1]) else " "


def _size(part: Part) -> int:
    return len(part) - part.count(" ") if isinstance(part, str) else int(part.kind is Kind.WORD)


def _gaps(parts: Sequence[Part], pattern: re.Pattern[str]) -> list[_Gap]:
    gaps, position = [], 0
    for index, part in enumerate(parts):
        if not isinstance(part, str):
            position += _size(part)
            continue
        done = 0
        for start, end in (found.span() for found in pattern.finditer(part)):
            position, done = position + _size(part[done:start]), end
            gaps.append(_Gap(position, index, start, end, part.endswith(PAUSES, 0, start)))
        position += _size(part[done:])
    return gaps


def _choose(gaps: list[_Gap], size: int, sources: Sequence[Sequence[Part]]) -> list[_Gap]:
    """Choose a gap for the end of each source but the last."""
    if len(gaps) < len(sources):
        return gaps
    ends = list(accumulate(sum(map(_size, source)) for source in sources))
    chosen, first = [], 0
    for number, source in enumerate(sources[:-1]):
        ideal = size * ends[number] / max(ends[-1], 1)
        bonus = PAUSE_BONUS if text_of(source).endswith(PAUSES) else 0
        last = len(gaps) - (len(sources) - 1 - number)  # each later cut needs a gap too
        middle = bisect_left(gaps, ideal, first, last, key=lambda gap: gap.position)
        near = range(max(first, middle - NEAR), min(last, middle + NEAR) + 1)
        _, best = min((abs(gaps[at].position - ideal) - (bonus if gaps[at].follows_pause else 0), at) for at in near)
        chosen.append(gaps[best])
        first = best + 1
    return chosen


def divide(parts: Sequence[Part], sources: Sequence[Sequence[Part]], pattern: re.Pattern[str]) -> list[list[Part]]:
    """Cut a translation at matches of `pattern`, in proportion to `sources`. Few words give fewer shares."""
    cuts = _choose(_gaps(parts, pattern), sum(map(_size, parts)), sources)[::-1] if len(sources) > 1 else []
    shares: list[list[Part]] = [[]]
    for index, part in enumerate(parts):
        done = 0
        while isinstance(part, str) and cuts and cuts[-1].part == index:
            shares[-1].append(part[done : cuts[-1].start])
            shares.append([])
            done = cuts.pop().end
        shares[-1].append(part[done:] if isinstance(part, str) else part)
    return shares
