"""Makes the instructions that have run often cheaper, without changing what they do or when.

Neighbours that touch only registers become a run, which the interpreter takes in one step. The micro-ops of
an instruction become one function of host code, once that is likely to pay for its compiling.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np

from wavesim.engine.fusion import Form, fusable_forms
from wavesim.engine.state import Tables
from wavesim.isa.program import EXEC, KernelInfo, Program, Statement, Unit
from wavesim.native import microops as micro
from wavesim.semantics.core.lowering import Lowering
from wavesim.semantics.facts import Facts

FIRST_REVIEW = 1 << 17  # instructions, over all launches of a kernel
REVIEW_GROWTH = 4  # a review also takes the kernel to go on until the next
HOT_EXECUTIONS = 1024
# What compiling a form costs, and each of its micro-ops, as the micro-ops that the engine runs meanwhile.
FORM_COST, STEP_COST = 500_000, 30_000
_LAST = micro.FIELDS.index("last")
_WIDTH = len(micro.FIELDS)

Ops = list[list[int]]


class Code(Protocol):
    program: Program
    kernel: KernelInfo
    lowering: Lowering
    facts: dict[Statement, Facts]

    def micro_ops_at(self, index: int, mode: int) -> list[int]: ...

    def accesses_memory(self, index: int) -> bool: ...


class HotCode:
    def __init__(self, code: Code) -> None:
        self._code = code
        self._lowered: dict[tuple[int, int], tuple[Ops, list[tuple[int, Form]]]] = {}
        self._addresses: dict[Form, int] = {}
        self._placed: dict[object, int] = {}  # the first micro-op of each list that has been added

    def improved(self, tables: Tables, executions: np.ndarray) -> Tables:
        """`executions` are those to expect of each instruction."""
        # Every run is made anew, since one is cut short where a later one in the same list starts.
        hot = np.flatnonzero((executions >= HOT_EXECUTIONS) | tables.runs["length"][:, :-1].any(axis=0))
        rows = [
            (row, int(mode), hot[tables.starts[row, hot] >= 0].tolist())
            for row, mode in enumerate(tables.modes)
        ]
        self._compile([(mode, index, executions[index]) for _, mode, indices in rows for index in indices])
        starts, runs, new = tables.starts.copy(), tables.runs.copy(), list[list[int]]()

        def place(ops: Ops) -> int:
            key = tuple(map(tuple, ops))
            if key not in self._placed:
                self._placed[key] = len(tables.micro_ops) + len(new)
                new.extend(ops)
            return self._placed[key]

        for row, mode, indices in rows:
            fused = {index: self._fused(mode, index) for index in indices}
            for index, ops in fused.items():
                starts[row, index] = place(ops)
            for run in self._runs(fused):
                parts = [[] if _does_nothing(fused[index]) else fused[index] for index in run]
                first, left = place(_chained(parts)), sum(map(len, parts))
                for index, ops in zip(run, parts, strict=True):
                    runs[row, index] = first if left else -1, run[-1] + 1 - index
                    first, left = first + len(ops), left - len(ops)
        added = np.array(new, np.int32).reshape(-1).view(micro.MICRO_OP)
        return tables._replace(starts=starts, runs=runs, micro_ops=np.concatenate([tables.micro_ops, added]))

    def _lower(self, mode: int, index: int) -> tuple[Ops, list[tuple[int, Form]]]:
        if (mode, index) not in self._lowered:
            code = self._code
            statement, fields = code.program.instructions[index].statement, code.micro_ops_at(index, mode)
            ops = [fields[first : first + _WIDTH] for first in range(0, len(fields), _WIDTH)]
            temporaries, constants = (
                code.lowering.template(statement, mode).temporaries,
                code.lowering.pool.constants,
            )
            forms = fusable_forms(ops, temporaries, constants, code.kernel.wave_size)
            # Host code looks for NaNs only in the active lanes, and a matrix instruction uses all.
            self._lowered[mode, index] = ops, [] if statement.unit is Unit.MATRIX else list(forms)
        return self._lowered[mode, index]

    def _compile(self, hot: Sequence[tuple[int, int, float]]) -> None:
        saved: Counter[Form] = Counter()
        for mode, index, executions in hot:
            for _, form in self._lower(mode, index)[1]:
                saved[form] += int(executions) * (len(form.steps) - 1)
        for form, gain in saved.items():
            if gain >= FORM_COST + STEP_COST * len(form.steps):
                from wavesim.engine.host_code import address_of

                self._addresses[form] = address_of(form)

    def _fused(self, mode: int, index: int) -> Ops:
        ops, forms = self._lower(mode, index)
        ops = ops.copy()
        for first, form in reversed(forms):
            if address := self._addresses.get(form):
                halves = np.array([address], "<i8").view("<i4").tolist()
                ops.insert(first, [micro.CODES["fused"], *[0] * (_WIDTH - 3), *halves])
        return ops

    def _runs(self, ops_of: dict[int, Ops]) -> Iterator[list[int]]:
        """A run's events all have the EXEC that it starts with."""
        code, run = self._code, list[int]()
        for index, ops in ops_of.items():
            if run and index != run[-1] + 1:
                yield run
                run = []
            if all(op[0] < micro.LOAD for op in ops) and not code.accesses_memory(index):
                run.append(index)
                writes = code.facts[code.program.instructions[index].statement].writes
                if any(
                    use.file == "s" and use.first < EXEC + 2 and use.first + use.size > EXEC for use in writes
                ):
                    yield run
                    run = []
        if run:
            yield run


def _does_nothing(ops: Ops) -> bool:
    return len(ops) == 1 and ops[0][0] == micro.CODES["s_mov32"] and ops[0][_LAST + 1] == ops[0][_LAST + 2]


def _chained(parts: Sequence[Ops]) -> Ops:
    ops = [op.copy() for op in itertools.chain(*parts)]
    for op in ops[:-1]:
        op[_LAST] = 0
    return ops
