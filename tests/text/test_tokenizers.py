"""Token ids and decoded text against `tokenizers`, `sentencepiece` and transformers' AutoTokenizer."""

import io
import json
import shutil
import unicodedata

import pytest
import sentencepiece
from tokenizer_checks import (
    AWKWARD,
    assert_agrees,
    assert_agrees_with_auto,
    assert_file_agrees,
    assert_rows_equal,
    probe,
    save,
)
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, processors, trainers
from tokenizers import pre_tokenizers as pre
from transformers import AutoTokenizer, GemmaTokenizer, LlamaTokenizer

GPT2_SPLIT = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
LLAMA3_SPLIT = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}|"
    r" ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
QWEN_SPLIT = LLAMA3_SPLIT.replace("{1,3}", "")

EVERY_CHARACTER = [chr(code) for code in range(1, 0x32400) if not 0xD800 <= code < 0xF900]


@pytest.fixture(scope="module")
def corpus(data):
    """Each file whole, and each of its distinct lines."""
    files = [path.read_text(encoding="utf-8") for path in sorted((data / "text").iterdir())]
    return files + sorted({line for text in files for line in text.split("\n")})


def byte_level(pattern, behavior="isolated", invert=False):
    split = pre.Split(Regex(pattern), behavior, invert)
    return pre.Sequence([split, pre.ByteLevel(add_prefix_space=False, use_regex=False)])


@pytest.fixture(scope="module")
def trained(data):
    """Makes small byte-level tokenizers. Their merges cross words, so that a wrong split changes the ids."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.decoder = decoders.ByteLevel()
    prose = (data / "text/wiki.valid.raw").read_text(encoding="utf-8")[:40_000].split(". ")
    trainer = trainers.BpeTrainer(
        vocab_size=4000, initial_alphabet=pre.ByteLevel.alphabet(), show_progress=False
    )
    tokenizer.train_from_iterator(AWKWARD + prose, trainer)
    description = tokenizer.to_str()
    return lambda: Tokenizer.from_str(description)


@pytest.fixture(scope="module")
def llama2_model(data):
    return data / "llama2-tokenizer/tokenizer.model"


@pytest.fixture(scope="module")
def llama2_json(llama2_model, tmp_path_factory):
    """Makes copies of Llama 2's tokenizer as transformers converts it."""
    folder = tmp_path_factory.mktemp("llama2")
    shutil.copy(llama2_model, folder)
    description = LlamaTokenizer.from_pretrained(folder, add_bos_token=True).backend_tokenizer.to_str()
    return lambda: Tokenizer.from_str(description)


def in_older_form(tokenizer):
    tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    tokenizer.pre_tokenizer = None
    return tokenizer


def test_gpt2_agrees_with_autotokenizer(gpt2, corpus):
    assert assert_agrees_with_auto(gpt2, corpus)["eos"] == 50256


def test_bert_agrees_with_autotokenizer_on_every_character(bert, corpus):
    characters = ["a".join(EVERY_CHARACTER[start : start + 8]) for start in range(0, len(EVERY_CHARACTER), 8)]
    assert assert_agrees_with_auto(bert, [*corpus, *characters, "x" * 101])["warnings"] == []


def test_roberta_agrees_with_autotokenizer(roberta):
    assert assert_agrees_with_auto(roberta, ["a <mask> b"])["warnings"] == []


def test_unigram_with_a_precompiled_normalizer_agrees_on_every_character(t5_tokenizer, corpus):
    characters = [
        "a".join(EVERY_CHARACTER[start : start + 64]) for start in range(0, len(EVERY_CHARACTER), 64)
    ]
    assert_agrees(t5_tokenizer, Tokenizer.from_file(str(t5_tokenizer)), corpus + characters)


def test_unigram_with_xlnets_normalizers_agrees_on_every_character(t5_tokenizer, tmp_path):
    tokenizer = Tokenizer.from_file(str(t5_tokenizer))
    quotes = [normalizers.Replace("``", '"'), normalizers.Replace("''", '"')]
    accents = [normalizers.NFKD(), normalizers.StripAccents(), normalizers.Lowercase(), normalizers.Strip()]
    tokenizer.normalizer = normalizers.Sequence([*quotes, *accents, normalizers.Replace(Regex(" {2,}"), " ")])
    assert_file_agrees(tokenizer, tmp_path, ["e" + "e".join(EVERY_CHARACTER)])


def test_smollm2_keeps_the_digit_split_that_autotokenizer_drops(smollm2, corpus):
    reference = Tokenizer.from_file(str(smollm2 / "tokenizer.json"))
    reply = assert_agrees(smollm2, reference, corpus)
    assert [reply["bos"], reply["eos"], reply["pad"], reply["warnings"]] == [1, 2, 2, []]


@pytest.fixture(scope="module")
def llama2(llama2_model):
    return sentencepiece.SentencePieceProcessor(model_file=str(llama2_model))


@pytest.fixture(scope="module")
def llama2_corpus_ids(llama2, corpus):
    return llama2.encode(corpus, add_bos=True)


@pytest.mark.parametrize("suffix", [".model", ".bin"])
def test_llama2_agrees_with_sentencepiece_from_either_file(
    llama2_model, llama2, corpus, llama2_corpus_ids, suffix
):
    rows = llama2.encode(AWKWARD, add_bos=True)
    reply = probe(llama2_model.with_suffix(suffix), texts=AWKWARD + corpus, ids=rows)
    assert_rows_equal(AWKWARD + corpus, reply["ids"], rows + llama2_corpus_ids)
    assert_rows_equal(AWKWARD, reply["decoded"], llama2.decode(rows))
    assert_rows_equal(AWKWARD, reply["streamed"], reply["decoded"])
    assert [reply["bos"], reply["eos"], reply["pad"], reply["vocab_size"]] == [1, 2, None, 32000]


def test_llama2_json_with_metaspace_agrees_with_autotokenizer(llama2_json, corpus, tmp_path):
    save(llama2_json(), tmp_path, tokenizer_class="LlamaTokenizer")
    assert_agrees_with_auto(tmp_path, corpus)


def test_llama2_json_in_its_older_form_gives_sentencepiece_ids(
    llama2_json, llama2, corpus, llama2_corpus_ids, tmp_path
):
    tokenizer = in_older_form(llama2_json())
    # The published file orders its merges by score, and transformers 5 converts them in order of id.
    merges = [tuple(pair) for pair in json.loads(tokenizer.to_str())["model"]["merges"]]
    merges.sort(key=lambda pair: -llama2.get_score(llama2.piece_to_id("".join(pair))))
    tokenizer.model = models.BPE(tokenizer.get_vocab(), merges, unk_token="<unk>", byte_fallback=True)
    save(tokenizer, tmp_path, tokenizer_class="LlamaTokenizer", legacy=False)
    assert_agrees(tmp_path, tokenizer)
    # AutoTokenizer would lose the space that starts each line of WikiText.
    assert_rows_equal(corpus, probe(tmp_path, texts=corpus)["ids"], llama2_corpus_ids)


def test_llama3s_style_agrees_with_autotokenizer(gpt2, corpus, tmp_path):
    description = json.loads((gpt2 / "tokenizer.json").read_text(encoding="utf-8"))["model"]
    # With half of the merges gone, many words are reached only through ignore_merges.
    merges = [tuple(merge.split(" ")) for merge in description["merges"][:25_000]]
    tokenizer = Tokenizer(models.BPE(description["vocab"], merges, ignore_merges=True))
    tokenizer.pre_tokenizer = byte_level(LLAMA3_SPLIT)
    tokenizer.decoder = decoders.ByteLevel()
    bos = "<|begin_of_text|>"
    tokenizer.add_special_tokens([bos, "<|end_of_text|>", "<|eot_id|>"])
    template = processors.TemplateProcessing(f"{bos} $A", special_tokens=[(bos, 50257)])
    tokenizer.post_processor = processors.Sequence([processors.ByteLevel(), template])
    save(
        tokenizer, tmp_path, tokenizer_class="PreTrainedTokenizerFast", bos_token=bos, eos_token="<|eot_id|>"
    )
    assert assert_agrees_with_auto(tmp_path, corpus)["ids"][0] == [50257]


def test_qwens_style_agrees_with_autotokenizer(trained, corpus, tmp_path):
    tokenizer = trained()
    tokenizer.normalizer = normalizers.NFC()
    tokenizer.pre_tokenizer = byte_level(QWEN_SPLIT)
    tokenizer.add_special_tokens(["<|endoftext|>", "<|im_start|>", "<|im_end|>"])
    tokenizer.add_tokens([AddedToken("<think>", normalized=False)])
    save(tokenizer, tmp_path, tokenizer_class="Qwen2Tokenizer", bos_token=None, eos_token="<|im_end|>")
    assert_agrees_with_auto(tmp_path, corpus)


def test_gemmas_style_agrees_with_autotokenizer(llama2_json, corpus, tmp_path):
    model = json.loads(llama2_json().to_str())["model"]
    names = {"<s>": "<bos>", "</s>": "<eos>"}
    vocab = {names.get(piece, piece): number for piece, number in model["vocab"].items()}
    vocab |= {"<pad>": len(vocab), "<mask>": len(vocab) + 1}
    merges = [tuple(merge) for merge in model["merges"]]
    GemmaTokenizer(
        vocab, merges, add_bos_token=True, extra_special_tokens=["<start_of_turn>"]
    ).save_pretrained(tmp_path)
    assert assert_agrees_with_auto(tmp_path, corpus)["ids"][0] == [1]


@pytest.mark.parametrize("split", [False, True])
@pytest.mark.parametrize("scheme", ["always", "first", "never"])
def test_metaspace_agrees_under_every_prepend_scheme(llama2_json, tmp_path, scheme, split):
    tokenizer = llama2_json()
    tokenizer.pre_tokenizer = pre.Metaspace(prepend_scheme=scheme, split=split)
    if split:
        tokenizer.decoder = decoders.Metaspace(prepend_scheme=scheme)
    assert_file_agrees(tokenizer, tmp_path)


@pytest.mark.parametrize(
    "pattern",
    [
        *[GPT2_SPLIT, LLAMA3_SPLIT, QWEN_SPLIT],
        # In a group, the same splits go through ICU and not through the scanners.
        *[f"(?:{split})" for split in [GPT2_SPLIT, LLAMA3_SPLIT]],
        r" ?[^(\s|[.,!?…。，、।۔،])]+",
        r"[\p{Lu}\p{Lt}\p{M}]*[\p{Ll}\p{Lo}]+|\d{2}|\P{L}",
        r"[!#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~ ][A-Za-z]+|[一-龥\u3040-\u30ff\x{1F600}]+|[\p{P}\p{S}]+",
        r"\s+$|^.|(?<=a).",
        r"\p{L}*",
    ],
)
def test_a_pattern_splits_as_in_the_reference(trained, tmp_path, pattern):
    tokenizer = trained()
    tokenizer.pre_tokenizer = byte_level(pattern)
    assert_file_agrees(tokenizer, tmp_path)


@pytest.mark.parametrize("invert", [False, True])
@pytest.mark.parametrize(
    "behavior", ["isolated", "removed", "merged_with_previous", "merged_with_next", "contiguous"]
)
def test_each_split_behavior_is_the_references(trained, tmp_path, behavior, invert):
    tokenizer = trained()
    tokenizer.pre_tokenizer = byte_level(r"[\se<]", behavior, invert)
    assert_file_agrees(tokenizer, tmp_path)


@pytest.mark.parametrize(
    "first_step",
    [pre.Split(Regex(GPT2_SPLIT), "isolated"), pre.Split(Regex(r"\p{L}+|\p{N}+"), "isolated"), pre.Digits()],
    ids=["scanner", "icu", "digits"],
)
def test_every_character_has_the_class_that_the_reference_gives_it(tmp_path, first_step):
    # Each word gets a mark before it, and all else fuses into one unknown token, so ids count the words.
    tokenizer = Tokenizer(models.BPE({"?": 0, "▁": 1}, [], unk_token="?", fuse_unk=True))
    tokenizer.pre_tokenizer = pre.Sequence([first_step, pre.Metaspace(split=False)])
    groups = [EVERY_CHARACTER[start : start + 64] for start in range(0, len(EVERY_CHARACTER), 64)]
    texts = ["1".join(group) if row % 2 else "a".join(group) for group in groups for row in range(2)]
    expected = [row.ids for row in tokenizer.encode_batch_fast(texts)]
    assert_rows_equal(texts, probe(save(tokenizer, tmp_path), texts=texts)["ids"], expected)


@pytest.mark.parametrize("form", ["NFC", "NFD", "NFKC", "NFKD"])
def test_each_unicode_form_normalizes_as_in_the_reference(trained, tmp_path, form):
    tokenizer = trained()
    tokenizer.normalizer = getattr(normalizers, form)()
    changing = [c for c in EVERY_CHARACTER if unicodedata.decomposition(c) or unicodedata.combining(c)]
    texts = ["\u0345".join(changing), unicodedata.normalize("NFD", " ".join(changing))]
    assert_file_agrees(tokenizer, tmp_path, texts)


@pytest.mark.parametrize("normalized", [False, True])
def test_added_tokens_follow_their_flags(llama2_json, tmp_path, normalized):
    tokenizer = in_older_form(llama2_json())
    flags = {
        "<left>": {"lstrip": True},
        "<right>": {"rstrip": True},
        "<both>": {"lstrip": True, "rstrip": True, "special": True},
        "word": {"single_word": True},
        "two words": {},
        "<|": {},
        "<|im_end|>": {"special": True},
        "\n\n": {},
    }
    tokenizer.add_tokens([AddedToken(text, normalized=normalized, **more) for text, more in flags.items()])
    assert_file_agrees(tokenizer, tmp_path)


@pytest.mark.parametrize("fuse", [False, True])
def test_unknown_characters_without_a_decoder(tmp_path, fuse):
    vocabulary = {piece: id for id, piece in enumerate(["?", "a", "t", "at", "<0xC3>", "<0xA9>"])}
    model = models.BPE(vocabulary, [("a", "t")], unk_token="?", fuse_unk=fuse, byte_fallback=True)
    assert_file_agrees(Tokenizer(model), tmp_path)


@pytest.mark.parametrize(
    "processor",
    [
        processors.RobertaProcessing(("b", 7), ("a", 5)),
        processors.TemplateProcessing("a a $A b", special_tokens=[("a", 5), ("b", 7)]),
    ],
)
def test_tokens_after_the_text(trained, tmp_path, processor):
    tokenizer = trained()
    tokenizer.post_processor = processor
    assert_file_agrees(tokenizer, tmp_path)


def test_special_tokens_in_a_users_text_stay_text(gpt2):
    expected = AutoTokenizer.from_pretrained(gpt2)(AWKWARD, split_special_tokens=True).input_ids
    assert_rows_equal(AWKWARD, probe(gpt2, texts=AWKWARD, literal=True)["ids"], expected)


@pytest.mark.parametrize(
    "config",
    [
        {"add_prefix_space": True},
        {"pad_token": "<left>", "eos_token": "<right>", "additional_special_tokens": ["<both>", "<think>"]},
        {"bos_token": None, "pad_token": {"__type": "AddedToken", "content": "<left>", "lstrip": True}},
        {"added_tokens_decoder": {"4000": {"content": "two words", "rstrip": True}}},
        {"split_special_tokens": True},
    ],
)
def test_settings_of_the_gpt2_class(trained, tmp_path, config):
    tokenizer = trained()
    tokenizer.pre_tokenizer = pre.ByteLevel(add_prefix_space=False)
    save(tokenizer, tmp_path, tokenizer_class="GPT2TokenizerFast", **config)
    assert assert_agrees_with_auto(tmp_path)["warnings"] == []


@pytest.mark.parametrize(
    ("model_type", "older", "config"),
    [
        ("llama", False, {"legacy": True}),
        ("llama", True, {"add_prefix_space": False}),
        ("mistral", False, {"legacy": True, "bos_token": "<s>", "eos_token": "</s>"}),
    ],
)
def test_settings_of_the_llama_class(llama2_json, tmp_path, model_type, older, config):
    tokenizer = in_older_form(llama2_json()) if older else llama2_json()
    save(tokenizer, tmp_path, tokenizer_class="LlamaTokenizer", **config)
    (tmp_path / "config.json").write_text(json.dumps({"model_type": model_type}))
    assert_agrees_with_auto(tmp_path)


def test_the_post_processor_outranks_add_bos_token_with_a_warning(trained, tmp_path):
    save(trained(), tmp_path, bos_token="<s>", add_bos_token=True)
    (warning,) = assert_agrees_with_auto(tmp_path)["warnings"]
    assert "add_bos_token" in warning


@pytest.mark.parametrize(
    "config", [{"legacy": True}, {"add_eos_token": True, "pad_token": "<left>"}, {"add_prefix_space": False}]
)
def test_a_folder_with_a_sentencepiece_model(llama2_model, tmp_path, config):
    shutil.copy(llama2_model, tmp_path)
    config = {"tokenizer_class": "LlamaTokenizer", "add_bos_token": True, **config}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    auto = AutoTokenizer.from_pretrained(tmp_path)
    # No text starts with a space or has two in a row, where AutoTokenizer departs from SentencePiece.
    texts = ["", "Hello, 世界 😀", "<s>one</s>two <unk>", "a<left>b", "<s>" + "long text " * 100]
    expected = auto(texts).input_ids
    reply = probe(tmp_path, texts=texts, ids=expected)
    assert reply["ids"] == expected
    assert reply["decoded"] == auto.batch_decode(expected, skip_special_tokens=True)
    assert [reply["pad"], reply["vocab_size"]] == [auto.pad_token_id, len(auto)]


@pytest.fixture(scope="module")
def unigram_model(data):
    model = io.BytesIO()
    lines = (data / "text/shakespeare.txt").read_text(encoding="utf-8").split("\n")[:1000]
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines), model_writer=model, vocab_size=300, num_threads=1, minloglevel=2
    )
    return model.getvalue()


def test_a_sentencepiece_model_with_its_own_normalization(unigram_model, tmp_path):
    (tmp_path / "tokenizer.model").write_bytes(unigram_model)
    reference = sentencepiece.SentencePieceProcessor(model_proto=unigram_model)
    expected = reference.encode(AWKWARD, add_bos=True)
    reply = probe(tmp_path, texts=AWKWARD, ids=expected)
    assert_rows_equal(AWKWARD, reply["ids"], expected)
    assert_rows_equal(AWKWARD, reply["decoded"], reference.decode(expected))


def test_a_normalization_table_that_points_outside_itself_is_refused(program, unigram_model, tmp_path):
    damaged = bytearray(unigram_model)
    start = damaged.index(b"nmt_nfkc") + 100
    damaged[start : start + 8] = b"\x7f" * 8
    (tmp_path / "tokenizer.model").write_bytes(damaged)
    assert "damaged" in program("tokenizer_probe").error(tmp_path, input="{}")
