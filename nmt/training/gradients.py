"""The gradient of one batch, whatever the hardware: shared among ranks, and in as many pieces as memory needs."""

import logging
import math
import warnings
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor

from nmt.data.batch import Batch, Rows
from nmt.data.packing import rows_per_batch
from nmt.errors import RunError
from nmt.runtime.ranks import Ranks
from nmt.text.tokenizer import EOS
from nmt.training.loss import Objective

log = logging.getLogger(__name__)


def _is_out_of_memory(error: RuntimeError) -> bool:
    return isinstance(error, torch.OutOfMemoryError) or "can't allocate memory" in str(error)  # CUDA's, or the CPU's


class Gradients:
    def __init__(self, objective: Objective, batch_tokens: int, micro_batch_tokens: int, ranks: Ranks) -> None:
        self.objective: Any = objective
        self.batch_tokens, self.micro_batch_tokens, self.ranks = batch_tokens, micro_batch_tokens, ranks
        self.weights = [weight for weight in objective.parameters() if weight.requires_grad]
        self.device = self.weights[0].device
        self.compiled: Any = None
        self.parallel = self.exchanging = False
        for weight in self.weights:
            weight.grad = torch.zeros_like(weight)  # fixed addresses, for CUDA graphs and for DDP's buckets

    def fit_to_memory(self, widths: tuple[int, int]) -> None:
        """Try the widest rows now, so that the micro-batch shrinks before the first step and not hours later."""
        rows = rows_per_batch(self.batch_tokens, widths[1])
        self.compute(Batch(*(Rows.one_per_row([[EOS]] * rows, width) for width in widths)), 1)

    def join_ranks(self) -> None:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # about `broadcast_buffers`
            self.objective = torch.nn.parallel.DistributedDataParallel(
                self.objective, broadcast_buffers=False, gradient_as_bucket_view=True
            )
        self.parallel = True
        # DDP reorders its buckets after the first pass, which changes how sums round. So that pass is no real step.
        self.compute(Batch(Rows.one_per_row([[EOS]]), Rows.one_per_row([[EOS]])), 1)

    def compile(self, **options: Any) -> None:
        """On a GPU, each of the few shapes is then replayed as a CUDA graph."""
        options = options or {"mode": "reduce-overhead" if self.device.type == "cuda" else "default"}
        self.compiled = torch.compile(lambda batch: self.objective(batch), dynamic=False, **options)

    def _micro_batches(self, batch: Batch) -> list[Batch]:
        widths = batch.source.tokens.shape[1], batch.target.tokens.shape[1]
        rows = math.ceil(max(len(batch), rows_per_batch(self.batch_tokens, widths[1])) / self.ranks.size)
        parts = math.ceil(rows / max(1, self.micro_batch_tokens // max(widths)))
        share = batch[self.ranks.rank :: self.ranks.size]
        pieces = [share[part::parts] for part in range(max(1, min(parts, len(share))))]
        # Compiled code wants one shape a width. A rank with no rows still has to take part.
        least = math.ceil(rows / parts) if self.compiled else 1
        return [piece.padded_to(least) if len(piece) < least else piece for piece in pieces]

    def _accumulate(self, batch: Batch, scale: Tensor | float) -> Tensor:
        torch._foreach_zero_([weight.grad for weight in self.weights if weight.grad is not None])
        pieces, losses = self._micro_batches(batch), []
        for piece in pieces:
            if self.compiled:
                torch.compiler.cudagraph_mark_step_begin()
            with self.objective.no_sync() if self.parallel and piece is not pieces[-1] else nullcontext():
                loss = (self.compiled or self.objective)(piece.to(self.device))
                losses.append(loss.detach().clone())
                # DDP takes the mean over ranks; what we want is the sum, over the real tokens of all of them.
                scaled = loss * scale * (self.ranks.size / batch.target_tokens)
                self.exchanging = self.parallel and piece is pieces[-1]
                scaled.backward()
                self.exchanging = False
        total = torch.stack(losses).sum()
        return self.ranks.total(total) if self.parallel else total

    def compute(self, batch: Batch, scale: Tensor | float) -> Tensor:
        """Set each weight's gradient, times `scale`, and return the summed loss of the batch."""
        while True:
            try:
                return self._accumulate(batch, scale)
            except RuntimeError as error:
                if self.exchanging:  # other ranks hold part of this gradient, so it cannot start again
                    if _is_out_of_memory(error):
                        raise RunError(
                            "out of memory while the ranks exchanged gradients; run the same command again, "
                            f"with `train.micro_batch_tokens` at {self._halved(batch)} if it recurs"
                        ) from None
                    raise
                if _is_out_of_memory(error):
                    self.micro_batch_tokens = self._halved(batch)
                    log.warning("Out of memory: updates are now computed %d tokens at a time", self.micro_batch_tokens)
                elif self.compiled and isinstance(error, torch._dynamo.exc.TorchDynamoException):
                    log.warning("Compiling failed, so training goes on without it: %s", str(error).splitlines()[0])
                    self.compiled = None
                else:
                    raise

    def _halved(self, batch: Batch) -> int:
        largest = self._micro_batches(batch)[0]
        if len(largest) == 1:
            raise RunError("out of memory on a single row; lower `data.max_length`, or choose a smaller model")
        return max(largest.source.tokens.numel(), largest.target.tokens.numel()) // 2
