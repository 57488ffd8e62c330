"""Reads documents with other libraries than nmt does, to compare a translation with its source.

HTML is read by lxml, Markdown through the HTML that it renders to, PO by Babel, subtitles by pysubs2 and Word by
python-docx.
"""

import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from io import BytesIO
from typing import NamedTuple

import docx
import lxml.html
import pysubs2
from babel.messages.pofile import read_po
from docx.oxml import parse_xml
from lxml import etree
from markdown_it import MarkdownIt

# Attributes that a translation may change.
TRANSLATED = {"alt", "title", "placeholder", "label", "summary", "abbr", "content", "value", "lang", "dir", "charset"}
WORD_TEXT = re.compile(r"word/(document\d*|header\d*|footer\d*|footnotes|endnotes)\.xml")
WORD_RUNS = {"r", "t", "proofErr", "lastRenderedPageBreak", "softHyphen", "noBreakHyphen", "lang"}


class Outline(NamedTuple):
    """What a document holds."""

    structure: Counter[object]  # each element with its ancestors. Their order may change within a sentence
    text: list[object]  # each text in order, with its formatting


def _words(text: str | None) -> str:
    return " ".join((text or "").split())


def _elements(root: etree._Element) -> Iterator[tuple[object, ...]]:
    for element in root.iter(etree.Element):
        kept = [pair for pair in element.items() if not (pair[0] in TRANSLATED or re.match("aria-|xml:", pair[0]))]
        yield element.tag, *sorted(kept), *(parent.tag for parent in element.iterancestors())


def _texts(root: etree._Element) -> list[object]:
    return [(text.getparent().tag, text.is_tail, _words(text)) for text in root.xpath(".//text()") if text.strip()]


def _html(data: bytes) -> Outline:
    root = lxml.html.document_fromstring(data, lxml.html.HTMLParser(encoding="utf-8"))
    return Outline(Counter(_elements(root)), _texts(root) + list(map(_words, root.xpath("//@alt | //@title"))))


def _markdown(data: bytes) -> Outline:
    # Front matter renders as a rule and a heading, and so it is compared too.
    return _html(f"<body>{MarkdownIt('js-default', {'html': True}).render(data.decode('utf-8-sig'))}".encode())


def _po(data: bytes) -> Outline:
    """A message without a translation counts as a copy of its source."""
    messages = [each for each in read_po(BytesIO(data), abort_invalid=False) if each.id]
    structure = [(m.id, m.context, *m.locations, *m.auto_comments, *sorted(m.flags - {"fuzzy"})) for m in messages]
    forms = [
        (m.string[0] or m.id[0], m.string[-1] or m.id[1]) if m.pluralizable else m.string or m.id for m in messages
    ]
    return Outline(Counter(structure), list(forms))


def _xliff(data: bytes) -> Outline:
    """A segment without a target counts as one with a copy of its source."""
    root, structure, text = etree.fromstring(data), Counter[object](), []
    for source in list(root.iter("{*}source")):
        target = next(source.itersiblings("{*}target"), None)
        source = next(source.itersiblings("{*}seg-source"), source)
        shown = source if target is None or not (len(target) or target.text) else target
        structure.update((each.tag, *each.items(), len(each)) for each in shown.iterdescendants(etree.Element))
        text.append([_words(each) for each in shown.itertext() if each.strip()])
        if target is not None:
            target.getparent().remove(target)
    for element in root.iter(etree.Element):
        for key in ("target-language", "trgLang", "state", "subState"):
            element.attrib.pop(key, None)
    return Outline(structure + Counter(_elements(root)), text + _texts(root))


def _subtitles(data: bytes, format: str) -> Outline:
    text = data.decode("utf-8-sig").replace("\r\n", "\n")
    cues = pysubs2.SSAFile.from_string(text, format, keep_unknown_html_tags=True)
    tags = {tag for cue in cues for tag in re.findall(r"<[^<>]*>|\{\\[^{}]*\}", cue.text)}
    times = [line for line in text.split("\n") if "-->" in line]  # with the settings that pysubs2 drops
    structure = Counter([*((cue.start, cue.end) for cue in cues), *tags, *times])
    return Outline(structure, [list(map(_words, cue.text.split(r"\N"))) for cue in cues])


def _docx(data: bytes) -> Outline:
    docx.Document(BytesIO(data))
    archive, structure, text = zipfile.ZipFile(BytesIO(data)), Counter[object](), []
    for name in archive.namelist():
        if not WORD_TEXT.fullmatch(name):
            structure[name, "styles" in name or archive.read(name)] += 1
            continue
        root = parse_xml(archive.read(name))
        for element in root.iter(etree.Element):
            path = [etree.QName(each).localname for each in (element, *element.iterancestors())]
            if "rPr" not in path and path[0] not in WORD_RUNS:
                structure[*element.items(), *path] += 1
            if element.tag.endswith("main}t") and element.getparent().tag.endswith("}r"):
                settings = element.getparent().iterfind("{*}rPr/*")
                look = {(each.tag, *each.items()) for each in settings if not each.tag.endswith(("lang", "noProof"))}
                text += [(char, look) for char in element.text or "" if not char.isspace()]
        text += [_words(paragraph.text) for paragraph in root.iter(docx.oxml.ns.qn("w:p"))]
    return Outline(structure, text)


def outline(data: bytes, format: str) -> Outline:
    """Read a document."""
    if format in {"srt", "vtt"}:
        return _subtitles(data, format)
    return {"html": _html, "markdown": _markdown, "po": _po, "xliff": _xliff, "docx": _docx}[format](data)
