"""The run_llama example."""

import json

import numpy as np
import pytest
import sentencepiece
from conftest import ROOT
from tiny_models import random_model, reference_score, write_llama2c


@pytest.mark.parametrize(
    ("dataset", "question"),
    [("cfimdb", "bad or good"), ("sst", "awful, bad, average, good, or excellent")],
)
def test_run_llama_attends_to_pads_unless_told_to_mask_them(dataset, question, program, data, tmp_path):
    model = random_model(
        "llama", vocab_size=32000, intermediate_size=128, rms_norm_eps=1e-5, max_position_embeddings=1024
    )
    write_llama2c(model, tmp_path / "model.pt")
    (tmp_path / "tokenizer.model").symlink_to(data / "llama2-tokenizer/tokenizer.model")
    tokenizer = sentencepiece.SentencePieceProcessor(str(tmp_path / "tokenizer.model"))
    names = data / f"reviews/{dataset}-label-mapping.json"
    labels = [tokenizer.encode(label) for label in json.loads(names.read_text())]
    texts = {}
    for split in ["dev", "test"]:
        rows = (data / f"reviews/{dataset}-{split}.txt").read_text().splitlines()[:6]
        (tmp_path / f"{dataset}-{split}.txt").write_text("\n".join(rows))
        texts[split] = [
            row.split("|||")[1].strip() + f" Is this movie {question}? This movie is " for row in rows
        ]

    command = (
        "--option",
        "prompt",
        "--pretrained-model-path",
        "model.pt",
        "--batch_size",
        3,
        "--label-names",
        names,
    )
    command += (
        "--dev",
        f"{dataset}-dev.txt",
        "--test",
        f"{dataset}-test.txt",
        "--dev_out",
        "dev",
        "--test_out",
        "test",
    )
    assert "overwrite" in program("run_llama").error(*command[:-1], "model.pt", cwd=tmp_path)
    program("run_llama").ok(*command, cwd=tmp_path)
    program("run_llama").ok(*command, "--use_attn_mask", cwd=tmp_path)

    predictions = {}
    for split, prompts in texts.items():
        contexts = [tokenizer.encode(prompt.rstrip(), add_bos=True) for prompt in prompts]
        widths = [max(map(len, contexts[row // 3 * 3 :][:3])) for row in range(6)]
        padded = [
            ids + [tokenizer.eos_id()] * (width - len(ids))
            for ids, width in zip(contexts, widths, strict=True)
        ]
        masked_file = f"{dataset}-{split}-advanced-output.txt"
        for pads, file, inputs in [("attended", split, padded), ("masked", masked_file, contexts)]:
            best = [np.argmax([reference_score(model, ids, label) for label in labels]) for ids in inputs]
            predictions.setdefault(pads, []).extend(best)
            assert (tmp_path / file).read_text().splitlines() == [
                f"{a} ||| {b}" for a, b in zip(best, prompts, strict=True)
            ]
    assert predictions["attended"] != predictions["masked"]


@pytest.mark.parametrize("option", [["finetune"], ["lora", "--use_attn_mask", "--lora_rank", 2]])
def test_run_llama_fine_tunes_a_checkpoint_file(option, program, stories, tmp_path):
    reviews = ROOT / "examples/reviews.txt"
    files = [
        "--train",
        reviews,
        "--dev",
        reviews,
        "--test",
        reviews,
        "--dev_out",
        "dev.txt",
        "--test_out",
        "test.txt",
    ]
    out = (
        program("run_llama")
        .ok(
            *[
                "--pretrained-model-path",
                stories,
                "--label-names",
                "bad,good",
                *files,
            ],
            *["--epochs", 30, "--lr", 3e-3, "--option", *option],
            cwd=tmp_path,
            env={"GRILLE_CACHE": str(tmp_path)},
        )
        .stdout
    )
    assert "dev acc :: 1.000" in out
    assert len((tmp_path / "test.txt").read_text().splitlines()) == 6


def test_run_llama_generates(program, grille, stories, tmp_path):
    program("run_llama").ok(
        "--option", "generate", "--pretrained-model-path", stories, "--prompt", "One day", cwd=tmp_path
    )
    greedy = grille.json("generate", "--model", stories, "--prompt", "One day", "--max-tokens", 75)["text"]
    texts = [(tmp_path / f"generated-sentence-temp-{n}.txt").read_text() for n in (0, 1)]
    assert texts[0] == f"One day{greedy}\n" != texts[1]
