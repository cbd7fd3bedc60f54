"""A call of a module's `forward`, as a hook sees it."""

import inspect
from typing import Any

import torch


def by_name(module: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> dict[str, Any] | None:
    """None if some argument has no name, or two: `forward` itself will then say what is wrong."""
    names = positional_names(module)[: len(arguments)] if arguments else []
    if len(names) < len(arguments) or options.keys() & names:
        return None
    return dict(zip(names, arguments, strict=True)) | options


def cache_of(call: dict[str, Any]) -> Any:
    """Newer versions of transformers call it `cache`, and take both names."""
    return call.get("past_key_values") if call.get("cache") is None else call["cache"]


def positional_names(module: Any) -> list[str]:
    parameters = inspect.signature(type(module).forward).parameters.values()
    return [each.name for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD][1:]


def input_device(model: Any, given: torch.Tensor) -> Any:
    """Where the model will build its masks. With `device_map` that need not be where `given` lies."""
    try:
        device = next(model.get_input_embeddings().parameters()).device
    except (NotImplementedError, AttributeError, StopIteration):
        return given.device
    return given.device if device.type == "meta" else device


def has_hook(hooks: dict[int, Any], function: Any) -> bool:
    return any(hook is function for hook in hooks.values())
