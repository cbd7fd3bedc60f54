"""Batches as text, with their targets, pads and boundaries."""

import itertools

import numpy as np

from ..._arrays import Array
from ..._engine import PieceKind
from .batches import IGNORED, Batch, Objective, shifted
from .setups import Setup

MOST_BATCHES, MOST_ROWS, MOST_PIECES, MOST_TOKENS = 3, 4, 40, 48
Piece = tuple[PieceKind, str]


def pieces_of(setup: Setup, kind: PieceKind, ids: Array) -> list[Piece]:
    if kind in (PieceKind.pad, PieceKind.pad_target) and len(ids) > 1 and (ids == ids[0]).all():
        return [(kind, f"{len(ids)} × {setup.spell(ids[:1]).strip()}")]  # noqa: RUF001
    if len(ids) <= MOST_TOKENS:
        return [(kind, setup.spell(ids))]
    half = MOST_TOKENS // 3
    gap = PieceKind.gap, f"{len(ids) - 2 * half} more tokens"
    return [(kind, setup.spell(ids[:half])), gap, (kind, setup.spell(ids[-half:]))]


def row_of(setup: Setup, batch: Batch, row: int, objective: Objective) -> list[Piece]:
    scored = np.zeros(batch.ids.shape[1], bool)
    if objective.kind not in ("pooled", "decoder"):
        scored = shifted(batch.targets(objective), int(objective.kind == "next token"))[row] != IGNORED
    kinds = np.where(
        batch.is_real()[row],
        np.where(scored, PieceKind.target.value, PieceKind.context.value),
        np.where(scored, PieceKind.pad_target.value, PieceKind.pad.value),
    )
    starts = [document.begin for document in batch.documents if document.row == row][1:]
    pieces: list[Piece] = []
    edges = sorted({0, *starts, *(np.flatnonzero(np.diff(kinds)) + 1).tolist(), len(kinds)})
    for begin, end in itertools.pairwise(edges):
        if len(pieces) >= MOST_PIECES:
            return [*pieces, (PieceKind.gap, f"{len(kinds) - begin} more tokens")]
        pieces += [(PieceKind.boundary, "")] if begin in starts else []
        pieces += pieces_of(setup, PieceKind(int(kinds[begin])), batch.ids[row, begin:end])
    if objective.kind == "decoder":
        labels = batch.targets(objective)[row]
        pieces += [(PieceKind.boundary, ""), *pieces_of(setup, PieceKind.target, labels[labels != IGNORED])]
    return pieces


def rows_of(setup: Setup, batches: list[Batch], objective: Objective) -> list[tuple[str, list[Piece]]]:
    rows = []
    for batch in batches[:MOST_BATCHES]:
        for row in range(min(len(batch.ids), MOST_ROWS)):
            numbers = list(dict.fromkeys(str(own.example) for own in batch.documents if own.row == row))
            title = f"row {row}, example{'s' * (len(numbers) > 1)} {', '.join(numbers) or 'unknown'}"
            rows.append((title, row_of(setup, batch, row, objective)))
    return rows
