"""Training and studies on the engine."""

import contextlib
import json
import os
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .. import _engine
from ..masks._mask import Mask
from ._model import strings
from ._rows import as_path, is_paths


def as_toml(value: Any) -> str:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, (list, tuple)):
        return "[" + ", ".join(map(as_toml, value)) + "]"
    if isinstance(value, Mask):
        value = value._native.to_full_text()
    return json.dumps(os.fspath(value) if isinstance(value, os.PathLike) else value, ensure_ascii=False)


@contextlib.contextmanager
def assignments(overrides: Mapping[str, Any] | None) -> Iterator[list[str]]:
    """Rows in memory are files for as long as this lasts."""
    with contextlib.ExitStack() as files:
        given = dict(overrides or {})
        for key, value in given.items():
            is_data = re.search(r"(^|\.)(data\.train|data\.valid|eval\.([^.]+\.)?data)$", key)
            if is_data and not is_paths(value):
                given[key] = files.enter_context(as_path(key, value))
        yield [f"{key}={as_toml(value)}" for key, value in given.items()]


def train(
    recipe: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    overrides: Mapping[str, Any] | None = None,
    *,
    resume: bool = False,
    progress: bool = True,
    threads: int | None = None,
    dry_run: bool = False,
) -> dict[str, Any]:
    """Trains a recipe into the folder `out`, and returns what `grille train --json` prints.

    `overrides` is like {"train.steps": 50, "data.train": rows}. Ctrl-C saves before it is raised.
    A `dry_run` needs no `out` and writes nothing. It returns the first examples with their targets and masks.
    """
    with assignments(overrides) as given:
        if dry_run:
            if out is not None or resume:
                warnings.warn("A dry run has no use for out or resume.", stacklevel=2)
            printed = _engine.preview(os.fspath(recipe), given, 3, threads)
        elif out is None:
            raise TypeError("train() needs out, unless it is a dry run.")
        else:
            printed = _engine.train(os.fspath(recipe), given, os.fspath(out), resume, progress, threads)
    result: dict[str, Any] = json.loads(printed)
    return result


def compare(
    study: str | os.PathLike[str],
    out: str | os.PathLike[str],
    overrides: Mapping[str, Any] | None = None,
    *,
    cases: Sequence[str] = (),
    jobs: int | None = None,
    progress: bool = True,
    threads: int | None = None,
) -> dict[str, Any]:
    """Runs or continues a study in the folder `out`, like `grille compare`. Returns its results.json."""
    with assignments(overrides) as given:
        printed = _engine.run_study(
            os.fspath(study), given, os.fspath(out), strings("cases", cases), jobs, progress, threads
        )
    result: dict[str, Any] = json.loads(printed)
    return result
