"""Runs a transformers model through its caches, and through `generate`."""

from typing import Any

import numpy as np
import torch
import transformers

from ..._arrays import Array
from ..blame import RefusalError, on_model, unless_refused
from ..inputs import Argument, Call, Input
from ..outputs import Path, flattened
from .adapter import CACHE, TransformersAdapter, is_decoder

GREEDY = {"do_sample": False, "num_beams": 1, "num_return_sequences": 1}
WITH_LOGITS = {"output_logits": True, "return_dict_in_generate": True}


class DecodingAdapter(TransformersAdapter):
    _fills_cache = False  # it returns none, but fills the one that it is given

    def can_generate(self) -> bool:
        return bool(is_decoder(self._inner) and self._inner.can_generate())

    def choose_generating(self) -> None:
        if self.can_generate() and self.tokens == [Path(("logits",))]:
            self.generating_modes = [mode for mode in self.modes if not mode.endswith("training")]

    def choose_caches(self) -> None:
        given = Input(np.full((1, 3), self.vocab_size // 2), self.modes[0], chunks=(2, 1))
        self.has_cache = bool(self._cache)  # if it raises, the probe will meet the same error, and list it
        with unless_refused(), self.running(given):
            self.has_cache = bool(self._cache) and self.step(self.ids(given).value, None, {})[1] is not None
        if not self.has_cache and self._cache in (CACHE, "past_key_values") and self.can_generate():
            self.has_cache = self._fills_cache = True
        if not self.has_cache:
            self.skipped.append(("cache", "", "it returns no cache."))
            if (self._cache or "use_cache" in self._takes) and self.can_generate():
                self.unprobed.append("cache")
            self.calls = [call for call in self.calls if call.name != "positions+cache"]
        self.cache_takes_pads = self.can_generate() and not self._prefix
        if (
            self.has_cache
            and self._cache in (CACHE, "past_key_values")
            and self.can_generate()
            and self.takes_static()
        ):
            # It is documented for eager and SDPA. Another back end counts if it is the user's choice.
            chosen = ("eager", "sdpa", self.modes[0], *self.setting.modes)
            others = tuple(mode for mode in self.modes if not mode.startswith(chosen))
            static = Call("cache", "static", "a StaticCache", unpromised_modes=others)
            self.calls.append(static._replace(takes_pads=self.cache_takes_pads))

    def takes_static(self) -> bool:
        with unless_refused():
            given = Input(np.full((1, 5), self.vocab_size // 2), self.modes[0], "static", chunks=(4, 1))
            with self.running(given):
                self.run_cached(given)
            return True
        self.skipped.append(("cache", "", "a StaticCache, which it does not take."))
        return False

    def new_cache(self, given: Input) -> Argument:
        config = self._inner.config
        if given.call == "static":
            length = given.ids.shape[1] + 5  # its empty slots must stay hidden
            cache = on_model(transformers.StaticCache, config=config, max_cache_len=length)
            source = f"transformers.StaticCache(config=model.config, max_cache_len={length})"
            if not config.is_encoder_decoder:
                return Argument(cache, source)
            return Argument(
                on_model(transformers.EncoderDecoderCache, cache, transformers.DynamicCache()),
                f"transformers.EncoderDecoderCache({source}, transformers.DynamicCache())",
            )
        if self._fills_cache:
            cache = on_model(transformers.DynamicCache, config=config)
            return Argument(cache, "transformers.DynamicCache(config=model.config)")
        return super().new_cache(given)

    def step_arrays(self, given: Input) -> dict[str, Array]:
        if given.keep is None:
            return {}
        positions = {"position_ids": given.position_ids()} if "position_ids" in self._takes else {}
        return {"attention_mask": given.keep} | positions

    def step_arguments(self) -> dict[str, Argument]:
        return self.arguments(Input(np.zeros((1, 1), np.int64), "", "cache"))

    def step(self, ids: Any, cache: Any, keywords: dict[str, Any]) -> tuple[Any, Any]:
        constant = {name: argument.value for name, argument in self.step_arguments().items()}
        result = self.forward(ids, {**constant, **keywords, self._cache: cache})
        return result, cache if self._fills_cache else result.get(self._cache)

    def step_source(self, keywords: str) -> str:
        keywords += "".join(f", {name}={argument.source}" for name, argument in self.step_arguments().items())
        call = f"out = model({self.forward_source('ids')}{keywords}, {self._cache}=cache)"
        return call if self._fills_cache else f"{call}; cache = out.{self._cache}"

    def prompt_arguments(self, given: Input) -> dict[str, Argument]:
        """As its users pass a prompt: the ids and their mask."""
        ids = self.array(given.ids[:, : given.prompt])
        if self._prefix:
            start = int(given.ids[0, 0])  # or else it would put its own before them
            first = {"decoder_input_ids": ids, "decoder_start_token_id": Argument(start, str(start))}
            return self.other_half(given) | first
        mask = self.array(given.attention_mask()[:, : given.prompt])
        return {"input_ids": ids} | ({"attention_mask": mask} if "attention_mask" in self._takes else {})

    def generate_arguments(self, given: Input) -> dict[str, Argument]:
        flags = {"max_new_tokens": given.ids.shape[1] - given.prompt, **GREEDY, **WITH_LOGITS}
        flags |= {"cache_implementation": "static", "disable_compile": True} if given.call == "static" else {}
        tokens = self.array(given.ids)
        follow = Argument(
            [lambda ids, scores: torch.zeros_like(scores).scatter(1, tokens.value[:, ids.shape[1], None], 1)],
            "[lambda ids, scores: torch.zeros_like(scores).scatter(1, tokens[:, ids.shape[1], None], 1)]",
        )
        constant = {name: Argument(value, repr(value)) for name, value in flags.items()}
        return self.prompt_arguments(given) | constant | {"logits_processor": follow}

    def generate(self, given: Input) -> Array:
        keywords = {name: argument.value for name, argument in self.generate_arguments(given).items()}
        result = on_model(self.model.generate, **keywords)
        made = result.sequences[:, given.prompt :].tolist() if hasattr(result, "sequences") else None
        if made != given.ids[:, given.prompt :].tolist() or not getattr(result, "logits", None):
            raise RefusalError("its generate() cannot be made to follow given tokens")
        return flattened(torch.stack(result.logits, 1), 2)

    def generate_source(self, given: Input, position: int) -> tuple[list[str], list[str]]:
        keywords = ", ".join(f"{name}={each.source}" for name, each in self.generate_arguments(given).items())
        lines = [f"tokens = {self.array(given.ids).source}", f"out = model.generate({keywords})"]
        return lines, [f"out.logits[{position - given.prompt + 1}][0]"]
