"""Tells a model's exceptions from the audit's own. Only the former may leave an experiment out."""

import os
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from .._core import Error


class RefusalError(Exception):
    """The model gave something that cannot be compared."""


def on_model(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    """What this call raises is the model's, unless it comes from one of the audit's hooks."""
    return function(*arguments, **keywords)


def cause_of(error: Exception) -> str:
    lines = str(error).strip().splitlines()
    if isinstance(error, RefusalError):
        return f"{error}."
    return f"{type(error).__name__}: {lines[0][:200].rstrip('.')}." if lines else f"{type(error).__name__}."


def check_is_models(error: Exception) -> None:
    codes = [frame.f_code for frame, _ in traceback.walk_tb(error.__traceback__)]
    own = [code for code in codes if code.co_filename.startswith(os.path.dirname(__file__) + os.sep)]
    if not isinstance(error, RefusalError) and own[-1] is not on_model.__code__:
        raise Error(
            f"audit: the audit itself failed in {own[-1].co_name}, so there is no verdict. {cause_of(error)}"
        ) from error


@contextmanager
def unless_refused() -> Iterator[None]:
    """Passes over an exception of the model's."""
    try:
        yield
    except Exception as error:
        check_is_models(error)
