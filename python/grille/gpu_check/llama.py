"""Trains and generates with a small Llama over changing shapes, beside its twin on SDPA."""

import copy
import functools
from typing import Any

import torch
from torch._dynamo.utils import counters
from transformers import AutoModelForCausalLM, LlamaConfig

from ..transformers import use_mask
from .agreement import error_of
from .checks import Checks, Setup, Wrong

VOCABULARY = 100


def twins(setup: Setup) -> list[Any]:
    config = LlamaConfig(
        vocab_size=VOCABULARY,
        hidden_size=32 if setup.is_tiny else 256,
        intermediate_size=64,
        num_hidden_layers=1 if setup.is_tiny else 2,
        num_attention_heads=2 if setup.is_tiny else 4,
        num_key_value_heads=1 if setup.is_tiny else 2,
        initializer_range=0.1,
        pad_token_id=0,
    )
    models = []
    for back_end in ("grille", "sdpa"):
        torch.manual_seed(0)
        models.append(AutoModelForCausalLM.from_config(copy.deepcopy(config), attn_implementation=back_end))
    return [model.to(setup.device) for model in models]


def batches(setup: Setup, count: int) -> list[dict[str, Any]]:
    """Of changing sizes, and padded on the left."""
    generator = torch.Generator().manual_seed(0)
    made = []
    for step in range(count):
        rows, length = (
            2 + step % 3,
            int(torch.randint(8, 150 if setup.is_tiny else 900, (), generator=generator)),
        )
        keep = torch.arange(length) >= torch.randint(1, length // 2, (rows, 1), generator=generator)
        ids = torch.randint(3, VOCABULARY, (rows, length), generator=generator) * keep
        made.append({"input_ids": ids.to(setup.device), "attention_mask": keep.long().to(setup.device)})
    return made


def loss_of(model: Any, batch: dict[str, Any]) -> Any:
    # What a pad predicts differs between back ends, so the first real token is no target either.
    labels = batch["input_ids"].masked_fill(batch["attention_mask"].cumsum(1) < 2, -100)
    return model(**batch, labels=labels).loss


def within(most: int, check: Any, setup: Setup) -> dict[str, Any]:
    before = counters["stats"]["unique_graphs"]
    measured: dict[str, Any] = check(setup)
    if (graphs := counters["stats"]["unique_graphs"] - before) > most:
        raise Wrong(f"it compiled {graphs} graphs, and should need at most {most}")
    return measured | {"new graphs": graphs}


def train(setup: Setup, autocast: bool = False) -> dict[str, Any]:
    results = []
    for model in twins(setup):
        optimizer, losses = torch.optim.SGD(model.parameters(), lr=0.1), []
        for batch in batches(setup, 3 if setup.is_tiny else 20):
            with torch.autocast(setup.device, torch.bfloat16, enabled=autocast):
                with torch.inference_mode():
                    losses.append(loss_of(model, batch))
                loss = loss_of(model, batch)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            losses.append(loss.detach())
        results.append([torch.stack(losses), *(x.detach() for x in model.parameters())])
    limit = 2**-6 if autocast else 1e-3
    return {"error": error_of(results[0], results[1], limit), "limit": limit}


def generate(setup: Setup) -> dict[str, Any]:
    """Its steps must give the logits that the twin gives the finished text."""
    ours, twin = (model.eval() for model in twins(setup))
    steps, actual, expected = 3 if setup.is_tiny else 20, [], []
    prompts = batches(setup, 2 if setup.is_tiny else 5)
    for batch in [*prompts, {name: x[:1] for name, x in prompts[0].items()}]:
        made = ours.generate(
            **batch,
            max_new_tokens=steps,
            min_new_tokens=steps,
            do_sample=False,
            output_logits=True,
            return_dict_in_generate=True,
        )
        keep = torch.nn.functional.pad(batch["attention_mask"], (0, steps), value=1)
        with torch.no_grad():
            logits = twin(made.sequences, keep, position_ids=(keep.cumsum(1) - 1).clamp(min=0)).logits
        actual.append(torch.stack(made.logits, 1))
        expected.append(logits[:, -steps - 1 : -1])
    return {"error": error_of(actual, expected, 1e-3), "limit": 1e-3}


def compiled(setup: Setup) -> dict[str, Any]:
    """Under torch.compile, and a mask of the user's that equals the model's own."""
    ours, twin = twins(setup)
    use_mask(ours, "window(1000)")
    batch = batches(setup, 1)[0]
    results = []
    for model in torch.compile(ours, backend="aot_eager"), twin:
        loss = loss_of(model, batch)
        results.append([loss.detach(), *torch.autograd.grad(loss, list(model.parameters()))])
    return {"error": error_of(results[0], results[1], 1e-3), "limit": 1e-3}


def llama_checks(setup: Setup) -> Checks:
    return {
        "train and evaluate": functools.partial(within, 2, train, setup),
        "the same under autocast": functools.partial(
            within, 2, functools.partial(train, autocast=True), setup
        ),
        "generate": functools.partial(within, 4, generate, setup),
        "torch.compile": functools.partial(compiled, setup),
    }
