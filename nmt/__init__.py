"""Train Transformer translation models from raw text: `nmt.train(config)` and `nmt.Translator`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nmt.documents.translating import translate_document, translate_file
    from nmt.errors import UserError
    from nmt.evaluation.scoring import evaluate
    from nmt.inspection.attention import attention_maps
    from nmt.server.serving import serve
    from nmt.training.run import train
    from nmt.translation.glossary import Glossary
    from nmt.translation.memory import Memory
    from nmt.translation.pair_files import align_file, score_file
    from nmt.translation.translator import Translator

__all__ = [
    "Glossary",
    "Memory",
    "Translator",
    "UserError",
    "align_file",
    "attention_maps",
    "evaluate",
    "score_file",
    "serve",
    "train",
    "translate_document",
    "translate_file",
]

_HOMES = {
    "Glossary": "nmt.translation.glossary",
    "Memory": "nmt.translation.memory",
    "Translator": "nmt.translation.translator",
    "UserError": "nmt.errors",
    "align_file": "nmt.translation.pair_files",
    "attention_maps": "nmt.inspection.attention",
    "evaluate": "nmt.evaluation.scoring",
    "score_file": "nmt.translation.pair_files",
    "serve": "nmt.server.serving",
    "train": "nmt.training.run",
    "translate_document": "nmt.documents.translating",
    "translate_file": "nmt.documents.translating",
}


def __getattr__(name: str) -> Any:
    # On first use, because torch takes seconds to import and `nmt --help` must not.
    if name not in _HOMES:
        raise AttributeError(f"module 'nmt' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
