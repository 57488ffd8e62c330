"""Word alignment for the user: links between the space-separated words of a source and of its translation."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from nmt.progress import OnProgress
from nmt.search.searcher import Searcher
from nmt.text.languages import language_code
from nmt.text.sentences import Certainty, boundaries
from nmt.tokenizer.base import Tokenizer
from nmt.translation.routing import Route
from nmt.translation.splitting import cut_point
from nmt.translation.words import UNSPACED

Link = tuple[int, int]  # a source word and a target word, counted from 0
RoutedPair = tuple[str, str, Route]

MOST_BYTES = 1500  # of a side. A longer pair is aligned in parts


class Side(NamedTuple):
    """A text as the model reads it, with the number of the user's word that each character belongs to."""

    text: str
    word: np.ndarray  # -1 for a space

    @classmethod
    def of(cls, line: str) -> Self:
        """Join the words of a line. A model has seen no spaces in a script that is written without them."""
        words = re.findall("[^ ]+", line)
        parts, numbers = [], []
        for number, word in enumerate(words):
            if number and not (UNSPACED.match(word) or UNSPACED.match(words[number - 1][-1])):
                parts.append(" ")
                numbers.append(-1)
            parts.append(word)
            numbers += [number] * len(word)
        return cls("".join(parts), np.array(numbers, int))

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


def _links(scores: np.ndarray) -> list[Link]:
    """Choose links, given a score for each (source word, target word)."""
    best = (scores == scores.max(0, keepdims=True)) & (scores == scores.max(1, keepdims=True))
    return [(int(source), int(target)) for source, target in zip(*best.nonzero(), strict=True)]


def align_words(searcher: Searcher, pairs: Sequence[RoutedPair], progress: OnProgress | None) -> list[list[Link]]:
    """Return the sorted links of each pair."""
    tokenizer = searcher.tokenizer
    parts = [(number, *part, pair[2]) for number, pair in enumerate(pairs) for part in _parts(*pair)]
    sources = [tokenizer.encode_source(source.text, route.tag, route.direction) for _, source, _, route in parts]
    targets = [tokenizer.encode_targets([target.text], route.direction)[0] for _, _, target, route in parts]
    links: list[set[Link]] = [set() for _ in pairs]
    for (number, source, target, route), matrix in zip(parts, searcher.align(sources, targets), strict=True):
        marks = tokenizer.marks(*route)
        matrix = matrix[len(marks.target) :, len(marks.source) :]
        scores = source.shares(tokenizer, target=False) @ matrix.T @ target.shares(tokenizer, target=True).T
        links[number].update((i + int(source.word[0]), j + int(target.word[0])) for i, j in _links(scores))
    if progress:
        progress(1)
    return list(map(sorted, links))
