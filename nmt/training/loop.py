"""The training loop. Fresh runs, resumed runs and every rank go through it alike."""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace

from nmt.config.schema import TrainConfig
from nmt.data.batch import Batch
from nmt.data.loader import Loader
from nmt.errors import Interrupted, RunError
from nmt.model.storage import ModelInfo, StoredModel, save_model
from nmt.run_dir import RunDir, atomic
from nmt.runtime.ranks import Ranks
from nmt.runtime.signals import StopRequest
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
    average: StoredModel
    parent: ModelInfo | None  # in fine-tuning
    validator: Validator
    schedule: Schedule
    progress: Progress
    monitor: Monitor | None  # on rank 0
    stop: StopRequest
    time_zero: float  # when the run would have started, had it never been stopped
    saved_elapsed: float = 0

    @property
    def model(self) -> StoredModel:
        """What is validated and saved. Before the first step it is the parent, so the best model is never worse."""
        return replace(self.average, info=self.parent) if self.parent and not self.progress.step else self.average

    def train(self) -> None:
        progress, settings, schedule = self.progress, self.settings, self.schedule
        batches = self.loader.batches(progress.epochs)
        self.stop.deferred = True
        self._recover_model()
        self.pause()
        self.saved_elapsed = progress.elapsed
        if self.parent and not progress.validated:
            self.validate()
        while schedule.spent() < 1 and not progress.finished:
            if schedule.validation_due():  # first, because a run may have been stopped while it validated
                self.validate()
                continue
            self.step(batches)
            if progress.step % settings.log_every == 0:
                self.log_loss()
            self.pause()
            overdue = progress.elapsed - self.saved_elapsed >= settings.save_interval
            if overdue or progress.step % settings.save_every == 0:
                self.save()
        if progress.logged_step < progress.step:
            self.log_loss()
        if progress.validated_step < progress.step:
            self.validate()

    def step(self, batches: Iterator[tuple[Batch, float]]) -> None:
        progress, started = self.progress, time.monotonic()
        progress.lr = self.learner.recipe.lr * self.schedule.factor()
        batch, progress.epochs = next(batches)
        progress.step += 1
        progress.target_tokens += batch.target_tokens
        self.learner.update(batch, progress.step, progress.lr)
        if progress.step % self.settings.log_every == 0:
            self._check_gradients()  # which waits for a GPU to catch up, so that its time counts
        progress.seconds += time.monotonic() - started
        if self.monitor:
            self.monitor.stepped(self.schedule.spent())

    def log_loss(self) -> None:
        loss, self.progress.logged_step = self.learner.mean_loss(), self.progress.step
        if self.monitor:
            self.monitor.trained(loss, self.schedule.spent())

    def pause(self) -> None:
        """Give all ranks the same clocks, so that they take the same decisions. If any was signalled, all stop."""
        progress, now = self.progress, time.monotonic() - self.time_zero
        progress.elapsed, progress.seconds, signal = self.ranks.largest(now, progress.seconds, self.stop.signal)
        if signal:
            self.save()
            raise Interrupted(int(signal))

    def validate(self) -> None:
        progress, started = self.progress, self.progress.elapsed
        self._check_gradients()
        result = self.validator.validate(self.model, self.pause)
        if not math.isfinite(result.loss):
            raise self._diverged()
        best = (result.bleu, -result.loss) > (progress.best_bleu, -progress.best_loss)
        lowest = progress.lowest_loss is None or result.loss < progress.lowest_loss
        if best:
            progress.best_step, progress.best_bleu, progress.best_loss = progress.step, result.bleu, result.loss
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
        if best:
            self._save_model()  # after the checkpoint, from which a model that was cut short can be written again
        self.pause()
        progress.validation_seconds = progress.elapsed - started

    def save(self) -> None:
        self._check_gradients()  # a run that has diverged keeps its last sound checkpoint
        self.saved_elapsed = self.progress.elapsed
        if self.monitor:
            self.monitor.flush()
            save_checkpoint(self.run, self.progress, self.learner.state(), self.settings.keep_checkpoints)
        self.ranks.wait_for_all()  # once one rank has exited, launchers kill the rest

    def _save_model(self) -> None:
        if self.ranks.leads:
            with nullcontext(self.run.model) if self.run.model.exists() else atomic(self.run.model) as folder:
                save_model(self.model, folder)

    def _recover_model(self) -> None:
        progress, (missing,) = self.progress, self.ranks.largest(not self.run.model.exists())
        if missing and progress.validated and progress.best_step < progress.step:
            log.warning("%s is gone, so the weights of step %d take its place", self.run.model, progress.step)
            progress.best_step, progress.best_bleu = progress.step, -1
        if progress.validated and progress.best_step == progress.step:
            self._save_model()

    def _check_gradients(self) -> None:
        if self.learner.skipped_in_a_row.item() >= LONGEST_STREAK:
            raise self._diverged()

    def _diverged(self) -> RunError:
        kept = f"The best model, of step {self.progress.best_step}, is kept. " if self.progress.validated else ""
        return RunError(
            f"training diverged: the gradients are not finite at step {self.progress.step}. {kept}"
            "Lower `train.lr`, raise `train.warmup_steps`, or set `train.precision` to bf16 or fp32"
        )
