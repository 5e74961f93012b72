"""The launches of a script or a program, summed up for a terminal, for JSON and for the page."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from wavesim.advice.advice import AdviceList
from wavesim.base.errors import Finding
from wavesim.checks.causes import merge_launches
from wavesim.report.excerpts import possible_paths
from wavesim.report.launch_tables import (
    Group,
    Table,
    conflicts_by_line,
    grouped,
    launch_table,
    readable_names,
    variant_as_json,
    variant_table,
)
from wavesim.report.scope import Scope
from wavesim.report.summary import summarize
from wavesim.report.summary_text import print_advice, print_findings
from wavesim.report.terminal import Terminal, counted
from wavesim.report.tunings import tuning_as_json, tuning_table, tuning_title, why_it_won
from wavesim.runtime.outcome import Outcome
from wavesim.runtime.session_log import Entry, Role, SessionLog
from wavesim.timing.profile import SAMPLE_NOTE

_SHOWN_ROWS, _SHOWN_CONFLICTS, _SHOWN_TUNINGS = 40, 10, 8


class Section(NamedTuple):
    title: str
    table: Table
    remark: str = ""


class SessionReport:
    """`failure` is the verdict of a program that failed. `more_findings` are about its calls."""

    def __init__(
        self,
        subject: str,
        log: SessionLog[Any],
        options: Mapping[str, Any],
        failure: str | None = None,
        more_findings: Sequence[Finding] = (),
        more_notes: Sequence[str] = (),
    ) -> None:
        self.log, self.entries = log, [*log.entries()]
        self.shown = [each for each in self.entries if each.role.is_programs_own]
        """The launches that are the program's own, without warm-ups and trials."""
        self.groups = grouped(self.shown)
        self.names = {each.label: f"{each.result.kernel.name}, {each.role.text}" for each in self.entries}
        self.names |= {entry.label: group.name for group in self.groups for entry in group.entries}
        self._results = [*dict.fromkeys(each.result for each in self.shown)]
        self.scope = Scope.of_session(options, (each.result for each in self.shown))
        self.findings = [*merge_launches(map(_findings_of, self.entries)), *more_findings]
        has_errors = any(finding.severity == "error" for finding in self.findings)
        self.ok = not (failure or has_errors)
        fine = "incomplete" if self.scope.skipped_workgroups else "ran"
        self.verdict = failure or ("errors found" if has_errors else fine)
        launches = f"{len(log.results):,} launch{'' if len(log.results) == 1 else 'es'}"
        measuring = f", and {len(log.trials):,} more to measure time" if log.trials else ""
        self.subject = f"{subject}: {launches}{measuring}"
        self.notes = [*dict.fromkeys([*more_notes, *self._own_notes()])]
        self.advice: dict[str, AdviceList] = {}
        """By launch, for those that have been simulated again."""

    def advice_title(self, label: str) -> str:
        return f"Advice for launch {label}: {self.names[label]}"

    def advice_sections(self) -> Iterator[Section]:
        for label, advice in self.advice.items():
            rows = [(each.kind, each.where, each.evidence, each.change, each.gain) for each in advice]
            if rows:
                yield Section(
                    self.advice_title(label),
                    Table(("kind", "where", "evidence", "change", "gain"), rows),
                    advice.note,
                )

    def _own_notes(self) -> Iterator[str]:
        if operations := self.log.host_operations:
            yield (
                f"torch.compile left {counted(operations, 'operation')} to torch, which runs matrix products "
                "and the like on the host, in no simulated time."
            )
        if operations := self.log.benchmarked_host_operations:
            yield (
                f"do_bench's times leave out {counted(operations, 'operation')} of torch's own, which the "
                "host runs. A function that launches no kernel takes NaN."
            )
        for each in self._results:
            variant = each.kernel.variant
            if variant and variant.generated_source and (each.findings or each.lds_conflict_cycles):
                yield f"torch.compile wrote {each.kernel.name} to {variant.generated_source}"
        of_timing = dict.fromkeys(
            note for each in self._results if each.profile for note in each.profile.notes
        )
        if len(samples := [note for note in of_timing if note.startswith(SAMPLE_NOTE)]) < 2:
            samples = []
        yield from (note for note in of_timing if note not in samples)
        if samples:
            yield f"{SAMPLE_NOTE} some of the compute units of the larger launches; --launch says how many."
        origins = (each.kernel.origin for each in self._results)
        yield from (f"compiled by {each.compiler}" for each in origins if each and each.compiler)

    def launch(self, label: str | None) -> Entry | None:
        """By default the longest. If the program only benchmarks, plain numbers count those launches."""
        if label is None:
            return max(self.shown, key=length_of, default=None)
        if label.isdecimal() and not self.log.results:
            return next(iter(self.shown[int(label) - 1 :]), None)
        return next((each for each in self.entries if each.label == label), None)

    def source_files(self, folders: Sequence[Path]) -> list[Path]:
        """The paths that its kernels' sources may have, which no output may replace."""
        kernels = {each.kernel for each in self._results}
        return [path for each in kernels for path in possible_paths(each.program, folders)]

    def groups_of(self, role: Role) -> list[Group]:
        return [each for each in self.groups if each.entries[0].role is role]

    def launch_sections(self) -> Iterator[Section]:
        """The first column of each names a launch."""
        for title, role in (("Launches", Role.LAUNCH), ("Timed by do_bench", Role.BENCHMARK)):
            if groups := self.groups_of(role):
                yield Section(title, launch_table(groups))

    def kernel_sections(self) -> Iterator[Section]:
        if self.groups:
            yield Section("Kernels", variant_table(self.groups))
        conflicts = conflicts_by_line(each.result for each in self.shown)[:_SHOWN_CONFLICTS]
        if conflicts and not self.scope.without_conflicts:
            names = readable_names(dict.fromkeys(each.kernel.name for each in self._results))
            rows = [(where, names[kernel], *rest) for where, kernel, *rest in conflicts]
            yield Section(
                "LDS bank conflicts", Table(("where", "kernel", "instruction", ">cycles lost"), rows)
            )

    def tuning_sections(self) -> Iterator[Section]:
        for each in self.log.tunings:
            yield Section(tuning_title(each), tuning_table(each), why_it_won(each))

    def as_json(self) -> dict[str, Any]:
        @functools.cache
        def described(result: Outcome) -> dict[str, Any]:
            return summarize(result, ()) | {"variant": variant_as_json(result)}

        def listed(role: Role) -> list[dict[str, Any]]:
            return [
                described(each.result)
                | {"launch": each.label, "stream": each.queue, "start": each.start}
                | (self.advice[each.label].as_json() if each.label in self.advice else {})
                for each in self.shown
                if each.role is role
            ]

        return {
            "launches": listed(Role.LAUNCH),
            "benchmarks": listed(Role.BENCHMARK),
            "advice": [
                each.as_json() | {"launch": label} for label, own in self.advice.items() for each in own
            ],
            "tunings": [*map(tuning_as_json, self.log.tunings)],
            "timing_launches": len(self.log.trials),
            "host_operations": self.log.host_operations,
        }


def length_of(entry: Entry) -> float:
    return entry.result.cycles or entry.result.instructions


def _findings_of(entry: Entry) -> list[Finding]:
    """What ran only in a trial or a warm-up deserves no warning."""
    return [each for each in entry.result.findings if each.severity == "error" or entry.role.is_programs_own]


def print_session(report: SessionReport) -> None:
    out = Terminal()
    out.line("")
    out.verdict(report.verdict, report.subject, report.ok, report.scope)
    for title, (columns, rows), _ in (*report.launch_sections(), *report.kernel_sections()):
        out.heading(title)
        out.table(columns, rows[:_SHOWN_ROWS])
        _print_rest(out, len(rows) - _SHOWN_ROWS, "more row")
    tunings = [*report.tuning_sections()]
    for title, table, remark in tunings[:_SHOWN_TUNINGS]:
        out.heading(title)
        out.table(*table)
        out.line(f"  {remark}")
    _print_rest(out, len(tunings) - _SHOWN_TUNINGS, "more tuning")
    for label, advice in report.advice.items():
        if advice or advice.note:
            out.heading(report.advice_title(label))
            print_advice(out, advice)
    print_findings(out, report.findings)
    out.notes(report.notes)


def _print_rest(out: Terminal, count: int, noun: str) -> None:
    if count > 0:
        out.line(f"  ... and {counted(count, noun)}; --html and --json have them all")
