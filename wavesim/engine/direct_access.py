"""The usual load, store or addition: by a whole wave, within one piece of memory.

Its addresses serve as offsets, so no pointers are made. Each function says whether the access was of that
kind; if not, it has done nothing.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from wavesim.engine.access_records import keep_data, note_changes, note_unwritten
from wavesim.engine.atomics import add_at_offsets
from wavesim.engine.bank_memo import charge_banks
from wavesim.engine.regions import meet_region, nearest_region
from wavesim.engine.rows import lane_address, lanes_at_least, stray_lanes, widen_row
from wavesim.engine.state import STREAM_BITS
from wavesim.engine.transfers import is_batched, move_at_offsets
from wavesim.native.events import ATOMIC, GLOBAL, LDS, READ, WRITE
from wavesim.native.jit import jit
from wavesim.native.microops import LOAD, ONLY_LOOKS, RULE_SHIFT, SCRATCH_ADDRESS
from wavesim.native.pointers import HOST_LINE, count_up, peek32, peek_shared, prefetch

_LOW_HALF = 0xFFFFFFFF


@jit
def access_lds(
    core: Any, rules: np.ndarray, work: np.ndarray, access: Any, op: Any,
    data: int, row: int, offset: int, addends: int,
) -> bool:  # fmt: skip
    size, kind, lanes = op.size, op.code - LOAD, core.lanes
    places = core.lds_bytes - size - offset + 1
    if not is_batched(size) or op.flags & ONLY_LOOKS or places <= 0 or lanes & lanes_at_least(row, places):
        return False
    address_hash = charge_banks(core, rules, work, row, offset, lanes, op.flags >> RULE_SHIFT)
    if core.recording:
        access.space, access.kind, access.bytes, access.lanes = LDS, kind, size, lanes
        access.address_hash = address_hash
        widen_row(access.address.ctypes.data, row, offset)
        if kind == WRITE:
            keep_data(access, data, size)
    if kind == ATOMIC:
        add_at_offsets(core, core.lds + offset, row, data, addends)
    else:
        core.stores += kind == WRITE
        move_at_offsets(core.lds + offset, row, core.wave_size, data, size, kind == READ)
    return True


@jit
def _prefetch_next(core: Any, pc: int, origin: int, row: int, size: int) -> None:
    """An instruction tends to move on by equal steps. The host cannot see that: too much lies between."""
    stream, first = np.uint64(pc * 17 + core.wave & (1 << STREAM_BITS) - 1), origin + peek32(row)
    ahead, core.streams[stream] = origin + first - core.streams[stream], first
    for lane in range(0, core.wave_size, HOST_LINE // size):
        prefetch(ahead + peek32(row + 4 * lane))


@jit
def access_region(
    core: Any, regions: np.ndarray, access: Any, op: Any, pc: int,
    data: int, rows: int, limits: int, addends: int,
) -> bool:  # fmt: skip
    size, kind, lanes, first = op.size, op.code - LOAD, core.lanes, lane_address(rows, 0)
    region, upper = regions[nearest_region(core, regions, first, kind)], first & ~_LOW_HALF
    lowest, highest = max(region.start, upper), min(region.end - size, first | _LOW_HALF)
    if (
        not (is_batched(size) and lowest <= first <= highest and region.reached_by & core.provenance)
        or region.start == SCRATCH_ADDRESS
        or core.skipped_stores
        or lanes & stray_lanes(rows, lowest, highest - lowest, limits, size)
    ):
        return False
    meet_region(core, region)
    origin = region.host - region.start + upper
    if core.recording:
        access.space, access.kind, access.bytes, access.lanes = GLOBAL, kind, size, lanes
        widen_row(access.address.ctypes.data, rows, region.canonical - region.start + upper)
    if op.flags & ONLY_LOOKS:
        return True
    if kind != ATOMIC:
        _prefetch_next(core, pc, origin, rows, size)
    if core.store_count:
        access.stores_before = peek_shared(core.store_count)
        if kind == WRITE:
            move_at_offsets(origin, rows, core.wave_size, access.data.ctypes.data, size, True)
            note_changes(access, data, size)
    looks_for_unwritten = kind != WRITE and core.may_be_unwritten and core.recording
    if looks_for_unwritten and (size < 4 or kind == ATOMIC):
        widen_row(core.pointers.ctypes.data, rows, origin)
    if kind != ATOMIC:
        core.stores += kind == WRITE
        move_at_offsets(origin, rows, core.wave_size, data, size, kind == READ)
    if looks_for_unwritten:
        note_unwritten(core, access, data, size, lanes)
    if kind != READ and core.store_count:
        access.store_number = count_up(core.store_count)
    if kind == ATOMIC:
        add_at_offsets(core, origin, rows, data, addends)
    return True
