"""Checks a command line without running it."""

import re
from itertools import takewhile
from pathlib import Path

from typer.main import get_command

from nmt.cli.main import app

COMMANDS = get_command(app).commands


def parse(words):
    """Raises if the arguments after `nmt` are wrong. The files that they name are made, empty, if they are missing."""
    name, *arguments = takewhile(lambda word: not re.match(r"\d?[|<>;&]", word), words[words.index("nmt") + 1 :])
    for word in arguments:
        if re.fullmatch(r"[\w-]+\.[\w.-]+", word):
            Path(word).touch()
    COMMANDS[name].make_context(name, arguments)
