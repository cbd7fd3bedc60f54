"""Whether each document has, in a batch, the outputs and the gradient that it has alone."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from ..._core import Error
from ..report import Place
from . import faults
from .batches import IGNORED, Batch, Document, Objective
from .record import Fault, Record
from .setups import Inputs, Setup

# They say how a batch is laid out, so a document alone goes without.
OF_THE_LAYOUT = (
    "attention_mask",
    "position_ids",
    "cu_seq",
    "max_length",
    "seq_idx",
    "document_ids",
    "shift_labels",
)


def logits_of(model: Any, call: Inputs) -> Any:
    result = model(**call)
    logits = result.get("logits") if isinstance(result, Mapping) else getattr(result, "logits", result)
    if isinstance(logits, (tuple, list)):
        logits = next((own for own in logits if torch.is_tensor(own) and own.ndim > 1), None)
    if isinstance(logits, torch.Tensor) and logits.ndim > 1:
        return logits.float()
    if "labels" in call:  # a fused loss gives none
        return logits_of(model, {name: own for name, own in call.items() if name != "labels"})
    raise Error("audit_training: the model returns no logits.")


def mean_loss(logits: Any, targets: Any) -> float:
    wanted = torch.as_tensor(targets, device=logits.device).flatten()
    return float(torch.nn.functional.cross_entropy(logits.flatten(0, -2), wanted))


class LossProbe:
    def __init__(self, setup: Setup, first: Batch, record: Record, tolerance: float | None) -> None:
        self.setup, self.record = setup, record
        dtypes = {weight.dtype for weight in setup.model.parameters() if weight.is_floating_point()}
        is_narrow = min(torch.finfo(dtype).bits for dtype in dtypes) < 32
        self.is_narrow = is_narrow or hasattr(setup.model, "_original_forward")  # under accelerate's autocast
        self.tolerance = tolerance
        self.crosses = False
        self.objective = self.find_objective(first)

    def limit(self, logits: Any, same_shapes: bool = False) -> float:
        share = 0.03 if self.is_narrow and not same_shapes else 3e-5
        scale = float(logits[logits.isfinite()].abs().max()) if self.tolerance is None else 0
        return share * scale if self.tolerance is None else self.tolerance

    def exact_limit(self, logits: Any) -> float:
        """Where only tokens change. That changes the shapes that experts get."""
        return self.limit(logits, same_shapes=not hasattr(self.setup.config, "num_experts_per_tok"))

    @torch.no_grad()
    def find_objective(self, batch: Batch) -> Objective:
        call, loss = self.setup.call_of(batch.inputs)
        logits = logits_of(self.setup.model, call)
        if getattr(self.setup.config, "is_encoder_decoder", False) and logits.ndim == 3:
            return Objective("decoder")
        if logits.ndim == 2:
            return Objective("pooled")
        if batch.labels.shape != batch.ids.shape:
            raise Error(
                f"audit_training: labels are {list(batch.labels.shape)}, but ids {list(batch.ids.shape)}."
            )
        name = type(self.setup.inner).__name__
        if "TokenClassification" in name or logits.shape[-1] <= batch.ids.max():
            return Objective("tags")
        if "MaskedLM" in name:
            return Objective("masked")
        # The model's own loss tells whether it shifts.
        both = [Objective("next token", shift) for shift in (1, 0)]
        gaps = [
            np.inf if loss is None else abs(mean_loss(logits, batch.targets(own)) - float(loss))
            for own in both
        ]
        return both[1] if gaps[1] < min(gaps[0], 0.02 if self.is_narrow else 1e-4) else both[0]

    def alone(self, call: Inputs, batch: Batch, document: Document) -> Inputs:
        own = {}
        for name, value in call.items():
            if name.startswith(OF_THE_LAYOUT):
                continue
            is_for_rows = torch.is_tensor(value) and value.ndim > 0 and len(value) == len(batch.ids)
            is_decoders = self.objective.kind in ("decoder", "pooled") and name.startswith(
                ("labels", "decoder_")
            )
            own[name] = value[document.row, None] if is_for_rows else value
            if is_for_rows and not is_decoders and value.shape[1:2] == batch.ids.shape[1:]:
                own[name] = own[name][:, document.begin : document.end].contiguous()
        return own

    def scored(self, batch: Batch, document: Document) -> tuple[Any, Any]:
        """A document's outputs that have a target in it: their slots in the batch, and alone."""
        if self.objective.kind == "pooled":
            return (document.row, None), (0, None)
        targets = batch.targets(self.objective)[document.row]
        if self.objective.kind == "decoder":
            slots = np.flatnonzero(targets != IGNORED)
            return (document.row, slots), (0, slots)
        end = document.end - (self.objective.kind == "next token")
        slots = np.flatnonzero(targets[document.begin : end] != IGNORED)
        return (document.row, slots + document.begin), (0, slots)

    def loss_of(self, logits: Any, batch: Batch, slots: Any) -> Any:
        """Summed. A pooled output may have any loss, so the squares stand in for it."""
        if self.objective.kind == "pooled":
            return logits.square().sum()
        wanted = torch.as_tensor(batch.targets(self.objective)[slots], device=logits.device)
        return torch.nn.functional.cross_entropy(logits, wanted, reduction="sum")

    def take_gradient(self) -> list[Any]:
        weights = [weight for weight in self.setup.model.parameters() if weight.requires_grad]
        gradient = [torch.zeros_like(weight) if weight.grad is None else weight.grad for weight in weights]
        self.setup.model.zero_grad()
        return gradient

    def probe(self, batch: Batch) -> None:
        documents = [own for own in batch.documents if np.size(self.scored(batch, own)[0][1])]
        if batch.lost or not documents:
            reason = "one of its examples is not found in it." if batch.lost else "it has no target."
            return self.record.skip("batch", "a batch's outputs", reason)
        call, loss = self.setup.call_of(batch.inputs)
        logits = logits_of(self.setup.model, call)
        outputs = [logits[self.scored(batch, own)[0]] for own in documents]
        total: Any = sum(
            self.loss_of(own, batch, self.scored(batch, document)[0])
            for own, document in zip(outputs, documents, strict=True)
        )
        learns = logits.requires_grad
        if learns:
            total.backward()
        together, passed = self.take_gradient(), True
        for document, output in zip(documents, outputs, strict=True):
            slots, own_slots = self.scored(batch, document)
            expected = logits_of(self.setup.model, self.alone(call, batch, document))[own_slots]
            if learns:
                self.loss_of(expected, batch, slots).backward()
            passed &= self.compare(call, batch, document, output.detach(), expected.detach())
        apart = self.take_gradient()
        if passed and learns:
            self.compare_gradients(batch, together, apart)
        elif passed:
            self.record.skip("batch", "gradients", "no weight requires one.")
        if passed and self.objective.kind == "next token":
            self.probe_future(call, batch, documents[0], logits.detach())
        self.compare_means(batch, documents[0], logits.detach(), loss)
        return None

    @torch.no_grad()
    def probe_future(self, call: Inputs, batch: Batch, document: Document, logits: Any) -> None:
        """A leak that a document has alone too shows in no comparison with it."""
        row, slots = self.scored(batch, document)[0]
        slot, ids = int(slots[0]), call["input_ids"].clone()
        known = np.setdiff1d(batch.ids[batch.is_real()], [batch.ids[row, slot + 1], *self.setup.pads])
        if not len(known):
            return
        ids[row, slot + 1] = other = int(known[len(known) // 2])
        size = float(
            gaps(logits_of(self.setup.model, call | {"input_ids": ids})[row, slot], logits[row, slot])
        )
        if self.record.count("future", "a target changed", batch, size, self.exact_limit(logits[row, slot])):
            return
        lines = [
            "model.eval()  # for no dropout",
            f"before = model(**batch).logits[{row}, {slot}]",
            f"batch['input_ids'][{row}, {slot + 1}] = {other}",
            f"print((model(**batch).logits[{row}, {slot}] - before).abs().max())",
        ]
        token = self.setup.name_of(batch.ids[row, slot + 1])
        message = f"the output at [{row}, {slot}] moves by {size:.2g} when its target, {token}, is changed."
        self.record.find(faults.SEES_TARGET, batch, Place(row, slot), message, lines, size)

    @torch.no_grad()
    def moved_by(self, call: Inputs, batch: Batch, document: Document, changed: Any, output: Any) -> float:
        """How far the document's outputs move when other tokens change."""
        ids = call["input_ids"].clone()
        known = np.unique(batch.ids[batch.is_real()])
        ids[changed] = ids.new_tensor(known[(np.searchsorted(known, batch.ids[changed]) + 1) % len(known)])
        return float(
            gaps(
                logits_of(self.setup.model, call | {"input_ids": ids})[self.scored(batch, document)[0]],
                output,
            ).max()
        )

    def compare(self, call: Inputs, batch: Batch, document: Document, output: Any, expected: Any) -> bool:
        each = gaps(output, expected)
        passed = self.record.count(
            "batch", "outputs against each document alone", batch, float(each.max()), self.limit(expected)
        )
        real = batch.is_real()
        neighbours, pads = np.zeros_like(real), np.zeros_like(real)
        neighbours[document.row], pads[document.row] = real[document.row], ~real[document.row]
        neighbours[document.slots] = False
        # 16 bits may hide a leak from that comparison, but not from one that keeps the shapes.
        is_last = document == max(batch.documents, key=lambda own: own.begin)
        exact = self.exact_limit(expected)
        crosses = False
        if neighbours.any() and (is_last or not passed) and not self.crosses:
            moved = self.moved_by(call, batch, document, neighbours, output)
            crosses = self.crosses = not self.record.count(
                "packing", "other documents changed", batch, moved, exact
            )
        if passed and not crosses:
            return True
        if of_mask := faults.fault_of_mask(call, batch, document, self.objective):
            fault = of_mask
        elif neighbours.any() and self.crosses:
            fault = faults.fault_of_crossing(call, self.setup.config)
        elif pads.any() and self.moved_by(call, batch, document, pads, output) > exact:
            is_pooled = self.objective.kind == "pooled" and "attention_mask" in call
            fault = faults.POOLING if is_pooled else faults.PADS_READ
        elif neighbours[document.row, : document.begin].any():
            fault = faults.RUNNING_ON
        else:
            fault = faults.PADS_COUNTED if pads.any() else faults.OTHER_CALL
        self.report(fault, call, batch, document, each)
        return False

    def report(self, fault: Fault, call: Inputs, batch: Batch, document: Document, each: Any) -> None:
        (row, slots), (_, own_slots) = self.scored(batch, document)
        worst, size = int(each.argmax()), float(each.max())
        place = Place(row, None if slots is None else int(slots[worst]))
        at, own_at = ("", "") if slots is None else (f", {place.position}", f", {own_slots[worst]}")
        what = f"the output at [{row}{at}]"
        if place.position is not None and self.objective.kind != "decoder":
            what += f", for {self.setup.name_of(batch.ids[row, place.position])},"
        flags = "".join(f", {name}={own!r}" for name, own in call.items() if name not in batch.inputs)
        cut = f"[{row}:{row + 1}, {document.begin}:{document.end}]"
        alone = [f"{name}=batch[{name!r}]{cut}" for name in ("input_ids", "token_type_ids") if name in call]
        alone += [f"labels=batch['labels'][{row}:{row + 1}]"] if self.objective.kind == "decoder" else []
        lines = [
            "model.eval()  # for no dropout",
            f"together = model(**batch{flags}).logits[{row}{at}]",
            f"alone = model({', '.join(alone)}).logits[0{own_at}]",
            "print((together - alone).abs().max())",
        ]
        if self.objective.kind == "decoder":
            place = Place(row, None)
        self.record.find(
            fault, batch, place, f"{what} differs by {size:.2g} from that of its document alone.", lines, size
        )

    def compare_gradients(self, batch: Batch, together: list[Any], apart: list[Any]) -> None:
        def norm(parts: Any) -> float:
            return float(sum(float(part.double().square().sum()) for part in parts) ** 0.5)

        gap = norm(one - other for one, other in zip(together, apart, strict=True)) / (norm(apart) or 1)
        gap = gap if np.isfinite(gap) else np.inf
        limit = max(0.2 if self.is_narrow else 1e-3, self.tolerance or 0)
        if not self.record.count("batch", "the gradient against each document's alone", batch, gap, limit):
            message = f"the batch's gradient is off by {gap:.2g} of its norm from the documents' alone."
            lines = [
                "model(**batch).loss.backward()",
                "print([weight.grad.norm() for weight in model.parameters() if weight.grad is not None])",
            ]
            self.record.find(faults.GRADIENT, batch, Place(0, None), message, lines, gap)

    @torch.no_grad()
    def compare_means(self, batch: Batch, document: Document, logits: Any, loss: Any) -> None:
        """A loss that is the mean over the targets for one example must be that for a batch too."""
        if self.objective.kind == "pooled" or loss is None:
            return
        expected = mean_loss(logits, batch.targets(self.objective))
        limit, gap = (0.02 if self.is_narrow else 1e-5) * max(expected, 1), abs(float(loss) - expected)
        if gap > limit:
            single = Batch([document.example], self.alone(batch.inputs, batch, document))
            ones = torch.ones_like(single.inputs["input_ids"])  # TRL counts tokens by one of these
            plain = {"attention_mask": ones, "position_ids": ones.cumsum(1) - 1}
            single.inputs |= {name: plain[name] for name in plain if name in batch.inputs}
            own_call, own_loss = self.setup.call_of(single.inputs)
            own = mean_loss(logits_of(self.setup.model, own_call), single.targets(self.objective))
            if not abs(float(own_loss) - own) <= limit:
                return self.record.skip(
                    "labels", "the loss itself", "it is not the targets' cross-entropy alone."
                )
        if not self.record.count("labels", "the loss is the mean over the targets", batch, gap, limit):
            message = f"the batch's loss is {float(loss):.7g}, but its targets' mean is {expected:.7g}."
            self.record.find(
                faults.MEAN, batch, Place(0, None), message, [f"print({self.setup.loss_source})"], gap
            )
        return None


def gaps(one: Any, other: Any) -> Any:
    """For each output, the largest difference. Equal infinities are none, and NaN is an infinite one."""
    return torch.where(one == other, 0, (one - other).abs()).nan_to_num(np.inf, np.inf).amax(-1).flatten()
