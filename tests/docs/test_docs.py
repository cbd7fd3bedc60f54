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


def commands_of(page):
    """Left out are those that install, or that need pip's helper or MPI."""
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [line for line in lines if line.startswith("grille ") and "--transformers" not in line]


@pytest.mark.parametrize("page", [page for page in PAGES if commands_of(page)], ids=lambda page: page.name)
def test_the_commands_run(page, grille, gpt2, checkout):
    for line in commands_of(page):
        words = shlex.split(line, comments=True)[1:]
        result = grille.run(*words, *["--lengths", 19] * (words[0] == "audit"))
        assert result.returncode == 0, (line, result.stderr)
        assert result.stdout


@pytest.mark.parametrize("command", ["show", "check", "tokenize", "classify", "generate", "fill", "train"])
def test_the_example_in_a_commands_help_runs(command, request, grille, checkout):
    example = grille.ok(command, "--help").stdout.partition("Example:\n")[2]
    words = shlex.split(example.replace("\\\n", ""))
    assert words[:2] == ["grille", command]
    if "--model" in words:
        request.getfixturevalue("bert" if command == "fill" else "gpt2")
    assert grille.ok(*words[1:]).stdout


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


def test_an_include_against_the_layers_is_caught(tmp_path):
    (tmp_path / "CMakeLists.txt").symlink_to(ROOT / "CMakeLists.txt")
    (tmp_path / "src/mask").mkdir(parents=True)
    names = ["offered/core/fail.h", "grille/model/model.h", "core/team_record.h"]
    (tmp_path / "src/mask/a.cpp").write_text("".join(f'#include "{name}"\n' for name in names))
    result = subprocess.run([ROOT / "scripts/check-layers", tmp_path], capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stderr.splitlines() == [
        "src/mask/a.cpp includes grille/model/model.h, but mask may use only core, mask.",
        "src/mask/a.cpp includes core/team_record.h, which is private. "
        "What other layers may use is in src/offered.",
    ]


def test_the_docs_explain_each_key_of_a_recipe(grille):
    keys = re.findall(
        r"^  ([a-z][a-z_.]+) ", grille.ok("train", "--help").stdout.partition("The keys")[2], re.M
    )
    docs = (ROOT / "docs/training.md").read_text() + (ROOT / "docs/bidirectional.md").read_text()
    assert len(keys) > 80
    assert [key for key in keys[:-1] if not re.search(rf"\b{key.split('.')[-1]}\b", docs)] == []


def test_each_file_that_the_architecture_names_is_there():
    names = re.findall(r"`(\w+/[\w/]+\.(?:cpp|h|py))`", (ROOT / "docs/architecture.md").read_text())
    assert len(names) > 50
    assert [name for name in names if not (ROOT / name).exists() and not (ROOT / "src" / name).exists()] == []
