"""Moves between memory, where a lane's dwords are neighbours, and registers, where each has its own row.

Scattered lanes move eight at a time, by shuffles that stay within 128 bits: hosts have those, and LLVM does
not find them by itself. Stores go in lane order, so that the last lane wins an address.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from wavesim.engine.rows import lanes_at_once, lanes_off_step, shuffle
from wavesim.native.jit import jit
from wavesim.native.microops import ROW
from wavesim.native.pointers import I32, I64, keep_apart, native, peek8, peek32, poke8, read, write

_BATCH = 8
_EIGHT = ir.VectorType(I32, _BATCH)
_BATCHED_SIZES = (1, 2, 4, 8, 16)

Locate = Callable[[ir.Value], ir.Value]


def _in_halves(builder: ir.IRBuilder, first: ir.Value, second: ir.Value, *picks: int) -> ir.Value:
    """The same four picks in each half; 4 to 7 are from `second`."""
    low = [pick + 4 * (pick >= 4) for pick in picks]
    return shuffle(builder, first, second, [*low, *(pick + 4 for pick in low)])


def _joined(builder: ir.IRBuilder, first: ir.Value, second: ir.Value) -> ir.Value:
    return shuffle(builder, first, second, range(2 * first.type.count))


def _transposed(builder: ir.IRBuilder, vectors: list[ir.Value]) -> list[ir.Value]:
    """Each half of four vectors is a 4 x 4 matrix."""
    pairs = [
        [_in_halves(builder, *vectors[start : start + 2], *picks) for start in (0, 2)]
        for picks in ((0, 4, 1, 5), (2, 6, 3, 7))
    ]
    return [_in_halves(builder, *pair, *picks) for pair in pairs for picks in ((0, 1, 4, 5), (2, 3, 6, 7))]


def _read_batch(builder: ir.IRBuilder, places: list[ir.Value], size: int) -> list[ir.Value]:
    if size <= 4:
        row = _EIGHT(ir.Undefined)
        for lane, place in enumerate(places):
            word = builder.zext(read(builder, place, ir.IntType(8 * size)), I32)
            row = builder.insert_element(row, word, I32(lane))
        return [row]
    dwords = size // 4
    pieces = [read(builder, place, ir.VectorType(I32, dwords)) for place in places]
    if dwords == 2:
        pieces = [_joined(builder, *pieces[lane : lane + 2]) for lane in range(0, _BATCH, 2)]
    vectors = [
        _joined(builder, low, high) for low, high in zip(pieces[:dwords], pieces[dwords:], strict=True)
    ]
    if dwords == 2:
        return [_in_halves(builder, *vectors, *picks) for picks in ((0, 2, 4, 6), (1, 3, 5, 7))]
    return _transposed(builder, vectors)


def _write_batch(builder: ir.IRBuilder, places: list[ir.Value], registers: ir.Value, size: int) -> None:
    if size <= 4:
        for lane, place in enumerate(places):
            write(builder, place, read(builder, registers, ir.IntType(8 * size), 4 * lane))
        return
    dwords = size // 4
    rows = [read(builder, registers, _EIGHT, dword * ROW) for dword in range(dwords)]
    if dwords == 2:
        vectors = [_in_halves(builder, *rows, *picks) for picks in ((0, 4, 1, 5), (2, 6, 3, 7))]
    else:
        vectors = _transposed(builder, rows)
    for lane, place in enumerate(places):
        vector, first = divmod(lane % 4 * dwords, 4)
        first += lane // 4 * 4
        write(
            builder, place, shuffle(builder, vectors[vector], vectors[vector], range(first, first + dwords))
        )


def _in_each_case(
    builder: ir.IRBuilder, size: ir.Value, reading: ir.Value, emit: Callable[[int, bool], None]
) -> None:
    done = builder.append_basic_block()
    cases = builder.switch(builder.or_(builder.shl(size, I64(1)), reading), done)
    for known_size in _BATCHED_SIZES:
        for reads in (True, False):
            builder.position_at_end(builder.append_basic_block())
            cases.add_case(I64(known_size << 1 | reads), builder.block)
            emit(known_size, reads)
            builder.branch(done)
    builder.position_at_end(done)


def _move(
    builder: ir.IRBuilder, locate: Locate, lanes: ir.Value, data: ir.Value, size: ir.Value, reading: ir.Value
) -> None:
    def emit(size: int, reads: bool) -> None:
        count = lanes_at_once() if reads else _BATCH
        with cgutils.for_range_slice(builder, I64(0), lanes, I64(count)) as (first, _):
            places = [locate(builder.add(first, I64(lane))) for lane in range(count)]
            registers = builder.add(data, builder.shl(first, I64(2)))
            if reads:
                parts = [_read_batch(builder, places[n : n + _BATCH], size) for n in range(0, count, _BATCH)]
                for dword, row in enumerate(zip(*parts, strict=True)):
                    write(builder, registers, _joined(builder, *row) if row[1:] else row[0], dword * ROW)
            else:
                _write_batch(builder, places, registers, size)

    _in_each_case(builder, size, reading, emit)


@native
def _move_at_pointers(
    builder: ir.IRBuilder, start: ir.Value, pointers: ir.Value, *transfer: ir.Value
) -> None:
    def locate(lane: ir.Value) -> ir.Value:
        return builder.add(start, read(builder, pointers, I64, builder.shl(lane, I64(3))))

    _move(builder, locate, *transfer)


@native
def _move_at_offsets(builder: ir.IRBuilder, start: ir.Value, offsets: ir.Value, *transfer: ir.Value) -> None:
    def locate(lane: ir.Value) -> ir.Value:
        return builder.add(start, builder.zext(read(builder, offsets, I32, builder.shl(lane, I64(2))), I64))

    _move(builder, locate, *transfer)


def _dealt(builder: ir.IRBuilder, vectors: list[ir.Value]) -> list[ir.Value]:
    """The even elements of them all, then the odd ones."""
    count, pairs = vectors[0].type.count, list(zip(vectors[::2], vectors[1::2], strict=True))
    return [shuffle(builder, *pair, range(odd, 2 * count, 2)) for odd in (0, 1) for pair in pairs]


def _riffled(builder: ir.IRBuilder, vectors: list[ir.Value]) -> list[ir.Value]:
    """The opposite."""
    count, half = vectors[0].type.count, len(vectors) // 2
    picks = [place // 2 + place % 2 * count for place in range(2 * count)]
    pairs = zip(vectors[:half], vectors[half:], strict=True)
    return [shuffle(builder, *pair, part) for pair in pairs for part in (picks[:count], picks[count:])]


@native
def _move_adjoining(
    builder: ir.IRBuilder, start: ir.Value, lanes: ir.Value, data: ir.Value, size: ir.Value, reading: ir.Value
) -> None:
    count = lanes_at_once()
    words = ir.VectorType(I32, count)

    def emit(size: int, reads: bool) -> None:
        dwords, stored = -(-size // 4), ir.VectorType(ir.IntType(8 * min(size, 4)), count)
        with cgutils.for_range_slice(builder, I64(0), lanes, I64(count)) as (first, _):
            memory = builder.add(start, builder.mul(first, I64(size))), stored, 4 * count
            registers = builder.add(data, builder.shl(first, I64(2))), words, ROW
            (source, kind, gap), (target, wanted, step) = (
                (memory, registers) if reads else (registers, memory)
            )
            vectors = [read(builder, source, kind, dword * gap) for dword in range(dwords)]
            for _ in range(dwords.bit_length() - 1):
                vectors = (_dealt if reads else _riffled)(builder, vectors)
            for dword, vector in enumerate(vectors):
                write(
                    builder, target, (builder.zext if reads else builder.trunc)(vector, wanted), dword * step
                )

    _in_each_case(builder, size, reading, emit)


@jit
def is_batched(size: int) -> bool:
    return size <= 16 and not size & size - 1


@jit
def move_at_pointers(start: int, pointers: int, lanes: int, data: int, size: int, reading: bool) -> None:
    """For so many lanes, whose offsets from `start` have 64 bits. `data` is the first row."""
    keep_apart()
    _move_at_pointers(start, pointers, lanes, data, size, reading)


@jit
def move_at_offsets(start: int, offsets: int, lanes: int, data: int, size: int, reading: bool) -> None:
    """The same for a row of 32-bit offsets, which a load may overwrite."""
    keep_apart()
    first, last = peek32(offsets), peek32(offsets + 4 * lanes - 4)
    if last - first == (lanes - 1) * size and not lanes_off_step(offsets, size) << 64 - lanes:
        _move_adjoining(start + first, lanes, data, size, reading)
    else:
        _move_at_offsets(start, offsets, lanes, data, size, reading)


@jit
def move_with_step(pointers: np.ndarray, lanes: int, data: int, size: int, step: int, reading: bool) -> None:
    """For any size, and `step` bytes from one dword of a lane to the next."""
    if is_batched(size) and (step == 4 or size <= 4):
        move_at_pointers(0, pointers.ctypes.data, lanes, data, size, reading)
        return
    for dword in range(size >> 2):
        move_at_pointers(dword * step, pointers.ctypes.data, lanes, data + dword * ROW, 4, reading)


@jit
def copy_bytes(target: int, source: int, count: int) -> None:
    for byte in range(count):
        poke8(target + byte, peek8(source + byte))
