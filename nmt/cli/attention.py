"""`nmt attention`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from nmt.cli.decoding import Tag
from nmt.cli.options import Translation
from nmt.cli.process import end_with_reader, heavy_imports


class Kind(StrEnum):
    encoder = "encoder"
    decoder = "decoder"
    cross = "cross"


def attention(
    sentence: Annotated[str, typer.Argument(help="A sentence in the source language, in quotes.")],
    model: Annotated[Path, typer.Option(metavar="DIR", help="A run directory or a model directory.")],
    output: Annotated[Path, typer.Option(metavar="FILE", help="The picture to write: .png, .svg or .pdf.")],
    translation: Translation = None,
    kind: Annotated[list[Kind] | None, typer.Option(help="Only this attention. May be repeated.")] = None,
    layer: Annotated[list[int] | None, typer.Option(min=1, help="Only this layer. May be repeated.")] = None,
    head: Annotated[list[int] | None, typer.Option(min=1, help="Only this head. May be repeated.")] = None,
    tag: Tag = None,
) -> None:
    """Draw where each layer and head looks while it translates a sentence, and print the translation.

    \b
    Example:
      nmt attention --model runs/en-de "A dog runs on the beach." --output map.png
    """
    from nmt.report.destination import PICTURE, check_destination, write
    from nmt.run_dir import find_model

    end_with_reader()
    check_destination(output, PICTURE)
    folder = find_model(model)
    with heavy_imports():
        from nmt.report.attention import attention_maps
        from nmt.report.attention_picture import draw_attention

    maps = attention_maps(folder, sentence, translation, tag)
    write(output, draw_attention(maps, output.suffix, kind or (), layer or (), head or ()))
    print(maps.translation)
