"""Fills the untranslated segments of an XLIFF 1.2 or XLIFF 2 file, and marks them for review."""

import re
from collections import defaultdict
from collections.abc import Iterator
from copy import deepcopy
from typing import NamedTuple

from lxml import etree

from nmt.corpus.inline import PLACEHOLDER
from nmt.corpus.xliff import REVIEWED, TRADOS
from nmt.corpus.xml import XML_LANG, local_name, xml_encoding
from nmt.documents.codes import STANDALONE, Code, Kind, Part, split_codes, wrapped
from nmt.documents.document import TextDocument, language_tag
from nmt.documents.passage import Passage
from nmt.documents.xml import XML_SPACE, Element, parse_xml
from nmt.text.direction import SEVERAL, Direction

ENDS = dict.fromkeys(["bpt", "bx", "sc", "sm"], Kind.OPEN) | dict.fromkeys(["ept", "ex", "ec", "em"], Kind.CLOSE)
LAYOUT = re.compile(r"((?<! ) *+[\t\n\r][ \t\n\r]*)")
OTHER_ENCODING = re.compile(r"""(?i)(encoding\s*=\s*["'])(?!utf-8)[\w.-]+""")
WAITING = {
    "new",
    "needs-translation",
    "initial",
}  # in these states, a copy of the source or of its codes is no translation


class _Gap(NamedTuple):
    """A segment without a translation."""

    unit: Element  # a <trans-unit>, or in XLIFF 2 a <segment>
    target: Element  # the <target>, or a segment that is marked within it
    passage: Passage
    trados: dict[str, str]  # the attributes in which Trados keeps the segment's state


def _inherited(element: Element, key: str) -> str | None:
    return next(filter(None, (each.get(key) for each in (element, *element.iterancestors()))), None)


def _is_empty(target: Element) -> bool:
    return not len(target) and not (target.text or "").strip()


def _plain(element: Element) -> str:
    return "".join(element.itertext()).strip()


def _is_protected(element: Element) -> bool:
    return element.get("translate") == "no" or element.get("mtype") in {"protected", "x-sdl-deleted"}


def _is_placeholder(code: Element) -> bool:
    return bool(PLACEHOLDER.fullmatch(code.get("equiv-text") or code.get("equiv") or code.text or ""))


def _marked_segments(element: Element) -> list[Element]:
    return [mark for mark in element.iter("{*}mrk") if mark.get("mtype") == "seg"]


def _text(text: str | None, keeps_space: bool) -> list[Part]:
    if keeps_space:
        return split_codes(text or "", LAYOUT, lambda space: Code(Kind.BREAK, space))
    return wrapped(text) if text else []


def _follow_markers(element: Element, hidden: set[str]) -> None:
    """Update the ids of the open <sm> markers that forbid translating, with those in an element."""
    for marker in element.iter("{*}sm", "{*}em"):
        if _is_protected(marker):
            hidden.add(marker.get("id"))
        hidden.discard(marker.get("startRef"))


def _parts(element: Element, keeps_space: bool, hidden: set[str]) -> Iterator[Part]:
    """Describe the content of a source. A code holds its element; for the two ends of a container, in a list."""

    def text(content: str | None) -> list[Part]:
        return [Code(Kind.WORD, content)] if hidden and content else _text(content, keeps_space)

    yield from text(element.text)
    for child in element:
        name, pair = local_name(child), child.get("startRef") or child.get("rid") or child.get("id", "")
        if hidden or _is_protected(child) or (name in {"x", "ph"} and _is_placeholder(child)):
            yield Code(Kind.WORD, child)
            _follow_markers(child, hidden)
        elif name in {"g", "pc", "mrk"}:
            yield from (Code(Kind.OPEN, [child], "g"), *_parts(child, keeps_space, hidden), Code(Kind.CLOSE, [], "g"))
        elif name in ENDS:
            yield Code(ENDS[name], child, f"id {pair}")
        else:
            is_break = name == "cp" or (child.get("ctype") or child.get("subType")) in {"lb", "xlf:lb"}
            yield Code(Kind.BREAK if is_break else Kind.MARK, child, STANDALONE)
        yield from text(child.tail)


def _fill(target: Element, parts: list[Part]) -> None:
    """Replace an element's content."""
    target.text, target[:] = None, []
    path = [target]
    last: Element = None  # the latest child of the open element
    for content in (part if isinstance(part, str) else part.content for part in parts):
        if isinstance(content, str) and last is None:
            path[-1].text = (path[-1].text or "") + content
        elif isinstance(content, str):
            last.tail = (last.tail or "") + content
        elif not isinstance(content, list):
            path[-1].append(last := deepcopy(content))
            last.tail = None
        elif content:
            path.append(etree.SubElement(path[-1], content[0].tag, content[0].attrib))
            last = None
        else:
            last = path.pop()


def _new_target(source: Element, after: Element) -> Element:
    """Add an empty <target>, indented like its source."""
    target = source.makeelement(source.tag.removesuffix("source") + "target")
    if space := source.get(XML_SPACE):
        target.set(XML_SPACE, space)
    previous, tail = source.getprevious(), after.tail
    after.tail = source.getparent().text if previous is None else previous.tail
    after.addnext(target)
    target.tail = tail
    return target


class Xliff(TextDocument):
    """An XLIFF file of either version."""

    def _stated_encoding(self, data: bytes) -> str | None:
        return xml_encoding(data[:200])

    def _parse(self, text: str) -> None:
        declaration = re.match(r"<\?xml\s[^>]*>\s*", text)
        self.declaration = OTHER_ENCODING.sub(r"\1UTF-8", declaration[0]) if declaration else ""
        self.ending = text[len(text.rstrip()) :]
        self.root = parse_xml(text.encode(), self.name, "utf-8")
        if local_name(self.root) != "xliff":
            raise self.damaged(self.root.sourceline, f"its root is <{local_name(self.root)}>, not <xliff>")
        self.is_version_2 = self.root.get("version", "").startswith("2")
        self.keys = ("srcLang", "trgLang") if self.is_version_2 else ("source-language", "target-language")
        self.holders = [self.root] if self.is_version_2 else self.root.findall("{*}file")
        self.gaps: list[_Gap] = []
        hidden: dict[Element, set[str]] = defaultdict(set)  # a marker may end in a later segment of its <unit>
        names = ("{*}segment", "{*}ignorable") if self.is_version_2 else ("{*}trans-unit",)
        for unit in list(self.root.iter(*names)):
            if local_name(unit) != "ignorable":
                self._read_unit(unit, set(hidden[unit.getparent()]))
            for source in unit.iterfind("{*}source"):
                _follow_markers(source, hidden[unit.getparent()])
        # A template may give its source language for both.
        stated = (tuple(map(holder.get, self.keys)) for holder in self.holders)
        self.languages = [(source, None if target == source else target) for source, target in stated]
        self.source_lang, self.target_lang = self.languages[0] if self.languages else (None, None)

    def check(self, direction: Direction) -> None:
        """Refuse a direction that contradicts the languages of any <file>."""
        for languages in self.languages:
            self._check_languages(languages, direction)

    def _read_unit(self, unit: Element, hidden: set[str]) -> None:
        """Find the segments of a unit that need a translation."""
        source, divided, target = (unit.find(f"{{*}}{name}") for name in ("source", "seg-source", "target"))
        if source is None:
            raise self.damaged(unit.sourceline, "not valid XLIFF, since this unit has no <source>")
        state = unit.get("state") or (None if target is None else target.get("state"))
        is_locked = state in REVIEWED or unit.get("approved") == "yes" or _inherited(unit, "translate") == "no"
        if is_locked or _is_empty(source) or unit.get("restype") == "x-gettext-domain-header":
            return
        if target is None:
            target = _new_target(source, source if divided is None else divided)
        pairs = [(source, target)]
        if divided is not None and (segments := _marked_segments(divided)):
            if _is_empty(target):  # it gets the frame of the source, with empty segments
                frame = deepcopy(divided)
                target.text, target[:] = frame.text, frame[:]
                for segment in _marked_segments(target):
                    _fill(segment, [])
            targets = {segment.get("mid"): segment for segment in _marked_segments(target)}
            pairs = [(each, targets[each.get("mid")]) for each in segments if each.get("mid") in targets] or pairs
        statuses = {each.get("id"): each.attrib for each in unit.iter(f"{TRADOS}seg")}
        for source, target in pairs:
            trados = statuses.get(target.get("mid", "").replace("_x0020_", " "), {})
            is_waiting = state in WAITING and _plain(target) in {"", _plain(source)}
            if (_is_empty(target) or is_waiting) and trados.get("locked") != "true":
                parts = list(_parts(source, _inherited(source, XML_SPACE) == "preserve", hidden))
                self.gaps.append(_Gap(unit, target, self.add(parts, keeps_tags=True), trados))

    def _mark(self, gap: _Gap) -> None:
        is_match = self.is_from_memory(gap.passage)
        if self.is_version_2:
            gap.unit.set("state", "initial")
            gap.unit.set("subState", "nmt:memory-match" if is_match else "nmt:machine-translation")
            return
        target = gap.unit.find("{*}target")
        if not is_match or target.get("state-qualifier") != "mt-suggestion" or target is gap.target:
            target.set("state", "needs-review-translation")
            target.set("state-qualifier", "exact-match" if is_match else "mt-suggestion")
        gap.trados.update({"conf": "Draft", "origin": "tm" if is_match else "mt"})

    def _render(self, direction: Direction) -> str:
        source_key, target_key = self.keys
        target_lang = language_tag(direction.target)
        for holder in self.holders:
            if holder.get(target_key) in {None, "", holder.get(source_key)} and direction.target != SEVERAL:
                holder.set(target_key, target_lang)
        for gap in self.gaps:
            _fill(gap.target, self.translated(gap.passage))
            self._mark(gap)
            if gap.target.get(XML_LANG):
                gap.target.set(XML_LANG, _inherited(gap.unit, target_key) or target_lang)
        return self.declaration + etree.tostring(self.root.getroottree(), encoding="unicode") + self.ending
