"""grille.audit on functions and modules: planted faults, their correct twins, and bad input."""

import copy
import functools
import json

import numpy as np
import pytest
import torch
from planted import VOCAB, Net, Packed, Padded, audit, reproduced

import grille


def strict(i, j):
    return j < i


def cached(style=""):
    model = Net(style)
    return model, {"decode": model.decode}


STRICT = {"mask": "causal & ~diagonal"}
WINDOW = {"mask": "window(4)", "layers": 2}
PREFIX = {"mask": "causal | prefix(201)"}

# name: the check that must find it, the faulty model and its twin; each model may come with options
FAULTS = {
    "off by one": ("future", Net(sees=lambda i, j: j <= i + 1), Net()),
    "inverted": ("future", Net(sees=lambda i, j: j > i), Net()),
    "0/1 float mask": ("future", Net("0/1 float mask"), Net()),
    "fill of -10": ("future", Net("fill of -10"), Net("finite fill")),
    "mask after softmax": ("future", Net("mask after softmax"), Net("infinite fill")),
    "softmax over queries": ("future", Net("softmax over queries"), Net()),
    "mean over time": ("future", Net("mean over time"), Net("running mean")),
    "faint mean over time": ("future", Net("faint mean over time"), Net("running mean")),
    "centred convolution": ("future", Net("centred convolution"), Net("causal convolution")),
    "circular FFT": ("future", Net("circular FFT"), Net("padded FFT")),
    "shift by roll": ("future", Net("shift by roll"), Net("shift by pad")),
    "finite fill on an empty row": (
        "future",
        (Net("finite fill", strict), STRICT),
        (Net("", strict), STRICT),
    ),
    "one pair at 512": ("future", Net(sees=lambda i, j: (j <= i) | (i == 511) & (j == 512)), Net()),
    "second chunk not causal": ("future", Net(sees=lambda i, j: (j <= i) | (i >= 512)), Net()),
    "window too wide": (
        "future",
        (Net(sees=lambda i, j: (j <= i) & (j >= i - 4)), WINDOW),
        (Net(sees=lambda i, j: (j <= i) & (j > i - 4)), WINDOW),
    ),
    "prefix too long": (
        "future",
        (Net(sees=lambda i, j: (j <= i) | (j <= 201)), PREFIX),
        (Net(sees=lambda i, j: (j <= i) | (j < 201)), PREFIX),
    ),
    "one pair at 200": ("future", Net(sees=lambda i, j: (j <= i) | (i == 199) & (j == 200)), Net()),
    "leak at round lengths": ("future", Net("leak at round lengths"), Net()),
    "leak under autograd": ("future", Net("leak under autograd"), Net()),
    "documents of row 0": ("packing", Packed("documents of row 0"), Packed()),
    "padding replaces causal": ("future", Padded("padding replaces causal"), Padded()),
    "batch norm": ("batch", Net("batch norm"), (Net("batch norm"), {"modes": ["eval"]})),
    "shift across rows": ("batch", Net("shift across rows"), Net("shift by pad")),
    "positions along the batch": ("batch", Net("positions along the batch"), Net()),
    "mask tiled over heads": ("batch", Padded("mask tiled over heads"), Padded()),
    "top-left alignment": ("cache", cached("top-left alignment"), cached()),
    "positions restart in the cache": ("cache", cached("positions restart in the cache"), cached()),
    "no mask with a cache": ("cache", cached("no mask with a cache"), cached()),
    "cache of 256": ("cache", cached("cache of 256"), cached()),
    "padding mask ignored": ("padding", Padded("padding mask ignored"), Padded()),
    "positions count pads": ("padding", Padded("positions count pads"), Padded()),
    "count - 1 pooling": ("padding", Padded("count - 1 pooling"), Padded()),
    "last column pooling": ("padding", Padded("last column pooling"), Padded()),
    "mean with pads": ("padding", Padded("mean with pads"), Padded("mean of real tokens")),
    "documents ignored": ("packing", Packed("documents ignored"), Packed()),
    "positions run on": ("packing", Packed("positions run on"), Packed()),
    "boundary off by one": ("packing", Packed("boundary off by one"), Packed()),
    "infinite fill on an empty row": ("nan", Padded("infinite fill"), Padded("finite fill")),
    "NaN zeroed late": ("nan", Padded("NaN zeroed late"), Padded()),
}


def with_options(entry):
    return entry if isinstance(entry, tuple) else (entry, {})


@functools.cache
def report_on(name):
    model, options = with_options(FAULTS[name][1])
    return audit(model, **options)


@functools.cache
def plain_report(kind):
    return audit(kind())


@pytest.mark.filterwarnings("ignore:Anomaly Detection", "ignore:Error detected")
@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_is_found_and_its_twin_passes(name):
    check, faulty, twin = FAULTS[name]
    model, options = with_options(faulty)
    report = report_on(name)
    finding = next(finding for finding in report.findings if finding.check == check)
    if name == "NaN zeroed late":
        with pytest.raises(RuntimeError, match="nan values"):
            reproduced(finding, model=model)
    elif check == "nan":
        assert reproduced(finding, model=model).isnan().all()
    else:
        assert float(reproduced(finding, model=model, decode=model.decode)) == pytest.approx(
            finding.size, 1e-2
        )
    with pytest.raises(AssertionError, match=check):
        report.raise_if_failed()

    model, options = with_options(twin)
    report = audit(model, **options) if model.style or options else plain_report(type(model))
    report.raise_if_failed()
    assert any(probe.check == check for probe in report.probes)


@pytest.mark.parametrize(
    ("name", "cause", "layer"),
    [
        ("off by one", "off by one", "blocks.0 "),
        ("inverted", "inverted.", "blocks.0 "),
        ("centred convolution", "centred convolution", "blocks.0.convolution"),
        ("finite fill on an empty row", "finite fill", "blocks.0 "),
        ("one pair at 512", "chunk boundaries", "blocks.0 "),
        ("batch norm", "normalisation", "blocks.0.norm"),
        ("top-left alignment", "top-left", "blocks.0 "),
        ("positions count pads", "Positions count the pads", "position "),
        ("count - 1 pooling", "count - 1", None),
    ],
)
def test_a_finding_names_its_cause_and_layer(name, cause, layer):
    finding = report_on(name).findings[0]
    assert cause in finding.cause
    assert finding.layer is None if layer is None else finding.layer.startswith(layer)
    if name == "one pair at 512":
        assert (finding.output.position, finding.token.position) == (511, 512)
        assert len(finding.reproduce) < 1000


def test_a_correct_model_gives_exactly_zero_and_the_map_is_the_mask():
    report = audit(Net(sees=lambda i, j: (j <= i) & (j > i - 4)), **WINDOW)
    assert {probe.difference for probe in report.probes if "changed" in probe.what} == {0}
    (measured,) = report.maps
    i, j = np.indices((19, 19))
    assert (measured.declared == (j <= i) & (j > i - 4)).all()
    assert (measured.allowed == (j <= i) & (j > i - 7)).all()
    assert ((measured.sizes > 0) == measured.allowed).all()
    assert {entry.check for entry in report.skipped} >= {"padding", "packing", "cache"}


def test_the_model_and_the_generators_are_left_as_they_were():
    model = Net("batch norm")
    model.blocks[0].eval()
    before = copy.deepcopy(model.state_dict())
    for subject in (model, lambda ids: model(ids)):
        generators = torch.get_rng_state(), np.random.get_state()[1].copy()
        assert not audit(subject)
        assert [block.training for block in model.blocks] == [False, True]
        assert all(torch.equal(value, before[name]) for name, value in model.state_dict().items())
        assert all(weight.grad is None for weight in model.parameters())
        assert torch.equal(generators[0], torch.get_rng_state())
        assert (generators[1] == np.random.get_state()[1]).all()
    assert not torch.nn.modules.module._global_forward_hooks


def test_numpy_functions_and_stablemask():
    table = np.random.default_rng(0).standard_normal((VOCAB, 8), np.float32)

    def attend(mask):
        def model(ids, attention_mask=None):
            x = table[ids][:, None]
            seen = mask if attention_mask is None else mask & grille.masks.padding(attention_mask)
            return grille.attention(x, x, x, seen, stablemask=grille.StableMask(64))[:, 0]

        return model

    audit(attend(grille.masks.causal())).raise_if_failed()
    audit(attend(grille.masks.window(5)), mask="window(5)", layers=1).raise_if_failed()
    leaky = lambda ids: table[ids] + table[ids].mean(1, keepdims=True)  # noqa: E731
    finding = audit(leaky).findings[0]
    assert reproduced(finding, model=leaky) == pytest.approx(finding.size)


def test_a_noisy_model_is_judged_against_its_noise():
    noise = np.random.default_rng(0)

    def noisy(model, size):
        return lambda ids: model.eval()(ids) + torch.tensor(noise.uniform(0, size, (*ids.shape, VOCAB)))

    report = audit(noisy(Net(), 1e-3))
    assert report.ok
    assert 5e-4 < report.probes[0].noise <= 1e-3
    assert not audit(noisy(Net("mean over time"), 1e-3)).ok
    with pytest.raises(grille.Error, match="count as noise"):
        audit(noisy(Net(), 10))
    with pytest.raises(grille.Error, match="no output moves"):
        audit(lambda ids: torch.zeros(*ids.shape, 3))
    assert audit(Net("faint mean over time"), tolerance=0.05).ok


def test_the_longest_length_is_found_and_reported():
    def short(ids, model=Net().eval()):  # noqa: B008
        assert ids.shape[1] <= 64, "too long"
        return model(ids)

    report = audit(short)
    assert max(max(probe.lengths) for probe in report.probes) == 64
    assert any("past 64" in entry.reason and "too long" in entry.reason for entry in report.skipped)


def test_pads_known_by_their_token_and_masks_with_data():
    model = Padded().eval()
    assert audit(lambda ids: model(ids, (ids != 7).long()), pad_token=7, checks=["padding"]).ok
    assert not audit(lambda ids: model(ids), pad_token=7, checks=["padding"]).ok
    packed = Packed().eval()
    documents = torch.tensor([[0] * 5 + [1] * 7])
    options = {"mask": "documents([5, 7], causal)"}
    assert audit(lambda ids: packed(ids, documents), **options).ok
    assert not audit(lambda ids: packed(ids), **options).ok


def test_every_output_is_probed_and_an_untested_window_is_named():
    model = Net().eval()
    assert not audit(lambda ids: {"logits": model(ids), "value": model(ids).flip(1)[..., 0]}).ok
    assert audit(lambda ids: (model(ids), 2 * model(ids)), decode=model.decode).ok
    assert any("number of layers" in entry.reason for entry in audit(model, mask="window(8)").skipped)
    assert audit(Padded("count - 1 pooling"), pad_side="right").ok


def test_the_report_is_saved_in_three_forms(tmp_path):
    report = audit(Net("mean over time"))
    for name in ("a.json", "a.html", "a.txt"):
        report.save(tmp_path / name)
    assert (
        json.loads((tmp_path / "a.json").read_text())["findings"][0]["message"] == report.findings[0].message
    )
    page = (tmp_path / "a.html").read_text()
    assert page.count("<svg") >= 2
    assert "http" not in page
    assert (tmp_path / "a.txt").read_text() == str(report)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (Net(), {"vocab_size": None}, "vocab_size"),
        (Net(), {"vocab_size": 5000}, "IndexError"),
        (Net(), {"checks": ["cache"]}, "no decode"),
        (Net(), {"checks": []}, "empty"),
        (Net(), {"modes": ["trainig"]}, "Did you mean 'training'"),
        (Net(), {"calls": ["mask"]}, "no call 'mask'"),
        (Net(), {"lengths": [1]}, "from 2"),
        (Net(), {"lengths": [19, 2000]}, "2000"),
        (Net(), {"mask": "padding([[1, 1], [1, 0]])"}, "batch rows"),
        (Net(), {"pad_token": 50}, "outside the vocabulary"),
        (lambda ids: ids.T.float(), {}, r"must give \[batch, length"),
        (lambda ids: None, {}, "NoneType"),
        (Net(), {"decode": lambda ids, cache: 1 / 0}, "cache check. ZeroDivisionError"),
        (lambda ids: torch.ones(len(ids), 1, 5) * ids[:, -1:, None], {}, "last position only"),
    ],
)
def test_bad_input_is_named(model, options, message):
    with pytest.raises(grille.Error, match=message):
        grille.audit(model, **{"vocab_size": VOCAB, **options})


def test_a_vocabulary_larger_than_a_modules_own_is_refused():
    with pytest.raises(grille.Error, match="vocab_size is 1000"):
        grille.audit(torch.nn.Embedding(999, 4), vocab_size=1000)
