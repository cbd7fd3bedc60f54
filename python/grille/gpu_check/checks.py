"""What the sections share."""

from collections.abc import Callable
from typing import Any, NamedTuple

# A check returns what it measured, and raises if that is wrong.
Checks = dict[str, Callable[[], dict[str, Any]]]


class Setup(NamedTuple):
    device: str
    is_tiny: bool  # a rehearsal in the interpreter


class Skipped(Exception):
    """A check lacks what it needs."""


class Wrong(Exception):
    """A result is not what it should be."""
