"""Translates a Word document. Only the XML with its text is rewritten; every other file in it is copied."""

import re
import zipfile
import zlib
from io import BytesIO

from lxml import etree

from nmt.documents.document import Document, language_tag, lines_of
from nmt.documents.docx_runs import Paragraph, is_code_style
from nmt.documents.formats import check_signature
from nmt.documents.passage import Passage
from nmt.documents.xml import Element, parse_xml
from nmt.errors import UserError
from nmt.text.direction import Direction
from nmt.text.languages import same_language

CONTENT_TYPES = "[Content_Types].xml"
WITH_TEXT = re.compile(r".*wordprocessingml\.(document\.main|header|footer|footnotes|endnotes|styles)\+xml")
# XML packs to about a thirtieth of its size. Anything may unpack to less than FREE_BYTES.
MAX_RATIO, FREE_BYTES, MAX_UNPACKED_BYTES = 200, 16 << 20, 256 << 20
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, NotImplementedError, RuntimeError)


class Docx(Document):
    """A Word document: its body with tables and text boxes, and its headers, footers, footnotes and endnotes."""

    def _refusal(self, cause: object) -> UserError:
        return UserError(f"{self.name}: not a whole Word document ({cause}); open it in Word, and save it as .docx")

    def _unpack(self, content: bytes) -> dict[zipfile.ZipInfo, bytes]:
        try:
            with zipfile.ZipFile(BytesIO(content)) as archive:
                members = archive.infolist()
                limit = min(max(FREE_BYTES, MAX_RATIO * len(content)), MAX_UNPACKED_BYTES)
                if sum(member.file_size for member in members) > limit:
                    raise UserError(f"{self.name}: it unpacks to over {limit >> 20} MB, which is its limit; split it")
                if any(member.compress_type not in {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED} for member in members):
                    raise self._refusal("it has an unusual compression")
                # Asking for no more than the declared size keeps a false size from filling the memory.
                return {member: archive.open(member).read(member.file_size + 1) for member in members}
        except ZIP_ERRORS as error:
            raise self._refusal(error) from None

    def _load(self, content: bytes | str) -> None:
        if isinstance(content, str):
            raise UserError(f"{self.name}: give a Word document as bytes")
        if content.startswith(b"\xd0\xcf\x11\xe0"):
            raise self._refusal("it has a password, or is an old .doc file")
        if not content.startswith(b"PK"):
            check_signature(content, self.name)
        self.members = self._unpack(content)
        files = {member.filename.lower(): data for member, data in self.members.items()}
        if CONTENT_TYPES.lower() not in files:
            raise self._refusal(f"it has no {CONTENT_TYPES}")
        listed = parse_xml(files[CONTENT_TYPES.lower()], f"{self.name}: {CONTENT_TYPES}").iter("{*}Override")
        types = {each.get("PartName", "").lstrip("/").lower(): each.get("ContentType", "") for each in listed}
        names = [name for name in files if WITH_TEXT.fullmatch(types.get(name, "")) or name == "word/document.xml"]
        self.roots = {name: parse_xml(files[name], f"{self.name}: {name}") for name in names}
        if not any(etree.QName(root).localname == "document" for root in self.roots.values()):
            raise self._refusal("it has no text part, so it may be a spreadsheet or a presentation")
        self.paragraphs: list[tuple[Paragraph, Passage]] = []
        for root in self.roots.values():
            for element in root.iter(etree.QName(etree.QName(root).namespace, "p").text):
                if not is_code_style(element.find("{*}pPr/{*}pStyle")):
                    paragraph = Paragraph(element)
                    if lines_of(passage := self.add(paragraph.parts())):
                        self.paragraphs.append((paragraph, passage))

    def _save(self, direction: Direction) -> bytes:
        for paragraph, passage in self.paragraphs:
            paragraph.replace(self.translated(passage))
        for root in self.roots.values():
            _set_language(root, direction)
        with zipfile.ZipFile(packed := BytesIO(), "w") as archive:
            for member, data in self.members.items():
                if (root := self.roots.get(member.filename.lower())) is not None:
                    data = etree.tostring(root.getroottree(), encoding="UTF-8", standalone=True)
                archive.writestr(zipfile.ZipInfo(member.filename, member.date_time), data, member.compress_type)
        return packed.getvalue()


def _set_language(root: Element, direction: Direction) -> None:
    """Change the language that the spelling is checked in, or Word would underline every word."""
    namespace = f"{{{etree.QName(root).namespace}}}"
    for lang in root.iter(f"{namespace}lang"):
        if (stated := lang.get(f"{namespace}val")) and not same_language(stated, direction.target):
            lang.set(f"{namespace}val", language_tag(direction.target))
