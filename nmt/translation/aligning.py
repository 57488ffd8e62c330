"""Word alignment for the user: links between the space-separated words of a source and of its translation."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from nmt.progress import OnProgress
from nmt.search.alignment import Evidence
from nmt.search.searcher import Searcher
from nmt.text.languages import language_code
from nmt.text.sentences import Certainty, boundaries
from nmt.tokenizer.base import Tokenizer
from nmt.translation.casing import rarity
from nmt.translation.linking import choose_links, model_scores, spelling_scores
from nmt.translation.routing import Route
from nmt.translation.splitting import cut_point
from nmt.translation.words import UNSPACED, lower_case

Link = tuple[int, int]  # a source word and a target word, counted from 0
RoutedPair = tuple[str, str, Route]

CLOSING = re.compile(r"[.,;:!?)\]%]|'s")
AT_ONCE = 500  # pairs, whose evidence is in memory together
MOST_BYTES = 1500  # of a side. A longer pair is aligned in parts


def _touch(left: str, right: str) -> bool:
    """Tell whether two words have no space between them in ordinary text."""
    return bool(UNSPACED.match(left[-1]) or UNSPACED.match(right) or left in {"(", "["} or CLOSING.fullmatch(right))


class Side(NamedTuple):
    """A text as the model reads it, with the number of the user's word that each character belongs to."""

    text: str
    word: np.ndarray  # -1 for a space

    @classmethod
    def of(cls, line: str) -> Self:
        """Join the words of a line, without the spaces that a tool has put between them and a model has never seen."""
        words = re.findall("[^ ]+", line)
        parts, numbers = [], []
        for number, word in enumerate(words):
            if number and not _touch(words[number - 1], word):
                parts.append(" ")
                numbers.append(-1)
            parts.append(word)
            numbers += [number] * len(word)
        return cls("".join(parts), np.array(numbers, int))

    def recased(self, tokenizer: Tokenizer, target: bool) -> Self:
        """If a text has only one case, give each word the case that the model knows best."""

        def usual(word: re.Match[str]) -> str:
            title = word[0][0].upper()[0] + word[0][1:]
            return (
                min(word[0], title, key=lambda form: rarity(tokenizer.split(form, target))) if word.start() else title
            )

        if not (self.text.islower() or self.text.isupper()):
            return self
        return self._replace(text=re.sub(r"[^\W\d_]+", usual, lower_case(self.text)))

    @property
    def words(self) -> list[str]:
        """The text of each word."""
        words = [""] * (self.word[-1] - self.word[0] + 1)
        for char, number in zip(self.text, self.word.tolist(), strict=True):
            if number >= 0:
                words[number - self.word[0]] += char
        return words

    def cut(self, offsets: Sequence[int]) -> list[Self]:
        """Cut at rising offsets, and leave out the spaces there."""
        parts = []
        for start, end in zip([0, *offsets], [*offsets, len(self.text)], strict=True):
            text = self.text[start:end].strip(" ")
            start += self.text.startswith(" ", start)
            parts.append(type(self)(text, self.word[start : start + len(text)]))
        return parts

    def sentences(self, lang: str) -> list[Self]:
        """Cut where a sentence surely starts."""
        found = boundaries(self.text, language_code(lang))
        return self.cut([offset for offset, certainty in found if certainty is Certainty.SURE])

    def shares(self, tokenizer: Tokenizer, target: bool) -> np.ndarray:
        """Return the share of each token that lies in each word, as (words, tokens), from the first word on."""
        offsets = tokenizer.offsets(self.text, target)
        shares = np.zeros((self.word[-1] - self.word[0] + 1, len(offsets)))
        for token, (start, end) in enumerate(offsets):
            own = self.word[start:end][self.word[start:end] >= 0]
            np.add.at(shares[:, token], own - self.word[0], 1 / max(1, len(own)))
        return shares


def _halved(source: Side, target: Side) -> Iterator[tuple[Side, Side]]:
    """Cut both sides in two again and again, until the model can read them."""
    if max(len(source.text.encode()), len(target.text.encode())) <= MOST_BYTES:
        yield source, target
    elif source.text and target.text:
        for halves in zip(*(side.cut([cut_point(side.text)]) for side in (source, target)), strict=True):
            yield from _halved(*halves)


def _parts(source: str, target: str, route: Route) -> Iterator[tuple[Side, Side]]:
    """Yield the parts of a pair that translate each other: its sentences, if both sides have as many."""
    sides = Side.of(source), Side.of(target)
    sources, targets = (side.sentences(lang) for side, lang in zip(sides, route.direction, strict=True))
    for pair in zip(sources, targets, strict=True) if len(sources) == len(targets) else [sides]:
        yield from (part for part in _halved(*pair) if part[0].text and part[1].text)


def _align(searcher: Searcher, pairs: Sequence[RoutedPair]) -> list[list[Link]]:
    """Align some pairs, in one call of the model."""
    tokenizer = searcher.tokenizer
    parts = [
        (number, source.recased(tokenizer, target=False), target.recased(tokenizer, target=True), pair[2])
        for number, pair in enumerate(pairs)
        for source, target in _parts(*pair)
    ]
    sources = [tokenizer.encode_source(source.text, route.tag, route.direction) for _, source, _, route in parts]
    targets = [tokenizer.encode_targets([target.text], route.direction)[0] for _, _, target, route in parts]
    links: list[set[Link]] = [set() for _ in pairs]
    for (number, source, target, route), signs in zip(parts, searcher.evidence(sources, targets), strict=True):
        marks = tokenizer.marks(*route)
        evidence = Evidence(*(sign[len(marks.target) :, len(marks.source) :] for sign in signs))
        if evidence.cosine.size:
            shares = source.shares(tokenizer, target=False), target.shares(tokenizer, target=True)
            chosen = choose_links(model_scores(evidence, *shares) + spelling_scores(source.words, target.words))
            links[number].update((int(i + source.word[0]), int(j + target.word[0])) for i, j in np.argwhere(chosen))
    return list(map(sorted, links))


def align_words(searcher: Searcher, pairs: Sequence[RoutedPair], progress: OnProgress | None) -> list[list[Link]]:
    """Return the sorted links of each pair."""
    links: list[list[Link]] = []
    while len(links) < len(pairs):
        links += _align(searcher, pairs[len(links) : len(links) + AT_ONCE])
        if progress:
            progress(len(links) / len(pairs))
    return links
