"""Cuts HTML into tags and texts by the rules of the HTML standard, without changing a character.

A parser's tree loses data. lxml writes `<?php echo $a->b ?>` as half a comment, `href="{{ a }}"` as `{{%20a%20}}`, and
`viewBox` in lower case. Python's own parser does not say where an attribute is, and knows no templates.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from nmt.documents.formulas import FORMULA, formula_pattern

# The code of templates such as Jinja's and PHP's, which may stand anywhere and hold any character.
TEMPLATE = re.compile(
    r"<\?(?:php|=).*?(?:\?>|\Z)|<%(?:(?!<%).)*?%>"
    r"|\{%(?:(?!\{%).){0,500}?%\}|\{\{(?:(?!\{\{).){0,500}?\}\}\}?|\{#\s(?:(?!\{#).){0,500}?#\}",
    re.DOTALL | re.IGNORECASE,
)
SHOWS_VALUE = re.compile(r"<[?%]=|<\?php\s+echo\b|\{\{(?![-~ ]*(?:[#/^]|(?:if|else|end|range)\b))")
QUOTED = "|".join(rf"{quote}(?:[^{quote}{{<]++|{TEMPLATE.pattern}|[{{<])*+{quote}" for quote in "\"'")
ATTRIBUTE = re.compile(
    rf"""([^\s/>][^\s/>=]*+)(?:\s*+=\s*+({QUOTED}|(?!["'])[^\s>]*+)|(?!\s*+=))""", re.ASCII | re.DOTALL
)
IN_FORMULA = r"(?:[^<]|<br\s*/?>|<(?![a-z/!?%]))"  # any other tag ends the search for a formula
MARKUP = re.compile(
    rf"<(?P<closes>/?)(?P<name>[a-z][^\s/>]*+)(?:\s++|/(?!>)|{TEMPLATE.pattern}|{ATTRIBUTE.pattern})*+(?P<empty>/?)>"
    rf"|(?P<template>{TEMPLATE.pattern})|(?P<formula>{formula_pattern(IN_FORMULA)})"
    r"|<!--(?:-?>|.*?--!?>)|<!\[CDATA\[.*?\]\]>|<(?!!--|!\[CDATA\[)(?:[!?]|/(?![a-z]))[^>]*+>"
    r"|(?P<unfinished><(?:/?[a-z]|[!?/]).*)",
    re.ASCII | re.DOTALL | re.IGNORECASE,
)
WITHOUT_TAGS = {"script", "style", "textarea", "title", "xmp", "iframe", "noembed", "noframes"}  # in their content
NEED_END_TAG = WITHOUT_TAGS - {"iframe"}  # MDX closes <iframe/>, and it holds no code


class Attribute(NamedTuple):
    """The value of an attribute as it is written, and its range in the tag, with any quotation marks."""

    value: str
    start: int
    end: int


class Token(NamedTuple):
    """A piece of HTML."""

    kind: str  # text, start, end, empty, template, formula, unfinished or other
    source: str
    name: str = ""

    def attributes(self) -> dict[str, Attribute]:
        """Return the attributes of a tag, by their names."""
        found: dict[str, Attribute] = {}
        for match in ATTRIBUTE.finditer(self.source, len(self.name) + 1):
            value = match[2] or ""
            value = value[1:-1] if value.startswith(('"', "'")) else value
            found.setdefault(match[1].lower(), Attribute(value, *match.span(2)))
        return found


def tokenize_text(text: str) -> Iterator[Token]:
    """Yield the tokens of a title or an attribute, in which a tag is only text."""
    for at, piece in enumerate(re.split(f"({TEMPLATE.pattern}|{FORMULA.pattern})", text, flags=TEMPLATE.flags)):
        yield Token("text" if at % 2 == 0 else "formula" if FORMULA.match(piece) else "template", piece)


def tokenize(text: str, is_xml: bool = False) -> Iterator[Token]:
    """Yield tokens whose sources add up to the text."""
    done = foreign = 0  # `foreign` counts the open <svg> and <math>, within which `/>` closes as in XML
    while match := MARKUP.search(text, done):
        if match.start() > done:
            yield Token("text", text[done : match.start()])
        name, done = (match["name"] or "").lower(), match.end()
        tag = "end" if match["closes"] else "empty" if match["empty"] else "start"
        if name in {"svg", "math"}:
            foreign = max(0, foreign + (tag == "start") - (tag == "end"))
        elif tag == "empty" and name in NEED_END_TAG and not (is_xml or foreign):
            tag = "start"  # a browser ignores the slash
        yield Token(tag if name else match.lastgroup or "other", match[0], name)
        if tag == "start" and name in WITHOUT_TAGS:
            end = re.compile(rf"</{name}[\s/>]", re.IGNORECASE).search(text, done)
            content = text[done : end.start() if end else None]
            yield from tokenize_text(content) if name == "title" else [Token("text", content)]
            done += len(content)
    if done < len(text):
        yield Token("text", text[done:])
