"""What earlier launches have left in the caches, allocation by allocation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wavesim.arch import Arch
from wavesim.timing import records as r

# Hashed sets fill unevenly, so lines start to go before a cache is full, and some outlast that.
_ALL_STAY, _NONE_STAY = 0.7, 1.3  # the bytes touched since, over the capacity


class Placed(NamedTuple):
    """An allocation, as one launch's caches see it."""

    serial: int  # the same in every launch
    address: int
    size: int


class Footprint(NamedTuple):
    """What a launch touched of one allocation. Lines count from the allocation's start."""

    serial: int
    first_line: int
    end_line: int
    lines: float
    l2_lines: float  # more, where several dies each took a copy


def surviving_share(lines: float, capacity: float) -> float:
    """Of some lines in a cache, once so many have been touched, themselves included."""
    filled = lines / max(capacity, 1e-9)
    return min(max((_NONE_STAY - filled) / (_NONE_STAY - _ALL_STAY), 0.0), 1.0)


class Residency:
    def __init__(self, arch: Arch) -> None:
        self._arch, self._line_bytes = arch, arch.timing.memory.line_bytes
        self._launches: list[tuple[int, list[Footprint]]] = []  # workgroups and footprints, the latest first

    def flush(self) -> None:
        self._launches.clear()

    def record(self, workgroups: int, footprints: Sequence[Footprint]) -> None:
        serials = {each.serial for each in footprints}
        older = (
            (count, [each for each in left if each.serial not in serials]) for count, left in self._launches
        )
        capacity, lines = max(self._capacity(r.L2), self._capacity(r.LAST_LEVEL)), 0.0
        kept: list[tuple[int, list[Footprint]]] = []
        for count, left in [(workgroups, list(footprints)), *older]:
            if left and lines < _NONE_STAY * capacity and len(kept) < r.MAX_REMEMBERED_LAUNCHES:
                kept.append((count, left))
                lines += sum(each.lines for each in left)
        self._launches = kept

    def _capacity(self, level: int) -> float:
        memory = self._arch.timing.memory
        kib = memory.l2.kib * self._arch.dies if level == r.L2 else memory.last_level.kib
        return kib * 1024 / self._line_bytes

    def _share(self, level: int, lines: float) -> float:
        return surviving_share(lines, self._capacity(level))

    def buffers(self, allocations: Sequence[Placed], workgroups: int) -> np.ndarray:
        """BUFFER records for the next launch: one for all else, then the allocations, by address."""
        buffers = np.zeros(len(allocations) + 1, r.BUFFER)
        buffers["first_touched"], buffers["last_touched"] = np.iinfo(np.int64).max, -1
        buffers["start"][1:] = [each.address // self._line_bytes for each in allocations]
        buffers["end"][1:] = [-(-(each.address + each.size) // self._line_bytes) for each in allocations]
        places = {each.serial: place for place, each in enumerate(allocations, 1)}
        lines = l2_lines = 0.0
        for count, footprints in self._launches:
            lines += sum(each.lines for each in footprints)
            l2_lines += sum(each.l2_lines for each in footprints)
            # A line is in the L2 of the die that last used it, which is the same one only in a like launch.
            same_die = 1.0 if count == workgroups else 1 / self._arch.dies
            for each in footprints:
                if each.serial in places:
                    buffer = buffers[places[each.serial]]
                    buffer["warm_first"] = buffer["start"] + each.first_line
                    buffer["warm_end"] = buffer["start"] + each.end_line
                    buffer["warm_share"][r.L2] = same_die * self._share(r.L2, l2_lines)
                    buffer["warm_share"][r.LAST_LEVEL] = self._share(r.LAST_LEVEL, lines)
        return buffers


def footprints_of(
    buffers: np.ndarray, allocations: Sequence[Placed], thinning: int, growth: float
) -> list[Footprint]:
    """From BUFFER records that have seen one line in `thinning`, and 1 / `growth` of the launch."""
    found = []
    for placed, buffer in zip(allocations, buffers[1:], strict=True):
        origin, first, last = (int(buffer[name]) for name in ("start", "first_touched", "last_touched"))
        if last < 0:
            continue
        if growth > 1 or thinning > 1:
            first, last = origin, int(buffer["end"]) - 1
        l2_lines = float(max(buffer["inserted"][r.L2], buffer["inserted"][r.LAST_LEVEL])) * thinning * growth
        lines = min(l2_lines, last + 1 - first)
        if buffer["inserted"][r.LAST_LEVEL]:
            lines = min(lines, float(buffer["inserted"][r.LAST_LEVEL]) * thinning * growth)
        found.append(Footprint(placed.serial, first - origin, last + 1 - origin, lines, l2_lines))
    return found
