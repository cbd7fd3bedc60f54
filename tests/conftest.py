"""Fixtures for the tests that compare the built programs with PyTorch and transformers."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
BIN = Path(os.environ.get("GRILLE_BIN", ROOT / "build/release/bin"))
SHARED = Path(os.environ.get("GRILLE_SHARED", ROOT.parent / "shared"))


def missing(reason, optional=False):
    if "GRILLE_NO_SKIP" in os.environ and not optional:
        pytest.fail(reason)
    pytest.skip(reason)


class Program:
    def __init__(self, name):
        self.path = BIN / name

    def run(self, *arguments, env=None, **options):
        options = options if "input" in options else {"stdin": subprocess.DEVNULL, **options}
        return subprocess.run(
            [self.path, *map(str, arguments)],
            capture_output=True,
            encoding="utf-8",
            env={**os.environ, **(env or {})},
            timeout=600,
            **options,
        )

    def ok(self, *arguments, **options):
        result = self.run(*arguments, **options)
        assert result.returncode == 0, result.stderr
        return result

    def json(self, *arguments, **options):
        return json.loads(self.ok(*arguments, "--json", **options).stdout)

    def error(self, *arguments, **options):
        """The one line that a refused command prints."""
        result = self.run(*arguments, **options)
        assert result.returncode == 2, (result.returncode, result.stderr)
        assert result.stdout == ""
        assert len(result.stderr.splitlines()) == 1, result.stderr
        return result.stderr


@pytest.fixture(scope="session", autouse=True)
def own_compile_cache(tmp_path_factory):
    """torch.compile reuses code cached for another processor, which is wrong at another vector width."""
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(tmp_path_factory.mktemp("inductor"))


@pytest.fixture(scope="session")
def program():
    return Program


@pytest.fixture(scope="session")
def grille():
    return Program("grille")


@pytest.fixture(scope="session")
def probe():
    return Program("io_probe")


@pytest.fixture(scope="session")
def data():
    if not (SHARED / "data").is_dir():
        missing(f"needs the public test data in {SHARED}")
    return SHARED / "data"


@pytest.fixture(scope="session")
def stories(data):
    return data / "stories260K/stories260K.bin"


@pytest.fixture(scope="session")
def any_model(tmp_path_factory):
    """A random Llama that reads bytes, for tests of the commands around a model."""
    from runs import small_recipe

    folder = tmp_path_factory.mktemp("any_model")
    recipe = small_recipe(folder, {"model.max_length": 512, "model.init_std": 0.2, "train.steps": 1})
    Program("grille").ok("train", recipe, "--out", folder / "run")
    return folder / "run"


def hub_folder(name, optional=False, files=("generation_config.json", "model.safetensors")):
    from huggingface_hub import hf_hub_download

    try:
        for file in ["tokenizer.json", "tokenizer_config.json", *files]:
            hf_hub_download(name, file)
        return Path(hf_hub_download(name, "config.json")).parent
    except Exception as error:
        missing(f"needs {name} from the hub: {error}", optional)


def hub_model(name):
    """Its name, if the hub has it."""
    from huggingface_hub import hf_hub_download

    try:
        hf_hub_download(name, "model.safetensors")
    except Exception as error:
        missing(f"needs {name} from the hub: {error}", optional=name.startswith("answerdotai/"))
    return name


@pytest.fixture(scope="session")
def gpt2():
    return hub_folder("openai-community/gpt2")


@pytest.fixture(scope="module")
def real_gpt2(gpt2):
    """transformers' model and tokenizer."""
    from tiny_models import load
    from transformers import AutoTokenizer

    return load(gpt2), AutoTokenizer.from_pretrained(gpt2)


@pytest.fixture(scope="session")
def smollm2():
    return hub_folder("HuggingFaceTB/SmolLM2-135M-Instruct", optional=True)


@pytest.fixture(scope="session")
def bert():
    return hub_folder("google-bert/bert-base-uncased", files=["model.safetensors"])


@pytest.fixture(scope="session")
def roberta():
    return hub_folder("FacebookAI/roberta-base", files=["model.safetensors"])


@pytest.fixture(scope="session")
def t5_tokenizer():
    return hub_folder("google-t5/t5-small", files=[]) / "tokenizer.json"
