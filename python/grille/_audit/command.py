"""The Python half of `grille audit --transformers`. The program checks the flags and passes them as JSON."""

import contextlib
import json
import signal
import sys
from typing import Any

from . import audit


def load(name: str, dtype: str) -> Any:
    try:
        import torch
        import transformers
    except ImportError as error:
        raise ImportError(
            f"audit: --transformers needs {error.name}. Run pip install torch transformers."
        ) from None

    transformers.utils.logging.disable_progress_bar()
    config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
    classes = [getattr(transformers, each, None) for each in config.architectures or []]
    loader = next(filter(None, classes), transformers.AutoModelForCausalLM)
    return loader.from_pretrained(name, dtype=getattr(torch, dtype or "float32"), trust_remote_code=False)


def main() -> int:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        if len(sys.argv) != 2 or not sys.argv[1].startswith("{"):
            raise ValueError("this is a helper. Run: grille audit --transformers NAME")
        request = json.loads(sys.argv[1])
        model = load(request["name"], request["dtype"])
        if request["threads"]:
            sys.modules["torch"].set_num_threads(request["threads"])
        report = audit(model, progress=True, **request["keywords"])
        try:
            if request["out"]:
                report.save(request["out"])
        finally:
            with contextlib.suppress(BrokenPipeError), open(1, "w", encoding="utf-8") as output:
                output.write(report.to_json() + "\n" if request["json"] else str(report))
    except Exception as error:
        line = " ".join(str(error).split())
        print("grille:", "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line), file=sys.stderr)
        return 2
    return int(report.fails(request["fail_on"], request["strict"]))
