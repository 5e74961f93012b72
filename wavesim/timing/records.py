"""The records that the compiled model works on. All of its state is in these, so it can stop and resume."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from wavesim.base.dtypes import record

I8, I32, I64, F64 = np.int8, np.int32, np.int64, np.float64

NEVER = 1 << 53
STARVED, DONE, PAUSED = -1, -2, -3

# What a cycle of a wave is put down to; `profile.Cause` gives these their names.
(
    ISSUE, ARBITRATION, VALU_BUSY, MATRIX_BUSY, LDS_BUSY, MEMORY_BUSY, WAIT_LDS, WAIT_MEMORY, WAIT_SCALAR,
    BARRIER, DEPENDENCY, BRANCH, NOP,
) = range(CAUSES := 13)  # fmt: skip

# The port through which an instruction leaves its wave. SIMPLE may pair with another wave's VALU
# instruction, and UNPAIRED never does; PACKED cannot run under a matrix instruction either.
(
    PORT_SEQUENCER, PORT_SCALAR, PORT_BRANCH, PORT_LDS, PORT_MEMORY, PORT_VALU, PORT_SIMPLE, PORT_UNPAIRED,
    PORT_PACKED, PORT_MATRIX,
) = range(PORTS := 10)  # fmt: skip

# The pipes whose busy cycles are counted.
PIPE_NONE, PIPE_SCALAR, PIPE_VALU, PIPE_TRANSCENDENTAL, PIPE_MATRIX, PIPE_LDS, PIPE_MEMORY = range(PIPES := 7)

# What an instruction does besides occupying its port and pipe.
(
    PLAIN, LDS_ACCESS, VECTOR_ACCESS, SCALAR_ACCESS, JUMP, SLEEP, SET_PRIORITY, RAISE_PRIORITY,
    SET_VGPR_BANKS, SIGNAL, AWAIT_SIGNALS, SIGNAL_AND_AWAIT, UNSEEN_BARRIER, END,
) = range(14)  # fmt: skip

# When a counter that an instruction raised falls again. The first two each keep an order of their own.
IN_ORDER, IN_ORDER_OF_STORES, ANY_ORDER, ON_ACCEPT = range(4)

# The levels of the memory hierarchy. The scalar cache stands beside L1.
L1, L2, LAST_LEVEL, DRAM, SCALAR_CACHE, ATOMICS = range(LEVELS := 6)
# As a source of lines, in L1's place: an L2 hit on a line that another unit's miss has yet to bring.
IN_FLIGHT, SOURCES = L1, DRAM + 1

# An instruction's cache policy, as bits.
BYPASSES_L1, BYPASSES_L2 = 1, 2

ABSENT, ACTIVE, AT_BARRIER, PARKED, ARRIVING = range(5)

MAX_COUNTERS = 10
QUEUE = 64  # the length of every ring of pending work; a power of two
MAX_IN_FLIGHT = 1024  # cache lines
MAX_DATA_BANKS = 64
MAX_SIMD_WAVES = 64
MAX_REMEMBERED_LAUNCHES = 64
WAYS = 8
FIRST_VGPR = 136  # in the scoreboard, which starts with the SGPRs
DESTINATION_FIELD, NO_FIELD = 3, 4  # of s_set_vgpr_msb, after those of the three sources
SCOREBOARD = FIRST_VGPR + 1024 + 32


OP = record(
    ("action", I8),
    ("port", I8),
    ("pipe", I8),
    ("wait_cause", I8),  # of a wait for this instruction
    ("waits_for_matrix", np.bool_),  # cannot start while the matrix pipe is busy
    ("hinted", np.bool_),  # an s_delay_alu makes it wait for its operands before it issues
    ("is_free", np.bool_),  # supposed away: not even its code is waited for
    ("stores", np.bool_),
    ("private", np.bool_),  # it reaches scratch
    ("policy", I8),
    ("ends_block", np.bool_),  # it holds the last byte of a block of code
    ("first_block", np.uint8),  # which of a wave's two blocks its first and last bytes are in
    ("last_block", np.uint8),
    ("waits", I8),
    ("raises", I8),
    ("reads", I8),
    ("writes", I8),
    ("value", I32),  # the priority, register banks or length of sleep; a scalar load's line, by its text
    ("code_bytes", I32),
    ("code_line", I32),  # of the instruction cache, from the program's first
    ("power", np.float32),  # the share of the VALU's most that it draws
    ("idle", I32),  # cycles before it issues
    ("issue_cycles", I32),  # until its wave's next instruction
    ("cycles", I32),  # in its pipe; of an LDS instruction, when addresses are unknown
    ("shared_cycles", I32),  # in the VALU's front end, or on the LDS's return port
    ("latency", I32),
    ("queue_entries", I32),
    ("bytes", I32),  # per wave
    ("blocks", I32, PORTS),  # cycles for which it closes each port of its SIMD
    ("delays", I32, PORTS),  # cycles before its own wave may use each port
    ("wait_counter", I8, 4),
    ("wait_count", I8, 4),
    ("raise_counter", I8, 4),
    ("raise_order", I8, 4),
    ("read", np.int16, 14),  # scoreboard entries
    ("read_field", I8, 14),  # which field of s_set_vgpr_msb extends each
    ("write", np.int16, 6),
    ("write_count", I8, 6),
)

STATISTICS = record(
    ("cycles", I64, CAUSES),
    ("issued", I64),
    ("in_one_tag_bank", I64),  # how often a load's many lines all were
    ("awaited", I64),  # the instruction that this one waited for longest, by majority vote
    ("awaited_votes", I64),
)

# What an instruction did with its lanes. All but the first are of vector memory instructions.
USE = record(
    ("active_lanes", I64),
    ("lanes", I64),  # that reached memory
    ("bytes", I64),
    ("lines", I64),
    ("rivals", I64),  # lanes of an atomic that repeated an address
    ("is_scratch", np.bool_),
    # Of the access with the most lines.
    ("most_lines", I64),
    ("address", I64),  # its first lane's
    ("run", I64),  # the bytes for which its lanes follow each other from there
    ("pitch", I64),  # from one such run to the next; 0 if there is only one, or no rule
)
USE_SUMS = ("active_lanes", "lanes", "bytes", "lines", "rivals")

WAVE = record(
    ("state", I32),
    ("simd", I32),
    ("position", I32),  # in its SIMD, by age
    ("slot", I32),
    ("serial", I32),
    ("instruction", I32),  # the next to issue
    ("previous", I32),
    ("cause", I32),  # of the longest hold since `start`
    ("port_cause", I32),
    ("last_action", I32),
    ("awaited_entry", I32),
    ("vgpr_banks", I32),
    ("code_line", I32),  # that it last fetched from
    ("asked", np.bool_),  # the producer has been asked for its next event
    ("signals", I64),
    ("start", I64),  # when its last instruction had issued
    ("ready", I64),
    ("operands_ready", I64),
    ("longest_hold", I64),
    ("drained", I64),
    ("block_ready", I64, 2),
    ("not_before", I64, PORTS),
    ("head", I64, MAX_COUNTERS),
    ("tail", I64, MAX_COUNTERS),
    ("last_in_order", I64, (MAX_COUNTERS, ANY_ORDER)),
    # Outstanding operations by rising time of completion.
    ("pending_done", I64, (MAX_COUNTERS, QUEUE)),
    ("pending_instruction", I32, (MAX_COUNTERS, QUEUE)),
    ("pending_entry", I32, (MAX_COUNTERS, QUEUE)),
    ("scoreboard", I64, SCOREBOARD),  # 2 * the cycle of the result, plus 1 if the VALU makes it
)

SIMD = record(
    ("next", I64),  # 256 * the cycle of its next issue, plus that wave's rank
    ("last_shared", I64),  # when it last used a port that SIMDs share
    ("last_valu", I64),
    ("waves", I64),
    ("open", I64, PORTS),
    ("pipe_free", I64, PIPES),
    ("queued", I64),
    ("queue", I64, QUEUE),
    ("ready", I64, MAX_SIMD_WAVES + 1),
    ("port", np.uint8, MAX_SIMD_WAVES),
    ("rank", np.uint8, MAX_SIMD_WAVES),  # 64 * (3 - priority) + position
    ("ring", I64, MAX_SIMD_WAVES),
)

GROUP = record(
    ("live", I64),
    ("openings", I64),
    ("last_signal", I64),
    ("opened", I64),
    ("end", I64),
    ("phase", I64),  # of the launch, for its hit rates
    ("weight", F64),  # the lines of the whole GPU that one of its lines stands for
)

LDS_PORT = record(("free", I64), ("queued", I64), ("queue", I64, QUEUE))

CHANNEL = record(
    ("free", F64),  # the cycle from which it is
    ("busy", F64),  # cycles so far
)

MEMORY_PATH = record(
    ("free", I64),
    ("returned", I64),
    ("queued", I64),
    ("missed", I64),
    ("oldest", I64),  # the place in `Memory.held` of the line that its L1 drops next
    ("queue", I64, QUEUE),
    ("in_flight", I64, MAX_IN_FLIGHT),
)

# A line of code in an instruction cache. A last one holds the cache's count of fills.
CODE_LINE = record(("fill", I64), ("arrival", I64))  # fills are numbered from 1

LEVEL = record(
    ("latency", I64),
    ("loaded_latency", I64),
    ("turnaround_latency", I64),
    ("line_cycles", F64),  # for which a line keeps one of its channels
    ("write_cost", F64),  # of a line that is written, in lines
    ("least_store", F64),  # as a share of that
    ("copies", I64),
    ("capacity", I64),  # lines, of all copies
    ("first_set", I64),
    ("sets", I64),  # of a copy; 0 if it has no tags
    ("first_queue", I64),
    ("channels", I64),  # of a copy
    ("channel_shift", I64),  # neighbouring lines stay in one channel for 2 ** this
    ("is_hashed", np.bool_),
    ("miss_credit", F64),
    ("assumed_misses", F64),  # the share of requests that miss when addresses are unknown
    ("lines", I64),  # that it served
    ("inserted", I64),  # lines that its tags lacked
    ("load", F64),  # their busy share of late
    ("write_load", F64),  # the part of it that is for writes
    ("load_cycle", I64),  # up to which those are
)

# An allocation of the launch.
BUFFER = record(
    ("start", I64),  # its first line
    ("end", I64),
    ("warm_first", I64),  # the lines that earlier launches may have left in the caches
    ("warm_end", I64),
    ("warm_share", F64, SOURCES),  # and how many of them are still in each
    ("first_touched", I64),
    ("last_touched", I64),
    ("inserted", I64, SOURCES),  # its lines that each level's tags lacked
)

# Timed units take turns, each running to the end of an epoch, and on until it needs what they share.
CLOCK = record(
    ("epoch", I64),  # cycles
    ("horizon", I64),  # the end of this one
    ("first_unit", I64),  # which has the first turn in it
    ("turn", I64),
    ("unit", I64),  # whose turn it is
    ("pause", I64),  # the end of an epoch, at which Python wants a look
)

UNIT = record(
    # Fixed for a launch.
    ("slot_mask", I64),
    ("wave_size", I64),
    ("waves_per_group", I64),
    ("queued_alu", np.bool_),
    ("has_addresses", np.bool_),
    ("ideal_lds", np.bool_),
    ("ideal_memory", np.bool_),
    ("barrier_cycles", I64),
    ("jump_cycles", I64),
    ("block_cycles", I64),
    ("code_capacity", I64),  # lines of the instruction cache; 0 if the program cannot miss
    ("code_prefetch", I64),
    ("code_miss_cycles", I64),
    ("alu_queue", I64),
    ("alu_queue_cycles", I64),
    ("crossing", I64, 2),  # extra cycles before another unit sees a scalar result, and a VALU result
    ("lds_queue", I64),
    ("lds_split", np.bool_),  # each pair of SIMDs has banks of its own
    ("lds_partition_bytes", I64),  # or each so many bytes have
    ("lds_slot_bytes", I64),  # from one workgroup's allocation to the next
    ("path_simds", I64),
    ("memory_queue", I64),
    ("address_cycles", I64),
    ("path_bytes", I64),
    ("line_shift", I64),
    ("lines_in_flight", I64),
    ("tag_banks", I64),
    ("by_quads", np.bool_),
    ("wide_lanes", I64),  # a cycle
    ("rival_cost", F64),  # of a lane that waits for another's atomic, in lines
    ("shares_queues", np.bool_),  # with other timed units
    ("dies", I64),
    ("die", I64),  # which copy of L2 and of its queues it uses
    ("first_path", I64),  # among those of all timed units
    ("first_ring", I64),
    ("scalar_cache", I64),  # which copy
    ("instruction_cache", I64),
    ("first_entry", I64),  # of its part of the timeline
    ("end_entry", I64),
    # Changing.
    ("now", I64),
    ("end", I64),
    ("next", I64),  # before this cycle it has nothing to do
    ("live", I64),
    ("arrivals", I64),  # waves that are arriving or parked
    ("unfetched", I64),
    ("entries", I64),
    ("busy", I64, PIPES),
    ("lds_free", I64, 8),
    # Of the memory instruction in hand.
    ("path_cycles", I64),
    ("path_data", I64),
    ("in_one_tag_bank", np.bool_),
    ("lines", I64, 256),
    ("lines_of_bank", np.uint64, MAX_DATA_BANKS),  # a bit for each of `lines`
)

# How long a memory instruction took to be accepted and to return, in a recording.
DURATIONS = record(("accept", I32), ("latency", I32))

TIMELINE = record(
    ("wave", I32),  # index into Timeline.waves
    ("instruction", I32),
    ("start", I64),  # start to ready is put down to `cause`
    ("ready", I64),  # ready to issue is put down to `port_cause`
    ("issue", I64),
    ("end", I64),  # the next entry of this wave starts here
    ("done", I64),  # when its result arrived
    ("awaited", I32),  # the entry that it waited for, or -1
    ("cause", I8),
    ("port_cause", I8),
)


class Memory(NamedTuple):
    paths: np.ndarray  # MEMORY_PATH
    levels: np.ndarray  # LEVEL
    tags: np.ndarray  # int64[set, way], the most recent first
    held: np.ndarray  # int64[path, line]: what each L1 holds, in a ring
    queues: np.ndarray  # CHANNEL
    buffers: np.ndarray  # BUFFER
    # Empty if the levels beyond L1 have tags.
    rates: np.ndarray  # float32[phase, instruction, source]: the share of lines that go there
    credits: np.ndarray  # float32[instruction, source]: how many are due
    use: np.ndarray  # USE[instruction]


class Machine(NamedTuple):
    """One CU or WGP. For several, each array of a unit's own has a first axis more."""

    unit: np.ndarray  # UNIT[1]
    ops: np.ndarray  # OP[instruction]
    statistics: np.ndarray  # STATISTICS[instruction]
    simds: np.ndarray
    waves: np.ndarray  # WAVE[ring]
    groups: np.ndarray  # GROUP[slot]
    unfetched: np.ndarray  # int64: a stack of the rings whose next event is needed
    lds_ports: np.ndarray
    code: np.ndarray  # CODE_LINE[instruction cache, line], of all units
    timeline: np.ndarray
    durations: (
        np.ndarray
    )  # DURATIONS[ring, place] of the only unit; empty unless memory times come from a recording
