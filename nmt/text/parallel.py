"""Any number of texts that go together line by line, such as a source, its references and its translations."""

from collections.abc import Sequence
from pathlib import Path

from nmt.errors import UserError
from nmt.text.lines import read_lines


def read_parallel(
    paths: Sequence[Path], encoding: str, beside: Sequence[tuple[Path, list[str]]] = ()
) -> list[list[str]]:
    """The lines of the texts `beside`, which are read already, and then of each file. Only blank lines may be spare."""
    texts = [*beside, *((path, list(read_lines(path, encoding))) for path in paths)]
    shortest, count = min(((path, len(lines)) for path, lines in texts), key=lambda text: text[1])
    for path, lines in texts:
        if any(lines[count:]):
            raise UserError(
                f"{shortest} has {count} lines but {path} has {len(lines)}; "
                "each line of one must go with the same line of the other"
            )
    return [lines[:count] for _, lines in texts]
