"""A dry run of a large launch: how long each workgroup is, and which lines the first ones touch.

It executes only what decides control flow and addresses, and changes no memory.
"""

from __future__ import annotations

import contextlib
import dataclasses
import math
from collections.abc import Hashable

import numpy as np

from wavesim.base.errors import WavesimError
from wavesim.engine import skipped_stores, state
from wavesim.engine.dispatch import Dispatch
from wavesim.engine.machine import Machine, queue_of
from wavesim.engine.skeleton import Skeleton
from wavesim.native.events import EventRings
from wavesim.native.microops import KERNARG_ADDRESS
from wavesim.timing.sampling import Survey
from wavesim.timing.traffic import LineRecorder

_RECORDED_ACCESSES = 1 << 19  # whole rounds of workgroups are recorded until there are this many
_PILOT_WORKGROUPS = 1024
_PROBED_WORKGROUPS = 8  # of the second round, if the first has all those accesses
_MOST_SURVEYED = 1 << 16  # of the workgroups that are not recorded
_RING_EVENTS, _RING_ACCESSES = 1 << 13, 1 << 9
_MOST_RECENT = 8  # of up to 8 MB each

_recent: dict[Hashable, Survey] = {}  # programs repeat their launches; the oldest comes first


class _Misled(WavesimError):
    """Its waves wait for something that a dry run leaves out, or have loaded it."""


class _DryMachine(Machine):
    def __init__(
        self, dispatch: Dispatch, code: Skeleton, lengths: np.ndarray, recorder: LineRecorder | None
    ) -> None:
        dry = dataclasses.replace(
            dispatch,
            code=code,
            lds_bytes=dispatch.lds_bytes * code.uses_lds,
            observers=[recorder] if recorder else [],
            timed_observers=(),
            store_count=None,
            shared={},
        )
        counts = np.zeros(len(code.program.instructions) + 1, state.COUNTS)
        rings = EventRings.allocate(dispatch.waves_per_workgroup, _RING_EVENTS, _RING_ACCESSES, cleared=False)
        super().__init__(dry, 1, counts, rings)
        self.core["lengths"] = lengths.ctypes.data
        if code.may_reread:
            self._skipped_stores = skipped_stores.new_table()
            self.core["skipped_stores"] = self._skipped_stores.ctypes.data

    def run_all(self, workgroups: np.ndarray) -> None:
        queue, idle = queue_of(workgroups), 0
        while (activity := self.run(queue)) is not None and not self.core["has_reread"]:
            idle = 0 if activity else idle + 1
            if idle > 2:
                raise _Misled
        if self.core["has_reread"]:
            raise _Misled


def survey(dispatch: Dispatch, pointer_offsets: tuple[int, ...], resident: int) -> Survey | None:
    """None if stores steer the workgroups, or one faults: only a real run can tell what happens then."""
    is_large = math.prod(dispatch.grid) > _MOST_SURVEYED
    is_supposed = dispatch.rewriter or dispatch.order is not None
    if is_large or is_supposed or _skeleton(dispatch, pointer_offsets, True).reads_data:
        return _dry_run(dispatch, pointer_offsets, resident)
    regions, key = dispatch.space.regions, (pointer_offsets, resident, *_inputs_of(dispatch))
    found = _recent.pop(key, None) or _dry_run(dispatch, pointer_offsets, resident)
    if found and dispatch.space.regions is regions:  # or a pointer has led to other memory
        _recent[key] = found
        for old in list(_recent)[:-_MOST_RECENT]:
            _recent.pop(old, None)
    return found


def _inputs_of(dispatch: Dispatch) -> tuple[Hashable, ...]:
    """All that a dry run depends on, if it loads nothing but the kernel's arguments."""
    buffers, initial = dispatch.space.buffers, dispatch.initial
    arguments = next(each.memory for each in buffers if each.start == KERNARG_ADDRESS)
    arrays = arguments, dispatch.provenances, initial.scalars, initial.vectors
    places = tuple((each.start, each.end, each.canonical, each.reached_by, each.writable) for each in buffers)
    shape = dispatch.grid, dispatch.lds_bytes, dispatch.budget
    return dispatch.code, *shape, places, *(each.tobytes() for each in arrays)


def _dry_run(dispatch: Dispatch, pointer_offsets: tuple[int, ...], resident: int) -> Survey | None:
    code, total = dispatch.code, math.prod(dispatch.grid)
    lengths = np.zeros(total, state.LENGTH)
    recorder = LineRecorder(code.arch, len(code.program.instructions), total, resident)
    skeleton = _skeleton(dispatch, pointer_offsets, True)
    try:
        machine, done = _DryMachine(dispatch, skeleton, lengths, recorder), 0
        while done < total and recorder.accesses < _RECORDED_ACCESSES and done < _MOST_SURVEYED:
            machine.run_all(np.arange(done, done := min(done + resident, total)))
            recorder.end_round(done)
        executions = state.settled(machine.counts)["executions"]
        if resident == done < total and code.arch.timing.memory.last_level.kib:
            probes = _scattered(np.arange(done, min(2 * done, total)))[:_PROBED_WORKGROUPS]
            machine.run_all(probes)
            lengths[probes] = 0
        if done < total:
            _measure_the_rest(dispatch, pointer_offsets, lengths, done)
    except WavesimError:
        return None
    return Survey(
        lengths["instructions"],
        lengths["longest"],
        executions,
        recorder.relative_lines(lengths["instructions"]),
        recorder,
    )


def first_length(dispatch: Dispatch, pointer_offsets: tuple[int, ...]) -> int:
    """The instructions of the first workgroup; 0 if a dry run cannot tell."""
    lengths = np.zeros(1, state.LENGTH)
    with contextlib.suppress(WavesimError):
        _DryMachine(dispatch, _skeleton(dispatch, pointer_offsets, False), lengths, None).run_all(
            np.arange(1)
        )
        return int(lengths["instructions"][0])
    return 0


def _skeleton(dispatch: Dispatch, pointer_offsets: tuple[int, ...], addresses: bool) -> Skeleton:
    code, key = dispatch.code, (pointer_offsets, addresses)
    if key not in code.skeletons:
        code.skeletons[key] = Skeleton(code, code.roles(pointer_offsets, addresses))
    skeleton: Skeleton = code.skeletons[key]
    return skeleton


def _scattered(workgroups: np.ndarray) -> np.ndarray:
    """In an order whose first few are a fair sample."""
    return workgroups[np.argsort(workgroups * 0x9E3779B1 % (1 << 32), kind="stable")]


def _measure_the_rest(
    dispatch: Dispatch, pointer_offsets: tuple[int, ...], lengths: np.ndarray, first: int
) -> None:
    """Of very many, a sample is run. Each of the others is taken to be like the next one in the sample."""
    skeleton = _skeleton(dispatch, pointer_offsets, False)
    machine, rest = _DryMachine(dispatch, skeleton, lengths, None), np.arange(first, len(lengths))
    rest = _scattered(rest) if len(rest) > _PILOT_WORKGROUPS else rest
    pilot = np.union1d(rest[:_PILOT_WORKGROUPS], len(lengths) - 1)
    machine.run_all(pilot)
    is_even = len(np.unique(np.r_[lengths[:first], lengths[pilot[:-1]]])) == 1
    if not (is_even and len(rest) > _MOST_SURVEYED):
        machine.run_all(np.setdiff1d(rest[:_MOST_SURVEYED], pilot))
    known = np.flatnonzero(lengths["instructions"][:-1])
    unknown = np.flatnonzero(lengths["instructions"] == 0)
    lengths[unknown] = lengths[known[np.minimum(known.searchsorted(unknown), len(known) - 1)]]
