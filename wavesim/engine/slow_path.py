"""The micro-ops that touch more than registers: memory, branches, barriers, clocks and faults."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from wavesim.engine import state
from wavesim.engine.alu import run_alu
from wavesim.engine.atomics import atomic_step
from wavesim.engine.direct_access import access_lds, access_region
from wavesim.engine.memory import access_memory, scalar_load
from wavesim.engine.state import Tables
from wavesim.engine.waves import cycles_to_skip, end_wave, is_watched, open_barrier_if_full, should_yield
from wavesim.native import microops as micro
from wavesim.native.events import ACCESS, MAX_LANES, READ, STEERING
from wavesim.native.jit import jit
from wavesim.native.pointers import HOST_LINE, first_lane, peek32, peek64, poke64, prefetch

# Beside the reasons to return to Python: the wave goes on, or lets the next one run.
GO_ON, YIELD = -1, -2
ALL_DONE = -1  # in place of a micro-op's position: the instruction has no more
TURN_ACCESSES = 64
_CYCLES_PER_UNTIMED_INSTRUCTION = 4
OP_BYTES = micro.MICRO_OP.itemsize
_ACCESS_BYTES, _BYTES_BEFORE_DATA = ACCESS.itemsize, ACCESS.itemsize - ACCESS["data"].itemsize


class Turn(NamedTuple):
    """What the running wave works on."""

    core: Any  # CORE
    workgroup: Any  # WORKGROUP
    peers: np.ndarray  # the workgroup's waves
    wave: Any  # WAVE
    regions: np.ndarray
    bank_work: np.ndarray  # room for working out the cost of an LDS access
    counts: np.ndarray
    tables: Tables
    events: np.ndarray  # its rings
    accesses: np.ndarray
    cursor: Any


@jit
def _operand(core: Any, encoded: int) -> int:
    return core.bases[encoded & 7] + (encoded >> 3)


@jit
def find_mode(modes: np.ndarray, wave: Any) -> int:
    key = peek32(wave.scalars + 4 * micro.MODE) & micro.MODE_KEY
    for index in range(len(modes)):
        if modes[index] == key:
            return index
    return -1


@jit
def _find_instruction(placements: np.ndarray, address: int) -> int:
    low, high = 0, len(placements) - 1
    while low < high:
        middle = (low + high) >> 1
        if placements[middle].address < address:
            low = middle + 1
        else:
            high = middle
    return low if placements[low].address == address else -1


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
def _prefetch_record(accesses: np.ndarray, position: int) -> None:
    start = accesses.ctypes.data + (position & len(accesses) - 1) * _ACCESS_BYTES
    for offset in range(0, _BYTES_BEFORE_DATA, HOST_LINE):
        prefetch(start + offset)


@jit
def _access_any(turn: Turn, access: Any, op: Any, count: Any, lanes: int) -> None:
    core = turn.core
    dst, a, b, c = _operand(core, op.dst), _operand(core, op.a), _operand(core, op.b), _operand(core, op.c)
    core.lds_cycles = core.lds_conflict_cycles = core.lds_out_of_range = core.negative_offset = 0
    access_memory(core, turn.regions, turn.tables.rules, turn.bank_work, access, op, dst, a, b, c, lanes)
    if not core.fault:
        count.negative_offsets += core.negative_offset
        count.lds_out_of_range += core.lds_out_of_range


@jit
def _add_to_event(turn: Turn, access: Any) -> None:
    core, cursor = turn.core, turn.cursor
    event = turn.events[np.uint64((cursor.written - 1) & (len(turn.events) - 1))]
    cursor.accesses_written += 1
    if core.timed or core.is_dry:  # their rings outgrow the host's nearer caches
        _prefetch_record(turn.accesses, cursor.accesses_written)
    if core.may_be_unwritten and not core.is_dry:
        for dword in range(4):
            turn.workgroup.met_unwritten |= access.unwritten[dword] != 0
    event.accesses += 1
    event.lds_cycles += core.lds_cycles
    event.lds_conflict_cycles += core.lds_conflict_cycles


@jit
def _access(turn: Turn, op: Any, pc: int, lanes: int) -> None:
    """Do a load or a store, or prepare an atomic, and count it."""
    core, count, rules = turn.core, turn.counts[np.uint64(pc)], turn.tables.rules
    dst, a, b, c = _operand(core, op.dst), _operand(core, op.a), _operand(core, op.b), _operand(core, op.c)
    access = turn.accesses[np.uint64(turn.cursor.accesses_written & (len(turn.accesses) - 1))]
    is_whole = lanes == core.lanes and op.code <= micro.ADD_WORDS
    if core.recording:
        core.lds_cycles = core.lds_conflict_cycles = core.may_be_unwritten = 0
        for dword in range(4):
            access.unwritten[dword] = 0
    if op.flags & micro.IN_LDS:
        if not (is_whole and access_lds(core, rules, turn.bank_work, access, op, dst, a, peek32(b), c)):
            _access_any(turn, access, op, count, lanes)
        count.lds_cycles += core.lds_cycles
        count.lds_conflict_cycles += core.lds_conflict_cycles
    else:
        core.provenance, core.unset = peek64(core.provenances + 8 * pc), 0
        if op.code == micro.SCALAR_LOAD:
            scalar_load(core, turn.regions, access, op.size, dst, a, peek32(b))
        elif not (
            is_whole
            and (op.code == micro.ADD_WORDS or peek32(c) == 4)
            and access_region(core, turn.regions, access, op, pc, dst, a, b, c)
        ):
            _access_any(turn, access, op, count, lanes)
        if core.fault:
            return
        count.unset = max(count.unset, core.unset)
    turn.wave.accesses += 1
    if core.recording:
        _add_to_event(turn, access)


@jit
def _steering_record(turn: Turn) -> Any:
    """A new STEERING access of the latest event, whose addresses the caller fills in."""
    cursor = turn.cursor
    access = turn.accesses[np.uint64(cursor.accesses_written & (len(turn.accesses) - 1))]
    access.space, access.kind, access.bytes, access.lanes = STEERING, READ, 0, 0
    for dword in range(4):
        access.unwritten[dword] = 0
    cursor.accesses_written += 1
    turn.events[np.uint64((cursor.written - 1) & (len(turn.events) - 1))].accesses += 1
    return access


@jit
def _record_route(turn: Turn, sources: int, lanes: int) -> None:
    access = _steering_record(turn)
    for lane in range(MAX_LANES):
        access.address[lane] = peek32(sources + 4 * lane) & -(lanes >> lane & 1)


@jit
def record_choice(turn: Turn, pc: int) -> None:
    word = turn.tables.placements[np.uint64(pc)].chooser
    if word >= 0:
        access, mask = _steering_record(turn), peek64(turn.wave.scalars + 4 * word) & turn.core.lanes
        for lane in range(MAX_LANES):
            access.address[lane] = mask >> lane & 1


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
        return peek32(_operand(turn.core, op.a) + 4 * first_lane(lanes))
    return -1


@jit
def _is_polling(core: Any, wave: Any, op: Any, pc: int, lanes: int, address: int) -> bool:
    value = _operand(core, op.b if op.code == micro.ATOMIC_WRITE else op.dst) + 4 * first_lane(lanes)
    return should_yield(wave, pc, (address << 32 | peek32(value)) ^ lanes, _polled_space(op))


@jit
def _control(turn: Turn, op: Any, pc: int) -> int:
    """One micro-op that neither computes nor accesses memory."""
    core, wave, workgroup, placements = turn.core, turn.wave, turn.workgroup, turn.tables.placements
    code, dst, a = op.code, _operand(core, op.dst), _operand(core, op.a)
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
            _record_route(turn, a, peek64(_operand(core, op.mask)) & core.lanes)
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
            lanes = peek64(_operand(core, op.mask)) & core.lanes
            address = _polled_address(turn, op, pc, lanes)
            if op.code != micro.ATOMIC_WRITE and not core.atomic_lanes:
                _access(turn, op, pc, lanes)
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
                atomic_step(core, op, _operand(core, op.dst))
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
