"""Translating files of any size: what `nmt translate` calls.

Paths and input are checked before torch is imported, so a mistake is reported at once.
"""

import json
import logging
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from hashlib import file_digest
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from nmt.errors import UserError
from nmt.files import STANDARD_STREAM, is_stream
from nmt.progress import Progress
from nmt.run_dir import find_model
from nmt.runtime.startup import heavy_imports
from nmt.text.lines import normalise, read_lines
from nmt.text.stream import WINDOW_LINES, Window, Windows, read_standard_input
from nmt.translation.jobs import open_job

if TYPE_CHECKING:
    from nmt.translation.joining import Translation
    from nmt.translation.translator import Translator

log = logging.getLogger(__name__)

Paths = str | Path | Sequence[str | Path]  # one path, or several


def as_paths(paths: Paths | None) -> list[Path]:
    """Turn no path, one path or several into a list."""
    return [Path(paths)] if isinstance(paths, str | Path) else [Path(path) for path in paths or ()]


def load_translator(models: Paths, device: str, precision: str) -> "Translator":
    """Call `Translator.load`, after checking that the models exist."""
    folders = [find_model(model) for model in as_paths(models)]
    with heavy_imports():
        from nmt.translation.translator import Translator

    return Translator.load(*folders, device=device, precision=precision)


def open_lookups(options: dict[str, Any], encoding: str) -> dict[str, Any]:
    """Return the glossary and the memory that the options name, so that a job reads each once."""
    if not options.keys() & {"glossary", "memory"}:
        return {}
    from nmt.translation.glossary import Glossary
    from nmt.translation.memory import Memory

    return {each.kind: each.of(options[each.kind], encoding) for each in (Glossary, Memory) if each.kind in options}


def _open_input(path: Path, encoding: str) -> tuple[Iterator[str], int | None]:
    """Return the lines, and their number if they can be read twice. Counting finds a bad line before any work."""
    if path in {STANDARD_STREAM, Path("/dev/stdin")}:
        return read_standard_input(encoding), None
    read = partial(read_lines, path, encoding, tidy=False)
    return read(), sum(1 for _ in read()) if path.is_file() else None


def _identity(models: list[Path], *settings: object) -> str:
    """Describe all that the output depends on besides the input. A model, like a glossary, is known by its content."""
    from importlib.metadata import version

    digests = []
    for path in (path for model in models for path in sorted(model.glob("[!.]*")) if path.is_file()):
        with path.open("rb") as file:
            digests.append(file_digest(file, "sha256").hexdigest())
    return repr((version("nmt"), digests, settings))


def _output_lines(source: str, ranked: list["Translation"], format: str, nbest: int) -> list[str]:
    """Format the translations of one line, as text or as JSON."""
    if format == "text":
        return [ranked[min(rank, len(ranked) - 1)].text for rank in range(nbest)]
    alternatives = {"nbest": [each.record() for each in ranked]} if nbest > 1 else {}
    return [json.dumps({"source": normalise(source), **ranked[0].record(), **alternatives}, ensure_ascii=False)]


def translate_file(
    models: Paths,
    input: str | Path = "-",
    output: str | Path = "-",
    *,
    encoding: str = "utf-8",
    format: Literal["text", "jsonl"] = "text",
    device: str = "auto",
    precision: str = "auto",
    **options: Any,
) -> None:
    """Translate a file line by line, with a model or an ensemble. `options` are those of `Translator.search`.

    The output file appears once it is whole. If the job is stopped, the same call continues it.
    """
    if format not in {"text", "jsonl"}:
        raise UserError(f"unknown format {format!r}; use text or jsonl")
    options = {name: value for name, value in sorted(options.items()) if value is not None}
    if options.get("alignment") and format != "jsonl":
        raise UserError("--alignment is written only in JSON Lines; add --format jsonl")
    options |= open_lookups(options, encoding)
    folders, streaming = [find_model(model) for model in as_paths(models)], is_stream(Path(output))
    lines, total = _open_input(Path(input), encoding)
    with open_job(Path(output), partial(_identity, folders, options, format, precision, device)) as write:
        windows = Windows(lines, len, prompt=streaming and total is None)
        translator = load_translator(folders, device, precision)
        translator.translate([], **options)  # refuses bad options before any input has come
        progress = Progress("Translating", "lines", total, hidden=streaming and sys.stdout.isatty())
        if total and total > WINDOW_LINES:  # the whole file counts, so that compiling can start with the first window
            translator.builds.expect(Path(input).stat().st_size * (total - WINDOW_LINES) // total)
        warned: list[int] = []  # the numbers of the lines

        def work(window: Window[str]) -> list[str]:
            place: dict[str, Any] = {"first_line": window.first_line, "progress": progress.part(len(window.lines))}
            found = translator.search(window.lines, scored=format == "jsonl", **place, **options)
            warned.extend(number for number, ranked in enumerate(found, window.first_line + 1) if ranked[0].warnings)
            pairs = zip(window.lines, found, strict=True)
            return [line for pair in pairs for line in _output_lines(*pair, format, options.get("nbest", 1))]

        with progress:
            for window in windows:
                write(window, work)
                progress.show(window.first_line + len(window.lines))  # also for a window that an earlier job finished
    if warned:
        log.warning(
            "%d of %d lines may be translated wrongly, first line %d; --format jsonl gives the reasons as `warnings`",
            *(len(warned), progress.done, warned[0]),
        )
    translator.builds.finish()
