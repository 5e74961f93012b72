"""Words races in LDS and waves that are out of step. The cause of a race is the one barrier that mends it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from wavesim.checks import records as r
from wavesim.checks.causes import Cause
from wavesim.checks.messages import Case, Wording, cases_of, grouped, plural


def lds_access(case: Case) -> str:
    return f"{'writes' if case.site['writes'] else 'reads'} LDS byte {case.site['subject']}"


def other_lds_access(words: Wording, case: Case) -> str:
    verb = "written" if case.site["other_writes"] else "read"
    return f"{verb} {words.by(case.other)} in wave {case.site['other_wave']}"


def _what(case: Case) -> str:
    noun = "write" if case.site["other_writes"] else "read"
    return f"{lds_access(case)}, and nothing orders that against another wave's {noun}"


class Races:
    def __init__(self, words: Wording, sites: np.ndarray) -> None:
        self._words, self._cases = words, cases_of(sites, r.LDS_RACE)
        self._is_out_of_step = bool(sites["count"][:, r.BARRIER_MISMATCH].any())
        ops = words.knowledge.tables.ops
        self._is_barrier = (ops["flags"] & r.SIGNALS > 0) & (ops["barrier"] == 0)

    def _program_order(self, starts: Iterable[int]) -> dict[int, int]:
        """The instructions from these to the next barriers, numbered in reverse postorder."""
        successors, finished, seen = self._words.successors, [], set()
        stack = [(each, False) for each in starts]
        while stack:
            index, is_finished = stack.pop()
            if is_finished:
                finished.append(index)
            elif index not in seen and not self._is_barrier[index]:
                seen.add(index)
                stack += [(index, True), *((each, False) for each in reversed(successors[index]))]
        return {index: rank for rank, index in enumerate(reversed(finished))}

    def causes(self) -> Iterator[Cause]:
        words = self._words
        for cases in grouped(self._cases, lambda case: int(case.site["barrier"])):
            barrier = int(cases[0].site["barrier"])
            order = self._program_order(words.successors[barrier] if barrier >= 0 else [words.entry])
            spans, apart, alone, reached = [], [], [], dict[int, dict[int, int]]()
            for case in cases:
                early, late = sorted((case.other, case.instruction), key=lambda each: order.get(each, -1))
                if words.written_at(early) == words.written_at(late):
                    alone.append(case)
                    continue
                if early in order and early not in reached:
                    reached[early] = self._program_order([early])
                if late in reached.get(early, ()):
                    spans.append((early, late, case))
                else:
                    apart.append(case)
            spans.sort(key=lambda span: order[span[1]])
            while spans:
                before = spans[0][1]
                mended = [span for span in spans if order[span[0]] < order[before]]
                spans = [span for span in spans if order[span[0]] >= order[before]]
                after = max((span[0] for span in mended), key=order.__getitem__)
                yield self._between(after, before, [span[2] for span in mended])
            yield from map(self._in_one_line, grouped(alone, lambda case: words.written_at(case.other)))
            if apart:
                yield self._on_two_paths(apart)

    def _cause(self, cases: Sequence[Case], fix: str, first: int, second: int) -> Cause:
        words, head = self._words, cases[0]
        details = [other_lds_access(words, head)]
        if self._is_out_of_step:
            details.append("the waves are out of step: mend the barrier-mismatch first")
        if words.authorship.language(head.instruction).manages_lds:
            details += words.authorship.blame(head.instruction, head.other)
        finding = words.finding("lds-race", "error", cases, _what, details, fix)
        return Cause((words.likeness(first), words.likeness(second)), finding, words.written_at(second))

    def _barrier(self, case: Case) -> str:
        return self._words.authorship.language(case.instruction).barrier

    def _between(self, after: int, before: int, cases: Sequence[Case]) -> Cause:
        words = self._words
        places = words.written_at(after), words.written_at(before)
        if places[0] == places[1]:
            places = words.at(after), words.at(before)
        fix = f"put {self._barrier(cases[0])} after {places[0]} and before {places[1]}"
        return self._cause(cases, fix, after, before)

    def _in_one_line(self, cases: Sequence[Case]) -> Cause:
        head = cases[0]
        if all(case.site["writes"] and case.site["other_writes"] for case in cases):
            fix = "give each wave bytes of its own, let only one of them write, or use an atomic"
        else:
            line, barrier = self._words.written_at(head.other), self._barrier(head)
            pair = head.instruction, head.other
            write, read = pair if head.site["writes"] else pair[::-1]
            if write < read:
                fix = f"split {line} with {barrier} between its write and its read"
            else:
                fix = f"use an atomic, or split {line} with {barrier} between its read and its write"
        return self._cause(cases, fix, head.other, head.instruction)

    def _on_two_paths(self, cases: Sequence[Case]) -> Cause:
        head = cases[0]
        fix = f"put {self._barrier(head)} on the paths of both waves, after one access and before the other"
        first, second = (head.other, head.instruction)[:: 1 if head.site["writes"] else -1]
        return self._cause(cases, fix, first, second)


def barrier_mismatches(words: Wording, sites: np.ndarray) -> Iterator[Cause]:
    for case in cases_of(sites, r.BARRIER_MISMATCH):
        site = case.site
        counts = (
            f"wave {site['wave']} passes {plural(site['subject'], 'barrier')} in all, but wave "
            f"{site['other_wave']} only {site['younger']}; the hardware counts arrivals, wherever they are"
        )
        finding = words.finding(
            "barrier-mismatch",
            "warning",
            [case],
            lambda case: (
                f"is met by wave {case.site['other_wave']} at another barrier, {words.at(case.other)}"
            ),
            [counts],
            "let every wave pass as many barriers; move any that only some waves reach out of its branch",
        )
        yield Cause(words.likeness(case.instruction), finding)
