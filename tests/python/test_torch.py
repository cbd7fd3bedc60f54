"""`grille.attention` as a citizen of PyTorch."""

import gc
import os
import subprocess
import sys
import time

import pytest
import torch
from conftest import ROOT
from definition import assert_agree, define, leaves, random_problem, results
from torch.nn.attention.flex_attention import create_block_mask, flex_attention
from torch.utils.checkpoint import checkpoint

import grille
from grille import StableMask, masks
from grille._attention import options_of
from grille._flex import flex_route, widen_denominator
from grille._terms import Learned

pytestmark = pytest.mark.filterwarnings("ignore:flex_attention called without")


def inputs_of(*shape, dtype=torch.float32):
    torch.manual_seed(0)
    return [torch.randn(shape).to(dtype).requires_grad_() for _ in range(3)]


def with_gradients(out, tensors):
    return [out, *torch.autograd.grad(out.float().square().sum(), tensors)]


def run_python(code, *arguments):
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "python")}
    result = subprocess.run(
        [sys.executable, "-c", code, *arguments], env=environment, capture_output=True, text=True, timeout=120
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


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
def test_sixteen_bits_are_the_fp32_result_rounded_once(dtype):
    narrow = inputs_of(1, 2, 70, 16, dtype=dtype)
    wide = [x.detach().float().requires_grad_() for x in narrow]
    out, exact = (grille.attention(*inputs, "causal") for inputs in (narrow, wide))
    out.sum().backward()
    exact.sum().backward()
    assert torch.equal(out, exact.to(dtype))
    assert all(torch.equal(x.grad, y.grad.to(dtype)) for x, y in zip(narrow, wide, strict=True))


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


def test_a_forked_child_can_use_threads():
    code = """
import multiprocessing, numpy, grille
x = numpy.ones((1, 4, 300, 16), numpy.float32)
def total(_):
    return round(float(grille.attention(x, x, x, "causal").mean()), 3)
print(total(0), *multiprocessing.get_context("fork").Pool(1).map_async(total, [0]).get(20), total(0))
"""
    assert run_python(code) == "1.0 1.0 1.0"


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


def test_it_follows_set_num_threads():
    inputs = inputs_of(1, 1, 3000, 64)
    before = torch.get_num_threads()
    shares = []
    for threads in (1, 2):
        torch.set_num_threads(threads)
        out = grille.attention(*inputs)
        time.sleep(0.05)  # idle threads spin for a moment
        own, everyone = time.thread_time(), time.process_time()
        out.backward(out)
        shares.append((time.thread_time() - own) / (time.process_time() - everyone))
    torch.set_num_threads(before)
    assert shares[0] > 0.95 > shares[1]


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


DISTRIBUTED = """
import os, sys, torch, grille
class Layer(torch.nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.project, self.sinks = torch.nn.Linear(8, 8), torch.nn.Parameter(torch.zeros(2))
    def forward(self, x):
        return grille.attention(self.project(x), x, x, "causal", sinks=self.sinks).square().mean()
os.environ["GLOO_SOCKET_IFNAME"] = "lo"
child = os.fork()
rank = int(child == 0)
torch.distributed.init_process_group("gloo", "file://" + sys.argv[1], rank=rank, world_size=2)
whole, shared = Layer(), torch.nn.parallel.DistributedDataParallel(Layer())
x = torch.randn(2, 2, 50, 8)
whole(x).backward()
shared(x[rank : rank + 1]).backward()
torch.distributed.barrier()
if child:
    os.waitpid(child, 0)
    pairs = zip(whole.parameters(), shared.parameters())
    print(max(float((a.grad - b.grad).abs().max()) for a, b in pairs), flush=True)
os._exit(0)
"""


def test_two_ranks_get_the_whole_batchs_gradients(tmp_path):
    assert float(run_python(DISTRIBUTED, tmp_path / "store").splitlines()[-1]) < 1e-6


@pytest.mark.parametrize("order", ["grille, torch", "torch, grille"])
def test_either_import_order_shares_one_openmp(order):
    code = f"import {order}; x = torch.ones(1, 4, 99, 8); assert grille.attention(x, x, x).mean() > 0.99\n"
    code += "print(len({line.split()[-1] for line in open('/proc/self/maps') if 'libgomp' in line}))"
    assert run_python(code) == "1"


def test_importing_needs_only_numpy_and_ctrl_c_stops_a_call():
    # The timer is a Python thread, so it only runs if the GIL is free; uninterrupted, the call takes hours.
    code = """
import os, signal, sys, threading, numpy, grille
assert "torch" not in sys.modules
x = numpy.zeros((1, 1, 200_000, 64), numpy.float32)
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    grille.attention(numpy.broadcast_to(x, (1, 200, 200_000, 64)), x, x[..., :1])
except KeyboardInterrupt:
    print("stopped")
"""
    assert run_python(code) == "stopped"


@pytest.mark.parametrize(
    "text",
    [
        "causal",
        "full",
        "window(70) | prefix(3)",
        "documents([[100, 200], [257, 43]], causal)",
        "per_head([dilated(3), chunks(128)])",
    ],
)
def test_to_flex_gives_the_blocks_that_flexattention_finds_pair_by_pair(text):
    mask = masks.parse(text)
    dense = torch.from_numpy(mask.to_dense(270, 300, batch=2, heads=2))
    ours = mask.to_flex(270, 300, batch=2, heads=2)
    theirs = create_block_mask(lambda b, h, i, j: dense[b, h, i, j], 2, 2, 270, 300, "cpu")
    for counts in ("kv_num_blocks", "full_kv_num_blocks"):
        assert (getattr(ours, counts) == getattr(theirs, counts)).all()
    assert (ours.to_dense() == theirs.to_dense()).all()
    q, k, v = (x.detach() for x in inputs_of(2, 2, 300, 16))
    assert_agree(
        [flex_attention(q[:, :, 30:], k, v, block_mask=ours)],
        [grille.attention(q[:, :, 30:], k, v, mask)],
        1e-5,
    )


def test_compiled_flexattention_runs_the_lowered_mask():
    mask = masks.documents([130, 254], "window(200)")
    inputs = [x.detach() for x in inputs_of(1, 2, 384, 16)]
    out = torch.compile(flex_attention)(*inputs, block_mask=mask.to_flex(384))
    assert_agree([out], [grille.attention(*inputs, mask)], 1e-5)


@pytest.mark.parametrize("seed", range(200, 216))
def test_the_gpu_route_agrees_with_float64_on_the_cpu(seed):
    inputs, mask, options, known = random_problem(seed)
    options = {
        name: value for name, value in options.items() if name not in ("dropout", "seed", "relative_gain")
    }
    get = options.get
    plain = options_of(
        *map(get, ("scale", "q_offset", "q_index", "positions", "softcap", "alibi", "stablemask")), 0, None
    )
    torch._dynamo.reset()
    actual = flex_route(*inputs, mask, plain, Learned(*map(get, Learned._fields)), True)
    inputs, options, _ = leaves(inputs, options, torch.float64)
    assert_agree(actual, [x.detach() for x in define(*inputs, **known, **options)[:2]], 2e-5)


def test_sinks_through_the_log_sum_exp_have_the_right_gradients():
    inputs, options, tensors = leaves(inputs_of(1, 2, 9, 4), {"sinks": torch.randn(2)}, torch.float64)
    visible = torch.ones(9, 9).tril(-1).bool()
    out, lse, _ = define(*inputs, visible)
    actual = results(*widen_denominator(out, lse, [options["sinks"][:, None].expand_as(lse)]), tensors)
    assert_agree(actual, results(*define(*inputs, visible, **options)[:2], tensors), 1e-12)
