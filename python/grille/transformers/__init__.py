"""Importing this registers `attn_implementation="grille"` with transformers."""

from transformers import AttentionInterface, AttentionMaskInterface

from ._attention import attention_forward
from ._choice import use_mask
from ._layout import make_mask
from ._support import watch_models

__all__ = ["use_mask"]

# Without the second line transformers would pass no mask at all, in silence.
AttentionInterface.register("grille", attention_forward)
AttentionMaskInterface.register("grille", make_mask)
watch_models()
