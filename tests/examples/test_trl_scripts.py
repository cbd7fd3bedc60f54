"""examples/dpo.py and examples/grpo.py train, save, and say what they saved."""

import re
import runpy

import pytest
import torch
import transformers
from conftest import ROOT
from tiny_models import load, random_model


@pytest.mark.parametrize("script", ["dpo.py", "grpo.py"])
def test_it_trains_with_shared_prefixes(script, gpt2, tmp_path, monkeypatch, capsys):
    tokenizer = transformers.AutoTokenizer.from_pretrained(gpt2, pad_token="<|endoftext|>")
    tokenizer.chat_template = (
        "{% for m in messages %}{{ m.role }}\n{{ m.content }}{{ eos_token }}{% endfor %}"
        "{% if add_generation_prompt %}assistant\n{% endif %}"
    )
    tokenizer.save_pretrained(tmp_path / "base")
    model = random_model("llama", vocab_size=len(tokenizer), num_hidden_layers=1)
    model.save_pretrained(tmp_path / "base")
    flags = ["--model", tmp_path / "base", "--steps", 2, "--out", tmp_path / "out"]
    monkeypatch.setattr("sys.argv", [script, *map(str, flags)])
    runpy.run_path(str(ROOT / "examples" / script), run_name="__main__")
    assert float(re.search(r"([\d.]+) times fewer", capsys.readouterr().out)[1]) > 2
    assert not torch.equal(load(tmp_path / "out").lm_head.weight, model.lm_head.weight)
