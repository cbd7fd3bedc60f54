"""A mask for one call, and a list of masks that repeats over the layers."""

import copy

import pytest
import torch
import transformers
from definition import assert_agree
from model_pairs import IDS, RIGHT, as_4d, logits_and_gradients, pair
from sharing import ROWS
from tiny_models import random_model
from versions import IS_PINNED

import grille
from grille import Mask, masks
from grille.transformers import share_prefixes, use_mask

STREAMING = Mask("causal & (window(4) | prefix(2))")


@pytest.mark.parametrize("family", ["llama", "gpt2", "gemma2", "bert"])
def test_a_mask_holds_for_one_call(family):
    eager, ours = pair(family)
    expected = logits_and_gradients(eager, attention_mask=as_4d(STREAMING))
    assert_agree(logits_and_gradients(ours, attention_mask=STREAMING), expected, 2e-5)
    assert_agree([ours(IDS).logits], [eager(IDS).logits], 2e-5)


def test_it_takes_the_place_of_use_mask_and_passes_through_sharing():
    eager, ours = pair("llama")
    use_mask(share_prefixes(ours), "window(2)")
    ids = IDS[[0, 0]]
    expected = eager.model(ids, as_4d(STREAMING))[0]
    assert_agree([ours.model(ids, STREAMING)[0]], [expected], 2e-5)
    embedded = ours.model.embed_tokens(ids)
    assert_agree([ours.model(inputs_embeds=embedded, attention_mask=STREAMING)[0]], [expected], 2e-5)


def test_a_packed_trie_gives_each_sequence_its_own_logits():
    eager, _ = pair("llama")
    ours, packed = random_model("llama", attn_implementation="grille"), grille.pack(ROWS)
    ids, positions = torch.from_numpy(packed.ids)[None], torch.from_numpy(packed.positions)[None]
    logits = ours(ids, position_ids=positions, attention_mask=packed.mask).logits[0]
    expected = [eager(torch.tensor([ROWS[number]])).logits[0] for number in packed.sequences]
    assert_agree([logits[index] for index in packed.index], expected, 2e-5)


def test_it_joins_padding_a_cache_checkpointing_and_compiling():
    eager, ours = pair("llama")
    mask, real = STREAMING & masks.padding(RIGHT), RIGHT.bool()
    expected = eager(IDS, attention_mask=as_4d(STREAMING)).logits
    assert_agree([ours(IDS, attention_mask=mask).logits[real]], [expected[real]], 2e-5)
    cache = ours(IDS[:, :30], attention_mask=STREAMING, use_cache=True).past_key_values
    rest = ours(
        IDS[:, 30:], attention_mask=STREAMING, **{"past_key_values" if IS_PINNED else "cache": cache}
    ).logits
    compiled = torch.compile(copy.deepcopy(ours), backend="eager")(IDS, attention_mask=STREAMING).logits
    assert_agree([rest, compiled], [expected[:, 30:], expected], 2e-5)
    ours.train().gradient_checkpointing_enable()
    expected = logits_and_gradients(eager, attention_mask=as_4d(STREAMING))
    assert_agree(logits_and_gradients(ours, attention_mask=STREAMING), expected, 2e-5)


def test_a_list_repeats_over_the_layers():
    kinds = ["sliding_attention", "full_attention", "sliding_attention"]
    eager = random_model("qwen2", use_sliding_window=True, sliding_window=5, layer_types=kinds)
    ours, expected = random_model("qwen2", attn_implementation="grille"), logits_and_gradients(eager)
    assert_agree(logits_and_gradients(ours, attention_mask=[masks.window(5), "causal"]), expected, 2e-5)
    use_mask(ours, ["window(5)", masks.causal()])
    assert_agree(logits_and_gradients(ours), expected, 2e-5)
    options = {"max_new_tokens": 4, "min_new_tokens": 4, "pad_token_id": 0}
    assert torch.equal(ours.generate(IDS, **options), eager.generate(IDS, **options))


def test_a_list_of_rows_is_still_one_array():
    eager, ours = pair("llama")
    use_mask(ours, list(STREAMING.to_dense(45)))
    assert_agree([ours(IDS).logits], [eager(IDS, attention_mask=as_4d(STREAMING)).logits], 2e-5)


def test_what_cannot_be_honoured_is_refused():
    _, ours = pair("llama")
    with pytest.raises(grille.Error, match="4 masks for 3 layers"):
        use_mask(ours, ["causal"] * 4)
    with pytest.raises(grille.Error, match="list of masks is empty"):
        use_mask(ours, [])
    ours.set_attn_implementation("sdpa")
    with pytest.raises(grille.Error, match='back end "sdpa"'):
        ours(IDS, attention_mask=STREAMING)
    with pytest.raises(grille.Error, match="several kinds of attention"):
        pair("t5")[1](IDS, attention_mask=STREAMING, decoder_input_ids=IDS)
    with pytest.warns(UserWarning, match="never calls"):
        bloom = random_model("bloom", attn_implementation="grille")
    with pytest.raises(grille.Error, match="never handed it to the back end"):
        bloom(IDS, attention_mask=STREAMING)
    config = transformers.AlbertConfig(
        vocab_size=131, hidden_size=16, num_attention_heads=2, intermediate_size=8
    )
    albert = transformers.AlbertModel(config)
    use_mask(albert, ["causal", "full"])
    with pytest.raises(grille.Error, match="no layer_idx"):
        albert(IDS)
