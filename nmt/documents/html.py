"""Translates HTML pages and fragments. Only text, and attributes that people read, are replaced."""

import html
import re
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from babel import Locale, UnknownLocaleError

from nmt.documents.codes import LETTER, Code, Kind, Part, wrapped, written
from nmt.documents.document import FRONT_MATTER, Document, TextDocument, language_tag
from nmt.documents.html_elements import BLOCKS, Element, OpenElements, main_language
from nmt.documents.html_tokens import SHOWS_VALUE, Attribute, Token, tokenize, tokenize_text
from nmt.documents.passage import Passage
from nmt.text.direction import Direction
from nmt.text.languages import same_language
from nmt.text.lines import BLOCK_BYTES, extension

READ = {"abbr", "alt", "aria-description", "aria-label", "aria-placeholder", "label", "placeholder", "summary", "title"}
READ_META = re.compile(r"(?i)keywords|(?:og:|twitter:)?(?:description|title|image:alt)")
CHARSET = re.compile(r"(?i)(\bcharset\s*=\s*[\"']?)([\w.:-]+)")
VOID_KINDS = {"br": Kind.LINE_BREAK, "img": Kind.WORD, "input": Kind.BREAK}
LANGS = ("lang", "xml:lang")


def _read_attributes(name: str, attributes: dict[str, Attribute]) -> set[str]:
    """Name the attributes of a tag that people read."""
    values = {key: attribute.value.lower() for key, attribute in attributes.items()}
    if name == "meta" and READ_META.fullmatch(values.get("name") or values.get("property", "")):
        return {"content"}
    is_button = name == "input" and values.get("type") in {"button", "reset", "submit"}
    return READ | {"value"} if is_button and "name" not in values else READ  # a named value is sent to the server


def _code(token: Token) -> Code:
    """Describe a formula, a comment or a template's code. No word may cross a statement, such as `{% else %}`."""
    if token.kind == "formula":
        return Code(Kind.WORD, token.source)
    if token.kind != "template" or token.source.startswith("{#"):
        return Code(Kind.MARK, token.source)
    return Code(Kind.WORD if SHOWS_VALUE.match(token.source) else Kind.BREAK, token.source)


def _attribute_parts(value: str) -> Iterator[Part]:
    for token in tokenize_text(value):
        text = re.sub(r"&(?=\w++=)", "&amp;", token.source)  # in an attribute, `?a=1&copy=2` has no ©
        yield from wrapped(html.unescape(text)) if token.kind == "text" else [_code(token)]


def _writing_direction(lang: str) -> str:
    try:
        return Locale.parse(lang, sep="-").text_direction
    except (UnknownLocaleError, ValueError):
        return "ltr"


class HtmlReader:
    """Turns HTML into parts. It remembers the open elements, so Markdown can give it one piece at a time."""

    def __init__(self, document: Document, main_lang: str = "") -> None:
        self.document, self.main_lang = document, main_lang  # text that is marked with another language stays
        self.elements = OpenElements()
        self.target_lang, self.writes_ascii = "", False  # to be set before the parts are written

    @property
    def translates(self) -> bool:
        """Whether text at this place is translated."""
        element = self.elements.path[-1]
        return not element.is_code and self._is_wanted(element)

    def _is_wanted(self, element: Element) -> bool:
        is_foreign = element.lang and not (self.main_lang and same_language(element.lang, self.main_lang))
        return element.translate and not is_foreign

    def parts(self, tokens: Iterable[Token]) -> Iterator[Part]:
        """Describe some HTML."""
        for token in tokens:
            if token.name:
                yield self._tag(token)
            elif token.kind != "text":
                yield _code(token)
            elif self.translates:
                yield from wrapped(html.unescape(token.source))
            else:
                yield Code(Kind.WORD, token.source)

    def _tag(self, token: Token) -> Code:
        name, is_block = token.name, BLOCKS.fullmatch(token.name)
        if token.kind == "end":
            self.elements.end(name)
            return Code(Kind.BLOCK if is_block else Kind.CLOSE, token.source, name)
        element = self.elements.start(token, attributes := token.attributes())
        kind = Kind.OPEN if element is self.elements.path[-1] else VOID_KINDS.get(name, Kind.MARK)
        content = self._start_tag(token, attributes) if self._is_wanted(element) else token.source
        return Code(Kind.BLOCK if is_block else kind, content, name)

    def _start_tag(self, token: Token, attributes: dict[str, Attribute]) -> object:
        """Ask for the translations of a tag's attributes. Return its source, or a function that writes it."""
        read = _read_attributes(token.name, attributes) if attributes else ()
        passages = {
            key: self.document.add(list(_attribute_parts(attribute.value)))
            for key, attribute in attributes.items()
            if key in read and LETTER.search(attribute.value)
        }
        if passages or token.name == "html" or not attributes.keys().isdisjoint(LANGS):
            return partial(self._write_tag, token, passages)
        return token.source

    def _write_tag(self, token: Token, passages: dict[str, Passage]) -> str:
        attributes, source = token.attributes(), token.source
        values = {key: self.document.translated(passage) for key, passage in passages.items()}
        values |= {key: [self.target_lang] for key in LANGS if key in attributes}
        if token.name == "html":
            values["lang"] = [self.target_lang]
        if token.name == "html" and ("dir" in attributes or _writing_direction(self.target_lang) == "rtl"):
            values["dir"] = [_writing_direction(self.target_lang)]
        for key, (_, start, end) in reversed(attributes.items()):
            if key in values and start >= 0:
                source = source[:start] + self._quoted(values.pop(key), source[start:end]) + source[end:]
        added, end = "".join(f" {key}={self._quoted(parts)}" for key, parts in values.items()), len(token.name) + 1
        return source[:end] + added + source[end:]

    def _quoted(self, parts: list[Part], like: str = "") -> str:
        """Write an attribute's value in its own quotation marks, since a template's code may hold the others."""
        quote = "'" if like.startswith("'") else '"'
        return quote + written(parts, lambda text: self.escape(text).replace(quote, html.escape(quote))) + quote

    def escape(self, text: str) -> str:
        """Write text so that it cannot be read as markup, or as a template's code."""
        text = re.sub(r"\{(?=[{%#])", "&#123;", html.escape(text, quote=False)).replace("\xa0", "&#160;")
        return text.encode("ascii", "xmlcharrefreplace").decode() if self.writes_ascii else text


class Html(TextDocument):
    """An HTML page, or a fragment of one."""

    def _stated_encoding(self, data: bytes) -> str | None:
        tags = (token.source for token in tokenize(data[:BLOCK_BYTES].decode("latin-1")) if token.name == "meta")
        stated = next((found[2].lower() for found in map(CHARSET.search, tags) if found), None)
        # These are the meanings that browsers give to the names.
        return {"iso-8859-1": "cp1252", "us-ascii": "cp1252", "utf-16": "utf-8"}.get(stated or "", stated)

    def _is_xhtml(self, text: str) -> bool:
        """Tell whether the page is XML. A browser reads an .html file as HTML, even with XHTML's namespace."""
        suffix = extension(Path(self.name))
        has_namespace = suffix not in {".html", ".htm"} and re.search(r"<html\s[^<>]*\bxmlns\s*=", text)
        return suffix == ".xhtml" or text.lstrip().startswith("<?xml") or bool(has_namespace)

    def _parse(self, text: str) -> None:
        self.front_matter = front[0] if (front := FRONT_MATTER.match(text)) else ""
        tokens = list(tokenize(text.removeprefix(self.front_matter), self._is_xhtml(text)))
        if tokens and tokens[-1].kind == "unfinished":
            line = text.count("\n") - tokens[-1].source.count("\n") + 1
            raise self.damaged(line, "not valid HTML, since a tag or a comment never ends")
        states_charset = False
        for index, token in enumerate(tokens):
            is_declaration = token.source.startswith("<?xml")
            if self.is_bytes and (token.name == "meta" or is_declaration):
                pattern = re.compile(r"""(encoding=["'])([\w.-]+)""") if is_declaration else CHARSET
                if (found := pattern.search(token.source)) and found[2].lower() != "utf-8":
                    tokens[index] = token._replace(source=pattern.sub(r"\1utf-8", token.source))
                states_charset = states_charset or bool(found)
        self.reader = HtmlReader(self, main_language(tokens))
        self.source_lang = self.reader.main_lang or None
        # A browser may not read a page as UTF-8 unless the page says so.
        is_page = self.is_bytes and any(token.name in {"html", "head", "body"} for token in tokens)
        could_be_any = text.isascii() or self.encoding != "utf-8"
        self.reader.writes_ascii = is_page and could_be_any and not (states_charset or self.has_mark)
        self.passage = self.add(list(self.reader.parts(tokens)))

    def check(self, direction: Direction) -> None:
        """Accept any direction: a page often has its template's `lang`, whatever its own language is."""

    def _render(self, direction: Direction) -> str:
        self.reader.target_lang = language_tag(direction.target)
        return self.front_matter + written(self.translated(self.passage), self.reader.escape)
