"""The events that waves leave behind: all that timing and analysis know of a run.

Each resident wave has a ring of events, one per instruction executed, and a ring of the memory
accesses that those made. `position & (length - 1)` is the place in a ring. Positions only ever rise,
except that those of an untimed machine's accesses may start again once its observers have seen them.
Wave `w` of the workgroup in slot `s` has ring `s * waves_per_workgroup + w`.
"""

from __future__ import annotations

import math
import mmap
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

MAX_LANES = 64
MAX_ACCESSES = 32  # of one instruction; only block loads and stores and tensor copies make more than 8
_HUGE_ARRAY_BYTES, _SMALL_ARRAY_BYTES = 1 << 22, 1 << 16

# SUPPOSED_AWAY is met only in a trial of some advice. STEERING reaches no memory, and so has no `lanes`. For
# each lane, its `address` is the lane that a shuffle reads, or the bit that a select goes by.
GLOBAL, LDS, SCRATCH, SCALAR, SUPPOSED_AWAY, STEERING = range(6)
READ, WRITE, ATOMIC = range(3)
# In place of `stores_before`: a tensor copy, which has no `data`, and one whose rows were merged.
COPIED, ABRIDGED = -1, -2

EVENT = np.dtype(
    [
        ("instruction", np.int32),  # index into Program.instructions
        ("accesses", np.int32),  # how many, from `first_access` on
        ("lds_cycles", np.int32),  # LDS array cycles, conflicts included
        ("lds_conflict_cycles", np.int32),
        ("exec", np.uint64),  # before the instruction
        ("first_access", np.int64),
        ("workgroup", np.int64),  # its number in the launch
        ("turn", np.int64),  # rises whenever the engine changes wave, so it orders events across rings
    ],
    align=True,
)

ACCESS = np.dtype(
    [
        ("space", np.int16),
        ("kind", np.int16),
        ("bytes", np.int32),  # per lane; a tensor copy's "lanes" are its rows, of any length
        ("lanes", np.uint64),  # the lanes that reached memory; a SCALAR access uses lane 0
        # By dword, the lanes that found unwritten global memory. A SCALAR access has a bit for each of its
        # dwords in the first.
        ("unwritten", np.uint64, 4),
        # These three are for global memory, and only while the launch numbers its stores.
        ("changed", np.uint64, 4),  # by dword, the lanes of a write that stored something new
        ("stores_before", np.int64),  # how many had finished, on any thread, when it began
        ("store_number", np.int64),  # of a write or an atomic, from 1
        ("address_hash", np.int64),  # of an LDS access's active lanes; 0 if it was not worked out
        ("spare", np.int64, 3),  # puts the rows on cache lines
        ("address", np.uint64, MAX_LANES),  # an LDS byte, or a canonical address: the same in every run
        (
            "data",
            np.uint32,
            (4, MAX_LANES),
        ),  # [dword, lane]: the first 16 bytes of writes to LDS and numbered ones
    ],
    align=True,
)

CURSOR = np.dtype(
    [
        ("written", np.int64),  # events; the producer's
        ("read", np.int64),  # events; the consumer's. Raising it frees their accesses too
        ("accesses_written", np.int64),
        # A wave stops after the event of a clock read. The consumer stores the cycle at which that
        # event issues here before it raises `read` past it, and the wave goes on with that value.
        ("clock", np.int64),
        ("asleep_until", np.int64),  # the producer's: no unread event issues before this cycle
    ],
    align=True,
)


def sparse_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Only the pages that are written to take memory."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size < _SMALL_ARRAY_BYTES:
        return np.zeros(shape, dtype)
    return np.ndarray(shape, dtype, mmap.mmap(-1, size, access=mmap.ACCESS_COPY))


def sparse_array(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """NumPy asks for huge pages for a large array, and so a ring that is hardly used would cost megabytes."""
    is_huge = math.prod(shape) * dtype.itemsize >= _HUGE_ARRAY_BYTES
    return sparse_zeros(shape, dtype) if is_huge else np.empty(shape, dtype)


class EventRings(NamedTuple):
    """A wave's last event is its `s_endpgm`. An empty ring before that means: run the producer."""

    events: np.ndarray  # EVENT[ring, place]
    accesses: np.ndarray  # ACCESS[ring, place]
    cursors: np.ndarray  # CURSOR[ring]

    @classmethod
    def allocate(
        cls, rings: int, events: int = 4096, accesses: int = 256, cleared: bool = True
    ) -> EventRings:
        """Both lengths are powers of two. A producer that writes every field can skip the clearing."""
        new = np.zeros if cleared else sparse_array
        return cls(new((rings, events), EVENT), new((rings, accesses), ACCESS), np.zeros(rings, CURSOR))
