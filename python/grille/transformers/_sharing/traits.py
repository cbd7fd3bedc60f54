"""What a model's structure and config say about sharing. A test on a few tokens cannot find these out."""

import math
from dataclasses import dataclass
from typing import Any, NoReturn

import torch
from transformers import PreTrainedModel

from ..._core import Error
from .._support import has_interface

BACK_ENDS = ("grille", "sdpa", "eager", "flex_attention")
ATTENTION = {"full_attention", "sliding_attention", "chunked_attention", "deepseek_sparse_attention"}
MIXERS = (torch.nn.Conv1d, torch.nn.RNNBase, torch.nn.modules.batchnorm._BatchNorm)
# From this many tokens in a row on, a layer goes by a token's index, or picks among its keys: Llama 4's
# temperature, GPT-Neo's window, and the top-k of DeepSeek V3.2 and of Doge.
THRESHOLDS = ("floor_scale", "window_size", "index_topk", "keep_window_size")
FIXED_ROTATIONS = {"default", "linear", "llama3", "yarn", "proportional"}


@dataclass(frozen=True)
class Traits:
    widest: float  # the most tokens that a row or a tree may have
    limit: str  # the config's key that says so
    reach: float  # in a row up to this long, every layer sees all earlier tokens
    relative_below: float  # positions under this may matter only by their differences
    reads_last_position: bool  # the rotations depend on the largest position in the batch
    pairs_per_token: float  # a token's products cost as much as so many pairs of attention


def refuse(model: Any, cause: str) -> NoReturn:
    raise Error(f"share_prefixes: {type(model).__name__} cannot share prefixes: {cause}.")


def describe(model: Any, layer: Any) -> str:
    name = next(name for name, module in model.named_modules() if module is layer)
    return f"{name or 'the model'} ({type(layer).__name__})"


def unwrapped(model: Any) -> Any:
    """The transformers model inside PEFT's, DistributedDataParallel's or torch.compile's wrapper."""
    parts = model.modules() if isinstance(model, torch.nn.Module) else ()
    found = next((part for part in parts if isinstance(part, PreTrainedModel)), None)
    if found is None:
        raise TypeError(f"Expected a transformers model, not {type(model).__name__}.")
    if any(isinstance(part, PreTrainedModel) for part in set(model.modules()) - set(found.modules())):
        raise Error(f"{type(model).__name__} holds several transformers models. Give one of them at a time.")
    return found


def backbone_of(model: Any) -> Any:
    """The part that turns token ids into hidden states."""
    backbone = model.base_model
    inner = [part for part in model.children() if isinstance(part, PreTrainedModel)]
    if backbone is model and model.get_output_embeddings() is not None and len(inner) == 1:
        backbone = inner[0]
    decoder = getattr(backbone, "decoder", None)  # OPT's head calls it past the base model
    return decoder if isinstance(decoder, PreTrainedModel) else backbone


def text_layers(backbone: Any) -> list[Any]:
    """A call with images or sound passes through, so their encoders do not count."""
    layers = getattr(backbone, "language_model", backbone).named_modules()
    return [layer for name, layer in layers if not any(word in name for word in ("audio", "image", "vision"))]


def check_structure(backbone: Any) -> None:
    """Weights may be zero today and mix tokens after a step of training, so the layers are looked at too."""
    config = backbone.config
    if config.is_encoder_decoder:
        refuse(backbone, "it has an encoder, in which a prefix sees what follows")
    if config._attn_implementation not in BACK_ENDS:
        refuse(
            backbone,
            f'the back end "{config._attn_implementation}" takes no tree. Use one of {", ".join(BACK_ENDS)}',
        )
    for layer in text_layers(backbone):
        if isinstance(layer, MIXERS) and getattr(layer, "kernel_size", None) != (1,):
            refuse(backbone, f"tokens mix outside attention, in {describe(backbone, layer)}")
    for index, kind in enumerate(getattr(config.get_text_config(), "layer_types", None) or ()):
        if kind not in ATTENTION:
            refuse(backbone, f'tokens mix outside plain attention, in layer {index} ("{kind}")')


def rotations_of(config: Any) -> list[dict[str, Any]]:
    given = getattr(config, "rope_parameters", None) or {}
    return [given] if "rope_type" in given else [each for each in given.values() if isinstance(each, dict)]


def traits_of(backbone: Any) -> Traits:
    config = backbone.config.get_text_config()
    # Attention that is the model's own may cut its causal mask out of a table of that size.
    keys = [*THRESHOLDS, *([] if has_interface(backbone) else ["max_position_embeddings"])]
    limits = [(value - 1, key) for key in keys if isinstance(value := getattr(config, key, None), int)]
    limits = [each for each in limits if each[0] >= 0]  # -1 means that there is none
    widest, limit = min(limits, default=(math.inf, ""))
    rotations = rotations_of(config)
    is_fixed = all(each.get("rope_type") in FIXED_ROTATIONS for each in rotations)
    # Past the original length, Ministral 3 scales a query by its position.
    lengths = [each.get("original_max_position_embeddings") or math.inf for each in rotations]
    return Traits(
        widest=widest,
        limit=limit,
        reach=min(
            getattr(config, key, None) or math.inf for key in ("sliding_window", "attention_chunk_size")
        ),
        relative_below=min(lengths) if rotations and is_fixed else 0,
        reads_last_position=not is_fixed,
        # A layer has about 12 width² weights, at 2 operations each. A pair takes 4 width.
        pairs_per_token=6 * getattr(config, "hidden_size", 1024),
    )
