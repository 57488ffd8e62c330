"""Fills the untranslated messages of a PO or POT file, and marks them as fuzzy."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from gettext import c2py
from typing import NamedTuple

from babel.messages.plurals import PLURALS
from translate.lang.data import get_language
from translate.storage import pypo

from nmt.corpus.po import parse_catalogue, stated_charset, unquote
from nmt.documents.codes import Code, Kind, Part, goes_on, written
from nmt.documents.directives import Directives
from nmt.documents.document import TextDocument, language_tag
from nmt.documents.passage import Passage
from nmt.errors import UserError
from nmt.text.direction import Direction
from nmt.text.languages import language_code, same_language

# White space that lays a message out: line ends, tabs, and the gaps between columns.
LAYOUT = re.compile(r"((?<! ) *+[\0-\x1f][\0-\x20]*|(?<![ .!?]) {2,}|(?<=[.!?]) {3,})")
OPTIONS = re.compile(r" ?--?[A-Za-z]\S*(?:,? --?\w\S*)*(?: \S+)?")  # a column of a program's help, as `-o, --out FILE`
# A label marks the letter of its keyboard shortcut, as in `_Open`, `Save &As` or `E~xit`.
SHORTCUT = re.compile(
    r"(?=[_&~]?[A-Z])((?:[^\s_&~]+ ){0,7}(?:[A-Z][a-z]*(?=[_&~][a-z]))?)"
    r"([_&]|~(?!\d))(?!\w+;)([^\W_][^\n_&~]*)"
)
LINE = re.compile(r'\s*+(?:#.*|(?:(msgctxt|msgid|msgid_plural|msgstr)(?:\[\d+\])?\s*)?"(?:[^"\\]|\\.)*+"\s*|)')
NOTES = {False: "nmt: machine translation", True: "nmt: match from the translation memory"}
LEFT_EMPTY = "its format directives could not be kept, so the message is left untranslated"
NOT_INFLECTED = "nmt: several plural forms have the same translation; inflect each for its numbers"
EXTRA_FORMS = "it has more plural forms than its language, so the message is left as it was"
COUNTS = range(200)  # enough to reach every plural form that is not only for millions


class _Shortcut(NamedTuple):
    """The key of a label, such as `_O`."""

    sign: str
    letter: str
    place: str  # a pattern for that letter: at the start of a word, if it is so in the source
    earlier: int  # how many such places come before it


class _Text(NamedTuple):
    """The singular or the plural of a message."""

    passage: Passage
    directives: Directives
    shortcut: _Shortcut | None


class _Plurals(NamedTuple):
    """The plural forms of a language."""

    header: str
    forms: int
    form_of: Callable[[int], int]


def _parse_plurals(header: str) -> _Plurals | None:
    """Read the value of `Plural-Forms`. A template has none."""
    if rule := re.match(r"\s*nplurals\s*=\s*([1-9])\s*;\s*plural\s*=([^;]+)", header):
        with suppress(ValueError, ArithmeticError):
            form_of = c2py(rule[2].strip())
            if all(0 <= form_of(count) < int(rule[1]) for count in COUNTS):
                return _Plurals(header, int(rule[1]), form_of)
    return None


def _usual_plurals(locale: str) -> _Plurals | None:
    """Look up the plural forms that gettext's users give a language."""
    for name in (locale, locale.partition("_")[0], language_code(locale)):
        if rule := (get_language(name) or ())[1:] or PLURALS.get(name):
            return _parse_plurals(f"nplurals={rule[0]}; plural={rule[1]};")
    return None


def _sources_of_forms(texts: list[_Text], plurals: _Plurals) -> list[int]:
    """Return for each plural form which text it translates: 0 for the singular, or 1 for the plural."""
    one = plurals.form_of(1)
    # In Russian, the form for 1 is also that for 21. So it cannot be `One file`.
    is_only_for_one = all(plurals.form_of(count) != one for count in COUNTS if count != 1)
    has_number = len(texts[0].directives.needed) >= len(texts[1].directives.needed)
    fits_singular = plurals.forms > 1 and (has_number or is_only_for_one)
    return [0 if form == one and fits_singular else 1 for form in range(plurals.forms)]


def _flags(unit: pypo.pounit) -> list[str]:
    return [flag.strip() for line in unit.typecomments for flag in line[2:].split(",") if flag.strip()]


def _laid_out(parts: list[Part]) -> Iterator[Part]:
    """Turn the white space that lays a message out into codes."""
    for part in parts:
        pieces = LAYOUT.split(part) if isinstance(part, str) else []
        if not pieces:
            yield part
        for at, piece in enumerate(pieces):
            if at % 2:
                is_wrap = piece.strip(" ") == "\n" and goes_on(pieces[at - 1], pieces[at + 1])
                yield Code(Kind.WRAP if is_wrap else Kind.BREAK, piece)
            elif piece:
                yield Code(Kind.WORD, piece) if OPTIONS.fullmatch(piece) else piece


def _with_shortcut(text: str, shortcut: _Shortcut) -> str:
    """Mark the same letter as in the source, in a like place if possible, or else the first letter."""
    free = re.sub(r"[%$]\S+|\{[^{}]*\}|<[^<>]*>", lambda code: " " * len(code[0]), text)
    places = list(re.finditer(shortcut.place, free))[: shortcut.earlier + 1]
    found = places[-1] if places else re.search(f"(?i){shortcut.letter}", free) or re.search(r"[^\W_]", free)
    at = found.start() if found else 0
    return text[:at] + shortcut.sign + text[at:]


class Po(TextDocument):
    """A catalogue of gettext, or its template."""

    def _stated_encoding(self, data: bytes) -> str | None:
        return stated_charset(data)

    def _parse(self, text: str) -> None:
        self.has_mark = False  # gettext refuses a byte order mark
        self._check_lines(text)
        self.catalogue = parse_catalogue(text, self.name)
        if not any(unit.msgstr for unit in self.catalogue.units):
            raise self.damaged(1, "not a PO file, since it has no messages")
        self.messages: list[tuple[pypo.pounit, list[_Text]]] = []
        has_translations = False
        for unit in self.catalogue.units:
            if unit.isobsolete() or not unit.source:
                continue
            forms = self._forms(unit)
            has_translations = has_translations or any(forms)
            if not all(forms) and unit.source != "translator-credits":  # that one is for people's names
                sources = filter(None, (unit.msgid, unit.msgid_plural))
                self.messages.append((unit, [self._text(unit, self._unquote(unit, lines)) for lines in sources]))
        header = self.catalogue.parseheader()
        self.source_lang = header.get("X-Source-Language") or None
        stated = header.get("Language", "").partition("@")[0]
        # Some templates state the language of their source.
        self.is_template = not has_translations and (not stated or same_language(stated, self.source_lang or "en"))
        self.target_lang = None if self.is_template else stated or None

    def _check_lines(self, text: str) -> None:
        """Refuse what the toolkit would pass over, and so lose."""
        keyword, start = None, 0  # the latest keyword, and the line of a message until its msgstr comes
        for number, line in enumerate([*text.split("\n"), 'msgctxt ""'], 1):
            found = LINE.fullmatch(line)
            if not found or (not keyword and line.lstrip().startswith('"')):
                raise self.damaged(number, "not a valid line of a PO file")
            if found[1] == "msgctxt" or (found[1] == "msgid" and keyword != "msgctxt"):
                if start:
                    raise self.damaged(start, "this message has no msgstr")
                start = number
            elif found[1] == "msgstr":
                start = 0
            keyword = found[1] or keyword

    def _unquote(self, unit: pypo.pounit, lines: list[str]) -> str:
        try:
            return unquote(lines, self.encoding)
        except UnicodeError:
            raise self.damaged(unit.line_number or 1, f"an escape is not {self.encoding.upper()}") from None

    def _forms(self, unit: pypo.pounit) -> list[str]:
        """Return the translations that a message has, with an empty one for each that it lacks."""
        quoted = unit.msgstr if isinstance(unit.msgstr, dict) else {0: unit.msgstr}
        if list(quoted) != list(range(len(quoted))):
            raise self.damaged(unit.line_number or 1, "its plural forms are not numbered 0, 1, 2 in this order")
        return [self._unquote(unit, lines) for lines in quoted.values()]

    def _text(self, unit: pypo.pounit, source: str) -> _Text:
        shortcut = None
        if label := len(source) < 80 and SHORTCUT.fullmatch(source):
            source, letter = label[1] + label[3], label[3][0]
            place = f"(?i){letter}" if label[1][-1:].isalpha() else rf"(?i)\b{letter}"
            shortcut = _Shortcut(label[2], letter, place, len(re.findall(place, label[1])))
        directives = Directives(source, _flags(unit))
        return _Text(self.add(list(_laid_out(directives.parts()))), directives, shortcut)

    def _translation(self, text: _Text) -> str | None:
        translation = text.directives.fit(written(self.translated(text.passage), str))
        if translation is None:
            self.warn(text.passage, LEFT_EMPTY)
        return _with_shortcut(translation, text.shortcut) if translation and text.shortcut else translation

    def _fill(self, unit: pypo.pounit, texts: list[_Text], plurals: _Plurals | None) -> None:
        sources = _sources_of_forms(texts, plurals) if len(texts) > 1 and plurals else [0]
        own = self._forms(unit) + [""] * len(sources)
        missing = [source for form, source in enumerate(sources) if not own[form]]
        if not missing:
            return
        if any(own[len(sources) :]):
            self.warn(texts[0].passage, EXTRA_FORMS)
        elif all(translations := [self._translation(text) for text in texts]):
            forms = [own[form] or translations[source] for form, source in enumerate(sources)]
            unit.target = forms if len(texts) > 1 else forms[0]
            # gettext writes this flag first, and people search for `#, fuzzy`. The toolkit would write it last.
            unit.typecomments = [f"#, {', '.join(dict.fromkeys(['fuzzy', *_flags(unit)]))}\n"]
            unit.addnote(NOTES[all(self.is_from_memory(text.passage) for text in texts)])
            if len(set(missing)) < len(missing):
                unit.addnote(NOT_INFLECTED)
        for warning in dict.fromkeys(warning for text in texts for warning in self.warnings_of(text.passage)):
            unit.addnote(f"nmt: {warning}")

    def _render(self, direction: Direction) -> str:
        header, locale = self.catalogue.parseheader(), language_tag(direction.target).replace("-", "_")
        plurals = None if self.is_template else _parse_plurals(header.get("Plural-Forms", ""))
        plurals = plurals or _usual_plurals(self.target_lang or locale)
        if not plurals and any(len(texts) > 1 for _, texts in self.messages):
            raise UserError(
                f"{self.name}: the plural forms of {locale} are not known; "
                "state `Language` and `Plural-Forms` in its header"
            )
        wanted = {"Content-Type": "text/plain; charset=UTF-8"}
        wanted |= {} if self.target_lang else {"Language": locale}
        wanted |= {"Plural-Forms": plurals.header} if plurals and self.messages else {}
        if not self.catalogue.header():
            self.catalogue.init_headers()
        if changed := {key: value for key, value in wanted.items() if header.get(key, "").lower() != value.lower()}:
            self.catalogue.updateheader(add=True, **changed)
        for unit, texts in self.messages:
            self._fill(unit, texts, plurals)
        return "\n".join(map(str, self.catalogue.units))
