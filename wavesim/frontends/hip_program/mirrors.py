"""Registered and pageable memory stay the program's own. A kernel works on a copy at the same address."""

from __future__ import annotations

import contextlib
import functools
from typing import NamedTuple

import numpy as np

from wavesim.base.errors import InputError
from wavesim.frontends.hip_program.heap import Kind, array_at, is_in_heap, map_at, unmap, whole_pages
from wavesim.frontends.hip_program.host import PAGE, BadPointer
from wavesim.frontends.hip_program.runtime import Runtime
from wavesim.native.events import WRITE
from wavesim.runtime.device import Device
from wavesim.runtime.footprint import Footprint

_MOST_BYTES = 1 << 32


class _Range(NamedTuple):
    start: int
    end: int
    is_writable: bool


class Mirrors(contextlib.ExitStack):
    """Those of one launch, each made when first asked for. Closing gives the program what was written."""

    def __init__(self, runtime: Runtime, footprint: Footprint | None) -> None:
        super().__init__()
        self._runtime, self._footprint = runtime, footprint
        self._copies: dict[_Range, np.ndarray] = {}
        self._edges: set[int] = set()  # the first and last pages of what is mapped for them
        self._tried: set[_Range] = set()

    @functools.cached_property
    def _pageable(self) -> list[_Range]:
        """An array may span writable mappings that touch, so those are one range."""
        ranges: list[_Range] = []
        for start, end, _, permissions in self._runtime.sites.mappings():
            is_writable = "w" in permissions
            if ranges and is_writable and ranges[-1].is_writable and ranges[-1].end == start:
                start = ranges.pop().start
            if "r" in permissions or is_writable:
                ranges.append(_Range(start, end, is_writable))
        return ranges

    def _range_at(self, address: int) -> _Range | None:
        if is_in_heap(address):
            return None
        if self._runtime.has_xnack:
            return next((each for each in self._pageable if each.start <= address < each.end), None)
        block = self._runtime.system.heap.find_live(address)
        is_registered = block and block.kind is Kind.REGISTERED and block.owner is self._runtime
        return _Range(block.start, block.end, True) if block and is_registered else None

    def at(self, address: int) -> np.ndarray | None:
        """The copy that holds this byte, if the GPU can reach it in the program."""
        if not (wanted := self._range_at(address)):
            return None
        if wanted not in self._tried:
            self._tried.add(wanted)
            self._map(wanted)
            memory = array_at(wanted.start, wanted.end - wanted.start)
            try:
                self._runtime.host.read_into(wanted.start, memory)
            except BadPointer:  # the program has unmapped it, so a kernel faults there
                return None
            if not wanted.is_writable:
                memory.flags.writeable = False
            self._copies[wanted] = memory
            Device.memory.add(memory, wanted.is_writable)
            self.callback(Device.memory.remove, memory)
            if wanted.is_writable:
                self.callback(self._write_back, wanted, memory.copy())
        return self._copies.get(wanted)

    def _map(self, wanted: _Range) -> None:
        """Two ranges may share their first or last page."""
        start, end = wanted.start // PAGE * PAGE, whole_pages(wanted.end)
        start += PAGE * (start in self._edges)
        end -= PAGE * (end - PAGE in self._edges)
        if self._runtime.has_xnack and end - start > _MOST_BYTES:
            raise InputError(
                f"the kernel uses pageable memory in a mapping of {end - start:,} bytes, and wavesim copies "
                f"at most {_MOST_BYTES >> 30} GiB of one; allocate that array with hipMallocManaged"
            )
        if start < end:
            try:
                map_at(start, end - start)
            except InputError as error:
                raise InputError(
                    f"the kernel uses the program's own memory, and wavesim {error}. If both happen to use "
                    "those addresses, run it again with address randomisation on"
                ) from None
            self.callback(unmap, start, end - start)
            self._edges |= {start, end - PAGE}

    def _write_back(self, copied: _Range, before: np.ndarray) -> None:
        """No byte more than was written, since the program may be writing those around it.

        The footprint joins what has changed into long runs. It is not enough, as it abridges a large copy.
        """
        after = self._copies[copied]
        is_written = after != before
        if self._footprint and WRITE in self._footprint.spans:
            for first, end in (_clipped(self._footprint.spans[WRITE], copied) - copied.start).tolist():
                is_written[first:end] = True
        edges = np.flatnonzero(np.diff(is_written, prepend=False, append=False))
        for first, end in edges.reshape(-1, 2).tolist():
            with contextlib.suppress(BadPointer):
                self._runtime.host.write(copied.start + first, after[first:end])

    def parts_of(self, spans: np.ndarray) -> np.ndarray:
        """Those that lie in a copy."""
        return np.concatenate([spans[:0], *(_clipped(spans, each) for each in sorted(self._copies))])


def _clipped(spans: np.ndarray, to: _Range) -> np.ndarray:
    parts = spans.clip(to.start, to.end)
    inside: np.ndarray = parts[parts[:, 0] < parts[:, 1]]
    return inside
