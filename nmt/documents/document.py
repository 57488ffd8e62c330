"""Defines what all formats share: a document gives its lines, and writes itself again with their translations."""

import codecs
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from nmt.config.encoding import text_encoding
from nmt.documents.codes import Part, merged, ungrouped
from nmt.documents.passage import Passage, find_units
from nmt.documents.unit import Unit
from nmt.errors import UserError
from nmt.text.direction import SEVERAL, Direction
from nmt.text.languages import language_distance, parse_language
from nmt.text.lines import MAX_LINE_BYTES, decode_whole
from nmt.translation.joining import Translation

BYTE_ORDER_MARKS = {  # that of UTF-32 begins like that of UTF-16
    "utf-8": (codecs.BOM_UTF8,),
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
}
# The settings of a site generator, at the start of a page. Before a blank line, `---` may also be Markdown's rule.
FRONT_MATTER = re.compile(
    r"(?s)(---|\+\+\+)[ \t]*\n(?!\n++(?![a-z][\w-]* *[:=]))(?:.*?\n)??(?:\1|\.\.\.)[ \t]*(?:\n|\Z)"
)


class TranslatedDocument(NamedTuple):
    """The result of translating a document."""

    content: bytes | str  # of the same type as the source
    warnings: dict[str, tuple[str, ...]]  # for each line that a person should check, the reasons


def language_tag(name: str) -> str:
    """Return the standard tag of a language, such as `de` for `deu_Latn`."""
    language = parse_language(name)
    return language.simplify_script().to_tag() if language else name


@contextmanager
def refuse_deep_nesting(name: str) -> Iterator[None]:
    """Turn the error that hundreds of nested tags cause into a message."""
    try:
        yield
    except RecursionError:
        raise UserError(f"{name}: its tags are nested too deeply; check that each one is closed") from None


class Document(ABC):
    """A document that has been read. Translate its `lines` in any way, and give the results to `write`."""

    source_lang: str | None = None  # as the file states them
    target_lang: str | None = None

    def __init__(self, content: bytes | str, name: str, encoding: str) -> None:
        self.name, self.encoding = name, encoding
        self._lines: dict[str, None] = {}  # in order, each once
        self._translations: dict[str, Translation] = {}
        self._warnings: dict[str, tuple[str, ...]] = {}
        with refuse_deep_nesting(name):
            self._load(content)
        self.lines = list(self._lines)

    @abstractmethod
    def _load(self, content: bytes | str) -> None:
        """Parse the content, and `add` its passages."""

    @abstractmethod
    def _save(self, direction: Direction) -> bytes | str:
        """Return the content, with each passage `translated`."""

    def check(self, direction: Direction) -> None:
        """Refuse a direction that contradicts the languages in the file."""
        self._check_languages((self.source_lang, self.target_lang), direction)

    def _check_languages(self, languages: tuple[str | None, str | None], direction: Direction) -> None:
        for side, stated, chosen in zip(Direction._fields, languages, direction, strict=True):
            if not stated or chosen == SEVERAL:
                continue
            if parse_language(stated) and parse_language(chosen) and language_distance(chosen, stated) is None:
                raise UserError(
                    f"{self.name}: its {side} language is {stated}, but the model translates {direction}; "
                    "use another model, or correct the language in the file"
                )

    def write(self, translations: Iterable[Translation | str], direction: Direction) -> TranslatedDocument:
        """Return the document with a translation for each of its lines. Call this only once."""
        self.check(direction)
        for line, given in zip(self.lines, translations, strict=True):
            self._translations[line] = Translation(given, 0.0, 0.0) if isinstance(given, str) else given
            self._warn(line, self._translations[line].warnings)
        with refuse_deep_nesting(self.name):
            return TranslatedDocument(self._save(direction), self._warnings)

    # The rest is for the formats.

    def add(self, parts: Sequence[Part], keeps_tags: bool = False) -> Passage:
        """Ask for the translation of some parts."""
        passage = find_units(parts, keeps_tags)
        for line in lines_of(passage):
            if len(line.encode()) > MAX_LINE_BYTES:
                raise UserError(f"{self.name}: the paragraph {line[:30]!r} is longer than the limit of 1 MB; split it")
            self._lines[line] = None
        return passage

    def translated(self, passage: Passage) -> list[Part]:
        """Return the parts of a passage's translation. Its texts still have to be escaped."""
        parts: list[Part] = []
        for piece in passage:
            if isinstance(piece, Unit):
                restored, warnings = piece.restore(self._translations[piece.line].text.strip() or piece.line)
                parts += restored
                self._warn(piece.line, warnings)
            else:
                parts += ungrouped([piece])
        return merged(parts)

    def is_from_memory(self, passage: Passage) -> bool:
        """Tell whether all of a passage's translation comes from a translation memory."""
        found = [self._translations[line].from_memory for line in lines_of(passage)]
        return bool(found) and all(found)

    def warn(self, passage: Passage, warning: str) -> None:
        """Add a warning to the first line of a passage."""
        for line in lines_of(passage)[:1]:
            self._warn(line, [warning])

    def warnings_of(self, passage: Passage) -> list[str]:
        """Return the warnings about a passage, each once."""
        return list(dict.fromkeys(warning for line in lines_of(passage) for warning in self._warnings.get(line, ())))

    def _warn(self, line: str, warnings: Sequence[str]) -> None:
        if warnings:
            self._warnings[line] = tuple(dict.fromkeys([*self._warnings.get(line, ()), *warnings]))


def lines_of(passage: Passage) -> list[str]:
    """Return the line of each unit in a passage."""
    return [piece.line for piece in passage if isinstance(piece, Unit)]


class TextDocument(Document):
    """A document in a text format. It is written as UTF-8, and keeps its line ends and its byte order mark."""

    @abstractmethod
    def _parse(self, text: str) -> None:
        """Parse a text whose lines end in LF, and `add` its passages."""

    @abstractmethod
    def _render(self, direction: Direction) -> str:
        """Return the text, with each passage `translated`."""

    def _stated_encoding(self, data: bytes) -> str | None:
        """Return the encoding that the file names, in a format that can do so."""
        return None

    def _choose_encoding(self, data: bytes) -> str:
        """Trust a byte order mark first, then the user, and then the file."""
        for encoding, marks in BYTE_ORDER_MARKS.items():
            if data.startswith(marks):
                self.has_mark = True
                return encoding
        if self.encoding != "utf-8" or not (stated := self._stated_encoding(data)):
            return self.encoding
        with suppress(UnicodeError):  # an editor may save UTF-8, and leave the file's statement as it was
            if not data.decode().isascii() and b"\0" not in data:
                return "utf-8"
        with suppress(ValueError):
            return text_encoding(stated)
        return self.encoding

    def _load(self, content: bytes | str) -> None:
        self.is_bytes = isinstance(content, bytes)
        self.has_mark = isinstance(content, str) and content.startswith("\ufeff")
        if isinstance(content, bytes):
            self.encoding = self._choose_encoding(content)
            content = decode_whole(content, self.name, self.encoding)
        if unreadable := re.search("[\0\ud800-\udfff]", content):
            raise self.damaged(content.count("\n", 0, unreadable.start()) + 1, "this is not text")
        line_end = re.search(r"\r+\n|\r|\n", content[:MAX_LINE_BYTES])
        self.line_end = line_end[0][-2:] if line_end else "\n"
        self._parse(re.sub(r"\r\r?\n|\r", "\n", content.removeprefix("\ufeff")))

    def _save(self, direction: Direction) -> bytes | str:
        text = self._render(direction).replace("\n", self.line_end)
        text = f"\ufeff{text}" if self.has_mark else text
        return text.encode() if self.is_bytes else text

    def damaged(self, line: int, cause: str) -> UserError:
        """Build the error for a file that does not follow its format."""
        remedy = "correct the file, or name its real format with --input-format"
        return UserError(f"{self.name}, line {line}: {cause}; {remedy}")
