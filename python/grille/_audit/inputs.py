"""What the user says about a model, and what the engine's probes give it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._arrays import Array
from ..masks._mask import Mask


@dataclass(frozen=True)
class Setting:
    """What the user said about the model."""

    masks: list[Mask] | None
    vocab_size: int | None
    layers: int | None
    max_length: int | None
    pad_token: int | None
    lengths: list[int]
    modes: list[str]
    checks: list[str]
    calls: list[str]
    thorough: bool


@dataclass(frozen=True)
class Input:
    """As in include/grille/audit/subject.h."""

    ids: Array
    mode: str
    call: str = ""
    keep: Array | None = None
    documents: tuple[int, ...] = ()
    chunks: tuple[int, ...] = ()
    seed: int = 0
    watch: tuple[int, int] | None = None
    gradient: bool = False
    prompt: int = 0

    @classmethod
    def of(cls, fields: tuple[Any, ...]) -> "Input":
        batch, tokens, mode, call, keep, documents, chunks, *rest = fields
        ids = np.array(tokens, np.int64).reshape(batch, -1)
        kept = np.array(keep, np.int64).reshape(ids.shape) if keep else None
        return cls(ids, mode, call, kept, tuple(documents), tuple(chunks), *rest)

    @property
    def has_gradients(self) -> bool:
        return self.gradient or self.mode.endswith("training")

    def attention_mask(self) -> Array:
        return np.ones_like(self.ids) if self.keep is None else self.keep

    def position_ids(self) -> Array:
        """They count the real tokens of each document."""
        keep = self.attention_mask()
        counted = keep.cumsum(1)
        starts = np.diff(self.document_ids(), prepend=-1) != 0
        before = np.maximum.accumulate(np.where(starts, counted - keep, 0), 1)
        return np.asarray(counted - before - 1).clip(0)

    def document_ids(self) -> Array:
        if not self.documents:
            return np.zeros_like(self.ids)
        return np.array([np.repeat(np.arange(len(row)), row) for row in self.documents_by_row()])

    def documents_by_row(self) -> list[list[int]]:
        return [np.roll(self.documents, -row).tolist() for row in range(len(self.ids))]


class Call(NamedTuple):
    check: str
    name: str
    description: str
    reads_pad_token: bool = False
    is_promised: bool = True
    promises_left_pads: bool = True
    takes_pads: bool = False
    unpromised_modes: tuple[str, ...] = ()


class Argument(NamedTuple):
    value: Any
    text: str | Callable[[], str]  # a function, where it is dear to write

    @property
    def source(self) -> str:
        return self.text if isinstance(self.text, str) else self.text()
