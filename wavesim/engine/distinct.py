"""Which lanes of an access are the first to reach their cache line, word or address."""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba.core import cgutils

from wavesim.engine.rows import BITS, DOUBLES, WORDS, call, constant, lanes_in_piece, shuffle, splat
from wavesim.native.jit import jit
from wavesim.native.microops import LANES
from wavesim.native.pointers import I32, I64, first_lane, native, peek64, read, write

_PART = 16  # lanes
_KEYS = 1 << 31


def _with_neighbours(builder: ir.IRBuilder, values: ir.Value) -> tuple[ir.Value, ir.Value]:
    return values, shuffle(builder, values, values, [0, *range(LANES - 1)])


def _against_neighbour(test: str) -> Any:
    def emit(builder: ir.IRBuilder, addresses: ir.Value, shift: ir.Value) -> ir.Value:
        pieces = builder.lshr(read(builder, addresses, DOUBLES), splat(builder, shift))
        return builder.bitcast(builder.icmp_signed(test, *_with_neighbours(builder, pieces)), I64)

    return native(emit)


_rising, _falling = _against_neighbour(">"), _against_neighbour("<")


@native
def adjoining_lanes(builder: ir.IRBuilder, addresses: ir.Value, size: ir.Value) -> ir.Value:
    """Those whose address is that of the lane before, or `size` further."""
    gaps = builder.sub(*_with_neighbours(builder, read(builder, addresses, DOUBLES)))
    same, next_to = (builder.icmp_signed("==", gaps, splat(builder, each)) for each in (I64(0), size))
    return builder.bitcast(builder.or_(same, next_to), I64)


@native
def _repeating(
    builder: ir.IRBuilder, addresses: ir.Value, lanes: ir.Value, start: ir.Value, shift: ir.Value
) -> ir.Value:
    """Those whose piece a lower one has. All pairs are compared, by the low bits of their piece's number."""
    offsets = builder.sub(read(builder, addresses, DOUBLES), splat(builder, start))
    keys = builder.trunc(builder.lshr(offsets, splat(builder, shift)), WORDS)
    keys = builder.select(builder.bitcast(lanes, BITS), keys, ir.Constant(WORDS, list(range(-LANES, 0))))
    row = cgutils.alloca_once(builder, WORDS)
    write(builder, row, keys)
    found = I64(0)
    for first in range(0, LANES, _PART):
        own = shuffle(builder, keys, keys, range(first, first + _PART))
        nearest = constant(own.type, -1)
        for other in range(first + _PART - 1):
            key = read(builder, row, I32, 4 * other)
            difference = builder.xor(own, splat(builder, key, _PART))
            is_lower = ir.Constant(own.type, [-(first + lane <= other) for lane in range(_PART)])
            nearest = call(builder, "umin", nearest, builder.or_(difference, is_lower))
        zeros = builder.bitcast(builder.icmp_signed("==", nearest, constant(own.type, 0)), ir.IntType(_PART))
        found = builder.or_(found, builder.shl(builder.zext(zeros, I64), I64(first)))
    return found


@jit
def leading_lanes(addresses: int, lanes: int, shift: int) -> int:
    """Of 64 addresses of 64 bits, the lowest of `lanes` in each aligned piece of 2 ** `shift` bytes."""
    if not lanes & lanes + 1 and not lanes & _falling(addresses, shift):
        return lanes & (_rising(addresses, shift) | 1)
    leaders = 0
    while lanes:
        start = (peek64(addresses + 8 * first_lane(lanes)) >> shift) // _KEYS * _KEYS << shift
        near = lanes & lanes_in_piece(addresses, start, _KEYS << shift)
        leaders, lanes = leaders | near & ~_repeating(addresses, near, start, shift), lanes & ~near
    return leaders
