"""Replays what scripts/record-release kept of each release. The build compiles its program.cpp."""

import json

import pytest
from conftest import ROOT
from release import fixtures, interface

RELEASES = sorted(path.parent for path in (ROOT / "tests/releases").glob("*/interface.json"))
RESULTS = [
    pytest.param(release, result, id=f"{release.name} {result['command']}")
    for release in RELEASES
    for result in map(json.loads, (release / "results.jsonl").read_text().splitlines())
]
OF_THE_MACHINE = ("seconds", "tokens_per_second", "machine", "version")


@pytest.fixture(params=RELEASES, ids=lambda release: release.name)
def offered(request):
    return json.loads((request.param / "interface.json").read_text())


def assert_holds(now, then, where="json"):
    """Keys may be added, and another processor may round otherwise."""
    if isinstance(then, dict):
        assert then.keys() <= now.keys(), where
        for key, value in then.items():
            if not key.endswith(OF_THE_MACHINE):
                assert_holds(now[key], value, f"{where}.{key}")
    elif isinstance(then, list):
        assert len(now) == len(then) or where.endswith(".skipped"), where  # an audit gains checks
        for index, value in enumerate(then):
            assert_holds(now[index], value, f"{where}[{index}]")
    else:
        assert now == (pytest.approx(then, rel=2e-4, abs=2e-4) if isinstance(then, float) else then), where


@pytest.mark.parametrize(("release", "result"), RESULTS)
def test_what_a_release_stored_gives_its_results(release, result, grille, tmp_path):
    fixtures.unpack(release / "stored", tmp_path)
    assert_holds(fixtures.result_of(grille.path, result["command"], tmp_path), result)


def test_released_flags_remain(offered, grille):
    flags = interface.flags_of(grille.path)
    for command, released in offered["flags"].items():
        for name, then in released.items():
            now = flags[command][name]
            assert now["takes_value"] == then["takes_value"], (command, name)
            assert set(then["choices"]) <= set(now["choices"]), (command, name)
        for name, now in flags[command].items():
            assert not now["required"] or released[name]["required"], (command, name)


def test_released_recipe_keys_take_what_they_took(offered, grille):
    keys = interface.recipe_keys_of(grille.path, list(offered["recipe_keys"]))
    for key, values in offered["recipe_keys"].items():
        assert set() < set(values) <= set(keys[key]), key


def test_released_python_calls_still_bind(offered):
    names = interface.python_names()
    for name, released in offered["python"].items():
        assert name in names
        if released is None:
            continue
        now = {parameter: (place, *rest) for place, (parameter, *rest) in enumerate(names[name])}
        for place, (parameter, kind, default) in enumerate(released):
            own_place, own_kind, own_default = now.pop(parameter)
            assert own_kind in (kind, "POSITIONAL_OR_KEYWORD"), (name, parameter)
            assert own_place == place or "POSITIONAL" not in kind, (name, parameter)
            assert default in (None, own_default), (name, parameter)
        assert all(default or "VAR" in kind for _, kind, default in now.values()), name
