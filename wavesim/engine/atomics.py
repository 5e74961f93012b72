"""Carries out an atomic whose addresses have been checked."""

from __future__ import annotations

from typing import Any

import numpy as np

from wavesim.engine.rows import lanes_at_least
from wavesim.engine.state import ATOMIC_BUCKETS
from wavesim.engine.transfers import copy_bytes
from wavesim.native.jit import jit
from wavesim.native.microops import ATOMIC_READ, ROW
from wavesim.native.pointers import first_lane, peek32, poke32


@jit
def _add_word(host: int, found: int, addends: int, lane: int) -> None:
    old = peek32(host)
    poke32(host, old + peek32(addends + 4 * lane))
    poke32(found + 4 * lane, old)


@jit
def _note_addition(core: Any, addends: int, lanes: int) -> None:
    core.stores += lanes & lanes_at_least(addends, 1) != 0


@jit
def add_at_offsets(core: Any, start: int, offsets: int, found: int, addends: int) -> None:
    """For the whole wave."""
    _note_addition(core, addends, core.lanes)
    for lane in range(core.wave_size):
        _add_word(start + peek32(offsets + 4 * lane), found, addends, lane)


@jit
def add_at_pointers(core: Any, found: int, addends: int, lanes: int) -> None:
    _note_addition(core, addends, lanes)
    while lanes:
        lane = first_lane(lanes)
        lanes &= lanes - 1
        _add_word(core.pointers[lane], found, addends, lane)
    if core.tail_bytes:
        copy_bytes(core.tail_host, core.tail.ctypes.data, core.tail_bytes)


@jit
def atomic_step(core: Any, op: Any, data: int) -> None:
    """Read, or write back, a round of lanes. Lanes that share an address take rounds in lane order."""
    if op.code == ATOMIC_READ:
        core.atomic_epoch += 1
        core.atomic_round = 0
    lanes = core.atomic_lanes if op.code == ATOMIC_READ else core.atomic_round
    while lanes:
        lane = first_lane(lanes)
        lanes &= lanes - 1
        host = core.pointers[lane]
        if op.code == ATOMIC_READ:
            bucket = host >> (op.size >> 3) + 2 & ATOMIC_BUCKETS - 1
            if core.atomic_buckets[bucket] != core.atomic_epoch:
                core.atomic_buckets[bucket] = core.atomic_epoch
                core.atomic_round |= 1 << lane
                for dword in range(op.size >> 2):
                    poke32(data + dword * ROW + 4 * lane, peek32(host + 4 * dword))
        else:
            core.atomic_lanes &= ~(1 << lane)
            for dword in range(op.size >> 2):
                new = peek32(data + dword * ROW + 4 * lane)
                core.stores += new != peek32(host + 4 * dword)
                poke32(host + 4 * dword, new)
            if host == np.int64(core.tail.ctypes.data):
                copy_bytes(core.tail_host, host, core.tail_bytes)
