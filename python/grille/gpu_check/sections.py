"""Runs each section in a process of its own, so that a crash or a hang costs only its own checks."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

TYPES = ("fp32", "bf16", "fp16")
# The longest come first. The race comes last, and has the device to itself.
SECTIONS = [
    *(f"terms-{kind}" for kind in TYPES),
    "llama",
    "shapes",
    *(f"masks-{kind}" for kind in TYPES),
    "flash",
    "race",
]
WORKER = [sys.executable, "-m", "grille.gpu_check.worker"]
Result = dict[str, Any]


def run_worker(section: str, first: int, device: str, deadline: float) -> tuple[list[Any], int | None, str]:
    """What it reported, its exit status (None if it ran out of time), and the end of what it printed."""
    own = {
        name: value for name, value in os.environ.items() if name not in ("GRILLE_ROUTE", "GRILLE_GPU_KERNEL")
    }
    own |= {"HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": own.get("OMP_NUM_THREADS", "2")}
    own |= {"TORCHINDUCTOR_COMPILE_THREADS": "1"}  # the sections themselves fill the cores
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w+", errors="replace") as log:
        path = Path(folder, "results")
        path.touch()
        command = [*WORKER, section, str(first), str(path), device]
        try:
            seconds = max(0, deadline - time.monotonic())
            status = subprocess.run(command, stdout=log, stderr=log, env=own, timeout=seconds).returncode
        except subprocess.TimeoutExpired:
            status = None
        log.seek(0)
        return [json.loads(line) for line in path.read_text().split("\n")[:-1]], status, log.read()[-4000:]


def run_section(section: str, device: str, deadline: float) -> list[Result]:
    names = ["start"]
    results: list[Result] = []
    while len(results) < len(names):
        lines, status, log = run_worker(section, len(results), device, deadline)
        if lines:
            names, results = lines[0], results + lines[1:]
        if status is None:
            results += [{"status": "not run", "reason": "out of time"}] * (len(names) - len(results))
        elif len(results) < len(names) and (status != 0 or len(lines) < 2):
            last_line = log.strip().rpartition("\n")[2]
            results.append({"status": "failed", "reason": f"exit status {status}: {last_line}", "log": log})
    return [
        {"section": section, "check": name, **result} for name, result in zip(names, results, strict=True)
    ]
