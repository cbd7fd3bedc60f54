"""Whether the labels are the right targets. No model runs, so every batch is read."""

import numpy as np

from ..._arrays import Array, to_numpy
from ..report import Place
from . import label_faults as faults
from .batches import IGNORED, Batch, Batches, Objective, column, own_tokens, shifted
from .record import Fault, Record
from .setups import Setup


def first_of(flags: Array) -> Place | None:
    found = np.argwhere(flags)
    return Place(*found[0].tolist()) if len(found) else None


class LabelProbe:
    def __init__(self, setup: Setup, batch: Batch, objective: Objective, record: Record) -> None:
        self.setup, self.batch, self.objective, self.record = setup, batch, objective, record
        self.real = batch.is_real()
        self.targets = batch.targets(objective)
        # By the slot of the token that is predicted.
        self.scored = shifted(self.targets, 1 if objective.kind == "next token" else 0) != IGNORED

    def check(self, what: str, flags: Array, fault: Fault, effect: str) -> bool:
        """Returns whether no slot has the fault."""
        if self.record.count("labels", what, self.batch, int(flags.sum())) or not (place := first_of(flags)):
            return True
        row, slot = place.row, place.position or 0
        token = self.setup.name_of(self.batch.ids[row, slot])
        near = f"[{row}, {max(slot - 2, 0)}:{slot + 3}]"
        lines = [f"print(batch['input_ids']{near}, batch['labels']{near})"]
        self.record.find(fault, self.batch, place, f"{token} at [{row}, {slot}] {effect}.", lines)
        return False

    def alignment(self) -> bool:
        ids, targets = self.batch.ids, self.targets
        both = self.real & np.roll(self.real, -1, 1) & (targets != IGNORED)
        both[:, -1] = False
        for document in self.batch.documents:
            both[document.row, document.end - 1] = False
        wrong = both & (targets != np.roll(ids, -1, 1))
        fault, effect = faults.OTHER_TOKENS, "a target that is not the next token"
        for offset, own, words in (
            (2, faults.SHIFTED_TWICE, "the token after the next"),
            (0, faults.NOT_SHIFTED, "itself"),
        ):
            if wrong.any() and (targets == np.roll(ids, -offset, 1))[wrong].mean() > 0.7:
                fault, effect = own, f"{words} as its target"
        return self.check("each target is the next token", wrong, fault, f"has {effect}")

    def pads(self) -> None:
        ids, on_pads = self.batch.ids, self.scored & ~self.real
        for _, row, _, end in self.batch.documents if self.objective.kind == "next token" else ():
            # A collator may end a text with the marker that it also pads with.
            if end < ids.shape[1] and ids[row, end] in self.setup.ends and ids[row, end - 1] != ids[row, end]:
                on_pads[row, end] = False
        self.check("no pad is a target", on_pads, faults.ON_PADS, "is a pad, and has a loss")

    def starts(self) -> None:
        starts = np.zeros_like(self.real)
        for document in self.batch.documents:
            starts[document.row, document.begin] = True
        starts &= self.scored
        after_token = np.roll(self.real, 1, 1)
        self.check(
            "no target follows a pad", starts & ~after_token, faults.FROM_A_PAD, "is predicted from a pad"
        )
        effect = "is predicted from the last token of another document"
        self.check("no target follows another document", starts & after_token, faults.FROM_ANOTHER, effect)

    def own_labels(self) -> None:
        dropped = np.zeros_like(self.real)
        for document in self.batch.documents:
            own = column(self.setup.examples[document.example], "labels")
            ids, real = (
                column(self.setup.examples[document.example], "input_ids"),
                self.batch.ids[document.slots],
            )
            if (
                own is not None
                and ids is not None
                and len(own) == len(ids)
                and self.objective.shift
                and np.array_equal(ids[: len(real)], real)
            ):
                dropped[document.slots] = (own[: len(real)] == IGNORED) & self.scored[document.slots]
                dropped[document.row, document.begin] = False  # that one is the matter of `starts`
        self.check(
            "an example's own labels are kept",
            dropped,
            faults.OVERWRITTEN,
            "is a target, though its label was -100",
        )

    def some_target(self) -> None:
        ends = np.zeros_like(self.real)
        for number in set(self.batch.numbers) - set(self.batch.lost):
            own = [document for document in self.batch.documents if document.example == number]
            is_scrap = own[-1].end - own[0].begin == 1  # as packing may leave at the end
            if not is_scrap and all((self.targets[document.slots] == IGNORED).all() for document in own):
                ends[own[-1].row, own[-1].end - 1] = True
        self.check(
            "each example has a target", ends, faults.NO_TARGET, "is the last, and none up to it is a target"
        )


def probe_ends(setup: Setup, probes: list[LabelProbe]) -> None:
    """Examples that hold an end marker must teach it, at least once."""
    if not setup.ends:
        return probes[0].record.skip(
            "labels", "the end marker", "no eos_token_id is known. Give the tokenizer."
        )
    is_taught = any(np.isin(probe.targets, setup.ends).any() for probe in probes)
    pads = np.concatenate([setup.pads, *(probe.batch.ids[~probe.real] for probe in probes)])
    for probe in probes:
        ids, markers, cuts = probe.batch.ids, np.zeros_like(probe.real), np.zeros_like(probe.real)
        for number, row, begin, end in probe.batch.documents if not is_taught else ():
            own, found = (
                own_tokens(setup, number),
                np.flatnonzero(np.isin(ids[row, begin + 1 : end], setup.ends)),
            )
            markers[row, begin + 1 + found[-1:]] = True  # in a chat, the last is the assistant's
            cuts[row, end - 1] = (
                not len(found) and own is not None and (own[-1] in setup.ends or len(own) == setup.cut_at)
            )
        what, never = "an end marker is a target", "and no end marker in any batch is a target"
        if markers.any():
            probe.check(
                what,
                markers,
                faults.NO_END if np.isin(ids[markers], pads).any() else faults.END_LOST,
                f"ends its text, {never}",
            )
        else:
            probe.check(what, cuts, faults.END_LOST, f"is the last that is kept, {never}")
    return None


def probe_decoder(setup: Setup, batch: Batch, record: Record) -> None:
    """An encoder-decoder's labels are a sequence of their own."""
    labels = batch.targets(Objective("decoder"))
    is_pad = np.isin(labels, setup.pads)
    if set(setup.pads) & set(setup.ends):
        is_pad &= np.roll(is_pad, 1, 1)
    for row, number in enumerate(batch.numbers[: len(labels)]):
        own = column(setup.examples[number], "labels")
        if own is not None and not np.isin(own[-1:], setup.pads).any():
            is_pad[row, : len(own)] = False
    if not record.count("labels", "no pad is a target", batch, int(is_pad.sum())) and (
        place := first_of(is_pad)
    ):
        message = f"the label at [{place.row}, {place.position}] is a pad, and has a loss."
        record.find(
            faults.ON_PADS, batch, Place(place.row, None), message, [f"print(batch['labels'][{place.row}])"]
        )


def probe_decoder_inputs(setup: Setup, batch: Batch, record: Record) -> None:
    labels, given = batch.targets(Objective("decoder")), batch.inputs.get("decoder_input_ids")
    scored = labels != IGNORED
    copies = np.zeros_like(scored)
    after_pads = ~scored[:, :1] & scored & (scored.cumsum(1) == 1)
    if given is not None and given.shape == labels.shape:
        copies = scored & (to_numpy(given) == labels)
        copies &= copies.sum() > 0.7 * scored.sum()
        after_pads &= np.isin(to_numpy(given), setup.pads)
    for what, flags, fault, effect in (
        (
            "no target is the decoder's input",
            copies,
            faults.DECODER_NOT_SHIFTED,
            "is also the decoder's input there",
        ),
        ("no target follows a pad", after_pads, faults.DECODER_PADS, "is predicted from a pad"),
    ):
        if not record.count("labels", what, batch, int(flags.sum())) and (place := first_of(flags)):
            message = f"the label at [{place.row}, {place.position}] {effect}."
            lines = [f"print(batch['labels'][{place.row}], batch.get('decoder_input_ids'))"]
            record.find(fault, batch, Place(place.row, None), message, lines)


def probe_masking(probes: list[LabelProbe]) -> None:
    """A tenth of the targets usually stay as they are, so eight that all do are no chance."""
    hidden = sum(int((own.scored & (own.targets != own.batch.ids)).sum()) for own in probes)
    is_copying = not hidden and sum(int(own.scored.sum()) for own in probes) >= 8
    for own in probes:
        own.check(
            "some targets are masked",
            own.scored & is_copying,
            faults.NEVER_MASKED,
            "is its own target, like all the others",
        )


def probe_as_alone(
    setup: Setup, batches: Batches, every: list[Batch], objective: Objective, record: Record
) -> None:
    """An example must have the targets that its collator gives it alone. Other faults would show here too."""
    if record.findings or objective.kind not in ("next token", "tags"):
        return
    for batch in every:
        probe = LabelProbe(setup, batch, objective, record)
        differs = np.zeros_like(probe.real)
        for number in set(batch.numbers):
            if not batches.alone[number].documents:
                batches.laid_out(batches.alone[number], objective)
            alone = LabelProbe(setup, batches.alone[number], objective, record)
            own = [document for document in batch.documents if document.example == number]
            if batch.numbers.count(number) == 1 and len(own) == len(alone.batch.documents):
                for here, there in zip(own, alone.batch.documents, strict=True):
                    if np.array_equal(batch.ids[here.slots], alone.batch.ids[there.slots]):
                        differs[here.slots] = probe.scored[here.slots] != alone.scored[there.slots]
        probe.check(
            "an example has the targets that it has alone",
            differs,
            faults.NOT_AS_ALONE,
            "is a target in the batch or alone, but not in both",
        )


def probe(setup: Setup, batches: list[Batch], objective: Objective, record: Record) -> None:
    if lost := [number for batch in batches for number in batch.lost]:
        reason = f"the tokens of {len(lost)}, such as number {lost[0]}, are not found in their batches."
        record.skip("labels", "some examples", reason)
    batches = [batch for batch in batches if not batch.lost]
    for batch in batches if objective.kind == "decoder" else ():
        probe_decoder(setup, batch, record)
        probe_decoder_inputs(setup, batch, record)
    if objective.kind in ("pooled", "decoder") or not batches:
        return
    probes = [LabelProbe(setup, batch, objective, record) for batch in batches]
    # Labels that are out of line would show as every other fault too.
    if objective.kind == "next token" and not min(probe.alignment() for probe in probes):
        return
    for own in probes:
        own.pads()
        if objective.kind == "next token":
            own.starts()
            own.own_labels()
        if objective.kind != "masked":
            own.some_target()
    if objective.kind == "next token":
        probe_ends(setup, probes)
    if objective.kind == "masked":
        probe_masking(probes)
