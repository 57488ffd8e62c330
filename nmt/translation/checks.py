"""The checks after the model: has a translation lost, garbled or invented anything that its source fixes?"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from nmt.model_dir import ModelInfo
from nmt.search.beam import Hypothesis
from nmt.text.languages import language_code, separates_words
from nmt.text.sentences import Certainty, count_sentences
from nmt.translation.markup import LEAST_SHARE, Links
from nmt.translation.numbers import Missing, check_numbers, same_numbers
from nmt.translation.segment import HIDDEN, Kind, Segment, Span, Term, mask, splice
from nmt.translation.shown_tags import find_tags
from nmt.translation.substitutes import find_substitutes, removal, repeated_substitutes
from nmt.translation.terms import find_targets

DIGIT = re.compile(r"\d")
BROKEN_BYTE = "\ufffd"  # what decoding gives for byte pieces that are not UTF-8
INVENTED_TAG = re.compile(r"</?[A-Za-z][^<>]{0,80}>")
# Shares of the length that the source predicts: below these, a translation is tried in parts.
SHORT = 0.5  # and reported, if it stays so
SHORT_IN_WORDS = 0.65  # between languages with spaces, whose lengths are more alike
RATHER_SHORT = 0.75  # if the source may hold several sentences
LEAST_JUDGED = 32  # bytes of source; the length of a shorter one predicts little


@dataclass(slots=True)
class Candidate:
    """A translation of one segment that still holds its substitutes, with what the checks have found."""

    text: str
    hypothesis: Hypothesis
    confidence: float | None = None
    substitutes: dict[Span, int] = field(default_factory=dict)  # the offset of each that it holds
    lost_words: list[Span] = field(default_factory=list)
    lost_tags: bool = False
    term_places: dict[Term, tuple[int, int]] = field(default_factory=dict)  # of each target that it holds
    lost_terms: list[Term] = field(default_factory=list)
    misplaces_a_term: bool = False  # search has had to write it, and found no good place
    swaps_terms: bool = False  # its lost terms are to replace the model's own words for them
    lost_numbers: list[Missing] = field(default_factory=list)
    numbers_to_protect: list[Missing] = field(default_factory=list)
    doubtful_numbers: list[str] = field(default_factory=list)
    invented_numbers: list[str] = field(default_factory=list)
    stutters: bool = False  # it has scraps of the source's numbers, or digits where the source has only substitutes
    loops: bool = False
    too_short: bool = False
    may_lack_a_clause: bool = False
    may_lack_a_sentence: bool = False

    @property
    def is_broken(self) -> bool:
        """Whether it surely has a fault."""
        return bool(self.lost_terms) or self.has_other_faults

    @property
    def has_other_faults(self) -> bool:
        """Whether it surely has a fault besides its lost terms."""
        return bool(self.lost_words or self.lost_tags or self.lost_numbers or self.stutters or self.loops)

    @property
    def needs_retry(self) -> bool:
        """Whether another attempt may do better."""
        return self.is_broken or self.may_lack_a_clause or self.may_lack_a_sentence


def _runs(tokens: list[int], length: int) -> Iterator[tuple[int, ...]]:
    """Yield each n-gram of this length."""
    return zip(*[tokens[at:] for at in range(length)], strict=False)


def _loops(segment: Segment, tokens: list[int], limit: int) -> bool:
    """Tell whether a translation runs into its length limit, or repeats itself more often than its source does."""
    if len(tokens) + 1 >= limit:
        return True
    if len(tokens) - len(set(tokens)) < 5 or len(set(_runs(tokens, 4))) >= len(tokens) - 4:  # nothing is there thrice
        return False
    return max(Counter(_runs(tokens, 4)).values()) >= max(Counter(_runs(segment.ids, 2)).values(), default=0) + 2


class Checker:
    """Checks the translations of one model."""

    def __init__(self, info: ModelInfo) -> None:
        self.languages = info.source_lang, info.target_lang
        self.target_code = language_code(info.target_lang)
        self.both_spaced = all(map(separates_words, self.languages))
        self.least_share = SHORT_IN_WORDS if self.both_spaced else SHORT
        self.ratio = min(1, info.length_ratio)  # that of an imported model is only an upper bound

    def _share(self, segment: Segment, tokens: list[int], text: str) -> float:
        """Return a translation's length, as a share of the length that its source predicts."""
        share = (len(tokens) + 1) / (self.ratio * len(segment.ids))
        # Rare words make a source long in tokens, but not in characters.
        return max(share, len(text) / len(segment.text)) if share < RATHER_SHORT and self.both_spaced else share

    def is_too_short(self, segment: Segment, tokens: list[int], text: str, least: float = SHORT) -> bool:
        """Tell whether a translation has stopped far too early."""
        return self._share(segment, tokens, text) < least and len(segment.text.encode()) >= LEAST_JUDGED

    def is_finished(self, segment: Segment, tokens: list[int], text: str, limit: int) -> bool:
        """Tell quickly whether `check` has nothing to find, and nothing must be put back. So it is with most lines."""
        return (
            not segment.spans
            and not (segment.terms and segment.constraints)
            and segment.capitals is None
            and segment.sentences == 1
            and "<" not in text
            and BROKEN_BYTE not in text
            and not self.is_too_short(segment, tokens, text, self.least_share)
            and not _loops(segment, tokens, limit)
            and (not DIGIT.search(segment.text) or same_numbers(segment.text, text))
            and (not segment.terms or len(find_targets(segment.terms, text, self.languages[1])) == len(segment.terms))
        )

    def check(self, segment: Segment, hypothesis: Hypothesis, text: str, limit: int) -> Candidate:
        """Check a translation, and repair what needs no second search. `limit` is the length at which search stops."""
        candidate = Candidate(text, hypothesis, loops=_loops(segment, hypothesis.tokens, limit))
        candidate.too_short = self.is_too_short(segment, hypothesis.tokens, text)
        candidate.may_lack_a_clause = self.is_too_short(segment, hypothesis.tokens, text, self.least_share)
        if segment.sentences > 1 and not candidate.loops:
            fewer = count_sentences(text, self.target_code, Certainty.DOUBTFUL) < segment.sentences
            candidate.may_lack_a_sentence = fewer or self._share(segment, hypothesis.tokens, text) < RATHER_SHORT
        if "<" in text and "<" not in segment.text:
            candidate.text = INVENTED_TAG.sub("", text).strip() or text
        if BROKEN_BYTE in text and BROKEN_BYTE not in segment.text:
            candidate.text = candidate.text.replace(BROKEN_BYTE, "").strip() or candidate.text
        if DIGIT.search(segment.text) or segment.spans:
            self._check_spans(segment, candidate)
        if segment.terms:
            candidate.term_places = self._find_terms(segment, candidate.text, candidate.substitutes)
            candidate.lost_terms = [term for term in segment.terms if term not in candidate.term_places]
        return candidate

    def misplaces_a_term(self, segment: Segment, candidate: Candidate, links: Links) -> bool:
        """Tell whether search has only added a term somewhere, as in `Ein Hund spielt. Wachhund.`"""
        for term, (start, end) in candidate.term_places.items():
            shares = links.shares(term.start, term.end)
            first, last = links.words[shares.argmax()]  # the word that translates the term most surely
            if shares.max() >= LEAST_SHARE and (last <= start or end <= first):
                return True
        return count_sentences(candidate.text, self.target_code, Certainty.DOUBTFUL) > segment.sentences

    def _find_terms(self, segment: Segment, text: str, substitutes: dict[Span, int]) -> dict[Term, tuple[int, int]]:
        """Find the targets of a segment's terms. No substitute is one, and a tag within one does not matter."""
        blanks = [
            (at, at + len(span.substitute), (HIDDEN if span.kind is Kind.WORD else " ") * len(span.substitute))
            for span, at in substitutes.items()
        ]
        return find_targets(segment.terms, splice(text, sorted(blanks)), self.languages[1])

    def _check_spans(self, segment: Segment, candidate: Candidate) -> None:
        """Find the substitutes and the shown tags, and check the numbers around them."""
        words, shown = segment.words, segment.shown_tags

        def find(text: str) -> tuple[str, dict[Span, int]]:
            tags = find_tags(shown, text) if shown else {}
            candidate.lost_tags = tags is None
            hidden = mask(text, [(at, at + len(tag.substitute)) for tag, at in (tags or {}).items()])
            if repeats := repeated_substitutes(words, hidden):
                return find(splice(text, repeats))
            return text, find_substitutes(words, hidden) | (tags or {})

        text, found = find(candidate.text)
        # A substitute that is lost stays in the source, because it may be garbled like any number.
        source = mask(segment.text, [(word.offset, word.end) for word in found])
        masked = mask(text, [(at, at + len(word.substitute)) for word, at in found.items()])
        places = self._find_terms(segment, text, found) if segment.terms else {}
        # The glossary decides how the numbers within a term are written.
        if numbered := [term for term in places if DIGIT.search(term.text + text[slice(*places[term])])]:
            source, masked = (
                mask(source, [term[:2] for term in numbered]),
                mask(masked, map(places.__getitem__, numbered)),
            )
        verdict = check_numbers(source, masked, *self.languages, retried=bool(segment.constraints))
        edits = verdict.edits
        if segment.constraints and words and not segment.has_numbers:  # the model has had its second chance
            edits = sorted(edits + [removal(text, each.start, each.end) for each in verdict.invented])
        else:
            candidate.invented_numbers = [number.digits for number in verdict.invented]
        if edits:
            text, found = find(splice(text, edits).strip())

        def real(numbers: list[Missing]) -> list[Missing]:
            own = [*((word.offset, word.offset + 1) for word in words), *(term[:2] for term in segment.terms)]
            return [each for each in numbers if not any(each.start < end and start < each.end for start, end in own)]

        substitutes = {word.substitute for word in words}
        candidate.lost_numbers, candidate.numbers_to_protect = real(verdict.missing), real(verdict.to_protect)
        candidate.doubtful_numbers = [number for number in verdict.doubtful if number not in substitutes]
        only_substitutes = bool(words) and not segment.has_numbers
        candidate.stutters = bool(candidate.invented_numbers and (only_substitutes or verdict.to_protect))
        candidate.text, candidate.substitutes = text, found
        candidate.lost_words = [word for word in words if word not in found]
