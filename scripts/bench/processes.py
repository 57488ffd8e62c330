"""Running a tool in a process of its own, and watching its output, time and memory from outside."""

import json
import os
import re
import shlex
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from threading import Thread
from typing import Any

HERE = Path(__file__).resolve().parent
# glibc gives large blocks back to the kernel at each free, which slows the peers. nmt has to see to this itself.
ALLOCATOR = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(16 << 30), "MALLOC_TOP_PAD_": str(256 << 20)}


@dataclass(frozen=True)
class Finished:
    lines: list[tuple[float, str]]  # of both streams, each with the seconds after the start at which it came
    seconds: float
    peak_mb: float  # resident

    def matches(self, pattern: str) -> list[tuple[float, re.Match[str]]]:
        found = [(at, match) for at, line in self.lines if (match := re.search(pattern, line))]
        return found or sys.exit(f"no line of the output matches {pattern!r}:\n{self.tail()}")

    def when(self, pattern: str) -> float:
        return self.matches(pattern)[0][0]

    def tail(self) -> str:
        return "".join(line for _, line in self.lines[-30:])


def shared_mb(pid: int) -> float:
    """Return the memory of a process and its workers, in which a page that they share counts once."""
    try:
        own = int(re.findall(r"^Pss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.MULTILINE)[0])
        children = " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")).split()
    except (OSError, IndexError):  # it has just ended
        return 0
    return own * 1024 / 1e6 + sum(shared_mb(int(child)) for child in children)


def _watch_memory(pid: int, samples: list[float]) -> None:
    while size := shared_mb(pid):
        samples.append(size)
        time.sleep(0.5)


def run(
    *command: object, tuned: bool = False, folder: Path | None = None, with_workers: bool = False, **settings: str
) -> Finished:
    """A child's peak memory starts at its parent's, so the benchmarks themselves never import torch."""
    arguments = [str(word) for word in command]
    variables = {name: value for name, value in os.environ.items() if name not in ALLOCATOR} | settings
    samples: list[float] = []
    start = time.perf_counter()
    with subprocess.Popen(
        arguments,
        cwd=folder,
        env=variables | (ALLOCATOR if tuned else {}),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    ) as process:
        if with_workers:
            Thread(target=_watch_memory, args=(process.pid, samples), daemon=True).start()
        lines = [(time.perf_counter() - start, line) for line in process.stdout]
        _, status, usage = os.wait4(process.pid, 0)
    finished = Finished(lines, time.perf_counter() - start, max([usage.ru_maxrss * 1024 / 1e6, *samples]))
    if status:
        sys.exit(f"{finished.tail()}\nfailed with status {os.waitstatus_to_exitcode(status)}: {shlex.join(arguments)}")
    return finished


def nmt(*arguments: object, **options: Any) -> Finished:
    return run(sys.executable, "-m", "nmt", *arguments, **options)


def worker(python: object, name: str, job: dict[str, Any], folder: Path, **options: Any) -> dict[str, Any]:
    """Give a job to a script of `workers`, and return its answer with its peak memory."""
    question, answer = folder / "job.json", folder / "answer.json"
    question.write_text(json.dumps(job, default=str))
    finished = run(python, HERE / "workers" / f"{name}.py", question, answer, **options)
    return json.loads(answer.read_text()) | {"peak_mb": finished.peak_mb}
