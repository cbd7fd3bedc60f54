"""Importing this registers `attn_implementation="grille"` with transformers."""

from transformers import AttentionInterface, AttentionMaskInterface

from ._attention import attention_forward
from ._choice import use_mask
from ._layout import make_mask
from ._notes import reading_notes
from ._one_call import accept_masks
from ._sharing import Savings, savings, share_prefixes
from ._support import watch_models

__all__ = ["Savings", "savings", "share_prefixes", "use_mask"]

# Without the second line transformers would pass no mask at all, in silence.
AttentionInterface.register("grille", attention_forward)
AttentionMaskInterface.register("grille", reading_notes(make_mask))
watch_models(accept_masks)
