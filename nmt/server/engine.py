"""Turns a batch of requests into calls of the Python API. This is what the worker processes run."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, Self

from nmt.documents.document import Document
from nmt.documents.formats import LINES, check_signature, read_document
from nmt.model_dir import load_info
from nmt.server.detection import Detection, Detector
from nmt.server.languages import Catalogue, Offer
from nmt.text.direction import Direction
from nmt.text.lines import decode_whole, normalise
from nmt.translation.glossary import Glossary, Terms
from nmt.translation.joining import Translation
from nmt.translation.memory import Memory
from nmt.translation.translator import Translator

SURE = 95  # percent. From this confidence on, a text with `source: auto` counts as being in the target language already
WARM_UP = '<p>A first line, with <b>2 tags</b> and {one} "placeholder". Is it ready?</p>'
WARM_DIRECTIONS = 12  # of each model. An imported one may have thousands

Pairs = tuple[tuple[str, str], ...]


class Job(NamedTuple):
    """What one request asks for."""

    contents: Sequence[str | bytes]  # texts, or one file
    format: str  # `lines`, or that of a document
    source: str | None  # None detects it
    target: str
    alternatives: int = 0
    terms: Pairs = ()  # the request's own glossary
    name: str = "q"  # for messages


class Result(NamedTuple):
    """The answer to a `Job`."""

    versions: list[list[Any]]  # for each content: its translation, and then any alternatives
    detected: Detection | None


class _Text:
    """Plain text, which is translated line by line and keeps its line ends."""

    def __init__(self, content: str | bytes, name: str) -> None:
        self.is_file = isinstance(content, bytes)
        if isinstance(content, bytes):
            check_signature(content, name)
            content = decode_whole(content, name, "utf-8")
        parts = re.split(r"(\r?\n)" if "\n" in content else r"(\r)", content)  # Word ends paragraphs with CR alone
        self.lines, self.ends = [line.removeprefix("\ufeff") for line in parts[::2]], [*parts[1::2], ""]

    def versions(self, found: list[list[Translation]]) -> list[Any]:
        """Join the best translation of each line, then the second best, and so on. No version is given twice."""
        texts = (
            "".join(ranked[min(rank, len(ranked) - 1)].text + end for ranked, end in zip(found, self.ends, strict=True))
            for rank in range(max(map(len, found)))
        )
        return [text.encode() if self.is_file else text for text in dict.fromkeys(texts)]


class _Call(NamedTuple):
    """What jobs must have in common to share one call of the Python API."""

    offer: Offer
    alternatives: int
    terms: Pairs


class _Opened(NamedTuple):
    """A job whose contents are parsed, and whose direction is known."""

    parts: list[_Text | Document]
    call: _Call | None  # None if the text is in the target language already
    detected: Detection | None


class Engine:
    """Holds the translators. `options` are those of `Translator.search`, and apply to every request."""

    def __init__(self, translators: Sequence[Translator], options: dict[str, Any]) -> None:
        self.translators, self.options = translators, dict(options)
        for kind in (Glossary, Memory):  # a path would be read again whenever its file changes
            if kind.kind in options:
                self.options[kind.kind] = kind.of(options[kind.kind])
        self.catalogue = Catalogue(translators)
        self.detect = Detector(self.catalogue.codes)

    @classmethod
    def load(cls, folders: Sequence[Path], device: str, precision: str, options: dict[str, Any]) -> Self:
        """Open model directories. Those with the same languages form an ensemble, as in `nmt translate`."""
        ensembles = defaultdict(list)
        for folder in folders:
            languages = load_info(folder).all_languages
            ensembles[languages.sources, languages.targets].append(folder)
        return cls([Translator.load(*each, device=device, precision=precision) for each in ensembles.values()], options)

    def warm_up(self) -> None:
        """Try each translator. That refuses wrong options now, and loads what is otherwise loaded on first use."""
        for number in range(len(self.translators)):
            own = [codes for codes, offer in self.catalogue.offers.items() if offer.translator == number]
            self([Job([WARM_UP], "html", *codes) for codes in own[:WARM_DIRECTIONS]])

    def can_compile(self) -> bool:
        """Tell whether a model lacks its compiled decoder."""
        return any(translator.builds.missing for translator in self.translators)

    def compile(self) -> None:
        """Build the compiled decoders that are missing, or load those that have been built since."""
        for translator in self.translators:
            if translator.builds.missing:
                translator.compile()

    def __call__(self, jobs: list[Job]) -> list[Result]:
        """Do some jobs. The lines of all that have the same direction and options are translated in one call."""
        opened = list(map(self._open, jobs))
        lines: dict[_Call, list[str]] = defaultdict(list)
        for parts, call, _ in opened:
            if call:
                lines[call] += (line for part in parts for line in part.lines)
        found = {call: iter(self._search(own, *call)) for call, own in lines.items()}
        results = []
        for job, (parts, call, detected) in zip(jobs, opened, strict=True):
            if call:
                versions = [_versions(part, found[call], call.offer.direction) for part in parts]
            else:
                versions = [[content] for content in job.contents]
            results.append(Result(versions, detected))
        return results

    def _open(self, job: Job) -> _Opened:
        """Parse a job's contents, and find its direction."""
        parts = [
            _Text(content, job.name) if job.format == LINES else read_document(content, job.format, name=job.name)
            for content in job.contents
        ]
        source, detected = job.source, None
        if source is None:
            lines = chain.from_iterable(part.lines for part in parts)
            ranked = self.detect(lines, [*self.catalogue.sources[job.target], job.target])
            detected = next(each for each in ranked if each["language"] != job.target or each["confidence"] >= SURE)
            source = detected["language"]
        offer = self.catalogue.offers.get(Direction(source, job.target))
        for part in parts:
            if not isinstance(part, _Text):
                part.check(offer.direction if offer else Direction(source, job.target))
        return _Opened(parts, _Call(offer, job.alternatives, job.terms) if offer else None, detected)

    def _search(self, lines: list[str], offer: Offer, alternatives: int, terms: Pairs) -> list[list[Translation]]:
        """Call the Python API."""
        options: dict[str, Any] = self.options | {
            "source_lang": offer.direction.source,
            "target_lang": offer.direction.target,
        }
        if alternatives:
            options["nbest"] = alternatives + 1
            options["beam"] = options.get("beam") and max(options["beam"], alternatives + 1)
        translator = self.translators[offer.translator]
        if terms:
            own = options.get("glossary") and options["glossary"].index(translator.info.languages, offer.direction)
            options["glossary"] = (_terms_in(lines, own) if own else {}) | dict(terms)
        return translator.search(lines, scored=False, **options)


def _terms_in(lines: list[str], terms: Terms) -> dict[str, Any]:
    """Return the entries of a glossary that some lines need. Copying all of a large one would take too long."""
    found = chain.from_iterable(terms.find(normalise(line)) for line in lines)
    return {term.text.lower() if term.recased else term.text: term.targets for term in found}


def _versions(part: _Text | Document, translations: Iterator[list[Translation]], direction: Direction) -> list[Any]:
    """Put the next translations into a text or a document. A document has no alternatives."""
    found = list(islice(translations, len(part.lines)))
    if isinstance(part, _Text):
        return part.versions(found)
    return [part.write([ranked[0] for ranked in found], direction).content]
