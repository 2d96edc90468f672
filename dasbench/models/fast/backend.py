"""The `fast` back end: a known family's weights in our own stack, with fused products and a paged KV cache."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain

import torch
from torch import Tensor, nn

from dasbench.models.backend import Backend, Decoding, ForwardOutput, Shape, Tokens, prefill_groups
from dasbench.models.fast import passes
from dasbench.models.fast.kernels import Linear
from dasbench.models.fast.lanes import Lanes
from dasbench.models.fast.stack import Stack
from dasbench.models.lora import Lora, low_rank

SUMMARY_TOKENS_AT_ONCE = 384  # Enough rows for the products to run at full speed, with logits that stay small.
FusedAdapter = Sequence[tuple[Linear, Tensor, Tensor]]


class FastBackend(Backend):
    """Without an encoder, the decoder reads the source too. `model` is transformers', which lends its names."""

    name = "fast"

    def __init__(
        self,
        model: nn.Module,
        decoder: Stack,
        lm_head: Linear,
        encoder: Stack | None = None,
        *,
        source_is_causal: bool = False,
        max_positions: int | None = None,
    ) -> None:
        super().__init__()
        self.decoder, self.lm_head, self.encoder = decoder, lm_head, encoder
        self.has_encoder, self.source_is_causal = encoder is not None, source_is_causal
        self.max_positions = self.max_source_positions = max_positions
        self.vocabulary_size, self.width = lm_head.weight.shape
        names = {id(module): name for name, module in model.named_modules()}
        blocks = [block for one in decoder.layers for block in (one.attention, one.cross, one.feed_forward) if block]
        self.fused = {
            linear: {names[part]: (linear.weight.shape[1], size) for part, size in linear.parts}
            for block in blocks
            for linear in (block.into, block.out)
        }

    @property
    def device(self) -> torch.device:
        return self.decoder.device

    @property
    def dtype(self) -> torch.dtype:
        return self.decoder.dtype

    @property
    def linear_layers(self) -> Mapping[str, tuple[int, int]]:
        return dict(sorted(part for parts in self.fused.values() for part in parts.items()))

    def token_embeddings(self) -> Tensor:
        vectors: Tensor = self.decoder.embedding.tokens(torch.arange(self.vocabulary_size, device=self.device))
        return vectors

    def lane_size(self, shape: Shape) -> tuple[int, int]:
        return Lanes.size(self.decoder, shape)

    def open(self, shape: Shape, adapter: Lora | None = None, plain_beams: int = 0) -> Decoding:
        for linear in self.lm_head, *self.fused:
            linear.transposed = None
        return _FastDecoding(self, shape, self._fuse(adapter), plain_beams)

    def teacher_force(
        self, prompts: Sequence[Tokens], texts: Sequence[Sequence[Tokens]], adapter: Lora | None = None
    ) -> Iterator[ForwardOutput]:
        fused, waiting, rows = self._fuse(adapter), [], 0
        for group in prefill_groups(prompts, self.device):
            waiting.append((self.prefill(prompts[group]), texts[group]))
            rows += sum(map(len, chain(*texts[group])))
            if rows >= SUMMARY_TOKENS_AT_ONCE or group.stop == len(prompts):
                with _adapted(fused, None):
                    states = passes.read_summary_groups(self.decoder, waiting)
                output = self.output(nn.functional.pad(states, (0, 0, 0, passes.spare_rows(self.decoder, rows))))
                waiting, rows = [], 0
                yield ForwardOutput(output.logits[: len(states)], states)

    def run_encoder(self, prompts: Sequence[Tokens]) -> Tensor:
        assert self.encoder is not None
        return passes.encode(self.encoder, prompts)

    @torch.no_grad()
    def prefill(self, prompts: Sequence[Tokens]) -> passes.SourceCache:
        if self.encoder is None and not self.keeps(prompts):
            return passes.read_prefix(self.decoder, prompts, self.source_is_causal)
        lengths = torch.tensor([len(prompt) for prompt in prompts], device=self.device)
        if self.encoder is not None:
            return passes.project(self.decoder, self.encode(prompts), lengths)
        keys, values = self.read_once(prompts, self._stacked_prefix).chunk(2)
        return passes.SourceCache(list(keys), list(values), lengths)

    def _stacked_prefix(self, prompts: Sequence[Tokens]) -> Tensor:
        """Every layer's keys, then every layer's values."""
        cache = passes.read_prefix(self.decoder, prompts, self.source_is_causal)
        return torch.stack([*cache.keys, *cache.values])

    def output(self, states: Tensor) -> ForwardOutput:
        return ForwardOutput(self.lm_head.forward(states).float(), states)

    def _fuse(self, adapter: Lora | None) -> FusedAdapter:
        """One pair of matrices for each of our products, which may stand for several of transformers' layers."""
        fused, matrices = [], adapter.matrices() if adapter else {}
        for linear, parts in self.fused.items():
            if (some := next((matrices[name][0] for name in parts if name in matrices), None)) is not None:
                pairs = [matrices.get(name, (some[:0], some.new_zeros(out, 0))) for name, (_, out) in parts.items()]
                downs, ups = zip(*pairs, strict=True)
                fused.append((linear, torch.cat(downs), torch.block_diag(*ups)))
        return fused


@contextmanager
def _adapted(adapter: FusedAdapter, where: Tensor | None) -> Iterator[None]:
    for linear, down, up in adapter:
        linear.lora = partial(low_rank, down=down, up=up, where=where)
    try:
        yield
    finally:
        for linear, _, _ in adapter:
            linear.lora = None


class _FastDecoding:
    refills = True

    def __init__(self, backend: FastBackend, shape: Shape, adapter: FusedAdapter, plain_beams: int) -> None:
        self.backend, self.beams, self.adapter, self.plain_beams = backend, shape.beams, adapter, plain_beams
        self.lanes = Lanes(backend.decoder, shape, shape.beams)
        self.fixed_shapes = self.lanes.cache.fixed_shapes

    def start(self, lanes: Sequence[int], prompts: Sequence[Tokens]) -> None:
        for group in prefill_groups(prompts, self.backend.device):
            self.lanes.start(lanes[group], self.backend.prefill(prompts[group]))

    def step(self, parents: Tensor, tokens: Tensor, live: Tensor) -> tuple[ForwardOutput, Tensor]:
        where = self.lanes.rows(live) % self.beams >= self.plain_beams if self.plain_beams else None
        with _adapted(self.adapter, where):
            states, rows = self.lanes.extend(parents, tokens, live)
        self.lanes.keep()
        return self.backend.output(states), rows

    def drop(self, lanes: Sequence[int]) -> None:
        self.lanes.drop(lanes)
