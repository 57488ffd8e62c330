"""`nmt score`."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from nmt.cli.decoding import (
    Columns,
    CorpusFile,
    Device,
    Encoding,
    Format,
    Models,
    Precision,
    PrecisionOption,
    SourceFile,
    Tag,
    file_option,
    given_corpus,
    load_translator,
)
from nmt.cli.process import end_with_reader


def score(
    models: Models,
    source: SourceFile = None,
    target: Annotated[Path | None, file_option("Its translations, line by line.")] = None,
    corpus: CorpusFile = None,
    columns: Columns = None,
    encoding: Encoding = "utf-8",
    format: Annotated[Format, typer.Option(help="jsonl adds the token count and the line.")] = Format.text,
    tag: Tag = None,
    precision: PrecisionOption = Precision.auto,
    device: Device = "auto",
) -> None:
    """Print the log-probability of each given translation.

    \b
    Example:
      nmt score --model runs/en-de --source crawl.en --target crawl.de
    """
    from nmt.cli.progress import show_progress
    from nmt.run_dir import find_model
    from nmt.text.corpus import Pair, corpus_files, read_pairs
    from nmt.text.stream import Windows

    end_with_reader()
    given = given_corpus(source, target, corpus, columns, encoding, usage="give --source and --target, or --corpus")
    translator = load_translator([find_model(model) for model in models], device, precision)
    languages = translator.source_lang, translator.target_lang

    def checked_pairs() -> Iterator[Pair]:
        for pair in read_pairs(given, *languages):
            translator.check_length(pair.source, pair.target, place=f"{pair.file}, line {pair.line}")
            yield pair

    # Counting finds files of unequal length, or a pair that is too long, before any score is printed.
    total = sum(1 for _ in checked_pairs()) if all(map(Path.is_file, corpus_files(given))) else None
    windows = Windows(checked_pairs(), lambda pair: len(pair.source + pair.target), prompt=total is None)
    with show_progress(total, printed=True) as show:
        for window in windows:
            sources, targets = [pair.source for pair in window.lines], [pair.target for pair in window.lines]
            scores = translator.score(sources, targets, tag, progress=partial(show, window))
            lines = [
                json.dumps({**found._asdict(), "line": pair.line})
                if format is Format.jsonl
                else f"{found.log_prob:.4f}"
                for pair, found in zip(window.lines, scores, strict=True)
            ]
            print("\n".join(lines), flush=True)
