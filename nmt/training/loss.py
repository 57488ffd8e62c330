"""Cross-entropy with label smoothing (section 5.4), without ever holding the logits of a whole batch."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from nmt.data.batch import Batch
from nmt.model.transformer import Transformer
from nmt.runtime.kernels import add_product, product
from nmt.text.tokenizer import PAD

CPU_CHUNK, GPU_CHUNK = 512, 8192  # tokens whose logits exist at one time


class _CrossEntropy(torch.autograd.Function):
    """Computes the gradients along with the loss, a chunk of tokens at a time, while its logits are in the cache.

    With predicted probabilities p and smoothed targets q, the gradient of the logits is p - q. The uniform part of q
    is the same for every token, so its share of both gradients is added once, after the chunks.
    """

    @staticmethod
    def forward(ctx: Any, states: Tensor, embedding: Tensor, targets: Tensor, smoothing: float) -> Tensor:
        real = (targets != PAD)[:, None]
        states, table = states * real, embedding.to(states.dtype)
        state_grads, table_grad, losses = [], torch.zeros_like(table), []
        parts = math.ceil(len(states) / (CPU_CHUNK if states.is_cpu else GPU_CHUNK))
        for x, target in zip(states.chunk(parts), targets[:, None].chunk(parts), strict=True):
            logits = product(x, table)  # (chunk, vocab_size)
            target_logit = logits.gather(1, target).float()
            p = logits.float() if logits.dtype == torch.float16 else logits  # fp16 would round small p to zero
            torch.softmax(p, 1, out=p)
            p_target = p.gather(1, target).float()
            losses.append(smoothing * target_logit - p_target.clamp_min(1e-37).log())
            if ctx.needs_input_grad[0]:
                p[torch.arange(len(p), device=p.device)[:, None], target] = (p_target - (1 - smoothing)).to(p.dtype)
                error = p.to(x.dtype)
                state_grads.append(product(error, table.T))
                add_product(table_grad, error.T, x.T)
        mean_row, state_sum = embedding.mean(0), states.sum(0, dtype=torch.float32)
        if ctx.needs_input_grad[0]:
            state_grad = (torch.cat(state_grads) - (smoothing * mean_row).to(states.dtype)) * real
            ctx.save_for_backward(state_grad, table_grad.float().sub_(state_sum * (smoothing / len(embedding))))
        return (torch.cat(losses) * real).sum() - smoothing * (state_sum @ mean_row)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        state_grad, table_grad = ctx.saved_tensors
        return state_grad * grad, table_grad * grad, None, None


def cross_entropy(states: Tensor, embedding: Tensor, targets: Tensor, smoothing: float = 0) -> Tensor:
    """The loss of the logits `states @ embedding.T`, summed over the targets that are not padding."""
    return _CrossEntropy.apply(states.flatten(0, -2), embedding, targets.flatten(), smoothing)


class Objective(nn.Module):
    """The model and its loss as one module, which is what is compiled and what ranks keep in step."""

    def __init__(self, model: Transformer, smoothing: float) -> None:
        super().__init__()
        self.model, self.smoothing = model, smoothing

    def forward(self, batch: Batch) -> Tensor:
        return cross_entropy(self.model(batch), self.model.embedding, batch.target.tokens, self.smoothing)
