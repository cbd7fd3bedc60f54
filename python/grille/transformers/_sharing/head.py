"""Runs the language head, and the loss's softmax, once for each shared token.

The model's own code gets padded hidden states and padded logits, so its scales, caps and losses stay as they
are. Each shortcut here is taken only if its input is, in value and in gradient, what the trees gave.
"""

import threading
import weakref
from dataclasses import dataclass
from typing import Any

import torch
from transformers.loss.loss_utils import ForCausalLMLoss

from ..._core import Error
from .spread import spread
from .tree_pass import TreePass

SELECTIONS = ("SliceBackward", "AliasBackward", "IndexBackward")


@dataclass
class Latest:
    """This thread's last shared pass, for as long as its padded hidden states live."""

    run: TreePass
    states: torch.Tensor  # [slots, width]
    padded: Any  # a weak reference
    node: Any  # that of the padded states in autograd's graph
    rows: torch.Tensor | None = None  # [batch, columns]: which row of the head's input each token reads
    head_input: torch.Tensor | None = None
    logits: torch.Tensor | None = None  # [rows, vocabulary]
    padded_logits: Any = None  # a weak reference
    version: int = 0  # of the padded logits, before the model could change them in place


THREAD = threading.local()


def is_projection(layer: Any) -> bool:
    """Any other head might mix tokens, so it gets the padded batch."""
    return isinstance(layer, torch.nn.Linear) or type(layer).__module__.startswith("peft.")


def remember(run: TreePass, states: torch.Tensor, padded: torch.Tensor) -> None:
    if run.callers.model is not None and states.ndim == 3:
        held: list[Latest] = []
        reference = weakref.ref(padded, lambda _: held.clear())
        held.append(Latest(run, states.flatten(0, 1), reference, padded.grad_fn))
        THREAD.held = held


def forget() -> None:
    THREAD.held = []


def latest() -> Latest | None:
    return next(iter(getattr(THREAD, "held", ())), None)


def only_selects(tensor: torch.Tensor, source: Any) -> bool:
    node = tensor.grad_fn
    while node is not source and node is not None and node.name().startswith(SELECTIONS):
        node = node.next_functions[0][0]
    return node is source and tensor.requires_grad == (source is not None)


@torch.compiler.disable
def before_head(_head: Any, arguments: tuple[Any, ...]) -> Any:
    last = latest()
    if last is None or len(arguments) != 1 or arguments[0].ndim != 3:
        return None
    given, kept = arguments[0], last.run.callers.logits_to_keep
    columns = kept.cpu() if isinstance(kept, torch.Tensor) else slice(-given.shape[1], None)
    slots = last.run.slots[:, columns]
    if given.shape[:2] != slots.shape or not (slots >= 0).any() or not only_selects(given, last.node):
        return None
    expected = spread(last.states.detach(), slots)
    if expected.dtype != given.dtype or not torch.equal(expected.to(given.device), given):
        return None
    used, rows = slots.unique(return_inverse=True)
    last.rows = rows - int(used[0] < 0)
    last.head_input = last.states[used[used >= 0].to(last.states.device)][None].to(given.device)
    return (last.head_input,)


@torch.compiler.disable
def after_head(_head: Any, _arguments: Any, output: Any) -> Any:
    last = latest()
    if last is None or last.head_input is None or last.rows is None:
        return None
    last.head_input, last.logits = None, output[0]
    padded = spread(last.logits, last.rows)
    last.padded_logits = weakref.ref(padded)
    last.version = 0 if padded.is_inference() else padded._version
    return padded


@torch.compiler.disable
def causal_loss(logits: Any, labels: Any, vocab_size: int, *more: Any, **options: Any) -> Any:
    """transformers' loss of a causal model."""
    last, ignored, targets = latest(), options.get("ignore_index", -100), options.get("shift_labels")
    if last is None or more:
        return ForCausalLMLoss(logits, labels, vocab_size, *more, **options)
    if targets is None:
        targets = torch.nn.functional.pad(labels, (0, 1), value=ignored)[..., 1:]
    targets = targets.cpu()
    scored = targets != ignored
    if scored.shape == last.run.slots.shape and (last.run.slots[scored] < 0).any():
        raise Error("share_prefixes: the labels score a pad that was not computed. Give pads the label -100.")
    if (
        last.logits is None
        or last.rows is None
        or last.padded_logits() is not logits
        or logits.is_inference()  # it has no version
        or logits._version != last.version
        or (*scored.shape, vocab_size) != logits.shape
        or targets.dtype != torch.int64
        or not scored.any()
        or ((targets[scored] < 0) | (targets[scored] >= vocab_size) | (last.rows[scored] < 0)).any()
    ):
        return ForCausalLMLoss(logits, labels, vocab_size, **options)
    used, rows = last.rows[scored].to(logits.device).unique(return_inverse=True)
    chosen = last.logits if len(used) == len(last.logits) else last.logits.index_select(0, used)
    total = -chosen.float().log_softmax(-1)[rows, targets[scored].to(logits.device)].sum()
    count = options.get("num_items_in_batch")
    count = len(rows) if count is None else count
    return total / (count.to(total.device) if isinstance(count, torch.Tensor) else count)
