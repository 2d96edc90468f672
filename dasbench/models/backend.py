"""The protocol between the search and a model. `fast` and `transformers` implement it.

A back end sees only token ids. A *prompt* is what it reads once for a document: the encoder's input, or the tokens
that a model with no encoder has before it. It then reads a start token, and the summary's tokens after that.
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol

import numpy
import torch
from torch import Tensor, nn

from dasbench.models import devices
from dasbench.models.encodings import Encodings
from dasbench.models.lora import Lora

Tokens = Sequence[int]
GPU_PREFILL_TOKENS = 16384


@dataclass(frozen=True)
class Shape:
    """The sizes of a search, fixed before it starts. A lane holds one document and its `beams` hypotheses."""

    lanes: int
    beams: int
    max_tokens: int
    source_tokens: int


class ForwardOutput(NamedTuple):
    """For each token that a model has read, its logits for the next, and the last hidden state that gave them."""

    logits: Tensor  # [tokens, vocabulary], in float32
    states: Tensor  # [tokens, width]


class Decoding(Protocol):
    """The KV cache of one search, for documents that come and go."""

    fixed_shapes: bool
    """Whether a step has a row for every hypothesis, in order, so that the host need not learn which are live."""
    refills: bool
    """Whether a document may enter at no extra cost while others are under way."""

    def start(self, lanes: Sequence[int], prompts: Sequence[Tokens]) -> None:
        """Prefill these free lanes."""

    def step(self, parents: Tensor, tokens: Tensor, live: Tensor) -> tuple[ForwardOutput, Tensor]:
        """Append `tokens` to the last step's hypotheses `parents`, where `live`; all three are [lanes, beams].

        Also gives each row's place among lanes × beams. Every live hypothesis has a row, in any order.
        """

    def drop(self, lanes: Sequence[int]) -> None:
        """Free these lanes."""


class Backend(nn.Module, ABC):
    """A model's frozen weights, and the two ways to run them: step by step, and over whole summaries."""

    name: ClassVar[str]
    vocabulary_size: int
    width: int
    has_encoder: bool
    source_is_causal: bool
    max_positions: int | None
    max_source_positions: int | None
    encodings: Encodings | None = None

    @property
    @abstractmethod
    def device(self) -> torch.device: ...

    @property
    @abstractmethod
    def dtype(self) -> torch.dtype: ...

    @property
    @abstractmethod
    def linear_layers(self) -> Mapping[str, tuple[int, int]]:
        """The sizes in and out of the layers that a summary's token passes before `lm_head`, by transformers' names."""

    @abstractmethod
    def token_embeddings(self) -> Tensor:
        """The decoder's input embeddings, [vocabulary, width]."""

    @abstractmethod
    def lane_size(self, shape: Shape) -> tuple[int, int]:
        """The tokens, and the bytes, that the KV cache holds for one lane."""

    @abstractmethod
    def open(self, shape: Shape, adapter: Lora | None = None, plain_beams: int = 0) -> Decoding:
        """An empty KV cache. An `adapter` applies to all but the first `plain_beams` of each lane's beams."""

    @abstractmethod
    def teacher_force(
        self, prompts: Sequence[Tokens], texts: Sequence[Sequence[Tokens]], adapter: Lora | None = None
    ) -> Iterator[ForwardOutput]:
        """Read each prompt's `texts`, which begin with the start token. Gradients reach only the `adapter`.

        Each output has all the texts of one or more prompts, end to end.
        """

    @abstractmethod
    def run_encoder(self, prompts: Sequence[Tokens]) -> Tensor:
        """The encoder's states [documents, positions, width], padded on the right."""

    def weight_bytes(self) -> int:
        """With the weights that a layer keeps packed, which are no parameters."""
        packed = [value for module in self.modules() for value in vars(module).values() if isinstance(value, Tensor)]
        return sum(weight.numel() * weight.element_size() for weight in [*self.parameters(), *packed])

    @torch.no_grad()
    def encode(self, prompts: Sequence[Tokens]) -> Tensor:
        """As `run_encoder`, from `encodings` where those have them."""
        return self.read_once(prompts, self.run_encoder) if self.keeps(prompts) else self.run_encoder(prompts)

    def keeps(self, prompts: Sequence[Tokens]) -> bool:
        """Whether what is read of `prompts` goes into `encodings`."""
        return self.encodings is not None and len(prompts) == 1 and not devices.fixed_shapes(self.device)

    def read_once(self, prompts: Sequence[Tokens], read: Callable[[Sequence[Tokens]], Tensor]) -> Tensor:
        """What `read` gives for `prompts` that this back end `keeps`, or what it gave before."""
        assert self.encodings is not None
        if (states := self.encodings.get(prompts[0])) is None:
            started = time.perf_counter()
            states = read(prompts)
            self.encodings.put(prompts[0], states, time.perf_counter() - started)
        return states


def prefill_groups(prompts: Sequence[Tokens], device: torch.device) -> list[slice]:
    """Which prompts to read together: on a CPU one at a time, with no padding; elsewhere a power of two."""
    longest = devices.round_size(max(map(len, prompts), default=1), device)
    most = max(1, GPU_PREFILL_TOKENS // longest) if devices.fixed_shapes(device) else 1
    groups, first = [], 0
    while first < len(prompts):
        size = 1 << (min(most, len(prompts) - first).bit_length() - 1)
        groups.append(slice(first, first + size))
        first += size
    return groups


def padded(rows: Sequence[Tokens], device: torch.device, fill: int = 0, left: bool = False, size: int = 0) -> Tensor:
    """`rows` as one tensor, as wide as the longest or as `size`."""
    table = numpy.full((len(rows), max(size, *map(len, rows))), fill, numpy.int64)
    for line, row in zip(table, rows, strict=True):
        first = len(line) - len(row) if left else 0
        line[first : first + len(row)] = row
    return torch.as_tensor(table, device=device)
