"""What a study reports beside its means: Holm's p, costs, bands and each head's attention."""

import itertools
import json
import re

import numpy as np
import pytest
import torch
import transformers
from runs import metrics, small_study, write_rows
from scipy import stats

ARMS = '[arms.causal]\n[arms.narrow]\nmask = "window(2)"\n[arms.wide]\nmask = "window(9)"\n'


def closed_test(raw):
    """Holm's p is the largest Bonferroni p of any set of hypotheses that holds this one."""
    sets = [own for size in range(len(raw)) for own in itertools.combinations(range(len(raw)), size + 1)]
    return [
        min(1, max(len(own) * min(raw[n] for n in own) for own in sets if one in own))
        for one in range(len(raw))
    ]


def test_holms_p_is_that_of_the_closed_test_in_each_family(grille, tmp_path):
    study = small_study(tmp_path, {"metrics": ["loss", "accuracy", "first_token_attention"]}, ARMS)
    for flags, families in [
        ([], [["loss", "accuracy", "first_token_attention"]]),
        (["--set", "primary=['accuracy']"], [["accuracy"], ["loss", "first_token_attention"]]),
    ]:
        arms = grille.json("compare", study, "--out", tmp_path / "out", *flags)["arms"]
        for names in families:
            family = [arms[arm][name]["difference"] for arm in ("narrow", "wide") for name in names]
            assert [one["holm_p"] for one in family] == pytest.approx(
                closed_test([one["p"] for one in family])
            )


def test_the_cost_counts_the_pairs_that_each_mask_shows(grille, tmp_path):
    rows = write_rows(tmp_path / "even.jsonl", [{"text": "a" * 20}] * 16)
    keys = {"data.train": rows, "data.valid": None, "data.pack": False, "seeds": [1, 2]}
    command = ["compare", small_study(tmp_path, keys, ARMS), "--out", tmp_path / "out"]
    cost = grille.json(*command)["cost"]
    sequences, layers, heads = 20 * 4, 2, 4
    for arm, window in {"causal": 20, "narrow": 2, "wide": 9}.items():
        pairs = sum(min(query + 1, window) for query in range(20))
        assert cost[arm]["training"]["visible_pairs"] == sequences * layers * heads * pairs
        assert cost[arm]["training"]["seconds"] > 0

    # The costs outlive the checkpoints, and a run that was stored without its pairs has no count.
    for file in tmp_path.glob("out/runs/*/*/checkpoint.safetensors"):
        file.unlink()
    log = tmp_path / "out/runs/wide/seed-2/metrics.jsonl"
    log.write_text(re.sub(r'"visible_pairs":\d+,', "", log.read_text()))
    cost["wide"]["training"]["visible_pairs"] = None
    assert grille.json(*command)["cost"] == cost


def test_a_band_is_the_interval_over_the_seeds(grille, tmp_path):
    curve = grille.json("compare", small_study(tmp_path), "--out", tmp_path / "out")["curves"]["narrow"][
        "valid_loss"
    ]
    losses = np.array(
        [metrics(tmp_path / f"out/runs/narrow/seed-{seed}", "valid_loss") for seed in (1, 2, 3)]
    )
    low, high = stats.ttest_1samp(losses, 0).confidence_interval()
    assert np.allclose([curve["low"], curve["y"], curve["high"]], [low, losses.mean(0), high])
    page = (tmp_path / "out/report.html").read_text()
    assert page.count("<polygon") == 4
    assert page.index("narrow − causal") < page.index("<table")


@torch.no_grad()
def test_each_heads_attention_is_pytorchs(grille, tmp_path):
    valid = write_rows(tmp_path / "one.jsonl", [{"text": "the cat sat"}])
    keys = {"seeds": [1], "data.valid": valid, "model.init_std": 0.3}
    grille.ok("compare", small_study(tmp_path, keys), "--out", tmp_path / "out")
    run = tmp_path / "out/runs/causal/seed-1"
    model = transformers.AutoModelForCausalLM.from_pretrained(run, attn_implementation="eager")
    expected = torch.cat(model(torch.tensor([list(b"the cat sat")]), output_attentions=True).attentions)
    (measured,) = (json.loads(file.read_text()) for file in run.glob("measured/*"))
    maps = [[head["cells"] for head in layer] for layer in measured["head_attention"]]
    assert np.allclose(maps, expected.flatten(2), atol=1e-5)
    assert (tmp_path / "out/report.html").read_text().count("<figcaption>layer 2, head 4<") == 2
