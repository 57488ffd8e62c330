"""Validation and test sets, which stay text and are never filtered."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from nmt.config.schema import Corpus, DataConfig
from nmt.data.encoded import SIDES
from nmt.errors import UserError
from nmt.run_dir import atomic
from nmt.text.cleaning import hash_pairs, hash_texts
from nmt.text.corpus import read_pairs


def corpus_name(corpus: Corpus) -> str:
    return str(corpus.file or f"{corpus.source} | {corpus.target}")


@dataclass(frozen=True)
class TextPairs:
    sources: list[str]
    targets: list[str]
    tag: str | None = None

    @classmethod
    def read(cls, corpus: Corpus, data: DataConfig) -> Self:
        """Every pair, except units that the file itself marks as unfit, such as untranslated ones."""
        if corpus.tag and corpus.tag not in {trained.tag for trained in data.train}:
            raise UserError(f"{corpus_name(corpus)}: no training corpus has the tag `{corpus.tag}`; use one of theirs")
        pairs = [p for p in read_pairs(corpus.under(data.root), data.source_lang, data.target_lang) if not p.skipped]
        if not any(pair.source and pair.target for pair in pairs):
            raise UserError(f"{corpus_name(corpus)} holds no pairs; name other files, or leave this set out")
        return cls([pair.source for pair in pairs], [pair.target for pair in pairs], corpus.tag)

    @classmethod
    def load(cls, stem: Path, tag: str | None) -> Self:
        sources, targets = (stem.with_suffix(f".{side}").read_bytes().decode().split("\n")[:-1] for side in SIDES)
        return cls(sources, targets, tag)

    def save(self, stem: Path) -> None:
        for side, lines in zip(SIDES, (self.sources, self.targets), strict=True):
            with atomic(stem.with_suffix(f".{side}")) as draft:
                draft.write_bytes("".join(f"{line}\n" for line in lines).encode())

    def hashes(self) -> np.ndarray:
        return hash_pairs(hash_texts(self.sources), hash_texts(self.targets))
