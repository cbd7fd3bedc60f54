"""ModernBERT on one long text, beside transformers. Each side is a process of its own."""

import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import data_file, row, run, table, verdict

MODEL = "answerdotai/ModernBERT-base"
# Both print the seconds of the text alone, with the model loaded, and save its mean state.
START = """
import sys, time, warnings, numpy
warnings.simplefilter("ignore")
name, path, length, out = sys.argv[1:]
text = open(path, encoding="utf-8").read()[:60_000]
"""
OURS = """
import grille
model = grille.Model(name)
model.embed(["a"])
start = time.perf_counter()
mean = model.embed([text], length=int(length))[0]
"""
THEIRS = """
import torch, transformers
model = transformers.AutoModel.from_pretrained(name).eval().requires_grad_(False)
tokenizer = transformers.AutoTokenizer.from_pretrained(name)
model(**tokenizer("a", return_tensors="pt"))
start = time.perf_counter()
with torch.inference_mode():
    given = tokenizer(text, truncation=True, max_length=int(length), return_tensors="pt")
    mean = model(**given).last_hidden_state[0].mean(0).numpy()
"""
END = "print(time.perf_counter() - start); numpy.save(out, mean)"


def measure() -> bool:
    table("ModernBERT-base on one text", "tokens", "grille, s", "MB", "transformers, s", "MB", "speed")
    peaks = []
    with tempfile.TemporaryDirectory() as folder:
        for length in (2048, 4096, 8192):
            outs = [Path(folder, f"{side}.npy") for side in range(2)]
            ours, theirs = (
                run(
                    [
                        sys.executable,
                        "-c",
                        START + side + END,
                        MODEL,
                        data_file("text/wiki.valid.raw"),
                        length,
                        out,
                    ]
                )
                for side, out in zip((OURS, THEIRS), outs, strict=True)
            )
            if abs(np.load(outs[0]) - np.load(outs[1])).max() > 1e-3:
                raise RuntimeError("The results differ.")
            speed = float(theirs.output) / float(ours.output)
            cells = [
                cell
                for own in (ours, theirs)
                for cell in (f"{float(own.output):.1f}", f"{own.megabytes:.0f}")
            ]
            row(f"{length:,}", *cells, f"{speed:.2f}x")
            peaks.append(ours.megabytes)
    return verdict("1.5 times transformers at 8,192", speed >= 1.5) & verdict(
        "linear memory", peaks[2] < 2 * peaks[1]
    )
