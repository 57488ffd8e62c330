"""Makes sentence pairs from the rows of a table, which may have a title, a header, both or neither."""

import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import dropwhile, islice, pairwise, takewhile, tee
from typing import NamedTuple

from nmt.corpus.pair import EXTRA_COLUMNS, HEADING, NO_DATA, UNTRANSLATED, Pair, make_pair
from nmt.corpus.pair import Row as Translations
from nmt.corpus.records import Record, record_pairs
from nmt.corpus.sides import (
    FILLERS,
    LONGEST_LABEL,
    ROLES,
    ColumnsError,
    ManySides,
    Sides,
    fold,
    language_in,
    non_text_kind,
    quote_labels,
    words,
)
from nmt.errors import UserError
from nmt.text.languages import language_code, parse_language
from nmt.text.lines import as_line

HEADER_ROWS = 20  # the header must be within this many rows from the top
SAMPLE_ROWS = 200
LABEL_WORDS = FILLERS.union(*ROLES, {"id", "lang", "language", "string", "input", "output", "col", "column"})
# What a spreadsheet exports for a failed formula.
FORMULA_ERRORS = {"#N/A", "#VALUE!", "#NAME?", "#REF!", "#ERROR!", "#DIV/0!", "#NUM!", "#NULL!"}
TITLE_ROWS = 3  # a title of several cells has at most this many rows
SENTENCE_SHARE = 0.98  # with fewer sentences below it, a row without one may be a pair, such as a headline
DATE_OR_VERSION = re.compile(r"\d{4}|\d\W{0,3}$")  # as in `May 2024` or `version 2`, but not `3 men`
SENTENCE_END = re.compile(r"""[.!?…。！？।؟]["'”“’»«」)\s]*$""")

Row = tuple[int, list[str], str | None]  # line number, cells, and any reason to skip the row


class Layout(NamedTuple):
    """Says which columns of a table hold the source and the target, and where its data starts."""

    source: int
    target: int
    start: int  # the first row of data
    header: list[str] | None = None
    languages: tuple[int, ...] = ()  # the columns in which each row names the languages of its two sides, if any

    @property
    def needed(self) -> int:
        """Return the number of cells that a row needs to hold both sides."""
        return max(self.source, self.target) + 1


class ShiftTest(NamedTuple):
    """Recognises a shifted row: it has at least `least_cells` cells, and `confirms` is true of them."""

    least_cells: int
    confirms: Callable[[list[str]], bool] = bool


def _filled(cells: list[str]) -> list[str]:
    """Return the cells that are not blank."""
    return [cell for cell in cells if cell.strip()]


def _cell(cells: list[str], position: int) -> str:
    """Return a cell's text, or an empty string if the cell is missing or holds a formula error."""
    return cells[position] if position < len(cells) and cells[position] not in FORMULA_ERRORS else ""


def _is_label(cell: str) -> bool:
    """Tell whether a cell has only words that are typical of headers, such as `source text` or `column1`."""
    found = {word.rstrip("0123456789") for word in words(cell[: LONGEST_LABEL + 1])} - {""}
    return bool(found) and found <= LABEL_WORDS


def _is_short(cell: str) -> bool:
    """Tell whether a cell has only one or two words, without the punctuation of a sentence."""
    return bool(re.fullmatch(r"[\w-]{1,20}( [\w-]{1,20})?:?", cell.strip()))


def _names_columns(cells: list[str], sides: Sides) -> bool:
    """Tell whether a row names a language or a side, as a header does."""
    # Only languages with a two-letter code count, because words such as `yes` and `oui` are language codes too.
    return (
        any(map(_is_label, cells))
        or any(sides.matches(cells, name) for name in sides.names)
        or sum(len(language_code(language_in(cell) or "")) == 2 for cell in cells) > 1
    )


def _ends_with_languages(cells: list[str]) -> bool:
    """Tell whether a row is like `dog,Hund,en,de`, as in DeepL's glossaries."""
    codes = [cell.strip() for cell in cells[2:] if re.fullmatch(r"(?i)[a-z]{2}([-_]\w+)?", cell.strip())]
    return len(cells) == 4 and len(codes) == 2 and all(map(parse_language, codes))


def _alone_is_short(cells: list[str], below: list[list[str]]) -> bool:
    """Tell whether a first row is the only one whose cells are all short, as a header's are."""
    short = [all(map(_is_short, _filled(row))) for row in [cells, *below] if len(_filled(row)) > 1]
    return len(short) > 3 and short[0] and not any(short[1:])


def _has_sentence(cells: list[str]) -> bool:
    """Tell whether a cell of a row ends like a sentence."""
    return any(SENTENCE_END.search(cell[-10:]) for cell in cells)


def _is_title(cells: list[str], below: list[list[str]]) -> bool:
    """Tell whether a first row without a sentence is a title, judged by how it differs from the rows below."""
    first, second = _filled(cells)[:2]
    numbered = [cell for cell in (first, second) if re.search(r"\d", cell)]
    dated = len(numbered) == 1 and DATE_OR_VERSION.search(numbered[0])  # a translation would repeat it
    sentences = sum(map(_has_sentence, below))
    if _has_sentence(cells) or len(below) < 2:
        return False
    if dated or first.endswith(":") != second.endswith(":"):
        return 2 * sentences > len(below)
    return len(below) > 2 and sentences >= SENTENCE_SHARE * len(below) and not _alone_is_short(cells, below)


def _holds_text(column: list[str]) -> bool:
    """Tell whether most cells of a column hold text. Tatoeba's column of licence notices does not count."""
    texts = [cell for cell in _filled(column) if not cell.startswith("CC-BY")]
    return 2 * len(texts) > len(column) and not non_text_kind(texts)


class Table:
    """Finds the source and target columns of a table, and reads its pairs.

    `separator` is the one that divides a text file. In a spreadsheet, which has none, a row may be longer than others.
    `titled` is false for formats that only programs write, in which a first row of several cells is never a title.
    """

    def __init__(
        self, rows: Iterator[Row], name: str, sides: Sides, separator: str | None = None, *, titled: bool = True
    ) -> None:
        self.name, self.sides, self.separator, self.titled = name, sides, separator, titled
        ahead, self.rows = tee(rows)
        filled = ((line, cells) for line, cells, _ in ahead if any(map(str.strip, cells)))
        self.head = list(islice(filled, SAMPLE_ROWS))
        # The table starts at the first row with several cells, because a title above it fills only one.
        self.top = next((index for index, (_, cells) in enumerate(self.head) if len(_filled(cells)) > 1), None)

    def read(self) -> Iterator[Pair]:
        """Find the layout, with or without a header, and yield the pairs."""
        return self.pairs(self.by_header() or self.by_position()) if self.head else iter(())

    def _place(self, index: int) -> str:
        """Name the file and the line of a row in `head`, for a message."""
        return f"{self.name}, line {self.head[index][0]}"

    def by_header(self) -> Layout | None:
        """Find the layout from a header, if there is one. Language names take priority over `source` and `target`."""
        rows = [] if self._column_positions() else [cells for _, cells in self.head[:HEADER_ROWS]]
        if self.sides.entries and all(_ends_with_languages(cells) for _, cells in self.head):
            return Layout(0, 1, 0, languages=(2, 3))
        for index, cells in enumerate(rows):
            if named := self.sides.find_with_languages(cells):
                return Layout(named[0], named[1], index + 1, cells, tuple(named[2:]))
        by_language = (self.sides.find(cells, self._place(index)) for index, cells in enumerate(rows))
        for candidates in (by_language, map(self.sides.find_roles, rows)):
            for index, found in enumerate(candidates):
                if found:
                    self._check_title(index, found)
                    return Layout(*found, index + 1, rows[index])
        return None

    def _check_title(self, header: int, positions: tuple[int, int]) -> None:
        """Refuse a header that has pairs above it: in a word list, `English, German` may be just one more pair."""
        line, labels = self.head[header]
        above = [[_cell(cells, at).strip() for at in positions] for n, cells in self.head[:header] if n >= line - 2]
        pairs = [row for row in above if all(row) and not any(_is_label(cell) or cell.endswith(":") for cell in row)]
        if len(pairs) == 2 and not self.sides.columns:
            raise ColumnsError(
                f"{self._place(header)}: this looks like a header ({quote_labels(labels)}), but the rows above it "
                "look like pairs; set `columns: [source, target]` to two of its names, "
                "or to `[1, 2]` if it is not a header"
            )

    def _column_positions(self) -> list[int]:
        """Convert `columns: [2, 3]` to positions from 0. Return an empty list unless both are numbers."""
        columns = self.sides.columns or ()
        return [int(name) - 1 for name in columns] if all(re.fullmatch(r"[1-9]\d{0,5}", n) for n in columns) else []

    def by_position(self) -> Layout:
        """Find the layout of a table without a known header: use the numbers in `columns`, or the first two columns."""
        top = self.top or 0
        first, *below = (cells for _, cells in self.head[top:])
        used = sorted({position for cells in [first, *below] for position, cell in enumerate(cells) if cell.strip()})
        if numbers := self._column_positions():
            if not set(numbers) <= set(used) or len(set(numbers)) == 1:
                raise self.sides.not_found((str(position + 1) for position in used), self.name, "columns")
            labels = [_cell(first, position) for position in numbers]
            if all(map(_is_label, labels)) or replace(self.sides, columns=None).find(labels, self._place(top)):
                return Layout(numbers[0], numbers[1], top + 1, first)
            return Layout(numbers[0], numbers[1], top)
        if self.sides.columns or isinstance(self.sides, ManySides):
            raise self.sides.not_found(first, self._place(top), "columns")
        if 2 * sum(len(_filled(cells)) > 1 for _, cells in self.head) < len(self.head):
            raise UserError(
                f"{self.name}: most of its rows have only one column of text; put the sides in two columns, "
                "or give two line files as `source` and `target`"
            )
        start = self._skip_title(top) if self.titled else top
        first, *below = (cells for _, cells in self.head[start:])
        if _names_columns(_filled(first), self.sides) or (_alone_is_short(first, below) and not self.sides.entries):
            raise ColumnsError(
                f"{self._place(start)}: this looks like a header ({quote_labels(first)}), but it does not name both "
                f"{self.sides.source_lang} and {self.sides.target_lang}; set `columns: [source, target]` to two of "
                "its names, or to `[1, 2]` if it is not a header"
            )
        columns = {at: [_cell(cells, at) for cells in [first, *below]] for at in used}
        used = [at for at in used if _filled(columns[at])] if start > top else used
        self._check_columns(Layout(used[0], used[1], start))
        if third := next((at + 1 for at in used[2:] if _holds_text(columns[at])), None):
            raise ColumnsError(
                f"{self.name}: columns {used[0] + 1}, {used[1] + 1} and {third} all hold text, and no header says "
                "which is which; give the numbers of the source and the target with `columns: [source, target]`"
            )
        return Layout(used[0], used[1], start)

    def _skip_title(self, top: int) -> int:
        """Return the first row of data in a table without a header. A title of several cells may be above it."""
        rows = [cells for _, cells in self.head]
        ahead, self.rows = tee(self.rows)
        sampled = takewhile(lambda row: row[0] <= self.head[-1][0], ahead)
        after_empty = {row[0] for before, row in pairwise(sampled) if not _filled(before[1])}
        gaps = [index for index, (line, _) in enumerate(self.head) if index > top and line in after_empty]
        # The only empty row sets a title apart.
        set_apart = len(gaps) == 1 and gaps[0] <= top + TITLE_ROWS and not any(map(_has_sentence, rows[top : gaps[0]]))
        start = gaps[0] if set_apart else top + _is_title(rows[top], rows[top + 1 :])
        has_header = any(_names_columns(_filled(cells), self.sides) for cells in rows[top:start])
        has_pairs = sum(len(_filled(cells)) > 1 for cells in rows[start:]) > start - top
        return start if has_pairs and not has_header else top

    def _check_columns(self, layout: Layout) -> None:
        """Refuse the two columns of a layout unless they hold text."""
        columns = [[_cell(cells, at) for _, cells in self.head[layout.start :]] for at in layout[:2]]
        self.sides.check_is_text(columns, [f"column {at + 1}" for at in layout[:2]], self.name)

    def _width(self, layout: Layout) -> int:
        """Return the number of cells that a row should have: that of the header, or else the most common one."""
        sample = [cells for _, cells in self.head[layout.start :]]
        usual = Counter(map(len, sample)).most_common(1)[0][0] if sample else 0
        width = max(len(layout.header) if layout.header else usual, layout.needed)
        ends_with_separator = not any(_filled(cells[width:]) for cells in sample if len(cells) == usual)
        return max(width, usual) if ends_with_separator else width

    def _shift_test(self, layout: Layout) -> ShiftTest:
        """Choose the test for rows in which a separator inside a text has shifted the cells."""
        if self.separator is None:
            return ShiftTest(sys.maxsize)
        width, needed = self._width(layout), layout.needed
        if self.separator == "\t":  # a tab at the end of a row is common, and one in a text is rare
            return ShiftTest(width + 1, lambda cells: bool(_filled(cells[needed:])))
        spaced = [any(cell.startswith(" ") for cell in cells[1 : needed + 1]) for _, cells in self.head[layout.start :]]
        if width == needed or 2 * sum(spaced) > len(spaced):
            return ShiftTest(width + 1)
        positions = range(1, needed + 1)

        def splits_sentence(cells: list[str]) -> bool:
            """Also find a shifted row that leaves out its last cell, by the space after the comma of `Yes, please`."""
            for at in positions:
                if cells[at][:1] == " " and cells[at].strip() and not _has_sentence([cells[at - 1]]):
                    return True
            return len(cells) > width

        return ShiftTest(needed + 1, splits_sentence)

    def _skip_header(self, texts: list[str], labels: list[str], line: int) -> str:
        """Return the reason to skip a second header, as in tables joined with `cat`. Refuse one in another order."""
        if [text.casefold() for text in texts] != labels:
            raise UserError(f"{self.name}, line {line}: a second header swaps the columns; split the file there")
        return NO_DATA

    def _translations(self, layout: Layout, sides: ManySides) -> Iterator[Pair]:
        """Yield each row below the header, with its texts in all the wanted languages."""
        name, header = self.name, layout.header or []
        sample = [cells for _, cells in self.head[layout.start :]]
        # A column named `id` may hold Indonesian, or it may number the rows.
        is_text = [
            len(sample) < 2 or not non_text_kind([_cell(cells, at) for cells in sample]) for at in range(len(header))
        ]
        labels = [label if wanted else "" for label, wanted in zip(header, is_text, strict=True)]
        positions = sides.find_all(labels, self._place(layout.start - 1))
        if len(positions) < 2:
            raise sides.not_found(labels, name, "columns with text")
        least_shifted, is_shifted = self._shift_test(layout)
        names, last_above = [fold(header[at]) for at in positions.values()], self.head[layout.start - 1][0]
        for line, cells, skipped in dropwhile(lambda row: row[0] <= last_above, self.rows):
            texts = [as_line(_cell(cells, at), name, line) for at in positions.values()]
            if texts[0].casefold() in names and {text.casefold() for text in texts} == set(names):
                skipped = self._skip_header(texts, names, line)
            elif not _filled(cells):
                skipped = NO_DATA
            elif len(cells) >= least_shifted and is_shifted(cells):
                skipped = skipped or EXTRA_COLUMNS
            filled = {language: text for language, text in zip(positions, texts, strict=True) if text}
            yield Translations.of(filled, name, line, skipped)

    def _records(self, layout: Layout) -> Iterator[Record]:
        """Yield each row below the header, with its two texts labelled by the languages that it names."""
        least_shifted, is_shifted = self._shift_test(layout)
        last_above = self.head[layout.start - 1][0] if layout.start else 0
        columns = list(zip(layout.languages, layout[:2], strict=True))
        for line, cells, skipped in dropwhile(lambda row: row[0] <= last_above, self.rows):
            texts = {_cell(cells, language).strip(): _cell(cells, text) for language, text in columns}
            shifted = len(cells) >= least_shifted and is_shifted(cells)
            yield Record(line, texts, skipped or (EXTRA_COLUMNS if shifted else None))

    def pairs(self, layout: Layout) -> Iterator[Pair]:
        """Yield a pair for each row below any header. One that holds no data is marked as skipped."""
        if layout.languages:
            yield from record_pairs(self._records(layout), self.name, self.sides, "languages")
            return
        if isinstance(self.sides, ManySides):
            yield from self._translations(layout, self.sides)
            return
        name, (source_at, target_at, start, header, _) = self.name, layout
        self._check_columns(layout)
        least_shifted, is_shifted = self._shift_test(layout)
        labels = [fold(header[source_at]), fold(header[target_at])] if header else []
        last_above = self.head[start - 1][0] if start else 0
        for line, cells, skipped in dropwhile(lambda row: row[0] <= last_above, self.rows) if header else self.rows:
            source = as_line(_cell(cells, source_at), name, line)
            target = as_line(_cell(cells, target_at), name, line)
            if line <= last_above:
                skipped = HEADING if len(_filled(cells)) > 1 else NO_DATA
            elif source.casefold() in labels and {source.casefold(), target.casefold()} == set(labels):
                skipped = self._skip_header([source, target], labels, line)
            elif not (source and target):
                skipped = (skipped or UNTRANSLATED) if _filled(cells) else NO_DATA
            elif len(cells) >= least_shifted and is_shifted(cells):
                skipped = skipped or EXTRA_COLUMNS
            yield make_pair((source, target, name, line, skipped))
