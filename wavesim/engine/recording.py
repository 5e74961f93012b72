"""Writes the running wave's events."""

from __future__ import annotations

from typing import Any

import numpy as np

from wavesim.engine.turn import Turn
from wavesim.isa.program import EXEC
from wavesim.native.events import ACCESS, MAX_LANES, READ, STEERING
from wavesim.native.jit import jit
from wavesim.native.pointers import HOST_LINE, peek32, peek64, prefetch

_ACCESS_BYTES, _BYTES_BEFORE_DATA = ACCESS.itemsize, ACCESS.itemsize - ACCESS["data"].itemsize


@jit
def record_events(turn: Turn, pc: int, count: int) -> None:
    core, cursor, events = turn.core, turn.cursor, turn.events
    lanes, first, written = (
        peek64(turn.wave.scalars + 4 * EXEC) & core.lanes,
        cursor.accesses_written,
        cursor.written,
    )
    number, workgroup = core.turn, turn.workgroup.number
    for offset in range(count):
        event = events[np.uint64(written + offset & (len(events) - 1))]
        event.instruction, event.accesses, event.lds_cycles, event.lds_conflict_cycles = pc + offset, 0, 0, 0
        event.exec, event.first_access, event.turn, event.workgroup = lanes, first, number, workgroup
    cursor.written = written + count


@jit
def _prefetch_record(accesses: np.ndarray, position: int) -> None:
    start = accesses.ctypes.data + (position & len(accesses) - 1) * _ACCESS_BYTES
    for offset in range(0, _BYTES_BEFORE_DATA, HOST_LINE):
        prefetch(start + offset)


@jit
def next_access(turn: Turn) -> Any:
    """The record to fill in. It counts once it is added to the event."""
    access = turn.accesses[np.uint64(turn.cursor.accesses_written & (len(turn.accesses) - 1))]
    if turn.core.recording:
        for dword in range(4):
            access.unwritten[dword] = 0
    return access


@jit
def _count_access(turn: Turn) -> Any:
    """Gives the latest event, to which it now belongs."""
    event = turn.events[np.uint64((turn.cursor.written - 1) & (len(turn.events) - 1))]
    turn.cursor.accesses_written += 1
    event.accesses += 1
    return event


@jit
def add_to_event(turn: Turn, access: Any) -> None:
    core, cursor, event = turn.core, turn.cursor, _count_access(turn)
    if core.timed or core.is_dry:  # their rings outgrow the host's nearer caches
        _prefetch_record(turn.accesses, cursor.accesses_written)
    if core.may_be_unwritten and not core.is_dry:
        for dword in range(4):
            turn.workgroup.met_unwritten |= access.unwritten[dword] != 0
    event.lds_cycles += core.lds_cycles
    event.lds_conflict_cycles += core.lds_conflict_cycles


@jit
def _steering_record(turn: Turn) -> Any:
    """A new STEERING access of the latest event, whose addresses the caller fills in."""
    access = next_access(turn)
    access.space, access.kind, access.bytes, access.lanes = STEERING, READ, 0, 0
    _count_access(turn)
    return access


@jit
def record_route(turn: Turn, sources: int, lanes: int) -> None:
    access = _steering_record(turn)
    for lane in range(MAX_LANES):
        access.address[lane] = peek32(sources + 4 * lane) & -(lanes >> lane & 1)


@jit
def record_choice(turn: Turn, pc: int) -> None:
    word = turn.tables.placements[np.uint64(pc)].chooser
    if word >= 0:
        access, mask = _steering_record(turn), peek64(turn.wave.scalars + 4 * word) & turn.core.lanes
        for lane in range(MAX_LANES):
            access.address[lane] = mask >> lane & 1
