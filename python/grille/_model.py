"""Language models on the engine."""

import json
import os
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, overload

import numpy as np

from . import _core
from ._arrays import Array, to_integers
from ._core import Error
from ._mask import as_mask


@dataclass(frozen=True)
class Classification:
    predictions: list[int]  # indices into the labels
    scores: Array  # [texts, labels]: log-probabilities
    cut: list[int]  # the texts whose end was dropped to fit the model
    labels: list[str]


@dataclass(frozen=True)
class Generation:
    text: str  # the new part
    tokens: list[int]
    stop: str  # "max_tokens", "eos", "context" or "text"


def engine_mask(mask: Any) -> _core.Mask | None:
    return None if mask is None else as_mask(mask)._compiled.native


def strings(name: str, values: Sequence[str]) -> list[str]:
    if isinstance(values, str):
        raise TypeError(f"{name} must be a list of strings, not one string.")
    return list(values)


def choose(name: str, choices: Any, value: str) -> Any:
    if value not in choices.__members__:
        raise Error(f"{name} must be one of {', '.join(choices.__members__)}, not {value!r}.")
    return choices[value]


class Model:
    """A pretrained model with its tokenizer, from a hub name, a folder or a llama2.c checkpoint.

    In each method `mask` replaces the model's own. The GIL is released, and threads may share one model.
    """

    def __init__(
        self,
        source: str | os.PathLike[str],
        tokenizer: str | os.PathLike[str] | None = None,
        *,
        threads: int | None = None,
    ) -> None:
        self._threads = threads
        self._source = os.fspath(source)
        self._model = _core.Model(
            os.fspath(source), "" if tokenizer is None else os.fspath(tokenizer), threads
        )

    @property
    def max_length(self) -> int:
        """The positions that the model was made for."""
        return self._model.max_length()

    def encode(self, text: str, *, add_special_tokens: bool = True) -> list[int]:
        return self._model.encode(text, add_special_tokens)

    def decode(self, tokens: Any, *, keep_special: bool = False) -> str:
        return self._model.decode(to_integers("tokens", tokens).tolist(), keep_special).decode(
            errors="replace"
        )

    def logits(self, tokens: Any, mask: Any = None) -> Array:
        """[tokens, vocabulary] for one text, or one list of token ids."""
        ids = to_integers("tokens", self.encode(tokens) if isinstance(tokens, str) else tokens)
        if ids.ndim != 1:
            raise Error(f"logits: tokens is {list(ids.shape)} but must be one sequence.")
        return self._model.logits(ids.tolist(), engine_mask(mask), self._threads)

    def score(self, context: str, continuations: Sequence[str], *, mask: Any = None) -> list[float]:
        """The log-probability of each continuation, joined to the context as it is. They share one pass."""
        return self._model.score(
            context, strings("continuations", continuations), engine_mask(mask), self._threads
        )

    def classify(
        self,
        texts: Sequence[str],
        labels: Sequence[str] = (),
        template: str = "{text}",
        *,
        mask: Any = None,
        padding: Literal["removed", "masked", "attended"] = "removed",
        batch_size: int | None = None,
        pad_side: Literal["left", "right"] | None = None,
    ) -> Classification:
        """Zero-shot labels, or a fine-tuned head's, as `grille classify` gives them."""
        predictions, scores, cut, names = self._model.classify(
            strings("texts", texts),
            strings("labels", labels),
            template,
            engine_mask(mask),
            choose("padding", _core.Padding, padding),
            batch_size,
            None if pad_side is None else choose("pad_side", _core.Side, pad_side),
            self._threads,
        )
        return Classification(predictions, np.array(scores).reshape(len(scores), len(names)), cut, names)

    def evaluate(
        self,
        task: str,
        data: str | os.PathLike[str],
        *,
        mask: Any = None,
        limit: int | None = None,
        encoding: str | None = None,
        length: int | None = None,
        stride: int | None = None,
        bos: Literal["document", "window", "none"] | None = None,
        by_position: bool = False,
        format: str | None = None,
        text_column: str | None = None,
        separator: str | None = None,
        labels: str | os.PathLike[str] | None = None,
        batch_size: int | None = None,
        unshared: bool = False,
    ) -> dict[str, Any]:
        """What `grille eval --json` prints. The keywords are its flags."""
        given = {
            name: value
            for name, value in locals().items()
            if value is not None and name not in ("self", "mask")
        }
        given |= {name: os.fspath(given[name]) for name in ("data", "labels") if name in given}
        result: dict[str, Any] = json.loads(self._model.evaluate(given, engine_mask(mask), self._threads))
        return result

    @overload
    def generate(self, prompt: str = "", **options: Any) -> Generation: ...
    @overload
    def generate(self, prompt: list[str], **options: Any) -> list[Generation]: ...

    def generate(  # type: ignore[misc]
        self,
        prompt: str | list[str] = "",
        *,
        max_tokens: int = 128,
        temperature: float | None = None,
        top_k: int = 0,
        top_p: float = 1.0,
        min_p: float = 0.0,
        seed: int | None = None,
        mask: Any = None,
        use_cache: bool = True,
        ignore_eos: bool = False,
        on_text: Callable[[str], object] | None = None,
        stop: Sequence[str] = (),
        positions: Literal["text", "cache"] = "text",
    ) -> Generation | list[Generation]:
        """Continues a prompt, or a list of them at once: greedily, unless a temperature, a filter or a seed
        is given. `on_text` streams, and a text ends before the first of the `stop` strings.
        """
        if temperature is None:
            temperature = 0.0 if (top_k, top_p, min_p, seed) == (0, 1, 0, None) else 1.0
        sampling = _core.Sampling(
            temperature, top_k, top_p, min_p, secrets.randbits(63) if seed is None else seed % 2**64
        )
        results = self._model.generate(
            [prompt] if isinstance(prompt, str) else list(prompt),
            max_tokens,
            sampling,
            engine_mask(mask),
            use_cache,
            ignore_eos,
            on_text,
            strings("stop", stop),
            choose("positions", _core.CountPositions, positions),
            self._threads,
        )
        generations = [Generation(*result) for result in results]
        return generations[0] if isinstance(prompt, str) else generations
