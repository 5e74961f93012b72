"""Follows values that were never written out of global memory, and into and out of LDS and scratch.

Each byte has a mark: 0 if it is good, else the number of its value's origin. The race check's cells already
tell which bytes of LDS were never stored to, so LDS has marks only once a bad value has been stored there.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from wavesim.checks import records as r
from wavesim.checks.races import Shadow
from wavesim.checks.records import signed
from wavesim.checks.unwritten import (
    COPY_OF_GLOBAL,
    FROM_LDS,
    FROM_SCRATCH,
    MAY_BE_PADDING,
    origin_of,
    set_lanes,
    unwritten_lanes,
)
from wavesim.native.events import ATOMIC, GLOBAL, LDS, READ, SCALAR, SCRATCH
from wavesim.native.jit import jit
from wavesim.native.microops import SCRATCH_ADDRESS
from wavesim.native.pointers import first_lane, peek32, poke32

_NEVER_STORED = 1
_LOW_BYTES, _HIGH_BYTES = 0x0101, 0x01010000


class Marks(NamedTuple):
    lds: np.ndarray  # uint8, of the workgroup
    scratch: np.ndarray  # of the wave
    group: Any  # WORKGROUP


@jit
def _mark_of(context: Any, origin: int) -> int:
    """When the table is full, the rest share its last entry."""
    for mark in range(_NEVER_STORED + 1, len(context.origins)):
        if context.origins[mark] == origin + 1 or not context.origins[mark]:
            context.origins[mark] = origin + 1
            return mark
    return len(context.origins) - 1


@jit
def _fill(marks: np.ndarray, mark: int) -> None:
    for byte in range(len(marks)):
        marks[byte] = mark


@jit
def _place(context: Any, access: Any, lane: int, dword: int, marks: np.ndarray) -> int:
    """Where the mark of a lane's dword is. A lane's dwords of scratch lie a whole wave's apart."""
    if access.space == LDS:
        return signed(access.address[lane]) + 4 * dword
    return (signed(access.address[lane]) - SCRATCH_ADDRESS) % len(marks) + 4 * context.wave_size * dword


@jit
def _store(
    context: Any, access: Any, dword: int, lanes: int, marks: np.ndarray, low: int, high: int, origin: int
) -> None:
    size, mark = min(access.bytes - 4 * dword, 4), _mark_of(context, origin) if low | high else 0
    while lanes:
        lane = first_lane(lanes)
        lanes &= lanes - 1
        place = _place(context, access, lane, dword, marks)
        own = mark * (_LOW_BYTES * (low >> lane & 1) | _HIGH_BYTES * (high >> lane & 1))
        if size == 4 and place + 4 <= len(marks):
            poke32(marks.ctypes.data + place, own)
        else:
            for byte in range(place, min(place + size, len(marks))):
                marks[byte] = own & 0xFF


@jit
def _load_dword(
    context: Any, access: Any, dword: int, lanes: int, marks: np.ndarray, is_marked: bool, shadow: Shadow
) -> tuple[int, int, int, int]:
    """The lanes whose low half is all bad, those whose high half is, those with a bad byte, and a mark.

    A narrower load counts as both halves.
    """
    size, shift = min(access.bytes - 4 * dword, 4), shadow.cell_shift[0]
    low_bytes, high_bytes = (0b0011, 0b1100) if size == 4 else ((1 << size) - 1, (1 << size) - 1)
    low, high, suspect, found = 0, 0, 0, 0
    while lanes:
        lane = first_lane(lanes)
        lanes &= lanes - 1
        place, bad = _place(context, access, lane, dword, marks), 0
        if place + size > len(marks):
            continue
        if access.space == SCRATCH and size == 4 and not peek32(marks.ctypes.data + place):
            continue
        for byte in range(place, place + size):
            mark = marks[byte] if is_marked else 0
            if access.space == LDS and not shadow.cells[byte >> shift].write:
                mark = _NEVER_STORED
            bad, found = bad | (mark != 0) << byte - place, found or mark
        low |= (bad & low_bytes == low_bytes) << lane
        high |= (bad & high_bytes == high_bytes) << lane
        suspect |= (bad != 0) << lane
    return low, high, suspect, found


@jit
def _transpose(context: Any, op: Any, tables: r.Tables, registers: np.ndarray) -> None:
    """Move the state of what each lane has loaded to where its elements go."""
    form, count, origin = tables.transposes[op.transpose - 1], op.end - op.first_write, 0
    for offset in range(count):
        held = registers[tables.touches[op.first_write + offset].register]
        context.results[offset, 0], context.results[offset, 1] = held.low, held.high
        origin = held.origin if held.low | held.high else origin
    for half in range(2 * count):
        held, unwritten, suspect = registers[tables.touches[op.first_write + half // 2].register], 0, 0
        elements = range(16 * half // form.bits, (16 * half + 15) // form.bits + 1)
        for lane in range(context.wave_size):
            source = lane % form.elements * form.bits // 16
            loaded, bad = context.results[source // 2, source % 2], 0
            for element in elements:
                bad += loaded >> form.sources[element, lane] & 1
            unwritten |= (bad == len(elements)) << lane
            suspect |= (bad != 0) << lane
        if half % 2:
            held.high, held.suspect, held.origin = unwritten, held.suspect | suspect, origin
        else:
            held.low, held.suspect = unwritten, suspect


@jit
def _load(
    context: Any, access: Any, dword: int, lanes: int, touch: Any, held: Any,
    marks: np.ndarray, is_marked: bool, shadow: Shadow,
) -> bool:  # fmt: skip
    low, high, suspect, mark = _load_dword(context, access, dword, lanes, marks, is_marked, shadow)
    if suspect:
        set_lanes(held, suspect, signed(touch.part), low, high, suspect)
        own = context.instruction << 32 | (FROM_LDS if access.space == LDS else FROM_SCRATCH)
        own |= MAY_BE_PADDING * (low != high)
        held.origin = own if mark == _NEVER_STORED else context.origins[mark] - 1
    return suspect != 0


@jit
def finds_unwritten(access: Any) -> bool:
    """In global memory, where the engine tells."""
    found = access.unwritten
    return bool(access.kind == READ and (found[0] | found[1] | found[2] | found[3]) != 0)


@jit
def _load_global(
    context: Any, op: Any, access: Any, first: int, touches: np.ndarray, registers: np.ndarray
) -> None:
    for dword in range(min((access.bytes + 3) // 4, op.end - op.first_write - first)):
        touch = touches[op.first_write + first + dword]
        lanes = (
            -(signed(access.unwritten[0]) >> dword & 1)
            if access.space == SCALAR
            else signed(access.unwritten[dword])
        )
        if op.flags & r.EVERY_LANE and lanes != signed(access.lanes):  # a transposing load
            continue
        if lanes:
            set_lanes(registers[touch.register], lanes, signed(touch.part), lanes, lanes, lanes)
            registers[touch.register].origin = context.instruction << 32 | COPY_OF_GLOBAL


@jit
def follow_memory(
    context: Any, op: Any, event: Any, accesses: np.ndarray, tables: r.Tables, wave: Any,
    registers: np.ndarray, shadow: Shadow, state: Marks, blank: int,
) -> None:  # fmt: skip
    """After the race check. `blank` are the lanes in which that met LDS that nothing had stored to."""
    touches, first_data, data, dwords, served, is_bad = tables.touches, 0, 0, 0, 0, False
    for position in range(op.first_write - 1, op.first_read - 1, -1):
        if touches[position].is_data:
            first_data, data = position, data + 1
    if op.flags & r.MAY_USE_SCRATCH and wave.scratch == r.UNTOUCHED:
        wave.scratch = r.FOLLOWED
        _fill(state.scratch, _NEVER_STORED)
    for number in range(event.first_access, event.first_access + event.accesses):
        access = accesses[np.uint64(number & (len(accesses) - 1))]
        first, size, in_lds = dwords, (access.bytes + 3) // 4, access.space == LDS
        dwords, served = dwords + size, served | signed(access.lanes)
        if (access.space == GLOBAL or access.space == SCALAR) and finds_unwritten(access):
            _load_global(context, op, access, first * (op.lds_stream == 0), touches, registers)
        if not access.lanes or not (in_lds or (access.space == SCRATCH and wave.scratch == r.FOLLOWED)):
            continue
        marks = state.lds if in_lds else state.scratch
        for dword in range(size):
            is_marked, low, high, origin = not in_lds or state.group.has_marks != 0, 0, 0, 0
            if access.kind == READ and op.first_write < op.end:
                touch = touches[op.first_write + (first + dword) % (op.end - op.first_write)]
                lanes, held = signed(access.lanes) & (-1 if is_marked else blank), registers[touch.register]
                is_bad |= _load(context, access, dword, lanes, touch, held, marks, is_marked, shadow)
            elif access.kind == ATOMIC and op.flags & r.ACCUMULATES:
                low, high, origin = blank, blank, context.instruction << 32 | FROM_LDS
            elif access.kind != READ and data:
                touch = touches[first_data + (first + dword) % data]
                held = registers[touch.register]
                low = held.low if access.bytes > 2 else unwritten_lanes(held, signed(touch.part))
                high, origin = (
                    held.high if access.bytes > 2 else low,
                    origin_of(context, held, touch.register),
                )
            elif access.kind != READ and number > event.first_access and dword < 4:  # a copy into LDS
                source = accesses[np.uint64((number - 1) & (len(accesses) - 1))]
                low = high = signed(source.unwritten[dword]) if source.space == GLOBAL else 0
                origin = context.instruction << 32 | COPY_OF_GLOBAL
            bad = (low | high) & signed(access.lanes)
            if bad and not is_marked:
                state.group.has_marks = is_marked = True
                _fill(marks, 0)
            if access.kind != READ and is_marked:
                # What an atomic adds to stays as bad as it was.
                lanes = bad if op.flags & r.ACCUMULATES else signed(access.lanes)
                _store(context, access, dword, lanes, marks, low & bad, high & bad, origin)
    # Events leave out the lanes of an unaligned store, so from then on nothing is known of scratch.
    if op.flags & r.MAY_USE_SCRATCH and data and signed(event.exec) & ~served:
        wave.scratch = r.UNKNOWN
    if is_bad and op.transpose:
        _transpose(context, op, tables, registers)
