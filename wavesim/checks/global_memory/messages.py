"""Puts the problems into words: one finding for each cause, with both accesses and what is missing."""

from __future__ import annotations

from collections import defaultdict
from typing import Literal, NamedTuple

import numpy as np

from wavesim.base.errors import Finding, Site
from wavesim.checks.authorship import Authorship, Language
from wavesim.checks.global_memory import records as r
from wavesim.checks.global_memory.model import spelling
from wavesim.checks.global_memory.tables import Tables
from wavesim.engine.dispatch import Dispatch

_KINDS = {r.RACE: "global-race", r.UNWRITTEN_ATOMIC: "uninitialized", r.UNCHECKED_COPY: "global-race"}
_WARNINGS = (r.UNWRITTEN_ATOMIC, r.UNCHECKED_COPY)
_BY_ARRAY = (r.RACE, r.UNWRITTEN_ATOMIC)  # one fence serves all arrays
_FENCES = (r.IN_FLIGHT, r.NOT_WRITTEN_BACK, r.NOT_INVALIDATED)
_NARROW = (r.NARROW_FLAG, r.NARROW_ATOMIC)
# The same problems, where no wave relied on the release.
_UNRELIED = {r.RAISED_IN_FLIGHT: r.IN_FLIGHT, r.RAISED_NOT_WRITTEN_BACK: r.NOT_WRITTEN_BACK}
_REASONS = {
    r.RACE: "and nothing orders that against {whose} {access}",
    r.IN_FLIGHT: "while {whose} {access} may still be in flight",
    r.NOT_WRITTEN_BACK: "while {whose} {access} may still lie in the L2 of its die",
    r.NOT_INVALIDATED: "and may get a stale copy from a cache, in place of {whose} {access}",
    r.NEAREST_NOT_INVALIDATED: "and may get a stale copy from its CU's cache, in place of {whose} {access}",
    r.INVALIDATION_IN_FLIGHT: "and may pass an invalidation in flight, and so miss {whose} {access}",
    r.RAISED_IN_FLIGHT: "a flag that others poll, while {whose} {access} may still be in flight",
    r.RAISED_NOT_WRITTEN_BACK: "a flag that others poll, while {whose} {access} may still lie in an L2",
    r.STALE_SCALAR: "and may get a stale copy from the scalar cache, which does not see {whose} {access}",
    r.STALE_POLL: "in a loop that a cache can serve for ever, so it may never see {whose} {access}",
    r.NARROW_FLAG: "as a flag, with too narrow a scope to reach {whose} {access}",
    r.NARROW_ATOMIC: "with too narrow a scope to be atomic with {whose} {access}",
    r.UNWRITTEN_ATOMIC: "which was never written",
    r.UNCHECKED_COPY: "in more rows than can be recorded, so it was not checked for races",
}
# What to write in HIP and in Triton.
_LANGUAGES = {"hip": "HIP", "triton": "Triton", "gluon": "Triton"}
_BARRIER = ("__syncthreads()", "tl.debug_barrier()")
_RELEASE = (
    '__threadfence() or a release at "agent" scope, with __syncthreads() first if other waves stored',
    'sem="release" and scope="gpu" on the atomic, with tl.debug_barrier() before it',
)
_ACQUIRE = ('__threadfence() or an acquire at "agent" scope', 'sem="acquire" and scope="gpu" on the atomic')
_POLL = ("__hip_atomic_load at __HIP_MEMORY_SCOPE_AGENT", "an atomic, or tl.load(volatile=True)")
_FLAG = ("__hip_atomic_store at __HIP_MEMORY_SCOPE_AGENT, or atomicExch", "tl.atomic_xchg")
_WIDE_ATOMIC = ("__HIP_MEMORY_SCOPE_AGENT", 'scope="gpu"')
_ATOMIC = ("atomicAdd", "tl.atomic_add")


class _Case(NamedTuple):
    instruction: int
    address: int
    other: int
    wave: int
    other_wave: int


class _Part(NamedTuple):
    problem: int
    cases: list[_Case]


class _Messages:
    def __init__(self, dispatch: Dispatch, tables: Tables, language: Language) -> None:
        self._dispatch, self._ops, self._model = dispatch, tables.ops, tables.model
        self._language = _LANGUAGES.get(language.name)
        self._program, self._spelling = dispatch.code.program, spelling(dispatch.code.arch)
        self._stride = 1 << (dispatch.waves_per_workgroup - 1).bit_length()

    def place(self, address: int) -> tuple[str, int]:
        """The array, and the byte within it."""
        buffer = next(
            each
            for each in self._dispatch.space.buffers
            if 0 <= address - each.canonical < each.end - each.start
        )
        offset = address - buffer.canonical
        for variable in (
            self._program.variables if buffer.start != buffer.host or buffer.name[0] == "." else ()
        ):
            within = buffer.start + offset - self._dispatch.code.load_address - variable.address
            if 0 <= within < variable.size:
                return variable.name, within
        return buffer.name, offset

    def _name(self, index: int) -> str:
        return self._program.instructions[index].statement.name

    def _does(self, index: int, load: str, store: str, atomic: str) -> str:
        flags = self._ops["flags"][index]
        return load if flags & r.LOAD else store if flags & r.STORE else atomic

    def _wave(self, number: int) -> str:
        workgroup, index = divmod(number, self._stride)
        return f"workgroup {self._dispatch.workgroup_name(workgroup)}, wave {index}"

    def _is_local(self, case: _Case) -> bool:
        return case.wave // self._stride == case.other_wave // self._stride

    def _in_source(self, words: tuple[str, str]) -> str:
        return f". In {self._language}: {words[self._language == 'Triton']}" if self._language else ""

    def _wait(self, index: int) -> str:
        counter = self._program.instructions[index].statement.counters[0]
        if self._dispatch.code.arch.has("gfx12_isa"):
            return f"s_wait_{counter} 0"
        return "s_waitcnt_vscnt null, 0" if counter == "vscnt" else f"s_waitcnt {counter}(0)"

    def _race_fix(self, case: _Case) -> str:
        flags = self._ops["flags"][[case.instruction, case.other]]
        if self._is_local(case):
            return f"put a barrier between them, or use an atomic{self._in_source(_BARRIER)}"
        if (self._ops["flags"] & r.SPINS).any():
            return (
                "the kernel's flags do not order these two: raise one after the earlier access, and "
                "wait for it before the later. Where one wave does that for its workgroup, put a barrier "
                f"between the access and the flag{self._in_source(_BARRIER)}"
            )
        if (flags & r.ATOMIC).any():
            return "no barrier orders workgroups: do the plain access in another launch, or behind a flag"
        return (
            "give each workgroup bytes of its own, split the launch, or update them with an atomic"
            + self._in_source(_ATOMIC)
        )

    def _fix(self, problem: int, case: _Case) -> str:
        if problem in _UNRELIED:  # as if another workgroup had read the store
            return self._fix(_UNRELIED[problem], case._replace(wave=case.other_wave + self._stride))
        words, is_local = self._spelling, self._is_local(case)
        bits = words.workgroup_bits if is_local else words.device_bits
        is_scalar = self._ops["flags"][case.instruction] & r.IS_SCALAR
        if problem == r.RACE:
            return self._race_fix(case)
        if problem == r.IN_FLIGHT and case.wave == case.other_wave:
            return f"put {self._wait(case.other)} between them"
        if problem == r.IN_FLIGHT:
            before = "the barrier" if is_local else "it raises the flag, or meets the barrier before that"
            source = self._in_source(_BARRIER if is_local else _RELEASE)
            return f"that wave needs {self._wait(case.other)} before {before}{source}"
        if problem == r.NOT_WRITTEN_BACK:
            first = f"{self._wait(case.other)}, then " * self._model.fences_overtake
            return (
                f"release before the flag is raised: {first}{words.write_back} and a wait for it, "
                f"or {bits} on the store{self._in_source(_RELEASE)}"
            )
        if problem == r.STALE_SCALAR:
            blame = ". The compiler chose the scalar load; volatile prevents that" * bool(self._language)
            return f"put s_dcache_inv between the store's end and the load, or use a vector load{blame}"
        if problem in (r.NOT_INVALIDATED, r.NEAREST_NOT_INVALIDATED):
            invalidate = (
                words.invalidate_nearest if problem == r.NEAREST_NOT_INVALIDATED else words.invalidate
            )
            after = "the barrier" if is_local else "the flag has been read"
            source = self._in_source(_BARRIER if is_local else _ACQUIRE)
            return f"acquire after {after}: {invalidate}, or {bits} on the load{source}"
        if problem == r.INVALIDATION_IN_FLIGHT:
            after = "the load, or the barrier before that" if self._model.fences_overtake else "the barrier"
            return f"the wave that acquires needs s_wait_loadcnt 0 between its global_inv and {after}"
        if problem == r.STALE_POLL:
            invalidate = "s_dcache_inv" if is_scalar else words.invalidate
            return f"put {bits} on the load, or {invalidate} in the loop{self._in_source(_POLL)}"
        if problem == r.NARROW_FLAG:
            return f"put {bits} on the store{self._in_source(_FLAG)}"
        if problem == r.NARROW_ATOMIC:
            return f"put {bits} on the atomic{self._in_source(_WIDE_ATOMIC)}"
        if problem == r.UNWRITTEN_ATOMIC:
            return "clear the array before the launch: torch.zeros in place of torch.empty, or hipMemset"
        return "copy a smaller tile, to have it checked"

    def _site(self, problem: int, case: _Case) -> Site:
        array, offset = self.place(case.address)
        whose = (
            "its own"
            if case.wave == case.other_wave
            else "another wave's"
            if self._is_local(case)
            else "another workgroup's"
        )
        reason = _REASONS[problem].format(
            whose=whose, access=self._does(case.other, "load", "store", "atomic")
        )
        verb = self._does(case.instruction, "reads", "writes", "updates")
        return Site(
            self._program.instructions[case.instruction].line,
            self._program.location(case.instruction),
            f"{self._name(case.instruction)} {verb} byte {offset} of {array}, {reason}",
        )

    def is_to_blame(self, problem: int, case: _Case) -> bool:
        """Some problems are noted at both accesses, though only one has to change."""
        flags, reach = self._ops["flags"][case.instruction], self._ops["reach"][case.instruction]
        if problem == r.STALE_POLL:
            return bool(flags & r.LOAD)
        return problem not in _NARROW or bool(flags & r.WRITES and reach < r.DEVICE)

    def is_flag(self, case: _Case) -> bool:
        return bool((self._ops["flags"][[case.instruction, case.other]] & r.STEERS).any())

    def finding(self, parts: list[_Part]) -> Finding:
        """The first part says what is wrong; each has a fix."""
        by_instruction: dict[int, Site] = {}
        for problem, cases in parts:
            for case in cases:
                by_instruction.setdefault(case.instruction, self._site(problem, case))
        sites, problem, first = tuple(by_instruction.values()), parts[0].problem, parts[0].cases[0]
        lines = [sites[0].message]
        severity: Literal["error", "warning"] = "warning" if problem in _WARNINGS else "error"
        if severity == "error":
            done = self._does(first.other, "read", "written", "updated")
            location = self._program.location(first.other)
            lines.append(
                f"{done} at {location} by {self._name(first.other)} in {self._wave(first.other_wave)}"
            )
        lines.append(f"fix: {self._fix(problem, first)}. First in {self._wave(first.wave)}.")
        lines += [f"and: {self._fix(problem, cases[0])}." for problem, cases in parts[1:]]
        kind = _KINDS.get(problem, "missing-fence")
        return Finding(kind, severity, sites[0].line, sites[0].location, "\n  ".join(lines), sites)


def _handover(messages: _Messages, parts: list[_Part]) -> list[_Part]:
    """The parts that one flag with the wrong ordering or scope explains."""
    fences = [each for each in parts if each.problem in _FENCES]
    pairs = [{(case.instruction, case.other) for case in each.cases} for each in fences]
    fences = [each for each, own in zip(fences, pairs, strict=True) if own & pairs[0]]
    flags = [each for each in parts if each.problem in _NARROW and any(map(messages.is_flag, each.cases))]
    return fences + flags if fences else []


def findings_of(dispatch: Dispatch, tables: Tables, sites: np.ndarray, authors: Authorship) -> list[Finding]:
    first = int(sites["address"].any(axis=1).argmax())
    messages = _Messages(dispatch, tables, authors.language(first))
    causes: dict[tuple[int, str], list[_Case]] = defaultdict(list)
    for problem, instruction in np.argwhere(sites["address"].T).tolist():
        case = _Case(instruction, *sites[instruction, problem].tolist())
        if problem == r.RACE_IN_WORKGROUP:  # after those between workgroups, which no barrier mends
            problem = r.RACE
        if messages.is_to_blame(problem, case):
            causes[problem, messages.place(case.address)[0] if problem in _BY_ARRAY else ""].append(case)
    if (r.NOT_INVALIDATED, "") in causes:  # the wider invalidation mends both
        causes[r.NOT_INVALIDATED, ""] += causes.pop((r.NEAREST_NOT_INVALIDATED, ""), [])
    for unrelied, relied in _UNRELIED.items():
        if (relied, "") in causes:
            causes.pop((unrelied, ""), None)
    parts = [_Part(problem, cases) for (problem, _), cases in causes.items()]
    handover = _handover(messages, parts)
    groups = [handover, *([each] for each in parts if each not in handover)]
    return [messages.finding(each) for each in groups if each]
