"""Attention on a CPU, compiled by Numba: one call a layer, for any rows of any documents.

With a handful of queries a document, torch's batched products run at a tenth of the processor's rate. Here five
queries share each read of their source's keys and values, and nothing is padded, masked or reordered.
"""

import threading
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numba
import numpy
import torch
from numba import types
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from dasbench.models.fast.simd import WIDTH, compiled, exp, larger, largest, load, prefetch, spread, store, total

TILE = 5  # Queries that share a read, each with a running sum in registers.
AHEAD = 32  # Vectors between asking memory for one and using it.
BLOCK = 64  # Slots of one lane that lie together, so that memory is touched only as a summary grows.
Array = NDArray[Any]
Signature = Callable[[Any], tuple[Any, ...]]
"""A kernel's argument types, given the type in which keys and values are stored."""
_NO_SLOTS = numpy.zeros((0,) * 7, numpy.float32)
_ONE_AT_A_TIME = threading.Lock()  # Numba's own thread pool, which serves where there is no OpenMP, needs it.


class Rows(NamedTuple):
    """What each query attends to: the start of its lane's source, and then a path of that lane's slots."""

    lanes: Array  # [rows], with a lane's rows together
    source_lengths: Array  # [rows]
    path_lengths: Array  # [rows]
    bias_starts: Array  # [rows]: where in the bias its first key is
    paths: Array  # [rows, longest]: the last slot of each is the query's own


def vectors_in(size: int) -> int:
    return -(-size // WIDTH)


def source_shapes(lanes: int, key_heads: int, positions: int, head_size: int) -> list[tuple[int, ...]]:
    """The keys, transposed in pages of one vector, and the values."""
    pages, parts = vectors_in(positions), vectors_in(head_size)
    return [(lanes, key_heads, pages, head_size, WIDTH), (lanes, key_heads, parts, positions, WIDTH)]


def summary_shape(lanes: int, slots: int, layers: int, key_heads: int, head_size: int) -> tuple[int, ...]:
    return lanes, -(-slots // BLOCK), layers, 2, key_heads, BLOCK, vectors_in(head_size) * WIDTH


def raw(tensor: Tensor) -> Array:
    """As the kernels read it: bfloat16 as its bits, and anything else as float32."""
    return (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor.float()).numpy()


def store_source(keys: Tensor, values: Tensor, key_pages: Array, value_pages: Array) -> None:
    """Lay one document's [key heads, positions, d] into one lane."""
    _call(_store_source, _store_types, key_pages.dtype, raw(keys), raw(values), key_pages, value_pages)


def attend(
    query: Tensor,
    rows: Rows,
    source: tuple[Array, Array],
    bias: Array,
    scale: float,
    written: tuple[Tensor, Tensor, Array, int] | None = None,
) -> Tensor:
    """[rows, heads × d]. `written` is the rows' own keys and values, the slots that take them, and the layer.

    `bias` [heads or 1, n] must reach one vector beyond each row's last key.
    """
    queries = _whole_vectors(query)
    own = (queries, queries, _NO_SLOTS, 0)
    if written is not None:
        own = (_whole_vectors(written[0]), _whole_vectors(written[1]), *written[2:])
    mixed = numpy.empty(queries.shape, numpy.float32)
    _call(_attend, _attend_types, source[0].dtype, queries, *rows, *source, bias, scale, *own, mixed)
    return torch.from_numpy(mixed[:, :, : query.shape[2]].reshape(len(mixed), -1)).to(query.dtype)


def _whole_vectors(heads: Tensor) -> Array:
    assert heads.stride(2) == 1
    lacking = -heads.shape[2] % WIDTH
    return (functional.pad(heads, (0, lacking)) if lacking else heads).float().numpy()


def _call(function: Callable[..., None], signature: Signature, dtype: numpy.dtype[Any], *arguments: Any) -> None:
    with _ONE_AT_A_TIME:
        kernel = _kernel(function, signature, dtype)
        numba.set_num_threads(min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS))
        kernel(*arguments)


@cache
def _kernel(function: Callable[..., None], signature: Signature, dtype: numpy.dtype[Any]) -> Any:
    threads = torch.get_num_threads()
    numba.get_num_threads()  # Starts Numba's threads, which resets the count of the OpenMP that it shares with torch.
    if torch.get_num_threads() != threads:
        torch.set_num_threads(threads)
    return compiled(function, signature(numba.from_dtype(dtype)), parallel=True)


def _dense(kind: Any, dimensions: int) -> Any:
    return types.Array(kind, dimensions, "C")


def _store_types(stored: Any) -> tuple[Any, ...]:
    return *[stored[:, :, :]] * 2, *[_dense(stored, 4)] * 2


def _store_source(keys: Array, values: Array, key_pages: Array, value_pages: Array) -> None:
    key_heads, positions, size = keys.shape
    for head in numba.prange(key_heads):
        for position in range(positions):
            for d in range(size):
                key_pages[head, position // WIDTH, d, position % WIDTH] = keys[head, position, d]
            for part in range(value_pages.shape[1]):
                for d in range(min(WIDTH, size - part * WIDTH)):
                    value_pages[head, part, position, d] = values[head, position, part * WIDTH + d]


def _weighted_sums(weights: Array, table: Array, count: int, sums: Array, at: int) -> None:
    """For each of the tile's queries, the first `count` vectors of `table`, weighted and summed."""
    a = b = c = d = e = spread(0)
    for place in range(count):
        prefetch(table, (place + AHEAD, 0))
        vector = load(table, (place, 0))
        a = a + spread(weights[0, place]) * vector
        b = b + spread(weights[1, place]) * vector
        c = c + spread(weights[2, place]) * vector
        d = d + spread(weights[3, place]) * vector
        e = e + spread(weights[4, place]) * vector
    store(sums, (0, at), a)
    store(sums, (1, at), b)
    store(sums, (2, at), c)
    store(sums, (3, at), d)
    store(sums, (4, at), e)


def _weigh(scores: Array, count: int, bias: Array, scale: float) -> Any:
    """Turn the first `count` scores into a softmax's numerators, with next to nothing after. Returns their sum."""
    store(scores, (count,), spread(-numpy.inf))
    peak, mass = spread(-numpy.inf), spread(0)
    for at in range(0, count, WIDTH):
        vector = load(scores, (at,)) * spread(scale) + load(bias, (at,))
        store(scores, (at,), vector)
        peak = larger(peak, vector)
    shift = spread(-largest(peak))
    for at in range(0, count, WIDTH):
        vector = exp(load(scores, (at,)) + shift)
        store(scores, (at,), vector)
        mass = mass + vector
    return total(mass)


weighted_sums, weigh = numba.njit(_weighted_sums), numba.njit(_weigh)


def _attend_types(stored: Any) -> tuple[Any, ...]:
    floats, numbers = types.float32[:, :, :], _dense(types.int64, 1)
    return (
        *(floats, *[numbers] * 4, _dense(types.int64, 2), *[_dense(stored, 5)] * 2, _dense(types.float32, 2)),
        *(types.float32, floats, floats, _dense(types.float32, 7), types.int64, _dense(types.float32, 3)),
    )


def _attend(
    queries: Array,
    lanes: Array,
    source_lengths: Array,
    path_lengths: Array,
    bias_starts: Array,
    paths: Array,
    source_keys: Array,
    source_values: Array,
    bias: Array,
    scale: float,
    keys: Array,
    values: Array,
    summary: Array,
    depth: int,
    mixed: Array,
) -> None:
    rows, heads, padded = queries.shape
    _, key_heads, _, size, _ = source_keys.shape
    group = heads // key_heads
    capacity = source_values.shape[3] + paths.shape[1] + WIDTH

    # A tile is up to five (row, head) pairs that share a lane and a key head.
    starts, tiles = numpy.empty(rows * group + 1, numpy.int64), 0
    for pair in range(rows * group):
        if not pair or pair - starts[tiles - 1] == TILE or lanes[pair // group] != lanes[(pair - 1) // group]:
            starts[tiles] = pair
            tiles += 1
    starts[tiles] = rows * group

    for task in numba.prange(key_heads * tiles):
        key_head, tile = divmod(numpy.int64(task), tiles)
        first, beyond = starts[tile], starts[tile + 1]
        lane, longest = lanes[first // group], 0
        query, sums = numpy.empty((TILE, padded), numpy.float32), numpy.empty((TILE, padded), numpy.float32)
        scores, masses = numpy.empty((TILE, capacity), numpy.float32), numpy.empty(TILE, numpy.float32)
        for n in range(TILE):
            row, member = divmod(min(first + n, beyond - 1), group)
            longest = max(longest, source_lengths[row])
            for at in range(0, padded, WIDTH):
                store(query, (n, at), load(queries, (row, key_head * group + member, at)))
        for at in range(0, longest, WIDTH):
            weighted_sums(query, source_keys[lane, key_head, at // WIDTH], size, scores, at)

        for n in range(beyond - first):
            row, member = divmod(first + n, group)
            read, written = source_lengths[row], path_lengths[row]
            if written:
                block, slot = divmod(paths[row, written - 1], BLOCK)
                for at in range(0, padded, WIDTH):
                    store(summary, (lane, block, depth, 0, key_head, slot, at), load(keys, (row, key_head, at)))
                    store(summary, (lane, block, depth, 1, key_head, slot, at), load(values, (row, key_head, at)))
            for step in range(written):
                block, slot = divmod(paths[row, step], BLOCK)
                product = spread(0)
                for at in range(0, padded, WIDTH):
                    prefetch(summary, (lane, block, depth, 1, key_head, slot, at))
                    product = product + load(query, (n, at)) * load(
                        summary, (lane, block, depth, 0, key_head, slot, at)
                    )
                scores[n, read + step] = total(product)
            line = bias[(key_head * group + member) % len(bias), bias_starts[row] :]
            masses[n] = weigh(scores[n], read + written, line, scale)
            for position in range(read + written, longest):
                scores[n, position] = 0

        for at in range(0, padded, WIDTH):
            weighted_sums(scores, source_values[lane, key_head, at // WIDTH], longest, sums, at)
        for n in range(beyond - first):
            row, member = divmod(first + n, group)
            for at in range(0, padded, WIDTH):
                mix = load(sums, (n, at))
                for step in range(path_lengths[row]):
                    block, slot = divmod(paths[row, step], BLOCK)
                    value = load(summary, (lane, block, depth, 1, key_head, slot, at))
                    mix = mix + spread(scores[n, source_lengths[row] + step]) * value
                store(mixed, (row, key_head * group + member, at), mix * spread(1 / masses[n]))
