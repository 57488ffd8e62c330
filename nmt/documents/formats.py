"""Lists the formats of documents, and chooses one by a file's name."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from nmt.config.encoding import text_encoding
from nmt.errors import UserError
from nmt.text.lines import extension

if TYPE_CHECKING:
    from nmt.documents.document import Document

LINES = "lines"  # plain text, which is no document
MAX_BYTES = 100 << 20  # a document is held in memory


class Format(NamedTuple):
    """A format's extensions, and the class that reads it. That is imported on first use."""

    extensions: tuple[str, ...]
    module: str
    reader: str


FORMATS = {
    "po": Format((".po", ".pot"), "po", "Po"),
    "xliff": Format((".xlf", ".xliff", ".sdlxliff", ".mqxliff"), "xliff", "Xliff"),
    "html": Format((".html", ".htm", ".xhtml"), "html", "Html"),
    "markdown": Format((".md", ".markdown"), "markdown", "Markdown"),
    "srt": Format((".srt",), "subtitles", "Srt"),
    "vtt": Format((".vtt",), "subtitles", "WebVtt"),
    "docx": Format((".docx",), "docx", "Docx"),
}
# Structured files that translating line by line would ruin. Some extensions, such as .ts, are left out because they
# are also the codes of languages, as in news.ts.
UNSUPPORTED = {
    "PDF": ".pdf",
    "a spreadsheet": ".xlsx .xlsm .xls .ods",
    "a table": ".csv .tsv .parquet",
    "a presentation": ".pptx .ppt .odp",
    "a word processor's file": ".doc .docm .dotx .odt .rtf .pages",
    "an e-book": ".epub",
    "JSON": ".json .jsonl .ipynb",
    "YAML or TOML": ".yaml .yml .toml",
    "XML": ".xml .tmx .tbx .sgm .svg .resx .dita .idml .ttml",
    "a list of keys and values": ".properties .strings .ini",
    "a subtitle format other than SRT and WebVTT": ".ass .ssa",
    "an archive": ".zip",
}
SIGNATURES = {b"%PDF-": "PDF", b"PK\x03\x04": "an archive or an Office file", b"\xd0\xcf\x11\xe0": "an old Office file"}


def unsupported(name: object, kind: str) -> UserError:
    """Build the error for a format that cannot be translated."""
    return UserError(
        f"{name}: this is {kind}, which nmt does not translate; convert it to one of {', '.join(FORMATS)}, "
        "or give `--input-format lines` to translate each of its lines as plain text"
    )


def check_signature(start: bytes, name: object) -> None:
    """Refuse a binary file by its first bytes, whatever its name is."""
    for signature, kind in SIGNATURES.items():
        if start.startswith(signature):
            raise unsupported(name, kind)


def format_of(filename: str | Path) -> str:
    """Return the format that a file's extension names, or `lines`. Refuse a format that cannot be translated."""
    suffix = extension(Path(filename))
    for kind, suffixes in UNSUPPORTED.items():
        if suffix in suffixes.split():
            raise unsupported(filename, f"{kind} ({suffix})")
    return next((name for name, format in FORMATS.items() if suffix in format.extensions), LINES)


def read_document(content: bytes | str, format: str, *, name: str = "document", encoding: str = "utf-8") -> "Document":
    """Parse a document, or refuse it. `name` is for messages."""
    if format not in FORMATS:
        raise UserError(f"unknown document format {format!r}; use one of {', '.join(FORMATS)}")
    if not isinstance(content, bytes | str):
        raise UserError(f"{name}: give its content as bytes or as a string; `translate_file` takes a path")
    if len(content) > MAX_BYTES:
        raise UserError(f"{name}: over the limit of {MAX_BYTES >> 20} MB for a document; split it")
    if isinstance(content, bytes) and format != "docx":
        check_signature(content, name)
    try:
        encoding = text_encoding(encoding)
    except ValueError as error:
        raise UserError(f"unknown encoding {encoding!r}; {error}") from None
    _, module, reader = FORMATS[format]
    return getattr(import_module(f"nmt.documents.{module}"), reader)(content, name, encoding)
