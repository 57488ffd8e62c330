"""`nmt score`."""

import json
from typing import Annotated, Any

import typer

from nmt.cli.options import (
    Columns,
    CorpusFile,
    Device,
    Encoding,
    Format,
    Models,
    Precision,
    SourceFile,
    SourceLang,
    Tag,
    TargetFile,
    TargetLang,
    split_columns,
)


def score(
    models: Models,
    source: SourceFile = None,
    target: TargetFile = None,
    corpus: CorpusFile = None,
    columns: Columns = None,
    encoding: Encoding = "utf-8",
    format: Annotated[Format, typer.Option(help="jsonl adds the token count and the line.")] = "text",
    source_lang: SourceLang = None,
    target_lang: TargetLang = None,
    tag: Tag = None,
    precision: Precision = "auto",
    device: Device = "auto",
) -> None:
    """Print the log-probability of each given translation.

    \b
    Example:
      nmt score --model runs/en-de --source crawl.en --target crawl.de
    """
    from nmt.translation.pair_files import score_file

    given: dict[str, Any] = {"corpus": corpus, "columns": split_columns(columns), "encoding": encoding}
    given |= {"source_lang": source_lang, "target_lang": target_lang}
    for scores in score_file(models, source, target, tag=tag, device=device, precision=precision, **given):
        lines = (json.dumps(score) if format == "jsonl" else f"{score['log_prob']:.4f}" for score in scores)
        print("\n".join(lines), flush=True)
