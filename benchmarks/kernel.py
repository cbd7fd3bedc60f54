"""The forward kernel as a share of the FMA peak; attention.cpp measures it."""

import json

from harness import BIN, row, run, table, verdict

TARGET = 0.70


def measure() -> bool:
    cases = {
        case["mask"]: case for case in map(json.loads, run([BIN / "bench_attention"]).output.splitlines())
    }
    title = f"kernel: 8 heads of 64, length 4,096, fp32, {cases['causal']['simd']}, planning included."
    table(title, "mask", "ms", "GFLOP/s, visible pairs only", "FMA peak", "share")
    shares = {mask: case["gflops"] / case["peak"] for mask, case in cases.items()}
    for mask, case in cases.items():
        row(
            mask,
            f"{1000 * case['seconds']:.1f}",
            f"{case['gflops']:.0f}",
            f"{case['peak']:.0f}",
            f"{shares[mask]:.0%}",
        )
    return verdict(f"causal at {TARGET:.0%} of the peak", shares["causal"] >= TARGET)
