"""The GPU route under the real compiler, with its Triton kernels interpreted, against the CPU kernel.

The interpreter takes over its process, so test_gpu_route.py and `make test-gpu-route` run the functions here
as `python interpreted.py NAME`.
"""

import contextlib
import os
import sys
import tempfile
import warnings
from unittest import mock

from grille.gpu_check import interpreter

CACHE = tempfile.TemporaryDirectory()
interpreter.start(CACHE.name)

import numpy as np  # noqa: E402
import torch  # noqa: E402
from definition import assert_agree, leaves, random_problem, results  # noqa: E402
from torch._dynamo.utils import counters  # noqa: E402

import grille  # noqa: E402
from grille import masks  # noqa: E402
from grille.gpu_check.agreement import families, score_terms  # noqa: E402

warnings.filterwarnings("error", "attention:|flex_attention called without")
torch.manual_seed(0)


def on_the_cpu():
    return mock.patch.dict(os.environ, GRILLE_ROUTE="auto")


def graphs():
    return counters["stats"]["unique_graphs"]


def inputs_of(batch, heads, key_heads, queries, keys, dim=16, value_dim=16):
    sizes = (heads, queries, dim), (key_heads, keys, dim), (key_heads, keys, value_dim)
    return [torch.randn(batch, *size) for size in sizes]


def assert_like_the_cpu(inputs, mask, **options):
    def run():
        own, terms, tensors = leaves(inputs, options, torch.float32)
        return results(*grille.attention(*own, mask, **terms | {"return_lse": True}), tensors)

    with on_the_cpu():
        expected = run()
    assert_agree(run(), expected, 2e-5)


def forty_calls():
    """Each mask meets inference_mode before it is trained under."""
    settings = torch._dynamo.config.get_config_copy(), torch._functorch.config.get_config_copy()
    rng = np.random.default_rng(0)
    for step, length in enumerate([40, 128, 77, 257, 4, 129, 100, 64, 6, 150]):
        batch, queries = 1 + step % 3, length if step % 4 else length // 2
        pads = masks.padding(np.arange(length) >= rng.integers(1, length // 2 + 1, (batch, 1)))
        mask = [
            masks.causal() & pads,
            masks.documents([length // 3, length - length // 3], "window(50)"),
            masks.tree(rng.integers(-1, np.arange(length))),
            masks.order(rng.permutation(length), strict=True),
        ][step % 4]
        for mode in torch.inference_mode, torch.enable_grad, torch.no_grad, contextlib.nullcontext:
            with mode():
                q, k, v = inputs_of(batch, 2, 1, queries, length)
                if step % 2:  # as a model's projections lay them out
                    q = q.transpose(1, 2).contiguous().transpose(1, 2)
                    k, v = torch.cat([k, v], 3).chunk(2, 3)
                if mode is contextlib.nullcontext:
                    v = k
                learners = [x.requires_grad_() for x in (q, k, v)[step % 3 :] if mode is torch.enable_grad]
                both = []
                for route in contextlib.nullcontext, on_the_cpu:
                    with route():
                        out = grille.attention(q, k, v, mask, softcap=1.0 + step, scale=0.3 + step / 50)
                    both.append(
                        [out, *(torch.autograd.grad(out.square().sum(), learners) if learners else [])]
                    )
                assert_agree(*both, 2e-5)
    # Training or not, times one batch row or more.
    assert graphs() == 4, graphs()
    assert settings == (torch._dynamo.config.get_config_copy(), torch._functorch.config.get_config_copy())


def every_form():
    chosen = families(140)
    for name in "left padding", "random tree", "query stream", "global tokens", "function", "per head":
        assert_like_the_cpu(inputs_of(2, 4, 2, 140, 140, 8, 3), chosen[name])
    # Spans, bits, and bits for each head.
    assert graphs() == 3, graphs()


def every_term():
    mask = masks.documents([[60, 40], [7, 93]], "causal & dilated(2)")
    assert mask.work(100).reordered
    assert_like_the_cpu(inputs_of(2, 4, 2, 100, 100, 20, 24), mask, **score_terms(100)["all terms"])


def narrow_heads_and_a_second_backward_pass():
    inputs = [x.requires_grad_() for x in inputs_of(1, 1, 1, 20, 20, 8, 3)]
    assert_like_the_cpu(inputs, "window(3)")
    for retained in False, True:
        out, lse = grille.attention(*inputs, "window(3)", return_lse=True)
        first = torch.autograd.grad(out.sum() + lse.sum(), inputs, retain_graph=retained)
    assert_agree(torch.autograd.grad(out.sum() + lse.sum(), inputs), first, 0)


def random_problems():
    for seed in range(200, 216):
        inputs, mask, options, _ = random_problem(seed)
        assert_like_the_cpu(inputs, mask, **options)


for name in sys.argv[1:]:
    counters.clear()
    globals()[name]()
    print(f"{name} passed.")
