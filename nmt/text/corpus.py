"""The sentence pairs of a corpus, whatever its format."""

import re
from collections.abc import Iterator
from importlib import import_module
from itertools import chain, zip_longest
from pathlib import Path

from nmt.config.schema import Corpus
from nmt.errors import UserError
from nmt.text.formats.pair import Pair
from nmt.text.formats.sides import Sides
from nmt.text.lines import extension, read_lines

__all__ = ["Pair", "corpus_files", "read_pairs"]

FORMATS = {
    **dict.fromkeys([".tsv", ".tab", ".txt", ".csv"], "delimited"),
    ".xlsx": "xlsx",
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "jsonl"),
    ".parquet": "parquet",
    ".tmx": "tmx",
    **dict.fromkeys([".xlf", ".xliff"], "xliff"),
    ".po": "po",
}


def _expand(pattern: Path) -> list[Path]:
    if pattern.exists():
        return [pattern]
    folder = next(parent for parent in pattern.parents if parent.exists())  # its name may hold [ or * too
    literal_end = re.split(r"[]*?]", str(pattern))[-1]
    if literal_end == str(pattern):
        raise UserError(f"{pattern}: no such file; check the path and `data.root`")
    files = [path for path in folder.glob(str(pattern.relative_to(folder))) if not path.is_dir()]
    if not files:
        raise UserError(f"{pattern}: no file matches; check the pattern and `data.root`")
    # Without their endings, *.en and *.de sort alike.
    return sorted(files, key=lambda path: str(path).removesuffix(literal_end))


def corpus_files(corpus: Corpus) -> list[Path]:
    """Every file of a corpus, with globs expanded: the source's files, then the target's."""
    return [path for pattern in (corpus.source, corpus.target, corpus.file) if pattern for path in _expand(pattern)]


def _read_line_files(source_path: Path, target_path: Path, encoding: str) -> Iterator[Pair]:
    name = str(source_path)
    rows = zip_longest(read_lines(source_path, encoding), read_lines(target_path, encoding))
    for number, (source, target) in enumerate(rows, 1):
        if source is not None and target is not None:
            yield Pair(source, target, name, number)
            continue
        # One file has ended. Only blank lines may be left in the other.
        left = [bool(source or target), *(any(row) for row in rows)]
        if any(left):
            shorter, longer = number - 1, number - 1 + len(left)
            sources, targets = (shorter, longer) if source is None else (longer, shorter)
            raise UserError(
                f"{source_path} has {sources} lines but {target_path} has {targets}; "
                "each line of one must translate the same line of the other"
            )


def _read_file(path: Path, sides: Sides, encoding: str) -> Iterator[Pair]:
    if path.is_dir():
        raise UserError(f"{path}: this is a folder; name a file, or a pattern such as {path / '*.tmx'}")
    if extension(path) not in FORMATS:
        raise UserError(
            f"{path}: its extension names no known format; save it as one of {', '.join(FORMATS)}, "
            "or give two line files as `source` and `target`"
        )
    # Imported on demand, since each format brings a library of its own.
    return import_module(f"nmt.text.formats.{FORMATS[extension(path)]}").read(path, sides, encoding)


def read_pairs(corpus: Corpus, source_lang: str, target_lang: str) -> Iterator[Pair]:
    """Stream the normalised pairs of a corpus whose paths are already under `data.root`."""
    if corpus.file:
        sides = Sides(source_lang, target_lang, corpus.columns)
        return chain.from_iterable(_read_file(path, sides, corpus.encoding) for path in _expand(corpus.file))
    assert corpus.source and corpus.target
    sources, targets = _expand(corpus.source), _expand(corpus.target)
    if len(sources) != len(targets):
        raise UserError(
            f"{corpus.source} matches {len(sources)} files but {corpus.target} matches {len(targets)}; "
            "each source file needs one target file"
        )
    files = zip(sources, targets, strict=True)
    return chain.from_iterable(_read_line_files(source, target, corpus.encoding) for source, target in files)
