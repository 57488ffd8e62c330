"""The one pipeline that all text takes through a model.

1. `planning.py` turns a line into segments: it protects spans, cleans characters, splits sentences and recases.
2. Search translates the segments.
3. `checks.py` looks for what was lost or garbled, and `retrying.py` plans how to translate a faulty segment again.
4. `restoring.py` puts the protected spans and the tags back, and `joining.py` makes lines of the segments again.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import islice, repeat
from typing import NamedTuple

from nmt.model_dir import ModelInfo
from nmt.progress import OnProgress
from nmt.search.options import Options
from nmt.search.searcher import Request, Searcher
from nmt.text.direction import Direction
from nmt.text.languages import separates_words
from nmt.tokenizer.base import Tokenizer
from nmt.translation.checks import Candidate, Checker
from nmt.translation.confidence import rate
from nmt.translation.glossary import Terms
from nmt.translation.joining import Translation, join
from nmt.translation.markup import Links
from nmt.translation.planning import Planner
from nmt.translation.restoring import MISPLACED, TOO_SHORT, restore, wants_alignment
from nmt.translation.retrying import Retrier, is_better
from nmt.translation.routing import Route
from nmt.translation.segment import JOIN, Plan, Segment

JOINED = re.compile(f" ?{JOIN}(?: ?{JOIN})* ?")

Place = tuple[int, ...]  # the number of a line, and then that of a segment in the plan of each attempt


class Unfinished(NamedTuple):
    """A segment whose translations need more than a glance."""

    segment: Segment
    place: Place
    candidates: list[Candidate]


class Line(NamedTuple):
    """A line to translate."""

    number: int  # its place in the input
    text: str
    route: Route
    terms: Terms | None = None  # of the glossary, in its direction


class Steps:
    """Holds the steps before and after the model for one direction, with its languages and its lengths."""

    def __init__(self, info: ModelInfo, tokenizer: Tokenizer) -> None:
        self.length_ratio, self.spaced = info.length_ratio, separates_words(info.target_lang)
        self.planner, self.checker = Planner(info, tokenizer), Checker(info)
        self.retrier = Retrier(self.planner, self.spaced)

    def request(self, segment: Segment, place: Place) -> Request:
        """Describe a segment for search."""
        start = self.planner.marks(segment.tag).target
        return Request(segment.ids, place, segment.constraints, start, self.length_ratio, self.spaced)


class Pipeline:
    """Translates lines with one searcher. Lines of all directions share its batches."""

    def __init__(self, searcher: Searcher, info: ModelInfo) -> None:
        self.searcher, self.tokenizer, self.info = searcher, searcher.tokenizer, info
        self._steps: dict[Direction, Steps] = {}

    def steps(self, direction: Direction) -> Steps:
        """Return the steps of a direction, which are set up on first use."""
        if direction not in self._steps:
            self._steps[direction] = Steps(self.info.for_direction(direction), self.tokenizer)
        return self._steps[direction]

    def translate(
        self, lines: Sequence[Line], options: Options, scored: bool, progress: OnProgress | None
    ) -> list[list[Translation]]:
        """Return up to `nbest` translations of each line, best first."""
        plans = [self.steps(way).planner.plan(text, options, tag, terms) for _, text, (way, tag), terms in lines]
        results = self._follow(plans, [(line.number,) for line in lines], options, scored, progress)
        for ranked in results:
            if JOIN in ranked[0].text:
                ranked[:] = [each.changed(JOINED.sub("", each.text)) for each in ranked]
        return [[each.doubted() for each in ranked] for ranked in results] if scored else results

    def _follow(
        self, plans: list[Plan], places: list[Place], options: Options, scored: bool, progress: OnProgress | None = None
    ) -> list[list[Translation]]:
        """Translate the segments of the plans, and join them."""
        segments, requests = [], []
        for plan, place in zip(plans, places, strict=True):
            for number, part in enumerate(plan):
                if isinstance(part, Segment):
                    segments.append(part)
                    requests.append(self.steps(part.direction).request(part, (*place, number)))
        found = self.searcher.search(requests, options, progress, scored)
        texts = iter(self.tokenizer.decode([hypothesis.tokens for ranked in found for hypothesis in ranked]))
        confidences = iter(rate(self.searcher, requests, found)) if scored else repeat(None)
        results: list[list[Translation]] = []
        unfinished: dict[int, Unfinished] = {}
        for segment, request, ranked in zip(segments, requests, found, strict=True):
            own, limit, finished = [], self.searcher.limit(request), True
            checker = self.steps(segment.direction).checker
            for score, log_prob, tokens in ranked:
                text = next(texts) or "\ufffd"  # UNK, or bytes that spell a space, pass the rules of search
                own.append(Translation(text, log_prob, score).rated(next(confidences)))
                finished = finished and (options.raw or checker.is_finished(segment, tokens, text, limit))
            if not finished:
                checked = [checker.check(segment, a, b.text, limit) for a, b in zip(ranked, own, strict=True)]
                for candidate, translation in zip(checked, own, strict=True):
                    candidate.confidence = translation.confidence
                unfinished[len(results)] = Unfinished(segment, request.place, checked)
            results.append(own)
        for index, settled in zip(unfinished, self._settle(list(unfinished.values()), options, scored), strict=True):
            results[index] = settled
        remaining = iter(results)
        return [join(plan, remaining, options, scored) for plan in plans]

    def _settle(self, unfinished: list[Unfinished], options: Options, scored: bool) -> list[list[Translation]]:
        """Replace the faulty translations with those of another attempt, and restore the others."""
        self._judge_places(unfinished)
        retries = {
            index: plan
            for index, (segment, place, candidates) in enumerate(unfinished)
            if (
                plan := self.steps(segment.direction).retrier.plan(segment, candidates, len(place) - 1, options.samples)
            )
        }
        places = [unfinished[index].place for index in retries]
        again = self._follow(list(retries.values()), places, options, scored) if retries else []
        better: dict[int, list[Translation]] = {}
        for (index, plan), found in zip(retries.items(), again, strict=True):
            segment, _, candidates = unfinished[index]
            if MISPLACED in found[0].warnings and not any(each.has_other_faults for each in candidates):
                for each in candidates:
                    each.swaps_terms = True
            elif is_better(plan, candidates, found[0]):
                better[index] = [self._judge_length(segment, each) for each in found] if len(plan) > 1 else found
        kept = [
            [(segment, each) for each in candidates if not (index in better and each.needs_retry)]
            for index, (segment, _, candidates) in enumerate(unfinished)
        ]
        restored = self._restore([pair for pairs in kept for pair in pairs])
        return [
            _filled(list(islice(restored, len(pairs))), better.get(index, []), options)
            for index, pairs in enumerate(kept)
        ]

    def _judge_length(self, segment: Segment, joined: Translation) -> Translation:
        """Warn if the translations of a segment's parts are too short together. Each may be too small to judge."""
        tokens = self.tokenizer.split(joined.text, target=True)
        is_too_short = self.steps(segment.direction).checker.is_too_short(segment, tokens, joined.text)
        return joined.warned([TOO_SHORT]) if is_too_short else joined

    def _restore(self, pairs: list[tuple[Segment, Candidate]]) -> Iterator[Translation]:
        """Finish each translation. Those that need a word alignment get it in one batch."""
        aligned = self._links([pair for pair in pairs if wants_alignment(*pair)])
        for segment, each in pairs:
            spaced = self.steps(segment.direction).spaced
            links = next(aligned) if wants_alignment(segment, each) else Links(each.text, spaced)
            yield restore(segment, each, links, segment.direction.target)

    def _judge_places(self, unfinished: list[Unfinished]) -> None:
        """Note the translations in which search has had to write a term, and has found no good place for it."""
        forced = [each for each in unfinished if each.segment.terms and each.segment.constraints]
        pairs = [(each.segment, candidate) for each in forced for candidate in each.candidates]
        for (segment, candidate), links in zip(pairs, self._links(pairs), strict=True):
            checker = self.steps(segment.direction).checker
            candidate.misplaces_a_term = checker.misplaces_a_term(segment, candidate, links)

    def _links(self, pairs: list[tuple[Segment, Candidate]]) -> Iterator[Links]:
        """Align each translation with its segment, all in one batch."""
        tokenizer = self.tokenizer
        targets = [tokenizer.encode_targets([each.text], segment.direction)[0] for segment, each in pairs]
        matrices = self.searcher.align([segment.ids for segment, _ in pairs], targets) if pairs else []
        for (segment, candidate), matrix in zip(pairs, matrices, strict=True):
            steps = self.steps(segment.direction)
            links, marks = Links(candidate.text, steps.spaced), steps.planner.marks(segment.tag)
            source = [(0, 0)] * len(marks.source) + tokenizer.offsets(segment.text)
            links.attach(matrix[len(marks.target) :], source, tokenizer.offsets(candidate.text, target=True))
            yield links


def _filled(kept: list[Translation], others: list[Translation], options: Options) -> list[Translation]:
    """Fill the gaps in an n-best list with other translations, first those without warnings."""
    seen = set() if options.samples else {each.text for each in kept}
    new = sorted((each for each in others if each.text not in seen), key=lambda each: bool(each.warnings))
    return sorted([*kept, *new][: options.nbest], key=lambda each: -each.score) if new else kept
