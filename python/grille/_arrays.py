"""NumPy arrays and PyTorch tensors, without importing PyTorch."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._core import Error

Array = NDArray[Any]


def is_tensor(value: object) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def is_tracing() -> bool:
    """Whether PyTorch is recording or rewriting the operations on tensors, and so must see all of them."""
    torch = sys.modules.get("torch")
    if torch is None:
        return False
    if torch.compiler.is_dynamo_compiling():
        return True
    native = torch._C
    modes, levels = native._TorchDispatchModeKey, native._functorch.get_interpreter_stack() or ()
    return bool(
        native._is_tracing()  # torch.jit
        or native._dispatch_tls_is_dispatch_key_included(native.DispatchKey.PreDispatch)  # torch.export
        or native._len_torch_dispatch_stack()
        and any(native._get_dispatch_mode(mode) for mode in (modes.PROXY, modes.FAKE, modes.FUNCTIONAL))
        or levels
        and any(level.key() == native._functorch.TransformType.Functionalize for level in levels)
    )


def is_exporting() -> bool:
    """Inside the torch.compile of PyTorch 2.9 and 2.11, its own is_exporting() is always true."""
    compiler = sys.modules["torch"].compiler
    return bool(
        compiler._is_exporting_flag if hasattr(compiler, "_is_exporting_flag") else compiler.is_exporting()
    )


def is_forward_mode() -> bool:
    """Whether a tensor could have a tangent, under torch.func.jvp or forward_ad."""
    return bool(sys.modules["torch"].autograd.forward_ad._current_level >= 0)


def has_tangent(tensor: Any) -> bool:
    return (
        is_forward_mode() and sys.modules["torch"].autograd.forward_ad.unpack_dual(tensor).tangent is not None
    )


def has_derivative(value: Any) -> bool:
    """Whether either mode of autograd follows it, at any level of torch.func's transforms."""
    if isinstance(value, (list, tuple)):
        return any(has_derivative(item) for item in value)
    if not is_tensor(value):
        return False
    torch = sys.modules["torch"]
    if value.requires_grad or has_tangent(value):
        return True
    functorch = torch._C._functorch
    is_wrapped = not torch.compiler.is_dynamo_compiling() and functorch.is_functorch_wrapped_tensor(value)
    return is_wrapped and has_derivative(functorch.get_unwrapped(value))


def values_of(tensor: Any) -> Any:
    """The one way out of PyTorch. NumPy has no bfloat16, so that is widened."""
    torch = sys.modules["torch"]
    tensor = tensor.detach()
    if tensor.dtype == torch.bfloat16:
        tensor = tensor.float()
    if torch.compiler.is_dynamo_compiling():  # it follows NumPy too, or breaks its graph
        return tensor.numpy(force=True)
    if is_tracing():
        raise Error(
            "This call reads a tensor's values outside PyTorch, so a trace would keep them as constants. "
            "Run it without the tracer, or under torch.compile."
        )
    functorch = torch._C._functorch
    if not functorch.is_functorch_wrapped_tensor(tensor):
        return tensor.numpy(force=True)
    if not functorch.is_gradtrackingtensor(tensor):
        raise Error("This call reads a tensor's values outside PyTorch, so vmap cannot map over that tensor.")
    with torch._C._DisableFuncTorch():
        return values_of(functorch.get_unwrapped(tensor))


def to_numpy(value: Any) -> Array:
    """Shares memory where it can."""
    if type(value).__module__ == "torch.fx.proxy":
        raise TypeError("symbolic_trace cannot follow grille. Call it in a function under torch.fx.wrap.")
    if isinstance(value, (list, tuple)) and is_tracing():
        value = [to_numpy(item) for item in value]
    return np.asarray(values_of(value) if is_tensor(value) else value)


def to_integers(name: str, value: Any) -> Array:
    array = to_numpy(value)
    if array.size and array.dtype.kind not in "biu":
        raise Error(f"{name} must hold whole numbers, not {array.dtype}.")
    if array.dtype == np.uint64 and (array >= 2**63).any():
        raise Error(f"{name} holds {array.max()}, which is past 2^63.")
    return np.asarray(array, np.int64, order="C")


def to_flags(name: str, value: Any) -> Array:
    array = to_numpy(value)
    if array.dtype.kind not in "biu":
        raise Error(
            f"{name} holds {array.dtype}. A mask is Boolean, and true means visible; scores go in bias."
        )
    if array.dtype.kind != "b" and ((array != 0) & (array != 1)).any():
        raise Error(f"{name} holds integers other than 0 and 1.")
    return array.astype(bool, copy=False)


def of_token(array: Any, b: Any, h: Any, *token: Any) -> Any:
    """From [batch or 1, heads or 1, tokens]. The indices are FlexAttention's, or arrays that broadcast."""
    return array[(b if array.shape[0] > 1 else b * 0, h if array.shape[1] > 1 else h * 0, *token)]
