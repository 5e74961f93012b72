"""Boils a program's text down to what the checks need of each instruction."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wavesim.arch import Arch
from wavesim.base.collector import without_collection
from wavesim.checks import records as r
from wavesim.checks.alu_roles import alu_ops, alu_rules
from wavesim.checks.alu_waits import ALU_OP
from wavesim.checks.element_maps import lines_of, shape_of, transposes
from wavesim.checks.flows import FlowTable
from wavesim.checks.halves import stored_part, written_part
from wavesim.checks.hazards import (
    Pair,
    candidate_pairs,
    counts_as_valu,
    is_valu,
    matrix_passes,
    valu_hold,
    wait_states,
)
from wavesim.checks.lds_loops import is_across_lanes, polling_reads, ticket_atomics
from wavesim.checks.operands import Operands, Use, operands_of
from wavesim.checks.stretches import is_foregone, lengths_from
from wavesim.engine.abi import scratch_bytes_per_lane
from wavesim.isa import basic_blocks
from wavesim.isa.program import EXEC, KernelInfo, Program, Statement, Unit
from wavesim.semantics.core.observations import Trait
from wavesim.semantics.facts import WHOLE, CounterUse, Facts
from wavesim.semantics.matrix.lane_maps import MatrixShape
from wavesim.semantics.memory.transposes import LDS_TRANSPOSES

TRANSLATIONS = "xcnt"
_ACCUMULATES = re.compile(r"ds_(pk_)?(add|sub|rsub|inc|dec|min|max)_")
_PACKED_FLOATS = ("v_pk_fma_f32", "v_pk_mul_f32", "v_pk_add_f32")
_TRANSPOSES = {name: number for number, name in enumerate(LDS_TRANSPOSES, 1)}
_DRAINS_TRANSLATIONS = (
    *("s_getreg", "s_setreg", "s_set_vgpr_msb", "s_sendmsg", "s_trap", "s_barrier_signal", "s_barrier_wait"),
)
_INDEXING = Trait.INDEXES_VGPRS | Trait.INDEXES_SGPRS
_PUBLISHING = Trait.INVALIDATES | Trait.WRITES_BACK | Trait.ENDS | Trait.SENDS_MESSAGE
_VECTOR_UNITS = (Unit.VALU, Unit.TRANSCENDENTAL, Unit.MATRIX, Unit.VMEM, Unit.LDS)


class Stream(NamedTuple):
    """The operations on one counter that finish in order among themselves, or in no order at all."""

    counter: str
    kind: str  # what sets them apart from the counter's others, if anything does
    ordered: bool


class Knowledge(NamedTuple):
    """What the text of a program tells the checks."""

    tables: r.Tables
    operands: list[Operands]
    streams: list[Stream]
    pairs: list[Pair]
    has_flags: bool  # whether anything but the workgroup's barrier can order waves
    indexes_registers: bool
    alu_rules: int
    wave_size: int
    scratch_bytes: int  # of a wave


def _stream(facts: Facts, counter: CounterUse, arch: Arch) -> Stream:
    if facts.memory and facts.memory.space == "flat" and not arch.has("rdna_isa"):
        return Stream(counter.name, "flat", False)
    return Stream(counter.name, counter.kind, counter.in_order)


def _barrier(statement: Statement) -> tuple[int, int]:
    """Its flags, and 0 for the workgroup's barrier or 1 for a named one. A cluster's orders no LDS."""
    name = statement.name
    flags = r.SIGNALS * name.startswith("s_barrier_signal") | r.AWAITS * (name == "s_barrier_wait")
    if name == "s_barrier":
        return r.SIGNALS | r.AWAITS, 0
    if not flags or not statement.operands:
        return 0, 0
    kind, number = statement.operands[0][:2]
    number = int(number) & 0xFFFF if kind == "int" else 1
    return flags * (number == 0xFFFF or number < 0x8000), int(number != 0xFFFF)


def _is_tensor_copy(facts: Facts) -> bool:
    """It is one for the whole wave, and its descriptor has fields that need not be written."""
    return facts.memory is not None and facts.memory.size == 0


def _flags(statement: Statement, facts: Facts) -> int:
    unit = statement.unit
    across = unit == Unit.MATRIX or facts.routes or is_across_lanes(statement.name)
    vector = unit in _VECTOR_UNITS and not _is_tensor_copy(facts)
    publishes = (
        unit == Unit.BARRIER
        or (facts.traits and facts.traits & _PUBLISHING)
        or (unit == Unit.LDS and Trait.ARRIVES in facts.traits)
        or facts.is_global_atomic
        or (facts.memory and facts.memory.kind == "store" and facts.is_coherent)
    )
    return (
        r.EVERY_LANE * bool(across)
        | r.HAS_ROUTE * bool(facts.routes)
        | r.IS_VALU * is_valu(statement)
        | r.IS_SCALAR * (not vector)
        | r.COUNTS_AS_VALU * counts_as_valu(facts)
        | r.IS_MATRIX * (unit == Unit.MATRIX)
        | r.ENDS * (Trait.ENDS in facts.traits)
        | r.PUBLISHES * bool(publishes)
        | r.ACCUMULATES * (unit == Unit.LDS and bool(_ACCUMULATES.match(statement.name)))
        | r.HOLDS_EXEC * (vector and facts.memory is not None)
    )


_Touch = tuple[int, int, int, bool, bool, int]


def _data_operands(statement: Statement, facts: Facts) -> range:
    """The positions at which a store's vector registers are what it stores."""
    access = facts.memory or facts.lds
    if not access or access.kind != "store" or facts.copies_with_lds:
        return range(0)
    return range(1) if "buffer" in statement.name or "addtid" in statement.name else range(1, 3)


def _changed(operands: Operands, write: Use) -> int:
    is_result = write.position == 0 and write.size == 1 and write.first >= r.FIRST_VGPR
    return written_part(operands.statement, operands.facts, write.halves) if is_result else WHOLE


def _touches(operands: Operands) -> tuple[list[_Touch], list[_Touch]]:
    """Its reads and its writes."""
    statement, facts = operands.statement, operands.facts
    is_scalar = statement.unit in (Unit.SALU, Unit.BRANCH)
    shows = statement.unit in (Unit.BRANCH, Unit.VMEM, Unit.SMEM, Unit.LDS) and not _is_tensor_copy(facts)
    lds_address, data = len(operands.writes) > 0, _data_operands(statement, facts)
    kept = 0 if facts.preserves and statement.unit != Unit.MATRIX else None
    reads = [
        (
            register,
            use.halves,
            stored_part(statement, facts, use.halves) if use.position in data else WHOLE,
            shows
            and (statement.unit != Unit.LDS or (use.position == lds_address and use.position not in data)),
            use.position in data and register >= r.FIRST_VGPR,
            -1 if use.position == kept else use.position,
        )
        for use in operands.reads
        for register in range(use.first, use.first + use.size)
        if is_scalar or use.position >= 0 or not EXEC <= register <= EXEC + 1
    ]
    writes = [
        (register, use.halves, _changed(operands, use), False, False, use.position)
        for use in operands.writes
        for register in range(use.first, use.first + use.size)
    ]
    return reads, writes


class _Builder:
    def __init__(self, facts: Sequence[Facts], arch: Arch, kernel: KernelInfo) -> None:
        self.arch, self._wave_size = arch, kernel.wave_size
        self.scratch_bytes = scratch_bytes_per_lane(kernel) * kernel.wave_size
        # Without scratch instructions of its own, a kernel reaches scratch through a buffer descriptor.
        self._buffers_reach_scratch = not any(
            each.memory and each.memory.space == "scratch" for each in facts
        )
        self.lines = np.zeros(0, r.LINE)
        self._lines_of_shapes: dict[MatrixShape, tuple[int, int]] = {}
        raised = {_stream(each, counter, arch) for each in facts for counter in each.counters}
        self.streams = [Stream("", "", False), *sorted(raised)]
        self.touches: list[_Touch] = []
        self.flows = FlowTable(kernel.wave_size)

    def numbers(self, facts: Facts) -> dict[str, int]:
        """The stream that an instruction joins on each counter that it raises."""
        return {each.name: self.streams.index(_stream(facts, each, self.arch)) for each in facts.counters}

    def _limits(self, statement: Statement, translation: int) -> list[int]:
        drains = statement.unit == Unit.BRANCH or statement.name.startswith(_DRAINS_TRANSLATIONS)
        waits, own = statement.waits, self.streams[translation] if translation else None
        limits = []
        for stream in self.streams:
            limit = waits.get(stream.counter, -1)
            if stream.counter == TRANSLATIONS:
                # What has finished has been translated, and scalar and vector translations never overlap.
                finished = waits.get("kmcnt" if stream.kind == "scalar" else "loadcnt", -1)
                limit = 0 if drains or (own and own != stream) else min({limit, finished} - {-1}, default=-1)
            limits.append(min(limit, 127) if stream.ordered or limit == 0 else -1)
        return limits + [-1] * (r.STREAMS - len(limits))

    def _lines(self, shape: MatrixShape | None) -> tuple[int, int]:
        if shape and shape not in self._lines_of_shapes:
            first, self.lines = len(self.lines), np.concatenate([self.lines, lines_of(shape)])
            self._lines_of_shapes[shape] = first, len(self.lines)
        return self._lines_of_shapes[shape] if shape else (0, 0)

    def _target_flags(self, statement: Statement, facts: Facts) -> int:
        hazards = self.arch.hazards
        if statement.unit != Unit.VMEM or not facts.memory:
            return r.AWAITS_MATRIX * (hazards.packed_f32_awaits_matrix and statement.name in _PACKED_FLOATS)
        by_buffer = self._buffers_reach_scratch and "buffer" in statement.name
        in_scratch = self.scratch_bytes > 0 and (facts.memory.space != "global" or by_buffer)
        return r.MAY_USE_SCRATCH * in_scratch | r.MAY_OVERTAKE * hazards.has("loads_overtake")

    def op(self, operands: Operands) -> tuple[object, ...]:
        statement, facts = operands.statement, operands.facts
        reads, writes = _touches(operands)
        first = len(self.touches)
        self.touches += reads + writes
        self.flows.add(operands, [read[-1] for read in reads], writes[0][2] if writes else WHOLE)
        numbers = self.numbers(facts)
        translated_on = numbers.pop(TRANSLATIONS, 0)
        # LLVM does not protect the operands of an async copy with xcnt.
        translation = 0 if facts.copies_with_lds else translated_on
        arrives = Trait.ARRIVES in facts.traits
        barrier_flags, barrier = _barrier(statement)
        waits = (
            statement.waits
            or statement.unit in (Unit.BRANCH, Unit.BARRIER, Unit.CONTROL)
            or translation
            or "reg" in statement.name
        )
        limits = self._limits(statement, translated_on) if waits else [-1] * r.STREAMS
        flags = _flags(statement, facts) | barrier_flags | r.WAITS * (max(limits) >= 0)
        stream, lds_stream = [*numbers.values(), 0, 0][:2]
        passes = matrix_passes(statement, self.arch) if statement.unit == Unit.MATRIX else 0
        shape = shape_of(statement, self.arch, self._wave_size) if passes and operands.writes else None
        flags |= self._target_flags(statement, facts) | r.IS_SPARSE * bool(shape and shape.sparse)
        return (
            *(flags, first, first + len(reads), len(self.touches), 0, 0),
            *(*self._lines(shape), _TRANSPOSES.get(statement.name, 0)),
            *(stream, lds_stream, translation, stream * arrives, barrier, wait_states(statement), passes),
            min(passes, valu_hold(statement, self.arch)) if passes else 0,
            is_foregone(operands),
            limits,
        )


@without_collection()
def study(program: Program, arch: Arch, kernel: KernelInfo, vgprs: int) -> Knowledge:
    instructions = operands_of(program, arch, kernel.wave_size, vgprs)
    distinct = {id(each): each for each in instructions}
    facts = [each.facts for each in distinct.values()]
    builder = _Builder(facts, arch, kernel)
    rows = {key: row for row, key in enumerate(distinct)}
    nothing = (*[0] * (len(r.OP.names or ()) - 1), [-1] * r.STREAMS)
    table = np.array([*map(builder.op, distinct.values()), nothing], r.OP)
    order = [*(rows[id(each)] for each in instructions), -1]
    ops = table[order]
    ops["foregone"] = lengths_from(ops["foregone"] != 0)
    rules = alu_rules([each.statement for each in distinct.values()], arch, kernel.wave_size)
    alu = alu_ops([*distinct.values()], rules)[order] if rules else np.zeros(0, ALU_OP)
    successors = basic_blocks.successors(program.instructions)
    ops["flags"][list(polling_reads(program, instructions, successors))] |= r.SPINS
    ops["flags"][ticket_atomics(instructions, successors)] |= r.TAKES_TICKET
    pairs: list[Pair] = []
    for second, found in candidate_pairs(instructions, successors, arch).items():
        ops["first_hazard"][second], ops["end_hazard"][second] = len(pairs), len(pairs) + len(found)
        pairs += found
    ops["flags"][[pair.first for pair in pairs]] |= r.OPENS_HAZARD
    copying = {builder.numbers(each)[each.counters[0].name] for each in facts if each.copies_with_lds}
    streams = np.zeros(r.STREAMS, r.STREAM)
    for number, stream in enumerate(builder.streams):
        bits = arch.counters[stream.counter].bits if stream.counter in arch.counters else 30
        streams[number] = (stream.ordered, (1 << bits) - 1, number in copying)
    hazards = np.array([pair[:3] for pair in pairs], r.HAZARD_PAIR)
    has_flags = bool((ops["flags"] & (r.SPINS | r.TAKES_TICKET)).any() or ops["barrier"].any())
    indexes = any(traits & _INDEXING for traits in {each.traits for each in facts})
    touches, flows = np.array(builder.touches, r.TOUCH), builder.flows.table()
    tables = r.Tables(
        ops, touches, flows, builder.flows.routes.table(), hazards, streams, builder.lines, transposes(), alu
    )
    return Knowledge(
        tables, instructions, builder.streams, pairs, has_flags, indexes, rules, kernel.wave_size,
        builder.scratch_bytes,
    )  # fmt: skip
