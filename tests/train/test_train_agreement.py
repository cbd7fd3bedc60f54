"""Training against PyTorch: the same weights and batches must give the same gradients and losses."""

import itertools
import json
import math

import peft
import pytest
import torch
import torch.nn.functional as F
import transformers
from runs import (
    NEW_MODEL,
    metrics,
    packed_batches,
    same_bits,
    sentences,
    small_recipe,
    stored,
    write_recipe,
    write_rows,
)
from tiny_models import random_model

import grille as library

BATCHES = list(packed_batches(sentences(200), 24, 4))
IN_ORDER = {"data.shuffle": False, "data.tokenizer": "bytes"}
# After one step with these, a weight has not moved and its first moment is its gradient.
ONE_STEP = {"train.steps": 1, "train.betas": [0, 0.9], "train.clip": 0, "train.lr": 0}


def loss_of(logits_of, batch, unscored=0):
    losses = [
        F.cross_entropy(logits_of(torch.tensor(ids)), torch.tensor(targets), reduction="none")[unscored:]
        for ids, targets in batch
    ]
    return torch.cat(losses).mean()


def assert_gradients(run, named):
    ours = stored(run, "means")
    assert ours.keys() == named.keys()
    largest = max(weight.grad.abs().max() for weight in named.values())
    for name, weight in named.items():
        assert (ours[name] - weight.grad).abs().max() <= 1e-4 * weight.grad.abs().max() + 1e-6 * largest, name


def pretrained(folder, family, **options):
    model = random_model(family, vocab_size=257, **options)
    model.save_pretrained(folder / "base")
    return model


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("llama", {}),
        ("gpt2", {}),
        ("bloom", {}),
        ("qwen3", {"tie_word_embeddings": True, "head_dim": 16}),
    ],
)
def test_every_gradient_and_twenty_losses_are_pytorchs(family, options, grille, tmp_path):
    model = pretrained(tmp_path, family, **options)
    logits_of = lambda ids: model(ids[None]).logits[0]  # noqa: E731
    keys = NEW_MODEL | IN_ORDER | {"model.from": "base"}
    grille.ok("train", small_recipe(tmp_path, keys | ONE_STEP), "--out", tmp_path / "one")
    loss_of(logits_of, BATCHES[0]).backward()
    assert_gradients(tmp_path / "one", dict(model.named_parameters()))

    keys |= {
        "train.lr": 1e-3,
        "train.warmup": 4,
        "train.weight_decay": 0.5,
        "train.batch": 2,
        "train.accumulate": 2,
    }
    grille.ok("train", small_recipe(tmp_path, keys), "--out", tmp_path / "run")
    groups = [
        {"params": [w for w in model.parameters() if w.ndim == rank], "weight_decay": decay}
        for rank, decay in [(1, 0), (2, 0.5)]
    ]
    optimiser = torch.optim.AdamW(groups)
    losses = []
    for step, batch in enumerate(BATCHES[:20]):
        for group in optimiser.param_groups:
            group["lr"] = 1e-3 * (
                (step + 1) / 4 if step < 4 else (1 + math.cos(math.pi * (step - 4) / 16)) / 2
            )
        optimiser.zero_grad()
        loss = loss_of(logits_of, batch)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimiser.step()
        losses.append(loss.item())
    assert metrics(tmp_path / "run") == pytest.approx(losses, abs=1e-4)

    saved = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "run")
    ids = transformers.AutoTokenizer.from_pretrained(tmp_path / "run")("a café").input_ids
    assert ids == list("a café".encode())
    ours = library.Model(tmp_path / "run").logits(ids)
    assert abs(saved(torch.tensor([ids])).logits[0].detach().numpy() - ours).max() < 1e-4
    assert abs(logits_of(torch.tensor(ids)).detach().numpy() - ours).max() < 1e-3


@pytest.mark.parametrize("family", ["llama", "gpt2"])
def test_gradients_in_bf16_are_no_further_off_than_under_autocast(family, grille, tmp_path):
    model, texts = pretrained(tmp_path, family), sentences(20, longest=30)
    keys = (
        NEW_MODEL | IN_ORDER | ONE_STEP | {"model.from": "base", "train.precision": "bf16", "data.length": 48}
    )
    keys["data.train"] = write_rows(tmp_path / "long.jsonl", [{"text": text} for text in texts])
    grille.ok("train", small_recipe(tmp_path, keys), "--out", tmp_path / "one")
    names, weights = zip(*model.named_parameters(), strict=True)
    gradients = [[stored(tmp_path / "one", "means")[name] for name in names]]
    for narrow in (True, False):
        with torch.autocast("cpu", torch.bfloat16, enabled=narrow):
            loss = loss_of(lambda ids: model(ids[None]).logits[0].float(), next(packed_batches(texts, 48, 4)))
        gradients.append(torch.autograd.grad(loss, weights))
    ours, theirs, exact = (torch.cat([x.flatten() for x in own]) for own in gradients)
    assert 0.2 < (ours - exact).norm() / (theirs - exact).norm() < 1.2


@pytest.mark.parametrize(
    ("family", "targets"), [("llama", ["q_proj", "down_proj"]), ("gpt2", None), ("bloom", None)]
)
def test_lora_opens_in_peft_with_the_same_logits_and_gradients(family, targets, grille, tmp_path):
    base = pretrained(tmp_path, family)
    keys = (
        NEW_MODEL
        | IN_ORDER
        | {"model.from": "base", "lora.rank": 3, "lora.alpha": 5, "lora.targets": targets}
    )
    keys |= {"train.betas": [0, 0.9], "train.clip": 0, "train.schedule": "constant", "train.lr": 0.01}
    recipe, run = small_recipe(tmp_path, keys), tmp_path / "run"
    grille.ok("train", recipe, "--out", run, "--set", "train.steps=3")
    model = peft.PeftModel.from_pretrained(base, run, is_trainable=True).eval()
    ids = BATCHES[0][0][0]
    logits_of = lambda ids: model(ids[None]).logits[0]  # noqa: E731
    assert abs(logits_of(torch.tensor(ids)).detach().numpy() - library.Model(run).logits(ids)).max() < 1e-4
    model.save_pretrained(tmp_path / "theirs")
    assert (library.Model(tmp_path / "theirs", run).logits(ids) == library.Model(run).logits(ids)).all()

    grille.ok("train", recipe, "--out", run, "--set", "train.steps=4", "--resume")
    loss_of(logits_of, BATCHES[3]).backward()
    learning = {
        n.removeprefix("base_model.model.").replace(".default", ""): w
        for n, w in model.named_parameters()
        if w.requires_grad
    }
    assert_gradients(run, learning)


SEES = {
    "causal": lambda i, j: j <= i,
    "window(3)": lambda i, j: (j <= i) & (j > i - 3),
    "window(5)": lambda i, j: (j <= i) & (j > i - 5),
    "causal | prefix(4)": lambda i, j: (j <= i) | (j < 4),
}


def defined_logits(weights, options, ids):
    """The transformer of docs/training.md, written out with Llama's names."""
    get = lambda key, default=None: options.get("model." + key, default)  # noqa: E731
    heads, prefix, kind = 4, get("prefix_tokens", 0), get("positions", "rope")
    p = torch.arange(-prefix, len(ids))
    offset = p[None] - p[:, None]

    def linear(x, name):
        return F.linear(x, weights[name + ".weight"], weights.get(name + ".bias"))

    def norm(x, name):
        if get("norm") == "layer":
            return F.layer_norm(x, [32], weights[name + ".weight"], weights[name + ".bias"], 1e-6)
        return x if get("norm") == "none" else F.rms_norm(x, [32], weights[name + ".weight"], 1e-6)

    def turned(x):
        angles = p[:, None] * 10000 ** -(torch.arange(4) / 4)
        low, high = x.chunk(2, -1)
        return torch.cat(
            [low * angles.cos() - high * angles.sin(), high * angles.cos() + low * angles.sin()], -1
        )

    def attention(x, name, mask):
        q, k, v = (
            linear(x, f"{name}self_attn.{part}_proj").unflatten(1, (-1, 8)).transpose(0, 1) for part in "qkv"
        )
        k, v = (part.repeat_interleave(heads // len(part), 0) for part in (k, v))
        scores = (turned(q) @ turned(k).mT if kind == "rope" else q @ k.mT) / 8**0.5
        slopes = 2 ** (-8 * torch.arange(1.0, heads + 1) / heads)[:, None, None]
        if kind == "alibi":
            scores = scores - slopes * offset.abs()
        if kind == "t5":
            buckets = transformers.models.t5.modeling_t5.T5Attention._relative_position_bucket(
                offset, "prefix" in mask
            )
            scores = scores + weights["model.relative_attention_bias.weight"][buckets].permute(2, 0, 1)
        visible = (p[None] < 0) & (offset <= 0)
        visible[prefix:, prefix:] = SEES[mask](p[prefix:, None], p[prefix:])
        exps = scores.exp() * visible
        total = exps.sum(-1, keepdim=True)
        if get("sinks"):
            total = total + weights[name + "sinks"].exp()[:, None, None]
        if get("stablemask"):
            later = torch.arange(-prefix, 24)
            total = total + ((-slopes * later).exp() * (later > p[:, None])).sum(-1, keepdim=True)
        if get("urpe"):
            exps = exps * weights["model.relative_gain"][:, offset.clamp(-23, 23) + 23]
        mixed = (exps / total @ v).transpose(0, 1).flatten(1)
        return linear(mixed, name + "self_attn.o_proj") if get("attention_output", True) else mixed

    def ffn(x, name, _mask):
        activation = {"silu": F.silu, "gelu": F.gelu}[get("activation", "silu")]
        up = linear(x, name + "mlp.up_proj")
        return linear(
            activation(linear(x, name + "mlp.gate_proj")) * up if get("gated", True) else activation(up),
            name + "mlp.down_proj",
        )

    x = weights["model.embed_tokens.weight"][ids]
    if kind == "learned":
        x = x + weights["model.embed_positions.weight"][: len(ids)]
    if kind == "sinusoidal":
        angles = p[prefix:, None] * 10000 ** -(torch.arange(16) / 16)
        x = x * 32**0.5 + torch.stack([angles.sin(), angles.cos()], -1).flatten(1)
    if prefix:
        x = torch.cat([weights["model.prefix_tokens.weight"], x])
    after = get("norm_place") == "after"
    for layer, mask in zip(range(get("layers", 2)), itertools.cycle(options.get("mask", ["causal"]))):
        name = f"model.layers.{layer}."
        for branch, norm_name in [(attention, "input_layernorm"), (ffn, "post_attention_layernorm")][
            : 1 if get("ffn") == 0 else 2
        ]:
            out = branch(x if after else norm(x, name + norm_name), name, mask)
            x = x + out if get("residual", True) else out
            x = norm(x, name + norm_name) if after else x
    return linear(
        (x if after else norm(x, "model.norm"))[prefix:],
        "model.embed_tokens" if get("tied", True) else "lm_head",
    )


@pytest.mark.parametrize(
    "options",
    [
        {"model.stablemask": True, "model.kv_heads": 2, "mask": ["window(5)", "causal"]},
        {"model.positions": "alibi", "model.sinks": True, "model.prefix_tokens": 2, "model.stablemask": True},
        {"model.positions": "t5", "model.urpe": True, "model.tied": False},
        {"model.positions": "t5", "mask": ["causal | prefix(4)"]},
        {
            "model.positions": "sinusoidal",
            "model.norm": "layer",
            "model.norm_place": "after",
            "model.bias": True,
        },
        {
            "model.positions": "learned",
            "model.gated": False,
            "model.activation": "gelu",
            "model.prefix_tokens": 1,
        },
        {"model.prefix_tokens": 3, "mask": ["window(3)"]},
        {
            "model.positions": "none",
            "model.layers": 1,
            "model.norm": "none",
            "model.residual": False,
            "model.attention_output": False,
            "model.ffn": 0,
        },
    ],
    ids=lambda options: " ".join(key.removeprefix("model.") for key in options),
)
def test_each_architecture_is_its_definition_in_training_and_in_use(options, grille, tmp_path):
    run = tmp_path / "run"
    grille.ok(
        "train", small_recipe(tmp_path, IN_ORDER | ONE_STEP | {"model.init_std": 0.2} | options), "--out", run
    )
    weights = {name: tensor.double().requires_grad_() for name, tensor in stored(run, "weights").items()}
    logits_of = lambda ids: defined_logits(weights, options, ids)  # noqa: E731
    loss = loss_of(logits_of, BATCHES[0], 3 if "prefix(4)" in str(options) else 0)
    loss.backward()
    assert metrics(run) == pytest.approx([loss.item()], abs=1e-5)
    assert_gradients(run, weights)

    model = library.Model(run)
    ids = list(b"the cat sat on a mat")
    assert abs(model.logits(ids) - logits_of(torch.tensor(ids)).detach().numpy()).max() < 1e-4
    options = {"max_tokens": 18, "temperature": 1, "seed": 3, "ignore_eos": True}
    assert (
        model.generate("a cat", **options).tokens
        == model.generate("a cat", use_cache=False, **options).tokens
    )
    for kind in (transformers.AutoModelForCausalLM, transformers.LlamaForCausalLM):
        with pytest.raises((ValueError, OSError)):
            kind.from_pretrained(run)


@pytest.mark.parametrize("lora", [None, 2])
def test_a_classifier_is_transformers_own(lora, grille, tmp_path):
    pretrained(tmp_path, "llama")
    texts = sentences(12)
    rows = write_rows(
        tmp_path / "rows.jsonl", [{"text": text, "label": "yes" if "cat" in text else "no"} for text in texts]
    )
    keys = {
        "objective": "classify",
        "model.from": "base",
        "lora.rank": lora,
        "data.train": rows,
        "train.epochs": 3,
        "train.lr": 0.003,
    }
    run = tmp_path / "run"
    grille.ok("train", write_recipe(tmp_path, keys | IN_ORDER), "--out", run)
    ours = grille.json("classify", "--model", run, "--data", tmp_path / rows)
    assert ours["labels"] == ["no", "yes"]
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        tmp_path / "base" if lora else run
    )
    model = peft.PeftModel.from_pretrained(model, run) if lora else model
    for text, scores in zip(texts, ours["scores"], strict=True):
        assert model(torch.tensor([list(text.encode())])).logits[0].log_softmax(0).tolist() == pytest.approx(
            scores, abs=1e-4
        )
    assert "gives labels" in grille.error("generate", "--model", run)
    if not lora:
        assert json.loads((run / "config.json").read_text())["id2label"] == {"0": "no", "1": "yes"}


@pytest.mark.parametrize(("family", "dtype"), [("llama", torch.bfloat16), ("gpt2", torch.float16)])
def test_lora_on_a_narrow_base_has_the_bits_of_its_widened_copy(family, dtype, grille, tmp_path):
    model = random_model(family, vocab_size=257)
    model.to(dtype).save_pretrained(tmp_path / "narrow")
    model.float().save_pretrained(tmp_path / "wide")
    for base in ("narrow", "wide"):
        keys = NEW_MODEL | IN_ORDER | {"model.from": base, "lora.rank": 2, "train.steps": 3}
        grille.ok("train", small_recipe(tmp_path, keys), "--out", tmp_path / f"{base}-run")
    assert same_bits(tmp_path / "narrow-run", tmp_path / "wide-run")
