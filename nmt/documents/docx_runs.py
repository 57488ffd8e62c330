"""Turns a paragraph of Word into parts, and parts into runs again.

A run is text with one formatting. The formatting of most of a paragraph needs no code. Any other becomes a pair.
"""

import re
from collections import Counter
from copy import deepcopy
from typing import NamedTuple

from lxml import etree

from nmt.corpus.xml import local_name
from nmt.documents.codes import FOOTNOTE, PICTURE, Code, Kind, Part
from nmt.documents.xml import XML_SPACE, Element

CONTAINERS = {"ins", "moveTo", "sdt", "sdtContent", "smartTag", "customXml", "dir", "bdo"}
RENEWED = {"proofErr", "lastRenderedPageBreak", "softHyphen"}  # they belong to the old words
KINDS = dict.fromkeys(["tab", "ptab", "fldChar", "instrText"], Kind.BREAK)
KINDS |= dict.fromkeys(["br", "cr"], Kind.LINE_BREAK)
KINDS |= dict.fromkeys(["sym", "object", "pgNum", "fldSimple", "oMath", "ruby", "t"], Kind.WORD)
INDEX_ENTRIES = {"XE", "TC", "TA"}  # fields that show nothing
UNSEEN = {"lang", "noProof"}  # Word cuts runs by these too, but they do not change how text looks
CODE_STYLE = re.compile(r"(?i)(?<![a-z])code|(?-i:Code)|verbatim|preformatted|sourcetext")


class Item(NamedTuple):
    """One child of a run, or with no `run` a child of the paragraph."""

    element: Element
    run: Element | None


class Opening(NamedTuple):
    """Starts text in the formatting of `run`, within a container if there is one. `None` ends it."""

    run: Element | None
    container: Element | None = None


Node = Item | list[Part]  # a list is already described


def is_code_style(style: Element | None) -> bool:
    """Tell whether a style is for computer code."""
    return style is not None and any(map(CODE_STYLE.search, style.values()))


def _value(element: Element | None, name: str = "val") -> str | None:
    return None if element is None else element.get(element.tag.removesuffix(local_name(element)) + name, "")


def _properties(run: Element | None) -> Element | None:
    return run[0] if run is not None and len(run) and local_name(run[0]) == "rPr" else None


def _look(run: Element | None) -> frozenset[object]:
    """Return a value that is equal for two runs that look the same."""
    settings = () if (properties := _properties(run)) is None else properties.iterdescendants()
    shown = (each for each in settings if local_name(each) not in UNSEEN)
    return frozenset((each.tag, *each.items()) for each in shown)


def _is_content(element: Element) -> bool:
    return not local_name(element).endswith("Pr")


def _text(node: Node) -> str | None:
    """Return the text of a node that has some to translate."""
    if isinstance(node, list) or (name := local_name(node.element)) not in {"t", "noBreakHyphen"}:
        return None
    if (properties := _properties(node.run)) is not None:
        is_hidden = _value(properties.find("{*}vanish")) in {"", "1", "true", "on"}
        if is_hidden or is_code_style(properties.find("{*}rStyle")):
            return None
    return (node.element.text or "") if name == "t" else "\u2011"


def _code(item: Item) -> Code:
    name = local_name(item.element)
    if name == "drawing" and item.element.find("{*}inline") is not None:
        return Code(Kind.WORD, item, PICTURE)
    if name in {"footnoteReference", "endnoteReference"}:
        return Code(Kind.MARK, item, FOOTNOTE)
    is_page_break = name == "br" and _value(item.element, "type") in {"page", "column"}
    return Code(Kind.BREAK if is_page_break else KINDS.get(name, Kind.MARK), item)


def _group(kind: Kind, nodes: list[Node]) -> Code:
    """Make one code of several nodes that are not translated."""
    parts = [part for node in nodes for part in (node if isinstance(node, list) else [_code(node)])]
    return Code(kind, name="field", group=parts)


def _field_type(instruction: str | None) -> str:
    """Return the first word of a field's instruction, such as `PAGE`."""
    return "".join((instruction or "").upper().split()[:1])


def _is_link(element: Element) -> bool:
    name = local_name(element)
    return name == "hyperlink" or (name == "fldSimple" and _field_type(_value(element, "instr")) == "HYPERLINK")


def _field(nodes: list[Node]) -> list[Part]:
    """Describe a field: its start, its instruction, and after a separator its result. Word computes all but links."""
    items = {at: node.element for at, node in enumerate(nodes) if isinstance(node, Item)}
    separator = next((at for at, each in items.items() if _value(each, "fldCharType") == "separate"), None)
    field_type = _field_type("".join(each.text or "" for each in items.values() if local_name(each) == "instrText"))
    if separator is not None and field_type == "HYPERLINK":
        return [
            _group(Kind.OPEN, nodes[: separator + 1]),
            *_formatted(nodes[separator + 1 : -1]),
            _group(Kind.CLOSE, nodes[-1:]),
        ]
    return [_group(Kind.MARK if field_type in INDEX_ENTRIES else Kind.WORD, nodes)]


def _nodes(container: Element) -> list[Node]:
    """List the content of a paragraph or a container, with each whole field as one node."""
    nodes: list[Node] = []
    fields: list[int] = []  # where each open one starts
    for child in filter(_is_content, container):
        if local_name(child) in CONTAINERS or _is_link(child):
            name = "a" if _is_link(child) else "container"
            inner = _formatted(_nodes(child))
            nodes.append([Code(Kind.OPEN, Opening(None, child), name), *inner, Code(Kind.CLOSE, None, name)])
            continue
        is_run = local_name(child) == "r"
        for element in filter(_is_content, child) if is_run else [child]:
            if local_name(element) not in RENEWED:
                nodes.append(Item(element, child if is_run else None))
            if (step := local_name(element) == "fldChar" and _value(element, "fldCharType")) == "begin":
                fields.append(len(nodes) - 1)
            elif step == "end" and fields:
                start = fields.pop()
                nodes[start:] = [_field(nodes[start:])]
    return nodes


def _formatted(nodes: list[Node]) -> list[Part]:
    """Describe nodes, within a pair for their usual formatting. Other formatting gets pairs within that one."""
    texts = {
        at: (text, node.run, _look(node.run))
        for at, node in enumerate(nodes)
        if isinstance(node, Item) and (text := _text(node)) is not None
    }
    sizes = Counter[object]()
    runs: dict[object, Element | None] = {}  # one of each look
    for text, run, look in texts.values():
        sizes[look] += len(text)
        runs.setdefault(look, run)
    usual = current = max(sizes, key=sizes.__getitem__, default=None)
    parts: list[Part] = []
    waiting: list[Part] = []  # the codes since the last text
    for at, node in enumerate(nodes):
        if at not in texts:
            waiting += node if isinstance(node, list) else [_code(node)]
            continue
        text, run, look = texts[at]
        if look != current and current != usual:
            parts.append(_end(runs[current], Kind.CLOSE))
        parts += waiting
        if look != current and look != usual:
            parts.append(_end(run, Kind.OPEN))
        parts.append(text)
        current, waiting = look, []
    parts += [_end(runs[current], Kind.CLOSE), *waiting] if current != usual else waiting
    return [_end(runs[usual], Kind.OPEN), *parts, _end(runs[usual], Kind.CLOSE)] if texts else parts


def _end(run: Element | None, kind: Kind) -> Code:
    """Make one end of the pair for a run's formatting."""
    height = None if (properties := _properties(run)) is None else _value(properties.find("{*}vertAlign"))
    name = {"superscript": "sup", "subscript": "sub"}.get(height or "", "run")
    return Code(kind, Opening(run) if kind is Kind.OPEN else None, name)


class Paragraph:
    """A paragraph whose content can be replaced."""

    def __init__(self, element: Element) -> None:
        self.element, self.namespace = element, element.tag.removesuffix("p")

    def parts(self) -> list[Part]:
        """Describe the content."""
        return _formatted(_nodes(self.element))

    def replace(self, parts: list[Part]) -> None:
        """Replace the content. Pictures and the like are moved, so that the paragraphs within them stay the same."""
        path = [Opening(None, _emptied(self.element))]
        for content in (part if isinstance(part, str) else part.content for part in parts):
            run, container = path[-1]
            assert container is not None
            if isinstance(content, str):
                self._add_text(container, run, content)
            elif isinstance(content, Item):
                (container if content.run is None else self._add_run(container, content.run)).append(content.element)
            elif content is None:
                path.pop()
            elif content.container is None:
                path.append(Opening(content.run, container))
            else:
                container.append(_emptied(content.container))
                path.append(content)

    def _add_run(self, container: Element, like: Element | None) -> Element:
        run = etree.SubElement(container, f"{self.namespace}r")
        if (properties := _properties(like)) is not None:
            run.append(deepcopy(properties))
        return run

    def _add_text(self, container: Element, like: Element | None, text: str) -> None:
        run = self._add_run(container, like)
        for at, piece in enumerate(text.split("\u2011")):
            if at:
                etree.SubElement(run, f"{self.namespace}noBreakHyphen")
            etree.SubElement(run, f"{self.namespace}t", {XML_SPACE: "preserve"}).text = piece


def _emptied(container: Element) -> Element:
    for child in list(filter(_is_content, container)):
        container.remove(child)
    return container
