"""A translation memory: lines that people have translated before, which are reused and not given to the model."""

import re

from nmt.text.lines import indentation, normalise
from nmt.translation.joining import Translation
from nmt.translation.lookup import Lookup

INLINE_CODE = re.compile(r'<(?:g|x|bx|ex) id="\d+"/?>')  # what the readers of TMX and XLIFF make of formatting


def _has_own_codes(source: str, target: str) -> bool:
    """Tell whether a translation has formatting that its source lacks. That means nothing outside its own document."""
    return "<" in target and any(code not in source for code in INLINE_CODE.findall(target))


class Memory(Lookup[dict[str, str]]):
    """Holds translations to reuse, from a file in any corpus format or from a dict. Of several, the last counts."""

    kind = "memory"

    def _index(self, pairs: list[tuple[str, str]]) -> dict[str, str]:
        return {source: target for source, target in pairs if not _has_own_codes(source, target)}


def reuse(line: str, pairs: dict[str, str], scored: bool) -> Translation | None:
    """Return a memory's translation of a line, with the line's indentation, if it has one."""
    if (target := pairs.get(normalise(line))) is None:
        return None
    translation = Translation(indentation(line) + target, 0.0, 0.0)
    translation.from_memory = True
    return translation.rated(1.0 if scored else None)
