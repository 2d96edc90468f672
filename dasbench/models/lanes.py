"""Step-by-step decoding of a stack, for documents that come and go.

A lane holds one document: its source once, and a tree of summary tokens. A hypothesis is a path
through that tree, so that choosing hypotheses never reorders a key or a value.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from dasbench.models.cache import Cache, Step
from dasbench.models.dense_cache import DenseCache
from dasbench.models.indexed_cache import IndexedCache
from dasbench.models.passes import Memory
from dasbench.models.stack import Stack


@dataclass(frozen=True)
class Shape:
    """The sizes of a search, fixed before it starts."""

    lanes: int
    beams: int
    max_tokens: int
    source_tokens: int


def cache_for(device: torch.device) -> type[Cache]:
    return IndexedCache if device.type == "cpu" else DenseCache


def _rows_of(live: Tensor) -> Tensor:
    """The live rows, the last repeated up to a round count: oneDNN compiles a kernel for each new count."""
    rows = live.flatten().nonzero()[:, 0]
    return rows if len(rows) < 16 else torch.cat([rows, rows[-1:].expand(-len(rows) % 4)])


class Lanes:
    """`extend` tries up to `width` tokens a document; `keep` makes `shape.beams` of them permanent."""

    def __init__(self, stack: Stack, shape: Shape, width: int) -> None:
        self.stack, self.shape = stack, shape
        device = stack.device
        slots = (shape.max_tokens - 1) * shape.beams + width
        self.cache = cache_for(device)(stack, shape.lanes, shape.source_tokens, slots)
        self.paths = torch.zeros(shape.lanes, shape.beams, shape.max_tokens, dtype=torch.long, device=device)
        self.steps = torch.zeros(shape.lanes, dtype=torch.long, device=device)
        self.source_lengths = torch.ones_like(self.steps)
        self.order = torch.arange(max(width, shape.lanes * width), device=device)
        # The host's own account of the busy lanes, so that sizing a step needs nothing from the device.
        self.clock = 0
        self.started: dict[int, int] = {}
        self.source_sizes: dict[int, int] = {}

    @property
    def horizon(self) -> int:
        """The length of the longest hypothesis once the next token is added."""
        return min(self.clock - min(self.started.values()) + 1, self.shape.max_tokens)

    def start(self, lanes: Sequence[int], memory: Memory) -> None:
        index = torch.tensor(lanes, device=self.steps.device)
        self.cache.store_sources(index, memory)
        self.steps[index] = 0
        self.source_lengths[index] = memory.lengths
        self.started.update(dict.fromkeys(lanes, self.clock))
        self.source_sizes.update(dict.fromkeys(lanes, memory.keys[0].shape[2]))

    def drop(self, lanes: Sequence[int]) -> None:
        for lane in lanes:
            del self.started[lane], self.source_sizes[lane]

    def extend(self, parents: Tensor, tokens: Tensor, live: Tensor) -> tuple[Tensor, Tensor]:
        """Add `tokens` [lanes, n] to the kept hypotheses `parents`.

        Returns the new states [rows, width] and each row's place among lanes × n. The live ones have rows.
        """
        count, horizon = tokens.shape[1], self.horizon
        self.steps.clamp_(max=horizon - 1)  # Idle lanes run along, within bounds.
        slots = self.steps[:, None] * self.shape.beams + self.order[:count]
        paths = self.paths[:, :, :horizon].gather(1, parents[:, :, None].expand(-1, -1, horizon))
        self.tried = paths.scatter_(2, self.steps[:, None, None].expand(-1, count, 1), slots[:, :, None])

        rows = self.order[: tokens.numel()] if self.cache.fixed_shapes else _rows_of(live)
        lanes = rows // count
        step = Step(
            lanes,
            self.steps[lanes],
            slots.flatten()[rows],
            self.tried.flatten(0, 1)[rows],
            self.source_lengths[lanes],
            max(self.source_sizes.values()),
        )
        positions = step.steps if self.stack.has_encoder else step.steps + step.source_lengths
        return self.stack.forward(tokens.flatten()[rows], positions, self.cache.attention(step)), rows

    def keep(self, chosen: Tensor | None = None) -> None:
        """Keep the `chosen` [lanes, beams] of the hypotheses just tried, or all if there were no more."""
        paths, horizon = self.tried, self.tried.shape[2]
        if chosen is not None:
            first = self.steps[:, None] * self.shape.beams
            slots = first + self.order[: self.shape.beams]
            self.cache.move(self.order[: self.shape.lanes, None], first + chosen, slots)
            paths = paths.gather(1, chosen[:, :, None].expand(-1, -1, horizon))
            paths.scatter_(2, self.steps[:, None, None].expand(-1, self.shape.beams, 1), slots[:, :, None])
        self.paths[:, :, :horizon] = paths
        self.steps += 1
        self.clock += 1
