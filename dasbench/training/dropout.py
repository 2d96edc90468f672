"""Dropout for a CPU, where torch spends a sixth of a training step drawing its masks one number at a time."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy
import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

LEVELS = 2**16


class QuickDropout(TorchFunctionMode):
    """While it is entered, each mask is cut from raw random bits, 16 an element. torch's seed decides them."""

    def __init__(self) -> None:
        super().__init__()
        self.bits = numpy.random.PCG64(int(torch.randint(2**62, (), device="cpu")))

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        options = kwargs or {}
        if func is functional.dropout and options["training"] and 0 < options["p"] < 1 and args[0].is_cpu:
            return self._drop(args[0], options["p"])
        return func(*args, **options)

    def _drop(self, x: Tensor, share: float) -> Tensor:
        draws = self.bits.random_raw(-(-x.numel() // 4)).view(numpy.uint16)[: x.numel()]
        kept = torch.from_numpy((draws >= round(share * LEVELS)).view(numpy.uint8)).view(x.shape)
        return x * kept.to(x.dtype).div_(1 - share)
