"""BERT, RoBERTa and XLNet against transformers, and `fill` and `cloze` against their definitions."""

import itertools
import json

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import transformers
from runs import sentences, small_recipe
from safetensors.torch import load_file
from tiny_models import random_model

import grille as library

TEXT = "The café on the corner, which opened in 1987, serves 北京 duck and doesn't close before midnight."


@pytest.fixture(scope="module", params=["bert", "roberta"])
def real(request):
    folder = request.getfixturevalue(request.param)
    theirs = transformers.AutoModelForMaskedLM.from_pretrained(folder, attn_implementation="eager")
    return folder, library.Model(folder), theirs, transformers.AutoTokenizer.from_pretrained(folder)


@torch.no_grad()
def test_the_real_models_logits(real):
    _, ours, theirs, tokenizer = real
    for text in [TEXT, " ".join(sentences(60))]:
        ids = tokenizer(text).input_ids
        assert ours.encode(text) == ids
        ids[3], ids[6] = tokenizer.mask_token_id, tokenizer.pad_token_id
        segments = [int(theirs.config.type_vocab_size > 1 and index > 8) for index in range(len(ids))]
        expected = theirs(torch.tensor([ids]), token_type_ids=torch.tensor([segments])).logits[0].numpy()
        assert abs(ours.logits(ids, segments=segments) - expected).max() < 1e-3


@torch.no_grad()
def test_fill_gives_the_real_models_candidates(real, grille):
    folder, _, theirs, tokenizer = real
    text = f"The capital of France is [MASK], and its [MASK] is the Seine.{tokenizer.sep_token} Zoë 😀"
    result = grille.json("fill", "--model", folder, "--text", text, "--top-k", 3)
    ids = tokenizer(text.replace("[MASK]", tokenizer.mask_token), return_tensors="pt").input_ids
    best = theirs(ids).logits[ids == tokenizer.mask_token_id].softmax(-1).topk(3)
    assert [[one["id"] for one in blank] for blank in result["blanks"]] == best.indices.tolist()
    assert np.allclose([[one["probability"] for one in b] for b in result["blanks"]], best.values, atol=1e-4)
    first, second = (blank[0]["token"].strip() for blank in result["blanks"])
    assert first.lower() == "paris"
    assert result["text"] == text.replace("[MASK]", first, 1).replace("[MASK]", second)


@torch.no_grad()
def test_cloze_is_the_pseudo_likelihood(real, tmp_path):
    _, ours, theirs, tokenizer = real
    (tmp_path / "text.txt").write_text(TEXT)
    ids = torch.tensor(tokenizer(TEXT).input_ids)
    places = torch.arange(1, len(ids) - 1)
    rows = ids.repeat(len(places), 1)
    rows[places - 1, places] = tokenizer.mask_token_id
    logits = theirs(rows).logits[places - 1, places]
    ranks = (logits > logits.gather(1, ids[places, None])).sum(1)
    result = ours.evaluate("cloze", tmp_path / "text.txt")
    assert result["pseudo_perplexity"] == pytest.approx(
        F.cross_entropy(logits, ids[places]).exp().item(), rel=1e-4
    )
    assert [result["top1"], result["top5"]] == pytest.approx(
        [(ranks < k).double().mean().item() for k in (1, 5)]
    )


def test_what_cannot_be_done_is_refused(real, gpt2, grille):
    folder = real[0]
    assert "no [MASK]" in grille.error("fill", "--model", folder, "--text", "Paris.")
    assert "positions" in grille.error("fill", "--model", folder, "--text", "a " * 600 + "[MASK]")
    assert "next token" in grille.error("fill", "--model", gpt2, "--text", "[MASK]")
    assert "fill" in grille.error("generate", "--model", folder, "--prompt", "a")


def saved_xlnet(folder, **options):
    model = random_model("xlnet", **options)
    model.save_pretrained(folder)
    vocabulary = {"type": "WordLevel", "vocab": {str(n): n for n in range(131)}, "unk_token": "0"}
    (folder / "tokenizer.json").write_text(json.dumps({"model": vocabulary}))
    return model


@torch.no_grad()
@pytest.mark.parametrize(
    "mask", ["band(40, 9)", "documents([400, 30, 670], causal)", "window(9) | prefix(3)"]
)
def test_a_long_xlnet_under_a_sparse_mask(mask, tmp_path):
    """The targets are in no order, and a matrix with a row for each is read by row, not by position."""
    theirs, ours = saved_xlnet(tmp_path), library.Model(tmp_path)
    ids = torch.randint(131, (1100,))
    shown = torch.tensor(library.Mask(mask).to_dense(1100)).reshape(1100, 1100)
    expected = theirs(ids[None], perm_mask=(~shown)[None].float()).logits[0]
    assert abs(ours.logits(ids, mask) - expected.numpy()).max() < 1e-4

    others = shown & ~torch.eye(1100, dtype=torch.bool)
    targets = others.any(1).nonzero()[:, 0]
    targets = targets[torch.randperm(len(targets))[:600]]
    mapping = F.one_hot(targets, 1100)[None].float()
    expected = theirs(ids[None], perm_mask=(~others)[None].float(), target_mapping=mapping).logits[0]
    for query_mask in (library.Mask(mask) & ~library.Mask("diagonal"), others[targets]):
        logits = ours.logits(ids, mask, query_mask=query_mask, targets=targets)
        assert abs(logits - expected.numpy()).max() < 1e-4


@pytest.mark.parametrize(
    ("length", "remembered", "segmented", "tied", "options"),
    [
        (21, 0, False, 5, {}),
        (21, 7, True, 0, {}),
        (21, 30, True, 9, {"clamp_len": 6, "tie_word_embeddings": False}),
        (1030, 0, False, 700, {}),  # past 1,024 keys, the scores are made by blocks
        (1000, 60, True, 400, {"clamp_len": 300}),
    ],
)
def test_xlnets_logits_and_gradients(length, remembered, segmented, tied, options, program, tmp_path):
    """Every target sees a key: a token of the tied rank, or the memory."""
    theirs = saved_xlnet(tmp_path, mem_len=100, **options)
    earlier, ids = torch.randint(131, (remembered,)), torch.randint(131, (length,))
    ranks = torch.randperm(length).clamp(min=tied)
    targets = (ranks > (tied or -1)).nonzero()[:, 0]
    segments = (torch.arange(length) * 21 // length // 8) if segmented else None
    # A 1 hides. transformers adds each token's own key for the content stream.
    hidden = (ranks[None] >= ranks[:, None]) & (ranks[None] > (tied or -1))
    mems = theirs(earlier[None], use_mems=True).mems if remembered else None
    expected = theirs(
        ids[None],
        perm_mask=hidden[None].float(),
        target_mapping=F.one_hot(targets, length)[None].float(),
        token_type_ids=segments[None] if segmented else None,
        mems=mems,
        use_mems=True,
    )
    ours, memory = library.Model(tmp_path), library.Memory(100)
    if remembered:
        assert (
            abs(ours.logits(earlier, memory=memory) - theirs(earlier[None]).logits[0].detach().numpy()).max()
            < 1e-4
        )
    logits = ours.logits(ids, ranks=ranks, targets=targets, segments=segments, memory=memory)
    assert abs(logits - expected.logits[0].detach().numpy()).max() < 1e-4
    for layer, kept in zip(memory.layers, expected.mems, strict=True):
        assert abs(layer - kept[:, 0].numpy()).max() < 1e-4

    lines = [earlier, ids, segments if segmented else torch.tensor([]), ranks, targets]
    request = "".join(" ".join(map(str, line.tolist())) + "\n" for line in lines)
    program("dump_gradients").ok(tmp_path, tmp_path / "gradients", input=request)
    gradients = load_file(tmp_path / "gradients")
    F.cross_entropy(expected.logits[0], ids[targets], reduction="sum").backward()
    assert gradients.keys() == dict(theirs.named_parameters()).keys()
    for name, weight in theirs.named_parameters():
        wanted = torch.zeros_like(weight) if weight.grad is None else weight.grad
        assert (gradients[name] - wanted).abs().max() <= 1e-4 * wanted.abs().max(), name


def test_a_long_xlnet_under_a_function_of_the_head(tmp_path):
    saved_xlnet(tmp_path)
    model, ids = library.Model(tmp_path), torch.randint(131, (1100,))
    expected = model.logits(ids, "per_head([band(7, 7), full, full, full])")
    assert (model.logits(ids, lambda b, h, i, j: (h > 0) | (abs(i - j) < 8)) == expected).all()


def three_classes(folder, grille, changes):
    """An untrained permutation model of three tokens."""
    vocabulary = {"type": "WordLevel", "vocab": {"the": 0, "cat": 1, "dog": 2}, "unk_token": "the"}
    (folder / "three.json").write_text(
        json.dumps({"model": vocabulary, "pre_tokenizer": {"type": "WhitespaceSplit"}})
    )
    keys = {"objective": "permutation", "data.tokenizer": "three.json", "model.init_std": 0.5}
    keys |= {"train.steps": 1, "train.lr": 0}
    grille.ok("train", small_recipe(folder, keys | changes), "--out", folder / "run")
    return library.Model(folder / "run")


def total_probability(logits_of):
    total = 0
    for ids in itertools.product(range(3), repeat=4):
        logits = logits_of(ids).astype(np.float64)
        assert logits.shape == (4, 3)
        total += np.exp((logits[range(4), ids] - np.logaddexp.reduce(logits, 1)).sum())
    return total


@pytest.mark.parametrize(
    "changes",
    [
        {"model.family": "xlnet"},
        {"model.family": "llama"},
        {"model.family": "bert", "permutation.query_reads": "final"},
    ],
    ids=lambda changes: changes["model.family"],
)
def test_all_sequences_add_up_to_one_in_every_order_unless_a_leak_is_planted(changes, grille, tmp_path):
    model = three_classes(tmp_path, grille, changes)
    for ranks in itertools.permutations(range(4)):
        assert total_probability(lambda ids, ranks=ranks: model.logits(ids, ranks=ranks)) == pytest.approx(
            1, abs=1e-5
        )
    content, query = library.masks.order([2, 0, 3, 1]), library.masks.order([2, 0, 3, 1], strict=True)
    for planted in [(content, content), ("full", query)]:
        total = total_probability(lambda ids, masks=planted: model.logits(ids, masks[0], query_mask=masks[1]))
        assert abs(total - 1) > 1e-3


def test_a_permutation_model_fills_each_blank_given_the_earlier_ones(grille, tmp_path):
    model = three_classes(tmp_path, grille, {"model.family": "xlnet"})
    first, second = model.fill("cat [MASK] dog [MASK]").blanks
    logits = model.logits([1, first[0].id, 2, 0], ranks=[0, 1, 0, 2], targets=[1, 3])
    for blank, row in zip([first, second], torch.tensor(logits).softmax(1), strict=True):
        assert [one.probability for one in blank] == pytest.approx(sorted(row.tolist())[::-1], abs=1e-5)
    (tmp_path / "text.txt").write_text("cat dog the")
    losses = [
        F.cross_entropy(
            torch.tensor(model.logits([1, 2, 0], ranks=np.eye(3, dtype=int)[at], targets=[at])),
            torch.tensor([id]),
        )
        for at, id in enumerate([1, 2, 0])
    ]
    assert np.log(model.evaluate("cloze", tmp_path / "text.txt")["pseudo_perplexity"]) == pytest.approx(
        np.mean(losses), abs=1e-5
    )


def test_a_query_stream_that_reads_the_final_states_takes_no_memory(grille, tmp_path):
    model = three_classes(tmp_path, grille, {"model.family": "xlnet", "permutation.query_reads": "final"})
    with pytest.raises(library.Error, match="final states"):
        model.logits([0, 1, 2], ranks=[0, 1, 2], memory=library.Memory(4))
