"""Spares the checks a workgroup that does exactly what a clean one did, as most do.

The events of one workgroup are kept as a reference, and the others are only compared with it. Whichever is
furthest on adds to it, and what it adds is checked once for all. A workgroup that parts from the reference
replaces the rest of it, unless others still follow. Then, or if anything is found in the reference, the
workgroup is checked on its own, beginning with the part that it had repeated.

A loop makes the same events on every trip, so each distinct one is stored once, and a wave's path lists them.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from wavesim.checks.races import remember_values
from wavesim.checks.records import signed
from wavesim.checks.steps import Steps, append_step, cut_steps, has_room, step_at
from wavesim.checks.unwritten_memory import finds_unwritten
from wavesim.native.events import (
    ACCESS,
    EVENT,
    LDS,
    MAX_ACCESSES,
    MAX_LANES,
    SCRATCH,
    STEERING,
    WRITE,
    EventRings,
    sparse_array,
)
from wavesim.native.jit import jit
from wavesim.native.pointers import MIXER, first_lane

# Of a workgroup; one that has more is always checked.
_MOST_DISTINCT, _MOST_ACCESSES, _MOST_TURNS = 1 << 19, 1 << 15, 1 << 22
_LONGEST_TURN, _TURN_ACCESSES = 256, 2 * MAX_ACCESSES  # a turn that has more is kept in pieces
_MOST_VARIANTS = 8  # of an instruction's events, that are searched for a twin
_LANE_WEIGHTS = np.array([pow(MIXER, lane + 1, 1 << 62) for lane in range(MAX_LANES)], np.int64)

STATUS = np.dtype(
    [
        ("is_clean", np.int64),  # nothing has been found in it, and it has not run out of room
        ("followers", np.int64),  # resident workgroups that have so far repeated it
        ("failures", np.int64),  # times that it stopped being clean, since it was last followed to its end
        ("pause", np.int64),  # workgroups that are to start before it is tried again
        ("turns", np.int64),
    ]
)
PATH = np.dtype(
    [
        ("length", np.int64),
        ("distinct", np.int64),  # events so far
        ("accesses", np.int64),  # of those
        ("unpacked", np.int64),  # the events before the next one to unpack
    ]
)
DISTINCT = np.dtype(
    [
        ("signature", np.int64),
        ("exec", np.uint64),
        ("instruction", np.int32),
        ("older", np.int32),  # the one before it of this instruction, or -1
        ("first_access", np.uint16),
        ("accesses", np.uint8),
        ("uses_lds", np.uint8),
    ]
)
KEPT_ACCESS = np.dtype(
    [
        *((name, ACCESS[name]) for name in ("space", "kind", "bytes", "lanes", "unwritten")),
        ("base", np.int64),
        ("offsets", np.int32, MAX_LANES),  # of each lane's address from that
    ],
    align=True,
)
TURN = np.dtype([("wave", np.int16), ("length", np.int16)])


class Reference(NamedTuple):
    """The events of one workgroup, which all the machines of a thread share."""

    status: np.ndarray  # one STATUS
    paths: np.ndarray  # PATH[wave]
    steps: Steps  # for each event, its place in `distinct`
    distinct: np.ndarray  # DISTINCT[wave, place], in the order of their first use
    accesses: np.ndarray  # KEPT_ACCESS[wave, place], of those
    latest: np.ndarray  # int32[wave, instruction]: its newest in `distinct`, unless that has been dropped
    turns: np.ndarray  # TURN, in the order that they were checked
    events: np.ndarray  # EVENT: room for one turn
    turn_accesses: np.ndarray  # ACCESS: and for its accesses

    @classmethod
    def allocate(cls, waves: int, instructions: int, has_room: bool) -> Reference:
        """No workgroup joins one without room."""
        share, status = 1 << (waves - 1).bit_length(), np.zeros(1, STATUS)
        status["pause"] = 0 if has_room else 1 << 62
        return cls(
            status,
            np.zeros(waves, PATH),
            Steps.allocate(waves, has_room),
            sparse_array((waves, min(_MOST_DISTINCT // share, 1 << 16) * has_room), DISTINCT),
            sparse_array((waves, _MOST_ACCESSES // share * has_room), KEPT_ACCESS),
            np.zeros((waves, instructions), np.int32),
            sparse_array((_MOST_TURNS * has_room,), TURN),
            np.zeros(_LONGEST_TURN, EVENT),
            np.empty(_TURN_ACCESSES, ACCESS),
        )


@jit
def _has_addresses(access: Any) -> bool:
    """Whether it has any that these checks look at."""
    return bool((access.space == LDS) | (access.space == SCRATCH) | (access.space == STEERING))


@jit
def _signature(event: Any, accesses: np.ndarray) -> int:
    """A hash of all that the checks look at, but for stored values."""
    total = (signed(event.exec) * MIXER + event.instruction) * MIXER
    for number in range(event.first_access, event.first_access + event.accesses):
        access = accesses[np.uint64(number & (len(accesses) - 1))]
        lanes = signed(access.lanes)
        total = ((total ^ total >> 29) + lanes) * MIXER + (access.bytes << 3 | access.space)
        if access.space != LDS and finds_unwritten(access):
            for dword in range(4):
                total += (
                    signed(access.unwritten[dword] ^ access.unwritten[dword] >> np.uint64(29))
                    * _LANE_WEIGHTS[dword]
                )
        if access.space == LDS and access.address_hash:
            total += access.address_hash
        elif _has_addresses(access):
            lanes |= -(access.space == STEERING)
            for lane in range(MAX_LANES):
                total += (signed(access.address[lane]) & -(lanes >> lane & 1)) * _LANE_WEIGHTS[lane]
    return total


@jit
def _foregone(events: np.ndarray, position: int, most: int) -> int:
    """How many events from this one on are of its turn and have no accesses; at least 1."""
    first = events[position & (len(events) - 1)]
    while most > 1:
        last = events[(position + most - 1) & (len(events) - 1)]
        if last.turn == first.turn and last.first_access + last.accesses == first.first_access:
            return most
        most >>= 1
    return 1


@jit
def follow_turn(
    reference: Reference, ops: np.ndarray, wave: int, rings: EventRings, ring: int, positions: np.ndarray,
    followed: np.ndarray, values: np.ndarray,
) -> bool:  # fmt: skip
    """Pass over a wave's events for as long as they repeat the reference's. True if its whole turn did."""
    events, accesses, length = rings.events[ring], rings.accesses[ring], reference.paths[wave].length
    steps, distinct = reference.steps, reference.distinct[wave]
    position, end, step = positions[ring], rings.cursors[ring].written, followed[wave]
    turn, alike = events[position & (len(events) - 1)].turn, True
    while position < end:
        event = events[np.uint64(position & (len(events) - 1))]
        if event.turn != turn:
            break
        signature = _signature(event, accesses)
        alike = step < length and distinct[step_at(steps, wave, step)].signature == signature
        if not alike:
            break
        for number in range(event.first_access, event.first_access + event.accesses):
            access = accesses[np.uint64(number & (len(accesses) - 1))]
            if access.space == LDS and access.kind == WRITE:
                remember_values(access, values)
        count = _foregone(
            events, position, min(ops[event.instruction].foregone, end - position, length - step)
        )
        position, step = position + count, step + count
    positions[ring], followed[wave] = position, step
    return alike


@jit
def _add_turn(reference: Reference, wave: int, length: int) -> None:
    status, path = reference.status[0], reference.paths[wave]
    turn = reference.turns[status.turns]
    turn.wave, turn.length = wave, length
    path.length += length
    status.turns += 1


@jit
def cut_reference(reference: Reference, followed: np.ndarray) -> None:
    """Keep only so many events of each wave."""
    status = reference.status[0]
    for wave in range(len(followed)):
        path = reference.paths[wave]
        path.length = path.distinct = path.accesses = 0
        for step in range(followed[wave]):
            path.distinct = max(path.distinct, step_at(reference.steps, wave, step) + 1)
        cut_steps(reference.steps, wave, followed[wave])
        if path.distinct:
            newest = reference.distinct[wave, path.distinct - 1]
            path.accesses = signed(newest.first_access) + signed(newest.accesses)
    turns, status.turns = status.turns, 0
    for number in range(turns):
        turn = reference.turns[number]
        left = followed[turn.wave] - reference.paths[turn.wave].length
        if left > 0:
            _add_turn(reference, signed(turn.wave), min(turn.length, left))


@jit
def _copy_header(twin: Any, access: Any) -> None:
    twin.space, twin.kind, twin.bytes, twin.lanes = access.space, access.kind, access.bytes, access.lanes
    for dword in range(4):
        twin.unwritten[dword] = access.unwritten[dword]


@jit
def rewind(reference: Reference, first_turn: int) -> None:
    """Make this turn the next to unpack."""
    for wave in range(len(reference.paths)):
        reference.paths[wave].unpacked = reference.paths[wave].length
    for number in range(first_turn, reference.status[0].turns):
        reference.paths[reference.turns[number].wave].unpacked -= reference.turns[number].length


@jit
def unpack_turn(reference: Reference, wave: int, length: int) -> None:
    """A wave's next events, into `reference.events` and `reference.turn_accesses`."""
    path, count = reference.paths[wave], 0
    for offset in range(length):
        kept = reference.distinct[wave, step_at(reference.steps, wave, path.unpacked + offset)]
        event = reference.events[offset]
        event.instruction, event.exec, event.lds_cycles = kept.instruction, kept.exec, kept.uses_lds
        event.first_access, event.accesses = count, kept.accesses
        for number in range(signed(kept.first_access), signed(kept.first_access) + signed(kept.accesses)):
            packed, access = reference.accesses[wave, number], reference.turn_accesses[count]
            _copy_header(access, packed)
            for lane in range(MAX_LANES * _has_addresses(packed)):
                access.address[lane] = packed.base + packed.offsets[lane]
            count += 1
    path.unpacked += length


@jit
def _pack_access(packed: Any, access: Any) -> None:
    _copy_header(packed, access)
    packed.base = access.address[first_lane(access.lanes)] if access.lanes else 0
    for lane in range(MAX_LANES * _has_addresses(access)):
        packed.offsets[lane] = signed(access.address[lane]) - packed.base


@jit
def _place_of(reference: Reference, wave: int, event: Any, accesses: np.ndarray) -> int:
    """In `distinct`, where it is added if it is new; -1 if there is no room."""
    path, distinct, copies = reference.paths[wave], reference.distinct[wave], reference.accesses[wave]
    signature, latest = _signature(event, accesses), signed(reference.latest[wave, event.instruction])
    place: int = latest if latest < path.distinct else -1
    older = place
    for _ in range(_MOST_VARIANTS):
        if place < 0:
            break
        if distinct[place].signature == signature:
            return place
        place = distinct[place].older
    place = path.distinct
    if place == len(distinct) or path.accesses + event.accesses > len(copies):
        return -1
    kept = distinct[place]
    kept.signature, kept.exec, kept.instruction, kept.older = signature, event.exec, event.instruction, older
    kept.first_access, kept.accesses, kept.uses_lds = path.accesses, event.accesses, event.lds_cycles != 0
    for number in range(event.first_access, event.first_access + event.accesses):
        _pack_access(copies[path.accesses], accesses[number & (len(accesses) - 1)])
        path.accesses += 1
    reference.latest[wave, event.instruction] = place
    path.distinct += 1
    return place


@jit
def keep_turn(reference: Reference, wave: int, rings: EventRings, ring: int, position: int) -> bool:
    """Add the rest of a turn, or a piece of a long one, to a wave's path. False if there is no room."""
    events, steps, first = rings.events[ring], reference.steps, reference.paths[wave].length
    if not has_room(steps, wave, first, _LONGEST_TURN) or reference.status[0].turns == len(reference.turns):
        return False
    turn, length, accesses = events[position & (len(events) - 1)].turn, 0, 0
    while length < min(rings.cursors[ring].written - position, _LONGEST_TURN):
        event = events[(position + length) & (len(events) - 1)]
        accesses += event.accesses
        if event.turn != turn or accesses > _TURN_ACCESSES:
            break
        place = _place_of(reference, wave, event, rings.accesses[ring])
        if place < 0:
            return False
        append_step(steps, wave, first + length, place)
        length += 1
    _add_turn(reference, wave, length)
    return True
