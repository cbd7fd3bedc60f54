"""AttentionInterface's function."""

from typing import Any

import numpy as np
import torch

from .. import masks
from .._arrays import Array
from .._attention import attention, attention_weights
from .._core import Error
from .._mask import Mask, document_lengths
from ._choice import Choice, choice_of
from ._layout import Layout, LazyMask
from ._packing import document_starts, same_document


def packed_starts(layout: Layout, packing: tuple[Any, Any], queries: int, keys: int) -> Array | None:
    """[batch, keys], for the call that starts the sequences. `packing` is position ids and cu_seq_lens_q."""
    if layout.q_offset != 0 or layout.has_dropped or queries > keys:
        if packing[1] is not None and len(packing[1]) > 2:
            raise Error("cu_seq_lens_q describes packed documents, which cannot follow tokens in a cache.")
        return layout.starts
    positions, totals = (None if x is None else x.cpu() for x in packing)
    found = document_starts(
        positions, totals, None if layout.keep is None else torch.from_numpy(layout.keep), queries
    )
    starts = np.zeros((len(layout.dropped), keys), bool) if layout.starts is None else layout.starts.copy()
    if found is not None:
        starts[:, :queries] |= found.numpy()
    return starts if starts.any() else None


def check_cache(layout: Layout, mask: Mask, heads: int, queries: int) -> None:
    if layout.has_dropped:
        raise Error(
            "The model's sliding cache has dropped keys that your mask may show. "
            "Pass past_key_values=DynamicCache()."
        )
    native = mask._compiled.native
    if layout.q_offset > 0 and not native.is_exact_cut(
        layout.q_offset, native.length or layout.q_offset + queries, heads
    ):
        raise Error(
            "Under your mask a cached token sees a new one, so the cache is stale. Pass use_cache=False."
        )


def compose(
    layout: Layout, choice: Choice, packing: tuple[Any, Any], q: Any, keys: int
) -> tuple[Mask, dict[str, Any]]:
    """The whole mask of a pass, and the options that place its queries."""
    queries = q.shape[2]
    starts, keep = packed_starts(layout, packing, queries, keys), layout.keep
    mask = layout.structure if choice.mask is None else choice.mask
    if choice.is_made and not layout.is_translated:
        raise Error("use_mask: this model builds its mask in a way that cannot be taken apart to replace it.")
    if not layout.is_translated:
        return (
            (mask, {})
            if starts is None
            else (mask & masks.documents(document_lengths(starts)), {"q_offset": 0})
        )
    if choice.mask is not None and choice.mask.length is None and keep is not None and not keep[:, 0].all():
        # Left pads are a document of their own, so that the mask counts from the first real token.
        first_real = np.arange(keys) == keep.argmax(1)[:, None]
        starts = first_real if starts is None else starts | first_real
    if starts is not None and mask.length is None:
        mask = masks.documents(document_lengths(starts), mask)
    elif starts is not None:
        mask = mask & masks.documents(document_lengths(starts))
    if keep is not None:
        mask = mask & masks.padding(keep)
    if choice.mask is not None:
        check_cache(layout, mask, q.shape[1], queries)
        if layout.q_offset + queries < keys:  # a static cache's empty places
            mask = mask & masks.prefix(layout.q_offset + queries)
    placement: dict[str, Any] = {"q_offset": layout.q_offset}
    if choice.stablemask is not None and layout.has_dropped:
        placement["positions"] = mask.positions(keys) + layout.dropped[:, None]
    return mask, placement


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
    is_plain = not torch.compiler.is_compiling() and not given.requires_grad and not added.any()
    return masks.matrix(visible), None if is_plain else added


def without_mask(module: Any, options: dict[str, Any], queries: int) -> tuple[Mask, dict[str, Any]]:
    """For the models that build no mask. As in `sdpa`, several causal queries start at the first key."""
    is_causal = options.get("is_causal")
    is_causal = getattr(module, "is_causal", True) if is_causal is None else is_causal
    window = options.get("sliding_window")
    if is_causal:
        mask = masks.causal() if window is None else masks.window(window)
    else:
        mask = masks.full() if window is None else masks.band(window - 1, window - 1)
    if options.get("cu_seq_lens_q") is not None:
        mask = masks.from_cu_seqlens(options["cu_seq_lens_q"], mask)
    return mask, {"q_offset": 0} if is_causal and queries > 1 else {}


def attention_forward(
    module: Any, query: Any, key: Any, value: Any, attention_mask: Any, **options: Any
) -> tuple[Any, Any]:
    leaves_graph = torch.compiler.is_compiling() and isinstance(attention_mask, LazyMask)
    run = torch.compiler.disable(attend) if leaves_graph else attend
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
    # An encoder's positions may restart for other reasons than packing.
    positions = options.get("position_ids") if getattr(module, "is_causal", False) else None
    totals, (batch, _, queries, _) = options.get("cu_seq_lens_q"), query.shape
    if totals is not None and not torch.compiler.is_compiling() and (batch != 1 or totals[-1] != queries):
        raise Error(
            f"cu_seq_lens_q ends at {int(totals[-1])}, but must describe one batch row of {queries} tokens."
        )
    if isinstance(attention_mask, LazyMask):
        layout = attention_mask.layout_of_keys
        if layout.composed is None:
            layout.composed = (choice, *compose(layout, choice, (positions, totals), query, keys))
        choice, mask, placement = layout.composed
    elif choice.is_made:
        raise Error(
            "use_mask: this layer got a finished 4D mask or none, "
            "so there is no mask of the model's to replace."
        )
    elif attention_mask is None:
        mask, placement = without_mask(module, options, query.shape[2])
    else:
        mask, added = from_tensor(attention_mask, keys)
        # A caller's own 4D mask comes with any positions, such as a tree's.
        padding = getattr(attention_mask, "grille_padding", None)
        if queries == keys and (padding is not None or totals is not None):
            starts = (
                document_starts(None, totals, None, keys)
                if padding is None
                else document_starts(positions, totals, padding[0], keys)
            )
            mask = mask if starts is None else mask & masks.matrix(same_document(starts))
        elif totals is not None:
            raise Error("cu_seq_lens_q cannot be joined with a 4D mask that has more keys than queries.")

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
