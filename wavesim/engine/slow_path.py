"""The micro-ops that touch more than registers: memory, branches, barriers, clocks and faults."""

from __future__ import annotations

from typing import Any

import numpy as np

from wavesim.engine import state
from wavesim.engine.accesses import carry_out
from wavesim.engine.alu import run_alu
from wavesim.engine.atomics import atomic_step
from wavesim.engine.recording import record_route
from wavesim.engine.regions import last_starting_by
from wavesim.engine.turn import Turn, operand
from wavesim.engine.waves import cycles_to_skip, end_wave, is_watched, open_barrier_if_full, should_yield
from wavesim.native import microops as micro
from wavesim.native.jit import jit
from wavesim.native.pointers import first_lane, peek32, peek64, poke64

# Beside the reasons to return to Python: the wave goes on, or lets the next one run.
GO_ON, YIELD = -1, -2
ALL_DONE = -1  # in place of a micro-op's position: the instruction has no more
TURN_ACCESSES = 64
_CYCLES_PER_UNTIMED_INSTRUCTION = 4
OP_BYTES = micro.MICRO_OP.itemsize


@jit
def find_mode(modes: np.ndarray, wave: Any) -> int:
    key = peek32(wave.scalars + 4 * micro.MODE) & micro.MODE_KEY
    for index in range(len(modes)):
        if modes[index] == key:
            return index
    return -1


@jit
def _find_instruction(placements: np.ndarray, address: int) -> int:
    index = last_starting_by(placements, 0, len(placements), address)
    return index if placements[index].start == address else -1


@jit
def run_register_ops(core: Any, micro_ops: np.ndarray, position: int) -> int:
    """Gives the position of the instruction's next micro-op that needs the slow path, or ALL_DONE."""
    if micro_ops[np.uint64(position)].code >= micro.LOAD:
        return position
    first = micro_ops.ctypes.data
    stopped = run_alu(first + position * OP_BYTES, core.bases.ctypes.data, 0)
    place: Any = np.int64(np.uint64(stopped - first) // np.uint64(OP_BYTES))
    return place if stopped else ALL_DONE


@jit
def _polled_space(op: Any) -> int:
    return state.POLLED_LDS if op.flags & micro.IN_LDS else state.POLLED_MEMORY


@jit
def _polled_address(turn: Turn, op: Any, pc: int, lanes: int) -> int:
    """-1 if the access is not watched for polling. It is asked first, as a load may overwrite its address."""
    may_poll = op.flags & micro.MAY_POLL or turn.tables.placements[np.uint64(pc)].spins
    if (
        may_poll
        and lanes
        and not op.flags & micro.ONLY_LOOKS
        and is_watched(turn.wave, pc, _polled_space(op))
    ):
        offset = peek32(operand(turn.core, op.b)) if op.flags & micro.IN_LDS else 0
        return peek32(operand(turn.core, op.a) + 4 * first_lane(lanes)) + offset
    return -1


@jit
def _is_polling(core: Any, wave: Any, op: Any, pc: int, lanes: int, address: int) -> bool:
    value = operand(core, op.c if op.code == micro.ATOMIC_WRITE else op.dst) + 4 * first_lane(lanes)
    return should_yield(wave, pc, (address << 32 | peek32(value)) ^ lanes, _polled_space(op))


@jit
def _control(turn: Turn, op: Any, pc: int) -> int:
    """One micro-op that neither computes nor accesses memory."""
    core, wave, workgroup, placements = turn.core, turn.wave, turn.workgroup, turn.tables.placements
    code, dst, a = op.code, operand(core, op.dst), operand(core, op.a)
    if code == micro.BRANCH:
        if peek64(a) & 1:
            wave.pc = placements[np.uint64(pc)].target
    elif code == micro.BARRIER_SIGNAL:
        poke64(dst, -1 if workgroup.arrived == 0 else 0)
        workgroup.arrived += 1
        open_barrier_if_full(workgroup, turn.peers)
    elif code == micro.BARRIER_WAIT:
        wave.state, wave.awaited = state.AT_BARRIER, op.size
        return YIELD
    elif code == micro.INDEX:
        registers = peek32(a)
        if registers > core.index_limit:
            core.fault, core.fault_detail = state.BAD_INDEX, registers
            return state.FAULTED
        wave.index[op.size - micro.SRC0] = registers
        core.bases[op.size] = wave.vectors + registers * micro.ROW
    elif code == micro.NEXT_ADDRESS:
        poke64(dst, placements[pc].next_address)
    elif code == micro.JUMP:
        wave.pc = _find_instruction(placements, peek64(a))
        if wave.pc < 0:
            core.fault, core.fault_address = state.BAD_JUMP, peek64(a)
            return state.FAULTED
    elif code == micro.END:
        end_wave(core, workgroup, turn.peers, wave)
        wave.pc = pc
        return YIELD
    elif code == micro.MODE_CHANGED:
        core.mode = find_mode(turn.tables.modes, wave)
    elif code == micro.CLOCK:
        if not core.timed:
            wave.skipped += cycles_to_skip(wave, placements[pc].clock_loop)
        untimed = wave.instructions * _CYCLES_PER_UNTIMED_INSTRUCTION + wave.skipped
        wave.clock = turn.cursor.clock if core.timed else untimed
        poke64(dst, wave.clock)
    elif code == micro.SLEEP:
        # A wave that has only looked at the LDS since it last slept waits for its own workgroup.
        polled = state.POLLED_LDS if wave.looked_at == state.POLLED_LDS else state.POLLED_MEMORY
        wave.looked_at = 0
        return YIELD if is_watched(wave, pc, polled) and should_yield(wave, pc, 0, polled) else GO_ON
    elif code == micro.FAULT:
        lanes = peek64(a) & core.lanes
        if lanes:
            core.fault, core.fault_lane, core.fault_detail = state.RAISED, first_lane(lanes), op.size
            return state.FAULTED
    elif code == micro.SERVICE and peek64(a):
        core.fault_detail = op.size
        return state.NEEDS_SERVICE
    elif code == micro.ROUTE and not core.is_dry:
        if core.recording:
            record_route(turn, a, peek64(operand(core, op.mask)) & core.lanes)
        wave.accesses += 1
        return GO_ON if wave.accesses % TURN_ACCESSES else YIELD
    return GO_ON


@jit
def finish_instruction(turn: Turn, position: int, is_resumed: bool) -> int:
    """Run the instruction at `wave.pc` from this micro-op on, and say what the wave does next."""
    core, wave, micro_ops = turn.core, turn.wave, turn.tables.micro_ops
    pc, outcome, atomic_start, lds_cycles = wave.pc, GO_ON, 0, 0
    wave.pc = pc + 1
    while position != ALL_DONE:
        op = micro_ops[np.uint64(position)]
        if op.code < micro.LOAD:
            position = run_register_ops(core, micro_ops, position)
            continue
        if op.code <= micro.SCALAR_LOAD:
            lanes = peek64(operand(core, op.mask)) & core.lanes
            address = _polled_address(turn, op, pc, lanes)
            if op.code != micro.ATOMIC_WRITE and not core.atomic_lanes:
                carry_out(turn, op, pc, lanes)
                if core.fault:  # Python may yet find the memory, and then the access is tried again
                    wave.pc, wave.resume = pc, position
                    return state.FAULTED
                if op.flags & micro.IN_LDS:
                    lds_cycles += core.lds_cycles
                    count = turn.counts[np.uint64(pc)]
                    count.lds_worst_cycles = max(count.lds_worst_cycles, lds_cycles)
                if wave.accesses % TURN_ACCESSES == 0:
                    outcome = YIELD
            if op.code == micro.ATOMIC_READ or op.code == micro.ATOMIC_WRITE:
                atomic_step(core, op, operand(core, op.dst))
                if op.code == micro.ATOMIC_READ:
                    atomic_start = position
                elif core.atomic_lanes:
                    position = atomic_start
                    continue
            wave.looked_at |= _polled_space(op)
            step = YIELD if address >= 0 and _is_polling(core, wave, op, pc, lanes, address) else GO_ON
        elif op.code == micro.CLOCK and core.timed and not is_resumed:
            skipped = cycles_to_skip(wave, turn.tables.placements[pc].clock_loop)
            if skipped:
                turn.cursor.asleep_until = wave.clock + skipped
            # Other waves use the temporaries until the timing model gets here, so it starts over.
            wave.state, wave.pc, wave.resume = state.AT_CLOCK, pc, turn.tables.starts[core.mode, pc]
            return YIELD
        else:
            step = _control(turn, op, pc)
            if step == state.FAULTED:
                wave.pc = pc
                return step
        if step != GO_ON and outcome != state.NEEDS_SERVICE:
            outcome = step
        position = ALL_DONE if op.last else position + 1
    return outcome
