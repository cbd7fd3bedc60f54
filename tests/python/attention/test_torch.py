"""`grille.attention` as a citizen of PyTorch."""

import gc

import numpy as np
import pytest
import torch
from definition import assert_agree, inputs_of
from torch.utils.checkpoint import checkpoint

import grille
from grille import StableMask, masks


def with_gradients(out, tensors):
    return [out, *torch.autograd.grad(out.float().square().sum(), tensors)]


def test_gradcheck_runs_in_float64():
    inputs = inputs_of(1, 2, 5, 3, dtype=torch.float64)
    terms = [
        torch.randn(shape, dtype=torch.float64, requires_grad=True)
        for shape in [(5, 5), (2, 3), (2, 5), (2,)]
    ]

    def attend(q, k, v, bias, relative_bias, relative_gain, sinks):
        return grille.attention(
            q,
            k,
            v,
            "window(3)",
            bias=bias,
            relative_bias=relative_bias,
            relative_gain=relative_gain,
            sinks=sinks,
            softcap=2,
            alibi=[0.5, 0.1],
            stablemask=StableMask(6),
            dropout=0.2,
            seed=1,
            return_lse=True,
        )

    assert torch.autograd.gradcheck(attend, [*inputs, *terms])


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_sixteen_bits_are_the_fp32_result_rounded_once(dtype, monkeypatch):
    monkeypatch.setattr(grille._core, "multiplies_bf16", lambda: False)
    narrow = inputs_of(1, 2, 70, 16, dtype=dtype)
    wide = [x.detach().float().requires_grad_() for x in narrow]
    out, exact = (grille.attention(*inputs, "causal") for inputs in (narrow, wide))
    out.sum().backward()
    exact.sum().backward()
    assert torch.equal(out, exact.to(dtype))
    assert all(torch.equal(x.grad, y.grad.to(dtype)) for x, y in zip(narrow, wide, strict=True))


@pytest.mark.parametrize("mask", ["full", "causal", "window(50)", "documents([70, 3, 127], causal)"])
def test_products_in_bf16_have_at_most_twice_the_error_of_sdpa(mask, monkeypatch):
    *inputs, d_out = [torch.randn(2, heads, 200, 64).bfloat16() for heads in (4, 2, 2, 4)]
    dense = torch.from_numpy(grille.Mask(mask).to_dense(200))

    def sdpa(*qkv):
        return torch.nn.functional.scaled_dot_product_attention(*qkv, dense, enable_gqa=True)

    def results(attend, dtype=torch.bfloat16):
        own = [x.to(dtype).detach().requires_grad_() for x in inputs]
        out = attend(*own)
        return [x.double() for x in (out, *torch.autograd.grad(out, own, d_out.to(dtype)))]

    ours = []
    for in_bf16 in (False, True):
        monkeypatch.setattr(grille._core, "multiplies_bf16", lambda answer=in_bf16: answer)
        ours.append(results(lambda *qkv: grille.attention(*qkv, mask)))
    for wide, narrow, theirs, exact in zip(*ours, results(sdpa), results(sdpa, torch.float64), strict=True):
        assert not torch.equal(wide, narrow)
        assert (narrow - exact).norm() <= 2 * (theirs - exact).norm()


@pytest.mark.parametrize("queries", [1, 3, 40])
def test_a_call_without_terms_has_the_bits_of_the_general_route(queries):
    inputs = [
        torch.randn(2, length, heads, 16).transpose(1, 2)
        for length, heads in ((queries, 4), (90, 2), (90, 2))
    ]
    for learns in (False, True):
        inputs[1].requires_grad_(learns)
        outs = [grille.attention(*inputs, "window(30)", scale=0.3, seed=seed) for seed in (None, 0)]
        assert torch.equal(*outs) and outs[0].stride() == outs[1].stride()
    assert torch.equal(*(torch.autograd.grad(out.square().sum(), inputs[1])[0] for out in outs))


def test_a_mask_in_a_file_is_read_for_each_call(tmp_path):
    x = torch.randn(1, 1, 4, 8)
    for mask in ("causal", "diagonal"):
        np.save(tmp_path / "m.npy", grille.Mask(mask).to_dense(4))
        assert torch.equal(
            grille.attention(x, x, x, f'matrix("{tmp_path}/m.npy")'), grille.attention(x, x, x, mask)
        )


def test_no_derivative_is_dropped_in_silence():
    q, k, v = inputs_of(1, 2, 9, 8)
    with pytest.raises(grille.Error, match="second derivative"):
        torch.autograd.grad(grille.attention(q, k, v).sum(), q, create_graph=True)
    with torch.autograd.forward_ad.dual_level(), pytest.raises(NotImplementedError):
        grille.attention(torch.autograd.forward_ad.make_dual(q.detach(), k.detach()), k.detach(), v.detach())
    sinks = [torch.zeros((), requires_grad=True) for _ in range(2)]
    assert all(torch.autograd.grad(grille.attention(q, k, v, sinks=sinks).sum(), sinks))


def test_changing_an_array_or_a_seed_before_backward_changes_nothing():
    inputs = inputs_of(1, 2, 9, 8)
    options = {
        "bias": torch.randn(9, 9).numpy()[::-1],
        "alibi": torch.rand(2).double().numpy(),
        "seed": torch.tensor(4),
    }
    expected = with_gradients(grille.attention(*inputs, dropout=0.5, **options), inputs)
    out = grille.attention(*inputs, dropout=0.5, **options)
    for value in options.values():
        value += 1 + value
    assert_agree(with_gradients(out, inputs), expected, 0)


def test_autocast_gives_its_type_and_fp32_gradients():
    q, k, v = inputs_of(1, 2, 9, 8)
    with torch.autocast("cpu", torch.bfloat16):
        out = grille.attention(q, k, v.bfloat16(), "causal")
    assert torch.equal(out, grille.attention(q.bfloat16(), k.bfloat16(), v.bfloat16(), "causal"))
    assert torch.autograd.grad(out.sum(), q)[0].dtype == torch.float32


def test_strided_tensors_are_read_in_place():
    fused = torch.randn(2, 200, 3, 4, 16, requires_grad=True)
    q, k, v = fused.permute(2, 0, 3, 1, 4)
    k = k[:1].expand(2, -1, -1, -1)
    with torch.profiler.profile() as profile:
        views = [x.detach().requires_grad_() for x in (q, k, v)]
        out = grille.attention(*views, "window(50)")
        torch.autograd.grad(out, views, out)
    assert not {event.name for event in profile.events()} & {"aten::copy_", "aten::clone"}
    packed = grille.attention(*(x.contiguous() for x in (q, k, v)), "window(50)")
    assert_agree(
        with_gradients(out := grille.attention(q, k, v, "window(50)"), [fused]),
        with_gradients(packed, [fused]),
        0,
    )
    assert torch.equal(grille.attention(q.mT.contiguous().mT, k, v, "window(50)"), out)


@pytest.mark.parametrize("reentrant", [True, False])
def test_checkpointing_repeats_the_dropout(reentrant):
    gradients = []
    for wrap in (lambda f, *x: f(*x), lambda f, *x: checkpoint(f, *x, use_reentrant=reentrant)):
        inputs = inputs_of(1, 2, 40, 8)
        wrap(lambda *x: grille.attention(*x, "causal", dropout=0.5), *inputs).square().sum().backward()
        gradients.append([x.grad for x in inputs])
    assert_agree(*gradients, 0)
    assert not torch.equal(*(grille.attention(*inputs, dropout=0.5) for _ in range(2)))


def test_compile_takes_every_term_in_one_graph():
    q, k, v = inputs_of(2, 40, 2, 8)
    learned = {"bias": (40, 40), "relative_bias": (2, 5), "relative_gain": (2, 5), "sinks": (2,)}
    learned = {name: torch.randn(shape, requires_grad=True) for name, shape in learned.items()}
    mask = masks.documents([15, 25], "causal")

    def attend(q, k, v):
        out, lse = grille.attention(
            *(x.transpose(1, 2) for x in (2 * q, k, v)),
            mask,
            softcap=4.0,
            alibi=[0.5, 0.1],
            stablemask=StableMask(30, 0.2),
            dropout=0.1,
            seed=3,
            q_offset=0,
            positions=torch.arange(40) // 2,
            return_lse=True,
            **learned,
        )
        return out * lse[..., None]

    tensors = [q, k, v, *learned.values()]
    assert_agree(
        with_gradients(torch.compile(attend, fullgraph=True)(q, k, v), tensors),
        with_gradients(attend(q, k, v), tensors),
        1e-5,
    )


def test_compile_needs_no_new_graph_for_a_new_mask_and_keeps_it_for_backward():
    inputs = inputs_of(1, 2, 40, 8)
    compiled = torch.compile(
        lambda mask: grille.attention(*inputs, mask), fullgraph=True, backend="aot_eager"
    )
    compiled(masks.causal())
    with torch._dynamo.config.patch(error_on_recompile=True):
        for text in ("window(3)", "documents([11, 29])"):
            out = compiled(masks.parse(text))
            gc.collect()
            assert_agree(
                with_gradients(out, inputs), with_gradients(grille.attention(*inputs, text), inputs), 0
            )


def test_compile_builds_masks_inside_the_graph_at_any_length():
    outside = masks.prefix(2)

    def attend(x, lengths, keep):
        inside = masks.documents(lengths, masks.window(x.shape[2] // 4) | outside) & masks.padding(keep)
        return (
            grille.attention(x, x, x, inside)
            + grille.attention(x, x, x, "causal")
            + grille.attention(x, x, x, keep[:, None, None])
        )

    compiled = torch.compile(attend, fullgraph=True, dynamic=True, backend="aot_eager")
    for length in (24, 41):
        x = inputs_of(2, 2, length, 8)[0]
        arguments = x, torch.tensor([10, length - 10]), torch.rand(2, length) < 0.8
        assert_agree(with_gradients(compiled(*arguments), [x]), with_gradients(attend(*arguments), [x]), 1e-6)
