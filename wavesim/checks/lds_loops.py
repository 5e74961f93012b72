"""The LDS accesses by which waves wait for each other: spins, compare-and-swap loops and tickets."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Sequence

from wavesim.checks.operands import Operands
from wavesim.checks.records import FIRST_VGPR
from wavesim.checks.uses import Uses
from wavesim.isa.program import Program, Unit
from wavesim.semantics.core.observations import Access, Trait
from wavesim.semantics.polling import loops_of

_ACROSS_LANES = re.compile(r"v_(read|write)\w*lane|v_permlane|ds_(b?permute|swizzle)|_tr\d*_b")
_HEAVY = (Unit.LDS, Unit.VMEM, Unit.BARRIER, Unit.MATRIX)
_LONGEST_SPIN, _LONGEST_SWAP_LOOP = 24, 128


@functools.cache
def is_across_lanes(name: str) -> bool:
    return bool(_ACROSS_LANES.search(name))


def _is_heavy(operands: Operands) -> bool:
    """An acquire invalidates a cache on each trip of a spin, and that touches no data."""
    return operands.statement.unit in _HEAVY and Trait.INVALIDATES not in operands.facts.traits


def _spinning_reads(program: Program, instructions: Sequence[Operands]) -> set[int]:
    """LDS reads and atomics that are alone in a short loop, which repeats them for their value."""
    found = set()
    facts = {each.statement: own.facts for each, own in zip(program.instructions, instructions, strict=True)}
    for loop in loops_of(program.instructions, facts, _LONGEST_SPIN):
        accesses = [index for index in loop.indices if _is_heavy(instructions[index])]
        if len(accesses) == 1 and not is_across_lanes((access := instructions[accesses[0]]).statement.name):
            address = [use for use in access.facts.reads if use.position == 1]
            if access.writes and loop.repeats(loop.indices.index(accesses[0]), address):
                found.add(accesses[0])
    return found


def _first_tries(
    spins: set[int], instructions: Sequence[Operands], successors: Sequence[Sequence[int]]
) -> Iterator[int]:
    """Compilers peel a spin's first trip: a like read, and then a branch that can skip the loop."""
    for spin in spins:
        wanted, may_skip = instructions[spin].statement, False
        for index in range(spin - 1, max(spin - _LONGEST_SPIN, -1), -1):
            statement = instructions[index].statement
            if _is_heavy(instructions[index]):
                if may_skip and (statement.name, statement.modifiers) == (wanted.name, wanted.modifiers):
                    yield index
                break
            may_skip |= len(successors[index]) > 1


def _access_to_lds(operands: Operands) -> Access | None:
    memory = operands.facts.memory
    return operands.facts.lds if not memory else memory if memory.space == "flat" else None


def _address(operands: Operands) -> tuple[int, object]:
    registers = next((use.mask for use in operands.reads if use.first >= FIRST_VGPR), 0)
    return registers, operands.statement.modifiers.get("offset", 0)


def _seed(program: Program, instructions: Sequence[Operands], swap: int) -> int | None:
    """The read that gives a compare-and-swap its first guess: of the same address, or from the same line."""
    source, address, is_kept = program.instructions[swap].source, _address(instructions[swap]), True
    for index in range(swap - 1, max(swap - _LONGEST_SWAP_LOOP, -1), -1):
        other = instructions[index]
        if other.statement.unit == Unit.BARRIER:
            break
        is_kept &= not any(use.mask & address[0] for use in other.writes)
        is_alike = (is_kept and _address(other) == address) or (
            source and program.instructions[index].source == source
        )
        if is_alike and (access := _access_to_lds(other)) and access.kind == "load":
            return index
    return None


def polling_reads(
    program: Program, instructions: Sequence[Operands], successors: Sequence[Sequence[int]]
) -> set[int]:
    """Those that are tried again if out of date. A swap with a seed updates data, and is no lock."""
    swaps = (
        i for i, each in enumerate(instructions) if "cmps" in each.statement.name and _access_to_lds(each)
    )
    seeds = {swap: seed for swap in swaps if (seed := _seed(program, instructions, swap)) is not None}
    spins = _spinning_reads(program, instructions)
    return {*spins, *_first_tries(spins, instructions, successors)} - seeds.keys() | set(seeds.values())


def ticket_atomics(instructions: Sequence[Operands], successors: Sequence[Sequence[int]]) -> list[int]:
    """An atomic that only hands out places, as in a queue, orders nothing."""
    returning = {
        index
        for index, each in enumerate(instructions)
        if each.writes and (access := _access_to_lds(each)) and access.kind == "atomic"
    }
    return sorted(returning and returning & Uses(instructions, successors).steering())
