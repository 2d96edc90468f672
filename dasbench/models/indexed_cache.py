"""The cache for a CPU: only live hypotheses are computed, and each reads only its own keys.

With a handful of queries a document, batched matrix products run at a tenth of the CPU's rate.
`embedding_bag` is a weighted sum of table rows, which is just what attention needs, and is twice as fast:
scores are the rows of the transposed keys weighted by the query, and the result is the values weighted by
the attention. It also takes any rows, so that lanes may be at different steps and nothing is ever moved.
"""

import math
import warnings

import numpy
import torch
from torch import Tensor
from torch.nn import functional

from dasbench.models.cache import Cache, Step
from dasbench.models.passes import Memory
from dasbench.models.stack import Attention, Stack, as_bias

PAGE = 128  # Source positions in one row of the transposed keys: few enough to stay in vector registers.
BLOCK = 64  # Slots of one lane that lie together, so that memory is touched only as a summary grows.

warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")


def _zeros(shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
    """NumPy's zeros cost nothing until they are touched, and come in huge pages where there are any."""
    return torch.from_numpy(numpy.zeros(math.prod(shape) * dtype.itemsize, numpy.uint8)).view(dtype).view(shape)


def _weighted_sums(table: Tensor, rows: Tensor, starts: Tensor, weights: Tensor) -> Tensor:
    flat = table.view(-1, table.shape[-1])
    return torch.embedding_bag(flat, rows, starts, False, 0, False, weights.reshape(-1), True)[0]


class IndexedCache(Cache):
    fixed_shapes = False

    def __init__(self, stack: Stack, lanes: int, source_capacity: int, slots: int) -> None:
        self.stack = stack
        pages = -(-source_capacity // PAGE)
        front = (len(stack.layers), lanes, stack.key_heads)
        self.source_keys = _zeros((*front, pages, stack.head_size, PAGE), stack.dtype)
        self.source_values = _zeros((*front, pages * PAGE, stack.head_size), stack.dtype)
        blocks = (lanes, -(-slots // BLOCK), len(stack.layers), 2, stack.key_heads, BLOCK, stack.head_size)
        self.summary = _zeros(blocks, torch.float32)
        # Each layer's keys and values, as tables in which `place` finds a slot's row for the first head.
        rows, stride = self.summary.view(-1, stack.head_size), stack.key_heads * BLOCK
        size = len(rows) - (2 * len(stack.layers) - 1) * stride
        self.tables = [rows[first * stride :][:size] for first in range(2 * len(stack.layers))]

    def place(self, lanes: Tensor, slots: Tensor) -> Tensor:
        block = lanes * self.summary.shape[1] + slots // BLOCK
        return block * (self.summary.stride(1) // self.stack.head_size) + slots % BLOCK

    def move(self, lanes: Tensor, origins: Tensor, destinations: Tensor) -> None:
        moved = self.summary[lanes, origins // BLOCK, ..., origins % BLOCK, :]
        self.summary[lanes, destinations // BLOCK, ..., destinations % BLOCK, :] = moved

    def store_sources(self, lanes: Tensor, memory: Memory) -> None:
        for depth, (keys, values) in enumerate(zip(memory.keys, memory.values, strict=True)):
            size = keys.shape[2]
            paged = functional.pad(keys, (0, 0, 0, -size % PAGE)).unflatten(2, (-1, PAGE)).transpose(3, 4)
            for document, lane in enumerate(lanes.tolist()):
                self.source_keys[depth, lane, :, : paged.shape[2]] = paged[document]
                self.source_values[depth, lane, :, :size] = values[document]

    def attention(self, step: Step) -> Attention:
        return _IndexedAttention(self, step)


class _IndexedAttention:
    """All indices are made once a step. Heads come first, so that a document's rows reread warm keys."""

    def __init__(self, cache: IndexedCache, step: Step) -> None:
        self.cache, self.step = cache, step
        stack = cache.stack

        def count(size: int, stride: int = 1) -> Tensor:
            return torch.arange(0, size * stride, stride, dtype=torch.int32, device="cpu")

        key_heads = count(stack.heads) // (stack.heads // stack.key_heads)
        tables = (step.lanes.int() * stack.key_heads + key_heads[:, None])[:, :, None]  # [heads, rows, 1]

        self.pages = -(-step.longest_source // PAGE)
        size, capacity = self.pages * PAGE, cache.source_keys.shape[3]
        self.key_rows = (tables * (capacity * stack.head_size) + count(self.pages * stack.head_size)).view(-1)
        self.key_starts = count(tables.numel() * self.pages + 1, stack.head_size)
        self.value_rows = (tables * (capacity * PAGE) + count(size)).view(-1)
        self.value_starts = count(tables.numel() + 1, size)

        back = count(step.paths.shape[1]) - step.steps[:, None]  # [rows, horizon]
        self.written = (cache.place(step.lanes, step.slots)[:, None] + count(stack.key_heads, BLOCK)).flatten()
        self.filled = (back <= 0).expand(stack.heads, -1, -1).flatten().nonzero()[:, 0]
        places = cache.place(step.lanes[:, None], step.paths) + key_heads[:, None, None] * BLOCK
        self.ancestors = places.view(-1).index_select(0, self.filled)
        self.ancestor_starts = functional.pad((step.steps + 1).repeat(stack.heads).cumsum(0), (1, 0))
        self.pattern = torch.sparse_csr_tensor(
            self.ancestor_starts,
            self.ancestors,
            torch.zeros(len(self.ancestors), device="cpu"),
            (tables.numel(), len(cache.tables[0])),
            device="cpu",
            check_invariants=False,
        )

        source_distance = count(size) - step.source_lengths[:, None]
        self.source_bias = as_bias(source_distance < 0, stack.dtype)
        distance, visible = back, back <= 0
        if not stack.has_encoder:
            distance = torch.cat([source_distance - step.steps[:, None], back], 1)
            visible = torch.cat([source_distance < 0, visible], 1)
        windows = {layer.window for layer in stack.layers}
        self.biases = {window: stack.bias(distance, visible, window, torch.float32) for window in windows}

    def _source_scores(self, depth: int, query: Tensor) -> Tensor:
        weights = query.transpose(0, 1)[:, :, None].expand(-1, -1, self.pages, -1)
        scores = _weighted_sums(self.cache.source_keys[depth], self.key_rows, self.key_starts, weights)
        return scores.view(query.shape[1], len(query), -1)

    def _source_mix(self, depth: int, weights: Tensor) -> Tensor:
        values = self.cache.source_values[depth]
        return _weighted_sums(values, self.value_rows, self.value_starts, weights.to(values.dtype))

    def over_self(self, depth: int, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        rows, heads, size = query.shape
        layer, horizon = self.cache.stack.layers[depth], self.step.paths.shape[1]
        keys, values = self.cache.tables[2 * depth : 2 * depth + 2]
        keys.index_copy_(0, self.written, key.reshape(-1, size).float())
        values.index_copy_(0, self.written, value.reshape(-1, size).float())

        queries = query.transpose(0, 1).reshape(-1, size).float()
        products = torch.sparse.sampled_addmm(self.pattern, queries, keys.T, beta=0).values()
        scores = products.new_zeros(heads * rows * horizon).scatter_(0, self.filled, products).view(heads, rows, -1)
        if not self.cache.stack.has_encoder:
            scores = torch.cat([self._source_scores(depth, query), scores], 2)
        weights = torch.add(self.biases[layer.window], scores, alpha=layer.scale).softmax(-1)

        own = weights[..., -horizon:].reshape(-1).index_select(0, self.filled)
        mixed = _weighted_sums(values, self.ancestors, self.ancestor_starts, own)
        if not self.cache.stack.has_encoder:
            mixed += self._source_mix(depth, weights[..., :-horizon])
        return mixed.view(heads, rows, size).transpose(0, 1).reshape(rows, -1).to(query.dtype)

    def over_source(self, depth: int, query: Tensor) -> Tensor:
        scores = self._source_scores(depth, query)
        torch.add(self.source_bias, scores, alpha=self.cache.stack.layers[depth].scale, out=scores)
        mixed = self._source_mix(depth, scores.softmax(-1))
        return mixed.view(query.shape[1], len(query), -1).transpose(0, 1).flatten(1)
