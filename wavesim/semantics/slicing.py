"""Which instructions decide a kernel's control flow and addresses. A dry run executes only those."""

from __future__ import annotations

import enum
import heapq
from collections.abc import Iterable

from wavesim.arch import Arch
from wavesim.isa.basic_blocks import basic_blocks, successors_of
from wavesim.isa.program import EXEC, KernelInfo, Program, Statement, Unit
from wavesim.semantics.core.observations import Trait
from wavesim.semantics.facts import Facts, RegisterUse, facts_of
from wavesim.semantics.memory.cache_policy import stores_have_scope
from wavesim.semantics.polling import spinning_loads
from wavesim.semantics.provenance import UNKNOWN_POINTER, PointerFlow, only_narrows_exec

_FIRST_VGPR, _FIRST_AGPR = 256, 256 + 1024
_VGPRS = (1 << 2 * _FIRST_AGPR) - (1 << _FIRST_VGPR)
_STEERING = Trait.SETS_MODE | Trait.SETS_VGPR_BANKS | Trait.INDEXES_VGPRS | Trait.SKIPS_VECTORS | Trait.ENDS
_EXEC = 3 << EXEC
_WIDEST_FLAG = 8  # bytes


class Role(enum.IntEnum):
    SKIPPED = 0
    EXECUTED = 1  # but a store changes only LDS and scratch
    PROBED = 2  # a memory instruction that only works out its addresses
    COMMUNICATES = 3  # what it gets from other workgroups steers this one, so a dry run cannot go on
    REREADS = 4  # an executed load that may meet its own workgroup's stores, which a dry run leaves out


class _Slice:
    """Liveness that starts from branches and addresses alone. Sets of registers are the bits of an int."""

    def __init__(
        self, program: Program, arch: Arch, kernel: KernelInfo, flow: PointerFlow, addresses: bool
    ) -> None:
        self._code, self._flow, self._addresses, self._kernel = program.instructions, flow, addresses, kernel
        self._facts = [facts_of(each.statement, arch, kernel.wave_size) for each in self._code]
        unified = arch.has("unified_agprs") and kernel.descriptor.get("accum_offset")
        self._origins = {"s": 0, "v": _FIRST_VGPR, "a": _FIRST_VGPR + unified if unified else _FIRST_AGPR}
        self._registers: dict[Statement, tuple[int, int, int, int]] = {}
        self._spinning = _spinning_of(program, self._facts)
        self.roles = [Role.SKIPPED] * len(self._code)
        self._needs_lds = self._needs_scratch = not flow.is_complete
        self._rereads: list[int] = []
        while True:
            needs = self._needs_lds, self._needs_scratch, bool(self._rereads)
            self._settle()
            self._rereads = self._loads_after_stores()
            if needs == (self._needs_lds, self._needs_scratch, bool(self._rereads)):
                break
        for index in self._rereads:
            self.roles[index] = Role.REREADS

    def _loads_after_stores(self) -> list[int]:
        """The executed vector loads that a store to the same array may precede."""
        stored, loads = 0, []
        for index, (facts, pointers) in enumerate(zip(self._facts, self._flow.provenances, strict=True)):
            if facts.unit is Unit.VMEM and facts.memory and facts.memory.space != "scratch":
                pointers = -1 if pointers & UNKNOWN_POINTER else pointers
                if facts.memory.kind != "load":
                    stored |= pointers
                elif self.roles[index] is Role.EXECUTED:
                    loads.append((index, pointers, stored))
        goes_back = bool(loads) and (
            not self._flow.is_complete
            or any(
                target <= index
                for index in range(len(self._code))
                for target in successors_of(self._code, index)
            )
        )
        return [index for index, pointers, earlier in loads if pointers & (stored if goes_back else earlier)]

    def _bits(self, uses: Iterable[RegisterUse]) -> int:
        bits = 0
        for use in uses:
            bits |= (1 << use.size) - 1 << self._origins[use.file] + use.first
        return bits

    def _registers_of(self, statement: Statement, facts: Facts) -> tuple[int, int, int, int]:
        """Those read, those read for the address, those written, and those wholly overwritten."""
        if statement not in self._registers:
            data = _data_position(statement, facts)
            self._registers[statement] = (
                self._bits(facts.reads),
                self._bits(use for use in facts.reads if use.position != data) if facts.memory else 0,
                self._bits(facts.writes),
                0 if facts.keeps_lanes else self._bits(facts.writes) & ~self._bits(facts.preserves),
            )
        return self._registers[statement]

    def _settle(self) -> None:
        blocks = basic_blocks(self._code)
        number_at = {block.start: number for number, block in enumerate(blocks)}
        after = [
            [number_at[each] for each in successors_of(self._code, block[-1]) if each in number_at]
            for block in blocks
        ]
        before: list[list[int]] = [[] for _ in blocks]
        for number, following in enumerate(after):
            for each in following:
                before[each].append(number)
        needed, waiting = [(0, 0)] * len(blocks), list(range(1 - len(blocks), 1))
        queued = set(waiting)
        while waiting:
            number, active, idle = -heapq.heappop(waiting), 0, 0
            queued.discard(-number)
            for each in after[number]:
                active, idle = active | needed[each][0], idle | needed[each][1]
            for index in reversed(blocks[number]):
                active, idle = self._step_back(index, active, idle)
            if (active, idle) != needed[number]:
                needed[number] = active, idle
                for each in {-each for each in before[number]} - queued:
                    queued.add(each)
                    heapq.heappush(waiting, each)

    def _may_be_private(self, index: int) -> bool:
        """Before gfx942, scratch is reached through a buffer descriptor."""
        facts = self._facts[index]
        if not (facts.memory and facts.unit is Unit.VMEM and self._kernel.scratch_bytes):
            return False
        return self._flow.provenances[index] == UNKNOWN_POINTER and not self._code[
            index
        ].statement.name.startswith("global")

    def _step_back(self, index: int, active: int, idle: int) -> tuple[int, int]:
        """The registers that are needed before an instruction: in the active lanes, and in the others."""
        statement, facts = self._code[index].statement, self._facts[index]
        reads, address, writes, overwrites = self._registers_of(statement, facts)
        reads |= _VGPRS if self._flow.may_read_any_vgpr[index] and facts.unit is not Unit.SALU else 0
        overwrites *= not self._flow.may_be_skipped[index]
        if writes & _EXEC:
            active, idle = active | idle, idle if only_narrows_exec(statement) else idle | active & _VGPRS
        is_full = self._flow.has_full_exec[index]
        gives_needed = bool(writes & (active | idle)) or (not self._flow.is_complete and bool(writes))
        is_root = (
            facts.unit is Unit.BRANCH
            or statement.name.startswith("s_set_gpr_idx")
            or bool(facts.traits & _STEERING)
            or (facts.unit is Unit.BARRIER and (self._needs_lds or bool(self._rereads)))
            or (self._needs_lds and bool(facts.lds and facts.lds.kind != "load"))
            or (self._needs_scratch and self._may_be_private(index) and not facts.returns)
        )
        if gives_needed or is_root:
            is_shared = facts.is_global_atomic or facts.is_coherent_load or index in self._spinning
            self.roles[index] = Role.COMMUNICATES if gives_needed and is_shared else Role.EXECUTED
            self._needs_lds |= gives_needed and facts.lds is not None
            self._needs_scratch |= gives_needed and self._may_be_private(index)
            crosses_lanes = not is_full and (bool(statement.modifiers) or "lane" in statement.name)
            active = active & ~overwrites | reads
            idle = idle & ~overwrites if is_full else idle | reads & _VGPRS * crosses_lanes
        elif (
            facts.memory
            and facts.is_executable
            and (self._addresses or (self._rereads and facts.memory.kind != "load"))
        ):
            # Python carries out a tensor copy, and has no way to only look at a store's addresses.
            is_probed = facts.memory.size or facts.memory.kind == "load"
            self.roles[index], active = (
                (Role.PROBED, active | address) if is_probed else (Role.SKIPPED, active)
            )
        return active, idle


def _spinning_of(program: Program, facts: list[Facts]) -> dict[int, range]:
    code = program.instructions
    return spinning_loads(code, {each.statement: own for each, own in zip(code, facts, strict=True)})


def _data_position(statement: Statement, facts: Facts) -> int | None:
    """Of the operand that a memory instruction stores, or loads into."""
    if not facts.memory or facts.copies_with_lds:
        return None
    if facts.memory.kind == "load" or facts.unit is Unit.SMEM or "buffer" in statement.name:
        return 0
    return max((place for place, each in enumerate(statement.operands) if each.kind in "va"), default=None)


def roles_of(
    program: Program, arch: Arch, kernel: KernelInfo, flow: PointerFlow, addresses: bool
) -> list[Role]:
    """Without `addresses`, only for the control flow."""
    return _Slice(program, arch, kernel, flow, addresses).roles


def ordered_accesses(program: Program, arch: Arch, kernel: KernelInfo, flow: PointerFlow) -> list[bool]:
    """The accesses through which workgroups steer each other. They must take effect in order of time."""
    facts = [facts_of(each.statement, arch, kernel.wave_size) for each in program.instructions]
    may_listen = any(each.is_coherent_load or (each.is_global_atomic and each.returns) for each in facts)
    if not (may_listen or _spinning_of(program, facts)):
        return [False] * len(facts)
    roles, flags = roles_of(program, arch, kernel, flow, addresses=True), 0
    for role, provenance in zip(roles, flow.provenances, strict=True):
        flags |= provenance if role is Role.COMMUNICATES else 0
    has_scopes = stores_have_scope(arch)

    def may_set_a_flag(each: Facts, provenance: int) -> bool:
        if not (flags and each.memory and each.memory.kind != "load" and each.memory.space != "scratch"):
            return False
        if (provenance | flags) & UNKNOWN_POINTER:
            may_be_atomic = not has_scopes and each.memory.size <= _WIDEST_FLAG
            return each.is_coherent or each.is_global_atomic or each.unit is Unit.SMEM or may_be_atomic
        return bool(provenance & flags)

    return [
        role is Role.COMMUNICATES or may_set_a_flag(each, provenance)
        for role, each, provenance in zip(roles, facts, flow.provenances, strict=True)
    ]
