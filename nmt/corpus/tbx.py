"""Reads term bases in TBX 2 and 3. An entry is one concept, with any number of synonyms in each language."""

import re
from collections.abc import Iterator
from itertools import combinations, product

from lxml import etree

from nmt.corpus.pair import Pair
from nmt.corpus.records import Record, record_pairs
from nmt.corpus.sides import Sides
from nmt.corpus.xml import XML_LANG, root_name, units
from nmt.errors import UserError
from nmt.text.lines import File

STATUS_KINDS = {"administrativeStatus", "normativeAuthorization", "usageStatus"}
FORBIDDEN = re.compile(r"deprecated|superseded|not ?recommended|obsolete|forbidden")
MAX_SYNONYMS = 100  # in one language. Each is paired with each of the other language


def _status(term: etree._Element) -> str:
    """Return what the notes beside a term say about its use, such as `preferredterm-admn-sts`."""
    notes = term.getparent().iter(etree.Element)
    found = (note for note in notes if STATUS_KINDS & {note.get("type"), etree.QName(note).localname})
    return " ".join(note.text or "" for note in found).lower()


def _synonyms(entry: etree._Element) -> dict[str, list[str]]:
    """Return an entry's terms by language, the preferred ones first, and without those that must not be used."""
    terms: dict[str, list[str]] = {}
    for section in entry.iter("{*}langSet", "{*}langSec"):
        found = [("".join(term.itertext()), _status(term)) for term in section.iter("{*}term")]
        found.sort(key=lambda each: "preferred" not in each[1])
        language = section.get(XML_LANG) or section.get("lang", "")
        terms.setdefault(language, []).extend(text for text, status in found if not FORBIDDEN.search(status))
    return terms


def _records(path: File, sides: Sides) -> Iterator[Record]:
    """Yield a record with each entry's first terms, and one for each other pair of its terms in wanted languages."""
    wanted: dict[str, bool] = {}
    for entry in units(path, "martif" if root_name(path) == "martif" else "tbx", "termEntry", "conceptEntry"):
        terms, line = _synonyms(entry), entry.sourceline
        yield Record(line, {language: texts[0] if texts else "" for language, texts in terms.items()})
        for language in terms.keys() - wanted.keys():
            wanted[language] = any(sides.matches([language], name) for name in sides.names)
        for languages in combinations(filter(wanted.get, terms), 2):
            synonyms = [terms[language] for language in languages]
            if max(map(len, synonyms)) > MAX_SYNONYMS:
                raise UserError(f"{path}, line {line}: over {MAX_SYNONYMS} terms in one language; split the entry")
            yield from (Record(line, dict(zip(languages, pair, strict=True))) for pair in [*product(*synonyms)][1:])


def read(path: File, sides: Sides, encoding: str) -> Iterator[Pair]:
    """Yield the pairs of terms of a TBX file."""
    return record_pairs(_records(path, sides), str(path), sides, "languages")
