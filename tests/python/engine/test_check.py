"""`check` against what a real model does, and the command against the function."""

import dataclasses
import json

import numpy as np
import pytest
from definition import random_mask
from saved_models import save_model

from grille import Model, check, compare_masks, masks


def test_it_agrees_with_the_measured_dependencies_of_a_random_model(tmp_path):
    model = Model(save_model(tmp_path))
    rng = np.random.default_rng(0)
    length, index = 20, np.arange(20)
    for _ in range(40):
        mask = random_mask(rng, 1, 6, length)[0] & masks.band(int(rng.integers(1, 8)), int(rng.integers(3)))
        tokens, edge, unscored = (
            rng.integers(3, 130, length),
            int(rng.integers(1, length)),
            int(rng.integers(length)),
        )
        before = model.logits(tokens, mask)
        moved = np.stack([(model.logits(tokens + (index == j), mask) != before).any(1) for j in index], 1)

        report = check(mask, length, 3, unscored=unscored, documents=[edge, length - edge])
        measured = {
            "future": int(np.triu(moved, 1)[unscored:].any(1).sum()),
            "packing": int((moved & ((index < edge)[:, None] != (index < edge))).any(1).sum()),
        }
        assert {x.check: x.positions for x in report.findings} == {
            name: n for name, n in measured.items() if n
        }
        assert all(moved[x.path[0].reader, x.path[-1].key] for x in report.findings)
        distances = (index[:, None] - index)[moved]
        assert report.facts[0].receptive_field[-1] == (moved[-1].sum(), distances.max(), -distances.min())


def test_the_command_and_the_function_give_one_report(grille):
    stack, keep = ["window(3)", "causal | global_tokens([0])"], [1] * 7 + [0]
    report = check(stack, 8, 5, unscored=1, documents=[3, 5], padding=keep)
    options = ("--length", 8, "--layers", 5, "--unscored", 1, "--documents", "3,5", "--padding", keep)
    result = grille.run("check", *stack, *options)
    assert (result.returncode, result.stdout, bool(report)) == (1, str(report), False)
    printed = json.loads(grille.run("check", *stack, *options, "--json").stdout)
    assert [x["check"] for x in printed["findings"]] == printed["checked"] == ["future", "packing", "padding"]
    assert printed["findings"] == [
        dataclasses.asdict(x) | {"path": [hop._asdict() for hop in x.path]} for x in report.findings
    ]
    assert printed["facts"][0]["cache_entries"] == report.facts[0].cache_entries
    with pytest.raises(AssertionError, match="reads 0 in layer"):
        report.raise_if_failed()


def test_against_and_bad_flags(grille):
    printed = grille.json("check", "window(3)", "--against", "causal", "--length", 5)
    assert (printed["ok"], printed["against"]["relation"]) == (True, "contained")
    assert printed["against"]["only_second"] == compare_masks("window(3)", "causal", 5).only_second._asdict()
    assert "--layers" in grille.error("check", "causal", "--length", 5)
    assert "--documents" in grille.error(
        "check", "causal", "--length", 5, "--layers", 1, "--documents", "2.5,2.5"
    )
