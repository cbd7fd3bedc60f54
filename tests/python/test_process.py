"""Imports, threads, forks and signals, each in a process of its own."""

import os
import subprocess
import sys

import pytest
from conftest import ROOT


def run_python(code, *arguments):
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "python")}
    result = subprocess.run(
        [sys.executable, "-c", code, *arguments], env=environment, capture_output=True, text=True, timeout=600
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def test_a_forked_child_can_use_threads():
    code = """
import multiprocessing, numpy, grille
x = numpy.ones((1, 4, 300, 16), numpy.float32)
def total(_):
    return round(float(grille.attention(x, x, x, "causal").mean()), 3)
print(total(0), *multiprocessing.get_context("fork").Pool(1).map_async(total, [0]).get(500), total(0))
"""
    assert run_python(code) == "1.0 1.0 1.0"


def test_it_follows_set_num_threads():
    # OpenMP keeps a team's threads for the next. The tensors are too small for PyTorch to start any.
    code = """
import os, torch, grille
x = torch.ones(1, 8, 200, 8, requires_grad=True)
def on_threads(count, call):
    torch.set_num_threads(count)
    before = set(os.listdir("/proc/self/task"))
    result = call()
    print(len(set(os.listdir("/proc/self/task")) - before))
    return result
for forward, backward in [(1, 1), (3, 6)]:
    out = on_threads(forward, lambda: grille.attention(x, x, x))
    on_threads(backward, lambda: out.backward(out))
"""
    assert run_python(code).split() == ["0", "0", "2", "3"]


DISTRIBUTED = """
import os, sys, torch, grille
class Layer(torch.nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.project, self.sinks = torch.nn.Linear(8, 8), torch.nn.Parameter(torch.zeros(2))
    def forward(self, x):
        return grille.attention(self.project(x), x, x, "causal", sinks=self.sinks).square().mean()
os.environ["GLOO_SOCKET_IFNAME"] = "lo"
child = os.fork()
rank = int(child == 0)
torch.distributed.init_process_group("gloo", "file://" + sys.argv[1], rank=rank, world_size=2)
whole, shared = Layer(), torch.nn.parallel.DistributedDataParallel(Layer())
x = torch.randn(2, 2, 50, 8)
whole(x).backward()
shared(x[rank : rank + 1]).backward()
torch.distributed.barrier()
if child:
    os.waitpid(child, 0)
    pairs = zip(whole.parameters(), shared.parameters())
    print(max(float((a.grad - b.grad).abs().max()) for a, b in pairs), flush=True)
os._exit(0)
"""


def test_two_ranks_get_the_whole_batchs_gradients(tmp_path):
    assert float(run_python(DISTRIBUTED, tmp_path / "store").splitlines()[-1]) < 1e-6


@pytest.mark.parametrize("order", ["grille, torch", "torch, grille"])
def test_either_import_order_shares_one_openmp(order):
    code = f"import {order}; x = torch.ones(1, 4, 99, 8); assert grille.attention(x, x, x).mean() > 0.99\n"
    code += "print(len({line.split()[-1] for line in open('/proc/self/maps') if 'libgomp' in line}))"
    assert run_python(code) == "1"


def test_attention_loads_nothing_of_the_engine(tmp_path):
    code = """
import re, sys, numpy, grille
def loaded():
    names = "/_engine|libicuuc|libcurl|libssl|libzip|libsentencepiece"
    return set(re.findall(names, open("/proc/self/maps").read()))
before = loaded() & {"libssl"}  # Python's own, if any
x = numpy.ones((1, 1, 4, 8), numpy.float32)
grille.attention(x, x, x, grille.masks.documents([1, 3], "causal"))
assert loaded() == before, loaded()
assert set(grille.__all__) <= set(dir(grille)) and not hasattr(grille, "nothing")
numpy.save(sys.argv[1], numpy.eye(4, dtype=bool))
assert grille.masks.parse(f'matrix("{sys.argv[1]}")').to_dense(4).sum() == 4
assert len(loaded()) == 6 and all(getattr(grille, name) for name in grille.__all__)
"""
    run_python(code, tmp_path / "mask.npy")


def test_importing_needs_only_numpy_and_ctrl_c_stops_a_call():
    # The timer is a Python thread, so it only runs if the GIL is free; uninterrupted, the call takes hours.
    code = """
import os, signal, sys, threading, numpy, grille
assert "torch" not in sys.modules
x = numpy.zeros((1, 1, 200_000, 64), numpy.float32)
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
forward = grille._core.forward
def timed(*arguments):
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    forward(*arguments)
grille._core.forward = timed
try:
    grille.attention(numpy.broadcast_to(x, (1, 200, 200_000, 64)), x, x[..., :1])
except KeyboardInterrupt:
    print("stopped")
"""
    assert run_python(code) == "stopped"
