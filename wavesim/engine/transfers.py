"""Moves between memory, where a lane's dwords are neighbours, and registers, where each has its own row.

Eight lanes move at a time, by shuffles that stay within 128 bits: hosts have those, and LLVM does not
find them by itself.
"""

from __future__ import annotations

from collections.abc import Callable

from llvmlite import ir
from numba.core import cgutils

from wavesim.engine.rows import host_has
from wavesim.native.jit import jit
from wavesim.native.microops import ROW
from wavesim.native.pointers import I32, I64, native, peek8, poke8, read, write

_BATCH = 8
_EIGHT = ir.VectorType(I32, _BATCH)

Locate = Callable[[ir.Value], ir.Value]


def _shuffle(builder: ir.IRBuilder, first: ir.Value, second: ir.Value, *picks: int) -> ir.Value:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(I32, len(picks)), list(picks)))


def _in_halves(builder: ir.IRBuilder, first: ir.Value, second: ir.Value, *picks: int) -> ir.Value:
    """The same four picks in each half; 4 to 7 are from `second`."""
    low = [pick + 4 * (pick >= 4) for pick in picks]
    return _shuffle(builder, first, second, *low, *(pick + 4 for pick in low))


def _joined(builder: ir.IRBuilder, first: ir.Value, second: ir.Value) -> ir.Value:
    return _shuffle(builder, first, second, *range(2 * first.type.count))


def _transposed(builder: ir.IRBuilder, vectors: list[ir.Value]) -> list[ir.Value]:
    """Each half of four vectors is a 4 x 4 matrix."""
    pairs = [
        [_in_halves(builder, *vectors[start : start + 2], *picks) for start in (0, 2)]
        for picks in ((0, 4, 1, 5), (2, 6, 3, 7))
    ]
    return [_in_halves(builder, *pair, *picks) for pair in pairs for picks in ((0, 1, 4, 5), (2, 3, 6, 7))]


def _read_batch(builder: ir.IRBuilder, places: list[ir.Value], dwords: int) -> list[ir.Value]:
    if dwords == 1:
        row = _EIGHT(ir.Undefined)
        for lane, place in enumerate(places):
            row = builder.insert_element(row, read(builder, place, I32), I32(lane))
        return [row]
    pieces = [read(builder, place, ir.VectorType(I32, dwords)) for place in places]
    if dwords == 2:
        pieces = [_joined(builder, *pieces[lane : lane + 2]) for lane in range(0, _BATCH, 2)]
    vectors = [
        _joined(builder, low, high) for low, high in zip(pieces[:dwords], pieces[dwords:], strict=True)
    ]
    if dwords == 2:
        return [_in_halves(builder, *vectors, *picks) for picks in ((0, 2, 4, 6), (1, 3, 5, 7))]
    return _transposed(builder, vectors)


def _write_batch(builder: ir.IRBuilder, places: list[ir.Value], rows: list[ir.Value]) -> None:
    """In lane order, so that the last lane wins an address."""
    dwords = len(rows)
    if dwords == 1:
        for lane, place in enumerate(places):
            write(builder, place, builder.extract_element(rows[0], I32(lane)))
        return
    if dwords == 2:
        vectors = [_in_halves(builder, *rows, *picks) for picks in ((0, 4, 1, 5), (2, 6, 3, 7))]
    else:
        vectors = _transposed(builder, rows)
    for lane, place in enumerate(places):
        vector, first = divmod(lane % 4 * dwords, 4)
        first += lane // 4 * 4
        write(
            builder, place, _shuffle(builder, vectors[vector], vectors[vector], *range(first, first + dwords))
        )


@jit
def copy_bytes(target: int, source: int, count: int) -> None:
    for byte in range(count):
        poke8(target + byte, peek8(source + byte))


@jit
def is_batched(size: int) -> bool:
    return size == 4 or size == 8 or size == 16


def _move(
    builder: ir.IRBuilder, locate: Locate, lanes: ir.Value, data: ir.Value, size: ir.Value, reading: ir.Value
) -> None:
    def batches(dwords: int, reads: bool) -> None:
        # What is written in narrower pieces than it is read in keeps the host waiting.
        together = 2 if reads and host_has("avx512f") else 1
        with cgutils.for_range_slice(builder, I64(0), lanes, I64(together * _BATCH)) as (first, _):
            places = [locate(builder.add(first, I64(lane))) for lane in range(together * _BATCH)]
            registers = builder.add(data, builder.shl(first, I64(2)))
            if reads:
                parts = [_read_batch(builder, places[n * _BATCH :][:_BATCH], dwords) for n in range(together)]
                for dword, row in enumerate(zip(*parts, strict=True)):
                    write(builder, registers, _joined(builder, *row) if row[1:] else row[0], dword * ROW)
            else:
                _write_batch(
                    builder, places, [read(builder, registers, _EIGHT, n * ROW) for n in range(dwords)]
                )

    for dwords in (1, 2, 4):
        with (
            builder.if_then(builder.icmp_signed("==", size, I64(4 * dwords))),
            builder.if_else(builder.icmp_signed("!=", reading, I64(0))) as directions,
        ):
            for direction, reads in zip(directions, (True, False), strict=True):
                with direction:
                    batches(dwords, reads)


@native
def move_at_pointers(builder: ir.IRBuilder, start: ir.Value, pointers: ir.Value, *transfer: ir.Value) -> None:
    """`transfer` is the number of lanes, the first row, 4, 8 or 16 bytes, and whether memory is read."""

    def locate(lane: ir.Value) -> ir.Value:
        return builder.add(start, read(builder, pointers, I64, builder.shl(lane, I64(3))))

    _move(builder, locate, *transfer)


@native
def move_at_offsets(builder: ir.IRBuilder, start: ir.Value, offsets: ir.Value, *transfer: ir.Value) -> None:
    """As `move_at_pointers`, whose offsets from `start` have 64 bits, for a row of 32-bit ones."""

    def locate(lane: ir.Value) -> ir.Value:
        return builder.add(start, builder.zext(read(builder, offsets, I32, builder.shl(lane, I64(2))), I64))

    _move(builder, locate, *transfer)
