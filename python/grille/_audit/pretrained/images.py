"""Probes a model that reads images, on a text that holds two."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch

from ... import masks
from ..._arrays import Array
from ..inputs import Argument, Input, Setting
from .adapter import window_of
from .decoding import DecodingAdapter

TEXT = (5, 2, 6)  # the tokens before, between and after the images


class ImageTokensAdapter(DecodingAdapter):
    """Marks ordinary tokens as an image's. An image's own tokens all change together, and so could not show
    whether they see each other."""

    def __init__(self, model: Any, setting: Setting, size: int = 4) -> None:
        super().__init__(model, replace(setting, masks=None, lengths=[]))
        self.name = "image tokens"
        self.skipped = []
        # For each token 0, or the number of its image.
        self._image = image = np.repeat([0, 1, 0, 2, 0], [TEXT[0], size, TEXT[1], size, TEXT[2]])
        self._types_name = next(
            (name for name in ("mm_token_type_ids", "token_type_ids") if name in self._takes), ""
        )
        self._types = np.minimum(image, 1)
        self._together = (image[:, None] == image) & (image > 0)
        config = self._inner.config
        sees_ahead = getattr(config.get_text_config(), "use_bidirectional_attention", None)
        self.has_blocks = bool(self._types_name) and (config.model_type == "gemma3" or sees_ahead == "vision")
        if self._types_name and config.model_type == "paligemma":  # all before the answer is one block
            self._types = (np.arange(len(image)) >= len(image) - TEXT[2]).astype(np.int64)
            self._together = np.outer(self._types == 0, self._types == 0)
            self.has_blocks = True
        causal = np.tri(len(image), dtype=bool)
        self.masks = [masks.matrix(causal | self._together)]
        window = window_of(config.get_text_config()) or len(image)
        near = abs(np.subtract.outer(*[np.arange(len(image))] * 2)) < window
        self.least_masks = [masks.matrix(self._together & near)]

    def choose_calls(self) -> None:
        super().choose_calls()
        self.calls = [call for call in self.calls if call.check == "padding"]

    def dry_run(self) -> None:
        super().dry_run()
        self.choose_generating()

    def marks(self, given: Input, end: int) -> dict[str, Argument]:
        """What tells the model of the images among the first `end` tokens."""
        types = np.tile(self._types[:end], (len(given.ids), 1))
        return {self._types_name: self.array(types)} if self._types_name else {}

    def arguments(self, given: Input) -> dict[str, Argument]:
        return super().arguments(given) | self.marks(given, given.ids.shape[1])

    def prompt_arguments(self, given: Input) -> dict[str, Argument]:
        return super().prompt_arguments(given) | self.marks(given, given.prompt)


class PixelsAdapter(ImageTokensAdapter):
    """Passes images as a processor does. The tokens at an image's places seed its pixels."""

    def __init__(self, model: Any, setting: Setting, size: int) -> None:
        super().__init__(model, setting, size)
        self.name = "images"
        self._vision = self._inner.config.vision_config
        places = np.arange(len(self._image))
        after = np.roll(self._image, 1) * (self._image == 0)  # the token after an image reads it
        self.least_masks = [masks.matrix((after[:, None] > 0) & (places[:, None] - 1 == places))]

    def pixels(self, given: Input) -> Argument:
        seeds = [int(row[self._image[: len(row)] == image].sum()) for row in given.ids for image in (1, 2)]
        shape = (getattr(self._vision, "num_channels", 3), self._vision.image_size, self._vision.image_size)
        images = [torch.randn(shape, generator=torch.Generator().manual_seed(seed)) for seed in seeds]
        return Argument(
            torch.stack(images).to(self.device, self._inner.dtype),
            f"torch.stack([torch.randn({shape}, generator=torch.Generator().manual_seed(seed)) "
            f"for seed in {seeds}]).to(model.device, model.dtype)",
        )

    def with_placeholders(self, ids: Array) -> Argument:
        return self.array(np.where(self._image[: ids.shape[1]] > 0, self._inner.config.image_token_id, ids))

    def ids(self, given: Input) -> Argument:
        return self.with_placeholders(given.ids)

    def marks(self, given: Input, end: int) -> dict[str, Argument]:
        return super().marks(given, end) | {"pixel_values": self.pixels(given)}

    def prompt_arguments(self, given: Input) -> dict[str, Argument]:
        return super().prompt_arguments(given) | {
            "input_ids": self.with_placeholders(given.ids[:, : given.prompt])
        }


def tokens_of_an_image(config: Any) -> list[int]:
    """The numbers that the config suggests; the right one is that on which the model runs."""
    vision = getattr(config, "vision_config", None)
    side, patch = getattr(vision, "image_size", None), getattr(vision, "patch_size", None)
    if not isinstance(side, int) or not isinstance(patch, int) or not hasattr(config, "image_token_id"):
        return []
    stated = [getattr(config, name, None) for name in ("mm_tokens_per_image", "image_seq_length")]
    return list(dict.fromkeys(filter(None, [*stated, (side // patch) ** 2])))
