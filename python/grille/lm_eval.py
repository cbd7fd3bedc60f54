"""grille as a model of lm-evaluation-harness. Importing this registers it as "grille".

`python -m grille.lm_eval` is the harness's command with that model added.
"""

import os
from collections import defaultdict
from typing import Any

import lm_eval.models  # noqa: F401 (it lists its own models only while none is registered)
from lm_eval.api.model import TemplateLM
from lm_eval.api.registry import register_model
from lm_eval.utils import get_rolling_token_windows, make_disjoint_window

from ._core import Error
from ._model import Model, engine_mask

Request = tuple[Any, list[int], list[int]]  # the texts, the context's tokens and the continuation's


@register_model("grille")
class GrilleLM(TemplateLM):
    """`pretrained` is a `grille.Model`, or what that loads. No score depends on `batch_size`."""

    def __init__(
        self,
        pretrained: Model | str | os.PathLike[str],
        tokenizer: str | None = None,
        mask: Any = None,
        max_length: int | None = None,
        threads: int | None = None,
        batch_size: int | str | None = None,
        max_batch_size: int | None = None,
        device: str | None = None,
    ) -> None:
        """The harness passes the last three to every model. Batches are filled by tokens, on the CPU."""
        super().__init__()
        if isinstance(pretrained, Model) and (tokenizer, threads) != (None, None):
            raise Error("GrilleLM: a grille.Model has its tokenizer and threads already.")
        self.model = (
            pretrained if isinstance(pretrained, Model) else Model(pretrained, tokenizer, threads=threads)
        )
        self.mask = mask
        self.max_length = max_length or self.model.max_length

    @property
    def eot_token_id(self) -> int:
        return self.model._model.start_token()

    def tok_encode(self, string: str, add_special_tokens: bool | None = None, **_: Any) -> list[int]:
        return self.model.encode(string, add_special_tokens=add_special_tokens is not False)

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
        totals = []
        for request in requests:
            windows = get_rolling_token_windows(
                self.tok_encode(request.args[0]), self.eot_token_id, self.max_length, 1
            )
            pairs = map(make_disjoint_window, windows)
            scores = self._loglikelihood_tokens([(None, context, rest) for context, rest in pairs])
            totals.append(sum(score for score, _ in scores))
            self.cache_hook.add_partial("loglikelihood_rolling", request.args, totals[-1])
        return totals

    def generate_until(self, requests: list[Any], disable_tqdm: bool = False) -> list[str]:
        by_settings: dict[str, list[int]] = defaultdict(list)
        for index, request in enumerate(requests):
            by_settings[repr(request.args[1])].append(index)
        texts = [""] * len(requests)
        for indices in by_settings.values():
            options = generation_options(requests[indices[0]].args[1])
            prompts = [self.fitted(requests[index].args[0], options["max_tokens"]) for index in indices]
            # Repeats of one request must draw different samples.
            batches = [[prompt] for prompt in prompts] if options["temperature"] > 0 else [prompts]
            results = [
                one for batch in batches for one in self.model.generate(batch, mask=self.mask, **options)
            ]
            for index, result in zip(indices, results, strict=True):
                texts[index] = result.text
                self.cache_hook.add_partial("generate_until", requests[index].args, result.text)
        return texts

    def fitted(self, prompt: str, new_tokens: int) -> str:
        """Without its start, if the two would not fit the model."""
        room = self.max_length - new_tokens - len(self.model.encode(""))
        if room < 1:
            raise Error(f"GrilleLM: {new_tokens} new tokens leave no room for a prompt in {self.max_length}.")
        tokens = self.model.encode(prompt, add_special_tokens=False)
        return prompt if len(tokens) <= room else self.model.decode(tokens[-room:], keep_special=True)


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
