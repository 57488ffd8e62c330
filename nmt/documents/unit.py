"""A unit is text that is translated as one line, with simple tags and placeholders in place of its codes.

Only the unit's own codes come back from a translation, each exactly once. All else that the model writes is text.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, count, groupby

from nmt.documents.codes import FOOTNOTE, STANDALONE, Code, Kind, Part, kind_of, merged, split_codes, text_of, ungrouped
from nmt.documents.dividing import SPACES, divide, space_between

SCRIPTS = {"sup", "sub"}  # the pipeline knows formulas and footnotes by these tags
# The tags are those that training makes of a translation memory's codes, so that a model or a memory may know them.
TOKEN = re.compile(r'(<g id="\d+">|<(?:x|br) id="\d+"/>|</g>|</?su[bp]>|\{\d+\})')
# A document may hold these as text. The last would choose a target language.
LOOKALIKE = re.compile(r'(<g id="\d+">|<(?:x|br) id="\d+"/>|</g>|</?su[bp]>|^>>[\w.-]+<<)')
CONTROLS = re.compile("[\0-\x1f\x7f-\x9f\u2028\u2029\ufffe\uffff]")
MISPLACED = "a tag or a placeholder was lost or misplaced; it was put back, perhaps in the wrong place"


def _without_lookalikes(parts: Sequence[Part]) -> Iterator[Part]:
    for part in parts:
        if isinstance(part, str) and "<" in part:
            yield from split_codes(part, LOOKALIKE, lambda text: Code(Kind.WORD, group=[text]))
        else:
            yield part


def _with_spaces_in_breaks(parts: list[Part]) -> list[Part]:
    """Make each break one code with the white space around it, which the pipeline would not keep."""
    result: list[Part] = []
    for is_gap, group in groupby(parts, lambda part: kind_of(part) in {Kind.BREAK, Kind.WRAP} or part == " "):
        gap = list(group)
        result += [Code(Kind.BREAK, group=gap)] if is_gap and Kind.BREAK in map(kind_of, gap) else gap
    return merged(result)


def _token(code: Code, number: int, before: str, after: str) -> str:
    """Choose what stands for a code in the line, given the characters on either side of it."""
    if code.kind is Kind.OPEN:
        return f"<{code.name}>" if code.name in SCRIPTS else f'<g id="{number}">'
    if code.kind is Kind.WORD:
        return f"{{{number}}}"
    if code.kind is Kind.BREAK:
        return f'<br id="{number}"/>'
    # The pipeline reads a single tag as a space within a word, and as a word after a space. An empty pair is neither.
    is_hidden = before == " " or (code.kind is Kind.MARK and before.isalnum() and after.isalnum())
    return f'<g id="{number}"></g>' if is_hidden and code.name != STANDALONE else f'<x id="{number}"/>'


class Unit:
    """Turns parts into a `line` for the pipeline, and that line's translation into parts."""

    __slots__ = ("codes", "line", "parents", "rows", "wraps")

    def __init__(self, parts: Sequence[Part]) -> None:
        self.codes: dict[Code, str] = {}  # each with its token
        self.parents: dict[Code, Code] = {}  # for a code within a pair, the code that opens that pair
        self.wraps: list[Code] = []
        self.rows: list[list[Part]] = [[]]  # the parts between the wraps
        parts = list(_without_lookalikes(parts))
        if Kind.BREAK in map(kind_of, parts):
            words = (re.split("( )", part) if isinstance(part, str) else [part] for part in parts)
            parts = _with_spaces_in_breaks(list(filter(None, chain.from_iterable(words))))
        self.line = CONTROLS.sub(" ", "".join(self._encode(parts)))

    def _encode(self, parts: list[Part]) -> Iterator[str]:
        taken = set(re.findall(r"\{(\d+)\}", text_of(parts)))
        numbers = (number for number in count(1) if str(number) not in taken)
        path: list[Code] = []
        before = ""
        for part, following in zip(parts, [*parts[1:], ""], strict=True):
            after = following[:1] if isinstance(following, str) else "x"
            if isinstance(part, Code) and part.kind is Kind.WRAP:
                self.wraps.append(part)
                self.rows.append([])
                yield (before := space_between(before, after))
                continue
            self.rows[-1].append(part)
            if isinstance(part, str):
                before = part[-1:]
                yield part
            elif part.kind is Kind.CLOSE:
                yield f"</{part.name}>" if path.pop().name in SCRIPTS else "</g>"
            else:
                token = _token(part, next(numbers), before, after)
                self.codes[part] = token.removesuffix("</g>")
                if path:
                    self.parents[part] = path[-1]
                if part.kind is Kind.OPEN:
                    path.append(part)
                elif part.kind is Kind.WORD:
                    before = "}"
                yield token

    def restore(self, translation: str) -> tuple[list[Part], list[str]]:
        """Return the parts of a translation, wrapped like the source, and any warnings."""
        text = CONTROLS.sub(" ", translation).strip()
        parts, is_intact = self._decode(text) if self.codes else ([text], True)
        if self.wraps:
            first, *others = divide(parts, self.rows, SPACES)
            parts = first + [part for wrap, row in zip(self.wraps, others, strict=False) for part in (wrap, *row)]
        return list(ungrouped(parts)), [] if is_intact else [MISPLACED]

    def _decode(self, text: str) -> tuple[list[Part], bool]:
        """Put each code in the pair that held it in the source, wherever the translation has it."""
        unused: dict[str, list[Code]] = defaultdict(list)
        for code, token in reversed(self.codes.items()):
            unused[token].append(code)
        children: dict[Code | None, list[Part]] = defaultdict(list)
        path: list[Code | None] = [None]
        is_intact = True
        for piece in filter(None, TOKEN.split(text)):
            here = children[path[-1]]
            if unused.get(piece):
                code = unused[piece].pop()
                home = children[self.parents.get(code)]
                if home is not here and code.kind is Kind.WORD:
                    is_intact = False
                    _move_word(code, here, home)
                else:
                    home.append(code)
                if code.kind is Kind.OPEN or piece.startswith("<g"):
                    path.append(code if code.kind is Kind.OPEN else path[-1])
            elif piece in {"</g>", "</sup>", "</sub>"} and len(path) > 1:
                path.pop()
            else:
                here.append(piece)
        for code in (code for codes in unused.values() for code in reversed(codes)):
            is_intact = False
            children[self.parents.get(code)] += [" ", code] if code.kind is Kind.WORD else [code]
        ranks = {code: rank for rank, code in enumerate(filter(_keeps_order, self.codes))}
        for siblings in children.values():
            _put_in_order(siblings, ranks)
        return list(_flattened(children, None)), is_intact


def _keeps_order(code: Code) -> bool:
    """Tell whether a code may depend on those before it, like the end of a bookmark or a time within a cue."""
    return code.kind in {Kind.MARK, Kind.BREAK} and code.name not in {FOOTNOTE, STANDALONE}


def _put_in_order(parts: list[Part], ranks: dict[Code, int]) -> None:
    """Let the codes that have a rank change places, so that they come in their order."""
    ranked = {at: part for at, part in enumerate(parts) if isinstance(part, Code) and part in ranks}
    for at, code in zip(ranked, sorted(ranked.values(), key=ranks.__getitem__), strict=True):
        parts[at] = code


def _move_word(word: Code, here: list[Part], home: list[Part]) -> None:
    """Move a word into the pair that it belongs to, together with a space."""
    if here and isinstance(here[-1], str):
        here[-1] = here[-1].removesuffix(" ")
    home += [" ", word] if home else [word, " "]


def _flattened(children: dict[Code | None, list[Part]], parent: Code | None) -> Iterator[Part]:
    for part in children[parent]:
        yield part
        if isinstance(part, Code) and part.kind is Kind.OPEN and part.partner:
            yield from _flattened(children, part)
            yield part.partner
