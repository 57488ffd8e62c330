"""Computes the gradient of one batch, with data parallelism over the ranks and gradient accumulation to save memory."""

import logging
import math
import warnings
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn

from nmt.errors import RunError
from nmt.kernels.private import foreach_zero_, is_compiler_error, keep_sizes_apart
from nmt.model.batch import Batch, Rows
from nmt.model.transformer import Transformer
from nmt.runtime.ranks import Ranks
from nmt.runtime.replay import Replayed
from nmt.token_ids import EOS
from nmt.training.sampled_softmax import Columns, sampled_cross_entropy

log = logging.getLogger(__name__)

ROW_COUNT_BITS = 6  # for CUDA graphs, the number of rows is rounded up to so many significant bits


def _is_out_of_memory(error: RuntimeError) -> bool:
    return isinstance(error, torch.OutOfMemoryError) or "can't allocate memory" in str(error)  # CUDA's, or the CPU's


def rounded_up(rows: int) -> int:
    """Round a number of rows up by at most 3%, so that few shapes occur. Torch compiles a single row apart."""
    step = 1 << max(0, rows.bit_length() - ROW_COUNT_BITS)
    return max(2, math.ceil(rows / step) * step)


class Objective(nn.Module):
    """Combines the model and its loss in one module, which DistributedDataParallel (DDP) wraps."""

    def __init__(self, model: Transformer, smoothing: float, consistency: float = 0) -> None:
        super().__init__()
        self.model, self.smoothing, self.consistency = model, smoothing, consistency
        self.columns: Columns | None = None  # if set, the softmax is sampled

    def forward(self, batch: Batch) -> Tensor:
        """Return the summed loss of a batch. The consistency loss runs the model on two copies of it."""
        model = self.model
        states = model(Batch(batch.source.twice(), batch.target.twice()) if self.consistency else batch)
        if self.columns:
            targets = batch.target.tokens
            return sampled_cross_entropy(model, self.columns, states, targets, self.smoothing, self.consistency)
        return model.cross_entropy(
            states, model.embedding, batch.target.tokens, self.smoothing, model.output_bias, self.consistency
        )


class Gradients:
    """Computes the gradient of a batch in micro-batches, and adds it up over the ranks."""

    def __init__(self, objective: Objective, micro_batch_tokens: int, ranks: Ranks) -> None:
        self.objective: Any = objective
        self.model = objective.model
        self.micro_batch_tokens, self.ranks = micro_batch_tokens, ranks
        self.weights = [weight for weight in objective.parameters() if weight.requires_grad]
        self.device = self.weights[0].device
        self.compiled: list[tuple[nn.Module, str]] = []  # the methods that are compiled
        self.replayed: Replayed | None = None
        self.parallel = False  # whether DDP wraps the objective
        self.exchanging = False  # whether the ranks are adding up their gradients right now
        for weight in self.weights:
            weight.grad = torch.zeros_like(weight)  # fixed addresses, for CUDA graphs and for DDP's buckets

    def fit_to_memory(self, widths: tuple[int, int], batch_tokens: int) -> None:
        """Try the widest rows now, so that the micro-batch shrinks before the first step and not hours later."""
        rows = math.ceil(batch_tokens / self.ranks.size / widths[1])
        self.compute(Batch(*(Rows.one_per_row([[EOS]] * rows, width) for width in widths)), scale=1)

    def join_ranks(self) -> None:
        """Wrap the objective in DDP, which adds up the gradients of all ranks."""
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # about `broadcast_buffers`
            self.objective = torch.nn.parallel.DistributedDataParallel(
                self.objective, broadcast_buffers=False, gradient_as_bucket_view=True
            )
        self.parallel = True
        # DDP reorders its buckets after the first pass, which changes how sums round. So use dummy data for it.
        self.compute(Batch(Rows.one_per_row([[EOS]]), Rows.one_per_row([[EOS]])), scale=1)

    def compile(self, **options: Any) -> None:
        """Compile the layers with `torch.compile`, which fuses their small kernels.

        All layers of a kind share one compiled form, for any shape. So this is far quicker than for the whole model.
        """
        keep_sizes_apart()
        self.compiled = [(layer, "forward") for layer in (*self.model.encoder, *self.model.decoder)]
        self.compiled += [(layer.cross_attention, "remember") for layer in self.model.decoder]
        for module, name in self.compiled:
            setattr(module, name, torch.compile(getattr(module, name), dynamic=True, **options))

    def _stop_compiling(self) -> None:
        """Give the layers their own methods back."""
        while self.compiled:
            delattr(*self.compiled.pop())

    def use_cuda_graphs(self) -> None:
        """Run each pass as a CUDA graph from now on, and forget any earlier graphs. This cannot be used with DDP."""
        self.replayed = Replayed(self._pass)

    def _micro_batches(self, batch: Batch) -> list[Batch]:
        """Split this rank's share of a batch into micro-batches. A rank with no rows still takes part."""
        rows, width = max(1, len(batch)), max(batch.source.tokens.shape[1], batch.target.tokens.shape[1])
        parts = math.ceil(rows / max(1, self.micro_batch_tokens // width))
        min_rows = rounded_up(math.ceil(rows / parts)) if self.compiled or self.replayed else 1
        micro_batches = [batch[part::parts] for part in range(parts)]
        return [micro.padded_to(min_rows) if len(micro) < min_rows else micro for micro in micro_batches]

    def _pass(self, scale: Tensor, *tensors: Tensor, exchanges: bool = False) -> Tensor:
        """Run the forward and the backward pass of a micro-batch, which comes as its four tensors. Return its loss."""
        with self.objective.no_sync() if self.parallel and not exchanges else nullcontext():
            loss = self.objective(Batch(Rows(*tensors[:2]), Rows(*tensors[2:])))
            scaled = loss * scale * self.ranks.size  # DDP takes the mean over the ranks, and we want the sum
            self.exchanging = exchanges
            scaled.backward()
            self.exchanging = False
        return loss.detach()

    def _accumulate(self, batch: Batch, scale: Tensor | float) -> Tensor:
        """Add up the gradients of the micro-batches, and return the summed loss of all ranks."""
        foreach_zero_([weight.grad for weight in self.weights if weight.grad is not None])
        micro_batches, losses = self._micro_batches(batch), []
        scale = scale if isinstance(scale, Tensor) else torch.full((), scale, device=self.device)
        for micro in micro_batches:
            sides = (rows.to(self.device) for rows in (micro.source, micro.target))
            tensors = [tensor.contiguous() for rows in sides for tensor in (rows.tokens, rows.lengths)]
            if self.replayed:
                losses.append(self.replayed(scale, *tensors))
            else:
                losses.append(self._pass(scale, *tensors, exchanges=self.parallel and micro is micro_batches[-1]))
        total = torch.stack(losses).sum()
        return self.ranks.all_reduce_sum(total) if self.parallel else total

    def compute(self, batch: Batch, scale: Tensor | float) -> Tensor:
        """Sum the loss over all ranks' shares of a batch. Return it, and set its gradient, multiplied by `scale`.

        If memory runs out, this tries again with smaller micro-batches. If compiling fails, it tries again uncompiled.
        """
        while True:
            try:
                return self._accumulate(batch, scale)
            except RuntimeError as error:
                if self.exchanging:  # other ranks hold part of this gradient, so it cannot start again
                    if _is_out_of_memory(error):
                        raise RunError(
                            "out of memory while the ranks exchanged gradients; run the same command again, "
                            f"with `train.micro_batch_tokens` at {self._halved_micro_batch(batch)} if it recurs"
                        ) from None
                    raise
                if _is_out_of_memory(error):
                    self.micro_batch_tokens = self._halved_micro_batch(batch)
                    log.warning("Out of memory: micro-batches now have %d tokens", self.micro_batch_tokens)
                elif self.compiled and is_compiler_error(error):
                    log.warning("Compiling failed, so training continues without it: %s", str(error).splitlines()[0])
                    self._stop_compiling()
                else:
                    raise
            if self.replayed:  # the old graphs hold memory
                self.use_cuda_graphs()

    def _halved_micro_batch(self, batch: Batch) -> int:
        """Return half the number of tokens in the batch's largest micro-batch."""
        largest = self._micro_batches(batch)[0]
        if len(largest) <= (2 if self.compiled or self.replayed else 1):
            raise RunError("out of memory on a single row; lower `data.max_length`, or choose a smaller model")
        return max(largest.source.tokens.numel(), largest.target.tokens.numel()) // 2
