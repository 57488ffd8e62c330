"""Cuts HTML into tags and texts by the rules of the HTML standard, without changing a character.

A parser would build a tree, and writing that tree would change fragments, templates and all that it repairs.
"""

import html
import re
from collections.abc import Iterator
from typing import NamedTuple

ATTRIBUTE = re.compile(r"""([^\s/>][^\s/>=]*+)(?:\s*+=\s*+("[^"]*+"|'[^']*+'|(?!["'])[^\s>]*+)|(?!\s*+=))""", re.ASCII)
MARKUP = re.compile(
    rf"<(?P<closes>/?)(?P<name>[a-z][^\s/>]*+)(?:\s++|/(?!>)|{ATTRIBUTE.pattern})*+(?P<empty>/?)>"
    r"|<!--(?:-?>|.*?--!?>)|<!\[CDATA\[.*?\]\]>|<\?(?:php|=).*?(?:\?>|\Z)|<(?!!--|!\[CDATA\[)(?:[!?]|/(?![a-z]))[^>]*+>"
    r"|<%(?:(?!<%).)*?%>|\{%(?:(?!\{%).){0,500}?%\}|(?P<value>\{\{(?:(?!\{\{).){0,500}?\}\})"  # of templates
    r"|(?P<unfinished><(?:/?[a-z]|[!?/]).*)",
    re.ASCII | re.DOTALL | re.IGNORECASE,
)
WITHOUT_TAGS = {"script", "style", "textarea", "title", "xmp", "iframe", "noembed", "noframes"}  # in their content


class Attribute(NamedTuple):
    """The value of an attribute, and its range in the tag, with any quotation marks."""

    value: str
    start: int
    end: int


class Token(NamedTuple):
    """A piece of HTML."""

    kind: str  # text, start, end, empty, value, unfinished or other
    source: str
    name: str = ""

    def attributes(self) -> dict[str, Attribute]:
        """Return the attributes of a tag, by their names."""
        found: dict[str, Attribute] = {}
        for match in ATTRIBUTE.finditer(self.source, len(self.name) + 1):
            value = match[2] or ""
            value = value[1:-1] if value.startswith(('"', "'")) else value
            found.setdefault(match[1].lower(), Attribute(html.unescape(value), *match.span(2)))
        return found


def tokenize(text: str) -> Iterator[Token]:
    """Yield tokens whose sources add up to the text."""
    done = 0
    while match := MARKUP.search(text, done):
        if match.start() > done:
            yield Token("text", text[done : match.start()])
        name, done = (match["name"] or "").lower(), match.end()
        tag = "end" if match["closes"] else "empty" if match["empty"] else "start"
        yield Token(tag if name else match.lastgroup or "other", match[0], name)
        if tag == "start" and name in WITHOUT_TAGS:
            end = re.compile(rf"</{name}[\s/>]", re.IGNORECASE).search(text, done)
            yield Token("text", text[done : (done := end.start() if end else len(text))])
    if done < len(text):
        yield Token("text", text[done:])
