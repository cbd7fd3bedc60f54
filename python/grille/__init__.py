"""Attention under any mask, paying only for the pairs that it shows."""

import importlib
from typing import TYPE_CHECKING, Any

from . import _moved, masks
from ._attention import attention, attention_weights
from ._attention.call import StableMask
from ._core import Error, __version__
from .masks._mask import Mask, Work
from .masks._pack import Packed, pack

# These need the engine's extension and its libraries, which load on first use.
if TYPE_CHECKING:
    from ._audit import AuditFinding, AuditReport, audit, audit_training
    from .engine._check import Comparison, Finding, MaskFacts, MaskReport, check, compare_masks
    from .engine._model import Classification, Filling, Generation, Memory, Model, Tagging
    from .engine._train import compare, train

__all__ = [
    "AuditFinding",
    "AuditReport",
    "Classification",
    "Comparison",
    "Error",
    "Filling",
    "Finding",
    "Generation",
    "Mask",
    "MaskFacts",
    "MaskReport",
    "Memory",
    "Model",
    "Packed",
    "StableMask",
    "Tagging",
    "Work",
    "__version__",
    "attention",
    "attention_weights",
    "audit",
    "audit_training",
    "check",
    "compare",
    "compare_masks",
    "masks",
    "pack",
    "train",
]

_moved.install()


def __getattr__(name: str) -> Any:
    for own in (".engine._model", ".engine._check", ".engine._train", "._audit") if name in __all__ else ():
        module = importlib.import_module(own, __name__)
        if hasattr(module, name):
            return globals().setdefault(name, getattr(module, name))
    raise AttributeError(f"module 'grille' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
