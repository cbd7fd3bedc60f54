"""Tiny random encoders of each family, saved with BERT's kind of tokenizer."""

import string

import torch
import transformers
from runs import WORDS

PIECES = ["[UNK]", "[PAD]", "[CLS]", "[SEP]", "[MASK]", ".", ",", ":", *WORDS[:-1], "query", "##fe", "ca"]
PIECES += [prefix + letter for letter in string.ascii_lowercase[1:] for prefix in ("", "##")] + ["##a"]
USUAL = dict(hidden_size=32, num_hidden_layers=3, num_attention_heads=4, intermediate_size=48)
SHORT = dict(max_position_embeddings=202)
DECODER = USUAL | SHORT | dict(num_key_value_heads=2, head_dim=8)
SIZES = {
    "bert": USUAL | SHORT,
    "roberta": USUAL | SHORT,
    "xlm-roberta": USUAL | SHORT,
    "mpnet": USUAL | SHORT,
    "distilbert": SHORT | dict(dim=32, n_layers=3, n_heads=4, hidden_dim=48),
    "modernbert": USUAL | SHORT | dict(local_attention=6, cls_token_id=2, sep_token_id=3),
    "xlnet": dict(d_model=32, n_layer=2, n_head=4, d_inner=48),
    "qwen3": DECODER,
    "gemma3_text": DECODER
    | dict(sliding_window=6, layer_types=["sliding_attention", "full_attention", "sliding_attention"]),
}
ENCODERS = list(SIZES)[:6]


def save_encoder(folder, family="bert", head="", **options):
    """`head` is what follows AutoModel in the name of its class. Returns the model and its tokenizer."""
    ids = dict(vocab_size=len(PIECES), pad_token_id=1, bos_token_id=2, eos_token_id=3)
    config = transformers.AutoConfig.for_model(family, **SIZES[family] | ids | options)
    torch.manual_seed(0)
    model = getattr(transformers, "AutoModel" + head).from_config(config).eval()
    with torch.no_grad():
        for weight in model.parameters():
            weight.normal_(0, 0.2) if weight.ndim > 1 else weight.add_(0.1 * torch.randn_like(weight))
    names = ["input_ids", "attention_mask"] + ["token_type_ids"] * (
        family == "bert" or "roberta" in family or family == "xlnet"
    )
    tokenizer = transformers.BertTokenizer(
        vocab={piece: index for index, piece in enumerate(PIECES)},
        model_max_length=200,
        model_input_names=names,
    )
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model, tokenizer


@torch.no_grad()
def logits_of(model, tokenizer, *texts, **options):
    return model(**tokenizer(*texts, truncation=True, return_tensors="pt", **options)).logits[0]
