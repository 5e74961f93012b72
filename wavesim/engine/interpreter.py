"""The fast loop that runs a wave's instructions, and the turns that resident waves take in it."""

from __future__ import annotations

from typing import Any

import numpy as np

from wavesim.engine import state
from wavesim.engine.alu import run_alu
from wavesim.engine.recording import record_choice, record_events
from wavesim.engine.slow_path import (
    ALL_DONE,
    GO_ON,
    OP_BYTES,
    TURN_ACCESSES,
    find_mode,
    finish_instruction,
    run_register_ops,
)
from wavesim.engine.state import InitialState, Tables
from wavesim.engine.turn import Turn
from wavesim.engine.waves import activity_of, keep_in_step, start_workgroup
from wavesim.isa.program import EXEC
from wavesim.native import microops as micro
from wavesim.native.events import MAX_ACCESSES, EventRings
from wavesim.native.jit import entry, jit
from wavesim.native.pointers import peek8, peek64

# A wave's turn ends at every multiple of this, so that waves interleave alike whoever records them.
_TURN_INSTRUCTIONS = 2048
_CALL_INSTRUCTIONS = 1 << 16  # between returns to Python, which is what lets Ctrl-C through


@jit
def _switch_to(core: Any, regions: np.ndarray, modes: np.ndarray, workgroup: Any, wave: Any) -> None:
    core.turn, core.workgroup = core.turn + 1, workgroup.number
    core.lds, core.mode = workgroup.lds, find_mode(modes, wave)
    core.bases[micro.SCALAR], core.bases[micro.VECTOR] = wave.scalars, wave.vectors
    for base in range(4):
        core.bases[micro.SRC0 + base] = wave.vectors + wave.index[base] * micro.ROW
    for half in range(2):
        scratch = regions[core.scratch_regions[half]]
        scratch.host, scratch.canonical = wave.scratch, micro.SCRATCH_ADDRESS + core.wave * core.scratch_bytes


@jit
def _room(events: np.ndarray, accesses: np.ndarray, cursor: Any) -> tuple[int, int]:
    """The positions up to which a wave's rings can be filled."""
    oldest = cursor.accesses_written
    if cursor.read != cursor.written:
        oldest = events[cursor.read & (len(events) - 1)].first_access
    return cursor.read + len(events), oldest + len(accesses) - MAX_ACCESSES


@jit
def _rings_hold_a_turn(rings: EventRings, stride: int) -> bool:
    for index in range(len(rings.cursors)):
        cursor = rings.cursors[index]
        event_room, access_room = _room(rings.events[index], rings.accesses[index], cursor)
        if (
            cursor.written + min(stride, _TURN_INSTRUCTIONS) > event_room
            or cursor.accesses_written + TURN_ACCESSES > access_room
        ):
            return False
    return True


@jit
def _take_run(turn: Turn, pc: int, run: Any, length: int) -> None:
    """Or its first `length` instructions."""
    core, tables = turn.core, turn.tables
    turn.counts[np.uint64(pc)].runs += 1
    turn.counts[np.uint64(pc + length)].runs -= 1
    if core.recording and not core.is_dry:
        record_events(turn, pc, length)
    stop = tables.runs[np.uint64(core.mode), np.uint64(pc + length)].start if length < run.length else -1
    if run.start != stop:
        first = tables.micro_ops.ctypes.data
        run_alu(first + run.start * OP_BYTES, core.bases.ctypes.data, first + stop * OP_BYTES)


@jit
def _may_raise_a_flag(core: Any, wave: Any, placement: Any) -> bool:
    """That is a write by one lane, of a wave that is not itself polling."""
    lanes = peek64(wave.scalars + 4 * EXEC) & core.lanes
    writes = placement.stores_globally or placement.is_global_atomic
    return bool(writes and lanes and not lanes & lanes - 1 and not wave.polled)


@jit
def _run_wave(turn: Turn) -> int:
    """One turn of one wave. An instruction that touches only registers never leaves this loop."""
    core, wave, cursor, tables = turn.core, turn.wave, turn.cursor, turn.tables
    pc, done, position = wave.pc, wave.instructions, wave.resume
    is_resumed, recording, outcome = position >= 0, core.recording, GO_ON
    first_pc, first_done, gives_way = pc, done, core.gives_way
    wave.state, wave.resume = state.READY, -1
    turn_end = min((done - is_resumed | _TURN_INSTRUCTIONS - 1) + 1, done + wave.allowance, core.budget)
    event_room, access_room = _room(turn.events, turn.accesses, cursor)
    while outcome == GO_ON:
        if not is_resumed:
            if done >= turn_end:
                if done >= core.budget:
                    core.fault, outcome = state.OVER_BUDGET, state.FAULTED
                break
            if wave.yields_before_store and tables.placements[np.uint64(pc)].stores_globally:
                # On a GPU, waves that start together load before any of them stores. Kernels rely on it.
                wave.yields_before_store = 0
                core.activity |= state.PROGRESSED
                break
            if (
                gives_way
                and wave.gave_way_at != done
                and _may_raise_a_flag(core, wave, tables.placements[pc])
            ):
                wave.gave_way_at = done
                core.activity |= state.PROGRESSED | state.GAVE_WAY
                break
            position = tables.starts[np.uint64(core.mode), np.uint64(pc)] if core.mode >= 0 else -1
            if position == -1:
                outcome = state.NEEDS_CODE
                break
            if recording and (cursor.written >= event_room or cursor.accesses_written > access_room):
                break
            run = tables.runs[np.uint64(core.mode), np.uint64(pc)]
            if run.length and not turn.workgroup.met_unwritten:
                length = min(run.length, turn_end - done)
                length = min(length, event_room - cursor.written) if recording else length
                _take_run(turn, pc, run, length)
                pc, done = pc + length, done + length
                continue
            if recording and (not core.is_dry or tables.placements[np.uint64(pc)].accesses_memory):
                if core.ordered and cursor.read != cursor.written and peek8(core.ordered + pc):
                    break
                record_events(turn, pc, 1)
                if turn.workgroup.met_unwritten:
                    record_choice(turn, pc)
            turn.counts[np.uint64(pc)].executions += 1
            done += 1
            position = run_register_ops(core, tables.micro_ops, position)
            if position == ALL_DONE:
                pc += 1
                continue
        wave.pc, wave.instructions = pc, done
        outcome = finish_instruction(turn, position, is_resumed)
        pc, is_resumed = wave.pc, False
    if done != first_done or pc != first_pc:
        core.activity |= activity_of(wave, done)
    wave.pc, wave.instructions = pc, done
    wave.allowance -= done - first_done
    core.executed += done - first_done
    return outcome


@jit
def _can_run(core: Any, wave: Any, cursor: Any) -> bool:
    if wave.state == state.AT_BARRIER and wave.signals & wave.awaited:
        wave.signals &= ~wave.awaited
        wave.state, wave.yields_before_store = state.READY, 1
    if wave.allowance <= 0 and wave.resume < 0:
        if not core.timed or cursor.read != cursor.written:
            return False
        wave.allowance = state.STRIDE  # the timing model may need this wave's events to get to the others'
    return bool(wave.state == state.READY or (wave.state == state.AT_CLOCK and cursor.read == cursor.written))


@jit
def _by_address(tables: Tables) -> Tables:
    """As every callee has them, so that no turn copies them. It holds while the caller still uses its own."""
    return tables


@entry
def run_waves(
    cores: np.ndarray, workgroups: np.ndarray, waves: np.ndarray, regions: np.ndarray, work: np.ndarray,
    counts: np.ndarray, tables: Tables, initial: InitialState, rings: EventRings, queue: np.ndarray,
    slot: int,
) -> int:  # fmt: skip
    """Run the resident waves for a while, and say why that ended.

    `queue` holds the place of the next workgroup number in itself, then the numbers. Whenever `slot`
    is free, it takes the next.
    """
    core, shared_tables = cores[0], _by_address(tables)
    size = core.waves_per_workgroup
    core.bases[micro.CONSTANT] = tables.constants.ctypes.data
    seen = spent = 0
    while spent < _CALL_INSTRUCTIONS:
        if (
            core.recording
            and not core.timed
            and not core.resuming
            and not _rings_hold_a_turn(rings, core.stride)
        ):
            break
        if not core.resuming and workgroups[slot].live_waves == 0 and queue[0] < len(queue):
            start_workgroup(
                core, workgroups[slot], waves[slot * size : (slot + 1) * size], initial, queue[queue[0]]
            )
            queue[0] += 1
            spent += size * (core.rows + core.scratch_bytes // micro.ROW) // 16
        if not core.resuming:
            core.activity = 0
        first_wave, core.resuming = core.wave * core.resuming, 0
        resident = first_wave // size
        for index in range(first_wave, len(waves)):
            resident += index == (resident + 1) * size
            wave, workgroup, first = waves[index], workgroups[resident], resident * size
            if index == first and workgroup.live_waves:
                keep_in_step(waves[index : index + size], core.stride)
            if _can_run(core, wave, rings.cursors[index]):
                core.wave = index
                _switch_to(core, regions, tables.modes, workgroup, wave)
                before = wave.instructions
                turn = Turn(
                    core, workgroup, waves[first : first + size], wave, regions, work, counts, shared_tables,
                    rings.events[index], rings.accesses[index], rings.cursors[index],
                )  # fmt: skip
                outcome = _run_wave(turn)
                if outcome >= 0:
                    core.resuming = outcome == state.NEEDS_CODE
                    return outcome
                spent += wave.instructions - before
        live = 0
        for index in range(len(workgroups)):
            live += workgroups[index].live_waves
        seen |= core.activity
        if not live and queue[0] >= len(queue):
            return state.FINISHED
        if seen & state.GAVE_WAY:
            break
        if not core.activity & state.PROGRESSED or (seen != state.PROGRESSED and spent >= _TURN_INSTRUCTIONS):
            break
    core.activity = seen
    return state.PAUSED
