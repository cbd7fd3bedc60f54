"""Calls that pass through a sharing model, and models that are refused."""

import pytest
import torch
import transformers
import zoo
from definition import assert_agree
from sharing import assert_shares, padded, twins, with_labels
from tiny_models import random_model
from versions import mended_later

import grille
from grille.transformers import savings, share_prefixes, use_mask

IDS, MASK = padded().values()
REAL, LENGTH = MASK.bool(), IDS.shape[1]
PACKED = (torch.arange(LENGTH) % 10)[None]
NOT_PADDING = "an attention mask that is not a padding mask"
PASSING = [
    ({"use_cache": True}, "a cache"),
    ({"input_ids": None, "inputs_embeds": torch.ones(*IDS.shape, 48).cumsum(2).sin()}, "inputs_embeds"),
    ({"token_type_ids": torch.arange(len(IDS))[:, None].expand_as(IDS).contiguous()}, "token_type_ids"),
    ({"output_attentions": True}, "output_attentions"),
    ({"is_causal": False}, "is_causal=False"),
    ({"attention_mask": torch.zeros(len(IDS), 1, LENGTH, LENGTH)}, NOT_PADDING),
    ({"attention_mask": MASK * 2}, NOT_PADDING),
    ({"position_ids": PACKED}, "position_ids of packed documents"),
    (
        {"position_ids": torch.arange(LENGTH)[None] * 2, "use_cache": False},
        "position_ids of packed documents",
    ),
    ({"cu_seq_lens_q": torch.arange(len(IDS) + 1) * LENGTH}, "cu_seq_lens_q"),
]


@pytest.mark.parametrize("back_end", ["grille", "eager"])
def test_a_call_that_cannot_share_passes_through_untouched(back_end):
    plain, model = twins(random_model("gpt2", attn_implementation=back_end))
    for options, reason in PASSING:
        got, expected = (each(**{"input_ids": IDS} | options) for each in (model, plain))
        assert torch.equal(got.logits, expected.logits) and got.keys() == expected.keys()
        assert savings(model, reset=True).passed == {reason: 1}


@pytest.mark.parametrize("use_cache", [True, False])
def test_generate_gives_the_same_tokens(use_cache):
    plain, model = twins(random_model("llama"))
    options = padded(side="left") | {"max_new_tokens": 4, "min_new_tokens": 4, "use_cache": use_cache}
    assert torch.equal(*(each.generate(**options, pad_token_id=0) for each in (model, plain)))
    assert savings(model).calls == (0 if use_cache else 4)


def test_positional_arguments_and_tuples_work():
    plain, model = twins(random_model("gpt2"))
    got, expected = (
        each.transformer(IDS.int(), None, REAL, use_cache=False, return_dict=False, output_hidden_states=True)
        for each in (model, plain)
    )
    assert type(got) is tuple and len(got) == len(expected) and savings(model).saving > 2
    assert_agree(*([x[REAL] for x in (output[0], *output[1])] for output in (got, expected)), 2e-5)
    with pytest.raises(TypeError, match="multiple values"):
        model.transformer(IDS, input_ids=IDS)


def test_a_batch_of_pads_or_of_one_token_runs_as_it_is():
    plain, model = twins(random_model("llama"))
    for call in ({"input_ids": IDS, "attention_mask": MASK * 0}, {"input_ids": IDS[:1, :1]}):
        assert torch.equal(model(**call).logits, plain(**call).logits)


@pytest.mark.parametrize("mask", ["causal | prefix(22)", grille.masks.documents([7, 20], "causal")])
def test_nothing_is_shared_under_a_mask_that_a_path_cannot_follow(mask):
    model = random_model("llama")
    use_mask(model, mask)
    plain, model = twins(model)
    assert torch.equal(model(IDS).logits, plain(IDS).logits)
    assert "passed through: use_mask" in str(savings(model))


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("mamba", r"mix outside attention, in layers\.0\.mixer\.conv1d"),
        ("lfm2", r"mix outside attention, in layers\.0\.conv"),
        ("minimax", r'in layer 1 \("linear_attention"\)'),
        ("bloom", r"h\.0\.self_attention \(BloomAttention\) gives another result"),
        ("bart", r"embed_positions .* gives another result"),
        ("llama:bidirectional", "not causal"),
        ("gpt_neo", "window_size=6"),
        ("rwkv", r"tokens mix in blocks\.0\.attention"),
        pytest.param("moshi", "without an attention mask", marks=mended_later),
    ],
)
def test_a_model_that_cannot_share_is_refused_and_left_as_it_was(name, cause):
    model = zoo.build(name)
    with torch.no_grad():
        expected = model(IDS).logits
        with pytest.raises(grille.Error, match=cause):
            share_prefixes(model)
        assert torch.equal(model(IDS).logits, expected)


class Leaky(torch.nn.Module):
    def __init__(self, inner, mix):
        super().__init__()
        self.inner, self.mix = inner, mix

    def forward(self, states):
        return self.inner(states) + self.mix(states)


MIXES = {
    "a faint shift": lambda x: 1e-7 * x.roll(1, 1),
    "pooled routing": lambda x: x * x.mean(1, keepdim=True).sigmoid(),
    "a running sum with no gradient": lambda x: 0.01 * x.detach().cumsum(1),
    "an index": lambda x: 0.002 * torch.arange(x.shape[1])[:, None].to(x),
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("mix", MIXES)
def test_a_planted_leak_is_named_even_below_the_rounding_of_bf16(mix, dtype):
    model = zoo.build("llama", "sdpa").to(dtype).requires_grad_(False)
    model.model.layers[1].mlp = Leaky(model.model.layers[1].mlp, MIXES[mix])
    with torch.inference_mode(), pytest.raises(grille.Error, match=r"layers\.1\.mlp \(Leaky\)"):
        share_prefixes(model)


def test_what_is_no_causal_model_is_refused():
    sizes = {"vocab_size": 131, "hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    with pytest.raises(grille.Error, match="not causal"):
        share_prefixes(transformers.BertModel(transformers.BertConfig(**sizes)))
    with pytest.raises(grille.Error, match="has an encoder"):
        share_prefixes(transformers.T5ForConditionalGeneration(transformers.T5Config(**sizes)))
    with pytest.raises(TypeError, match="transformers model, not Linear"):
        share_prefixes(torch.nn.Linear(2, 2))
    with pytest.raises(TypeError, match="True or False"):
        share_prefixes(random_model("llama"), "off")


def test_each_back_end_is_tested_when_it_is_first_used():
    models = twins(random_model("llama", attn_implementation="eager"))
    for model in models:
        model.set_attn_implementation("grille")
    assert_shares(models, with_labels(padded()))
    models[1].config._attn_implementation = "flash_attention_2"
    with pytest.raises(grille.Error, match='"flash_attention_2" takes no tree'):
        models[1](IDS)


def test_the_test_leaves_no_trace():
    model = random_model("gpt2").train()
    model.transformer.h[0].eval()
    modes, state = [layer.training for layer in model.modules()], torch.get_rng_state()
    share_prefixes(model)
    assert torch.equal(torch.get_rng_state(), state)
    assert [layer.training for layer in model.modules()] == modes
    assert all(weight.grad is None for weight in model.parameters()) and savings(model).calls == 0
