"""Runs FlexAttention's Triton templates, the ones that a GPU gets, on CPU tensors in Triton's interpreter.

That shows whether indexing, lowering and arithmetic are right, and nothing about races, memory or speed.
It changes private names of PyTorch and Triton for the rest of the process, so give it a process of its own.
"""

import importlib
import inspect
import os
import sys
from typing import Any

import numpy as np


def start(cache: str) -> None:
    """Call it before PyTorch is imported. `cache` is a folder for the generated code."""
    if "triton" in sys.modules:
        raise RuntimeError("Triton is imported already, so its functions cannot be interpreted.")
    os.environ.update(
        GRILLE_ROUTE="gpu",
        TRITON_INTERPRET="1",
        TORCHINDUCTOR_CACHE_DIR=cache,
        TORCHINDUCTOR_COMPILE_THREADS="1",
    )
    np.seterr(all="ignore")  # the kernels count on -inf and on integers that wrap
    compile_for_triton()
    treat_the_cpu_as_a_gpu()
    complete_the_interpreter()


def patch(module: str, **values: Any) -> None:
    for name, value in values.items():
        setattr(importlib.import_module(module), name, value)


def rewrite(module: str, function: str, old: str, new: str) -> None:
    names = vars(importlib.import_module(module))
    source = inspect.getsource(names[function])
    if old not in source:
        raise RuntimeError(f"{module}.{function} has changed in this version of PyTorch.")
    exec(source.replace(old, new), names)


def compile_for_triton() -> None:
    patch(
        "torch.utils._triton",
        has_triton=lambda *_, **__: True,
        triton_hash_with_backend=lambda: "interpreter",
    )
    patch("torch._inductor.config", cpu_backend="triton", fx_graph_cache=False)
    patch("torch._functorch.config", enable_autograd_cache=False)
    cpu = importlib.import_module("torch._dynamo.device_interface").CpuInterface
    cpu.is_triton_capable = staticmethod(lambda *_, **__: True)
    cpu.raise_if_triton_unavailable = staticmethod(lambda *_, **__: None)
    patch(
        "torch._inductor.runtime.triton_helpers",
        set_driver_to_cpu=lambda: None,
        set_driver_to_gpu=lambda: None,
    )


def treat_the_cpu_as_a_gpu() -> None:
    importlib.import_module("torch._inductor.lowering")
    rewrite(
        "torch._inductor.kernel.flex.flex_attention",
        "flex_attention",
        'query.get_device().type == "cpu"',
        "False",
    )
    rewrite("torch.nn.attention.flex_attention", "_apply_kernel_options", '== "cpu"', '== "none"')
    patch("torch.nn.attention.flex_attention", _validate_device=lambda *_: None)
    patch("torch._inductor.kernel.flex.flex_decoding", get_split_k=lambda *_: 2)

    # The interpreter's time goes by the number of tiles, and the CPU's defaults are as small as 16 by 16.
    choices = importlib.import_module("torch._inductor.choices").InductorChoices
    for name in ("get_flex_attention_fwd_configs", "get_flex_attention_bwd_configs"):
        setattr(choices, name, with_large_tiles(getattr(choices, name)))


def with_large_tiles(configs_for: Any) -> Any:
    def configs(*arguments: Any, **options: Any) -> list[Any]:
        fields = vars(config := configs_for(*arguments, **options)[0])
        return [type(config)(**fields | {name: 128 for name in fields if name.startswith("block_")})]

    return configs


def complete_the_interpreter() -> None:
    """It has no libdevice, multiplies bf16 numbers as if their bits were integers, and rounds them badly."""
    language = importlib.import_module("triton.language")
    interpreter = importlib.import_module("triton.runtime.interpreter")
    libdevice = importlib.import_module("torch._inductor.runtime.triton_helpers").libdevice
    handle, builder = interpreter.TensorHandle, interpreter.InterpreterBuilder
    dot, cast, patch_tensor = builder.create_dot, builder.cast_impl, interpreter._patch_lang_tensor

    def elementwise(function: Any) -> Any:
        return lambda x: language.tensor(handle(function(x.handle.data), x.handle.dtype), x.type)

    def widened(x: Any) -> Any:
        if x.dtype.scalar != language.bfloat16:
            return x
        return handle((x.data.astype(np.uint32) << 16).view(np.float32), language.float32)

    def rounding_cast(self: Any, x: Any, to: Any) -> Any:
        if to.scalar != language.bfloat16:
            return cast(self, widened(x), to)
        bits = widened(x).data.astype(np.float32).view(np.uint32)
        return handle(((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype(np.uint16), to.scalar)

    def patch_index(tensor: Any, *rest: Any) -> None:
        """Triton 3.6 takes int() of an array of one number, which NumPy 2.4 refuses."""
        patch_tensor(tensor, *rest)
        tensor.__index__ = lambda self: int(self.handle.data.item())

    patch("triton.runtime.interpreter", _patch_lang_tensor=patch_index)
    for name in ("tanh", "exp", "exp2", "log", "log2"):
        setattr(libdevice, name, elementwise(getattr(np, name)))
    builder.create_dot = lambda self, a, b, *rest: dot(self, widened(a), widened(b), *rest)
    builder.cast_impl = rounding_cast
