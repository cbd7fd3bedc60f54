"""A plan as FlexAttention's BlockMask: lists of blocks, and a test for the pairs in the partial ones."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.attention.flex_attention import BlockMask

from .. import _core
from .._arrays import Array, of_token
from ._extent import Extent

VISIBLE = 1  # BlockGrid's kinds: 0 is hidden, and those above are partly visible


class Blocks(NamedTuple):
    lists: list[Tensor]  # BlockMask's eight, in its order
    test: dict[str, Tensor]  # what `is_visible` reads
    size: int


def to_device(array: Array, device: Any) -> Tensor:
    """Everything that a mask moves to the device goes through here."""
    return torch.from_numpy(array).to(device, non_blocking=True, copy=True)


def pad_to(array: Array, *least: int) -> Array:
    """With zeros, so that its last axes have at least these sizes."""
    sizes = array.shape[-len(least) :]
    result = np.zeros((*array.shape[: -len(least)], *map(max, sizes, least)), array.dtype)
    result[tuple(slice(size) for size in array.shape)] = array
    return result


def span_test(spans: Sequence[Array]) -> dict[str, Array]:
    """Each query has a range of keys, and each key one of queries. A pair is visible if both hold it."""
    return {
        f"{side}_{end}": array[:, :, index]
        for side, array in zip(("query", "key"), spans, strict=True)
        for index, end in enumerate(("begins", "ends"))
    }


def inverse_permutation(order: Array) -> Array:
    """The inverse of each plane's order."""
    slots = np.empty_like(order)
    np.put_along_axis(slots, order, np.arange(order.shape[2], dtype=order.dtype), 2)
    return slots


def unpermuted_test(plan: _core.Plan) -> dict[str, Array] | None:
    """A plan's spans, for tokens that stay in their places even if it moves them."""
    spans = plan.spans()
    if spans is None or not plan.reordered:
        return None if spans is None else span_test(spans)
    queries, keys = slots = [inverse_permutation(order) for order in plan.order()]
    moved = [np.take_along_axis(side, at[:, :, None], 3) for side, at in zip(spans, slots, strict=True)]
    return span_test(moved) | {"query_slots": queries, "key_slots": keys}


def make_blocks(
    plan: _core.Plan, test: dict[str, Array] | None, size: int, device: Any, batch: int | None = None
) -> Blocks:
    """Without a `test`, each distinct partial block is sent as bits.

    With `batch`, each array has that many rows and at least two blocks a side: a compiled graph does not
    serve both a size of 1 and larger ones.
    """
    kinds, bits = plan.blocks(size, test is None)
    if batch is not None:
        kinds = pad_to(kinds, 2, 2)

    def upload(array: Array) -> Tensor:
        tensor = to_device(array, device)
        return tensor if batch in (None, len(array)) else tensor.repeat(batch, *[1] * (array.ndim - 1))

    if test is None:
        grid = upload(kinds)
        tensors = {"kinds": grid, "bits": to_device(bits, device)}
    else:
        grid = upload(kinds.astype(np.uint8))
        whole = {"query": kinds.shape[2] * size, "key": kinds.shape[3] * size}
        tensors = {name: upload(pad_to(array, whole[name.split("_")[0]])) for name, array in test.items()}
    chosen = grid > VISIBLE, grid == VISIBLE
    lists = [x for blocks in (*chosen, *(x.mT for x in chosen)) for x in counts_and_indices(blocks)]
    return Blocks(lists, tensors, size)


def counts_and_indices(chosen: Tensor) -> tuple[Tensor, Tensor]:
    """How many blocks each row has, and the columns with those first. A sum is cheaper than a sort."""
    chosen = chosen.contiguous()
    columns = torch.arange(chosen.shape[3], dtype=torch.int32, device=chosen.device).expand_as(chosen)
    counts, so_far = chosen.sum(3, dtype=torch.int32), chosen.cumsum(3)
    places = torch.where(chosen, so_far - 1, counts[..., None] + columns - so_far)
    return counts, columns.new_empty(chosen.shape).scatter_(3, places, columns)


def is_visible(test: dict[str, Tensor], size: int, b: Any, h: Any, i: Any, j: Any) -> Any:
    if "bits" in test:
        kind, row = of_token(test["kinds"], b, h, i // size, j // size).long(), i % size
        word = test["bits"][(kind * size + j % size) * ((size + 31) // 32) + row // 32]
        return (word >> (row % 32)) & 1 != 0
    query, key = i, j
    if "query_slots" in test:
        query, key = of_token(test["query_slots"], b, h, i), of_token(test["key_slots"], b, h, j)
    return (
        (of_token(test["query_begins"], b, h, i) <= key)
        & (key < of_token(test["query_ends"], b, h, i))
        & (of_token(test["key_begins"], b, h, j) <= query)
        & (query < of_token(test["key_ends"], b, h, j))
    )


def block_mask(blocks: Blocks, queries: int, keys: int) -> Any:
    lists, test, size = blocks

    def mask_mod(b: Any, h: Any, i: Any, j: Any) -> Any:
        return is_visible(test, size, b, h, i, j)

    return BlockMask((queries, keys), *lists, (size, size), mask_mod)


def unpermuted_block_mask(mask: _core.Mask, extent: Extent, size: int, device: Any) -> Any:
    """For a caller who runs FlexAttention on tokens in their own order."""
    plan = _core.Plan(mask, extent.native())
    test = unpermuted_test(plan)
    if plan.reordered:
        plan = _core.Plan(mask, extent.native(), keeps_order=True)
    with torch.inference_mode(False):  # it may be kept, and trained under
        return block_mask(make_blocks(plan, test, size, device), extent.queries, extent.keys)
