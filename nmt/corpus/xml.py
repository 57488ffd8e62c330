"""Parses XML safely and as a stream. The readers of TMX and XLIFF share this module."""

import codecs
import re
from collections.abc import Iterator
from functools import partial
from io import BufferedReader

from lxml import etree

from nmt.errors import UserError
from nmt.text.lines import BLOCK_BYTES, File, open_binary

XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
# The parser holds in memory all that it has read since the last unit.
MAX_UNIT_BYTES = 64 << 20
MAX_UNIT_TAGS = 2_000_000

# XML forbids most control characters, also as references. Translation tools write them all the same.
CONTROLS = bytes(code for code in range(0x20) if code not in b"\t\n\r")
CONTROLS_TO_SPACES = bytes.maketrans(CONTROLS, b" " * len(CONTROLS))
REFERENCES = re.compile(rb"(?:&#(?:x[0-9A-Fa-f]{1,8}|[0-9]{1,8});)+")
FORBIDDEN_REFERENCE = re.compile(
    rb"&#(?:x0*(?:[0-8BCEF]|1[0-9A-F]|D[89A-F][0-9A-F]{2}|FFF[EF])|0*(?:[0-8]|1[124-9]|2\d|3[01]|5[5-7]\d{3}|6553[45]));",
    re.IGNORECASE,
)


def local_name(element: etree._Element) -> str:
    """Return an element's tag without its namespace. For a comment, return an empty string."""
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def xml_encoding(start: bytes) -> str:
    """Find a file's encoding from its first bytes, or else from its declaration."""
    for wide in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be"):
        if start.startswith(("\ufeff".encode(wide), "<".encode(wide))):
            return wide
    declared = re.match(rb"""<\?xml[^>]*encoding\s*=\s*["']([\w.-]+)""", start)
    name = declared[1].decode().lower() if declared else "utf-8"
    return "utf-8" if name.startswith(("utf", "ucs")) else name  # an editor may save UTF-8 and leave "UTF-16" there


def _utf8_blocks(stream: BufferedReader, path: File) -> Iterator[bytes]:
    """Yield a file's bytes, converted to UTF-8."""
    encoding, blocks = xml_encoding(stream.peek()), iter(partial(stream.read, BLOCK_BYTES), b"")
    try:
        "".encode(encoding)  # fails unless this is an encoding of text
        yield from blocks if encoding == "utf-8" else map(str.encode, codecs.iterdecode(blocks, encoding))
    except (LookupError, UnicodeError):
        raise UserError(f"{path}: cannot read it as {encoding}, which it states; export it again as UTF-8") from None


def _allowed_references(run: re.Match[bytes]) -> bytes:
    """Rewrite a run of character references: join the halves of an emoji, and replace what is forbidden by spaces."""
    numbers = [int(n[1:], 16) if n.startswith(b"x") else int(n) for n in re.findall(rb"#(\w+)", run[0])]
    text = "".join(chr(min(number, 0x10FFFF)) for number in numbers)
    joined = text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    return FORBIDDEN_REFERENCE.sub(b" ", b"".join(b"&#x%X;" % ord(character) for character in joined))


def _without_controls(block: bytes) -> bytes:
    """Replace the characters that XML forbids by spaces, as `normalise` would."""
    if b"#" in block and FORBIDDEN_REFERENCE.search(block):
        block = REFERENCES.sub(_allowed_references, block)
    if b"\xef" in block:
        block = block.replace("\ufffe".encode(), b" ").replace("\uffff".encode(), b" ")
    return block.translate(CONTROLS_TO_SPACES)


def _whole_tags(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Cut the blocks anew, after a tag where they have one, so that no tag, reference or character is split."""
    rest = b""
    for block in blocks:
        end = block.rfind(b">") + 1 or len(block)
        yield rest + block[:end]
        rest = block[end:]
    yield rest


def _without_embedded_files(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Leave out the original document that Trados embeds in XLIFF, which can be over the parser's limit of 10 MB."""
    inside = False
    for block in blocks:
        if inside:  # its line ends stay, so that the line numbers are right
            content, bracket, after = block.partition(b"<")
            block = b"\n" * content.count(b"\n") + bracket + after
        if (last_tag := block.rfind(b"<")) >= 0:
            inside = block.startswith(b"<internal-file", last_tag) and block.endswith(b">")
        yield block


def malformed(path: object, error: etree.XMLSyntaxError) -> UserError:
    """Turn lxml's syntax error into an error for the user."""
    place = f"{path}, line {max(error.lineno or 0, 1)}"
    if "Excessive depth" in error.msg:
        return UserError(f"{place}: elements are nested over 256 deep; export the file again")
    cause = re.sub(r",? (use|try) XML_PARSE_HUGE.*|, line \d+.*", "", error.msg, flags=re.DOTALL).strip()
    return UserError(f"{place}: not valid XML ({cause}); correct it there, or export the file again as UTF-8")


def _free_before(element: etree._Element) -> None:
    """Remove all that ends before an element. Otherwise the parser would keep the whole tree in memory."""
    while (parent := element.getparent()) is not None:
        del parent[: parent.index(element)]
        element = parent


def _elements(path: File, event: str, tags: tuple[str, ...] | None = None) -> Iterator[etree._Element]:
    """Yield elements at their "start" or "end" event. No DTD or external entity is ever fetched."""
    parser = etree.XMLPullParser((event,), tag=tags, encoding="utf-8", resolve_entities=False, no_network=True)
    size = count = 0
    with open_binary(path) as stream:
        try:
            for block in _without_embedded_files(_whole_tags(_utf8_blocks(stream, path))):
                parser.feed(_without_controls(block))
                if fatal := parser.feed_error_log.filter_from_fatals():  # lxml raises none for an unknown entity
                    raise etree.XMLSyntaxError(fatal[0].message, fatal[0].type, fatal[0].line, fatal[0].column)
                element = None
                for _, element in parser.read_events():
                    yield element
                if element is not None:
                    _free_before(element)
                size, count = (size + len(block), count + block.count(b"<")) if element is None else (0, 0)
                if size > MAX_UNIT_BYTES or count > MAX_UNIT_TAGS:
                    raise UserError(
                        f"{path}: over the limit of {MAX_UNIT_BYTES >> 20} MB or {MAX_UNIT_TAGS:,} tags "
                        "from one translation unit to the next; export the file again, or in smaller parts"
                    )
            parser.close()
        except etree.XMLSyntaxError as error:
            raise malformed(path, error) from None
    yield from (element for _, element in parser.read_events())


def root_name(path: File) -> str:
    """Return the name of a file's root element."""
    return local_name(next(_elements(path, "start")))


def units(path: File, root: str, *names: str) -> Iterator[etree._Element]:
    """Yield the elements with these names, and free each one afterwards. The file must have this `root` element."""
    if (found := root_name(path)) != root:
        raise UserError(f"{path}: its root is <{found}>, not <{root}>; check its format and extension")
    return _elements(path, "end", tuple(f"{{*}}{name}" for name in names))
