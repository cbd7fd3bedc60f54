"""Finds the outputs in whatever a model returns."""

import operator
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._arrays import Array, is_tensor, to_numpy
from .._core import Error
from .blame import RefusalError, on_model

NAMES = ("logits", "start_logits", "last_hidden_state", "pooler_output", "pooled", "pooled_output")


@dataclass(frozen=True)
class Path:
    """Leads from a model's result to one array."""

    keys: tuple[int | str, ...] = ()
    attribute: str = ""

    def __call__(self, result: Any) -> Any:
        for key in self.keys:
            result = on_model(operator.getitem, result, key)
        return on_model(getattr, result, self.attribute) if self.attribute else result

    def __str__(self) -> str:
        return "".join(f"[{key!r}]" for key in self.keys) + (f".{self.attribute}" if self.attribute else "")


def is_array(value: Any) -> bool:
    return is_tensor(value) or hasattr(value, "__array__")


def paths_in(result: Any) -> list[Path]:
    if is_array(result):
        paths = [Path()]
    elif isinstance(result, Mapping):
        paths = [
            Path((key,))
            for key in sorted(result, key=lambda key: NAMES.index(key) if key in NAMES else len(NAMES))
        ]
        if "hidden_states" in result and isinstance(result["hidden_states"], tuple):
            paths.append(Path(("hidden_states", -1)))
    elif isinstance(result, (tuple, list)):
        paths = [Path((index,)) for index in range(len(result))]
    else:
        paths = [Path(attribute=name) for name in NAMES if hasattr(result, name)]
    return [path for path in paths if is_array(path(result)) and len(path(result).shape) > 0]


def find_outputs(result: Any, length: int, other: Any) -> tuple[list[Path], Path | None]:
    """The paths to the tokens' outputs and to the pooled one, in a result for [1, length].

    `other` is the result for one token fewer, if there is one: `length` classes are not `length` tokens.
    """
    tokens: list[Path] = []
    pooled = None
    for path in paths_in(result):
        shape = tuple(path(result).shape)
        shorter = None if other is None else tuple(path(other).shape)
        if shape[:2] == (1, length) and shape != shorter:
            if not tokens or shorter is None or shape[2:] == shorter[2:]:  # not attention weights
                tokens.append(path)
        elif shape[0] == 1 and shorter in (shape, None) and (not tokens or len(shape) <= 2):
            pooled = pooled or path
    if not tokens and pooled is None:
        found = ", ".join(str(list(path(result).shape)) for path in paths_in(result)) or type(result).__name__
        raise Error(
            f"audit: for ids of [1, {length}] the model gave {found}. It must give [batch, length, ...], "
            "or a pooled [batch, ...]."
        )
    return tokens, pooled


def flattened(value: Any, axes: int) -> Array:
    """In float32, with all but the first `axes` axes as one."""
    array = on_model(to_numpy, value)
    if array.dtype.kind not in "fiub":
        raise RefusalError(f"its outputs are {array.dtype}, not real numbers")
    return np.ascontiguousarray(array.reshape(*array.shape[:axes], -1), np.float32)


def epsilon_of(values: Array) -> float:
    """Of the narrowest type that holds these float32 numbers, which may have been widened from it."""
    finite = values[np.isfinite(values)]
    if len(np.unique(finite)) < 16 or (finite * 16 == np.round(finite * 16)).all():
        return 2.0**-23  # counts and halves fit any type
    bits = int(np.bitwise_or.reduce(finite.view(np.uint32)))
    return 2.0**-7 if bits & 0xFFFF == 0 else 2.0**-10 if bits & 0x1FFF == 0 else 2.0**-23
