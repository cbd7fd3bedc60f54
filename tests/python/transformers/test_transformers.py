"""The transformers back end against `eager`."""

import copy

import pytest
import torch
import transformers
from definition import assert_agree
from model_pairs import FAMILIES, IDS, RIGHT, as_4d, assert_same, logits_and_gradients, pair
from tiny_models import random_model

import grille
import grille.transformers
from grille import StableMask, masks
from grille.transformers import use_mask


@pytest.fixture
def kernel_calls(monkeypatch):
    """The plan of each call of grille's forward kernel."""
    plans, forward = [], grille._core.forward
    monkeypatch.setattr(
        grille._core, "forward", lambda plan, *rest: plans.append(plan) or forward(plan, *rest)
    )
    return plans


@pytest.mark.parametrize("family", [*FAMILIES, "bert"])
def test_logits_and_gradients_agree_with_eager_under_any_padding(family, kernel_calls):
    models = pair(family)
    assert_same(models)
    assert len(kernel_calls) == models[1].config.num_hidden_layers
    assert len(set(map(id, kernel_calls))) <= 2
    for keep in (RIGHT, RIGHT.flip(1)):
        assert_same(models, keep.bool(), attention_mask=keep)


def test_t5s_position_bias_and_cross_attention(kernel_calls):
    assert_same(pair("t5"), attention_mask=RIGHT, decoder_input_ids=IDS[:, :20])
    assert len(kernel_calls) == 2 * 3  # layers of the encoder's, the decoder's and cross attention


@pytest.mark.parametrize("family", ["llama", "gpt2", "mistral"])
@pytest.mark.parametrize(
    "extra", [{"use_cache": False}, {"use_cache": True}, {"attention_mask": torch.ones(3, 45)}], ids=str
)
def test_packed_position_ids_keep_documents_apart(family, extra):
    eager, ours = pair(family)
    positions = torch.cat([torch.arange(20), torch.arange(25)])[None]
    expected = logits_and_gradients(eager, position_ids=positions, use_cache=False)
    assert_agree(logits_and_gradients(ours, position_ids=positions, **extra), expected, 2e-5)
    assert_agree([expected[0][:, 20:]], [eager(IDS[:, 20:]).logits], 2e-5)


def test_packing_holds_however_the_model_is_called():
    grille.transformers._choice.CHOSEN_CONFIGS.clear()  # of other tests' models, which would break the graph
    eager, ours = pair("llama")
    positions = torch.cat([torch.arange(20), torch.arange(25)])[None]
    expected = [eager(IDS[:1], position_ids=positions, use_cache=False).logits]
    totals = torch.tensor([0, 20, 45])
    for model, options in [
        (ours, {"position_ids": positions, "past_key_values": transformers.StaticCache(ours.config, 60)}),
        (ours, {"position_ids": positions + 2}),
        (ours, {"cu_seq_lens_q": totals}),
        (ours, {"cu_seq_lens_q": totals, "attention_mask": as_4d(masks.causal())}),
        (
            torch.compile(ours, backend="eager", fullgraph=True),
            {"position_ids": positions, "attention_mask": RIGHT[:1]},
        ),
    ]:
        assert_agree([model(IDS[:1], **options).logits], expected, 2e-5)


@pytest.mark.parametrize("family", ["llama", "gpt2"])
@pytest.mark.parametrize("reentrant", [True, False])
def test_checkpointing_keeps_the_mask_of_the_forward_pass(family, reentrant):
    gradients = []
    for checkpointed in (False, True):
        model = pair(family)[1].train()
        if checkpointed:
            model.gradient_checkpointing_enable({"use_reentrant": reentrant})
        use_mask(model, "window(2)")
        torch.manual_seed(0)
        loss = model(IDS, labels=IDS, use_cache=False).loss
        use_mask(model)
        loss.backward()
        gradients.append([parameter.grad for parameter in model.parameters()])
    assert_agree(*gradients, 1e-6)
    copy.deepcopy(model)(IDS, attention_mask=as_4d(masks.causal()))


def test_4d_masks_hide_and_add():
    eager, ours = models = pair("llama")
    mask = masks.causal() | masks.prefix(10)
    assert_same(models, attention_mask=as_4d(mask))
    assert_same(models, attention_mask=as_4d(mask) + torch.randn(3, 1, 45, 45))
    boolean = torch.from_numpy(mask.to_dense(45, batch=1))
    assert_agree(
        [ours(IDS, attention_mask=boolean).logits], [eager(IDS, attention_mask=as_4d(mask)).logits], 2e-5
    )


@pytest.mark.parametrize("family", ["llama", "gpt2", "mistral", "gemma2"])
@pytest.mark.parametrize("cache", ["dynamic", "static"])
def test_generate_agrees_with_eager(family, cache):
    options = {
        "max_new_tokens": 12,
        "min_new_tokens": 12,
        "do_sample": False,
        "pad_token_id": 0,
        "cache_implementation": cache,
    }
    options |= {"return_dict_in_generate": True, "output_logits": True}
    expected, actual = (
        model.generate(IDS, attention_mask=RIGHT.flip(1), **options).logits for model in pair(family)
    )
    assert_agree(actual, expected, 2e-5)


def test_dropout_checkpointing_and_attention_weights():
    eager, ours = pair("llama")
    assert_agree(*(model(IDS, output_attentions=True).attentions for model in (ours, eager)), 1e-5)
    ours = random_model("llama", attention_dropout=0.5)
    ours.set_attn_implementation("grille")
    calm = ours(IDS).logits
    runs = []
    for step in (ours.train, ours.gradient_checkpointing_enable):
        step()
        torch.manual_seed(1)
        runs.append(logits_and_gradients(ours, use_cache=False))
    assert_agree(*runs, 0)
    assert (runs[0][0] - calm).abs().max() > 0.1


def test_a_model_that_computes_with_its_mask_gets_eagers():
    config = transformers.BloomConfig(
        vocab_size=131, hidden_size=32, n_layer=1, n_head=2, initializer_range=0.3
    )
    models = []
    with pytest.warns(UserWarning, match="never calls"):
        for name in ("eager", "grille"):
            torch.manual_seed(0)
            models.append(
                transformers.AutoModelForCausalLM.from_config(copy.deepcopy(config), attn_implementation=name)
            )
    assert_same(models, RIGHT.bool(), attention_mask=RIGHT)


def test_a_mask_function_that_is_not_known_is_evaluated(kernel_calls):
    options = {"head_dim": 8, "attention_chunk_size": 8, "intermediate_size_mlp": 20, "moe_layers": []}
    eager = random_model("llama4_text", **options)
    ours = copy.deepcopy(eager)
    eager.set_attn_implementation("eager")
    ours.set_attn_implementation("grille")
    keep = RIGHT.flip(1)
    assert_same((eager, ours), keep.bool(), attention_mask=keep)
    assert len(kernel_calls) == ours.config.num_hidden_layers
    positions = (torch.arange(45) % 20)[None]
    assert_agree(
        [ours(IDS[:1], position_ids=positions, cu_seq_lens_q=torch.tensor([0, 20, 40, 45])).logits],
        [torch.cat([eager(document).logits for document in IDS[:1].split(20, 1)], 1)],
        2e-5,
    )


@pytest.mark.parametrize(
    "text", ["causal & (window(5) | prefix(2))", "causal | prefix(6)", "block_causal(4)"]
)
def test_use_mask_counts_from_each_sequences_first_token(text):
    eager, ours = pair("mistral")
    use_mask(ours, text)
    assert_agree(
        logits_and_gradients(ours), logits_and_gradients(eager, attention_mask=as_4d(masks.parse(text))), 2e-5
    )
    alone = ours(IDS[1:2, 15:]).logits
    packed = ours(IDS, position_ids=torch.cat([torch.arange(15), torch.arange(30)])[None]).logits
    padded = ours(IDS, attention_mask=RIGHT.flip(1)).logits
    assert_agree([packed[1:2, 15:], padded[1:2, 15:]], [alone, alone], 2e-5)
    use_mask(ours)
    assert_same((eager, ours))


@pytest.mark.parametrize(
    ("family", "mask"), [("llama", None), ("llama", "causal | prefix(5)"), ("mistral", None)]
)
@pytest.mark.parametrize("cache", ["dynamic", "static"])
def test_stablemask_and_chosen_masks_generate_the_same_with_a_cache(family, mask, cache):
    eager, ours = pair(family)
    use_mask(ours, mask, stablemask=None if mask else StableMask(50, 0.01))
    options = {
        "max_new_tokens": 8,
        "min_new_tokens": 8,
        "pad_token_id": 0,
        "return_dict_in_generate": True,
        "output_logits": True,
    }
    options["attention_mask"] = RIGHT.flip(1)
    expected = ours.generate(IDS, use_cache=False, **options).logits
    assert_agree(ours.generate(IDS, cache_implementation=cache, **options).logits, expected, 2e-5)
    assert (eager.generate(IDS, **options).logits[0] - expected[0]).abs().max() > 0.01


def test_a_chosen_mask_is_never_dropped_in_silence():
    _, ours = pair("llama")
    use_mask(ours, "full")
    with pytest.raises(grille.Error, match="use_cache=False"):
        ours.generate(IDS[:1], max_new_tokens=3, min_new_tokens=3)
    with pytest.raises(grille.Error, match="4D"):
        ours(IDS, attention_mask=as_4d(masks.causal()))
    ours.set_attn_implementation("sdpa")
    with pytest.raises(grille.Error, match="another back end"):
        ours.model(IDS)


def test_a_compiled_model_agrees():
    eager, ours = pair("gemma2")
    assert_same(
        (eager, torch.compile(ours, fullgraph=True, backend="aot_eager")),
        RIGHT.bool(),
        attention_mask=RIGHT,
        use_cache=False,
    )
    use_mask(ours, "window(3)")
    assert_same(
        (ours, torch.compile(ours, backend="aot_eager")), RIGHT.bool(), attention_mask=RIGHT, use_cache=False
    )


def test_from_pretrained_takes_the_back_end(gpt2, kernel_calls):
    models = [
        transformers.AutoModelForCausalLM.from_pretrained(gpt2, attn_implementation=name)
        for name in ("grille", "eager")
    ]
    with torch.no_grad():
        assert_agree(*([model(IDS[:1]).logits] for model in models), 1e-5)
    assert len(kernel_calls) == models[0].config.num_hidden_layers
