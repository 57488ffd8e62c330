"""Translates a document with a model, in memory or from file to file. `nmt translate` starts here."""

import logging
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from nmt.documents.formats import FORMATS, LINES, MAX_BYTES, check_signature, format_of, read_document
from nmt.errors import UserError
from nmt.files import STANDARD_STREAM, open_output
from nmt.progress import OnProgress, Progress
from nmt.text.direction import Direction, find_language
from nmt.text.lines import extension, open_binary
from nmt.translation import files

if TYPE_CHECKING:
    from nmt.documents.document import Document, TranslatedDocument
    from nmt.translation.translator import Translator

log = logging.getLogger(__name__)

SHOWN_WARNINGS = 5
BILINGUAL = {"po", "xliff"}  # these keep their source text, so they may be filled in place


def _check_options(options: dict[str, Any]) -> None:
    """Refuse the options that only lines can have."""
    given = {
        "--format jsonl": options.get("format", "text") != "text",
        "--nbest": options.get("nbest") not in {None, 1},
        "--raw": options.get("raw"),
        "--alignment": options.get("alignment"),
    }
    for option, is_given in given.items():
        if is_given:
            raise UserError(f"{option} is not for documents; leave it out, or give `--input-format lines`")


def _with_languages(translator: "Translator", document: "Document", options: dict[str, Any]) -> dict[str, Any]:
    """Where a model has several languages and the user names none, take those that the document states."""
    stated = {}
    if document.source_lang and len(translator.source_langs) > 1:
        stated["source_lang"] = find_language(document.source_lang, translator.source_langs)
    if document.target_lang and len(translator.target_langs) > 1:
        known = find_language(document.target_lang, translator.target_langs)
        stated["target_lang"] = known or document.target_lang  # an unknown one is refused
    return stated | {name: value for name, value in options.items() if value is not None}


def _translate(
    translator: "Translator", document: "Document", progress: OnProgress | None, options: dict[str, Any]
) -> "TranslatedDocument":
    options = _with_languages(translator, document, options)
    route = translator.router.route(options.get("source_lang"), options.get("target_lang"), options.get("tag"))
    tagged = find_language((route.tag or "").strip("<>"), translator.tokenizer.language_tags)  # as in OPUS-MT
    direction = Direction(route.direction.source, tagged or route.direction.target)
    document.check(direction)
    found = translator.search(document.lines, scored=False, progress=progress, **options)
    return document.write([ranked[0] for ranked in found], direction)


def translate_document(
    translator: "Translator",
    content: bytes | str,
    format: str,
    *,
    name: str = "document",
    encoding: str = "utf-8",
    progress: OnProgress | None = None,
    **options: Any,
) -> "TranslatedDocument":
    """Translate a document in memory. `options` are those of `Translator.search`, and `name` is for messages."""
    _check_options(options)
    return _translate(translator, read_document(content, format, name=name, encoding=encoding), progress, options)


def _choose_format(input: Path, output: Path, given: str | None) -> str:
    """Choose the input's format, and refuse an output whose name promises another."""
    format = given or format_of(input)
    if format != LINES and format not in FORMATS:
        raise UserError(f"unknown input format {format!r}; use one of {', '.join([LINES, *FORMATS])}")
    if format == LINES and not given and input.is_file() and input != Path("/dev/stdin"):
        with open_binary(input) as stream:
            check_signature(stream.read(8), input)
    try:
        fits = format_of(output) in {format, LINES}
        if extension(output) == ".txt" and not given:
            fits = format == LINES
    except UserError:
        fits = format == LINES or output.suffix == input.suffix  # such as results.jsonl, or XLIFF in .xml files
    if not fits and given != LINES:
        raise UserError(
            f"{output}: the input is read as {format}, and nmt does not convert between formats; "
            "give the output the input's extension, or name the input's format with --input-format"
        )
    return format


def _read(input: Path) -> bytes:
    """Read enough to see whether a document is over the limit."""
    if input in {STANDARD_STREAM, Path("/dev/stdin")}:
        return sys.stdin.buffer.read(MAX_BYTES + 1)
    with open_binary(input) as stream:
        return stream.read(MAX_BYTES + 1)


def _report(warnings: dict[str, tuple[str, ...]], total: int) -> None:
    if warnings:
        shown = [f"\n  {line[:60]!r}: {'; '.join(reasons)}" for line, reasons in warnings.items()][:SHOWN_WARNINGS]
        log.warning("%d of %d texts may be translated wrongly, such as:%s", len(warnings), total, "".join(shown))


def translate_file(
    models: files.Paths,
    input: str | Path = "-",
    output: str | Path = "-",
    *,
    input_format: str | None = None,
    encoding: str = "utf-8",
    format: Literal["text", "jsonl"] = "text",
    device: str = "auto",
    precision: str = "auto",
    **options: Any,
) -> None:
    """Translate a document or a file of lines, with a model or an ensemble. `options` are those of `Translator.search`.

    The input's extension chooses its format, unless `input_format` does. The output file appears once it is whole.
    """
    input, output = Path(input), Path(output)
    if (input_format := _choose_format(input, output, input_format)) == LINES:
        files.translate_file(
            models, input, output, encoding=encoding, format=format, device=device, precision=precision, **options
        )
        return
    _check_options(options | {"format": format})
    if input_format not in BILINGUAL and input.is_file() and output.is_file() and output.samefile(input):
        raise UserError(f"{output}: this is the input, and its text would be lost; name another output")
    options = {name: value for name, value in options.items() if value is not None}
    options |= files.open_lookups(options, encoding)
    name = "standard input" if input == STANDARD_STREAM else str(input)
    document = read_document(_read(input), input_format, name=name, encoding=encoding)
    with open_output(output) as file:
        translator = files.load_translator(models, device, precision)
        with Progress("Translating", "texts", len(document.lines)) as progress:
            content, warnings = _translate(translator, document, progress.part(len(document.lines)), options)
        assert isinstance(content, bytes)
        file.write(content)
    _report(warnings, len(document.lines))
    translator.builds.finish()
