"""The records of the checks of global memory.

A wave's time counts its accesses to watched memory. Waves are numbered through the launch.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from wavesim.base.dtypes import record
from wavesim.semantics.core.observations import Scope

I32, I64 = np.int32, np.int64
signed: Any = np.int64  # numba makes a float of arithmetic that mixes int64 and uint64

SAME_WAVE = int(Scope.COMPUTE_UNIT)
WORKGROUP, CLUSTER, DEVICE = int(Scope.WORKGROUP), int(Scope.SHADER_ENGINE), int(Scope.DEVICE)

# The wait counters, whatever a target calls them.
LOADS, STORES, ASYNC_COPIES, TENSOR_COPIES, SCALARS = range(5)
COUNTERS, NO_COUNTER, MOST_IN_FLIGHT = 5, -1, 64

# What a vector clock holds for each wave: the times up to which its accesses are known to have been issued,
# to have been written back, and, for each counter, to have finished.
ISSUED, WRITTEN_BACK, FINISHED = range(3)
CLOCK_FIELDS, MOST_LEVELS = 8, 10

# What can be found.
(
    NOTHING,
    RACE,
    RACE_IN_WORKGROUP,
    IN_FLIGHT,
    NOT_WRITTEN_BACK,
    NOT_INVALIDATED,
    NEAREST_NOT_INVALIDATED,
    INVALIDATION_IN_FLIGHT,
    RAISED_IN_FLIGHT,
    RAISED_NOT_WRITTEN_BACK,
    STALE_SCALAR,
    STALE_POLL,
    NARROW_FLAG,
    NARROW_ATOMIC,
    UNWRITTEN_ATOMIC,
    UNCHECKED_COPY,
) = range(16)
PROBLEMS = 16

# What an instruction does, as bits.
LOAD = 1 << 0
STORE = 1 << 1
ATOMIC = 1 << 2
ACCESSES, WRITES = LOAD | STORE | ATOMIC, STORE | ATOMIC
IS_SCALAR = 1 << 3
STEERS = 1 << 4  # what it loads or returns decides a branch
SPINS = 1 << 5  # a load or an atomic that a loop repeats until another wave changes the word
FEEDS_SWAP = 1 << 6  # what it loads or returns is an operand of a compare-and-swap
COMPARES = 1 << 7  # it is a compare-and-swap
OVERWRITES = 1 << 8  # an exchange, which needs no old value
ACQUIRES = 1 << 9  # if its lanes share an address, the wave learns what that word's writers knew
ACQUIRES_MANY = 1 << 10  # and also if they do not
WAITS = 1 << 11
WRITES_BACK = 1 << 12
INVALIDATES_NEAREST = 1 << 13  # the vector cache of a CU
INVALIDATES_FARTHER = 1 << 14  # those between that and the point at which the device is coherent
INVALIDATES_SCALAR = 1 << 15
SIGNALS = 1 << 16
AWAITS = 1 << 17
ENDS = 1 << 18
ARRIVES = 1 << 19  # at a barrier in LDS, once the copies on its counter have finished
COUNTED = 1 << 20
FIRST_TRY = 1 << 21  # it SPINS, but is the copy that a compiler put before the loop

# What SIGNALS and AWAITS refer to. A slot has three meeting points: two generations of its barrier, and one
# for all named barriers and flags in LDS.
WORKGROUP_BARRIER, OTHER_BARRIER, CLUSTER_BARRIER = 0, 2, 3
MEETINGS_PER_SLOT = 3


OP = record(
    ("flags", I32),
    ("guards", I32),  # the atomic that a load's value may decide to skip, or -1
    ("scope", np.int8),  # that its bits ask for
    ("reach", np.int8),  # the scope that it has in effect, with the help of the instructions around it
    ("is_word", np.int8),  # it is narrow enough to be an atomic load or store of the source
    ("counter", np.int8),
    ("barrier", np.int8),
    ("limits", np.int8, COUNTERS),  # the counts that it waits for, or -1
    ("idle", I32),  # instructions from it on that have no flags and do not branch
)

REGION = record(
    ("start", I64),  # canonical
    ("end", I64),
    ("host", I64),
    ("first_page", I64),
    ("pointers", I64),  # the arguments that point into it, and all loaded pointers, as bits of a provenance
    ("is_watched", I64),  # two accesses through those may conflict, or another pointer has strayed here
    ("has_flags", I64),  # an acquiring instruction may reach it
    ("is_loaded", I64),  # a load may
)

# One access to some bytes. The entries of a byte form a list, newest first, whose tail other bytes share.
ENTRY = record(
    ("older", I32),  # 0 ends the list
    ("wave", I32),
    ("time", I32),
    ("instruction", I32),
    ("number", I32),  # a write's `store_number`, a read's `stores_before`
    ("released", I32),  # the clock that a wave acquires by reading this write
    ("flags", I32),
)
CHANGED = 1  # the write stored something new
OBSERVED = 2  # an acquiring instruction has read it, so it has landed
REREADS = 4  # a read of the value that its wave, or one before it, had stored
MARKED = 8

# What a wave knows, or a barrier hands on: clocks. The others are `known` as of the last invalidation.
# `emptied` is `farther` without the invalidations in flight, where those have to be waited for.
_VIEW = [("known", I32), ("nearest", I32), ("farther", I32), ("emptied", I32), ("scalar", I32)]
MEETING = record(*_VIEW, ("workgroup", I64))
WAVE = record(
    *_VIEW,
    ("settled", I32),  # `known` without what the acquiring loads in flight will bring
    ("flushed", I32),  # `known` when the write-back in flight was issued
    ("emptying", I32),  # and when the invalidation in flight was
    ("workgroup", I64),
    ("index", I64),  # in that
    ("number", I64),
    ("position", I64),  # of its next event
    ("time", I64),
    ("signals", I64),  # of the workgroup's barrier, so far
    ("awaited", I64),  # the meeting point whose clocks it takes with its next event, or -1
    ("acquire_time", I64),  # of the last acquiring load in flight, or 0
    ("acquire_counter", I64),
    ("flush_time", I64),  # of the write-back in flight, or 0
    ("flush_counter", I64),
    ("flush_limit", I64),  # the time up to which that write-back covers the wave's own stores
    ("emptying_number", I64),  # of that invalidation among the LOADS
    ("has_stored", I64),
    ("issued", I64, COUNTERS),  # operations
    ("finished", I64, COUNTERS),  # a time
    ("times", I32, (COUNTERS, MOST_IN_FLIGHT)),  # a ring: the time of each operation
)

# One problem at one instruction: the case with the lowest address, then the lowest of the other fields.
SITE = record(("address", I64), ("other", I64), ("wave", I64), ("other_wave", I64))

# A flag that a workgroup raised, and later raised again.
STAGE = record(
    ("address", I64),
    ("early", I32),  # entries; 0 if the place is free
    ("last", I32),
    ("is_awaited", I32),  # the flag is polled in more than one loop
)
STAGES_PER_WORKGROUP = 4

POOL = record(("used", I64), ("free", I64), ("is_short", I64))  # `free` heads a list; item 0 means none
ENTRIES, CLOCKS, CELLS = range(3)

PAGE_SHIFT = 10
PAGE_BYTES = 1 << PAGE_SHIFT
LONGEST_HISTORY = 128
MEMO_PLACES, QUIET_BITS = 256, 15

CONTEXT = record(
    # The memory model; see model.py.
    ("keeps_order", I64),
    ("splits_workgroup", I64),
    ("needs_write_back", I64),
    ("barrier_finishes", I64),
    ("stores_have_scope", I64),
    ("awaits_invalidation", I64),
    ("fences_overtake", I64),
    # The launch.
    ("has_spare_waves", I64),
    ("has_protocol", I64),  # some load or atomic steers
    ("synchronises", I64),  # anything can order two workgroups
    ("waves_per_workgroup", I64),
    ("wave_bits", I64),  # a wave's number is that of its workgroup, and then this many bits
    ("cluster_size", I64),
    ("provenances", I64),  # the address of an int64 for each instruction
    ("regions", I64),
    ("pages", I64),
    ("levels", I64),  # of a clock, above its leaves
    ("level_bits", I64),
    # Where the checks are.
    ("starved", I64),  # a pool ran out, so the event has to be taken again
    ("may_have_garbage", I64),  # whether a history has been replaced since entries were last collected
    ("found", I64),  # problems so far
    ("serial", I64),  # of the access, for the memo
    ("published", I64),  # the clock that it releases, or -1 before that is needed
    ("acquired", I64),  # the clock that it has gathered from the writes that it read
    ("pools", POOL, 3),
    ("free_cells", I64, PAGE_SHIFT + 1),  # lists of the blocks that pages have outgrown, by cell size
    ("memo", I64, (MEMO_PLACES, 2)),  # an old history, and the new one that this access makes of it
    ("stack", I64, (MOST_LEVELS, 4)),
    ("kept", I32, LONGEST_HISTORY + 1),
)


class State(NamedTuple):
    """All that the checks remember of a launch, for all its threads."""

    contexts: np.ndarray  # one CONTEXT
    ops: np.ndarray  # OP[instruction]
    sites: np.ndarray  # SITE[instruction, problem]; address 0 is none
    regions: np.ndarray  # REGION, by address
    pages: np.ndarray  # int64: 0, or its first cell << 4 | log2 of the bytes of a cell
    cells: np.ndarray  # int32: the newest entry
    entries: np.ndarray  # ENTRY
    # int32[hash, 3]: a history, an instruction, and the workgroup above which that does nothing to it
    quiet: np.ndarray
    clocks: np.ndarray  # int32[node, field or child]
    clock_marks: np.ndarray  # uint8[node]
    waves: np.ndarray  # WAVE, machine after machine
    meetings: np.ndarray  # MEETING: those of the clusters, then machine after machine
