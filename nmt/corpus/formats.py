"""Reads the sentence pairs of a corpus: it expands globs, and chooses a reader by each file's extension."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from importlib import import_module
from itertools import chain, islice
from pathlib import Path
from typing import Any

from nmt.config.schema import Corpus
from nmt.corpus import archive, line_files
from nmt.corpus.delimited import has_bars
from nmt.corpus.pair import NO_DATA, Pair
from nmt.corpus.sides import LanguageMissing, Sides
from nmt.errors import UserError, printable
from nmt.text.lines import File, extension, read_lines

log = logging.getLogger(__name__)

# Each extension, with the module of this package that reads it. To add a format, add its extension here, and a module
# with a function `read(path: File, sides: Sides, encoding: str) -> Iterator[Pair]`. `tmx.py` is a short example.
FORMATS = {
    **dict.fromkeys([".tsv", ".tab", ".txt", ".csv"], "delimited"),
    ".xlsx": "xlsx",
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "json"),
    ".parquet": "parquet",
    ".tmx": "tmx",
    ".tbx": "tbx",
    **dict.fromkeys([".xlf", ".xliff", ".sdlxliff"], "xliff"),
    ".po": "po",
    **dict.fromkeys([".xml", ".sgm"], "wmt"),
}
HIDDEN = (".", "~$")  # such as macOS's ._a.tsv, and Excel's ~$a.xlsx beside an open workbook


def _expand(pattern: Path) -> dict[Any, Path]:
    """Find the files that a path or a glob names. They are keyed and sorted by the text that the wildcards match."""
    if pattern.exists():
        return {"": pattern}
    folder = next(parent for parent in pattern.parents if parent.exists())  # its name may hold [ or * too
    glob = str(pattern.relative_to(folder))
    literals = re.split(r"(?:\*\*/|[*?]|\[.+?\])+", glob)
    if len(literals) == 1:
        raise UserError(f"{pattern}: no such file; check the path and `data.root`")
    hidden = () if pattern.name.startswith(HIDDEN) else HIDDEN
    try:
        files = [path for path in folder.glob(glob) if not path.is_dir() and not path.name.startswith(hidden)]
    except ValueError as error:
        raise UserError(f"{pattern}: {error}") from None
    if not files:
        raise UserError(f"{pattern}: no file matches; check the pattern and `data.root`")
    wildcards = re.compile("(.*)".join(map(re.escape, literals)), re.DOTALL)
    return dict(sorted((wildcards.findall(str(path.relative_to(folder)))[0], path) for path in files))


def _match_files(source: Path, target: Path) -> Iterator[tuple[Path, Path]]:
    """Pair each source file with its target file: `*.en` and `*.de` pair news.en with news.de."""
    sources, targets = _expand(source), _expand(target)
    if (alone := sources.keys() ^ targets.keys()) and len(sources) + len(targets) > 2:
        raise UserError(
            f"{(sources | targets)[min(alone)]} has no partner: the wildcards of {source} and {target} must stand "
            "for the same text in a source file and its target file; rename it, or list the corpora one by one"
        )
    return zip(sources.values(), targets.values(), strict=True)


def given_corpus(
    source: str | Path | None,
    target: str | Path | None,
    file: str | Path | None,
    columns: Sequence[str] | None,
    encoding: str,
    usage: str = "give --source and --target, or --corpus",
) -> Corpus:
    """Describe the corpus that a command's options name: two line files, or one file with both sides."""
    two_files, one_file = source and target and not (file or columns), file and not (source or target)
    if not (two_files or one_file):
        raise UserError(usage)
    if columns and len(columns) != 2:
        raise UserError(f"--columns {','.join(columns)}: name two columns, as in --columns english,german")
    settings = {"source": source, "target": target, "file": file, "columns": columns, "encoding": encoding}
    return Corpus.model_validate(settings)


def corpus_name(corpus: Corpus) -> str:
    """Name a corpus by its files, for messages."""
    return printable(str(corpus.file or f"{corpus.source} | {corpus.target}"))


def corpus_files(corpus: Corpus) -> list[Path]:
    """List every file of a corpus, with globs expanded: first the source files, then the target files."""
    patterns = filter(None, (corpus.source, corpus.target, corpus.file))
    return [path for pattern in patterns for path in _expand(pattern).values()]


def _format(path: File, encoding: str) -> str:
    """Name the module that reads a file with both sides."""
    if path.is_dir():
        raise UserError(f"{path}: this is a folder; name a file, or a pattern such as {path / '*.tmx'}")
    if extension(path) in FORMATS:
        return FORMATS[extension(path)]
    with suppress(UserError):  # it need not be text at all
        if path.is_file() and has_bars(list(islice(read_lines(path, encoding), 200))):  # named like corpus.de-en
            return "delimited"
    raise UserError(
        f"{path}: unknown file extension; save it as one of {', '.join([*FORMATS, '.zip'])}, unpack it, "
        "or give two line files as `source` and `target`"
    )


def _parts(corpus: Corpus, sides: Sides) -> Iterator[tuple[File, ...]]:
    """Yield the parts of a corpus, also from inside archives. Each is two line files, or one file with both sides."""
    for path in corpus_files(corpus):
        archive.check_unpacked_start(path)
        if not corpus.file and extension(path) == ".zip":
            raise UserError(f"{path}: give a ZIP archive as `file` or --corpus, or unpack it")
    if corpus.source and corpus.target:
        yield from _match_files(corpus.source, corpus.target)
        return
    for path in corpus_files(corpus):
        if path.suffix.lower() == ".zip":
            with archive.open_members(path) as members:
                yield from archive.corpus_members(members, path, sides, FORMATS)
        else:
            yield (path,)


def read_parts(
    corpus: Corpus, sides: Sides, read_line_files: Callable[[Sequence[File]], Iterator[Pair]]
) -> Iterator[Iterator[Pair]]:
    """Yield the pairs of each part. Of several files, those that state other languages are left out with a warning."""
    parts, lacking = 0, []

    def read(path: File) -> Iterator[Pair]:
        """Yield the pairs of a file with both sides, or note that it lacks a language."""
        # Imported on demand, since each format brings a library of its own.
        reader = import_module(f"nmt.corpus.{_format(path, corpus.encoding)}")
        try:
            yield from reader.read(path, sides, corpus.encoding)
        except LanguageMissing as error:  # in the EU's memories, each document has its own set of languages
            lacking.append(str(error))

    for files in _parts(corpus, sides):
        yield read(*files) if len(files) == 1 else read_line_files(files)
        parts += 1
    if len(lacking) == parts:
        raise LanguageMissing(lacking[0])
    if lacking:
        log.warning("%d of %d files lack one of the languages, and give no pairs. %s", len(lacking), parts, lacking[0])


def read_pairs(corpus: Corpus, source_lang: str, target_lang: str, *, every_row: bool = False) -> Iterator[Pair]:
    """Stream the normalised pairs of a corpus whose paths are already under `data.root`.

    With `every_row`, a table's empty rows give pairs too, so that a list of results can be put beside the table.
    """
    corpus_files(corpus)  # refuses a wrong path at once
    sides = Sides(source_lang, target_lang, corpus.columns)
    pairs = chain.from_iterable(
        read_parts(corpus, sides, lambda files: line_files.read(files[0], files[1], corpus.encoding))
    )
    return pairs if every_row or not corpus.file else (pair for pair in pairs if pair.skipped != NO_DATA)
