"""What a run shows while it trains: the log, the progress bar, `metrics.jsonl` and TensorBoard's events."""

import json
import logging
import math
import os
import platform
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any

from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from nmt.data.text_pairs import TextPairs
from nmt.errors import Interrupted
from nmt.run_dir import RunDir, flush_to_disk
from nmt.runtime.launch import command_line
from nmt.training.progress import Progress
from nmt.training.validation import Validation

log = logging.getLogger(__name__)

SAMPLES = 3


class _LogFile(logging.FileHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        """A full disk is reported once, by the next thing that has to be written, and not for each line of the log."""


@contextmanager
def train_log(run: RunDir, hardware: str) -> Iterator[None]:
    """Copy the package's log to `train.log`, starting with what produced the run."""
    logger, handler = logging.getLogger("nmt"), _LogFile(run.log, encoding="utf-8", errors="replace")
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    level = logger.level
    logger.setLevel(min(logger.getEffectiveLevel(), logging.INFO))
    logger.addHandler(handler)
    try:
        versions = ", ".join(f"{name} {version(name)}" for name in ("torch", "sentencepiece", "sacrebleu"))
        log.info("nmt %s, Python %s, %s", version("nmt"), platform.python_version(), versions)
        log.info("Device: %s", hardware)
        log.info("Command: %s", command_line())
        yield
    except (Exception, Interrupted) as error:  # to the file alone: the caller shows it
        handler.handle(logging.makeLogRecord({"msg": f"{type(error).__name__}: {error}"}))
        raise
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        with suppress(OSError):
            handler.close()


class Monitor(ExitStack):
    """Rank 0's alone."""

    def __init__(self, run: RunDir, progress: Progress) -> None:
        super().__init__()
        self.progress = progress
        self.logged = (progress.target_tokens, progress.seconds)
        self.start: tuple[float, float] | None = None
        self.metrics = run.metrics
        self.metrics.touch()
        progress.metrics_bytes = min(progress.metrics_bytes, self.metrics.stat().st_size)
        self._trim()
        self.callback(self._trim)
        # Without `miniters`, tqdm takes the jump at a resumed run's start for its pace, and waits for another like it.
        bar = tqdm(total=1, miniters=0, disable=None, bar_format="{percentage:3.0f}%|{bar}| {desc}")
        self.bar = self.enter_context(bar)
        if not self.bar.disable and any(type(h) is logging.StreamHandler for h in logging.getLogger("nmt").handlers):
            self.enter_context(logging_redirect_tqdm([logging.getLogger("nmt")]))
        self.events, self.loss = None, math.nan
        if find_spec("tensorboard"):
            from torch.utils.tensorboard import SummaryWriter

            self.events = self.enter_context(SummaryWriter(str(run.tensorboard), purge_step=progress.step + 1))

    def _trim(self) -> None:
        """Drop the records of steps that were lost, or half a record that a full disk has left."""
        os.truncate(self.metrics, self.progress.metrics_bytes)

    def _record(self, kind: str, **values: Any) -> None:
        values = {name: value if math.isfinite(value) else None for name, value in values.items()}  # JSON has no NaN
        record = {"kind": kind, "step": self.progress.step, "seconds": round(self.progress.seconds, 4), **values}
        with self.metrics.open("ab") as file:
            written = file.write(json.dumps(record).encode() + b"\n")
        self.progress.metrics_bytes += written
        for name, value in values.items():
            if self.events and value is not None:
                self.events.add_scalar(f"{kind}/{name}", value, self.progress.step)

    def _status(self, spent: float) -> str:
        progress = self.progress
        speed = (progress.target_tokens - self.logged[0]) / max(1e-9, progress.seconds - self.logged[1])
        self.start = self.start or (spent, progress.elapsed)
        pace = (progress.elapsed - self.start[1]) / (spent - self.start[0]) if spent > self.start[0] else None
        left = "?" if pace is None else tqdm.format_interval((1 - spent) * pace)
        return f"step {progress.step}, epoch {progress.epochs:.1f}, {speed:,.0f} tokens/s, {left} left"

    def stepped(self, spent: float) -> None:
        self.bar.set_description_str(self._status(spent) + f", loss {self.loss:.3f}" * math.isfinite(self.loss), False)
        self.bar.update(spent - self.bar.n)

    def trained(self, loss: float, spent: float) -> None:
        lr = self.progress.lr
        self._record("train", target_tokens=self.progress.target_tokens, loss=loss, lr=lr)
        if self.bar.disable:
            log.info("%s, loss %.3f, lr %.2g", self._status(spent), loss, lr)
        self.loss, self.logged = loss, (self.progress.target_tokens, self.progress.seconds)

    def validated(self, result: Validation, pairs: TextPairs) -> None:
        self._record("valid", loss=result.loss, bleu=result.bleu)
        best = " (best so far)" if self.progress.best_step == self.progress.step else ""
        log.info("Validation at step %d: loss %.3f, BLEU %.2f%s", self.progress.step, result.loss, result.bleu, best)
        for index in range(len(pairs.sources))[:: math.ceil(len(pairs.sources) / SAMPLES)]:
            log.info("  %.200s\n    -> %.200s", pairs.sources[index], result.translations[index])

    def flush(self) -> None:
        flush_to_disk(self.metrics)
        if self.events:
            self.events.flush()
