"""`nmt translate`."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nmt.cli.decoding import (
    Beam,
    Device,
    Encoding,
    Format,
    LengthPenalty,
    Models,
    Precision,
    PrecisionOption,
    Prune,
    Tag,
    load_translator,
)
from nmt.cli.process import end_with_reader

if TYPE_CHECKING:
    from nmt.decoding.translator import Translator
    from nmt.text.stream import Window

STANDARD = Path("-")
SAMPLING = {"temperature", "top_k", "top_p"}


def _open_input(path: Path, encoding: str) -> tuple[Iterator[str], int | None]:
    """The lines, and their number if they can be read twice. Counting finds a bad line before any work is done."""
    from nmt.text.lines import read_lines
    from nmt.text.stream import read_standard_input

    if path in {STANDARD, Path("/dev/stdin")}:
        return read_standard_input(encoding), None
    return read_lines(path, encoding), sum(1 for _ in read_lines(path, encoding)) if path.is_file() else None


def _fingerprint(models: list[Path], *settings: object) -> str:
    """All that the output depends on besides the input. A model is known by its content."""
    from hashlib import file_digest
    from importlib.metadata import version

    digests = []
    for path in (path for model in models for path in sorted(model.glob("[!.]*")) if path.is_file()):
        with path.open("rb") as file:
            digests.append(file_digest(file, "sha256").hexdigest())
    return repr((version("nmt"), digests, settings))


def _output_lines(
    translator: "Translator", window: "Window[str]", format: Format, options: dict[str, Any]
) -> list[str]:
    nbest = options["nbest"]
    if format is Format.text and nbest == 1 and not SAMPLING & options.keys():
        return translator.translate(window.lines, **options)  # the quickest, as it needs no scores
    found = translator.search(window.lines, first_line=window.first_line, **options)
    if format is Format.text:
        return [ranked[min(rank, len(ranked) - 1)].text for ranked in found for rank in range(nbest)]
    records = []
    for source, ranked in zip(window.lines, found, strict=True):
        alternatives = {"nbest": [translation._asdict() for translation in ranked]} if nbest > 1 else {}
        records.append(json.dumps({"source": source, **ranked[0]._asdict(), **alternatives}, ensure_ascii=False))
    return records


def translate(
    models: Models,
    input: Annotated[
        Path, typer.Option(exists=True, dir_okay=False, allow_dash=True, help="Text, plain or compressed.")
    ] = STANDARD,
    output: Annotated[
        Path, typer.Option(readable=False, help="Written once whole; a stopped job continues. May end in .gz.")
    ] = STANDARD,
    encoding: Encoding = "utf-8",
    format: Annotated[Format, typer.Option(help="jsonl gives an object with scores for each line.")] = Format.text,
    beam: Beam = None,
    nbest: Annotated[int, typer.Option(min=1, help="Translations for each line, best first.")] = 1,
    length_penalty: LengthPenalty = None,
    prune: Prune = True,
    temperature: Annotated[float | None, typer.Option(help="Sample, at this temperature.")] = None,
    top_k: Annotated[int | None, typer.Option(help="Sample from the k likeliest pieces.")] = None,
    top_p: Annotated[float | None, typer.Option(help="Sample from the likeliest pieces that sum to p.")] = None,
    seed: Annotated[int, typer.Option(help="The seed for sampling.")] = 1,
    tag: Tag = None,
    precision: PrecisionOption = Precision.auto,
    device: Device = "auto",
) -> None:
    """Translate text: one line out for each line in.

    \b
    Example:
      nmt translate --model runs/en-de --input news.en --output news.de
    """
    from nmt.cli.progress import show_progress
    from nmt.run_dir import find_model
    from nmt.text.output import is_stream, open_file, open_stream
    from nmt.text.stream import Windows

    end_with_reader()
    search = {"beam": beam, "nbest": nbest, "length_penalty": length_penalty, "prune": prune, "tag": tag}
    sampling = {"temperature": temperature, "top_k": top_k, "top_p": top_p, "seed": seed}
    options: dict[str, Any] = {name: value for name, value in (search | sampling).items() if value is not None}
    models = [find_model(model) for model in models]
    streaming = is_stream(output)
    lines, total = _open_input(input, encoding)
    if streaming:
        destination = open_stream(output)
    else:
        destination = open_file(output, job=_fingerprint(models, options, format, precision, device))
    with destination as write:
        windows = Windows(lines, len, prompt=streaming and total is None)
        translator = load_translator(models, device, precision)
        translator.translate([], **options)  # refuses bad options before any input has come
        with show_progress(total, printed=streaming) as show:

            def work(window: "Window[str]") -> list[str]:
                return _output_lines(translator, window, format, options | {"progress": partial(show, window)})

            for window in windows:
                write(window, work)
                show(window, 1)  # also one that an earlier job finished
