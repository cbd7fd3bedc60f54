"""`grille show` and `tokenize`, and what all commands share."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest
from conftest import ROOT
from PIL import Image
from transformers import AutoTokenizer


def test_tokenize_gives_the_references_ids_for_each_row(grille, gpt2, data):
    path = data / "text/wiki.valid.raw"
    rows = [row for row in path.read_text().split("\n") if row.strip()]
    assert (
        grille.json("tokenize", "--model", gpt2, "--data", path)["ids"]
        == AutoTokenizer.from_pretrained(gpt2)(rows).input_ids
    )


def test_show_counts_pairs_for_one_head_and_sums_them_under_per_head(grille):
    assert grille.json("show", "window(3)", "--length", 10)["visible"] == 27
    assert grille.json("show", "per_head([causal, diagonal])", "--length", 10)["visible"] == 65
    shuffled = grille.json("show", f"order({np.random.default_rng(0).permutation(2048).tolist()})")
    assert (
        shuffled["computed"]
        == grille.json("show", "causal", "--length", 2048)["computed"]
        < 1.02 * shuffled["visible"]
    )


def test_show_paints_exactly_the_visible_pairs(grille, tmp_path):
    dense = np.random.default_rng(1).random((16, 16)) < 0.4
    np.save(tmp_path / "mask.npy", dense)
    for name in ["mask.png", "mask.svg"]:
        drawn = grille.ok("show", 'matrix("mask.npy")', "--out", name, cwd=tmp_path).stdout
    assert [
        [row.ljust(35)[3 + 2 * key] == "█" for key in range(16)] for row in drawn.splitlines()[1:17]
    ] == dense.tolist()
    pixels = np.array(Image.open(tmp_path / "mask.png").convert("L"))[12:-12, 12:-12]
    assert ((pixels[16::32, 16::32] < 128) == dense).all()
    painted = np.zeros_like(dense)
    for cell in ElementTree.parse(tmp_path / "mask.svg").findall("{*}g/{*}rect")[1:]:
        x, y, width = (int(cell.get(name)) for name in ["x", "y", "width"])
        painted[y, x : x + width] = True
    assert (painted == dense).all()


def test_a_syntax_error_points_at_its_column(grille):
    result = grille.run("show", "causal & windw(4)", "--length", 8)
    assert result.returncode == 2
    assert result.stderr.splitlines() == [
        "grille: mask, column 10: there is no mask called 'windw'. Did you mean 'window'?",
        "causal & windw(4)",
        "         ^",
    ]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["shw"], "Did you mean 'show'"),
        (["show", "causal"], "--length"),
        (["show", "causal", "--lenght", 4], "Did you mean '--length'"),
        (["show", "causal", "--length", "4x"], "not a whole number"),
        (["show", "causal", "--length", 0], "from 1 to"),
        (["show", "causal", "--length", 4, "--length", 5], "--length"),
        (["show", "causal", "full", "--length", 4], "unexpected argument 'full'"),
        (["show", "causal", "--length", 4, "--out", "mask.gif"], ".png or .svg"),
        (["show", "documents([2, 2])", "--length", 5], "covers 4 keys"),
        (["show", "causal", "--out", "--json"], "value is missing before --json"),
        (["show", "causal", "--out=", "--length", 4], "value is empty"),
        (["generate", "--model", "./nowhere"], "nowhere"),
        (["generate", "--model", "./nowhere", "--threads", 0], "threads"),
        (["generate", "--model", "./nowhere", "--top-p", 2], "top-p"),
    ],
)
def test_a_bad_command_line_gets_one_line(arguments, cause, grille):
    assert cause in grille.error(*arguments)


def test_every_command_has_an_example_and_suggests_flags(grille):
    commands = re.findall(r"^  ([a-z]+)  ", grille.ok("--help").stdout, re.MULTILINE)
    assert len(commands) == 13
    for command in commands:
        assert f"Example:\n  grille {command} " in grille.ok(command, "--help").stdout
        assert "Did you mean '--json'" in grille.error(command, "--jsno")


def test_a_mistyped_choice_or_study_key_gets_the_nearest(grille, tmp_path):
    study = [ROOT / "studies/leak.toml", "--out", tmp_path]
    assert "Did you mean 'masked'" in grille.error(
        "classify", "--model", "m", "--data", "d", "--padding", "maskd"
    )
    assert "Did you mean '--version'" in grille.error("--verison")
    assert "Did you mean 'baseline'" in grille.error("compare", *study, "--set", "baselin=causal")
    assert "grille compare" in grille.error("train", *study)
