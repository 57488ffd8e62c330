"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from nmt.config.encoding import text_encoding


def _text_encoding(name: str) -> str:
    try:
        return text_encoding(name)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


def file_option(help: str) -> Any:
    """Declare an option that names an existing file."""
    return typer.Option(exists=True, dir_okay=False, help=help)


def split_columns(columns: str | None) -> list[str] | None:
    """Turn the value of --columns into a list of names."""
    return [name.strip() for name in columns.split(",")] if columns else None


Format = Literal["text", "jsonl"]

ConfigFile = Annotated[Path, typer.Option("--config", metavar="FILE", help="The run's YAML configuration.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting, as in train.max_time=10m. May be repeated."),
]
Model = Annotated[Path, typer.Option("--model", metavar="DIR", help="A run directory or a model directory.")]
MODELS = typer.Option("--model", metavar="DIR", help="A run or a model directory. Repeat it for an ensemble.")
Models = Annotated[list[Path], MODELS]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")]
Precision = Annotated[
    Literal["auto", "int8", "bf16", "fp16", "fp32"],
    typer.Option(help="fp32 is the plain computation, with every shortcut off."),
]
Beam = Annotated[int | None, typer.Option(min=1, help="Beam size; 1 is greedy. By default the model's own.")]
LengthPenalty = Annotated[float | None, typer.Option(help="Larger favours longer output. By default the model's own.")]
Prune = Annotated[bool, typer.Option(help="Drop hypotheses far behind the best, which is faster.")]
Raw = Annotated[bool, typer.Option("--raw", help="The model's own output: no protecting, checking or repairing.")]
Protect = Annotated[
    list[str] | None, typer.Option(metavar="REGEX", help="More text to carry through unchanged. May be repeated.")
]
GlossaryFile = Annotated[Path | None, file_option("Terms and their required translations: CSV, TSV, xlsx or TBX.")]
MemoryFile = Annotated[Path | None, file_option("Translations to reuse for exact matches, in any corpus format.")]
Tag = Annotated[str | None, typer.Option(help="The tag of a training corpus, to translate in its manner.")]
SourceLang = Annotated[str | None, typer.Option(metavar="LANG", help="The source language, if the model has several.")]
TargetLang = Annotated[str | None, typer.Option(metavar="LANG", help="The target language, if the model has several.")]
Encoding = Annotated[str, typer.Option(callback=_text_encoding, help="The encoding of the input.")]
SourceFile = Annotated[Path | None, file_option("Source text, one segment a line.")]
TargetFile = Annotated[Path | None, file_option("Its translations, line by line.")]
CorpusFile = Annotated[Path | None, file_option("One file with both sides, such as TSV, CSV or TMX.")]
Columns = Annotated[
    str | None, typer.Option(metavar="SOURCE,TARGET", help="The two columns of --corpus, by name or number.")
]
Translation = Annotated[
    str | None, typer.Option(metavar="TEXT", help="What the decoder reads. By default the model's own.")
]
