"""`audit_training` on right collators and wrong ones."""

import copy
import random

import datasets
import peft
import pytest
import torch
import transformers
import trl
from saved_models import word_tokenizer
from transformers import DataCollatorForLanguageModeling as ForLanguage
from transformers import DataCollatorForSeq2Seq as ForSeq2Seq
from transformers import DataCollatorWithFlattening as Flattening

import grille

WORDS = ["<pad>", "<s>", "</s>", "<mask>", "<b>", *(f"w{n}" for n in range(55))]
DRAW = random.Random(0)
TEXTS = [" ".join(DRAW.choices(WORDS[4:], k=DRAW.randint(4, 14))) for _ in range(10)]
ROWS = [{"input_ids": [1, *map(WORDS.index, text.split()), 2]} for text in TEXTS]
ANSWERS = [row | {"labels": [-100] * 4 + row["input_ids"][4:]} for row in ROWS]


def words(pad="<pad>", side="right"):
    return word_tokenizer(WORDS, pad_token=pad, mask_token="<mask>", padding_side=side)


def tiny(family="llama", kind="CausalLM", **options):
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "vocab_size": 60}
    sizes |= {"d_ff": 32, "decoder_start_token_id": 0} if family == "t5" else {"intermediate_size": 32}
    config = transformers.AutoConfig.for_model(
        family, **sizes, pad_token_id=0, bos_token_id=1, eos_token_id=2, **options
    )
    return getattr(transformers, "AutoModelFor" + kind).from_config(config).eval()


def changed(collate, **changes):
    """Each function makes an entry from the batch, and None drops one."""

    def own(rows):
        batch = dict(collate(rows))
        batch |= {name: change and change(batch) for name, change in changes.items()}
        return {name: value for name, value in batch.items() if value is not None}

    return own


def parted(batch):
    document = (batch["position_ids"][0] == 0).cumsum(0)
    return torch.where((document[:, None] == document).tril(), 0.0, -1e30)[None, None]


def from_texts(texts):
    batch = words()(texts, padding="max_length", max_length=9, truncation=True, return_tensors="pt")
    return {**batch, "labels": batch["input_ids"].masked_fill(batch["attention_mask"] == 0, -100)}


def ids(batch):
    return batch["input_ids"]


PLAIN, LEFT = ForLanguage(words(), mlm=False), ForSeq2Seq(words(side="left"))
FLAT = changed(Flattening(), use_cache=lambda _: False)
CLASSES = [row | {"label": n % 2} for n, row in enumerate(ROWS)]
PAIRS = [row | {"labels": row["input_ids"][3:]} for row in ROWS]
TAGS = [row | {"labels": [token % 2 for token in row["input_ids"]]} for row in ROWS]
FIVES = [{"input_ids": [1, 6 + n, 5, 5, 2]} for n in range(3)]
WHOLE = [row | {"labels": row["input_ids"]} for row in ROWS]

RIGHT = {
    "plain": (["gpt2"], ROWS, PLAIN),
    "to a multiple": ([], ROWS, ForLanguage(words(), mlm=False, pad_to_multiple_of=8)),
    "no mask for right pads": ([], ROWS, changed(PLAIN, attention_mask=None)),
    "answers, padded with the end marker": ([], ANSWERS, ForSeq2Seq(words("</s>"))),
    "padded with the start marker": ([], ANSWERS, ForSeq2Seq(words("<s>"))),
    "a first token that is the pad's": (
        [],
        [row | {"input_ids": [0, *ids(row)[1:]]} for row in ANSWERS],
        ForSeq2Seq(words()),
    ),
    "left pads under RoPE": ([], ANSWERS, LEFT),
    "left pads with positions": (
        ["gpt2"],
        ANSWERS,
        changed(LEFT, position_ids=lambda b: (b["attention_mask"].cumsum(1) - 1).clamp(0)),
    ),
    "flattened": ([], ROWS, FLAT),
    "flattened under a 4D mask": (["gpt2"], ROWS, changed(Flattening(), attention_mask=parted)),
    "texts that it cuts": ([], TEXTS, from_texts),
    "masked": (["bert", "MaskedLM"], ROWS, ForLanguage(words(), mlm_probability=0.4)),
    "classes": (["bert", "SequenceClassification"], CLASSES, transformers.DataCollatorWithPadding(words())),
    "tags": (["bert", "TokenClassification"], TAGS, transformers.DataCollatorForTokenClassification(words())),
    "an encoder and a decoder": (["t5", "Seq2SeqLM"], PAIRS, ForSeq2Seq(words())),
}
WRONG = {
    "keeps the documents apart": (
        "packing",
        [],
        ROWS,
        changed(FLAT, attention_mask=lambda b: torch.ones_like(ids(b))),
    ),
    "With a cache": ("packing", [], ROWS, Flattening()),
    "Positions run on": (
        "packing",
        ["gpt2"],
        ROWS,
        changed(Flattening(), attention_mask=parted, position_ids=None),
    ),
    "first token of a packed": ("labels", [], ROWS, changed(FLAT, labels=ids)),
    "copy of the ids": ("labels", [], ROWS, changed(PLAIN, labels=ids)),
    "labels are a copy": ("labels", [], ROWS, changed(ForSeq2Seq(words("</s>")), labels=ids)),
    "pads are on the left": ("labels", [], WHOLE, LEFT),
    "so does the model's loss": (
        "labels",
        [],
        ROWS,
        changed(PLAIN, labels=lambda b: b["labels"].roll(-1, 1)),
    ),
    "pad token is the end marker": ("labels", [], ROWS, ForLanguage(words("</s>"), mlm=False)),
    "is cut off": (
        "labels",
        [],
        ROWS,
        lambda rows: PLAIN([{"input_ids": row["input_ids"][:5]} for row in rows]),
    ),
    "cut off the answer": (
        "labels",
        [],
        [*ANSWERS[:6], ROWS[6] | {"labels": [-100] * len(ids(ROWS[6]))}],
        ForSeq2Seq(words()),
    ),
    "drops the example's": ("labels", [], [row | {"labels": [-100] * 3 + [5] * 2} for row in FIVES], PLAIN),
    "0 at a real token": ("padding", [], ROWS, changed(PLAIN, attention_mask=lambda b: (ids(b) > 1).long())),
    "added to the scores": (
        "packing",
        [],
        ROWS,
        changed(Flattening(), attention_mask=lambda b: (parted(b) == 0).float()),
    ),
    "see its target": (
        "future",
        [],
        ROWS,
        changed(Flattening(), attention_mask=lambda b: parted(b).maximum(parted(b).mT)),
    ),
    "count the pads": ("padding", ["gpt2"], ANSWERS, LEFT),
    "pads are read": (
        "padding",
        ["bert", "MaskedLM"],
        ROWS,
        changed(ForLanguage(words(), mlm_probability=0.4), attention_mask=None),
    ),
    "padded with the pad token": (
        "labels",
        ["t5", "Seq2SeqLM"],
        PAIRS,
        ForSeq2Seq(words(), label_pad_token_id=0),
    ),
    "are the labels themselves": (
        "labels",
        ["t5", "Seq2SeqLM"],
        PAIRS,
        changed(ForSeq2Seq(words()), decoder_input_ids=lambda b: b["labels"].clamp(0)),
    ),
    "reads pads before its targets": (
        "labels",
        ["t5", "Seq2SeqLM"],
        PAIRS,
        changed(ForSeq2Seq(words()), labels=lambda b: b["labels"].flip(1)),
    ),
    "depend on the other rows": (
        "labels",
        [],
        [row | {"labels": [-100] + ids(row)[1:]} for row in ROWS],
        changed(LEFT, labels=lambda b: b["labels"].index_fill(1, torch.arange(4), -100)),
    ),
    "leaves their tokens": ("labels", ["bert", "MaskedLM"], ROWS, PLAIN),
    "is not causal": ("future", ["bert"], ROWS, PLAIN),
}


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_collator_gets_no_finding(name):
    kind, examples, collate = RIGHT[name]
    report = grille.audit_training(tiny(*kind), examples, collate)
    report.raise_if_failed(strict=True)
    assert any("gradient" in probe.what for probe in report.probes)


@pytest.mark.parametrize("cause", WRONG)
def test_a_wrong_collator_gets_one_error_whose_lines_run(cause, capsys):
    check, kind, examples, collate = WRONG[cause]
    model = tiny(*kind)
    (finding,) = grille.audit_training(model, examples, collate).findings
    assert (finding.check, finding.severity) == (check, "error")
    assert cause in finding.cause
    assert f"example {finding.example}" in finding.message
    exec(
        finding.reproduce,
        {"torch": torch, "model": model, "examples": copy.deepcopy(examples), "collate": collate},
    )
    printed = capsys.readouterr().out
    if check != "labels":
        assert float(printed.removeprefix("tensor(").split(",")[0]) == pytest.approx(finding.size, 0.05, 1e-4)
    if cause == "cut off the answer":
        assert finding.example == 6


class OwnLoss(torch.nn.Module):
    def __init__(self, shift, by_rows=False):
        super().__init__()
        self.body, self.shift, self.by_rows = tiny(), shift, by_rows

    def forward(self, input_ids, attention_mask=None, labels=None):
        logits = self.body(input_ids, attention_mask).logits
        labels = torch.nn.functional.pad(labels, (0, self.shift), value=-100)[:, self.shift :]
        losses, kept = torch.nn.functional.cross_entropy(logits.mT, labels, reduction="none"), labels != -100
        return {
            "logits": logits,
            "loss": (losses.sum(1) / kept.sum(1)).mean() if self.by_rows else losses[kept].mean(),
        }


def test_a_loss_of_ones_own_is_held_to_the_next_token_and_to_the_mean():
    def causes(model, collate):
        return [finding.cause for finding in grille.audit_training(model, ROWS, collate, words()).findings]

    shifting = changed(
        PLAIN, labels=lambda b: torch.nn.functional.pad(b["labels"][:, 1:], (0, 1), value=-100)
    )
    assert causes(OwnLoss(1), PLAIN) == causes(OwnLoss(0), shifting) == []
    assert "Neither the collator nor" in " ".join(causes(OwnLoss(0), PLAIN))
    assert "does not weigh each target equally" in " ".join(causes(OwnLoss(1, by_rows=True), PLAIN))


def test_sixteen_bits_hide_no_crossing_and_raise_no_alarm():
    model = peft.get_peft_model(
        tiny().bfloat16(), peft.LoraConfig(r=2, lora_dropout=0.5, init_lora_weights=False)
    )
    assert grille.audit_training(model, ROWS, FLAT).ok
    assert [finding.check for finding in grille.audit_training(model, ROWS, Flattening()).findings] == [
        "packing"
    ]


def sft(folder, data, **options):
    arguments = trl.SFTConfig(
        folder, per_device_train_batch_size=2, report_to=[], use_cpu=True, bf16=False, **options
    )
    return trl.SFTTrainer(
        tiny(), arguments, train_dataset=datasets.Dataset.from_dict(data), processing_class=words()
    )


TEXT = {"text": [text + " " for text in TEXTS]}
PROMPTS = {"prompt": [text + " " for text in TEXTS], "completion": ["w1 w2 w3 "] * 10}


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (TEXT, {"gradient_accumulation_steps": 4}),
        (TEXT, {"packing": True, "max_length": 32}),
        (TEXT, {"packing": True, "max_length": 16, "packing_strategy": "wrapped"}),
        (PROMPTS, {"padding_free": True, "max_length": None, "pad_to_multiple_of": 8}),
    ],
)
def test_trls_trainer_gets_no_finding_and_trains_as_if_never_audited(data, options, tmp_path):
    audited, other = (sft(tmp_path, data, max_steps=2, save_strategy="no", **options) for _ in range(2))
    grille.audit_training(audited).raise_if_failed(strict=True)
    assert audited.train().training_loss == other.train().training_loss
    assert audited.state.log_history[-1]["num_tokens"] == other.state.log_history[-1]["num_tokens"]


def test_another_loss_is_a_gap_and_a_trainers_own_cut_is_found(tmp_path):
    report = grille.audit_training(sft(tmp_path, TEXT, loss_type="dft"))
    assert (report.ok, report.unprobed) == (True, ["the loss itself"])
    (finding,) = grille.audit_training(sft(tmp_path, TEXT, max_length=3)).findings
    assert "is cut off" in finding.cause


def test_accumulation_of_means_is_found(tmp_path, capsys):
    class OfMeans(transformers.Trainer):
        def compute_loss(self, model, inputs, return_outputs=False, num_items_in_batch=None):
            return model(**inputs).loss

    arguments = transformers.TrainingArguments(
        tmp_path, gradient_accumulation_steps=2, report_to=[], use_cpu=True
    )
    assert grille.audit_training(transformers.Trainer(tiny(), arguments, PLAIN, ROWS)).ok
    trainer = OfMeans(tiny(), arguments, PLAIN, ROWS)
    (finding,) = grille.audit_training(trainer).findings
    assert "num_items_in_batch" in finding.advice
    exec(finding.reproduce, {"torch": torch, "trainer": trainer})
    assert capsys.readouterr().out.count("tensor(1.") == 2


def test_the_report_shows_batches_as_text_and_the_model_is_left_as_it_was():
    model = tiny("gpt2")
    kept = model.lm_head.weight.grad = torch.ones(60, 32)
    state = torch.get_rng_state()
    rows = [{"input_ids": [1, 4, 5, 2]}, {"input_ids": [1, 6, 2]}]
    report = grille.audit_training(model, rows, FLAT, words())
    assert "row 0, examples 0, 1: <s>«<b> w0 </s>» ‖ <s>«w1 </s>»" in str(report)
    assert '<span class="target">&#60;b&#62; w0' in report.to_html()
    assert "row 1, example 1: <s>«w1 </s>»(<pad>)" in str(grille.audit_training(model, rows, PLAIN))
    assert (model.training, model.transformer.drop.p) == (False, 0.1)
    assert model.lm_head.weight.grad is kept
    assert bool((kept == 1).all())
    assert model.transformer.wpe.weight.grad is None
    assert torch.equal(torch.get_rng_state(), state)


def test_a_batch_without_labels_is_refused():
    with pytest.raises(grille.Error, match="needs input_ids and labels, but the collator gives input_ids"):
        grille.audit_training(tiny(), ROWS, transformers.DataCollatorWithPadding(words()))
