"""The GPU route: a mask lowered to FlexAttention's BlockMask."""

import functools
import math
from typing import Any

import torch

from ._core import Error
from ._mask import Mask, extent_key, extent_of
from ._terms import Learned, Options, four_axes, per_head, settled, sizes_of, tokens_of

VISIBLE = 1  # BlockMap's kinds: 0 is hidden, and those above are partly visible


def block_mask(
    mask: Mask, sizes: tuple[int, int, int, int], q_offset: int | None, q_index: Any, device: Any, size: int
) -> Any:
    from torch.nn.attention.flex_attention import BlockMask

    arrays = mask._compiled.native.block_map(extent_of(sizes, q_offset, q_index), size)
    kinds, patterns = (torch.from_numpy(array).to(device) for array in arrays)
    by_batch, by_head = kinds.shape[0] > 1, kinds.shape[1] > 1

    # Every mask lowers to these two look-ups.
    def mask_mod(b: Any, h: Any, i: Any, j: Any) -> Any:
        return patterns[
            kinds[b if by_batch else 0, h if by_head else 0, i // size, j // size], i % size, j % size
        ]

    def listed(chosen: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return chosen.sum(-1, dtype=torch.int32), (~chosen).to(torch.int8).argsort(dim=-1, stable=True).int()

    return BlockMask.from_kv_blocks(
        *listed(kinds > VISIBLE),
        *listed(kinds == VISIBLE),
        BLOCK_SIZE=size,
        mask_mod=mask_mod,
        seq_lengths=sizes[:2],
    )


@functools.cache
def flex_for(device_type: str) -> Any:
    from torch.nn.attention.flex_attention import flex_attention

    # Compiled for a CPU it gives no log-sum-exp. Only tests of this route run there.
    return torch.compile(flex_attention) if device_type == "cuda" else flex_attention


def flex_route(
    q: Any, k: Any, v: Any, mask: Mask, options: Options, learned: Learned, wants_lse: bool
) -> tuple[Any, Any]:
    from torch.nn.attention.flex_attention import AuxRequest

    for name, given in (
        ("dropout", options.dropout != 0),
        ("relative_gain", learned.relative_gain is not None),
    ):
        if given:
            raise Error(
                f"attention: {name} acts after the softmax, which FlexAttention cannot do. Use CPU tensors."
            )
    options = settled(options)
    sizes = queries, keys, batch, heads = sizes_of(q, k)
    place = options.q_offset, options.q_index
    blocks = mask._compiled.remember(
        "flex", (extent_key(sizes, *place), q.device), lambda: block_mask(mask, sizes, *place, q.device, 128)
    )
    tokens = tokens_of(mask._compiled.plan(sizes, *place), options, learned, sizes)
    query_positions, key_positions = (torch.from_numpy(x).to(q.device) for x in tokens[:2])
    cap, table = options.softcap, learned.relative_bias
    slopes = (
        None
        if options.alibi is None
        else torch.tensor(per_head("alibi", options.alibi, heads), device=q.device)
    )
    bias = None if learned.bias is None else four_axes(learned.bias).expand(batch, heads, queries, keys)
    reach = 0 if table is None else table.shape[1] // 2

    def score_mod(score: Any, b: Any, h: Any, i: Any, j: Any) -> Any:
        if cap is not None:
            score = cap * torch.tanh(score / cap)
        if slopes is not None:
            score = score - slopes[h] * (key_positions[b, j] - query_positions[b, i]).abs()
        if table is not None:
            score = (
                score + table[h, (key_positions[b, j] - query_positions[b, i]).clamp(-reach, reach) + reach]
            )
        return score if bias is None else score + bias[b, h, i, j]

    run = functools.partial(
        flex_for(q.device.type), q, k, v, score_mod, blocks, options.scale, k.shape[1] != heads
    )
    extras = [] if learned.sinks is None else [learned.sinks.float()[:, None].expand(batch, heads, queries)]
    if tokens.stable_log_z is not None:
        extras.append(torch.from_numpy(tokens.stable_log_z).to(q.device, torch.float32))
    if not extras and not wants_lse:
        return run(), None
    out, aux = run(return_aux=AuxRequest(lse=True))
    return widen_denominator(out, aux.lse, extras) if extras else (out, aux.lse)


def widen_denominator(out: Any, lse: Any, extras: list[torch.Tensor]) -> tuple[Any, Any]:
    """Adds exp(extra) to each row's denominator after the fact. Empty rows are kept out of the gradients."""
    parts = torch.stack([lse, *extras])
    is_empty = (parts == -math.inf).all(0)
    total = torch.logsumexp(parts.masked_fill(is_empty, 0), 0)
    return out * torch.exp(lse - total)[..., None].to(out.dtype), total.masked_fill(is_empty, -math.inf)
