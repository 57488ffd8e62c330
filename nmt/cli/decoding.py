"""What the commands that read text or run a model share: their options, and opening the corpus and the model."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nmt.cli.process import heavy_imports
from nmt.config.encoding import text_encoding
from nmt.errors import UserError

if TYPE_CHECKING:
    from nmt.config.schema import Corpus
    from nmt.decoding.translator import Translator


class Precision(StrEnum):
    auto = "auto"
    bf16 = "bf16"
    fp16 = "fp16"
    fp32 = "fp32"


class Format(StrEnum):
    text = "text"
    jsonl = "jsonl"


def _text_encoding(name: str) -> str:
    try:
        return text_encoding(name)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


def file_option(help: str) -> Any:
    return typer.Option(exists=True, dir_okay=False, help=help)


MODEL = typer.Option("--model", metavar="DIR", help="A run or a model directory. Repeat it for an ensemble.")
Models = Annotated[list[Path], MODEL]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")]
PrecisionOption = Annotated[Precision, typer.Option(help="fp32 is the plain computation, with every shortcut off.")]
Beam = Annotated[int | None, typer.Option(min=1, help="Beam size; 1 is greedy. By default the model's own.")]
LengthPenalty = Annotated[float | None, typer.Option(help="Larger favours longer output. By default the model's own.")]
Prune = Annotated[bool, typer.Option(help="Drop hypotheses far behind the best, which is faster.")]
Tag = Annotated[str | None, typer.Option(help="The tag of a training corpus, to translate in its manner.")]
Encoding = Annotated[str, typer.Option(callback=_text_encoding, help="The encoding of the input.")]
SourceFile = Annotated[Path | None, file_option("Source text, one segment a line.")]
CorpusFile = Annotated[Path | None, file_option("One file with both sides, such as TSV, CSV or TMX.")]
Columns = Annotated[
    str | None, typer.Option(metavar="SOURCE,TARGET", help="The two columns of --corpus, by name or number.")
]


def given_corpus(
    source: Path | None, target: Path | None, file: Path | None, columns: str | None, encoding: str, *, usage: str
) -> "Corpus":
    """The pairs that the options name: two line files, or one file with both sides."""
    from nmt.config.schema import Corpus

    two_files, one_file = source and target and not (file or columns), file and not (source or target)
    if not (two_files or one_file):
        raise UserError(usage)
    names = [name.strip() for name in columns.split(",")] if columns else None
    if names and len(names) != 2:
        raise UserError(f"--columns {columns}: name two columns, as in --columns english,german")
    settings = {"source": source, "target": target, "file": file, "columns": names, "encoding": encoding}
    return Corpus.model_validate(settings)


def load_translator(models: list[Path], device: str, precision: Precision) -> "Translator":
    with heavy_imports():
        from nmt.decoding.translator import Translator

    return Translator.load(*models, device=device, precision=precision.value)
