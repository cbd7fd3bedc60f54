"""What a device needs of a plan: the order of its tokens, and its blocks. Made once for all layers."""

import functools
from typing import Any

import numpy as np
from torch import Tensor

from ... import _core
from ..._arrays import is_exporting
from ...masks._block_mask import Blocks, inverse_permutation, make_blocks, span_test, to_device
from ...masks._extent import Extent
from ...masks._mask import Mask
from ..scores import PairTerms

BLOCK_SIZE = 128


class Layout:
    def __init__(self, plan: _core.Plan, extent: Extent, device: Any) -> None:
        queries, keys, self._batch, heads, _, _ = extent
        self.plan, self._device = plan, device
        self._spans = plan.spans()
        self.is_full = plan.visible == queries * keys * self._batch * heads
        # As SDPA means it, and after reordering: slot i sees slots 0 to i.
        ends = np.minimum(np.arange(1, queries + 1), keys)
        self.is_causal = (
            self._spans is not None
            and plan.visible == ends.sum() * self._batch * heads
            and bool((self._spans[0][:, :, 1] == ends).all())
        )
        self._orders: dict[str, Tensor] = {}  # [batch or 1, heads or 1, tokens]
        if plan.reordered:
            query_at, key_at = plan.order()
            orders = {"query": query_at, "key": key_at, "result": inverse_permutation(query_at)}
            self._orders = {side: to_device(order, device).long() for side, order in orders.items()}

    @functools.cached_property
    def blocks(self) -> Blocks:
        test = None if self._spans is None else span_test(self._spans)
        return make_blocks(self.plan, test, BLOCK_SIZE, self._device, self._batch)

    def permuted(self, side: str, x: Tensor) -> Tensor:
        """[batch, heads, tokens, ...] in the order of the queries' or keys' slots; a `result` moves back."""
        if side not in self._orders:
            return x
        order = self._orders[side]
        if order.shape[1] > x.shape[1]:  # heads that share their keys want them in different orders
            x = x.repeat_interleave(order.shape[1] // x.shape[1], 1)
        return x.gather(2, order[(..., *[None] * (x.ndim - 3))].expand_as(x))

    def permuted_terms(self, terms: PairTerms) -> PairTerms:
        return {name: self.permuted(name.split("_")[0], x) for name, x in terms.items()}


# So that a mask without data keeps its layout even if it is written anew for each call.
interned = functools.lru_cache(maxsize=16)(Mask)


def layout_of(mask: Mask, extent: Extent, device: Any) -> Layout:
    def make() -> Layout:
        return Layout(mask._compiled.plan(extent), extent, device)

    if is_exporting():  # its tensors are fake, and must not be kept
        return make()
    if mask.length is None and not mask._compiled.functions:
        mask = interned(str(mask))
    return mask._compiled.cached(f"layout on {device}", extent, make)
