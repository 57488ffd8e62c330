"""Scoring and aligning the sentence pairs of files of any size: what `nmt score` and `nmt align` call."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nmt.config.schema import Corpus
from nmt.corpus.formats import corpus_files, given_corpus, read_pairs
from nmt.corpus.pair import Pair
from nmt.errors import UserError
from nmt.progress import Progress
from nmt.text.direction import SEVERAL, Direction
from nmt.text.stream import Windows
from nmt.translation.files import Paths, load_translator

if TYPE_CHECKING:
    from nmt.translation.translator import Translator


def _windows(
    translator: "Translator", corpus: Corpus, route: dict[str, Any], *, aligning: bool
) -> Iterator[list[tuple[int, Any]]]:
    """Score or align a corpus. For each window of pairs, yield each pair's line and its result."""
    direction = Direction(translator.source_lang, translator.target_lang)  # by which a file's sides are found
    if corpus.file and not corpus.columns:
        direction = translator.router.route(**route).direction
        if direction.source == SEVERAL and translator.info.languages:
            raise UserError(f"{corpus.file}: this model has several source languages; name one with --source-lang")

    def checked_pairs() -> Iterator[Pair]:
        for pair in read_pairs(corpus, *direction, every_row=True):
            if not aligning:
                translator.check_length(pair.source, pair.target, place=f"{pair.file}, line {pair.line}")
            yield pair

    # Counting finds files of unequal length, or a pair that is too long, before any result is given.
    total = sum(1 for _ in checked_pairs()) if all(map(Path.is_file, corpus_files(corpus))) else None
    work = translator.align if aligning else translator.score
    with Progress("Aligning" if aligning else "Scoring", "lines", total, hidden=sys.stdout.isatty()) as progress:
        for _, pairs in Windows(checked_pairs(), lambda pair: len(pair.source + pair.target), prompt=total is None):
            sources, targets = [pair.source for pair in pairs], [pair.target for pair in pairs]
            results = work(sources, targets, progress=progress.part(len(pairs)), **route)
            yield [(pair.line, result) for pair, result in zip(pairs, results, strict=True)]


def score_file(
    models: Paths,
    source: str | Path | None = None,
    target: str | Path | None = None,
    *,
    corpus: str | Path | None = None,
    columns: Sequence[str] | None = None,
    encoding: str = "utf-8",
    source_lang: str | None = None,
    target_lang: str | None = None,
    tag: str | None = None,
    device: str = "auto",
    precision: str = "auto",
) -> Iterator[list[dict[str, Any]]]:
    """Score the pairs of two line files or of one `corpus` file, and yield the results of each window of pairs.

    A result holds the `log_prob` of the target, its number of `tokens`, and the `line` of the pair in its file.
    """
    given = given_corpus(source, target, corpus, columns, encoding)
    route = {"source_lang": source_lang, "target_lang": target_lang, "tag": tag}
    for window in _windows(load_translator(models, device, precision), given, route, aligning=False):
        yield [{**score._asdict(), "line": line} for line, score in window]


def align_file(
    model: str | Path,
    source: str | Path | None = None,
    target: str | Path | None = None,
    *,
    corpus: str | Path | None = None,
    columns: Sequence[str] | None = None,
    encoding: str = "utf-8",
    source_lang: str | None = None,
    target_lang: str | None = None,
    tag: str | None = None,
    device: str = "auto",
    precision: str = "auto",
) -> Iterator[list[dict[str, Any]]]:
    """Align the words of the pairs that `score_file` would score. A result holds their `alignment` and the `line`."""
    given = given_corpus(source, target, corpus, columns, encoding)
    route = {"source_lang": source_lang, "target_lang": target_lang, "tag": tag}
    for window in _windows(load_translator(model, device, precision), given, route, aligning=True):
        yield [{"alignment": links, "line": line} for line, links in window]
