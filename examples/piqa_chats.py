"""Makes chats of PIQA (Bisk et al., 2020): each goal, with its right solution as the answer.

python examples/piqa_chats.py piqa.jsonl piqa-labels.lst FOLDER writes train.jsonl and valid.jsonl there.
"""

import json
import sys
from pathlib import Path

TRAIN, VALID = 400, 200


def write_chats(questions: Path, labels: Path, folder: Path) -> None:
    rows = map(json.loads, questions.read_text(encoding="utf-8").splitlines())
    lines = []
    for row, label in zip(rows, labels.read_text().split(), strict=True):
        turns = {"user": row["goal"], "assistant": row[f"sol{int(label) + 1}"]}
        messages = [{"role": role, "content": text.strip()} for role, text in turns.items()]
        lines.append(json.dumps({"messages": messages}) + "\n")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "train.jsonl").write_text("".join(lines[:TRAIN]))
    (folder / "valid.jsonl").write_text("".join(lines[-VALID:]))


if __name__ == "__main__":
    write_chats(*map(Path, sys.argv[1:]))
