"""Words missing and excess waits. A cause is one wait that is too loose, or one place without any."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from wavesim.base.errors import Finding
from wavesim.checks import records as r
from wavesim.checks.authorship import HIP
from wavesim.checks.causes import Cause
from wavesim.checks.messages import Case, Wording, cases_of, grouped, plural
from wavesim.checks.race_causes import lds_access, other_lds_access
from wavesim.checks.tables import TRANSLATIONS, Knowledge, Stream
from wavesim.isa.program import Program

_COMMIT = re.compile(r";\s*asyncmark\b")
_WAIT_CALL = re.compile(r"(\w*wait\w*)\(")


def _is_in_lds(case: Case) -> bool:
    return bool(case.site["kind"] == r.LDS_IN_FLIGHT)


def _crosses_barrier(case: Case) -> bool:
    return _is_in_lds(case) and bool(case.site["other_wave"] != case.site["wave"])


class MissingWaits:
    def __init__(self, words: Wording) -> None:
        self._words, self._streams = words, words.knowledge.streams

    def causes(self, sites: np.ndarray) -> Iterator[Cause]:
        cases = cases_of(sites, r.MISSING_WAIT) + cases_of(sites, r.LDS_IN_FLIGHT)
        cases.sort(key=lambda case: case.site[["workgroup", "wave", "event"]].item())
        for group in grouped(cases, self._place):
            if group[0].site["wait"] >= 0 or _crosses_barrier(group[0]):
                yield self._cause(group, [int(case.site["younger"]) for case in group])
                continue
            # One new wait before the first use covers all that had been issued by then.
            while group:
                issued = int(group[0].site["issued"])
                covered = [case for case in group if case.site["number"] <= issued]
                group = [case for case in group if case.site["number"] > issued]
                yield self._cause(covered, [issued - int(case.site["number"]) for case in covered])

    def _stream(self, case: Case) -> Stream:
        return self._streams[int(case.site["stream"])]

    def _place(self, case: Case) -> tuple[object, ...]:
        site, counter = case.site, self._stream(case).counter
        if site["wait"] >= 0:
            return counter, int(site["wait"])
        if _crosses_barrier(case):
            return counter, int(site["barrier"])
        return site[["stream", "workgroup", "wave"]].item()

    def _what(self, case: Case) -> str:
        site = case.site
        if _is_in_lds(case):
            noun = "write" if site["other_writes"] else "read"
            return f"{lds_access(case)} before an earlier {noun} of it has finished"
        registers = self._words.operand_holding(case.instruction, int(site["subject"]))
        if self._stream(case).counter == TRANSLATIONS:
            return f"overwrites {registers} while a memory instruction may still need it"
        return f"{'overwrites' if site['writes'] else 'reads'} {registers} before its load has landed"

    def _earlier(self, case: Case) -> str:
        words, wait = self._words, int(case.site["wait"])
        if _is_in_lds(case):
            access = other_lds_access(words, case)
        else:
            access = (
                f"{'used' if self._stream(case).counter == TRANSLATIONS else 'loaded'} {words.by(case.other)}"
            )
        if wait >= 0:
            text = words.program.instructions[wait].statement.text
            return f"{access}; {text} at {words.at(wait)} leaves it in flight"
        if not _crosses_barrier(case):
            return f"{access}; no wait since then covers it"
        barrier = f" at {words.at(int(case.site['barrier']))}" if case.site["barrier"] >= 0 else ""
        return f"{access}; that wave reaches the barrier{barrier} with it still in flight"

    def _count(self, case: Case, younger: int) -> int:
        capacity = self._words.knowledge.tables.streams["capacity"][case.site["stream"]]
        return min(younger, int(capacity) - 1) if self._stream(case).ordered else 0

    def _cause(self, cases: Sequence[Case], youngers: Sequence[int]) -> Cause:
        words, head = self._words, cases[0]
        strictest, younger = min(zip(cases, youngers, strict=True), key=lambda each: self._count(*each))
        stream, wait, count = self._stream(strictest), int(head.site["wait"]), self._count(strictest, younger)
        fix = f"wait for {stream.counter}({count})" + " before the barrier" * _crosses_barrier(head)
        if not stream.ordered and younger > 0:
            fix += f", as {stream.kind or 'its'} operations finish in any order"
        details, language = [self._earlier(head)], words.authorship.language(head.instruction)
        is_copy = _is_in_lds(strictest) and words.knowledge.operands[strictest.other].facts.copies_with_lds
        if not _is_in_lds(head) or language.manages_lds:
            details += words.authorship.blame(head.instruction, head.other, *[wait] * (wait >= 0))
        elif is_copy and wait >= 0:
            fix = self._group_wait(wait, strictest.other, younger, fix)
        elif not is_copy and language == HIP and _crosses_barrier(head):
            barrier = int(head.site["barrier"])
            if barrier >= 0 and "__syncthreads" in words.authorship.source_text(barrier):
                details += words.authorship.blame(head.instruction, head.other)
            else:
                fix += ", as __syncthreads() does and a bare s_barrier does not"
        place = wait if wait >= 0 else int(head.site["barrier"]) if _crosses_barrier(head) else -1
        place = head.instruction if place < 0 else place
        if _is_in_lds(head) and place != head.instruction:
            key: object = words.source(place) or words.program.instructions[place].statement.text
        else:
            key = words.likeness(head.instruction), words.likeness(head.other)
        finding = words.finding("missing-wait", "error", cases, self._what, details, fix)
        return Cause((stream.counter, key), finding, words.written_at(place))

    def _group_wait(self, wait: int, copy: int, younger: int, fix: str) -> str:
        """The same fix for a wait that the source gives in groups of copies."""
        words = self._words
        call = _WAIT_CALL.search(words.authorship.source_text(wait))
        name, commits = call[1] if call else "wait_group", self._commits(copy, wait, younger)
        if commits and words.source(wait):
            return f"make it {name}({commits - 1}) at {words.source(wait)}, which is to {fix}"
        return f"lower the count of {name} at {words.source(wait)}, so as to {fix}" if call else fix

    def _commits(self, copy: int, wait: int, younger: int) -> int:
        """The fewest groups that end on a path from a copy to a wait with that many operations on it."""
        words, streams = self._words, self._words.knowledge.tables.ops["stream"]
        fewest: dict[tuple[int, int], int] = {}
        frontier = [(each, 0, 0) for each in words.successors[copy]]
        while frontier:
            index, passed, commits = frontier.pop()
            commits += len(_COMMIT.findall(words.authorship.comments_before(index)))
            if passed <= younger and commits < fewest.get((index, passed), commits + 1):
                fewest[index, passed] = commits
                passed += int(streams[index] == streams[copy])
                frontier += [(each, passed, commits) for each in words.successors[index]]
        return fewest.get((wait, younger), 0)


def excess_waits(
    words: Wording, loosest: np.ndarray, executions: np.ndarray, stalls: np.ndarray | None
) -> Iterator[Finding]:
    """`stalls` are the mean cycles for which each instruction stalled; None without timing."""
    for index, counts in looser_waits(words.program, words.knowledge, loosest, executions).items():
        if stalls is None or stalls[index]:
            cost = "" if stalls is None else f"; a wave stalls here for {stalls[index]:.0f} cycles on average"
            message = (
                f"{words.name(index)} is stricter than this launch needs{cost}\n"
                f"  fix: {counts_text(counts)} would do. {plural(executions[index], 'time')} in all."
            )
            yield Finding(
                "excess-wait", "warning", words.program.instructions[index].line, words.at(index), message
            )


def counts_text(counts: Mapping[str, int | None]) -> str:
    return " and ".join(
        f"no wait on {name}" if count is None else f"{name}({count})" for name, count in counts.items()
    )


def looser_waits(
    program: Program, knowledge: Knowledge, loosest: np.ndarray, executions: np.ndarray
) -> dict[int, dict[str, int | None]]:
    """For each wait that is stricter than needed, the counts that would do; None if no wait would."""
    streams, ops, found = knowledge.streams, knowledge.tables.ops, dict[int, dict[str, int | None]]()
    for index in np.flatnonzero(executions).tolist():
        for counter, count in program.instructions[index].statement.waits.items():
            numbers = [number for number, stream in enumerate(streams) if stream.counter == counter]
            allowed = [
                loosest[index, n] if streams[n].ordered or loosest[index, n] == r.UNLIMITED else 0
                for n in numbers
            ]
            if (
                counter != TRANSLATIONS
                and (ops[index]["limits"][numbers] >= 0).any()
                and min(allowed) > count
            ):
                found.setdefault(index, {})[counter] = (
                    int(min(allowed)) if min(allowed) < r.UNLIMITED else None
                )
    return found
