"""`wavesim report`: shows a saved result, or two side by side, without simulating again."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wavesim.base.errors import InputError
from wavesim.cli._output import Status, findings_as_json, print_json
from wavesim.cli._report_options import add_report_options, check_report_options, write_reports

if TYPE_CHECKING:
    from wavesim.report.model import Report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("result", type=Path, metavar="RESULT", help="a file that --save-result wrote")
    parser.add_argument("other", type=Path, nargs="?", metavar="OTHER", help="one to set beside it in --html")
    add_report_options(parser)


def run(options: argparse.Namespace) -> int:
    from wavesim.report.archive import load_report

    paths = list(filter(None, (options.result, options.other)))
    if options.other and (options.png or options.perfetto or options.pipeline or options.save_result):
        raise InputError("only --html shows two results; give one for any other output")
    if options.sources:
        raise InputError("a saved result holds its source already: give --sources when saving it")
    check_report_options(options, paths)
    reports = [load_report(path) for path in paths]
    if not options.json:
        _print(reports)
    more = write_reports(reports, options)
    ok = all(report.ok for report in reports)
    if options.json:
        print_json({"ok": ok, "results": [_describe(report) for report in reports], **more})
    return Status.FINE if ok else Status.KERNEL_AT_FAULT


def _describe(report: Report) -> dict[str, Any]:
    return {
        "verdict": report.verdict,
        **report.scope.as_json(),
        "kernel": report.kernel,
        "arch": report.gpu,
        "target": report.target,
        "instructions": sum(line.executions for line in report.code),
        "cycles": report.timing.cycles if report.timing else None,
        "bottleneck": report.timing.bottleneck if report.timing else None,
        "findings": findings_as_json(report.findings),
        "notes": report.notes,
    }


def _print(reports: list[Report]) -> None:
    from wavesim.report.terminal import Terminal

    out = Terminal()
    for number, report in enumerate(reports):
        if number:
            out.line("")
        out.verdict(
            report.verdict, f"{report.kernel} on {report.gpu} ({report.target})", report.ok, report.scope
        )
        for comparison in report.comparisons:
            out.line(f"  {comparison}".replace("\n", "\n  "))
        if timing := report.timing:
            out.facts({"Cycles": f"{timing.cycles:,}, {timing.cycles_of}", "Bottleneck": timing.bottleneck})
        out.findings(report.findings)
        out.notes(report.notes)
