"""Encoding files of lines on every core. `python -m nmt.data.encoding` is one worker."""

import os
import sys
from collections.abc import Generator, Sequence
from contextlib import ExitStack
from itertools import accumulate, chain, cycle, pairwise
from pathlib import Path
from subprocess import PIPE, Popen

import numpy as np

from nmt.data.encoded import token_type
from nmt.errors import RunError
from nmt.text.tokenizer import EOS, Tokenizer

MAX_WORDS = 500_000  # remembered by one worker, in about 80 MB
MAX_WORKERS = 8  # with more, reading would still take most of the time, and memory would grow
BYTES_PER_WORKER = 4 << 20  # less text than this does not repay a process's start


class WordEncoder:
    """Gives the same ids as `Tokenizer.encode`, several times faster, by encoding each distinct word once."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer
        self.dtype = np.dtype(token_type(len(tokenizer)))
        self.known: dict[bytes, bytes] = {}

    def encode(self, text: bytes) -> np.ndarray:
        """The ids of all lines in a row, with EOS after each."""
        if not 0 < len(self.known) < MAX_WORDS:
            self.known = {b"\n": np.array(EOS, self.dtype).tobytes()}
        words = (text.replace(b"\n", b" \n ") + b" \n").split(b" ")
        new = list(set(words).difference(self.known))
        ids = self.tokenizer.encode_words(new)
        packed = np.fromiter(chain.from_iterable(ids), self.dtype).tobytes()
        bounds = accumulate((len(word) * self.dtype.itemsize for word in ids), initial=0)
        self.known.update(zip(new, [packed[start:stop] for start, stop in pairwise(bounds)], strict=True))
        return np.frombuffer(b"".join(map(self.known.__getitem__, words)), self.dtype)


def ids_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.ids")


def _encode_here(tokenizer_path: Path, paths: Sequence[Path]) -> Generator[Path, None, None]:
    encoder = WordEncoder(Tokenizer.load(tokenizer_path))
    for path in paths:
        ids_path(path).write_bytes(encoder.encode(path.read_bytes()).data)
        yield path


def _encode_in_workers(tokenizer_path: Path, paths: Sequence[Path], count: int) -> Generator[Path, None, None]:
    # Not multiprocessing: a spawned worker runs the user's script again, and a forked one keeps the run's lock after
    # its parent is killed. Ours print a line after each file, so a broken pipe ends them if the parent is gone.
    command = [sys.executable, "-P", "-m", __name__, str(tokenizer_path)]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
    with ExitStack() as stack:
        workers = []
        for first in range(count):
            share = map(str, paths[first::count])
            workers.append(stack.enter_context(Popen([*command, *share], stdout=PIPE, stderr=PIPE, env=environment)))
            stack.callback(workers[-1].kill)
        for path, worker in zip(paths, cycle(workers)):
            assert worker.stdout
            if not worker.stdout.readline():
                cause = worker.communicate()[1].decode(errors="replace").strip().rpartition("\n")[2]
                raise RunError(f"a worker failed while encoding the corpus: {cause or f'status {worker.returncode}'}")
            yield path


def encode_files(tokenizer_path: Path, paths: Sequence[Path], cores: int) -> Generator[Path, None, None]:
    """Write the ids of each file to its `ids_path`, and yield the files in order as they are done."""
    count = min(cores, MAX_WORKERS, sum(path.stat().st_size for path in paths) // BYTES_PER_WORKER)
    return _encode_in_workers(tokenizer_path, paths, count) if count > 1 else _encode_here(tokenizer_path, paths)


if __name__ == "__main__":
    for _ in _encode_here(Path(sys.argv[1]), [Path(name) for name in sys.argv[2:]]):
        print(flush=True)
