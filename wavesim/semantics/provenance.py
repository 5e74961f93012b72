"""Which of a kernel's pointer arguments the address of each memory instruction comes from.

Arrays lie wherever the host put them, so an access that strays from one may land in another. It is
told from a proper one by the pointer that it started from. This follows each pointer's low word through
moves, selects and additions. Where it cannot tell, the address may lead anywhere.
"""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from wavesim.arch import Arch
from wavesim.base.collector import without_collection
from wavesim.isa.basic_blocks import (
    CALLS,
    ENDS,
    INDIRECT_JUMPS,
    basic_blocks,
    branch_target,
    index_at,
    successors_of,
)
from wavesim.isa.descriptor import user_sgpr_places
from wavesim.isa.program import EXEC, NULL, Instruction, KernelInfo, Operand, Program, Statement, Unit
from wavesim.isa.reachability import first_address
from wavesim.semantics.core.observations import Trait
from wavesim.semantics.facts import ALU_UNITS, Facts, RegisterUse, facts_of

# A provenance has a bit for each pointer argument in order, and one for all other pointers.
MOST_POINTERS = 62
UNKNOWN_POINTER = 1 << MOST_POINTERS
# What else a register may hold: the address of the arguments, or a word of EXEC that has all its lanes.
_ARGUMENTS, _FULL_EXEC = UNKNOWN_POINTER << 1, UNKNOWN_POINTER << 2

# A register that is missing owes nothing to a pointer argument. A VGPR has an entry for its active lanes,
# and under _ALL_LANES one for all of them, which takes over when EXEC may have grown.
_State = dict[int, int]
_INDEXED_RESULT = 8  # among the bits of gpr_idx()
_HIDES_REGISTERS = Trait.INDEXES_VGPRS | Trait.SETS_VGPR_BANKS | Trait.INDEXES_SGPRS
_VGPRS, _ALL_LANES = 1 << 10, 1 << 12

_COPIES = frozenset(
    [
        "s_mov_b32",
        "s_mov_b64",
        "v_mov_b32",
        "v_mov_b64",
        "v_dual_mov_b32",
        "v_readfirstlane_b32",
        "v_accvgpr_read_b32",
        "v_accvgpr_write_b32",
        "v_accvgpr_mov_b32",
    ]
)
_SELECTS = frozenset(["s_cselect_b32", "s_cselect_b64", "v_cndmask_b32", "v_dual_cndmask_b32"])
# The operands that are added as they are.
_ADDENDS = {
    **dict.fromkeys(["s_add_u32", "s_add_co_u32", "s_add_nc_u64", "v_add_nc_u64"], (1, 2)),
    "v_add_co_u32": (2, 3),
    "v_lshl_add_u64": (3,),
    **dict.fromkeys(["v_mad_u64_u32", "v_mad_i64_i32", "v_mad_co_u64_u32", "v_mad_co_i64_i32"], (4,)),
    **dict.fromkeys(["v_mad_nc_u64_u32", "v_mad_nc_i64_i32"], (3,)),
}


class PointerFlow(NamedTuple):
    provenances: list[int]  # for each instruction
    has_full_exec: list[bool]  # whether all of the wave's lanes are sure to be active at each
    may_read_any_vgpr: list[bool]  # for its sources are indexed
    may_be_skipped: list[bool]
    is_complete: bool  # False if calls or indexing hide which registers are used, so that nothing is known


@without_collection()
def follow_pointers(
    program: Program, arch: Arch, kernel: KernelInfo, pointer_offsets: Sequence[int]
) -> PointerFlow:
    code = program.instructions
    never = [False] * len(code)
    found = PointerFlow([UNKNOWN_POINTER] * len(code), never.copy(), never, never, False)
    entry = index_at(code, first_address(kernel, program.target))
    if any(each.statement.name in CALLS | INDIRECT_JUMPS for each in code):
        return found
    flow = _Flow(program, arch, kernel, pointer_offsets)
    blocks = {block.start: block for block in basic_blocks(code)}
    if entry not in blocks:
        blocks[entry] = range(entry, next((each.stop for each in blocks.values() if entry in each), entry))
    if flow.has_unknown_registers or not blocks[entry]:
        return found
    states, waiting = {entry: flow.initial_state()}, [entry]
    while waiting:
        block = blocks[heapq.heappop(waiting)]
        state = dict(states[block.start])
        for index in block:
            found.has_full_exec[index] = flow.is_full(state)
            found.provenances[index] = flow.step(index, state)
        for start in successors_of(code, block[-1]):
            joined = _joined(states[start], state) if start in states else state
            if start in blocks and joined != states.get(start):
                states[start] = joined
                if start not in waiting:
                    heapq.heappush(waiting, start)
    return found._replace(
        may_read_any_vgpr=flow.may_read_any_vgpr, may_be_skipped=flow.may_be_skipped, is_complete=True
    )


def argument_loads(
    code: Sequence[Instruction], facts: Mapping[Statement, Facts], kernel: KernelInfo
) -> Iterator[int]:
    """Scalar loads through the pointer that a wave starts with. Provenances let them reach any array."""
    place = user_sgpr_places(kernel.descriptor).get("kernarg_segment_ptr")
    if not place:
        return

    def loses_it(statement: Statement) -> bool:
        return statement.name in ENDS or any(
            use.file == "s" and use.first <= place.start < use.first + use.size
            for use in facts[statement].writes
        )

    start = index_at(code, kernel.entry)
    last = next(
        (index for index in range(start, len(code)) if loses_it(code[index].statement)), len(code) - 1
    )
    # Code further on may jump back with something else in those registers.
    for index in reversed(range(start, len(code))):
        if index > last and (target := branch_target(code[index].statement)) is not None:
            last = min(last, index_at(code, target) - 1)
    for index in range(start, last + 1):
        statement = code[index].statement
        if statement.name.startswith("s_load") and any(
            use.position == 1 and use.first == place.start for use in facts[statement].reads
        ):
            yield index


def _either(first: int, second: int) -> int:
    """0 stands for a missing register. What is a pointer only on some paths is an unknown one."""
    if first == second or (0 < first < UNKNOWN_POINTER and 0 < second < UNKNOWN_POINTER):
        return first | second
    return UNKNOWN_POINTER if (first | second) & 2 * UNKNOWN_POINTER - 1 else 0


def _joined(first: _State, second: _State) -> _State:
    values = ((key, _either(first.get(key, 0), second.get(key, 0))) for key in first.keys() | second.keys())
    return {key: value for key, value in values if value}


class _Flow:
    def __init__(
        self, program: Program, arch: Arch, kernel: KernelInfo, pointer_offsets: Sequence[int]
    ) -> None:
        self._kernel, self._statements = kernel, [each.statement for each in program.instructions]
        self._facts = [facts_of(each, arch, kernel.wave_size) for each in self._statements]
        self._exec = range(EXEC, EXEC + kernel.wave_size // 32)
        self._bits = {offset: 1 << min(place, MOST_POINTERS) for place, offset in enumerate(pointer_offsets)}
        first_agpr = kernel.descriptor.get("accum_offset", _VGPRS) if arch.has("unified_agprs") else _VGPRS
        self._origins = {"s": 0, "v": _VGPRS, "a": _VGPRS + first_agpr}
        self.may_read_any_vgpr, self.may_be_skipped = [False] * len(self._facts), [False] * len(self._facts)
        self._met: dict[int, set[int] | None] = {}  # by the id of some facts
        self.has_unknown_registers = not self._find_modes(basic_blocks(program.instructions))

    def _find_modes(self, blocks: Sequence[range]) -> bool:
        """True if each mode that changes vector instructions ends in its block, and indexes no result."""
        for block in blocks:
            is_indexed = is_skipped = False
            for index in block:
                statement, traits = self._statements[index], self._facts[index].traits
                if not self._facts[index].is_executable:  # it may lack operands, and ends the launch
                    continue
                if (
                    statement.name == "s_set_gpr_idx_on"
                    and not int(statement.operands[1].value) & _INDEXED_RESULT
                ):
                    is_indexed = True
                elif statement.name == "s_set_gpr_idx_off":
                    is_indexed = False
                elif Trait.SKIPS_VECTORS in traits:
                    is_skipped = statement.operands[0][:2] != ("int", 0)
                elif traits and traits & _HIDES_REGISTERS:
                    return False
                self.may_read_any_vgpr[index], self.may_be_skipped[index] = is_indexed, is_skipped
            if is_indexed or is_skipped:
                return False
        return True

    def initial_state(self) -> _State:
        places, state = user_sgpr_places(self._kernel.descriptor), dict.fromkeys(self._exec, _FULL_EXEC)
        if "kernarg_segment_ptr" in places:
            state[places["kernarg_segment_ptr"].start] = _ARGUMENTS
        first_word = self._kernel.descriptor.get("user_sgpr_kernarg_preload_offset", 0)
        return state | dict(self._loaded(places["kernarg_preload"], 4 * first_word))

    def is_full(self, state: _State) -> bool:
        return state.get(EXEC) == state.get(self._exec[-1]) == _FULL_EXEC

    def _loaded(self, registers: range, offset: int) -> Iterator[tuple[int, int]]:
        for place, register in enumerate(registers):
            if bit := self._bits.get(offset + 4 * place):
                yield register, bit

    def _value(self, state: _State, operand: Operand, word: int = 0) -> int:
        origin = self._origins.get(operand.kind)
        return 0 if origin is None else state.get(origin + int(operand.value) + word, 0)

    def step(self, index: int, state: _State) -> int:
        """Move `state` past an instruction. Gives the provenance of its address."""
        statement, facts = self._statements[index], self._facts[index]
        if facts.unit is Unit.VALU and not self.may_read_any_vgpr[index] and self._is_idle(facts, state):
            return UNKNOWN_POINTER
        provenance = self._of_address(statement, facts, state) if facts.memory else UNKNOWN_POINTER
        if facts.writes:
            is_indexed = self.may_read_any_vgpr[index] and facts.unit in ALU_UNITS
            results = (
                dict.fromkeys(self._written(facts), UNKNOWN_POINTER)
                if is_indexed
                else self._results(statement, facts, state)
            )
            may_keep = bool(facts.preserves) or facts.keeps_lanes or self.may_be_skipped[index]
            self._write(statement, facts, state, results, may_keep)
        return provenance

    def _is_idle(self, facts: Facts, state: _State) -> bool:
        """Most vector instructions meet no register that owes anything to a pointer, and leave EXEC alone."""
        if id(facts) not in self._met:
            written = set(self._written(facts))
            met = {*self._registers(facts.reads), *written, *(each + _ALL_LANES for each in written)}
            self._met[id(facts)] = None if written & {EXEC, EXEC + 1} else met.difference(self._exec)
        known = self._met[id(facts)]
        return known is not None and state.keys().isdisjoint(known)

    def _of_address(self, statement: Statement, facts: Facts, state: _State) -> int:
        assert facts.memory
        if facts.memory.space == "scratch" or not facts.memory.size or not facts.is_executable:
            return UNKNOWN_POINTER
        named = [statement.operands[use.position] for use in facts.reads if use.position >= 0]
        bases = [each for each in named if each.kind == "s" and each.size > 1]
        bases = (
            [statement.operands[1]]
            if facts.unit is Unit.SMEM
            else bases or [each for each in named if each.size == 2]
        )
        has_odd_offset = any(self._value(state, each) for each in named if each.size == 1)
        value = self._value(state, bases[0]) if bases and not has_odd_offset else 0
        return value if 0 < value < UNKNOWN_POINTER else UNKNOWN_POINTER

    def _results(self, statement: Statement, facts: Facts, state: _State) -> _State:
        """Of the registers that it writes, those that owe something to a pointer or to the first EXEC."""
        operands = statement.operands
        if facts.unit is Unit.SMEM and statement.name.startswith("s_load") and facts.is_executable:
            offset = operands[2] if len(operands) > 2 else Operand("int", 0)
            if self._value(state, operands[1]) == _ARGUMENTS and (
                offset.kind == "int" or offset.value == NULL
            ):
                extra, first = statement.modifiers.get("offset", 0), int(operands[0].value)
                assert isinstance(extra, int)
                start = int(offset.value) * (offset.kind == "int") + extra
                return dict(self._loaded(range(first, first + operands[0].size), start))
        if facts.unit not in ALU_UNITS:
            return {}
        if statement.name in ("s_mov_b32", "s_mov_b64") and operands[-1][:2] == ("int", -1):
            return dict.fromkeys(self._written(facts), _FULL_EXEC)
        sources = [
            state[register]
            for register in self._registers(facts.reads)
            if register in state and (register not in self._exec or facts.unit is Unit.SALU)
        ]
        if not sources:
            return {}
        parts = filter(None, (statement, statement.paired))
        halves = [self._followed(each, state) if facts.is_executable else None for each in parts]
        if None not in halves:
            return {register: value for half in halves for register, value in (half or {}).items() if value}
        if not any(value <= UNKNOWN_POINTER for value in sources):
            return {}
        # Such as the distance between two pointers, which leads from one array to another.
        return {register: UNKNOWN_POINTER for register in self._written(facts) if register not in self._exec}

    def _followed(self, statement: Statement, state: _State) -> _State | None:
        """None for an instruction that is not understood."""
        name, operands = statement.name, statement.operands
        if statement.modifiers or statement.sdwa or any(each.neg or each.abs for each in operands):
            return None
        if not operands or operands[0].kind not in self._origins:
            return None
        result, words = self._origins[operands[0].kind] + int(operands[0].value), range(operands[0].size)
        values = [self._value(state, each) for each in operands]
        if name in _COPIES:
            return {result + word: self._value(state, operands[1], word) for word in words}
        if name in _SELECTS:
            return {
                result + word: _either(*(self._value(state, each, word) for each in operands[1:3]))
                for word in words
            }
        if "saveexec" in name:
            return {result + word: state.get(EXEC + word, 0) for word in words}
        if name in ("s_or_b32", "s_or_b64") and result == EXEC:
            full = (
                word
                for word in words
                for each in operands[1:]
                if self._value(state, each, word) == _FULL_EXEC
            )
            return {EXEC + word: _FULL_EXEC for word in full}
        is_unshifted = name == "v_lshl_add_u64" and operands[2][:2] == ("int", 0)
        if addends := (1, 3) if is_unshifted else _ADDENDS.get(name):
            sources = range(
                1 if name == "v_lshl_add_u64" or "_nc_" in name or name[0] == "s" else 2, len(operands)
            )
            used = [place for place in sources if values[place]]
            if len(used) == 1 and used[0] in addends and values[used[0]] < UNKNOWN_POINTER:
                return {result: values[used[0]]}
        return None

    def _written(self, facts: Facts) -> Iterator[int]:
        return self._registers(facts.writes)

    def _registers(self, uses: Iterable[RegisterUse]) -> Iterator[int]:
        for _, file, first, size, *_ in uses:
            yield from range(self._origins[file] + first, self._origins[file] + first + size)

    def _write(
        self, statement: Statement, facts: Facts, state: _State, results: _State, may_keep: bool
    ) -> None:
        is_full, written = self.is_full(state), list(self._written(facts))
        for register in written:
            value = results.get(register, 0)
            if not (value or register in state or register + _ALL_LANES in state):
                continue
            if may_keep:
                value = _either(value, state.get(register, 0))
            _set(state, register, value)
            if register >= _VGPRS:
                everywhere = value if is_full else _either(value, state.get(register + _ALL_LANES, 0))
                _set(state, register + _ALL_LANES, everywhere)
        if (EXEC in written or EXEC + 1 in written) and not only_narrows_exec(statement):
            for key in [key for key in state if key >= _VGPRS]:
                register = key % _ALL_LANES
                _set(state, register, state.get(register + _ALL_LANES, 0))


def _set(state: _State, register: int, value: int) -> None:
    if value:
        state[register] = value
    else:
        state.pop(register, None)


def only_narrows_exec(statement: Statement) -> bool:
    name, operands = statement.name, statement.operands
    if name.startswith(("v_cmpx", "s_and_saveexec")):
        return True
    masks = name.startswith(("s_and_b", "s_andn2_b", "s_and_not1_b"))
    return masks and len(operands) > 1 and operands[0][:2] == operands[1][:2]
