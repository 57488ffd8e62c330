"""Text in, text out: the Python interface for translating and scoring."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import fields
from functools import lru_cache, partial
from itertools import chain, count
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

import torch

from nmt.errors import UserError
from nmt.model_dir import ModelInfo, StoredModel, load_model
from nmt.progress import OnProgress
from nmt.runtime.device import choose_hardware, granted_gpus
from nmt.runtime.precision import Precision, choose_search_precision
from nmt.search.autobuild import AutoBuild
from nmt.search.options import Options
from nmt.search.searcher import Searcher
from nmt.text.direction import Direction
from nmt.text.languages import same_language
from nmt.text.lines import MAX_LINE_BYTES, normalise
from nmt.text.stream import WINDOW_LINES
from nmt.translation.aligning import Link, RoutedPair, align_words
from nmt.translation.glossary import Glossary
from nmt.translation.joining import Translation
from nmt.translation.lookup import Lookup
from nmt.translation.memory import Memory, reuse
from nmt.translation.pipeline import Line, Pipeline
from nmt.translation.protection import user_pattern
from nmt.translation.routing import Route, Router
from nmt.translation.spreading import Spreader

log = logging.getLogger(__name__)

L = TypeVar("L", bound=Lookup)

MAX_SCORED = 4000  # pieces, within the model's table of positions
BULK = 100  # lines. Calls with fewer do not add up to a long job: someone may be waiting for each


class PairScore(NamedTuple):
    """How likely a model finds a given translation."""

    log_prob: float
    tokens: int  # of the target, with its end token


class _Worker:
    """What a process does with its share of the lines."""

    def __init__(self, searcher: Searcher, info: ModelInfo) -> None:
        self.searcher, self.pipeline = searcher, Pipeline(searcher, info)

    def search(
        self, lines: list[Line], options: Options, scored: bool, progress: OnProgress | None
    ) -> list[list[Translation]]:
        return self.pipeline.translate(lines, options, scored, progress)

    def score(self, pairs: list[RoutedPair], progress: OnProgress | None) -> list[PairScore]:
        tokenizer = self.searcher.tokenizer
        sources = [tokenizer.encode_source(source, route.tag, route.direction) for source, _, route in pairs]
        targets = [tokenizer.encode_targets([target], route.direction)[0] for _, target, route in pairs]
        scores = zip(self.searcher.score(sources, targets, progress), targets, strict=True)
        return [PairScore(log_prob, len(ids) - tokenizer.given_tokens) for log_prob, ids in scores]

    def align(self, pairs: list[RoutedPair], progress: OnProgress | None) -> list[list[Link]]:
        return align_words(self.searcher, pairs, progress)


def _load_worker(paths: Sequence[Path], device: str, precision: str) -> _Worker:
    """Load the models in a worker that has a GPU of its own."""
    return Translator.load(*paths, device=device, precision=precision).spreader.local


class Translator:
    """Translates with one model, or with an ensemble of models that share a tokenizer. Make one with `load`."""

    def __init__(self, models: Sequence[StoredModel], precision: Precision, needs_tag: bool = False) -> None:
        self.tokenizer, self.info = models[0].tokenizer, models[0].info
        self.router = Router(self.info, self.tokenizer, needs_tag)
        self.source_lang, self.target_lang = self.info.source_lang, self.info.target_lang
        languages = self.info.languages
        self.source_langs = list(languages.sources) if languages else [self.source_lang]
        self.target_langs = list(languages.targets) if languages else [self.target_lang]
        self.searcher = Searcher(models, precision)
        self.spreader = Spreader(_Worker(self.searcher, self.info))
        self.pipeline = self.spreader.local.pipeline
        self._open_file = lru_cache(maxsize=4)(lambda kind, path, _version: kind(path))  # a glossary or a memory
        self.builds = AutoBuild([])  # only `load` looks for builds: training must not depend on a cache

    @classmethod
    def load(cls, *paths: str | Path, device: str = "auto", precision: str = "auto") -> Self:
        """Open run or model directories. `precision="fp32"` gives the plain model and the plain search."""
        hardware = choose_hardware(device, "auto")
        chosen = choose_search_precision(precision, hardware.device)
        first, *others = models = [load_model(Path(path), hardware.device) for path in paths]
        for path, model in zip(paths[1:], others, strict=True):
            if model.tokenizer.files != first.tokenizer.files:
                raise UserError(
                    f"{path} has another tokenizer than {paths[0]}; train an ensemble on the same corpus, "
                    "or fine-tune with `tokenizer.extend: false`"
                )
            if not same_language(model.info.target_lang, first.info.target_lang):
                raise UserError(
                    f"{path} and {paths[0]} have different target languages, so they cannot form an ensemble"
                )
        chooses_language = len(first.tokenizer.language_tags) > 1
        translator = cls(models, chosen, first.info.needs_tag or (chooses_language and not first.info.languages))
        translator.builds, spreader = AutoBuild(translator.searcher.models), translator.spreader
        spreader.cores = torch.get_num_threads() if hardware.device.type == "cpu" else 1
        if (gpus := granted_gpus(device)) > 1:
            folders = [Path(path).resolve() for path in paths]
            spreader.makers = [partial(_load_worker, folders, f"cuda:{gpu}", precision) for gpu in range(gpus)]
        return translator

    def compile(self) -> None:
        """Build the compiled decoder now, unless it exists. It serves every model of this shape on this CPU.

        On a GPU, this translator uses CUDA graphs from now on. Its workers on other GPUs do not.
        """
        self.builds.build_now()
        self.spreader.stop()

    def translate(self, lines: Iterable[str], *, progress: OnProgress | None = None, **options: Any) -> list[str]:
        """Return the best translation of each line, and log how many have warnings. `Options` lists the options."""
        return _best_texts(self.search(lines, progress=progress, scored=False, **options), warn=True)

    def search(
        self,
        lines: Iterable[str],
        *,
        first_line: int = 0,
        progress: OnProgress | None = None,
        scored: bool = True,
        alignment: bool = False,
        **options: Any,
    ) -> list[list[Translation]]:
        """Return up to `nbest` translations of each line, best first.

        A sample depends on the seed and on its line's number, which counts from `first_line`. Unless `scored` is true,
        the scores may be approximate or missing and there is no confidence, which is faster.
        """
        chosen = self._options(options)
        asked = chosen.source_lang, chosen.target_lang, chosen.tag
        lines, routes = self.router.route_lines(_checked(lines), *asked, first_line=first_line, raw=chosen.raw)
        found = self._with_lookups(list(map(Line, count(first_line), lines, routes)), options, scored, progress)
        if alignment:
            pairs = [
                (normalise(line), normalise(each.text), route)
                for line, route, ranked in zip(lines, routes, found, strict=True)
                for each in ranked
            ]
            for translation, links in zip(chain(*found), self._on_pairs("align", pairs), strict=True):
                translation.alignment = links
        return found

    def translate_routed(
        self,
        lines: Sequence[str],
        routes: Sequence[Route],
        *,
        progress: OnProgress | None = None,
        warn: bool = False,
        **options: Any,
    ) -> list[str]:
        """Do what `translate` does, for lines that each have a direction and a tag of their own."""
        numbered = list(map(Line, count(), lines, routes))
        return _best_texts(self._with_lookups(numbered, options, scored=False, progress=progress), warn)

    def _with_lookups(
        self, lines: list[Line], given: dict[str, Any], scored: bool, progress: OnProgress | None
    ) -> list[list[Translation]]:
        """Take from the memory the lines that it has, and translate the others with the glossary's terms."""
        options = self._options(given)
        glossary, memory = self._lookup(Glossary, given), self._lookup(Memory, given)
        languages, directions = (
            self.info.languages,
            dict.fromkeys(line.route.direction for line in lines if line.text.strip()),
        )
        if glossary:
            terms = {direction: glossary.index(languages, direction) for direction in directions}
            lines = [line._replace(terms=terms.get(line.route.direction)) for line in lines]
        if not memory:
            return self._search(lines, options, scored, progress)
        pairs = {direction: memory.index(languages, direction) for direction in directions}
        reused = [reuse(line.text, pairs.get(line.route.direction, {}), scored) for line in lines]
        rest = [line for line, known in zip(lines, reused, strict=True) if not known]
        found = iter(self._search(rest, options, scored, progress))
        return [[known] if known else next(found) for known in reused]

    def _lookup(self, kind: type[L], options: dict[str, Any]) -> L | None:
        """Return the glossary or the memory that the options give, if any, after checking it."""
        if (given := options.get(kind.kind)) is None:
            return None
        if options.get("raw"):
            raise UserError(f"raw output is the model's own; leave out either `raw` or `{kind.kind}`")
        if isinstance(given, str | Path) and Path(given).is_file():
            status = Path(given).stat()
            given = self._open_file(kind, Path(given).absolute(), (status.st_size, status.st_mtime_ns))
        lookup = kind.of(given)
        lookup.check(self.info.languages, Direction(self.source_lang, self.target_lang))
        return lookup

    def _search(
        self, lines: list[Line], options: Options, scored: bool, progress: OnProgress | None = None
    ) -> list[list[Translation]]:
        """Translate the lines, one window at a time."""
        results = []
        if len(lines) >= BULK:
            self.builds.expect(sum(len(line.text) for line in lines))
        for start in range(0, len(lines), WINDOW_LINES):
            if self.builds.tried and self.builds.adopt():
                self.spreader.stop()  # so that new workers inherit the build
            window = lines[start : start + WINDOW_LINES]
            shown = progress and partial(_show_part, progress, start / len(lines), len(window) / len(lines))
            sizes = [len(line.text) for line in window]
            results += self.spreader.call("search", window, sizes, (options, scored), shown)
        return results

    def score(
        self,
        sources: Iterable[str],
        targets: Iterable[str],
        tag: str | None = None,
        progress: OnProgress | None = None,
        *,
        source_lang: str | None = None,
        target_lang: str | None = None,
    ) -> list[PairScore]:
        """Return the log-probability of each target, given its source. The model reads both as they are."""
        pairs = self._pairs(sources, targets, source_lang, target_lang, tag)
        for number, (source, target, _) in enumerate(pairs, 1):
            self.check_length(source, target, place=f"pair {number}")
        return self._on_pairs("score", pairs, progress)

    def align(
        self,
        sources: Iterable[str],
        targets: Iterable[str],
        tag: str | None = None,
        progress: OnProgress | None = None,
        *,
        source_lang: str | None = None,
        target_lang: str | None = None,
    ) -> list[list[Link]]:
        """Return each pair's links (source word, target word), over its space-separated words counted from 0."""
        return self._on_pairs("align", self._pairs(sources, targets, source_lang, target_lang, tag), progress)

    def _pairs(
        self,
        sources: Iterable[str],
        targets: Iterable[str],
        source_lang: str | None,
        target_lang: str | None,
        tag: str | None,
    ) -> list[RoutedPair]:
        """Check and normalise the user's pairs, and find the route of each."""
        sources, targets = (list(map(normalise, _checked(lines))) for lines in (sources, targets))
        if len(sources) != len(targets):
            raise UserError(f"there are {len(sources)} sources and {len(targets)} targets; give one of each")
        sources, routes = self.router.route_lines(sources, source_lang, target_lang, tag)
        return list(zip(sources, targets, routes, strict=True))

    def _on_pairs(self, method: str, pairs: list[RoutedPair], progress: OnProgress | None = None) -> list[Any]:
        return self.spreader.call(method, pairs, [len(a) + len(b) for a, b, _ in pairs], (), progress)

    def check_length(self, source: str, target: str, place: str) -> None:
        """Refuse a pair that is too long to score."""
        if 4 * max(len(source), len(target)) >= MAX_SCORED:  # a character has at most four bytes
            pieces = max(self.tokenizer.count(source), self.tokenizer.count(target, target=True))
            if pieces > MAX_SCORED:
                raise UserError(f"{place}: {pieces} pieces, and at most {MAX_SCORED} can be scored; split or drop it")

    def _options(self, given: dict[str, Any]) -> Options:
        """Check the user's options, and fill in the model's own defaults."""
        names = [field.name for field in fields(Options)]
        if unknown := given.keys() - (known := [*names, Glossary.kind, Memory.kind]):
            raise UserError(f"unknown option `{min(unknown)}`; the options are {', '.join(known)}")
        given = {name: value for name, value in given.items() if name in names and value is not None}
        if isinstance(given.get("protect"), str):
            given["protect"] = [given["protect"]]
        for pattern in given.get("protect", ()):
            user_pattern(pattern)  # refuses a wrong one
        beam = max(self.info.beam, given.get("nbest", 1))
        own: dict[str, Any] = {"beam": beam, "length_penalty": self.info.length_penalty}
        return Options(**own | given)


def _best_texts(found: list[list[Translation]], warn: bool) -> list[str]:
    """Return the best translation of each line. With `warn`, log how many have warnings."""
    if warn and (warned := sum(bool(ranked[0].warnings) for ranked in found)):
        log.warning(
            "%d of %d lines may be translated wrongly; `Translator.search` gives the reasons", warned, len(found)
        )
    return [ranked[0].text for ranked in found]


def _show_part(progress: OnProgress, start: float, share: float, done: float) -> None:
    progress(start + share * done)


def _checked(lines: Iterable[str]) -> list[str]:
    """Refuse what is not a list of lines."""
    if isinstance(lines, str):
        raise UserError("give a list of lines, not one string")
    lines = list(lines)
    for number, line in enumerate(lines, 1):
        try:
            size = len(line.encode())
        except (AttributeError, UnicodeError):  # such as the NaN that stands for a table's empty cell
            raise UserError(f"line {number} is not Unicode text: {line!r:.40}; give a string for each line") from None
        if size > MAX_LINE_BYTES:
            raise UserError(f"line {number} is longer than the limit of 1 MB; split it")
    return lines
