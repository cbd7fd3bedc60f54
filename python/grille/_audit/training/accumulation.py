"""Whether the batches of one step weigh each target equally."""

import numpy as np

from ..report import Place
from .batches import IGNORED, Batch, Batches, Objective
from .record import Fault, Record
from .setups import Setup

UNEQUAL = Fault(
    "labels",
    "Each batch's loss is a mean of its own, so the targets of a small batch count for more.",
    "Divide the summed loss by num_items_in_batch: let the model's forward take **kwargs and use it, and "
    "pass it on in a compute_loss of your own.",
)
LIMIT = 0.02


def probe(setup: Setup, batches: Batches, objective: Objective, record: Record) -> None:
    if setup.accumulation == 1 or objective.kind == "pooled":
        return

    def count(batch: Batch) -> int:
        return int((batch.targets(objective) != IGNORED).sum())

    # The two smallest that differ enough to tell.
    singles = sorted((own for own in batches.alone if count(own)), key=count)
    larger = next((own for own in singles if count(own) >= 1.25 * count(singles[0])), None)
    if (
        larger is None
        and len(singles) > 1
        and setup.batch_size > 1
        and count(singles[-1]) > count(singles[0])
    ):
        larger = batches.collated(singles[0].numbers + singles[-1].numbers)
    if larger is None:
        return
    pair = [singles[0], larger]
    added = setup.step_losses([own.inputs for own in pair])
    weights = [
        loss / (float(setup.call_of(own.inputs)[1]) * count(own))
        for loss, own in zip(added, pair, strict=True)
    ]
    gap = float(np.abs(weights[0] / weights[1] - 1))
    if record.count("labels", "accumulation weighs targets equally", larger, gap, LIMIT):
        return
    message = (
        f"each of the {count(pair[0])} targets weighs {weights[0] / weights[1]:.3g} times as much as each "
        f"of the {count(larger)} in example {larger.numbers[0]}, when their batches make one step."
    )
    lines = [
        f"batches = [batch, collate([examples[n] for n in {larger.numbers}])]",
        "trainer.current_gradient_accumulation_steps = 2",
        "_, items = trainer.get_batch_samples(iter(batches), 2, trainer.args.device)",
        "for own in batches:  # its share of the step's loss; below, its share of the targets",
        "    step = trainer.training_step(model, dict(own), items)",
        "    print(step / trainer.compute_loss(model, dict(own)))",
        f"print({count(pair[0]) / sum(map(count, pair)):.3f}, {count(larger) / sum(map(count, pair)):.3f})",
    ]
    record.find(UNEQUAL, batches.laid_out(pair[0], objective), Place(0, None), message, lines, gap)
