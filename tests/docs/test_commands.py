"""Runs the manual's examples, each page in order and in a folder of its own.

Every line of a ```sh block, every `$` line of a ```console block and every ```python block must succeed. The only way
out is a comment that states a need, such as `# needs a GPU`; then the example is only parsed. A ```yaml block must hold
valid settings, and is saved if its first line is a comment with a file name.

A file that an example reads is made from the synthetic sample when it is first named, and training gets three steps.
"""

import ast
import gzip
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import chdir
from itertools import pairwise, product
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import yaml

from nmt.config.load import check_config, load_config
from nmt.text.lines import extension
from tests.commands import parse
from tests.docs.pages import BLOCK, ROOT, each_page
from tests.m2ms import save_m2m
from tests.marians import save_marian
from tests.toys import sample_lines

WARM_NMT = Path(__file__).with_name("warm_nmt.py")

PAIRS = 30  # in each file that is made
NEEDS = "the network|a GPU|GPUs|Slurm|a real corpus|minutes|hours|a terminal of its own|a running server"
NEED = re.compile(rf"# .*\bneeds ({NEEDS})\b")
WRITES = {"--output", "--run-dir", "--dump", ">", "run_dir"}  # the word after one of these names an output
PIPELINES = {"scripts/back_translate.sh", "scripts/distil.sh"}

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
    """A few pairs of the sample, or one side of them, as the name of a file calls for. Empty for other files."""
    split = "test" if "test" in path.name else "valid" if re.search("val|dev", path.name) else "train"
    english, german = (sample_lines(f"{split}.{lang}")[:PAIRS] for lang in ("en", "de"))
    pairs = list(zip(english, german, strict=True))
    unit = '<tu><tuv xml:lang="en"><seg>{}</seg></tuv><tuv xml:lang="de"><seg>{}</seg></tuv></tu>'
    lines = {
        ".en": english,
        ".de": german,
        ".es": english,
        ".gn": german,
        ".tsv": map("\t".join, pairs),
        ".csv": ["english,german", *(",".join(f'"{side}"' for side in pair) for pair in pairs)],
        ".html": [f"<p>{line}</p>" for line in english],
        ".pot": [f'msgid "{line}"\nmsgstr ""\n' for line in english],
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
        Path(".venv/bin").mkdir(parents=True)
        Path(".venv/bin/activate").touch()

    def provide(self, path):
        """Make the file, run or checkpoint that a word of an example names, if it names one."""
        if path.suffix == ".yaml":
            if not path.exists():
                path.write_text(self.config, "utf-8")
            config = load_config(path)
            corpora = [*config.data.train, *config.data.valid, *config.data.test]
            named = [config.data.root / file for c in corpora for file in (c.source, c.target, c.file) if file]
            for needed in filter(None, [*named, config.train.init_from]):
                self.provide(needed)
        elif path.parts[:1] == ("runs",) and not (run := Path(*path.parts[:2])).exists():
            self.lent.append(shutil.copytree(self.trained_run, run))
        elif path.parts[:1] == ("Helsinki-NLP",):  # a folder wins over the Hub's model of the same name
            save_marian(path, tags=[">>fr<<"] if "ROMANCE" in path.name else [])
        elif path.parts[:1] == ("facebook",) and not path.exists():
            save_m2m(path, "nllb" if "nllb" in path.name else "m2m")
        elif not path.exists() and (text := sample_text(path)):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)

    def run(self, line, words):
        """Run a line through bash, after providing the inputs among `words`."""
        for before, word in pairwise(["", *words]):
            if before not in WRITES and not word.startswith("run_dir="):
                self.provide(Path(word.rpartition("=")[2]))
        result = self.shell(line)
        assert result.returncode == 0, f"{line}\n{result.stderr}"

    def run_command(self, line):
        words = shlex.split(line, comments=True)
        if NEED.search(line):
            if "nmt" in words:
                with TemporaryDirectory() as folder, chdir(folder):  # parsing leaves empty files behind
                    parse(words)
        elif PIPELINES & set(words):  # LANGUAGE LANGUAGE STEM STEM INPUT OUTPUT
            self.run(line, [*map(".".join, product(words[3:5], words[1:3])), words[5]])
        else:
            self.run(line, words)

    def run_python(self, code):
        ast.parse(code)
        if not NEED.search(code):
            Path("example.py").write_text(code, "utf-8")
            self.run("nmt --python example.py", re.findall(r'"([\w./-]+)"', code))

    def read_settings(self, text):
        """Check a whole configuration, or a part of one."""
        settings, usual = yaml.safe_load(text), yaml.safe_load(CONFIG)
        check_config(usual | settings | {"data": usual["data"] | settings.get("data", {})})
        if name := re.match(r"# (\S+\.yaml)\n", text):
            Path(name[1]).write_text(text, "utf-8")
        elif "run_dir" in settings:
            self.config = text

    def follow(self, page):
        for language, block in BLOCK.findall(page):
            lines = block.replace("\\\n", "").splitlines()
            if language == "sh":
                for line in filter(None, lines):
                    self.run_command(line)
            elif language == "console":
                for line in lines:
                    if line.startswith("$ "):
                        self.run_command(line.removeprefix("$ "))
            elif language == "python":
                self.run_python(block)
            elif language == "yaml":
                self.read_settings(block)
            else:
                assert language == "text", f"a block marked `{language}` would not be run:\n{block}"
            while self.lent:
                shutil.rmtree(self.lent.pop())


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    """Runs a line through bash. There, and in the scripts that it calls, `nmt` is the warm one."""
    folder = tmp_path_factory.mktemp("warm")
    command = [sys.executable, str(WARM_NMT), str(folder / "socket")]
    (folder / "nmt").write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    (folder / "nmt").chmod(0o755)
    env = os.environ | {"PATH": f"{folder}:{Path(sys.executable).parent}:{os.environ['PATH']}", "HF_HUB_OFFLINE": "1"}

    def run(line):
        # Descriptor 3 keeps the captured output open, so that this also waits for a process in the background.
        bash = ["bash", "-o", "pipefail", "-c", f"exec 3>&1\n{line}"]
        return subprocess.run(bash, env=env, input="", capture_output=True, encoding="utf-8", timeout=300)

    with subprocess.Popen([*command, "--serve"], env=env, stdout=subprocess.PIPE) as server:
        assert server.stdout.readline() == b"ready\n"
        yield run
        server.kill()


@pytest.fixture
def reader(shell, trained_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Reader(shell, trained_run)


@each_page
def test_the_examples_of_a_page_work(reader, page):
    reader.follow(page.read_text("utf-8"))


def test_commands_really_run(reader):
    reader.follow("```sh\necho 'The dog sees a dog.' | nmt translate \\\n  --model runs/en-de > out.de\n```")
    assert "Hund" in Path("out.de").read_text("utf-8")


def test_python_really_runs(reader):
    reader.follow('```python\nimport nmt\nnmt.translate_file("runs/en-de", "test.en", "out.txt")\n```')
    assert len(Path("out.txt").read_text("utf-8").splitlines()) == PAIRS


@pytest.mark.parametrize(
    ("language", "example", "complaint"),
    [
        ("sh", "nmt translate --model nowhere | cat", "holds no model"),
        ("sh", "nmt train --confg a.yaml  # needs a GPU", "No such option"),
        ("sh", "scripts/missing.sh  # needs nothing that the test knows", "No such file"),
        ("console", "$ nmt translate --model nowhere", "holds no model"),
        ("python", "import nmt\nnmt.missing()", "AttributeError"),
        ("python", "print(  # needs a GPU", "never closed"),
        ("yaml", "train: {max_tme: 1h}", "unknown key"),
        ("bash", "nmt --version", "would not be run"),
    ],
)
def test_a_wrong_example_is_noticed(reader, language, example, complaint):
    with pytest.raises(Exception, match=complaint):
        reader.follow(f"```{language}\n{example}\n```")
