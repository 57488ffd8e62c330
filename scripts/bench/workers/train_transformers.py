"""Transformers at its fastest: pure bf16, fused AdamW, no clipping, and length-sorted batches made beforehand."""

import random
import time
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import torch
from jobs import Job, serve
from marian import DTYPES, EOS, PAD, marian, padded

IGNORED = -100  # the label of padding


def batches(job: Job) -> list[tuple[torch.Tensor, torch.Tensor, int]]:
    """Sources, labels and the number of real labels, for each step."""
    sources, targets = (Path(path).read_text().splitlines() for path in job["corpus"])
    groups, tokens = [[]], 0
    for source, target in sorted(zip(sources, targets, strict=True), key=lambda p: (p[1].count(" "), p[0].count(" "))):
        if tokens >= job["batch_tokens"]:
            groups, tokens = [*groups, []], 0
        groups[-1].append((source, target))
        tokens += target.count(" ") + 2
    random.Random(job["seed"]).shuffle(groups)
    made = []
    for group in islice(cycle(groups), job["steps"]):
        source, target = ([[*map(int, line.split()), EOS] for line in side] for side in zip(*group, strict=True))
        made.append((padded(source, job["device"]), padded(target, job["device"], IGNORED), sum(map(len, target))))
    return made


def train(job: Job) -> dict[str, Any]:
    torch.manual_seed(job["seed"])
    mixed = job["precision"] == "fp16"  # too narrow for the weights themselves
    model = marian(job["architecture"]).to(job["device"], DTYPES["fp32" if mixed else job["precision"]]).train()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)
    log, tokens = [], 0
    for step, (source, labels, real) in enumerate(batches(job), 1):
        with torch.autocast(job["device"], torch.float16, enabled=mixed):
            loss = model(source, attention_mask=source != PAD, labels=labels, use_cache=False).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        if step in (job["warm_up"], job["steps"]):
            loss.item()  # waits for a GPU
        tokens += real
        log.append((step, time.perf_counter(), tokens))
    return {"log": log}


if __name__ == "__main__":
    serve(train)
