"""`share_prefixes`: hooks that turn a padded batch into trees, and the trees' outputs back into a batch."""

import copy
import warnings
from dataclasses import dataclass, field
from typing import Any, TypeVar

import torch
from transformers.loss.loss_utils import LOSS_MAPPING, ForCausalLMLoss

from ..._arrays import is_exporting, is_forward_mode, is_tracing
from ..._core import Error
from .._arguments import by_name
from .._notes import note_on
from . import head
from .account import Savings
from .batch import CannotShare, batch_of, check_options
from .callers import callers_of
from .forest import cheapest_forest
from .self_test import Verdict, self_test
from .traits import backbone_of, unwrapped
from .tree_pass import TreePass

__all__ = ["Savings", "savings", "share_prefixes"]

Model = TypeVar("Model")
BREAK = "share_prefixes reads the token ids, which no graph can hold. Compile without fullgraph=True."


@dataclass
class Sharing:
    """Kept on the backbone. The hooks hold nothing, so a copy of the model shares on its own account."""

    verdicts: dict[tuple[str, int], Verdict] = field(default_factory=dict)  # by back end and number of layers
    savings: Savings = field(default_factory=Savings)

    def verdict(self, backbone: Any) -> Verdict:
        key = backbone.config._attn_implementation, sum(1 for _ in backbone.modules())
        if key not in self.verdicts:
            self.verdicts[key] = self_test(backbone)
        return self.verdicts[key]


def shared_call(backbone: Any, call: dict[str, Any], sharing: Sharing) -> dict[str, Any]:
    check_options(backbone, call)
    if is_tracing() or is_forward_mode() or torch._C._functorch.get_interpreter_stack():
        raise CannotShare("a tracer, or a transform of torch.func")
    if sharing.savings.calls and getattr(call.get("input_ids"), "shape", ())[1:] == (1,):
        warnings.warn(
            "share_prefixes: this call has one token and no cache. A decoding loop must pass use_cache=True.",
            stacklevel=2,
        )
    verdict, callers = sharing.verdict(backbone), callers_of(backbone)
    batch = batch_of(backbone, call, callers, verdict.pad_position)
    if not verdict.computes(batch):
        raise CannotShare("a loss or a classifier reads a pad that may see its whole row")
    if batch.ids.shape[1] > verdict.traits.widest:
        raise CannotShare(f"rows of {verdict.traits.limit} tokens or more")
    # Without pads, SDPA is given no mask, and skips the later half of the pairs.
    dense_shares = {"sdpa": 0.5 if batch.real.all() else 1.0, "eager": 1.0}
    forest = cheapest_forest(batch, verdict.traits, dense_shares.get(backbone.config._attn_implementation))
    account = sharing.savings
    account.calls += 1
    account.tokens_before += batch.ids.size
    account.pads += int((~batch.real).sum())
    account.tokens_after += (forest or batch).ids.size
    if forest is None:
        return call | {"use_cache": False}
    return TreePass(forest, callers).arguments(backbone, call)


@torch.compiler.disable(reason=BREAK)
def to_trees(backbone: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    head.forget()
    sharing, call = backbone._grille_sharing, by_name(backbone, arguments, options)
    try:
        return None if call is None else ((), shared_call(backbone, call, sharing))
    except CannotShare as reason:
        sharing.savings.passed[str(reason)] += 1
        return None


@torch.compiler.disable(reason=BREAK)
def to_batch(options: dict[str, Any], output: Any) -> Any:
    run = note_on(options.get("attention_mask"))
    if not isinstance(run, TreePass):
        return None
    states, padded = output[0], run.outputs(output)
    head.remember(run, states, padded[0])
    return padded


def before_backbone(backbone: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    return None if is_exporting() else to_trees(backbone, arguments, options)


def after_backbone(_backbone: Any, _arguments: Any, options: dict[str, Any], output: Any) -> Any:
    return None if is_exporting() else to_batch(options, output)


def attach(model: Any, backbone: Any) -> None:
    """The outputs are restored before any hook of the user's sees them."""
    sharing = getattr(backbone, "_grille_sharing", None) or Sharing()
    sharing.verdicts.clear()
    if not any(weight.is_meta for weight in backbone.parameters()):
        sharing.verdict(backbone)
    if not hasattr(backbone, "_grille_sharing"):
        backbone._grille_sharing = sharing
        backbone.register_forward_pre_hook(before_backbone, with_kwargs=True)
        backbone.register_forward_hook(after_backbone, with_kwargs=True, prepend=True)
    output_layer: Any = None if model is backbone else model.get_output_embeddings()
    if head.is_projection(output_layer):
        remove_hooks(output_layer)
        output_layer.register_forward_pre_hook(head.before_head)
        output_layer.register_forward_hook(head.after_head, prepend=True)
        is_standard = LOSS_MAPPING.get(getattr(model, "loss_type", None), ForCausalLMLoss) is ForCausalLMLoss
        if is_standard and not hasattr(model, "_loss_function"):
            model.loss_function = head.causal_loss


def remove_hooks(layer: Any) -> None:
    """By their functions, since handles would not follow a copy of the model."""
    own = (before_backbone, after_backbone, head.before_head, head.after_head)
    for hooks, with_kwargs in (
        (layer._forward_pre_hooks, layer._forward_pre_hooks_with_kwargs),
        (layer._forward_hooks, layer._forward_hooks_with_kwargs),
    ):
        for number in [number for number, hook in hooks.items() if hook in own]:
            del hooks[number]
            with_kwargs.pop(number, None)


def detach(model: Any) -> None:
    for layer in model.modules():
        remove_hooks(layer)
        vars(layer).pop("_grille_sharing", None)
        if vars(layer).get("_loss_function") is head.causal_loss:
            del layer._loss_function


def share_prefixes(model: Model, on: bool = True) -> Model:
    """Makes a causal transformers model run each prefix that the rows of a batch have in common only once.

    It takes the same padded batches, and gives the same outputs and gradients at every real token. A call
    with `past_key_values` or `use_cache=True` passes through; a call that shares returns no cache. The model
    is tested here, and `grille.Error` says why one cannot share. `on=False` undoes it. Returns `model`.
    """
    if not isinstance(on, bool):
        raise TypeError(f"share_prefixes: on must be True or False, not {type(on).__name__}.")
    inner = unwrapped(model)
    if on:
        attach(inner, backbone_of(inner))
    else:
        detach(inner)
    return model


def savings(model: Any, *, reset: bool = False) -> Savings:
    """The tokens that `share_prefixes` has saved this model so far. With `reset` the count starts again."""
    sharing = getattr(backbone_of(unwrapped(model)), "_grille_sharing", None)
    if sharing is None:
        raise Error("savings: the model does not share prefixes. Call share_prefixes(model) first.")
    result: Savings = copy.deepcopy(sharing.savings)
    if reset:
        sharing.savings = Savings()
    return result
