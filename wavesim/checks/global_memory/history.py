"""Checks an access against the history of one cell, and adds it to that.

For each instruction, a history keeps the accesses of its two lowest workgroups and of the latest one. So
the cases that are reported, which are the lowest, do not depend on the order in which workgroups run.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from wavesim.checks.global_memory import records as r
from wavesim.checks.global_memory import rules
from wavesim.checks.global_memory.clocks import known_time, merged
from wavesim.checks.global_memory.fences import released_by
from wavesim.checks.global_memory.shadow import history_at, new_entry, relinked
from wavesim.native.jit import jit
from wavesim.native.pointers import MIXER

_SCALAR_LINE = 64
_NO_WORKGROUP = 1 << 62


class Visit(NamedTuple):
    """The access under way."""

    wave: Any  # WAVE
    instruction: int
    number: int  # as in ENTRY
    acquires: bool
    releases: bool


@jit
def _is_ordered(state: r.State, wave: Any, entry: Any) -> bool:
    if entry.wave == wave.number:
        return True
    return bool(
        known_time(state.contexts[0], state.clocks, wave.known, wave, entry.wave, r.ISSUED) >= entry.time
    )


@jit
def _has_read(state: r.State, newest: int, instruction: int, wave: int) -> bool:
    while newest:
        entry = state.entries[newest]
        if entry.wave == wave and entry.instruction == instruction:
            return True
        newest = entry.older
    return False


@jit
def _rereads(state: r.State, wave: Any, newest: int) -> bool:
    """Whether the cell holds what a store before this load put there, so that equal stores do not matter."""
    context, last_workgroup, workgroups = state.contexts[0], -1, 0
    while newest:
        entry = state.entries[newest]
        if state.ops[entry.instruction].flags & r.WRITES:
            if _is_ordered(state, wave, entry):
                return True
            workgroups += entry.wave >> context.wave_bits != last_workgroup
            last_workgroup = entry.wave >> context.wave_bits
            if entry.flags & r.CHANGED:
                break
        newest = entry.older
    return bool(workgroups > 2 and wave.has_stored)  # its own store may have been dropped for theirs


@jit
def _may_be_in_scalar_cache(state: r.State, wave: Any, region: Any, address: int, write: Any) -> bool:
    """Whether a scalar load preceded the write: anyone's of these bytes, or this workgroup's of the line."""
    line = address & -_SCALAR_LINE
    for dword in range(max(line, region.start), min(line + _SCALAR_LINE, region.end), 4):
        index = history_at(state, region, dword)
        while index:
            entry = state.entries[index]
            is_near = (
                dword >> 2 == address >> 2 or entry.wave >> state.contexts[0].wave_bits == wave.workgroup
            )
            op = state.ops[entry.instruction]
            if op.flags & r.IS_SCALAR and op.scope < r.WORKGROUP and entry.number < write.number and is_near:
                return True
            index = entry.older
    return False


@jit
def _unseen(state: r.State, visit: Visit, region: Any, address: int, write: Any, scope: int) -> int:
    """What keeps a load from seeing the last write."""
    context, wave = state.contexts[0], visit.wave
    load, writer = state.ops[visit.instruction], state.ops[write.instruction]
    if load.flags & ~writer.flags & r.IS_SCALAR and load.scope < r.WORKGROUP:
        is_fresh = rules.is_fresh_for_scalars(context, state.clocks, wave, write, writer.counter)
        if not is_fresh and _may_be_in_scalar_cache(state, wave, region, address, write):
            return r.STALE_SCALAR
    return rules.unacquired(context, state.clocks, wave, write, load, scope)


@jit
def _is_harmless(
    state: r.State, visit: Visit, newest: int, entry: Any, scope: int, flags: int, differs: bool
) -> bool:
    """`differs` is whether the cell's value has changed since `entry`, with this access."""
    context, wave = state.contexts[0], visit.wave
    op, earlier = state.ops[visit.instruction], state.ops[entry.instruction]
    if op.flags & r.LOAD:
        load, writer, write, rereads = visit.instruction, entry.wave, earlier, flags & r.REREADS
        if rereads and not differs and not _is_ordered(state, wave, entry):
            return True
    elif earlier.flags & r.LOAD:
        load, writer, write = entry.instruction, wave.number, op
        if entry.flags & r.REREADS and not differs:
            return True
    else:
        return bool(op.flags & earlier.flags & r.STORE and not differs)
    if rules.prepares_atomic(context, state.ops[load], load, write):
        return True
    is_redundant = context.has_spare_waves and scope == r.WORKGROUP and not state.ops[load].flags & r.SPINS
    if not is_redundant or (op.flags & r.LOAD and _is_ordered(state, wave, entry)):
        return False
    return _has_read(state, newest, load, writer)


@jit
def _check(state: r.State, visit: Visit, region: Any, address: int, newest: int, flags: int) -> None:
    context, wave, op = state.contexts[0], visit.wave, state.ops[visit.instruction]
    differs, has_landed, is_last_write, index = flags & r.CHANGED != 0, False, True, newest
    while index:
        entry = state.entries[index]
        earlier, index = state.ops[entry.instruction], entry.older
        if not (op.flags | earlier.flags) & r.WRITES:
            continue
        scope, problem, is_ordered = rules.scope_between(context, entry.wave, wave.number), r.NOTHING, True
        has_landed |= entry.flags & r.OBSERVED != 0
        if scope != r.SAME_WAVE or op.flags & r.IS_SCALAR:
            is_ordered = _is_ordered(state, wave, entry)
            if not is_ordered:
                problem = rules.unordered(context, earlier, op, scope)
            elif not has_landed:
                problem = rules.unreleased(context, state.clocks, wave, entry, earlier, op, scope)
            unseen = r.NOTHING
            if is_ordered and is_last_write and op.flags & r.LOAD:
                unseen = _unseen(state, visit, region, address, entry, scope)
            if (problem or unseen) and not _is_harmless(state, visit, newest, entry, scope, flags, differs):
                for each in (problem, unseen):
                    if each:
                        rules.note(
                            context, state.sites, each, address,
                            visit.instruction, wave.number, entry.instruction, entry.wave,
                        )  # fmt: skip
        if earlier.flags & r.WRITES:
            # What came before a store was checked against that.
            has_landed |= is_ordered and earlier.flags & r.STORE != 0
            is_last_write &= not is_ordered
            differs |= entry.flags & r.CHANGED != 0


@jit
def _without_superseded(state: r.State, visit: Visit, newest: int) -> tuple[int, int]:
    """The history that a new entry is to lead, and the flags that it takes over; -1 if it is not needed."""
    context, wave = state.contexts[0], visit.wave
    lowest, second, index = _NO_WORKGROUP, _NO_WORKGROUP, newest
    while index:
        entry = state.entries[index]
        workgroup, index = entry.wave >> context.wave_bits, entry.older
        if entry.instruction == visit.instruction and workgroup != lowest and workgroup < second:
            lowest, second = min(workgroup, lowest), max(workgroup, lowest)
    if wave.workgroup > second and not (state.ops[visit.instruction].flags & r.STORE or context.synchronises):
        return -1, 0
    kept, copied, tail, flags, index = 0, 0, newest, 0, newest
    while index:
        entry = state.entries[index]
        workgroup = entry.wave >> context.wave_bits
        if kept == r.LONGEST_HISTORY:
            copied, tail = kept // 2, 0
            break
        is_spare = workgroup > second and workgroup != wave.workgroup
        if entry.instruction == visit.instruction and (is_spare or _is_ordered(state, wave, entry)):
            copied, tail = kept, entry.older
            if tail:  # what is older still has to learn that the value changed
                flags |= entry.flags & r.CHANGED
        else:
            context.kept[kept] = index
            kept += 1
        index = entry.older
    return relinked(context, state.entries, copied, tail), flags


@jit
def _last_write(state: r.State, index: int) -> int:
    while index and not state.ops[state.entries[index].instruction].flags & r.WRITES:
        index = state.entries[index].older
    return index


@jit
def is_overtaken(state: r.State, index: int, stores_before: int) -> bool:
    """Whether another thread wrote the cell during or after a store, and was quicker to have that checked."""
    while index:
        entry = state.entries[index]
        if entry.number > stores_before and state.ops[entry.instruction].flags & r.WRITES:
            return True
        index = entry.older
    return False


@jit
def _quiet_place(quiet: np.ndarray, newest: int, instruction: int) -> int:
    return (newest + instruction * 40503) * MIXER >> 40 & len(quiet) - 1


@jit
def is_quiet(quiet: np.ndarray, newest: int, visit: Visit) -> bool:
    """Whether the access is known to find nothing in this history, and to leave it as it is."""
    place = _quiet_place(quiet, newest, visit.instruction)
    is_known = quiet[place, 0] == newest and quiet[place, 1] == visit.instruction
    return bool(is_known and quiet[place, 2] < visit.wave.workgroup)


@jit
def _note_quiet(state: r.State, newest: int, instruction: int, workgroup: int) -> None:
    """Without stores, whose values count, what held for one workgroup beyond a history's holds for all."""
    index, highest = newest, 0
    while index:
        entry = state.entries[index]
        if state.ops[entry.instruction].flags & r.STORE:
            return
        index, highest = entry.older, max(highest, entry.wave >> state.contexts[0].wave_bits)
    if highest < workgroup:
        place = _quiet_place(state.quiet, newest, instruction)
        state.quiet[place, 0], state.quiet[place, 1], state.quiet[place, 2] = newest, instruction, highest


@jit
def visit_cell(state: r.State, visit: Visit, region: Any, address: int, newest: int, changed: bool) -> int:
    """The cell's new history. It stays as it is if a pool runs out."""
    context, wave, op = state.contexts[0], visit.wave, state.ops[visit.instruction]
    flags, older, released, found = r.CHANGED * changed, 0, 0, context.found
    if visit.releases and region.has_flags:
        released = released_by(context, state.clocks, wave)
    if newest:
        head, last = state.entries[newest], _last_write(state, newest)
        write = state.entries[last]
        is_repeated = head.wave == wave.number and head.time > wave.time  # by another lane, or a second try
        if last and visit.acquires:
            context.acquired = merged(context, state.clocks, context.acquired, write.released)
        if is_repeated:
            return newest
        if last and op.flags & r.LOAD and _rereads(state, wave, newest):
            flags |= r.REREADS
        if last or op.flags & r.WRITES:
            _check(state, visit, region, address, newest, flags)
        if last and released and op.flags & r.ATOMIC:
            released = merged(context, state.clocks, released, write.released)
        if last and visit.acquires:
            write.flags |= r.OBSERVED
        older, inherited = _without_superseded(state, visit, newest)
        flags |= inherited
        if older < 0 and found == context.found:
            _note_quiet(state, newest, visit.instruction, wave.workgroup)
    index = new_entry(context, state.entries) if older >= 0 and not context.starved else 0
    if not index:
        return newest
    entry = state.entries[index]
    entry.older, entry.wave, entry.time, entry.instruction = (
        older,
        wave.number,
        wave.time + 1,
        visit.instruction,
    )
    entry.number, entry.released, entry.flags = visit.number, released, flags
    return index
