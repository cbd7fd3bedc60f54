"""Probes the input of an encoder-decoder's encoder."""

from dataclasses import replace
from typing import Any

from ...masks import full
from ..inputs import Call, Setting
from ..outputs import Path
from .decoding import DecodingAdapter


class EncoderAdapter(DecodingAdapter):
    """The decoder gets the same tokens each time. Its outputs count as the pooled one, so they show whether
    it reads the encoder's pads."""

    def __init__(self, model: Any, setting: Setting) -> None:
        super().__init__(model, replace(setting, masks=None))
        self.name = "the encoder's input"
        self._prefix, self.pooled_is_decoders = "", True
        self.masks, self.least_masks, self.skipped = [full()], [], []
        inner = getattr(self._inner.get_encoder(), "config", None)
        self.vocab_size = min(self.vocab_size, getattr(inner, "vocab_size", self.vocab_size))

    def choose_calls(self) -> None:
        self.calls = [Call("padding", "mask", "attention_mask")] if self.takes_mask() else []

    def rank_calls(self) -> None:
        self.calls = [call._replace(promises_left_pads=False) for call in self.calls]

    def find_outputs(self, result: Any, length: int, other: Any) -> tuple[list[Path], Path | None]:
        states = getattr(result, "encoder_last_hidden_state", None)
        has_tokens = states is not None and states.shape[1] == length
        decoded = next(iter(result))
        return [Path(("encoder_last_hidden_state",))] * has_tokens, Path((decoded,))
