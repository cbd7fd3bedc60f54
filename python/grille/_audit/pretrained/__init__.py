"""Adapts a transformers model: its own input, and then its encoder's and its images as parts."""

from collections.abc import Sequence

from ..._core import Error
from ..blame import cause_of, check_is_models
from .decoding import DecodingAdapter
from .encoder import EncoderAdapter
from .images import ImageTokensAdapter, PixelsAdapter, tokens_of_an_image


class WholeAdapter(DecodingAdapter):
    def dry_run(self) -> None:
        super().dry_run()
        self.choose_caches()
        self.choose_generating()
        if self._prefix:
            self.add_first_that_runs("the encoder", [EncoderAdapter(self.model, self.setting)])
        elif "pixel_values" in self._takes and self.setting.masks is None and self.can_generate():
            self.add_images()

    def add_images(self) -> None:
        marked = ImageTokensAdapter(self.model, self.setting)
        if marked.has_blocks:
            self.add_first_that_runs("image tokens", [marked])
        if self.is_large and not self.setting.thorough:
            self.skipped.append(("", "", "images: on a large model only a thorough audit passes pixels."))
            return
        sizes = tokens_of_an_image(self._inner.config)
        self.add_first_that_runs("images", [PixelsAdapter(self.model, self.setting, size) for size in sizes])

    def add_first_that_runs(self, name: str, parts: Sequence[DecodingAdapter]) -> None:
        reason = "its config does not say how many tokens an image has."
        for part in parts:
            try:
                return self.add_part(part)
            except Error as error:
                if not isinstance(error.__cause__, Exception):
                    raise
                check_is_models(error.__cause__)
                reason = cause_of(error.__cause__)
        self.skipped.append(("", "", f"{name}: {reason}"))
        self.unprobed.append(name)
