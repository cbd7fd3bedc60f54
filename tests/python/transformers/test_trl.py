"""TRL's own trainers take the same steps on the back end, and with shared prefixes, as on plain `sdpa`."""

import functools

import datasets
import peft
import pytest
import torch
import transformers
import trl
from definition import assert_agree
from saved_models import word_tokenizer
from tiny_models import random_model

import grille
from grille.transformers import savings, share_prefixes

WORDS = ["<pad>", "<s>", "</s>", *(f"w{number}" for number in range(128))]


def texts(seed, longest):
    generator = torch.Generator().manual_seed(seed)
    lengths = torch.randint(1, longest, (12,), generator=generator).tolist()
    return [
        " ".join(WORDS[n] for n in torch.randint(3, 131, (size,), generator=generator)) + " "
        for size in lengths
    ]


def reward(completion_ids, **_):
    return [sum(ids) / 100 for ids in completion_ids]


SFT = trl.SFTTrainer, trl.SFTConfig, {"text": texts(0, 12)}, {}
DPO = (
    trl.DPOTrainer,
    trl.DPOConfig,
    {"prompt": texts(1, 9), "chosen": texts(2, 7), "rejected": texts(3, 7)},
    {},
)
GRPO = trl.GRPOTrainer, trl.GRPOConfig, {"prompt": texts(4, 9)}, {"reward_funcs": reward}
RUNS = {
    "packing": (*SFT, {"packing": True, "max_length": 24}),
    "wrapped packing": (*SFT, {"packing": True, "packing_strategy": "wrapped", "max_length": 16}),
    "padding-free": (*SFT, {"padding_free": True, "max_length": None, "pad_to_multiple_of": 8}),
    "dpo": (*DPO, {}),
    "grpo": (
        *GRPO,
        {"num_generations": 2, "per_device_train_batch_size": 4, "max_completion_length": 5, "beta": 0.1},
    ),
}


LONG = {"prompt": [prompt * 4 for prompt in texts(1, 9)]}
LORA = {"peft_config": peft.LoraConfig(init_lora_weights=False)}
SHARING_RUNS = {
    "dpo": (*DPO[:2], DPO[2] | LONG, {}, {}),
    "dpo with lora": (*DPO[:2], DPO[2] | LONG, LORA, {}),
    "grpo": (*GRPO[:2], LONG, GRPO[3], RUNS["grpo"][4]),
    "reward": (trl.RewardTrainer, trl.RewardConfig, DPO[2] | LONG, {}, {}),
}


def train(run, back_end, folder, shares=False):
    """Each step's loss, and how each weight moved. Plain SGD moves it by its gradient."""
    trainer_class, config_class, columns, extra, options = run
    settings = {"per_device_train_batch_size": 2, "max_steps": 2, "optim": "sgd", "learning_rate": 0.05}
    settings |= {"use_cpu": True, "bf16": False, "logging_steps": 1, "save_strategy": "no", "report_to": []}
    torch.manual_seed(0)
    if trainer_class is trl.RewardTrainer:
        load = functools.partial(
            transformers.AutoModelForSequenceClassification.from_pretrained, num_labels=1
        )
    else:
        load = transformers.AutoModelForCausalLM.from_pretrained
    model = share_prefixes(load(folder, attn_implementation=back_end), shares)
    trainer = trainer_class(
        model=model,
        args=config_class(folder / back_end, disable_tqdm=True, **settings | options),
        train_dataset=datasets.Dataset.from_dict(columns),
        processing_class=word_tokenizer(WORDS),
        **extra,
    )
    before = [parameter.detach().clone() for parameter in model.parameters()]
    trainer.train()
    assert not shares or savings(model).tokens_after < 0.75 * (
        savings(model).tokens_before - savings(model).pads
    )
    losses = torch.tensor([entry["loss"] for entry in trainer.state.log_history if "loss" in entry])
    steps = torch.cat(
        [(new.detach() - old).flatten() for new, old in zip(model.parameters(), before, strict=True)]
    )
    return losses, steps


@pytest.mark.parametrize("name", RUNS)
def test_two_steps_agree_with_sdpa(name, tmp_path, monkeypatch):
    calls, backward = [], grille._core.backward
    monkeypatch.setattr(grille._core, "backward", lambda *given: calls.append(1) or backward(*given))
    random_model("llama", num_hidden_layers=2).save_pretrained(tmp_path)
    (losses, steps), (expected_losses, expected_steps) = (
        train(RUNS[name], kind, tmp_path) for kind in ("grille", "sdpa")
    )
    assert len(calls) == 2 * 2  # layers and steps
    assert_agree([losses], [expected_losses], 2e-5)
    assert (steps - expected_steps).norm() < 1e-4 * expected_steps.norm()


@pytest.mark.parametrize("name", SHARING_RUNS)
def test_two_steps_agree_with_shared_prefixes(name, tmp_path):
    random_model("llama", num_hidden_layers=2).save_pretrained(tmp_path)
    expected_losses, expected_steps = train(SHARING_RUNS[name], "sdpa", tmp_path)
    for back_end in ("grille", "sdpa"):
        losses, steps = train(SHARING_RUNS[name], back_end, tmp_path, shares=True)
        assert_agree([losses], [expected_losses], 2e-5)
        assert (steps - expected_steps).norm() < 1e-4 * expected_steps.norm()
