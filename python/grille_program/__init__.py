"""Starts the `grille` program, which lies here to find the wheel's libraries. It imports little."""

import os
import sys


def main() -> None:
    # The program's Python helpers lie beside the script that pip wrote.
    scripts = os.path.dirname(os.path.realpath(sys.argv[0]))
    os.environ["PATH"] = os.pathsep.join([scripts, os.environ.get("PATH", os.defpath)])
    os.execv(os.path.join(os.path.dirname(__file__), "grille"), sys.argv)
