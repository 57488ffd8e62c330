"""What the workers share. They run in the peers' environments, so this needs the standard library alone."""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

Job = dict[str, Any]
Translate = Callable[[list[str], int | None], list[str]]  # of lines and a batch size


def serve(work: Callable[[Job], dict[str, Any]]) -> None:
    """Read the job from the file that is the first argument, and write the answer to the second."""
    question, answer = map(Path, sys.argv[1:])
    answer.write_text(json.dumps(work(json.loads(question.read_text()))))


def time_translation(job: Job, translate: Translate) -> dict[str, Any]:
    """Warm up, then either compare the job's batch sizes, or time its lines together and some of them alone."""

    def timed(lines: list[str], batch_size: int | None) -> tuple[list[str], float]:
        start = time.perf_counter()
        return translate(lines, batch_size), time.perf_counter() - start

    size = job.get("batch_size") or job.get("batch_sizes", [None])[0]
    warm_up = translate(job["warm_up"], size)
    if "batch_sizes" in job:
        trials = (timed(job["lines"], size) for size in job["batch_sizes"])
        return {"rates": [len(output) / seconds for output, seconds in trials]}
    output, seconds = timed(job["lines"], size)
    latencies = [timed([line], size)[1] for line in job["alone"]]
    return {"sentences_per_second": len(output) / seconds, "output": warm_up + output, "latencies": latencies}
