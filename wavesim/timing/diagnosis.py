"""Answers from a Profile: the hot loop, the bottleneck, and stalls by source line."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from wavesim.arch import Arch
from wavesim.isa.program import Program, SourceLine, Unit
from wavesim.timing.profile import Cause, Profile

_SATURATED = 0.7  # a pipe this busy is the limit
_SHARED, _SHARED_SLACK = ("l2", "last_level", "dram", "atomics", "dispatch"), 0.08
_CROWDED, _THROTTLED, _UNBALANCED = 1.5, 0.95, 0.6
_HOT = 0.1  # the least share of all cycles for a loop to be called hot
_PIPES = {
    "matrix": "the matrix pipe",
    "valu": "the VALU",
    "salu": "the scalar unit",
    "lds": "the LDS",
    "vmem": "the vector memory address unit",
    "l2": "L2 bandwidth",
    "last_level": "the Infinity Cache's bandwidth",
    "dram": "DRAM bandwidth",
    "atomics": "atomics",
    "dispatch": "the rate at which workgroups are dispatched",
}
# Waiting for a pipe is left out: that pipe is at work then, so it does not explain why pipes idle.
_STALLS = {
    Cause.LDS_BUSY: "held up by the LDS queue",
    Cause.MEMORY_BUSY: "held up by the memory queue",
    Cause.WAIT_LDS: "waiting for LDS results",
    Cause.WAIT_MEMORY: "waiting for memory",
    Cause.WAIT_SCALAR: "waiting for scalar loads",
    Cause.BARRIER: "waiting at barriers",
    Cause.DEPENDENCY: "waiting for earlier instructions",
    Cause.BRANCH: "on branches and instruction fetch",
    Cause.NOP: "in s_nop and s_sleep",
}


@dataclass(frozen=True)
class Loop:
    first: int  # instruction
    last: int
    trips: int  # of all timed waves
    cycles_per_trip: float  # of one wave
    share: float  # of all the waves' cycles
    matrix_utilisation: float


def hot_loop(profile: Profile, program: Program, arch: Arch) -> Loop | None:
    """The innermost loop that has at least half the cycles of the most expensive one."""
    code, issued = program.instructions, profile.issued
    indices = {instruction.address: index for index, instruction in enumerate(code)}
    spans: dict[int, int] = {}
    for last in np.flatnonzero(issued).tolist():
        for operand in code[last].statement.operands:
            first = indices.get(int(operand.value), len(code)) if operand.kind == "label" else len(code)
            if first <= last and issued[first] and not code[last].statement.name.startswith("s_call"):
                spans[first] = last
    before = np.r_[0, np.cumsum(profile.cause_cycles.sum(axis=1))]
    waves = sum(issued[i] for i, each in enumerate(code) if each.statement.name.startswith("s_endpgm"))
    # A jump back that each wave takes once, as from a block that the compiler moved away, is no loop.
    costs = {
        span: int(before[span[1] + 1] - before[span[0]]) for span in spans.items() if issued[span[0]] > waves
    }
    highest = max(costs.values(), default=0)
    if not highest or highest < _HOT * profile.wave_cycles:
        return None
    first, last = min((span for span in costs if 2 * costs[span] >= highest), key=lambda s: s[1] - s[0])
    cycles = costs[first, last]
    matrix = matrix_cycles(program, arch, issued)[first : last + 1].sum().item()
    return Loop(
        first=first,
        last=last,
        trips=int(issued[first]),
        cycles_per_trip=cycles / int(issued[first]),
        share=cycles / profile.wave_cycles,
        matrix_utilisation=min(1.0, matrix / cycles * profile.resident_waves),
    )


def matrix_cycles(program: Program, arch: Arch, executions: np.ndarray) -> np.ndarray:
    """The cycles for which each instruction kept the matrix pipe."""
    cycles = np.zeros(len(executions), np.int64)
    for index in np.flatnonzero(executions).tolist():
        statement = program.instructions[index].statement
        if statement.unit == Unit.MATRIX:
            cycles[index] = executions[index] * arch.matrix_cycles(statement.name, statement.modifiers)
    return cycles


def bottleneck(profile: Profile, program: Program, arch: Arch, conflict_share: float) -> str:
    """One sentence. `conflict_share` is the part of the LDS's cycles that conflicts took."""
    pipe = max(profile.utilisation, key=lambda name: _pressure(name, profile.utilisation[name]))
    busy = profile.utilisation[pipe]
    matters = conflict_share >= 0.1 and not profile.ideal_lds
    conflicts = f"; bank conflicts take {conflict_share:.0%} of the LDS's cycles" if matters else ""
    if _pressure(pipe, busy) >= _SATURATED:
        sentence = f"Bound by {_PIPES[pipe]}, in use {busy:.0%} of the time{conflicts * (pipe == 'lds')}"
        if pipe == "l2" and profile.crowding >= _CROWDED:
            sentence += (
                f"; its addresses crowd one channel, which gets {profile.crowding:.0f} times its share"
            )
    else:
        shares = profile.cause_cycles.sum(axis=0) / max(1, profile.wave_cycles)
        cause = max(_STALLS, key=shares.__getitem__)
        working = 1 - shares[list(_STALLS)].sum()
        if working > 2 * (1 - working):
            sentence = (
                f"Too few waves to overlap their work: they stall for {1 - working:.0%} of their cycles, "
                f"yet {profile.resident_waves:.1f} a SIMD keep {_PIPES[pipe]} only {busy:.0%} busy"
            )
        else:
            sentence = (
                f"No pipe is more than {max(0.01, *profile.utilisation.values()):.0%} busy: "
                f"waves spend {shares[cause]:.0%} of their cycles "
                f"{_STALLS[cause]}, most at {_worst_place(profile, program, cause)}"
                f"{conflicts * (pipe == 'lds' or cause in (Cause.WAIT_LDS, Cause.LDS_BUSY))}"
            )
    if profile.used_units < arch.compute_units:
        sentence += f", and only {profile.used_units} of {arch.compute_units} compute units have work"
    if profile.clock_mhz < _THROTTLED * arch.clock_mhz:
        sentence += f"; the power limit holds the clock to {profile.clock_mhz:,.0f} MHz"
    if profile.balance < _UNBALANCED and _pressure(pipe, busy) * (pipe in _SHARED) < _SATURATED:
        tail = f"Bound by its tail: the mean unit has {profile.balance:.0%} of the last one's work"
        return f"{tail}. On that one: {sentence[0].lower()}{sentence[1:]}."
    return f"{sentence}."


def _pressure(name: str, busy: float) -> float:
    """Requests to what all units share are pipelined deeply, so it holds them up only when nearly full."""
    return busy - _SHARED_SLACK if name in _SHARED else busy


def _worst_place(profile: Profile, program: Program, cause: Cause) -> str:
    index = int(profile.cause_cycles[:, cause].argmax())
    awaited = int(profile.awaited[index])
    if awaited < 0:
        return program.location(index)
    name = program.instructions[awaited].statement.name
    return f"{program.location(index)} for the {name} at {program.location(awaited)}"


def cycles_by_source(profile: Profile, program: Program) -> dict[SourceLine, np.ndarray]:
    """Cycles by Cause for each source line that ran, those that stall most first."""
    totals: dict[SourceLine, np.ndarray] = defaultdict(lambda: np.zeros(len(Cause), np.int64))
    for index in np.flatnonzero(profile.issued).tolist():
        if source := program.instructions[index].source:
            totals[source] += profile.cause_cycles[index]
    return dict(sorted(totals.items(), key=lambda pair: pair[1][Cause.ISSUE] - pair[1].sum()))
