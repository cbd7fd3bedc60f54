"""The values and gradients of `grille.attention`."""

import json
import math

import numpy as np
import pytest
import torch
from conftest import ROOT
from definition import assert_agree, define, leaves, random_problem, results

import grille
from grille import StableMask, _core, masks


@pytest.fixture
def use_target():
    yield _core.use_simd_target
    _core.use_simd_target(_core.simd_targets()[0])


@pytest.fixture(params=_core.simd_targets())
def target(request, use_target):
    use_target(request.param)


@pytest.fixture
def use_threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


def normal(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def ours(inputs, mask, options, dtype=torch.float32):
    inputs, options, tensors = leaves(inputs, options, dtype)
    return results(*grille.attention(*inputs, mask, return_lse=True, **options), tensors)


def expected_results(inputs, options, known):
    if "dropout" in options:
        q, k = (torch.zeros(*x.shape[:3], 1) for x in inputs[:2])
        known = known | {
            "keeps": grille.attention_weights(q, k, dropout=options["dropout"], seed=options["seed"]) != 0
        }
    inputs, options, tensors = leaves(inputs, options, torch.float64)
    out, lse, weights = define(*inputs, **known, **options)
    return results(out, lse, tensors), weights.detach()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_the_known_cases(dtype, target):
    for case in map(json.loads, (ROOT / "tests/ops/cases.jsonl").read_text().splitlines()):
        v = (
            torch.tensor([math.nan if x is None else x for x in case["values"]], dtype=dtype)
            .view(1, 1, -1, 1)
            .requires_grad_()
        )
        q, k = torch.zeros(1, 1, case.get("queries", v.shape[2]), 1, dtype=dtype), torch.zeros_like(v)
        options = case.get("options", {})
        if "stablemask" in options:
            options["stablemask"] = StableMask(**options["stablemask"])
        out = grille.attention(q, k, v, case["mask"], **options)
        assert out.flatten().tolist() == pytest.approx(case["output"], abs=1e-6), case["name"]
        arrays = grille.attention(q.numpy(), k.numpy(), v.detach().numpy(), case["mask"], **options)
        assert arrays.ravel().tolist() == pytest.approx(case["output"], abs=1e-6), case["name"]
        if "dv" in case:
            out.sum().backward()
            assert v.grad.flatten().tolist() == pytest.approx(case["dv"], abs=1e-6), case["name"]


@pytest.mark.parametrize("seed", range(160))
def test_outputs_and_every_gradient_agree_with_float64_on_every_target(seed, use_target):
    inputs, mask, options, known = random_problem(seed)
    expected, weights = expected_results(inputs, options, known)
    for name in reversed(_core.simd_targets()):
        use_target(name)
        assert_agree(ours(inputs, mask, options), expected, 2e-5)
    assert_agree([grille.attention_weights(*inputs[:2], mask, **options)], [weights], 1e-5)
    if seed % 4 == 1:
        assert_agree(ours(inputs, mask, options, torch.float64), expected, 1e-10)
        for dtype, tolerance in [(np.float32, 2e-5), (np.float64, 1e-10)]:
            out, lse = grille.attention(
                *(x.numpy().astype(dtype) for x in inputs), mask, return_lse=True, **options
            )
            assert out.dtype == dtype
            assert_agree([torch.from_numpy(out), torch.from_numpy(lse)], expected[:2], tolerance)


@pytest.mark.parametrize("mask", ["causal", "window(200) | prefix(3)", "dilated(2)"])
def test_the_bits_depend_neither_on_the_run_nor_on_the_threads(mask, use_threads):
    inputs = [normal(1, 2, 1100, 16), normal(1, 1, 1100, 16, seed=1), normal(1, 1, 1100, 16, seed=2)]
    options = {
        "relative_bias": normal(2, 65),
        "relative_gain": normal(2, 9),
        "bias": normal(1100),
        "sinks": normal(2),
    }
    runs = []
    for threads in (1, 2, 2, 5):
        use_threads(threads)
        runs.append(ours(inputs, mask, options))
    assert all(torch.equal(one, other) for run in runs[1:] for one, other in zip(run, runs[0], strict=True))
    visible = torch.from_numpy(masks.parse(mask).to_dense(1100))
    assert_agree(runs[0], expected_results(inputs, options, {"visible": visible})[0], 2e-5)


@pytest.mark.parametrize("gamma", [None, 0.0, 0.5])
def test_stablemask_is_the_papers_two_masks(gamma):
    """softmax(A * C + P) * C, with C the causal matrix and P the pseudo-scores -t gamma in each future column
    t.
    """
    length, heads = 70, 4
    inputs, _, tensors = leaves(
        [normal(2, heads, length, 8, seed=seed) for seed in range(3)], {}, torch.float64
    )
    q, k, v = inputs
    slopes = torch.tensor([2 ** (-8 * h / heads) if gamma is None else gamma for h in range(1, heads + 1)])
    causal = torch.ones(length, length).tril()
    filled = q @ k.mT / 8**0.5 * causal - slopes[:, None, None] * torch.arange(length) * (1 - causal)
    expected = results((filled.softmax(-1) * causal) @ v, filled.logsumexp(-1), tensors)
    assert_agree(ours(inputs, "causal", {"stablemask": StableMask(length, gamma)}), expected, 1e-5)


def test_a_packed_or_left_padded_document_gets_its_result_alone():
    options = {
        "stablemask": StableMask(64),
        "alibi": [0.3, 0.01],
        "relative_bias": normal(2, 11),
        "relative_gain": normal(2, 7),
    }
    inputs = [normal(1, 2, 90, 8, seed=seed).requires_grad_() for seed in range(3)]

    def last_fifty(out):
        return [out[:, :, -50:], *torch.autograd.grad(out[:, :, -50:].square().sum(), inputs)]

    alone = last_fifty(grille.attention(*(x[:, :, 40:] for x in inputs), "causal", **options))
    for mask in (masks.documents([40, 50], "causal"), masks.causal() & masks.padding([0] * 40 + [1] * 50)):
        assert_agree(last_fifty(grille.attention(*inputs, mask, **options)), alone, 1e-6)


@pytest.mark.parametrize("poison", [math.nan, math.inf])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_what_is_hidden_reaches_no_output_and_no_gradient(poison, dtype, target):
    keep = torch.arange(100) % 50 >= 7
    mask = masks.matrix(keep[:, None] & keep) & masks.causal()
    options = {
        "softcap": 9.0,
        "relative_bias": normal(2, 5),
        "relative_gain": normal(2, 5),
        "sinks": normal(2),
        "bias": normal(100, 100),
    }
    clean = [normal(1, 2, 100, 20, seed=seed) for seed in range(3)]
    spoiled = [x.masked_fill(~keep[:, None], poison) for x in clean]
    hidden_bias = options["bias"].masked_fill(~torch.from_numpy(mask.to_dense(100)), poison)
    assert_agree(
        ours(spoiled, mask, options | {"bias": hidden_bias}, dtype), ours(clean, mask, options, dtype), 0
    )


def test_a_nan_in_one_document_leaves_the_others_gradients_alone(target):
    inputs = [normal(1, 1, 40, 8, seed=seed) for seed in range(3)]
    clean = ours(inputs, "documents([10, 30])", {})
    for spoiled in range(3):
        dirty = [
            x.index_fill(2, torch.tensor([3]), math.nan) if number == spoiled else x
            for number, x in enumerate(inputs)
        ]
        actual = ours(dirty, "documents([10, 30])", {})
        assert actual[0][0, 0, 3].isnan().all()
        assert_agree([x[:, :, 10:] for x in actual], [x[:, :, 10:] for x in clean], 0)


@pytest.mark.parametrize("fill", [-1e30, torch.finfo(torch.float32).min])
def test_a_row_filled_with_a_huge_finite_bias_is_even_and_differentiable(fill):
    q, k, v = (normal(1, 1, 4, 8, seed=seed).requires_grad_() for seed in range(3))
    out = grille.attention(q, k, v, bias=torch.full((4, 4), fill))
    out.sum().backward()
    assert_agree([out, v.grad], [v.mean(2, keepdim=True).expand_as(v), torch.ones_like(v)], 1e-6)


def test_dropout_drops_its_share_independently():
    zeros = np.zeros((2, 2, 300, 1), np.float32)
    weights = grille.attention_weights(zeros, zeros, dropout=0.25, seed=1)
    keeps = (weights != 0).astype(float)
    assert weights.max() == pytest.approx(1 / 300 / 0.75)
    assert keeps.mean() == pytest.approx(0.75, abs=0.003)
    other_seed = grille.attention_weights(zeros, zeros, dropout=0.25, seed=2) != 0
    for other in [*(np.roll(keeps, 1, axis) for axis in range(4)), keeps.swapaxes(2, 3), other_seed]:
        assert abs(np.corrcoef(keeps.ravel(), other.ravel())[0, 1]) < 0.012


@pytest.mark.parametrize("dims", [(512, 512), (512, 24), (40, 509), (300, 257)])
@pytest.mark.parametrize("queries", [1, 130])
def test_wide_heads_agree_with_float64(dims, queries, target):
    inputs = [normal(1, 2, queries, dims[0]), *(normal(1, 1, 130, dims[n], seed=1 + n) for n in range(2))]
    known = {"visible": torch.from_numpy(masks.window(100).to_dense(queries, 130))}
    expected, _ = expected_results(inputs, {}, known)
    assert_agree(ours(inputs, "window(100)", {}), expected, 2e-5)
    arrays = grille.attention(*(x.numpy() for x in inputs), "window(100)")  # one query takes another kernel
    assert_agree([torch.from_numpy(arrays)], expected[:1], 2e-5)


@pytest.mark.parametrize(
    "shape",
    [(0, 2, 5, 5, 4), (2, 0, 5, 5, 4), (2, 2, 0, 5, 4), (2, 2, 5, 0, 4), (2, 2, 0, 0, 4), (2, 2, 5, 5, 0)],
)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16, torch.float16])
def test_empty_inputs_give_zeros_with_every_term(shape, dtype):
    batch, heads, queries, keys, value_dim = shape
    inputs = [normal(batch, heads, queries, 4), normal(batch, 1, keys, 4), normal(batch, 1, keys, value_dim)]
    terms = {
        "alibi": 0.1,
        "sinks": normal(heads),
        "bias": normal(queries, keys),
        "softcap": 2,
        "dropout": 0.3,
    }
    terms |= {"stablemask": StableMask(9)}
    if heads:
        terms |= {"relative_bias": normal(heads, 3), "relative_gain": normal(heads, 3)}
    for options in [{}, terms, *({name: term} for name, term in terms.items())]:
        for mask in ("causal", np.tri(queries, keys, keys - queries, dtype=bool)):
            own, options, tensors = leaves(inputs, options, dtype)
            out, lse = grille.attention(*own, mask, return_lse=True, **options)
            assert (out.shape, out.dtype) == ((batch, heads, queries, value_dim), dtype)
            assert lse.shape == out.shape[:3]
            assert not any(x.any() for x in [out, *torch.autograd.grad(out.sum(), tensors)])
            assert grille.attention_weights(*own[:2], mask, **options).shape == (batch, heads, queries, keys)
            if dtype != torch.bfloat16:
                arrays = grille.attention(*(x.detach().numpy() for x in own), mask, **options)
                assert np.array_equal(arrays, out.detach().numpy())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"mask": np.zeros((4, 4))}, "scores go in bias"),
        ({"mask": "documents([3])"}, "covers 3 keys"),
        ({"mask": "windw(3)"}, "Did you mean 'window'"),
        ({"mask": np.ones((2, 4, 4), bool)}, r"\[batch, heads, queries, keys\]"),
        ({"mask": "full", "stablemask": StableMask(4)}, "shows key 1 to position 0"),
        ({"stablemask": StableMask(0)}, "horizon"),
        ({"stablemask": StableMask(4, -1)}, "gamma"),
        ({"alibi": [1, 2, 3]}, "alibi"),
        ({"sinks": [1, 2, 3]}, "sinks"),
        ({"softcap": 0}, "softcap"),
        ({"scale": math.nan}, "scale"),
        ({"dropout": 1}, "dropout"),
        ({"relative_bias": np.zeros((2, 4))}, r"2R \+ 1"),
        ({"relative_gain": np.zeros(3)}, r"2R \+ 1"),
        ({"bias": np.zeros((3, 4))}, "broadcast"),
        ({"bias": np.ones((4, 4), bool)}, "as the mask"),
        ({"positions": [0, 1]}, "positions"),
        ({"positions": [0.5, 1, 2, 3]}, "whole numbers"),
        ({"q_offset": 0, "q_index": [0, 1, 2, 3]}, "one of them"),
        ({"alibi": torch.ones(2, requires_grad=True)}, "no gradient"),
    ],
)
@pytest.mark.parametrize(
    "x",
    [np.zeros((1, 2, 4, 8), np.float32), torch.zeros(1, 2, 4, 8), np.zeros((1, 2, 4, 8))],
    ids=["array", "tensor", "float64"],
)
def test_what_cannot_be_honoured_is_refused_by_name(options, cause, x):
    with pytest.raises(grille.Error, match=cause):
        grille.attention(x, x, x, **{"mask": "causal", **options})
