"""The micro-op format: what the semantics emit and the engine runs.

A value is a word (32 bits), a double (64 bits) or a lane mask. A uniform word or double lies in
consecutive bytes; a per-lane word fills a row of 64 lanes, and a per-lane double two rows, low half
first. A wave32 uses the first half of each row.
"""

from __future__ import annotations

import numpy as np

LANES = 64
ROW = 4 * LANES
TEMPORARY_BYTES = 8192 * ROW

# An operand is `byte offset << 3 | base`. The last four bases are VGPRs moved by a run-time index.
TEMPORARY, CONSTANT, SCALAR, VECTOR, SRC0, SRC1, SRC2, DST = range(8)

FIELDS = ("code", "last", "dst", "a", "b", "c", "mask", "size", "flags")
MICRO_OP = np.dtype([(field, np.int32) for field in FIELDS])

# Words of wave state behind the named scalar registers of isa/program.py.
SCC = 132  # a lane mask, all ones or all zeros
MODE = 134
WAVE_IN_WORKGROUP = 135
WAVE_SERIAL = 136  # the wave's number in the launch
CLUSTER_RANK = 137  # the workgroup's number in its cluster
SPARE_HARDWARE_REGISTERS = 138  # 64 that hold what was written and do nothing else
SCALAR_WORDS = 208

# The MODE bits that change what instructions do: rounding, denormals, DX10 clamp, IEEE,
# FP16 overflow, VGPR indexing and VSKIP.
MODE_KEY = 0x3FF | 1 << 23 | 3 << 27

# Device addresses that belong to no array.
KERNARG_ADDRESS = 0x6_0000_0000
PACKET_ADDRESS = 0x6_4000_0000
QUEUE_ADDRESS = 0x6_8000_0000
SCRATCH_ADDRESS = 1 << 40  # every wave sees its own scratch here
SHARED_APERTURE = 1 << 48
PRIVATE_APERTURE = 2 << 60  # gfx1250 code tells a private pointer by its top six bits
NO_LDS_ADDRESS = 0x7FFFFFFF  # where Triton sends the lanes that it masks, before the offset is added

# Lane operations, as result:sources, where w is a word, d a double and m a mask. Each also has a
# uniform form, `s_` and its name. Per-lane results are written, or for a mask set, only in `mask`.
_EITHER_WIDTH = {
    "x:x": "mov popcount clz ctz reverse sqrt floor trunc rint",
    "x:xx": "add sub mul and or xor umin umax smin smax fadd fsub fmul fdiv fmin fmax",
    "x:xw": "shl shr sar",
    "x:xxx": "fma",
    "x:xxm": "select",
    "m:x": "signalling",
    "m:xx": "eq ne ult ule slt sle feq flt fle",
}
_ONE_WIDTH = {
    "d:w": "zext sext f32_to_f64 i32_to_f64 u32_to_f64",
    "d:ww": "join",
    "w:d": "f64_to_f32 f64_to_i32 f64_to_u32",
    "w:w": "i32_to_f32 u32_to_f32 f32_to_f16 exp2_f32",
    "w:www": "pick_bytes",  # as v_perm_b32
    "w:ww": "f16_to_f32",  # of the half that starts at bit b
    "d:d": "exp2 log2 sin",
}
LANE_OPS = {
    f"{name}{bits}": shape.replace("x", width)
    for shape, names in _EITHER_WIDTH.items()
    for name in names.split()
    for bits, width in ((32, "w"), (64, "d"))
} | {name: shape for shape, names in _ONE_WIDTH.items() for name in names.split()}

CROSS_LANE_OPS = (
    "broadcast32",
    "broadcast64",
    "gather",  # dst[lane] = the words at a, indexed by b[lane] & size
    "scatter",  # dst = 0, then dst[b[lane] & 63] = a[lane] for the lanes of c
    "read_lane",  # uniform dst = a[b & 63]
    "copy",  # `size` rows
    "s_copy",  # `size` uniform words
    "widen_halves",  # each of `size` rows of two f16 gives two rows of f32; a signalling NaN may turn quiet
    "product",  # `size` rows of dst = a @ b + c, placed by the table at `mask`; see engine/matrix_core.py
    "sparse_product",  # the same, leaving out the elements of a that are ABSENT
    "skip",  # unless a, leave out the next `size` micro-ops
    "fused",  # host code, whose address is in `size` and `flags`, stands in for the next few
    "rounding",  # the host rounds as MODE's two bits `size` say, until the next of these
)

# The operations that touch memory or the wave's control state. The address is a, and `size` counts
# bytes per lane. In global memory b is the bytes in range per lane and c the step between dwords; in the
# LDS b is a uniform offset. A load to registers writes only the lanes of `mask`; one to a temporary, all.
_OTHER_OPS = (
    "load",
    "store",  # dst holds the data
    "add_words",  # the most common atomic: it adds the row c, and dst gets what each lane found
    "atomic_read",  # with atomic_write a loop, over sets of lanes that have distinct addresses
    "atomic_write",  # c holds what the lanes found
    "scalar_load",
    "branch",  # to the instruction's label if a
    "jump",  # to address a
    "next_address",
    "end",
    "barrier_signal",  # dst: whether this wave was the first
    "barrier_wait",  # for the signal bits `size`
    "index",  # the operand base `size` is moved by a registers
    "mode_changed",
    "clock",
    "sleep",
    "fault",  # with message `size`, in the lanes of a
    "service",  # if a, Python runs handler `size` before the wave goes on
    "route",  # records a, the lane that each of `mask` takes its value from
)

NAMES = (*LANE_OPS, *(f"s_{name}" for name in LANE_OPS), *CROSS_LANE_OPS, *_OTHER_OPS)
CODES = {name: code for code, name in enumerate(NAMES)}
(
    LOAD,
    STORE,
    ADD_WORDS,
    ATOMIC_READ,
    ATOMIC_WRITE,
    SCALAR_LOAD,
    BRANCH,
    JUMP,
    NEXT_ADDRESS,
    END,
    BARRIER_SIGNAL,
    BARRIER_WAIT,
    INDEX,
    MODE_CHANGED,
    CLOCK,
    SLEEP,
    FAULT,
    SERVICE,
    ROUTE,
) = (CODES[name] for name in _OTHER_OPS)

NO_OPERATION = (CODES["s_mov32"], True, *[0] * (len(FIELDS) - 2))

# Flags of memory operations. An LDS operation has the number of its bank rule above them.
IN_LDS = 1
MAY_POLL = 2
ONLY_LOOKS = 4  # in a dry run: it works out its addresses, and moves no data but scratch
RULE_SHIFT = 8

WORKGROUP_BARRIER, NAMED_BARRIER, CLUSTER_BARRIER = 1, 2, 4  # a wave's signal bits

# A matrix product works on groups of this many runs of this many lanes.
PRODUCT_GROUP, PRODUCT_RUN = 8, 16
ABSENT = 0xFFFFFFFF  # a NaN that no narrower format widens to
