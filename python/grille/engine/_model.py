"""Language models on the engine."""

import contextlib
import json
import operator
import os
import secrets
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypedDict, overload

import numpy as np

from .. import _core, _engine
from .._arrays import Array, to_integers, to_numpy
from .._core import Error
from ..masks._mask import as_mask
from ._rows import Data, as_chat, as_path, checked_strings, columns_of, pairs_of, rows_of, texts_of


@dataclass(frozen=True)
class Classification:
    """What `Model.classify` returns."""

    predictions: list[int]
    """Indices into the labels."""
    scores: Array
    """[texts, labels]: log-probabilities, or a regression's numbers."""
    cut: list[int]
    """The texts whose end was dropped to fit the model."""
    labels: list[str]
    problem: str = "single_label"
    """Or `multi_label`, or `regression`."""
    chosen: list[list[int]] = field(default_factory=list)
    """For each text; of several labels, all that hold."""
    bias: list[float] = field(default_factory=list)
    """What `calibrate` took from each label's scores."""


class Entity(TypedDict):
    start: int
    """In characters."""
    end: int
    label: str
    """One of `PER`, without `B-`."""
    score: float


@dataclass(frozen=True)
class Tagging:
    """What `Model.tag` returns for one text. An entity has `start`, `end`, `label` and `score`."""

    words: list[str]
    predictions: list[int]
    """For each word, an index into the labels."""
    entities: list[Entity]
    labels: list[str] = field(repr=False)


@dataclass(frozen=True)
class Generation:
    """What `Model.generate` and `Model.chat` return for one prompt."""

    text: str
    """The new part."""
    tokens: list[int]
    stop: str
    """One of `max_tokens`, `eos`, `context` or `text`."""
    seed: int | None = field(default=None, compare=False)
    """That repeats it; None when greedy."""
    shared_tokens: int = field(default=0, compare=False)
    """Of its prompt, which ran for another text."""


class Candidate(NamedTuple):
    token: str
    id: int
    probability: float


@dataclass(frozen=True)
class Filling:
    """What `Model.fill` returns: the candidates, and the text with the best ones in its blanks."""

    blanks: list[list[Candidate]]
    """Each with its best first."""
    text: str


@dataclass
class Memory:
    """XLNet's memory of earlier segments: [tokens, width] for each layer, of the last `most_tokens`."""

    most_tokens: int
    layers: list[Array] = field(default_factory=list)


def engine_mask(mask: Any) -> _core.Mask | None:
    return None if mask is None else as_mask(mask)._native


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
        base: str | os.PathLike[str] | None = None,
        precision: str = "f32",
    ) -> None:
        """Loads it, and downloads what is not in the hub's cache yet.

        Args:
            source: a hub name, a folder, or a llama2.c checkpoint file.
            tokenizer: one that lies elsewhere.
            threads: how many each call uses. By default one for each core.
            base: if `source` is a PEFT adapter, this stands in for the model that it names.
            precision: what weights and activations are multiplied in: "f32", "bf16" or "int8".
        """
        self._threads, self._precision = threads, precision
        self._source = os.fspath(source)
        tokenizer = "" if tokenizer is None else os.fspath(tokenizer)
        self._model = _engine.Model(self._source, tokenizer, threads, os.fspath(base or ""), str(precision))

    @property
    def precision(self) -> str:
        """The one that it was loaded in."""
        return self._precision

    @property
    def max_length(self) -> int:
        """The positions that the model was made for."""
        return self._model.max_length()

    def encode(self, text: str, *, add_special_tokens: bool = True) -> list[int]:
        """The token ids of a text."""
        return self._model.encode(text, add_special_tokens)

    def encode_chat(
        self, messages: Any, *, system: str | None = None, variables: Mapping[str, Any] | None = None
    ) -> list[int]:
        """The tokens that `chat` goes on from."""
        return self._model.render_chat(as_chat(messages, system, variables), True)[1]

    def decode(self, tokens: Any, *, keep_special: bool = False) -> str:
        """The text of token ids, without the special tokens unless `keep_special` is set."""
        return self._model.decode(to_integers("tokens", tokens).tolist(), keep_special).decode(
            errors="replace"
        )

    def logits(
        self,
        tokens: Any,
        mask: Any = None,
        *,
        targets: Any = None,
        ranks: Any = None,
        query_mask: Any = None,
        segments: Any = None,
        memory: Memory | None = None,
    ) -> Array:
        """[tokens, vocabulary] for one text or one list of token ids, or only for the positions `targets`.

        With `ranks`, a permutation model predicts each from the tokens of lower rank. With `query_mask` it
        does so under masks of your own. XLNet reads `memory`, which then takes these tokens in.
        """

        def listed(name: str, values: Any) -> list[int] | None:
            array = None if values is None else to_integers(name, values)
            if array is not None and array.ndim != 1:
                raise Error(f"logits: {name} is {list(array.shape)} but must be one sequence.")
            return None if array is None else list(array.tolist())

        if ranks is not None and query_mask is not None:
            raise Error("logits: give ranks or a query_mask, not both.")
        if query_mask is not None and mask is None:
            raise Error(
                "logits: a query_mask needs the content stream's mask too, or targets leak through it."
            )
        logits, layers = self._model.logits(
            listed("tokens", self.encode(tokens) if isinstance(tokens, str) else tokens) or [],
            engine_mask(mask),
            engine_mask(query_mask),
            listed("ranks", ranks),
            listed("targets", targets),
            listed("segments", segments) or [],
            None
            if memory is None
            else [np.ascontiguousarray(to_numpy(x), np.float32) for x in memory.layers],
            0 if memory is None else memory.most_tokens,
            self._threads,
        )
        if memory is not None:
            memory.layers = layers
        return logits

    def fill(self, text: str, *, top_k: int = 5, mask: Any = None) -> Filling:
        """Predicts each [MASK], as `grille fill` does."""
        blanks, filled = self._model.fill(text, top_k, engine_mask(mask), self._threads)
        return Filling([[Candidate(*candidate) for candidate in blank] for blank in blanks], filled)

    def score(self, context: str, continuations: Sequence[str], *, mask: Any = None) -> list[float]:
        """The log-probability of each continuation, joined to the context as it is. They share one pass."""
        return self._model.score(
            context, strings("continuations", continuations), engine_mask(mask), self._threads
        )

    def classify(
        self,
        texts: Iterable[Any],
        labels: Sequence[str] = (),
        template: str = "{text}",
        *,
        mask: Any = None,
        padding: Literal["removed", "masked", "attended"] = "removed",
        batch_size: int | None = None,
        pad_side: Literal["left", "right"] | None = None,
        text_column: str | None = None,
        pair_column: str | None = None,
        examples: Data | None = None,
        shots: int | None = None,
        seed: int | None = None,
        label_column: str | None = None,
        calibrate: bool = False,
        chat: bool = False,
        system: str | None = None,
    ) -> Classification:
        """Labels texts by a prompt, or by a fine-tuned head, as `grille classify` does.

        Args:
            texts: strings or rows. A head also takes pairs of texts.
            labels: their names. A head knows its own.
            template: the prompt, with `{text}` for the text and `{name}` for any other column.
            mask: in place of the model's own.
            padding: `removed` runs the texts ragged, `masked` hides the pads, and `attended` reads them.
            batch_size: the most texts that run together.
            pad_side: where the pads go.
            text_column: the column of the text.
            pair_column: that of a second text.
            examples: labelled rows, or their file, to show before each text.
            shots: how many of those, balanced over the labels. By default all.
            seed: decides their choice and order.
            label_column: the column of their labels.
            calibrate: take out the prompt's own bias toward a label.
            chat: send each prompt through the model's chat template.
            system: with `chat`, the system message.
        """
        if examples is None and (shots, seed, label_column) != (None, None, None):
            raise Error("classify: shots, seed and label_column need examples.")
        rows = texts if isinstance(texts, str) else list(rows_of("texts", texts))
        if pair_column is None and (named := columns_of("texts", rows, text_column, template)):
            (firsts, columns), seconds = named, list[str]()
        else:
            (firsts, seconds), columns = pairs_of("texts", rows, text_column, pair_column), []
        with contextlib.nullcontext() if examples is None else as_path("examples", examples) as path:
            reading = path, text_column or "", label_column or "", shots, operator.index(seed or 0) % 2**64
            predictions, scores, cut, names, problem, chosen, bias = self._model.classify(
                checked_strings("texts", firsts),
                strings("labels", labels),
                template,
                engine_mask(mask),
                choose("padding", _engine.Padding, padding),
                batch_size,
                None if pad_side is None else choose("pad_side", _engine.Side, pad_side),
                checked_strings("second texts", seconds),
                _engine.Prompting(columns, *reading, calibrate, chat, system),
                self._threads,
            )
        table = np.array(scores).reshape(len(scores), len(names))
        kind = ("single_label", "multi_label", "regression")[problem]
        return Classification(predictions, table, cut, names, kind, chosen, bias)

    @cached_property
    def _embedder(self) -> _engine.Embedder:
        return _engine.Embedder(self._model, self._source)

    def embed(
        self,
        texts: Iterable[Any],
        *,
        prompt: str | None = None,
        prompt_name: str | None = None,
        length: int | None = None,
        width: int | None = None,
        normalize: bool = False,
        literal: bool = False,
        mask: Any = None,
        text_column: str | None = None,
        progress: bool = False,
    ) -> Array:
        """A vector for each text, as sentence-transformers gives: float32 [texts, width].

        A text's vector has the same bits alone and in any batch.

        Args:
            texts: strings or rows.
            prompt: goes before each text, such as "query: ".
            prompt_name: one of the folder's prompts. Without either, its default prompt applies.
            length: texts are cut to this many tokens. By default as the folder says.
            width: keep only the first numbers of each vector, for a Matryoshka model.
            normalize: scale each vector to a length of 1 after that, even if the folder does not.
            literal: a special token's spelling in a text stays text.
            mask: in place of the model's own.
            text_column: the column of the text.
            progress: show it on standard error.
        """
        own = checked_strings("texts", texts_of("texts", texts, text_column))
        options = (prompt, prompt_name, length, width, normalize, literal, engine_mask(mask))
        return self._embedder.embed(own, *options, progress, self._threads)

    def rerank(
        self,
        query: str | Sequence[str],
        texts: Iterable[Any],
        *,
        length: int | None = None,
        literal: bool = False,
        mask: Any = None,
        text_column: str | None = None,
        progress: bool = False,
    ) -> Array:
        """A cross-encoder's raw score for each text, in their order. `query` is one, or one for each text."""
        queries = checked_strings("query", [query] if isinstance(query, str) else list(query))
        own = checked_strings("texts", texts_of("texts", texts, text_column))
        if not isinstance(query, str) and len(queries) != len(own):
            raise Error(
                f"rerank: {len(queries)} queries for {len(own)} texts. Give a string, or one query for each."
            )
        scores = _engine.rerank(
            self._model, queries, own, length, literal, engine_mask(mask), progress, self._threads
        )
        return np.array(scores, np.float32)

    def tag(
        self,
        texts: Iterable[Any],
        *,
        mask: Any = None,
        text_column: str | None = None,
        progress: bool = False,
    ) -> list[Tagging]:
        """The words, their labels and the entities of each text. A list of words is joined by spaces."""
        given: list[Any] = texts_of("texts", texts, text_column)
        checked_strings("texts", ["" if isinstance(own, (list, tuple)) else own for own in given])
        found, labels = _engine.tag(self._model, given, engine_mask(mask), progress, self._threads)
        return [
            Tagging(
                words,
                predictions,
                [
                    Entity(start=start, end=end, label=label, score=score)
                    for start, end, label, score in entities
                ],
                labels,
            )
            for words, predictions, entities in found
        ]

    def evaluate(
        self,
        task: str,
        data: Data,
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
        chat: bool = False,
        system: str | None = None,
    ) -> dict[str, Any]:
        """What `grille eval --json` prints. The keywords are its flags."""
        given = {
            name: value
            for name, value in locals().items()
            if value is not None and name not in ("self", "mask")
        }
        if labels is not None:
            given["labels"] = os.fspath(labels)
        with as_path("data", data) as given["data"]:
            result: dict[str, Any] = json.loads(self._model.evaluate(given, engine_mask(mask), self._threads))
        return result

    @overload
    def generate(self, prompt: Any = "", *, samples: int, **options: Any) -> list[Generation]: ...
    @overload
    def generate(self, prompt: str = "", **options: Any) -> Generation: ...
    @overload
    def generate(self, prompt: Iterable[Any], **options: Any) -> list[Generation]: ...

    def generate(  # type: ignore[misc]
        self,
        prompt: str | Iterable[Any] = "",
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
        text_column: str | None = None,
        samples: int | None = None,
    ) -> Generation | list[Generation]:
        """Continues a prompt: greedily, unless a temperature, a filter or a seed is given.

        Args:
            prompt: a text. Or a list of texts, of lists of token ids or of rows, which gives a list.
            max_tokens: the most new tokens.
            temperature: 0 is greedy.
            top_k: sample from the k likeliest tokens.
            top_p: then from the fewest whose probabilities reach p.
            min_p: then from those that are at least this share as likely as the likeliest.
            seed: makes a sample repeatable.
            mask: in place of the model's own.
            use_cache: if false, the whole text runs again for each token.
            ignore_eos: go on past the model's stop tokens.
            on_text: gets each new piece of text.
            stop: the text ends before the first of these strings.
            positions: `cache` counts them in the cache, as StreamingLLM does.
            text_column: the column of a row's prompt.
            samples: gives a list, with this many for one prompt after another.
        """
        asks_to_sample = (top_k, top_p, min_p, seed) != (0, 1, 0, None)
        if temperature is None:
            temperature = float(asks_to_sample or (samples or 1) > 1)
        elif temperature == 0 and asks_to_sample:
            warnings.warn(
                "temperature 0 takes the likeliest token, so the filters and the seed have no effect.",
                stacklevel=2,
            )
        sampling = _engine.Sampling(
            temperature,
            top_k,
            top_p,
            min_p,
            secrets.randbits(63) if seed is None else operator.index(seed) % 2**64,
        )
        prompts = texts_of("prompt", [prompt] if isinstance(prompt, str) else prompt, text_column)
        if any(isinstance(own, (int, np.integer)) for own in prompts):
            raise TypeError("generate: token ids come as a list for each prompt, such as [[1, 2, 3]].")
        results = self._model.generate(
            prompts,
            max_tokens,
            sampling,
            engine_mask(mask),
            use_cache,
            ignore_eos,
            on_text,
            strings("stop", stop),
            choose("positions", _engine.CountPositions, positions),
            seed is None,
            1 if samples is None else samples,
            self._threads,
        )
        generations = [Generation(*result) for result in results]
        return generations[0] if isinstance(prompt, str) and samples is None else generations

    def chat(
        self,
        messages: Any,
        *,
        system: str | None = None,
        variables: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> Any:
        """The next answer, through the model's chat template, with `generate`'s options and results.

        `messages` is one user's message, a list of dictionaries with a role and its content, or a list of
        either. If the last message is the assistant's, it is continued. `variables` go to the template, as in
        {"tools": [...]}.
        """
        given = messages if isinstance(messages, (str, Mapping)) else list(messages)
        is_one = (
            not isinstance(given, list) or not given or (isinstance(given[0], Mapping) and "role" in given[0])
        )
        chats = [
            as_chat(own, system, variables, "chat" if is_one else f"chat {index}")
            for index, own in enumerate([given] if is_one else given)
        ]
        results = self.generate(chats, **options)
        return results[0] if is_one and options.get("samples") is None else results
