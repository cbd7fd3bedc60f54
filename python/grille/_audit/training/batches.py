"""Collates examples, and finds where each document lies in a batch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from ..._arrays import Array, to_numpy
from .setups import Inputs, Setup

IGNORED = -100
MOST_TOKENS = 2048  # of a batch that the model runs


class Objective(NamedTuple):
    kind: Literal["next token", "masked", "tags", "pooled", "decoder"]
    shift: int = 0  # the output at t is scored against the label at t + shift


class Document(NamedTuple):
    example: int
    row: int
    begin: int
    end: int

    @property
    def slots(self) -> tuple[int, slice]:
        return self.row, slice(self.begin, self.end)


@dataclass
class Batch:
    numbers: list[int]
    inputs: Inputs
    documents: list[Document] = field(default_factory=list)
    lost: list[int] = field(default_factory=list)  # examples that were not found in it

    @cached_property
    def ids(self) -> Array:
        return to_numpy(self.inputs["input_ids"])

    @cached_property
    def labels(self) -> Array:
        return to_numpy(self.inputs["labels"].detach().double())

    def targets(self, objective: Objective) -> Array:
        """The label that the output at each slot is scored against."""
        if objective.shift and self.inputs.get("shift_labels") is not None:
            return to_numpy(self.inputs["shift_labels"])
        return shifted(self.labels.astype(np.int64), -objective.shift)

    def is_real(self) -> Array:
        real = np.zeros(self.ids.shape, bool)
        for document in self.documents:
            real[document.slots] = True
        return real

    def document_at(self, row: int, slot: int) -> Document:
        """The one that holds the slot, or else the nearest."""
        return min(
            self.documents, key=lambda own: (own.row != row, max(own.begin - slot, slot - own.end + 1))
        )


def shifted(labels: Array, by: int) -> Array:
    """Moved along the row."""
    moved = np.roll(labels, by, -1)
    moved[..., slice(by, None) if by < 0 else slice(by)] = IGNORED
    return moved


def column(example: Any, name: str) -> Array | None:
    """Of an example that is a dictionary, or just its ids."""
    if not isinstance(example, Mapping):
        is_ids = isinstance(example, (list, tuple)) and all(isinstance(token, int) for token in example)
        example = {"input_ids": example} if is_ids or getattr(example, "ndim", 0) == 1 else {}
    return None if example.get(name) is None else to_numpy(example[name]).ravel()


def find(
    tokens: Array, ids: Array, free: Array, row_first: int, least: int
) -> tuple[int, int, int, int] | None:
    """The longest start or end of `tokens` among the free slots: its row, slot, offset and length."""
    best = None
    for row in np.roll(np.arange(len(ids)), -row_first).tolist():
        line = np.where(free[row], ids[row], -1)
        for step in (1, -1):
            wanted, within = tokens[::step], line[::step]
            for start in np.flatnonzero(within == wanted[0]).tolist():
                rest = within[start : start + len(wanted)]
                length = int(np.append(rest == wanted[: len(rest)], False).argmin())
                if length >= least and (best is None or length > best[3]):
                    slot, offset = (
                        (start, 0) if step == 1 else (len(line) - start - length, len(tokens) - length)
                    )
                    best = (row, slot, offset, length)
                if length == len(tokens):
                    return best
    return best


class Batches:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self.alone = [self.collated([number]) for number in range(len(setup.examples))]
        self._tokens: dict[int, Array] = {}

    def collated(self, numbers: list[int]) -> Batch:
        return Batch(numbers, self._setup.collate(numbers))

    def size_of(self, number: int) -> int:
        own = column(self._setup.examples[number], "input_ids")
        return int(self.alone[number].ids.size if own is None else len(own))

    def for_the_model(self) -> list[Batch]:
        """The first batch, and one of the shortest examples with a longer one, as far as the budget goes."""
        setup = self._setup
        by_size = sorted(range(len(self.alone)), key=self.size_of)
        mixed = list(dict.fromkeys([by_size[0], by_size[len(by_size) // 2], by_size[len(by_size) // 4]]))
        chosen: list[Batch] = []
        spent = 0
        for numbers in (mixed, list(range(len(by_size)))):
            numbers = numbers[: setup.batch_size]
            while (batch := self.collated(numbers)).ids.size > MOST_TOKENS - spent and len(numbers) > 2:
                numbers = numbers[:-1]
            if not chosen or batch.ids.size <= MOST_TOKENS - spent:
                chosen.append(batch)
                spent += batch.ids.size
        return chosen

    def in_order(self, objective: Objective) -> list[Batch]:
        numbers, size = list(range(len(self.alone))), self._setup.batch_size
        return [
            self.laid_out(self.collated(numbers[first : first + size]), objective)
            for first in range(0, len(numbers), size)
        ]

    def laid_out(self, batch: Batch, objective: Objective) -> Batch:
        ids = unmasked(batch, objective)
        free = np.ones(ids.shape, bool)
        # The longest first, since one may start another.
        for place, number in sorted(
            enumerate(batch.numbers), key=lambda own: -len(self.tokens_of(own[1], objective))
        ):
            tokens = self.tokens_of(number, objective)
            found = find(tokens, ids, free, place % len(ids), min(len(tokens), 2)) if len(tokens) else None
            if found is None:
                batch.lost.append(number)
                continue
            row, slot, offset, length = found
            free[row, slot : slot + length] = False
            starts = [
                slot + start - offset for start in self.starts_in(number) if 0 < start - offset < length
            ]
            edges = [slot, *starts, slot + length]
            batch.documents += [Document(number, row, *ends) for ends in zip(edges, edges[1:], strict=False)]
        batch.documents.sort(key=lambda own: (own.row, own.begin))
        return batch

    def starts_in(self, number: int) -> list[int]:
        """Where documents start in an example that is packed already."""
        example = self._setup.examples[number]
        if (lengths := column(example, "seq_lengths")) is not None:
            return list(np.cumsum(lengths).tolist())
        positions = column(example, "position_ids")
        return [] if positions is None else list(np.flatnonzero(positions == positions[0]).tolist())

    def tokens_of(self, number: int, objective: Objective) -> Array:
        """An example as its collator gives it alone, which may have tokenized or cut it, without the pads."""
        if number not in self._tokens:
            alone = self.alone[number]
            ids, mask = unmasked(alone, objective)[0], alone.inputs.get("attention_mask")
            begin, end = unpadded(
                self._setup, ids, to_numpy(mask)[0] if mask is not None and mask.ndim == 2 else None
            )
            # Where the pad is the end marker, that may have been taken for one.
            own = own_tokens(self._setup, number)
            if own is not None and len(own) and (found := find(own, ids[None], ids[None] >= 0, 0, 1)):
                begin, end = min(begin, found[1]), max(end, found[1] + found[3])
            self._tokens[number] = ids[begin:end]
        return self._tokens[number]


def own_tokens(setup: Setup, number: int) -> Array | None:
    """Those of an example that is tokenized, and perhaps padded, already."""
    ids = column(setup.examples[number], "input_ids")
    if ids is None or not len(ids):
        return ids
    return ids[slice(*unpadded(setup, ids, column(setup.examples[number], "attention_mask")))]


def unpadded(setup: Setup, ids: Array, mask: Array | None) -> tuple[int, int]:
    """Where the tokens of a row begin and end. Of end markers that fill it, the first is a token."""
    is_masked = mask is not None and len(mask) == len(ids) and not mask.all()
    real = np.flatnonzero(mask if is_masked else ~np.isin(ids, setup.pads))  # type: ignore[arg-type]
    if not len(real):
        return 0, 0
    begin, end = int(real[0]), int(real[-1]) + 1
    if not is_masked:
        # One at the start is a token if a mask says so, or if the pad is also a marker.
        begin -= begin == 1 and (mask is not None or ids[0] in setup.starts + setup.ends)
        end += end < len(ids) and ids[end] in setup.ends
    return int(begin), int(end)


def unmasked(batch: Batch, objective: Objective) -> Array:
    if objective.kind != "masked":
        return batch.ids
    return np.where(batch.labels == IGNORED, batch.ids, batch.labels).astype(np.int64)
