"""`grille train` against transformers. Each arm is a process of its own, so that its peak memory is known."""

import json
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict, dataclass
from pathlib import Path

SPEED_TARGET = 1.35
MEMORY_TARGET = 0.5
WARM_UP = 2
LOOPBACK = "--mca btl self,tcp --mca btl_tcp_if_include lo --mca oob_tcp_if_include lo"


@dataclass(frozen=True)
class Case:
    width: int
    layers: int
    heads: int
    ffn: int
    vocab_size: int
    batch: int
    length: int
    steps: int


CASES = {"42M": Case(512, 8, 8, 1376, 32000, 4, 512, 6), "5M": Case(256, 4, 4, 688, 8192, 8, 256, 14)}


@dataclass(frozen=True)
class Measured:
    tokens_per_second: float
    megabytes: float


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def run_pytorch(case: Case, compiled: bool) -> Measured:
    """The memory leaves out what the imports take."""
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    imports = peak_megabytes()
    config = LlamaConfig(
        vocab_size=case.vocab_size,
        hidden_size=case.width,
        num_hidden_layers=case.layers,
        num_attention_heads=case.heads,
        intermediate_size=case.ffn,
        tie_word_embeddings=True,
        use_cache=False,
    )
    model = LlamaForCausalLM(config).train()
    optimiser = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)

    def loss_of(ids: torch.Tensor) -> torch.Tensor:
        return model(ids, labels=ids).loss

    step = torch.compile(loss_of) if compiled else loss_of
    seconds = []
    for _ in range(case.steps):
        ids = torch.randint(case.vocab_size, (case.batch, case.length))
        start = time.perf_counter()
        step(ids).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
        optimiser.step()
        optimiser.zero_grad()
        seconds.append(time.perf_counter() - start)
    return Measured(
        case.batch * case.length / statistics.median(seconds[WARM_UP:]), peak_megabytes() - imports
    )


class Runner:
    def __init__(self, program: Path, cores: set[int]) -> None:
        self.program = program
        self.cores = cores

    def start(self, command: list[str], environment: dict[str, str]) -> "subprocess.Popen[bytes]":
        return subprocess.Popen(
            command,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | environment,
            preexec_fn=lambda: os.sched_setaffinity(0, self.cores),
        )

    def pytorch(self, case: Case, compiled: bool) -> Measured:
        out, _ = self.start(
            [sys.executable, __file__, json.dumps([asdict(case), compiled])], {}
        ).communicate()
        return Measured(**json.loads(out))

    def grille(self, case: Case, ranks: int = 0) -> Measured:
        """With `ranks`, each has one thread."""
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            words = [f"w{index}" for index in range(case.vocab_size - 5)]
            count = case.steps * case.batch * case.length
            (folder / "text.txt").write_text(" ".join(random.Random(0).choices(words, k=count)))
            sizes = {
                f"model.{key}": getattr(case, key)
                for key in ("width", "layers", "heads", "ffn", "vocab_size")
            }
            keys = sizes | {
                "data.train": "text.txt",
                "data.tokenizer": "words",
                "data.length": case.length,
                "data.cache": "cache",
            }
            keys |= {"train.batch": case.batch, "train.steps": case.steps, "train.lr": 1e-4}
            (folder / "r.toml").write_text(
                "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())
            )
            launcher = f"mpirun --allow-run-as-root {LOOPBACK} -n {ranks}".split() if ranks else []
            command = [
                *launcher,
                str(self.program),
                "train",
                str(folder / "r.toml"),
                "--out",
                str(folder / "run"),
            ]
            process = self.start(command, {"OMP_NUM_THREADS": "1"} if ranks else {})
            _, status, usage = os.wait4(process.pid, 0)
            if status != 0:
                raise SystemExit(f"train: {' '.join(command)} failed.")
            rows = [json.loads(line) for line in (folder / "run/metrics.jsonl").read_text().splitlines()]
        return Measured(
            statistics.median(row["tokens_per_second"] for row in rows[WARM_UP:]), usage.ru_maxrss / 1024
        )


def train_table(program: Path, cores: set[int]) -> bool:
    runner = Runner(program, cores)
    print("\ntrain: tokens per second, and peak MB.\n")
    print("| Llama | grille | transformers | speed-up | compiled | speed-up ", end="")
    print("| grille MB | transformers MB | share | compiled MB |")
    print("|---" * 10 + "|")
    met = True
    for name, case in CASES.items():
        # grille runs before, between and after, and its median counts.
        first, eager, second = runner.grille(case), runner.pytorch(case, False), runner.grille(case)
        compiled, third = runner.pytorch(case, True), runner.grille(case)
        speed = statistics.median(run.tokens_per_second for run in (first, second, third))
        share = first.megabytes / eager.megabytes
        theirs = " | ".join(
            f"{peer.tokens_per_second:.0f} | {speed / peer.tokens_per_second:.2f}x"
            for peer in (eager, compiled)
        )
        memory = f"{first.megabytes:.0f} | {eager.megabytes:.0f} | {share:.3f} | {compiled.megabytes:.0f}"
        print(f"| {name} | {speed:.0f} | {theirs} | {memory} |", flush=True)
        met &= speed >= SPEED_TARGET * eager.tokens_per_second and (name != "42M" or share <= MEMORY_TARGET)
    print(
        f"\nTarget, {SPEED_TARGET}x, and {MEMORY_TARGET} of the memory at 42M: {'met' if met else 'MISSED'}."
    )
    return met


def ranks_table(program: Path, cores: set[int]) -> None:
    runner = Runner(program, cores)
    print("\nranks: tokens per second at one global batch, one thread each, over TCP on loopback.\n")
    print("| Llama | 1 rank | 2 ranks | speed-up |\n|---|---|---|---|")
    for name, case in CASES.items():
        one, two = (runner.grille(case, ranks).tokens_per_second for ranks in (1, 2))
        print(f"| {name} | {one:.0f} | {two:.0f} | {two / one:.2f}x |", flush=True)


if __name__ == "__main__":
    fields, is_compiled = json.loads(sys.argv[1])
    print(json.dumps(asdict(run_pytorch(Case(**fields), is_compiled))))
