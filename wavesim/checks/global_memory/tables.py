"""Boils a program's text down to what the checks of global memory need of each instruction."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wavesim.checks.authorship import Authorship
from wavesim.checks.global_memory import records as r
from wavesim.checks.global_memory.model import MemoryModel, memory_model
from wavesim.checks.operands import Operands
from wavesim.checks.stretches import lengths_from
from wavesim.checks.uses import Uses, compares
from wavesim.engine.code import Code
from wavesim.isa import basic_blocks
from wavesim.isa.program import Statement, Unit
from wavesim.semantics.core.observations import Scope, Trait
from wavesim.semantics.polling import spinning_loads

COUNTER_NAMES = {
    **dict.fromkeys(("vmcnt", "loadcnt"), r.LOADS),
    **dict.fromkeys(("vscnt", "storecnt"), r.STORES),
    **dict.fromkeys(("lgkmcnt", "kmcnt"), r.SCALARS),
    "asynccnt": r.ASYNC_COPIES,
    "tensorcnt": r.TENSOR_COPIES,
}
_KINDS = {"load": r.LOAD, "store": r.STORE, "atomic": r.ATOMIC}
_BARRIER_NUMBERS = {0xFFFF: r.WORKGROUP_BARRIER, 0xFFFD: r.CLUSTER_BARRIER}
_INVALIDATES_VECTOR = r.INVALIDATES_NEAREST | r.INVALIDATES_FARTHER
# These leave some of the caches within their scope alone.
_PARTIAL_INVALIDATIONS = {
    "buffer_gl1_inv": r.INVALIDATES_FARTHER,
    "s_gl1_inv": r.INVALIDATES_FARTHER,
    "buffer_invl2": 0,
}
_WIDEST_ATOMIC = 8
_NEARBY = 40  # instructions


class Tables(NamedTuple):
    ops: np.ndarray  # OP[instruction], and an empty one for running off the end
    model: MemoryModel
    has_spare_waves: bool


def _cache_control(operands: Operands) -> int:
    statement, facts = operands.statement, operands.facts
    scope, flags = facts.scope or Scope.COMPUTE_UNIT, 0
    if Trait.WRITES_BACK in facts.traits and scope >= Scope.DEVICE:
        flags = r.WRITES_BACK
    if Trait.INVALIDATES not in facts.traits:
        return flags
    if statement.name in _PARTIAL_INVALIDATIONS:
        return _PARTIAL_INVALIDATIONS[statement.name]
    if statement.unit is Unit.SMEM:
        return r.INVALIDATES_SCALAR
    return (
        flags
        | r.INVALIDATES_NEAREST * (scope >= Scope.WORKGROUP)
        | r.INVALIDATES_FARTHER * (scope >= Scope.DEVICE)
    )


def _barrier(statement: Statement) -> tuple[int, int]:
    if statement.name == "s_barrier":
        return r.SIGNALS | r.AWAITS, r.WORKGROUP_BARRIER
    flags = r.SIGNALS * statement.name.startswith("s_barrier_signal") | r.AWAITS * (
        statement.name == "s_barrier_wait"
    )
    if not (flags and statement.operands):
        return 0, 0
    kind, number = statement.operands[0][:2]
    if kind != "int":
        return flags, r.OTHER_BARRIER
    return flags, _BARRIER_NUMBERS.get(int(number) & 0xFFFF, r.OTHER_BARRIER)


def _op(operands: Operands, model: MemoryModel) -> tuple[object, ...]:
    statement, facts = operands.statement, operands.facts
    flags, barrier = _barrier(statement)
    memory, counter, limits = facts.memory, r.NO_COUNTER, [-1] * r.COUNTERS
    if facts.traits:
        flags |= _cache_control(operands) | r.ENDS * (Trait.ENDS in facts.traits)
    if memory and memory.space != "scratch":
        flags |= (
            _KINDS[memory.kind]
            | r.IS_SCALAR * (statement.unit is Unit.SMEM)
            | r.COMPARES * compares(operands)
        )
        flags |= r.OVERWRITES * ("atomic_swap" in statement.name)
    if facts.counters and (statement.unit in (Unit.VMEM, Unit.SMEM) or Trait.ARRIVES in facts.traits):
        counter = COUNTER_NAMES.get(facts.counters[0].name, r.NO_COUNTER)
        flags |= r.COUNTED * (counter != r.NO_COUNTER)
    for name, count in facts.waits.items():
        # Scalar operations finish in any order.
        if name in COUNTER_NAMES and count < (1 if COUNTER_NAMES[name] == r.SCALARS else r.MOST_IN_FLIGHT):
            limits[COUNTER_NAMES[name]] = count
            flags |= r.WAITS
    scope = max(facts.scope or 0, r.DEVICE * facts.is_coherent)
    if flags & r.ATOMIC and statement.name.startswith("buffer_") and not (scope or model.needs_write_back):
        scope = r.DEVICE  # Triton gives these no scope where there is one L2, in which all atomics are done
    reach = scope if model.splits_workgroup and flags & r.LOAD else max(scope, r.WORKGROUP)
    if flags & r.STORE and not model.stores_have_scope:
        reach = r.DEVICE
    is_word = bool(memory and 0 < memory.size <= _WIDEST_ATOMIC)
    return flags, -1, scope, reach, is_word, counter, barrier, limits


def _next_access(flags: np.ndarray, index: int, wanted: int) -> int:
    """The next instruction with any of these flags, if it is nearby; else -1."""
    found = np.flatnonzero(flags[index + 1 : index + _NEARBY] & wanted)
    return index + 1 + int(found[0]) if len(found) else -1


def _form(statement: Statement) -> tuple[object, ...]:
    return statement.name, statement.modifiers


def _mark_polls(ops: np.ndarray, code: Code, steering: set[int]) -> None:
    flags, instructions = ops["flags"], code.program.instructions
    for index, loop in code.spinning_loads.items():
        around = int(np.bitwise_or.reduce(flags[loop.start : loop.stop]))
        if flags[index] & r.IS_SCALAR:
            reach = r.DEVICE if around & r.INVALIDATES_SCALAR else ops["scope"][index]
        elif around & _INVALIDATES_VECTOR == _INVALIDATES_VECTOR:
            reach = r.DEVICE
        else:
            reach = max(ops["reach"][index], r.CLUSTER * bool(around & r.INVALIDATES_NEAREST))
        # Compilers peel a loop's first trip.
        first_tries = [
            earlier
            for earlier in range(max(loop.start - _NEARBY, 0), loop.start)
            if earlier in steering
            and _form(instructions[earlier].statement) == _form(instructions[index].statement)
        ]
        for each in (*first_tries[-1:], index):
            flags[each] |= r.SPINS | r.STEERS | r.FIRST_TRY * (each not in code.spinning_loads)
            ops["reach"][each] = max(reach, ops["reach"][each] if each != index else 0)


def _mark_synchronisation(ops: np.ndarray, code: Code, instructions: Sequence[Operands]) -> set[int]:
    """Flags the loads and atomics that steer or acquire. Gives all instructions that steer."""
    flags, successors = ops["flags"], basic_blocks.successors(code.program.instructions)
    uses = Uses(instructions, successors)
    steering = uses.steering()
    flags[list(steering)] |= r.STEERS
    flags[list(uses.feeding_swaps())] |= r.FEEDS_SWAP
    _mark_polls(ops, code, steering)
    is_coherent_load = (flags & r.LOAD != 0) & (ops["scope"] >= r.WORKGROUP)
    has_fences = bool((flags & (r.INVALIDATES_FARTHER | r.WRITES_BACK)).any() or is_coherent_load.any())
    loops = [(target, end) for end, targets in enumerate(successors) for target in targets if target <= end]
    for index in np.flatnonzero(flags & r.ACCESSES).tolist():
        own = int(flags[index])
        if own & r.LOAD and own & r.STEERS:
            ops["guards"][index] = _next_access(flags, index, r.ATOMIC)
            if own & r.SPINS or is_coherent_load[index]:
                flags[index] |= r.ACQUIRES | r.ACQUIRES_MANY
        elif own & r.ATOMIC and instructions[index].facts.returns:
            # Sorting and summing with atomics orders nothing, and following it would take quadratic time.
            steers = own & (r.STEERS | r.FEEDS_SWAP) == r.STEERS
            flags[index] |= r.ACQUIRES * (steers or has_fences) | r.ACQUIRES_MANY * (steers and has_fences)
            flags[index] |= r.SPINS * (steers and any(start <= index <= end for start, end in loops))
        elif own & r.STORE and ops["reach"][index] < r.DEVICE:
            following = _next_access(flags, index, r.WRITES | r.WRITES_BACK | r.ENDS)
            if following >= 0 and flags[following] & r.WRITES_BACK:
                ops["reach"][index] = r.DEVICE
    return steering


def _lds_polls(code: Code) -> list[int]:
    """A loop with a barrier in it only passes on what one wave has polled elsewhere."""
    instructions = code.program.instructions
    return [
        index
        for index, loop in spinning_loads(instructions, code.facts, in_lds=True).items()
        if all(instructions[each].statement.unit is not Unit.BARRIER for each in loop)
    ]


def _mark_flags_in_lds(
    ops: np.ndarray, instructions: Sequence[Operands], steering: set[int], polls: list[int]
) -> None:
    """Where a loop polls, any read that steers may be its first trip."""
    waiting = [
        index
        for index in {*steering, *polls}
        if _is_lds_atomic(instructions[index]) or (polls and instructions[index].statement.unit is Unit.LDS)
    ]
    if not waiting:
        return
    for index, each in enumerate(instructions):
        arrives = Trait.ARRIVES in each.facts.traits
        if arrives or (each.statement.unit is Unit.LDS and each.facts.lds and each.facts.lds.kind != "load"):
            ops["flags"][index] |= r.SIGNALS | r.ARRIVES * arrives
            ops["barrier"][index] = r.OTHER_BARRIER
    ops["flags"][waiting] |= r.AWAITS
    ops["barrier"][waiting] = r.OTHER_BARRIER


def _is_lds_atomic(operands: Operands) -> bool:
    facts = operands.facts
    return bool(facts.unit is Unit.LDS and facts.lds and facts.lds.kind == "atomic")


def study(code: Code, instructions: Sequence[Operands], authors: Authorship) -> Tables:
    model = memory_model(code.arch, code.kernel, authors.is_handwritten)
    distinct = {id(each): each for each in instructions}
    rows = {key: row for row, key in enumerate(distinct)}
    nothing = (0, -1, 0, 0, 0, r.NO_COUNTER, 0, [-1] * r.COUNTERS, 0)
    plain = (Unit.VALU, Unit.SALU, Unit.MATRIX, Unit.TRANSCENDENTAL)
    table = np.array(
        [
            *(
                nothing if each.statement.unit in plain else (*_op(each, model), 0)
                for each in distinct.values()
            ),
            nothing,
        ],
        r.OP,
    )
    ops = table[[*(rows[id(each)] for each in instructions), -1]]
    ops["flags"][code.argument_loads] &= ~r.ACCESSES
    lds_polls = _lds_polls(code)
    may_synchronise = (
        code.communicates
        or lds_polls
        or ((ops["flags"] & r.LOAD != 0) & (ops["scope"] >= r.WORKGROUP)).any()
        or any(_is_lds_atomic(each) and each.writes for each in distinct.values())
    )
    steering = _mark_synchronisation(ops, code, instructions) if may_synchronise else set()
    _mark_flags_in_lds(ops, instructions, steering, lds_polls)
    if not (ops["flags"] & r.AWAITS).any():
        ops["flags"] &= ~r.ENDS
    branches = [*(each.statement.unit is Unit.BRANCH for each in instructions), True]
    ops["idle"] = lengths_from((ops["flags"] == 0) & ~np.array(branches))
    return Tables(ops, model, authors.has_spare_waves)
