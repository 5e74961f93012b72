"""`wavesim banks`: explains the LDS bank conflicts of a launch or a pattern, and finds their fix."""

from __future__ import annotations

import argparse
import dataclasses
import re
from pathlib import Path
from typing import TYPE_CHECKING

from wavesim.base.errors import InputError
from wavesim.base.inputs import check_outputs
from wavesim.cli._as_exec import is_script, run_as_exec
from wavesim.cli._launch_options import (
    LAUNCH_KEYS,
    SIMULATION_KEYS,
    add_launch_options,
    launch_from,
    refuse,
    simulation_options,
    source_files,
)
from wavesim.cli._output import Status, findings_as_json, print_json
from wavesim.cli._progress import progress_display

if TYPE_CHECKING:
    from wavesim.api.banks import BankReport
    from wavesim.debug.expectation import Comparison


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_launch_options(parser, required=False)
    parser.add_argument("words", nargs="*", metavar="ARGS", help="if LAUNCH is a Python script, its own")
    pattern = parser.add_argument_group(
        "pattern", "Accesses to one buffer, in place of a launch. Needs --arch."
    )
    pattern.add_argument(
        "--access",
        nargs=2,
        action="append",
        metavar=("INSTRUCTION", "PATTERN"),
        help="such as ds_read_b64 '128 * (lane %% 16)', or ds_read_b128 '(16,4):(128,16)'; repeatable",
    )
    pattern.add_argument(
        "--loop",
        type=_loop,
        action="append",
        metavar="NAME=COUNT",
        help="repeat the patterns that use NAME, which counts from 0; repeatable",
    )
    pattern.add_argument("--wave", type=int, metavar="LANES", help="the wave size, 32 or 64 on RDNA")
    output = parser.add_argument_group("output")
    output.add_argument(
        "--element-bytes",
        type=int,
        metavar="N",
        help="the unit of patterns and fixes; by default a byte for a pattern, and a guess for a launch",
    )
    output.add_argument("--all", action="store_true", help="list every LDS instruction")
    output.add_argument(
        "--png", type=Path, metavar="FILE", help="draw the worst accesses, and the same when fixed"
    )


def run(options: argparse.Namespace) -> int:
    if (options.launch is None) == (options.access is None):
        raise InputError("give either a launch or --access (see 'wavesim banks --help')")
    if is_script(options, "banks"):
        refuse(options, ("loop", "wave"), "--access, not with a script")
        return run_as_exec(options, "--banks")
    report, comparisons = _of_launch(options) if options.access is None else (_of_pattern(options), [])

    from wavesim.report.bank_text import as_json, print_report, scope_of
    from wavesim.report.terminal import Terminal

    findings = report.result.findings if report.result else []
    problems = [f"wrong result: {each}" for each in comparisons if each.mismatches]
    problems += [str(each) for each in findings if each.severity == "error"]
    scope = scope_of(report)
    if report.result and not comparisons:
        scope = dataclasses.replace(scope, uncompared=True)
    if not options.json:
        out = Terminal()
        print_report(out, report, everything=options.all)
        for problem in problems:
            out.line(f"\n{problem}", "red")
    if options.png:
        from wavesim.report.bank_picture import draw_conflicts

        draw_conflicts(report, options.png)
    if options.json:
        expect = [dataclasses.asdict(each) for each in comparisons]
        print_json(
            {
                "ok": not problems,
                **as_json(report),
                **scope.as_json(),
                "expect": expect,
                "findings": findings_as_json(findings),
            }
        )
    return Status.KERNEL_AT_FAULT if problems else Status.FINE


def _of_launch(options: argparse.Namespace) -> tuple[BankReport, list[Comparison]]:
    refuse(options, ("loop", "wave"), "--access, not with a launch")
    file = launch_from(options)
    if options.png:
        check_outputs([options.png], source_files(file, options))

    from wavesim.api.banks import banks_of

    with progress_display(file.launch.kernel.name) as progress:
        chosen = file.launch.with_options(progress=progress, **simulation_options(options))
        report = banks_of(chosen, options.element_bytes)
    return report, file.compare() if report.result and report.result.complete else []


def _of_pattern(options: argparse.Namespace) -> BankReport:
    refuse(options, (*LAUNCH_KEYS, *SIMULATION_KEYS), "a launch, not with --access")
    if not options.arch:
        raise InputError("--access needs --arch, as banks and lane groups differ between GPUs")

    from wavesim.api.banks import lds_conflicts
    from wavesim.arch import load_arch

    arch = load_arch(options.arch)
    if options.png:
        check_outputs([options.png])
    loops = dict(options.loop or ())
    return lds_conflicts(
        arch, options.access, element_bytes=options.element_bytes, loops=loops, wave_size=options.wave
    )


def _loop(text: str) -> tuple[str, int]:
    if not (match := re.fullmatch(r"\s*([A-Za-z_]\w*)\s*=\s*([0-9]{1,9})\s*", text)):
        raise argparse.ArgumentTypeError(f"expected a name and a count, such as k=4, not '{text}'")
    return match[1], int(match[2])
