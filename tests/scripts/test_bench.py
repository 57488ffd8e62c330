"""The benchmarks that need no peer installed, on a few lines. Their times are not checked."""

import json
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.toys import save_toy, toy_transformer

RUN = Path(__file__).parents[2] / "scripts/bench/run.sh"


@pytest.fixture
def bench(tmp_path):
    rng, words = random.Random(0), ["red", "dog", "runs", "by", "a", "small", "house", "today"]
    lines = [" ".join(rng.choices(words, k=7)) for _ in range(300)]
    for name, part in {"train": lines[20:], "test": lines[:20]}.items():
        (tmp_path / f"{name}.en").write_text("".join(f"{line}\n" for line in part))
        (tmp_path / f"{name}.xx").write_text("".join(f"{line[::-1]}\n" for line in part))
    variables = os.environ | {"NMT_PYTHON": sys.executable, "NMT_BENCH_DIR": str(tmp_path / "bench")}
    return lambda arguments, **more: subprocess.run(
        [RUN, *arguments.split()], cwd=tmp_path, env=variables | more, capture_output=True, text=True, check=False
    )


def test_work_files_are_kept_and_never_overwritten(bench, tmp_path):
    arguments = "evaluate --text test.en --lines 20 --cases bleu --keep kept"
    done = bench(arguments)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "kept/reference").read_text() == (tmp_path / "test.en").read_text()
    again = bench(arguments)
    assert again.returncode == 2
    assert "name a new folder" in again.stderr


def test_a_race_needs_no_validation_set_and_leaves_no_files(bench, tmp_path):
    corpora = {name: {"source": f"{name}.en", "target": f"{name}.xx"} for name in ("train", "test")}
    config = {"run_dir": "run", "data": {"source_lang": "en", "target_lang": "xx", **corpora}}
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    (tmp_path / "recipes.yaml").write_text("nmt: {brief: [train.max_steps=2]}")
    done = bench("race --config config.yaml --recipes recipes.yaml --json race.json")
    assert done.returncode == 0, done.stderr
    result = json.loads((tmp_path / "race.json").read_text())
    assert [(each["name"], each["reached"]) for each in result["entrants"]] == [("brief", False)]
    assert result["nmt_ratio"] is None
    assert not any((tmp_path / "bench").iterdir())


def test_the_server_is_measured_and_stopped(bench, tmp_path):
    save_toy(tmp_path / "toy", toy_transformer())
    brief = "--parts many --peers --no-compile --beam 1 --clients 2 --seconds 0.3 --repeats 1"
    done = bench(f"serve --model toy --source test.en --json serve.json {brief}", CXX="none")
    assert done.returncode == 0, done.stderr
    assert json.loads((tmp_path / "serve.json").read_text())["many"]["nmt"]["sentences_per_second"]["median"] > 0
    assert "stopped by signal 15" in done.stderr
