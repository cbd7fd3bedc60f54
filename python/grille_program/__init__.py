"""Starts the `grille` program, which lies here to find the wheel's libraries. It imports little."""

import os
import sys


def main() -> None:
    # The program's Python helpers lie beside the script that pip wrote.
    scripts = os.path.dirname(os.path.realpath(sys.argv[0]))
    os.environ["PATH"] = os.pathsep.join([scripts, os.environ.get("PATH", os.defpath)])
    # Where /proc is not mounted, the loader has no other way to learn this.
    folder = os.environ["LD_ORIGIN_PATH"] = os.path.dirname(os.path.abspath(__file__))
    os.execv(os.path.join(folder, "grille"), sys.argv)
