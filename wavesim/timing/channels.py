"""Bandwidth: the queues in front of L2's channels, the last-level cache, DRAM and the atomic units."""

from __future__ import annotations

import numpy as np

from wavesim.native.events import READ
from wavesim.native.jit import jit
from wavesim.native.pointers import first_lane
from wavesim.timing.caches import scrambled
from wavesim.timing.coalescing import lane_count
from wavesim.timing.waves import Record

_LOAD_WINDOW = 2048  # cycles


@jit
def _channel(line: int, channels: np.uint64, shift: int, is_hashed: bool, by_bits: bool) -> np.int64:
    """Neighbouring lines take the channels in turn, so a power-of-two stride may keep to a few."""
    piece = np.uint64(line >> shift)
    if is_hashed:
        turn = piece >> np.uint64(first_lane(channels)) if by_bits else piece // channels
        piece += scrambled(turn) >> np.uint64(40)
    return np.int64(piece & (channels - np.uint64(1)) if by_bits else piece % channels)


@jit
def channel_of(level: Record, line: int) -> np.int64:
    by_bits = not level.channels & level.channels - 1  # the usual count needs no division
    return _channel(line, np.uint64(level.channels), level.channel_shift, level.is_hashed, by_bits)


@jit
def find_channels(level: Record, lines: np.ndarray, count: int, found: np.ndarray) -> None:
    channels, shift, is_hashed = np.uint64(level.channels), level.channel_shift, level.is_hashed
    if level.channels & level.channels - 1:
        for place in range(count):
            found[place] = _channel(lines[place], channels, shift, is_hashed, False)
    else:  # a loop of its own, which is vectorised
        for place in range(count):
            found[place] = _channel(lines[place], channels, shift, is_hashed, True)


@jit
def l2_cost(l2: Record, access: Record, lines: int, line_shift: int) -> float:
    """Of each of an access's lines on its channel. A load takes the whole line, and a store its part."""
    if access.kind == READ or not lines:
        return 1.0
    filled = lane_count(access.lanes) * access.bytes / (lines << line_shift)
    return l2.write_cost * min(max(filled, l2.least_store), 1.0)


@jit
def take_turn(level: Record, queues: np.ndarray, copy: int, line: int, cycle: int, lines: float) -> float:
    """Queue for the time of so many lines; returns when the turn comes."""
    channel = channel_of(level, line) if level.channels > 1 else 0
    queue, cycles = queues[level.first_queue + copy * level.channels + channel], lines * level.line_cycles
    start: float = max(float(cycle), queue.free)
    queue.free, queue.busy = start + cycles, queue.busy + cycles
    return start


@jit
def note_load(level: Record, cycle: int, lines: float, stores: bool) -> None:
    if level.loaded_latency or level.turnaround_latency:
        kept = max(1.0 - max(cycle - level.load_cycle, 0) / _LOAD_WINDOW, 0.0)
        share = lines * level.line_cycles / (_LOAD_WINDOW * level.channels * level.copies)
        level.load, level.write_load = level.load * kept + share, level.write_load * kept + share * stores
        level.load_cycle = max(level.load_cycle, cycle)


@jit
def latency_of(level: Record) -> int:
    """Well before its queue grows, a load is slowed by banks that are in use, and by batches of writes."""
    busy, written = min(level.load, 1.0), min(level.write_load, 1.0)
    return int(level.latency + level.loaded_latency * busy + level.turnaround_latency * written)
