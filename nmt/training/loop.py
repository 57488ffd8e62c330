"""Runs the training loop. Fresh runs, resumed runs, fine-tuning and every rank all use it."""

import logging
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass

from nmt.data.loader import Loader
from nmt.errors import Interrupted, RunError
from nmt.model.batch import Batch
from nmt.runtime.ranks import Clock
from nmt.training.checkpoints import Checkpointer
from nmt.training.monitor import Monitor
from nmt.training.schedule import Schedule
from nmt.training.step import TrainStep
from nmt.training.validation import Validator

log = logging.getLogger(__name__)

MAX_SKIPPED_STEPS = 20  # after this many steps in a row with infinite or NaN gradients, training has diverged


@dataclass
class Trainer:
    """Runs training steps until the budget is spent, and validates and saves between them."""

    loader: Loader
    train_step: TrainStep
    schedule: Schedule
    validator: Validator
    checkpointer: Checkpointer
    monitor: Monitor
    clock: Clock

    def __post_init__(self) -> None:
        self.settings, self.state = self.schedule.settings, self.schedule.state
        self.saved_elapsed = 0.0

    def train(self) -> None:
        """Train from the current state to the end of the budget."""
        state, settings, schedule = self.state, self.settings, self.schedule
        batches = self.loader.batches(state.epochs)
        self.synchronise()
        self.saved_elapsed = state.elapsed
        if settings.init_from and not state.validated:  # so that the best model is never worse than the parent
            self.validate()
        while schedule.spent() < 1 and not state.finished:
            if schedule.validation_due():  # first, because a run may have been stopped while it validated
                self.validate()
                continue
            self.step(batches)
            if state.step % settings.log_every == 0:
                self.log_loss()
            self.synchronise()
            if state.elapsed - self.saved_elapsed >= settings.save_interval or state.step % settings.save_every == 0:
                self.save()
        if state.logged_step < state.step:
            self.log_loss()
        if state.validated_step < state.step:
            self.validate()

    def step(self, batches: Iterator[tuple[Batch, float]]) -> None:
        """Update the weights with the next batch."""
        state, started = self.state, time.monotonic()
        state.lr = self.train_step.recipe.lr * self.schedule.factor()
        sampled = self.schedule.spent() < (self.settings.sampled_softmax or 0)
        batch, state.epochs = next(batches)
        state.step += 1
        state.target_tokens += self.train_step.update(batch, state.step, state.lr, sampled)
        if state.step % self.settings.log_every == 0:
            self._check_divergence()  # this waits for a GPU to catch up, so that its time counts
        state.seconds += time.monotonic() - started
        self.monitor.show_step(self.schedule.spent())

    def log_loss(self) -> None:
        """Record the mean loss of the steps since the last record."""
        self.state.logged_step = self.state.step
        self.monitor.record_training(self.train_step.mean_loss(), self.schedule.spent())

    def synchronise(self) -> None:
        """Give all ranks the same times, so that they take the same decisions. If any got a signal, all stop."""
        self.state.elapsed, self.state.seconds, signal = self.clock.synchronise(self.state.seconds)
        if signal:
            self.save()
            raise Interrupted(signal)

    def validate(self) -> None:
        """Score the EMA of the weights, keep it if it is the best so far, and decide on early stopping."""
        state, started = self.state, self.state.elapsed
        self._check_divergence()
        result = self.validator.validate(self.checkpointer.model, self.synchronise)
        self._check_divergence(result.loss)
        best = state.record_validation(result.scores.bleu, result.scores.chrf, result.loss)
        self.monitor.record_validation(result)
        if state.stale_validations >= self.settings.patience and state.cooldown_start is None:
            log.info("Early stopping: no gain in %d validations; decaying the learning rate", state.stale_validations)
            state.cooldown_start = state.step
        self.save()
        if best:
            self.checkpointer.save_model()  # after the checkpoint, from which a half-written model can be rewritten
        self.synchronise()
        state.validation_seconds = state.elapsed - started

    def save(self) -> None:
        """Write a checkpoint. A run that has diverged keeps its last good one instead."""
        self._check_divergence()
        self.saved_elapsed = self.state.elapsed
        self.monitor.flush()
        self.checkpointer.save()

    def _check_divergence(self, loss: float = 0) -> None:
        """Stop the run if many steps in a row were skipped, or if `loss` is not finite."""
        if self.train_step.skipped_in_a_row.item() >= MAX_SKIPPED_STEPS or not math.isfinite(loss):
            kept = f"The best model, of step {self.state.best_step}, is kept. " if self.state.validated else ""
            raise RunError(
                f"training diverged: the gradients are not finite at step {self.state.step}. {kept}"
                "Lower `train.lr`, raise `train.warmup_steps`, or set `train.precision` to bf16 or fp32"
            )
