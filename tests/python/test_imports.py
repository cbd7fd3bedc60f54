"""The package's imports form no circle, and what earlier versions pickled still loads."""

import ast
import graphlib
import importlib.util
import io
import pickle

import pytest
import torch
from conftest import ROOT

import grille

# Each may import only from itself and those before it.
SUBJECTS = [
    "_core",
    "_engine",
    "_moved",
    "_arrays",
    "masks",
    "_attention",
    "transformers",
    "engine",
    "_audit",
    "lm_eval",
    "gpu_check",
]


def lineage(module):
    parts = module.split(".")
    return {".".join(parts[: index + 1]) for index in range(len(parts))}


def imports_in(package):
    """What each module imports anywhere, in functions and under TYPE_CHECKING too."""
    paths = {
        ".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__"): path
        for path in package.rglob("*.py*")
        if path.suffix in (".py", ".pyi")
    }
    graph = {}
    for module, path in paths.items():
        parent, named = ".".join(path.relative_to(package.parent).parent.parts), set()
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                named |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                source = importlib.util.resolve_name("." * node.level + (node.module or ""), parent)
                parts = [f"{source}.{alias.name}" for alias in node.names]
                named |= {part if part in paths else source for part in parts}
        # An import also runs the packages on its way, but for those that hold the importer.
        on_the_way = set().union(*map(lineage, named)) - lineage(module)
        graph[module] = (named | on_the_way) & paths.keys()
    return graph


def test_no_import_runs_in_a_circle():
    graphlib.TopologicalSorter(imports_in(ROOT / "python/grille")).prepare()


def test_a_subject_uses_only_those_before_it():
    def rank(module):
        return SUBJECTS.index(module.split(".")[1]) if "." in module else len(SUBJECTS)

    for module, imported in imports_in(ROOT / "python/grille").items():
        assert not [other for other in imported if rank(other) > rank(module)], module


def test_a_circle_through_a_function_and_a_package_is_caught(tmp_path):
    files = {"a.py": "def f():\n    from .b.c import g", "b/__init__.py": "from .. import a", "b/c.py": ""}
    (tmp_path / "p/b").mkdir(parents=True)
    for name, text in files.items():
        (tmp_path / "p" / name).write_text(text)
    with pytest.raises(graphlib.CycleError):
        graphlib.TopologicalSorter(imports_in(tmp_path / "p")).prepare()


RELEASED = {
    "_attention": "attention attention_weights",
    "_audit": "audit",
    "_audit.report": "AuditFinding DependencyMap Place Probe Skipped",
    "_check": "Comparison Finding Hop MaskFacts MaskReport Pair ReceptiveField check compare_masks",
    "_core": "Error",
    "_mask": "Mask Work build",
    "_model": "Candidate Classification Filling Generation Memory Model",
    "_terms": "StableMask",
    "_train": "compare train",
    "masks": "causal window",
    "transformers._choice": "Choice check_back_end use_mask",
}


@pytest.mark.parametrize("module", RELEASED)
def test_the_names_in_released_pickles_are_found(module):
    for name in RELEASED[module].split():
        found = pickle.loads(f"cgrille.{module}\n{name}\n.".encode())
        assert found.__name__ == name and found is getattr(grille, name, found)


def test_a_checkpoint_names_masks_as_released_ones_do():
    """torch.load compares those names with the names of its safe globals."""
    kept, file = [grille.Mask("window(3)"), grille.StableMask(8, 0.5)], io.BytesIO()
    torch.save(kept, file)
    names = torch.serialization.get_unsafe_globals_in_checkpoint(io.BytesIO(file.getvalue()))
    assert sorted(names) == ["grille._mask.Mask", "grille._terms.StableMask"]
    with torch.serialization.safe_globals([grille.Mask, grille.StableMask]):
        assert torch.load(io.BytesIO(file.getvalue())) == kept
