"""Translates Markdown. The text of paragraphs, headings and cells is replaced, and all else stays as it was written."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate, chain, pairwise, repeat
from typing import Any, NamedTuple

from markdown_it.common.utils import unescapeAll
from markdown_it.token import Token

from nmt.documents.codes import FOOTNOTE, LETTER, PICTURE, Code, Kind, Part, kind_of, written
from nmt.documents.document import FRONT_MATTER, TextDocument, language_tag, lines_of
from nmt.documents.html import HtmlReader
from nmt.documents.html_elements import main_language
from nmt.documents.html_tokens import Token as HtmlToken
from nmt.documents.html_tokens import tokenize
from nmt.documents.markdown_parser import PARSER, parse_inline
from nmt.documents.passage import Passage
from nmt.text.direction import Direction
from nmt.translation.segment import splice

HIGHLIGHT = r"^ *(?:\{%-?|\{\{<) *highlight\b"  # starts a block of code in Jekyll and Hugo
HIGHLIGHTED = re.compile(rf"(?ms){HIGHLIGHT}(?:(?!{HIGHLIGHT}).)*?(?:endhighlight *-?%\}}|/ *highlight *>\}}\}})")
ADMONITION = re.compile(r"(?:!!!|\?\?\?\+?)\s*\S+")
LINK_TITLE = re.compile(r"""(?s)(\]\(\s*\S+\s+)(?:"(.*)"|'(.*)')\s*\)""")
ALWAYS_SPECIAL = re.compile(r"\\(?![^\W_]| )|&(?=#?\w+;)")
SPECIAL = re.compile(r"[\\`*\[\]<~${]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])|!$|(?<![^ ])#(?=[# ]*$)")
BLOCK_START = re.compile(r"^( *(?:\d+(?=[.)](?: |$)))?)((?<=\d)[.)]|(?<!\d)[-+#>=:!?|])")
MAY_START_BLOCK = re.compile(r"(?m)^(?![^\W\d_])")
MAY_BE_MARKUP = re.compile(r"[\\`*_\[\]<>~|${}#]")
PIPES = {"th": "\\|", "td": "\\|", "underlined": "&#124;"}  # a bare one would end a cell, or make a heading a table
EMPHASIS = {"em", "strong", "s"}
TEXTS = {"text", "text_special", "softbreak"}


class _Block(NamedTuple):
    """A paragraph, a heading, a cell or a block of HTML."""

    tag: str
    start: int
    end: int
    starts_line: bool  # so that it could start a list or another block
    indents: list[str]  # what comes before each line but the first, such as `> `
    passage: Passage
    escapes: dict[int, str]  # how the source writes some characters, such as `\*` or `&copy;`
    markup: Counter[object]


def _markup(tokens: list[Token]) -> Counter[object]:
    """Count the markup among inline tokens, each with its depth, its target and its code."""
    return Counter(
        (
            token.type,
            token.level,
            token.attrs.get("href"),
            token.attrs.get("src"),
            token.tag == "code" and token.content,
        )
        for token in tokens
        if token.type not in TEXTS
    )


def _escape_all(text: str) -> str:
    return SPECIAL.sub(r"\\\g<0>", text)


def _write_strictly(parts: list[Part]) -> str:
    """Escape all that could be markup. A line is no longer wrapped before a code, which might start a block."""
    pieces = ["\n"]
    for part, following in zip(parts, [*parts[1:], ""], strict=True):
        if isinstance(part, str):
            text = _escape_all(part)
            pieces.append(BLOCK_START.sub(r"\1\\\2", text) if pieces[-1].endswith("\n") else text)
        elif part.kind is Kind.WRAP and kind_of(following) not in {None, Kind.BREAK}:
            pieces.append(" ")
        else:
            pieces.append(written([part], str))
    return "".join(filter(None, pieces[1:]))


def _as_html(part: Part) -> Part:
    """Write emphasis with tags, which unlike `*` and `_` are valid between any two characters."""
    if isinstance(part, Code) and part.name.startswith("markdown "):
        return Code(part.kind, f"<{'/' if part.kind is Kind.CLOSE else ''}{part.name.split()[1]}>")
    return part


class Markdown(TextDocument):
    """A Markdown file."""

    done: int  # how much of the text has been read

    def _parse(self, text: str) -> None:
        self.text, self.html = text, HtmlReader(self)
        self.env: dict[str, Any] = {}
        self.blocks: list[_Block] = []
        self.done = front.end() if (front := FRONT_MATTER.match(text)) else 0
        body = text[self.done :]
        line_starts = list(accumulate((len(line) + 1 for line in body.split("\n")), initial=self.done))
        body = HIGHLIGHTED.sub(lambda code: "\n" * code[0].count("\n"), body)
        tokens = PARSER.parse(body, self.env)
        if re.search(r"(?i)\blang\s*=", body):
            self.html.main_lang = main_language(self._html_tokens(tokens))
        for before, token in pairwise([Token("", "", 0), *tokens]):
            if token.type in {"inline", "html_block"} and token.map and token.content.strip():
                self.done = max(self.done, line_starts[token.map[0]])
                if before.type == "admonition_title_open" and not self._find_title(token.content):
                    continue
                tag = "underlined" if before.markup == "-" else before.tag
                self._read_block(tag if token.type == "inline" else "html", token.content.strip())

    def _html_tokens(self, tokens: list[Token]) -> Iterator[HtmlToken]:
        """Yield the text and the HTML among some tokens."""
        for token in tokens:
            if token.type == "inline":
                yield from self._html_tokens(parse_inline(token.content, self.env))
            elif token.type in {"html_block", "html_inline"}:
                yield from tokenize(token.content)
            elif token.type == "text":
                yield HtmlToken("text", token.content)

    def _find_title(self, title: str) -> bool:
        """Go to the title in a line such as `!!! note "Title"`. The parser makes one up if the line has none."""
        line = self.text[self.done : self.text.find("\n", self.done) + 1 or None]
        kind = ADMONITION.search(line)
        at = line.rfind(title, kind.end()) if kind else -1
        self.done += max(at, 0)
        return at >= 0

    def _locate(self, content: str) -> tuple[int, list[str]]:
        """Find a block's content in the file. Return where it starts, and the indent of each further line."""
        starts = []
        for line in re.findall(".*\n|.+", content):
            starts.append(self.text.index(line.lstrip(" \t"), self.done))
            self.done = starts[-1] + len(line.lstrip(" \t"))
        return starts[0], [self.text[self.text.rfind("\n", 0, start) + 1 : start] for start in starts[1:]]

    def _read_block(self, tag: str, content: str) -> None:
        start, indents = self._locate(content.replace("|", "\\|") if tag in {"th", "td"} else content)
        if tag == "html":  # its lines keep their own indentation, which matters in <pre>
            own = re.findall(r"\n([ \t]*)", content)
            indents = [indent.removesuffix(spaces) for indent, spaces in zip(indents, own, strict=True)]
            tokens, parts = [], list(self.html.parts(tokenize(content)))
        else:
            tokens, depth = parse_inline(re.sub(r"\n[ \t]+", "\n", content), self.env), len(self.html.elements.path)
            parts = list(self._parts(tokens))
            self.html.elements.close_to(depth)  # a tag such as <var> that is never closed ends with its paragraph
        special = (token for token in tokens if token.type == "text_special" and len(token.content) == 1)
        escapes = {ord(token.content): token.markup for token in special if token.content != " "}
        passage = self.add(parts)
        if lines_of(passage) or any(isinstance(part, Code) and callable(part.content) for part in parts):
            starts_line = not self.text[max(0, start - 4) : start].rstrip(" ").endswith(("#", "|"))
            self.blocks.append(_Block(tag, start, self.done, starts_line, indents, passage, escapes, _markup(tokens)))

    def _parts(self, tokens: list[Token]) -> Iterator[Part]:
        """Describe inline tokens."""
        in_autolink = False
        for token in tokens:
            kind, source = token.type, token.meta.get("source", "")
            if token.markup == "autolink" or in_autolink:
                in_autolink = kind != "link_close"
                yield from () if in_autolink else [Code(Kind.WORD, source)]
            elif kind in {"text", "text_special"} and token.content:
                yield token.content if self.html.translates else Code(Kind.WORD, token.markup or token.content)
            elif kind == "html_inline":
                yield from self.html.parts(tokenize(token.content))
            elif kind == "softbreak":
                yield Code(Kind.WRAP, "\n")
            elif kind == "hardbreak":
                yield Code(Kind.LINE_BREAK, "\\\n" if source else "  \n")
            elif kind == "link_open":
                yield Code(Kind.OPEN, "[", "a")
            elif kind == "link_close":
                yield Code(Kind.CLOSE, self._link_end(token), "a")
            elif kind == "image" and self.html.translates:
                label, end = self.add(list(self._parts(token.children or []))), self._link_end(token)
                yield Code(Kind.WORD, partial(self._write_image, label, Code(Kind.MARK, end)), PICTURE)
            elif token.tag in EMPHASIS:
                yield Code(Kind.OPEN if token.nesting > 0 else Kind.CLOSE, token.markup, f"markdown {token.tag}")
            elif kind == "extension":
                yield Code(Kind[token.info], source, FOOTNOTE if source.startswith("[^") else "")
            elif source:
                yield Code(Kind.WORD, source)

    def _link_end(self, token: Token) -> str | Callable[[], str]:
        """Return the source of a link from its `]` on, or a function that writes it with its title translated."""
        source, at = token.meta["source"], token.meta["label_end"]
        label, end = source[source.index("[") + 1 : at], source[at:]
        if end in {"]", "][]"} and LETTER.search(re.sub("`[^`]*`", "", label)):
            return f"][{label}]"  # the label also names the link's definition
        if not (found := self.html.translates and LINK_TITLE.fullmatch(end)):
            return end
        title = self.add([unescapeAll(found[2] or found[3] or "")])
        escape = partial(re.sub, r'["\\]|&(?=#?\w+;)', r"\\\g<0>")
        return lambda: f'{found[1]}"{written(self.translated(title), escape)}")'

    def _write_image(self, label: Passage, end: Code) -> str:
        return "![" + written([*self.translated(label), end], _escape_all)

    def _has_same_markup(self, block: _Block, text: str) -> bool:
        """Tell whether a translation is read as one block, with just the markup of its source."""
        if block.starts_line and MAY_START_BLOCK.search(text):
            tokens = PARSER.parse(text)
            if len(tokens) != 3 or tokens[0].type != "paragraph_open":
                return False
        if text.endswith("#") and block.tag.startswith("h"):
            return False
        return not (block.markup or MAY_BE_MARKUP.search(text)) or _markup(parse_inline(text, self.env)) == block.markup

    def _write_text(self, block: _Block) -> str:
        """Write a translation with few escapes. If it then has markup of its own, write it more strictly."""
        parts = self.translated(block.passage)
        if block.tag == "html":
            return written(parts, self.html.escape)

        def escape_like_source(text: str) -> str:
            return ALWAYS_SPECIAL.sub(r"\\\g<0>", text).translate(escapes)

        escapes = {code: escape for code, escape in block.escapes.items() if chr(code) not in "\\&"}
        if self._has_same_markup(block, text := written(parts, escape_like_source)):
            return text
        if self._has_same_markup(block, text := _write_strictly(parts)):
            return text
        return _write_strictly(list(map(_as_html, parts)))

    def _render(self, direction: Direction) -> str:
        self.html.target_lang = language_tag(direction.target)
        edits = []
        for block in self.blocks:
            text = self._write_text(block)
            first, *others = text.replace("|", PIPES.get(block.tag, "|")).split("\n")
            indents = chain(block.indents, repeat("".join(block.indents[-1:])))
            edits.append((block.start, block.end, "\n".join([first, *(next(indents) + line for line in others)])))
        return splice(self.text, edits)
