"""Awkward texts, and the comparison of a tokenizer with the reference on them."""

import json
import random

from conftest import Program
from tokenizers import Tokenizer
from transformers import AutoTokenizer

FRAGMENTS = [
    *[
        "the",
        "The",
        "cat",
        "HELLO",
        "a",
        "x",
        "_",
        "-",
        ".",
        "!?",
        "/",
        "1",
        "23",
        "4567",
        "½",
        "²",
        "٣",
        "Ⅷ",
    ],
    *["'", "'s", "'S", "'ſ", "'ß", "'t", "'RE", "'re", "'ve", "'lL", "'ll", "'l", "'d", "'m", "’s", "İ", "ﬅ"],
    *[" ", " ", " ", " ", "  ", "     ", "\n", "\n\n", "\r\n", "\r", "\t", "\v", "\f", "\0", "\x04", "\x1c"],
    *["\x85", "\xa0", "\xad", "\u180e", "\u2003", "\u200b", "\u2028", "\u3000", "\ufeff", "\ufffd", "▁", "Ġ"],
    *[
        "é",
        "e\u0301",
        "\u0323\u0301",
        "\u0f73",
        "\u212b",
        "\u1112\u1161\u11ab",
        "한국어",
        "ﬁ",
        "㋿",
        "\u08ca",
    ],
    *[
        "你好世界",
        "日本語です",
        "。",
        "𠮷",
        "Привет",
        "مرحبا",
        "नमस्ते",
        "ภาษา",
        "😀",
        "👩‍👩‍👧",
        "🇫🇷",
        "❤️",
        "🫩",
    ],
    *["<s>", "</s>", "<unk>", "<0x41>", "<|endoftext|>", "<|im_start|>", "<|im_end|>", "<|begin_of_text|>"],
    *["<|eot_id|>", "<think>", "<|", "|>", "<left>", "<right>", "<both>", "word", "wordy", "two words"],
]


def awkward_texts():
    rng = random.Random(1)

    def fragment():
        if rng.random() < 0.85:
            return rng.choice(FRAGMENTS)
        return chr(rng.choice([rng.randrange(0x300), rng.randrange(0xD800), rng.randrange(0xE000, 0x32000)]))

    runs = [
        f"a{unit * count}b" for unit in [" ", "\n", "=", "0", "\u0301\u0323"] for count in range(0, 200, 7)
    ]
    mixed = ["".join(fragment() for _ in range(rng.randrange(1, 12))) for _ in range(1200)]
    return ["", *FRAGMENTS, *runs, *mixed]


AWKWARD = awkward_texts()


def probe(source, **request):
    return json.loads(Program("tokenizer_probe").ok(source, input=json.dumps(request)).stdout)


def assert_rows_equal(texts, ours, theirs):
    # Comparing whole lists would make pytest print a difference of megabytes.
    wrong = [row for row in zip(texts, ours, theirs, strict=True) if row[1] != row[2]]
    shortest = [repr(part)[:300] for part in min(wrong, key=lambda row: len(row[0]), default=[])]
    assert len(wrong) == 0, shortest


def assert_agrees(source, reference, more_texts=()):
    """`reference` is a `tokenizers.Tokenizer`."""
    texts = [*AWKWARD, *more_texts]
    expected = [row.ids for row in reference.encode_batch_fast(texts)]
    rows = expected[: len(AWKWARD)]
    reply = probe(source, texts=texts, ids=rows)
    assert_rows_equal(texts, reply["ids"], expected)
    # The reference's own skipping misses a special token that its normalizer respells.
    special = {id for id, token in reference.get_added_tokens_decoder().items() if token.special}
    plain = [[id for id in row if id not in special] for row in rows]
    assert_rows_equal(AWKWARD, reply["decoded"], reference.decode_batch(plain))
    assert_rows_equal(AWKWARD, reply["decoded_with_special"], reference.decode_batch(rows, False))
    assert_rows_equal(AWKWARD, reply["streamed"], reply["decoded"])
    assert reply["vocab_size"] == reference.get_vocab_size()
    return reply


def assert_agrees_with_auto(folder, more_texts=()):
    auto = AutoTokenizer.from_pretrained(folder)
    assert auto("a b").input_ids == auto.backend_tokenizer.encode("a b").ids
    reply = assert_agrees(folder, auto.backend_tokenizer, more_texts)
    assert [reply["bos"], reply["eos"], reply["pad"]] == [
        auto.bos_token_id,
        auto.eos_token_id,
        auto.pad_token_id,
    ]
    return reply


def save(tokenizer, folder, **config):
    path = folder / "tokenizer.json"
    tokenizer.save(str(path))
    if config:
        (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return path


def assert_file_agrees(tokenizer, folder, more_texts=()):
    path = save(tokenizer, folder)
    assert_agrees(path, Tokenizer.from_file(str(path)), more_texts)
