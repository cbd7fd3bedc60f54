"""Adapts a function or a PyTorch module of the user's own."""

import inspect
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from .._arrays import Array
from .._core import Error
from .adapter import Adapter
from .blame import RefusalError, check_is_models, on_model
from .inputs import Argument, Call, Input, Setting
from .outputs import paths_in

KEYWORDS = ("attention_mask", "position_ids", "document_ids")


def keywords_of(function: Any) -> dict[str, bool]:
    """Those that it takes, and whether each is required."""
    try:
        parameters = inspect.signature(function).parameters
    except ValueError:
        return {}
    return {
        name: parameters[name].default is inspect.Parameter.empty for name in KEYWORDS if name in parameters
    }


class FunctionAdapter(Adapter):
    def __init__(
        self,
        model: Any,
        setting: Setting,
        decode: Callable[[Any, Any], tuple[Any, Any]] | None,
        arrays: str | None,
        device: Any,
    ) -> None:
        if setting.vocab_size is None:
            raise Error("audit: say how many token ids the model takes, with vocab_size=N.")
        name = getattr(model, "__name__", type(model).__name__)
        super().__init__(model, setting, name, operator.index(setting.vocab_size))
        if arrays not in (None, "torch", "numpy"):
            raise Error(f"audit: arrays must be 'torch' or 'numpy', not {arrays!r}.")
        if arrays == "torch" or device is not None:
            import torch

            self.torch = torch
        if arrays == "numpy":
            if device is not None:
                raise Error("audit: NumPy arrays have no device.")
            self.torch = None
        is_module = self.torch is not None and isinstance(model, self.torch.nn.Module)
        self._may_be_numpy = arrays is None and device is None and not is_module
        self.device = device or "cpu"
        if is_module:
            self.modes = ["eval", "training"]
            self.device = device or next((weight.device for weight in model.parameters()), "cpu")
        self._decode = decode
        self.has_cache = decode is not None
        inner = getattr(model, "_orig_mod", model)  # under torch.compile
        self._takes = keywords_of(inner.forward if is_module else model)
        self._step_takes = {} if decode is None else keywords_of(decode)
        self.cache_takes_pads = "attention_mask" in self._takes and "attention_mask" in self._step_takes
        self.choose_calls()

    def choose_calls(self) -> None:
        positions = " and position_ids" if "position_ids" in self._takes else ""
        if "attention_mask" in self._takes:
            self.calls.append(Call("padding", "mask", "attention_mask" + positions))
        elif self.pad is not None:
            self.calls.append(Call("padding", "pad_token", f"the pad token {self.pad}{positions}", True))
        else:
            self.skipped.append(
                ("padding", "", "it takes no attention_mask (1 for a token), and has no pad_token.")
            )
        if "document_ids" in self._takes:
            self.calls.append(
                Call(
                    "packing",
                    "documents",
                    "document_ids" + positions,
                    takes_pads="attention_mask" in self._takes,
                )
            )
        # Most functions take positions for the sake of pads or a cache, and promise nothing about documents.
        if positions and "positions" in self.setting.calls:
            self.calls.append(Call("packing", "positions", "position_ids that restart"))
        if not any(call.check == "packing" for call in self.calls):
            hint = (
                " If it finds documents by their position_ids, ask for calls=['positions']."
                if positions
                else ""
            )
            self.skipped.append(("packing", "", "it takes no document_ids." + hint))
            self.unprobed += ["packing"] if positions and not self.setting.calls else []
        if not self.has_cache:
            self.skipped.append(("cache", "", "no decode(ids, cache) -> (outputs, cache) was given."))

    def arguments(self, given: Input) -> dict[str, Argument]:
        wanted: tuple[str, ...] = {
            "pad_token": ("position_ids",),
            "documents": ("document_ids", "position_ids"),
            "positions": ("position_ids",),
        }.get(given.call, ())
        if given.keep is not None and given.call != "pad_token":
            wanted += ("attention_mask", "position_ids")
        return {
            name: self.array(getattr(given, name)())
            for name, is_required in self._takes.items()
            if is_required or name in wanted
        }

    def first_result(self, given: Input) -> Any:
        """Tries tensors, and then NumPy arrays."""
        if self.torch is None or not self._may_be_numpy:
            return super().first_result(given)
        failure = None
        try:
            result = super().first_result(given)
            if not any(isinstance(path(result), np.ndarray) for path in paths_in(result)):
                return result
        except Exception as error:
            check_is_models(error)
            failure = error
        torch, self.torch = self.torch, None
        try:
            return super().first_result(given)
        except Exception:
            self.torch = torch
            if failure is not None:
                raise failure from None
            return result

    def step_arrays(self, given: Input) -> dict[str, Array]:
        return {
            name: getattr(given, name)()
            for name, is_required in self._step_takes.items()
            if is_required or (given.keep is not None and name != "document_ids")
        }

    def step(self, ids: Any, cache: Any, keywords: dict[str, Any]) -> tuple[Any, Any]:
        assert self._decode is not None
        pair = on_model(self._decode, ids, cache, **keywords)
        if not isinstance(pair, (tuple, list)) or len(pair) != 2:
            raise RefusalError("decode must return (outputs, cache)")
        return pair[0], pair[1]

    def dry_run(self) -> None:
        super().dry_run()
        if (
            not self.tokens
            and self.pooled_shape[1:2] == (1,)
            and len(self.pooled_shape) > 2
            and not self.setting.checks
        ):
            raise Error(
                "audit: the model gives its last position only, so no leak from the future could show. "
                "Wrap it in a function that returns every position, or name the checks."
            )

    def check_complete(self) -> None:
        for check, cause in self.failures.items():
            if check and cause:
                raise Error(f"audit: the model failed on every input for the {check} check. {cause}")

    def step_source(self, keywords: str) -> str:
        return f"out, cache = decode(ids, cache{keywords})"
