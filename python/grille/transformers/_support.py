"""Says so when a model is asked for the back end and cannot use it.

transformers accepts any registered name for any model, and has no hook for this. So three of
PreTrainedModel's methods are wrapped, in a way that changes nothing for another back end.
"""

import functools
import inspect
import sys
import traceback
import warnings
from collections.abc import Callable
from typing import Any, NoReturn

import torch
from transformers import AttentionInterface, PreTrainedModel

from .._core import Error


def names_interface(function: Any, seen: set[Any]) -> bool:
    """Whether it names an AttentionInterface, itself or through a function of its own file."""
    function = inspect.unwrap(function) if inspect.isfunction(function) else None
    if not inspect.isfunction(function) or function in seen:
        return False
    seen.add(function)
    named = [function.__globals__.get(name) for name in function.__code__.co_names]
    helpers = [
        value for value in named if inspect.isfunction(value) and value.__module__ == function.__module__
    ]
    return (
        "ALL_ATTENTION_FUNCTIONS" in function.__code__.co_names
        or any(isinstance(value, AttentionInterface) for value in named)
        or any(names_interface(helper, seen) for helper in helpers)
    )


def uses_interface(layer: Any) -> bool:
    own = [base for base in type(layer).__mro__ if base not in PreTrainedModel.__mro__]
    return any(names_interface(method, set()) for base in own for method in vars(base).values())


def has_interface(model: Any) -> bool:
    return any(map(uses_interface, {type(layer): layer for layer in model.modules()}.values()))


def back_end_of(module: Any) -> Any:
    """A layer without a config is given the benefit of the doubt."""
    return getattr(getattr(module, "config", None), "_attn_implementation", "grille")


def calls_back_end(model: Any) -> bool:
    return any(back_end_of(layer) == "grille" and uses_interface(layer) for layer in model.modules())


def warn_if_unused(model: Any) -> None:
    """Of the outermost model only: a part of it, such as a convolutional tower, need have no attention."""
    frames = [frame for frame, _ in traceback.walk_stack(sys._getframe())]
    makers = [frame.f_locals.get("self") if frame.f_code.co_name == "__init__" else None for frame in frames]
    is_part = any(isinstance(maker, PreTrainedModel) and maker is not model for maker in makers)
    if is_part or calls_back_end(model):
        return
    if has_interface(model):
        cause = 'Its layers keep the back end that they were made with. Load it with "grille".'
    else:
        cause = "None of its layers uses transformers' attention interface, so it runs its own code."
    inside = [
        frame.f_globals.get("__name__", "").startswith(("transformers.", "grille.")) for frame in frames
    ]
    level = [*inside, False].index(False) + 1
    warnings.warn(f"{type(model).__name__} never calls the grille back end. {cause}", stacklevel=level)


def refuse(name: str, *_: Any, **__: Any) -> NoReturn:
    raise Error(
        f'attn_implementation="grille" is not possible: {name} has attention classes of its own, and does '
        'not use transformers\' attention interface. Pass "eager".'
    )


def patch_class_tables(model: Any) -> None:
    """Older models, such as Falcon, look their attention class up in a dictionary by the back end's name."""
    for base in type(model).__mro__:
        for table in getattr(sys.modules.get(base.__module__), "__dict__", {}).values():
            layer = table.get("eager") if type(table) is dict else None
            if isinstance(layer, type) and issubclass(layer, torch.nn.Module):
                table.setdefault("grille", functools.partial(refuse, layer.__module__.split("modeling_")[-1]))


def watch_models(adopt: Callable[[Any], None]) -> None:
    """`adopt` is called with each model, and each model within one, that is given the back end."""
    choose, finish, switch = (
        PreTrainedModel.get_correct_attn_implementation,
        PreTrainedModel.post_init,
        PreTrainedModel.set_attn_implementation,
    )

    @functools.wraps(choose)
    def get_correct_attn_implementation(self: Any, *arguments: Any, **options: Any) -> Any:
        name = choose(self, *arguments, **options)
        if name == "grille":
            patch_class_tables(self)
        return name

    @functools.wraps(finish)
    def post_init(self: Any) -> None:
        finish(self)
        if back_end_of(self) == "grille":
            adopt(self)
            warn_if_unused(self)

    @functools.wraps(switch)
    def set_attn_implementation(self: Any, attn_implementation: Any, *arguments: Any, **options: Any) -> None:
        switch(self, attn_implementation, *arguments, **options)
        names = (
            attn_implementation.values() if isinstance(attn_implementation, dict) else [attn_implementation]
        )
        if "grille" in names:
            for part in self.modules():
                if isinstance(part, PreTrainedModel):
                    adopt(part)
            warn_if_unused(self)

    for method in (get_correct_attn_implementation, post_init, set_attn_implementation):
        setattr(PreTrainedModel, method.__name__, method)
