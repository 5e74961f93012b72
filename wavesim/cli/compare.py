"""`wavesim compare`: sets a capture, or rocprofv3's output, against the simulation."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from wavesim.base.errors import InputError
from wavesim.cli._device_options import amount, at_least
from wavesim.cli._launch_options import (
    LAUNCH_KEYS,
    SIMULATION_KEYS,
    add_launch_options,
    block_threads,
    compare,
    launch_from,
    refuse,
    simulate,
    simulation_options,
)
from wavesim.cli._output import Status, print_json
from wavesim.cli._progress import progress_display

if TYPE_CHECKING:
    from wavesim.validate.capture.comparison import Comparison, Tolerances


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "LAUNCH is a file from 'wavesim capture', or a launch that goes with --rocprof."
    add_launch_options(parser, required=False)
    parser.add_argument(
        "--rocprof",
        type=Path,
        action="append",
        metavar="PATH",
        help="rocprofv3's output for the launch: a counter CSV, a thread trace, or a folder of them",
    )
    limits = parser.add_argument_group("tolerances", "Beyond one, the exit status is 1.")
    limits.add_argument("--ulps", type=at_least(0), metavar="N", help="of floats; by default bits must agree")
    limits.add_argument("--atol", type=amount, default=0.0, metavar="X", help="of floats, besides --ulps")
    for name in ("time", "counter", "timeline"):
        limits.add_argument(f"--{name}-tolerance", type=_share, metavar="PERCENT", help="by default no limit")


def _share(text: str) -> float:
    return amount(text.strip().removesuffix("%")) / 100


def run(options: argparse.Namespace) -> int:
    from wavesim.base.archive import is_archive
    from wavesim.validate.capture.comparison import Tolerances
    from wavesim.validate.capture.comparison_printing import describe_comparison, print_comparison

    tolerances = Tolerances(
        options.ulps,
        options.atol,
        options.time_tolerance,
        options.counter_tolerance,
        options.timeline_tolerance,
    )
    if options.launch and is_archive(Path(options.launch)):
        comparison = _with_capture(options, tolerances)
    elif options.rocprof:
        comparison = _with_profile(options)
    else:
        exists = options.launch and Path(options.launch).exists()
        problem = (
            f"{options.launch} {'is not a capture' if exists else 'does not exist'}: "
            if options.launch
            else ""
        )
        raise InputError(f"{problem}give a file from 'wavesim capture', or a launch and --rocprof")
    failures = comparison.failures(tolerances)
    if options.json:
        print_json(describe_comparison(comparison, failures))
    else:
        print_comparison(comparison, failures)
    return Status.KERNEL_AT_FAULT if failures else Status.FINE


def _with_capture(options: argparse.Namespace, tolerances: Tolerances) -> Comparison:
    from wavesim.gpu.runner import config_for
    from wavesim.validate.capture.comparison import compare_capture
    from wavesim.validate.capture.stored import read_capture

    refuse(options, (*LAUNCH_KEYS, "rocprof"), "a launch; a capture holds its own launch and profile")
    capture = read_capture(Path(options.launch))
    arch = config_for(capture.device, options.arch)
    with progress_display(capture.job.kernel) as progress:
        return compare_capture(
            capture, arch, tolerances, simulation_options(options) | {"progress": progress}
        )


def _with_profile(options: argparse.Namespace) -> Comparison:
    from wavesim.validate.capture.comparison import Profiled, compare_profile, compare_replay

    profiled = Profiled()
    for path in options.rocprof:
        profiled.add(path)
    if options.launch:
        file = launch_from(options)
        result = simulate(file, options)
        return compare_profile(result, compare(file, result, options), profiled)
    unused = [name for name in (*LAUNCH_KEYS, *SIMULATION_KEYS) if name != "block"]
    refuse(options, unused, "a launch, not with a thread trace alone")
    return compare_replay(profiled, options.arch, block_threads(options))
