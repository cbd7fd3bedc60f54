"""Adapts a transformers model."""

import importlib.util
import inspect
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from transformers.utils import logging

from .. import masks
from .._arrays import Array
from .._core import Error
from .adapter import LARGE, Adapter, Argument, Call, Input, Setting

BACK_ENDS = {"eager": None, "sdpa": "_supports_sdpa", "flex_attention": "_supports_flex_attn"}
FLASH = {"flash_attention_2": "flash_attn", "flash_attention_3": "flash_attn_3"}

PACKING_CALLS = [
    Call("packing", "positions", "position_ids that restart, use_cache=False and no attention_mask"),
    Call("packing", "positions+ones", "position_ids that restart and an all-ones attention_mask"),
    Call("packing", "positions+cache", "position_ids that restart and use_cache=True"),
    Call(
        "packing",
        "positions+4d",
        "position_ids that restart and a 4D attention_mask that parts the documents",
    ),
]


def is_decoder(model: Any) -> bool:
    """Whether a transformers model says that it is causal."""
    config = model.config.get_text_config(decoder=True)
    can_be_either = hasattr(config, "is_decoder") and hasattr(config, "add_cross_attention")  # as BERT
    if can_be_either and not model.config.is_encoder_decoder:
        return bool(config.is_decoder)
    return model.can_generate() or any(getattr(part, "is_causal", None) is True for part in model.modules())


class TransformersAdapter(Adapter):
    def __init__(self, model: Any, setting: Setting) -> None:
        self._inner = inner = model.get_base_model() if hasattr(model, "get_base_model") else model
        self._takes = set(inspect.signature(inner.forward).parameters)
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
        self.choose_modes(choice is not None and choice.is_made)
        self.choose_calls()
        self.rank_calls(choice is not None and choice.is_made)
        self._cache = next((name for name in ("past_key_values", "cache_params") if name in self._takes), "")
        self._extra: dict[str, bool] = {}

    def read_config(self, config: Any) -> None:
        for name, value in [*config.to_dict().items(), *self._inner.config.to_dict().items()]:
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

    def choose_modes(self, has_grille_mask: bool) -> None:
        inner = self._inner
        own = inner.config._attn_implementation or "eager"
        others = [name for name, flag in BACK_ENDS.items() if flag is None or getattr(inner, flag, False)]
        for name, package in FLASH.items() if getattr(inner, "_supports_flash_attn", False) else ():
            if self.device.type == "cuda" and importlib.util.find_spec(package):
                others.append(name)
            elif name != own:
                self.skipped.append(("", name, "it needs a GPU and its package."))
        others = [name for name in others if name != own]
        if has_grille_mask or not inner._can_set_attn_implementation():
            reason = (
                "only grille runs its mask."
                if has_grille_mask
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
        if self._prefix:
            self.skipped.append(("", "", "the encoder, which gets the same tokens each time."))
            self.unprobed.append("the encoder")

    def choose_calls(self) -> None:
        has_positions = self._prefix + "position_ids" in self._takes
        if self._prefix + "attention_mask" in self._takes:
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

    def rank_calls(self, runs_on_grille: bool) -> None:
        """Right pads are every model's promise, and left ones those of a model that generates, under the call
        that `generate` makes. Only grille's back end promises documents. A call that the user names is made.
        """
        decodes = is_decoder(self._inner)
        self.promises_masks = decodes or runs_on_grille or self.setting.masks is not None
        generates = decodes and self._inner.can_generate()
        own = [call.name for call in self.calls if call.check == "padding"][-1:]
        for index, call in enumerate(self.calls):
            is_made = call.name in self.setting.calls
            self.calls[index] = call._replace(
                is_promised=is_made or runs_on_grille or call.check == "padding",
                promises_left_pads=generates and (is_made or call.name in own),
            )

    def dry_run(self) -> None:
        super().dry_run()
        if not self.tokens and not self._prefix:  # a classifier: its last states stand for the tokens
            self._extra = {"output_hidden_states": True}
            super().dry_run()
        self.tokens = self.tokens[:1]  # the others are states on the way to it
        given = Input(np.full((1, 2), self.vocab_size // 2), self.modes[0])
        try:
            with self.running(given):
                self.has_cache = self.step(self.array(given.ids).value, None)[1] is not None
        except Exception:
            self.has_cache = bool(self._cache)  # the probe will meet the same error, and list it
        if not self.has_cache:
            self.skipped.append(("cache", "", "it returns no cache."))
            self.unprobed += ["cache"] if is_decoder(self._inner) and self._inner.can_generate() else []
            self.calls = [call for call in self.calls if call.name != "positions+cache"]

    def enter(self, mode: str) -> None:
        super().enter(mode)
        back_end = mode.removesuffix("+training")
        if self._inner.config._attn_implementation != back_end:
            self._inner.set_attn_implementation(back_end)
        if self._inner.config._attn_implementation != back_end:
            raise ValueError(f"the model would not switch to {back_end}")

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
                stack.enter_context(
                    self._inner.get_input_embeddings().register_forward_hook(self.mark_embeddings)
                )
                self._embedded: list[Any] = []
            yield

    def mark_embeddings(self, _module: Any, _arguments: Any, output: Any) -> Any:
        self._embedded.append(output.detach().requires_grad_())
        return self._embedded[-1].clone()

    def gradient_sources(self) -> list[Any] | None:
        return self._embedded or None

    def documents_mask(self, given: Input) -> Argument:
        mask, length, dtype = (
            masks.documents(given.documents_by_row(), self.masks[0]),
            given.ids.shape[1],
            self._inner.dtype,
        )
        visible = torch.tensor(mask.to_dense(length), device=self.device)
        return Argument(
            torch.where(visible, 0.0, torch.finfo(dtype).min).to(dtype),
            f"torch.where(torch.tensor(grille.Mask({str(mask)!r}).to_dense({length})), "
            "0.0, torch.finfo(model.dtype).min).to(model.device, model.dtype)",
        )

    def encoder_ids(self, batch: int) -> Array:
        return np.tile(np.arange(5) % 2 + self.vocab_size // 2, (batch, 1))

    def arguments(self, given: Input) -> dict[str, Argument]:
        parts = given.call.split("+")
        keywords = {"input_ids": self.array(self.encoder_ids(len(given.ids)))} if self._prefix else {}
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
        return self.model(**{self._prefix + "input_ids": ids}, **keywords)

    def forward_source(self, ids: str) -> str:
        return f"{self._prefix}input_ids={ids}"

    def step_arguments(self) -> dict[str, Argument]:
        return self.arguments(Input(np.zeros((1, 1), np.int64), "", "cache"))

    def step(self, ids: Any, cache: Any) -> tuple[Any, Any]:
        if not self._cache:
            raise ValueError("it takes no cache")
        keywords = {name: argument.value for name, argument in self.step_arguments().items()}
        result = self.forward(ids, {**keywords, self._cache: cache})
        return result, result.get(self._cache)

    def step_source(self) -> str:
        keywords = "".join(f", {name}={argument.source}" for name, argument in self.step_arguments().items())
        name = self._cache
        return f"out = model({self.forward_source('ids')}{keywords}, {name}=cache); cache = out.{name}"

    def joined(self, outputs: list[Array]) -> Array:
        return outputs[0]  # each call makes new tensors, and logits are large
