"""Performs one update: the gradient, clipping, the optimizers and the EMA of the weights. It never waits for a GPU."""

import copy
import math

import torch
from torch import Tensor

from nmt.kernels.private import foreach_lerp_, foreach_mul_, foreach_norm
from nmt.model.batch import Batch
from nmt.model.fast import choose_forms
from nmt.model.transformer import Transformer
from nmt.runtime.device import Hardware
from nmt.training.gradients import Gradients, Objective
from nmt.training.optimizer import build_optimizers
from nmt.training.recipe import Recipe
from nmt.training.sampled_softmax import ColumnSampler

EMA_RATE = 8  # the EMA moves by EMA_RATE / step, so it covers about the last eighth of the run
# Small gradients vanish in fp16, so the loss is scaled up. The scale halves on overflow and grows back slowly.
LOSS_SCALE, LOSS_SCALE_GROWTH = 2.0**14, 2 ** (1 / 2000)
MIN_LOSS_SCALE = 2  # so that a scale of 1 always means another precision


class TrainStep:
    """Updates a model's weights, one batch at a time, and keeps their exponential moving average (EMA)."""

    def __init__(
        self, model: Transformer, recipe: Recipe, hardware: Hardware, sampler: ColumnSampler | None = None
    ) -> None:
        self.recipe, self.ranks, self.sampler = recipe, hardware.ranks, sampler
        self.ema = copy.deepcopy(model.to(hardware.device)).eval().requires_grad_(False)
        self.model = choose_forms(model, hardware.precision)
        self.weights: list[Tensor] = list(model.parameters())
        self.ema_weights: list[Tensor] = list(self.ema.parameters())
        self.optimizers = build_optimizers(model, recipe.optimizer, recipe.weight_decay)
        self.objective = Objective(model, recipe.label_smoothing, recipe.consistency)
        self.gradients = Gradients(self.objective, recipe.micro_batch_tokens, self.ranks)
        self.loss_scale = model.embedding.new_ones(())
        self.skipped_in_a_row = model.embedding.new_zeros(())
        self.window = model.embedding.new_zeros(2)  # the sum of the steps' losses since the last log, and their count
        self.adopt_precision()

    def adopt_precision(self) -> None:
        """Reset the loss scale for this precision. Only an fp16 run that resumes in fp16 keeps its scale."""
        scaled = self.loss_scale.where(self.loss_scale >= MIN_LOSS_SCALE, LOSS_SCALE)
        self.loss_scale.fill_(scaled if self.model.dtype == torch.float16 else 1)

    def update(self, batch: Batch, step: int, lr: float, sampled: bool = False) -> int:
        """Take one step with this rank's share of a batch, and return the target tokens of the whole batch.

        If the gradients are not finite, the weights stay as they are. `sampled` asks for the sampled softmax.
        """
        self._seed(step)
        tokens = int(self.ranks.all_reduce_sum(batch.target.lengths.sum()))  # on the CPUs
        self.objective.columns = self.sampler.draw(batch.target.tokens, step) if sampled and self.sampler else None
        loss = self.gradients.compute(batch, self.loss_scale / tokens) / tokens
        with torch.no_grad():
            finite = self._clip()
            for optimizer in self.optimizers:
                optimizer.step(lr, skip=(~finite).float())
            foreach_lerp_(self.ema_weights, self.weights, min(1, EMA_RATE / step))
            self.skipped_in_a_row.add_(1).mul_(~finite)
            self.window += torch.stack([loss.where(finite, 0), finite])
            if self.model.dtype == torch.float16:
                self.loss_scale.mul_(torch.where(finite, LOSS_SCALE_GROWTH, 0.5)).clamp_(min=MIN_LOSS_SCALE)
        return tokens

    def _seed(self, step: int) -> None:
        """Seed dropout from the step, so that a checkpoint needs no random state, on any number of ranks."""
        seed = hash((self.recipe.seed, step, self.ranks.rank))  # hashes of integers are the same in every process
        torch.default_generator.manual_seed(seed)
        if self.model.embedding.is_cuda:
            torch.cuda.manual_seed(seed)

    def _clip(self) -> Tensor:
        """Unscale and clip the gradients, and tell whether they are finite."""
        grads = [weight.grad for weight in self.weights if weight.grad is not None]
        norm = torch.stack(foreach_norm(grads)).norm() / self.loss_scale
        foreach_mul_(grads, (self.recipe.clip_norm / norm).clamp_max(1) / self.loss_scale)
        return norm.isfinite()

    def mean_loss(self) -> float:
        """Return the mean loss per target token since the last call."""
        losses, steps = self.window.tolist()
        self.window.zero_()
        return losses / steps if steps else math.nan

    def tensors(self) -> dict[str, Tensor]:
        """Return every tensor that changes in training, by name. Resuming copies the checkpoint into them."""
        state = {"loss_scale": self.loss_scale, "skipped_in_a_row": self.skipped_in_a_row, "window": self.window}
        state |= self.model.state_dict(prefix="model.") | self.ema.state_dict(prefix="average.")
        for number, optimizer in enumerate(self.optimizers):
            state |= {f"optimizer.{number}.{index}": tensor for index, tensor in enumerate(optimizer.state)}
        return state
