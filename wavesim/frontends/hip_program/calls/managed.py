"""Managed memory, and pageable memory with XNACK. Advice and prefetches change only what a query answers."""

from __future__ import annotations

import struct

import numpy as np

from wavesim.frontends.hip_program.calling import Int, NotNull, Size, UInt, call
from wavesim.frontends.hip_program.calls.allocation import allocate
from wavesim.frontends.hip_program.calls.pointers import live_block
from wavesim.frontends.hip_program.heap import Block, Kind, is_in_heap
from wavesim.frontends.hip_program.host import PAGE
from wavesim.frontends.hip_program.queues import Action, Queue
from wavesim.frontends.hip_program.runtime import Thread
from wavesim.frontends.hip_program.status import Error, require

_ATTACH_GLOBAL, _ATTACH_HOST, _ATTACH_SINGLE = 1, 2, 4
_CPU, _NOWHERE = -1, -2
_READ_MOSTLY, _PREFERRED, _ACCESSED_BY, _PREFETCHED, _COHERENCY = 1, 2, 3, 4, 100  # hipMemRangeAttribute
_INDETERMINATE = 2
_DEFAULTS = {_READ_MOSTLY: 0, _PREFERRED: _NOWHERE, _ACCESSED_BY: 0, _PREFETCHED: _NOWHERE, _COHERENCY: 0}


@call
def hipMallocManaged(thread: Thread, out: NotNull, size: Size, flags: UInt) -> None:
    require(size and flags in (_ATTACH_GLOBAL, _ATTACH_HOST))
    allocate(thread, out, Kind.MANAGED, size)


def _places(thread: Thread) -> list[int]:
    return [*thread.system.devices, _CPU]


class _PageValues:
    """An attribute of each page, kept for runs of pages."""

    def __init__(self, default: int) -> None:
        self._starts, self._values = np.zeros(1, np.int64), np.array([default], np.int64)

    def between(self, first: int, end: int) -> np.ndarray:
        """Those of the runs that make up these pages, to read or to set."""
        for page in (first, end):
            if page not in self._starts:
                place = self._starts.searchsorted(page)
                self._starts = np.insert(self._starts, place, page)
                self._values = np.insert(self._values, place, self._values[place - 1])
        return self._values[self._starts.searchsorted(first) : self._starts.searchsorted(end)]


def _block_at(thread: Thread, address: int, error: Error = Error.InvalidValue) -> Block:
    if (pageable := thread.runtime.pageable) and not (is_in_heap(address) or thread.heap.find(address)):
        thread.host.read(address, 1)
        return pageable
    return live_block(thread, address, error)


def _pages(thread: Thread, attribute: int, address: int, size: int) -> np.ndarray:
    """An attribute's values within a range."""
    block = _block_at(thread, address)
    require(0 < size <= block.end - address and attribute in _DEFAULTS)
    default = int(not block.is_on_host) if attribute == _COHERENCY else _DEFAULTS[attribute]
    values: _PageValues = block.attributes.setdefault(f"range{attribute}", _PageValues(default))
    return values.between(address // PAGE, (address + size - 1) // PAGE + 1)


@call
def hipMemPrefetchAsync(thread: Thread, address: NotNull, size: Size, device: Int, queue: Queue) -> None:
    require(size)
    require(device in _places(thread), Error.InvalidDevice)
    _block_at(thread, address, Error.NotSupported)
    _pages(thread, _PREFETCHED, address, size)[:] = device
    thread.submit(queue, Action(thread.call, thread.site))


@call
def hipMemAdvise(thread: Thread, address: NotNull, size: Size, advice: UInt, device: Int) -> None:
    require(advice in (1, 2) or device in _places(thread), Error.InvalidDevice)
    require(_block_at(thread, address).is_on_host)
    if advice in (5, 6):  # a bit for the CPU, and one for each GPU
        pages, bit = _pages(thread, _ACCESSED_BY, address, size), 1 << device - _CPU
        pages[:] = pages | bit if advice == 5 else pages & ~bit
        return
    changes = {
        1: (_READ_MOSTLY, 1),
        2: (_READ_MOSTLY, 0),
        3: (_PREFERRED, device),
        4: (_PREFERRED, _NOWHERE),
        100: (_COHERENCY, 1),
        101: (_COHERENCY, 0),
    }
    require(advice in changes)
    _pages(thread, changes[advice][0], address, size)[:] = changes[advice][1]


def _device_at(location: int) -> int:
    """A hipMemLocation, which is one word."""
    kind, device = struct.unpack("ii", struct.pack("Q", location))
    require(1 <= kind <= 4)
    return int(device) if kind == 1 else _CPU


@call
def hipMemPrefetchAsync_v2(
    thread: Thread, address: NotNull, size: Size, location: Size, flags: UInt, queue: Queue
) -> None:
    require(flags == 0)
    hipMemPrefetchAsync(thread, address, size, _device_at(location), queue)


@call
def hipMemAdvise_v2(thread: Thread, address: NotNull, size: Size, advice: UInt, location: Size) -> None:
    hipMemAdvise(thread, address, size, advice, _device_at(location))


@call
def hipMemRangeGetAttribute(
    thread: Thread, out: NotNull, room: Size, attribute: UInt, address: NotNull, size: Size
) -> None:
    require(room == 4 or (attribute == _ACCESSED_BY and room % 4 == 0 and 0 < room <= PAGE))
    require(attribute == _COHERENCY or _block_at(thread, address).is_on_host)
    pages = _pages(thread, attribute, address, size)
    if attribute == _ACCESSED_BY:
        devices = [device for device in _places(thread) if (pages & 1 << device - _CPU).all()]
        thread.host.write(out, np.array([*devices, *[_NOWHERE] * room][: room // 4], np.int32))
    else:
        mixed = _INDETERMINATE if attribute == _COHERENCY else _DEFAULTS[attribute]
        thread.host.put(out, int(pages[0]) if (pages == pages[0]).all() else mixed, "i")


@call
def hipMemRangeGetAttributes(
    thread: Thread,
    outs: NotNull,
    rooms: NotNull,
    attributes: NotNull,
    count: Size,
    address: NotNull,
    size: Size,
) -> None:
    require(count)
    words = thread.host.words
    for out, room, attribute in zip(
        words(outs, count), words(rooms, count), words(attributes, count, "I"), strict=True
    ):
        hipMemRangeGetAttribute(thread, out, room, attribute, address, size)


@call
def hipStreamAttachMemAsync(thread: Thread, queue: Queue, address: NotNull, size: Size, flags: UInt) -> None:
    """HIP only checks the arguments: every stream can reach managed memory."""
    require(flags in (_ATTACH_GLOBAL, _ATTACH_HOST, _ATTACH_SINGLE))
    require(flags != _ATTACH_SINGLE or not queue.is_null)
    block = _block_at(thread, address)
    require(size > 0 if block.kind is Kind.PAGEABLE else size in (0, block.size))
