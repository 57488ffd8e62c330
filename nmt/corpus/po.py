"""Reads PO files, the message catalogues of gettext."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from gettext import c2py

from translate.storage import poparser, pypo

from nmt.config.encoding import text_encoding
from nmt.corpus.pair import FUZZY, Pair
from nmt.corpus.records import Record, bilingual_labels, record_pairs
from nmt.corpus.sides import Sides
from nmt.errors import UserError
from nmt.text.languages import same_language
from nmt.text.lines import BLOCK_BYTES, File, decode_whole, open_binary, read_whole

# The escapes of C: a run of bytes, a control character, or any other character. The toolkit knows only some of them.
ESCAPE = re.compile(r"((?:\\[0-3]?[0-7]{1,2}|\\x[0-9A-Fa-f]{2})+)|\\([abfnrtv])|\\(.)")
MANY = 5  # a number that takes the ordinary plural, also in the languages with a form for two or for a few


def stated_charset(data: bytes) -> str | None:
    """Return the charset in a file's header. A template says CHARSET, which is none."""
    if stated := re.search(rb"(?i)Content-Type:.{0,40}charset=([\w-]+)", data[:BLOCK_BYTES]):
        with suppress(ValueError):
            return text_encoding(stated[1].decode())
    return None


def parse_catalogue(text: str, name: object) -> pypo.pofile:
    """Parse the text of a file, or refuse it."""
    catalogue = pypo.pofile(noheader=True)
    lines = [line.strip() + "\n" for line in text.split("\n" if "\n" in text else "\r")]
    try:
        poparser.parse_units(poparser.PoParseState(lines, catalogue.create_unit), catalogue)
    except (ValueError, IndexError) as error:
        raise UserError(f"{name}: not a valid PO file ({str(error)[:200]}); `msgfmt --check` shows more") from None
    return catalogue


def _read_catalogue(path: File, encoding: str) -> tuple[pypo.pofile, str]:
    """Return a file's messages and its charset. The `encoding` setting wins over the header."""
    with open_binary(path) as stream:
        data = read_whole(stream, str(path))
    charset = (stated_charset(data) or encoding) if encoding == "utf-8" else encoding
    if encoding == "utf-8" and not data.isascii():  # an editor may save UTF-8 and leave the header as it was
        with suppress(UnicodeError):
            data.decode()
            charset = encoding
    return parse_catalogue(decode_whole(data, str(path), charset), path), charset


def unquote(lines: list[str], charset: str) -> str:
    """Join the quoted lines of a message, and decode its escapes."""

    def decode(escape: re.Match[str]) -> str:
        text = escape[3] or codecs.decode(escape[0], "unicode_escape")
        return text.encode("latin-1").decode(charset) if escape[1] else text

    text = "".join([line[1:-1] for line in lines])
    return ESCAPE.sub(decode, text) if "\\" in text else text


def _plural_indices(rule: str) -> tuple[int, int] | None:
    """Evaluate a `Plural-Forms` header, and return the index of the singular form and of the plural form."""
    if expression := re.search(r"\bplural\s*=([^;]+)", rule):
        with suppress(ValueError, ArithmeticError):  # a template says EXPRESSION
            form = c2py(expression[1].strip())
            return form(1), form(MANY)
    return None


def _messages(unit: pypo.pounit, indices: tuple[int, int] | None) -> list[tuple[list[str], list[str]]]:
    """Pair the singular and any plural of a message with their translations, all still quoted."""
    forms = unit.msgstr if isinstance(unit.msgstr, dict) else {0: unit.msgstr}
    if not unit.msgid_plural:
        return [(unit.msgid, forms.get(0, []))]
    # Without a rule, the last form is the general one. Arabic has six forms, and its singular is the second.
    singular, plural = indices or (1 if len(forms) == 6 else 0, len(forms) - 1)
    both = [(unit.msgid, forms.get(singular, [])), (unit.msgid_plural, forms.get(plural, []))]
    return both[1:] if singular == plural else both


def _records(path: File, sides: Sides, encoding: str) -> Iterator[Record]:
    """Yield a record for each message, and two for a message with a plural."""
    catalogue, charset = _read_catalogue(path, encoding)
    header = catalogue.parseheader()
    source, target = header.get("X-Source-Language"), header.get("Language", "").partition("@")[0]
    if not source and not target:  # by gettext's convention, a msgid is English
        source = next((name for name in sides.names if same_language(name, "en")), None)
    labels, indices = bilingual_labels(source, target, sides), _plural_indices(header.get("Plural-Forms", ""))
    for unit in catalogue.unit_iter():
        line, skipped = unit.line_number or 0, FUZZY if unit.isfuzzy() else None
        for quoted in _messages(unit, indices):
            try:
                texts = [unquote(lines, charset) for lines in quoted]
            except UnicodeError:
                raise UserError(
                    f"{path}, line {line}: an escape is not {charset.upper()}; correct the charset in the header"
                ) from None
            if texts[0]:
                yield Record(line, dict(zip(labels, texts, strict=True)), skipped)


def read(path: File, sides: Sides, encoding: str) -> Iterator[Pair]:
    """Yield the sentence pairs of a PO file."""
    return record_pairs(_records(path, sides, encoding), str(path), sides, "languages")
