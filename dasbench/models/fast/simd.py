"""A vector of floats for Numba. LLVM spreads it over whatever registers the processor has.

Numba's disk cache watches only a kernel's own file. With a change here, change the files of the kernels too.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen
from numba.extending import intrinsic, models, overload, register_model

_FEATURES = codegen.get_host_cpu_features() if numba.config.CPU_FEATURES is None else numba.config.CPU_FEATURES
WIDTH = 64 if "+avx512f" in _FEATURES else 16
"""Attention's five running sums must fit in the registers. With AVX2, sums of 64 spill, and take 2.5 times as long."""
CACHE_LINE = 64
_FLOATS, _INTEGERS = ir.VectorType(ir.FloatType(), WIDTH), ir.VectorType(ir.IntType(32), WIDTH)


class Vector(types.Type):  # type: ignore[misc]
    pass


VECTOR = Vector("dasbench.Vector")
register_model(Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def compiled(function: Callable[..., Any], *signature: Any, parallel: bool = False) -> Any:
    """The machine code is kept on disk, wherever Numba finds a folder that it may write to."""
    try:
        return numba.njit(*signature, parallel=parallel, error_model="numpy", cache=True)(function)
    except RuntimeError:
        return numba.njit(*signature, parallel=parallel, error_model="numpy")(function)


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any, vector: Any) -> Any:
    kind, index_kinds = signature.args[:2]
    array = context.make_array(kind)(context, builder, arguments[0])
    index = cgutils.unpack_tuple(builder, arguments[1])
    index = [context.cast(builder, one, its, types.intp) for one, its in zip(index, index_kinds, strict=True)]
    return builder.bitcast(cgutils.get_item_pointer(context, builder, kind, array, index), vector.as_pointer())


def _load(_: Any, array: Any, index: Any) -> Any:
    """The floats that start at `index`, with no check of bounds. An array of uint16 holds bfloat16."""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if array.dtype == types.float32:
            return builder.load(_pointer(context, builder, signature, arguments, _FLOATS), align=4)
        halves = ir.VectorType(ir.IntType(16), WIDTH)
        bits = builder.load(_pointer(context, builder, signature, arguments, halves), align=2)
        return builder.bitcast(builder.shl(builder.zext(bits, _INTEGERS), _INTEGERS([16] * WIDTH)), _FLOATS)

    return VECTOR(array, index), code


def _store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _pointer(context, builder, signature, arguments, _FLOATS), align=4)

    return (types.none(array, index, vector), code) if array.dtype == types.float32 else None


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask for a vector that will soon be loaded. It may lie outside the array."""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        byte, number = ir.IntType(8), ir.IntType(32)
        first = _pointer(context, builder, signature, arguments, byte)
        kind = ir.FunctionType(ir.VoidType(), [first.type, number, number, number])
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for line in range(0, WIDTH * array.dtype.bitwidth // 8, CACHE_LINE):
            builder.call(fetch, [builder.gep(first, [number(line)]), number(0), number(2), number(1)])

    return types.none(array, index), code


def _spread(_: Any, number: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_FLOATS(ir.Undefined), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, _INTEGERS(None))

    return VECTOR(types.float32), code


def _operation(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, a, b: (VECTOR(a, b), lambda context, builder, kinds, both: emit(builder, *both)))


def _reduction(emit: Callable[..., Any]) -> Any:
    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (vector,) = arguments
        while (half := vector.type.count // 2) >= 1:
            places = (ir.VectorType(ir.IntType(32), half)(list(range(first, first + half))) for first in (0, half))
            vector = emit(builder, *(builder.shuffle_vector(vector, vector, part) for part in places))
        return builder.extract_element(vector, ir.IntType(32)(0))

    return intrinsic(lambda _, vector: (types.float32(vector), code))


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _sum(builder: Any, a: Any, b: Any) -> Any:
    return builder.fadd(a, b, flags=["contract"])


def _double(builder: Any, a: Any, times: Any) -> Any:
    exponent = builder.shl(builder.bitcast(times, _INTEGERS), _INTEGERS([23] * WIDTH))
    return builder.fmul(a, builder.bitcast(exponent, _FLOATS))


load, store, prefetch, spread = map(intrinsic, (_load, _store, _prefetch, _spread))
larger, largest, total = _operation(_larger), _reduction(_larger), _reduction(_sum)
_add, _doubled = _operation(_sum), _operation(_double)
_multiply = _operation(lambda builder, a, b: builder.fmul(a, b, flags=["contract"]))
overload(operator.add)(lambda a, b: (lambda a, b: _add(a, b)) if a == b == VECTOR else None)
overload(operator.mul)(lambda a, b: (lambda a, b: _multiply(a, b)) if a == b == VECTOR else None)

_ROUNDER = 1.5 * 2**23 + 127  # Adding it leaves a whole number, biased as an exponent is, in a float's lowest bits.
_LOG_2_HIGH, _LOG_2_LOW = 0.693359375, -2.12194440e-4


def _exp(x: Any) -> Any:
    """To a float's precision for -60 ≤ x ≤ 0, and e^-60 below. NaN stays NaN."""
    x = larger(spread(-60), x)
    rounded = x * spread(1.4426950408889634) + spread(_ROUNDER)
    halvings = rounded + spread(-_ROUNDER)
    rest = x + halvings * spread(-_LOG_2_HIGH) + halvings * spread(-_LOG_2_LOW)
    series = spread(1 / 5040)
    for factor in (1 / 720, 1 / 120, 1 / 24, 1 / 6, 1 / 2, 1.0, 1.0):
        series = series * rest + spread(factor)
    return _doubled(series, rounded)


exp = numba.njit(_exp, forceinline=True)
