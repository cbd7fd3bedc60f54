"""grille as a model of lm-evaluation-harness. Importing this registers it as "grille".

`python -m grille.lm_eval` is the harness's command with that model added.
"""

import os
import warnings
from collections import defaultdict
from typing import Any

import lm_eval.models  # noqa: F401 (it lists its own models only while none is registered)
from lm_eval.api.model import TemplateLM
from lm_eval.api.registry import register_model
from lm_eval.utils import get_rolling_token_windows, make_disjoint_window

from ._core import Error
from .engine._model import Model, engine_mask
from .engine._rows import as_chat

Request = tuple[Any, list[int], list[int]]  # the texts, the context's tokens and the continuation's
Source = str | os.PathLike[str]

# Arguments of the harness's HFLM. The first kind permits or speeds up something, and changes no result.
HARMLESS = ("trust_remote_code", "use_fast_tokenizer", "logits_cache", "low_cpu_mem_usage")
PRECISIONS = ("dtype", "torch_dtype", "softmax_dtype", "mixed_precision_dtype")
PLACEMENTS = (
    "parallelize",
    "device_map",
    "tp_plan",
    "max_memory_per_gpu",
    "max_cpu_memory",
    "offload_folder",
    "attn_implementation",
)
FEATURES = (
    "truncation",
    "delta",
    "gguf_file",
    "autogptq",
    "gptqmodel",
    "load_in_4bit",
    "load_in_8bit",
)
ADVICE = {
    "token": " Set HF_TOKEN.",
    "cache_dir": " Set HF_HUB_CACHE.",
    "local_files_only": " Set HF_HUB_OFFLINE.",
}


@register_model("grille")
class GrilleLM(TemplateLM):
    """`pretrained` is a `grille.Model`, or what that loads. Arguments mean what they do for `HFLM`."""

    def __init__(
        self,
        pretrained: Model | Source,
        tokenizer: str | None = None,
        mask: Any = None,
        max_length: int | None = None,
        threads: int | None = None,
        batch_size: int | str | None = None,
        max_batch_size: int | None = None,
        device: str | None = None,
        *,
        revision: str | None = None,
        subfolder: str = "",
        peft: Source | None = None,
        add_bos_token: bool | None = None,
        prefix_token_id: int | None = None,
        think_end_token: str | int | None = None,
        precision: str | None = None,
        enable_thinking: bool | None = None,
        chat_template_args: dict[str, Any] | None = None,
        **others: Any,
    ) -> None:
        """The harness passes `batch_size`, `max_batch_size` and `device` to every model. Batches are filled
        by tokens, on the CPU, and no score depends on them.
        """
        super().__init__()
        for name, value in others.items():
            check_argument(name, value)
        if add_bos_token not in (None, True, False):
            raise Error(f"GrilleLM: add_bos_token must be True or False, not {add_bos_token!r}.")
        revision = None if revision in (None, "main") else str(revision)
        if not isinstance(pretrained, Model):
            self.model = load(pretrained, tokenizer, peft, revision, subfolder, threads, precision or "f32")
        elif any((tokenizer, threads, precision, revision, subfolder, peft)):
            raise Error(
                "GrilleLM: a grille.Model has its tokenizer, threads, precision, revision, subfolder and "
                "peft already."
            )
        else:
            self.model = pretrained
        self.mask = mask
        thinking = {} if enable_thinking is None else {"enable_thinking": enable_thinking}
        self.chat_template_args = (chat_template_args or {}) | thinking
        self.max_length = max_length or self.model.max_length
        self.add_bos_token = add_bos_token
        self.think_end_token = (
            int(str(think_end_token)) if str(think_end_token).isdigit() else think_end_token
        )
        self._bos, self._eos = self.model._model.bos_and_eos()
        self._prefix = prefix_token_id

    @property
    def eot_token_id(self) -> int:
        return self.model._model.start_token() if self._eos is None else self._eos

    @property
    def prefix_token_id(self) -> int:
        return self.model._model.start_token() if self._prefix is None else self._prefix

    def tok_encode(self, string: str, add_special_tokens: bool | None = None, **_: Any) -> list[int]:
        if add_special_tokens is None:
            starts = (token for token in (self._prefix, self._bos, self._eos) if token is not None)
            add_special_tokens = not self.starts_with(string, next(starts, None))
        if self.add_bos_token is None:
            return self.model.encode(string, add_special_tokens=add_special_tokens)
        # transformers then rebuilds the tokenizer to add BOS or nothing, whatever it added before.
        start = [self._bos] if add_special_tokens and self.add_bos_token and self._bos is not None else []
        return start + self.model.encode(string, add_special_tokens=False)

    @property
    def tokenizer_name(self) -> str:
        return self.model._source.replace("/", "__")

    def chat_template(self, chat_template: bool | str = False) -> str | None:
        if isinstance(chat_template, str) and chat_template != "default":
            raise Error(f"GrilleLM: only the default chat template is implemented, not {chat_template}.")
        return self.model._model.chat_templates().get("default", "") if chat_template else None

    def apply_chat_template(self, chat_history: list[Any], add_generation_prompt: bool = True) -> str:
        """Without the generation prompt, the last message is an answer to continue."""
        if add_generation_prompt == (chat_history[-1]["role"] == "assistant"):
            raise Error(
                "GrilleLM: a chat must end in an answer to continue, or else get a generation prompt."
            )
        return self.model._model.render_chat(as_chat(chat_history, None, self.chat_template_args), True)[0]

    def starts_with(self, text: str, token: int | None) -> bool:
        return token is not None and text.startswith(self.model.decode([token], keep_special=True))

    def _loglikelihood_tokens(self, requests: list[Request], **_: Any) -> list[tuple[float, bool]]:
        by_context: dict[tuple[int, ...], list[int]] = defaultdict(list)
        for index, (_, context, continuation) in enumerate(requests):
            if not 0 < len(continuation) <= self.max_length:
                raise Error(
                    f"GrilleLM: a continuation has {len(continuation)} tokens, of at most {self.max_length}."
                )
            by_context[tuple(context[-(self.max_length + 1 - len(continuation)) :])].append(index)
        questions = [
            [([*context, *requests[index][2]], len(context)) for index in indices]
            for context, indices in by_context.items()
        ]
        scores = self.model._model.score_tokens(questions, engine_mask(self.mask), self.model._threads)
        results = [(0.0, False)] * len(requests)
        for indices, own in zip(by_context.values(), scores, strict=True):
            for index, result in zip(indices, own, strict=True):
                results[index] = result
                if requests[index][0] is not None:
                    self.cache_hook.add_partial("loglikelihood", requests[index][0], result)
        return results

    def loglikelihood_rolling(self, requests: list[Any], disable_tqdm: bool = False) -> list[float]:
        texts: list[list[Request]] = []
        for request in requests:
            windows = get_rolling_token_windows(
                self.tok_encode(request.args[0]), self.prefix_token_id, self.max_length, 1
            )
            texts.append([(None, context, rest) for context, rest in map(make_disjoint_window, windows)])
        scores = iter(self._loglikelihood_tokens([window for text in texts for window in text]))
        totals = [sum(next(scores)[0] for _ in text) for text in texts]
        for request, total in zip(requests, totals, strict=True):
            self.cache_hook.add_partial("loglikelihood_rolling", request.args, total)
        return totals

    def generate_until(self, requests: list[Any], disable_tqdm: bool = False) -> list[str]:
        by_settings: dict[str, list[int]] = defaultdict(list)
        for index, request in enumerate(requests):
            by_settings[repr(request.args[1])].append(index)
        texts = [""] * len(requests)
        for indices in by_settings.values():
            options = generation_options(requests[indices[0]].args[1])
            prompts = [self.fitted(requests[index].args[0], options["max_tokens"]) for index in indices]
            results = self.model.generate(prompts, mask=self.mask, **options)
            for index, result in zip(indices, results, strict=True):
                texts[index] = self.answer(result.tokens, options["stop"])
                self.cache_hook.add_partial("generate_until", requests[index].args, texts[index])
        return texts

    def fitted(self, prompt: str, new_tokens: int) -> list[int]:
        """Its tokens, without the first if the new ones would not fit the model."""
        room = self.max_length - new_tokens
        if room < 1:
            raise Error(f"GrilleLM: {new_tokens} new tokens leave no room for a prompt in {self.max_length}.")
        return self.tok_encode(prompt, not self.starts_with(prompt, self._bos))[-room:]

    def answer(self, tokens: list[int], stops: list[str]) -> str:
        """The text of new tokens, after any thinking and before EOS or a stop."""
        if self._eos in tokens:
            tokens = tokens[: tokens.index(self._eos)]
        end = self.think_end_token
        if isinstance(end, int) and end in tokens:
            tokens = tokens[len(tokens) - tokens[::-1].index(end) :]
        text = self.model.decode(tokens)
        if isinstance(end, str):
            text = text.split(end)[-1]
        if end is not None:
            text = text.lstrip()
        for stop in stops:
            text = text.split(stop)[0]
        return text


def check_argument(name: str, value: Any) -> None:
    """Passes, warns of or refuses an argument that grille has no setting for."""
    if name in HARMLESS or (name in (*PRECISIONS, *PLACEMENTS, *FEATURES) and value in (None, False)):
        return
    if name in PRECISIONS:
        kind = str(value).removeprefix("torch.")
        if kind in ("bfloat16", "float16", "half", "float64", "double"):
            warnings.warn(
                f"GrilleLM: {name}={kind} has no effect. Give precision=bf16 or int8 in its place.",
                stacklevel=3,
            )
        elif kind not in ("auto", "float32", "float"):
            raise Error(
                f"GrilleLM: {name}={value} is no floating-point type. grille takes precision=bf16 or int8."
            )
    elif name in PLACEMENTS:
        warnings.warn(
            f"GrilleLM: {name} has no effect: grille runs its own kernels on the CPU.", stacklevel=3
        )
    elif name != "backend" or value not in ("default", "causal"):
        raise Error(f"GrilleLM: the argument {name} is not implemented.{ADVICE.get(name, '')}")


def load(
    pretrained: Source,
    tokenizer: str | None,
    peft: Source | None,
    revision: str | None,
    subfolder: str,
    threads: int | None,
    precision: str,
) -> Model:
    """`revision` holds for each name on the hub, and `subfolder` for the model and its tokenizer."""

    def located(source: Source, folder: str = "") -> str:
        name = os.fspath(source)
        if os.path.exists(name):
            return os.path.join(name, folder) if folder else name
        if folder:
            raise Error(f"GrilleLM: subfolder is implemented only for a local model, which {name} is not.")
        if revision and "@" in name:
            raise Error(f"GrilleLM: {name} names its revision already. Leave out revision={revision}.")
        return f"{name}@{revision}" if revision else name

    if revision and all(os.path.exists(source) for source in (pretrained, tokenizer, peft) if source):
        warnings.warn(f"GrilleLM: revision={revision} has no effect on local files.", stacklevel=3)
    base = located(pretrained, subfolder)
    words = located(tokenizer, subfolder) if tokenizer else None
    if peft is None:
        return Model(base, words, threads=threads, precision=precision)
    return Model(located(peft), words or base, threads=threads, base=base, precision=precision)


def generation_options(settings: dict[str, Any]) -> dict[str, Any]:
    rest = dict(settings)
    until = rest.pop("until", None) or []
    lengths = [rest.pop(name) for name in ("max_gen_toks", "max_new_tokens", "max_tokens") if name in rest]
    temperature = rest.pop("temperature", None)
    filters: dict[str, Any] = {name: rest.pop(name) for name in ("top_k", "top_p", "min_p") if name in rest}
    samples = rest.pop("do_sample", bool(temperature))
    if rest.pop("num_beams", 1) != 1 or rest:
        raise Error(f"GrilleLM: the generation setting {next(iter(rest), 'num_beams')} is not implemented.")
    return {
        "stop": [stop for stop in ([until] if isinstance(until, str) else until) if stop],
        "max_tokens": lengths[0] if lengths else 256,
        "temperature": (1.0 if temperature is None else temperature) if samples else 0.0,
        **(filters if samples else {}),
    }


if __name__ == "__main__":
    from lm_eval.__main__ import cli_evaluate

    cli_evaluate()
