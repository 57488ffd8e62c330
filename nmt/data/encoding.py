"""Encoding files of lines on every core. `python -m nmt.data.encoding` is one worker."""

import os
import sys
from array import array
from collections.abc import Generator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import cycle
from pathlib import Path
from subprocess import PIPE, Popen

import numpy as np

from nmt.data.encoded import token_type
from nmt.errors import RunError
from nmt.text.tokenizer import EOS, JointTokenizer, Tokenizer
from nmt.text.tokenizer_files import load_tokenizer

MAX_WORDS = 3_000_000  # remembered by all workers together, in about 500 MB
MAX_WORD_BYTES = 32  # a longer one, such as a whole Japanese sentence, seldom recurs
MAX_WORKERS = 16  # more would only take memory, since reading then takes nearly all the time
BYTES_PER_WORKER = 4 << 20  # less text than this does not repay a process's start
LINES = 100  # encoded at once, so that their words stay in the CPU's cache


class WordEncoder(dict[bytes, bytes]):
    """Gives the same ids as `Tokenizer.encode`, but faster, by remembering the packed ids of each word."""

    def __init__(self, tokenizer: JointTokenizer, max_words: int) -> None:
        self.tokenizer, self.max_words = tokenizer, max_words
        self.typecode = np.dtype(token_type(len(tokenizer))).char

    def __missing__(self, word: bytes) -> bytes:
        ids = array(self.typecode, [EOS] if word == b"\n" else self.tokenizer.encode_word(word)).tobytes()
        if len(self) >= self.max_words:
            self.clear()
        if len(word) <= MAX_WORD_BYTES:
            self[word] = ids
        return ids

    def encode(self, lines: list[bytes]) -> bytes:
        """The ids of all lines in a row, with EOS after each."""
        words = (b" \n ".join(lines) + b" \n").split(b" ")
        return b"".join(map(self.__getitem__, words))


def ids_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.ids")


def _encode_lines(tokenizer: Tokenizer, target: bool, lines: list[bytes]) -> bytes:
    """The plain way, for an imported tokenizer, whose pieces may span words."""
    sentences = (tokenizer.encode_targets if target else tokenizer.encode)([line.decode() for line in lines])
    return np.concatenate(sentences).astype(token_type(len(tokenizer))).tobytes()


def _encode_here(folder: Path, paths: Sequence[Path], workers: int) -> Generator[Path, None, None]:
    tokenizer = load_tokenizer(folder)
    words = WordEncoder(tokenizer, MAX_WORDS // workers) if isinstance(tokenizer, JointTokenizer) else None
    for path in paths:
        encode = partial(_encode_lines, tokenizer, path.suffix == ".target") if words is None else words.encode
        lines = path.read_bytes().split(b"\n")
        with ids_path(path).open("wb") as file:
            file.writelines(encode(lines[start : start + LINES]) for start in range(0, len(lines), LINES))
        yield path


def _encode_in_workers(folder: Path, paths: Sequence[Path], count: int) -> Generator[Path, None, None]:
    # Not multiprocessing: a spawned worker runs the user's script again, and a forked one keeps the run's lock after
    # its parent is killed. Ours print a line after each file, so a broken pipe ends them if the parent is gone.
    command = [sys.executable, "-P", "-m", __name__, str(folder), str(count)]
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


def encode_files(folder: Path, paths: Sequence[Path], cores: int) -> Generator[Path, None, None]:
    """Write the ids of each file to its `ids_path`, and yield the files in order as they are done.

    `folder` holds the tokenizer. The files of targets end in `.target`.
    """
    count = min(cores, MAX_WORKERS, sum(path.stat().st_size for path in paths) // BYTES_PER_WORKER)
    return _encode_in_workers(folder, paths, count) if count > 1 else _encode_here(folder, paths, 1)


if __name__ == "__main__":
    for _ in _encode_here(Path(sys.argv[1]), [Path(name) for name in sys.argv[3:]], workers=int(sys.argv[2])):
        print(flush=True)
