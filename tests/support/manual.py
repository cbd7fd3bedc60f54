"""Follows a page of the manual as a reader would: saves its files, and runs its examples in order."""

import contextlib
import doctest
import io
import re
import shlex
from pathlib import Path

BLOCK = re.compile(
    r'^```(?P<language>\w+)(?: title="(?P<file>[^"]+)")?\n(?P<code>(?s:.*?))^```\n'
    r"(?:\n```text\n(?P<shown>(?s:.*?))^```\n)?",
    re.MULTILINE,
)


def run_commands(code, grille):
    """Left out are those that install, or that need pip's helper or MPI."""
    printed = ""
    for line in code.replace("\\\n", "").splitlines():
        if not line.startswith("grille ") or "--transformers" in line:
            continue
        words = shlex.split(line, comments=True)[1:]
        result = grille.run(*words, *["--lengths", 19] * (words[0] == "audit"))
        assert result.returncode == ("LEAK" in result.stdout), (line, result.stderr)
        assert result.stdout
        printed += result.stdout
    return printed


def follow(page, grille):
    """Yields each block that ran, with what it printed. A page's Python blocks share their names."""
    names = {"__name__": "__main__"}
    for block in BLOCK.finditer(page.read_text()):
        if block["file"]:
            Path(block["file"]).write_text(block["code"])
        elif block["language"] == "sh":
            yield block, run_commands(block["code"], grille)
        elif block["language"] == "python":
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                exec(block["code"], names)
            yield block, printed.getvalue()


def steady(text):
    """Without the measured numbers, whose last digits change with the processor."""
    return re.sub(
        r"[-+]?\d+\.\d+(e-?\d+)?|\d+e-\d+|\d+(?= tokens/s| s\b|%  )|(?<=noise )0|(?<=step )\d+", "N", text
    )


def shows(shown, printed):
    """`...` stands for anything. So does a verdict with a p above 0.001, which rounding could turn."""
    shown = re.sub(r"(?<=\]) +\S+ +\d\.\d+ +(within the noise|lower than|higher than).*", " ...", shown)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    return doctest.OutputChecker().check_output(steady(shown), steady(printed), flags)
