"""Finds the region of memory that an address lies in."""

from __future__ import annotations

from typing import Any

import numpy as np

from wavesim.engine.rows import lane_address, lanes_holding
from wavesim.engine.state import BAD_ACCESS, MAY_BE_UNWRITTEN
from wavesim.native.events import READ
from wavesim.native.jit import jit
from wavesim.native.pointers import first_lane

_FARTHEST_BACK = 1 << 28  # bytes


@jit
def last_starting_by(records: np.ndarray, low: int, high: int, address: int) -> int:
    """Of sorted records from `low` to before `high`, the last that starts at or before it; else `low`."""
    while high - low > 1:
        middle = (low + high) >> 1
        if records[middle].start <= address:
            low = middle
        else:
            high = middle
    return low


@jit
def nearest_region(core: Any, regions: np.ndarray, address: int, kind: int) -> int:
    """Of those that this kind of access may meet."""
    low, high = (0, core.readable_regions) if kind == READ else (core.readable_regions, len(regions))
    return last_starting_by(regions, low, high, address)


@jit
def meet_region(core: Any, region: Any) -> None:
    core.unset = max(core.unset, region.unset)
    core.may_be_unwritten |= region.unset == MAY_BE_UNWRITTEN


@jit
def find_region(core: Any, regions: np.ndarray, address: int, span: int, lane: int, kind: int) -> int:
    """The region that holds `span` bytes at `address`; else -1, with the fault recorded."""
    low = nearest_region(core, regions, address, kind)
    region = regions[low]
    if region.start <= address <= region.end - span and region.reached_by & core.provenance:
        meet_region(core, region)
        return low
    core.fault, core.fault_lane, core.fault_address, core.fault_detail = BAD_ACCESS, lane, address, span
    core.fault_writing = kind != READ
    return -1


@jit
def has_negative_offset(core: Any, regions: np.ndarray, rows: int, dropped: int) -> bool:
    """Whether a lane outside its buffer's range lies 4 GiB past a place in or just before its array."""
    while dropped:
        address = lane_address(rows, first_lane(dropped))
        dropped &= ~lanes_holding(rows, address)
        meant = address - (1 << 32)
        index = nearest_region(core, regions, meant + _FARTHEST_BACK, READ)
        while index >= 0 and meant < regions[index].end:
            region = regions[index]
            # Lanes are masked with an offset of 2 GiB, which in a larger array would look the same.
            if region.reached_by & core.provenance and region.end - region.start < (1 << 31) - _FARTHEST_BACK:
                return bool(region.start <= meant + _FARTHEST_BACK)
            index -= 1
    return False
