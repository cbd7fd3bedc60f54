"""Proofs about what a mask lets through."""

import json
import operator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from .. import _core, _engine
from .._core import Error
from ..masks._mask import as_mask, as_masks, engine_argument
from ._model import choose, engine_mask


class Hop(NamedTuple):
    """In `layer`, counted from 1, the state at `reader` takes in the state at `key`."""

    reader: int
    key: int
    layer: int
    head: int


@dataclass(frozen=True)
class Finding:
    """A leak that `check` has proved."""

    check: str
    """One of `future`, `packing` or `padding`."""
    message: str
    batch_row: int
    positions: int
    """How many have this fault."""
    path: list[Hop]
    """One with the fewest hops."""


class ReceptiveField(NamedTuple):
    tokens: int
    """That the last position reaches."""
    back: int
    """The farthest that any position reaches."""
    ahead: int


@dataclass(frozen=True)
class MaskFacts:
    """What a mask implies for one batch row. None of it is a fault."""

    empty_rows: list[int]
    """The positions that see nothing in some head of some layer."""
    unseen_keys: list[int]
    """The positions that no row sees."""
    receptive_field: list[ReceptiveField]
    """After each layer."""
    cache_exact_from: int
    """A KV cache is exact at every cut from this one on."""
    exact_cuts: int
    """The number of inner cuts at which it is."""
    cache_entries: int
    """The most keys that one layer's cache must hold at once."""


@dataclass(frozen=True)
class MaskReport:
    """What `check` returns. `print` it to read it."""

    checked: list[str]
    """The checks that ran."""
    findings: list[Finding]
    facts: list[MaskFacts]
    """For each batch row."""
    _text: str = field(repr=False)

    @property
    def ok(self) -> bool:
        """Whether there is no finding."""
        return not self.findings

    def __bool__(self) -> bool:
        """So that `assert grille.check(...)` cannot pass by accident."""
        return self.ok

    def __str__(self) -> str:
        return self._text

    def raise_if_failed(self) -> None:
        """Raises `AssertionError` if there is a finding."""
        if self.findings:
            raise AssertionError(
                "\n".join(f"{finding.check}: {finding.message}" for finding in self.findings)
            )


class Pair(NamedTuple):
    batch_row: int
    head: int
    query: int
    key: int


@dataclass(frozen=True)
class Comparison:
    """What `compare_masks` returns, with a pair for each mask that only it shows."""

    relation: str
    """Of the first to the second: `equal`, `contains`, `contained` or `different`."""
    only_first: Pair | None
    only_second: Pair | None


def lists(name: str, value: Any) -> _core.Lists | None:
    converted = None if value is None else engine_argument(name, value)
    if converted is not None and not isinstance(converted, _core.Lists):
        raise Error(f"check: {name} must be a list, or a list for each batch row.")
    return converted


def check(
    mask: Any,
    length: int,
    layers: int,
    *,
    unscored: Any = 0,
    documents: Any = None,
    padding: Any = None,
    objective: Literal["next_token", "permutation", "diffusion"] = "next_token",
    ranks: Any = None,
    query_mask: Any = None,
    block: int | None = None,
) -> MaskReport:
    """Follows information through the layers, and finds what gets where it should not.

    Args:
        mask: a mask, or a list that repeats over the layers.
        length: the number of tokens.
        layers: how many times attention is applied.
        unscored: the first positions that have no loss, or a list with that number for each document.
        documents: the lengths of documents that must stay apart.
        padding: 1 for each token, and 0 for each pad, which must not be read.
        objective: what each position predicts.
        ranks: for `permutation`, each token's rank. By default those of the mask's `order`.
        query_mask: for `permutation`, the query stream's mask. By default `mask`, with lower ranks only.
        block: for `diffusion`, the tokens that are denoised together. By default as in `block_diffusion`.
    """
    is_list = isinstance(unscored, (list, tuple)) or getattr(unscored, "ndim", 0) > 0
    length, layers, first = map(operator.index, (length, layers, 0 if is_list else unscored))
    printed, text = _engine.check(
        [part._native for part in as_masks(mask)],
        length,
        layers,
        choose("objective", _engine.Objective, objective),
        first,
        lists("documents", documents),
        lists("padding", padding),
        lists("ranks", ranks),
        engine_mask(query_mask),
        lists("unscored", unscored if is_list else None),
        block,
    )
    report = json.loads(printed)
    for finding in report["findings"]:
        finding["path"] = [Hop(**hop) for hop in finding["path"]]
    for row in report["facts"]:
        row["receptive_field"] = [ReceptiveField(**layer) for layer in row["receptive_field"]]
    findings = [Finding(**finding) for finding in report["findings"]]
    return MaskReport(report["checked"], findings, [MaskFacts(**row) for row in report["facts"]], text)


def compare_masks(first: Any, second: Any, length: int) -> Comparison:
    """Whether two masks show the same pairs at this length, with a pair for each side that shows more."""
    found = json.loads(_engine.compare(as_mask(first)._native, as_mask(second)._native, length))["against"]
    one, other = found["only_first"], found["only_second"]
    return Comparison(found["relation"], one and Pair(**one), other and Pair(**other))
