"""Outputs and gradients on the device, against float64 over all pairs on the CPU."""

import functools
import importlib.util
import math
import os
from typing import Any

import numpy as np
import torch

from .. import masks
from .._attention import attention
from .._attention.call import StableMask
from ..masks._mask import Mask
from .checks import Checks, Setup, Skipped, Wrong

# The largest error of a tensor, as a share of its largest entry or of 1. The halves get 8 rounding steps.
TYPES = {"fp32": (torch.float32, 1e-4), "bf16": (torch.bfloat16, 2**-5), "fp16": (torch.float16, 2**-8)}
BATCH, HEADS, KEY_HEADS = 2, 4, 2


def families(length: int) -> dict[str, Mask]:
    """One or more masks for each word of the language. `length` is a multiple of 20."""
    rng = np.random.default_rng(0)
    index, third = np.arange(length), length // 3
    branches = index - 1
    branches[[third, 2 * third]] = third // 2
    return {
        "full": masks.full(),
        "causal": masks.causal(),
        "diagonal": masks.diagonal(),
        "window": masks.window(third),
        "dilated window": masks.band(third, third) & masks.dilated(3),
        "prefix LM": masks.causal() | masks.prefix(third),
        "streaming": masks.causal() & (masks.window(30) | masks.prefix(4)),
        "global tokens": masks.band(9, 9) | masks.global_tokens([0, third]),
        "chunks": masks.chunks(50),
        "block causal": masks.block_causal(16),
        "neighborhood": masks.neighborhood([length // 10, 10], [5, 3]),
        "documents": masks.documents([[third, length - third], [length - 7, 7]], "causal"),
        "left padding": masks.causal() & masks.padding([index >= 0, index >= third]),
        "shared prefix": masks.tree(branches),
        "paths": masks.paths(branches, masks.window(third)),
        "random tree": masks.tree(rng.integers(-1, index)),
        "permutation": masks.order([rng.permutation(length) for _ in range(BATCH)]),
        "query stream": masks.order(rng.permutation(length), strict=True),
        "eviction": masks.columns(index, index + rng.integers(1, length, length)),
        "blocks": masks.blocks(20, "window(2)"),
        "block diffusion": masks.block_diffusion(length // 2, 10),
        "per head": masks.per_head(["causal", "dilated(2)", "~causal", masks.order(rng.permutation(length))]),
        "matrix": masks.matrix(rng.random((length, length)) < 0.2),
        "function": masks.matrix(lambda b, h, i, j: (i * j + b) % 5 < 2),
    }


def score_terms(length: int) -> dict[str, dict[str, Any]]:
    normal = functools.partial(torch.randn, generator=torch.Generator().manual_seed(0))
    each: dict[str, dict[str, Any]] = {
        "scale": {"scale": 0.07},
        "softcap": {"softcap": 2.0},
        "alibi": {"alibi": [2.0 ** -(head + 2) for head in range(HEADS)]},
        "relative_bias": {"relative_bias": normal(HEADS, 41)},
        "bias": {"bias": normal(1, HEADS, length, length)},
        "sinks": {"sinks": normal(HEADS)},
        "stablemask": {"stablemask": StableMask(length)},
        "relative_gain": {"relative_gain": 1 + normal(HEADS, 21) / 2},
        "dropout": {"dropout": 0.1, "seed": 7},
        "return_lse": {"return_lse": True},
    }
    together = {name: value for options in each.values() for name, value in options.items()}
    return each | {"a second softcap": {"softcap": 30.0}, "all terms": together}


def outputs_and_gradients(inputs: list[Any], mask: Mask, options: dict[str, Any], device: str) -> list[Any]:
    inputs = [x.detach().to(device).requires_grad_() for x in inputs]
    wide = torch.promote_types(inputs[0].dtype, torch.float32)
    learned = {
        name: x.detach().to(device, wide).requires_grad_()
        for name, x in options.items()
        if torch.is_tensor(x)
    }
    result = attention(inputs[0], inputs[1], inputs[2], mask, **options | learned)
    outputs = list(result) if isinstance(result, tuple) else [result]
    generator = torch.Generator().manual_seed(1)
    # Rounded, so that every type gets the same ones.
    given = [torch.randn(x.shape, generator=generator).bfloat16().to(x) for x in outputs]
    gradients = torch.autograd.grad(outputs, [*inputs, *learned.values()], given)
    return [x.detach().cpu().double() for x in (*outputs, *gradients)]


def error_of(actual: list[Any], expected: list[Any], tolerance: float) -> float:
    errors = []
    for number, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        ours, theirs = ours.double(), theirs.double()
        size = max(1.0, float(theirs.nan_to_num(neginf=0).abs().max()))
        errors.append(float(torch.where(ours == theirs, 0, ours - theirs).abs().max()) / size)
        if math.isnan(errors[-1]) or errors[-1] > tolerance:
            raise Wrong(f"output or gradient {number} is off by {errors[-1]:.2g}, over {tolerance:.2g}")
    return max(errors)


def compare(
    setup: Setup, kind: str, mask: Mask, options: dict[str, Any], shape: tuple[int, int, int, int]
) -> dict[str, Any]:
    """`shape` is queries, keys, dim and the values' dim."""
    (dtype, tolerance), (queries, keys, dim, value_dim) = TYPES[kind], shape
    generator = torch.Generator().manual_seed(2)
    sizes = (HEADS, queries, dim), (KEY_HEADS, keys, dim), (KEY_HEADS, keys, value_dim)
    inputs = [torch.randn(BATCH, *size, generator=generator).to(dtype) for size in sizes]
    actual = outputs_and_gradients(inputs, mask, options, setup.device)
    expected = outputs_and_gradients([x.double() for x in inputs], mask, options, "cpu")
    return {"error": error_of(actual, expected, tolerance), "limit": tolerance}


def square(setup: Setup) -> tuple[int, int, int, int]:
    return (140, 140, 16, 16) if setup.is_tiny else (700, 700, 64, 64)


def mask_checks(setup: Setup, kind: str) -> Checks:
    shape = square(setup)
    return {
        name: functools.partial(compare, setup, kind, mask, {}, shape)
        for name, mask in families(shape[0]).items()
    }


def term_checks(setup: Setup, kind: str) -> Checks:
    shape = square(setup)
    mask = families(shape[0])["documents"]
    return {
        name: functools.partial(compare, setup, kind, mask, options, shape)
        for name, options in score_terms(shape[0]).items()
    }


def shape_checks(setup: Setup) -> Checks:
    length = square(setup)[0]
    shapes = {f"dim {dim}": (length, length, dim, dim) for dim in (8, 80, 256, 512)}
    shapes |= {"dim 24, values 40": (length, length, 24, 40), "one query": (1, length, 64, 64)}
    return {
        name: functools.partial(compare, setup, "bf16", masks.window(60), {}, shape)
        for name, shape in shapes.items()
    }


def flash_checks(setup: Setup) -> Checks:
    os.environ["GRILLE_GPU_KERNEL"] = "flash"  # each section has a process of its own
    shape = square(setup)
    chosen, terms = families(shape[0]), score_terms(shape[0])

    def check(family: str, options: dict[str, Any]) -> dict[str, Any]:
        if not importlib.util.find_spec("flash_attn") or not importlib.util.find_spec("flash_attn.cute"):
            raise Skipped("FlashAttention 4 is not installed")
        return compare(setup, "bf16", chosen[family], options, shape)

    by_mask: Checks = {
        name: functools.partial(check, name, {}) for name in ("documents", "random tree", "matrix")
    }
    return by_mask | {
        name: functools.partial(check, "documents", terms[name]) for name in ("softcap", "sinks")
    }
