"""A sample of `make zoo`, and the faults that only a transformers model can have."""

import pytest
import torch
import zoo
from audit_sweep import confirm, findings_of
from planted import reproduced
from versions import IS_PINNED

import grille

# The errors that the manual's page gives for the pinned transformers.
SAMPLE = {
    "llama": set(),
    "roberta": {"generate"},
    "gpt_neo": {"cache"},
    "mamba": {"cache"},
    "rwkv": {"padding"},
    "roformer": {"future"},
    "deepseek_v32": set(),  # its top-k ties
    "masked/fnet": {"padding"},
    "masked/convbert": {"padding"},
    "masked/bert": set(),
    "seq2seq/t5": set(),
}
if not IS_PINNED:
    SAMPLE["roformer"] = {"padding"}


@pytest.mark.parametrize("name", SAMPLE)
def test_each_error_is_confirmed_by_lines_without_grille(name):
    report = grille.audit(zoo.build(name), lengths=[19], modes=["eager"])
    errors = [each for each in findings_of(report, zoo.source(name, "eager")) if each["severity"] == "error"]
    assert {error["check"] for error in errors} == SAMPLE[name]
    assert not report.unprobed
    for error in errors:
        assert "grille" not in error["reproduce"]
        assert confirm(error)["confirmed"]
    if name in ("rwkv", "masked/fnet"):
        assert "ignores it" in errors[0]["message"]


def only_finding(model, **options):
    (finding,) = grille.audit(model, modes=["eager"], lengths=[19], **options).findings
    assert finding.severity == "error"
    assert float(reproduced(finding, model=model)) == pytest.approx(finding.size, 1e-2)
    return finding


def changing_keywords(module, change):
    module.register_forward_pre_hook(
        lambda _, given, keywords: (given, keywords | change(keywords)), with_kwargs=True
    )


def test_a_static_cache_is_probed_in_generate_too():
    assert only_finding(zoo.build("gpt_neo"), checks=["generate"]).call == "static"


def test_a_recurrent_state_that_is_lost():
    model = zoo.build("rwkv")
    assert grille.audit(model, checks=["cache", "generate"], lengths=[19], pad_side="right").ok
    changing_keywords(model, lambda _: {"state": None})
    assert "state=cache" in only_finding(model, checks=["cache"]).reproduce


def test_a_dropped_mask_is_one_error_and_no_call_is_safe():
    model = zoo.build("llama")
    changing_keywords(model.model, lambda _: {"attention_mask": None})
    assert only_finding(model, checks=["padding", "cache", "generate"]).safe_calls == []


def test_a_window_shorter_than_its_config_says():
    model = zoo.build("mistral")
    assert grille.audit(model, checks=["missing"], lengths=[19], modes=["eager"]).ok
    hides = torch.full((19, 19), -1e9).tril(-5) + torch.full((19, 19), -1e9).triu(1)

    def narrower(keywords):
        length = keywords["hidden_states"].shape[1]
        return {"attention_mask": hides[None, None, :length, :length]} if length <= 19 else {}

    for layer in model.model.layers:
        changing_keywords(layer.self_attn, narrower)
    assert only_finding(model, checks=["missing"]).check == "missing"


@pytest.mark.parametrize(
    ("half", "keyword"), [("encoder", "attention_mask"), ("decoder", "encoder_attention_mask")]
)
def test_the_pads_of_an_encoder_are_read(half, keyword):
    model = zoo.build("seq2seq/t5")
    changing_keywords(getattr(model, half), lambda _: {keyword: None})
    finding = only_finding(model, checks=["padding"])
    assert finding.part == "the encoder's input"
    assert ("cross-attention" in finding.cause) == (half == "decoder")
    assert (finding.output.position is None) == (half == "decoder")


@pytest.mark.parametrize(
    ("types", "check"),
    [(None, None), (torch.zeros_like, "missing"), (lambda types: (types.cumsum(1) > 0).long(), "future")],
)
def test_the_image_blocks_of_gemma(types, check):
    model = zoo.build("gemma3")
    options = {"checks": ["future", "missing"], "calls": ["mask"], "modes": ["eager"], "lengths": [19]}
    if types:
        key = "token_type_ids"
        changing_keywords(
            model.model, lambda given: {} if given.get(key) is None else {key: types(given[key])}
        )
    report = grille.audit(model, **options)
    assert {(finding.check, finding.part) for finding in report.findings} >= (
        {(check, "image tokens")} if check else set()
    )
    assert report.ok == (check is None)
    assert {probe.what.split(":")[0] for probe in report.probes} >= {"image tokens", "images"}


def test_images_that_reach_the_wrong_row():
    model = zoo.build("image/llava")
    changing_keywords(
        model.model,
        lambda given: (
            {} if given.get("pixel_values") is None else {"pixel_values": given["pixel_values"].roll(2, 0)}
        ),
    )
    assert only_finding(model, checks=["batch"]).part == "images"
