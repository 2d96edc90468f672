"""The RMS norm in one pass. On a CPU, torch's own takes ten operations."""

from functools import cache
from typing import Any

import numpy
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from dasbench.models import devices
from dasbench.models.fast.simd import WIDTH, compiled, load, spread, store, total


class RmsNorm(nn.Module):
    def __init__(self, weight: nn.Parameter, epsilon: float) -> None:
        super().__init__()
        self.weight, self.epsilon = weight, epsilon

    def forward(self, x: Tensor) -> Tensor:
        if devices.fixed_shapes(x.device) or x.ndim != 2 or x.shape[1] % WIDTH or torch.is_grad_enabled():
            return torch.rms_norm(x, x.shape[-1:], self.weight.to(x.dtype), self.epsilon).to(self.weight.dtype)
        rows = x.float().contiguous().numpy()
        normed = numpy.empty_like(rows)
        _kernel()(rows, self.weight.detach().float().numpy(), self.epsilon, normed)
        return torch.from_numpy(normed).to(self.weight.dtype)


def _normalise(rows: NDArray[Any], weight: NDArray[Any], epsilon: float, normed: NDArray[Any]) -> None:
    """A row must be a whole number of vectors."""
    size = rows.shape[1]
    for row in range(len(rows)):
        squares = spread(0)
        for at in range(0, size, WIDTH):
            squares = squares + load(rows, (row, at)) * load(rows, (row, at))
        factor = spread(1 / numpy.sqrt(total(squares) / size + epsilon))
        for at in range(0, size, WIDTH):
            store(normed, (row, at), load(rows, (row, at)) * factor * load(weight, (at,)))


@cache
def _kernel() -> Any:
    return compiled(_normalise)
