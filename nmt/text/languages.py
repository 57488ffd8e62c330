"""Languages in any spelling: `en`, `EN-us`, `eng`, `eng_Latn` or `English`."""

import re
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from langcodes import Language

PLACEHOLDERS = {"src", "tgt", "trg"}  # ISO 639 assigns these too, but nobody means those languages
WITHOUT_SPACES = {"zh", "ja", "bo", "dz", "ii"}  # Thai, Lao, Khmer and Burmese do put spaces between sentences


@lru_cache(maxsize=4096)
def parse_language(name: str) -> "Language | None":
    """The language that a code or a name stands for, if any."""
    import langcodes

    name = name.strip().lower()
    if name in PLACEHOLDERS:
        return None
    if re.fullmatch(r"[a-z]{2,3}([-_][a-z0-9]+)*", name) and langcodes.tag_is_valid(name):
        return langcodes.get(name).prefer_macrolanguage()
    try:
        return langcodes.find(name).prefer_macrolanguage()
    except LookupError:
        return None


def _individual_code(name: str) -> str:
    language = parse_language(name)
    code = language and language.language
    return "no" if code == "nb" else code or name.strip().lower()


def same_language(a: str, b: str) -> bool:
    """Whether two spellings name one language, whatever its region or script."""
    return _individual_code(a) == _individual_code(b)


def language_code(name: str) -> str:
    """The bare code, such as `zh` for `cmn`, `yue` or `zho_Hans`. An unknown name comes back in lower case."""
    from langcodes.data_dicts import MACROLANGUAGES

    code = _individual_code(name)
    return MACROLANGUAGES.get(code, code) if len(code) == 3 and code not in PLACEHOLDERS else code


def uses_spaces(lang: str) -> bool:
    """Whether a space goes between two sentences."""
    return language_code(lang) not in WITHOUT_SPACES
