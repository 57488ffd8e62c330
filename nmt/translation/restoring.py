"""The steps after the model: putting back into a translation all that was taken out of its source."""

import re
from dataclasses import replace

import numpy as np

from nmt.translation.casing import upper
from nmt.translation.checks import Candidate
from nmt.translation.joining import Translation
from nmt.translation.markup import LEAST_SHARE, Links, best_range, needs_alignment, place_marks
from nmt.translation.segment import Kind, Segment, Span, Term
from nmt.translation.substitutes import substitute_end
from nmt.translation.terms import written_target

TOO_SHORT = "the translation is much shorter than its source"
MISPLACED = "a term of the glossary may be in the wrong place"
BY_ORDER = re.compile(r"^(?:%[-+#.\d]*[a-z]{1,3}|%@|\{\})$")


def wants_alignment(segment: Segment, candidate: Candidate) -> bool:
    """Tell whether `restore` needs a word alignment for this translation."""
    return bool(candidate.lost_words or candidate.lost_numbers or candidate.lost_terms) or needs_alignment(segment)


def _are_reordered(substitutes: dict[Span, int]) -> bool:
    """Tell whether placeholders that a program fills in by their order have changed places."""
    words = sorted((word for word in substitutes if BY_ORDER.search(word.text)), key=lambda word: word.offset)
    offsets = [substitutes[word] for word in words]
    return offsets != sorted(offsets)


def _warnings(candidate: Candidate) -> list[str]:
    """Describe each fault that is left in a translation."""
    lost = [word.text for word in candidate.lost_words] + [number.text for number in candidate.lost_numbers]
    lost += [term.targets[0] for term in candidate.lost_terms]
    return [
        *(f"the model left out {text}; it was put back, perhaps in the wrong place" for text in lost),
        *([MISPLACED] if candidate.misplaces_a_term else []),
        *(f"the number {text} may be missing or wrong" for text in candidate.doubtful_numbers),
        *(f"the number {text} is not in the source" for text in candidate.invented_numbers),
        *(
            ["placeholders without a name or number have changed order"]
            if _are_reordered(candidate.substitutes)
            else []
        ),
        *(["the model repeats itself"] if candidate.loops else []),
        *([TOO_SHORT] if candidate.too_short else []),
    ]


def _aligned_range(start: int, end: int, links: Links) -> tuple[int, int]:
    """Return the range of the translation that matches a range of the source."""
    _, first, last = best_range(links.shares(start, end) - LEAST_SHARE)
    return links.words[first][0], links.words[last - 1][1]


def _swaps(candidate: Candidate, links: Links, lang: str) -> dict[Term, tuple[int, int, str]]:
    """Find the model's own words for each lost term, and return the edit that puts the term's target there."""
    taken = [(at, at + len(word.substitute)) for word, at in candidate.substitutes.items()]
    taken += candidate.term_places.values()
    swaps = {}
    for term in candidate.lost_terms:
        free = [not any(a < end and start < b for a, b in taken) for start, end in links.words]
        gains = np.where(free, links.shares(term.start, term.end) - LEAST_SHARE, -len(free))
        gain, first, last = best_range(gains)
        if gain > 0:
            taken.append(place := (links.words[first][0], links.words[last - 1][1]))
            swaps[term] = (*place, written_target(term, lang))
    return swaps


def _prose(text: str, segment: Segment, capitals: bool, lang: str) -> str:
    """Finish a stretch of the model's own words. Beside markup, it may not open a tag or an entity of its own."""
    if capitals:
        kept = {word.lower(): word for word in segment.capitals or ()}
        text = re.sub(r"[^\W\d_]+", lambda word: kept.get(word[0].lower()) or upper(word[0], lang), text)
    if re.search("[<>&]", text) and any(span.text.strip("\0").startswith(("<", "&")) for span in segment.spans):
        text = re.sub("[<>&]", lambda sign: sign[0] if sign[0] in segment.text else "", text)
    return text


def restore(segment: Segment, candidate: Candidate, links: Links, lang: str) -> Translation:
    """Replace the substitutes, and put back the tags and the capitals. As a last resort, insert what is still lost."""
    text, hypothesis = candidate.text, candidate.hypothesis
    marks = [span for span in segment.spans if not span.substitute]
    edits = [(at, at, span.text) for at, span in place_marks(marks, segment.text, links)] if marks else []
    swaps = _swaps(candidate, links, lang) if candidate.swaps_terms else {}
    edits += swaps.values()
    candidate = replace(candidate, lost_terms=[term for term in candidate.lost_terms if term not in swaps])
    lost = [(word.offset, word.end, word.text) for word in candidate.lost_words] + list(candidate.lost_numbers)
    lost += [(term.start, term.end, term.targets[0]) for term in candidate.lost_terms]
    for start, end, shown in lost:
        at = _aligned_range(start, end, links)[0]
        follows_word = links.spaced and text[:at][-1:].isalnum()  # as it does before a full stop
        edits.append((at, at, f" {shown}" if follows_word else f"{shown} "))
    edits += [
        (at, substitute_end(word, at, segment.text, text), word.text) for word, at in candidate.substitutes.items()
    ]
    loud = [_aligned_range(span.offset, span.end, links) for span in segment.spans if span.kind is Kind.CAPITALS]
    edits += [(at, at, "") for each in loud for at in each]
    edits.sort(key=lambda edit: edit[:2])
    parts: list[str] = []
    done = 0
    for start, end, new in [*edits, (len(text), len(text), "")]:
        capitals = segment.capitals is not None or any(first <= done < last for first, last in loud)
        parts += _prose(text[done:start], segment, capitals, lang), new
        done = max(done, end)
    translation = Translation("".join(parts), hypothesis.log_prob, hypothesis.score)
    return translation.rated(candidate.confidence).warned(_warnings(candidate))
