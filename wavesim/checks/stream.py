"""Hands each event of a wave's turn to the checks."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from wavesim.checks import records as r
from wavesim.checks.alu_waits import check_alu_waits, start_wave
from wavesim.checks.barriers import arrive, compare_counts
from wavesim.checks.races import Shadow, check_lds, merge, release, sync_object
from wavesim.checks.records import signed
from wavesim.checks.unwritten import NO_READER, follow_unwritten
from wavesim.checks.unwritten_memory import Marks, finds_unwritten, follow_memory
from wavesim.checks.waits import apply_wait, check_registers, issue, rely_on, start_operation
from wavesim.native.events import ATOMIC, LDS, READ, SCRATCH
from wavesim.native.jit import jit
from wavesim.native.pointers import first_lane

_MATRIX_DRAIN = 5  # wait states from a matrix instruction's last pass until its result can be read


class Residents(NamedTuple):
    """What the checks remember of the workgroups of one machine."""

    contexts: np.ndarray  # one CONTEXT
    workgroups: np.ndarray  # the one in each slot
    waves: np.ndarray  # WAVE[ring]
    registers: np.ndarray  # REGISTER[ring, register]
    clocks: np.ndarray  # int32[ring, 2, wave and stream]: each wave's vector clock
    sync: np.ndarray  # int32[slot, object, 2, wave and stream]: those of barriers and flags
    cells: np.ndarray  # these three make a Shadow for each slot
    values: np.ndarray
    cell_shifts: np.ndarray
    used_registers: np.ndarray  # [register, whether it starts unwritten]
    groups: np.ndarray  # WORKGROUP[slot]
    lds_marks: np.ndarray  # uint8[slot, byte]; see unwritten_memory.py
    scratch_marks: np.ndarray  # uint8[ring, byte]
    alu_waves: np.ndarray  # ALU_WAVE[ring]
    alu_registers: np.ndarray  # ALU_REGISTER[ring, register]


@jit
def start_workgroup(state: Residents, slot: int) -> None:
    size = len(state.waves) // len(state.workgroups)
    for ring in range(slot * size, (slot + 1) * size):
        wave = state.waves[ring]
        wave.index, wave.signals, wave.acquires, wave.executed = ring - slot * size, 0, -1, 0
        wave.barrier, wave.partner, wave.scratch = -1, -1, r.UNTOUCHED
        wave.matrix_free = wave.valu_free = 0
        start_wave(state.alu_waves[ring])
        for stream in range(r.STREAMS):
            wave.issued[stream] = wave.waits[stream] = 0
        for row in range(len(state.used_registers)):
            held = state.registers[ring, state.used_registers[row, 0]]
            held.low = held.high = held.suspect = -state.used_registers[row, 1]
            held.origin, held.compared = NO_READER, 0
            held.stream = held.second_stream = held.held_stream = held.number = 0
        for part in range(2):
            for key in range(state.clocks.shape[2]):
                state.clocks[ring, part, key] = 0
    for name in range(state.sync.shape[1]):
        for part in range(2):
            for key in range(state.sync.shape[3]):
                state.sync[slot, name, part, key] = 0
    group = state.groups[slot]
    group.signals = group.ended = group.has_marks = 0
    state.cell_shifts[slot, 0] = first_lane(r.WIDEST_CELL)
    for index in range(state.cells.shape[1] // r.WIDEST_CELL):
        cell = state.cells[slot, index]
        cell.write = cell.read = cell.other_read = cell.other_atomic = cell.same_writers = 0


@jit
def _check_hazards(
    context: Any, op: Any, pairs: np.ndarray, sites: np.ndarray, wave: Any, lanes: int
) -> None:
    wave.wait_states += context.instruction != wave.next_instruction  # a taken branch has to fetch
    wave.next_instruction = context.instruction + 1
    if op.flags & r.AWAITS_MATRIX and wave.matrix_free:
        wave.wait_states = max(wave.wait_states, wave.matrix_free + _MATRIX_DRAIN)
    if op.flags & r.IS_VALU and wave.valu_free > wave.wait_states:
        if wave.holder >= 0:  # the guide's distances from that instruction itself stand as they are
            wave.recent[wave.holder, 1] += wave.valu_free - wave.wait_states
        wave.wait_states = wave.valu_free
    for position in range(op.first_hazard, op.end_hazard):
        pair = pairs[position]
        for back in range(1, min(wave.executed, r.RECENT) + 1):
            place = (wave.executed - back) % r.RECENT
            if wave.recent[place, 0] == pair.first:
                passed = (
                    wave.valus - wave.recent[place, 2]
                    if pair.counts_valus
                    else wave.wait_states - wave.recent[place, 1]
                )
                # A WMMA starts only once the one before it has left the pipe.
                excused = pair.counts_valus != 0 and wave.last_matrix > wave.recent[place, 2]
                site = sites[context.instruction, r.HAZARD]
                if passed < pair.needed and (
                    r.note(sites, context, r.HAZARD, lanes) or site.excused > excused
                ):
                    site.other, site.subject, site.younger, site.excused = (
                        pair.first,
                        position,
                        passed,
                        excused,
                    )
                break
    if op.passes:  # it cannot start before the matrix pipe is free, and for what follows that time counts
        wave.wait_states = max(wave.wait_states, wave.matrix_free)
        wave.matrix_free, wave.valu_free = wave.wait_states + op.passes, wave.wait_states + op.holds_valu
        wave.holder = wave.executed % r.RECENT if op.flags & r.OPENS_HAZARD else -1
    wave.wait_states += op.wait_states
    wave.valus += op.flags & r.COUNTS_AS_VALU != 0
    if op.flags & r.IS_MATRIX:
        wave.last_matrix = wave.valus
    if op.flags & r.OPENS_HAZARD:
        place = wave.executed % r.RECENT
        wave.recent[place, 0] = context.instruction
        wave.recent[place, 1], wave.recent[place, 2] = wave.wait_states, wave.valus
        wave.executed += 1


@jit
def _knows_another_wave(known: np.ndarray, wave: Any) -> bool:
    others = 0
    for key in range(known.shape[1]):
        others |= known[1, key] * (key // r.STREAMS != wave.index)
    return others != 0


@jit
def _lds_access(
    context: Any, op: Any, access: Any, stream: int, tables: r.Tables, sites: np.ndarray,
    wave: Any, known: np.ndarray, sync: np.ndarray, shadow: Shadow,
) -> int:  # fmt: skip
    """Check one access, and let flags and mbarriers order what lies around it."""
    lane = first_lane(access.lanes)
    flag = sync[sync_object(signed(access.address[lane]) >> 3)] if context.has_flags else sync[0]
    unwritten = 0
    # LDS starts with any value, so a flag can be polled only once something has ordered its setting up.
    polls = op.flags & r.SPINS and _knows_another_wave(known, wave)
    if not polls and not (access.kind == ATOMIC and op.published_stream):
        unwritten = check_lds(context, access, stream, tables.streams, sites, wave, known, shadow)
    if context.has_flags and access.bytes <= 8:
        if op.flags & r.SPINS or (access.kind == ATOMIC and op.flags & r.TAKES_TICKET):
            merge(known, flag)
        if access.kind != READ:
            release(flag, known, wave, stream, op.published_stream)
    return unwritten


@jit
def check_turn(
    state: Residents, tables: r.Tables, report: r.Report, ring: int,
    events: np.ndarray, accesses: np.ndarray, first_event: int, end: int,
) -> int:  # fmt: skip
    """From this position to the end of its turn, which it gives."""
    size = len(state.waves) // len(state.workgroups)
    slot, position = ring // size, first_event
    context, wave, registers = state.contexts[0], state.waves[ring], state.registers[ring]
    known, sync, group = state.clocks[ring], state.sync[slot], state.groups[slot]
    touches, streams, sites = tables.touches, tables.streams, report.sites
    waves = state.waves[slot * size : (slot + 1) * size]
    shadow = Shadow(state.cells[slot], state.values[slot], state.cell_shifts[slot], waves)
    done = known[0, wave.index * r.STREAMS :]
    turn = events[position & (len(events) - 1)].turn
    context.workgroup, context.wave = state.workgroups[slot], wave.index
    while position < end:
        event = events[np.uint64(position & (len(events) - 1))]
        if event.turn != turn:
            break
        position += 1
        context.event += 1
        context.instruction = event.instruction
        op, active = tables.ops[np.uint64(event.instruction)], signed(event.exec)
        if wave.acquires >= 0:  # a wave's next event shows that its barrier has opened
            merge(known, sync[wave.acquires])
            wave.acquires = -1
        if op.flags & r.WAITS:
            apply_wait(op, event.instruction, wave, done)
        if op.flags & r.IS_SCALAR:
            active = -1
        check_registers(context, op, touches, streams, report, wave, registers, done, active)
        _check_hazards(context, op, tables.hazards, sites, wave, signed(event.exec))
        if context.finds_excess and (op.flags & r.PUBLISHES or event.lds_cycles):
            for each in range(1, r.STREAMS):
                if done[each] and (op.flags & r.PUBLISHES or streams[each].copies_to_lds):
                    rely_on(each, done[each], wave, report.loosest)
        reached, blank, in_lds, is_found = active if not op.stream else 0, 0, False, False
        if op.stream:
            issue(op, streams, wave, done)
            in_memory = False
            for number in range(event.first_access, event.first_access + event.accesses):
                access = accesses[np.uint64(number & (len(accesses) - 1))]
                reached |= signed(access.lanes) if access.space != SCRATCH else 0
                in_memory |= access.lanes != 0 and access.space != LDS
                is_found |= access.space != LDS and finds_unwritten(access)
                if access.lanes and access.space == LDS:
                    in_lds, stream = True, op.lds_stream or op.stream
                    blank |= _lds_access(
                        context, op, access, stream, tables, sites, wave, known, sync, shadow
                    )
            # Each half of a flat instruction matters only if some lane took it.
            first, second = op.stream, op.lds_stream * in_lds
            if second and not in_memory:
                first, second = second, 0
            start_operation(op, event.instruction, touches, wave, registers, done, active, first, second)
        is_suspect = follow_unwritten(context, op, tables, sites, registers, event, accesses, active, reached)
        if is_found or op.flags & r.MAY_USE_SCRATCH or (in_lds and (blank or is_suspect or group.has_marks)):
            marks = Marks(state.lds_marks[slot], state.scratch_marks[ring], group)
            follow_memory(context, op, event, accesses, tables, wave, registers, shadow, marks, blank)
        if op.flags & (r.SIGNALS | r.ENDS):
            name = sync_object(op.barrier) if op.barrier else wave.signals & 1
            release(sync[name], known, wave, -1 if op.flags & r.ENDS else 0, 0)
            if op.flags & r.ENDS:
                group.ended += 1
                if group.ended == size:
                    compare_counts(context, waves, sites)
            elif not op.barrier:
                arrive(context, wave, group)
        if op.flags & r.AWAITS:
            wave.acquires = sync_object(op.barrier) if op.barrier else (wave.signals - 1) & 1
    if context.alu_rules:
        alu_wave, alu_registers = state.alu_waves[ring], state.alu_registers[ring]
        check_alu_waits(context, tables, sites, alu_wave, alu_registers, events, first_event, position)
    return position
