"""The environment variables that choose a route and a kernel."""

import os
from typing import Any

from ..._core import Error


def setting(name: str, *others: str) -> str:
    value = os.environ.get(name) or "auto"
    if value != "auto" and value not in others:
        raise Error(f"{name} is {value!r} but must be one of auto, {', '.join(others)}.")
    return value


def takes_gpu_route(device: Any) -> bool:
    return setting("GRILLE_ROUTE", "gpu") == "gpu" or getattr(device, "type", device) == "cuda"


def chosen_kernel() -> str:
    return setting("GRILLE_GPU_KERNEL", "triton", "flash")
