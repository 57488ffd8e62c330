"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

ConfigFile = Annotated[Path, typer.Option("--config", metavar="FILE", help="The run's YAML configuration.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting, as in train.max_time=10m. May be repeated."),
]
Translation = Annotated[
    str | None, typer.Option(metavar="TEXT", help="What the decoder reads. By default the model's own.")
]
