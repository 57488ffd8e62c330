"""Joins the lines of subtitles into sentences, and divides each translation among those lines again."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from nmt.documents.codes import Code, Kind, Part, find_pairs, kind_of, text_of
from nmt.documents.dividing import SPACES_OR_CHARACTERS, divide, space_between
from nmt.text.direction import SEVERAL
from nmt.text.sentences import Boundary, Certainty, boundaries

MAX_PAUSE = 1.5  # seconds between two cues of one sentence
MAX_PAUSE_IN_SENTENCE = 5.0  # if it clearly goes on
MAX_PIECES = 16  # of one sentence
STOP = re.compile(r"[.!?…。！？؟।][\W_]{0,4}$")
SOUND_END = tuple("♪♫])）】")
NEW_SPEAKER = re.compile(r"[-–—♪♫\[(（【]|>>|[A-Z][A-Z .\d]{1,20}:")


@dataclass(eq=False)
class Row:
    """One line of a cue."""

    before: list[Part]  # the tags around the whole of it
    text: list[Part]
    after: list[Part]
    translation: list[Part] = field(default_factory=list)


@dataclass(eq=False)
class Cue:
    """A text, with the seconds at which it appears and disappears."""

    start: float
    end: float
    rows: list[Row]


@dataclass
class Piece:
    """All that one row holds of one sentence."""

    cue: Cue
    row: Row
    parts: list[Part]


def make_rows(lines: list[list[Part]]) -> list[Row]:
    """Make the rows of a cue. A pair of tags around whole rows stays outside of their text."""
    if all(len(line) == 1 and isinstance(line[0], str) for line in lines):
        return [Row([], line, []) for line in lines]
    find_pairs(part for line in lines for part in line)
    ranges, starts, ends = [], set(), set()
    for line in lines:
        texts = [at for at, part in enumerate(line) if isinstance(part, str) and part.strip()]
        first, last = (texts[0], texts[-1] + 1) if texts else (len(line), len(line))
        ranges.append((first, last))
        starts.update(line[:first])
        ends.update(line[last:] if texts else line)

    def is_inner(part: Part) -> bool:
        if not isinstance(part, Code) or not part.partner:
            return False
        opening, closing = (part, part.partner) if part.kind is Kind.OPEN else (part.partner, part)
        return opening not in starts or closing not in ends

    rows = []
    for line, (first, last) in zip(lines, ranges, strict=True):
        inner = [at for at, part in enumerate(line) if is_inner(part)]
        first, last = min([first, *inner]), max([last, *(at + 1 for at in inner)])
        rows.append(Row(line[:first], line[first:last], line[last:]))
    return rows


def _sentence_starts(text: str) -> list[int]:
    return [offset for offset, certainty in boundaries(text, SEVERAL) if certainty is Certainty.SURE]


def _pieces(cue: Cue, row: Row) -> Iterator[Piece]:
    """Cut a row where a sentence ends within it, unless it has tags."""
    if len(row.text) == 1 and isinstance(text := row.text[0], str):
        for start, end in pairwise([0, *_sentence_starts(text), len(text)]):
            yield Piece(cue, row, [text[start:end].strip()])
    else:
        yield Piece(cue, row, row.text)


def _continues(first: Piece, second: Piece, is_punctuated: bool) -> bool:
    """Tell whether a piece belongs to the sentence of that before it."""
    before, after = text_of(first.parts).strip(), text_of(second.parts).strip()
    has_speaker = any(isinstance(part, Code) and part.name in {"v", "dash"} for part in second.row.before)
    if first.row is second.row or not (before and after) or before.endswith(SOUND_END):
        return False
    is_clear = after.lstrip(".… ")[:1].islower() or before.endswith((",", "、", "，"))
    if NEW_SPEAKER.match(after) or (has_speaker and not _has_same_voice(first.row, second.row)):
        return False
    if STOP.search(before[-5:]) and not is_clear:  # but not after `Mr.`
        tail = before[-80:]
        if Boundary(len(tail) + 1, Certainty.UNLIKELY) not in boundaries(f"{tail} {after}", SEVERAL):
            return False
    pause = second.cue.start - first.cue.end
    is_soon = pause <= MAX_PAUSE_IN_SENTENCE if is_clear else is_punctuated and pause <= MAX_PAUSE
    return first.cue is second.cue or (is_soon and second.cue.start > first.cue.start)


def _has_same_voice(*rows: Row) -> bool:
    first, second = (
        [part.content for part in row.before if isinstance(part, Code) and part.name == "v"] for row in rows
    )
    return bool(first) and first == second


def find_sentences(cues: list[Cue]) -> list[list[Piece]]:
    """Group the pieces of all rows into sentences."""
    # Where few cues end in a stop, as in lyrics, the lack of one says nothing.
    stops = sum(bool(STOP.search(text_of(cue.rows[-1].text))) for cue in cues if cue.rows)
    sentences: list[list[Piece]] = []
    for piece in (piece for cue in cues for row in cue.rows for piece in _pieces(cue, row)):
        last = sentences[-1] if sentences else []
        if 0 < len(last) < MAX_PIECES and _continues(last[-1], piece, is_punctuated=5 * stops >= len(cues)):
            last.append(piece)
        else:
            sentences.append([piece])
    return sentences


def joined(sentence: list[Piece]) -> list[Part]:
    """Return the parts of a whole sentence."""
    parts = list(sentence[0].parts)
    for first, second in pairwise(sentence):
        parts += space_between(text_of(first.parts), text_of(second.parts)), *second.parts
    return parts


def distribute(sentence: list[Piece], translation: list[Part]) -> None:
    """Give each row its share of a sentence's translation. A pair of tags is closed at the end of a cue."""
    shares = divide(translation, [piece.parts for piece in sentence], SPACES_OR_CHARACTERS)
    if len(shares) < len(sentence):  # then each cue needs one first
        firsts = [piece for at, piece in enumerate(sentence) if not at or piece.cue is not sentence[at - 1].cue]
        shares = divide(translation, [piece.parts for piece in firsts], SPACES_OR_CHARACTERS)
        sentence = firsts
    open_tags: list[Code] = []
    for at, piece in enumerate(sentence):
        # With more cues than words, the last word stays on the screen.
        share = shares[at] if at < len(shares) else [text_of(shares[-1])]
        written = piece.row.translation
        if last_text := next((part for part in reversed(written) if isinstance(part, str) and part), ""):
            written.append(space_between(last_text, text_of(share)))
        written += [*open_tags, *share] if at and piece.cue is not sentence[at - 1].cue else share
        for code in share:
            if isinstance(code, Code) and code.kind is Kind.OPEN:
                open_tags.append(code)
            elif kind_of(code) is Kind.CLOSE:
                open_tags.pop()
        if at + 1 < len(sentence) and piece.cue is not sentence[at + 1].cue:
            written += [code.partner for code in reversed(open_tags) if code.partner]
