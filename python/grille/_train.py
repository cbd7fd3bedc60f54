"""Training and studies on the engine."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

from . import _core
from ._mask import Mask
from ._model import strings


def as_toml(value: Any) -> str:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, (list, tuple)):
        return "[" + ", ".join(map(as_toml, value)) + "]"
    if isinstance(value, Mask):
        value = value._compiled.native.to_full_text()
    return json.dumps(os.fspath(value) if isinstance(value, os.PathLike) else value, ensure_ascii=False)


def assignments(overrides: Mapping[str, Any] | None) -> list[str]:
    return [f"{key}={as_toml(value)}" for key, value in (overrides or {}).items()]


def train(
    recipe: str | os.PathLike[str],
    out: str | os.PathLike[str],
    overrides: Mapping[str, Any] | None = None,
    *,
    resume: bool = False,
    progress: bool = True,
    threads: int | None = None,
) -> dict[str, Any]:
    """Trains a recipe into the folder `out`, and returns what `grille train --json` prints.

    `overrides` is like {"train.steps": 50}. Ctrl-C saves a checkpoint before it is raised.
    """

    result: dict[str, Any] = json.loads(
        _core.train(os.fspath(recipe), assignments(overrides), os.fspath(out), resume, progress, threads)
    )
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
    result: dict[str, Any] = json.loads(
        _core.run_study(
            os.fspath(study),
            assignments(overrides),
            os.fspath(out),
            strings("cases", cases),
            jobs,
            progress,
            threads,
        )
    )
    return result
