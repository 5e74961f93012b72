"""Simulates what was captured or profiled on a GPU, and sets the two side by side."""

from __future__ import annotations

import dataclasses
import os
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from wavesim.arch import Arch
from wavesim.base.errors import Finding, InputError
from wavesim.debug import expectation
from wavesim.gpu.host_copy import HostCopy
from wavesim.gpu.jobs import Device
from wavesim.isa.code_objects import read_code_objects
from wavesim.isa.origin import Origin
from wavesim.isa.targets import find_target
from wavesim.report.scope import Scope
from wavesim.report.summary import counters_of
from wavesim.report.terminal import counted
from wavesim.runtime.kernel import LoadedKernel
from wavesim.runtime.outcome import Outcome
from wavesim.validate.capture import alignment, rocprof
from wavesim.validate.capture.alignment import Alignment
from wavesim.validate.capture.differences import Difference, difference
from wavesim.validate.capture.stamps import read_log
from wavesim.validate.capture.stored import Capture, Stamped
from wavesim.validate.recordings.recording import Recording
from wavesim.validate.recordings.replay import Replayer
from wavesim.validate.recordings.tables import (
    Dispatch,
    is_table,
    read_counters,
    read_statistics,
    trace_folder_of,
)
from wavesim.validate.recordings.traces import read_recording


@dataclass(frozen=True)
class Tolerances:
    """The last three are shares of the GPU's figure, or None for no limit."""

    ulps: int | None = None
    atol: float = 0.0
    time: float | None = None
    counters: float | None = None
    timeline: float | None = None


@dataclass(frozen=True)
class Pair:
    gpu: float
    simulated: float | None

    @property
    def error(self) -> float | None:
        """Relative to the GPU's figure. Anything where the GPU has zero is wholly wrong."""
        if self.simulated is None:
            return None
        return self.simulated / self.gpu - 1 if self.gpu else float(self.simulated != 0)


@dataclass
class Comparison:
    subject: str
    arch: Arch
    scope: Scope
    device: Device | None = None
    buffers: list[Difference] = field(default_factory=list)
    runs: int = 0
    microseconds: Pair | None = None
    counters: dict[str, Pair] = field(default_factory=dict)
    timelines: list[Alignment] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    expectations: Sequence[expectation.Comparison] = ()  # of a launch file, against the simulation
    notes: list[str] = field(default_factory=list)

    def failures(self, tolerances: Tolerances) -> list[str]:
        """A tolerance with nothing to hold it against is an error, not a pass."""
        failed = [f"{each.buffer} differs" for each in self.buffers if each.beyond_tolerance]
        failed += [f"wrong result in the simulation: {each}" for each in self.expectations if each.mismatches]
        if errors_found := sum(each.severity == "error" for each in self.findings):
            failed.append(f"the checks found {counted(errors_found, 'error')} in the simulation")
        if not self.buffers and (tolerances.ulps is not None or tolerances.atol):
            raise InputError("there is a tolerance for results, but no results from a GPU to compare")
        timelines = {f"the {t.kind}": Pair(t.gpu_cycles, t.simulated_cycles) for t in self.timelines}
        for what, limit, pairs in (
            ("time", tolerances.time, {"the time": self.microseconds} if self.microseconds else {}),
            ("counters", tolerances.counters, self.counters),
            ("the timeline", tolerances.timeline, timelines),
        ):
            errors = {name: pair.error for name, pair in pairs.items() if pair.error is not None}
            if limit is None:
                continue
            if not errors:
                raise InputError(f"there is a tolerance for {what}, but no such figure on both sides")
            failed += [f"{name}: off by {error:+.1%}" for name, error in errors.items() if abs(error) > limit]
        return failed


def _of_result(
    result: Outcome, times: Sequence[float], counters: Mapping[str, float], uncompared: bool = False
) -> Comparison:
    profile, ours = result.profile, counters_of(result) if result.complete else {}
    comparison = Comparison(
        result.kernel.name, result.arch, Scope.of(result, uncompared), findings=result.findings
    )
    if counters and not result.complete:
        comparison.notes.append("No counter is simulated, as only the timed workgroups ran.")
    comparison.counters = {name: Pair(value, ours.get(name)) for name, value in counters.items()}
    if times:
        comparison.microseconds = Pair(statistics.median(times), profile.microseconds if profile else None)
    comparison.notes += profile.notes if profile else ()
    return comparison


def _captured_kernel(capture: Capture, arch: Arch) -> LoadedKernel:
    if capture.assembly:
        text = capture.assembly.decode(errors="replace")
        return LoadedKernel.assembled(text, capture.code_name, arch, capture.job.kernel)
    program = read_code_objects(capture.job.code_object, "captured.hsaco", find_target(arch.target), None)
    return LoadedKernel.alone(program, arch, capture.job.kernel, Origin(capture.job.code_object))


def compare_capture(
    capture: Capture, arch: Arch, tolerances: Tolerances, options: Mapping[str, Any]
) -> Comparison:
    """`options` are those of `Kernel.run`."""
    if options.get("sample_only"):
        raise InputError("a capture's results are compared, which running only the sample leaves incomplete")
    host, runs = HostCopy(capture.job), capture.outcome.outputs
    result = host.simulate(_captured_kernel(capture, arch), **options)
    comparison = _of_result(result, capture.outcome.microseconds, capture.counters)
    comparison.device, comparison.runs = capture.device, len(runs)
    for buffer in capture.buffers:
        theirs, ours = (
            [buffer.view(run[buffer.memory]) for run in runs],
            buffer.view(host.output(buffer.memory)),
        )
        comparison.buffers.append(difference(buffer.name, theirs, ours, tolerances.ulps, tolerances.atol))
    if result.profile:
        comparison.notes.append(
            f"The simulated time is {result.cycles:,} cycles at {result.profile.clock_mhz:.0f} MHz, and "
            f"{arch.timing.dispatch.launch_microseconds:g} us for the launch itself."
        )
        if capture.trace:
            try:
                comparison.timelines.append(
                    alignment.align_trace(rocprof.recording_of(capture.trace), result)
                )
            except InputError as error:
                comparison.notes.append(f"The thread trace was not compared: {error}")
        if capture.stamped:
            try:
                comparison.timelines.append(_compare_stamps(capture, capture.stamped, arch, options))
            except _ClockMayWrap as error:
                comparison.notes.append(f"The clock stamps were not compared: {error}")
    if capture.device.compute_units != arch.compute_units:
        comparison.notes.append(
            f"The GPU has {capture.device.compute_units} compute units, and the config {arch.compute_units}."
        )
    comparison.notes += capture.notes
    return comparison


class _ClockMayWrap(InputError):
    pass


def _check_clock(cycles: float, clock_bits: int) -> None:
    if cycles >= 1 << clock_bits:
        raise _ClockMayWrap(
            f"the launch takes up to {cycles:,.0f} cycles, and this GPU's clock starts again after "
            f"{1 << clock_bits:,}, so a step could read too short. Capture a shorter launch."
        )


def _compare_stamps(capture: Capture, stamped: Stamped, arch: Arch, options: Mapping[str, Any]) -> Alignment:
    job, copy = capture.job, stamped.copy
    # The log is that of the first timed launch.
    _check_clock(stamped.microseconds[0] * max(capture.device.clock_mhz, arch.clock_mhz), copy.clock_bits)
    host = HostCopy(dataclasses.replace(job, memories=[*job.memories, copy.log_bytes]))
    text = copy.text_for(host.arrays[-1].ctypes.data)
    kernel = LoadedKernel.assembled(text, "the stamped copy", arch, job.kernel)
    # Only a timed wave has a true clock.
    result = host.simulate(kernel, **{**options, "timing": "all", "checks": False, "sample_only": False})
    _check_clock(result.cycles or 0, copy.clock_bits)
    measured, simulated = (read_log(log, copy) for log in (stamped.log, host.arrays[-1].tobytes()))
    return alignment.align_stamps(measured, simulated, copy.sites)


@dataclass
class Profiled:
    """A user's own output of rocprofv3."""

    dispatches: list[Dispatch] = field(default_factory=list)
    recordings: list[Recording] = field(default_factory=list)

    def add(self, path: Path) -> None:
        if os.path.isdir(path):
            dispatches, traces = rocprof.dispatches_in(path), rocprof.traces_in(path)
            if not (dispatches or traces):
                raise InputError(f"{path} holds neither a *counter_collection.csv nor a thread trace")
            self.dispatches += dispatches
            self.recordings += map(read_recording, traces)
        elif not is_table(path):
            self.recordings.append(read_recording(path))
        elif counted := read_counters(path):
            self.dispatches += counted
        elif read_statistics(path):
            self.recordings.append(read_recording(trace_folder_of(path)))
        else:
            raise InputError(f"{path} is not rocprofv3's table of counters, or of a thread trace")


def compare_profile(
    result: Outcome, expectations: Sequence[expectation.Comparison], profiled: Profiled
) -> Comparison:
    """Of several traces, those of other kernels are left out."""
    counters: dict[str, float] = {}
    times: list[float] = []
    if profiled.dispatches:
        counters, times = rocprof.measured(profiled.dispatches, result.kernel.name, result.grid, result.block)
    comparison, refusals = _of_result(result, times, counters, uncompared=not expectations), []
    comparison.expectations = expectations
    if times:
        comparison.notes.append(
            "The GPU's time is rocprofv3's for the dispatch, taken while it was counting."
        )
    for recording in profiled.recordings:
        try:
            comparison.timelines.append(alignment.align_trace(recording, result))
        except InputError as error:
            refusals.append(str(error))
    if refusals and not comparison.timelines:
        raise InputError(refusals[0])
    comparison.notes += refusals
    return comparison


def compare_replay(profiled: Profiled, arch_choice: str | None, block: int | None) -> Comparison:
    if profiled.dispatches:
        raise InputError("counters can be compared only with their launch: give it before --rocprof")
    if len(profiled.recordings) > 1:
        raise InputError(f"there are {len(profiled.recordings)} thread traces; without a launch, give one")
    [recording] = profiled.recordings
    replay = Replayer(recording, recording.gpu(arch_choice), block).run("recorded")
    scope, timelines = Scope(is_recording=True), [alignment.align_replay(replay)]
    return Comparison(
        recording.name, replay.arch, scope, timelines=timelines, notes=list(replay.profile.notes)
    )
