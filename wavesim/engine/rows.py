"""Rows of 64 lanes as LLVM vectors, so that lane loops are vectorised by construction."""

from __future__ import annotations

import functools
from collections.abc import Iterable

from llvmlite import ir
from numba.core import cgutils
from numba.core.registry import cpu_target

from wavesim.native.jit import jit
from wavesim.native.microops import LANES, ROW
from wavesim.native.pointers import I32, I64, MIXER, native, peek32, read, write

BIT, F32, F64 = ir.IntType(1), ir.FloatType(), ir.DoubleType()
WORDS, DOUBLES, BITS = (ir.VectorType(kind, LANES) for kind in (I32, I64, BIT))


@functools.cache
def host_has(feature: str) -> bool:
    """Whether the processor that numba compiles for has an LLVM feature, such as "f16c"."""
    return f"+{feature}" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")


def lanes_at_once() -> int:
    """A row that is written in narrower pieces than it is read in keeps the host waiting."""
    return 16 if host_has("avx512f") else 8


def like(value: ir.Value, element: ir.Type) -> ir.Type:
    """`element`, or a vector of it if `value` is one."""
    return ir.VectorType(element, value.type.count) if isinstance(value.type, ir.VectorType) else element


def constant(kind: ir.Type, number: float) -> ir.Constant:
    return ir.Constant(kind, [number] * kind.count if isinstance(kind, ir.VectorType) else number)


def splat(builder: ir.IRBuilder, value: ir.Value, count: int = LANES) -> ir.Value:
    empty = ir.Constant(ir.VectorType(value.type, count), ir.Undefined)
    first = builder.insert_element(empty, value, I32(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(I32, count), None))


def shuffle(builder: ir.IRBuilder, first: ir.Value, second: ir.Value, picks: Iterable[int]) -> ir.Value:
    numbers = list(picks)
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(I32, len(numbers)), numbers))


def call(builder: ir.IRBuilder, name: str, *arguments: ir.Value, result: ir.Type | None = None) -> ir.Value:
    """An LLVM intrinsic that is overloaded on its first argument."""
    kind = arguments[0].type
    vector = isinstance(kind, ir.VectorType)
    suffix = f"v{kind.count}{kind.element.intrinsic_name}" if vector else kind.intrinsic_name
    signature = ir.FunctionType(result or kind, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}")
    return builder.call(function, arguments)


def join(builder: ir.IRBuilder, low: ir.Value, high: ir.Value) -> ir.Value:
    wide = like(low, I64)
    return builder.or_(builder.zext(low, wide), builder.shl(builder.zext(high, wide), constant(wide, 32)))


def write_lanes(
    builder: ir.IRBuilder, address: ir.Value, value: ir.Value, lanes: ir.Value, offset: ir.Value | int = 0
) -> None:
    with builder.if_else(builder.icmp_signed("==", lanes, I64(-1)), likely=True) as (every, some):
        with every:
            write(builder, address, value, offset)
        with some:
            old = read(builder, address, value.type, offset)
            write(builder, address, builder.select(builder.bitcast(lanes, BITS), value, old), offset)


def _words(builder: ir.IRBuilder, number: ir.Value) -> ir.Value:
    return splat(builder, builder.trunc(number, I32))


def _mask(builder: ir.IRBuilder, test: str, row: ir.Value, number: ir.Value) -> ir.Value:
    bound = splat(builder, builder.trunc(number, row.type.element))
    return builder.bitcast(builder.icmp_unsigned(test, row, bound), I64)


@jit
def lane_address(rows: int, lane: int) -> int:
    return peek32(rows + 4 * lane) | peek32(rows + ROW + 4 * lane) << 32


@native
def lanes_at_least(builder: ir.IRBuilder, row: ir.Value, number: ir.Value) -> ir.Value:
    return _mask(builder, ">=", read(builder, row, WORDS), number)


@native
def lanes_holding(builder: ir.IRBuilder, row: ir.Value, number: ir.Value) -> ir.Value:
    return _mask(builder, "==", read(builder, row, WORDS), number)


@native
def lanes_in_piece(builder: ir.IRBuilder, addresses: ir.Value, start: ir.Value, size: ir.Value) -> ir.Value:
    """Of 64 addresses of 64 bits, those in [start, start + size)."""
    return _mask(builder, "<", builder.sub(read(builder, addresses, DOUBLES), splat(builder, start)), size)


@native
def lanes_beyond(builder: ir.IRBuilder, addresses: ir.Value, bits: ir.Value, most: ir.Value) -> ir.Value:
    """Those in which these bits of the address exceed a number."""
    return _mask(builder, ">", builder.and_(read(builder, addresses, DOUBLES), splat(builder, bits)), most)


@native
def differing_lanes(builder: ir.IRBuilder, first: ir.Value, second: ir.Value, bits: ir.Value) -> ir.Value:
    """Those in which two rows differ in any of these bits."""
    difference = builder.xor(read(builder, first, WORDS), read(builder, second, WORDS))
    return _mask(builder, "!=", builder.and_(difference, _words(builder, bits)), I64(0))


@native
def unaligned_lanes(builder: ir.IRBuilder, row: ir.Value) -> ir.Value:
    return _mask(builder, "!=", builder.and_(read(builder, row, WORDS), constant(WORDS, 3)), I64(0))


@native
def fill_row(builder: ir.IRBuilder, row: ir.Value, word: ir.Value) -> None:
    write(builder, row, _words(builder, word))


@native
def fill_pointers(builder: ir.IRBuilder, pointers: ir.Value, address: ir.Value) -> None:
    write(builder, pointers, splat(builder, address))


@native
def copy_row(builder: ir.IRBuilder, target: ir.Value, source: ir.Value) -> None:
    write(builder, target, read(builder, source, WORDS))


@native
def merge_row(builder: ir.IRBuilder, target: ir.Value, source: ir.Value, lanes: ir.Value) -> None:
    write_lanes(builder, target, read(builder, source, WORDS), lanes)


@native
def add_to_row(builder: ir.IRBuilder, target: ir.Value, source: ir.Value, number: ir.Value) -> None:
    write(builder, target, builder.add(read(builder, source, WORDS), _words(builder, number)))


@native
def widen_row(builder: ir.IRBuilder, target: ir.Value, source: ir.Value, start: ir.Value) -> None:
    """Each word is added to `start`."""
    offsets = builder.zext(read(builder, source, WORDS), DOUBLES)
    write(builder, target, builder.add(offsets, splat(builder, start)))


@native
def lanes_off_step(builder: ir.IRBuilder, row: ir.Value, step: ir.Value) -> ir.Value:
    """Those whose word is not the first lane's plus `step` for each lane between."""
    steps = builder.mul(ir.Constant(WORDS, list(range(LANES))), _words(builder, step))
    return _mask(builder, "!=", builder.sub(read(builder, row, WORDS), steps), read(builder, row, I64))


@native
def stray_lanes(
    builder: ir.IRBuilder, rows: ir.Value, start: ir.Value, reach: ir.Value, limits: ir.Value, size: ir.Value
) -> ir.Value:
    """Those with a limit below `size`, or outside [start, start + reach]. Its ends share a high word."""
    low, high = read(builder, rows, WORDS), read(builder, rows, WORDS, ROW)
    tests = (
        (">", builder.sub(low, _words(builder, start)), reach),
        ("!=", high, builder.lshr(start, I64(32))),
        ("<", read(builder, limits, WORDS), size),
    )
    strays = [builder.icmp_unsigned(test, row, _words(builder, number)) for test, row, number in tests]
    return builder.bitcast(functools.reduce(builder.or_, strays), I64)


@native
def lanes_off_pattern(builder: ir.IRBuilder, row: ir.Value, origin: ir.Value, pattern: ir.Value) -> ir.Value:
    """Those in which `row - origin` is not what `pattern` holds."""
    moved = builder.sub(read(builder, row, WORDS), _words(builder, origin))
    return builder.bitcast(builder.icmp_unsigned("!=", moved, read(builder, pattern, WORDS)), I64)


@native
def map_lanes(
    builder: ir.IRBuilder,
    pointers: ir.Value,
    low: ir.Value,
    high: ir.Value,
    lanes: ir.Value,
    start: ir.Value,
    reach: ir.Value,
    new_start: ir.Value,
) -> ir.Value:
    """Point the lanes whose address is in [start, start + reach] at `new_start` on, and return them."""
    addresses = join(builder, read(builder, low, WORDS), read(builder, high, WORDS))
    offsets = builder.sub(addresses, splat(builder, start))
    inside = builder.and_(_mask(builder, "<=", offsets, reach), lanes)
    write_lanes(builder, pointers, builder.add(offsets, splat(builder, new_start)), inside)
    return inside


@native
def relative_row(
    builder: ir.IRBuilder, target: ir.Value, source: ir.Value, lanes: ir.Value, origin: ir.Value
) -> ir.Value:
    """Write `source - origin`, zero outside `lanes`, and return a hash of that."""
    moved = builder.sub(read(builder, source, WORDS), _words(builder, origin))
    with builder.if_then(builder.icmp_signed("!=", lanes, I64(-1)), likely=False):
        write(builder, target, constant(WORDS, 0))
    write_lanes(builder, target, moved, lanes)
    row = builder.zext(read(builder, target, WORDS), DOUBLES)
    weights = ir.Constant(DOUBLES, [pow(MIXER, lane + 1, 1 << 63) for lane in range(LANES)])
    return call(builder, "vector.reduce.add", builder.mul(row, weights), result=I64)
