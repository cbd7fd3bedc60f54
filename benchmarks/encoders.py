"""Embedding and reranking with MiniLM, beside sentence-transformers and ONNX Runtime. Tokenizing counts."""

import statistics
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
import transformers
from harness import data_file, race, row, seconds_of, table, verdict
from huggingface_hub import hf_hub_download
from onnx_peer import OnnxPeer
from sentence_transformers import CrossEncoder, SentenceTransformer

import grille

EMBEDDER, RERANKER = "sentence-transformers/all-MiniLM-L6-v2", "cross-encoder/ms-marco-MiniLM-L6-v2"
QUERY = "Is the acting in this film any good?"
Peer = Callable[[list[Any], int], Any]


def best_setting(peers: list[Peer], rows: list[Any], sizes: list[int]) -> tuple[Peer, int]:
    """Tried on a run of rows of like length, since that is what a sorted batch holds."""
    ordered = sorted(rows, key=lambda own: len("".join(own)))
    sample = ordered[len(rows) // 2 :][: max(sizes)]
    settings = [(peer, size) for peer in peers for size in sizes]
    turns = [[seconds_of(partial(peer, sample, size)) for peer, size in settings] for _ in range(4)]
    return settings[int(np.min(turns, 0).argmin())]


def reviews(name: str) -> list[str]:
    lines = data_file(f"reviews/{name}.txt").read_text(encoding="utf-8").splitlines()
    return [line.partition("|||")[2].strip() for line in lines]


def data_sets() -> list[tuple[str, list[str], list[int]]]:
    """Each with the batch sizes that a peer may choose from. Short turns even out a machine's wandering."""
    return [
        ("sst", reviews("sst-dev")[:512], [8, 16, 32, 64]),
        ("cfimdb", reviews("cfimdb-dev")[:48], [1, 2, 4, 8]),
    ]


def compare(
    job: str, ours: Callable[[list[str]], Any], as_rows: Callable[[list[str]], list[Any]], *peers: list[Peer]
) -> bool:
    is_met = True
    for name, texts, sizes in data_sets():
        settings = [best_setting(own, as_rows(texts), sizes) for own in peers]
        seconds, results = race(
            partial(ours, texts), *(partial(peer, as_rows(texts), size) for peer, size in settings)
        )
        if max(abs(result - results[0]).max() for result in results) > 1e-4:
            raise RuntimeError("The results differ.")
        theirs = [
            f"{len(texts) / own:.0f} (batch {size})"
            for own, (_, size) in zip(seconds[1:], settings, strict=True)
        ]
        row(
            f"{job}, {name.upper()}",
            f"{len(texts) / seconds[0]:.0f}",
            *theirs,
            f"{min(seconds[1:]) / seconds[0]:.2f}x",
        )
        is_met &= min(seconds[1:]) >= 1.2 * seconds[0]
    return is_met


def measure() -> bool:
    transformers.logging.disable_progress_bar()
    warnings.filterwarnings("ignore", ".*were cut to")
    embedder, encoder, cross = grille.Model(EMBEDDER), SentenceTransformer(EMBEDDER), CrossEncoder(RERANKER)
    graph = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    embedding: list[Peer] = [OnnxPeer(EMBEDDER, 256, False, graph, fuses) for fuses in (False, True)]
    scoring: list[Peer] = [OnnxPeer(RERANKER, 512, True, None, fuses) for fuses in (False, True)]
    table(
        "MiniLM, texts a second", "job", "grille", "sentence-transformers", "ONNX Runtime", "over the faster"
    )
    is_met = compare(
        "embed", embedder.embed, list, [lambda rows, size: encoder.encode(rows, batch_size=size)], embedding
    )
    is_met &= compare(
        "rerank",
        partial(grille.Model(RERANKER).rerank, QUERY),
        lambda texts: [(QUERY, text) for text in texts],
        [lambda rows, size: cross.predict(rows, batch_size=size, activation_fn=torch.nn.Identity())],
        scoring,
    )
    is_met = verdict("1.2 times the faster peer", is_met)

    jobs = [partial(embedder.embed, [QUERY]), *(partial(peer, [QUERY], 1) for peer in embedding)]
    turns = np.array(
        [[statistics.median(seconds_of(job) for _ in range(100)) for job in jobs] for _ in range(5)]
    )
    ours, *theirs = 1000 * np.median(turns, 0)
    print(f"\nOne short text: grille {ours:.2f} ms, ONNX Runtime {min(theirs):.2f} ms.")
    return verdict("no slower", ours <= min(theirs)) and is_met
