"""Whether documents come through whole, and what they cost beside plain lines.

    python scripts/bench/documents.py check help/*.html po/*.po                   # with a translator that copies
    python scripts/bench/documents.py check help/*.html --model runs/en-de
    python scripts/bench/documents.py speed test.en --megabytes 1 10              # the cost of the formats alone
    python scripts/bench/documents.py speed test.en --megabytes 10 --model runs/en-de

`check` first empties the translations of PO and XLIFF files. `speed` makes documents of a file's sentences.
"""

import argparse
import html
import re
import resource
import subprocess
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from io import BytesIO
from itertools import count, cycle
from pathlib import Path
from textwrap import fill

import docx
from document_outlines import outline
from lxml import etree

import nmt
from nmt.documents.formats import FORMATS, format_of, read_document
from nmt.text.direction import Direction
from nmt.text.lines import read_lines

SENTENCES = 4  # in a paragraph


def emptied(data: bytes, format: str) -> bytes:
    """Turn a translated PO or XLIFF file into a template."""
    if format == "po":
        data = re.sub(rb'(?m)^(msgstr(?:\[[01]\])?) .*\n(?:".*\n)*', rb'\1 ""\n', data)
        data = re.sub(rb'(?m)^msgstr\[[2-9]\] .*\n(?:".*\n)*', b"", data)
        return data.replace(b'msgstr ""\n', b'msgstr "Content-Type: text/plain; charset=UTF-8\\n"\n', 1)
    if format == "xliff":
        etree.strip_elements(root := etree.fromstring(data), "{*}target")
        etree.strip_attributes(root, "target-language", "trgLang")
        return etree.tostring(root)
    return data


def copied(data: bytes, format: str) -> bytes:
    """Translate a document with a translator that copies its input."""
    document = read_document(data, format)
    content = document.write(document.lines, Direction("en", "en")).content
    assert isinstance(content, bytes)
    return content


def msgfmt_accepts(data: bytes) -> bool:
    """Check a PO file. Without --use-fuzzy, msgfmt would pass over every machine translation."""
    command = ["msgfmt", "--check", "--use-fuzzy", "--output-file=-", "-"]
    return not subprocess.run(command, input=data, capture_output=True).returncode


def check(paths: list[Path], translator: "nmt.Translator | None") -> None:
    """Count the files of each format that keep their structure, and with no model also their text."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for path in paths:
        format = format_of(path)
        source = emptied(path.read_bytes(), format)
        counts[format].update({"files": 1, "bytes": len(source)})
        try:
            result = (
                nmt.translate_document(translator, source, format).content if translator else copied(source, format)
            )
        except nmt.UserError as error:
            print(f"{path}: {error}", file=sys.stderr)
            counts[format]["refused"] += 1
            continue
        before, after = outline(source, format), outline(result, format)
        holds = {"same structure": before.structure == after.structure}
        holds |= {} if translator else {"same text": before.text == after.text}
        holds |= {"msgfmt accepts": msgfmt_accepts(result)} if format == "po" else {}
        counts[format].update(holds | {"same bytes": source == result})
        if failed := [name for name in holds if not holds[name]]:
            print(f"{path}: not {' or '.join(failed)}", file=sys.stderr)
    for format, counted in counts.items():
        print(f"{format}:", ", ".join(f"{name} {number:,}" for name, number in counted.items()))


def _paragraphs(sentences: list[str], mark: Callable[[str], str]) -> list[str]:
    """Join sentences into paragraphs. One word in each paragraph is marked."""
    groups = (sentences[at : at + SENTENCES] for at in range(0, len(sentences), SENTENCES))
    return [re.sub(r"(?<= )[a-z]{4,}(?= )", lambda word: mark(word[0]), " ".join(each), count=1) for each in groups]


def _cues(sentences: list[str], point: str) -> str:
    def time_of(second: int) -> str:
        return f"{second // 3600:02}:{second // 60 % 60:02}:{second % 60:02}{point}000"

    rows = [fill(sentence, 30).split("\n") for sentence in sentences]
    texts = ["\n".join(each[at : at + 2]) for each in rows for at in range(0, len(each), 2)]
    return "".join(f"{at + 1}\n{time_of(at)} --> {time_of(at + 1)}\n{text}\n\n" for at, text in enumerate(texts))


def _word_document(sentences: list[str]) -> bytes:
    document, saved = docx.Document(), BytesIO()
    last = document.add_paragraph()  # adding before a paragraph takes constant time
    for text in _paragraphs(sentences, "\0{}\0".format):
        paragraph = last.insert_paragraph_before()
        for at, piece in enumerate(text.split("\0")):
            paragraph.add_run(piece).bold = at == 1 or None
    document.save(saved)
    return saved.getvalue()


def make_document(sentences: list[str], format: str) -> bytes:
    """Make a document that holds these sentences."""
    if format == "docx":
        return _word_document(sentences)
    escaped = [html.escape(sentence, quote=False) for sentence in sentences]
    quoted = (re.sub(r'["\\]', r"\\\g<0>", sentence) for sentence in sentences)
    units = (f'<trans-unit id="{at}"><source>{text}</source></trans-unit>\n' for at, text in enumerate(escaped))
    makers = {
        "po": lambda: "".join(f'msgid "{text}"\nmsgstr ""\n\n' for text in quoted),
        "xliff": lambda: (
            f'<xliff version="1.2"><file source-language="en"><body>{"".join(units)}</body></file></xliff>'
        ),
        "html": lambda: "".join(f"<p>{fill(text, 100)}</p>\n" for text in _paragraphs(escaped, "<b>{}</b>".format)),
        "markdown": lambda: "".join(f"{fill(text, 100)}\n\n" for text in _paragraphs(sentences, "**{}**".format)),
        "srt": lambda: _cues(sentences, ","),
        "vtt": lambda: "WEBVTT\n\n" + _cues(escaped, "."),
    }
    return makers[format]().encode()


def take(path: Path, megabytes: float) -> list[str]:
    """Take this much text. No sentence comes twice, since a document would translate it only once."""
    lines, sentences, size = list(dict.fromkeys(filter(None, read_lines(path)))), [], 0
    for number, line in zip(count(), cycle(lines)):
        if size >= megabytes * 1e6:
            break
        sentences.append(line if number < len(lines) else f"{number // len(lines)} {line}")
        size += len(sentences[-1].encode()) + 1
    return sentences


def cpu_seconds(work: Callable[..., object], *arguments: object) -> float:
    """Time some work."""
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def _cost_of_copying(data: bytes, format: str) -> tuple[float, int]:
    copied(make_document(["A dog runs."], format), format)  # imports what the format needs
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return cpu_seconds(copied, data, format), (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) >> 10


def speed(sentences: list[str], formats: list[str], translator: "nmt.Translator | None") -> None:
    """Time each format: beside plain lines with a model, or alone and in a fresh process without one."""
    if translator:
        translator.translate(sentences[:50])
        print(f"lines: {(plain := cpu_seconds(translator.translate, sentences)):.1f} s", flush=True)
    for format in formats:
        data = make_document(sentences, format)
        if translator:
            seconds = cpu_seconds(nmt.translate_document, translator, data, format)
            print(f"{format}: {seconds:.1f} s, {plain / seconds:.0%} of the speed of lines", flush=True)
            continue
        with ProcessPoolExecutor(max_workers=1, max_tasks_per_child=1) as process:
            seconds, memory = process.submit(_cost_of_copying, data, format).result()
        print(f"{format}: {len(data) / 1e6:.1f} MB, {seconds:.1f} s, {memory} MB of memory", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=["check", "speed"])
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--model", help="without one, the translator copies its input")
    parser.add_argument("--megabytes", nargs="+", type=float, default=[10], help="of text, for `speed`")
    parser.add_argument("--formats", nargs="+", choices=list(FORMATS), default=list(FORMATS), help="for `speed`")
    arguments = parser.parse_args()
    translator = nmt.Translator.load(arguments.model, device="cpu") if arguments.model else None
    if translator:
        translator.spreader.cores = 1  # so that all of the time is this process's
    if arguments.measure == "check":
        check(arguments.files, translator)
    for megabytes in arguments.megabytes if arguments.measure == "speed" else ():
        print(f"{megabytes:g} MB of text", flush=True)
        speed(take(arguments.files[0], megabytes), arguments.formats, translator)


if __name__ == "__main__":
    main()
