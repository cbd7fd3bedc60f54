"""Runs a small batch through a model as it is and as a tree, and refuses the model unless they agree."""

import contextlib
import math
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
from .probing import (
    NARROW,
    InFloat32,
    keeping_weights_narrow,
    product_error,
    recording,
    undisturbed,
    with_open_gates,
)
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
    pad_position: int | None  # how the model makes its own positions: see `default_positions`
    computes_pads: bool  # whether a tree gives a pad that follows a token what the batch gives it
    computes_blind_pads: bool  # and one that sees no token. In `eager`, that sees its whole row instead.

    def computes(self, batch: Batch) -> bool:
        """Whether a tree is right at all the pads that are read."""
        may_be_blind = (batch.real.cumsum(1) == 0) | (batch.real.shape[1] > self.traits.reach)
        is_right = self.computes_pads & (self.computes_blind_pads | ~may_be_blind)
        return bool(is_right[batch.read].all())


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

    def outputs(self, call: dict[str, Any]) -> Any:
        with self.precision:
            return self.backbone.forward(**call)

    def states(self, call: dict[str, Any]) -> torch.Tensor:
        return self.outputs(call)[0]

    def batch(self, pad_position: int | None = None) -> Batch:
        return Batch(self.ids, default_positions(self.real, pad_position), self.real, ~self.real)

    def shared(self, batch: Batch) -> torch.Tensor:
        run = TreePass(one_tree(batch), Callers())
        outputs = self.outputs(run.arguments(self.backbone, self.call))
        if not run.has_masks:
            culprit = to_blame(self.backbone, self.first_to_differ(batch))
            refuse(self.backbone, f"tokens mix in {culprit}, which takes no mask from transformers")
        return run.outputs(outputs)[0]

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
            if expected.numel() * len(ROWS) == got.numel():  # one row of positions for all
                expected = expected.flatten().repeat(len(ROWS)).view(got.shape)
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

    Rounding cannot move that gradient from 0, so this finds a leak however faint.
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
        with recording(backbone) as seen, keeping_weights_narrow():
            states = probe.states(run.arguments(backbone, probe.call))
        if not inputs or not leaks(states):
            return None
        return next((layer for layer, values in seen if leaks(values)), backbone)


def matching_positions(probe: Probe) -> tuple[int | None, torch.Tensor] | None:
    """The model's own rule for positions, as `default_positions` takes it, and the states that it gives."""
    # OPT puts its pads at -1, which only an embedding with an offset can look up.
    tables = [layer for layer in probe.backbone.modules() if isinstance(layer, torch.nn.Embedding)]
    for pad_position in (None, -1 if any(getattr(table, "offset", 0) for table in tables) else 0):
        got = probe.shared(probe.batch(pad_position))
        if probe.agrees(got, probe.expected, probe.real):
            return pad_position, got
    return None


def check_without_pads(probe: Probe) -> None:
    """transformers then makes no mask for some back ends, and a layer's own flag decides what it sees."""
    is_full = probe.real.all(1)
    call = probe.call | {"input_ids": probe.call["input_ids"][is_full], "attention_mask": None}
    if not probe.agrees(probe.states(call), probe.expected[is_full], probe.real[is_full]):
        refuse(probe.backbone, "it gives a row another result without an attention mask than with one")


def examine(backbone: Any, device: Any) -> Verdict:
    probe, traits = probe_of(backbone, device), traits_of(backbone)
    if not probe.expected[probe.real].isfinite().all():
        refuse(backbone, "its hidden states are not finite, so it cannot be tested")
    if traits.widest < one_tree(probe.batch()).ids.size:
        refuse(
            backbone, f"its attention changes in rows of {traits.limit}={traits.widest + 1} tokens or more"
        )
    match, leaking = matching_positions(probe), None
    # Some have no backward pass: FlexAttention on a CPU, quantised kernels, and weights from inference mode.
    with contextlib.suppress(RuntimeError), with_open_gates(backbone):
        leaking = first_to_leak(probe, probe.batch())
    if leaking is not None:
        refuse(backbone, f"tokens mix outside attention, in {to_blame(backbone, leaking)}")
    if match is None:
        refuse(
            backbone,
            f"{to_blame(backbone, probe.first_to_differ(probe.batch()))} gives another result on a tree. "
            "It mixes tokens outside attention, or numbers them in a way of its own",
        )
    check_without_pads(probe)
    pad_position, got = match
    # A short window leaves the last pads of a row blind.
    follows_token = ~probe.real & np.roll(probe.real, 1, 1) & (probe.real.cumsum(1) > 0)
    computes_all = probe.agrees(got, probe.expected, ~probe.real)
    if traits.relative_below:
        # A query's scale may grow so slowly with its position that only a long move shows it.
        moved = from_zero(probe.batch(pad_position))
        longest = min(
            traits.relative_below, getattr(backbone.config, "max_position_embeddings", 0) or math.inf
        )
        moved = replace(moved, positions=moved.positions + int(np.clip(longest - len(ROWS[0]) - 1, 0, 256)))
        if not probe.agrees(probe.shared(moved), probe.expected, probe.real | computes_all):
            traits = replace(traits, relative_below=0)
    return Verdict(traits, pad_position, probe.agrees(got, probe.expected, follows_token), computes_all)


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
