"""`wavesim check`: runs a launch and prints its findings."""

from __future__ import annotations

import argparse

from wavesim.base.errors import InputError
from wavesim.cli._launch_options import add_launch_options, compare, launch_from, simulate
from wavesim.cli._output import Status, findings_as_json, print_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_launch_options(parser)


def run(options: argparse.Namespace) -> int:
    from wavesim.isa.signatures import plain_name
    from wavesim.report.scope import Scope
    from wavesim.report.terminal import Terminal, counted

    if options.no_checks:
        raise InputError("--no-checks leaves wavesim check nothing to do")
    launch = launch_from(options)
    needs_timing = options.excess_waits or options.sample_only or options.what_if or options.caches
    if not (options.timing or needs_timing):
        options.timing = "off"
    result = simulate(launch, options)
    findings, comparisons = result.findings, compare(launch, result, options)
    errors = sum(finding.severity == "error" for finding in findings)
    wrong = [str(comparison) for comparison in comparisons if comparison.mismatches]
    ok = not errors and not wrong
    scope = Scope.of(result, uncompared=not comparisons)
    if options.json:
        print_json(
            {
                "ok": ok,
                **scope.as_json(),
                "complete": result.complete,
                "kernel": result.kernel.name,
                "findings": findings_as_json(findings),
                "wrong": wrong,
            }
        )
    else:
        out = Terminal()
        out.findings(findings)
        for difference in wrong:
            out.line(difference, "red")
        tally = f"{counted(errors, 'error')}, {counted(len(findings) - errors, 'warning')}"
        tally += (
            "" if result.complete else f", in only the {result.executed_workgroups:,} workgroups that ran"
        )
        out.not_checked(scope)
        line = f"{plain_name(result.kernel.name)}: {'wrong result, ' * bool(wrong)}{scope.qualified(tally)}"
        out.line(scope.supposing(line), scope.style(ok))
    return Status.FINE if ok else Status.KERNEL_AT_FAULT
