"""Finds packed documents. transformers overlooks them when a call also has a cache or a padding mask."""

from typing import Any

import torch


def document_starts(positions: Any, totals: Any, keep: Any, tokens: int) -> torch.Tensor | None:
    """[batch or 1, tokens]: true where `positions` fail to rise among the kept tokens, or where `totals` say
    so.
    """
    starts = None
    if positions is not None and positions.ndim == 2 and positions.shape[1] == tokens and tokens > 1:
        kept = torch.ones_like(positions, dtype=torch.bool) if keep is None else keep[:, :tokens].bool()
        positions = positions.expand(len(kept), -1) if len(positions) == 1 else positions
        index = torch.arange(tokens, device=positions.device)
        last_kept = torch.where(kept, index, -1).cummax(1).values[:, :-1]
        falls = positions[:, 1:] <= positions.gather(1, last_kept.clamp(min=0))
        starts = torch.nn.functional.pad(falls & kept[:, 1:] & (last_kept >= 0), (1, 0))
    if totals is not None:
        listed = torch.isin(torch.arange(tokens, device=totals.device), totals[1:])[None]
        starts = listed if starts is None else starts | listed
    return starts


def same_document(starts: torch.Tensor) -> torch.Tensor:
    """[batch, 1, tokens, tokens]"""
    numbers = starts.cumsum(1)
    return (numbers[:, :, None] == numbers[:, None, :])[:, None]
