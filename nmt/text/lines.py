"""Reads plain or compressed files as normalised lines. Only LF ends a line, so that parallel files stay aligned."""

import codecs
import re
import unicodedata
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader, BytesIO, RawIOBase
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

from xopen import xopen

from nmt.errors import UserError

File = Path | zipfile.Path  # on disk, or inside a ZIP archive

MAX_LINE_BYTES = 1 << 20
MAX_WHOLE_BYTES = 256 << 20  # for a format that is parsed in memory
BLOCK_BYTES = 1 << 16
COMPRESSED = {".gz", ".bz2", ".xz", ".zst"}
SIGNATURES = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")  # the first bytes of those four formats

_CONTROLS = "".join(chr(code) for code in [*range(0x20), *range(0x7F, 0xA0), 0x2028, 0x2029])
_CONTROL = re.compile(f"[{_CONTROLS}]")
_BOM = "\ufeff"


def normalise(text: str) -> str:
    """Normalise text: convert it to NFC, turn each control character into a space, and trim it."""
    if not text.isprintable():
        text = _CONTROL.sub(" ", text)
    return unicodedata.normalize("NFC", text).strip()


def indentation(line: str) -> str:
    """Return the spaces and tabs that a line starts with."""
    return line[: len(line) - len(line.lstrip(" \t\u00a0\u3000"))]


def _normalise_block(text: str) -> list[str]:
    """Apply `normalise` to each line. A search of the whole block for one character runs at the speed of memory."""
    for control in _CONTROLS:
        if control != "\n" and control in text:
            text = text.replace(control, " ")
    return [unicodedata.normalize("NFC", line).strip() for line in text.split("\n")]


def extension(path: File) -> str:
    """Return the extension that names the format, such as `.tsv` for both `a.tsv` and `a.TSV.gz`."""
    return (Path(path.stem) if path.suffix.lower() in COMPRESSED else path).suffix.lower()


def _damaged(path: File, error: Exception) -> UserError:
    """Build the error for a file that cannot be decompressed."""
    return UserError(f"{path}: cannot read it ({error}); it is damaged, cut short or misnamed")


def open_packed(path: File) -> Any:
    """Open a file as it is stored, without decompressing it."""
    try:
        return path.open("rb")
    except OSError as error:
        raise UserError(f"{path}: cannot read it: {error.strerror}; check the path") from None
    except zipfile.BadZipFile as error:
        raise _damaged(path, error) from None


class _Checked(RawIOBase):
    """Wraps a decompressing stream, so that its errors name the file."""

    def __init__(self, stream: Any, path: File) -> None:
        self.stream, self.path = stream, path

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            return self.stream.readinto1(buffer)
        except Exception as error:  # each decompressor has exceptions of its own
            raise _damaged(self.path, error) from None


def is_compressed(path: File) -> bool:
    """Tell from a file's first bytes whether it is compressed, whatever its name."""
    with open_packed(path) as file:
        return _Checked(file, path).read(8).startswith(SIGNATURES)


@contextmanager
def unpacked(file: Any, path: File) -> Iterator[BufferedReader]:
    """Decompress an open file if need be."""
    try:
        stream = xopen(file, "rb", threads=0)
    except Exception as error:  # it reads the first bytes, which in a ZIP archive may be damaged
        raise _damaged(path, error) from None
    with stream:
        yield BufferedReader(_Checked(stream, path), BLOCK_BYTES)


@contextmanager
def open_binary(path: File) -> Iterator[BufferedReader]:
    """Open a file or a pipe, and decompress it if need be."""
    with open_packed(path) as file, unpacked(file, path) as stream:
        yield stream


def read_whole(stream: BinaryIO, name: str) -> bytes:
    """Read all of a file that must be parsed in memory. Refuse it if it is over the limit."""
    data = stream.read(MAX_WHOLE_BYTES + 1)
    if len(data) > MAX_WHOLE_BYTES:
        raise UserError(
            f"{name}: over the limit of {MAX_WHOLE_BYTES >> 20} MB for a file that is read into memory; "
            "split it, unpack it, or save it in a format without a limit, such as TSV or JSON Lines"
        )
    return data


def open_seekable(path: File) -> BinaryIO:
    """Open a file for a format with an index at its end. A compressed file is unpacked into memory."""
    if isinstance(path, Path) and path.suffix.lower() not in COMPRESSED:
        return open_packed(path)
    with open_binary(path) as stream:
        return BytesIO(read_whole(stream, str(path)))


def check_length(line: str, name: str, number: int) -> None:
    """Refuse a line that is over the limit."""
    if 4 * len(line) > MAX_LINE_BYTES and len(line.encode()) > MAX_LINE_BYTES:
        _check_line_ends(line, name, number)
        raise UserError(f"{name}, line {number}: longer than the limit of 1 MB; put each segment on a line of its own")


def as_line(text: str, file: str, line: int) -> str:
    """Turn the text of a table cell or an XML element into one normalised line. Refuse it if it is too long."""
    if len(text) > MAX_LINE_BYTES // 4:
        check_length(text, file, line)
    if "\n" in text:  # a line break and the indentation around it become one space
        text = " ".join(filter(None, map(str.strip, text.split("\n"))))
    return normalise(text)


def _check_line_ends(text: str, name: str, number: int) -> None:
    """Refuse a file whose first line holds CRs, if that line is overlong or the only one."""
    if number == 1 and "\r" in text.rstrip():
        raise UserError(f"{name}, line 1: its lines end in CR alone; save it with LF or CRLF line ends")


def _wide_encoding(start: bytes) -> str | None:
    """Name the kind of UTF-16 or UTF-32 that a file's first bytes are in, or return None for another encoding.

    Without a byte order mark, UTF-16 can be valid UTF-8. But then its spaces and line ends each have a NUL beside them.
    """
    if start.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):  # the first begins like the mark of UTF-16
        return "utf-32"
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if start.count(0) < 3:
        return None
    for kind in ("utf-16-le", "utf-16-be"):
        text = start.decode(kind, "ignore")
        if any(text.count(mark) > 0.6 * start.count(mark.encode()) for mark in " \t\n"):
            return kind
    return None


def _check_wide_encoding(start: bytes, name: str, encoding: str) -> None:
    """Refuse UTF-16 or UTF-32 that would be read in another encoding or byte order."""
    kind, given = _wide_encoding(start), codecs.lookup(encoding).name
    marked = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) and given.startswith("utf-16")
    if kind and kind != given and not marked and not given.startswith("utf-32"):
        raise UserError(
            f"{name}, line 1: not {encoding.upper()} text, but {kind}; save it as UTF-8, "
            f"or name its encoding with `encoding: {kind}` in a configuration or --encoding {kind} in a command"
        )


def _undecodable(error: UnicodeError, name: str, number: int, encoding: str) -> UserError:
    """Build the error for bytes in another encoding. `number` is the line on which the decoded block starts."""
    if isinstance(error, UnicodeDecodeError):
        number += error.object[: error.start].decode(error.encoding, "ignore").count("\n")
    return UserError(
        f"{name}, line {number}: not {encoding.upper()} text; save it as UTF-8, or name its encoding, such as cp1252, "
        "utf-16-le or utf-16-be, with `encoding` in a configuration or --encoding in a command"
    )


def decode_whole(data: bytes, name: str, encoding: str) -> str:
    """Decode a whole file, with lines of any length."""
    _check_wide_encoding(data[:BLOCK_BYTES], name, encoding)
    try:
        return _without_boms(data.decode(encoding))
    except UnicodeError as error:
        raise _undecodable(error, name, 1, encoding) from None


def _decode_blocks(stream: Any, name: str, encoding: str, line_end: str = "\n") -> Iterator[str]:
    """Yield the whole lines that each read completes, as one text without the last LF."""
    decoder = codecs.getincrementaldecoder(encoding)()
    number, unfinished, ended = 1, "", False
    only_line = ""  # the first, while the others are blank
    data = stream.read1(BLOCK_BYTES)
    _check_wide_encoding(data, name, encoding)
    while not ended:
        ended = not data
        try:
            text = unfinished + decoder.decode(data, ended).replace(line_end, "\n")
        except UnicodeError as error:
            raise _undecodable(error, name, number, encoding) from None
        first, _, others = text.partition("\n")
        check_length(first, name, number)  # the others are shorter than a block
        if number == 1:
            only_line = "" if others.strip() else first
        elif only_line and text.strip():
            only_line = ""
        lines, newline, unfinished = text.rpartition("\n")
        if newline:
            yield _without_boms(lines)
            number += lines.count("\n") + 1
        data = data and stream.read1(BLOCK_BYTES)
    _check_line_ends(only_line, name, 1)
    if unfinished := _without_boms(unfinished):
        yield unfinished


def _without_boms(lines: str) -> str:
    """Remove byte order marks. Files joined with `cat` have one at the start of each part."""
    return lines.replace("\n" + _BOM, "\n").removeprefix(_BOM) if _BOM in lines else lines


def read_blocks(stream: BinaryIO, name: str, encoding: str = "utf-8", tidy: bool = True) -> Iterator[list[str]]:
    """Yield lines as soon as they arrive, normalised if `tidy`. A whole line never waits for more input."""
    blocks = _decode_blocks(stream, name, encoding)
    return map(_normalise_block, blocks) if tidy else (block.split("\n") for block in blocks)


def read_lines(path: File, encoding: str = "utf-8", tidy: bool = True) -> Iterator[str]:
    """Yield the lines of a plain or compressed file, normalised if `tidy`."""
    with open_binary(path) as stream:
        yield from chain.from_iterable(read_blocks(stream, str(path), encoding, tidy))


def raw_lines(stream: BufferedReader, name: str, encoding: str) -> Iterator[str]:
    """Yield the lines of a stream untouched, for formats in which a tab means something."""
    start = stream.peek()
    line_end = "\r" if b"\r" in start and b"\n" not in start else "\n"  # Excel's "CSV (Macintosh)"
    return chain.from_iterable(block.split("\n") for block in _decode_blocks(stream, name, encoding, line_end))


def read_raw_lines(path: File, encoding: str = "utf-8") -> Iterator[str]:
    """Yield the lines of a plain or compressed file untouched."""
    with open_binary(path) as stream:
        yield from raw_lines(stream, str(path), encoding)
