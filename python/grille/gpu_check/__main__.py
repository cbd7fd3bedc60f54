"""Checks grille's GPU route against float64, trains and generates with it, and races its peers."""

import argparse
import collections
import json
import os
import platform
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path

from .._core import __version__
from .sections import SECTIONS, Result, run_section

SECONDS = 450
SHARE_BEFORE_RACE = 0.65


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m grille.gpu_check", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"{', '.join(SECTIONS)} (default: all)")
    parser.add_argument("--out", type=Path, default=Path("gpu-check.json"), help="default: %(default)s")
    parser.add_argument(
        "--rehearse", action="store_true", help="at tiny sizes in Triton's interpreter, with no GPU"
    )
    parser.add_argument(
        "--seconds", type=float, help=f"the time limit (default: {SECONDS}; an hour to rehearse)"
    )
    parser.add_argument(
        "--jobs",
        type=int,
        default=max(1, (os.cpu_count() or 1) // 2),
        help="sections at a time (default: %(default)s)",
    )
    arguments = parser.parse_args()
    if arguments.seconds is None:
        arguments.seconds = 3600 if arguments.rehearse else SECONDS
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"there is no section called {min(unknown)}")
    if arguments.jobs < 1 or not 0 < arguments.seconds < 1e6:
        parser.error("--jobs must be 1 or more, and --seconds between 0 and a million")
    if arguments.out.is_dir() or not os.access(arguments.out.parent, os.W_OK):
        parser.error(f"cannot write {arguments.out}")
    try:
        arguments.device = "Triton's interpreter on the CPU" if arguments.rehearse else gpu_name()
    except (ImportError, LookupError) as error:
        parser.error(str(error))
    return arguments


def gpu_name() -> str:
    import torch

    if not torch.cuda.is_available():
        raise LookupError("PyTorch finds no GPU. --rehearse runs the checks without one")
    return str(torch.cuda.get_device_name())


def version_of(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "missing"


def row_of(result: Result) -> str:
    measured = ", ".join(f"{name} {value:.4g}" for name, value in result.get("measured", {}).items())
    status = result["status"] if result["status"] in ("passed", "skipped") else result["status"].upper()
    return f"| {result['section']} | {result['check']} | {status} | {result.get('reason', measured)} |"


def main() -> int:
    start = time.monotonic()
    arguments = parse_arguments()
    versions = {"grille": __version__, "python": platform.python_version()}
    versions |= {package: version_of(package) for package in ("torch", "triton", "transformers")}
    print(f"{arguments.device}; {', '.join(f'{name} {version}' for name, version in versions.items())}.")
    if arguments.rehearse:
        print("This is a rehearsal: its times say nothing about a GPU.")
    print("\n| section | check | result | detail |\n|---|---|---|---|", flush=True)

    chosen = [section for section in SECTIONS if section in (arguments.sections or SECTIONS)]
    device, results = "cpu" if arguments.rehearse else "cuda", []

    def run(sections: list[str], share: float) -> None:
        with ThreadPoolExecutor(arguments.jobs) as pool:
            for found in pool.map(
                lambda name: run_section(name, device, start + share * arguments.seconds), sections
            ):
                results.extend(found)
                print("\n".join(map(row_of, found)), flush=True)
                report = {"device": arguments.device, "versions": versions, "rehearsal": arguments.rehearse}
                report |= {"seconds": round(time.monotonic() - start, 1), "results": results}
                arguments.out.write_text(json.dumps(report, indent=1) + "\n")

    run([name for name in chosen if name != "race"], SHARE_BEFORE_RACE if "race" in chosen else 1)
    run([name for name in chosen if name == "race"], 1)
    counts = collections.Counter(result["status"] for result in results)
    summary = ", ".join(f"{count} {status}" for status, count in counts.items())
    print(f"\n{summary}, in {time.monotonic() - start:.0f} s. See {arguments.out}.")
    return int(bool(counts["failed"] or counts["not run"]))


if __name__ == "__main__":
    sys.exit(main())
