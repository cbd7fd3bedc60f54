"""Finds packed documents. transformers overlooks them when a call also has a cache or a padding mask."""

from typing import Any, NamedTuple

import torch

from .._arrays import is_tracing
from .._core import Error


class Packing(NamedTuple):
    """What a call says about its documents."""

    positions: Any  # [batch or 1, tokens], or None
    starts: Any  # [batch, tokens]: true where cu_seq_lens_q starts a document inside a row; or None


def packing_of(module: Any, options: dict[str, Any], query: Any, keys: int) -> Packing:
    batch, _, queries, _ = query.shape
    # An encoder's positions may restart for other reasons than packing.
    positions = options.get("position_ids") if getattr(module, "is_causal", False) else None
    if positions is not None and (positions.ndim != 2 or positions.shape[1] != queries):
        positions = None
    if options.get("cu_seq_lens_q") is None:
        return Packing(positions, None)
    totals = torch.as_tensor(options["cu_seq_lens_q"], device=query.device)
    if queries == keys and options.get("cu_seq_lens_k") is not None:
        of_keys = torch.as_tensor(options["cu_seq_lens_k"], device=query.device)
        require(
            (of_keys == totals).all() if of_keys.shape == totals.shape else torch.tensor(False),
            "cu_seq_lens_k differs from cu_seq_lens_q, but the queries and the keys are the same tokens.",
        )
    return Packing(positions, starts_from_cu_seqlens(totals, batch, queries))


def require(holds: torch.Tensor, message: str) -> None:
    """A graph cannot branch on its data, so it carries the check with it."""
    if is_tracing():
        torch._assert_async(holds, message)
    elif not holds:
        raise Error(message)


def starts_from_cu_seqlens(totals: torch.Tensor, batch: int, tokens: int) -> torch.Tensor:
    """`totals` counts through the rows laid end to end, as it does for FlashAttention."""
    if totals.ndim != 1 or totals.shape[0] == 0 or totals.is_floating_point():
        raise Error("cu_seq_lens_q must be one list of whole numbers.")
    require((totals[0] == 0) & (totals.diff() >= 0).all(), "cu_seq_lens_q must start at 0 and never fall.")
    require(
        totals[-1] == batch * tokens,
        "cu_seq_lens_q must end at the number of tokens in all batch rows together, pads included.",
    )
    starts = torch.isin(torch.arange(batch * tokens, device=totals.device), totals).reshape(batch, tokens)
    require(starts[:, 0].all(), "cu_seq_lens_q has a document that runs from one batch row into the next.")
    return torch.nn.functional.pad(starts[:, 1:], (1, 0))


def restarts(positions: torch.Tensor, keep: Any) -> torch.Tensor:
    """[batch or 1, tokens]: true where the kept tokens' positions fall, or stay at the row's first value.

    The second is the end of a one-token document, and holds below that value too, as a row may open in the
    middle of a document. Higher positions repeat for other reasons: an image's patches share one.
    """
    tokens = positions.shape[1]
    kept = torch.ones_like(positions, dtype=torch.bool) if keep is None else keep[:, :tokens].bool()
    positions, kept = torch.broadcast_tensors(positions, kept)
    index = torch.arange(tokens, device=positions.device)
    last_kept = torch.where(kept, index, -1).cummax(1).values[:, :-1]
    first = positions.gather(1, kept.int().argmax(1, keepdim=True))
    own, before = positions[:, 1:], positions.gather(1, last_kept.clamp(min=0))
    starts = (own < before) | ((own == before) & (own <= first))
    return torch.nn.functional.pad(starts & kept[:, 1:] & (last_kept >= 0), (1, 0))


def same_document(starts: torch.Tensor) -> torch.Tensor:
    """[batch, 1, tokens, tokens]"""
    numbers = starts.cumsum(1)
    return (numbers[:, :, None] == numbers[:, None, :])[:, None]
