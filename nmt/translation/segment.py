"""A segment: text on its way to the model, together with all that was taken out of it and must go back."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from itertools import accumulate
from typing import NamedTuple, Self

from nmt.search.constraints import Constraints
from nmt.text.direction import SEVERAL, Direction

HIDDEN = "\ufffc"  # holds the place of a protected span, until the span gets its substitute
JOIN = "\0"  # beside a span that separates two words itself, such as <br>. The spaces next to it are removed at the end
UNKNOWN = Direction(SEVERAL, SEVERAL)


class Kind(Enum):
    """How a span finds its place in the translation."""

    WORD = auto()  # it is a word of the sentence, such as a placeholder. The model translates a substitute for it
    OPEN = auto()  # it is an opening tag, and goes before the translation of what it encloses
    CLOSE = auto()
    BEFORE = auto()  # it goes before the translation of the next word
    AFTER = auto()  # it goes after the translation of the last word
    CAPITALS = auto()  # the words under it were in capitals, and so is their translation


class Span(NamedTuple):
    """Something that the model does not see."""

    kind: Kind
    text: str  # what goes back into the translation
    substitute: str = ""  # what the segment's text holds in its place
    pair: int = -1  # the same for an opening tag and its closing tag
    offset: int = 0  # in the segment's text

    @property
    def end(self) -> int:
        """The offset after its substitute."""
        return self.offset + len(self.substitute)


class Term(NamedTuple):
    """A term of the glossary, in a segment's text."""

    start: int
    end: int
    text: str  # as the source has it
    targets: tuple[str, ...]  # any one will do
    recased: bool = False  # the source has it with capitals, and the glossary without

    def moved(self, start: int, end: int) -> Self:
        """Return the term at another range."""
        return self._replace(start=start, end=end)


class Edit(NamedTuple):
    """Replaces a range of a segment's text, with other text or with the substitute of a new span."""

    start: int
    end: int
    new: str | Span

    @property
    def text(self) -> str:
        """What the segment's text gets."""
        return self.new.substitute if isinstance(self.new, Span) else self.new


def _edited_terms(terms: Sequence[Term], edits: list[Edit]) -> tuple[Term, ...]:
    """Move terms with their text. A term that starts or ends within an edit keeps its place there, if it can."""
    ends = [edit.end for edit in edits]
    shifts = [0, *accumulate(len(edit.text) - (edit.end - edit.start) for edit in edits)]

    def moved(offset: int, is_end: bool) -> int:
        done = bisect_right(ends, offset)
        while is_end and done and edits[done - 1].start == offset:  # text that is inserted after a term stays outside
            done -= 1
        if done < len(edits) and edits[done].start < offset:
            offset = min(offset, edits[done].start + len(edits[done].text))
        return offset + shifts[done]

    return tuple(term.moved(moved(term.start, False), moved(term.end, True)) for term in terms)


@dataclass(slots=True)
class Segment:
    """A line, or a part of one, as the model will read it."""

    text: str
    tag: str | None = None  # of a corpus or a target language
    spans: Sequence[Span] = ()  # in the order of their offsets
    capitals: tuple[str, ...] | None = None  # if it was in capitals: the words that were not, such as "km"
    sentences: int = 1  # that it may hold
    constraints: Constraints | None = None
    ids: list[int] = field(default_factory=list)
    direction: Direction = UNKNOWN
    terms: tuple[Term, ...] = ()  # in order

    @property
    def words(self) -> list[Span]:
        """The protected spans that have a substitute."""
        return [span for span in self.spans if span.kind is Kind.WORD]

    @property
    def shown_tags(self) -> list[Span]:
        """The tags that are written out in its text, for a model that has learnt them."""
        return [span for span in self.spans if span.substitute and span.kind in {Kind.OPEN, Kind.CLOSE}]

    @property
    def has_numbers(self) -> bool:
        """Whether it holds any digit besides those of its substitutes."""
        return sum(map(str.isdecimal, self.text)) > sum(map(str.isdecimal, "".join(w.substitute for w in self.words)))

    def edit(self, edits: Iterable[Edit]) -> Self:
        """Apply edits that are in order and do not overlap. Spans move with the text, and replaced words go."""
        if not (edits := list(edits)):
            return self
        parts: list[str] = []
        spans, old = [], list(reversed(self.spans))
        done = shift = 0
        for edit in [*edits, Edit(len(self.text), len(self.text), "")]:
            (start, end, new), text = edit, edit.text
            while old and old[-1].offset <= start and not (old[-1].kind is Kind.WORD and old[-1].offset == start):
                spans.append(old[-1]._replace(offset=old.pop().offset + shift))
            if isinstance(new, Span):
                spans.append(new._replace(offset=start + shift))
            parts += self.text[done:start], text
            done, shift = end, shift + len(text) - (end - start)
            while old and old[-1].offset < end:
                if (inside := old.pop()).kind is not Kind.WORD:
                    spans.append(inside._replace(offset=end + shift))
        terms = self.terms and _edited_terms(self.terms, edits)
        return replace(self, text="".join(parts), spans=spans, terms=terms)

    def cut(self, offsets: Sequence[int]) -> list[Self]:
        """Cut at rising offsets. A span at a cut stays with the words that it belongs to."""
        parts, old, start = [], list(reversed(self.spans)), 0
        for number, end in enumerate([*offsets, len(self.text)]):
            spans = []
            while old and (
                old[-1].offset < end
                or number == len(offsets)
                or (old[-1].offset == end and old[-1].kind in {Kind.CLOSE, Kind.AFTER})
            ):
                spans.append(old[-1]._replace(offset=old.pop().offset - start))
            own = self.terms[bisect_left(self.terms, (start,)) : bisect_left(self.terms, (end,))]
            terms = tuple(term.moved(term.start - start, min(term.end, end) - start) for term in own)
            parts.append(replace(self, text=self.text[start:end], spans=spans, terms=terms))
            start = end
        return parts

    def copied(self) -> str:
        """Put the spans back where they were, for text that is not translated."""
        shown = (span for span in self.spans if span.kind is not Kind.CAPITALS)
        return splice(self.text, [(span.offset, span.end, span.text) for span in shown])


Plan = list[str | Segment]  # a line: segments to translate, and between them text that is final


def splice(text: str, edits: Iterable[tuple[int, int, str]]) -> str:
    """Replace ranges of a text. They must be in order."""
    parts: list[str] = []
    done = 0
    for start, end, new in edits:
        parts += text[done:start], new
        done = max(done, end)
    return "".join(parts) + text[done:]


def mask(text: str, ranges: Iterable[tuple[int, int]]) -> str:
    """Hide ranges of a text from a search, without moving the rest."""
    return splice(text, [(start, end, HIDDEN * (end - start)) for start, end in sorted(ranges)])
