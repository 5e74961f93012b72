"""Follows values that were never written through registers, lane by lane, to where they would show.

Compilers copy and combine undefined registers freely, so only a branch, an address or a store to global
memory is reported. `flows.py` says which sources an instruction's results depend on.
An origin is `instruction << 32 | source`: the first to read the value, and its register or its memory.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from wavesim.checks import records as r
from wavesim.checks.halves import EITHER_HALF
from wavesim.native.jit import jit
from wavesim.native.pointers import first_lane
from wavesim.semantics.core.observations import FIRST_ACTIVE_LANE
from wavesim.semantics.facts import HIGH_HALF, LOW_HALF, WHOLE

NO_READER = -1 << 32
# A mere copy of unwritten global memory is harmless: it keeps the bits that say so.
FROM_LDS, FROM_SCRATCH, FROM_GLOBAL, COPY_OF_GLOBAL = range(r.REGISTERS, r.REGISTERS + 4)
_SOURCE = 0xFFFF
# In an origin: the half that is unwritten came in a wider load, and may be a struct's padding.
MAY_BE_PADDING = 1 << 16
_ADDEND, _SPARSE_ADDEND = 3, 0


@jit
def origin_of(context: Any, held: Any, register: int) -> int:
    return r.signed(held.origin if held.origin >= 0 else context.instruction << 32 | register)


@jit
def _computed(origin: int) -> int:
    origin &= ~MAY_BE_PADDING
    return origin & ~_SOURCE | FROM_GLOBAL if origin & _SOURCE == COPY_OF_GLOBAL else origin


@jit
def set_lanes(held: Any, lanes: int, part: int, low: int, high: int, suspect: int) -> None:
    if part & LOW_HALF:
        held.low = held.low & ~lanes | low & lanes
    if part & HIGH_HALF:
        held.high = held.high & ~lanes | high & lanes
    held.suspect = held.suspect & ~lanes | (held.low | held.high | suspect) & lanes


@jit
def unwritten_lanes(held: Any, part: int) -> int:
    """Those in which all of this part is unwritten; for EITHER_HALF, those in which either half is."""
    low, high = r.signed(held.low), r.signed(held.high)
    return (low if part & LOW_HALF else -1) & (high if part & HIGH_HALF else -1) if part else low | high


@jit
def _is_bad(line: Any, registers: np.ndarray, first: int, count: int) -> bool:
    is_any, is_all = False, True
    for offset in range(count):
        held, lanes = registers[first + offset], line.sources[offset]
        is_any |= (held.suspect if line.test == r.ANY_BYTE else held.low & held.high) & lanes != 0
        is_all &= held.low & held.high & lanes == lanes
    return is_all if line.test == r.EVERY_DWORD else is_any


@jit
def _through_matrix(context: Any, op: Any, tables: r.Tables, registers: np.ndarray) -> None:
    """An element of D is bad if its row of A, its column of B or its element of C is."""
    touches, results, count, origin = tables.touches, context.suspect_lanes, op.end - op.first_write, 0
    for offset in range(count):
        results[offset] = 0
    addend = _SPARSE_ADDEND if op.flags & r.IS_SPARSE else _ADDEND
    position = op.first_read
    while position < op.first_write:
        operand, first, size, suspect = touches[position].operand, r.signed(touches[position].register), 0, -1
        while position < op.first_write and touches[position].operand == operand:
            if registers[touches[position].register].suspect:
                suspect = r.signed(touches[position].register)
            position, size = position + 1, size + 1
        if suspect < 0 or operand < 0:
            continue
        reaches = False
        for offset in range(count if operand == addend else 0):
            lanes = unwritten_lanes(registers[first + offset * size // count], r.signed(WHOLE))
            results[offset] |= lanes
            reaches |= lanes != 0
        for number in range(op.first_line, op.end_line):
            line = tables.lines[number]
            if line.operand == operand and _is_bad(line, registers, first, min(size, len(line.sources))):
                reaches = True
                for offset in range(count):
                    results[offset] |= line.results[offset]
        if reaches and not origin:
            origin = _computed(origin_of(context, registers[suspect], suspect))
    for offset in range(count):
        held = registers[touches[op.first_write + offset].register]
        held.low = held.high = held.suspect = results[offset]
        held.origin = origin


@jit
def _moved(route: Any, access: Any, active: int, lanes: int, state: int) -> int:
    """Those of `lanes` whose source is a lane of `state`."""
    state, moved = state if route.reads_inactive else state & active, 0
    while lanes and state:
        lane = first_lane(lanes)
        lanes &= lanes - 1
        source = r.signed(access.address[lane]) if route.is_recorded else r.signed(route.lanes[lane])
        if source == FIRST_ACTIVE_LANE:
            source = first_lane(active) if active else 0
        if 0 <= source < len(route.lanes):
            moved |= (state >> source & 1) << lane
    return moved


@jit
def _chosen_lanes(access: Any) -> int:
    mask = 0
    for lane in range(len(access.address)):
        mask |= r.signed(access.address[lane]) << lane
    return mask


@jit
def _stage_result(
    context: Any, op: Any, tables: r.Tables, registers: np.ndarray,
    access: Any, is_recorded: bool, active: int, result: int, half: int,
) -> None:  # fmt: skip
    flow, lanes = tables.flows[op.first_write + result, half], active
    route = tables.routes[flow.route]
    if flow.route:
        lanes = route.enabled & (-1 if route.ignores_exec else active)
        lanes = _moved(route, access, active, lanes, -1) if route.keeps else lanes
    any_of, all_of, chosen = flow.any_of, flow.all_of, 0
    is_choice = is_recorded and flow.mask != 0
    if is_choice:
        any_of, all_of, chosen = flow.if_set | flow.if_clear, 0, _chosen_lanes(access)
    some, every, suspect, origin, reads = 0, -1 if all_of else 0, 0, 0, any_of | all_of | flow.mask
    while reads:
        read = first_lane(reads)
        reads &= reads - 1
        register = tables.touches[op.first_read + read].register
        held, own = registers[register], lanes
        if is_choice and any_of >> read & 1:
            own &= chosen if flow.if_set >> read & 1 else ~chosen
        part = LOW_HALF * (flow.lows >> read & 1) | HIGH_HALF * (flow.highs >> read & 1)
        bad, doubtful = unwritten_lanes(held, part), held.suspect if flow.fate == r.COPIED else 0
        if flow.routed >> read & 1:
            doubtful = _moved(route, access, active, own, doubtful & ~bad)
            bad = _moved(route, access, active, own, bad)
        bad, doubtful = bad & own, (doubtful | bad) & own
        if flow.mask >> read & 1:
            bad = doubtful = bad & held.compared
        if bad or (doubtful and not some):
            origin = origin_of(context, held, register)
            if flow.fate < r.REARRANGED or flow.mask >> read & 1:
                origin = _computed(origin) | origin & MAY_BE_PADDING * (flow.fate == r.PACKED)
        if all_of >> read & 1:
            every &= bad
        else:
            some, suspect = some | bad, suspect | doubtful & ~bad
    context.written_lanes[result], context.results[result, half] = lanes, some | every
    # An undefined register that fills up the high half must not hide where the low one came from.
    if not half or (some | every and not context.results[result, 0]):
        context.result_origins[result] = origin
    context.suspect_lanes[result] = suspect


@jit
def _through_alu(
    context: Any,
    op: Any,
    tables: r.Tables,
    registers: np.ndarray,
    event: Any,
    accesses: np.ndarray,
    active: int,
) -> None:
    access = accesses[np.uint64(event.first_access & (len(accesses) - 1))]
    for result in range(op.end - op.first_write):
        for half in range(2):
            _stage_result(context, op, tables, registers, access, event.accesses > 0, active, result, half)
    for result in range(op.end - op.first_write):
        touch, suspect = tables.touches[op.first_write + result], context.suspect_lanes[result]
        held, low, high = registers[touch.register], context.results[result, 0], context.results[result, 1]
        if touch.register < r.FIRST_VGPR:
            held.low = held.high = held.suspect = -1 if low & high else 0
            held.compared = 0 if op.flags & (r.IS_SCALAR | r.HAS_ROUTE) else low & high
        else:
            set_lanes(held, context.written_lanes[result], r.signed(touch.part), low, high, suspect)
        if low | high | suspect:
            held.origin = context.result_origins[result]


@jit
def _report_uses(
    context: Any, op: Any, touches: np.ndarray, sites: np.ndarray, registers: np.ndarray, reached: int
) -> None:
    for position in range(op.first_read, op.first_write):
        touch = touches[np.uint64(position)]
        held = registers[touch.register]
        if touch.is_observable and held.suspect & reached:
            origin, part = origin_of(context, held, touch.register), r.signed(touch.part)
            if touch.is_data and part == WHOLE and not origin & MAY_BE_PADDING:
                # Compilers fill padding from any register, so a high half counts only if it came from memory.
                part = EITHER_HALF if origin & _SOURCE >= FROM_LDS else LOW_HALF
            bad = unwritten_lanes(held, part) & reached
            is_copied = touch.is_data and origin & _SOURCE == COPY_OF_GLOBAL
            if bad and not is_copied and r.note(sites, context, r.UNINITIALIZED, bad):
                site = sites[context.instruction, r.UNINITIALIZED]
                site.other, site.subject, site.writes = origin >> 32, origin & _SOURCE, touch.is_data


@jit
def follow_unwritten(
    context: Any, op: Any, tables: r.Tables, sites: np.ndarray, registers: np.ndarray,
    event: Any, accesses: np.ndarray, active: int, reached: int,
) -> bool:  # fmt: skip
    """`reached` are the lanes whose memory access shows. True if a source may be bad.

    A load leaves its result written; `unwritten_memory.py` then has its say.
    """
    touches, suspect, has_route = tables.touches, 0, op.flags & r.HAS_ROUTE != 0
    # A route may leave some lanes of its result as they are.
    for position in range(op.first_read, op.end if has_route else op.first_write):
        suspect |= registers[touches[np.uint64(position)].register].suspect
    lanes = -1 if op.flags & r.EVERY_LANE else active
    if suspect & lanes:
        _report_uses(context, op, touches, sites, registers, reached)
        if op.first_line < op.end_line and op.flags & r.IS_MATRIX:
            _through_matrix(context, op, tables, registers)
            return True
        if has_route or not op.stream:
            _through_alu(context, op, tables, registers, event, accesses, active)
            return True
    for position in range(op.first_write, op.end):
        touch = touches[np.uint64(position)]
        held, none = registers[touch.register], r.signed(0)
        if held.suspect:
            written = -1 if touch.register < r.FIRST_VGPR else lanes
            set_lanes(held, written, r.signed(touch.part), none, none, none)
    return suspect & lanes != 0
