"""Attention under any mask, paying only for the pairs that it shows."""

from . import masks
from ._attention import attention, attention_weights
from ._audit import AuditFinding, AuditReport, audit
from ._check import Comparison, Finding, MaskFacts, MaskReport, check, compare_masks
from ._core import Error, __version__
from ._mask import Mask, Work
from ._model import Classification, Filling, Generation, Memory, Model
from ._terms import StableMask
from ._train import compare, train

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
    "StableMask",
    "Work",
    "__version__",
    "attention",
    "attention_weights",
    "audit",
    "check",
    "compare",
    "compare_masks",
    "masks",
    "train",
]
