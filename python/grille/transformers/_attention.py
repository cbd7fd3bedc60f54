"""AttentionInterface's function."""

from typing import Any

import torch

from .. import masks
from .._arrays import has_derivative, is_tracing, to_numpy
from .._attention import attention, attention_weights
from .._attention.pytorch import outside_graph
from .._core import Error
from ..masks._mask import Mask
from ._choice import choice_of
from ._compose import compose, in_documents
from ._layout import LazyMask
from ._packing import Packing, packing_of, restarts, same_document


def from_tensor(given: torch.Tensor, keys: int) -> tuple[Any, Any]:
    """A 4D mask as what it hides and what it adds. transformers hides a pair with the lowest number."""
    if given.ndim != 4:
        raise Error(
            f"The attention mask is {list(given.shape)}, but the back end takes [batch, heads, "
            "queries, keys]."
        )
    given = given[..., :keys].expand(-1, -1, -1, keys)
    if not given.is_floating_point():
        return masks.matrix(given), None
    visible = ~(given <= torch.finfo(given.dtype).min / 2)
    added = given.masked_fill(~visible, 0)
    is_plain = not is_tracing() and not has_derivative(given) and not added.any()
    return masks.matrix(visible), None if is_plain else added


def split_documents(mask: Mask, given: torch.Tensor, packing: Packing, queries: int, keys: int) -> Mask:
    """Cuts a 4D mask into documents. A caller's own comes with any positions, such as a tree's."""
    starts, padding = packing.starts, getattr(given, "grille_padding", None)
    if queries != keys:
        if starts is not None:
            raise Error("cu_seq_lens_q cannot be joined with a 4D mask that has more keys than queries.")
        return mask
    if padding is not None and packing.positions is not None:
        found = restarts(packing.positions, padding[0])
        starts = found if starts is None else starts | found
    return mask if starts is None else mask & masks.matrix(same_document(starts))


def without_mask(
    module: Any, options: dict[str, Any], starts: Any, queries: int
) -> tuple[Mask, dict[str, Any]]:
    """For the models that build no mask. As in `sdpa`, several causal queries start at the first key."""
    is_causal = options.get("is_causal")
    is_causal = getattr(module, "is_causal", True) if is_causal is None else is_causal
    window = options.get("sliding_window")
    if is_causal:
        mask = masks.causal() if window is None else masks.window(window)
    else:
        mask = masks.full() if window is None else masks.band(window - 1, window - 1)
    if starts is not None:
        mask = (
            mask & masks.matrix(same_document(starts))
            if is_tracing()
            else in_documents(mask, to_numpy(starts))
        )
    return mask, {"q_offset": 0} if is_causal and queries > 1 else {}


def attention_forward(
    module: Any, query: Any, key: Any, value: Any, attention_mask: Any, **options: Any
) -> tuple[Any, Any]:
    run = outside_graph(attend) if isinstance(attention_mask, LazyMask) else attend
    result: tuple[Any, Any] = run(module, query, key, value, attention_mask, options)
    return result


def attend(
    module: Any, query: Any, key: Any, value: Any, attention_mask: Any, options: dict[str, Any]
) -> tuple[Any, Any]:
    for name in ("indices", "block_indices"):
        if options.get(name) is not None:
            raise Error(
                f"The model passes {name} to its attention, which the grille back end does not implement."
            )
    choice, keys = choice_of(module), key.shape[2]
    placement: dict[str, Any] = {}
    added = None
    packing, queries = packing_of(module, options, query, keys), query.shape[2]
    if isinstance(attention_mask, LazyMask):
        choice = attention_mask.choice = attention_mask.choice or choice
        turn, composed = choice.turn_of(module), attention_mask.composed
        if turn not in composed:
            composed[turn] = compose(attention_mask.make_layout(), choice.at(turn), packing, query, keys)
        mask, placement = composed[turn]
    elif choice.is_made:
        raise Error(
            "use_mask: this layer got a finished 4D mask or none, "
            "so there is no mask of the model's to replace."
        )
    elif attention_mask is None:
        mask, placement = without_mask(module, options, packing.starts, queries)
    else:
        mask, added = from_tensor(attention_mask, keys)
        mask = split_documents(mask, attention_mask, packing, queries, keys)

    bias = options.get("position_bias")
    terms = {
        "scale": options.get("scaling"),
        "softcap": options.get("softcap"),
        "sinks": options.get("s_aux"),
        "bias": added if bias is None else bias if added is None else bias + added,
        "stablemask": choice.stablemask,
        "dropout": options.get("dropout", 0.0),
        **placement,
    }
    weights = None
    if options.get("output_attentions"):
        terms["seed"] = int(torch.randint(2**62, ())) if terms["dropout"] else None
        weights = attention_weights(query, key, mask, **terms)
    return attention(query, key, value, mask, **terms).transpose(1, 2).contiguous(), weights
