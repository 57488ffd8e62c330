"""Where a conversion is written: a path that is new, and that appears only when the work is done."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nmt.errors import UserError
from nmt.run_dir import atomic


@contextmanager
def new_output(output: Path) -> Iterator[Path]:
    """Yield a place to write a file or a folder, which then becomes `output`."""
    try:
        if output.exists() or output.is_symlink():
            raise UserError(f"{output} already exists; remove it, or give another --output")
        output.parent.mkdir(parents=True, exist_ok=True)
        with atomic(output) as draft:
            yield draft
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise UserError(f"{output}: cannot write there: {error.strerror}; give another --output") from None
