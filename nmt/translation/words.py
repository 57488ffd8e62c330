"""Finding a term in a text: where words start and end in any script, and which words are forms of one word."""

import unicodedata
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from itertools import takewhile
from operator import eq

import regex

from nmt.text.languages import language_code, parse_language

WITHOUT_SPACES = r"\p{scx=Han}\p{scx=Hira}\p{scx=Kana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
# A letter or a digit of a script that has spaces. In the other scripts, a word may start or end anywhere.
SPACED = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{WITHOUT_SPACES}]]"
WITHIN_WORD = regex.compile(rf"(?V1)(?<={SPACED}){SPACED}|\p{{M}}")
UNSPACED = regex.compile(rf"[{WITHOUT_SPACES}]")
PARTICLE = regex.compile(r"\p{Hangul}")  # Korean writes its particles right after a word
PREFIXES = regex.compile("[وف]?(?:[بك]?ال|لل|[بكل])?|ו?ש?[בכלמ]?ה?")  # "and", "in" and "the" in Arabic and Hebrew
UNIT = regex.compile(rf"(?V1){SPACED}+|[^\s-]\p{{M}}*")  # a word, or any other sign but a hyphen
SIGNS = str.maketrans("’ʼ‐‑\u00a0\u202f", "''--  ")
COMPOUNDING = {"af", "da", "de", "et", "fi", "hu", "is", "lb", "nl", "no", "sv"}  # they join nouns into one word
LEAST_PART = 4  # letters of each part of a compound
MOST_CHANGED, MOST_ADDED = 2, 4  # letters at the end of a word, by inflection


def plain_signs(text: str) -> str:
    """Give apostrophes, hyphens and spaces their plain form. No character moves."""
    return text if text.isascii() else text.translate(SIGNS)


def lower_case(text: str) -> str:
    """Write a text in lower case. No character moves."""
    return text.replace("İ", "i").lower()


def is_boundary(text: str, at: int, ends_word: bool = False) -> bool:
    """Tell whether a word can start or end at this offset."""
    return not WITHIN_WORD.match(text, at) or bool(ends_word and PARTICLE.match(text, at))


@cache
def _stemmer(lang: str) -> Callable[[str], str] | None:
    """Return the Snowball stemmer of a language, if there is one."""
    import snowballstemmer

    language = parse_language(language_code(lang))
    name = language.language_name().lower() if language else ""
    if name not in snowballstemmer.algorithms():
        return None
    return lambda word: snowballstemmer.stemmer(name).stemWord(word)  # a new one, because threads cannot share it


def _bare(word: str) -> str:
    """Write a word in lower case, and each letter without its accent."""
    return "".join(unicodedata.normalize("NFD", char)[0] if char < "\u0530" else char for char in lower_case(word))


@lru_cache(maxsize=1 << 16)
def _is_form(form: str, word: str, lang: str) -> bool:
    """Tell whether `form` is `word`, perhaps inflected or with more capitals, or a compound of it."""
    if form in {word, word[0].upper() + word[1:], word.upper()}:
        return True
    small, base = lower_case(form), lower_case(word)
    if not word[-1].isalpha() or len(word) < 2:
        return False
    may_be_part = language_code(lang) in COMPOUNDING and LEAST_PART <= len(word) <= len(form) - LEAST_PART
    if may_be_part and (small.startswith(base) or small.endswith(base)):
        return True
    if form.endswith(word) and PREFIXES.fullmatch(form[: -len(word)]) and len(word) > 2:
        return True
    if any(own.isupper() and not other.isupper() for own, other in zip(word, form, strict=False)):
        return False
    kept = sum(takewhile(bool, map(eq, _bare(form), _bare(word))))  # the letters that both start with
    changed, added = len(word) - kept, len(form) - kept
    if changed > MOST_CHANGED or added > MOST_ADDED or (changed and kept < 3):
        return False
    if small == base + "s" or (PARTICLE.match(word) and not changed):
        return True
    stem = _stemmer(lang)
    return stem(small) == stem(base) if stem else kept >= 4 and changed <= 1


def occurrences(phrase: str, text: str, lang: str) -> Iterator[tuple[int, int]]:
    """Yield the ranges where a text has a phrase, with each of its words in any form. Hyphens count as spaces."""
    wanted, found = UNIT.findall(plain_signs(phrase)) or [phrase], list(UNIT.finditer(plain_signs(text)))
    for at in range(len(found) - len(wanted) + 1):
        if all(_is_form(found[at + step][0], word, lang) for step, word in enumerate(wanted)):
            yield found[at].start(), found[at + len(wanted) - 1].end()
