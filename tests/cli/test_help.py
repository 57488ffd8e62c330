import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from nmt.cli.main import app
from tests.commands import COMMANDS, parse

# Calls the function that the completion script has registered, as bash does at a tab.
COMPLETE = """
script=$(nmt --show-completion; :) && eval "$script"
read -ra registered <<<"$(complete -p nmt)"
for line in "$@"; do
    read -ra COMP_WORDS <<<"$line"
    COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
    "${registered[-2]}" nmt
    echo "${COMPREPLY[*]}"
done
"""


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_an_example_that_parses(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paragraph = CliRunner().invoke(app, [name, "--help"]).output.partition("Example:\n")[2].partition("\n\n")[0]
    examples = [shlex.split(line, comments=True) for line in paragraph.replace("\\\n", "").splitlines()]
    assert ["nmt", name] in [words[:2] for words in examples]
    for words in examples:
        parse(words)


@pytest.mark.parametrize("line", ["nmt train", "nmt train --config a --sett b", "nmt score --model a --format xml"])
def test_a_wrong_example_would_not_parse(line):
    with pytest.raises(Exception, match=r"config|sett|xml"):
        parse(line.split())


def test_completion_in_bash(tmp_path):
    typed = {
        "nmt tra": "train translate",
        "nmt translate --be": "--beam",
        "nmt score --precision fp": "fp16 fp32",
        "nmt train --config en": "",  # with no offer, bash completes the names of files
    }
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    printed = subprocess.check_output(["bash", "-c", COMPLETE, "bash", *typed], env=env, cwd=tmp_path, text=True)
    assert printed.splitlines() == list(typed.values())
