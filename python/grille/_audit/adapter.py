"""What the engine's probes ask of a model in Python."""

import random
import sys
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from .._arrays import Array, is_tensor
from .._core import Error
from ..masks._mask import Mask
from .blame import RefusalError, cause_of, check_is_models, on_model, unless_refused
from .inputs import Argument, Call, Input, Setting
from .outputs import Path, epsilon_of, find_outputs, flattened, is_array
from .source import rows_source

LARGE = 50e6  # parameters on a CPU


class Adapter(ABC):
    """The public attributes are read by the engine, after `dry_run`."""

    def __init__(self, model: Any, setting: Setting, name: str, vocab_size: int) -> None:
        self.model = model
        self.setting = setting
        self.name = name
        self.vocab_size = vocab_size
        self.masks = setting.masks or [Mask("causal")]
        self.least_masks = self.of_each_layer(setting.masks or [], setting.layers)
        self.layers = setting.layers
        self.max_length = setting.max_length
        self.pad = setting.pad_token
        self.special_tokens: list[int] = []
        self.modes = ["default"]
        self.calls: list[Call] = []
        self.skipped: list[tuple[str, str, str]] = []
        self.unprobed: list[str] = []
        self.promises_masks = True
        self.has_cache = False
        self.cache_takes_pads = self.pooled_is_decoders = False
        self.generating_modes: list[str] = []
        self.parts: list[Adapter] = []
        self.epsilon = 2.0**-23
        self.routed = False
        self.is_large = False
        self.torch: Any = sys.modules.get("torch")  # None when the model takes NumPy arrays
        self.device: Any = "cpu"
        self.tokens: list[Path] = []
        self.failures: dict[str, str] = {}  # for a check, why none of its calls has run
        self.pooled: Path | None = None
        self._snapshot: Any = None
        self._names: dict[Any, str] = {}
        self._entered: set[str] = set()  # the model's present mode, which its parts share
        self._cached_path = Path()
        self._has_infinities = False
        self._topk: Any = None

    @staticmethod
    def of_each_layer(masks: list[Mask], layers: int | None) -> list[Mask]:
        return (
            [masks[layer % len(masks)] for layer in range(min(layers or len(masks), 1024))] if masks else []
        )

    @abstractmethod
    def arguments(self, given: Input) -> dict[str, Argument]:
        """Those of a call, besides the ids."""

    @abstractmethod
    def step(self, ids: Any, cache: Any, keywords: dict[str, Any]) -> tuple[Any, Any]:
        """The result for these tokens after those in `cache`, and the new cache."""

    @abstractmethod
    def step_source(self, keywords: str) -> str:
        """Sets `out` and `cache` from `ids` and `cache`."""

    @abstractmethod
    def step_arrays(self, given: Input) -> dict[str, Array]:
        """What tells `step` of the pads. It gets a mask up to its last token, and of others its own part."""

    def new_cache(self, given: Input) -> Argument:
        return Argument(None, "None")

    def generate(self, given: Input) -> Array:
        """The logits from the prompt's last token on. It is asked for in `generating_modes`."""
        raise NotImplementedError

    def generate_source(self, given: Input, position: int) -> tuple[list[str], list[str]]:
        raise NotImplementedError

    def ids(self, given: Input) -> Argument:
        return self.array(given.ids)

    def forward(self, ids: Any, keywords: dict[str, Any]) -> Any:
        return on_model(self.model, ids, **keywords)

    def forward_source(self, ids: str) -> str:
        return ids

    def enter(self, mode: str) -> None:
        if mode != "default":
            on_model(self.model.train, mode.endswith("training"))

    def enter_source(self, mode: str) -> list[str]:
        return [] if mode == "default" else ["model.train()" if mode.endswith("training") else "model.eval()"]

    def run_context(self, given: Input) -> Any:
        """A context for one run."""
        return nullcontext()

    def array(self, values: Array) -> Argument:
        if self.torch is None:
            return Argument(values.copy(), lambda: f"numpy.array({rows_source(values)})")
        place = "" if str(self.device) == "cpu" else f", device={str(self.device)!r}"
        return Argument(
            self.torch.tensor(values, device=self.device),
            lambda: f"torch.tensor({rows_source(values)}{place})",
        )

    @contextmanager
    def preserving_state(self) -> Iterator[None]:
        """Puts the model and the random generators back afterwards."""
        with ExitStack() as stack:
            stack.callback(random.setstate, random.getstate())
            stack.callback(np.random.set_state, np.random.get_state())
            if self.torch is not None:
                from .modules import Snapshot

                cuda = self.torch.cuda
                stack.enter_context(
                    self.torch.random.fork_rng(range(cuda.device_count() * cuda.is_initialized()))
                )
                self._snapshot = Snapshot()
                stack.callback(self._snapshot.restore)
                if isinstance(self.model, self.torch.nn.Module):
                    self._snapshot.add(self.model)
            yield

    def add_part(self, part: "Adapter") -> None:
        part._snapshot, part._entered = self._snapshot, self._entered
        part.dry_run()
        self.parts.append(part)

    def dry_run(self) -> None:
        """Finds the outputs, and the precision that they are computed in."""
        fixed = [mask.length for mask in self.masks if mask.length is not None]
        length = max(2, min(fixed or self.setting.lengths or [min(7, self.max_length or 7)]))
        ordinary = [
            token
            for token in range(min(self.vocab_size, 64))
            if token not in (self.pad, *self.special_tokens)
        ]
        given = Input(np.resize(np.array(ordinary or [0], np.int64), (1, length)), self.modes[0])
        try:
            result = self.first_result(given)
        except Exception as error:
            check_is_models(error)
            raise Error(
                f"audit: the model failed on ids of [1, {length}]. {cause_of(error)} "
                "If it takes only some lengths, name them."
            ) from error
        if str(self.device) == "cpu":  # on a GPU a bad index ends the process
            try:
                self.result(replace(given, ids=np.full_like(given.ids, self.vocab_size - 1)))
            except IndexError as error:
                raise Error(
                    f"audit: vocab_size is {self.vocab_size}, but the last id gives {cause_of(error)}"
                ) from error
            except Exception as error:  # the id may stand for an image, which is then missing
                check_is_models(error)
        other = None
        with unless_refused():
            other = self.result(replace(given, ids=given.ids[:, 1:]))
        self.look_for_topk(given, is_free=not fixed and str(self.device) == "cpu")
        self.tokens, self.pooled = self.find_outputs(result, length, other)
        self.pooled_shape = tuple(self.pooled(result).shape) if self.pooled else ()
        if self._snapshot is not None:
            self.is_large = self._snapshot.parameter_count > LARGE
        for path in filter(None, (*self.tokens, self.pooled)):
            values = flattened(path(result), 1)
            self.epsilon = max(self.epsilon, epsilon_of(values))
            self._has_infinities |= bool(np.isinf(values).any())

    def find_outputs(self, result: Any, length: int, other: Any) -> tuple[list[Path], Path | None]:
        return find_outputs(result, length, other)

    def look_for_topk(self, given: Input, is_free: bool) -> None:
        """A model may select only among more than k, so a longer input is tried too, if `is_free`."""
        # A compiled model would be compiled again under the mode.
        if self.torch is None or hasattr(self.model, "_orig_mod"):
            return
        from .ties import StableTopK

        self._topk = StableTopK()
        longer = min(max(self.setting.lengths or [128]), self.max_length or 128, 128)
        with unless_refused():
            self.result(given)
            if is_free and not self._topk.was_used and not self.is_large:
                self.result(replace(given, ids=np.resize(given.ids, (1, longer))))
        if not self._topk.was_used:
            self._topk = None
        self.routed |= self._topk is not None

    def first_result(self, given: Input) -> Any:
        if self.torch is None:
            return self.result(given)
        from .modules import first_tensor, global_hooks

        def note(module: Any, _arguments: Any, output: Any) -> None:
            name = type(module).__name__.lower()
            self.routed = self.routed or any(word in name for word in ("moe", "expert", "router"))
            if (state := first_tensor(output)) is not None:
                self.epsilon = max(self.epsilon, self.torch.finfo(state.dtype).eps)

        with global_hooks(after=note):
            return self.result(given)

    @contextmanager
    def running(self, given: Input) -> Iterator[None]:
        with warnings.catch_warnings(), np.errstate(all="ignore"), ExitStack() as stack:
            warnings.simplefilter("ignore")
            if given.mode not in self._entered:
                self._entered.clear()
                self.enter(given.mode)
                self._entered.add(given.mode)
            random.seed(given.seed)
            np.random.seed(given.seed % 2**32)
            if self._snapshot is not None:
                from .modules import global_hooks

                torch = sys.modules["torch"]
                is_on_cpu = str(self.device) == "cpu" and not torch.cuda.is_initialized()
                # torch.manual_seed, which seeds every device, is slow.
                (torch.default_generator if is_on_cpu else torch).manual_seed(given.seed)
                stack.enter_context(torch.set_grad_enabled(given.has_gradients))
                if given.mode == "default":
                    stack.enter_context(global_hooks(before=self._snapshot.add))
                if given.mode == "default" or given.mode.endswith("training"):
                    stack.callback(self._snapshot.restore_statistics)
            stack.enter_context(self._topk or nullcontext())
            stack.enter_context(self.run_context(given))
            yield

    def call(self, given: Input) -> Any:
        keywords = {name: argument.value for name, argument in self.arguments(given).items()}
        return self.forward(self.ids(given).value, keywords)

    def result(self, given: Input) -> Any:
        with self.running(given):
            return self.call(given)

    def watching(self, given: Input, start: int, length: int) -> Any:
        if given.watch is None or self.torch is None or not 0 <= given.watch[1] - start < length:
            return nullcontext([])
        from .modules import name_modules, watching

        if isinstance(self.model, self.torch.nn.Module):
            name_modules(self.model, self._names)
        return watching(len(given.ids), length, given.watch[0], given.watch[1] - start, self._names)

    def run_cached(self, given: Input) -> tuple[Array, list[Any]]:
        pieces, layers, cache, start = [], [], self.new_cache(given).value, 0
        for size in given.chunks:
            keywords = {
                name: self.array(values[:, 0 if name.endswith("mask") else start : start + size]).value
                for name, values in self.step_arrays(given).items()
            }
            with self.watching(given, start, size) as own:
                result, cache = self.step(
                    self.array(given.ids[:, start : start + size]).value, cache, keywords
                )
            self._cached_path = Path() if is_array(result) else self.tokens[0]
            pieces.append(flattened(self._cached_path(result), 2).copy())
            if pieces[-1].shape != (len(given.ids), size, pieces[0].shape[-1]):
                raise RefusalError(f"it gave {list(pieces[-1].shape)} for a chunk of {size} tokens")
            layers += own
            start += size
        outputs = np.concatenate(pieces, 1)
        if len(self.tokens) > 1:  # only the first output goes through the cache
            whole = self.call(replace(given, chunks=()))
            outputs = np.concatenate([outputs, *(flattened(path(whole), 2) for path in self.tokens[1:])], 2)
        return outputs, layers

    def gradient_is_finite(self, given: Input, result: Any) -> bool:
        keep = given.attention_mask().astype(bool)
        wanted: list[tuple[Any, Any]] = [(path(result), keep) for path in self.tokens]
        wanted += [(self.pooled(result), keep.any(1))] if self.pooled else []
        if not all(is_tensor(output) for output, _ in wanted):
            raise RefusalError("its outputs are not PyTorch tensors")
        from .modules import gradient_is_finite

        real = [output[output.new_tensor(rows).bool()] for output, rows in wanted]
        return gradient_is_finite(real, self.gradient_sources())

    def gradient_sources(self) -> list[Any] | None:
        return None

    def answer(self, fields: tuple[Any, ...]) -> tuple[Array | None, Array | None, list[Any], bool] | str:
        """The engine's `Outputs`, or why the model refused."""
        given = Input.of(fields)
        check = "cache" if given.chunks else "packing" if given.documents else "padding" if given.call else ""
        try:
            with self.running(given):
                answer = self.outputs_for(given)
        except Exception as error:
            check_is_models(error)
            self.failures.setdefault(check, cause_of(error))
            return cause_of(error)
        self.failures[check] = ""
        return answer

    def outputs_for(self, given: Input) -> tuple[Array | None, Array | None, list[Any], bool]:
        if given.prompt:
            steps = self.generate(given)
            outputs = np.zeros((*given.ids.shape, steps.shape[2]), np.float32)
            outputs[:, given.prompt - 1 : -1] = steps
            return outputs, None, [], True
        if given.chunks:
            outputs, layers = self.run_cached(given)
            return outputs, None, layers, True
        with self.watching(given, 0, given.ids.shape[1]) as layers:
            result = self.call(given)
        is_finite = not given.gradient or self.gradient_is_finite(given, result)
        tokens = self.joined([flattened(path(result), 2) for path in self.tokens]) if self.tokens else None
        pooled = flattened(self.pooled(result), 1).copy() if self.pooled else None
        return tokens, pooled, layers, is_finite

    def joined(self, outputs: list[Array]) -> Array:
        """A copy, since a model may write each result into the same memory."""
        return np.asarray(on_model(np.concatenate, outputs, 2))

    def check_complete(self) -> None:  # noqa: B027
        """Raises if the report would pass over something that the user meant to have probed."""

    def output_source(self, name: str, given: Input, place: tuple[int, int]) -> tuple[list[str], list[str]]:
        """Lines that run `given`, and an expression for each of its outputs at `place`."""
        row, position = place
        is_seeded = self.torch and (given.mode == "default" or given.mode.endswith("training"))
        lines = [f"torch.manual_seed({given.seed})"] if is_seeded else []
        if given.prompt:
            return self.generate_source(given, position)
        if given.chunks:
            keywords = "".join(
                f", {name}={self.array(values).source}[:, {'' if name.endswith('mask') else 'begin'}:end]"
                for name, values in self.step_arrays(given).items()
            )
            starts = np.cumsum((0, *given.chunks))
            cuts = [int(start) for start in starts if start <= position]
            end = int(starts[len(cuts)])
            return [
                *lines,
                f"tokens, cache = {self.array(given.ids[:, :end]).source}, {self.new_cache(given).source}",
                f"for begin, end in {list(zip(cuts, [*cuts[1:], end], strict=True))}:",
                "    ids = tokens[:, begin:end]",
                f"    {self.step_source(keywords)}",
            ], [f"out{self._cached_path}[{row}, {position - cuts[-1]}]"]
        keywords = "".join(f", {key}={argument.source}" for key, argument in self.arguments(given).items())
        lines.append(f"{name} = model({self.forward_source(self.ids(given).source)}{keywords})")
        if position < 0:
            return lines, [f"{name}{self.pooled}[{row}]"]
        return lines, [f"{name}{path}[{row}, {position}]" for path in self.tokens]

    def reproduce(
        self, first: tuple[Any, ...], second: tuple[Any, ...], one: tuple[int, int], other: tuple[int, int]
    ) -> str:
        given = Input.of(first)
        lines, values = self.output_source("a", given, one)
        if given.gradient:
            kept = (
                "" if given.keep is None or not self.tokens else f"[{self.array(given.keep).source}.bool()]"
            )
            real = f"a{self.tokens[0] if self.tokens else self.pooled}{kept}"
            lines += ["with torch.autograd.detect_anomaly():", f"    {real}.square().sum().backward()"]
        elif first == second:
            lines.append(f"print({', '.join(values)})")
        else:
            more, others = self.output_source("b", Input.of(second), other)
            # Equal infinities are no difference.
            gaps = [
                f"abs({x} - {y})[{x} != {y}].max()" if self._has_infinities else f"abs({x} - {y}).max()"
                for x, y in zip(values, others, strict=False)
            ]
            lines += [*more, f"print({', '.join(gaps)})"]
        if self.torch and not given.has_gradients:  # PyTorch then takes other kernels
            lines = ["with torch.no_grad():", *("    " + line for line in lines)]
        return "\n".join(self.enter_source(given.mode) + lines)
