"""grille.audit and `grille audit` on transformers' models and on grille's own."""

import json
import os
import sys

import pytest
import torch
import transformers
from conftest import ROOT, Program
from planted import reproduced
from saved_models import save_model
from versions import mended_later

import grille
import grille.transformers

SIZES = {"vocab_size": 99, "hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
DECODER = {**SIZES, "intermediate_size": 48, "num_key_value_heads": 2}


def tiny(family, kind=transformers.AutoModelForCausalLM, dtype=torch.float32, **options):
    sizes = {"gpt2": SIZES, "roformer": {**SIZES, "embedding_size": 32, "intermediate_size": 48}}.get(
        family, DECODER
    )
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **sizes, bos_token_id=1, eos_token_id=2, **options)
    return kind.from_config(config).to(dtype).eval()


def found(report):
    return {(finding.check, call) for finding in report.findings for call in finding.calls or [None]}


@mended_later
def test_roformer_sees_the_future():
    model = tiny("roformer", is_decoder=True)
    finding = grille.audit(model).findings[0]
    assert finding.check == "future"
    assert "layer.0.attention.self" in finding.layer
    assert float(reproduced(finding, model=model)) == pytest.approx(finding.size, 1e-2)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_gpt2_shifts_its_positions_under_left_padding(dtype):
    model = tiny("gpt2", dtype=dtype)
    report = grille.audit(model)
    assert {finding.check for finding in report.findings} == {"padding", "packing"}
    (finding,) = [finding for finding in report.findings if finding.check == "padding"]
    assert (finding.call, finding.safe_calls) == ("mask", ["mask+positions"])
    assert "on the left" in finding.message
    assert "safe with attention_mask and position_ids" in finding.message
    assert "wpe" in finding.layer
    assert {probe.mode for probe in report.probes} >= {"sdpa", "eager", "sdpa+training", "eager+training"}
    assert (model.training, model.config._attn_implementation) == (False, "sdpa")
    assert float(reproduced(finding, model=model)) == pytest.approx(finding.size, 1e-2)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_llama_crosses_documents_under_an_all_ones_mask(dtype):
    model = tiny("llama", dtype=dtype)
    report = grille.audit(model)
    # In bf16 the static cache's single steps are within rounding, so generate() is not spared.
    assert found(report) - ({("generate", "static")} if dtype == torch.bfloat16 else set()) == {
        ("packing", "positions+ones"),
        ("packing", "positions+cache"),
        ("cache", "static"),
    }
    assert report.findings[1].modes == ["flex_attention"]
    assert report.findings[0].safe_calls == ["positions", "positions+4d"]
    assert "flex_attention" in {probe.mode for probe in report.probes}
    assert {probe.check for probe in report.probes} == {
        "future",
        "padding",
        "packing",
        "cache",
        "batch",
        "nan",
        "generate",
    }
    assert max(max(probe.lengths) for probe in report.probes) > 512
    assert float(reproduced(report.findings[0], model=model)) == pytest.approx(report.findings[0].size, 1e-2)


SAFE = {"calls": ["mask+positions", "positions"], "modes": ["sdpa", "eager+training"]}


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_experts_and_windows_raise_no_false_alarm(dtype):
    report = grille.audit(tiny("mixtral", dtype=dtype, num_local_experts=4), **SAFE)
    report.raise_if_failed()
    windowed = tiny("mistral", dtype=dtype, sliding_window=5)
    grille.audit(windowed, mask="window(5)", **SAFE).raise_if_failed()
    assert not grille.audit(windowed, mask="window(4)", checks=["future"], modes=["sdpa"]).ok


@pytest.mark.parametrize(
    ("mask", "stablemask"), [("causal | prefix(6)", None), ("window(7)", grille.StableMask(64))]
)
def test_a_mask_put_on_a_model_is_its_declared_one(mask, stablemask):
    model = tiny("llama")
    grille.transformers.use_mask(model, mask, stablemask=stablemask)
    grille.audit(model).raise_if_failed()


def test_encoders_classifiers_and_decoders_of_pairs():
    bert = tiny("bert", transformers.AutoModelForSequenceClassification, pad_token_id=0)
    report = grille.audit(bert, mask="full", checks=["padding"], calls=["mask+positions"], modes=["sdpa"])
    (finding,) = report.findings  # it pools column 0
    assert finding.output.position is None
    assert "left" in finding.message
    config = transformers.T5Config(vocab_size=99, d_model=32, d_kv=8, d_ff=48, num_layers=2, num_heads=4)
    report = grille.audit(transformers.T5ForConditionalGeneration(config), lengths=[19], modes=["eager"])
    report.raise_if_failed()
    assert {"future", "cache", "padding"} <= {probe.check for probe in report.probes}


def test_a_model_that_rescales_its_own_weights_is_left_as_it_was():
    config = transformers.RwkvConfig(vocab_size=99, hidden_size=16, num_hidden_layers=3, rescale_every=1)
    model = transformers.RwkvForCausalLM(config).eval()
    ids = torch.arange(3, 12)[None]
    before = model(ids).logits
    grille.audit(model, lengths=[9], checks=["future"])
    assert torch.equal(model(ids).logits, before)


def test_the_command_audits_both_kinds_of_model(tmp_path):
    command = Program("grille")
    tiny("llama").save_pretrained(tmp_path / "model")
    assert command.json("audit", "--model", tmp_path / "model", "--mask", "causal | prefix(4)")["ok"]
    result = command.run(
        "audit", "--model", tmp_path / "model", "--mask", "full", "--declare", "causal", "--json"
    )
    assert (result.returncode, json.loads(result.stdout)["findings"][0]["check"]) == (1, "future")
    assert "either" in command.error("audit")
    assert "--dtype" in command.error("audit", "--model", tmp_path / "model", "--dtype", "float16")

    arguments = [
        "audit",
        "--transformers",
        tmp_path / "model",
        "--modes",
        "sdpa",
        "--out",
        tmp_path / "a.html",
    ]
    assert "pip install" in command.error(*arguments, env={"PATH": "/nowhere"})
    helper = tmp_path / "grille-audit-transformers"  # as pip writes it
    helper.write_text(
        f"#!{sys.executable}\nfrom grille._audit.command import main\nraise SystemExit(main())\n"
    )
    helper.chmod(0o755)
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "PYTHONPATH": str(ROOT / "python")}
    result = command.run(*arguments, "--json", env=env)
    assert (result.returncode, json.loads(result.stdout)["findings"][0]["check"]) == (1, "packing")
    assert "all-ones" in (tmp_path / "a.html").read_text()
    assert command.run(*arguments, "--lengths", 19, "--fail-on", "error", "--strict", env=env).returncode == 0


def test_a_model_of_grille(tmp_path):
    model = grille.Model(save_model(tmp_path))
    grille.audit(model, mask="window(9)").raise_if_failed()
    with pytest.raises(grille.Error, match="vocab_size does not apply"):
        grille.audit(model, vocab_size=5)


@pytest.mark.parametrize(
    ("family", "kind"),
    [("llama", "CausalLM"), ("gpt2", "CausalLM"), ("bert", "MaskedLM"), ("bert", "SequenceClassification")],
)
def test_the_usual_models_have_hazards_and_no_error(family, kind):
    model = tiny(family, kind=getattr(transformers, "AutoModelFor" + kind))
    report = grille.audit(model, lengths=[19])
    assert {finding.severity for finding in report.findings} == {"hazard"}
    assert len({(finding.check, finding.cause) for finding in report.findings}) == len(report.findings)
    report.raise_if_failed("error", strict=True)
    with pytest.raises(AssertionError, match="hazard"):
        report.raise_if_failed()


@mended_later
def test_errors_come_first_and_a_call_that_the_user_names_is_one():
    findings = grille.audit(tiny("roformer", is_decoder=True), lengths=[19]).findings
    assert (findings[0].check, findings[0].severity) == ("future", "error")
    assert [own.severity for own in findings] == sorted(own.severity for own in findings)
    (finding,) = grille.audit(tiny("llama"), calls=["positions+ones"], lengths=[19]).findings
    assert finding.severity == "error"


def test_what_could_not_be_probed_is_in_the_verdict_and_fails_a_strict_audit():
    table = torch.randn(20, 4)

    def decode(ids, cache):
        raise RuntimeError("no cache today")

    llama = tiny("llama")
    llama.register_forward_pre_hook(
        lambda _, __, keywords: (
            None if keywords.get("cache", keywords.get("past_key_values")) is None else decode(0, 0)
        ),
        with_kwargs=True,
    )
    for report, checks in [
        (grille.audit(lambda ids, position_ids=None: table[ids].cumsum(1), vocab_size=20), ["packing"]),
        (grille.audit(llama, calls=["positions"], lengths=[19]), ["cache", "generate"]),
    ]:
        assert report.ok
        assert report.unprobed == checks
        assert f"Could not be probed: {'; '.join(checks)}." in str(report).splitlines()[0]
        report.raise_if_failed()
        with pytest.raises(AssertionError, match="Not probed"):
            report.raise_if_failed(strict=True)
