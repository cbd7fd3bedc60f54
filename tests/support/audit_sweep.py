"""`make zoo`: audits every model of the zoo, and confirms each error by its own lines.

audit_sweep.py RESULTS.jsonl [name ...] adds a line for each model that the file lacks, or that is named.
"""

import concurrent.futures
import dataclasses
import gc
import json
import multiprocessing
import os
import pathlib
import signal
import sys
import time
import warnings

import torch
import transformers
import zoo

LONGEST = 70  # past the zoo's windows, and the chunks of 64 that linear attention has
CPU_SECONDS = 150
PRELOADED = ["zoo", "torch._inductor.compile_fx", "transformers.models.llama.modeling_llama"]


def quietly():
    torch.set_num_threads(1)
    torch.compiler.set_stance("force_eager")
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity(transformers.logging.CRITICAL)


def brief(error):
    return f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"


def build_and_run(name, back_end):
    model = zoo.build(name, back_end)
    ids = torch.arange(8, 22).view(2, 7)
    more = {"decoder_input_ids": ids} if name.startswith("seq2seq/") else {}
    assert model(input_ids=ids, use_cache=False, **more).logits.isfinite().all(), "its logits are not finite"
    return model


def findings_of(report, make):
    return [dataclasses.asdict(each) | {"make": make} for each in report.findings]


def audit(name):
    import sharing_sweep

    import grille

    row = {"class": zoo.EVERY[name], "findings": [], "probes": [], "unprobed": [], "skipped": []}
    for back_end in (None, "eager"):
        try:
            model = build_and_run(name, back_end)
        except Exception as error:
            return row if back_end else {"not built": brief(error)}
        report = grille.audit(model, max_length=LONGEST)
        known = [(each["check"], each["cause"]) for each in row["findings"]]
        found = findings_of(report, zoo.source(name, back_end))
        row["findings"] += [each for each in found if (each["check"], each["cause"]) not in known]
        row["probes"] += [[each.check, each.call, each.what, each.passed] for each in report.probes]
        row["unprobed"] += [gap for gap in report.unprobed if gap not in row["unprobed"]]
        row["skipped"] += [list(each) for each in report.skipped]
        if back_end is None and name in zoo.MODELS:
            row["sharing"] = sharing_sweep.outcome(name, model.config._attn_implementation)[0]
            torch.set_grad_enabled(True)
        if any(each.mode == "eager" for each in report.probes):  # else it cannot switch
            break
    return row


def audit_as_json(name):
    torch.compile = lambda function=None, **_: function or (lambda inner: inner)  # it would only take time
    return json.dumps(audit(name))


def confirm(finding):
    """What the finding's lines print, in f32 and in f64, and whether that bears it out."""

    def printed(convert):
        values = []
        zoo.run(f"{finding['make']}\n{convert}\n{finding['reproduce']}", print=values.append)
        return values[0].detach()

    try:
        value = printed("")
    except Exception as error:
        is_nan = finding["check"] == "nan" and "returned nan values" in str(error)
        return {"prints": brief(error), "confirmed": is_nan}
    if finding["check"] == "nan":
        return {"prints": "nan", "confirmed": not value.isfinite().all().item()}
    try:
        wide = printed("model.double()").item()
    except Exception:  # it does not run in f64
        wide = value.item()
    # A fault is as large in f64, where rounding would be gone.
    holds = [
        abs(each) < 1e-6
        if finding["check"] == "missing"
        else not each < max(1e-4, min(finding["size"], 1) / 2)
        for each in (value.item(), wide)
    ]
    return {"prints": f"{value.item():.2g}", "confirmed": all(holds)}


def confirm_without_grille(findings):
    results = [confirm(finding) for finding in findings]
    assert "grille" not in sys.modules
    return results


def limited(function, argument):
    quietly()
    gc.freeze()
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
    return function(argument)


def apart(function, argument):
    """In a new process, which has not imported grille, and may die."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED)
    with concurrent.futures.ProcessPoolExecutor(1, context) as pool:
        return pool.submit(limited, function, argument).result()


def examine(name):
    start = time.monotonic()
    try:
        row = json.loads(apart(audit_as_json, name))
        errors = [each for each in row.get("findings", []) if each["severity"] == "error"]
        for error, result in zip(
            errors, apart(confirm_without_grille, errors) if errors else [], strict=True
        ):
            error |= result
    except Exception as error:
        row = {"crashed": brief(error)}
    return {
        "name": name,
        "version": transformers.__version__,
        "seconds": round(time.monotonic() - start),
        **row,
    }


def read(path):
    return {row["name"]: row for row in map(json.loads, pathlib.Path(path).read_text().splitlines())}


def main(path, *names):
    pathlib.Path(path).touch()
    done = read(path)
    for name in set(names) - set(zoo.EVERY):
        print(f"{name}: transformers {transformers.__version__} has none.")
    wanted = [name for name in zoo.EVERY if (name in names if names else name not in done)]
    with concurrent.futures.ThreadPoolExecutor(int(os.environ.get("JOBS", os.cpu_count()))) as pool:
        for row in pool.map(examine, wanted):
            with open(path, "a") as file:
                print(json.dumps(row), file=file)
            errors = [
                each["check"] + "?" * (not each["confirmed"])
                for each in row.get("findings", [])
                if "confirmed" in each
            ]
            print(
                row["name"],
                f"{row['seconds']} s:",
                row.get("crashed") or row.get("not built") or " ".join(errors),
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
