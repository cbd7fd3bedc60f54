"""Lays a padded batch out as trees of shared prefixes, one to each row of a smaller batch."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..._arrays import Array
from ...masks._pack import Packed, pack
from .batch import Batch
from .traits import Traits

LEAST_GAIN = 0.98  # a forest must cost less than this much of the batch
GROWTH = 1.15  # from one width of trees that is tried to the next


@dataclass(frozen=True)
class Forest:
    """All but `slots` are [trees, width]. A row is filled up with tokens that see only themselves."""

    ids: Array
    positions: Array
    parents: Array
    visible: Array  # false for pads, which no token sees
    slots: Array  # [rows, columns] of the batch: where each lies in the trees laid end to end, or -1


def paths_of(batch: Batch) -> list[Array]:
    """The flat indices of each sequence to compute.

    Windows and chunks count pads, so those between a row's tokens stay on its path. A pad before them sees
    nothing: if it is read, it is a sequence alone.
    """
    columns, paths = batch.real.shape[1], []
    for row, (real, read) in enumerate(zip(batch.real, batch.read, strict=True)):
        first = int(real.argmax()) if real.any() else columns
        paths += [np.array([row * columns + column]) for column in np.flatnonzero(read[:first])]
        if first < columns:
            paths.append(row * columns + np.arange(first, np.flatnonzero(real | read)[-1] + 1))
    return paths


def sequences_of(batch: Batch, paths: list[Array]) -> list[Array]:
    """Tokens are one if they have the same id and position, and both or neither are pads."""
    codes = (((batch.positions * 2 + batch.real) << 32) + batch.ids).ravel()
    return [codes[path] for path in paths]


def first_positions(batch: Batch) -> Array:
    return np.take_along_axis(batch.positions, batch.real.argmax(1)[:, None], 1)


def from_zero(batch: Batch) -> Batch:
    return replace(batch, positions=np.maximum(batch.positions - first_positions(batch), 0))


def can_move(batch: Batch, traits: Traits) -> bool:
    """Whether some row starts past position 0, and `from_zero` would change no output that is read."""
    firsts = first_positions(batch)
    would_clamp = batch.read & (batch.real.cumsum(1) > 0) & (batch.positions < firsts)
    is_relative = firsts.min() >= 0 and batch.positions.max() < traits.relative_below
    return bool(is_relative and firsts.any() and not would_clamp.any())


def lay_out(batch: Batch, paths: list[Array], trees: list[Packed], spare: int = 0) -> Forest:
    shape = len(trees), max(len(tree.ids) for tree in trees) + spare
    parents, slots = np.full(shape, -1), np.full(batch.ids.size, -1)
    for row, tree in enumerate(trees):
        parents[row, : len(tree.ids)] = tree.parents
        for number, index in zip(tree.sequences, tree.index, strict=True):
            slots[paths[number]] = row * shape[1] + index
    kept = np.flatnonzero(slots >= 0)
    source = np.full(parents.size, kept[0])
    source[slots[kept]] = kept
    ids, positions = (values.ravel()[source].reshape(shape) for values in (batch.ids, batch.positions))
    visible = np.ones(parents.size, bool)
    visible[slots[kept]] = batch.real.ravel()[kept]
    if spare:
        positions[:, -1] = batch.positions.max()
    return Forest(ids, positions, parents, visible.reshape(shape), slots.reshape(batch.ids.shape))


def one_tree(batch: Batch) -> Forest:
    paths = paths_of(batch)
    return lay_out(batch, paths, [pack(sequences_of(batch, paths))])


def cheapest_forest(batch: Batch, traits: Traits, dense_share: float | None) -> Forest | None:
    """None if the batch is cheaper as it is.

    Under a dense mask a tree pays for all its pairs, so several small ones may cost less than one large one.
    `dense_share` is then the share of its pairs that the batch itself pays for.
    """
    (rows, columns), paths = batch.ids.shape, paths_of(batch)
    if not paths:
        return None
    sequences = sequences_of(batch, paths)
    whole = pack(sequences)
    if can_move(batch, traits):  # left pads give equal prefixes different positions
        moved = from_zero(batch)
        moved_sequences = sequences_of(moved, paths)
        if len((moved_whole := pack(moved_sequences)).ids) < len(whole.ids):
            batch, sequences, whole = moved, moved_sequences, moved_whole
    last = max(batch.positions.ravel()[path].max() for path in paths)
    spare = int(traits.reads_last_position and last < batch.positions.max())

    def cost(count: int, width: int, share: float) -> float:
        return count * width * (traits.pairs_per_token + (0 if dense_share is None else share * width))

    best, least = None, LEAST_GAIN * cost(rows, columns, dense_share or 0)
    longest, size = max(map(len, paths)), len(whole.ids)
    widest = int(min(size, traits.widest - spare))
    limit = widest if dense_share is None else longest
    while longest <= limit <= widest:
        trees = [whole] if limit == size else pack(sequences, limit)
        if (price := cost(len(trees), max(len(tree.ids) for tree in trees) + spare, 1)) < least:
            best, least = trees, price
        # Wider trees hold every token too, and pay for more pairs.
        if limit == widest or size * (traits.pairs_per_token + limit) >= least:
            break
        limit = min(widest, math.ceil(GROWTH * limit))
    return None if best is None else lay_out(batch, paths, best, spare)
