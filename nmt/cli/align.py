"""`nmt align`."""

from typing import Any

from nmt.cli.options import (
    Columns,
    CorpusFile,
    Device,
    Encoding,
    Model,
    Precision,
    SourceFile,
    SourceLang,
    Tag,
    TargetFile,
    TargetLang,
    split_columns,
)


def align(
    model: Model,
    source: SourceFile = None,
    target: TargetFile = None,
    corpus: CorpusFile = None,
    columns: Columns = None,
    encoding: Encoding = "utf-8",
    source_lang: SourceLang = None,
    target_lang: TargetLang = None,
    tag: Tag = None,
    precision: Precision = "auto",
    device: Device = "auto",
) -> None:
    """Print which words of each pair translate each other.

    A link i-j joins source word i and target word j. Words are separated by spaces, and counted from 0.

    \b
    Example:
      nmt align --model runs/en-de --source news.en --target news.de
    """
    from nmt.translation.joining import format_links
    from nmt.translation.pair_files import align_file

    given: dict[str, Any] = {"corpus": corpus, "columns": split_columns(columns), "encoding": encoding}
    given |= {"source_lang": source_lang, "target_lang": target_lang}
    for window in align_file(model, source, target, tag=tag, device=device, precision=precision, **given):
        print("\n".join(format_links(pair["alignment"]) for pair in window), flush=True)
