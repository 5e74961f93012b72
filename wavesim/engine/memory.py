"""Any load, store or atomic: each lane's address is checked, turned into a host pointer, then used."""

from __future__ import annotations

from typing import Any

import numpy as np

from wavesim.engine.access_records import keep_data, note_changes, note_unwritten
from wavesim.engine.atomics import add_at_pointers
from wavesim.engine.bank_memo import charge_banks
from wavesim.engine.regions import find_region, has_negative_offset
from wavesim.engine.rows import (
    add_to_row,
    fill_pointers,
    fill_row,
    lane_address,
    lanes_at_least,
    map_lanes,
    merge_row,
    unaligned_lanes,
    widen_row,
)
from wavesim.engine.skipped_stores import watch_access
from wavesim.engine.state import POISON
from wavesim.engine.transfers import copy_bytes, move_with_step
from wavesim.native.events import ATOMIC, GLOBAL, LDS, READ, SCALAR, SCRATCH, WRITE
from wavesim.native.jit import jit
from wavesim.native.microops import (
    ADD_WORDS,
    IN_LDS,
    LOAD,
    NO_LDS_ADDRESS,
    ONLY_LOOKS,
    ROW,
    RULE_SHIFT,
    SCRATCH_ADDRESS,
    TEMPORARY,
)
from wavesim.native.pointers import (
    count_up,
    first_lane,
    keep_apart,
    peek8,
    peek32,
    peek64,
    peek_shared,
    poke8,
    poke32,
)
from wavesim.semantics.provenance import UNKNOWN_POINTER


@jit
def _map_global(
    core: Any, regions: np.ndarray, access: Any, rows: int, lanes: int, span: int, kind: int, only_looks: bool
) -> None:
    core.tail_bytes = inside = 0
    while lanes:
        lane = first_lane(lanes)
        address = lane_address(rows, lane)
        # Compilers do an 8- or 16-bit atomic on the word that holds it, in which an array may end.
        widened = span == 4 and kind != WRITE and address & 3 == 0 and not core.tail_bytes
        index = find_region(core, regions, address, 1 if widened else span, lane, kind)
        if index < 0:
            core.fault_detail = span
            return
        region = regions[index]
        start, reach, host = region.start, region.end - span - region.start, region.host
        if address > region.end - span:  # the host's bytes beyond the array are not ours, so use a copy
            core.tail_host, core.tail_bytes = host + address - start, region.end - address
            start, reach, host = address, 0, core.tail.ctypes.data
            poke32(host, POISON)
            copy_bytes(host, core.tail_host, core.tail_bytes)
        access.space = SCRATCH if region.start == SCRATCH_ADDRESS else GLOBAL
        if core.recording:
            canonical = region.canonical + start - region.start
            inside = map_lanes(access.address.ctypes.data, rows, rows + ROW, lanes, start, reach, canonical)
        if not (core.recording and only_looks and access.space == GLOBAL):
            inside = map_lanes(core.pointers.ctypes.data, rows, rows + ROW, lanes, start, reach, host)
        lanes &= ~inside


@jit
def _map_lds(core: Any, row: int, lanes: int, size: int, idle: int) -> int:
    """The lanes in range. The others read zero and write nothing, as on the GPU."""
    fill_pointers(core.pointers.ctypes.data, idle)
    zeros, reach = core.zeros.ctypes.data, core.lds_bytes - size
    return map_lanes(core.pointers.ctypes.data, row, zeros, lanes, 0, reach, core.lds) if reach >= 0 else 0


@jit
def _masked_lanes(row: int, outside: int) -> int:
    """Those of the lanes outside the LDS that were sent there on purpose."""
    masked = 0
    while outside:
        lane = first_lane(outside)
        outside &= outside - 1
        if 0 <= peek32(row + 4 * lane) - NO_LDS_ADDRESS < 1 << 16:
            masked |= 1 << lane
    return masked


@jit
def _move_bytes(
    core: Any,
    regions: np.ndarray,
    rows: int,
    limits: int,
    lanes: int,
    data: int,
    size: int,
    step: int,
    kind: int,
) -> None:
    """The slow way, for lanes that are partly in range or that straddle swizzled dwords."""
    while lanes:
        lane = first_lane(lanes)
        lanes &= lanes - 1
        address, limit = lane_address(rows, lane), peek32(limits + 4 * lane)
        for byte in range(size if limit >= size else limit & ~3):
            position = (address & 3) + byte
            device = (address & ~3) + (position >> 2) * step + (position & 3)
            index = find_region(core, regions, device, 1, lane, kind)
            if index < 0:
                return
            host = regions[index].host + device - regions[index].start
            register = data + (byte >> 2) * ROW + 4 * lane + (byte & 3)
            if kind == READ:
                poke8(register, peek8(host))
            else:
                poke8(host, peek8(register))


@jit
def access_memory(
    core: Any, regions: np.ndarray, rules: np.ndarray, work: np.ndarray, access: Any, op: Any,
    data: int, rows: int, limits: int, stepping: int, lanes: int,
) -> None:  # fmt: skip
    """Do a load or a store, or prepare an atomic. For the LDS, the offset is at `limits`."""
    keep_apart()
    size, kind, step, odd, wanted = op.size, min(op.code - LOAD, ATOMIC), 4, 0, lanes
    if op.flags & ONLY_LOOKS and op.flags & IN_LDS:
        access.space, access.lanes = LDS, 0
        return
    idle = core.zeros.ctypes.data if kind == READ else core.sink.ctypes.data
    if op.flags & IN_LDS:
        access.space, core.tail_bytes = LDS, 0
        add_to_row(core.addresses.ctypes.data, rows, peek32(limits))
        rows = core.addresses.ctypes.data
        if core.recording:
            widen_row(access.address.ctypes.data, rows, 0)
        whole = _map_lds(core, rows, lanes, size, idle)
        if whole != lanes:
            lanes &= ~_masked_lanes(rows, lanes & ~whole)
            core.lds_out_of_range = whole != lanes
        access.address_hash = charge_banks(core, rules, work, rows, 0, lanes, op.flags >> RULE_SHIFT)
    else:
        step = min(peek32(stepping), ROW) if kind != ATOMIC else 4
        whole = lanes & lanes_at_least(limits, size)
        if kind != ATOMIC:
            if step != 4:
                whole &= ~unaligned_lanes(rows)
            odd = lanes & ~whole & lanes_at_least(limits, min(size, 4))
        access.space = GLOBAL
        if whole != core.lanes:
            fill_pointers(core.pointers.ctypes.data, idle)
            if core.store_count and not core.provenance & UNKNOWN_POINTER:
                core.negative_offset = has_negative_offset(core, regions, rows, lanes & ~whole)
        span = size + ((size - 1) >> 2) * (step - 4)
        _map_global(core, regions, access, rows, whole, span, kind, op.flags & ONLY_LOOKS != 0)
        if core.fault:
            return
        if core.skipped_stores and access.space == GLOBAL and (kind != READ or not op.flags & ONLY_LOOKS):
            watch_access(core, rows, whole, size, kind != READ)
    access.kind, access.bytes, access.lanes = kind, size, whole
    if op.flags & ONLY_LOOKS and access.space != SCRATCH:
        return
    is_numbered = core.store_count != 0 and access.space == GLOBAL
    if is_numbered:
        access.stores_before = peek_shared(core.store_count)
        if kind == WRITE:
            move_with_step(core.pointers, core.wave_size, access.data.ctypes.data, size, step, True)
            note_changes(access, data, size)
    registers = data
    if kind == READ and op.dst & 7 != TEMPORARY:
        data = core.loaded.ctypes.data
    if kind != ATOMIC:
        move_with_step(core.pointers, core.wave_size, data, size, step, kind == READ)
    else:
        core.atomic_lanes = 0 if op.code == ADD_WORDS else whole
        for dword in range(size >> 2):
            fill_row(data + dword * ROW, 0)
    if is_numbered and kind != READ:
        access.store_number = count_up(core.store_count)
    if core.may_be_unwritten and core.recording and kind != WRITE:
        note_unwritten(core, access, data, size, whole)
    if op.code == ADD_WORDS:
        add_at_pointers(core, data, stepping, whole)
    if kind == WRITE:
        core.stores += 1
        if core.recording and op.flags & IN_LDS:
            keep_data(access, data, size)
    if odd:
        _move_bytes(core, regions, rows, limits, odd, data, size, step, kind)
    if data != registers and not core.fault:
        for dword in range((size + 3) >> 2):
            merge_row(registers + dword * ROW, data + dword * ROW, wanted)


@jit
def scalar_load(
    core: Any, regions: np.ndarray, access: Any, size: int, data: int, source: int, limit: int
) -> None:
    address = peek64(source)
    wanted = size if limit >= size else limit & ~3
    for byte in range(wanted, size, 4):
        poke32(data + byte, 0)
    if size < 4:
        poke32(data, 0)
    access.space, access.kind, access.bytes, access.lanes = SCALAR, READ, wanted, wanted > 0
    if not wanted:
        return
    # Compilers widen an aligned scalar load past the end of an object, which cannot cross a page.
    widened = wanted & (wanted - 1) == 0 and address & (wanted - 1) == 0
    index = find_region(core, regions, address, 1 if widened else wanted, -1, READ)
    if index < 0:
        core.fault_detail = wanted
        return
    region = regions[index]
    access.address[0] = region.canonical + address - region.start
    host, held = region.host + address - region.start, min(wanted, region.end - address)
    for byte in range(0, held - 3, 4):
        poke32(data + byte, peek32(host + byte))
    for byte in range(held & ~3, wanted):
        poke8(data + byte, peek8(host + byte) if byte < held else POISON >> 8 * (byte & 3))
    if core.store_count:
        access.stores_before = peek_shared(core.store_count)
    if core.may_be_unwritten:
        for dword in range((held + 3) >> 2):
            access.unwritten[0] |= np.uint64(peek32((host & ~3) + 4 * dword) == POISON) << np.uint64(dword)
