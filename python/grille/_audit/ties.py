"""Makes `topk` break ties by index.

PyTorch breaks them in a way that depends on the tensor's shape. A model that picks keys or experts among
equal scores, as after a ReLU, would then seem to depend on its pads and on its cache.
"""

from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from .blame import on_model


def stable_topk(input: Any, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Any:
    ordered = torch.sort(input, dim=dim, descending=largest, stable=True)
    return torch.return_types.topk([part.narrow(dim, 0, k).contiguous() for part in ordered])


class StableTopK(TorchFunctionMode):
    was_used = False

    def __torch_function__(
        self, function: Any, _types: Any, arguments: Any = (), keywords: Any = None
    ) -> Any:
        keywords = keywords or {}
        result = on_model(function, *arguments, **keywords)
        if function in (torch.topk, torch.Tensor.topk) and not {"out", "axis"} & set(keywords):
            self.was_used = True
            return stable_topk(*arguments, **keywords)
        return result
