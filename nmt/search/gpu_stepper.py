"""Runs the steps of search on a GPU, as CUDA graphs. Otherwise the GPU would wait for Python to launch its kernels.

A graph has fixed shapes and addresses. So all sizes are rounded up, and one KV cache serves batch after batch.
No whole search has run on a GPU yet, so it is used only after `Translator.compile`.
"""

from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from nmt.kernels.cache import has_triton
from nmt.kernels.compiler import Function
from nmt.model.batch import send
from nmt.model.masks import padding_mask
from nmt.model.transformer import Transformer
from nmt.runtime.replay import Replayed
from nmt.search.graphs import read_token
from nmt.search.stepper import encode_sources

LEAST_HYPOTHESES, LEAST_WIDTH = 64, 64  # a smaller step would be no faster
MOST_REPLAYED = 4096  # hypotheses. A larger step takes the GPU longer than Python needs to launch it


def _rounded_up(size: int, least: int, factor: int = 2) -> int:
    """Multiply `least` by `factor` until it reaches `size`."""
    return least if size <= least else _rounded_up(size, least * factor, factor)


def _step(model: Transformer, tables: list[Tensor], triton: bool, *inputs: Tensor) -> Tensor:
    """Read one token of each hypothesis. Its `rows` go on beyond `position`, so a mask hides the rest."""
    token, position, rows, source_rows, source_mask = inputs
    mask = padding_mask(position + 1, rows.shape[1], model.dtype)
    return read_token(model, token, position, (rows, mask, tables), (source_rows, source_mask, tables), triton)


class Workspace:
    """Holds a table of keys and values for each decoder layer, and the graphs that use these tables.

    The tables start with the source's rows, and the target's follow. They serve one batch at a time.
    """

    def __init__(self, model: Transformer) -> None:
        self.model, shape = model, (0, 2, model.arch.heads, model.arch.d_head)
        tables = [model.embedding.new_empty(shape) for _ in model.decoder]
        self.triton = tables[0].is_cuda and has_triton(tables[0])
        self._use(tables)

    def _use(self, tables: list[Tensor]) -> None:
        self.tables, self.step = tables, partial(_step, self.model, tables, self.triton)
        self.replayed = Replayed(self.step) if tables[0].is_cuda else self.step  # a CPU can rehearse all the rest

    def reserve(self, rows: int) -> None:
        """Make room for so many rows. Larger tables lie elsewhere, so they need new graphs."""
        if (held := len(self.tables[0])) < rows:
            extra = _rounded_up(rows, LEAST_HYPOTHESES * LEAST_WIDTH) - held
            self._use([F.pad(table, (0, 0, 0, 0, 0, 0, 0, extra)) for table in self.tables])


class ReplayedStepper:
    """Decodes one token a step with the append-only KV cache, in few different shapes."""

    def __init__(self, encode: Function, workspace: Workspace, sources: list[list[int]]) -> None:
        self.workspace, self.position = workspace, 0
        width = _rounded_up(max(map(len, sources)), LEAST_WIDTH)
        self.source, self.mask, tables = encode_sources(encode, workspace.model, sources, width)
        self.used = len(tables[0])
        workspace.reserve(3 * self.used)
        for table, rows in zip(workspace.tables, tables, strict=True):
            table[: self.used] = rows
        self.past = self.source.new_zeros((len(sources), LEAST_WIDTH))  # each hypothesis's rows of the tables

    def __call__(self, sentence: np.ndarray, parent: np.ndarray, token: np.ndarray) -> Tensor:
        count, workspace = len(token), self.workspace
        columns = np.array([sentence, parent, token, self.used + np.arange(count), np.full(count, self.position)])
        self.used += count
        workspace.reserve(self.used)
        if count <= MOST_REPLAYED:  # the last hypothesis is repeated, which only writes the same row again
            columns = columns.take(np.arange(_rounded_up(count, LEAST_HYPOTHESES, 4)), 1, mode="clip")
        sentences, parents, tokens, free, positions = send(torch.from_numpy(columns), self.past.device)
        self.past = self.past[parents]
        if self.position == self.past.shape[1]:
            self.past = self.past.repeat(1, 2)
        self.past[:, self.position :] = free[:, None]
        self.position += 1
        step = workspace.replayed if count <= MOST_REPLAYED else workspace.step
        return step(tokens, positions[:1, None], self.past, self.source[sentences], self.mask[sentences])[:count]
