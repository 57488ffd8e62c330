"""Finds the units in a passage, which is any list of parts: an attribute, a paragraph or a whole page."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from nmt.documents.codes import (
    FOOTNOTE,
    PICTURE,
    Code,
    Kind,
    Part,
    find_pairs,
    goes_on,
    has_letters,
    kind_of,
    merged,
    text_of,
)
from nmt.documents.unit import SCRIPTS, Unit

Passage = list[Part | Unit]  # units, and between them the parts that stay as they are

BREAKS = {Kind.BREAK, Kind.BLOCK}
MAX_DEPTH = 200  # of pairs within pairs


def _decide_line_breaks(parts: Sequence[Part]) -> None:
    """Let each line break end its sentence, unless the sentence goes on."""
    ends = [at for at, part in enumerate(parts) if kind_of(part) in {Kind.LINE_BREAK, *BREAKS}]
    for (start, at), (_, end) in pairwise(pairwise([-1, *ends, len(parts)])):
        code = parts[at]
        if isinstance(code, Code) and code.kind is Kind.LINE_BREAK:
            is_within = goes_on(text_of(parts[start + 1 : at]), text_of(parts[at:end]))
            code.kind = Kind.LINE_BREAK if is_within else Kind.BREAK


def _simplified(pair: list[Part], is_in_script: bool) -> list[Part]:
    """Give a pair, with what it encloses, as few codes as possible."""
    codes = [part for part in pair if isinstance(part, Code)]
    kinds = set(map(kind_of, pair))
    # It holds no text, like a link around a picture, or only the number of a footnote.
    if codes[0].name not in SCRIPTS and (None not in kinds or (is_in_script and not has_letters(pair))):
        kind = Kind.WORD if kinds & {None, Kind.WORD} else Kind.BREAK if Kind.BREAK in kinds else Kind.MARK
        name = next((code.name for code in codes if code.name in {PICTURE, FOOTNOTE}), "")
        return [Code(kind, name=name, group=pair)]
    if codes[1] is pair[1] and codes[1].kind is Kind.OPEN and codes[1].partner is pair[-2]:  # two pairs around one text
        name = codes[1].name if codes[1].name in {*SCRIPTS, "a"} else codes[0].name
        opening, closing = Code(Kind.OPEN, name=name, group=pair[:2]), Code(Kind.CLOSE, name=name, group=pair[-2:])
        opening.partner, closing.partner = closing, opening
        return [opening, *pair[2:-2], closing]
    return pair


def _grouped(parts: Sequence[Part]) -> list[Part]:
    """Simplify each pair, from the inside out."""
    result: list[Part] = []
    path: list[tuple[int, str]] = []  # the start and the name of each open pair
    for part in parts:
        result.append(part)
        if isinstance(part, Code) and part.kind is Kind.OPEN:
            path.append((len(result) - 1, part.name))
            if len(path) > MAX_DEPTH:
                raise RecursionError
        elif kind_of(part) is Kind.CLOSE:
            start, _ = path.pop()
            result[start:] = _simplified(result[start:], is_in_script=bool(path) and path[-1][1] in SCRIPTS)
    return result


def _outermost(parts: Sequence[Part]) -> Iterator[tuple[int, int]]:
    """Yield the range of each pair, and of each other part, that is within no pair."""
    start = depth = 0
    for end, kind in enumerate(map(kind_of, parts), 1):
        depth += (kind is Kind.OPEN) - (kind is Kind.CLOSE)
        if not depth:
            yield start, end
            start = end


def _is_menu(items: list[Sequence[Part]]) -> bool:
    """Tell whether the text is a row of separate links or labels, such as `Home | About us`, and not a sentence."""

    def stands_alone(item: Sequence[Part]) -> bool:
        return isinstance(item[0], Code) and (item[0].name == "a" or text_of(item).lstrip()[:1].isupper())

    worded = list(filter(has_letters, items))
    return len(worded) > 1 and all(map(stands_alone, worded))


def _is_edge(part: Part, keeps_tags: bool) -> bool:
    """Tell whether a part at the start or the end of a unit can stay outside of it."""
    if isinstance(part, str):
        return not part.strip()
    return part.kind in {Kind.WRAP, Kind.LINE_BREAK} or (part.kind is Kind.MARK and not keeps_tags)


def _units(parts: Sequence[Part], keeps_tags: bool) -> Iterator[Part | Unit]:
    """Make units of parts that have no break outside their pairs. What surrounds all of the text stays outside."""
    if not has_letters(parts):
        yield from parts
        return
    inner = [at for at, part in enumerate(parts) if not _is_edge(part, keeps_tags)]
    first, following = parts[inner[0]], text_of(parts[inner[0] : inner[0] + 3])
    if isinstance(first, Code) and first.name == PICTURE and following.lstrip()[:1].isupper():
        del inner[0]  # it is an icon before the sentence, and not a word of it
    body = list(parts[inner[0] : inner[-1] + 1])
    items = [] if keeps_tags else [body[start:end] for start, end in _outermost(body)]
    yield from parts[: inner[0]]
    if len(items) == 1 and len(body) > 1:
        yield from (body[0], *_split(body[1:-1], keeps_tags), body[-1])
    elif _is_menu(list(items)):
        yield from (piece for item in items for piece in _units(item, keeps_tags))
    else:
        yield from _trimmed(body)
    yield from parts[inner[-1] + 1 :]


def _trimmed(parts: list[Part]) -> Passage:
    """Make a unit, without the spaces at its ends."""
    before = after = ""
    if isinstance(first := parts[0], str):
        parts[0] = first.lstrip()
        before = first[: len(first) - len(first.lstrip())]
    if isinstance(last := parts[-1], str):
        parts[-1] = last.rstrip()
        after = last[len(last.rstrip()) :]
    return list(filter(None, [before, Unit(parts), after]))


def _split(parts: Sequence[Part], keeps_tags: bool) -> Iterator[Part | Unit]:
    """Cut at the breaks that are within no pair."""
    done = 0
    for start, end in _outermost(parts):
        if kind_of(parts[start]) in BREAKS:
            yield from (*_units(parts[done:start], keeps_tags), parts[start])
            done = end
    yield from _units(parts[done:], keeps_tags)


def find_units(parts: Sequence[Part], keeps_tags: bool = False) -> Passage:
    """Find what to translate. With `keeps_tags`, a unit keeps every tag, as a segment of a translation memory does."""
    if len(parts := merged(parts)) == 1 and has_letters(parts):  # the usual case needs none of the steps
        return _trimmed(parts)
    find_pairs(parts)
    _decide_line_breaks(parts)
    return list(_split(parts if keeps_tags else _grouped(parts), keeps_tags))
