"""Runs one section's checks, from a given one on, and appends a line of JSON to a file after each."""

import json
import sys
import tempfile
import time
import traceback
import warnings
from pathlib import Path
from typing import Any

from . import interpreter
from .checks import Checks, Setup, Skipped, Wrong


def checks_of(section: str, setup: Setup) -> Checks:
    from . import agreement, race

    subject, _, kind = section.partition("-")
    if subject == "llama":
        from .llama import llama_checks

        return llama_checks(setup)
    if kind:
        return {"masks": agreement.mask_checks, "terms": agreement.term_checks}[subject](setup, kind)
    return {"shapes": agreement.shape_checks, "flash": agreement.flash_checks, "race": race.race_checks}[
        subject
    ](setup)


def result_of(check: Any) -> dict[str, Any]:
    try:
        return {"status": "passed", "measured": check()}
    except Skipped as reason:
        return {"status": "skipped", "reason": str(reason)}
    except Wrong as reason:
        return {"status": "failed", "reason": str(reason)}
    except Exception as error:
        first_line = str(error).strip().partition("\n")[0]
        return {
            "status": "failed",
            "reason": f"{type(error).__name__}: {first_line}",
            "log": traceback.format_exc(),
        }


def run(section: str, first: int, path: Path, setup: Setup) -> None:
    import torch

    def report(value: Any) -> None:
        with path.open("a") as file:
            file.write(json.dumps(value) + "\n")

    warnings.filterwarnings("error", "attention:")  # the route has run unfused, or keeps compiling
    checks = checks_of(section, setup)
    report(list(checks))
    for check in list(checks.values())[first:]:
        start = time.monotonic()
        report(result_of(check) | {"seconds": round(time.monotonic() - start, 2)})
        if setup.device == "cuda":
            try:
                torch.cuda.synchronize()
            except RuntimeError:  # After a bad access, only a new process can use the device.
                return


def main() -> None:
    section, first, path, device = sys.argv[1:]
    if device == "cpu":
        interpreter.start(tempfile.mkdtemp(dir=Path(path).parent))
    run(section, int(first), Path(path), Setup(device, device == "cpu"))


if __name__ == "__main__":
    main()
