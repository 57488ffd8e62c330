"""Substitutes: what the model reads in place of a protected word.

A substitute is a two-digit number. Every corpus teaches a model to carry numbers over and to give them a place in the
sentence, so this needs no special training. The numbers are too large to be read as an hour or a day.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, count

from nmt.search.constraints import Phrase
from nmt.tokenizer.base import Tokenizer
from nmt.translation.segment import HIDDEN, Edit, Segment, Span

NUMBERS = [40, 50, 33, 60, 45, 35, 55, 70, 80, 75, 65, 90, 44, 36, 48, 64, 72, 85, 95, 66, 77, 88, 99]
NAME = r"[A-Za-z][A-Za-z_.]{0,40}[A-Za-z]"
CODE_NAME = re.compile(rf"(?:<[^<>]+>|`)({NAME})(?:</\w+>|`)")
TOUCHING = re.compile(rf"{HIDDEN}[.,]?(?=[\d{HIDDEN}])|\d[.,]?(?={HIDDEN})")  # the two would be read as one number
NUMBER_ENDING = re.compile(r"(?:e[mnrs]?|er[ns]|s?te[mnrs]?|th|[èe]mes?|de)\b|[ºª]")
MAX_SUBSTITUTES = 8  # in a segment; a line with more is cut


def _readable_code(word: Span, text: str) -> str | None:
    """Return the name in `<code>name</code>`, which may be its own substitute, so that the model can read it."""
    name = CODE_NAME.fullmatch(word.text)
    return name[1] if name and name[1].lower() not in text.lower() else None


def hide_names(segment: Segment) -> Segment:
    """Hide again the names in code that are their own substitutes."""
    names = (word for word in segment.words if not word.substitute.isdecimal())
    return segment.edit(Edit(word.offset, word.end, word._replace(substitute=HIDDEN)) for word in names)


def assign_substitutes(segment: Segment, numbers_only: bool = False) -> Segment:
    """Give each hidden word a substitute that the segment does not hold."""
    if numbers_only:
        segment = hide_names(segment)
    if HIDDEN not in segment.text:
        return segment
    segment = segment.edit(Edit(gap.end(), gap.end(), " ") for gap in TOUCHING.finditer(segment.text))
    taken = set(re.findall(r"\d+", segment.text))
    usual = (number for number in map(str, NUMBERS) if number not in segment.text)
    free = chain(usual, (number for number in map(str, count(101)) if number not in taken))
    edits, seen = [], segment.text
    for word in (word for word in segment.words if word.substitute == HIDDEN):
        substitute = (None if numbers_only else _readable_code(word, seen)) or next(free)
        edits.append(Edit(word.offset, word.end, word._replace(substitute=substitute)))
        seen += f" {substitute}"
    return segment.edit(edits)


@lru_cache(maxsize=1024)
def _pattern(substitute: str) -> re.Pattern[str]:
    """Make the pattern that finds a substitute, but not as a part of a longer word or number."""
    if not substitute.isdecimal():
        return re.compile(rf"(?<![A-Za-z]){re.escape(substitute)}(?![A-Za-z])")
    return re.compile(rf"(?<!\d)(?<!\d[.,]){re.escape(substitute)}(?![.,]?\d)")


def substitute_end(word: Span, at: int, source: str, translation: str) -> int:
    """Return where a substitute ends in a translation, with an ending that only a number takes, as in "40er"."""
    end = at + len(word.substitute)
    if not word.substitute.isdecimal() or source[word.end : word.end + 1].isalpha():
        return end
    ending = NUMBER_ENDING.match(translation, end)
    return ending.end() if ending else end


def removal(text: str, start: int, end: int) -> tuple[int, int, str]:
    """Return the edit that removes a number, with the space before it and an ending such as "th"."""
    ending = re.match(r"[a-z]{1,2}\b", text[end : end + 3])
    end += ending.end() if ending else 0
    return start - (text[start - 1 : start] == " " and not text[end : end + 1].isalnum()), end, ""


def repeated_substitutes(words: Sequence[Span], translation: str) -> list[tuple[int, int, str]]:
    """Return the edits that remove every substitute after its first use. Names in code are left."""
    numbers = [word.substitute for word in words if word.substitute.isdecimal()]
    repeats = sorted(found.span() for number in numbers for found in list(_pattern(number).finditer(translation))[1:])
    return [removal(translation, start, end) for start, end in repeats]


def find_substitutes(words: Sequence[Span], translation: str) -> dict[Span, int]:
    """Return the offset of each word's substitute, for those that a translation holds exactly once."""
    found = {word: list(_pattern(word.substitute).finditer(translation)) for word in words}
    return {word: matches[0].start() for word, matches in found.items() if len(matches) == 1}


def as_phrase(word: Span, segment: Segment, tokenizer: Tokenizer, spaced: bool) -> Phrase:
    """Spell a substitute in tokens, for constrained search. It follows a space, unless that is unusual here."""
    texts = [word.substitute + mark for mark in ("", ".", ",", ")", ":")]  # a piece may join a digit with punctuation
    spellings = [tokenizer.split(text, target=True) for text in texts]
    if not spaced or (word.offset and segment.text[word.offset - 1] in "([\"'“„«/-"):
        spellings += map(tokenizer.split_within_word, texts)
    return tuple(dict.fromkeys(tuple(ids) for ids in spellings if ids[:-1] not in spellings))
