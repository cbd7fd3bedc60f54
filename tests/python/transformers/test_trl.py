"""TRL's own trainers take the same steps on the back end as on `sdpa`."""

import datasets
import pytest
import tokenizers
import torch
import transformers
import trl
from definition import assert_agree
from tiny_models import random_model

import grille
import grille.transformers

WORDS = ["<pad>", "<s>", "</s>", *(f"w{number}" for number in range(128))]


def texts(seed, longest):
    generator = torch.Generator().manual_seed(seed)
    lengths = torch.randint(1, longest, (12,), generator=generator).tolist()
    return [
        " ".join(WORDS[n] for n in torch.randint(3, 131, (size,), generator=generator)) + " "
        for size in lengths
    ]


def tokenizer():
    words = tokenizers.Tokenizer(
        tokenizers.models.WordLevel({word: n for n, word in enumerate(WORDS)}, "<pad>")
    )
    words.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=words, pad_token="<pad>", bos_token="<s>", eos_token="</s>"
    )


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


def train(name, back_end, folder):
    """Each step's loss, and how each weight moved. Plain SGD moves it by its gradient."""
    trainer_class, config_class, columns, extra, options = RUNS[name]
    settings = {"per_device_train_batch_size": 2, "max_steps": 2, "optim": "sgd", "learning_rate": 0.05}
    settings |= {"use_cpu": True, "bf16": False, "logging_steps": 1, "save_strategy": "no", "report_to": []}
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, attn_implementation=back_end)
    before = [parameter.detach().clone() for parameter in model.parameters()]
    trainer = trainer_class(
        model=model,
        args=config_class(folder / back_end, disable_tqdm=True, **settings | options),
        train_dataset=datasets.Dataset.from_dict(columns),
        processing_class=tokenizer(),
        **extra,
    )
    trainer.train()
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
        train(name, kind, tmp_path) for kind in ("grille", "sdpa")
    )
    assert len(calls) == 2 * 2  # layers and steps
    assert_agree([losses], [expected_losses], 2e-5)
    assert (steps - expected_steps).norm() < 1e-4 * expected_steps.norm()
