"""The learning rate, and when to validate and to stop. The rate warms up, holds, and falls to zero with the budget."""

import math

from nmt.config.schema import TrainConfig
from nmt.training.progress import Progress

DECAY = 0.6  # the last part of the budget, over which the rate falls
COOLDOWN = 0.2  # steps to anneal in once patience has run out, as a share of the steps before
VALIDATIONS, LONGEST_INTERVAL, VALIDATION_SHARE = 10, 3600, 0.03  # under a time budget
EXIT_SECONDS = 1.5
TEST_SHARE = 0.5  # of a time budget, at most: judged by a small validation set, a large test set seems far too slow


def budget_of(settings: TrainConfig) -> list[float | None]:
    return [settings.max_time, settings.max_steps, settings.max_epochs]


class Schedule:
    def __init__(self, settings: TrainConfig, progress: Progress, closing_cost: float = 0) -> None:
        """`closing_cost` is what tuning the search and scoring the test set take, in validations."""
        self.settings, self.progress, self.closing_cost = settings, progress, closing_cost

    def _budget_spent(self) -> float:
        """From 0 to 1, for the budget that is nearest its end."""
        progress, settings = self.progress, self.settings
        spent = [progress.step / (settings.max_steps or math.inf), progress.epochs / (settings.max_epochs or math.inf)]
        if settings.max_time and progress.step:
            # What follows the last step has to fit too.
            test = min(progress.validation_seconds * self.closing_cost, TEST_SHARE * settings.max_time)
            closing = progress.validation_seconds + test + progress.seconds / progress.step
            spent.append(progress.elapsed / max(1e-9, settings.max_time - closing - EXIT_SECONDS))
        return max(spent)

    def _cooldown_spent(self) -> float:
        start = self.progress.cooldown_start
        return 0 if start is None else (self.progress.step - start) / math.ceil(COOLDOWN * start)

    def spent(self) -> float:
        return min(1, max(self._budget_spent(), self._cooldown_spent()))

    def factor(self) -> float:
        """The share of the peak learning rate for the next step."""
        warmup = (self.progress.step - self.progress.warmup_start + 1) / (self.settings.warmup_steps or 1)
        return min(1, warmup) * min(1, (1 - self._budget_spent()) / DECAY) * (1 - self._cooldown_spent())

    def validation_due(self) -> bool:
        progress, settings = self.progress, self.settings
        if progress.step == progress.validated_step:
            return False
        if settings.valid_every:
            return progress.step % settings.valid_every == 0
        interval = min((settings.max_time or math.inf) / VALIDATIONS, LONGEST_INTERVAL)
        since = progress.elapsed - progress.validated_elapsed
        return since >= max(interval, progress.validation_seconds / VALIDATION_SHARE)

    def has_more_budget(self) -> bool:
        """Whether the budget was raised since the checkpoint, and the run has not reached the new one."""
        limits = zip(budget_of(self.settings), self.progress.budget, strict=False)
        return any((new or math.inf) > (old or math.inf) for new, old in limits) and self._budget_spent() < 1

    def adopt_budget(self) -> None:
        """Under a larger budget the rate warms up again, to where a run with that budget would be, and anneals anew."""
        progress = self.progress
        if self.has_more_budget():
            progress.warmup_start, progress.cooldown_start = progress.step, None
            progress.stale_validations, progress.finished = 0, False
        progress.budget = budget_of(self.settings)
