"""Watches a launch, and gives its findings."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from wavesim.checks import records as r
from wavesim.checks.alu_waits import ALU_REGISTER, ALU_WAVE
from wavesim.checks.repeats import Reference
from wavesim.checks.stream import Residents
from wavesim.checks.tables import Knowledge
from wavesim.checks.turns import Progress, Trial, check_events
from wavesim.isa.program import EXEC
from wavesim.native.events import EventRings, sparse_array, sparse_zeros
from wavesim.native.jit import Repeated


class _Thread(NamedTuple):
    report: r.Report
    contexts: np.ndarray  # one CONTEXT
    trial: Trial


class Checker:
    """An observer of the engine. `given` are the registers that the launch ABI sets."""

    def __init__(
        self, knowledge: Knowledge, given: np.ndarray, lds_bytes: int, finds_excess: bool, workgroups: int
    ) -> None:
        self._check_events = Repeated(check_events)
        self._knowledge, self._lds_bytes, self.finds_excess = knowledge, lds_bytes, finds_excess
        self._may_repeat = workgroups > 1
        self._threads: dict[int, _Thread] = {}
        is_used, is_given = np.zeros((2, r.REGISTERS), bool)
        is_used[knowledge.tables.touches["register"]] = is_used[EXEC] = is_given[given] = True
        used = np.flatnonzero(is_used)
        # An indexed write may have reached any register.
        unwritten = ~is_given[used] & (not knowledge.indexes_registers)
        self._used_registers = np.stack([used, unwritten], axis=1)

    def _new_report(self) -> r.Report:
        count = len(self._knowledge.tables.ops)
        loosest = np.full((count if self.finds_excess else 0, r.STREAMS), r.UNLIMITED, np.int32)
        return r.Report(sparse_zeros((count, r.SITE_KINDS), r.SITE), loosest)

    def _new_context(self) -> np.ndarray:
        knowledge, contexts = self._knowledge, np.zeros(1, r.CONTEXT)
        contexts["has_flags"], contexts["finds_excess"] = knowledge.has_flags, self.finds_excess
        contexts["alu_rules"], contexts["wave_size"] = knowledge.alu_rules, knowledge.wave_size
        return contexts

    def _new_residents(self, contexts: np.ndarray, slots: int, size: int) -> Residents:
        knowledge, waves = self._knowledge, slots * size
        alu_registers = int(self._used_registers[-1, 0]) + 1 if knowledge.alu_rules else 0
        keys, lds_bytes = size * r.STREAMS, self._lds_bytes + -self._lds_bytes % r.WIDEST_CELL
        return Residents(
            contexts=contexts,
            workgroups=np.full(slots, -1, np.int64),
            waves=np.zeros(waves, r.WAVE),
            registers=sparse_array((waves, r.REGISTERS), r.REGISTER),
            clocks=np.zeros((waves, 2, keys), np.int32),
            sync=np.zeros((slots, r.SYNC_OBJECTS if knowledge.has_flags else 2, 2, keys), np.int32),
            cells=sparse_array((slots, lds_bytes), r.CELL),
            values=np.empty((slots, lds_bytes), np.uint8),
            cell_shifts=np.zeros((slots, 1), np.int64),
            used_registers=self._used_registers,
            groups=np.zeros(slots, r.WORKGROUP),
            lds_marks=np.empty((slots, lds_bytes), np.uint8),
            scratch_marks=np.empty((waves, knowledge.scratch_bytes), np.uint8),
            alu_waves=np.zeros(waves, ALU_WAVE),
            alu_registers=np.zeros((waves, alu_registers), ALU_REGISTER),
        )

    def _new_trial(self, size: int, own: Residents, report: r.Report) -> Trial:
        reference = Reference.allocate(size, len(self._knowledge.tables.ops), self._may_repeat)
        unlimited = np.full(size, r.UNLIMITED)
        if not self._may_repeat:  # it is never used
            return Trial(reference, own, report, unlimited)
        unreported = report._replace(sites=sparse_zeros(report.sites.shape, r.SITE))
        return Trial(reference, self._new_residents(self._new_context(), 1, size), unreported, unlimited)

    def attach(self, rings: EventRings, slots: int) -> Callable[[np.ndarray], None]:
        size, known = len(rings.cursors) // slots, self._threads.get(threading.get_ident())
        contexts = known.contexts if known else self._new_context()
        state, tables = self._new_residents(contexts, slots, size), self._knowledge.tables
        if not known:
            report = self._new_report()
            known = _Thread(report, contexts, self._new_trial(size, state, report))
            self._threads[threading.get_ident()] = known
        report, _, trial = known
        progress = Progress(*(np.zeros(shape, np.int64) for shape in (slots * size, (slots, size), slots)))
        return lambda _first: self._check_events(state, progress, trial, tables, report, rings)

    @property
    def has_sites(self) -> bool:
        """If not, the report need not be searched."""
        return any(each.contexts["remarks"][0] for each in self._threads.values())

    def report(self) -> r.Report:
        """Of all threads. Each site is described as the lowest workgroup and wave met it."""
        total, *others = [each.report for each in self._threads.values()] or [self._new_report()]
        for other in others:
            mine, theirs = total.sites, other.sites
            order = [each["workgroup"] * r.MOST_WAVES + each["wave"] for each in (mine, theirs)]
            earlier = (theirs["count"] > 0) & ((mine["count"] == 0) | (order[1] < order[0]))
            total = r.Report(np.where(earlier, theirs, mine), np.minimum(total.loosest, other.loosest))
            total.sites["count"] = mine["count"] + theirs["count"]
        return total
