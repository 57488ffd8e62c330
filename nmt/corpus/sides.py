"""Finds which of a file's labels (column names, keys or language tags) are the source and the target."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from heapq import nsmallest
from itertools import product
from textwrap import shorten
from typing import Self

from nmt.errors import UserError
from nmt.text.languages import language_distance, parse_language, same_language, variant_script
from nmt.text.lines import normalise

ROLES = ({"source", "src"}, {"target", "tgt", "trg"})
FILLERS = {"text", "sentence", "sentences", "segment", "word", "words", "phrase", "term", "original", "translation"}
LONGEST_LABEL = 60
NUMBER = re.compile(r"[-\d.,:/ ]+")
IDENTIFIER = re.compile(r"(?=.*(?:[\d_]|\w\.\w\w))[!-~]+")  # seg-12, menu.file.open, or a web address
KEY = re.compile(r"[A-Za-z][a-z]+(?:[-:/][a-z]+|[A-Z][a-z]*)+")  # saveFile or save-file, but also a few real words


class ColumnsError(UserError):
    """The source and the target cannot be identified in a file. Setting `columns` is the remedy."""


class LanguageMissing(ColumnsError):
    """A file states its languages, and one of the wanted two is not among them."""


def fold(label: str) -> str:
    """Normalise a label and fold its case, so that labels can be compared."""
    return normalise(label).casefold()


def words(label: str) -> list[str]:
    """Split a label into lower-case words: `sourceText`, `source.text` and `Source (text):` all give source, text."""
    return re.findall(r"[^\s_()\[\]/:*#-]+", fold(re.sub(r"(?<=[a-z])(?=[A-Z])|\.(?=\w)", " ", label)))


@lru_cache(maxsize=4096)
def language_in(label: str) -> str | None:
    """Return the language that a label such as `en`, `text_en` or `Source (English)` names, if any."""
    if len(label) > LONGEST_LABEL:
        return None
    rest = "-".join(word for word in words(label) if word not in FILLERS.union(*ROLES))
    return next((name for name in (fold(label), rest) if parse_language(name)), None)


def quote_labels(labels: Iterable[str]) -> str:
    """Format labels as a short list for a message."""
    return shorten(", ".join(f"`{label.strip()[:40]}`" for label in labels if label.strip()), 300) or "none"


def non_text_kind(texts: Sequence[str]) -> str | None:
    """Say what a column holds if none of it is text: numbers, language codes or identifiers. Otherwise return None."""
    values = {text.strip() for text in texts} - {""}
    if not values:
        return None
    if all(map(NUMBER.fullmatch, values)):
        return "numbers"
    codes = all(re.fullmatch(r"[a-z]{2,3}([-_]\w+)?", value) and parse_language(value) for value in values)
    if codes and 2 * len(values) <= len(texts):
        return "language codes"
    return "identifiers" if all(map(IDENTIFIER.fullmatch, values)) else None


def _is_key(text: str) -> bool:
    """Tell whether a text is a number or a name from a program, rather than words."""
    return any(pattern.fullmatch(text.strip()) for pattern in (NUMBER, IDENTIFIER, KEY))


def _mostly_keys(texts: Sequence[str], others: Sequence[str]) -> bool:
    """Tell whether most texts are keys, while the other side has words. A part number on both sides is no key."""
    filled = [(text, other) for text, other in zip(texts, others, strict=True) if text and other]
    keys = [text for text, other in filled if _is_key(text) and not _is_key(other)]
    least = 10 if all(map(NUMBER.fullmatch, keys)) else 2  # any text may be a number now and then
    return len(keys) >= max(least, 0.6 * len(filled))


@dataclass(frozen=True)
class Sides:
    """Describes the two sides to read from a file: by their languages, or by the two labels in `columns`."""

    source_lang: str
    target_lang: str
    columns: tuple[str, str] | None = None
    entries: bool = False  # whether the file is a glossary or a memory, whose texts may look like identifiers

    @property
    def names(self) -> tuple[str, ...]:
        """Return the two labels to look for."""
        return self.columns or (self.source_lang, self.target_lang)

    def matches(self, labels: Sequence[str], name: str) -> dict[int, int]:
        """Map the position of each label that could mean `name` to its distance from it, where 0 is the best."""
        distances: dict[int, int | None] = {}
        for position, label in enumerate(labels):
            if self.columns:
                distances[position] = int(label.strip() != name) if fold(label) == fold(name) else None
            else:
                distances[position] = language_distance(name, language_in(label) or label[: LONGEST_LABEL + 1])
        return {position: distance for position, distance in distances.items() if distance is not None}

    def group(self, label: str) -> str | tuple[str, str]:
        """Return a key that is the same for labels that may take turns in one file, such as EN-US and en-US.

        If a bare language is wanted, that holds for all its variants in one script: `en` takes en-US and en-GB.
        """
        if not self.columns and not same_language(self.source_lang, self.target_lang):
            for name in self.names:
                if script := variant_script(name, language_in(label) or ""):
                    return name, script
        return fold(label)

    def find(self, labels: Sequence[str], place: str) -> tuple[int, int] | None:
        """Find the positions of the source and the target. The closest match wins, and a tie is refused."""
        sources, targets = (self.matches(labels, name) for name in self.names)
        nearest = (nsmallest(4, side, key=side.__getitem__) for side in (sources, targets))
        ranked = sorted((sources[s] + targets[t], s, t) for s, t in product(*nearest) if s != t)
        best = [(s, t) for distance, s, t in ranked if distance == ranked[0][0]]
        if len(best) > 1:
            tied = sorted({position for side in zip(*best, strict=True) if len(set(side)) > 1 for position in side})
            raise ColumnsError(
                f"{place}: {quote_labels(labels[position] for position in tied)} fit {self._wanted()} equally well; "
                "choose with `columns: [source, target]`, by name or, in a table, by number"
            )
        return best[0] if best else None

    def find_roles(self, labels: Sequence[str]) -> tuple[int, int] | None:
        """Find the positions of the labels `source` and `target`, unless some label contains "lang"."""
        kinds = [set(words(label[:LONGEST_LABEL])) - FILLERS for label in labels]
        sources, targets = ([at for at, kind in enumerate(kinds) if kind and kind <= role] for role in ROLES)
        if self.entries and [fold(label) for label in labels[:2]] == ["term", "translation"]:
            return 0, 1
        if self.columns or any("lang" in fold(label) for label in labels) or not len(sources) == len(targets) == 1:
            return None
        return sources[0], targets[0]

    def find_with_languages(self, labels: Sequence[str]) -> list[int] | None:
        """Find the source, the target and their two languages, in a glossary whose every row names its languages."""
        kinds = [set(words(label[:LONGEST_LABEL])) - FILLERS - {"string"} for label in labels]
        texts = [[at for at, kind in enumerate(kinds) if kind and kind <= role] for role in ROLES]
        languages = [
            [at for at, kind in enumerate(kinds) if kind & role and kind & {"lang", "language"}] for role in ROLES
        ]
        found = [*texts, *languages]
        return [each[0] for each in found] if self.entries and all(len(each) == 1 for each in found) else None

    def check_is_text(self, columns: Sequence[Sequence[str]], labels: Sequence[str], place: str) -> None:
        """Refuse two automatically chosen columns if the first values of one are not text."""
        if self.columns or self.entries or len(columns[0]) < 2:
            return
        for texts, others, label in zip(columns, reversed(columns), labels, strict=True):
            if kind := non_text_kind(texts) or ("keys or identifiers" if _mostly_keys(texts, others) else None):
                example = quote_labels([next(filter(_is_key, texts), max(texts))])
                raise ColumnsError(
                    f"{place}: {label} holds {kind} such as {example}, not text; use a file with text on both sides, "
                    "or name the source's and the target's column with `columns: [source, target]`"
                )

    def not_found(self, labels: Iterable[str], place: str, kind: str) -> ColumnsError:
        """Build the error for a file whose labels do not include both sides."""
        remedy = "correct `columns`" if self.columns else "check the two languages, or set `columns: [source, target]`"
        problem = f"cannot find {self._wanted()} among its {kind} ({quote_labels(labels)})"
        return (LanguageMissing if kind == "languages" else ColumnsError)(f"{place}: {problem}; {remedy}")

    def _wanted(self) -> str:
        """Name the two wanted labels, for a message."""
        return " and ".join(f"`{name}`" for name in self.names)


@dataclass(frozen=True)
class ManySides(Sides):
    """Describes several languages to read from a file, which must name at least two of them.

    `source_lang` and `target_lang` are only assumed for a bilingual file that does not state one of its own.
    """

    languages: tuple[str, ...] = ()

    @classmethod
    def of(cls, sources: Sequence[str], targets: Sequence[str]) -> Self:
        """Describe these languages. Software is translated from English, unless its files say otherwise."""
        english = next((name for name in sources if same_language(name, "en")), "source")
        source, target = sources[0] if len(sources) == 1 else english, targets[0] if len(targets) == 1 else "target"
        return cls(source, target, languages=tuple(dict.fromkeys([*sources, *targets])))

    @property
    def names(self) -> tuple[str, ...]:
        return self.languages

    def find_all(self, labels: Sequence[str], place: str) -> dict[str, int]:
        """Map each language to the position of its label, in the order of the labels. A tie is refused."""
        best: dict[str, tuple[int, int]] = {}
        fits = sorted((*fit, at) for at, label in enumerate(labels) if (fit := _nearest(label, self.languages)))
        for distance, language, position in fits:
            nearest, first = best.setdefault(language, (distance, position))
            if nearest == distance and first != position:
                raise ColumnsError(
                    f"{place}: {quote_labels([labels[first], labels[position]])} fit `{language}` equally well; "
                    "spell the language as the file does, or rename one of them"
                )
        return dict(sorted(((language, at) for language, (_, at) in best.items()), key=lambda item: item[1]))

    def find(self, labels: Sequence[str], place: str) -> tuple[int, int] | None:
        """Find the first and the last position of the languages, if there are at least two."""
        fits = [(fit[1], at) for at, label in enumerate(labels) if (fit := _nearest(label, self.languages))]
        return (fits[0][1], fits[-1][1]) if len(dict(fits)) > 1 else None

    def find_roles(self, labels: Sequence[str]) -> tuple[int, int] | None:
        return None

    def not_found(self, labels: Iterable[str], place: str, kind: str) -> ColumnsError:
        problem = f"cannot find two of {quote_labels(self.languages)} among its {kind} ({quote_labels(labels)})"
        remedy = "check the languages, or give this corpus a `source_lang` and a `target_lang`"
        return (LanguageMissing if kind == "languages" else ColumnsError)(f"{place}: {problem}; {remedy}")


@lru_cache(maxsize=4096)
def _nearest(label: str, languages: tuple[str, ...]) -> tuple[int, str] | None:
    """Return the one language that a label fits best, after its distance from it."""
    offered = language_in(label) or label[: LONGEST_LABEL + 1]
    fits = sorted((distance, name) for name in languages if (distance := language_distance(name, offered)) is not None)
    return fits[0] if fits and (len(fits) == 1 or fits[0][0] < fits[1][0]) else None
