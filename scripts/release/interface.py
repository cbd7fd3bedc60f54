"""What a build offers to programs: its flags, its recipe keys and its Python names."""

import importlib
import inspect
import json
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

MODULES = ["grille", "grille.masks", "grille.transformers", "grille.lm_eval"]
VALUES = ["1", "0.5", "true", '"causal"', "[0.5, 0.5]", "[1, 2]", '["causal", "full"]']


def flags_of(program: Path) -> dict[str, dict[str, dict[str, Any]]]:
    def help_of(*words: str) -> str:
        return subprocess.check_output([program, *words, "--help"], text=True)

    def described(usage: str) -> dict[str, Any]:
        choices = re.search(r"\{(.*)\}", usage)
        return {
            "takes_value": bool(usage),
            "required": "REQUIRED" in usage,
            "choices": choices[1].split(",") if choices else [],
        }

    line = re.compile(r"^  ([-\w]+)((?: \S+)*?)(?:  |$)", re.MULTILINE)
    return {
        command: {
            name: described(usage) for name, usage in line.findall(help_of(command).partition("Example:")[0])
        }
        for command, _ in line.findall(help_of().partition("Subcommands:")[2])
    }


def recipe_keys_of(program: Path, keys: list[str]) -> dict[str, list[str]]:
    """For each key, those of VALUES whose type it takes."""
    with tempfile.TemporaryDirectory() as folder:

        def takes(key: str, value: str) -> bool:
            Path(folder, "r.toml").write_text(f"{key} = {value}")
            said = subprocess.run(
                [program, "train", "r.toml", "--out", "run"], cwd=folder, capture_output=True, text=True
            ).stderr
            return not re.search(rf"there is no key|{key} must be (a |true)", said)

        return {key: [value for value in VALUES if takes(key, value)] for key in keys}


def parameters_of(function: Any) -> list[list[str | None]] | None:
    """Each one's name, kind and default."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return None
    return [
        [one.name, one.kind.name, None if one.default is one.empty else json.dumps(one.default, default=str)]
        for one in parameters
    ]


def members_of(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    yield name, parameters_of(value)
    if not inspect.isclass(value):
        return
    for own in value.__mro__:
        if own.__module__.startswith("grille"):
            for member in [*vars(own), *inspect.get_annotations(own)]:
                is_operator = re.fullmatch(r"__(r?and|r?or|r?sub|invert|bool|call|iter|len)__", member)
                if is_operator or not member.startswith("_"):
                    yield f"{name}.{member}", parameters_of(getattr(value, member, None))


def python_names() -> dict[str, Any]:
    """With their parameters, if they can be called."""
    names: dict[str, Any] = {}
    for module in map(importlib.import_module, MODULES):
        own = [
            name
            for name, value in vars(module).items()
            if not name.startswith("_") and getattr(value, "__module__", "").startswith(module.__name__)
        ]
        for name in getattr(module, "__all__", own):
            names.update(members_of(f"{module.__name__}.{name}", getattr(module, name)))
    return names
