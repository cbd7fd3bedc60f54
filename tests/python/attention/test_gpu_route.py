"""The route of CUDA tensors, taken by CPU tensors under GRILLE_ROUTE=gpu."""

import os
import subprocess
import sys
from unittest import mock

import numpy as np
import pytest
import torch
from conftest import ROOT
from definition import assert_agree, define, inputs_of, leaves, random_problem, results
from model_pairs import IDS, RIGHT, assert_same, pair
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn.attention import flex_attention

import grille
from grille import masks
from grille._attention.gpu import flex, graphs, layout
from grille._attention.gpu.layout import layout_of
from grille.masks._extent import Extent

pytestmark = pytest.mark.filterwarnings("ignore:flex_attention called without")


@pytest.fixture(autouse=True)
def gpu_route(monkeypatch):
    monkeypatch.setenv("GRILLE_ROUTE", "gpu")
    yield
    torch.compiler.reset()


@pytest.fixture
def passes(monkeypatch):
    """Runs FlexAttention by its definition, which needs no Triton and no time to compile, and counts."""
    run = mock.Mock(side_effect=lambda _constants, _tensors, *arguments: flex.fused_attention(*arguments))
    monkeypatch.setattr(flex.GRAPHS, "run", run)
    monkeypatch.setattr(flex_attention, "_validate_device", lambda *_: None)
    return run


def on_the_cpu(function, *arguments, **options):
    with mock.patch.dict(os.environ, GRILLE_ROUTE="auto"):
        return function(*arguments, **options)


@pytest.mark.parametrize("names", ["forty_calls", "narrow_heads_and_a_second_backward_pass every_term"])
def test_the_triton_kernels_agree_with_the_cpu_kernel(names):
    run = subprocess.run(
        [sys.executable, ROOT / "tests/support/interpreted.py", *names.split()],
        env=os.environ | {"PYTHONPATH": str(ROOT / "python")},
        capture_output=True,
        text=True,
    )
    assert run.stdout.count("passed.") == len(names.split()), run.stderr[-6000:]


@pytest.mark.parametrize("seed", range(200, 216))
def test_random_problems_agree_with_float64(seed, passes):
    inputs, mask, options, known = random_problem(seed)
    if "dropout" in options:
        drops = {name: options[name] for name in ("dropout", "seed")}
        known["keeps"] = grille.attention_weights(inputs[0] * 0, inputs[1], **drops) != 0
    inputs, options, tensors = leaves(inputs, options, torch.float32)
    actual = results(*grille.attention(*inputs, mask, **options, return_lse=True), tensors)
    inputs, options, tensors = leaves(inputs, options, torch.float64)
    assert_agree(actual, results(*define(*inputs, **known, **options)[:2], tensors), 2e-5)
    assert passes.call_count == 1 + ("dropout" in options) + ("relative_gain" in options)


RANKS = np.random.default_rng(0).permutation(300)


@pytest.mark.parametrize(
    ("mask", "queries", "options", "by_sdpa"),
    [
        ("full", 300, {"scale": 0.1}, True),
        ("causal", 300, {}, True),
        ("causal", 1, {}, True),
        ("causal", 9, {"q_offset": 0}, True),
        (masks.order(RANKS), 300, {}, True),
        ("causal", 9, {}, False),
        ("causal", 300, {"scale": -0.1}, False),
        ("causal", 300, {"softcap": 2}, False),
        ("causal", 300, {"dropout": 0.2, "seed": 1}, False),
        ("window(299)", 300, {}, False),
        (masks.order(RANKS, strict=True), 300, {}, False),
    ],
)
def test_sdpa_takes_exactly_the_calls_that_it_can_honour(mask, queries, options, by_sdpa, passes):
    inputs = q, k, v = inputs_of(2, 2, 300, 8)

    def run():
        out = grille.attention(q[:, :, :queries], k[:, :1], v[:, :1], mask, **options)
        return [out, *torch.autograd.grad(out.square().sum(), inputs)]

    assert_agree(run(), on_the_cpu(run), 2e-5)
    assert passes.called != by_sdpa


@pytest.mark.parametrize("mask", ["causal", "window(20)"])
def test_dropout_without_a_seed_follows_pytorchs_generator(mask, passes):
    q, identity = torch.zeros(1, 4, 64, 8), torch.eye(64).expand(1, 4, 64, 64)
    drawn = []
    for seed in 0, 0, 1:
        torch.manual_seed(seed)
        drawn.append(grille.attention(q, q, identity, mask, dropout=0.25))
    whole, kept = grille.attention_weights(q, q, mask), drawn[0] != 0
    assert drawn[0].equal(drawn[1]) and not drawn[0].equal(drawn[2])
    assert_agree([drawn[0]], [whole * kept / 0.75], 1e-6)
    assert 0.72 < kept.sum() / (whole != 0).sum() < 0.78


def test_a_permutation_has_the_blocks_of_causal():
    extent, cpu = Extent(300, 300, 1, 1), torch.device("cpu")
    shuffled, causal = (layout_of(mask, extent, cpu).blocks for mask in (masks.order(RANKS), masks.causal()))
    assert all(map(torch.equal, shuffled.lists, causal.lists))


def test_layers_and_equal_texts_share_a_layout(passes):
    layout.interned.cache_clear()
    inputs, documents = inputs_of(1, 1, 40, 8), masks.documents([15, 25])
    with mock.patch.object(layout, "Layout", wraps=layout.Layout) as made:
        for _ in range(3):
            grille.attention(*inputs, "window(5)")
            grille.attention(*inputs, documents)
    assert made.call_count == 2


@pytest.mark.parametrize("shape", [(0, 5, 5), (2, 0, 5), (2, 5, 0)])
def test_empty_inputs_give_what_the_cpu_gives(shape):
    batch, queries, keys = shape
    inputs = [torch.ones(batch, 2, length, 8) for length in (queries, keys, keys)]
    call = (*inputs, "window(2)")
    torch.testing.assert_close(
        grille.attention(*call, sinks=1.0, return_lse=True),
        on_the_cpu(grille.attention, *call, sinks=1.0, return_lse=True),
    )


@pytest.mark.parametrize("family", ["gemma2", "gpt_oss", "t5"])
def test_models_agree_with_eager(family, passes):
    more = {"decoder_input_ids": IDS} if family == "t5" else {}
    assert_same(pair(family), RIGHT.bool(), attention_mask=RIGHT, **more)
    assert passes.called


def test_a_compiled_model_breaks_its_graph_and_keeps_its_sparse_mask(passes):
    eager, ours = pair("mistral")
    with mock.patch.object(masks, "matrix", side_effect=AssertionError("a dense mask")), torch.no_grad():
        assert_agree([torch.compile(ours, backend="eager")(IDS).logits], [eager(IDS).logits], 2e-5)
    torch.compiler.reset()
    with pytest.raises(torch._dynamo.exc.Unsupported):
        torch.compile(lambda q: grille.attention(q, q, q), backend="eager", fullgraph=True)(
            torch.ones(1, 1, 2, 2)
        )


def test_export_records_flexattention_and_other_tracers_are_refused(passes):
    class Attend(torch.nn.Module):
        def forward(self, q, k, v):
            return grille.attention(q, k, v, "window(7)", softcap=2.0)

    inputs = tuple(x.detach() for x in inputs_of(1, 2, 30, 8))
    exported = torch.export.export(Attend(), inputs).module()
    assert_agree([exported(*inputs), Attend()(*inputs)], [on_the_cpu(Attend(), *inputs)] * 2, 2e-5)
    with pytest.raises(grille.Error, match="tracers"):
        make_fx(Attend())(*inputs)


def test_it_warns_when_it_must_run_unfused():
    call = *(x.detach() for x in inputs_of(1, 1, 9, 8)), "window(2)"
    with torch.compiler.set_stance("force_eager"), pytest.warns(UserWarning, match="switched off"):
        assert_agree([grille.attention(*call)], [on_the_cpu(grille.attention, *call)], 2e-5)


def test_a_kind_of_call_that_meets_the_recompile_limit_warns_and_stays_compiled(monkeypatch):
    compile = torch.compile
    monkeypatch.setattr(
        torch, "compile", lambda function, **options: compile(function, backend="eager", **options)
    )
    doubled, x = graphs.GraphCache(lambda x, name: x * len(name)), torch.ones(3)
    with pytest.warns(UserWarning, match="recompile limit") as caught:
        assert [doubled.run((), [x], x, "a" * n)[0] for n in range(10)] == list(range(10))
    assert len(caught) == 1


def test_the_flash_back_end_is_asked_for_by_name(monkeypatch, passes):
    monkeypatch.setenv("GRILLE_GPU_KERNEL", "flash")
    passes.side_effect = lambda _constants, _tensors, inputs, *_: (inputs[2], None)
    grille.attention(*inputs_of(1, 1, 9, 16, dtype=torch.bfloat16), "causal")
    assert {"BACKEND": "FLASH"} in [x for x in passes.call_args.args if isinstance(x, dict)]
    with pytest.raises(grille.Error, match="takes bf16 and fp16"):
        grille.attention(*inputs_of(1, 1, 9, 16), "causal")


@pytest.mark.parametrize(
    ("setting", "dim", "options", "cause"),
    [
        ({"GRILLE_ROUTE": "cuda"}, 8, {}, "GRILLE_ROUTE is 'cuda'"),
        ({"GRILLE_GPU_KERNEL": "fast"}, 8, {}, "auto, triton, flash"),
        ({}, 513, {}, "from 1 to 512"),
        ({}, 8, {"dropout": 1.0}, "below 1"),
        ({}, 8, {"positions": [1, 2]}, "positions is"),
        ({}, 8, {"bias": torch.ones(3, 3)}, "does not broadcast"),
    ],
)
def test_bad_input_is_refused_by_name(setting, dim, options, cause):
    with mock.patch.dict(os.environ, setting), pytest.raises(grille.Error, match=cause):
        grille.attention(*inputs_of(1, 1, 9, dim), "causal", **options)
