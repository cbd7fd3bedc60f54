"""A model that shares prefixes gives what it gave before, from fewer tokens."""

import copy
import random

import pytest
import torch
import transformers
import zoo
from definition import assert_agree
from sharing import ROWS, assert_shares, distinct_prefixes, padded, results, tokens_into, twins, with_labels
from tiny_models import SIZES, random_model
from versions import IS_PINNED

from grille import StableMask
from grille.transformers import savings, share_prefixes, use_mask

BACK_ENDS = ["grille", "sdpa", "eager"]


def llamas(back_end="grille", **options):
    return twins(random_model("llama", attn_implementation=back_end, **options))


@pytest.mark.parametrize("back_end", BACK_ENDS)
@pytest.mark.parametrize("family", ["llama", "gpt2", "opt", "mistral", "gemma2", "llama4_text", "granite"])
def test_logits_states_loss_and_gradients_agree_under_any_padding(family, back_end):
    """Rotary and learned positions; windows, chunks, soft caps and scaled logits."""
    if (family, back_end) == ("gemma2", "sdpa") and not IS_PINNED:
        pytest.skip("transformers refuses SDPA, which has no soft cap")
    models = twins(zoo.build(family, back_end))
    for side in ("right", "both"):
        assert_shares(models, with_labels(padded(side=side)))
    left = with_labels(padded(side="left"))
    assert_agree(*(results(model, left) for model in reversed(models)), 2e-5)
    assert_shares(models, left | {"position_ids": left["attention_mask"].cumsum(1)})
    assert_shares(models, {"input_ids": padded()["input_ids"]})


@pytest.mark.parametrize("family", ["llama", "gemma2", "llama4_text"])
def test_flex_attention_agrees(family):
    """On a CPU it has no backward pass."""
    models = twins(zoo.build(family, "flex_attention"))
    with torch.no_grad(), torch.compiler.set_stance("force_eager"):
        for side in ("right", "both"):
            assert_shares(models, with_labels(padded(side=side)))


def test_float64_agrees_to_its_own_rounding():
    """GPT-2 has no step in 32 bits, as Llama's norms and rotations are."""
    assert_shares(twins(random_model("gpt2", attn_implementation="sdpa").double()), padded(), 1e-12)


@pytest.mark.parametrize("side", ["right", "left"])
def test_the_layers_and_the_head_run_each_prefix_once(side):
    _, model = llamas()
    call = with_labels(padded(side=side))
    with tokens_into(model.model.layers[1].mlp) as layer, tokens_into(model.lm_head) as head:
        output = model(**call)
    assert layer == head == [distinct_prefixes(ROWS)]
    assert output.past_key_values is None
    assert not output.logits[call["attention_mask"] == 0].any()
    account = savings(model)
    assert (account.tokens_before, account.tokens_after) == (call["input_ids"].numel(), layer[0])
    assert account.pads == (call["attention_mask"] == 0).sum()


def test_the_account_lists_calls_and_reasons():
    _, model = llamas()
    ids = torch.tensor([[5, 6, 7, 8], [5, 6, 7, 9]])
    model(ids)
    model(ids, use_cache=True)
    assert str(savings(model, reset=True)) == (
        "1 call: 8 tokens (0 of them pads) ran as 5, 1.60 times fewer\n1 call passed through: a cache"
    )
    assert savings(model).calls == 0


@pytest.mark.parametrize(("kept", "rows"), [(1, 7), (4, None), (torch.tensor([2, 26, 20, 2]), None)])
def test_logits_to_keep_are_computed_once(kept, rows):
    plain, model = llamas()
    call = padded(side="left") | {"logits_to_keep": kept}
    columns = slice(-kept, None) if isinstance(kept, int) else kept
    real = call["attention_mask"][:, columns].bool()
    with tokens_into(model.lm_head) as head:
        got, expected = (each(**call).logits[real] for each in (model, plain))
    assert head[0] < real.sum() and rows in (None, head[0])
    gradients = [
        torch.autograd.grad(logits.sin().mean(), each.parameters())
        for logits, each in ((got, model), (expected, plain))
    ]
    assert_agree([got, *gradients[0]], [expected, *gradients[1]], 2e-5)


@pytest.mark.parametrize("back_end", BACK_ENDS)
@pytest.mark.parametrize("family", ["mistral", "llama4_text", "opt"])
def test_random_batches_with_holes_and_scored_pads_agree(family, back_end):
    """A window counts the pads in a hole. A label on a pad, or on the token after one, reads that pad."""
    models, chance = twins(zoo.build(family, back_end)), random.Random(0)
    for turn in range(6):
        rows = [
            [9] * chance.randrange(14) + chance.choices([10, 11], k=chance.randrange(6)) for _ in range(6)
        ]
        call = padded([*rows, [12]], chance.choice(["left", "right", "both"]))
        call["attention_mask"][:, chance.sample(range(call["input_ids"].shape[1]), 2)] = 0
        call = [with_labels(call, skip=0), call | {"labels": call["input_ids"]}, call][turn % 3]
        assert_agree(*(results(model, call) for model in reversed(models)), 2e-5)
    assert savings(models[1]).saving > 1.2


@pytest.mark.parametrize("back_end", BACK_ENDS)
def test_the_losses_options_are_honoured(back_end):
    models, call = llamas(back_end), with_labels(padded(), skip=19)
    assert_shares(models, call | {"num_items_in_batch": torch.tensor(100)})
    assert_shares(models, call | {"shift_labels": call["labels"].roll(-2, 1)})
    assert_shares(models, call | {"labels": call["input_ids"]})
    assert models[1](**call | {"labels": torch.full_like(call["labels"], -100)}).loss.isnan()
    with pytest.raises(IndexError, match="out of bounds"):
        models[1](**call | {"labels": call["labels"].where(call["labels"] < 0, -1)})


def test_hooks_that_change_the_heads_input_or_output_count():
    """A vector that starts at zero changes no value, and must still learn."""
    gradients = []
    for model in llamas():
        vector = torch.zeros(8, 1, 48, requires_grad=True)

        def steer(_module, _arguments, output, vector=vector):
            output.last_hidden_state = output.last_hidden_state + vector

        with model.model.register_forward_hook(steer):
            model(**with_labels(padded())).loss.backward()
        with model.lm_head.register_forward_hook(lambda _, __, logits: logits.mul_(3)):
            gradients.append([vector.grad, model(**with_labels(padded())).loss])
    assert_agree(*reversed(gradients), 2e-5)


@pytest.mark.parametrize("back_end", BACK_ENDS)
@pytest.mark.parametrize("pad", [0, 3], ids=["the config's pad", "another pad"])
def test_a_reward_model_agrees(back_end, pad):
    """It pools at the last id that is not its config's pad, even where that is masked."""
    config = transformers.LlamaConfig(**SIZES, pad_token_id=0, num_labels=1, initializer_range=0.2)
    torch.manual_seed(0)
    model = transformers.AutoModelForSequenceClassification.from_config(config, attn_implementation=back_end)
    models = twins(model.eval())
    for side in ("right", "left"):
        call = padded(side=side, pad=pad) | {"labels": torch.linspace(-1, 1, len(ROWS))}
        assert_agree(*(results(model, call) for model in reversed(models)), 2e-5)
    assert savings(models[1]).saving > 1.5


@pytest.mark.parametrize("kind", ["TokenClassification", "QuestionAnswering"])
def test_the_losses_of_taggers_and_of_spans_agree(kind):
    """The second is a softmax over all of a row, and so reads every pad."""
    torch.manual_seed(0)
    config = transformers.LlamaConfig(**SIZES, initializer_range=0.2)
    models = twins(getattr(transformers, f"LlamaFor{kind}")(config).eval())
    spans = {name: torch.full((len(ROWS),), 3) for name in ("start_positions", "end_positions")}
    call = padded() | (spans if kind == "QuestionAnswering" else {"labels": padded()["attention_mask"]})
    losses = [model(**call).loss for model in models]
    pairs = zip(losses, models, strict=True)
    expected, got = ([loss, *torch.autograd.grad(loss, model.parameters())] for loss, model in pairs)
    assert_agree(got, expected, 2e-5)
    assert savings(models[1]).saving > 1.2


@pytest.mark.parametrize("family", ["mixtral", "qwen2_moe", "gpt_oss"])
def test_the_experts_balance_loss_counts_a_shared_token_in_each_row(family):
    models, call = twins(zoo.build(family, "grille")), with_labels(padded()) | {"output_router_logits": True}
    assert_shares(models, call)
    assert_agree(*([model(**call).aux_loss] for model in reversed(models)), 1e-6)


@pytest.mark.parametrize(
    "rope",
    [
        {"rope_type": "dynamic", "factor": 4.0},
        {"rope_type": "longrope", "factor": 4.0, "short_factor": [1.0] * 4, "long_factor": [3.0] * 4},
    ],
    ids=lambda rope: rope["rope_type"],
)
def test_rotations_that_depend_on_the_length_count_the_pads(rope):
    """Only pads lie past position 28, where the rotations change."""
    rope = rope | ({"original_max_position_embeddings": 28} if "long_factor" in rope else {})
    models = llamas(max_position_embeddings=28, rope_parameters=rope | {"rope_theta": 1e4})
    call = {name: torch.nn.functional.pad(value, (0, 9)) for name, value in padded().items()}
    assert_shares(models, call)


def test_positions_are_not_moved_where_a_model_scales_by_them():
    model = zoo.build("ministral3", "sdpa")
    model.config.rope_parameters["original_max_position_embeddings"] = 20
    assert_agree(*(results(each, padded(side="left")) for each in reversed(twins(model))), 2e-5)


@pytest.mark.parametrize(("family", "key"), [("llama4_text", "floor_scale"), ("gpt_neo", "window_size")])
def test_no_tree_reaches_the_index_from_which_a_layer_goes_by_it(family, key, monkeypatch):
    """The model's own test is too short to get there."""
    monkeypatch.setitem(zoo.SPECIAL, family, zoo.SPECIAL[family] | {key: 60})
    models = twins(zoo.build(family))
    assert_shares(models, padded())
    assert_agree(*(results(model, padded([row * 3 for row in ROWS])) for model in reversed(models)), 2e-5)
    assert savings(models[1]).passed == {f"rows of {key} tokens or more": 1}


def test_a_dense_mask_is_cut_into_several_trees_or_not_made():
    prompts = torch.randint(3, 131, (12, 60), generator=torch.Generator().manual_seed(0)).tolist()
    shapes, models = [], llamas("sdpa")
    models[1].model.norm.register_forward_hook(lambda _, given, __: shapes.append(given[0].shape[:2]))
    assert_shares(models, padded([prompt + [answer] * 5 for prompt in prompts for answer in (5, 6)]))
    assert models[1](torch.tensor([[1, *prompt] for prompt in prompts])).past_key_values is None
    assert shapes == [(12, 70), (12, 61)]


@pytest.mark.parametrize("back_end", ["grille", "sdpa"])
@pytest.mark.parametrize("autocast", [False, True])
def test_bf16_is_as_near_to_fp32_as_it_was(back_end, autocast):
    exact, call = zoo.build("llama", back_end).bfloat16().float(), with_labels(padded())
    expected = torch.cat([x.flatten() for x in results(exact, call)[-5:]]), results(exact, call)[0]
    errors, models = [], twins(copy.deepcopy(exact) if autocast else copy.deepcopy(exact).bfloat16())
    for model in models:
        with torch.autocast("cpu", enabled=autocast):
            got = results(model, call)
        assert got[0].dtype == torch.bfloat16
        got = torch.cat([x.flatten() for x in got[-5:]]), got[0]
        errors.append(torch.stack([(x - y).norm() for x, y in zip(got, expected, strict=True)]))
    assert (errors[1] < 1.5 * errors[0]).all() and savings(models[1]).saving > 2


@pytest.mark.parametrize("back_end", BACK_ENDS)
@pytest.mark.parametrize("reentrant", [False, True])
def test_gradient_checkpointing_agrees(back_end, reentrant):
    """Two passes are under way when the first is run again."""
    gradients, models = [], twins(zoo.build("mistral", back_end).train())
    for model in models:
        model.gradient_checkpointing_enable({"use_reentrant": reentrant})
        sum(model(**with_labels(padded(rows))).loss for rows in (ROWS, ROWS[:4])).backward()
        gradients.append([weight.grad for weight in model.parameters()])
    assert_agree(*reversed(gradients), 2e-5)
    assert savings(models[1]).saving > 2


def test_a_shared_token_has_one_draw_of_dropout():
    model = share_prefixes(random_model("gpt2", attn_implementation="sdpa").train())
    first, second = (model(**padded()).logits for _ in range(2))
    assert torch.equal(first[0, :19], first[2, :19]) and not torch.allclose(first, second)


@pytest.mark.parametrize(
    "mask", ["causal & (window(4) | prefix(2))", ["window(3)", "causal & chunks(5)"], None]
)
def test_a_chosen_mask_and_stablemask_count_along_each_path(mask):
    model = random_model("llama")
    use_mask(model, mask, stablemask=StableMask(40, 0.05))
    for side in ("right", "left"):
        assert_shares(twins(model), with_labels(padded(side=side)))


def test_a_real_model_agrees(real_gpt2):
    plain, tokenizer = real_gpt2
    texts = ["The capital of France is" + end for end in (" Paris.", " Paris, of course.", " not Rome.")]
    call = with_labels(padded(tokenizer(texts).input_ids))
    with torch.no_grad():
        assert_shares(twins(plain), call)


def test_a_faint_dependence_on_the_absolute_position_is_kept():
    def scale(_, given, keywords):
        states = keywords["hidden_states"] * (1 + 5e-6 * keywords["position_ids"][..., None])
        return given, keywords | {"hidden_states": states}

    model = random_model("llama", max_position_embeddings=512)
    model.model.layers[0].self_attn.register_forward_pre_hook(scale, with_kwargs=True)
    left = with_labels(padded(side="left"))
    assert_agree(*(results(own, left) for own in twins(model)), 2e-5)
