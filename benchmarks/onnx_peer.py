"""An encoder in ONNX Runtime, as someone who wants speed runs it: fused, and on rows sorted by length."""

import os
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
import transformers
from harness import CORES, threads
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.transformers.optimizer import optimize_model

INPUTS = ["input_ids", "attention_mask", "token_type_ids"]


def exported(name: str, scores: bool, path: Path) -> Path:
    kind = transformers.AutoModelForSequenceClassification if scores else transformers.AutoModel
    model = kind.from_pretrained(name, attn_implementation="eager").eval()
    ids = torch.ones(2, 9, dtype=torch.int64)
    given = {"input_ids": ids, "attention_mask": ids.tril(5), "token_type_ids": 0 * ids}
    with warnings.catch_warnings(action="ignore"):
        shapes = dict.fromkeys(INPUTS, {0: "batch", 1: "length"})
        torch.onnx.export(
            model,
            (),
            path,
            kwargs=given,
            input_names=INPUTS,
            dynamic_shapes=shapes,
            verbose=False,
            external_data=False,
        )
    return path


@contextmanager
def on_all_cores() -> Iterator[None]:
    """Threads that start meanwhile would else inherit the one core that OpenMP has bound this one to."""
    bound = os.sched_getaffinity(0)
    os.sched_setaffinity(0, CORES)
    yield
    os.sched_setaffinity(0, bound)


class BatchedPeer:
    """Tokenizes, sorts, pads and pools around a graph."""

    def __init__(self, name: str, length: int, scores: bool) -> None:
        self.scores = scores
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(name).backend_tokenizer
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(length)
        with on_all_cores():
            self.tokenizer.encode_batch_fast(["a"] * 64)

    def run(self, inputs: dict[str, Any]) -> Any:
        raise NotImplementedError

    def batches(self, texts: list[Any], batch_size: int) -> tuple[list[dict[str, Any]], Any]:
        """The inputs of each, and the order of their rows."""
        rows = (
            self.tokenizer.encode_batch_fast(texts) if len(texts) > 1 else [self.tokenizer.encode(texts[0])]
        )
        order = np.argsort([len(row) for row in rows])
        batches = []
        for first in range(0, len(rows), batch_size):
            batch = [rows[index] for index in order[first : first + batch_size]]
            ids, mask, types = arrays = np.zeros((3, len(batch), len(batch[-1])), np.int64)
            for index, row in enumerate(batch):
                ids[index, : len(row)], mask[index, : len(row)], types[index, : len(row)] = (
                    row.ids,
                    1,
                    row.type_ids,
                )
            batches.append(dict(zip(INPUTS, arrays, strict=True)))
        return batches, order

    def __call__(self, texts: list[Any], batch_size: int) -> Any:
        batches, order = self.batches(texts, batch_size)
        results = []
        for batch in batches:
            out, mask = self.run(batch), batch["attention_mask"]
            if not self.scores:
                out = (mask[:, None].astype(np.float32) @ out)[:, 0]
                out /= np.linalg.norm(out, axis=1, keepdims=True)
            results.append(out[:, 0] if self.scores else out)
        return np.concatenate(results)[np.argsort(order)]


class OnnxPeer(BatchedPeer):
    """`graph` is a published export; without one the model is exported here."""

    def __init__(
        self, name: str, length: int, scores: bool, graph: str | None, fuses: bool, int8: bool = False
    ) -> None:
        super().__init__(name, length, scores)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads()
        with tempfile.TemporaryDirectory() as folder:
            path = graph or str(exported(name, scores, Path(folder, "plain.onnx")))
            if fuses:
                optimize_model(path, "bert", opt_level=0).save_model_to_file(path := f"{folder}/fused.onnx")
            if int8:
                of_floats = {"DefaultTensorType": onnx.TensorProto.FLOAT}
                quantize_dynamic(
                    path,
                    path := f"{folder}/int8.onnx",
                    per_channel=True,
                    reduce_range=True,
                    extra_options=of_floats,
                )
            with on_all_cores():
                self.session = onnxruntime.InferenceSession(path, options)

    def run(self, inputs: dict[str, Any]) -> Any:
        return self.session.run(None, inputs)[0]
