"""Train Transformer translation models from raw text: `nmt.train(config)` and `nmt.Translator`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nmt.decoding.translator import Translator
    from nmt.errors import UserError
    from nmt.report.attention import attention_maps
    from nmt.training.run import train

__all__ = ["Translator", "UserError", "attention_maps", "train"]

_HOMES = {
    "Translator": "nmt.decoding.translator",
    "UserError": "nmt.errors",
    "attention_maps": "nmt.report.attention",
    "train": "nmt.training.run",
}


def __getattr__(name: str) -> Any:
    # On first use, because torch takes seconds to import and `nmt --help` must not.
    if name not in _HOMES:
        raise AttributeError(f"module 'nmt' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
