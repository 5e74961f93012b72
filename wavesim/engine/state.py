"""All that the interpreter knows between calls, as NumPy records, so that it can stop anywhere."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from wavesim.native.microops import LANES

# What unwritten registers and LDS hold: a NaN as f16, bf16, f32 and f64, and a wild address.
POISON = 0x7FFB7FFB
MAY_BE_UNWRITTEN = -1  # as a region's `unset`: a dword that holds POISON was never written

# What a wave is doing.
ENDED, READY, AT_BARRIER, AT_CLOCK = range(4)

# Why the interpreter returned. After the first three, `core.wave` is the wave concerned.
FAULTED, NEEDS_CODE, NEEDS_SERVICE, PAUSED, FINISHED = range(5)

# What the waves did before a pause, as bits.
PROGRESSED, POLLED_MEMORY, POLLED_LDS, GAVE_WAY = 1, 2, 4, 8

BAD_ACCESS, BAD_JUMP, BAD_INDEX, OVER_BUDGET, RAISED = range(1, 6)

# On a GPU the waves of a workgroup keep roughly in step, and production kernels with races rely on that.
STRIDE, ENDLESS_STRIDE = 64, 1 << 62  # instructions

MEMO_BITS, HINT_BITS = 9, 12
ATOMIC_BUCKETS = 1024
STREAM_BITS = 10
_SPAN_WORDS = 4 * LANES  # the widest access, swizzled
_I = np.int64

WAVE = np.dtype(
    [
        ("state", _I),
        ("pc", _I),  # the index of its next instruction, or of the one that it stopped in
        ("resume", _I),  # the micro-op at which that one goes on; -1 between instructions
        ("instructions", _I),  # executed so far
        ("accesses", _I),  # to memory and the LDS, so far
        ("signals", _I),  # the barriers that have opened for it, as bits
        ("awaited", _I),  # and those that it waits for
        ("poll_pc", _I),  # the instruction that may be polling, or -1
        ("poll_signature", _I),  # the address and the value that it last saw
        ("poll_space", _I),  # POLLED_MEMORY or POLLED_LDS
        ("polled", _I),  # the same, once those have repeated
        ("polled_at", _I),  # `instructions` at its last execution
        ("polls", _I),  # repeats since the wave last yielded
        ("patience", _I),  # repeats after which it yields again
        ("looked_at", _I),  # the POLLED_ bits of what it has accessed since it last slept
        ("clock", _I),  # the cycle that it last read
        ("skipped", _I),  # cycles by which its clock is ahead of its instructions, if it is not timed
        ("spin_start", _I),  # the cycle from which it has been waiting for the clock, or -1
        ("waited", _I),  # cycles from then to the last read that did not end the wait
        ("usual_wait", _I),  # the same, of its earlier waits
        ("usual_waits", _I),  # how many in a row were about that long
        ("spun_at", _I),  # `instructions` at its last read in such a loop
        ("spin_trip", _I),  # and the instructions between that read and the one before
        ("allowance", _I),  # the instructions that it may run before its neighbours have to catch up
        ("yields_before_store", _I),  # whether the other waves have yet to catch up before it stores
        ("gave_way_at", _I),  # its count of instructions when it last let other workgroups run first
        ("scalars", _I),  # the host address of its scalar registers
        ("vectors", _I),  # of its vector registers
        ("scratch", _I),  # of its scratch memory
        ("index", _I, 4),  # registers by which src0, src1, src2 and dst are moved
    ]
)

WORKGROUP = np.dtype(
    [
        ("number", _I),  # in the launch
        ("live_waves", _I),  # that have not ended
        ("arrived", _I),  # waves that have signalled the barrier since it last opened
        ("lds", _I),  # a host address
        ("met_unwritten", _I),  # global memory; from then on its events show what each select chose
    ]
)

LENGTH = np.dtype(
    [
        ("instructions", _I),  # of all the waves of a workgroup
        ("longest", _I),  # of one of them
    ]
)

REGION = np.dtype(
    [
        ("start", _I),  # its first device address
        ("end", _I),  # and the one behind its last
        ("host", _I),  # where `start` lies on the host; only the runtime's own memory differs
        ("canonical", _I),  # where caches see `start`: the same in every run
        ("reached_by", _I),  # the pointers that may lead here, as bits of a provenance
        ("unset", _I),  # 1 + its number, for a variable that has no value yet; MAY_BE_UNWRITTEN; else 0
    ]
)

ID_FIELD = np.dtype(
    [
        ("word", _I),  # the scalar register that an id is ORed into
        ("value", _I),  # which id: an index into `core.ids`
        ("shift", _I),  # its first bit
    ]
)
WORKGROUP_ID, CLUSTER_ID, ID_IN_CLUSTER, RANK_IN_CLUSTER = 0, 3, 6, 9

# What an LDS access costs, remembered with the pattern of its addresses.
MEMO = np.dtype(
    [
        ("lanes", _I),
        ("rule", _I),  # from 1
        ("hash", _I),  # of the pattern
        ("cycles", np.int32),  # conflicts included
        ("conflict_cycles", np.int32),
    ]
)

CORE = np.dtype(
    [
        # Rows come first, where they are aligned.
        ("memo_patterns", np.uint32, (1 << MEMO_BITS, LANES)),  # all that follows starts as zeros
        ("pointers", _I, LANES),  # each lane's host address
        ("zeros", np.uint32, _SPAN_WORDS),  # what idle lanes read
        ("sink", np.uint32, _SPAN_WORDS),  # and write
        ("pattern", np.uint32, LANES),  # of an LDS access's addresses, relative to its first lane's
        ("addresses", np.uint32, LANES),  # of an LDS access, with its offset added
        ("loaded", np.uint32, _SPAN_WORDS),  # on its way to some lanes of the registers
        # The same throughout a launch.
        ("wave_size", _I),
        ("lanes", _I),  # the mask of all of a wave's lanes
        ("waves_per_workgroup", _I),
        ("rows", _I),  # a wave's VGPRs and AGPRs
        ("index_limit", _I),  # the most that register indexing may add
        ("lds_bytes", _I),  # as allocated
        ("scratch_bytes", _I),  # of a wave
        ("budget", _I),  # instructions after which a wave has run away
        ("recording", _I),  # whether waves write events
        ("is_dry", _I),  # then only for accesses to memory
        ("stride", _I),  # instructions that a wave may be ahead of its workgroup's others
        ("timed", _I),  # whether the timing model reads them, and gives the clock
        ("store_count", _I),  # if not 0, the address of an int64 that numbers all threads' global stores
        ("gives_way", _I),  # whether a wave lets other workgroups run before it raises a flag
        ("ordered", _I),  # if not 0, the address of a byte for each instruction: must timing catch up first?
        ("order", _I),  # if not 0, the address of an int64 for each workgroup: whose ids it gets
        ("lengths", _I),  # if not 0, the address of a LENGTH for each workgroup
        ("skipped_stores", _I),  # if not 0, the address of the table of engine/skipped_stores.py
        ("grid", _I, 3),
        ("cluster", _I, 3),
        ("provenances", _I),  # the host address of an int64 for each instruction; see semantics/provenance.py
        # The table of regions has those that can be read, then those that can be written, each by address.
        ("readable_regions", _I),
        ("scratch_regions", _I, 2),  # where scratch stands in each half
        # Who is running.
        ("ids", _I, 10),  # of the workgroup that started last
        ("bases", _I, 8),  # the host address that each kind of operand counts from
        ("wave", _I),  # its index in the machine
        ("mode", _I),  # the row of `Tables.starts` for its MODE, or -1
        ("lds", _I),  # the host address of its workgroup's LDS
        ("resuming", _I),  # whether the next call goes on with that wave
        ("turn", _I),  # rises whenever a wave takes over
        ("activity", _I),  # PROGRESSED and POLLED_ bits
        ("retired", _I),  # workgroups that have ended
        ("executed", _I),  # instructions, since Python last asked
        ("stores", _I),  # that may have changed memory; a deadlock makes none
        ("workgroup", _I),  # its number
        ("has_reread", _I),  # whether a load has met one of the skipped stores
        # Why it stopped.
        ("fault", _I),  # BAD_ACCESS and its kin, or 0
        ("fault_lane", _I),  # -1 for a scalar access
        ("fault_address", _I),
        ("fault_writing", _I),  # whether the bad access was a store or an atomic
        ("fault_detail", _I),  # its bytes; a bad index; or the number of a message or of a service
        # The access under way.
        ("provenance", _I),  # the pointers that its address may come from
        ("unset", _I),  # the highest `unset` of the regions that it met
        ("may_be_unwritten", _I),  # whether any of them is MAY_BE_UNWRITTEN
        ("lds_cycles", _I),  # conflicts included
        ("lds_conflict_cycles", _I),
        ("lds_out_of_range", _I),  # whether a lane went beyond the workgroup's LDS
        ("negative_offset", _I),  # whether one was out of its buffer's range for that reason, with checks on
        ("tail", np.uint32, 2),  # a copy of the word in which an array ends
        ("tail_host", _I),  # where that word is
        ("tail_bytes", _I),  # and how much of it is the array's
        # An atomic goes in rounds, within which no two lanes share an address.
        ("atomic_lanes", _I),  # that have yet to take effect
        ("atomic_round", _I),  # the lanes of this round
        ("atomic_epoch", _I),  # rises with each round
        ("atomic_buckets", _I, ATOMIC_BUCKETS),  # by a hash of the address, the last epoch that had it
        ("streams", _I, 1 << STREAM_BITS),  # by a hash of instruction and wave, the last host address
        ("memo", MEMO, 1 << MEMO_BITS),  # for each of `memo_patterns`, whose hash gives the place
        ("memo_hints", np.uint16, 1 << HINT_BITS),  # by a hash of a few lanes, the place that served last
    ],
    align=True,
)

PLACEMENT = np.dtype(
    [
        ("start", _I),  # the address of an instruction, on the device
        ("next_address", _I),
        ("target", _I),  # the index of the instruction that it branches to
        ("accesses_memory", _I),
        ("stores_globally", _I),
        ("is_global_atomic", _I),
        ("spins", _I),  # a load that a loop repeats until its value changes
        ("clock_loop", _I),  # for the clock read of a loop that only waits, its instructions; else 0
        ("chooser", _I),  # of a select, the scalar word at which its lane mask starts; else -1
    ]
)

# The instructions from one on that touch only registers, as one list of micro-ops.
RUN = np.dtype(
    [
        ("start", np.int32),  # -1 if they do nothing
        ("length", np.int32),  # 0 if there is no such list
    ]
)

# Totals for one instruction over the whole launch, timed or not.
COUNTS = np.dtype(
    [
        ("executions", _I),
        ("runs", _I),  # that start here, less those that end just before; `settled` adds them to the above
        ("lds_cycles", _I),  # conflicts included
        ("lds_conflict_cycles", _I),
        ("lds_worst_cycles", _I),  # of its most expensive execution
        ("lds_out_of_range", _I),  # accesses with a lane beyond the workgroup's LDS
        ("negative_offsets", _I),  # buffer accesses with a lane that had one
        ("unset", _I),  # the highest `unset` of the regions that it accessed
    ]
)
MAXIMA = ("lds_worst_cycles", "unset")  # the other counts are sums


def settled(counts: np.ndarray) -> np.ndarray:
    """From the interpreter's counts, which have one for running off the end."""
    total = counts[:-1].copy()
    total["executions"] += total["runs"].cumsum()
    total["runs"] = 0
    return total


class Tables(NamedTuple):
    """A program's micro-ops. Never changed: lowering more makes new tables."""

    modes: np.ndarray  # int64: the values of MODE that there is code for
    starts: np.ndarray  # int32[mode, instruction]: its first micro-op; -1 if none yet
    runs: np.ndarray  # RUN[mode, instruction]
    micro_ops: np.ndarray  # MICRO_OP
    constants: np.ndarray  # the words that constant operands lie in
    rules: np.ndarray  # the bank rules that LDS operations name
    placements: np.ndarray  # PLACEMENT[instruction], and one for running off the end


class InitialState(NamedTuple):
    """What each wave of a workgroup starts with."""

    scalars: np.ndarray  # uint32[wave, word]
    vectors: np.ndarray  # uint32[wave, row, lane], for the first rows
    lds: np.ndarray  # its first bytes
    id_fields: np.ndarray  # ID_FIELD
    entry: int  # the index of the first instruction


def aligned_words(words: int) -> np.ndarray:
    """Unwritten uint32s that start on a cache line."""
    spare = np.empty(words + 16, np.uint32)
    skip = -spare.ctypes.data % 64 // 4
    return spare[skip : skip + words]
