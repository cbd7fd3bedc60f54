"""Experiments that find mask faults in a model. The probes are the engine's; this package adapts models."""

import operator
import sys
from collections.abc import Callable, Sequence
from typing import Any, Literal

from .. import _engine
from .._core import Error
from ..engine._model import Model, engine_mask, strings
from ..masks._mask import as_masks
from .adapter import Adapter
from .function import FunctionAdapter
from .inputs import Setting
from .report import AuditFinding, AuditReport

__all__ = ["AuditFinding", "AuditReport", "audit", "audit_training"]


def is_transformers_model(model: Any) -> bool:
    inner = model.get_base_model() if hasattr(model, "get_base_model") else model
    return "transformers" in sys.modules and any(c.__name__ == "PreTrainedModel" for c in type(inner).__mro__)


def refuse(kind: str, **arguments: Any) -> None:
    for name, value in arguments.items():
        if value is not None:
            raise Error(f"audit: {name} does not apply to {kind}.")


def audit(
    model: Any,
    *,
    mask: Any = None,
    vocab_size: int | None = None,
    layers: int | None = None,
    max_length: int | None = None,
    pad_token: int | None = None,
    decode: Callable[[Any, Any], tuple[Any, Any]] | None = None,
    arrays: Literal["torch", "numpy"] | None = None,
    device: Any = None,
    checks: Sequence[str] | None = None,
    modes: Sequence[str] | None = None,
    calls: Sequence[str] | None = None,
    lengths: Sequence[int] | None = None,
    pad_side: Literal["left", "right"] | None = None,
    thorough: bool = False,
    tolerance: float | None = None,
    seed: int = 0,
    progress: bool = False,
) -> AuditReport:
    """Runs experiments on a model, and reports what sees what it should not.

    It looks for leaks from the future, pads, other documents and other rows, for a cache or a `generate` that
    differs from a full pass, for tokens that it should see and does not, and for NaN. The model is left as it
    was.

    Args:
        model: a transformers model, a `grille.Model`, or a function or module from token ids [batch, length]
            to outputs [batch, length, ...]. A function is also probed with pads if it takes
            `attention_mask`, and with packed documents if it takes `document_ids`.
        mask: what each layer may see. By default `causal`.
        vocab_size: needed for a function or a module.
        layers: how often the mask applies.
        max_length: the longest input that it takes. By default that is found by trial.
        pad_token: the pad of a function that takes no `attention_mask`.
        decode: `decode(ids, cache) -> (outputs, cache)`, to probe a function's cache. It gets pads too if
            it takes `attention_mask`.
        arrays: whether a function gets tensors or NumPy arrays.
        device: where those tensors lie.
        checks: probe only these, such as `future`.
        modes: likewise, such as `sdpa`.
        calls: likewise, such as `mask+positions`.
        lengths: by default 19, 128 and 523.
        pad_side: for a model that is only ever padded on one side.
        thorough: probe many more cuts and lengths.
        tolerance: the largest difference that is no fault. By default it follows the measured noise.
        seed: of the tokens and the dropout.
        progress: show it on standard error.
    """
    chosen: dict[str, Any] = {"checks": checks, "modes": modes, "calls": calls, "lengths": lengths}
    for name, values in chosen.items():
        if isinstance(values, int):
            raise TypeError(f"{name} must be a list, not one number.")
        if values is not None and len(values) == 0:
            raise Error(f"audit: {name} is empty. Leave it out to probe all.")
    sizes = [operator.index(length) for length in ([] if lengths is None else lengths)]
    checks, modes, calls = (strings(name, chosen[name] or []) for name in ("checks", "modes", "calls"))
    seed = operator.index(seed) % 2**64
    options = _engine.AuditOptions(
        checks, modes, calls, sizes, pad_side or "", bool(thorough), tolerance, seed
    )
    facts = {"vocab_size": vocab_size, "layers": layers, "max_length": max_length, "pad_token": pad_token}
    for_functions = {"decode": decode, "arrays": arrays, "device": device}
    if isinstance(model, Model):
        refuse("a grille.Model", **facts, **for_functions)
        found = _engine.audit_model(
            model._model, model._source, engine_mask(mask), options, progress, model._threads
        )
        return AuditReport(found)
    if not callable(model):
        raise TypeError(f"audit: expected a model or a function, not {type(model).__name__}.")

    masks = None if mask is None else as_masks(mask)
    for each in masks or []:
        each._check_axes(None, None)
    setting = Setting(masks, vocab_size, layers, max_length, pad_token, sizes, modes, checks, calls, thorough)
    adapter: Adapter
    if is_transformers_model(model):
        from .pretrained import WholeAdapter

        refuse("a transformers model", **for_functions)
        adapter = WholeAdapter(model, setting)
    else:
        adapter = FunctionAdapter(model, setting, decode, arrays, device)
    with adapter.preserving_state():
        adapter.dry_run()
        try:
            report = AuditReport(_engine.audit(adapter, options, progress))
        except Error:
            adapter.check_complete()
            raise
        adapter.check_complete()
        return report


def audit_training(
    model: Any,
    examples: Any = None,
    collate: Callable[[list[Any]], Any] | None = None,
    tokenizer: Any = None,
    *,
    batch_size: int | None = None,
    tolerance: float | None = None,
) -> AuditReport:
    """Checks that the loss and the gradient of a batch are those of its examples alone, and that its labels
    are the right targets.

    The model is left as it was.

    Args:
        model: it is called as `model(**batch)`. Or a transformers or TRL trainer, which has all the rest.
        examples: the training set, as the collator takes it. The first 256 are read.
        collate: maps a list of examples to the model's keyword arguments, `labels` included.
        tokenizer: spells tokens in the report, if the collator has none.
        batch_size: by default 4, or the trainer's.
        tolerance: the largest difference in the logits that is no fault.
    """
    from .training import run, setups

    if batch_size is not None and operator.index(batch_size) < 1:
        raise Error(f"audit_training: batch_size must be at least 1, not {batch_size}.")
    if tolerance is not None and not 0 <= tolerance < float("inf"):
        raise Error(f"audit_training: the tolerance must be 0 or more, not {tolerance}.")
    if hasattr(model, "get_train_dataloader"):
        refuse("a trainer", examples=examples, collate=collate, batch_size=batch_size)
        return run(setups.TrainerSetup(model, tokenizer), tolerance)
    if examples is None or collate is None:
        raise TypeError("audit_training: give a trainer, or a model, its examples and their collator.")
    return run(setups.Setup(model, examples, collate, tokenizer, batch_size or 4), tolerance)
