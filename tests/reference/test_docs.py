"""Runs the examples of the README and the manual. scripts/test-install runs those in C++."""

import re
import shlex
import subprocess

import pytest
from conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def pages_with(language):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if blocks(page, language)], ids=lambda page: page.name
    )


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    for name in ["README.md", "docs", "examples", "studies"]:
        (tmp_path / name).symlink_to(ROOT / name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GRILLE_CACHE", str(tmp_path / "cache"))
    return tmp_path


@pages_with("python")
def test_the_python_examples_run(page, gpt2):
    for example in blocks(page, "python"):
        exec(example, {})


@pages_with("sh")
def test_the_commands_run(page, grille, gpt2, checkout):
    """Left out are those that install, or that need pip's helper, MPI, or data from elsewhere."""
    for line in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        if not line.startswith("grille ") or "--transformers" in line or "DIR" in line:
            continue
        words = shlex.split(line, comments=True)[1:]
        result = grille.run(*words, *["--lengths", 19] * (words[0] == "audit"))
        assert result.returncode == 0, (line, result.stderr)
        assert result.stdout


@pages_with("toml")
def test_the_recipes_and_studies_run(page, grille, checkout):
    for name in ["corpus.txt", "held-out.txt"]:
        (checkout / name).symlink_to(ROOT / "docs/masks.md")
    for index, text in enumerate(blocks(page, "toml")):
        (checkout / "file.toml").write_text(text)
        command = "compare" if "[arms." in text else "train"
        assert grille.json(command, "file.toml", "--out", index, "--set", "train.steps=2")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", title).lower().replace(" ", "-") for title in titles]


def test_every_command_has_an_example_and_suggests_flags(grille):
    commands = re.findall(r"^  ([a-z]+)  ", grille.ok("--help").stdout, re.MULTILINE)
    assert len(commands) == 11
    for command in commands:
        assert f"Example:\n  grille {command} " in grille.ok(command, "--help").stdout
        assert "Did you mean '--json'" in grille.error(command, "--jsno")


def test_an_include_against_the_layers_is_caught(tmp_path):
    (tmp_path / "CMakeLists.txt").symlink_to(ROOT / "CMakeLists.txt")
    (tmp_path / "src/mask").mkdir(parents=True)
    (tmp_path / "src/mask/a.cpp").write_text('#include "core/fail.h"\n#include "grille/model/model.h"\n')
    result = subprocess.run([ROOT / "scripts/check-layers", tmp_path], capture_output=True, text=True)
    assert result.returncode == 1
    assert (
        result.stderr == "src/mask/a.cpp includes grille/model/model.h, but mask may use only core, mask.\n"
    )


def test_a_mistyped_choice_or_study_key_gets_the_nearest(grille, tmp_path):
    study = [ROOT / "studies/leak.toml", "--out", tmp_path]
    assert "Did you mean 'masked'" in grille.error(
        "classify", "--model", "m", "--data", "d", "--padding", "maskd"
    )
    assert "Did you mean '--version'" in grille.error("--verison")
    assert "Did you mean 'baseline'" in grille.error("compare", *study, "--set", "baselin=causal")
    assert "grille compare" in grille.error("train", *study)
