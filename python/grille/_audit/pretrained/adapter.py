"""Calls a transformers model's forward pass, on each back end and in each way to pass pads and documents."""

import importlib.util
import inspect
import operator
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import numpy as np
import torch
from transformers.masking_utils import create_causal_mask
from transformers.utils import logging

from ... import masks
from ..._arrays import Array
from ..._core import Error
from ..adapter import LARGE, Adapter
from ..blame import RefusalError, on_model, unless_refused
from ..inputs import Argument, Call, Input, Setting

BACK_ENDS = {"eager": None, "sdpa": "_supports_sdpa", "flex_attention": "_supports_flex_attn"}
FLASH = {"flash_attention_2": "flash_attn", "flash_attention_3": "flash_attn_3"}

PACKING_CALLS = [
    Call("packing", "positions", "position_ids that restart, use_cache=False and no attention_mask"),
    Call(
        "packing",
        "positions+ones",
        "position_ids that restart and an all-ones attention_mask",
        takes_pads=True,
    ),
    Call("packing", "positions+cache", "position_ids that restart and use_cache=True"),
    Call(
        "packing",
        "positions+4d",
        "position_ids that restart and a 4D attention_mask that parts the documents",
        takes_pads=True,
    ),
]


def is_decoder(model: Any) -> bool:
    """Whether a transformers model says that it is causal."""
    config = model.config.get_text_config(decoder=True)
    takes = inspect.signature(model.forward).parameters
    if "perm_mask" in takes or not getattr(config, "is_causal", True):
        return False
    if getattr(config, "use_bidirectional_attention", None) in (True, "all"):
        return "token_type_ids" in takes and "pixel_values" in takes  # PaliGemma's prefix alone
    if "langs" in takes:  # as XLM
        return bool(config.causal)
    can_be_either = hasattr(config, "is_decoder") and hasattr(config, "add_cross_attention")  # as BERT
    if can_be_either and not model.config.is_encoder_decoder:
        return bool(config.is_decoder)
    return model.can_generate() or any(getattr(part, "is_causal", None) is True for part in model.modules())


def window_of(config: Any) -> int | None:
    """Where the layers' windows differ, the attribute raises."""
    with suppress(Exception):
        return operator.index(config.sliding_window) or None
    return None


# The keyword of a `transformers.Cache`, which newer versions have renamed.
CACHE = "cache" if "cache" in inspect.signature(create_causal_mask).parameters else "past_key_values"


class TransformersAdapter(Adapter):
    CACHES = (CACHE, "past_key_values", "cache_params", "state", "past_buckets_states")

    def __init__(self, model: Any, setting: Setting) -> None:
        self._inner = inner = model.get_base_model() if hasattr(model, "get_base_model") else model
        parameters = inspect.signature(inner.forward).parameters
        self._takes = set(parameters)
        self._takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
        if "input_ids" not in self._takes:
            raise Error(
                f"audit: {type(inner).__name__} takes no input_ids. Audit a function of token ids instead."
            )
        config = inner.config.get_text_config(decoder=True)
        self._prefix = "decoder_" if "decoder_input_ids" in self._takes else ""
        vocab_size = config.vocab_size if setting.vocab_size is None else setting.vocab_size
        super().__init__(model, setting, inner.name_or_path or type(inner).__name__, vocab_size)
        self.device = inner.device
        self.is_large = inner.num_parameters() > LARGE and self.device.type == "cpu"
        self.read_config(config)
        choice = getattr(inner, "_grille_choice", None)
        if setting.masks is None and choice is not None and choice.mask is not None:
            self.masks = [choice.mask]
        self.runs_on_grille = choice is not None and choice.is_made
        self.choose_least_masks(
            config, is_declared=self.masks is setting.masks or bool(choice and choice.mask is not None)
        )
        self.choose_modes()
        self._cache = next((name for name in self.CACHES if name in self._takes), "")
        self._extra: dict[str, bool] = {}

    def choose_least_masks(self, config: Any, is_declared: bool) -> None:
        """Unless a mask is declared, a decoder promises the window that its config gives every layer."""
        layers = self.layers or getattr(config, "num_hidden_layers", None)
        window = window_of(config)
        kinds = set(getattr(config, "layer_types", None) or ["sliding_attention"])
        if is_declared:
            self.least_masks = self.of_each_layer(self.masks, layers)
        elif window and kinds == {"sliding_attention"} and is_decoder(self._inner):
            self.least_masks = self.of_each_layer([masks.window(window)], layers)

    def read_config(self, config: Any) -> None:
        owners = filter(None, (config, self._inner.config, getattr(self._inner, "generation_config", None)))
        for name, value in (item for owner in owners for item in owner.to_dict().items()):
            if name.endswith(("_token_id", "_token_index")):
                ids = value if isinstance(value, list) else [value]
                self.special_tokens += [token for token in ids if isinstance(token, int)]
        pad = getattr(config, "pad_token_id", None)
        if self.pad is None and isinstance(pad, int) and 0 <= pad < self.vocab_size:
            self.pad = pad
        # Layers of other kinds, shared layers and sub-blocks would make the count too low, so it applies only
        # to a mask that the user declares.
        if self.layers is None and self.setting.masks is not None:
            self.layers = getattr(config, "num_hidden_layers", None)
        positions = getattr(config, "max_position_embeddings", None)
        if self.max_length is None and isinstance(positions, int) and positions > 0:
            table = getattr(getattr(self._inner.base_model, "embeddings", None), "position_embeddings", None)
            reserved = getattr(table, "padding_idx", None)  # RoBERTa counts from after it
            self.max_length = positions - (0 if reserved is None else reserved + 1)

    def choose_modes(self) -> None:
        inner = self._inner
        own = inner.config._attn_implementation or "eager"
        others = [name for name, flag in BACK_ENDS.items() if flag is None or getattr(inner, flag, False)]
        for name, package in FLASH.items() if getattr(inner, "_supports_flash_attn", False) else ():
            if self.device.type == "cuda" and importlib.util.find_spec(package):
                others.append(name)
            elif name != own:
                self.skipped.append(("", name, "it needs a GPU and its package."))
        others = [name for name in others if name != own]
        if self.runs_on_grille or not inner._can_set_attn_implementation():
            reason = (
                "only grille runs its mask."
                if self.runs_on_grille
                else "load the model with this attn_implementation."
            )
            self.skipped += [("", name, reason) for name in others]
            others = []
        self.modes = [own, *others, f"{own}+training"]
        for mode in (f"{name}+training" for name in others):
            if self.is_large and not self.setting.thorough and mode not in self.setting.modes:
                self.skipped.append(("", mode, "on a large model only a thorough audit runs this."))
            else:
                self.modes.append(mode)

    def takes_mask(self) -> bool:
        """One that `**kwargs` swallows is taken too: the caller cannot tell."""
        if self._prefix + "attention_mask" in self._takes or not self._takes_any:
            return self._prefix + "attention_mask" in self._takes
        with unless_refused():
            self.result(Input(np.full((1, 7), self.vocab_size // 2), self.modes[0], "mask"))
            return True
        return False

    def choose_calls(self) -> None:
        has_positions = self._prefix + "position_ids" in self._takes
        if self.takes_mask():
            self.calls.append(Call("padding", "mask", "attention_mask alone"))
            if has_positions:
                description = "attention_mask and position_ids that count the real tokens"
                self.calls.append(Call("padding", "mask+positions", description))
        else:
            self.skipped.append(("padding", "", "it takes no attention_mask."))
        if not has_positions or self._prefix:
            self.skipped.append(("packing", "", "it takes no position_ids."))
            return
        has_one_mask = len(self.masks) == 1 and self.masks[0].length is None
        self.calls += [call for call in PACKING_CALLS if has_one_mask or call.name != "positions+4d"]

    def rank_calls(self) -> None:
        """Right pads are every model's promise, and left ones those of a model that generates, under the call
        that `generate` makes. Only grille's back end promises documents. A call that the user names is made.
        """
        decodes = is_decoder(self._inner)
        self.promises_masks = decodes or self.runs_on_grille or self.setting.masks is not None
        generates = decodes and self._inner.can_generate() and not self._prefix
        own = [call.name for call in self.calls if call.check == "padding"][-1:]
        for index, call in enumerate(self.calls):
            is_made = call.name in self.setting.calls
            self.calls[index] = call._replace(
                is_promised=is_made or self.runs_on_grille or call.check == "padding",
                promises_left_pads=generates and (is_made or call.name in own or call.check == "packing"),
            )

    def dry_run(self) -> None:
        super().dry_run()
        if not self.tokens and not self._prefix:  # a classifier: its last states stand for the tokens
            self._extra = {"output_hidden_states": True}
            super().dry_run()
        self.tokens = self.tokens[:1]  # the others are states on the way to it
        self.choose_calls()
        self.rank_calls()

    def enter(self, mode: str) -> None:
        super().enter(mode)
        back_end = mode.removesuffix("+training")
        if self._inner.config._attn_implementation != back_end:
            on_model(self._inner.set_attn_implementation, back_end)
        if self._inner.config._attn_implementation != back_end:
            raise RefusalError(f"the model would not switch to {back_end}")

    def enter_source(self, mode: str) -> list[str]:
        switch = f"model.set_attn_implementation({mode.removesuffix('+training')!r})"
        return super().enter_source(mode) + ([switch] if len(self.modes) > 2 else [])

    @contextmanager
    def preserving_state(self) -> Iterator[None]:
        verbosity = logging.get_verbosity()
        logging.set_verbosity_error()  # it warns of pads without a mask, and of much else that is meant here
        try:
            with super().preserving_state():
                yield
        finally:
            logging.set_verbosity(verbosity)

    @contextmanager
    def run_context(self, given: Input) -> Iterator[None]:
        with ExitStack() as stack:
            if given.mode.startswith("flex") and self.device.type == "cpu":
                # Compiling each shape would take minutes. The masks are the same without.
                stack.enter_context(torch.compiler.set_stance("force_eager"))
            if given.gradient:
                # Any layer's NaN gets back to the embeddings, so the weights need no gradients.
                if isinstance(table := on_model(self._inner.get_input_embeddings), torch.nn.Module):
                    stack.enter_context(table.register_forward_hook(self.mark_embeddings))
                self._embedded: list[Any] = []
            yield

    def mark_embeddings(self, _module: Any, _arguments: Any, output: Any) -> Any:
        if not isinstance(output, torch.Tensor):
            return None
        self._embedded.append(output.detach().requires_grad_())
        return self._embedded[-1].clone()

    def gradient_sources(self) -> list[Any] | None:
        return self._embedded or None

    def documents_mask(self, given: Input) -> Argument:
        inner, length, dtype = self.masks[0], given.ids.shape[1], self._inner.dtype
        mask = masks.documents(given.documents_by_row(), inner)
        keep = self.array(given.attention_mask())
        visible = torch.tensor(mask.to_dense(length), device=self.device) & keep.value.bool()[:, None, None]
        source = f"torch.tensor(grille.Mask({str(mask)!r}).to_dense({length}), device=model.device)"
        if str(inner) in ("causal", "full"):
            source = (
                f"((d := {self.array(given.document_ids()).source})[:, None, :, None] == d[:, None, None])"
            )
            source += ".tril()" if str(inner) == "causal" else ""
        source += "" if given.keep is None else f" & {keep.source}.bool()[:, None, None]"
        return Argument(
            torch.where(visible, 0.0, torch.finfo(dtype).min).to(dtype),
            f"torch.where({source}, 0.0, torch.finfo(model.dtype).min).to(model.dtype)",
        )

    def other_half(self, given: Input) -> dict[str, Argument]:
        """What the half of an encoder-decoder that is not probed gets: the same in every row."""
        if "decoder_input_ids" not in self._takes:
            return {}
        ids = np.tile(np.arange(5) % 2 + self.vocab_size // 2, (len(given.ids), 1))
        return {"input_ids" if self._prefix else "decoder_input_ids": self.array(ids)}

    def arguments(self, given: Input) -> dict[str, Argument]:
        call = given.call
        if given.keep is not None and call in ("", "static"):  # beside a cache
            call = [each.name for each in self.calls if each.check == "padding"][-1]
        parts = call.split("+")
        keywords = self.other_half(given)
        if "mask" in parts or "ones" in parts:
            keywords[self._prefix + "attention_mask"] = self.array(given.attention_mask())
        if "4d" in parts:
            keywords["attention_mask"] = self.documents_mask(given)
        if "positions" in parts:
            keywords[self._prefix + "position_ids"] = self.array(given.position_ids())
        flags = {"use_cache": "cache" in parts} if "use_cache" in self._takes or self._cache else {}
        if not getattr(self._inner.config, "return_dict", True):
            flags["return_dict"] = True
        return keywords | {name: Argument(value, str(value)) for name, value in (flags | self._extra).items()}

    def forward(self, ids: Any, keywords: dict[str, Any]) -> Any:
        return on_model(self.model, **{self._prefix + "input_ids": ids}, **keywords)

    def forward_source(self, ids: str) -> str:
        return f"{self._prefix}input_ids={ids}"

    def joined(self, outputs: list[Array]) -> Array:
        return outputs[0]  # each call makes new tensors, and logits are large
