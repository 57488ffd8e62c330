"""What an Eole user does first: learn a joint BPE model of the given size, and list its pieces as a vocabulary."""

import sys
from pathlib import Path

from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

if __name__ == "__main__":
    SentencePieceTrainer.train(
        input=["train.source", "train.target"],
        model_prefix="eole",
        model_type="bpe",
        vocab_size=int(sys.argv[1]),
        hard_vocab_limit=False,
        character_coverage=1.0,
        minloglevel=2,
    )
    model = SentencePieceProcessor(model_file="eole.model")
    pieces = (model.id_to_piece(id) for id in range(len(model)) if not (model.is_control(id) or model.is_unknown(id)))
    Path("eole.vocab").write_text("".join(f"{piece}\t1\n" for piece in pieces), encoding="utf-8")
