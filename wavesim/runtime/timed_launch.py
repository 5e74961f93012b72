"""Decides how a launch is timed, and gathers its Profile."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence

from wavesim.engine.dispatch import Dispatch
from wavesim.runtime.launch import Launch
from wavesim.runtime.survey import first_length, survey
from wavesim.timing import records as r
from wavesim.timing.dispatcher import Schedule
from wavesim.timing.launch import OneUnit, TimedPart, WholeGpu, cached_ops, timeline_lengths
from wavesim.timing.profile import SAMPLE_NOTE, Profile
from wavesim.timing.residency import Placed, Residency, footprints_of
from wavesim.timing.sampling import SAMPLED_UNITS, Survey, sampled_units, schedule_of
from wavesim.timing.suppositions import Supposition
from wavesim.timing.timer import Setup
from wavesim.timing.totals import profile_of
from wavesim.timing.traffic import Traffic

_SMALL_LAUNCH_WAVES, _SMALL_LAUNCH_INSTRUCTIONS = 256, 1 << 21  # up to this many, every unit is timed


class TimedLaunch:
    """`history` has what earlier launches left in the caches, and is told what this one leaves."""

    def __init__(
        self,
        launch: Launch,
        dispatch: Dispatch,
        pointer_offsets: tuple[int, ...],
        allocations: Sequence[Placed],
        history: Residency | None,
    ) -> None:
        kernel, options, arch = launch.kernel, launch.options, launch.kernel.arch
        self._workgroups, self._allocations, self._history = math.prod(launch.grid), allocations, history
        supposed = launch.supposition or Supposition()
        arch = dataclasses.replace(arch, timing=supposed.timing) if supposed.timing else arch
        slots = supposed.slots or launch.occupancy.workgroups_per_unit
        self._setup = setup = Setup(
            arch=arch,
            ops=cached_ops(kernel.program, kernel.arch, kernel.info.wave_size)
            if supposed.ops is None
            else supposed.ops,
            wave_size=kernel.info.wave_size,
            waves_per_workgroup=dispatch.waves_per_workgroup,
            slots=max(1, min(slots, _most_on_a_unit(launch))),
            cu_mode=arch.has("wgp_mode") and not kernel.info.descriptor.get("workgroup_processor_mode", 1),
            lds_bytes=dispatch.code.allocated_lds(launch.lds_bytes),
            ideal_lds=supposed.ideal_lds or "no-conflicts" in options.what_if,
            ideal_memory="ideal-memory" in options.what_if,
        )
        may_sample = (
            options.timing != "all"
            and dispatch.cluster == (1, 1, 1)
            and not _is_small(dispatch, self._workgroups, pointer_offsets)
        )
        wants_survey = may_sample or options.caches == "warm"
        found = survey(dispatch, pointer_offsets, setup.slots * arch.compute_units) if wants_survey else None
        self.survey = found
        schedule = found and schedule_of(setup, found)
        before = history if history and options.caches is None else Residency(arch)
        if options.caches == "warm":
            self._warm_up(before, found, schedule)
        self._buffers = before.buffers(allocations, self._workgroups)
        self._traffic: Traffic | None = None
        self.parts: list[TimedPart]
        if may_sample and found and schedule:
            self._traffic = found.recorder.traffic(schedule, found.instructions, setup.ops, self._buffers)
            units = sampled_units(setup, found, schedule)
            lengths = timeline_lengths(len(units))
            self.parts = [
                OneUnit(setup, unit, self._traffic, length)
                for unit, length in zip(units, lengths, strict=True)
            ]
            self._work_ratio = found.instructions.sum() / sum(
                found.instructions[each.workgroups].sum() for each in units
            )
        else:
            self.parts, self._work_ratio = [WholeGpu(setup, self._workgroups, self._buffers)], 1.0

    def _warm_up(self, residency: Residency, found: Survey | None, schedule: Schedule | None) -> None:
        """Without a dry run, the launch is taken to touch all of its arrays."""
        buffers = residency.buffers(self._allocations, self._workgroups)
        if found and schedule:
            cold = found.recorder.traffic(schedule, found.instructions, self._setup.ops, buffers)
            footprints = footprints_of(buffers, self._allocations, cold.thinning, cold.growth)
        else:
            buffers["first_touched"], buffers["last_touched"] = buffers["start"], buffers["end"] - 1
            buffers["inserted"][:, r.L2] = buffers["end"] - buffers["start"]
            footprints = footprints_of(buffers, self._allocations, 1, 1.0)
        residency.record(self._workgroups, footprints)

    def _balance(self) -> float:
        """The mean work of a unit in use, over that of the one that ends last."""
        last = max(self.parts, key=lambda part: part.cycles)
        return min(1.0, last.units_worth / min(self._workgroups, self._setup.arch.compute_units))

    def profile(self) -> Profile:
        """Once every part is done."""
        setup, traffic, notes = self._setup, self._traffic, []
        cycles, crowding = max(part.cycles for part in self.parts), 1.0
        if traffic:
            kind = "WGPs" if setup.arch.has("rdna_isa") else "CUs"
            used = min(self._workgroups, setup.arch.compute_units)
            notes.append(f"{SAMPLE_NOTE} {len(self.parts)} of the {used} {kind} in use.")
            crowding = traffic.crowding[r.L2]
        if known := setup.arch.known_error:
            notes.append(
                f"Expect an error of {known.median:.0%} in the time: the median on {known.launches}."
            )
        else:
            notes.append(f"On a real {setup.arch.name}, the time's error is unknown.")
        if self._history:
            thinning, growth = (traffic.thinning, traffic.growth) if traffic else (1, 1.0)
            self._history.record(
                self._workgroups, footprints_of(self._buffers, self._allocations, thinning, growth)
            )
        measured = [part.measured for part in self.parts if part.measured]
        return profile_of(
            setup,
            measured,
            round(cycles),
            self._workgroups,
            float(self._work_ratio),
            crowding,
            notes,
            self._balance(),
        )


def _is_small(dispatch: Dispatch, workgroups: int, pointer_offsets: tuple[int, ...]) -> bool:
    if workgroups <= SAMPLED_UNITS:
        return True
    if workgroups * dispatch.waves_per_workgroup > _SMALL_LAUNCH_WAVES:
        return False
    length = first_length(dispatch, pointer_offsets) if dispatch.code.has_loop else 0
    return workgroups * length <= _SMALL_LAUNCH_INSTRUCTIONS


def _most_on_a_unit(launch: Launch) -> int:
    """If all workgroups fit at once, they go to the units in turn."""
    arch = launch.kernel.arch
    dies = min(arch.dies, arch.compute_units)
    return math.ceil(math.ceil(math.prod(launch.grid) / dies) / (arch.compute_units // dies))
