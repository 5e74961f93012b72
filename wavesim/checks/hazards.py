"""Pairs of instructions that may be too close together, by the config's table. The run shows which are."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from wavesim.arch import Arch
from wavesim.arch.formats import operand_formats
from wavesim.arch.hazards import MatrixHazards
from wavesim.base.errors import InputError
from wavesim.checks.operands import Operands, mask_of
from wavesim.checks.records import FIRST_AGPR, FIRST_VGPR, RECENT
from wavesim.isa.program import EXEC, M0, VCC, Operand, Statement, Unit
from wavesim.semantics.core.observations import Trait
from wavesim.semantics.facts import Facts
from wavesim.timing.operands import ALU_WAIT_NAMES
from wavesim.timing.tables import look_up

_SCALARS = (1 << FIRST_VGPR) - 1
_EXEC, _VCC, _M0 = 3 << EXEC, 3 << VCC, 1 << M0
_DPP = re.compile(r"quad_perm|row_(sh|ro|bc|mi|ha|ne)|wave_")
_VA_VDST_SHIFT = 12
# Their last operand is a lane mask.
TAKES_MASK = ("v_addc", "v_subb", "v_cndmask", "v_add_co_ci", "v_sub_co_ci", "v_subrev_co_ci")
_ZERO_TESTS = {"src_vccz": _VCC, "src_execz": _EXEC}
_MODE, _STATUS, _PRIVATE_STATE = 1, 2, 4  # hardware registers
_TWO_RESULTS = re.compile("_co_|div_scale|mad_[ui]64")
_PASS_CYCLES = 4
# The rules that start at a vector ALU instruction.
_AFTER_VGPR_WRITE = (
    *("valu_vgpr_dpp", "valu_vgpr_readlane", "valu_vgpr_swap", "valu_vgpr_matrix", "valu_f64_matrix_memory"),
)
_AFTER_AGPR_WRITE = ("accvgpr_write_factor", "accvgpr_write_addend", "accvgpr_write_read")
_AFTER_SGPR_WRITE = (
    "valu_sgpr_vmem",
    "valu_sgpr_lane_select",
    "valu_sgpr_valu",
    "valu_sgpr_mask",
    "valu_mask_zero",
)
_AFTER_EXEC_WRITE = ("valu_exec_dpp", "valu_exec_lane", "valu_exec_matrix", "valu_exec_swap")


class Pair(NamedTuple):
    first: int
    needed: int
    counts_valus: bool
    rule: str
    registers: int  # a bit for each that the two share


def wait_states(statement: Statement) -> int:
    count = statement.operands[0].value if statement.name == "s_nop" and statement.operands else 0
    return (count & 15 if isinstance(count, int) else 0) + 1


def hardware_register(statement: Statement) -> int | None:
    """The one that s_getreg or s_setreg names."""
    field = (
        statement.operands[statement.name.startswith("s_getreg")].value if statement.operands[1:] else None
    )
    return field & 63 if isinstance(field, int) else None


def is_valu(statement: Statement) -> bool:
    return statement.unit in (Unit.VALU, Unit.TRANSCENDENTAL)


def counts_as_valu(facts: Facts) -> bool:
    """In the distances that only vector instructions fill. LLVM counts copies to and from the LDS too."""
    return facts.unit in (Unit.VALU, Unit.TRANSCENDENTAL, Unit.MATRIX) or facts.copies_with_lds


def matrix_passes(statement: Statement, arch: Arch) -> int:
    try:
        return arch.matrix_cycles(statement.name, statement.modifiers) // _PASS_CYCLES
    except InputError:
        return 0


def valu_hold(statement: Statement, arch: Arch) -> int:
    """The wait states for which a matrix instruction keeps the vector ALU from issuing."""
    return look_up(statement.name, arch.timing.alu.matrix_holds_valu, 0) // _PASS_CYCLES


def wait_fields(statement: Statement) -> int:
    """The immediate of a wait for the ALUs, or -1."""
    if statement.name == "s_wait_idle":
        return 0
    return (
        int(statement.operands[0].value) & 0xFFFF
        if statement.name in ALU_WAIT_NAMES and statement.operands
        else -1
    )


def _drains_vector_alu(statement: Statement) -> bool:
    return wait_fields(statement) >> _VA_VDST_SHIFT == 0


def _matrix_class(statement: Statement) -> str:
    name = statement.name
    if name.startswith("v_wmma") and (
        re.search("16x16x64_[bf][fp]8", name)
        or (name.endswith("f8f6f4") and set(operand_formats(name, statement.modifiers)) == {"fp4"})
    ):
        return "wmma_short"
    if name.startswith(("v_wmma", "v_swmmac")) and not name.endswith("_f32"):
        return ("swmmac" if "swmmac" in name else "wmma") + ("_integer" if "_iu" in name else "")
    return "f64" if name.endswith("f64") else "f32" if re.search(r"[\d_]f32$", name) else "xdl"


def _writes_a_part(statement: Statement) -> bool:
    """Of its register, other than at the low end."""
    name, selects = statement.name, statement.modifiers.get("op_sel")
    if statement.encoding == "vop3" and isinstance(selects, tuple):
        return any(selects[2:] if name.endswith(("fp8_f32", "bf8_f32")) else selects[-1:])
    return "mixhi" in name or statement.modifiers.get("dst_sel", "DWORD") != "DWORD"


class _Exposure:
    """What an instruction leaves exposed, and what it is sensitive to: registers, by the rule's name."""

    def __init__(self, operands: Operands, arch: Arch, table: Mapping[str, int]) -> None:
        statement = operands.statement
        self.name, self.states, self.is_valu = statement.name, wait_states(statement), is_valu(statement)
        self.reads, self.writes = mask_of(operands.reads), mask_of(operands.writes)
        self._operands = operands
        self.exposed: dict[str, int] = {}
        self.sensitive: dict[str, int] = {}
        self.matrix: MatrixHazards | None = None
        self.matrix_class, self.passes, self.factors, self.addend = "", 0, 0, 0
        if self.is_valu:
            self._valu(statement, 0 if arch.has("unified_agprs") else -1 << FIRST_AGPR)
        elif statement.unit == Unit.MATRIX and operands.writes:
            self._matrix(statement, arch)
        elif statement.unit in (Unit.VMEM, Unit.LDS):
            self._memory(statement)
        else:
            self._scalar(statement)
        self.exposed = {rule: mask for rule, mask in self.exposed.items() if mask and table.get(rule)}
        self.reach = max((table[rule] for rule in self.exposed), default=0)
        if self.matrix:
            self.reach = max(
                self.reach, *(self.matrix.needed(use, self.passes) for use in MatrixHazards.USES)
            )

    def _read_at(self, *positions: int) -> int:
        return mask_of(use for use in self._operands.reads if use.position in positions)

    def _named_scalars(self, operands: Sequence[Operand]) -> int:
        mask = 0
        for operand in operands:
            if operand.kind == "s":
                mask |= (1 << operand.size) - 1 << int(operand.value)
        return mask

    def _valu(self, statement: Statement, own_file: int) -> None:
        """`own_file` are the AGPRs, where they are apart from the VGPRs."""
        name, reads = statement.name, self.reads
        vectors, scalars = self.writes & ~_SCALARS, self.writes & _SCALARS
        exposed = self.exposed = dict.fromkeys(_AFTER_VGPR_WRITE, vectors)
        sensitive = self.sensitive = {"shifted_result_valu": reads, "dot_result": reads | vectors}
        sensitive["wide_store_valu"] = sensitive["wide_offset_store_valu"] = vectors
        if scalars:
            exposed |= dict.fromkeys(_AFTER_SGPR_WRITE, scalars) | dict.fromkeys(
                _AFTER_EXEC_WRITE, scalars & _EXEC
            )
            exposed["valu_vcc_div_fmas"] = scalars & _VCC
        # Where the two files are apart, the moves between them go through the matrix unit.
        if vectors & own_file:
            exposed |= {"valu_vgpr_matrix": 0} | dict.fromkeys(_AFTER_AGPR_WRITE, vectors)
            sensitive |= {"valu_vgpr_matrix": reads, "valu_exec_matrix": _EXEC}
        elif reads & own_file:
            exposed["accvgpr_read_memory"], sensitive["accvgpr_write_read"] = vectors, reads
        if statement.unit == Unit.TRANSCENDENTAL:
            exposed["transcendental_valu"] = vectors
            exposed["transcendental_source"] = self._read_at(1) & ~_SCALARS
        else:
            sensitive["transcendental_valu"], sensitive["transcendental_source"] = reads, vectors
        if _writes_a_part(statement):
            exposed["shifted_result_valu"] = vectors
        if name.startswith("v_dot"):
            exposed["dot_result"], self.factors = vectors, self._read_at(1, 2)
        elif name in ("v_fma_f64", "v_fmac_f64"):
            sensitive["f64_matrix_fma"] = _EXEC
        self._scalar_sources(statement)
        self._other_lanes(statement)

    def _scalar_sources(self, statement: Statement) -> None:
        name, operands = statement.name, statement.operands
        takes_mask = name.startswith(TAKES_MASK)
        for operand in operands[2 if _TWO_RESULTS.search(name) else 1 : -1 if takes_mask else None]:
            if operand.kind == "s":
                mask = self._named_scalars([operand])
                self.sensitive["valu_sgpr_valu"] = self.sensitive.get("valu_sgpr_valu", 0) | mask
            elif operand.kind == "name" and operand.value in _ZERO_TESTS:
                self.sensitive["valu_mask_zero"] = _ZERO_TESTS[str(operand.value)]
        if takes_mask:
            self.sensitive["valu_sgpr_mask"] = self._named_scalars(operands[-1:])
        elif name.startswith("v_div_fmas"):
            self.sensitive["valu_vcc_div_fmas"] = _VCC

    def _other_lanes(self, statement: Statement) -> None:
        name = statement.name
        if name.startswith(("v_readlane", "v_readfirstlane", "v_writelane")):
            self.sensitive |= {
                "valu_sgpr_lane_select": self._named_scalars(statement.operands[2:]),
                "valu_exec_lane": _EXEC,
                "valu_vgpr_readlane": self._read_at(1),
            }
        elif name.endswith("_swap_b32") and "permlane" in name:
            self.sensitive |= {"valu_exec_swap": _EXEC, "valu_vgpr_swap": self.reads}
        elif statement.modifiers and any(map(_DPP.match, statement.modifiers)):
            self.sensitive |= {"valu_exec_dpp": _EXEC, "valu_vgpr_dpp": self._read_at(1, 2)}

    def _matrix(self, statement: Statement, arch: Arch) -> None:
        self.matrix_class, self.passes = _matrix_class(statement), matrix_passes(statement, arch)
        self.matrix = arch.hazards.matrix.get(self.matrix_class)
        sparse = statement.name.startswith(("v_smfmac", "v_swmmac"))
        self.addend = self._read_at(0 if sparse else 3)
        self.factors = self._read_at(1, 2, 3) if sparse else self._read_at(1, 2)
        self.exposed["f64_matrix_fma"] = _EXEC * (self.matrix_class == "f64")
        self.sensitive = {
            **dict.fromkeys(("valu_vgpr_matrix", "dot_result", "transcendental_valu"), self.reads),
            "valu_exec_matrix": _EXEC,
            "accvgpr_write_factor": self.factors,
            "accvgpr_write_addend": self.addend,
        }

    def _memory(self, statement: Statement) -> None:
        is_buffer = statement.encoding in ("mubuf", "mtbuf")
        self.sensitive = {
            **dict.fromkeys(("dot_result", "accvgpr_read_memory", "valu_f64_matrix_memory"), self.reads),
            # The guide asks for it before a buffer store from LDS, and not before a buffer load into it.
            "salu_m0_buffer" if is_buffer and "load" in statement.name else "salu_m0_use": self.reads & _M0,
        }
        if statement.unit != Unit.VMEM:
            return
        self.sensitive["valu_sgpr_vmem"] = self._named_scalars(statement.operands)
        access = self._operands.facts.memory
        if access and access.kind != "load":
            # A buffer store with a scalar register as its offset takes a cycle longer anyway.
            has_offset = is_buffer and statement.operands and statement.operands[-1].kind == "s"
            self.exposed["wide_offset_store_valu" if has_offset else "wide_store_valu"] = mask_of(
                use for use in self._operands.reads if use.first >= FIRST_VGPR and use.size > 2
            )

    def _scalar(self, statement: Statement) -> None:
        name, traits = statement.name, self._operands.facts.traits
        self.exposed["salu_m0_use"] = self.exposed["salu_m0_buffer"] = self.writes & _M0
        self.sensitive["salu_m0_use"] = _M0 * bool(traits & (Trait.INDEXES_SGPRS | Trait.SENDS_MESSAGE))
        if name.startswith(("s_setreg", "s_getreg")) and (number := hardware_register(statement)) is not None:
            sets = name.startswith("s_setreg")
            self.sensitive["setreg_register"] = 1 << number
            self.sensitive["setprio_getreg"] = (not sets) << number
            self.exposed["setreg_register"] = self.exposed["setreg_mode_vgpr_msb"] = sets << number
        elif name == "s_set_vgpr_msb":
            self.sensitive["setreg_mode_vgpr_msb"] = 1 << _MODE
        elif name == "s_setvskip":
            self.exposed["setreg_register"] = 1 << _MODE
        elif name in ("s_setprio", "s_sethalt"):
            self.exposed["setprio_getreg"] = 1 << _PRIVATE_STATE | (name == "s_sethalt") << _STATUS


def _depth(name: str) -> str:
    """The K of a matrix instruction."""
    return re.findall(r"x(\d+)", name)[-1]


def _shared(rule: str, first: _Exposure, second: _Exposure, before_second: _Exposure) -> int:
    if rule == "dot_result" and first.name == second.name:  # only its sum is forwarded
        return first.exposed[rule] & second.factors
    if rule == "valu_f64_matrix_memory" and before_second.matrix_class != "f64":
        return 0
    return first.exposed[rule] & second.sensitive.get(rule, 0)


def _after_matrix(first: _Exposure, second: _Exposure, is_memory: bool) -> Iterator[tuple[str, int]]:
    """The ways in which the second depends on a matrix instruction, and through which registers."""
    result = first.writes
    if second.matrix_class:
        yield "factor", result & second.factors
        if second.addend == result and first.passes == second.passes:
            yield "same_addend", result
            if first.matrix_class == second.matrix_class and _depth(first.name) != _depth(second.name):
                yield "mixed_addend", result
        elif first.matrix_class == "xdl" or second.matrix_class != "xdl":
            yield "overlapping_addend", result & second.addend
    elif second.is_valu:
        yield "valu_read", result & second.reads
        yield "valu_write", result & second.writes
        yield "addend_overwritten", first.addend & second.writes
        yield "factor_overwritten", first.factors & second.writes
    elif is_memory:
        yield "memory_read", result & second.reads


def _may_start_on_rdna(statement: Statement) -> bool:
    return statement.unit in (Unit.MATRIX, Unit.TRANSCENDENTAL) or statement.name.startswith("s_set")


def _harmless(exposures: set[_Exposure]) -> set[_Exposure]:
    """Those that expose nothing to which any of them is sensitive."""
    sensitive = defaultdict[str, int](int)
    for each in exposures:
        for rule, mask in each.sensitive.items():
            sensitive[rule] |= mask
    return {
        each
        for each in exposures
        if not each.matrix and not any(mask & sensitive[rule] for rule, mask in each.exposed.items())
    }


def candidate_pairs(
    instructions: Sequence[Operands], successors: Sequence[Sequence[int]], arch: Arch
) -> dict[int, list[Pair]]:
    """By the second instruction: the earlier ones that some path brings too close, the worst first."""
    table, pairs = arch.hazards, dict[int, list[Pair]]()
    if not (table.wait_states or table.valus or table.matrix):
        return pairs
    rules, known = {**table.wait_states, **table.valus}, dict[int, _Exposure]()

    def exposure(index: int) -> _Exposure:
        operands = instructions[index]
        if id(operands) not in known:
            known[id(operands)] = _Exposure(operands, arch, rules)
        return known[id(operands)]

    # RDNA has no rule that starts at an ordinary instruction, which spares it most of the work.
    is_sparse = all(rule.startswith(("transcendental", "set")) for rule in rules)
    starts: Sequence[int] = range(len(instructions))
    if is_sparse:
        starts = [index for index in starts if _may_start_on_rdna(instructions[index].statement)]
    else:
        harmless = _harmless({exposure(index) for index in starts})
        starts = [index for index in starts if exposure(index) not in harmless]
    for index in starts:
        first = exposure(index)
        if not first.reach:
            continue
        in_valus = first.matrix_class.startswith(("wmma", "swmmac")) or any(
            rule in table.valus for rule in first.exposed
        )
        frontier, nearest = [(each, 0, 0) for each in successors[index]], dict[int, int]()
        while frontier:
            later, distance, superseded = frontier.pop()
            if distance >= min(first.reach, nearest.get(later, first.reach)) or len(nearest) > 4 * RECENT:
                continue
            if in_valus and first.matrix and _drains_vector_alu(instructions[later].statement):
                continue
            nearest[later], second = distance, exposure(later)
            distances = table.valus if in_valus else table.wait_states
            found = [
                (rule, distances.get(rule, 0), _shared(rule, first, second, exposure(later - 1)))
                for rule, mask in first.exposed.items()
                if mask & second.sensitive.get(rule, 0)
            ]
            if first.matrix:
                is_memory = instructions[later].statement.unit in (Unit.VMEM, Unit.LDS)
                uses = _after_matrix(first, second, is_memory)
                found += [
                    (use, first.matrix.needed(use, first.passes), mask & ~superseded)
                    for use, mask in uses
                    if mask
                ]
                # The pipe writes in order, so these now hold the later product, which has its own distances.
                superseded |= second.writes if second.matrix_class == first.matrix_class else 0
            for rule, needed, shared in found:
                if shared and needed > distance:
                    pairs.setdefault(later, []).append(Pair(index, needed, in_valus, rule, shared))
            step = counts_as_valu(instructions[later].facts) if in_valus else second.states
            frontier += [(each, distance + step, superseded) for each in successors[later]]
    return {
        later: sorted(
            set(found),
            key=lambda pair: (table.is_unconfirmed(pair.rule), -pair.needed, -pair.first, pair.rule),
        )
        for later, found in pairs.items()
    }
