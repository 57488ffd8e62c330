"""Divides the translation of a sentence among the lines or the cues that its source was spread over."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate

from nmt.documents.codes import Kind, Part, text_of

UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3001-\u30ff\u3400-\u9fff\uff01-\uff9f"  # scripts without spaces
SPACES = re.compile(r" ++(?![?!:;»])")  # French puts a space before these marks
KEPT_SPACE = re.compile(r" [?!:;»]")
SPACES_OR_CHARACTERS = re.compile(rf"{SPACES.pattern}|(?=[{UNSPACED}])(?=\w)(?<=[{UNSPACED}])(?<![「『（])")
UNSPACED_PAIR = re.compile(f"[{UNSPACED}]{{2}}")
PAUSES = tuple(",;:.!?…、，；：。！？")
PAUSE_BONUS = 10  # characters by which a cut may move, to follow a comma as it does in the source
NEAR = 8  # gaps on each side of the ideal place that are considered


Gap = tuple[int, int, int, int]  # a place to cut: the size of all before it, its part, and its range in that part


def space_between(before: str, after: str) -> str:
    """Return what joins two lines of a sentence: a space, or nothing in a script without spaces."""
    return "" if UNSPACED_PAIR.fullmatch(before[-1:] + after[:1]) else " "


def _size(part: Part) -> int:
    """Count what a part shows, without the spaces at which it can be cut."""
    return (
        len(part) - part.count(" ") + len(KEPT_SPACE.findall(part))
        if isinstance(part, str)
        else int(part.kind is Kind.WORD)
    )


def _gaps(parts: Sequence[Part], pattern: re.Pattern[str]) -> list[Gap]:
    gaps, size = [], 0
    for index, part in enumerate(parts):
        position, done = size, 0
        for start, end in map(re.Match.span, pattern.finditer(part)) if isinstance(part, str) else ():
            position, done = position + start - done, end
            gaps.append((position, index, start, end))
        size += _size(part)
    return gaps


def _choose(parts: Sequence[Part], gaps: list[Gap], sources: Sequence[Sequence[Part]]) -> list[Gap]:
    """Choose a gap for the end of each source but the last."""
    if len(gaps) < len(sources):
        return gaps
    ends = list(accumulate(sum(map(_size, source)) for source in sources))
    chosen, first, size = [], 0, sum(map(_size, parts))
    for number, source in enumerate(sources[:-1]):
        ideal = size * ends[number] / max(ends[-1], 1)
        last = len(gaps) - (len(sources) - 1 - number)  # each later cut needs a gap too
        middle = bisect_left(gaps, (ideal,), first, last)
        pauses = text_of(source).endswith(PAUSES)
        costs = []
        for at in range(max(first, middle - (NEAR if pauses else 1)), min(last, middle + (NEAR if pauses else 0)) + 1):
            position, index, start, _ = gaps[at]
            follows_pause = pauses and str(parts[index]).endswith(PAUSES, 0, start)
            costs.append((abs(position - ideal) - (PAUSE_BONUS if follows_pause else 0), at))
        chosen.append(gaps[best := min(costs)[1]])
        first = best + 1
    return chosen


def divide(parts: Sequence[Part], sources: Sequence[Sequence[Part]], pattern: re.Pattern[str]) -> list[list[Part]]:
    """Cut a translation at matches of `pattern`, in proportion to `sources`. Few words give fewer shares."""
    cuts = _choose(parts, _gaps(parts, pattern), sources)[::-1] if len(sources) > 1 else []
    shares: list[list[Part]] = [[]]
    for index, part in enumerate(parts):
        done = 0
        while isinstance(part, str) and cuts and cuts[-1][1] == index:
            _, _, start, end = cuts.pop()
            shares[-1].append(part[done:start])
            shares.append([])
            done = end
        shares[-1].append(part[done:] if isinstance(part, str) else part)
    return shares
