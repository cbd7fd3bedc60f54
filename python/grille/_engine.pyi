import enum
from collections.abc import Callable, Sequence
from typing import Any

from numpy.typing import NDArray

from ._core import Lists, Mask

_Array = NDArray[Any]

class Padding(enum.Enum):
    removed = 0
    masked = 1
    attended = 2

class Objective(enum.Enum):
    next_token = 0
    permutation = 1
    diffusion = 2

class CountPositions(enum.Enum):
    text = 0
    cache = 1

class Side(enum.Enum):
    left = 0
    right = 1

class Sampling:
    def __init__(self, temperature: float, top_k: int, top_p: float, min_p: float, seed: int, /) -> None: ...

def set_helper_command(name: str, command: Sequence[str], /) -> None: ...
def read_columns(path: str, text_column: str, template: str, /) -> tuple[list[str], list[dict[str, str]]]: ...
def shard_list(names: Sequence[str], /) -> str: ...
def read_texts(path: str, text_column: str, pair_column: str, /) -> tuple[list[str], list[str]]: ...

class Chat:
    def __init__(self, json: str, origin: str, /) -> None: ...

class Prompting:
    def __init__(
        self,
        columns: Sequence[dict[str, str]],
        examples: str | None,
        text_column: str,
        label_column: str,
        shots: int | None,
        seed: int,
        calibrate: bool,
        chat: bool,
        system: str | None,
    ) -> None: ...

class Model:
    def __init__(
        self, source: str, tokenizer: str, threads: int | None, base: str = "", precision: str = "f32"
    ) -> None: ...
    def encode(self, text: str, special: bool, /) -> list[int]: ...
    def decode(self, tokens: Sequence[int], keep_special: bool, /) -> bytes: ...
    def logits(
        self,
        tokens: Sequence[int],
        mask: Mask | None,
        query_mask: Mask | None,
        ranks: Sequence[int] | None,
        targets: Sequence[int] | None,
        segments: Sequence[int],
        memory: Sequence[_Array] | None,
        memory_length: int,
        threads: int | None,
    ) -> tuple[_Array, list[_Array]]: ...
    def fill(
        self, text: str, top_k: int, mask: Mask | None, threads: int | None
    ) -> tuple[list[list[tuple[str, int, float]]], str]: ...
    def score(
        self, context: str, continuations: Sequence[str], mask: Mask | None, threads: int | None
    ) -> list[float]: ...
    def classify(
        self,
        texts: Sequence[str],
        labels: Sequence[str],
        template: str,
        mask: Mask | None,
        padding: Padding,
        batch_size: int | None,
        pad_side: Side | None,
        pairs: Sequence[str],
        prompting: Prompting,
        threads: int | None,
    ) -> tuple[list[int], list[list[float]], list[int], list[str], int, list[list[int]], list[float]]: ...
    def render_chat(self, chat: Chat, is_open: bool, /) -> tuple[str, list[int]]: ...
    def chat_templates(self) -> dict[str, str]: ...
    def max_length(self) -> int: ...
    def start_token(self) -> int: ...
    def bos_and_eos(self) -> tuple[int | None, int | None]: ...
    def score_tokens(
        self, questions: Sequence[Sequence[tuple[list[int], int]]], mask: Mask | None, threads: int | None
    ) -> list[list[tuple[float, bool]]]: ...
    def evaluate(self, options: dict[str, Any], mask: Mask | None, threads: int | None) -> str: ...
    def generate(
        self,
        prompts: Sequence[str | list[int] | Chat],
        max_tokens: int,
        sampling: Sampling,
        mask: Mask | None,
        use_cache: bool,
        ignore_eos: bool,
        on_text: Callable[[str], object] | None,
        stop: Sequence[str],
        positions: CountPositions,
        seeds_apart: bool,
        samples: int,
        threads: int | None,
    ) -> list[tuple[str, list[int], str, int | None, int]]: ...

class AuditOptions:
    def __init__(
        self,
        checks: Sequence[str],
        modes: Sequence[str],
        calls: Sequence[str],
        lengths: Sequence[int],
        pad_side: str,
        thorough: bool,
        tolerance: float | None,
        seed: int,
    ) -> None: ...

class AuditReport:
    def to_text(self) -> str: ...
    def to_json(self) -> str: ...
    def to_html(self) -> str: ...
    def save(self, path: str, /) -> None: ...

class PieceKind(enum.Enum):
    context = 0
    target = 1
    pad = 2
    pad_target = 3
    boundary = 4
    gap = 5

def training_report(record: Any, /) -> AuditReport: ...
def audit(adapter: Any, options: AuditOptions, progress: bool, /) -> AuditReport: ...
def audit_model(
    model: Model, source: str, mask: Mask | None, options: AuditOptions, progress: bool, threads: int | None
) -> AuditReport: ...
def run_study(
    study: str,
    overrides: list[str],
    out: str,
    cases: list[str],
    jobs: int | None,
    progress: bool,
    threads: int | None,
) -> str: ...
def preview(recipe: str, overrides: Sequence[str], count: int, threads: int | None) -> str: ...
def train(
    recipe: str, overrides: Sequence[str], out: str, resume: bool, progress: bool, threads: int | None
) -> str: ...
def check(
    masks: Sequence[Mask],
    length: int,
    layers: int,
    objective: Objective,
    unscored: int,
    documents: Lists | None,
    padding: Lists | None,
    ranks: Lists | None,
    query_mask: Mask | None,
    unscored_in_documents: Lists | None,
    block: int | None,
) -> tuple[str, str]: ...
def compare(first: Mask, second: Mask, length: int, /) -> str: ...

class Embedder:
    def __init__(self, model: Model, source: str, /) -> None: ...
    def embed(
        self,
        texts: Sequence[str],
        prompt: str | None,
        prompt_name: str | None,
        length: int | None,
        width: int | None,
        normalize: bool,
        literal: bool,
        mask: Mask | None,
        progress: bool,
        threads: int | None,
    ) -> _Array: ...

def rerank(
    model: Model,
    queries: Sequence[str],
    texts: Sequence[str],
    length: int | None,
    literal: bool,
    mask: Mask | None,
    progress: bool,
    threads: int | None,
) -> list[float]: ...
def tag(
    model: Model,
    sentences: Sequence[str | Sequence[str]],
    mask: Mask | None,
    progress: bool,
    threads: int | None,
) -> tuple[list[tuple[list[str], list[int], list[tuple[int, int, str, float]]]], list[str]]: ...
