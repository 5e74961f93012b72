"""`wavesim capture`: runs a launch on a real GPU, and keeps all that `compare` needs in one file."""

from __future__ import annotations

import argparse
from pathlib import Path

from wavesim.base.inputs import check_outputs
from wavesim.cli._device_options import add_device_options, at_least
from wavesim.cli._launch_options import add_launch_options, launch_from, refuse, source_files
from wavesim.cli._output import Status, print_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Nothing is simulated here: the simulation's options go to 'wavesim compare'."
    add_launch_options(parser, simulated=False)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE", help="the capture")
    gpu = add_device_options(parser)
    gpu.add_argument("--warmups", type=at_least(0), default=3, metavar="N", help="untimed launches (3)")
    gpu.add_argument("--repeats", type=at_least(1), default=20, metavar="N", help="timed launches (20)")
    gpu.add_argument("--runs", type=at_least(1), default=3, metavar="N", help="whose outputs are kept (3)")
    gpu.add_argument("--graph", action="store_true", help="replay a HIP graph, in place of plain launches")
    gpu.add_argument(
        "--stamp",
        action="append",
        metavar="LABEL",
        help="note each wave's clock at this label or line of the assembly, in a copy of the kernel",
    )
    gpu.add_argument("--no-rocprof", action="store_true", help="take no counters and no thread trace")
    gpu.add_argument("--trace-cu", type=at_least(0), metavar="N", help="the CU to trace (1)")


def run(options: argparse.Namespace) -> int:
    from wavesim.gpu.jobs import Plan
    from wavesim.gpu.runner import find_device
    from wavesim.validate.capture.capture import Extras, capture_launch
    from wavesim.validate.capture.printing import describe_capture, print_capture
    from wavesim.validate.capture.stored import write_capture

    if options.no_rocprof:
        refuse(options, ["trace_cu"], "a thread trace, which --no-rocprof leaves out")
    file = launch_from(options)
    check_outputs([options.output], source_files(file, options))
    device = find_device(options.device, file.launch.kernel.arch.target)
    plan = Plan(
        warmups=options.warmups,
        repeats=max(options.repeats, options.runs),
        kept=options.runs,
        graph=options.graph,
        timeout=options.timeout,
    )
    capture = capture_launch(
        file.launch,
        file.buffers,
        file.expectations,
        device,
        plan,
        Extras(options.stamp, not options.no_rocprof, 1 if options.trace_cu is None else options.trace_cu),
    )
    write_capture(capture, options.output)
    comparisons = file.compare()
    report = describe_capture(capture, options.output, comparisons)
    if options.json:
        print_json(report)
    else:
        print_capture(report, capture.device, comparisons)
    return Status.FINE if report["ok"] else Status.KERNEL_AT_FAULT
