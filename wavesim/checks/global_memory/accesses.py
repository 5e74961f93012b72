"""Takes one access of a wave through the cells that it covers."""

from __future__ import annotations

from typing import Any

import numpy as np

from wavesim.checks.global_memory import records as r
from wavesim.checks.global_memory.history import Visit, is_overtaken, is_quiet, visit_cell
from wavesim.checks.global_memory.records import signed
from wavesim.checks.global_memory.rules import note
from wavesim.checks.global_memory.shadow import page_of, refined, region_at
from wavesim.checks.races import is_overwritten
from wavesim.engine.distinct import adjoining_lanes
from wavesim.native.events import ABRIDGED, COPIED, READ, SCALAR, WRITE
from wavesim.native.jit import jit
from wavesim.native.pointers import first_lane, peek8, peek64
from wavesim.semantics.provenance import UNKNOWN_POINTER


@jit
def _changes(access: Any, lanes: int, start: int, end: int, to_host: int) -> bool:
    """Whether these lanes changed these bytes; with `to_host`, whether the bytes now hold another value."""
    while lanes:
        lane = first_lane(lanes)
        lanes &= lanes - 1
        first = signed(access.address[lane])
        for byte in range(max(start - first, 0), min(end - first, access.bytes)):
            if to_host:
                differs = access.data[byte >> 2, lane] >> 8 * (byte & 3) & 0xFF != peek8(
                    first + byte + to_host
                )
            else:
                differs = signed(access.changed[byte >> 2]) >> lane & 1 != 0
            if differs and not is_overwritten(access, lane):
                return True
    return False


@jit
def _visit_run(
    state: r.State, visit: Visit, access: Any, region: Any, start: int, end: int, lanes: int
) -> None:
    """The bytes of some lanes, which follow each other within a page."""
    context, cells, place = state.contexts[0], state.cells, np.uint64(page_of(region, start))
    page, shift = state.pages[place], first_lane(start | end | r.PAGE_BYTES)
    if not page or page & 15 > shift:
        page = state.pages[place] = refined(context, cells, page, shift)
        if context.starved:
            return
    shift = page & 15
    has_values = access.kind == WRITE and access.stores_before != COPIED
    for address in range(start, end, 1 << shift):
        cell = np.uint64((page >> 4) + ((address & r.PAGE_BYTES - 1) >> shift))
        old, changed = signed(cells[cell]), access.kind != READ
        if old and access.kind != WRITE and is_quiet(state.quiet, old, visit):
            continue
        if old and has_values:
            to_host = region.host - region.start if is_overtaken(state, old, access.stores_before) else 0
            changed = _changes(access, lanes, address, address + (1 << shift), to_host)
        key = context.serial << 33 | old << 1 | changed
        slot = np.uint64(key & r.MEMO_PLACES - 1)
        if context.memo[slot, 0] != key:
            found = context.found
            context.memo[slot, 1] = visit_cell(state, visit, region, address, old, changed)
            if context.starved:
                return
            # A problem is looked at again at each address, so that the lowest is reported.
            context.memo[slot, 0] = key if found == context.found else -1
        cells[cell] = context.memo[slot, 1]
        context.may_have_garbage |= old


@jit
def _has_one_address(access: Any) -> bool:
    lanes = signed(access.lanes)
    address = access.address[first_lane(lanes)]
    while lanes and access.address[first_lane(lanes)] == address:
        lanes &= lanes - 1
    return not lanes


@jit
def is_unwatched(context: Any, regions: np.ndarray, instruction: int, access: Any) -> bool:
    """Whether the first lane is enough to show that."""
    index = region_at(context, regions, signed(access.address[first_lane(access.lanes)]))
    if index < 0:
        return bool(access.space == SCALAR)
    pointers, region = peek64(context.provenances + 8 * instruction), regions[index]
    return not (region.is_watched or pointers & (UNKNOWN_POINTER | ~region.pointers))


@jit
def check_access(state: r.State, wave: Any, instruction: int, access: Any) -> bool:
    """Whether it reached watched memory."""
    context, op = state.contexts[0], state.ops[instruction]
    lanes, size = signed(access.lanes), signed(access.bytes)
    acquires = op.flags & r.ACQUIRES_MANY != 0 or (op.flags & r.ACQUIRES != 0 and _has_one_address(access))
    releases = (
        context.synchronises != 0 and access.kind != READ and (op.is_word != 0 or lanes & lanes - 1 == 0)
    )
    number = access.stores_before if access.kind == READ or access.stores_before < 0 else access.store_number
    visit, index, is_watched = Visit(wave, instruction, number, acquires, releases), -1, False
    context.serial += 1
    breaks = ~(adjoining_lanes(access.address.ctypes.data, size) & lanes & lanes << 1)
    while lanes and not context.starved:
        start = signed(access.address[first_lane(lanes)])
        run, end = lanes, start
        while lanes:
            lane = first_lane(lanes)
            following = signed(access.address[lane])
            if following != end and following != end - size:
                break
            last = first_lane(breaks & -2 << lane) - 1
            end, lanes = signed(access.address[last]) + size, lanes & -2 << last
        if index < 0 or not state.regions[index].start <= start < state.regions[index].end:
            index = region_at(context, state.regions, start)
        if index < 0:
            continue
        region = state.regions[index]
        if not region.pointers & peek64(context.provenances + 8 * instruction):
            region.is_watched = region.has_flags = True
        if not region.is_watched:
            continue
        is_watched = True
        if access.stores_before == ABRIDGED:
            note(
                context,
                state.sites,
                r.UNCHECKED_COPY,
                start,
                instruction,
                wave.number,
                instruction,
                wave.number,
            )
            break
        end = min(end, region.end)
        while start < end and not context.starved:
            stop = min(end, (start | r.PAGE_BYTES - 1) + 1)
            _visit_run(state, visit, access, region, start, stop, run & ~lanes)
            start = stop
    return is_watched
