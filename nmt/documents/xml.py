"""Parses the XML of a document. No DTD is fetched, and no entity is expanded."""

from typing import TypeAlias

from lxml import etree

from nmt.corpus.xml import malformed
from nmt.errors import UserError

Element: TypeAlias = etree._Element

XML_SPACE = "{http://www.w3.org/XML/1998/namespace}space"


def parse_xml(data: bytes, name: str, encoding: str | None = None) -> Element:
    """Return the root element, or refuse the file. `encoding` wins over its declaration."""
    # Trados embeds whole files in XLIFF, so a text may be huge.
    parser = etree.XMLParser(
        encoding=encoding, resolve_entities=False, no_network=True, strip_cdata=False, huge_tree=True
    )
    try:
        root = etree.fromstring(data, parser)
    except etree.XMLSyntaxError as error:
        raise malformed(name, error) from None
    dtd = root.getroottree().docinfo.internalDTD
    if dtd is not None and (dtd.entities() or next(root.iter(etree.Entity), None) is not None):
        raise UserError(f"{name}: it uses XML entities of its own, which are not expanded; write out their text")
    return root
