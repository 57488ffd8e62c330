"""Planning how to translate a faulty segment again: without its tags, in parts, or under constraints."""

import re
from dataclasses import replace
from itertools import compress

from nmt.search.constraints import Constraints
from nmt.text.sentences import Certainty, boundaries
from nmt.token_ids import UNK
from nmt.translation.checks import Candidate
from nmt.translation.joining import Translation
from nmt.translation.numbers import Missing
from nmt.translation.planning import Planner, each_segment
from nmt.translation.segment import HIDDEN, Edit, Kind, Plan, Segment, Span, Term
from nmt.translation.shown_tags import hide_tags
from nmt.translation.splitting import cut_point
from nmt.translation.substitutes import MAX_SUBSTITUTES, as_phrase, hide_names
from nmt.translation.terms import is_label, protected_target, term_phrase

RETRIES = 3
MOST_SEARCHED = 3  # lost terms. Search finds no good places for more, so they are protected
LEAST_SENTENCE = 6  # bytes


class Retrier:
    """Plans the next attempt for segments of one model."""

    def __init__(self, planner: Planner, target_has_spaces: bool) -> None:
        self.planner, self.spaced = planner, target_has_spaces

    def plan(self, segment: Segment, candidates: list[Candidate], attempts: int, samples: bool) -> Plan | None:
        """Return the next attempt, or None if there is no need for one or no hope in it."""
        faulty = [each for each in candidates if each.needs_retry]
        if not faulty or attempts > RETRIES:
            return None
        lost_terms = {term for each in faulty for term in each.lost_terms}
        # Sampling knows no constraints, and terms that they have not brought need other means.
        no_search = samples or attempts == RETRIES or bool(segment.constraints) or len(lost_terms) > MOST_SEARCHED
        to_protect = [
            term in lost_terms and (no_search or is_label(term, segment, self.planner.tokenizer))
            for term in segment.terms
        ]
        if segment.shown_tags and lost_terms:  # hiding the tags will not bring them
            return [self._constrained(hide_tags(segment), [], to_protect, {}, loops=False)]
        if segment.shown_tags:
            return [self.planner.encode(hide_tags(segment))]
        numbers = sorted({number for each in faulty for number in each.lost_numbers + each.numbers_to_protect})
        best = candidates[0]
        is_short = best.too_short or (best.may_lack_a_clause and not best.is_broken)
        try_halves = is_short and attempts < RETRIES and not segment.constraints
        offsets = self._sentence_starts(segment.text) if any(each.may_lack_a_sentence for each in faulty) else []
        if not offsets and (try_halves or len(numbers) + len(segment.words) > MAX_SUBSTITUTES):
            offsets = [cut_point(segment.text)]
        if offsets:
            parts = self.planner.splitter.cut(replace(segment, constraints=None), offsets)
            return each_segment(parts, lambda part: self.planner.finish(hide_names(part)))  # or they might be recased
        if not any(each.is_broken for each in faulty):
            return None
        forms = {term: each.text[a:b] for each in reversed(candidates) for term, (a, b) in each.term_places.items()}
        again = self._constrained(segment, numbers, to_protect, forms, loops=any(each.loops for each in faulty))
        return [again] if samples or again != segment else None

    def _sentence_starts(self, text: str) -> list[int]:
        """Return the likeliest places where a sentence starts."""
        found = [
            each
            for each in boundaries(text, self.planner.splitter.code)
            if min(len(text[: each.offset].encode()), len(text[each.offset :].encode())) >= LEAST_SENTENCE
        ]
        surest = max((each.certainty for each in found), default=Certainty.UNLIKELY)
        return [each.offset for each in found if each.certainty == surest > Certainty.UNLIKELY]

    def _constrained(
        self, segment: Segment, lost: list[Missing], to_protect: list[bool], forms: dict[Term, str], loops: bool
    ) -> Segment:
        """Protect the numbers that were lost and some terms. Require every substitute and other term of the search.

        `to_protect` has an entry for each term. `forms` says how the model has written some, which it may do again.
        """
        text, edits = segment.text, list[Edit]()
        for start, end, shown in lost:
            if not edits or edits[-1].end <= start:
                # A short whole number is its own substitute, so that the model still reads what it means.
                itself = text[start:end] == shown and re.fullmatch(r"\d{1,4}", shown) and text.count(shown) == 1
                edits.append(Edit(start, end, Span(Kind.WORD, shown, shown if itself else HIDDEN)))
        terms = list(compress(segment.terms, to_protect))
        edits += (protected_target(term, segment.direction.target) for term in terms)
        others, tokenizer = tuple(term for term in segment.terms if term not in terms), self.planner.tokenizer
        segment = replace(segment, terms=others).edit(sorted(edits, key=lambda edit: edit.start))
        segment = self.planner.encode(segment, numbers_only=True)
        phrases = [as_phrase(word, segment, tokenizer, self.spaced) for word in segment.words]
        for term, before in zip(segment.terms, others, strict=True):
            phrases.append(term_phrase(term, forms.get(before), segment, tokenizer))
        required = tuple(phrase for phrase in phrases if phrase and UNK not in phrase[0])
        no_loops = loops or bool(segment.constraints and segment.constraints.no_loops)
        # Chinese and Japanese write many numbers without digits, which their translations need.
        no_digits = bool(required and segment.words) and self.planner.spaced and not segment.has_numbers
        return replace(segment, constraints=Constraints(required, no_loops, no_digits, has_terms=bool(others)))


def is_better(plan: Plan, earlier: list[Candidate], new: Translation) -> bool:
    """Tell whether to take a new attempt. Parts must bring text back: half of the shortest, or the last one."""
    if len(plan) == 1 or any(each.is_broken for each in earlier):
        return True
    parts = [part for part in plan if isinstance(part, Segment)]
    sizes = [len(part.text) for part in parts]
    restored = sum(len(span.text) - len(span.substitute) for part in parts for span in part.spans if span.text)
    length = len(new.text) - restored  # as the model wrote it
    gain = length - min(len(each.text) for each in earlier)
    rate = length / max(1, sum(sizes))  # characters of translation for each of the source
    if gain >= 0.5 * rate * min(sizes, default=0):
        return True
    # A short last sentence adds less than other wording may take away, so look for the sentence itself.
    last = new.text[len(new.text) - int(rate * sizes[-1]) :]
    return any(each.may_lack_a_sentence and _is_absent(last, each.text) for each in earlier)


def _is_absent(part: str, text: str) -> bool:
    """Tell whether a text has hardly any of the character trigrams of `part`."""
    part, text = part.lower(), text.lower()
    return 3 * sum(part[at : at + 3] in text for at in range(len(part) - 2)) < len(part) - 2
