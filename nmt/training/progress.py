"""How far a run has come. With the learner's tensors, this is all that resuming needs."""

from dataclasses import dataclass, field


@dataclass
class Progress:
    step: int = 0
    epochs: float = 0  # the loader's position
    target_tokens: int = 0
    seconds: float = 0  # in training steps
    elapsed: float = 0  # in all commands so far, whatever they were doing
    budget: list[float | None] = field(default_factory=list)  # seconds, steps and epochs
    lr: float = 0  # of the last step
    logged_step: int = 0
    warmup_start: int = 0
    cooldown_start: int | None = None  # the step at which patience ran out
    validated_step: int = 0
    validated_elapsed: float = 0
    validation_seconds: float = 0  # what the last one took, with its saving
    best_step: int = 0
    best_bleu: float = -1
    best_loss: float = 0  # of the model with the best BLEU
    lowest_loss: float | None = None
    stale_validations: int = 0
    metrics_bytes: int = 0  # records past this belong to steps that were lost
    finished: bool = False
    test_scores: str = ""

    @property
    def validated(self) -> bool:
        return self.lowest_loss is not None
