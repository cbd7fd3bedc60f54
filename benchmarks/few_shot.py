"""What shots and calibration do to SmolLM2-135M's accuracy. There is no target."""

import json

import numpy as np
from harness import GRILLE, data_file, row, run, table
from scipy.stats import binomtest

MODEL, TEMPLATE = "HuggingFaceTB/SmolLM2-135M-Instruct", "Review: {text}\nThe movie is"


def accuracy(scores: np.typing.NDArray[np.float64], gold: list[int]) -> str:
    test = binomtest(int((scores.argmax(1) == gold).sum()), len(gold))
    return "{:.3f} [{:.3f}, {:.3f}]".format(test.statistic, *test.proportion_ci(method="wilson"))


def measure() -> bool:
    table(
        "few_shot: accuracy on the dev sets.",
        "data",
        "shots",
        "plain",
        "calibrated",
        "commonest label",
        "seconds",
    )
    for name in ("sst", "cfimdb"):
        dev, train, labels = (
            data_file(f"reviews/{name}-{own}") for own in ("dev.txt", "train.txt", "label-mapping.json")
        )
        gold = [int(line.split("|||")[0]) for line in dev.read_text(encoding="utf-8").splitlines()]
        command = [
            GRILLE,
            "classify",
            "--model",
            MODEL,
            "--data",
            dev,
            "--labels",
            labels,
            "--template",
            TEMPLATE,
        ]
        for shots in (0, 8):
            finished = run([*command, "--examples", train, "--shots", shots, "--calibrate", "--json"])
            result = json.loads(finished.output)
            calibrated = np.array(result["scores"])
            cells = [accuracy(own, gold) for own in (calibrated + result["bias"], calibrated)]
            row(name, str(shots), *cells, f"{result['majority_baseline']:.3f}", f"{finished.seconds:.0f}")
    return True
