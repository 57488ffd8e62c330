"""Reads the entries of a glossary or a translation memory, which may be in any corpus format."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from nmt.config.schema import Corpus
from nmt.corpus import line_files
from nmt.corpus.formats import read_parts
from nmt.corpus.pair import EXTRA_COLUMNS, STRAY_QUOTE, Pair
from nmt.corpus.sides import ColumnsError, ManySides, Sides
from nmt.errors import UserError
from nmt.text.lines import File


def read_entries(path: Path, sides: Sides, encoding: str) -> Iterator[Pair]:
    """Yield the pairs that may be used. A damaged row is refused, because the user counts on every entry."""

    def read_line_files(files: Sequence[File]) -> Iterator[Pair]:
        if isinstance(sides, ManySides):
            raise ColumnsError(f"{path}: line files serve only one direction")
        return line_files.read(files[0], files[1], encoding)

    corpus = Corpus.model_validate({"file": path, "encoding": encoding})
    for pair in chain.from_iterable(read_parts(corpus, replace(sides, entries=True), read_line_files)):
        if pair.skipped in {EXTRA_COLUMNS, STRAY_QUOTE}:
            raise UserError(
                f"{pair.file}, line {pair.line}: cannot tell this row's cells apart ({pair.skipped}); "
                'put a cell in quotes if it holds the separator, and write each quote inside it twice: "say ""no"""'
            )
        if not pair.skipped and pair.source and pair.target:
            yield pair
