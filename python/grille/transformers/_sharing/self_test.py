"""Runs a small batch through a model as it is and as a tree, and refuses the model unless they agree."""

import contextlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from transformers.pytorch_utils import Conv1D

from ..._arrays import Array
from ..._core import Error
from .._arguments import input_device
from .batch import Batch, default_positions
from .callers import Callers
from .forest import from_zero, one_tree
from .probing import NARROW, InFloat32, product_error, recording, undisturbed
from .traits import Traits, check_structure, describe, refuse, traits_of
from .tree_pass import TreePass

# Equal letters in a column are equal tokens, and a dot is a pad.
ROWS = [
    "aaaaaabbbbbbbbbb",
    "aaaaaacccccccccc",
    "aaaaaabbbbddd...",
    "aaaaa...........",
    "aaaaaabbbbbbbbbb",
    "...eeeeee.eeeeee",
]
# The largest error of a token's state, relative to its length. A leak or a wrong position gives far more.
TOLERANCE = 2e-4
NARROW_TOLERANCE = 0.05  # for kernels that take only 16 bits


@dataclass(frozen=True)
class Verdict:
    traits: Traits
    counts_pads: bool  # whether the model's own positions do
    computes_pads: bool  # whether a tree gives a pad what the batch does. In `eager` it may see all its row.


def probe_ids(backbone: Any) -> Array:
    config = backbone.config.get_text_config()
    special = [
        value
        for settings in (backbone.config, config)
        for name, value in vars(settings).items()
        if name.endswith(("_token_id", "_token_index")) and isinstance(value, int)
    ]
    words = np.setdiff1d(np.arange(min(config.vocab_size, 2000)), special)
    table = np.random.default_rng(0).choice(words, (128, len(ROWS[0])))
    return np.array([[table[ord(letter), column] for column, letter in enumerate(row)] for row in ROWS])


class Probe:
    def __init__(self, backbone: Any, precision: Any, tolerance: float) -> None:
        self.backbone, self.precision, self.tolerance = backbone, precision, tolerance
        self.ids, self.real = probe_ids(backbone), np.array([list(row) for row in ROWS]) != "."
        device = input_device(backbone, torch.empty(0))
        self.call = {
            "input_ids": torch.from_numpy(self.ids).to(device),
            "attention_mask": torch.from_numpy(self.real).long().to(device),
            "use_cache": False,
            "return_dict": True,
        }
        self.expected = self.states(self.call)

    def states(self, call: dict[str, Any]) -> torch.Tensor:
        with self.precision:
            return self.backbone.forward(**call)[0]

    def batch(self, counts_pads: bool) -> Batch:
        return Batch(self.ids, default_positions(self.real, counts_pads), self.real, ~self.real)

    def shared(self, batch: Batch) -> torch.Tensor:
        run = TreePass(one_tree(batch), Callers())
        return run.outputs(self.states(run.arguments(self.backbone, self.call)))

    def agrees(self, got: torch.Tensor, expected: torch.Tensor, where: Array) -> bool:
        got, expected = (x.cpu().double().reshape(where.size, -1)[where.ravel()] for x in (got, expected))
        return bool(((got - expected).norm(dim=1) <= self.tolerance * expected.norm(dim=1)).all())

    def first_to_differ(self, batch: Batch) -> Any:
        run = TreePass(one_tree(batch), Callers())
        with recording(self.backbone) as before:
            self.states(self.call)
        with recording(self.backbone) as after:
            self.states(run.arguments(self.backbone, self.call))
        for (layer, expected), (other, values) in zip(before, after, strict=False):
            got = run.padded(values)
            if layer is not other or got is None:
                continue
            if expected.shape == (1, *got.shape[1:]):  # one row of positions for all
                expected = expected.expand_as(got)
            if got.shape == expected.shape and not self.agrees(got, expected, self.real):
                return layer
        return self.backbone


def probe_of(backbone: Any, device: Any) -> Probe:
    tolerance = max(TOLERANCE, 30 * product_error(device))
    if not any(weight.dtype in NARROW for weight in backbone.parameters()):
        return Probe(backbone, contextlib.nullcontext(), tolerance)
    if not getattr(backbone.config, "quantization_config", None):
        with contextlib.suppress(RuntimeError, TypeError):
            return Probe(backbone, InFloat32(), tolerance)
    return Probe(backbone, contextlib.nullcontext(), NARROW_TOLERANCE)


def to_blame(backbone: Any, layer: Any) -> str:
    """A projection or a dropout treats tokens one by one, so the fault lies in the layer that feeds it."""
    if isinstance(layer, (torch.nn.Linear, torch.nn.Dropout, Conv1D)):
        layer = next(outer for outer in backbone.modules() if layer in outer.children())
    return describe(backbone, layer)


def first_to_leak(probe: Probe, batch: Batch) -> Any:
    """The first layer whose output on one path has a gradient to a token off it, or None.

    That gradient is exactly 0 in any precision, so this finds a leak however faint.
    """
    backbone, run, inputs = probe.backbone, TreePass(one_tree(batch), Callers()), []

    def track(_layer: Any, _arguments: Any, output: torch.Tensor) -> torch.Tensor:
        inputs.append(output.detach().requires_grad_())
        return inputs[-1].clone()

    def leaks(values: torch.Tensor) -> bool:
        if not values.requires_grad or (padded := run.padded(values)) is None:
            return False
        path = padded.reshape(*probe.real.shape, -1)[1]
        (gradient,) = torch.autograd.grad(
            path, inputs[0], torch.randn_like(path), retain_graph=True, materialize_grads=True
        )
        off_path = np.setdiff1d(np.arange(run.forest.ids.size), run.forest.slots[1])
        return bool(gradient[0, off_path].nan_to_num(0).any())

    with torch.enable_grad(), backbone.get_input_embeddings().register_forward_hook(track):
        with recording(backbone) as seen:
            states = backbone.forward(**run.arguments(backbone, probe.call))[0]
        if not inputs or not leaks(states):
            return None
        return next((layer for layer, values in seen if leaks(values)), backbone)


def examine(backbone: Any, device: Any) -> Verdict:
    probe, traits = probe_of(backbone, device), traits_of(backbone)
    if not probe.expected[torch.from_numpy(probe.real)].isfinite().all():
        refuse(backbone, "its hidden states are not finite, so it cannot be tested")
    for counts_pads in (True, False):
        batch = probe.batch(counts_pads)
        got = probe.shared(batch)
        if is_equal := probe.agrees(got, probe.expected, probe.real):
            break
    leaking = None
    # Some have no backward pass: FlexAttention on a CPU, quantised kernels, and weights from inference mode.
    with contextlib.suppress(RuntimeError):
        leaking = first_to_leak(probe, batch)
    if leaking is not None:
        refuse(backbone, f"tokens mix outside attention, in {to_blame(backbone, leaking)}")
    if not is_equal:
        refuse(
            backbone,
            f"{to_blame(backbone, probe.first_to_differ(probe.batch(True)))} gives another result on a tree. "
            "It mixes tokens outside attention, or takes their places from something other than position_ids",
        )
    if traits.widest < len(ROWS[0]):
        refuse(
            backbone, f"from {traits.limit}={traits.widest + 1} tokens on, its attention goes by their index"
        )
    computes_pads = probe.agrees(got, probe.expected, ~probe.real)
    if traits.relative_below:
        moved = probe.shared(from_zero(batch))
        if not probe.agrees(moved, probe.expected, probe.real | computes_pads):
            traits = replace(traits, relative_below=0)
    return Verdict(traits, counts_pads, computes_pads)


def self_test(backbone: Any) -> Verdict:
    check_structure(backbone)
    device = input_device(backbone, torch.empty(0))
    try:
        with undisturbed(backbone, device):
            return examine(backbone, device)
    except Exception as error:
        text = " ".join(str(error).split()).removesuffix(".")
        if isinstance(error, Error) and "cannot share prefixes" in text:
            raise
        is_own = text.startswith("share_prefixes: ")
        cause = f"its test on a few tokens raised {type(error).__name__}: {text}"
        refuse(backbone, text.removeprefix("share_prefixes: ") if is_own else cause)
