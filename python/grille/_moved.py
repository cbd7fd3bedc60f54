"""A pickle names the module of each class and function in it, so released module names still import."""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {
    "grille._check": "grille.engine._check",
    "grille._mask": "grille.masks._mask",
    "grille._model": "grille.engine._model",
    "grille._terms": "grille._attention.call",
    "grille._train": "grille.engine._train",
}


class Importer:
    """Loads a module only when its old name is imported, since most of them need the engine."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(MOVED[module.__name__])


def install() -> None:
    sys.meta_path.append(Importer())
    # Mask and StableMask keep these as their __module__, where `inspect` and `typing` look them up.
    for name in ("grille._mask", "grille._terms"):
        importlib.import_module(name)
