"""`python -m grille.gpu_check`. `make test-gpu-route` rehearses all of it."""

import json
import math
import sys
import time
from pathlib import Path

import pytest
import torch

import grille
from grille.gpu_check import __main__ as command
from grille.gpu_check import agreement, sections
from grille.gpu_check.checks import Setup, Wrong

# The real worker, on checks that pass, raise, and end their process.
WORKER = """
import os, sys
from pathlib import Path
from grille.gpu_check import checks, worker
section, first, path, device = sys.argv[1:]
worker.checks_of = lambda *_: {"a": dict, "raises": lambda: 1 / 0, "dies": lambda: os._exit(3), "b": dict}
worker.run(section, int(first), Path(path), checks.Setup(device, True))
"""


@pytest.fixture
def check(monkeypatch, tmp_path):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["gpu_check", "--out", str(tmp_path / "out.json"), *arguments])
        return command.main(), json.loads((tmp_path / "out.json").read_text())["results"]

    monkeypatch.setenv("PYTHONPATH", str(Path(grille.__file__).parents[1]))
    return run


def test_a_rehearsal_writes_a_table_and_json(check, capsys):
    status, results = check("--rehearse", "flash")
    assert status == 0, results
    assert [result["status"] for result in results] == ["skipped"] * 5
    assert "| flash | matrix | skipped | FlashAttention 4 is not installed |" in capsys.readouterr().out


@pytest.mark.parametrize("kind", agreement.TYPES)
def test_the_cpu_kernel_passes_the_checks_of_masks_and_terms(kind):
    setup = Setup("cpu", True)
    for name, run in (agreement.mask_checks(setup, kind) | agreement.term_checks(setup, kind)).items():
        assert run()["error"] <= agreement.TYPES[kind][1], name


def test_it_goes_on_past_an_error_and_a_crash(check, monkeypatch):
    monkeypatch.setattr(sections, "WORKER", [sys.executable, "-c", WORKER])
    status, results = check("--rehearse", "flash")
    assert status == 1
    assert [result["status"] for result in results] == ["passed", "failed", "failed", "passed"]
    assert "ZeroDivisionError" in results[1]["reason"] and "exit status 3" in results[2]["reason"]


def test_a_section_that_runs_out_of_time_says_so(monkeypatch):
    monkeypatch.setattr(sections, "WORKER", [sys.executable, "-c", "import time; time.sleep(600)"])
    assert [result["status"] for result in sections.run_section("race", "cpu", time.monotonic())] == [
        "not run"
    ]


@pytest.mark.parametrize("wrong", [1.1, math.nan, math.inf])
def test_a_wrong_number_fails_a_check(wrong):
    expected = [torch.tensor([1.0, -math.inf])]
    assert agreement.error_of(expected, expected, 0.01) == 0
    with pytest.raises(Wrong):
        agreement.error_of([torch.tensor([wrong, -math.inf])], expected, 0.01)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "finds no GPU"),
        (["mask"], "no section called mask"),
        (["--jobs", "0"], "--jobs"),
        (["--out", "."], "cannot write"),
    ],
)
def test_bad_arguments_are_refused_by_name(arguments, cause, check, capsys, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(SystemExit):
        check(*arguments)
    assert cause in capsys.readouterr().err
