"""`make zoo`: writes the manual's page from the results of audit_sweep.py.

zoo_page.py PAGE RESULTS.jsonl ... takes a file for each version of transformers, oldest first. It fails if an
audit crashed, or if fewer than 95% of the errors are confirmed.
"""

# ruff: noqa: E501 (the page's lines)
import pathlib
import sys

import torch
import zoo
from audit_sweep import LONGEST, read

INTRODUCTION = """\
# The zoo

Which of transformers' architectures are safe to pack, to pad on the left and to share prefixes on, and which are wrong under a call that they document.
`make zoo` [audits](auditing.md) a tiny random model of each, and writes this page.

{counts}

The models run in f32 on a CPU, with PyTorch {torch}, at lengths up to {longest}, on each of eager, SDPA and FlexAttention that they have. Their windows are 6
tokens. A fault in a GPU kernel, or one that needs a trained model's size, does not show here: audit the model that you use. A name with a colon has an option on that changes its
attention.

## Which calls are safe

| column | says |
|---|---|
| pack | `positions`: restarting `position_ids` keep documents apart, with `use_cache=False` and no `attention_mask`. `4D`: it also takes a 4D mask that parts them. |
| pad left | `mask`: an `attention_mask` is enough. `positions`: it also needs `position_ids` that count the real tokens. |
| share | whether [`share_prefixes`](sharing.md) accepts it and gives the same logits and gradients |

A call is safe only if it is so on every back end. Where the versions differ, the older comes first. A dash is a call that does not apply or that raises.

| model | pack | pad left | share | errors |
|---|---|---|---|---|
"""

ERRORS = """
## The errors

Each example runs without grille, after these lines, and prints a difference that should be about 0; under `missing` it prints a 0 that should be more. An error counts as confirmed if
its lines, run in a process of their own, print at least 1e-4 and half of what the audit measured, in f32 and, if the model runs so, in f64. Only those are listed.

```py
{tiny}```
"""


def errors_of(row):
    return [each for each in row.get("findings", []) if each["severity"] == "error"]


def first_safe(row, names, holds):
    """The name of the first call whose probes, among those that `holds` picks, all passed."""
    outcomes = {
        name: [passed for check, own, what, passed in row["probes"] if holds(check, own, what, call)]
        for call, name in names.items()
    }
    safe = [name for name, passed in outcomes.items() if passed and all(passed)]
    return safe[0] if safe else "no" if any(outcomes.values()) else "–"


def cells(row):
    def is_packing(check, own, _what, call):
        return (
            check in ("packing", "future")
            and own == call
            and any(p[:2] == ["packing", call] for p in row["probes"])
        )

    def is_left(check, own, what, call):
        return check == "padding" and own == call and "left pads against" in what

    return [
        first_safe(row, {"positions": "positions", "positions+4d": "4D"}, is_packing),
        first_safe(row, {"mask": "mask", "mask+positions": "positions"}, is_left),
        {"equal": "yes", "refused": "refused"}.get(row.get("sharing"), "–"),
        ", ".join(dict.fromkeys(each["check"] for each in errors_of(row) if each["confirmed"])) or "none",
    ]


def anchor(name):
    return "".join(letter for letter in name if letter not in "/:")


def table_row(name, rows):
    joined = [" → ".join(dict.fromkeys(column)) for column in zip(*map(cells, rows), strict=True)]
    errors = "" if joined[-1] == "none" else f"[{joined[-1]}](#{anchor(name)})"
    return f"| {' | '.join([name, *joined[:-1], errors])} |\n"


def error_section(name, rows):
    found = {}  # the newest version's lines stand for all
    for row in rows:
        for error in filter(lambda each: each["confirmed"], errors_of(row)):
            key = (error["check"], error["cause"], error["part"])
            found[key] = (error, [*found.get(key, (None, []))[1], row["version"]])
    text = f"\n### {name}\n" if found else ""
    for error, versions in found.values():
        text += (
            f"\n`{error['check']}`, in {' and '.join(versions)} ({', '.join(error['modes'])}). {error['message']}\n\n"
            f"<details><summary>The lines, which print {error['prints']}</summary>\n\n"
            f"```py\n{error['make']}\n{error['reproduce']}\n```\n\n</details>\n"
        )
    return text


def main(page, *paths):
    versions = [read(path) for path in paths]
    counts = (
        "| transformers | audited | with an error | errors | confirmed | not built at this size |\n"
        + "|---" * 6
        + "|"
    )
    is_sound = True
    for results in versions:
        rows = list(results.values())
        errors = [error for row in rows for error in errors_of(row)]
        confirmed = sum(error["confirmed"] for error in errors)
        figures = [
            rows[0]["version"],
            sum("findings" in row for row in rows),
            sum(bool(errors_of(row)) for row in rows),
            len(errors),
            confirmed,
            sum("not built" in row for row in rows),
        ]
        counts += f"\n| {' | '.join(map(str, figures))} |"
        for row in rows:
            if "crashed" in row or row.get("sharing", "").isupper():
                print(
                    f"{row['name']} in {row['version']}: {row.get('crashed') or 'sharing is ' + row['sharing']}"
                )
                is_sound = False
        is_sound &= confirmed >= 0.95 * len(errors)
    names = sorted({name for results in versions for name in results}, key=lambda name: ("/" in name, name))
    audited = {name: [each[name] for each in versions if "findings" in each.get(name, {})] for name in names}
    text = INTRODUCTION.format(counts=counts, torch=torch.__version__.partition("+")[0], longest=LONGEST)
    text += "".join(table_row(name, rows) for name, rows in audited.items() if rows)
    text += f"\nNot built: {', '.join(name for name, rows in audited.items() if not rows)}.\n"
    text += ERRORS.format(tiny=zoo.TINY) + "".join(error_section(*each) for each in audited.items())
    pathlib.Path(page).write_text(text)
    print(counts)
    return not is_sound


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
