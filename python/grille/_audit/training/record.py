"""What the probes of a training set-up have found so far."""

from dataclasses import replace
from typing import Any, NamedTuple

from ..report import AuditFinding, Place, Probe
from .batches import Batch
from .setups import Setup

MODE = "training"


class Fault(NamedTuple):
    check: str
    cause: str
    advice: str


class Record:
    """The engine makes a report of its public attributes."""

    def __init__(self, setup: Setup, setting: str) -> None:
        self._setup = setup
        self.subject = getattr(setup.inner, "name_or_path", "") or type(setup.inner).__name__
        self.setting = setting
        self.findings: list[AuditFinding] = []
        self.probes: list[Probe] = []
        self.skipped: list[tuple[str, str]] = []
        self.unprobed: list[str] = []
        self.rows: list[tuple[str, list[Any]]] = []
        self.faulty: list[Batch] = []

    def count(self, check: str, what: str, batch: Batch, difference: float, limit: float = 0) -> bool:
        """Returns whether the experiment passed."""
        new = Probe(
            check, MODE, None, what, [batch.ids.shape[1]], 1, difference, 0, limit, difference <= limit
        )
        index = next((at for at, own in enumerate(self.probes) if own.what == what), None)
        if index is None:
            self.probes.append(new)
            return new.passed
        old = self.probes[index]
        lengths = sorted(old.lengths + new.lengths)
        worst = max(old, new, key=lambda own: (not own.passed, own.difference))
        self.probes[index] = replace(
            worst, lengths=sorted({lengths[0], lengths[-1]}), experiments=old.experiments + 1
        )
        return new.passed

    def find(
        self, fault: Fault, batch: Batch, place: Place, message: str, lines: list[str], size: float = 0
    ) -> None:
        """Keeps the first of each fault."""
        if any(finding.cause == fault.cause for finding in self.findings):
            return
        example = (
            batch.document_at(place.row, place.position or 0).example if batch.documents else batch.numbers[0]
        )
        start = [
            *self._setup.preamble,
            "torch.manual_seed(0)",
            f"batch = collate([examples[n] for n in {batch.numbers}])",
        ]
        self.findings.append(
            AuditFinding(
                check=fault.check,
                message=f"In example {example}, {message}",
                cause=fault.cause,
                modes=[MODE],
                call=None,
                safe_calls=[],
                length=batch.ids.shape[1],
                output=place,
                token=place,
                size=size,
                noise=0,
                layer=None,
                reproduce="\n".join(start + lines),
                advice=fault.advice,
                example=example,
            )
        )
        if all(batch.numbers != own.numbers for own in self.faulty):
            self.faulty.append(batch)

    def skip(self, check: str, what: str, reason: str) -> None:
        if what not in self.unprobed:
            self.unprobed.append(what)
            self.skipped.append((check, f"{what}: {reason}"))
