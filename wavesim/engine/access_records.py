"""What the record of an access holds of its data, for the checks."""

from __future__ import annotations

from typing import Any

from wavesim.engine.rows import copy_row, differing_lanes, lanes_holding
from wavesim.engine.state import POISON
from wavesim.native.events import READ
from wavesim.native.jit import jit
from wavesim.native.microops import ROW
from wavesim.native.pointers import first_lane, peek32


@jit
def keep_data(access: Any, data: int, size: int) -> None:
    for dword in range((size + 3) >> 2):
        copy_row(access.data.ctypes.data + dword * ROW, data + dword * ROW)


@jit
def note_changes(access: Any, data: int, size: int) -> None:
    """Before a store, while the record's data are what memory holds: where it writes something else."""
    bits = (1 << 8 * min(size, 4)) - 1
    for dword in range((size + 3) >> 2):
        row = dword * ROW
        access.changed[dword] = differing_lanes(access.data.ctypes.data + row, data + row, bits)
    keep_data(access, data, size)


@jit
def note_unwritten(core: Any, access: Any, data: int, size: int, lanes: int) -> None:
    """After a load, or before an atomic. A byte or a half is unwritten if all of its dword is."""
    if access.kind == READ and size >= 4:
        for dword in range(size >> 2):
            access.unwritten[dword] = lanes_holding(data + dword * ROW, POISON) & lanes
        return
    found = 0
    while lanes:
        lane = first_lane(lanes)
        lanes &= lanes - 1
        found |= (peek32(core.pointers[lane] & ~3) == POISON) << lane  # it cannot cross a page
    access.unwritten[0] = found
