"""`nmt translate`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from nmt.cli.options import (
    Beam,
    Device,
    Encoding,
    Format,
    GlossaryFile,
    LengthPenalty,
    MemoryFile,
    Models,
    Precision,
    Protect,
    Prune,
    Raw,
    SourceLang,
    Tag,
    TargetLang,
)

STANDARD = Path("-")

InputFormat = Literal["lines", "po", "xliff", "html", "markdown", "srt", "vtt", "docx"]


def translate(
    models: Models,
    input: Annotated[
        Path, typer.Option(exists=True, dir_okay=False, allow_dash=True, help="Lines of text, or a document.")
    ] = STANDARD,
    output: Annotated[
        Path, typer.Option(readable=False, help="Written once whole; a stopped job of lines continues. May end in .gz.")
    ] = STANDARD,
    input_format: Annotated[
        InputFormat | None, typer.Option(help="By default the input's extension chooses, or else lines.")
    ] = None,
    encoding: Encoding = "utf-8",
    format: Annotated[Format, typer.Option(help="jsonl gives each line's scores, confidence and warnings.")] = "text",
    beam: Beam = None,
    nbest: Annotated[int, typer.Option(min=1, help="Translations for each line, best first.")] = 1,
    length_penalty: LengthPenalty = None,
    prune: Prune = True,
    temperature: Annotated[float | None, typer.Option(help="Sample, at this temperature.")] = None,
    top_k: Annotated[int | None, typer.Option(help="Sample from the k likeliest pieces.")] = None,
    top_p: Annotated[float | None, typer.Option(help="Sample from the likeliest pieces that sum to p.")] = None,
    seed: Annotated[int, typer.Option(help="The seed for sampling.")] = 1,
    source_lang: SourceLang = None,
    target_lang: TargetLang = None,
    tag: Tag = None,
    raw: Raw = False,
    protect: Protect = None,
    glossary: GlossaryFile = None,
    memory: MemoryFile = None,
    alignment: Annotated[bool, typer.Option("--alignment", help="Add word links to --format jsonl.")] = False,
    precision: Precision = "auto",
    device: Device = "auto",
) -> None:
    """Translate text line by line, or a whole document.

    \b
    Example:
      nmt translate --model runs/en-de --input news.en --output news.de
      nmt translate --model runs/en-de --input manual.html --output manual.de.html
    """
    from nmt.documents.translating import translate_file

    search = {"beam": beam, "nbest": nbest, "length_penalty": length_penalty, "prune": prune, "tag": tag}
    sampling = {"temperature": temperature, "top_k": top_k, "top_p": top_p, "seed": seed}
    languages = {"source_lang": source_lang, "target_lang": target_lang}
    options: dict[str, Any] = (
        search | sampling | languages | {"raw": raw, "protect": protect, "device": device, "precision": precision}
    )
    options |= {"glossary": glossary, "memory": memory, "alignment": alignment}
    translate_file(models, input, output, input_format=input_format, encoding=encoding, format=format, **options)
