"""The training loop. Fresh runs, resumed runs and every rank go through it alike."""

import logging
import math
import time
from dataclasses import dataclass, field

from nmt.config.schema import TrainConfig
from nmt.data.loader import Loader, Position
from nmt.errors import Interrupted, RunError
from nmt.model.storage import save_model
from nmt.run_dir import RunDir
from nmt.runtime.ranks import Ranks
from nmt.training.checkpoints import save_checkpoint
from nmt.training.monitor import Monitor
from nmt.training.progress import Progress
from nmt.training.schedule import Schedule
from nmt.training.step import Learner
from nmt.training.validation import Validator

log = logging.getLogger(__name__)

LONGEST_STREAK = 20  # of skipped steps


@dataclass
class Trainer:
    settings: TrainConfig
    run: RunDir
    ranks: Ranks
    loader: Loader
    learner: Learner
    validator: Validator
    schedule: Schedule
    progress: Progress
    monitor: Monitor | None  # on rank 0
    time_zero: float  # when the run would have started, had it never been stopped
    signals: list[int] = field(default_factory=list)
    saved_elapsed: float = 0

    def train(self) -> None:
        progress, schedule = self.progress, self.schedule
        batches = self.loader.batches(Position(progress.pool, progress.batch))
        self.saved_elapsed = progress.elapsed
        while schedule.spent() < 1:
            if schedule.validation_due():  # first, because a run may have been stopped while it validated
                self.validate()
                continue
            started = time.monotonic()
            batch, (progress.pool, progress.batch), epochs = next(batches)
            lr = self.learner.recipe.lr * schedule.factor()
            self.learner.update(batch, progress.step + 1, lr)
            progress.step, progress.epochs = progress.step + 1, epochs
            progress.target_tokens += batch.target_tokens
            self.finish_step(lr, started)
            overdue = progress.elapsed - self.saved_elapsed >= self.settings.save_interval
            if overdue or progress.step % self.settings.save_every == 0:
                self.save()
        if progress.validated_step < progress.step:
            self.validate()

    def _agree(self) -> int:
        """Give all ranks the same clocks and signal, so that they all take the same decisions."""
        progress, now = self.progress, time.monotonic() - self.time_zero
        progress.elapsed, progress.seconds, signal = self.ranks.largest(now, progress.seconds, max([0, *self.signals]))
        return int(signal)

    def _stop_on(self, signal: int) -> None:
        if signal:
            self.save()
            raise Interrupted(signal)

    def pause(self) -> None:
        self._stop_on(self._agree())

    def finish_step(self, lr: float, started: float) -> None:
        logs = self.progress.step % self.settings.log_every == 0
        if logs:
            self.learner.skipped_in_a_row.item()  # a GPU runs behind us: let it catch up, so that its time counts
        self.progress.seconds += time.monotonic() - started
        signal, spent = self._agree(), self.schedule.spent()
        if self.monitor:
            self.monitor.stepped(spent)
        if logs or spent == 1:
            loss = self.learner.mean_loss()
            if self.monitor:
                self.monitor.trained(loss, lr, spent)
            if self.learner.skipped_in_a_row >= LONGEST_STREAK:
                raise self._diverged()
        self._stop_on(signal)

    def _diverged(self) -> RunError:
        kept = f"The best model, of step {self.progress.best_step}, is kept. " if self.progress.best_step else ""
        return RunError(
            f"training diverged: the gradients are not finite at step {self.progress.step}. {kept}"
            "Lower `train.lr`, raise `train.warmup_steps`, or set `train.precision` to bf16 or fp32"
        )

    def validate(self) -> None:
        progress, started = self.progress, self.progress.elapsed
        result = self.validator.validate(self.pause)
        if not math.isfinite(result.loss):
            raise self._diverged()
        best = (result.bleu, -result.loss) > (progress.best_bleu, -progress.best_loss)
        lowest = progress.lowest_loss is None or result.loss < progress.lowest_loss
        if best:
            progress.best_step, progress.best_bleu, progress.best_loss = progress.step, result.bleu, result.loss
            if self.ranks.leads:
                save_model(self.validator.model, self.run.model)
        if lowest:
            progress.lowest_loss = result.loss
        progress.stale_validations = 0 if best or lowest else progress.stale_validations + 1
        if self.monitor:
            self.monitor.validated(result, self.validator.pairs)
        if progress.stale_validations >= self.settings.patience and progress.cooldown_start is None:
            log.info("No gain in %d validations: annealing, then stopping early", progress.stale_validations)
            progress.cooldown_start = progress.step
        progress.validated_step, progress.validated_elapsed = progress.step, progress.elapsed
        self.save()
        self.pause()
        progress.validation_seconds = progress.elapsed - started

    def save(self) -> None:
        self.learner.share_window()
        self.saved_elapsed = self.progress.elapsed
        if self.monitor:
            self.progress.metrics_bytes = self.monitor.flush()
            save_checkpoint(self.run.checkpoints, self.progress, self.learner.state(), self.settings.keep_checkpoints)
