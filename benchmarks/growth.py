"""How the time and the peak memory of each command grow with ten times the rows or the length."""

import json
import random
import tempfile
from collections.abc import Callable
from pathlib import Path

from harness import GRILLE, row, run, table, verdict

MOST_GROWTH = 15  # 10 is linear; the rest is for caches and a wandering clock
WORDS = ["the", "cat", "dog", "sat", "ran", "on", "a", "mat", "far", "café"]
RECIPE = """
model = { width = 64, layers = 2, heads = 4, max_length = 256 }
data = { train = "rows", format = "lines", length = 256, cache = "cache" }
train = { steps = 1, batch = 1 }
"""


def table_row(text: str) -> str:
    return f'"{text}",1'


def question(text: str) -> str:
    return json.dumps({"question": text, "choices": ["yes", "no"], "answer": 0})


# The usual size, how a row is spelled if the size counts rows, and the command.
JOBS: dict[str, tuple[int, Callable[[str], str] | None, str]] = {
    "tokenize, rows": (50_000, table_row, "tokenize --model model --data rows --format csv"),
    "classify, rows": (3_000, table_row, "classify --model model --data rows --format csv --labels a,b"),
    "eval choice, items": (3_000, question, "eval --model model --task choice --data rows"),
    "perplexity, lines": (3_000, str, "eval --model model --task perplexity --data rows"),
    "train, lines of the corpus": (200_000, str, "train recipe.toml --out run{size}"),
    "perplexity under window(64), length": (
        32_768,
        None,
        "eval --model model --task perplexity --data long --mask window(64) --length {size} --limit 1",
    ),
    "generate under window(64), tokens": (
        2_000,
        None,
        "generate --model model --prompt a --mask window(64) --ignore-eos --max-tokens {size}",
    ),
    "check window(256), length": (32_768, None, "check window(256) --length {size} --layers 32"),
    "show causal, length": (100_000, None, "show causal --length {size}"),
}


def write_rows(path: Path, count: int, spell: Callable[[str], str]) -> None:
    chooser = random.Random(0)
    with path.open("w") as file:
        file.write("text,label\n" * (spell is table_row))
        file.writelines(spell(" ".join(chooser.choices(WORDS, k=12))) + "\n" for _ in range(count))


def cost_of(command: str, folder: Path) -> tuple[float, float]:
    finished = run([GRILLE, *command.split(), "--json"], folder, keep_output=False)
    return finished.seconds, finished.megabytes


def measure() -> bool:
    title = "growth: the whole command, with a byte-level model of width 64 and 2 layers."
    table(title, "job", "size", "s", "MB", "s at ten times", "MB at ten times")
    met = True
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "recipe.toml").write_text(RECIPE)
        write_rows(folder / "long", 10_000, str)
        write_rows(folder / "rows", 100, str)
        cost_of("train recipe.toml --out model", folder)
        for job, (usual, spell, command) in JOBS.items():
            results = []
            for size in (usual, 10 * usual):
                if spell:
                    write_rows(folder / "rows", size, spell)
                results.append(cost_of(command.format(size=size), folder))
            row(job, f"{usual:,}", *(f"{seconds:.2f} | {megabytes:.0f}" for seconds, megabytes in results))
            met &= all(large <= MOST_GROWTH * small for small, large in zip(*results, strict=True))
    return verdict(f"at most {MOST_GROWTH} times either", met)
