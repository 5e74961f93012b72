"""Judges an access against one earlier access to the same bytes."""

from __future__ import annotations

from typing import Any

import numpy as np

from wavesim.checks.global_memory import records as r
from wavesim.checks.global_memory.clocks import known_time
from wavesim.native.jit import jit
from wavesim.native.pointers import peek64


@jit
def scope_between(context: Any, first: int, second: int) -> int:
    """The narrowest that holds both waves."""
    if first == second:
        return r.SAME_WAVE
    first, second = first >> context.wave_bits, second >> context.wave_bits
    if first == second:
        return r.WORKGROUP
    return r.CLUSTER if first // context.cluster_size == second // context.cluster_size else r.DEVICE


@jit
def _watches_a_flag(op: Any, scope: int) -> bool:
    is_coherent = op.flags & r.LOAD and op.flags & r.STEERS and op.scope >= scope
    return bool(op.flags & r.SPINS or is_coherent)


@jit
def prepares_atomic(context: Any, load: Any, instruction: int, write: Any) -> bool:
    """A load may give a compare-and-swap its first guess, or spare an atomic. A stale value does no harm."""
    if not (load.flags & r.LOAD and write.flags & r.ATOMIC) or load.flags & r.SPINS:
        return False
    if load.flags & r.FEEDS_SWAP and write.flags & r.COMPARES:
        return True
    pointers = peek64(context.provenances + 8 * instruction)
    return bool(load.guards >= 0 and pointers & peek64(context.provenances + 8 * load.guards))


@jit
def _unordered_writes(first: Any, second: Any, scope: int) -> int:
    if first.flags & second.flags & r.ATOMIC:
        return r.NARROW_ATOMIC if min(first.reach, second.reach) < scope else r.NOTHING
    for store, other in ((first, second), (second, first)):
        if store.flags & r.STORE and other.flags & r.SPINS:  # it frees a lock
            return r.NOTHING if store.reach >= scope else r.NARROW_FLAG
    for each in (first, second):
        if each.flags & r.STORE and not (each.is_word and each.scope >= scope):
            return r.RACE
    return r.NOTHING


@jit
def _unordered_read(context: Any, load: Any, write: Any, scope: int) -> int:
    if _watches_a_flag(load, scope):
        if load.reach < scope:
            return r.STALE_POLL
        if write.reach < scope:
            return r.NARROW_ATOMIC if write.flags & r.ATOMIC else r.NARROW_FLAG
        return r.NOTHING
    if load.scope < scope or not load.is_word:
        return r.RACE
    if write.flags & r.ATOMIC:
        return r.NOTHING
    # Data that bypasses the caches looks like relaxed atomics. In a kernel with flags, it is taken for data.
    may_be_atomic = write.is_word and (
        write.scope >= scope or (scope == r.DEVICE and not context.stores_have_scope)
    )
    return r.NOTHING if may_be_atomic and not context.has_protocol else r.RACE


@jit
def unordered(context: Any, earlier: Any, later: Any, scope: int) -> int:
    """The problem with two accesses that nothing orders, if there is one."""
    if earlier.flags & r.LOAD:
        return _unordered_read(context, earlier, later, scope)
    if later.flags & r.LOAD:
        return _unordered_read(context, later, earlier, scope)
    return _unordered_writes(earlier, later, scope)


@jit
def unreleased(
    context: Any, clocks: np.ndarray, wave: Any, entry: Any, earlier: Any, later: Any, scope: int
) -> int:
    """What the earlier of two ordered accesses lacks to have taken effect."""
    if scope == r.SAME_WAVE:  # only the scalar and the vector path can pass each other
        passes = later.flags & r.IS_SCALAR and earlier.flags & r.WRITES and not earlier.flags & r.IS_SCALAR
        return r.IN_FLIGHT if passes and wave.finished[earlier.counter] < entry.time else r.NOTHING
    if _watches_a_flag(earlier, scope) or earlier.counter == r.NO_COUNTER:
        return r.NOTHING
    if (
        earlier.flags & r.WRITES
        and later.flags & r.WRITES
        and _unordered_writes(earlier, later, scope) == r.NOTHING
    ):
        return r.NOTHING
    if _watches_a_flag(later, scope) and earlier.reach >= scope:
        return r.NOTHING
    in_one_queue = earlier.counter <= r.STORES and later.counter <= r.STORES
    if scope == r.WORKGROUP and context.keeps_order and in_one_queue:
        return r.NOTHING
    return unfinished(context, clocks, wave.known, wave, entry, earlier, scope)


@jit
def unfinished(
    context: Any, clocks: np.ndarray, clock: int, wave: Any, entry: Any, op: Any, scope: int
) -> int:
    """What an access lacks to have taken effect within a scope, by a clock of this wave."""
    is_held_back = op.flags & r.WRITES and context.needs_write_back and op.scope < scope == r.DEVICE
    if is_held_back and known_time(context, clocks, clock, wave, entry.wave, r.WRITTEN_BACK) < entry.time:
        return r.NOT_WRITTEN_BACK
    finished = known_time(context, clocks, clock, wave, entry.wave, r.FINISHED + op.counter)
    return r.IN_FLIGHT if finished < entry.time else r.NOTHING


@jit
def unacquired(context: Any, clocks: np.ndarray, wave: Any, entry: Any, load: Any, scope: int) -> int:
    """What a load lacks to get past the caches to a write that is ordered before it."""
    if scope == r.SAME_WAVE or load.reach >= scope:
        return r.NOTHING
    is_scalar = load.flags & r.IS_SCALAR
    if is_scalar and is_fresh_for_scalars(context, clocks, wave, entry, 0):
        return r.NOTHING
    if (
        scope == r.DEVICE
        and known_time(context, clocks, wave.farther, wave, entry.wave, r.ISSUED) < entry.time
    ):
        return r.NOT_INVALIDATED
    if scope == r.DEVICE and context.awaits_invalidation:
        emptied = known_time(context, clocks, wave.emptied, wave, entry.wave, r.ISSUED)
        if not context.fences_overtake:
            emptied = max(emptied, known_time(context, clocks, wave.emptying, wave, entry.wave, r.ISSUED))
        if emptied < entry.time:
            return r.INVALIDATION_IN_FLIGHT
    if is_scalar or known_time(context, clocks, wave.nearest, wave, entry.wave, r.ISSUED) >= entry.time:
        return r.NOTHING
    return r.NEAREST_NOT_INVALIDATED


@jit
def is_fresh_for_scalars(context: Any, clocks: np.ndarray, wave: Any, entry: Any, counter: int) -> bool:
    """Whether the scalar cache was invalidated after a write."""
    field = r.FINISHED + counter if entry.wave == wave.number else r.ISSUED
    return bool(known_time(context, clocks, wave.scalar, wave, entry.wave, field) >= entry.time)


@jit
def _keep_lowest(site: Any, address: int, other: int, wave: int, other_wave: int) -> None:
    if not site.address or (address, other, wave, other_wave) < (
        site.address,
        site.other,
        site.wave,
        site.other_wave,
    ):
        site.address, site.other, site.wave, site.other_wave = address, other, wave, other_wave


@jit
def note(
    context: Any, sites: np.ndarray, problem: int, address: int,
    instruction: int, wave: int, other: int, other_wave: int,
) -> None:  # fmt: skip
    """At both instructions, so that it does not matter which came first."""
    context.found += 1
    if problem == r.RACE and wave >> context.wave_bits == other_wave >> context.wave_bits:
        problem = r.RACE_IN_WORKGROUP
    _keep_lowest(sites[instruction, problem], address, other, wave, other_wave)
    if problem <= r.RACE_IN_WORKGROUP or problem >= r.STALE_POLL:
        _keep_lowest(sites[other, problem], address, instruction, other_wave, wave)
