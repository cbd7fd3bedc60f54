"""Lays sequences out as a trie, so that each common prefix is there once."""

import functools
import itertools
import operator
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, overload

import numpy as np

from .. import _core
from .._arrays import Array, to_integers
from .._core import Error
from . import paths
from ._mask import Mask


@dataclass(frozen=True, eq=False)
class Packed:
    """A trie of tokens, depth first. `ids[index[k]]` is the sequence whose number is `sequences[k]`."""

    ids: Array
    """The token in each slot."""
    positions: Array
    """Each slot's depth."""
    parents: Array
    """The slot before each on its path, or -1."""
    index: list[Array]
    """For each sequence, the slots of its tokens."""
    sequences: Array
    """The numbers of those sequences among the inputs."""

    @functools.cached_property
    def mask(self) -> Mask:
        """`paths(parents)`, under which each sequence behaves as it does alone."""
        return paths(self.parents)

    @property
    def saving(self) -> float:
        """Tokens before / after."""
        return sum(map(len, self.index)) / len(self.ids) if len(self.ids) else 1.0

    def __repr__(self) -> str:
        return f"<Packed: {len(self.index)} sequences in {len(self.ids)} tokens, saving {self.saving:.2f}>"


def joined(sequences: list[Any]) -> Array:
    if all(isinstance(own, (list, tuple)) for own in sequences):
        parts = [list(itertools.chain.from_iterable(sequences))]
    else:
        parts = sequences
    arrays = [to_integers("pack: a sequence", part) for part in parts]
    if any(array.ndim != 1 for array in arrays):
        raise Error("pack: expected a list of sequences, each a flat list of token ids.")
    return np.concatenate(arrays)


@overload
def pack(sequences: Iterable[Any], max_tokens: None = None) -> Packed: ...
@overload
def pack(sequences: Iterable[Any], max_tokens: int) -> list[Packed]: ...
def pack(sequences: Iterable[Any], max_tokens: int | None = None) -> Packed | list[Packed]:
    """The trie of lists of token ids.

    With `max_tokens` it is a list of tries of at most that size, cut so as to repeat the fewest tokens.
    """
    sequences = list(sequences)
    all_ids, lengths = joined(sequences), [len(own) for own in sequences]
    limit = None if max_tokens is None else min(operator.index(max_tokens), 2**62)
    tries = []
    for ids, positions, parents, held, slots in _core.pack(all_ids, lengths, limit):
        edges = itertools.accumulate((lengths[own] for own in held.tolist()), initial=0)
        index = [slots[begin:end] for begin, end in itertools.pairwise(edges)]
        tries.append(Packed(ids, positions, parents, index, held))
    return tries[0] if max_tokens is None else tries
