"""Writes inputs as Python, for the lines that reproduce a finding."""

from itertools import groupby

import numpy as np

from .._arrays import Array


def piece_at(values: list[int], start: int) -> tuple[str, int]:
    """An expression for a long stretch from `start` that counts up or repeats, and its length; else 0."""
    rest = np.array(values[start:])

    def holding(condition: Array) -> int:
        return int(np.append(condition, False).argmin())

    counted = holding(rest == rest[0] + np.arange(len(rest)))
    for period in range(1, min(32, len(rest))):
        count = period + holding(rest[period:] == rest[:-period])
        if count >= 2 * period + 6:
            unit = values[start : start + period]
            whole = f"{unit} * {-(-count // period)}"
            return (f"({whole})[:{count}]" if count % period else whole), count
    return (f"list(range({rest[0]}, {rest[0] + counted}))", counted) if counted >= 8 else ("", 0)


def list_source(values: list[int]) -> str:
    pieces: list[str | int] = []
    start = 0
    while start < len(values):
        text, count = piece_at(values, start)
        pieces.append(text or values[start])
        start += count or 1
    parts: list[str] = []
    for is_plain, group in groupby(pieces, lambda piece: isinstance(piece, int)):
        run = list(group)
        parts += [str(run)] if is_plain else map(str, run)
    return " + ".join(parts)


def rows_source(array: Array) -> str:
    return "[" + ", ".join(list_source(row) for row in array.tolist()) + "]"
