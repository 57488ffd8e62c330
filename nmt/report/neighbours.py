"""The pieces nearest to a word in a model's embeddings."""

from typing import NamedTuple

import torch.nn.functional as F

from nmt.errors import UserError
from nmt.model.storage import StoredModel
from nmt.report.example import given_text
from nmt.text.tokenizer import UNK

COUNT = 10


class Neighbours(NamedTuple):
    pieces: list[str]  # of the word
    nearest: list[tuple[str, float]]  # each with its cosine similarity, nearest first

    def __str__(self) -> str:
        lines = (f"  {cosine:5.2f}  {piece}" for piece, cosine in self.nearest)
        return "\n".join([f"Nearest to {' + '.join(self.pieces)}, by cosine", *lines])


def neighbours(model: StoredModel, word: str) -> Neighbours:
    """The word may be in either language. One of several pieces stands for their mean."""
    tokenizer, table, words = model.tokenizer, model.transformer.embedding, [given_text(word, "the word")]
    spellings = [ids[:-1] for ids in tokenizer.encode(words) + tokenizer.encode_targets(words) if UNK not in ids]
    if not spellings:
        raise UserError(f"the model has no pieces for {word!r:.60}; give a word in one of its languages")
    ids = min(spellings, key=len)
    cosines = F.cosine_similarity(table, table[ids].mean(0, keepdim=True))
    others = [id for id in cosines.argsort(descending=True).tolist() if id not in ids][:COUNT]
    return Neighbours(tokenizer.pieces(ids), list(zip(tokenizer.pieces(others), cosines[others].tolist(), strict=True)))
