"""Transposing loads: a column-major matrix is read as the guides draw it, and lands row by row."""

import numpy as np

from tests.instructions.case import Case, packed_bits
from tests.instructions.memory_case import holding, lanes_of, matching, registers

# Figure "WMMA Load-Transpose Instructions" of the CDNA5 guide: the lane that reads each column of K. Where
# a column takes two lanes, there is a list for rows 0 to 7 and one for rows 8 to 15.
WMMA_READERS = {
    16: [[*range(8), *range(16, 24)], [*range(8, 16), *range(24, 32)]],
    8: [[first + n for first in firsts for n in range(4)] for firsts in ((0, 8, 16, 24), (4, 12, 20, 28))],
    6: [[first + n for first in (0, 8, 16, 24, 4, 12, 20, 28) for n in range(4)]],
    4: [[first + n for first in (0, 16, 8, 24) for n in range(8)]],
}


def _wmma_case(name, bits, wave_size=32):
    readers = np.array(WMMA_READERS[bits])
    depth = readers.shape[1]
    columns = np.random.default_rng(0).integers(0, 2**bits, (depth, 16))
    memory = packed_bits(columns, bits)
    address = np.full(wave_size, 1 << 30, np.uint32)
    address[readers] = (np.arange(depth) * 16 + np.arange(len(readers))[:, None] * 8) * bits // 8
    # Lanes 0 to 15 hold the first half of K for their row, and a wave64 halves each lane's share again.
    rows = np.vstack(np.hsplit(columns.T, 2))
    expected = packed_bits(np.vstack(np.hsplit(rows, wave_size // 32)), bits)
    data, in_lds = registers(8, expected.shape[1]), name.startswith("ds_")
    given = {"v1": address} | ({"exec": 1} if in_lds else {})  # LDS loads ignore EXEC
    code = f"{name} {data}, v1" + ("" if in_lds else ", s[0:1]")
    return Case(
        code, given, {data: expected}, wave_size=wave_size, **holding("lds" if in_lds else "", memory)
    )


def _mfma_case(name, size, bits):
    """Each run of 16 lanes reads a block of K x 16 elements in order, and a lane gets one of its columns."""
    blocks = np.random.default_rng(0).integers(0, 2**bits, (4, 8 * size // bits, 16))
    memory = np.pad(packed_bits(blocks.reshape(64, -1), bits), ((0, 0), (0, 16 - size)))
    expected = packed_bits(blocks.transpose(0, 2, 1).reshape(64, -1), bits)
    data = registers(8, size)
    return Case(f"{name} {data}, v2", {"v2": 16 * lanes_of("gfx950")}, {data: expected}, lds=memory)


def cases(target):
    for found in matching(target, r"ds_read_b(\d+)_tr_b(\d+)"):
        yield _mfma_case(found[0], int(found[1]) // 8, int(found[2]))
    for found in matching(target, r"\w+_load_tr(\d+)_b\d+"):
        yield _wmma_case(found[0], int(found[1]))
    for found in matching(target, r"global_load_tr_b(\d+)"):
        for wave_size in (32, 64):
            yield _wmma_case(found[0], int(found[1]) // 8, wave_size)
    if target == "gfx950":
        yield Case("ds_read_b64_tr_b16 v[8:9], v1", {"v1": 0, "exec": 1}, fault="every lane active")
        yield Case("ds_read_b64_tr_b16 v[8:9], v1", {"v[8:9]": 5, "exec": 0}, {"v[8:9]": 5})
