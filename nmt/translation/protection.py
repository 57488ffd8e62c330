"""Finding what must come through a translation unchanged: placeholders, addresses, tags, entities and emoji."""

import re
import unicodedata
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache

from nmt.errors import UserError
from nmt.text.sentences import BRACKET
from nmt.translation.numbers import UNITS
from nmt.translation.patterns import built_in_pattern
from nmt.translation.segment import HIDDEN, JOIN, Edit, Kind, Segment, Span, mask

VERBATIM = {"code", "samp", "tt", "var", "pre", "script", "style", "ph"}  # elements that hold no prose
NATIVE_CODE = {"bpt", "ept", "it"}  # XLIFF's elements that hold the tags of another format
BLOCKS = {"br", "hr", "p", "div", "li", "ul", "ol", "dt", "dd", "td", "th", "tr", "table", "title", "option"}
BLOCKS |= {"blockquote", "h1", "h2", "h3", "h4", "h5", "h6"}
SPACES = {"&nbsp;", "&#160;", "&#xa0;", "&thinsp;", "&ensp;", "&emsp;"}
APOSTROPHES = {"&#39;", "&#039;", "&#x27;", "&apos;", "&rsquo;", "&#8217;"}
BLOCK = re.compile(rf"{JOIN}?(?:</?(?:{'|'.join(BLOCKS)})[\s/>]|\\[nrt])", re.IGNORECASE)
UNTRANSLATED = re.compile(r"""\stranslate=["']?no\b|\sclass=[^>]*\bnotranslate\b""")
MEASURE = re.compile(r"(?:\d[\d.,]* ?|\b)[a-z]{1,2}[²³]|(?:(?<!\S)[-−])?\d[\d.,]* ?°[CF]\b")
ADDRESS = re.compile(r"://|www\.|\w@\w")
TAGS_BEFORE, TAGS_AFTER = re.compile(r"(?:<[^<>]*>){1,8}$"), re.compile(r"(?:<[^<>]*>){0,8}")
DIGITS_BEFORE, DIGITS_AFTER = re.compile(r"\d[\d.,:]*$"), re.compile(r"(?:[.,:]?\d)+")


@lru_cache(maxsize=64)
def user_pattern(pattern: str) -> re.Pattern[str]:
    """Compile a pattern of `--protect`."""
    try:
        return re.compile(pattern)
    except (re.error, TypeError, RecursionError, OverflowError) as error:
        raise UserError(f"--protect {pattern}: not a regular expression ({error}); correct it") from None


def _word(text: str, start: int, end: int) -> Edit:
    """Return the edit that hides a protected word, which will get a substitute."""
    return Edit(start, end, Span(Kind.WORD, text[start:end], HIDDEN))


def _mark(text: str, start: int, end: int, separates: bool = False) -> Edit:
    """Take out something that is not a word. If it is all that separates two words, the model reads a space."""
    before, after = text[start - 1 : start].strip(), text[end : end + 1].strip()
    if separates and before and after:
        return Edit(start, end, Span(Kind.BEFORE, JOIN + text[start:end] + JOIN))
    return Edit(start, end, Span(Kind.AFTER if before and not after.isalnum() else Kind.BEFORE, text[start:end]))


def _unit_around(text: str, start: int, end: int) -> tuple[int, int] | None:
    """Return the range of a measure such as `25 m²` or `20 °C`, given that of its sign."""
    measures = MEASURE.finditer(text, max(0, start - 20), end + 2)
    return next((found.span() for found in measures if found.start() < start < found.end()), None)


def _symbol(text: str, start: int, end: int, spaced: bool) -> Edit:
    """Protect an entity, an emoji or a sign. Alone within a sentence it is a word, as in `salt &amp; pepper`."""
    before, after, symbol = text[start - 1 : start], text[end : end + 1], text[start:end]
    if unit := symbol in {"²", "³", "°"} and _unit_around(text, start, end):
        return _word(text, *unit)
    within_word = spaced and before.isalnum() and after.isalnum()
    if symbol.lower() in SPACES or (within_word and not symbol.isascii() and not before.isdigit()):
        return _mark(text, start, end, separates=True)
    if within_word and symbol in APOSTROPHES:  # the translation may have no apostrophe to put it in
        return Edit(start, end, "'")
    if within_word:  # R&amp;D
        left, right = re.search(r"\w*$", text[max(0, start - 40) : start]), re.match(r"\w*", text[end : end + 40])
        return _word(text, start - len(left[0] if left else ""), end + len(right[0] if right else ""))
    alone = before in {" ", ">"} and after and not after.isalnum() and text[max(0, start - 2)] not in ".!?"
    return _word(text, start, end) if alone or before.isdigit() or after.isdigit() else _mark(text, start, end)


def _partners(found: list[re.Match[str]]) -> dict[int, int]:
    """Match opening marks with closing marks, by their indices. The pairs never cross."""
    partners: dict[int, int] = {}
    waiting: list[tuple[int, str]] = []
    open_names = Counter[str]()
    for index, mark in enumerate(found):
        name = mark["name"] or mark["bb_name"] or mark["opening"] or mark["closing"] or "["
        if mark["closes"] or mark["bb_closes"] or mark["closing"] or mark["target"]:
            while open_names[name]:
                start, other = waiting.pop()
                open_names[other] -= 1
                if other == name:
                    partners |= {start: index, index: start}
                    break
        elif mark.lastgroup in {"tag", "bb", "opening", "link"} and not mark["empty"]:
            waiting.append((index, name))
            open_names[name] += 1
    return partners


def _built_in(text: str, found: list[re.Match[str]], spaced: bool) -> Iterator[Edit]:
    """Turn the matches of the built-in patterns into edits that take them out of the text."""
    partners, done = _partners(found), 0
    for index, match in enumerate(found):
        (start, end), name, partner = match.span(), (match["name"] or "").lower(), partners.get(index)
        is_verbatim = name in VERBATIM or name in NATIVE_CODE or UNTRANSLATED.search(match[0])
        if start < done:
            continue
        if match.lastgroup == "word":
            yield _word(text, start, end)
        elif match.lastgroup == "symbol":
            yield _symbol(text, start, end, spaced)
        elif partner is not None and partner > index and is_verbatim:
            done = found[partner].end()
            yield _mark(text, start, done) if name in NATIVE_CODE else _word(text, start, done)
        elif partner is not None:
            join = JOIN if name in BLOCKS and _separates(text, start, end) else ""
            shown = join + text[start:end] + join
            yield Edit(start, end, Span(Kind.OPEN if partner > index else Kind.CLOSE, shown, pair=min(index, partner)))
        elif match.lastgroup in {"tag", "opaque"}:
            may_be_word = name and not match["closes"] and name not in {*BLOCKS, "bx", "ex"}
            if may_be_word and _stands_alone(text, start, end):
                yield _word(text, start, end)
            else:
                yield _mark(text, start, end, bool(BLOCK.match(match[0])) or _separates(text, start, end))


def _separates(text: str, start: int, end: int) -> bool:
    """Tell whether a tag, with those that touch it, is all that lies between two words."""
    before = TAGS_BEFORE.search(text, max(0, start - 100), start) if text[start - 1 : start] == ">" else None
    start, end = before.start() if before else start, TAGS_AFTER.match(text, end).end()  # type: ignore[union-attr]
    return bool(text[start - 1 : start].strip()) and text[end : end + 1].isalnum()


def _stands_alone(text: str, start: int, end: int) -> bool:
    """Tell whether a tag stands where a word would, as in `Open <file> now`."""
    after = text[end : end + 2]
    return (text[start - 1 : start] == " " and not after[:1].isalnum()) or (
        not start and after[:1] == " " and after[1:].islower()
    )


def _joins(gap: str, word: str) -> bool:
    """Tell whether a protected word is one with that before it. So is each further address of a list."""
    return bool(re.fullmatch(r" |[^\w\s]{1,2}", gap) or (gap in {", ", "; "} and ADDRESS.search(word)))


def _merged(text: str, edits: list[Edit]) -> list[Edit]:
    """Drop edits that overlap an earlier one. Join words that touch each other or digits: `{a}/{b}`, `{0}.1`."""
    merged: list[Edit] = []
    for start, end, new in edits:
        done = merged[-1].end if merged else 0
        is_word = isinstance(new, Span) and new.kind is Kind.WORD
        follows_word = bool(merged) and getattr(merged[-1].new, "kind", None) is Kind.WORD
        if is_word and follows_word and (start <= done or _joins(text[done:start], text[start:end])):
            start, end = merged.pop().start, max(end, done)
        elif start < done:
            continue
        elif is_word and (digits := DIGITS_BEFORE.search(text, max(done, start - 30), start)):
            start = digits.start()
        if is_word and (digits := DIGITS_AFTER.match(text, end)):
            end = digits.end()
        merged.append(Edit(start, end, new))
    return [_word(text, *edit[:2]) if getattr(edit.new, "kind", None) is Kind.WORD else edit for edit in merged]


def _apply(segment: Segment, edits: list[Edit]) -> Segment:
    """Apply the edits, with a space for each span that separates two words."""
    spaced: list[Edit] = []
    for edit in edits:
        spaced.append(edit)
        if isinstance(edit.new, Span) and edit.new.text.startswith(JOIN):
            spaced.append(Edit(edit.end, edit.end, " "))
    return segment.edit(spaced)


def _users_words(text: str, patterns: Sequence[str]) -> Iterator[Edit]:
    """Protect the matches of the user's patterns. None may cut a tag or a placeholder, which is protected anyway."""
    built_in = [(-1, -1), *(found.span() for found in built_in_pattern().finditer(text))]
    for start, end in (found.span() for each in patterns for found in user_pattern(each).finditer(text) if found[0]):
        first, last = (built_in[bisect_left(built_in, (at + 1,)) - 1] for at in (start, end - 1))
        if end > first[1] or (start, end) == first:
            yield _word(text, first[0] if start < first[1] else start, max(end, last[1]))


def protect(
    segment: Segment, patterns: Sequence[str], unreadable: set[str], spaced: bool, terms: Sequence[Edit] = ()
) -> Segment:
    """Take the protected spans out of a line. The user's `patterns` come first, and `unreadable` characters last.

    `terms` replace the glossary's terms that hold such characters, unless they lie in protected text.
    """
    text = segment.text
    own = list(_users_words(text, patterns)) if patterns else []
    masked = mask(text, [edit[:2] for edit in _merged(text, sorted(own, key=lambda edit: (edit.start, -edit.end)))])
    edits = list(_built_in(text, list(built_in_pattern().finditer(masked)), spaced))
    if unreadable:
        rest = mask(text, [edit[:2] for edit in _merged(text, edits)])
        terms = [term for term in terms if HIDDEN not in rest[term.start : term.end]]
        edits += *terms, *_unreadable(text, mask(rest, [term[:2] for term in terms]), unreadable - {HIDDEN}, spaced)
    merged, targets = _merged(text, sorted(edits, key=lambda edit: edit.start)), {term[:2]: term for term in terms}
    return _apply(segment, [targets.get(edit[:2], edit) for edit in merged])


def _unreadable(text: str, rest: str, unreadable: set[str], spaced: bool) -> Iterator[Edit]:
    """Protect signs that the model has never seen, and whole words in a script that it has never seen."""
    letters = "".join(char for char in unreadable if char.isalpha() or unicodedata.category(char)[0] == "M")
    signs = "".join(
        char for char in unreadable if char not in letters and not BRACKET.match(char) and not char.isdecimal()
    )
    if letters and spaced:
        initial = r"[A-Za-z][.)\]]"  # or a list mark; the splitter must see both
        words = re.finditer(rf"(?<![^\W\d])(?<![{letters}])(?!{initial})[{letters}]++(?![^\W\d])", rest)
        yield from (_word(text, *found.span()) for found in words)
    for found in re.finditer(f"[{re.escape(signs)}]+", rest) if signs else ():
        start, end = found.span()
        with_number = found[0] in UNITS and re.search(r"\d", text[max(0, start - 2) : end + 1])
        if not with_number:  # the number check looks after such a sign
            yield _symbol(text, start, end, spaced)
