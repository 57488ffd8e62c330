"""Keeps the format directives of a PO message, such as `%s` and `{name}`, as its program needs them."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from nmt.documents.codes import Code, Kind, Part
from nmt.translation.patterns import built_in_pattern

WIDTH = r"(?:\d+|\*(?:\d+\$)?)?"
PRINTF = (
    rf"%%|%(?:\d+\$|\([^()]{{0,80}}\))?[-+ #0'I]{{0,9}}{WIDTH}(?:\.{WIDTH})?"
    r"(?:<\w+>|(?:hh|ll|q[+#]?|[hlLjzZtw]){0,2}[A-Za-z@])|%[<>'{}]"
)
BRACES = r"\{\{|\}\}|\{(?:[^{}]|\{[^{}]{0,80}\}){0,200}+\}"
POSITION = re.compile(r"^%\d+\$")
BY_ORDER = re.compile(r"%(?![%m<>'{}(]|\d+\$)")  # a program fills in such directives by their order


class Syntax(NamedTuple):
    """How the directives of a programming language look."""

    directive: str
    signs: str  # they are special, and stand for themselves if doubled
    has_positions: bool = False  # whether `%2$s` can change the order


SYNTAXES = {
    name: syntax
    for names, syntax in {
        "c objc awk d elisp java-printf javascript librep perl php ruby tcl": Syntax(PRINTF, "%", has_positions=True),
        "python lua go boost gcc-internal gfc-internal object-pascal": Syntax(PRINTF, "%"),
        "python-brace csharp c++ rust": Syntax(BRACES, "{}"),
        "java": Syntax(rf"''|'[{{}}][^']{{0,200}}'|{BRACES}", "'"),
        "perl-brace": Syntax(r"\{\w+\}", ""),
        "qt qt-plural kde kde-kuit smalltalk ycp": Syntax(r"%L?(?:\d\d?|n)", ""),
        "sh": Syntax(r"\$(?:[A-Za-z_]\w*|\{\w+\})", ""),
        "lisp scheme": Syntax(r"~[\d,:@]{0,20}[^\s\d,:@]", "~"),
    }.items()
    for name in names.split()
}


class Directives:
    """The directives of one text, by the syntax that its message's flags name."""

    def __init__(self, text: str, flags: Iterable[str]) -> None:
        named = (SYNTAXES.get(flag.removesuffix("-format")) for flag in flags if flag.endswith("-format"))
        self.text, self.syntax = text, next(filter(None, named), None)
        self.found = list(re.finditer(self.syntax.directive, text)) if self.syntax else []
        self.needed = [found[0] for found in self.found if not self._is_doubled(found[0])]

    def _is_doubled(self, directive: str) -> bool:
        return bool(self.syntax and directive[0] in self.syntax.signs and directive == 2 * directive[0])

    def parts(self) -> list[Part]:
        """Describe the text. Directives that the pipeline knows stay text, so that a translation memory can match."""
        parts: list[Part] = []
        done = 0
        for found in self.found:
            known = built_in_pattern().match(self.text, found.start())
            if found[0] == "''":
                parts.append(self.text[done : found.start() + 1])
            elif not known or known.end() != found.end():
                parts += self.text[done : found.start()], Code(Kind.WORD, found[0])
            else:
                continue
            done = found.end()
        return list(filter(None, [*parts, self.text[done:]]))

    def fit(self, translation: str) -> str | None:
        """Make a translation take the same arguments as the source. Return None if that is not possible."""
        if not (syntax := self.syntax):
            return translation
        unused = Counter(POSITION.sub("%", directive) for directive in self.needed)
        used: list[str] = []

        def keep_or_escape(found: re.Match[str]) -> str:
            text = found[0]
            if unused[key := POSITION.sub("%", text)]:
                unused[key] -= 1
                used.append(text)
                return text
            if self._is_doubled(text):
                return text
            escaped = "".join(2 * char if char in syntax.signs else char for char in text)
            return escaped if text[0] in syntax.signs else text.strip("%${}")

        stray = f"|[{re.escape(syntax.signs)}]" if syntax.signs else ""
        translation = re.sub(syntax.directive + stray, keep_or_escape, translation)
        if unused.total():
            return None
        source, target = ([each for each in listed if BY_ORDER.match(each)] for listed in (self.needed, used))
        if source == target or not target or syntax.directive != PRINTF:
            return translation
        if not syntax.has_positions or "*" in "".join(source) or len(source) != len(target):
            return None
        return _numbered(translation, source)


def _numbered(translation: str, source: list[str]) -> str:
    """Give each directive the position that it has in the source, as in `%2$s`."""
    positions: dict[str, list[int]] = {}
    for position, directive in enumerate(source, 1):
        positions.setdefault(directive, []).append(position)

    def number(found: re.Match[str]) -> str:
        return f"%{positions[found[0]].pop(0)}${found[0][1:]}" if found[0] in positions else found[0]

    return re.sub(PRINTF, number, translation)
