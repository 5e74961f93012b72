"""Notices when a dry run loads what its workgroup would have stored, and so goes on with a stale value."""

from __future__ import annotations

from typing import Any

import numpy as np

from wavesim.engine.rows import lane_address
from wavesim.native.jit import jit
from wavesim.native.pointers import MIXER, first_lane, peek64, poke64

_BITS = 16


def new_table() -> np.ndarray:
    """By its hash, each dword of late stores, with the workgroup. One that is still there is enough."""
    return np.zeros(1 << _BITS, np.int64)


@jit
def watch_access(core: Any, rows: int, lanes: int, size: int, is_store: bool) -> None:
    while lanes:
        address = lane_address(rows, first_lane(lanes))
        lanes &= lanes - 1
        for dword in range(address >> 2, address + size + 3 >> 2):
            key = dword ^ core.workgroup << 46
            place = core.skipped_stores + 8 * (dword + ((dword >> _BITS) * MIXER >> 40) & (1 << _BITS) - 1)
            if is_store:
                poke64(place, key)
            else:
                core.has_reread |= peek64(place) == key
