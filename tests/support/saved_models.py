"""Small models saved with a tokenizer, as transformers' users save them."""

import json

import tokenizers
import torch
import transformers
from runs import sentences
from tiny_models import random_model

BOS, EOS = 1, 2


def small_tokenizer(template="<s> $A", **options):
    """It has as many tokens as a `random_model`."""
    raw = tokenizers.Tokenizer(tokenizers.models.BPE(unk_token="<unk>"))
    raw.pre_tokenizer, raw.decoder = tokenizers.pre_tokenizers.Metaspace(), tokenizers.decoders.Metaspace()
    special = ["<unk>", "<s>", "</s>"]
    trainer = tokenizers.trainers.BpeTrainer(special_tokens=special, show_progress=False)
    raw.train_from_iterator(sentences(50), trainer)
    raw.add_tokens([f"[{index}]" for index in range(raw.get_vocab_size(), 131)])
    raw.post_processor = tokenizers.processors.TemplateProcessing(
        template, special_tokens=[("<s>", BOS), ("</s>", EOS)]
    )
    names = {"bos_token": "<s>", "eos_token": "</s>", "pad_token": "</s>"} | options
    return transformers.PreTrainedTokenizerFast(tokenizer_object=raw, **names)


def word_tokenizer(words, **options):
    """A token for each of `words`, which start with <pad>, <s> and </s>."""
    raw = tokenizers.Tokenizer(
        tokenizers.models.WordLevel({word: n for n, word in enumerate(words)}, "<pad>")
    )
    raw.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    names = {"pad_token": "<pad>", "bos_token": "<s>", "eos_token": "</s>"} | options
    return transformers.PreTrainedTokenizerFast(tokenizer_object=raw, **names)


def edit_json(path, *removed, **changes):
    kept = {key: value for key, value in json.loads(path.read_text()).items() if key not in removed}
    path.write_text(json.dumps(kept | changes))


def save_model(folder, family="llama", template="<s> $A", **options):
    random_model(family, **options).save_pretrained(folder)
    small_tokenizer(template).save_pretrained(folder)
    return folder


@torch.no_grad()
def label_scores(model, folder, texts):
    """Each text alone, since a model without a pad token takes no batch."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    rows = [model.eval()(torch.tensor([tokenizer(text).input_ids])).logits for text in texts]
    return torch.cat(rows).log_softmax(-1).numpy()
