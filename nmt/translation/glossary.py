"""A glossary: the translations that a user requires for some terms, and the search for those terms in a source."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import ahocorasick

from nmt.translation.lookup import Lookup
from nmt.translation.segment import Term
from nmt.translation.words import is_boundary, lower_case, plain_signs


def _cleaned(text: str) -> str:
    """Write terms as the model's input is written: with plain signs and spaces, and without invisible characters."""
    return plain_signs(re.sub(r"[^\S\t\n]+", " ", re.sub("[\u00ad\u200b\u200e\u200f\u2060\ufeff]", "", text)))


class Terms:
    """Finds the terms of one direction. `table` has a line for each entry: a term, a tab and its translation."""

    def __init__(self, table: str) -> None:
        self.table, self.automaton = table, ahocorasick.Automaton()
        self.targets: dict[str, tuple[str, ...]] = {}
        entries = [line.split("\t") for line in table.split("\n")] if table else []
        sources = _cleaned("\n".join(source for source, _ in entries))
        for source, key, (_, target) in zip(
            sources.split("\n"), lower_case(sources).split("\n"), entries, strict=False
        ):
            if target not in (known := self.targets.get(source, ())):
                self.targets[source] = (*known, target)
            self.automaton.add_word(key, len(key))
        self.automaton.make_automaton()

    def __reduce__(self) -> Any:
        # A worker gets the terms with each share of the lines. It is quick to send the table, and to build only once.
        return _terms, (self.table,)

    def _matches(self, text: str) -> Iterator[Term]:
        """Yield every place where a term stands as whole words. A term that holds a capital must be in that case."""
        text = plain_signs(text)
        lower = lower_case(text)
        for last, length in self.automaton.iter(lower):
            start, end = last + 1 - length, last + 1
            if is_boundary(text, start) and is_boundary(text, end, ends_word=True):
                found, small = text[start:end], lower[start:end]
                if targets := self.targets.get(found) or self.targets.get(small):
                    yield Term(start, end, found, targets, recased=found not in self.targets)

    def find(self, text: str) -> list[Term]:
        """Return the terms of a text, in order. Of two that overlap, the longer wins."""
        chosen, taken = [], bytearray(len(text))
        for term in sorted(self._matches(text), key=lambda term: term.start - term.end) if len(self.automaton) else ():
            if not any(taken[term.start : term.end]):
                taken[term.start : term.end] = b"\1" * (term.end - term.start)
                chosen.append(term)
        return sorted(chosen)


@lru_cache(maxsize=16)
def _terms(table: str) -> Terms:
    return Terms(table)


class Glossary(Lookup[Terms]):
    """Holds required terms, from a CSV, TSV, xlsx or TBX file or from a dict. A term's targets are alternatives."""

    kind = "glossary"

    def _index(self, pairs: list[tuple[str, str]]) -> Terms:
        return _terms("\n".join(map("\t".join, pairs)))
