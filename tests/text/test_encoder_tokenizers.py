"""vocab.txt, home-made tokenizers, pairs and offsets, against the `tokenizers` library."""

import itertools
import json
import shutil
import unicodedata

import pytest
from tokenizer_checks import (
    AWKWARD,
    assert_agrees_with_auto,
    assert_file_agrees,
    assert_rows_equal,
    probe,
    save,
)
from tokenizers import Tokenizer, decoders, models, normalizers, trainers
from tokenizers import pre_tokenizers as pre
from transformers import AutoTokenizer


def home_made(model, trainer, splitter, normalizer=None, decoder=None):
    tokenizer = Tokenizer(model)
    tokenizer.pre_tokenizer = splitter
    if normalizer:
        tokenizer.normalizer = normalizer
    if decoder:
        tokenizer.decoder = decoder
    tokenizer.train_from_iterator(AWKWARD[:500], trainer)
    return tokenizer


def bpe(splitter, normalizer=None, decoder=None, **affixes):
    trainer = trainers.BpeTrainer(vocab_size=900, special_tokens=["[UNK]"], show_progress=False, **affixes)
    return home_made(models.BPE(unk_token="[UNK]", **affixes), trainer, splitter, normalizer, decoder)


def falling_back():
    trainer = trainers.UnigramTrainer(
        vocab_size=900, unk_token="[UNK]", special_tokens=["[UNK]"], show_progress=False
    )
    description = json.loads(home_made(models.Unigram(), trainer, pre.Metaspace()).to_str())
    description["model"]["vocab"] += [[f"<0x{byte:02X}>", -30.0] for byte in range(256) if byte != 0x41]
    description["model"]["byte_fallback"] = True
    return Tokenizer.from_str(json.dumps(description))


HOME_MADE = {
    "whitespace": lambda: bpe(pre.Whitespace(), normalizers.Nmt()),
    "punctuation": lambda: bpe(pre.Sequence([pre.WhitespaceSplit(), pre.Punctuation("merged_with_next")])),
    "delimiter": lambda: bpe(
        pre.Sequence([pre.CharDelimiterSplit(" "), pre.FixedLength(3), pre.Punctuation()])
    ),
    "suffix": lambda: bpe(
        pre.Whitespace(), normalizers.Lowercase(), decoders.BPEDecoder(), end_of_word_suffix="</w>"
    ),
    "prefix": lambda: bpe(
        pre.Whitespace(), None, decoders.WordPiece(cleanup=False), continuing_subword_prefix="##"
    ),
    "both": lambda: bpe(pre.Whitespace(), continuing_subword_prefix="@@", end_of_word_suffix="</w>"),
    "unigram with bytes": falling_back,
}


def assert_offsets_agree(source, reference, texts):
    reference.encode_special_tokens = True
    theirs = [
        [
            [id, *(len(text[:at].encode()) for at in span)]
            for id, span in zip(row.ids, row.offsets, strict=True)
        ]
        for text, row in zip(texts, reference.encode_batch(texts, add_special_tokens=False), strict=True)
    ]
    assert_rows_equal(texts, probe(source, placed=texts)["offsets"], theirs)


# The reference's offsets are its own affair where marks change places, or several become one.
PLAIN = [
    text
    for text in AWKWARD
    if not any(unicodedata.category(own)[0] == "M" or "\u1100" <= own < "\u1200" for own in text)
]


@pytest.mark.parametrize("name", HOME_MADE)
def test_home_made_tokenizers(name, tmp_path):
    tokenizer = HOME_MADE[name]()
    assert_file_agrees(tokenizer, tmp_path)
    if name != "unigram with bytes":  # the reference gives each byte its whole run of unknown characters
        assert_offsets_agree(tmp_path / "tokenizer.json", tokenizer, PLAIN)


@pytest.mark.parametrize("name", ["bert", "roberta", "gpt2", "t5_tokenizer"])
def test_offsets(name, request):
    path = request.getfixturevalue(name)
    path = path if path.is_file() else path / "tokenizer.json"
    reference = Tokenizer.from_file(str(path))
    # Where Precompiled removes a character, the reference may give its place to another.
    texts = [
        text for text in PLAIN if name != "t5_tokenizer" or all(map(reference.normalizer.normalize_str, text))
    ]
    assert_offsets_agree(path, reference, [*texts, "cafe\u0301 au lait", "नमस्ते"])


@pytest.mark.parametrize("name", ["bert", "roberta", "gpt2"])
@pytest.mark.parametrize("side", ["right", "left"])
def test_pairs_are_cut_as_the_reference_cuts_them(name, side, request, tmp_path):
    reference = Tokenizer.from_file(str(request.getfixturevalue(name) / "tokenizer.json"))
    save(reference, tmp_path, truncation_side=side)
    words = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
    pairs = [
        (" ".join(words[:one]), " ".join(words[-other:]), length)
        for one, other, length in itertools.product(range(9), range(1, 10), (7, 10, 11))
    ]
    theirs = []
    for first, second, length in pairs:
        reference.enable_truncation(length, direction=side)
        row = reference.encode(first, second)
        theirs.append([row.ids, row.type_ids])
    assert_rows_equal(pairs, probe(tmp_path, pairs=pairs)["joined"], theirs)


@pytest.mark.parametrize(
    "config",
    [
        {},
        {"do_lower_case": False},
        {"strip_accents": False, "tokenize_chinese_chars": False, "tokenizer_class": "DistilBertTokenizer"},
    ],
)
def test_vocab_txt_alone(config, bert, tmp_path):
    pieces = sorted(AutoTokenizer.from_pretrained(bert).get_vocab().items(), key=lambda item: item[1])
    (tmp_path / "vocab.txt").write_text("".join(piece + "\r\n" for piece, _ in pieces), encoding="utf-8")
    shutil.copy(bert / "config.json", tmp_path)
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    reply = assert_agrees_with_auto(tmp_path, ["a [MASK] b"])
    assert probe(tmp_path / "vocab.txt", texts=AWKWARD)["ids"] == reply["ids"][: len(AWKWARD)]
