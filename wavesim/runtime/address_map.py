"""Lays out a launch's memory for the engine: its arrays, its module, and the way to the device's others."""

from __future__ import annotations

import bisect
import functools
import operator
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from wavesim.engine.address_space import AddressSpace, Buffer, own_memory
from wavesim.engine.state import MAY_BE_UNWRITTEN
from wavesim.isa.program import LOAD_ADDRESS, Variable
from wavesim.runtime.allocations import bounds_of, joined_spans, owner_of
from wavesim.runtime.device import Device
from wavesim.runtime.module import Module
from wavesim.semantics.provenance import MOST_POINTERS, UNKNOWN_POINTER
from wavesim.timing.residency import Placed

# Caches must not see where the host happened to put an array, so they get these addresses in its place.
_FIRST_CANONICAL, _CANONICAL_ALIGNMENT = 1 << 42, 1 << 21
_FIRST_INDIRECT, _INDIRECT_BYTES, _INDIRECT_PLACES = 1 << 50, 1 << 38, 1 << 20

OnReach = Callable[[np.ndarray], None]


class AddressMap:
    """`pointers` are the kernel's pointer arguments in order, each an array or an address."""

    def __init__(
        self,
        pointers: Sequence[tuple[str, np.ndarray | int]],
        reachable: Sequence[tuple[str, np.ndarray]],
        may_reach: Callable[[int], bool] | None = None,
    ) -> None:
        self._may_reach = may_reach
        given = [
            (name, each, _bit(place))
            for place, (name, each) in enumerate(pointers)
            if isinstance(each, np.ndarray)
        ]
        given += [(name, array, -1) for name, array in reachable]
        allocations = [Device.memory.add(owner_of(array), array.flags.writeable) for _, array, _ in given]
        self._spans = joined_spans((each.start, each.end) for each in allocations)
        spans = [self._span_at(each.start) for each in allocations]
        # An address was worked out by the caller, who may know the distances between the arrays as well.
        addresses = {_bit(place): each for place, (_, each) in enumerate(pointers) if isinstance(each, int)}
        reached_by = dict.fromkeys(spans, functools.reduce(operator.or_, addresses, UNKNOWN_POINTER))
        for span, (_, _, bit) in zip(spans, given, strict=True):
            reached_by[span] |= bit
        canonical, free = {}, _FIRST_CANONICAL
        for span in reached_by:
            canonical[span] = free - span[0]
            free += ((span[1] - span[0]) // _CANONICAL_ALIGNMENT + 1) * _CANONICAL_ALIGNMENT
        unwritten = {span for span, each in zip(spans, allocations, strict=True) if each.may_be_unwritten}
        serials = {span: each.serial for span, each in zip(spans, allocations, strict=True)}
        self.placed = [
            Placed(serials[span], shift + span[0], span[1] - span[0]) for span, shift in canonical.items()
        ]
        self.arrays = [
            Buffer(
                low,
                high,
                low,
                canonical[span] + low,
                reached_by[span],
                MAY_BE_UNWRITTEN * (span in unwritten),
                array.flags.writeable,
                name,
                array,
            )
            for span, (name, array, _) in zip(spans, given, strict=True)
            for low, high in [bounds_of(array)]
        ]
        # One that lies in no array may lead anywhere.
        self._loose_pointers = sum(
            bit
            for bit, address in addresses.items()
            if not self._span_at(address)[0] <= address <= self._span_at(address)[1]
        )

    def widened(self, provenances: np.ndarray) -> np.ndarray:
        return np.where(provenances & self._loose_pointers, UNKNOWN_POINTER, provenances)

    def _span_at(self, address: int) -> tuple[int, int]:
        """The last that starts no later."""
        place = bisect.bisect(self._spans, address, key=lambda span: span[0])
        return self._spans[place - 1] if place else (0, -1)

    def space(
        self, more: Sequence[Buffer], scratch_bytes: int, on_reach: OnReach | None = None
    ) -> AddressSpace:
        """`on_reach` is told of each other allocation before a wave first accesses it."""
        look_up = functools.partial(self._look_up, more, on_reach)
        return AddressSpace([*self.arrays, *more], scratch_bytes, look_up)

    def _look_up(self, own: Sequence[Buffer], on_reach: OnReach | None, address: int) -> Buffer | None:
        """The rest of an array is out of bounds for a launch that was given a view of it."""
        if (self._may_reach and not self._may_reach(address)) or not (found := Device.memory.find(address)):
            return None
        (allocation, memory), start, end = found, found[0].start, found[0].end
        if self._span_at(end - 1)[1] > start or any(start <= each.start < end for each in own):
            return None
        if on_reach:
            on_reach(memory)
        canonical = _FIRST_INDIRECT + allocation.serial % _INDIRECT_PLACES * _INDIRECT_BYTES
        name = "an array that a pointer leads to"
        unset = MAY_BE_UNWRITTEN * allocation.may_be_unwritten
        return Buffer(
            start, end, start, canonical, UNKNOWN_POINTER, unset, memory.flags.writeable, name, memory
        )


def _bit(place: int) -> int:
    return 1 << min(place, MOST_POINTERS)


def module_buffers(module: Module, unset: Sequence[Variable]) -> Iterator[Buffer]:
    """Each of the `unset` variables is a buffer of its own, so that the engine notes who reads it."""
    by_address = sorted(enumerate(unset, 1), key=lambda each: each[1].address)
    for segment, memory in module.segments():
        if segment.writable:
            Device.memory.add(owner_of(memory))
        pieces, done = [], 0
        for number, variable in by_address:
            if done <= (offset := variable.address - segment.address) < len(memory):
                pieces += [(done, offset, 0), (offset, offset + variable.size, number)]
                done = offset + variable.size
        for first, end, number in [*pieces, (done, len(memory), 0)]:
            if first < end:
                name, address = unset[number - 1].name if number else segment.name, segment.address + first
                buffer = own_memory(name, module.load_address + address, memory[first:end], segment.writable)
                yield buffer._replace(canonical=LOAD_ADDRESS + address, unset=number)
