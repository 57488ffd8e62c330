"""The pairs that cleaning kept, those held out included, as a TSV file in the order of the corpus."""

from contextlib import nullcontext
from itertools import chain, compress
from pathlib import Path

import numpy as np
from xopen import xopen

from nmt.config.schema import Config
from nmt.data.manifest import input_files
from nmt.errors import UserError
from nmt.run_dir import RunDir, atomic
from nmt.text.corpus import read_pairs
from nmt.text.output import is_stream


def check_dump(path: Path, config: Config, config_file: Path) -> None:
    """Refuse a place that cannot be written or must not be, before any work is done."""
    run = RunDir(config.run_dir)
    if path.exists() and any(map(path.samefile, [config_file, *input_files(config.data)])):
        raise UserError(f"--dump {path} is one of the input files; name another")
    owned = (run.data, run.model, run.checkpoints, run.config, run.metrics, run.log)
    if any(path.resolve().is_relative_to(own.resolve()) for own in owned):
        raise UserError(f"--dump {path} belongs to the run; name another file")
    if path.is_dir() or not path.parent.is_dir():
        raise UserError(f"--dump {path}: name a file in a folder that exists")


def write_dump(path: Path, config: Config) -> None:
    """The run must be prepared. Normalised text holds no tab or line break, so nothing is quoted."""
    data = config.data
    kept = np.unpackbits(np.load(RunDir(config.run_dir).data / "kept.npy"))
    corpora = [read_pairs(corpus.under(data.root), data.source_lang, data.target_lang) for corpus in data.train]
    rows = (f"{pair.source}\t{pair.target}\n".encode() for pair in compress(chain.from_iterable(corpora), kept.data))
    place = nullcontext(path) if is_stream(path) else atomic(path.resolve())
    try:
        with place as draft, xopen(str(draft), "ab", threads=0) as file:
            file.writelines(rows)
    except PermissionError as error:
        raise UserError(f"--dump {path}: cannot write there: {error.strerror}; name another file") from None
