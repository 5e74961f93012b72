"""Loads, stores and atomics: device addresses are checked, turned into host pointers, then used."""

from __future__ import annotations

from typing import Any

import numpy as np

from wavesim.engine.atomics import add_words
from wavesim.engine.bank_memo import charge_banks
from wavesim.engine.regions import find_region, has_negative_offset
from wavesim.engine.rows import (
    copy_row,
    differing_lanes,
    fill_pointers,
    fill_row,
    lane_address,
    lanes_at_least,
    lanes_holding,
    map_lanes,
    unaligned_lanes,
    widen_row,
)
from wavesim.engine.skipped_stores import watch_access
from wavesim.engine.state import POISON
from wavesim.engine.transfers import copy_bytes, is_batched, move_at_offsets, move_at_pointers
from wavesim.native.events import ATOMIC, GLOBAL, LDS, READ, SCALAR, SCRATCH, WRITE
from wavesim.native.jit import jit
from wavesim.native.microops import (
    ADDS_WORDS,
    IN_LDS,
    LOAD,
    NO_LDS_ADDRESS,
    ONLY_LOOKS,
    ROW,
    RULE_SHIFT,
    SCRATCH_ADDRESS,
    STORE,
)
from wavesim.native.pointers import (
    HOST_LINE,
    count_up,
    first_lane,
    peek8,
    peek16,
    peek32,
    peek64,
    peek_shared,
    poke8,
    poke16,
    poke32,
    prefetch,
)
from wavesim.semantics.provenance import UNKNOWN_POINTER

_PREFETCH_DISTANCE = 4096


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
def _read_lanes(pointers: np.ndarray, lanes: int, data: int, size: int, step: int) -> None:
    if size == 1:
        for lane in range(lanes):
            poke32(data + 4 * lane, peek8(pointers[lane]))
    elif size == 2:
        for lane in range(lanes):
            poke32(data + 4 * lane, peek16(pointers[lane]))
    for dword in range(size >> 2):
        row, offset = data + dword * ROW, dword * step
        for lane in range(lanes):
            poke32(row + 4 * lane, peek32(pointers[lane] + offset))


@jit
def _write_lanes(pointers: np.ndarray, lanes: int, data: int, size: int, step: int) -> None:
    if size == 1:
        for lane in range(lanes):
            poke8(pointers[lane], peek32(data + 4 * lane))
    elif size == 2:
        for lane in range(lanes):
            poke16(pointers[lane], peek32(data + 4 * lane))
    for dword in range(size >> 2):
        row, offset = data + dword * ROW, dword * step
        for lane in range(lanes):
            poke32(pointers[lane] + offset, peek32(row + 4 * lane))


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
def _note_unwritten(core: Any, access: Any, data: int, size: int, lanes: int) -> None:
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


@jit
def _note_changes(core: Any, access: Any, data: int, size: int, step: int) -> None:
    """Before a store: what it writes, and where that differs from what memory holds."""
    kept = access.data.ctypes.data
    if is_batched(size) and step == 4:
        move_at_pointers(0, core.pointers.ctypes.data, core.wave_size, kept, size, True)
    else:
        _read_lanes(core.pointers, core.wave_size, kept, size, step)
    for dword in range((size + 3) >> 2):
        row = dword * ROW
        access.changed[dword] = differing_lanes(kept + row, data + row, (1 << 8 * min(size, 4)) - 1)
        copy_row(kept + row, data + row)


@jit
def _prefetch_stream(core: Any, size: int) -> None:
    """The host does not see a stream in accesses that lie so many of its instructions apart."""
    first, last = core.pointers[0], core.pointers[np.uint64(core.wave_size - 1)]
    if last - first == (core.wave_size - 1) * size:
        for address in range(first, last + 1, HOST_LINE):
            prefetch(address + _PREFETCH_DISTANCE)


@jit
def access_memory(
    core: Any, regions: np.ndarray, rules: np.ndarray, work: np.ndarray, access: Any, op: Any,
    data: int, rows: int, limits: int, stepping: int, lanes: int,
) -> None:  # fmt: skip
    """Do a load or a store, or prepare an atomic."""
    size = op.size
    kind = READ if op.code == LOAD else WRITE if op.code == STORE else ATOMIC
    step, odd = 4, 0
    if op.flags & ONLY_LOOKS and op.flags & IN_LDS:
        access.space, access.lanes = LDS, 0
        return
    in_batches = is_batched(size) and kind != ATOMIC
    # The usual access to the LDS needs no pointers: the whole wave, all inside.
    is_direct = in_batches and op.flags & IN_LDS != 0 and lanes == core.lanes and size <= core.lds_bytes
    if is_direct:
        is_direct = lanes & lanes_at_least(rows, core.lds_bytes - size + 1) == 0
    idle = core.zeros.ctypes.data if kind == READ else core.sink.ctypes.data
    if op.flags & IN_LDS:
        access.space, core.tail_bytes = LDS, 0
        if core.recording:
            widen_row(access.address.ctypes.data, rows)
        whole = lanes if is_direct else _map_lds(core, rows, lanes, size, idle)
        if whole != lanes:
            lanes &= ~_masked_lanes(rows, lanes & ~whole)
            core.lds_out_of_range = whole != lanes
        access.address_hash = charge_banks(core, rules, work, rows, lanes, op.flags >> RULE_SHIFT)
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
        if not op.flags & ONLY_LOOKS:
            _prefetch_stream(core, size)
        if core.skipped_stores and access.space == GLOBAL and (kind != READ or not op.flags & ONLY_LOOKS):
            watch_access(core, rows, whole, size, kind != READ)
    access.kind, access.bytes, access.lanes = kind, size, whole
    if op.flags & ONLY_LOOKS and access.space != SCRATCH:
        return
    is_numbered = core.store_count != 0 and access.space == GLOBAL
    if is_numbered:
        access.stores_before = peek_shared(core.store_count)
        if kind == WRITE:
            _note_changes(core, access, data, size, step)
    if is_direct:
        move_at_offsets(core.lds, rows, core.wave_size, data, size, kind == READ)
    elif in_batches and step == 4:
        move_at_pointers(0, core.pointers.ctypes.data, core.wave_size, data, size, kind == READ)
    elif kind == READ:
        _read_lanes(core.pointers, core.wave_size, data, size, step)
    elif kind == WRITE:
        _write_lanes(core.pointers, core.wave_size, data, size, step)
    else:
        core.atomic_lanes = whole
        for dword in range(size >> 2):
            fill_row(data + dword * ROW, 0)
    if is_numbered and kind != READ:
        access.store_number = count_up(core.store_count)
    if core.may_be_unwritten and core.recording and kind != WRITE:
        _note_unwritten(core, access, data, size, whole)
    if op.flags & ADDS_WORDS:
        add_words(core, data, stepping)
    if kind == WRITE:
        core.stores += 1
        if core.recording and op.flags & IN_LDS:
            for dword in range((size + 3) >> 2):
                copy_row(access.data.ctypes.data + dword * ROW, data + dword * ROW)
    if odd:
        _move_bytes(core, regions, rows, limits, odd, data, size, step, kind)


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
