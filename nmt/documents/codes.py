"""Defines the form in which every format describes its content: a flat list of texts and codes.

A code is whatever is not text to translate, such as a tag, a picture or a line break.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import groupby
from typing import Any

LETTER = re.compile(r"[^\W\d_]")
NEW_LINE = re.compile(r"((?<![ \t])[ \t]*+\n[ \t\n]*|\n[ \t\n]*)")
PICTURE = "img"  # the name of a code that is a picture
FOOTNOTE = "footnote"  # the name of a mark that refers to a footnote
STANDALONE = "x"  # the name of a mark whose meaning is not known, as XLIFF's <x/>
LEAST_WRAPPED_WORDS = 4  # a shorter line is more likely an item of a list, or a part of an address


class Kind(Enum):
    """What a code means for the sentence around it."""

    OPEN = auto()  # it starts a pair, such as <b>. The closing code with the same name ends it
    CLOSE = auto()
    WORD = auto()  # it takes the place of a word, such as inline code or a picture
    MARK = auto()  # it is no word, such as a bookmark or the number of a footnote
    WRAP = auto()  # it is white space where a long line was wrapped
    LINE_BREAK = auto()  # it ends a sentence, unless the sentence clearly goes on
    BREAK = auto()  # it ends a sentence, as a tab does
    BLOCK = auto()  # it ends a sentence and every pair, as a new paragraph does


@dataclass(eq=False, slots=True)
class Code:
    """Something that must come through unchanged."""

    kind: Kind
    content: Any = ""  # what its format needs to write it again
    name: str = ""
    partner: "Code | None" = None  # the other end of a pair
    group: Sequence["Part"] = ()  # if it stands for several parts that move together


Part = str | Code


def kind_of(part: Part) -> Kind | None:
    """Return the kind of a code, or None for a text."""
    return None if isinstance(part, str) else part.kind


def text_of(parts: Iterable[Part]) -> str:
    """Return the texts among the parts."""
    return "".join([part for part in parts if isinstance(part, str)])


def has_letters(parts: Iterable[Part]) -> bool:
    """Tell whether there is anything to translate."""
    return any(isinstance(part, str) and LETTER.search(part) for part in parts)


def merged(parts: Iterable[Part]) -> list[Part]:
    """Join neighbouring texts, and drop empty ones."""
    result: list[Part] = []
    for is_text, group in groupby(filter(None, parts), lambda part: isinstance(part, str)):
        neighbours = list(group)
        result += [text_of(neighbours)] if is_text else neighbours
    return result


def split_codes(text: str, pattern: re.Pattern[str], code: Callable[[str], Part]) -> list[Part]:
    """Turn each match in a text into a code. The pattern must have one group, around all of it."""
    return [code(piece) if index % 2 else piece for index, piece in enumerate(pattern.split(text)) if piece]


def wrapped(text: str) -> list[Part]:
    """Describe a text in which a new line means no more than a space."""
    return split_codes(text, NEW_LINE, lambda space: Code(Kind.WRAP, space)) if "\n" in text else [text]


def goes_on(before: str, after: str) -> bool:
    """Tell whether a sentence clearly goes on from one line to the next."""
    words = before[-200:].split()
    return len(words) >= LEAST_WRAPPED_WORDS and words[-1][-1] not in ".!?:" and after.lstrip()[:1].islower()


def find_pairs(parts: Iterable[Part]) -> None:
    """Give opening and closing codes their partners. Pairs never cross, and a code without a partner becomes a mark."""
    waiting: list[Code] = []
    names = Counter[str]()

    def give_up() -> None:
        names[waiting[-1].name] -= 1
        waiting.pop().kind = Kind.MARK

    for code in parts:
        if isinstance(code, str):
            continue
        if code.kind is Kind.OPEN:
            waiting.append(code)
            names[code.name] += 1
        elif code.kind is Kind.CLOSE and names[code.name]:
            while waiting[-1].name != code.name:
                give_up()
            code.partner, waiting[-1].partner = waiting[-1], code
            names[waiting.pop().name] -= 1
        elif code.kind is Kind.CLOSE:
            code.kind = Kind.MARK
        while code.kind is Kind.BLOCK and waiting:
            give_up()
    while waiting:
        give_up()


def ungrouped(parts: Iterable[Part]) -> Iterator[Part]:
    """Replace each group by its parts."""
    for part in parts:
        if isinstance(part, Code) and part.group:
            yield from ungrouped(part.group)
        else:
            yield part


def written(parts: Iterable[Part], escape: Callable[[str], str]) -> str:
    """Write the parts of a text format. A code holds its source, or a function that gives it."""
    contents = (escape(part) if isinstance(part, str) else part.content for part in parts)
    return "".join([content if isinstance(content, str) else content() for content in contents])
