"""MiniLM in int8, beside ONNX Runtime's dynamic quantisation and OpenVINO's calibrated one."""

import warnings
from functools import partial
from typing import Any

import nncf
import openvino
from encoders import EMBEDDER, Peer, best_setting, data_sets, reviews
from harness import race, row, table, threads, verdict
from huggingface_hub import hf_hub_download
from onnx_peer import BatchedPeer, OnnxPeer, on_all_cores

import grille


class OpenVinoPeer(BatchedPeer):
    def __init__(self, graph: str) -> None:
        super().__init__(EMBEDDER, 256, False)
        samples, _ = self.batches(reviews("sst-train")[:120] + reviews("cfimdb-train")[:8], 1)
        with on_all_cores():
            core = openvino.Core()
            model = nncf.quantize(
                core.read_model(graph), nncf.Dataset(samples), model_type=nncf.ModelType.TRANSFORMER
            )
            compiled = core.compile_model(model, "CPU", {"INFERENCE_NUM_THREADS": threads()})
            self.request = compiled.create_infer_request()
            self.run(samples[0])

    def run(self, inputs: dict[str, Any]) -> Any:
        return self.request.infer(inputs, share_inputs=True, share_outputs=True)[0]


def measure() -> bool:
    warnings.filterwarnings("ignore", ".*were cut to")
    exact, ours = grille.Model(EMBEDDER), grille.Model(EMBEDDER, precision="int8")
    graph, published = (
        hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{name}.onnx")
        for name in ("model", "model_quantized")
    )
    of_onnx: list[Peer] = [OnnxPeer(EMBEDDER, 256, False, graph, fuses, int8=True) for fuses in (False, True)]
    of_onnx.append(OnnxPeer(EMBEDDER, 256, False, published, False))
    peers: list[list[Peer]] = [of_onnx, [OpenVinoPeer(graph)]]
    title = "MiniLM in int8: texts a second, and the mean cosine to fp32"
    table(title, "data", "grille", "cosine", "ONNX Runtime", "cosine", "OpenVINO", "cosine")
    is_fast = is_near = True
    for name, texts, sizes in data_sets():
        settings = [best_setting(own, texts, sizes) for own in peers]
        seconds, results = race(
            partial(ours.embed, texts), *(partial(peer, texts, size) for peer, size in settings)
        )
        wanted = exact.embed(texts)
        cosines = [(own * wanted).sum(1).mean() for own in results]
        ratios = ["", *(f" ({own / seconds[0]:.2f}x)" for own in seconds[1:])]
        row(
            name.upper(),
            *(
                f"{len(texts) / own:.0f}{ratio} | {cosine:.4f}"
                for own, ratio, cosine in zip(seconds, ratios, cosines, strict=True)
            ),
        )
        is_fast &= seconds[1] >= 1.5 * seconds[0] and seconds[2] >= 1.1 * seconds[0]
        is_near &= cosines[0] >= 0.995
    return verdict("1.5 times ONNX Runtime and 1.1 times OpenVINO", is_fast) & verdict(
        "a cosine of 0.995", is_near
    )
