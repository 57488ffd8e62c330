"""Runs the `nmt` commands in the manual's ```sh blocks through bash, each page in order and in a folder of its own.

A file that a command reads is made from the synthetic sample when it is first named, and `nmt train` gets three steps.
A command is only parsed if its comment says that it `needs` the network, a GPU, GPUs, Slurm or hours. So are those
in ```console blocks, which show what a command printed for a real corpus or model.
"""

import gzip
import os
import re
import shlex
import shutil
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest

from nmt.config.load import load_config
from nmt.text.lines import extension
from tests.commands import parse
from tests.toys import sample_lines

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
WARM_NMT = Path(__file__).with_name("warm_nmt.py")

NMT = re.compile(r"(^|[|;&]) *(\w+=\S* +)*nmt ")
HELPER = re.compile(r"(python scripts/\w+\.py|echo|printf|cut|paste|head) ")  # may make a file for the next command
ONLY_PARSED = re.compile(r"# .*\bneeds (the network|a GPU|GPUs|Slurm|hours)\b")
WRITES = {"--output", "--run-dir", "--dump", ">"}

CONFIG = """
run_dir: runs/en-de
data:
  source_lang: en
  target_lang: de
  train: {source: data/sample/train.en, target: data/sample/train.de}
  valid: {source: data/sample/valid.en, target: data/sample/valid.de}
  test: {source: test.en, target: test.de}
"""


def sample_text(path):
    """Thirty pairs of the sample, or one side of them, as the name of a file calls for. Empty for other files."""
    split = "test" if "test" in path.name else "valid" if re.search("val|dev", path.name) else "train"
    english, german = (sample_lines(f"{split}.{lang}")[:30] for lang in ("en", "de"))
    pairs = list(zip(english, german, strict=True))
    unit = '<tu><tuv xml:lang="en"><seg>{}</seg></tuv><tuv xml:lang="de"><seg>{}</seg></tuv></tu>'
    lines = {
        ".en": english,
        ".de": german,
        ".tsv": map("\t".join, pairs),
        ".csv": ["english,german", *(",".join(f'"{side}"' for side in pair) for pair in pairs)],
        ".tmx": ['<tmx version="1.4"><body>', *(unit.format(*pair) for pair in pairs), "</body></tmx>"],
    }
    return "".join(f"{line}\n" for line in lines.get(extension(path), ())).encode()


class Reader:
    """Follows a page, with the files that it takes for granted."""

    def __init__(self, shell, trained_run):
        self.shell, self.trained_run = shell, trained_run
        self.lent = []  # runs, for one block only, since a later one may train a run of the same name
        self.config = CONFIG  # until the page shows a whole one
        for folder in ("configs", "scripts", "data/sample"):
            shutil.copytree(ROOT / folder, folder)

    def provide(self, path):
        if path.suffix == ".yaml":
            if not path.exists():
                path.write_text(self.config, "utf-8")
            config = load_config(path)
            corpora = filter(None, (*config.data.train, config.data.valid, config.data.test))
            named = [config.data.root / file for c in corpora for file in (c.source, c.target, c.file) if file]
            for needed in filter(None, [*named, config.train.init_from]):
                self.provide(needed)
        elif path.parts[:1] == ("runs",) and not (run := Path(*path.parts[:2])).exists():
            self.lent.append(shutil.copytree(self.trained_run, run))
        elif not path.exists() and (text := sample_text(path)):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)

    def run(self, line):
        words = shlex.split(line, comments=True)
        if ONLY_PARSED.search(line) or not (NMT.search(line) or HELPER.match(line)):
            if "nmt" in words:
                parse(words)
            return
        for before, word in pairwise(words):
            if before not in WRITES and not word.startswith("run_dir="):
                self.provide(Path(word.rpartition("=")[2]))
        result = self.shell(line)
        assert result.returncode == 0, f"{line}\n{result.stderr}"

    def follow(self, page):
        for language, block in re.findall(r"(?ms)^ *```(\w*)\n(.*?)^ *```", page):
            if language == "yaml" and re.search(r"(?m)^run_dir:", block):
                self.config = block
            elif language == "console":
                for line in re.findall(r"(?m)^\$ (.*\bnmt .*)", block):
                    parse(shlex.split(line, comments=True))
            elif language == "sh" and "nmt " in block:
                for line in block.replace("\\\n", "").splitlines():
                    self.run(line.strip())
                while self.lent:
                    shutil.rmtree(self.lent.pop())


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    command = [sys.executable, str(WARM_NMT), str(tmp_path_factory.mktemp("warm") / "socket")]
    define = f'nmt() {{ {shlex.join(command)} "$@"; }}'
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "HF_HUB_OFFLINE": "1"}

    def run(line):
        bash = ["bash", "-o", "pipefail", "-c", f"{define}\n{line}"]
        return subprocess.run(bash, env=env, input="", capture_output=True, encoding="utf-8", timeout=300)

    with subprocess.Popen([*command, "--serve"], env=env, stdout=subprocess.PIPE) as server:
        assert server.stdout.readline() == b"ready\n"
        yield run
        server.kill()


@pytest.fixture
def reader(shell, trained_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Reader(shell, trained_run)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_commands_of_a_page_work(reader, page):
    reader.follow(page.read_text("utf-8"))


def test_commands_really_run(reader):
    reader.follow("```sh\necho 'The dog sees a dog.' | nmt translate \\\n  --model runs/en-de > out.de\n```")
    assert "Hund" in Path("out.de").read_text("utf-8")


@pytest.mark.parametrize("line", ["nmt translate --model nowhere | cat", "nmt train --confg a.yaml  # needs a GPU"])
def test_a_wrong_command_is_noticed(reader, line):
    with pytest.raises(Exception, match=r"holds no model|No such option"):
        reader.follow(f"```sh\n{line}\n```")
