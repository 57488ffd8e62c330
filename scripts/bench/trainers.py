"""One short training run of each tool, reduced to the same figures."""

import argparse
import json
import math
import shutil
from dataclasses import dataclass, field
from hashlib import sha256
from itertools import islice
from pathlib import Path
from typing import Any, Self

from corpora import text_pairs, write_pairs
from eole_cli import Eole
from peers import BENCH_DIR
from processes import Finished, nmt, worker
from workload import Workload

from nmt.config.load import load_config
from nmt.config.schema import PRESETS
from nmt.run_dir import RunDir

DROPOUT = 0.1  # as in eole.yaml


def _steady(log: list[tuple[int, float, int]], warm_up: int, peak_mb: float) -> dict[str, float]:
    """From records of the step, the wall time at its end, and the real target tokens so far."""
    start = next(record for record in log if record[0] == warm_up)
    steps, seconds, tokens = (last - first for first, last in zip(start, log[-1], strict=True))
    return {"tokens_per_second": tokens / seconds, "tokens_per_update": tokens / steps, "peak_mb": peak_mb}


@dataclass(frozen=True)
class NmtRuns:
    """Runs of the real command, in a run directory that keeps its prepared data between benchmarks."""

    args: argparse.Namespace
    run: RunDir
    settings: list[str]
    chosen: dict[str, Any] = field(default_factory=dict)  # the recipe's `train` settings

    @classmethod
    def set_up(cls, args: argparse.Namespace, folder: Path) -> Self:
        config = load_config(args.config, args.set)
        data, corpus = config.data, config.model_dump_json(include={"data", "tokenizer"})
        run = RunDir(BENCH_DIR / "runs" / sha256(corpus.encode()).hexdigest()[:12])
        write_pairs(folder / "valid", islice(text_pairs(data, *(data.valid or data.train[:1])), args.valid_lines))
        settings = {
            "run_dir": run.path,
            "device": "cuda:0" if args.device == "cuda" else "cpu",
            "data.valid": json.dumps({side: str(folder / f"valid.{side}") for side in ("source", "target")}),
            "data.test": "",
            **{f"model.{key}": size for key, size in PRESETS[args.preset].items()},
            "model.dropout": DROPOUT,
            "train.batch_tokens": args.batch_tokens,
            "train.consistency": 0,  # the same work for each token as the peers do
            "train.noise": 0,
            "decode.length_penalty": 1,
            "train.max_time": "",
            "train.max_epochs": "",
            "train.valid_every": 10**9,  # at the end only
        }
        return cls(args, run, [*args.set, *(f"{key}={value}" for key, value in settings.items())])

    def _command(self, name: str, *settings: str) -> Finished:
        self.forget_training()
        return nmt(name, "--config", self.args.config, *(f"--set={each}" for each in [*self.settings, *settings]))

    def forget_training(self) -> None:
        for folder in (self.run.model, self.run.checkpoints, self.run.tensorboard):
            shutil.rmtree(folder, ignore_errors=True)

    def prepare(self) -> None:
        self._command("prepare")

    def waits(self) -> dict[str, float]:
        """Two runs of one step, the first from raw text."""
        shutil.rmtree(self.run.data, ignore_errors=True)
        raw, prepared = (self._command("train", "train.max_steps=1", "train.log_every=1") for _ in range(2))
        return {
            "preparing": raw.when("^Data  ") - raw.when("^Learning a vocabulary"),
            "first_step_from_raw_text": raw.when("^step 1,"),
            "first_step_once_prepared": prepared.when("^step 1,"),
            "validation": prepared.when("^Validation at") - prepared.when("^step 1,"),
            "saving": prepared.when("^Finished") - prepared.when("^Validation at"),
        }

    def train(self, *settings: str) -> dict[str, float]:
        warm_up, steps = self.args.warm_up, self.args.steps
        # Logging waits for a GPU, so log as seldom as still marks both ends of the timed steps.
        done = self._command(
            "train", f"train.max_steps={warm_up + steps}", f"train.log_every={math.gcd(warm_up, steps)}", *settings
        )
        records = map(json.loads, self.run.metrics.read_text().splitlines())
        tokens = {record["step"]: record["target_tokens"] for record in records if record["kind"] == "train"}
        log = [(int(step[1]), at, tokens[int(step[1])]) for at, step in done.matches(r"^step (\d+),")]
        return _steady(log, warm_up, done.peak_mb)


def train_eole(eole: Eole, args: argparse.Namespace, workload: Workload, seed: int) -> dict[str, float]:
    training = {
        "train_steps": args.warm_up + args.steps,
        "batch_size": workload.eole_batch_size(args.batch_tokens),
        "bucket_size": len(workload.targets),  # all of it is read before the first step
    }
    done = eole.train(args.preset, {"seed": seed, "report_every": 1, "training": training})
    log, tokens = [], 0
    # `bsz` is source tokens/target tokens/sentences. The tokens are those that are not padding.
    for at, step in done.matches(r"Step +(\d+)/.* bsz: *\d+/ *(\d+)/"):
        tokens += int(step[2])
        log.append((int(step[1]), at, tokens))
    return _steady(log, args.warm_up, done.peak_mb)


def train_transformers(
    python: Path, args: argparse.Namespace, vocab_size: int, precision: str, seed: int, folder: Path
) -> dict[str, float]:
    job: dict[str, Any] = {
        "architecture": PRESETS[args.preset] | {"vocab_size": vocab_size, "dropout": DROPOUT},
        "corpus": [folder / "train.source", folder / "train.target"],
        "batch_tokens": args.batch_tokens,
        "warm_up": args.warm_up,
        "steps": args.warm_up + args.steps,
        "device": args.device,
        "precision": precision,
        "seed": seed,
    }
    answer = worker(python, "train_transformers", job, folder, tuned=True)
    return _steady(answer["log"], args.warm_up, answer["peak_mb"])
