"""`make test-zoo`: under `share_prefixes`, each causal architecture is equal or refused.

sharing_sweep.py [name ...] prints a line for each model and back end, and fails if any is neither.
"""

import collections
import copy
import sys
import warnings

import torch
import transformers
import zoo
from definition import assert_agree
from sharing import padded, results, with_labels

import grille
from grille.transformers import savings, share_prefixes

BACK_ENDS = ["eager", "sdpa", "grille", "flex_attention"]
TOLERANCE = 1e-4


def wide_call():
    """Its tree passes 8,192 tokens, where some layers begin to go by a token's index."""
    ids = torch.randint(8, 100, (48, 260), generator=torch.Generator().manual_seed(0))
    ids[:, :70] = ids[0, :70]
    return {"input_ids": ids, "use_cache": False}


def calls_for(model):
    """They are longer than the model's own test, and than the zoo's windows and chunks."""
    left = padded(side="left")
    routed = hasattr(model.config.get_text_config(), "output_router_logits")
    return [
        with_labels(padded()) | ({"output_router_logits": True} if routed else {}),
        with_labels(left, skip=0) | {"use_cache": False},  # the last left pad is scored
        left | {"position_ids": (left["attention_mask"].cumsum(1) - 1).clamp(min=0)},
        {"input_ids": padded()["input_ids"], "use_cache": False},
        padded() | {"labels": padded()["input_ids"]},
    ]


def compare(model, sharing, call, expected):
    """A fault is as large in f64, where rounding is gone."""
    try:
        assert_agree(results(sharing, call), expected, TOLERANCE)
    except AssertionError:
        wide = copy.deepcopy(model).double()
        assert_agree(
            results(copy.deepcopy(sharing).double(), call),
            results(wide, call | {"use_cache": False}),
            TOLERANCE / 100,
        )


def outcome(name, back_end):
    """Its class, and the details."""
    try:
        model = zoo.build(name, back_end)
        with torch.no_grad():
            assert model(**padded(), use_cache=False).logits.isfinite().all(), "its logits are not finite"
    except Exception as error:
        return "not built", repr(error)
    try:
        sharing = share_prefixes(copy.deepcopy(model))
    except grille.Error as error:
        return "refused", str(error).partition("prefixes: ")[2].partition("prefixes: ")[2]
    compared = 0
    calls = [(call, back_end != "flex_attention") for call in calls_for(model)]  # it has no backward on a CPU
    for call, has_gradients in calls + [(wide_call(), False)] * (back_end == "grille"):
        torch.set_grad_enabled(has_gradients)
        try:
            if "use_cache" not in call:
                model(**call)  # as it runs if it passes through
            expected = results(model, call | {"use_cache": False})
        except Exception:  # the model does not take this call even without sharing
            continue
        try:
            compare(model, sharing, call, expected)
        except Exception as error:
            return "WRONG", f"with {', '.join(call)}: {error!r}"
        compared += 1
    account = savings(sharing)
    is_used = account.tokens_after < account.tokens_before - account.pads
    return "equal" if is_used else "NEVER SHARED", f"{compared} compared. {account}"


def main(names):
    torch.compiler.set_stance("force_eager")
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity(transformers.logging.CRITICAL)
    tally = {back_end: collections.Counter() for back_end in BACK_ENDS}
    for name in names or zoo.MODELS:
        for back_end in BACK_ENDS:
            kind, details = outcome(name, back_end)
            tally[back_end][kind] += 1
            print(f"{name}, {back_end}: {kind}. {' '.join(details.split())[:240]}", flush=True)
            if kind == "not built" and back_end == "eager":  # only that build is checked for its size
                break
    for back_end, counts in tally.items():
        print(f"{back_end}: " + ", ".join(f"{count} {kind}" for kind, count in counts.most_common()))
    return any(kind.isupper() for counts in tally.values() for kind in counts)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
