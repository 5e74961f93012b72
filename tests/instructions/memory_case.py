"""What the cases of the memory families share: data, descriptors, and the operands of each address space."""

import re

import numpy as np

from tests.instructions.case import CDNA, default_wave_size, register_range
from wavesim.isa.targets import mnemonics

RECORD = 32  # bytes for each lane
POISON = 0x7FFB7FFB


def matching(target, pattern):
    return [found for name in sorted(mnemonics(target)) if (found := re.fullmatch(pattern, name))]


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def lanes_of(target):
    return np.arange(default_wave_size(target), dtype=np.uint32)


def registers(first, size, file="v"):
    """Those that hold `size` bytes."""
    return register_range(file, first, -(-size // 4))


def descriptor(target, records, stride=0, flags=None):
    """Code that turns the pointer in s[0:1] into a descriptor in s[0:3]; by default of a raw buffer."""
    if target == "gfx1250":
        high, records, flags = records % 128 << 25, records >> 7, (flags or 0) | stride << 12 | records >> 39
    else:
        high, flags = stride << 16, (0x20000 if target in CDNA else 0x30004000) if flags is None else flags
    return f"s_or_b32 s1, s1, {high:#x}\ns_mov_b32 s2, {records % 2**32:#x}\ns_mov_b32 s3, {flags:#x}\n"


def vector_pointer(target):
    """Code for v[2:3] = s[0:1] + v1."""
    return f"v_mad_u64_u32 v[2:3], {'s[20:21]' if target in CDNA else 'null'}, v1, 1, s[0:1]\n"


def shared_pointer():
    return "s_mov_b64 s[0:1], src_shared_base\nv_mov_b32 v2, v1\nv_mov_b32 v3, s1\n"


def spaces(target, family):
    """Ways to reach byte v1 + 8 of a memory: its name, code to prepare, and the operands around the data."""
    return {
        "ds": [("lds", "", "v1", " offset:8")],
        "global": [
            ("*s[0:1]", "", "v1", ", s[0:1] offset:8"),
        ],
        "flat": [
            ("*s[0:1]", vector_pointer(target), "v[2:3]", " offset:8"),
            ("lds", shared_pointer(), "v[2:3]", " offset:8"),
        ],
        "buffer": [("*s[0:1]", descriptor(target, 4096), "", ", v1, s[0:3], s4 offen offset:4")],
    }["global" if family == "cluster" else family]


def holding(memory, contents):
    """The arguments of a Case whose memory of that name starts with `contents`."""
    return {"lds": contents} if memory == "lds" else {"buffers": {"s[0:1]": contents}}


def addressing(target):
    """Registers for `spaces`: lanes own the records in reverse, and the last lane is off."""
    lane = lanes_of(target)
    return {"v1": RECORD * lane[::-1], "s4": 4, "exec": (1 << len(lane) - 1) - 1}


def joined(*operands):
    return ", ".join(each for each in operands if each)
