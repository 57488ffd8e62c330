import bz2
import gzip
import io
import lzma
import os
import random
import unicodedata
from pathlib import Path

import pytest
from xopen import xopen

from nmt.errors import UserError
from nmt.text.lines import BLOCK_BYTES, MAX_LINE_BYTES, normalise, read_blocks, read_lines

CLEAN = ["Un café, s'il vous plaît.", "", "猫が好き。", "fin"]
TEXT = "\n".join(CLEAN) + "\n"


class Chunks:
    """A stream whose every read gives the next chunk."""

    def __init__(self, chunks):
        self.chunks, self.reads = iter(chunks), 0

    def read1(self, size):
        self.reads += 1
        return next(self.chunks, b"")


def lines_of(data, encoding="utf-8"):
    return [line for block in read_blocks(io.BytesIO(data), "input", encoding) for line in block]


@pytest.mark.parametrize(
    "saved",
    [
        TEXT,
        "\ufeff" + TEXT,
        TEXT.replace("\n猫", "\n\ufeff猫"),
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r\n", 2),
        TEXT.removesuffix("\n"),
        TEXT.replace("\n", "  \n"),
        unicodedata.normalize("NFD", TEXT),
    ],
    ids=["clean", "bom", "joined-bom", "crlf", "mixed", "no-final-newline", "trailing-spaces", "nfd"],
)
def test_the_way_a_file_is_saved_changes_nothing(saved):
    assert lines_of(saved.encode()) == CLEAN


@pytest.mark.parametrize("control", ["\r", "\u2028", "\u2029", "\x85", "\f", "\v", "\t", "\0", "\x1c", "\x7f"])
def test_only_lf_ends_a_line(control):
    assert lines_of(f"a{control}b\nc\n".encode()) == ["a b", "c"]
    assert normalise(f"a{control}b") == "a b"


def test_all_else_survives():
    text = "，？ m² ½ … ™ می\u200cخواهم ▁ 👨\u200d💻 a\u00a0b  c\u00add"
    assert normalise(text) == text
    assert lines_of(text.encode()) == [text]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_random_text_in_random_chunks_matches_a_plain_reading(encoding):
    def plain(line):
        spaced = (" " if unicodedata.category(letter) in {"Cc", "Zl", "Zp"} else letter for letter in line)
        return unicodedata.normalize("NFC", "".join(spaced)).strip()

    rng = random.Random(1)
    alphabet = "ae \t\r\0\x85\u2028\u0301\u200c\u00a0\u010aé猫😀"
    for _ in range(200):
        lines = ["".join(rng.choices(alphabet, k=rng.randrange(8))) for _ in range(rng.randint(1, 6))] + ["end"]
        data = "".join(line + "\n" for line in lines).encode(encoding)
        step = rng.randint(1, 9)
        blocks = read_blocks(Chunks(data[at : at + step] for at in range(0, len(data), step)), "input", encoding)
        assert [line for block in blocks for line in block] == list(map(plain, lines)) == list(map(normalise, lines))


def test_a_whole_line_is_given_without_another_read():
    stream = Chunks([b"one\ntw", b"o\n"])
    assert next(read_blocks(stream, "input")) == ["one"]
    assert stream.reads == 1


@pytest.mark.parametrize("end", [b"", b"\n", b"a\n", b"\n \r\n"])
@pytest.mark.parametrize("repeats", [2, BLOCK_BYTES, MAX_LINE_BYTES])
def test_cr_line_ends_are_refused_by_name(repeats, end):
    with pytest.raises(UserError, match="CR alone"):
        lines_of(b"a\r" * repeats + end)


@pytest.mark.parametrize("chunks", [[b"a\rb\nc"], [b"a\rb\n", b"c"], [b"a\rb", b"\nc\n", b"\n"]])
def test_a_stray_cr_in_the_first_of_several_lines_is_a_space(chunks):
    assert [line for block in read_blocks(Chunks(chunks), "input") for line in block if line] == ["a b", "c"]


def test_another_encoding_is_refused_with_its_line_and_read_when_named():
    data = b"plain line\n" * 9999 + "café\n".encode("cp1252")
    with pytest.raises(UserError, match=r"input, line 10000: not UTF-8.*`encoding`.*--encoding"):
        lines_of(data)
    assert lines_of(data, "cp1252")[-1] == "café"


def test_utf16_needs_its_setting():
    with pytest.raises(UserError, match=r"line 1: not UTF-8.*utf-16"):
        lines_of(TEXT.encode("utf-16"))
    assert lines_of(TEXT.encode("utf-16"), "utf-16") == CLEAN


def test_the_limit_counts_bytes():
    longest = "é" * (MAX_LINE_BYTES // 2)
    assert lines_of(f"a\n{longest}\n".encode()) == ["a", longest]
    with pytest.raises(UserError, match="line 2: longer than the limit"):
        lines_of(f"a\n{longest}x\n".encode())


def test_an_endless_line_is_refused_without_reading_it():
    stream = Chunks(iter(lambda: b"x" * BLOCK_BYTES, None))
    with pytest.raises(UserError, match="longer than the limit"):
        list(read_blocks(stream, "input"))
    assert stream.reads <= MAX_LINE_BYTES // BLOCK_BYTES + 1


@pytest.mark.parametrize(("name", "library"), [("a.gz", gzip), ("a.bz2", bz2), ("a.xz", lzma), ("a.en", gzip)])
def test_compressed_files(tmp_path, name, library):
    (tmp_path / name).write_bytes(library.compress(TEXT.encode()))
    assert list(read_lines(tmp_path / name)) == CLEAN


@pytest.mark.parametrize("name", ["a.gz", "a.bz2", "a.xz", "a.zst"])
@pytest.mark.parametrize(
    "damage", [lambda data: data[:-20], lambda data: data[:12] + b"\xff" * 99, lambda _: b"text\n"]
)
def test_a_damaged_archive_is_refused(tmp_path, name, damage):
    path = tmp_path / name
    with xopen(path, "w", threads=0) as file:
        file.write("".join(f"line {number}\n" for number in range(999)))
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(UserError, match=f"{name}: cannot read it .*damaged"):
        list(read_lines(path))


def test_a_missing_file_and_a_folder_are_refused(tmp_path):
    with pytest.raises(UserError, match=r"absent: .*No such file"):
        list(read_lines(tmp_path / "absent"))
    with pytest.raises(UserError, match="Is a directory"):
        list(read_lines(tmp_path))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_pipes(pack):
    reading, writing = os.pipe()
    os.write(writing, pack(TEXT.encode()))
    os.close(writing)
    assert list(read_lines(Path(f"/dev/fd/{reading}"))) == CLEAN
    os.close(reading)
