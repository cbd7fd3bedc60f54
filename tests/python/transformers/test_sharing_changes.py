"""Layers of the user's own, and calls in which sharing or `paths` would change a result in silence."""

import warnings

import pytest
import torch
from sharing import ROWS, assert_shares, padded, twins
from tiny_models import random_model
from transformers.integrations.neftune import activate_neftune

import grille
from grille.transformers import savings, share_prefixes


class Shift(torch.nn.Module):
    def __init__(self, inner, gate):
        super().__init__()
        self.inner, self.gate = inner, torch.nn.Parameter(torch.tensor(gate))

    def forward(self, x):
        return self.inner(x + self.gate * torch.nn.functional.pad(x, (0, 0, 1, -1)))


def llama():
    return random_model("llama", attn_implementation="sdpa")


def test_a_gate_that_is_still_closed_hides_no_leak():
    model = llama()
    layer = model.model.layers[0].mlp = Shift(model.model.layers[0].mlp, 0.0)
    with pytest.raises(grille.Error, match=r"tokens mix outside attention, in layers\.0\.mlp"):
        share_prefixes(model)
    assert layer.gate == 0


def test_a_layer_that_is_added_later_is_tested():
    model = share_prefixes(llama())
    model.model.layers[0].mlp = Shift(model.model.layers[0].mlp, 0.5)
    with pytest.raises(grille.Error, match="tokens mix outside attention"):
        model(**padded())


def test_a_head_that_mixes_tokens_gets_the_padded_batch():
    model = llama()
    model.lm_head = Shift(model.lm_head, 0.5)
    assert_shares(twins(model), padded())


def test_neftune_passes_through():
    model = share_prefixes(llama()).train()
    activate_neftune(model, 5)
    model(**padded())
    assert savings(model).passed == {"NEFTune": 1}


def test_a_decoding_loop_without_a_cache_is_warned():
    model, ids = share_prefixes(llama()), torch.tensor(ROWS[:1])
    with pytest.warns(UserWarning, match="use_cache=True"):
        model(ids[:, :1], past_key_values=model(ids).past_key_values)


def test_a_wrapper_of_two_models_is_refused():
    with pytest.raises(grille.Error, match="several transformers models"):
        share_prefixes(torch.nn.ModuleList([llama(), llama()]))


def test_paths_on_a_model_name_a_lost_window_and_missing_positions():
    model = random_model("mistral", attn_implementation="grille", sliding_window=5)
    packed = grille.pack(ROWS)
    ids, positions = torch.tensor(packed.ids)[None], torch.tensor(packed.positions)[None]
    windowed = grille.masks.paths(packed.parents, "window(5)")
    with pytest.warns(UserWarning, match="own window hides"):
        model(ids, attention_mask=packed.mask, position_ids=positions)
    with pytest.warns(UserWarning, match="Pass position_ids"):
        model(ids, attention_mask=windowed)
    with warnings.catch_warnings(action="error"):
        logits = model(ids, attention_mask=windowed, position_ids=positions).logits[0]
    for row, slots in zip(ROWS, packed.index, strict=True):
        torch.testing.assert_close(logits[slots], model(torch.tensor([row])).logits[0], rtol=0, atol=1e-4)
