"""A wave's life in its workgroup: start, barriers, polling and end."""

from __future__ import annotations

from typing import Any

import numpy as np

from wavesim.engine.rows import copy_row, fill_row
from wavesim.engine.state import (
    CLUSTER_ID,
    ENDED,
    ID_IN_CLUSTER,
    POISON,
    POLLED_LDS,
    POLLED_MEMORY,
    PROGRESSED,
    RANK_IN_CLUSTER,
    READY,
    WORKGROUP_ID,
    InitialState,
)
from wavesim.native.jit import jit
from wavesim.native.microops import CLUSTER_RANK, ROW, SCALAR_WORDS, WAVE_SERIAL, WORKGROUP_BARRIER
from wavesim.native.pointers import peek32, peek64, poke8, poke32, poke64

_SCALAR_BYTES = 4 * SCALAR_WORDS
_MOST_PATIENCE = 64
_EXACT_WAIT_CYCLES, _SKIPS_IN_A_WAIT = 4096, 32
_LONGEST_POLL_LOOP = 256  # instructions


@jit
def _place_workgroup(core: Any, number: int) -> None:
    """Workgroups are numbered cluster by cluster, x fastest."""
    cluster, rank = divmod(number, core.cluster[0] * core.cluster[1] * core.cluster[2])
    core.ids[RANK_IN_CLUSTER] = rank
    for axis in range(3):
        cluster, outer = divmod(cluster, core.grid[axis] // core.cluster[axis])
        rank, inner = divmod(rank, core.cluster[axis])
        core.ids[CLUSTER_ID + axis], core.ids[ID_IN_CLUSTER + axis] = outer, inner
        core.ids[WORKGROUP_ID + axis] = outer * core.cluster[axis] + inner


@jit
def start_workgroup(core: Any, workgroup: Any, waves: np.ndarray, initial: InitialState, number: int) -> None:
    _place_workgroup(core, peek64(core.order + 8 * number) if core.order else number)
    workgroup.number, workgroup.live_waves, workgroup.arrived = number, len(waves), 0
    workgroup.met_unwritten = 0
    for offset in range(0, core.lds_bytes, ROW):
        fill_row(workgroup.lds + offset, POISON)
    for offset in range(len(initial.lds)):
        poke8(workgroup.lds + offset, initial.lds[offset])
    given_rows = initial.vectors.shape[1]
    for index in range(len(waves)):
        wave = waves[index]
        wave.state, wave.pc, wave.instructions, wave.signals, wave.poll_pc = READY, initial.entry, 0, 0, -1
        wave.accesses = wave.polled = wave.looked_at = wave.allowance = 0
        wave.skipped = wave.spun_at = wave.spin_trip = wave.usual_wait = wave.usual_waits = 0
        wave.spin_start = wave.resume = wave.gave_way_at = -1
        wave.yields_before_store = len(waves) > 1
        for base in range(4):
            wave.index[base] = 0
        scalars = initial.scalars.ctypes.data + index * _SCALAR_BYTES
        for offset in range(0, _SCALAR_BYTES, ROW):
            first = min(offset, _SCALAR_BYTES - ROW)
            copy_row(wave.scalars + first, scalars + first)
        for position in range(len(initial.id_fields)):
            field = initial.id_fields[position]
            address = wave.scalars + 4 * field.word
            poke32(address, peek32(address) | core.ids[field.value] << field.shift)
        poke32(wave.scalars + 4 * WAVE_SERIAL, number * len(waves) + index)
        poke32(wave.scalars + 4 * CLUSTER_RANK, core.ids[RANK_IN_CLUSTER])
        for row in range(given_rows):
            copy_row(wave.vectors + row * ROW, initial.vectors.ctypes.data + (index * given_rows + row) * ROW)
        for row in range(given_rows, core.rows):
            fill_row(wave.vectors + row * ROW, POISON)
        for offset in range(0, core.scratch_bytes, ROW):
            fill_row(wave.scratch + offset, POISON)


@jit
def open_barrier_if_full(workgroup: Any, waves: np.ndarray) -> None:
    """Waves that have ended are not waited for."""
    if workgroup.arrived and workgroup.arrived >= workgroup.live_waves:
        workgroup.arrived = 0
        for index in range(len(waves)):
            waves[index].signals |= WORKGROUP_BARRIER


@jit
def end_wave(core: Any, workgroup: Any, waves: np.ndarray, wave: Any) -> None:
    wave.state = ENDED
    if core.lengths:
        length = core.lengths + 16 * workgroup.number
        poke64(length, peek64(length) + wave.instructions)
        poke64(length + 8, max(peek64(length + 8), wave.instructions))
    workgroup.live_waves -= 1
    core.retired += workgroup.live_waves == 0
    open_barrier_if_full(workgroup, waves)


@jit
def is_watched(wave: Any, pc: int, polled: int) -> bool:
    """One instruction of a wave at a time is watched for polling."""
    # A flag in memory may be passed on through LDS. It is the flag that says whom the wave waits for.
    takes_over = polled == POLLED_MEMORY and wave.poll_space == POLLED_LDS
    is_taken = wave.poll_pc >= 0 and wave.instructions - wave.polled_at < _LONGEST_POLL_LOOP
    return bool(pc == wave.poll_pc or not is_taken or takes_over)


@jit
def should_yield(wave: Any, pc: int, signature: int, polled: int) -> bool:
    """A wave polls if the watched instruction keeps getting the same value from the same address."""
    wave.polled_at, wave.poll_space = wave.instructions, polled
    if pc != wave.poll_pc or signature != wave.poll_signature:
        wave.poll_pc, wave.poll_signature, wave.polled, wave.polls, wave.patience = pc, signature, 0, 0, 1
        return False
    wave.polled = polled
    wave.polls += 1
    if wave.polls < wave.patience:
        return False
    # A loop that only looks like polling should not pay for a yield on every trip.
    wave.polls, wave.patience = 0, min(2 * wave.patience, _MOST_PATIENCE)
    return True


@jit
def _end_wait(wave: Any) -> None:
    if abs(wave.waited - wave.usual_wait) > 2 * wave.usual_wait // _SKIPS_IN_A_WAIT:
        wave.usual_wait, wave.usual_waits = wave.waited, 0
    wave.usual_waits += 1
    wave.spin_start = -1


@jit
def cycles_to_skip(wave: Any, loop_length: int) -> int:
    """At the clock read of a loop that only waits: a small share of the time that it has waited so far."""
    if not loop_length:
        return 0
    trip = wave.instructions - wave.spun_at
    if trip != wave.spin_trip or trip > loop_length:  # it has been elsewhere, so this is a new wait
        if wave.spin_start >= 0:
            _end_wait(wave)
    elif wave.spin_start < 0:
        wave.spin_start = wave.clock
    wave.spun_at, wave.spin_trip = wave.instructions, trip
    if wave.spin_start < 0:
        return 0
    wave.waited = wave.clock - wave.spin_start
    skipped: int = wave.waited // _SKIPS_IN_A_WAIT if wave.waited > _EXACT_WAIT_CYCLES else 0
    # Should this wait be shorter than all those, the error is as small a share of them together.
    if wave.usual_waits >= _SKIPS_IN_A_WAIT and wave.usual_wait > _EXACT_WAIT_CYCLES:
        skipped = max(skipped, wave.usual_wait - wave.usual_wait // _SKIPS_IN_A_WAIT - wave.waited)
    return skipped


@jit
def keep_in_step(waves: np.ndarray, stride: int) -> None:
    """Let a workgroup's waves go another stride, once all that are not waiting have gone the last."""
    for index in range(len(waves)):
        wave = waves[index]
        if wave.state == READY and wave.allowance > 0 and activity_of(wave, wave.instructions) == PROGRESSED:
            return
    for index in range(len(waves)):
        waves[index].allowance = stride


@jit
def activity_of(wave: Any, done: int) -> int:
    """What the wave was doing when its turn ended."""
    polling = wave.state == READY and wave.polled and done - wave.polled_at < _LONGEST_POLL_LOOP
    return wave.polled if polling else PROGRESSED
