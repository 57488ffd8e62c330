"""`nmt export`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Target(StrEnum):
    ctranslate2 = "ctranslate2"


def export(
    model: Annotated[Path, typer.Option(metavar="DIR", help="A run directory or a model directory.")],
    to: Annotated[Target, typer.Option(help="The engine that will run the model.")],
    output: Annotated[Path, typer.Option(metavar="DIR", help="The folder to create. It must not exist.")],
) -> None:
    """Convert a model for another engine, and check that it scores the same there."""
    from nmt.interop import ctranslate2

    ctranslate2.export(model, output)
