"""A LoRA fine-tune of SmolLM2-135M on chats made from PIQA, against TRL's `SFTTrainer` with packing."""

import json
import sys
import tempfile
from pathlib import Path

from harness import GRILLE, ROOT, data_file, json_of, row, run, table, verdict

TARGET = 1.35
RECIPE = ROOT / "examples/recipes/chat.toml"


def held_out_loss(model: str | Path, folder: Path) -> float:
    command = [
        GRILLE,
        "eval",
        "--model",
        model,
        "--task",
        "perplexity",
        "--data",
        folder / "valid.jsonl",
        "--json",
    ]
    return float(json_of(command)["loss"])


def measure() -> bool:
    """One epoch each, since that takes minutes. The times leave out loading, tokenizing and saving."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        files = [data_file(f"tasks/{own}") for own in ("piqa.jsonl", "piqa-labels.lst")]
        run([sys.executable, ROOT / "examples/piqa_chats.py", *files, folder])
        data = f"--set=data.train={folder / 'train.jsonl'}"
        ours = run([GRILLE, "train", RECIPE, data, "--out", folder / "grille", "--json"])
        theirs = run([sys.executable, Path(__file__).with_name("sft_trl.py"), folder])
        results = [json.loads(own.output.splitlines()[-1]) for own in (ours, theirs)]
        seconds = [results[0]["tokens"] / results[0]["tokens_per_second"], results[1]["seconds"]]
        base = json.loads((folder / "grille/adapter_config.json").read_text())["base_model_name_or_path"]
        losses = [held_out_loss(own, folder) for own in (base, folder / "grille", folder / "trl")]
        (folder / "some.jsonl").write_text(
            "".join((folder / "valid.jsonl").read_text().splitlines(True)[:32])
        )
        command = [
            GRILLE,
            "generate",
            "--chat",
            "--model",
            folder / "grille",
            "--data",
            folder / "some.jsonl",
        ]
        stops = [
            own["stop"] for own in json_of([*command, "--seed", 0, "--max-tokens", 256, "--json"])["results"]
        ]
    table(
        "sft: one epoch of 400 chats.", "trainer", "steps", "seconds", "peak MB", "held-out loss on answers"
    )
    row("none", "", "", "", f"{losses[0]:.3f}")
    for title, result, own, finished, loss in zip(
        ("grille", "TRL"), results, seconds, (ours, theirs), losses[1:], strict=True
    ):
        row(title, str(result["steps"]), f"{own:.0f}", f"{finished.megabytes:,.0f}", f"{loss:.3f}")
    print(f"\n{seconds[1] / seconds[0]:.2f}x. {stops.count('eos')} of {len(stops)} samples stop at EOS.")
    return verdict(
        f"{TARGET}x, and a lower loss", seconds[1] >= TARGET * seconds[0] and losses[1] < losses[0]
    )
