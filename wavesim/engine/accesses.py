"""Takes an access to memory by the shortest way that serves it, and counts it."""

from __future__ import annotations

from typing import Any

import numpy as np

from wavesim.engine.direct_access import access_lds, access_region
from wavesim.engine.memory import access_memory, scalar_load
from wavesim.engine.recording import add_to_event, next_access
from wavesim.engine.turn import Turn, operand
from wavesim.native import microops as micro
from wavesim.native.jit import jit
from wavesim.native.pointers import peek32, peek64


@jit
def _access_any(turn: Turn, access: Any, op: Any, count: Any, lanes: int) -> None:
    core = turn.core
    dst, a, b, c = operand(core, op.dst), operand(core, op.a), operand(core, op.b), operand(core, op.c)
    core.lds_cycles = core.lds_conflict_cycles = core.lds_out_of_range = core.negative_offset = 0
    access_memory(core, turn.regions, turn.tables.rules, turn.bank_work, access, op, dst, a, b, c, lanes)
    if not core.fault:
        count.negative_offsets += core.negative_offset
        count.lds_out_of_range += core.lds_out_of_range


@jit
def carry_out(turn: Turn, op: Any, pc: int, lanes: int) -> None:
    """Do a load or a store, or prepare an atomic, and count it."""
    core, count, rules = turn.core, turn.counts[np.uint64(pc)], turn.tables.rules
    dst, a, b, c = operand(core, op.dst), operand(core, op.a), operand(core, op.b), operand(core, op.c)
    access = next_access(turn)
    is_whole = lanes == core.lanes and op.code <= micro.ADD_WORDS
    if core.recording:
        core.lds_cycles = core.lds_conflict_cycles = core.may_be_unwritten = 0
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
        add_to_event(turn, access)
