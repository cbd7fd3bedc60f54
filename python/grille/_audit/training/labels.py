"""Whether the labels are the right targets. No model runs, so every batch is read."""

import numpy as np

from ..._arrays import Array
from ..report import Place
from .batches import IGNORED, Batch, Objective, column, own_tokens, shifted
from .record import Fault, Record
from .setups import Setup

ON_PADS = Fault(
    "labels",
    "The labels are a copy of the ids, or are padded with the pad token.",
    "Set the labels of pads to -100.",
)
FROM_A_PAD = Fault(
    "labels",
    "The pads are on the left, and the first token of an example keeps its label.",
    "Pad on the right, or set the label of each example's first token to -100.",
)
FROM_ANOTHER = Fault(
    "labels",
    "The first token of a packed document keeps its label.",
    "Set the label of each document's first token to -100.",
)
SHIFTED_TWICE = Fault(
    "labels",
    "The collator shifts the labels, and so does the model's loss.",
    "Give labels that line up with input_ids.",
)
NOT_SHIFTED = Fault(
    "labels",
    "Neither the collator nor the model's loss shifts the labels, so the model learns to copy its input.",
    "Score the output at t against the token at t + 1.",
)
OTHER_TOKENS = Fault(
    "labels",
    "The labels do not line up with the ids: they are padded on another side, or cut otherwise.",
    "Pad and cut the labels as the ids are.",
)
NO_END = Fault(
    "labels",
    "The pad token is the end marker, and labels are hidden by token. The model never learns to stop.",
    "Hide pads by the attention mask, or give the tokenizer a pad token of its own.",
)
END_LOST = Fault(
    "labels",
    "The end marker is cut off, or lies outside the part that has labels. The model never learns to stop.",
    "Raise the greatest length, or give the end marker its label: in a chat template, put it inside "
    "{% generation %}.",
)
OVERWRITTEN = Fault(
    "labels",
    "The collator makes labels of its own, and drops the example's.",
    "Use one that pads the examples' labels, such as DataCollatorForSeq2Seq.",
)
NO_TARGET = Fault(
    "labels",
    "Truncation cut off the answer, or a chat template's mask marks no token as the assistant's.",
    "Raise the greatest length or drop such examples, or put {% generation %} around the template's answers.",
)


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

    def check(self, what: str, faults: Array, fault: Fault, effect: str) -> bool:
        """Returns whether no slot has the fault."""
        if self.record.count("labels", what, self.batch, int(faults.sum())) or not (
            place := first_of(faults)
        ):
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
        fault, effect = OTHER_TOKENS, "a target that is not the next token"
        for offset, own, words in (
            (2, SHIFTED_TWICE, "the token after the next"),
            (0, NOT_SHIFTED, "itself"),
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
        self.check("no pad is a target", on_pads, ON_PADS, "is a pad, and has a loss")

    def starts(self) -> None:
        starts = np.zeros_like(self.real)
        for document in self.batch.documents:
            starts[document.row, document.begin] = True
        starts &= self.scored
        after_token = np.roll(self.real, 1, 1)
        self.check("no target follows a pad", starts & ~after_token, FROM_A_PAD, "is predicted from a pad")
        effect = "is predicted from the last token of another document"
        self.check("no target follows another document", starts & after_token, FROM_ANOTHER, effect)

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
            "an example's own labels are kept", dropped, OVERWRITTEN, "is a target, though its label was -100"
        )

    def some_target(self) -> None:
        ends = np.zeros_like(self.real)
        for number in set(self.batch.numbers) - set(self.batch.lost):
            own = [document for document in self.batch.documents if document.example == number]
            is_scrap = own[-1].end - own[0].begin == 1  # as packing may leave at the end
            if not is_scrap and all((self.targets[document.slots] == IGNORED).all() for document in own):
                ends[own[-1].row, own[-1].end - 1] = True
        self.check("each example has a target", ends, NO_TARGET, "is the last, and none up to it is a target")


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
            cuts[row, end - 1] = not len(found) and own is not None and own[-1] in setup.ends
        what, never = "an end marker is a target", "and no end marker in any batch is a target"
        if markers.any():
            probe.check(
                what,
                markers,
                NO_END if np.isin(ids[markers], pads).any() else END_LOST,
                f"ends its text, {never}",
            )
        else:
            probe.check(what, cuts, END_LOST, f"is the last that is kept, {never}")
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
        record.find(ON_PADS, batch, Place(place.row, None), message, [f"print(batch['labels'][{place.row}])"])


def probe(setup: Setup, batches: list[Batch], objective: Objective, record: Record) -> None:
    if lost := [number for batch in batches for number in batch.lost]:
        reason = f"the tokens of {len(lost)}, such as number {lost[0]}, are not found in their batches."
        record.skip("labels", "some examples", reason)
    batches = [batch for batch in batches if not batch.lost]
    for batch in batches if objective.kind == "decoder" else ():
        probe_decoder(setup, batch, record)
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
