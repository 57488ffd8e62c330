"""What an Eole user does first: learn a BPE model with the given options, and list its pieces as a vocabulary."""

import json
import sys
from pathlib import Path

from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

DEFAULTS = {"model_type": "bpe", "hard_vocab_limit": False, "character_coverage": 1.0, "minloglevel": 2}

if __name__ == "__main__":
    name, options = sys.argv[1], json.loads(sys.argv[2])
    SentencePieceTrainer.train(model_prefix=name, **DEFAULTS | options)
    model = SentencePieceProcessor(model_file=f"{name}.model")
    pieces = (model.id_to_piece(id) for id in range(len(model)) if not (model.is_control(id) or model.is_unknown(id)))
    Path(f"{name}.vocab").write_text("".join(f"{piece}\t1\n" for piece in pieces), encoding="utf-8")
