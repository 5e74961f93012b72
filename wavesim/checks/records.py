"""The records of the checks.

Operations that finish in order among themselves form a stream, and each has a number in its wave's
stream. A wait for N on a counter proves that those with at least N younger ones in their stream are done.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from wavesim.base.dtypes import record
from wavesim.native.jit import jit

I8, U8, I16, I32, I64 = np.int8, np.uint8, np.int16, np.int32, np.int64

STREAMS = 16  # stream 0 is none
MOST_WAVES = 32  # of a workgroup
FIRST_VGPR, FIRST_AGPR, REGISTERS = 256, 1280, 1536  # all registers are numbered together, SGPRs first
RECENT = 32  # instructions, and waits on a stream, that are remembered
SYNC_OBJECTS = 2 + 61  # the workgroup's barrier in alternate generations, then the others by hash
UNLIMITED = 1 << 30  # in `Report.loosest`: nothing relied on the wait

signed: Any = np.int64  # numba makes a float of arithmetic that mixes int64 and uint64

# What can be found at an instruction. LDS_IN_FLIGHT is a race that a wait before the barrier would mend.
MISSING_WAIT, LDS_IN_FLIGHT, LDS_RACE, HAZARD, ALU_WAIT, UNINITIALIZED, BARRIER_MISMATCH = range(7)
SITE_KINDS = 7

# What an instruction does, as bits.
WAITS = 1  # for a counter
SIGNALS = 2  # a barrier
AWAITS = 4  # a barrier
ENDS = 8  # its wave
EVERY_LANE = 16  # it reads lanes whatever EXEC says
HAS_ROUTE = 32  # it moves values between lanes
IS_VALU = 64  # it waits while a matrix instruction keeps the vector ALU
SPINS = 128  # an LDS read that a loop repeats until it changes
IS_SCALAR = 256  # it runs whatever EXEC says
COUNTS_AS_VALU = 512  # in the hazards whose distance is one of VALU instructions
IS_MATRIX = 1024
PUBLISHES = 2048  # other workgroups may now rely on what was waited for
OPENS_HAZARD = 4096  # some instruction has to keep its distance from this one
IS_SPARSE = 1 << 13  # a matrix instruction that reads C from the registers of D
ACCUMULATES = 1 << 14  # an LDS atomic whose result depends on what was there
MAY_USE_SCRATCH = 1 << 15
HOLDS_EXEC = 1 << 16  # until its addresses are translated
MAY_OVERTAKE = 1 << 17  # a load that may write its registers before an earlier one of its stream does
AWAITS_MATRIX = 1 << 18  # it does not start until earlier matrix instructions have finished
TAKES_TICKET = 1 << 19  # an LDS atomic whose result may decide a branch

# When a row or a column of a matrix operand counts as unwritten.
ANY_BYTE, ANY_DWORD, EVERY_DWORD = range(3)
# What is known of a wave's scratch.
UNTOUCHED, FOLLOWED, UNKNOWN = range(3)


# An instruction.
OP = record(
    ("flags", I32),  # the bits above
    ("first_read", I32),  # in `Tables.touches`, where its reads come first
    ("first_write", I32),
    ("end", I32),  # of its writes
    ("first_hazard", I32),  # in `Tables.hazards`: the pairs that it is the second of
    ("end_hazard", I32),
    ("first_line", I32),  # in `Tables.lines`
    ("end_line", I32),
    ("transpose", I16),  # 1 + its place in `Tables.transposes`, or 0
    ("stream", I16),  # that guards its result
    ("lds_stream", I16),  # of a flat instruction's LDS half
    ("translation_stream", I16),  # on xcnt, which guards its sources until its addresses are translated
    ("published_stream", I16),  # whose operations all finish before it arrives at a barrier in LDS
    ("barrier", I16),  # 0 for the workgroup's, 1 for a named one
    ("wait_states", I16),  # that it puts between its neighbours
    ("passes", I16),  # of a matrix instruction
    ("holds_valu", I16),  # the wait states for which that keeps the vector ALU
    ("foregone", I32),  # instructions from it on whose events follow from its own
    ("limits", I8, STREAMS),  # the count that it waits for on each stream, or -1
)

# One register that an instruction reads or writes.
TOUCH = record(
    ("register", np.uint16),
    ("halves", U8),  # a bit for each half that is touched
    ("part", U8),  # the halves that a write changes, or that a store takes of its data
    ("is_observable", U8),  # it decides a branch or an address, or is stored to memory
    ("is_data", U8),  # of a store
    ("operand", I8),  # its position; -1 if it is implied, or read only to keep some of its bits
)

# What becomes of a source's bits. A packed instruction computes on padding too, along with its neighbour.
COMPUTED, PACKED, REARRANGED, COPIED = range(4)

# How one half of a written register depends on the instruction's reads, which have a bit each.
FLOW = record(
    ("any_of", I64),  # it is unwritten in a lane in which one of these is
    ("all_of", I64),  # or all of these are
    ("if_set", I64),  # of a select: the source that a lane takes if its bit of the mask is set
    ("if_clear", I64),
    ("mask", I64),
    ("lows", I64),  # a read counts as unwritten if its low half is, where it has a bit here
    ("highs", I64),  # and its high half is, where it has one here; with neither bit, if either half is
    ("routed", I64),  # these come from other lanes
    ("route", I32),  # 1 + the place in `Tables.routes` that says from which, or 0
    ("fate", I32),  # COMPUTED, PACKED, REARRANGED or COPIED
)

# As a `Route` of the semantics.
ROUTE = record(
    ("lanes", I8, 64),
    ("enabled", I64),
    ("is_recorded", U8),  # the event's access has the lanes
    ("ignores_exec", U8),
    ("reads_inactive", U8),
    ("keeps", U8),
)
MOST_RESULTS = 64  # registers that one instruction writes

# A row of A or a column of B, or of their indices or scales, and the elements of D that depend on it.
LINE = record(
    ("operand", I64),
    ("test", I64),  # ANY_BYTE, ANY_DWORD or EVERY_DWORD
    ("sources", I64, 16),  # its lanes in each of the operand's registers
    ("results", I64, 32),  # theirs in each of D's
)

# A transposing load. Element `e` of a lane is element `lane % elements` of what `sources[e, lane]` loaded.
TRANSPOSE = record(("bits", I64), ("elements", I64), ("sources", I8, (16, 64)))

# Two instructions that may be too close together. The second is the one that lists the pair.
HAZARD_PAIR = record(
    ("first", I32),
    ("needed", I32),  # wait states between them
    ("counts_valus", I32),  # `needed` is in VALU instructions instead
)

STREAM = record(
    ("ordered", I64),  # if not, only a wait for 0 proves anything
    ("capacity", I64),  # the highest count of its counter
    ("copies_to_lds", I64),  # it has copies between memory and LDS, which a wave's LDS accesses may pass
)

# A register of a wave.
REGISTER = record(
    ("low", I64),  # the lanes whose low half comes from nothing that was written
    ("high", I64),  # and those whose high half does
    ("suspect", I64),  # all those, and the lanes in which only single bytes do
    ("compared", I64),  # of an unwritten lane mask: the lanes whose bits came from unwritten values
    ("origin", I64),  # of that value: the instruction that first read it << 32 | the register that it read
    ("lanes", I64),  # that a load in flight will write
    ("number", I32),  # of that load, in `stream`
    ("second_number", I32),  # in `second_stream`
    ("load", I32),  # its instruction
    ("earlier_number", I32),  # of the load in `stream` that writes the half beside `last_halves`
    ("earlier_load", I32),
    ("held_number", I32),  # of the operation that may have to read the register again, in `held_stream`
    ("holder", I32),  # its instruction
    ("stream", U8),  # of the load; 0 if none is in flight
    ("second_stream", U8),  # of a flat load whose lanes went both to memory and to LDS
    ("held_stream", U8),  # the holder's `translation_stream`; 0 if there is no holder
    ("halves", U8),  # that the loads in flight will write
    ("last_halves", U8),  # that the last of them will
)

WAVE = record(
    ("index", I64),  # in its workgroup
    ("signals", I64),  # how often it has signalled the workgroup's barrier
    ("barrier", I64),  # the instruction that last did, or -1
    ("partner", I64),  # the first wave that it met at a barrier other than its own, or -1
    ("own_barrier", I64),  # the instructions that the two were at
    ("partner_barrier", I64),
    ("scratch", I64),  # UNTOUCHED, FOLLOWED or UNKNOWN
    ("next_instruction", I64),  # unless a branch is taken
    ("acquires", I64),  # the barrier that it waits at, whose clock it takes with its next event; or -1
    ("wait_states", I64),  # so far
    ("valus", I64),  # instructions so far with COUNTS_AS_VALU
    ("last_matrix", I64),  # `valus` after its latest matrix instruction
    ("matrix_free", I64),  # `wait_states` when the matrix pipe is free again
    ("valu_free", I64),  # and when the vector ALU is
    ("holder", I64),  # the place in `recent` of the matrix instruction that keeps it, or -1
    ("executed", I64),  # instructions so far with OPENS_HAZARD
    ("issued", I32, STREAMS),  # operations so far, which is the number of the youngest
    ("waits", I32, STREAMS),  # so far
    # At its last two barriers: the latest wait on each stream, or -1, and the operations issued before that.
    # Stream 0 has the barrier itself.
    ("barrier_waits", I32, (2, STREAMS, 2)),
    ("recent_waits", I32, (STREAMS, RECENT, 3)),  # a ring: instruction, operations issued, those proved done
    ("recent", I64, (RECENT, 3)),  # a ring of the `executed`: instruction, `wait_states` and `valus` after it
)

WORKGROUP = record(
    ("signals", I64),  # the most of any of its waves
    ("first_waves", I64, 2),  # to arrive at its last two barriers
    ("first_barriers", I64, 2),  # the instructions that those were at
    ("ended", I64),  # waves
    ("has_marks", I64),  # an unwritten value has been stored in its LDS
)

# An epoch, as in vector-clock race detection, names an access by its key (wave * STREAMS + stream) and its
# number in that stream. Here it also holds the instruction, and in bit 31 whether it is atomic. Zero is none.
INSTRUCTION_SHIFT, KEY_SHIFT, KEY_MASK, NUMBER_MASK = 41, 32, MOST_WAVES * STREAMS - 1, 0x7FFFFFFF

# The shadow of some bytes of LDS.
CELL = record(
    ("write", I64),  # the epoch of the last write
    ("read", I64),  # that of the last read since
    (
        "other_read",
        I64,
    ),  # that of the last read by another wave than `read`'s, or of the store before an atomic
    ("other_atomic", I64),  # that of the last atomic that joined an atomic `write` in no order
    ("same_writers", I64),  # a bit for each wave that raced with `write` but stored the same value
)
WIDEST_CELL = 16  # bytes

# One kind of finding at one instruction. From `workgroup` on, it describes the lowest wave's first case.
SITE = record(
    ("count", I64),  # of the executions that had it
    ("kind", I64),
    ("last_event", I64),  # that was counted
    ("workgroup", I64),
    ("wave", I64),
    ("event", I64),
    ("lanes", I64),
    ("other", I64),  # the earlier instruction: the load, the access, the pair's first or the first reader
    ("other_wave", I64),
    ("subject", I64),  # the register, the LDS address or the pair's index
    ("writes", I64),  # whether this instruction writes the subject
    ("other_writes", I64),
    ("stream", I64),  # of the operation in flight; of an ALU_WAIT, the rule
    ("number", I64),  # of that operation
    ("issued", I64),  # operations of that stream so far
    ("barrier", I64),  # the last that the wave passed, or -1
    ("wait", I64),  # the instruction of the wait that left it in flight, or -1
    ("younger", I64),  # operations behind it, which is the count that would do; of a hazard, the distance
    ("excused", I64),  # a matrix instruction lay between the pair, which may have kept them apart
)

# Where the checks are, in one thread.
CONTEXT = record(
    ("event", I64),  # how many have been checked
    ("instruction", I64),
    ("workgroup", I64),
    ("wave", I64),
    ("has_flags", I64),  # anything but the workgroup's barrier can order waves
    ("finds_excess", I64),  # waits that are stricter than needed are looked for
    ("alu_rules", I64),  # those of alu_waits.py that apply
    ("wave_size", I64),
    (
        "results",
        I64,
        (MOST_RESULTS, 2),
    ),  # room for the state of a result, by half, that may overlap its sources
    ("written_lanes", I64, MOST_RESULTS),
    ("suspect_lanes", I64, MOST_RESULTS),
    ("result_origins", I64, MOST_RESULTS),
    ("origins", I64, 256),  # 1 + the origin of an unwritten value, by its mark in memory
    ("remarks", I64),  # findings so far, and races that only the stored values made harmless
    ("replaying", I64),  # the events are those kept of an earlier workgroup, which have no stored values
)


class Tables(NamedTuple):
    """What the checks know of a program from its text."""

    ops: np.ndarray  # OP[instruction], and an empty one for running off the end
    touches: np.ndarray  # TOUCH
    flows: np.ndarray  # FLOW[touch, half]
    routes: np.ndarray  # ROUTE
    hazards: np.ndarray  # HAZARD_PAIR
    streams: np.ndarray  # STREAM[STREAMS]
    lines: np.ndarray  # LINE
    transposes: np.ndarray  # TRANSPOSE
    alu_ops: np.ndarray  # ALU_OP[instruction], if any rule of alu_waits.py applies


class Report(NamedTuple):
    """What one thread has found."""

    sites: np.ndarray  # SITE[instruction, kind]
    loosest: np.ndarray  # int32[instruction, stream]: the loosest count that would have done for a wait


@jit
def note(sites: np.ndarray, context: Any, kind: int, lanes: int) -> bool:
    """Count a finding once for each execution. True if the caller is to describe this one: the first."""
    site = sites[context.instruction, kind]
    if site.last_event == context.event:
        return False
    site.last_event = context.event
    context.remarks += 1
    site.count += 1
    earlier = context.workgroup * MOST_WAVES + context.wave < site.workgroup * MOST_WAVES + site.wave
    if site.count == 1 or earlier:
        site.workgroup, site.wave, site.lanes = context.workgroup, context.wave, lanes
        site.kind, site.event = kind, context.event
        return True
    return False
