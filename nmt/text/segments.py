"""Cutting a line that is unlike anything in training into segments that are not."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Self

import sentencex

from nmt.text.languages import language_code
from nmt.text.tokenizer import MAX_PIECE_CHARS, Tokenizer

WINDOW = 4000  # characters given to sentencex at once: its time is quadratic in the number of quotations
# A stop after an initial, a short title, a number or a dotted abbreviation seldom ends a sentence: J. / St. / 3. / a.m.
ABBREVIATION = re.compile(r"(?:\b(?:[^\W\d]|[A-Z][A-Za-z]|\d{1,2})|\.\w{1,2})\.\s*$")
# Where to cut a long sentence, best first: at stops (sentencex leaves quotations whole), at clause marks, at spaces.
BOUNDARIES = [re.compile(marks) for marks in (r"\w{3}[.!?]\s+|[。！？]\s*", r"[,;:–—،؛]\s+|[，、；：]\s*", r"\s+")]


@dataclass(frozen=True)
class SegmentLimits:
    max_pieces: int  # without EOS and the tag
    max_sentences: int

    @classmethod
    def measure(cls, sources: Sequence[str], lang: str, tokenizer: Tokenizer) -> Self:
        """Models cope with somewhat longer sources than they saw, but drop sentences beyond the usual number."""
        code, sources = language_code(lang), [tokenizer.split_tag(source)[1] for source in sources]
        pieces = sorted(map(tokenizer.count, sources))
        sentences = sorted(len(split_sentences(source, code)) for source in sources)
        return cls(max(32, pieces[int(0.999 * len(pieces))] * 5 // 4), sentences[int(0.98 * len(sentences))])


def _is_boundary(line: str, place: int) -> bool:
    """Whether to trust a split that sentencex proposes."""
    before, letter = line[max(0, place - 8) : place], re.search(r"\w", line[place : place + 20])
    if not letter or ABBREVIATION.search(line, max(0, place - 8), place):
        return False
    return before.rstrip().endswith(".") or not letter[0].islower()  # not in: Why? she asked.


def _sentence_starts(line: str, code: str) -> Iterator[int]:
    start = 0
    while start < len(line):
        window = line[start : start + WINDOW]
        ends = list(accumulate(map(len, sentencex.segment(code, window))))[:-1]
        yield from (start + end for end in ends if _is_boundary(line, start + end))
        # The window's last sentence may go on, so the next window starts with it.
        start += ends[-1] if ends and start + WINDOW < len(line) else WINDOW


def split_sentences(line: str, code: str) -> list[str]:
    """The sentences of a line in the language with this bare code."""
    if len(line) <= WINDOW and len(sentencex.segment(code, line)) < 2:
        return [line]
    bounds = [0, *_sentence_starts(line, code), len(line)]
    return [sentence for start, end in pairwise(bounds) if (sentence := line[start:end].strip())]


def _fits(text: str, limits: SegmentLimits, tokenizer: Tokenizer) -> bool:
    return len(text) <= MAX_PIECE_CHARS * limits.max_pieces and tokenizer.count(text) <= limits.max_pieces


def _cut_point(text: str) -> int:
    """The best kind of boundary, nearest the middle; else the middle itself. Neither part is a mere scrap."""
    middle, margin = len(text) // 2, min(len(text) * 3 // 8, WINDOW)
    for boundary in BOUNDARIES:
        if ends := [match.end() for match in boundary.finditer(text, middle - margin, middle + margin)]:
            return min(ends, key=lambda end: abs(end - middle))
    return middle


def _cut(text: str, limits: SegmentLimits, tokenizer: Tokenizer) -> list[str]:
    if len(text) < 2 or _fits(text, limits, tokenizer):
        return [text]
    point = _cut_point(text)
    return _cut(text[:point].rstrip(), limits, tokenizer) + _cut(text[point:].lstrip(), limits, tokenizer)


def split_lines(lines: Sequence[str], lang: str, limits: SegmentLimits, tokenizer: Tokenizer) -> list[list[str]]:
    """The segments of each normalised line: the line itself, if it is within the limits. Only spaces are lost."""
    code = language_code(lang)

    def split(line: str) -> list[str]:
        sentences = split_sentences(line, code)
        if len(sentences) <= limits.max_sentences and _fits(line, limits, tokenizer):
            return [line]
        return [part for sentence in sentences for part in _cut(sentence, limits, tokenizer)]

    return [split(line) for line in lines]
