"""The registers that each instruction touches, by operand, as the checks number them."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import NamedTuple

from wavesim.arch import Arch
from wavesim.checks.halves import STEERING_OPERANDS, Moves, moves_of
from wavesim.checks.records import FIRST_AGPR, FIRST_VGPR, REGISTERS
from wavesim.isa.program import EXEC, M0, TTMP, VCC, Program, Statement
from wavesim.native.microops import SCC
from wavesim.semantics.core.observations import Trait
from wavesim.semantics.facts import WHOLE, Facts, RegisterUse, facts_of

_FIRST = {"s": 0, "v": FIRST_VGPR, "a": FIRST_AGPR}
_NAMED = {VCC: "vcc_lo", VCC + 1: "vcc_hi", M0: "m0", EXEC: "exec_lo", EXEC + 1: "exec_hi", SCC: "scc"}
_SETS_A_CONSTANT = ("s_mov_b32", "v_mov_b32")


class Use(NamedTuple):
    position: int  # of the operand; -1 for a named or implied register
    first: int
    size: int
    halves: int  # a bit for each half of a register that is touched

    @property
    def mask(self) -> int:
        return (1 << self.size) - 1 << self.first


class Operands(NamedTuple):
    statement: Statement
    facts: Facts
    reads: tuple[Use, ...]
    writes: tuple[Use, ...]
    moves: Moves | None = None  # if its constants make it move 16-bit halves


def mask_of(uses: Iterable[Use]) -> int:
    mask = 0
    for _, first, size, _ in uses:
        mask |= (1 << size) - 1 << first
    return mask


def register_name(first: int, count: int = 1) -> str:
    if first in _NAMED and count == 1:
        return _NAMED[first]
    if first in (VCC, EXEC):
        return _NAMED[first].removesuffix("_lo")
    files = (("a", FIRST_AGPR), ("v", FIRST_VGPR), ("ttmp", TTMP), ("s", 0))
    file, number = next((file, first - start) for file, start in files if first >= start)
    return f"{file}{number}" if count == 1 else f"{file}[{number}:{number + count - 1}]"


@functools.lru_cache(maxsize=1 << 14)
def _numbered(use: RegisterUse, high_bits: int, vgprs: int) -> Use:
    first = _FIRST[use.file] + use.first
    if use.file == "v":
        first += 0 if use.index_field is None else 256 * (high_bits >> 2 * use.index_field & 3)
        if first >= FIRST_VGPR + vgprs:  # another name for an AGPR
            first += FIRST_AGPR - FIRST_VGPR - vgprs
    return Use(use.position, min(first, REGISTERS - use.size), use.size, use.halves)


def _operands(statement: Statement, facts: Facts, high_bits: int, vgprs: int) -> Operands:
    if not facts.is_executable or Trait.PREFETCHES in facts.traits:
        return Operands(statement, facts, (), ())
    # Where the text names no half, the register counts as one value, and the old one goes into the new.
    merged = [use for use in facts.preserves if use.halves == WHOLE and use not in facts.reads]
    reads = sorted((*facts.reads, *merged)) if merged else facts.reads
    read, written = (
        tuple([_numbered(use, high_bits, vgprs) for use in uses]) for uses in (reads, facts.writes)
    )
    return Operands(statement, facts, read, written)


def _moves(statement: Statement, operands: Operands, constants: dict[int, int]) -> Moves | None:
    """`constants` are the registers that hold one."""
    registers, values = {use.position: use.first for use in operands.reads}, {}
    for position in () if statement.sdwa or operands.facts.routes else STEERING_OPERANDS[statement.name]:
        kind, value = statement.operands[position][:2]
        if kind == "int":
            values[position] = int(value) & 0xFFFFFFFF
        elif registers.get(position) in constants:
            values[position] = constants[registers[position]]
    return moves_of(statement.name, values)


def _note_constants(statement: Statement, operands: Operands, constants: dict[int, int]) -> None:
    for use in operands.writes if constants else ():
        for register in range(use.first, use.first + use.size):
            constants.pop(register, None)
    if statement.name in _SETS_A_CONSTANT and operands.writes and statement.operands[1].kind == "int":
        constants[operands.writes[0].first] = int(statement.operands[1].value) & 0xFFFFFFFF


def operands_of(program: Program, arch: Arch, wave_size: int, vgprs: int) -> list[Operands]:
    """`s_set_vgpr_msb`, and a constant in a register, are taken to hold for the text that follows."""
    known: dict[tuple[int, int], Operands] = {}
    moving: dict[tuple[int, Moves], Operands] = {}
    constants: dict[int, int] = {}
    found, high_bits = [], 0
    for statement, *_ in program.instructions:
        key = (id(statement.pattern), high_bits)
        if key not in known:
            known[key] = _operands(statement, facts_of(statement, arch, wave_size), high_bits, vgprs)
        operands = known[key]
        may_move = statement.name in STEERING_OPERANDS and operands.writes
        if may_move and (moves := _moves(statement, operands, constants)):
            operands = moving.setdefault((id(operands), moves), operands._replace(moves=moves))
        _note_constants(statement, operands, constants)
        found.append(operands)
        if (
            statement.name == "s_set_vgpr_msb"
            and statement.operands
            and isinstance(statement.operands[0].value, int)
        ):
            high_bits = statement.operands[0].value & 0xFF
    return found
