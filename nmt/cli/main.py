"""Defines the `nmt` command: it registers the subcommands, sets up logging and chooses the exit status."""

import logging
import os
import signal
import sys
from contextlib import suppress
from typing import Annotated, TextIO

import typer

from nmt.cli import (
    align,
    attention,
    compile,
    doctor,
    evaluate,
    export,
    import_,
    init,
    inspect,
    prepare,
    report,
    score,
    serve,
    train,
    translate,
)
from nmt.errors import Interrupted, PrintableFormatter, RunError, UserError, printable

app = typer.Typer(
    help="Train Transformer translation models from raw text, and translate with them.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    init.init,
    train.train,
    translate.translate,
    evaluate.evaluate,
    prepare.prepare,
    score.score,
    align.align,
    report.report,
    attention.attention,
    inspect.inspect,
    compile.compile,
    serve.serve,
    export.export,
    import_.import_,
    doctor.doctor,
):
    app.command(command.__name__.rstrip("_"))(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"nmt {version('nmt')}")
        raise typer.Exit


@app.callback()
def _common_options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    pass


def _open_standard_streams() -> None:
    """Put the null device in place of a closed stream, whose number the next open file would get, and write UTF-8."""
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            os.set_inheritable(os.open(os.devnull, os.O_RDWR), True)  # it gets the lowest free number, which is this
            setattr(sys, name, os.fdopen(number, "w" if number else "r", closefd=False))
    # Standard output is buffered even under `python -u`, so that the last flush meets any error in writing it.
    sys.stdout = os.fdopen(1, "w", buffering=1, encoding="utf-8", errors="backslashreplace", closefd=False)
    sys.stderr.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]


def _flush(stream: TextIO) -> OSError | None:
    """Flush a standard stream. If that fails, return the error and drop the text, or Python would fail on it again."""
    try:
        stream.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return error
    return None


def _run_command() -> tuple[int, str]:
    """Run the command, and turn each known way to fail into an exit status and one message."""
    status, message, failure = 0, "", None
    try:
        app(prog_name="nmt")
    except SystemExit as done:  # Typer also turns Ctrl-C into one, with status 130
        status, failure = int(done.code or 0), done.__context__
    except Interrupted as stop:
        status, message = 128 + stop.signal, str(stop)
    except (UserError, RunError) as error:
        status, message = 2 if isinstance(error, UserError) else 1, f"error: {error}"
    except OSError as error:
        status, message = 1, f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}"
    unwritten = _flush(sys.stdout)
    if isinstance(unwritten or failure, BrokenPipeError):  # the pipe was closed, as by `| head -1`: end like `cat`
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        signal.raise_signal(signal.SIGPIPE)
    return (1, f"error: cannot write to standard output: {unwritten.strerror}") if unwritten else (status, message)


def main() -> None:
    """Run the `nmt` command, and exit with its status."""
    _open_standard_streams()
    log, handler = logging.getLogger("nmt"), logging.StreamHandler()
    handler.setFormatter(PrintableFormatter())
    log.addHandler(handler)
    log.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
    status, message = _run_command()
    if message:
        with suppress(OSError):  # after SIGHUP, the terminal is gone
            print(f"nmt: {printable(message)}", file=sys.stderr)
    _flush(sys.stderr)
    if "RANK" in os.environ:  # a gloo thread that wakes while Python shuts down aborts the process
        os._exit(status)
    sys.exit(status)
