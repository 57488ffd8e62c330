"""Getting a glossary's terms into a translation.

The model first translates freely, so that it can inflect a term. If a term is missing, search runs again and must
write it. Where that cannot work, the term is protected like a placeholder. Where it finds no good place, the term
replaces the model's own words for it.
"""

import re

from nmt.search.constraints import Phrase
from nmt.text.languages import language_code, separates_words
from nmt.token_ids import UNK
from nmt.tokenizer.base import Tokenizer
from nmt.translation.casing import upper
from nmt.translation.segment import HIDDEN, Edit, Kind, Plan, Segment, Span, Term, mask
from nmt.translation.splitting import LETTER
from nmt.translation.words import occurrences

RARE = 3  # pieces for each word
ELIDING = {"ca", "fr", "it"}  # they join an article to the next word, as in l'école


def find_targets(terms: tuple[Term, ...], translation: str, lang: str) -> dict[Term, tuple[int, int]]:
    """Return the range of each term's target, for those that a translation holds. No words serve two terms."""
    found = {}
    for term in sorted(terms, key=lambda term: -max(map(len, term.targets))):
        targets = sorted(term.targets, key=len, reverse=True)
        if place := next((place for target in targets for place in occurrences(target, translation, lang)), None):
            found[term], translation = place, mask(translation, [place])
    return found


def written_target(term: Term, lang: str) -> str:
    """Return a term's first target. It takes the capitals that the source has added to the term."""
    target = term.targets[0]
    if term.recased and term.text.isupper() and len(term.text) > 1:
        return upper(target, lang)
    return upper(target[0], lang) + target[1:] if term.recased and not term.start and target.islower() else target


def whole_term(segment: Segment) -> Plan:
    """Translate a segment without the model if it is only a term with one target, as a label or a heading may be."""
    if len(segment.terms) != 1 or len((term := segment.terms[0]).targets) > 1:
        return [segment]
    if LETTER.search(segment.text[: term.start] + segment.text[term.end :]):
        return [segment]
    if any(term.start < span.offset < term.end for span in segment.spans):
        return [segment]
    return [segment.edit([Edit(term.start, term.end, written_target(term, segment.direction.target))]).copied()]


def is_label(term: Term, segment: Segment, tokenizer: Tokenizer) -> bool:
    """Tell whether a term is best carried through like a placeholder, because search would find no good place for it.

    That is so if it has one target, and tags enclose it or the model hardly knows its words. So it is if the model
    cannot spell any target, or if a target has a sign that the model may not write beside markup.
    """
    if segment.spans and re.search("[<>&]", "".join(term.targets)):
        return True
    opens = any(span.kind is Kind.OPEN and span.end == term.start for span in segment.spans)
    closes = any(span.kind is Kind.CLOSE and span.offset == term.end for span in segment.spans)
    is_rare = tokenizer.count(segment.text[term.start : term.end]) >= RARE * len(term.text.split())
    is_fixed = len(term.targets) == 1 and (is_rare or (opens and closes))
    return is_fixed or not term_phrase(term, None, segment, tokenizer)


def protected_target(term: Term, lang: str) -> Edit:
    """Return the edit that turns a term into a protected word, which comes back as its target."""
    return Edit(term.start, term.end, Span(Kind.WORD, written_target(term, lang), HIDDEN))


def term_phrase(term: Term, own_form: str | None, segment: Segment, tokenizer: Tokenizer) -> Phrase:
    """Spell a term's targets in tokens, for constrained search. `own_form` is how the model has written it before."""
    lang = segment.direction.target
    texts = [*term.targets, *([own_form] if own_form else [])]
    texts += [upper(text[0], lang) + text[1:] for text in texts if not term.start and text.islower()]
    spellings = [tokenizer.split(text, target=True) for text in texts]
    follows_sign = term.start > 0 and segment.text[term.start - 1] in "([\"'“„«/-"
    elides = language_code(lang) in ELIDING
    spellings += [
        tokenizer.split_within_word(text)
        for text in texts
        if follows_sign or not separates_words(lang) or (elides and text[0].lower() in "aeiouhàâéèêîô")
    ]
    barred = {UNK, *tokenizer.barred}
    return tuple(dict.fromkeys(tuple(ids) for ids in spellings if ids and barred.isdisjoint(ids)))
