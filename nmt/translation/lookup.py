"""What a glossary and a translation memory share: they are read once, and looked up for each direction."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from hashlib import file_digest, sha256
from pathlib import Path
from threading import Lock
from typing import Any, Generic, Self, TypeVar

from nmt.corpus.entries import read_entries
from nmt.corpus.pair import Pair, Row
from nmt.corpus.sides import ColumnsError, ManySides, Sides
from nmt.errors import UserError
from nmt.text.direction import SEVERAL, Direction
from nmt.text.lines import normalise
from nmt.text.model_languages import Languages

log = logging.getLogger(__name__)

T = TypeVar("T")
Entries = str | Path | Mapping[str, str | Iterable[str]]  # a file, or each source with its targets


def _given_pairs(entries: Mapping[Any, Any], kind: str) -> Iterator[tuple[str, str]]:
    """Yield the normalised pairs of a dict, and refuse what is not text."""
    for source, given in entries.items():
        for target in given if isinstance(given, list | tuple) else [given]:
            pair = [normalise(text) if isinstance(text, str) else "" for text in (source, target)]
            if not all(text and text == text.encode(errors="replace").decode() for text in pair):
                raise UserError(f"the {kind} has the entry {source!r:.40}: {target!r:.40}; give text on both sides")
            yield pair[0], pair[1]


class Lookup(ABC, Generic[T]):
    """Holds pairs of texts from a file or a dict. A file that is not UTF-8 is read in `encoding`."""

    kind: str  # its name in messages

    def __init__(self, entries: Entries, encoding: str = "utf-8") -> None:
        self.encoding, self.path, self._given = encoding, None, []
        if isinstance(entries, Mapping):
            self._given = list(_given_pairs(entries, self.kind))
        elif not isinstance(entries, str | Path):
            raise UserError(f"the {self.kind} is {entries!r:.40}; give the path of a file, or a dict")
        elif not Path(entries).is_file():
            raise UserError(f"{entries}: no such file; check the path of the {self.kind}")
        else:
            self.path = Path(entries).absolute()
        self._rows: dict[Languages, list[dict[str, str]] | None] = {}
        self._indexes: dict[tuple[Direction, bool], T] = {}
        self._lock = Lock()

    @classmethod
    def of(cls, given: Entries | Self, encoding: str = "utf-8") -> Self:
        """Take an instance as it is, and make one of anything else."""
        return given if isinstance(given, cls) else cls(given, encoding)  # type: ignore[arg-type]

    def __repr__(self) -> str:
        """Name it by its content, so that a job which is run again notices other entries."""
        if not self.path:
            return f"<{self.kind} {sha256(repr(self._given).encode()).hexdigest()}>"
        with self.path.open("rb") as file:
            return f"<{self.kind} {file_digest(file, 'sha256').hexdigest()} {self.encoding}>"

    @abstractmethod
    def _index(self, pairs: list[tuple[str, str]]) -> T:
        """Arrange the pairs of one direction for looking them up."""

    def check(self, languages: Languages | None, direction: Direction) -> None:
        """Read the file now, so that a bad one is refused before any work. `direction` is the model's own."""
        with self._lock:
            if languages and self._named_rows(languages) is not None:
                return
        if not languages or SEVERAL not in direction:
            self.index(languages, direction)
        elif self.path:
            self._read_pairs(self.path, direction)

    def index(self, languages: Languages | None, direction: Direction) -> T:
        """Return the index of one direction. `languages` are those of a model that has several directions."""
        with self._lock:
            if (key := (direction, languages is None)) not in self._indexes:
                pairs = self._pairs(languages, direction)
                if self.path and not pairs:
                    log.warning("The %s %s has no entries from %s", self.kind, self.path, direction)
                self._indexes[key] = self._index(pairs)
            return self._indexes[key]

    def _pairs(self, languages: Languages | None, direction: Direction) -> list[tuple[str, str]]:
        """Return the pairs of a direction. If its source is not known, every other language may be it."""
        if languages and (rows := self._named_rows(languages)) is not None:
            source, target = direction
            return [
                (text, row[target])
                for row in rows
                if target in row
                for language, text in row.items()
                if language != target and source in {language, SEVERAL}
            ]
        if languages and (other := next((used for used, _ in self._indexes if used.target != direction.target), None)):
            raise UserError(
                f"{self.path or f'the {self.kind}'} does not name its languages, so it cannot serve both "
                f"{other.target} and {direction.target}; use a table with a header such as en,de,fr"
            )
        return self._read_pairs(self.path, direction) if self.path else self._given

    def _named_rows(self, languages: Languages) -> list[dict[str, str]] | None:
        """Return each entry's texts by language, or None unless the file names two of the model's languages."""
        if self.path and languages not in self._rows:
            try:
                rows = self._read(self.path, ManySides.of(languages.sources, languages.targets))
                self._rows[languages] = [row.texts for row in rows if isinstance(row, Row)]
            except ColumnsError:
                self._rows[languages] = None
        return self._rows.get(languages)

    def _read_pairs(self, path: Path, direction: Direction) -> list[tuple[str, str]]:
        try:
            return [pair[:2] for pair in self._read(path, Sides(*direction))]
        except ColumnsError as error:
            cause = str(error).rpartition("; ")[0] or error  # its remedy is a setting that only a corpus has
            raise UserError(
                f"{cause}; the {self.kind} must name the two languages, each once, as with the header en,de"
            ) from None

    def _read(self, path: Path, sides: Sides) -> list[Pair]:
        try:
            return list(read_entries(path, sides, "utf-8"))
        except UserError as error:
            if isinstance(error, ColumnsError) or self.encoding == "utf-8":
                raise
            return list(read_entries(path, sides, self.encoding))
