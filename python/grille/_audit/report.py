"""What an audit found."""

import json
import math
import os
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from .. import _engine
from .._arrays import Array
from .._core import Error

Severity = Literal["hazard", "error"]


class Place(NamedTuple):
    row: int
    position: int | None
    """None for the row's pooled output."""


@dataclass(frozen=True)
class AuditFinding:
    """One fault that an audit found."""

    check: str
    """One of `future`, `padding`, `packing`, `cache`, `batch`, `nan`, `generate`, `missing`, `labels`."""
    message: str
    cause: str
    """The likely cause."""
    modes: list[str]
    """The modes that have the fault. The other fields describe the first."""
    call: str | None
    """The first of `calls`."""
    safe_calls: list[str]
    """The ways to call the model that do not have the fault."""
    length: int
    """That of the input which showed it."""
    output: Place
    """The row and position of the output that moves."""
    token: Place
    """Those of the token that moves it, or else of the nearest pad or boundary."""
    size: float
    """How far the output moves."""
    noise: float
    """How far rounding alone moves it."""
    layer: str | None
    """The first layer that differs."""
    reproduce: str
    """Python, in which `model` is what was audited."""
    severity: Severity = "error"
    calls: list[str] = field(default_factory=list)
    """All the calls under which it has this cause."""
    advice: str | None = None
    """What to change."""
    example: int | None = None
    """In a training set, the example's number."""
    part: str | None = None
    """Another way into the model, such as its encoder's input."""


@dataclass(frozen=True)
class Probe:
    check: str
    mode: str
    call: str | None
    what: str
    lengths: list[int]
    experiments: int
    difference: float
    """The largest."""
    noise: float
    limit: float
    passed: bool


class Skipped(NamedTuple):
    check: str | None
    """None for all."""
    mode: str | None
    reason: str


@dataclass(frozen=True)
class DependencyMap:
    """Each array is [outputs, tokens]."""

    mode: str
    sizes: Array
    """How far the output moves when the token changes."""
    declared: Array
    """The mask shows it."""
    allowed: Array
    """It can get there through the layers."""


def number(value: float | None) -> float:
    return math.inf if value is None else value


def finding_of(fields: dict[str, Any]) -> AuditFinding:
    places = {name: Place(**fields[name]) for name in ("output", "token")}
    return AuditFinding(**{**fields, **places, "size": number(fields["size"])})


def map_of(fields: dict[str, Any]) -> DependencyMap:
    shape = (fields["length"], fields["length"])
    return DependencyMap(
        fields["mode"],
        np.reshape([number(size) for size in fields["sizes"]], shape),
        np.reshape(fields["declared"], shape).astype(bool),
        np.reshape(fields["allowed"], shape).astype(bool),
    )


class AuditReport:
    """What an audit found. `print` it, `save` it as a page, or read its `findings`."""

    def __init__(self, native: _engine.AuditReport) -> None:
        self._native = native
        fields = json.loads(native.to_json())
        self.findings = [finding_of(finding) for finding in fields["findings"]]
        """An `AuditFinding` for each fault, errors first."""
        self.probes = [Probe(**{**p, "difference": number(p["difference"])}) for p in fields["probes"]]
        """Each kind of experiment that ran, with its largest difference."""
        self.skipped = [Skipped(**entry) for entry in fields["skipped"]]
        """Each experiment that was left out, with the reason."""
        self.maps = [map_of(each) for each in fields["maps"]]
        self.unprobed: list[str] = fields["unprobed"]
        """The gaps that fail a strict audit."""

    @property
    def ok(self) -> bool:
        """Whether there is no finding of either severity."""
        return not self.findings

    def __bool__(self) -> bool:
        """So that `assert grille.audit(...)` cannot pass by accident."""
        return self.ok

    def __str__(self) -> str:
        return self._native.to_text()

    __repr__ = __str__

    def to_json(self) -> str:
        """The whole report as JSON."""
        return self._native.to_json()

    def to_html(self) -> str:
        """The whole report as one page."""
        return self._native.to_html()

    def save(self, path: str | os.PathLike[str]) -> None:
        """As a page if the name ends in .html, as JSON if in .json, else as text."""
        self._native.save(os.fspath(path))

    def fails(self, severity: Severity = "hazard", strict: bool = False) -> bool:
        """Whether a finding has at least this severity, or, if `strict`, something could not be probed."""
        if severity not in ("hazard", "error"):
            raise Error(f"audit: the severity must be 'hazard' or 'error', not {severity!r}.")
        found = any(severity in ("hazard", finding.severity) for finding in self.findings)
        return found or (strict and bool(self.unprobed))

    def raise_if_failed(self, severity: Severity = "hazard", strict: bool = False) -> None:
        """Raises `AssertionError` if it `fails`."""
        if self.fails(severity, strict):
            text = str(self)
            raise AssertionError(text if strict and self.unprobed else text.partition("\nProbed\n")[0])
