"""`wavesim replay`: runs the timing model along a recording from a real GPU."""

from __future__ import annotations

import argparse
import os
from pathlib import Path

from wavesim.base.errors import InputError
from wavesim.cli._launch_options import block_threads, refuse
from wavesim.cli._output import Status, print_json
from wavesim.cli._report_options import add_report_options, check_report_options, wants_report, write_reports

_OF_A_TRACE = ("block", "memory", "cycles", "unit")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "recording",
        type=Path,
        metavar="RECORDING",
        help="a rocprofv3 thread-trace folder or a hw-trace file; or a statistics or counter CSV, to show it",
    )
    parser.add_argument("--arch", help="the GPU, its target or a config file; a folder does not name it")
    parser.add_argument("--block", help="work-items in a workgroup, as 256 or 16,16")
    parser.add_argument(
        "--memory",
        choices=("recorded", "model"),
        help="take the durations of memory operations from the recording (default), or predict them too",
    )
    add_report_options(parser)


def run(options: argparse.Namespace) -> int:
    from wavesim.validate.recordings.printing import describe_replay, print_replay
    from wavesim.validate.recordings.replay import Replayer
    from wavesim.validate.recordings.tables import is_table, trace_folder_of
    from wavesim.validate.recordings.traces import read_recording

    path = options.recording
    if is_table(path):
        folder = trace_folder_of(path)
        if not (options.arch and os.path.isdir(folder)):
            if wants_report(options):
                raise InputError(f"{path} is a table, which has no timeline: give the thread trace's folder")
            refuse(options, _OF_A_TRACE, f"a thread trace's folder, and {path} is a table")
            return _show_table(path, options.json)
        path = folder
    recording = read_recording(path)
    arch = recording.gpu(options.arch)
    # A thread trace's folder has files that only its viewer reads.
    check_report_options(options, [options.recording, *path.glob("*.json")])
    replay = Replayer(recording, arch, block_threads(options)).run(options.memory or "recorded")
    report = describe_replay(replay)
    if not options.json:
        print_replay(report)
    if wants_report(options):
        from wavesim.validate.recordings.reports import reports_of

        report |= write_reports(reports_of(replay, [*options.sources, Path()]), options)
    if options.json:
        print_json(report)
    return Status.FINE


def _show_table(path: Path, as_json: bool) -> int:
    from wavesim.validate.recordings import printing
    from wavesim.validate.recordings.tables import read_counters, read_statistics

    if statistics := read_statistics(path):
        if as_json:
            print_json(printing.describe_table("instructions", statistics))
        else:
            printing.print_statistics(statistics)
    elif dispatches := read_counters(path):
        if as_json:
            print_json(printing.describe_table("dispatches", dispatches))
        else:
            printing.print_counters(dispatches)
    else:
        raise InputError(
            f"{path} is neither rocprofv3's thread-trace statistics (Vaddr, Instruction, Hitcount, Latency, "
            "Stall, Idle) nor its counters (Dispatch_Id, Kernel_Name, Counter_Name, Counter_Value)"
        )
    return Status.FINE
