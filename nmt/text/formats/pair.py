"""What every format is read into."""

from typing import NamedTuple


class Pair(NamedTuple):
    """A segment and its translation, normalised, with the place they came from."""

    source: str
    target: str
    file: str
    line: int
    skipped: str | None = None  # why the file itself rules the pair out, such as "untranslated" or "fuzzy"
