"""A sharing model is copied, saved, wrapped, compiled and used from several threads like any other."""

import concurrent.futures
import copy
import gc
import pickle
import weakref

import peft
import pytest
import torch
import transformers
from definition import assert_agree
from sharing import ROWS, assert_shares, distinct_prefixes, padded, results, tokens_into, twins, with_labels
from tiny_models import random_model

import grille
from grille.transformers import _notes, savings, share_prefixes

CALL = with_labels(padded())


def test_it_is_switched_on_once_and_off_altogether():
    plain, model = twins(random_model("llama"))
    assert share_prefixes(model) is model
    assert_shares(copy.deepcopy((plain, model)), CALL)
    for each in (copy.deepcopy(model), model, plain):
        output = share_prefixes(each, on=False)(**CALL)
        assert torch.equal(output.logits, plain(**CALL).logits) and output.past_key_values is not None
        assert b"grille" not in pickle.dumps(each)
    with pytest.raises(grille.Error, match="does not share"):
        savings(model)


def test_a_copy_shares_with_its_own_weights_and_a_saved_model_is_plain(tmp_path):
    plain, model = twins(random_model("llama", attn_implementation="grille"))
    copies = copy.deepcopy(model), pickle.loads(pickle.dumps(model))
    model.save_pretrained(tmp_path)
    model.model.norm.weight.data.zero_()
    for each in copies:
        assert_shares((plain, each), CALL)
    assert savings(model).calls == 0
    loaded = transformers.AutoModelForCausalLM.from_pretrained(tmp_path, attn_implementation="grille")
    assert torch.equal(loaded(**CALL).logits, plain(**CALL).logits)


def with_lora(model, **options):
    torch.manual_seed(0)
    config = peft.LoraConfig(task_type="CAUSAL_LM", init_lora_weights=False, **options)
    return peft.get_peft_model(model, config)


@pytest.mark.parametrize("shares_first", [False, True])
@pytest.mark.parametrize(
    "options", [{}, {"target_modules": ["v_proj", "lm_head"]}, {"modules_to_save": ["lm_head"]}], ids=str
)
def test_lora_agrees(shares_first, options):
    plain, model = with_lora(random_model("llama"), **options), random_model("llama")
    model = with_lora(share_prefixes(model), **options) if shares_first else with_lora(model, **options)
    model = model if shares_first else share_prefixes(model)
    assert_shares((plain, model), with_labels(padded(side="left"), skip=0))
    assert_shares((plain, model), CALL | {"labels": CALL["input_ids"]})
    with plain.disable_adapter(), model.disable_adapter(), torch.no_grad():
        assert_shares((plain, model), CALL)


def test_a_direct_call_of_forward_has_its_scored_pads_computed():
    plain, model = twins(random_model("llama"))
    call = CALL | {"labels": CALL["input_ids"]}
    assert_agree([model.forward(**call).loss], [plain(**call).loss], 2e-5)
    assert savings(model).saving > 1.2


def test_rows_with_different_adapters_share_nothing():
    plain, model = twins(with_lora(random_model("llama")).eval())
    call = padded() | {"adapter_names": ["default", "__base__"] * 4}
    assert torch.equal(model(**call).logits, plain(**call).logits)


def test_distributed_data_parallel_agrees(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    torch.distributed.init_process_group("gloo", f"file://{tmp_path}/store", rank=0, world_size=1)
    try:
        models = [torch.nn.parallel.DistributedDataParallel(random_model("llama")) for _ in range(2)]
        share_prefixes(models[1])
        for model in models:
            for rows in (ROWS, ROWS[:1], ROWS[2:]):
                model(**with_labels(padded(rows))).loss.backward()
    finally:
        torch.distributed.destroy_process_group()
    assert_agree(*([weight.grad for weight in model.parameters()] for model in reversed(models)), 2e-5)
    assert savings(models[1]).saving > 2


@pytest.mark.parametrize("back_end", ["sdpa", "grille"])
def test_a_compiled_model_shares(back_end):
    torch.compiler.reset()
    plain, model = twins(random_model("llama", attn_implementation=back_end, num_hidden_layers=1))
    compiled = torch.compile(model, backend="eager")
    assert_shares((plain, compiled), CALL | {"labels": CALL["input_ids"]})
    assert_shares((plain, compiled), with_labels(padded(side="left"), skip=0))
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_shares((plain, compiled), with_labels(padded(side="left"), skip=0))
    torch.compiler.reset()
    with pytest.raises(Exception, match="without fullgraph"):
        torch.compile(model, backend="eager", fullgraph=True)(**CALL)


def test_another_model_compiles_whole_while_a_shared_pass_is_under_way():
    plain, model = twins(random_model("llama", attn_implementation="sdpa", num_hidden_layers=1))
    whole, losses = torch.compile(plain, backend="eager", fullgraph=True), []
    model.model.norm.register_forward_hook(lambda *_: losses.append(whole(**CALL, use_cache=False).loss))
    assert_agree([model(**CALL).loss], losses, 2e-5)


def test_an_exported_graph_holds_no_tree():
    plain, model = twins(random_model("llama", num_hidden_layers=1))
    ids = padded()["input_ids"]
    graph = torch.export.export(model, (ids,), {"use_cache": False}).module()
    assert_agree([graph(ids.flip(1), use_cache=False).logits], [plain(ids.flip(1)).logits], 2e-5)


def test_threads_keep_their_trees_apart():
    plain, model = twins(random_model("llama"))
    calls = [with_labels(padded(ROWS[:count])) for count in range(3, 9)] * 2
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        losses = list(pool.map(lambda call: model(**call).loss, calls))
    assert_agree(losses, [plain(**call).loss for call in calls], 2e-5)


def test_an_interrupted_call_leaves_nothing_behind():
    def interrupt(*_):
        raise KeyboardInterrupt

    plain, model = twins(random_model("llama"))
    for layer in (model.model.layers[1], model.lm_head):
        with layer.register_forward_pre_hook(interrupt), pytest.raises(KeyboardInterrupt) as kept:
            model(**CALL)
        assert torch.equal(*(each(**CALL, use_cache=True).logits for each in (model, plain))), kept
        assert_shares((plain, model), CALL)


def test_nothing_of_a_pass_outlives_its_outputs():
    _, model = twins(random_model("llama", attn_implementation="grille"))
    seen = []
    model.model.norm.register_forward_hook(lambda _, __, states: seen.append(weakref.ref(states)))
    gc.collect()
    gc.disable()
    try:
        with tokens_into(model.lm_head) as head:
            results(model, CALL)
        assert head == [distinct_prefixes(ROWS)] and seen[0]() is None and not _notes.NOTES
    finally:
        gc.enable()


def test_lm_evaluation_harness_gives_the_same_scores_and_texts(gpt2):
    from lm_eval.api.instance import Instance
    from lm_eval.models.huggingface import HFLM

    shots = "Question: What is red?\nAnswer: A rose.\n\nQuestion: What is cold?\nAnswer: The snow.\n\n"
    questions = [f"{shots}Question: What is {word}?\nAnswer:" for word in ("wet", "very far away", "loud")]
    pairs = [(question, answer) for question in questions for answer in (" The sea.", " A drum, at times.")]
    choices = [Instance("loglikelihood", {}, pair, index) for index, pair in enumerate(pairs)]
    open_ended = [Instance("generate_until", {}, (text, {"max_gen_toks": 3}), 0) for text in questions]
    models = twins(random_model("gpt2", vocab_size=50257, n_positions=300, n_layer=1))
    plain, sharing = (HFLM(model, tokenizer=str(gpt2), batch_size=4) for model in models)
    assert_agree(*([torch.tensor(each.loglikelihood(choices))] for each in (sharing, plain)), 2e-6)
    assert sharing.generate_until(open_ended) == plain.generate_until(open_ended)
    assert savings(models[1]).saving > 2
