"""Runs the examples of the README and the manual. scripts/test-install runs those in C++."""

import re
import shlex
import subprocess

import pytest
from conftest import ROOT
from manual import follow, shows

import grille as library
import grille.transformers  # noqa: F401

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def pages_with(*languages):
    pages = [page for page in PAGES if any(blocks(page, language) for language in languages)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    for name in ["README.md", "LICENSE", "docs", "examples", "studies"]:
        (tmp_path / name).symlink_to(ROOT / name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GRILLE_CACHE", str(tmp_path / "cache"))
    return tmp_path


@pages_with("python", "sh")
def test_the_examples_run_and_print_what_the_page_shows(page, grille, gpt2, checkout):
    for block, printed in follow(page, grille):
        assert shows(block["shown"] or "...", printed), f"{block[0]}\nIt printed:\n{printed}"


def test_an_output_is_compared_in_its_words_and_its_counts():
    shown = "visible 81\nloss 0.25 [0.1, 0.3] <0.001 <0.001 higher than a\n..."
    assert shows(shown, shown.replace("0.25", "0.26").replace("...", "more"))
    assert not shows(shown, shown.replace("81", "82"))
    assert not shows(shown, shown.replace("higher", "lower"))


@pytest.mark.parametrize("name", ["flags", "recipe"])
def test_the_generated_pages_are_current(name, grille):
    page = ROOT / f"docs/reference/{name}.md"
    assert page.read_text() == grille.ok("--reference", name).stdout, "Run make reference."


def test_the_python_reference_has_every_public_name():
    listed = re.findall(r"^::: (.*)", (ROOT / "docs/reference/python.md").read_text(), re.MULTILINE)
    public = [
        f"{module.__name__}.{name}" for module in (library, library.transformers) for name in module.__all__
    ]
    assert set(public) - set(listed) == {"grille.Error", "grille.__version__"}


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


def test_each_picture_is_there():
    """`make docs` checks the links, but not those in HTML."""
    pictures = [
        page.parent / path
        for page in PAGES
        for path in re.findall(r'<img [^>]*src="([^"]+)"', page.read_text())
    ]
    assert pictures and [path for path in pictures if not path.exists()] == []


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


def test_each_file_that_the_architecture_names_is_there():
    names = re.findall(r"`(\w+/[\w/]+\.(?:cpp|h|py))`", (ROOT / "docs/architecture.md").read_text())
    assert len(names) > 50
    assert [name for name in names if not (ROOT / name).exists() and not (ROOT / "src" / name).exists()] == []
