"""A GPU against the simulation, as a JSON document and on a terminal."""

from __future__ import annotations

import dataclasses
from typing import Any

from wavesim.report.terminal import Terminal, counted
from wavesim.validate.capture.alignment import Alignment
from wavesim.validate.capture.comparison import Comparison, Pair
from wavesim.validate.capture.differences import Difference, Element
from wavesim.validate.capture.printing import device_notes

_SHOWN_STEPS = 24


def _notes(comparison: Comparison) -> list[str]:
    return [*(device_notes(comparison.device) if comparison.device else ()), *comparison.notes]


def _pair(pair: Pair) -> dict[str, float | None]:
    return {**dataclasses.asdict(pair), "error": pair.error}


def describe_comparison(comparison: Comparison, failures: list[str]) -> dict[str, Any]:
    return {
        "ok": not failures,
        "failures": failures,
        **comparison.scope.as_json(),
        "subject": comparison.subject,
        "arch": comparison.arch.name,
        "device": comparison.device and dataclasses.asdict(comparison.device),
        "runs": comparison.runs,
        "buffers": [dataclasses.asdict(each) for each in comparison.buffers],
        "expect": [dataclasses.asdict(each) for each in comparison.expectations],
        "microseconds": comparison.microseconds and _pair(comparison.microseconds),
        "counters": {name: _pair(pair) for name, pair in comparison.counters.items()},
        "timelines": [
            {
                **dataclasses.asdict(timeline),
                "error": Pair(timeline.gpu_cycles, timeline.simulated_cycles).error,
                "first_divergence": timeline.first and dataclasses.asdict(timeline.first),
                "largest_divergences": [dataclasses.asdict(step) for step in timeline.largest],
            }
            for timeline in comparison.timelines
        ],
        "findings": [dataclasses.asdict(finding) for finding in comparison.findings],
        "notes": _notes(comparison),
    }


def print_comparison(comparison: Comparison, failures: list[str]) -> None:
    terminal, gpu = Terminal(), comparison.device or "a GPU"
    subject = f"{comparison.subject} on {gpu}, against a simulated {comparison.arch.name}"
    terminal.verdict("fail" if failures else "pass", subject, not failures, comparison.scope)
    for failure in failures:
        terminal.line(f"  {failure}")
    for matching in filter(None, comparison.expectations):
        terminal.line(f"  in the simulation, {matching}")
    if comparison.buffers:
        terminal.heading(f"Results, against {counted(comparison.runs, 'run')}")
        for line in (line for each in comparison.buffers for line in _buffer_lines(each)):
            terminal.line(f"  {line}")
    figures = (
        {"microseconds": comparison.microseconds} if comparison.microseconds else {}
    ) | comparison.counters
    if figures:
        terminal.heading("Time and counters")
        terminal.table(
            ("", ">GPU", ">simulated", ">error"), [(name, *_cells(p)) for name, p in figures.items()]
        )
    for timeline in comparison.timelines:
        _print_timeline(terminal, timeline)
    for title, items in (("Findings of the simulation", comparison.findings), ("Notes", _notes(comparison))):
        if items:
            terminal.heading(title)
        for item in items:
            terminal.line(f"  {item}")


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:,.1f}".removesuffix(".0")


def _cells(pair: Pair) -> tuple[str, str, str]:
    return _figure(pair.gpu), _figure(pair.simulated), "-" if pair.error is None else f"{pair.error:+.1%}"


def _element(name: str, element: Element) -> str:
    apart = "" if element.ulps is None else f", {counted(element.ulps, 'ULP')} apart"
    return f"{name}{element.index} is {element.gpu} on the GPU and {element.simulated} simulated{apart}"


def _buffer_lines(found: Difference) -> list[str]:
    name, details = found.buffer, []
    summary = f"{name} is bit-equal in all {found.elements:,} elements"
    if found.different:
        summary = (
            f"{name} differs in {found.different:,} of {found.elements:,} elements, "
            f"{found.beyond_tolerance:,} of them beyond the tolerance"
        )
        details.append(f"all within {name}[{', '.join(f'{low}:{high + 1}' for low, high in found.bounds)}]")
        if found.worst:
            details.append(
                f"{found.mean_ulps:,.2f} ULPs on average; the worst: {_element(name, found.worst)}"
            )
        details.append(f"the largest absolute difference is {found.max_absolute:g}")
        if found.nan_mismatches:
            details.append(f"NaN on one side only: {found.nan_mismatches:,}")
        details += [_element(name, element) for element in found.first]
    if found.varying:
        details.append(
            f"VARIES from run to run on the GPU in {counted(found.varying, 'element')}, each set against its "
            "nearest run: look for a race, or for atomics on floats"
        )
    return [summary, *(f"  {line}" for line in details)]


def _print_timeline(terminal: Terminal, timeline: Alignment) -> None:
    terminal.heading(f"Timeline, from the {timeline.kind} of {counted(timeline.gpu_waves, 'wave')}")
    gpu, simulated, error = _cells(Pair(timeline.gpu_cycles, timeline.simulated_cycles))
    terminal.line(f"  A wave takes {gpu} cycles on the GPU and {simulated} simulated ({error}).")
    if first := timeline.first:
        gpu, simulated, _ = _cells(Pair(first.gpu_cycles, first.simulated_cycles))
        terminal.line(f"  First divergence: {first.where}: {gpu} cycles on the GPU, {simulated} simulated")
    else:
        terminal.line("  No step diverges.")
    is_short = len(timeline.steps) <= _SHOWN_STEPS
    rows = [
        (
            s.where,
            _figure(s.per_wave),
            _figure(s.gpu_cycles),
            _figure(s.simulated_cycles),
            f"{s.excess:+,.0f}",
        )
        for s in (timeline.steps if is_short else timeline.largest)
    ]
    if rows:
        title = "step" if is_short else "largest divergences"
        terminal.table((title, ">per wave", ">GPU", ">simulated", ">GPU's excess in a wave"), rows)
    for note in timeline.notes:
        terminal.line(f"  {note}")
