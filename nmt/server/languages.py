"""Lists the directions that a server's models offer, under the language codes that clients expect."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple

from nmt.errors import UserError
from nmt.text.direction import SEVERAL, Direction, find_language
from nmt.text.languages import parse_language

if TYPE_CHECKING:
    from nmt.translation.translator import Translator

ALIASES = {"pb": "pt-BR", "zh": "zh-Hans", "zt": "zh-Hant"}  # LibreTranslate's own codes
LONGEST_NAME = 60  # characters


class Offer(NamedTuple):
    """Says which translator serves a direction, and how that one spells the languages."""

    translator: int
    direction: Direction


def _codes(names: Sequence[str]) -> dict[str, str]:
    """Give each of a model's languages its usual code, as `en` for `eng_Latn`, unless two would then share one."""
    usual = {name: str(known.simplify_script()) if (known := parse_language(name)) else name for name in names}
    uses = Counter(usual.values())
    return {name: code if uses[code] == 1 else name for name, code in usual.items()}


def english_name(code: str) -> str:
    """Return the name of a language, or its code if it has none."""
    return known.display_name() if (known := parse_language(code)) else code


class Catalogue:
    """Knows every direction that is served. Of several models, the first that was trained on a direction serves it."""

    def __init__(self, translators: Sequence["Translator"]) -> None:
        trained: dict[Direction, Offer] = {}
        zero_shot: dict[Direction, Offer] = {}
        for number, translator in enumerate(translators):
            languages = translator.info.languages
            targets = (not languages and translator.tokenizer.language_tags) or translator.target_langs
            codes = _codes([*translator.source_langs, *targets])
            for source, target in product(translator.source_langs, targets):
                own = Direction(source, target)
                if source != target or not languages:
                    offers = zero_shot if languages and not languages.is_trained(own) else trained
                    offers.setdefault(Direction(codes[source], codes[target]), Offer(number, own))
        self.offers = trained | {pair: offer for pair, offer in zero_shot.items() if pair not in trained}
        self.codes = list(dict.fromkeys(code for pair in self.offers for code in pair))
        self.sources: dict[str, list[str]] = {code: [] for code in self.codes}  # by target
        for source, target in self.offers:
            self.sources[target].append(source)
        self.resolve = lru_cache(maxsize=1024)(self._resolve)

    def describe(self) -> list[dict[str, Any]]:
        """Return the answer to `GET /languages`."""
        return [
            {
                "code": code,
                "name": english_name(code),
                "targets": [to for to in self.codes if (code, to) in self.offers],
            }
            for code in self.codes
        ]

    def _code(self, name: str, among: Sequence[str]) -> str:
        """Find the language that a name means, in any spelling. Where two fit alike, one of `among` is meant."""
        if len(name) <= LONGEST_NAME:
            for spelling, codes in product((name, ALIASES.get(name.lower(), name)), (among, self.codes)):
                if code := find_language(spelling, codes):
                    return code
            if SEVERAL in among and parse_language(name):  # an OPUS-MT model for a group of source languages
                return SEVERAL
        raise UserError(f"{name[:LONGEST_NAME]} is not supported")

    def _resolve(self, source: str, target: str) -> tuple[str | None, str]:
        """Return the codes that a request means, with None for `auto`. Refuse a direction that is not served."""
        target = self._code(target, [code for code in self.codes if self.sources[code]])
        if source.lower() == "auto":
            if not self.sources[target]:
                raise UserError(f"{english_name(target)} ({target}) is not available as a target language")
            return None, target
        source = self._code(source, self.sources[target])
        if source != target and (source, target) not in self.offers:
            raise UserError(
                f"{english_name(target)} ({target}) is not available as a target language "
                f"from {english_name(source)} ({source})"
            )
        return source, target
