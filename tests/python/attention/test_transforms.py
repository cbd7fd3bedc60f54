"""Under every transform and tracer of PyTorch, attention gives what its definition does, or raises."""

import io

import pytest
import torch
from definition import assert_agree, define
from torch import func
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.autograd import forward_ad, functional
from torch.fx.experimental.proxy_tensor import make_fx
from torch.jit._trace import trace
from torch.utils import checkpoint

import grille
from grille import masks

CAUSAL = masks.causal()
pytestmark = pytest.mark.filterwarnings("ignore")  # the tracers' own


def ours(x, bias, keep, scale):
    return grille.attention(x, x.cos(), x.sin(), CAUSAL & masks.padding(keep), bias=bias, scale=scale)


def theirs(x, bias, keep, scale):
    visible = torch.ones(x.shape[2], x.shape[2], dtype=torch.bool).tril() & keep
    return define(x, x.cos(), x.sin(), visible, bias=bias, scale=scale)[0]


def arguments(seed, dtype, length=5):
    """Everything differs with the seed, so a trace that keeps any of it as a constant is caught."""
    torch.manual_seed(seed)
    x, bias = torch.randn(1, 2, length, 3).to(dtype), torch.randn(length, length).to(dtype)
    return x, bias, torch.arange(length) != 1 + seed, torch.tensor(0.5 + seed / 4)


class Layer(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x, bias, keep, scale):
        return self.function(x, bias, keep, scale)


def of_x(transform):
    """`transform(g, x)`, where g takes x alone."""
    return lambda f: lambda x, *rest: transform(lambda y: f(y, *rest), x)


def loss(g):
    return lambda x: g(x).square().sum()


def gradient(g, x, **options):
    x = x if x.requires_grad else x.detach().requires_grad_()
    return torch.autograd.grad(loss(g)(x), x, **options)[0]


def dual(g, x):
    with forward_ad.dual_level():
        tangent = forward_ad.unpack_dual(g(forward_ad.make_dual(x, x.cos())) + x).tangent
        return tangent.clone()


def through_backward(transform):
    """`transform(g, x)`, where g is only the backward pass of a forward pass that has already run."""

    def run(g, x):
        x = x.detach().requires_grad_()
        out = g(x)
        return transform(lambda d: torch.autograd.grad(out, x, d, retain_graph=True)[0], x.detach())

    return of_x(run)


def batched_gradients(g, x):
    x = x.detach().requires_grad_()
    return torch.autograd.grad(g(x), x, torch.stack([x, x.cos()]).detach(), is_grads_batched=True)[0]


def checkpointed(**options):
    def run(g, x):
        x = x.detach().requires_grad_()
        loss(lambda y: checkpoint.checkpoint(g, y, **options))(x).backward()
        return x.grad

    return of_x(run)


def selective():
    return checkpoint.create_selective_checkpoint_contexts([torch.ops.aten.cos.default])


def other_tangent(index):
    def transform(f):
        def run(*given):
            def g(value):
                return f(*given[:index], value, *given[index + 1 :]) + value.sum()

            return func.jvp(g, (given[index],), (given[index].cos(),))[1]

        return run

    return transform


TRANSFORMS = {
    "nothing": lambda f: f,
    "backward": of_x(gradient),
    "grad": of_x(lambda g, x: func.grad(loss(g))(x)),
    "vjp": of_x(lambda g, x: func.vjp(g, x)[1](x)[0]),
    "jvp": of_x(lambda g, x: func.jvp(g, (x,), (x.cos(),))[1]),
    "jvp of bias": other_tangent(1),
    "jvp of scale": other_tangent(3),
    "jvp around grad": of_x(
        lambda g, x: func.jvp(lambda y: func.grad(lambda z: (z * g(y)).sum())(x), (x,), (x,))[1]
    ),
    "grad around jvp": of_x(
        lambda g, x: func.grad(lambda y: func.jvp(lambda z: z * g(y), (x,), (x,))[1].sum())(x)
    ),
    "grad elsewhere": of_x(lambda g, x: func.grad(lambda z: (z * g(x)).sum())(x)),
    "jacrev": of_x(lambda g, x: func.jacrev(g)(x)),
    "jacfwd": of_x(lambda g, x: func.jacfwd(g)(x)),
    "hessian": of_x(lambda g, x: func.hessian(loss(g))(x)),
    "linearize": of_x(lambda g, x: func.linearize(g, x)[1](x.cos())),
    "vmap": of_x(lambda g, x: func.vmap(g)(torch.stack([x, 2 * x]))),
    "vmap of grad": of_x(lambda g, x: func.vmap(func.grad(loss(g)))(torch.stack([x, 2 * x]))),
    "vmap of mask": lambda f: (
        lambda x, bias, keep, scale: func.vmap(lambda k: f(x, bias, k, scale))(
            torch.stack([keep, keep | True])
        )
    ),
    "functionalize": of_x(lambda g, x: func.functionalize(lambda y: g(y.clone().mT.mul_(2).mT))(x)),
    "forward_ad": of_x(dual),
    "double backward": of_x(lambda g, x: gradient(lambda y: gradient(g, y, create_graph=True) + y, x)),
    "hvp": of_x(lambda g, x: functional.hvp(loss(g), x, x)[1]),
    "jvp by two backward passes": of_x(lambda g, x: functional.jvp(g, x, x)[1]),
    "batched gradients": of_x(batched_gradients),
    "forward_ad of backward": through_backward(dual),
    "make_fx of backward": through_backward(lambda g, x: make_fx(g)(x)(x.cos())),
    "checkpoint": checkpointed(use_reentrant=False),
    "reentrant checkpoint": checkpointed(use_reentrant=True),
    "selective checkpoint": checkpointed(use_reentrant=False, context_fn=selective),
}


def saved_and_loaded(program):
    file = io.BytesIO()
    torch.export.save(program, file)
    return torch.export.load(file)


TRACERS = {
    "compile": lambda f, _: torch.compile(f, backend="aot_eager"),
    "dynamo": lambda f, _: torch.compile(f, backend="eager"),
    "export": lambda f, given: torch.export.export(Layer(f), given, strict=False).module(),
    "strict export": lambda f, given: torch.export.export(Layer(f), given, strict=True).module(),
    "saved export": lambda f, given: saved_and_loaded(torch.export.export(Layer(f), given)).module(),
    "jit.trace": lambda f, given: trace(f, given, check_trace=False),
    "symbolic_trace": lambda f, _: torch.fx.symbolic_trace(Layer(f)),
    "make_fx": lambda f, given: make_fx(f)(*given),
    "make_fx before dispatch": lambda f, given: make_fx(f, pre_dispatch=True)(*given),
    "symbolic make_fx": lambda f, given: make_fx(f, tracing_mode="symbolic")(*given),
}


@pytest.fixture(autouse=True)
def fresh_compiler():
    yield
    torch.compiler.reset()


def check(function, transform, dtype=torch.float32):
    assert_agree([function(*arguments(1, dtype))], [transform(theirs)(*arguments(1, torch.float64))], 1e-5)


IN_FLOAT32 = {
    "nothing",
    "backward",
    "functionalize",
    "checkpoint",
    "reentrant checkpoint",
    "selective checkpoint",
}
# The scale has no derivative, and the others would hide the values of the mask's tensor.
NOT_IN_FLOAT64 = {"jvp of scale", "vmap of mask", "linearize", "functionalize"}


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("name", TRANSFORMS)
def test_a_transform_is_right_or_refused(name, dtype):
    transform = TRANSFORMS[name]
    if name in IN_FLOAT32 if dtype == torch.float32 else name not in NOT_IN_FLOAT64:
        check(transform(ours), transform, dtype)
    else:
        with pytest.raises((grille.Error, NotImplementedError), match="attention: |outside PyTorch"):
            transform(ours)(*arguments(1, dtype))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("name", TRACERS)
def test_a_trace_follows_new_inputs_or_is_refused(name, dtype):
    if name in ("compile", "dynamo") or (dtype == torch.float32 and name != "symbolic_trace"):
        traced = TRACERS[name](ours, arguments(0, dtype))
        traced(*arguments(0, dtype))
        for transform in (TRANSFORMS["nothing"], TRANSFORMS["backward"]):
            check(transform(traced), transform, dtype)
    else:
        with pytest.raises(Exception, match="attention: |outside PyTorch|compiler.disable|fx.wrap"):
            TRACERS[name](ours, arguments(0, dtype))


LACKING = "attention|double backward|setup_context"


@pytest.mark.parametrize("tracer", ["compile", "export", "make_fx"])
@pytest.mark.parametrize("name", ["jvp", "forward_ad", "grad", "vmap"])
def test_tracing_a_transform_hides_nothing_that_float32_lacks(name, tracer):
    given = arguments(0, torch.float32)
    with pytest.raises(Exception, match=LACKING):
        TRACERS[tracer](TRANSFORMS[name](ours), given)(*given)


@pytest.mark.parametrize("tracer", ["compile", "export", "jit.trace", "make_fx"])
def test_nor_does_transforming_a_trace(tracer):
    given = arguments(0, torch.float32)
    traced = TRACERS[tracer](ours, given)
    traced(*given)
    for name in (
        "jvp",
        "jvp of bias",
        "forward_ad",
        "forward_ad of backward",
        "grad",
        "vmap",
        "double backward",
    ):
        with pytest.raises(Exception, match=LACKING):
            TRANSFORMS[name](traced)(*given)


@pytest.mark.parametrize("name", ["jit.trace", "symbolic make_fx"])
def test_a_trace_takes_other_lengths_and_draws_new_dropout(name):
    longer = arguments(1, torch.float32, 9)
    assert_agree([TRACERS[name](ours, arguments(0, torch.float32))(*longer)], [theirs(*longer)], 1e-5)
    dropping = TRACERS[name](lambda x: grille.attention(x, x, x, dropout=0.5), longer[:1])
    assert not torch.equal(dropping(longer[0]), dropping(longer[0]))


def test_an_exported_graph_outlives_its_mask():
    given = arguments(0, torch.float32)
    held = [masks.matrix(torch.ones(5, 5, dtype=torch.bool).tril() & given[2])]

    def attend(x, bias, keep, scale):
        return grille.attention(x, x.cos(), x.sin(), held[0], bias=bias, scale=scale)

    programs = [TRACERS[name](attend, given) for name in ("saved export", "strict export")]
    held[0] = masks.matrix(lambda b, h, i, j: j <= i)
    assert_agree([program(*given) for program in programs], [theirs(*given)] * 2, 1e-5)
    with pytest.raises(grille.Error, match="cannot hold a function"):
        TRACERS["export"](attend, given)


def test_a_mask_that_compiled_code_made_can_be_used_anywhere():
    x = arguments(0, torch.float32)[0]
    mask = torch.compile(lambda: masks.window(2), backend="eager", fullgraph=True)()
    expected = grille.attention(x, x, x, mask)
    assert torch.equal(torch.compile(lambda: grille.attention(x, x, x, mask), backend="eager")(), expected)


def test_tensors_without_values_give_a_shape_or_are_refused():
    with FakeTensorMode():
        x = torch.empty(1, 2, 5, 3)
        assert grille.attention(x, x, x[..., :2], CAUSAL).shape == (1, 2, 5, 2)
    x = torch.empty(1, 2, 5, 3, device="meta")
    with pytest.raises(grille.Error, match="meta"):
        grille.attention(x, x, x)


@pytest.mark.parametrize("name", ["jit.trace", "make_fx", "export"])
def test_attention_weights_are_not_traced_as_constants(name):
    with pytest.raises(grille.Error, match="outside PyTorch"):
        TRACERS[name](lambda x, *_: grille.attention_weights(x, x), arguments(0, torch.float32))
