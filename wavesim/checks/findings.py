"""Connects the checks to a launch, and gathers all its findings."""

from __future__ import annotations

import weakref
from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np

from wavesim.base.errors import Finding, Site
from wavesim.checks.authorship import TRITON, Authorship
from wavesim.checks.causes import merge_copies, most_serious_first
from wavesim.checks.checker import Checker
from wavesim.checks.global_memory.detector import Detector
from wavesim.checks.hazard_causes import hazards
from wavesim.checks.matrix_caveats import matrix_caveats
from wavesim.checks.messages import Wording
from wavesim.checks.race_causes import Races, barrier_mismatches
from wavesim.checks.records import FIRST_VGPR
from wavesim.checks.tables import Knowledge, study
from wavesim.checks.unwritten_causes import unwritten_values
from wavesim.checks.wait_causes import MissingWaits, excess_waits
from wavesim.engine.code import Code
from wavesim.engine.dispatch import Dispatch
from wavesim.engine.state import POISON, InitialState
from wavesim.isa.basic_blocks import index_at
from wavesim.isa.program import Program, Variable
from wavesim.timing.profile import Cause, Profile

_WAITS = [Cause.WAIT_LDS, Cause.WAIT_MEMORY, Cause.WAIT_SCALAR]
_studied: weakref.WeakKeyDictionary[Code, Knowledge] = weakref.WeakKeyDictionary()


def knowledge_of(code: Code) -> Knowledge:
    if code not in _studied:
        _studied[code] = study(code.program, code.arch, code.kernel, code.vgprs)
    return _studied[code]


def checker_for(
    code: Code, initial: InitialState, lds_bytes: int, finds_excess: bool, workgroups: int
) -> Checker:
    given = np.concatenate(
        [(initial.scalars[0] != POISON).nonzero()[0], FIRST_VGPR + np.arange(initial.vectors.shape[1])]
    )
    return Checker(knowledge_of(code), given, code.allocated_lds(lds_bytes), finds_excess, workgroups)


def _counted(kind: str, program: Program, counts: np.ndarray, what: str, fix: str) -> Iterator[Finding]:
    """One warning for all the instructions that have a count."""
    sites = tuple(
        Site(
            program.instructions[index].line,
            program.location(index),
            f"{program.instructions[index].statement.name} {what}; {counts[index]} times in all",
        )
        for index in np.flatnonzero(counts).tolist()
    )
    for first in sites[:1]:
        yield Finding(kind, "warning", first.line, first.location, f"{first.message}\n  fix: {fix}", sites)


def _dropped_accesses(dispatch: Dispatch, authors: Authorship, counts: np.ndarray) -> Iterator[Finding]:
    """The hardware says nothing of these."""
    program, dropped = dispatch.code.program, "where reads give zero and writes are dropped"
    yield from _counted(
        "lds-out-of-range",
        program,
        counts["lds_out_of_range"],
        f"goes beyond the workgroup's {dispatch.lds_bytes} bytes of LDS, {dropped}",
        "check the address, and that dynamic_lds is large enough",
    )
    # Other authors ask for buffer instructions by name, and pad images with negative offsets on purpose.
    if counts["negative_offsets"].any() and authors.language(0) is TRITON:
        yield from _counted(
            "negative-offset",
            program,
            counts["negative_offsets"],
            f"has a negative offset from its pointer, {dropped}",
            "mask those lanes, or check the index that the offset comes from",
        )


def _unset_reads(program: Program, counts: np.ndarray, unset: Sequence[Variable]) -> Iterator[Finding]:
    """One for each variable, at the first instruction that read it."""
    numbers, indices = np.unique(counts["unset"], return_index=True)
    for number, index in zip(numbers.tolist(), indices.tolist(), strict=True):
        if number:
            variable, instruction = unset[number - 1], program.instructions[index]
            is_sure = variable.initialised is False
            message = (
                f"{instruction.statement.name} reads the __constant__ {variable.name}, which "
                f"{'has no initialiser' if is_sure else 'holds only zeros'} and was never set\n"
                f"  fix: set kernel.module.variables['{variable.name}'], or give it under 'variables' in the "
                "launch file, as hipMemcpyToSymbol would"
            )
            severity: Literal["error", "warning"] = "error" if is_sure else "warning"
            yield Finding("uninitialized", severity, instruction.line, program.location(index), message)


def _causes(words: Wording, sites: np.ndarray) -> list[Finding]:
    causes = (
        *MissingWaits(words).causes(sites),
        *Races(words, sites).causes(),
        *barrier_mismatches(words, sites),
        *hazards(words, sites),
        *unwritten_values(words, sites),
    )
    return merge_copies(causes)


def gather_findings(
    dispatch: Dispatch,
    checker: Checker,
    detector: Detector,
    counts: np.ndarray,
    unset: Sequence[Variable],
    profile: Profile | None,
    finished: bool,
) -> list[Finding]:
    """One for each cause, the most serious first."""
    code = dispatch.code
    program, entry = code.program, index_at(code.program.instructions, code.kernel.entry)
    words = Wording(program, code.arch, knowledge_of(code), detector.authors, entry, dispatch.workgroup_name)
    findings = [
        *detector.findings(dispatch),
        *(_causes(words, checker.report().sites) if checker.has_sites else ()),
        *_dropped_accesses(dispatch, detector.authors, counts),
        *(_unset_reads(code.program, counts, unset) if unset else ()),
        *matrix_caveats(
            code.program, code.arch, code.kernel.wave_size, counts["executions"], code.lowering.exact
        ),
    ]
    if finished and checker.finds_excess:
        stalls = (
            profile.cause_cycles[:, _WAITS].sum(axis=1) / np.maximum(profile.issued, 1) if profile else None
        )
        findings += excess_waits(words, checker.report().loosest, counts["executions"], stalls)
    return most_serious_first(findings)
