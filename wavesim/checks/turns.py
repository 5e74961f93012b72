"""Takes a machine's turns in the order that the engine ran them, and checks those that repeat no other's."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from wavesim.checks import records as r
from wavesim.checks.records import signed
from wavesim.checks.repeats import Reference, cut_reference, follow_turn, keep_turn, rewind, unpack_turn
from wavesim.checks.stream import Residents, check_turn, start_workgroup
from wavesim.native.events import EventRings
from wavesim.native.jit import entry, jit

_MOST_FAILURES = 10  # that double the pause


class Progress(NamedTuple):
    """How far the checks have come in one machine."""

    positions: np.ndarray  # of the next event, by ring
    followed: np.ndarray  # [slot, wave]: the events of the reference that it has repeated
    following: np.ndarray  # by slot: its waves that have yet to end; 0 if it is checked on its own


class Trial(NamedTuple):
    """The checks of the reference. What they find is never reported, as it may mix several workgroups."""

    reference: Reference
    state: Residents  # with one slot
    report: r.Report
    unlimited: np.ndarray  # UNLIMITED for each wave


@jit
def _next_ring(rings: EventRings, positions: np.ndarray) -> int:
    """The one whose unchecked events are the oldest, or -1."""
    ring, turn = -1, 0
    for candidate in range(len(positions)):
        if positions[candidate] < rings.cursors[candidate].written:
            event = rings.events[candidate, positions[candidate] & (rings.events.shape[1] - 1)]
            if ring < 0 or event.turn < turn:
                ring, turn = candidate, event.turn
    return ring


@jit
def _replay(
    state: Residents, tables: r.Tables, report: r.Report, reference: Reference,
    slot: int, first_turn: int, limits: np.ndarray,
) -> None:  # fmt: skip
    """Check the reference from this turn on, up to so many events of each wave."""
    if not first_turn:
        start_workgroup(state, slot)
    state.contexts[0].replaying = True
    rewind(reference, first_turn)
    for number in range(first_turn, reference.status[0].turns):
        wave = signed(reference.turns[number].wave)
        length = min(reference.turns[number].length, limits[wave] - reference.paths[wave].unpacked)
        if length > 0:
            unpack_turn(reference, wave, length)
            ring, accesses = slot * len(limits) + wave, reference.turn_accesses
            check_turn(state, tables, report, ring, reference.events, accesses, signed(0), length)
    state.contexts[0].replaying = False


@jit
def _join(reference: Reference, followed: np.ndarray) -> bool:
    """Whether a new workgroup follows the reference."""
    status = reference.status[0]
    for wave in range(len(followed)):
        followed[wave] = 0
    status.pause -= 1
    if not (status.is_clean or status.followers or status.pause > 0):
        cut_reference(reference, followed)
        status.is_clean = True
    status.followers += status.is_clean
    return bool(status.is_clean)


@jit
def _give_up(status: Any) -> None:
    """Where every workgroup has a finding, trying again each time would check much of it twice."""
    status.is_clean, status.pause = False, 1 << status.failures
    status.failures = min(status.failures + 1, _MOST_FAILURES)


@jit
def _extend(
    reference: Reference, followed: np.ndarray, wave: int, rings: EventRings, ring: int, position: int
) -> int:
    """Add a wave's next events to the reference. Gives the first turn to check, or -1 if it cannot."""
    status = reference.status[0]
    first_turn: int = status.turns
    if followed[wave] < reference.paths[wave].length:
        if status.followers > 1:
            return -1
        cut_reference(reference, followed)
        first_turn = 0
    if keep_turn(reference, wave, rings, ring, position):
        return first_turn
    _give_up(status)
    return -1


@entry
def check_events(
    state: Residents, progress: Progress, trial: Trial, tables: r.Tables, report: r.Report, rings: EventRings
) -> None:
    reference, positions, following = trial.reference, progress.positions, progress.following
    status, size = reference.status[0], len(reference.paths)
    while True:
        ring = _next_ring(rings, positions)
        if ring < 0:
            return
        slot, wave = divmod(ring, size)
        events, followed = rings.events[ring], progress.followed[slot]
        workgroup = events[positions[ring] & (len(events) - 1)].workgroup
        if state.workgroups[slot] != workgroup:
            status.followers -= following[slot] > 0
            state.workgroups[slot], following[slot] = workgroup, size * _join(reference, followed)
            if not following[slot]:
                start_workgroup(state, slot)
        if not following[slot]:
            accesses, first, end = rings.accesses[ring], positions[ring], rings.cursors[ring].written
            positions[ring] = check_turn(state, tables, report, ring, events, accesses, first, end)
            continue
        values = state.values[slot]
        if status.is_clean and follow_turn(
            reference, tables.ops, wave, rings, ring, positions, followed, values
        ):
            last = events[(positions[ring] - 1) & (len(events) - 1)]
            following[slot] -= tables.ops[last.instruction].flags & r.ENDS != 0
            if not following[slot]:
                status.followers, status.failures = status.followers - 1, 0
            continue
        first_turn = (
            _extend(reference, followed, wave, rings, ring, positions[ring]) if status.is_clean else -1
        )
        if first_turn >= 0:
            remarks = trial.state.contexts[0].remarks
            _replay(trial.state, tables, trial.report, reference, signed(0), first_turn, trial.unlimited)
            if trial.state.contexts[0].remarks != remarks:
                _give_up(status)
        else:
            status.followers, following[slot] = status.followers - 1, 0
            _replay(state, tables, report, reference, slot, signed(0), followed)
