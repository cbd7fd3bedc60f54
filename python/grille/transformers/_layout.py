"""The mask that transformers builds once for each pass, and hands to every layer."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_map_only
from transformers import masking_utils

from .. import masks
from .._arrays import Array, is_exporting, is_tracing, to_numpy
from .._attention.gpu.settings import takes_gpu_route
from ..masks._mask import Mask
from ._choice import CHOSEN_CONFIGS, Choice
from ._translate import translate

METADATA = {"shape", "ndim", "dtype", "device", "layout", "requires_grad", "is_cuda", "is_floating_point"}
METADATA |= {"size", "dim", "numel", "stride", "storage_offset"}


@dataclass
class Layout:
    """The keys of one pass. Indices count from the first key that the cache still holds."""

    structure: Mask  # the model's own mask, without padding or packing
    is_translated: bool  # else `structure` is an array that holds those too
    keep: Array | None  # [batch, keys]
    starts: Array | None  # [batch, keys]: true where a packed document starts
    q_offset: int
    dropped: Array  # [batch]: real tokens that a sliding cache no longer holds
    has_dropped: bool
    along_paths: Callable[[Mask], Mask] | None = None  # where the rows are trees of shared prefixes


class LazyMask(torch.Tensor):
    """A 4D tensor to transformers, and a `Layout` to the back end.

    A model that computes with its mask gets the tensor that `eager` would have given it. Each form is made
    on first use: some models ask for masks that no layer reads, as Qwen2-MoE does for a window of 0.
    """

    make_layout: Callable[[], Layout]
    make_dense: Callable[[], torch.Tensor]
    # The call's choice, or the model's as the first layer found it: checkpointing runs a layer again later,
    # when that may have changed.
    choice: Choice | None = None
    composed: dict[int, tuple[Mask, dict[str, Any]]]  # the whole mask and its placement, for each turn

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(getattr(function, "__self__", function), "__name__", "")
        if name in ("detach", "contiguous"):  # as checkpointing and `generate` do
            return args[0]
        with torch._C.DisableTorchFunctionSubclass():
            if name not in METADATA:
                args, kwargs = tree_map_only(LazyMask, lambda lazy: lazy.make_dense(), (args, kwargs))
            return function(*args, **(kwargs or {}))


def make_mask(**request: Any) -> Any:
    """AttentionMaskInterface's function. It never returns None, which would leave the mask to be guessed."""
    request["allow_is_bidirectional_skip"] = False
    if not is_tracing():
        return lazy_mask(request)
    # A graph can carry a dense mask. Replacing the model's mask takes the layout, and so a break in the
    # graph. The GPU route breaks it anyway, and would copy a dense mask to the CPU in every layer.
    breaks_anyway = takes_gpu_route(request.get("device")) and not is_exporting()
    if breaks_anyway or request.get("config").__class__ in CHOSEN_CONFIGS:
        return torch.compiler.disable(lazy_mask)(request)
    dense = masking_utils.eager_mask(**request)
    dense.grille_padding = (request.get("attention_mask"),)  # tells it from a mask of the caller's own
    return dense


def lazy_mask(request: dict[str, Any]) -> LazyMask:
    # A static cache counts its tokens in a tensor that the layers then change.
    for name in ("q_offset", "kv_offset"):
        request[name] = int(request.get(name, 0))
    return lazy_mask_of(request, lambda: masking_utils.eager_mask(**request), lambda: layout_of(request))


def lazy_mask_of(
    request: dict[str, Any], make_dense: Callable[[], torch.Tensor], make_layout: Callable[[], Layout]
) -> LazyMask:
    shape = request["batch_size"], 1, request["q_length"], request["kv_length"]
    blank = torch.zeros((), dtype=request.get("dtype", torch.float32), device=request.get("device", "cpu"))
    lazy: LazyMask = blank.expand(shape).as_subclass(LazyMask)
    lazy.make_dense, lazy.make_layout = functools.cache(make_dense), functools.cache(make_layout)
    lazy.composed = {}
    return lazy


def layout_of(request: dict[str, Any]) -> Layout:
    batch, keys, kv_offset = request["batch_size"], request["kv_length"], request["kv_offset"]
    padding = masking_utils.prepare_padding_mask(request.get("attention_mask"), keys, kv_offset)
    real = np.ones((batch, kv_offset + keys), bool) if padding is None else to_numpy(padding).astype(bool)
    keep = real[:, kv_offset : kv_offset + keys]
    structure, packing = translate(
        request.get("mask_function", masking_utils.causal_mask_function),
        from_start=kv_offset == 0 and bool(keep.all()),
    )
    is_translated = structure is not None
    if structure is None:
        structure = masks.matrix(masking_utils.sdpa_mask(**{**request, "allow_is_causal_skip": False}))
    return Layout(
        structure=structure,
        is_translated=is_translated,
        keep=None if keep.all() else keep,
        starts=None if packing is None else np.diff(packing, prepend=packing[:, :1]) != 0,
        q_offset=request["q_offset"] - kv_offset,
        dropped=real[:, :kv_offset].sum(1),
        has_dropped=kv_offset > 0,
    )
