"""Takes a machine's events in the order that the engine made them, and hands each to the checks."""

from __future__ import annotations

from typing import Any

import numpy as np

from wavesim.checks.global_memory import fences
from wavesim.checks.global_memory import records as r
from wavesim.checks.global_memory.accesses import check_access, is_unwatched
from wavesim.checks.global_memory.clocks import collect_clocks
from wavesim.checks.global_memory.records import signed
from wavesim.checks.global_memory.rules import note
from wavesim.checks.global_memory.shadow import collect_entries
from wavesim.native.events import GLOBAL, SCALAR, EventRings
from wavesim.native.jit import entry, jit
from wavesim.native.pointers import first_lane

_CONTROLS_CACHES = r.WRITES_BACK | r.INVALIDATES_NEAREST | r.INVALIDATES_FARTHER | r.INVALIDATES_SCALAR
_NO_TURN = 1 << 62


@jit
def _forget(view: Any, workgroup: int) -> None:
    view.workgroup = workgroup
    view.known = view.nearest = view.farther = view.emptied = view.scalar = 0


@jit
def _start_wave(context: Any, wave: Any, meetings: np.ndarray, slot: int, workgroup: int, index: int) -> None:
    _forget(wave, workgroup)
    wave.index, wave.number, wave.awaited = index, workgroup << context.wave_bits | index, -1
    wave.time = wave.signals = wave.has_stored = 0
    wave.settled = wave.acquire_time = wave.flushed = wave.flush_time = wave.emptying = 0
    for counter in range(r.COUNTERS):
        wave.issued[counter] = wave.finished[counter] = 0
    if meetings[slot].workgroup != workgroup:
        for meeting in range(slot, slot + r.MEETINGS_PER_SLOT):
            _forget(meetings[meeting], workgroup)


@jit
def _meeting(context: Any, wave: Any, op: Any, slot: int, generation: int) -> int:
    if op.barrier == r.CLUSTER_BARRIER and context.cluster_size > 1:
        cluster: int = wave.workgroup // context.cluster_size
        return cluster
    return slot + (generation & 1 if op.barrier == r.WORKGROUP_BARRIER else r.OTHER_BARRIER)


@jit
def _check_accesses(state: r.State, wave: Any, event: Any, accesses: np.ndarray) -> bool:
    """Whether any reached watched memory."""
    context, instruction = state.contexts[0], signed(event.instruction)
    op, is_watched = state.ops[instruction], False
    context.published, context.acquired = -1, 0
    for number in range(event.first_access, event.first_access + event.accesses):
        access = accesses[np.uint64(number & (len(accesses) - 1))]
        if access.lanes and (access.space == GLOBAL or access.space == SCALAR):
            if op.flags & (r.ATOMIC | r.OVERWRITES) == r.ATOMIC and access.unwritten[0]:
                address = signed(access.address[first_lane(access.unwritten[0])])
                note(
                    context,
                    state.sites,
                    r.UNWRITTEN_ATOMIC,
                    address,
                    instruction,
                    wave.number,
                    instruction,
                    wave.number,
                )
            if not is_unwatched(context, state.regions, instruction, access):
                is_watched |= check_access(state, wave, instruction, access)
    return is_watched


@jit
def _check_event(state: r.State, wave: Any, slot: int, event: Any, accesses: np.ndarray) -> None:
    """Counts change only at the end, so that the event can be taken again if a pool runs out."""
    context, clocks, op = state.contexts[0], state.clocks, state.ops[np.uint64(event.instruction)]
    flags, time = op.flags, wave.time
    if wave.awaited >= 0:  # a wave's next event shows that its barrier has opened
        fences.hand_on(context, clocks, wave, state.meetings[wave.awaited], wave.awaited >= slot)
        if context.starved:
            return
        wave.awaited = -1
    if flags & r.WAITS:
        fences.wait(context, clocks, wave, op)
    if flags & _CONTROLS_CACHES:
        fences.control_caches(context, clocks, wave, op)
        time += flags & r.WRITES_BACK != 0
    if flags & r.ACCESSES and _check_accesses(state, wave, event, accesses):
        time += 1
        wave.has_stored |= flags & r.STORE
        if context.acquired:
            fences.acquire(context, clocks, wave, op, context.acquired)
    if flags & (r.SIGNALS | r.ENDS):
        for counter in range(r.COUNTERS):
            if flags & r.ENDS or (flags & r.ARRIVES and counter == op.counter):
                wave.finished[counter] = time
        meeting = _meeting(context, wave, op, slot, wave.signals)
        wave.known = fences.with_own_times(context, clocks, wave, wave.known, time)
        fences.hand_on(context, clocks, state.meetings[meeting], wave, meeting >= slot)
    if context.starved:
        return
    wave.time = time
    wave.signals += flags & r.SIGNALS != 0 and op.barrier == r.WORKGROUP_BARRIER
    if flags & r.AWAITS:
        wave.awaited = _meeting(context, wave, op, slot, wave.signals - 1)
    if flags & r.COUNTED:
        wave.issued[op.counter] += 1
        wave.times[op.counter, wave.issued[op.counter] % r.MOST_IN_FLIGHT] = time


@jit
def _next_turn(ops: np.ndarray, events: np.ndarray, wave: Any, end: int) -> int:
    """Move on to the wave's next event that matters."""
    position, turn = wave.position, _NO_TURN
    while position < end:
        event = events[np.uint64(position & (len(events) - 1))]
        op = ops[event.instruction]
        if op.flags or wave.awaited >= 0:
            turn = event.turn
            break
        position = min(position + max(op.idle, 1), end)
    wave.position = position
    return turn


@jit
def _make_room(state: r.State) -> bool:
    context = state.contexts[0]
    context.starved = 0
    if context.pools[r.ENTRIES].is_short and context.may_have_garbage:
        context.may_have_garbage = 0
        collect_entries(state)
        for place in range(len(state.quiet)):
            if state.quiet[place, 0]:  # a page that is only read takes no memory
                state.quiet[place, 0] = 0
    if context.pools[r.CLOCKS].is_short:
        collect_clocks(state)
    return not (
        context.pools[r.ENTRIES].is_short
        or context.pools[r.CLOCKS].is_short
        or context.pools[r.CELLS].is_short
    )


@entry
def check_events(
    state: r.State, rings: EventRings, turns: np.ndarray, first_wave: int, first_meeting: int
) -> bool:
    """False if it has to be called again, with the short pools enlarged. `turns` is room to work in."""
    context, size = state.contexts[0], state.contexts[0].waves_per_workgroup
    for ring in range(len(turns)):
        turns[ring] = _next_turn(
            state.ops, rings.events[ring], state.waves[first_wave + ring], rings.cursors[ring].written
        )
    while True:
        ring = 0
        for other in range(1, len(turns)):
            ring = other if turns[other] < turns[ring] else ring
        turn, wave, events = turns[ring], state.waves[first_wave + ring], rings.events[ring]
        if turn == _NO_TURN:
            return True
        slot = first_meeting + ring // size * r.MEETINGS_PER_SLOT
        has_collected = False
        while turns[ring] == turn:
            event = events[np.uint64(wave.position & (len(events) - 1))]
            if event.workgroup != wave.workgroup:
                _start_wave(context, wave, state.meetings, slot, event.workgroup, ring % size)
            _check_event(state, wave, slot, event, rings.accesses[ring])
            if not context.starved:
                wave.position, has_collected = wave.position + 1, False
                turns[ring] = _next_turn(state.ops, events, wave, rings.cursors[ring].written)
            elif has_collected:  # one event needs more than collecting frees
                context.starved = 0
                return False
            elif _make_room(state):
                has_collected = True
            else:
                return False
