"""Audits a model, its collator and its labels together, through the calls that training makes."""

from ... import _engine
from ..._core import Error
from ..blame import cause_of
from ..report import AuditReport
from . import accumulation, labels, losses, shown
from .batches import Batches
from .record import Record
from .setups import Setup


def run(setup: Setup, tolerance: float | None) -> AuditReport:
    with setup.training():
        batches = Batches(setup)
        count = len(setup.examples)
        record = Record(setup, f"{count} example{'s' * (count != 1)} in batches of {setup.batch_size}.")
        chosen = batches.for_the_model()
        try:
            loss = losses.LossProbe(setup, chosen[0], record, tolerance)
        except Error:
            raise
        except Exception as error:
            raise Error(f"audit_training: the model failed on a batch. {cause_of(error)}") from error
        every = batches.in_order(loss.objective)
        labels.probe(setup, every, loss.objective, record)
        labels.probe_as_alone(setup, batches, every, loss.objective, record)
        for batch in chosen:
            loss.probe(batches.laid_out(batch, loss.objective))
        accumulation.probe(setup, batches, loss.objective, record)
        record.rows = shown.rows_of(setup, record.faulty or every[:1], loss.objective)
    return AuditReport(_engine.training_report(record))
