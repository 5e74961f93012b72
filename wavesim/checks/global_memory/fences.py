"""What waits, write-backs, invalidations and barriers do to a wave's clocks. Each may be repeated."""

from __future__ import annotations

from typing import Any

import numpy as np

from wavesim.checks.global_memory import records as r
from wavesim.checks.global_memory.clocks import leaf_of, merged, with_new_leaf
from wavesim.native.jit import jit


@jit
def with_own_times(context: Any, clocks: np.ndarray, wave: Any, clock: int, time: int) -> int:
    row = wave.index * r.CLOCK_FIELDS
    leaf = leaf_of(context, clocks, clock, wave.workgroup)
    is_current = clocks[leaf, row + r.ISSUED] >= time
    for counter in range(r.COUNTERS):
        is_current &= clocks[leaf, row + r.FINISHED + counter] >= wave.finished[counter]
    if is_current:
        return clock
    clock, leaf = with_new_leaf(context, clocks, clock, wave.workgroup)
    if leaf:
        clocks[leaf, row + r.ISSUED] = time
        for counter in range(r.COUNTERS):
            field = row + r.FINISHED + counter
            clocks[leaf, field] = max(clocks[leaf, field], wave.finished[counter])
    return clock


@jit
def _covering_workgroup(context: Any, clocks: np.ndarray, wave: Any, clock: int, written_back: bool) -> int:
    """As a fence leaves it: one wave's also acts on what it knows its neighbours to have issued."""
    clock, leaf = with_new_leaf(context, clocks, clock, wave.workgroup)
    for index in range(context.waves_per_workgroup * (leaf != 0)):
        row = index * r.CLOCK_FIELDS
        issued = clocks[leaf, row + r.ISSUED]
        if written_back:
            clocks[leaf, row + r.WRITTEN_BACK] = (
                min(issued, wave.flush_limit) if index == wave.index else issued
            )
        if context.barrier_finishes and index != wave.index:
            clocks[leaf, row + r.FINISHED + r.LOADS] = issued
    return clock


@jit
def released_by(context: Any, clocks: np.ndarray, wave: Any) -> int:
    """The clock that the write under way hands to its readers."""
    if context.published < 0:
        clock = with_own_times(context, clocks, wave, wave.known, wave.time + 1)
        if not context.needs_write_back and context.barrier_finishes and context.waves_per_workgroup > 1:
            clock = _covering_workgroup(context, clocks, wave, clock, False)
        context.published = clock
    published: int = context.published
    return published


@jit
def acquire(context: Any, clocks: np.ndarray, wave: Any, op: Any, clock: int) -> None:
    known = merged(context, clocks, wave.known, clock)
    if known != wave.known:
        if not wave.acquire_time:
            wave.settled = wave.known
        wave.known, wave.acquire_time, wave.acquire_counter = known, wave.time + 1, op.counter


@jit
def wait(context: Any, clocks: np.ndarray, wave: Any, op: Any) -> None:
    for counter in range(r.COUNTERS):
        last = wave.issued[counter] - op.limits[counter]
        if op.limits[counter] >= 0 and last > 0:
            wave.finished[counter] = max(wave.finished[counter], wave.times[counter, last % r.MOST_IN_FLIGHT])
    if wave.acquire_time and wave.finished[wave.acquire_counter] >= wave.acquire_time:
        wave.acquire_time = wave.settled = 0
    limit = op.limits[r.LOADS]
    if wave.emptying and 0 <= limit <= wave.issued[r.LOADS] - wave.emptying_number:
        wave.emptied = merged(context, clocks, wave.emptied, wave.emptying)
        if not context.starved:
            wave.emptying = 0
    if wave.flush_time and wave.finished[wave.flush_counter] >= wave.flush_time:
        flushed = _covering_workgroup(context, clocks, wave, wave.flushed, True)
        wave.known = merged(context, clocks, wave.known, flushed)
        if not context.starved:
            wave.flush_time = wave.flushed = 0


@jit
def _before_stores_in_flight(wave: Any) -> int:
    """The last time before the oldest of them."""
    limit: int = wave.time
    for number in range(wave.issued[r.STORES], max(wave.issued[r.STORES] - r.MOST_IN_FLIGHT, 0), -1):
        time = wave.times[r.STORES, number % r.MOST_IN_FLIGHT]
        if time <= wave.finished[r.STORES]:
            break
        limit = time - 1
    return limit


@jit
def control_caches(context: Any, clocks: np.ndarray, wave: Any, op: Any) -> None:
    if op.flags & r.WRITES_BACK and context.needs_write_back:
        wave.flushed = with_own_times(context, clocks, wave, wave.known, wave.time)
        wave.flush_time, wave.flush_counter = wave.time + 1, op.counter
        wave.flush_limit = _before_stores_in_flight(wave) if context.fences_overtake else wave.flush_time
    # A line may be fetched again, too early, until the flag's load has returned.
    known = wave.settled if wave.acquire_time else wave.known
    if op.flags & r.INVALIDATES_NEAREST:
        wave.nearest = known
    if op.flags & r.INVALIDATES_FARTHER:
        wave.farther = known
        if context.awaits_invalidation and op.counter == r.LOADS:
            wave.emptying, wave.emptying_number = known, wave.issued[r.LOADS] + 1
        elif context.awaits_invalidation:
            wave.emptied = known
    if op.flags & r.INVALIDATES_SCALAR:
        wave.scalar = with_own_times(context, clocks, wave, known, wave.time)


@jit
def hand_on(context: Any, clocks: np.ndarray, target: Any, source: Any, shares_caches: bool) -> None:
    """From a wave to a meeting point, or back. An invalidation serves all the waves that use that cache."""
    target.known = merged(context, clocks, target.known, source.known)
    if shares_caches:
        target.farther = merged(context, clocks, target.farther, source.farther)
        target.emptied = merged(context, clocks, target.emptied, source.emptied)
        target.scalar = merged(context, clocks, target.scalar, source.scalar)
        if not context.splits_workgroup:
            target.nearest = merged(context, clocks, target.nearest, source.nearest)
