"""A kernel's micro-ops, lowered a batch at a time as waves first reach it in some MODE."""

from __future__ import annotations

import functools
import threading
import weakref
from typing import Any

import numpy as np

from wavesim.arch import Arch
from wavesim.base.collector import without_collection
from wavesim.base.sizes import round_up
from wavesim.engine import hot_code
from wavesim.engine.bank_cost import RULE, rule_for
from wavesim.engine.state import PLACEMENT, RUN, STRIDE, Tables, aligned_words, settled
from wavesim.isa.basic_blocks import branch_target, index_at
from wavesim.isa.program import KernelInfo, Program, Statement
from wavesim.native.microops import FIELDS, MICRO_OP, MODE_KEY
from wavesim.semantics.core.lowering import all_operands, lowering_for
from wavesim.semantics.facts import chooser_of, facts_of
from wavesim.semantics.polling import clock_spins, spinning_loads
from wavesim.semantics.provenance import UNKNOWN_POINTER, PointerFlow, argument_loads, follow_pointers
from wavesim.semantics.slicing import Role, ordered_accesses, roles_of

_BATCH = 2048
_THREAD_ID_ROWS = 3  # written at a wave's start, however few registers it asks for
_OFF_THE_END = "execution ran past it, off the end of the code; is an s_endpgm missing?"


class Code:
    is_dry, stride = False, STRIDE

    @without_collection()
    def __init__(
        self, program: Program, arch: Arch, kernel: KernelInfo, load_address: int, exact: bool = False
    ) -> None:
        self.program, self.arch, self.kernel, self.load_address = program, arch, kernel, load_address
        self.lowering = lowering_for(arch, kernel.wave_size, exact)
        self._lock = threading.Lock()
        self._executed, self._next_review = 0, hot_code.FIRST_REVIEW
        self._starts: dict[tuple[int, int, int], int] = {}
        self._flows: dict[tuple[int, ...], PointerFlow] = {}
        self._ordered: dict[tuple[int, ...], np.ndarray | None] = {}
        self.skeletons: dict[tuple[tuple[int, ...], bool], Any] = {}  # for dry runs, kept as long as it is
        statements = {each.statement for each in program.instructions}
        self.facts = {each: facts_of(each, arch, kernel.wave_size) for each in statements}
        granule = arch.registers.vgpr_granule * arch.wave_sizes[0] // kernel.wave_size
        if arch.has("unified_agprs"):
            split = kernel.descriptor.get("accum_offset", round_up(kernel.vgprs, 4))
            total = round_up(max(split, kernel.vgprs, 1) + kernel.agprs, granule)
            self.vgprs, self.agprs = split, total - split
        else:
            self.vgprs = round_up(max(kernel.vgprs, kernel.agprs, _THREAD_ID_ROWS), granule)
            self.agprs = self.vgprs * arch.has("agprs")
        self.rows = self.vgprs + self.agprs
        # An index can move a register up by less than the file, so that many spare rows keep the host safe.
        self.index_limit = self.rows - 1 if any(each.indexes_vgprs for each in self.facts.values()) else 0

    def allocated_lds(self, wanted: int) -> int:
        return round_up(wanted, self.arch.lds.granule_bytes)

    @functools.cached_property
    def spinning_loads(self) -> dict[int, range]:
        return spinning_loads(self.program.instructions, self.facts)

    @functools.cached_property
    def argument_loads(self) -> list[int]:
        return list(argument_loads(self.program.instructions, self.facts, self.kernel))

    @functools.cached_property
    def has_loop(self) -> bool:
        targets = self.tables.placements["target"][:-1]
        return bool((targets <= np.arange(len(targets))).any())

    @functools.cached_property
    def communicates(self) -> bool:
        """Whether workgroups may see each other, or atomics combine their results."""
        return self.synchronises or any(each.is_global_atomic for each in self.facts.values())

    @functools.cached_property
    def synchronises(self) -> bool:
        """Whether workgroups may wait for each other, so that the order they run in shows in the result."""
        if self.spinning_loads:
            return True
        return self.kernel.cluster_size not in (None, (1, 1, 1)) or any(
            each.sleeps or each.is_coherent_load for each in self.facts.values()
        )

    def _flow(self, pointer_offsets: tuple[int, ...]) -> PointerFlow:
        if pointer_offsets not in self._flows:
            self._flows[pointer_offsets] = follow_pointers(
                self.program, self.arch, self.kernel, pointer_offsets
            )
        return self._flows[pointer_offsets]

    def provenances(self, pointer_offsets: tuple[int, ...]) -> np.ndarray:
        """For each instruction, the arguments that its address may come from, as bits."""
        return np.array([*self._flow(pointer_offsets).provenances, UNKNOWN_POINTER], np.int64)

    def roles(self, pointer_offsets: tuple[int, ...], addresses: bool) -> list[Role]:
        return roles_of(self.program, self.arch, self.kernel, self._flow(pointer_offsets), addresses)

    def ordered_accesses(self, pointer_offsets: tuple[int, ...]) -> np.ndarray | None:
        """For each instruction, whether a timed wave lets the timing model catch up first; None if never."""
        if pointer_offsets not in self._ordered:
            found = ordered_accesses(self.program, self.arch, self.kernel, self._flow(pointer_offsets))
            self._ordered[pointer_offsets] = np.array([*found, False], np.uint8) if any(found) else None
        return self._ordered[pointer_offsets]

    def index_at(self, address: int) -> int:
        """An instruction's index; for any other address, that of the fault behind the last."""
        return index_at(self.program.instructions, address)

    @functools.cached_property
    @without_collection()
    def tables(self) -> Tables:
        waits = clock_spins(self.program.instructions, self.facts)
        placements = [
            (
                self.load_address + address,
                self.load_address + address + statement.size,
                self._target(statement),
                self.accesses_memory(index),
                self.facts[statement].stores_globally,
                self.facts[statement].is_global_atomic,
                index in self.spinning_loads,
                len(waits.get(index, ())),
                chooser_of(statement),
            )
            for index, (statement, address, *_) in enumerate(self.program.instructions)
        ]
        placements.append((np.iinfo(np.int64).max, 0, 0, False, False, False, False, 0, -1))
        return Tables(
            modes=np.zeros(0, np.int64),
            starts=np.zeros((0, len(placements)), np.int32),
            runs=np.zeros((0, len(placements)), RUN),
            micro_ops=np.zeros(0, MICRO_OP),
            constants=aligned_words(1),
            rules=np.zeros(0, RULE),
            placements=np.array(placements, PLACEMENT),
        )

    def accesses_memory(self, index: int) -> bool:
        facts = self.facts[self.program.instructions[index].statement]
        return bool(facts.memory or facts.lds)

    def _target(self, statement: Statement) -> int:
        target = branch_target(statement)
        return len(self.program.instructions) if target is None else self.index_at(target)

    @without_collection()
    def lower(self, mode: int, first: int) -> None:
        """Make `tables` cover instruction `first` in this MODE."""
        mode &= MODE_KEY
        with self._lock:
            old = self.tables
            modes = old.modes if mode in old.modes else np.append(old.modes, mode)
            starts = np.full((len(modes), len(old.placements)), -1, np.int32)
            starts[: len(old.modes)] = old.starts
            runs = np.concatenate(
                [old.runs, np.zeros((len(modes) - len(old.modes), len(old.placements)), RUN)]
            )
            row = starts[list(modes).index(mode)]
            fields: list[int] = []
            # The tables are copied each time, so batches grow with them.
            for index in range(first, min(first + max(_BATCH, len(self._starts)), len(row))):
                row[index] = self._start_of(index, mode, fields, len(old.micro_ops))
            micro_ops = np.concatenate([old.micro_ops, np.array(fields, np.int32).view(MICRO_OP)])
            self.tables = Tables(
                modes, starts, runs, micro_ops, self._constants(), self._rules(old.rules), old.placements
            )

    def note_progress(self, executed: int, counts: np.ndarray) -> None:
        """So many more instructions have run. `counts` tell which ones the launch spends its time on."""
        self._executed += executed
        if self._executed < self._next_review:
            return
        with self._lock:
            self._next_review = self._executed * hot_code.REVIEW_GROWTH
            executions = settled(counts)["executions"]
            expected = executions * (self._next_review / max(executions.sum(), 1))
            self.tables = self._hot_code.improved(self.tables, expected)

    @functools.cached_property
    def _hot_code(self) -> hot_code.HotCode:
        return hot_code.HotCode(weakref.proxy(self))

    def micro_ops_at(self, index: int, mode: int) -> list[int]:
        return self._micro_ops(self.program.instructions[index].statement, mode, self._variant(index))

    def _start_of(self, index: int, mode: int, fields: list[int], known_ops: int) -> int:
        """An instruction's first micro-op. New ones are added to `fields`."""
        instructions, variant = self.program.instructions, self._variant(index)
        statement = instructions[index].statement if index < len(instructions) else None
        key = (id(statement), mode, variant)
        if key not in self._starts:
            self._starts[key] = known_ops + len(fields) // len(FIELDS)
            fields += (
                self._micro_ops(statement, mode, variant) if statement else self.lowering.fault(_OFF_THE_END)
            )
        return self._starts[key]

    def _variant(self, index: int) -> int:
        """Instructions with one statement share micro-ops only if this is the same too."""
        return 0

    def _micro_ops(self, statement: Statement, mode: int, variant: int) -> list[int]:
        template = self.lowering.template(statement, mode)
        if template.problem:
            return self.lowering.fault(template.problem)
        # In one file, VGPRs from accum_offset on are the AGPRs by another name. Hand-written code uses that.
        reach = {"v": self.rows if self.arch.has("unified_agprs") else self.vgprs, "a": self.agprs}
        for kind, first, size, *_ in all_operands(statement):
            if kind in reach and int(first) + size > (held := reach[kind]):
                last = f"{kind}{int(first) + size - 1}"
                return self.lowering.fault(
                    f"it uses {last}, but the descriptor allocates {held} {kind.upper()}GPRs"
                )
        return self.lowering.micro_ops(statement, template, self.vgprs)

    def _constants(self) -> np.ndarray:
        data = bytes(self.lowering.pool.constants)
        constants = aligned_words(len(data) // 4 + 2)
        constants.view(np.uint8)[: len(data)] = np.frombuffer(data, np.uint8)
        return constants

    def _rules(self, known: np.ndarray) -> np.ndarray:
        wanted = self.lowering.pool.bank_rules[len(known) :]
        new = [rule_for(self.arch, kind, size, self.kernel.wave_size, name) for kind, size, name in wanted]
        return np.array([*known, *new], RULE)
