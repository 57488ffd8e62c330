"""Knows the elements of HTML: which are blocks, which hold code, and what their content inherits."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from nmt.documents.html_tokens import Attribute, Token
from nmt.text.languages import language_code

BLOCKS = re.compile(
    "address|article|aside|audio|base|blockquote|body|button|canvas|caption|center|col|colgroup|datalist|dd|details"
    "|dialog|div|dl|dt|fieldset|figcaption|figure|footer|form|frame|frameset|h[1-6]|head|header|hgroup|hr|html|iframe"
    "|legend|li|link|main|menu|meta|nav|noscript|ol|optgroup|option|p|pre|script|section|select|style|summary|table"
    "|tbody|td|template|textarea|tfoot|th|thead|title|tr|ul|video"
)
VOID = re.compile("area|base|br|col|embed|frame|hr|img|input|link|meta|param|source|track|wbr")  # have no end tag
NO_PROSE = re.compile("code|iframe|kbd|math|noembed|noframes|pre|rp|rt|samp|script|style|svg|textarea|tt|var|xmp")
KEPT_CLASS = re.compile(r"notranslate|material-(?:icons|symbols)\S*")  # an icon font draws a word such as `home`
# An end tag may be left out before these start tags.
IMPLIED_ENDS = {"li": {"li"}, "option": {"option"}, "tr": {"td", "th", "tr"}, "body": {"head"}}
IMPLIED_ENDS |= {name: ends for ends in ({"dd", "dt"}, {"td", "th"}) for name in ends}


class Element(NamedTuple):
    """An open element, with what its content inherits."""

    name: str = ""
    is_code: bool = False
    translate: bool = True
    lang: str = ""


class OpenElements:
    """Follows which elements are open, and what the text within them inherits."""

    def __init__(self) -> None:
        self.path, self.names = [Element()], Counter[str]()

    def close_to(self, depth: int) -> None:
        """End the open elements below this depth."""
        while len(self.path) > depth:
            self.names[self.path.pop().name] -= 1

    def end(self, name: str) -> None:
        """Follow an end tag."""
        if self.names[name]:
            self.close_to(next(at for at in reversed(range(len(self.path))) if self.path[at].name == name))

    def start(self, token: Token, attributes: dict[str, Attribute]) -> Element:
        """Follow a start tag, and return its element."""
        name = token.name
        while self.path[-1].name in IMPLIED_ENDS.get(name, ()) or (
            self.path[-1].name == "p" and BLOCKS.fullmatch(name)
        ):
            self.close_to(len(self.path) - 1)
        parent, values = self.path[-1], {key: attribute.value.lower() for key, attribute in attributes.items()}
        translate = {"no": False, "yes": True, "": True}.get(values.get("translate", "inherit"), parent.translate)
        translate = translate and not any(map(KEPT_CLASS.fullmatch, values.get("class", "").split()))
        lang = values.get("lang") or values.get("xml:lang") or parent.lang
        element = Element(name, parent.is_code or bool(NO_PROSE.fullmatch(name)), translate, lang)
        if token.kind == "start" and not VOID.fullmatch(name):
            self.path.append(element)
            self.names[name] += 1
        return element


def main_language(tokens: Iterable[Token]) -> str:
    """Return the language that most of the text outside quotations is marked with, or else that of the page, if any."""
    elements, sizes, first_lang, page_lang = OpenElements(), Counter[str](), "", ""
    for token in tokens:
        if token.kind == "end":
            elements.end(token.name)
        elif token.name:
            lang = elements.start(token, token.attributes() if "lang" in token.source.lower() else {}).lang
            first_lang, page_lang = first_lang or lang, lang if token.name in {"html", "body"} else page_lang
        elif token.kind == "text" and not elements.path[-1].is_code and (size := len(token.source.strip())):
            is_quoted = elements.names["q"] or elements.names["blockquote"]
            sizes[language_code(elements.path[-1].lang)] += 0 if is_quoted else size
    return max(sizes, key=sizes.__getitem__, default=language_code(first_lang)) or language_code(page_lang)
