"""Defines `nmt serve`, which offers models over HTTP."""

from pathlib import Path
from typing import Annotated, Any

import typer

from nmt.cli.options import Beam, Device, GlossaryFile, LengthPenalty, MemoryFile, Precision, Protect, Tag, file_option


def serve(
    models: Annotated[
        list[Path], typer.Option("--model", metavar="DIR", help="A run or a model directory. May be repeated.")
    ],
    host: Annotated[
        str, typer.Option(help="Any address that other machines can reach needs an API key.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(help="0 takes any free port.")] = 5000,
    api_key_file: Annotated[Path | None, file_option("API keys, one a line. NMT_API_KEY may hold one too.")] = None,
    no_api_key: Annotated[bool, typer.Option("--no-api-key", help="Let other machines in without a key.")] = False,
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A name under which clients reach it. May be repeated.")
    ] = None,
    allow_origin: Annotated[
        list[str] | None, typer.Option(metavar="URL", help="A web site whose pages may call it. May be repeated.")
    ] = None,
    max_queue: Annotated[int, typer.Option(help="Short requests that are accepted at once.")] = 256,
    max_text_mb: Annotated[float, typer.Option(help="The largest request with text.")] = 1,
    max_file_mb: Annotated[float, typer.Option(help="The largest request with a file.")] = 20,
    workers: Annotated[
        int | None, typer.Option(min=1, help="Processes for short requests. By default one for each core.")
    ] = None,
    glossary: GlossaryFile = None,
    memory: MemoryFile = None,
    protect: Protect = None,
    tag: Tag = None,
    beam: Beam = None,
    length_penalty: LengthPenalty = None,
    precision: Precision = "auto",
    device: Device = "auto",
) -> None:
    """Serve models over HTTP, with the API of LibreTranslate.

    \b
    Example:
      nmt serve --model runs/en-de --port 5000
    """
    options: dict[str, Any] = locals() | {"allow_host": allow_host or (), "allow_origin": allow_origin or ()}
    from nmt.server.serving import serve

    serve(**options)
