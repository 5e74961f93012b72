"""The memory that HIP knows of. What it allocates lies at one address in the program and in the simulator."""

from __future__ import annotations

import bisect
import collections
import ctypes
import enum
import fcntl
import functools
import itertools
import mmap
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from wavesim.base.errors import InputError
from wavesim.frontends.hip_program.host import PAGE
from wavesim.frontends.hip_program.sites import Site
from wavesim.frontends.hip_program.status import Error, require
from wavesim.runtime.device import Device
from wavesim.runtime.unwritten import MOST_UNWRITTEN_BYTES, mark_unwritten

# Far from where Linux and the sanitizers put anything. Only pages that are touched take memory.
HEAP_ADDRESS, HEAP_BYTES = 0x2000_0000_0000, 1 << 43
READ_WRITE = 3  # a hipMemAccessFlags
FINE_GRAINED, SIGNAL, UNCACHED, CONTIGUOUS = range(1, 5)  # the flags of hipExtMallocWithFlags
_LEAST_GAP = 1 << 16  # after each block, so that an overrun meets no other
_REMEMBERED_FREES = 4096
_MAP_NORESERVE, _MAP_FIXED_NOREPLACE = 0x4000, 0x100000


class Kind(enum.Enum):
    DEVICE = "device memory"
    PINNED = "pinned memory"
    MANAGED = "managed memory"
    REGISTERED = "registered memory"
    PAGEABLE = "the host's pageable memory"
    VARIABLE = "the variable"
    MAPPED = "mapped memory"
    UNMAPPED = "reserved addresses"


@dataclass(eq=False)
class Block:
    kind: Kind
    start: int
    size: int
    owner: object  # the runtime of the process that made it
    site: Site
    flags: int = 0
    name: str = ""  # of a variable
    device: int = 0  # the GPU that has it, or that was current
    access: dict[int, int] = field(default_factory=dict)  # what other GPUs are granted: hipMemAccessFlags
    awaited: int = 0  # allocations of it that have been asked for, and that their streams have yet to reach
    memory: np.ndarray | None = None  # none once it is freed, and for the program's own, registered, memory
    freed_at: Site | None = None
    serial: int = field(default_factory=itertools.count(1).__next__)
    on_write: Callable[[], None] | None = None
    on_free: Callable[[], None] | None = None
    attributes: dict[str, Any] = field(default_factory=dict)  # that the program has set

    @property
    def end(self) -> int:
        return self.start + self.size

    @property
    def is_allocated(self) -> bool:
        """As the host sees it, which is ahead of the streams."""
        return self.freed_at is None or self.awaited > 0

    @property
    def is_on_host(self) -> bool:
        return self.kind in (Kind.PINNED, Kind.MANAGED, Kind.REGISTERED, Kind.PAGEABLE)

    def described_as_gone(self) -> str:
        return f"{self}, " + (
            "where nothing is mapped" if self.kind is Kind.UNMAPPED else f"freed at {self.freed_at}"
        )

    def described_byte(self, address: int) -> str:
        if self.kind is Kind.PAGEABLE:
            return f"{address:#x} in {self.kind.value}"
        return f"byte {address - self.start:,} of {self}"

    def __str__(self) -> str:
        if self.name:
            return f"the variable {self.name} of {self.size:,} bytes"
        return f"the {self.size:,} bytes of {self.kind.value} from {self.site}"


@functools.cache
def _libc() -> ctypes.CDLL:
    libc, size = ctypes.CDLL(None, use_errno=True), ctypes.c_size_t
    libc.mmap.restype = size
    libc.mmap.argtypes = [size, size, ctypes.c_int, ctypes.c_int, ctypes.c_int, size]
    libc.munmap.argtypes = [size, size]
    libc.madvise.argtypes = [size, size, ctypes.c_int]
    return libc


def map_at(address: int, size: int, file: int = -1) -> None:
    sharing = mmap.MAP_SHARED if file >= 0 else mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
    flags, access = sharing | _MAP_NORESERVE | _MAP_FIXED_NOREPLACE, mmap.PROT_READ | mmap.PROT_WRITE
    if _libc().mmap(address, size, access, flags, file, 0) != address:
        raise InputError(f"cannot map {size:,} bytes at {address:#x}: {os.strerror(ctypes.get_errno())}")
    _libc().madvise(address, size, mmap.MADV_DONTDUMP)


def unmap(address: int, size: int) -> None:
    _libc().munmap(address, size)


def discard(address: int, size: int) -> None:
    """The host gets those pages of the heap back."""
    _libc().madvise(address, whole_pages(size), mmap.MADV_REMOVE)


class _Memory:
    def __init__(self, address: int, size: int) -> None:
        self.__array_interface__ = {
            "version": 3,
            "shape": (size,),
            "typestr": "|u1",
            "data": (address, False),
        }


def array_at(address: int, size: int) -> np.ndarray:
    return np.asarray(_Memory(address, size))


def whole_pages(size: int) -> int:
    return -(-size // PAGE) * PAGE


def is_in_heap(address: int) -> bool:
    return HEAP_ADDRESS <= address < HEAP_ADDRESS + HEAP_BYTES


class Heap:
    """Addresses are not used again until all have been, so that a stale pointer is known for what it is."""

    def __init__(self, device_bytes: int, gpus: int) -> None:
        self.file = os.memfd_create("wavesim-heap", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
        os.ftruncate(self.file, HEAP_BYTES)
        fcntl.fcntl(self.file, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_SEAL)
        map_at(HEAP_ADDRESS, HEAP_BYTES, self.file)
        self.device_bytes, self.used_bytes = device_bytes, [0] * gpus  # of each GPU
        self._host_bytes = os.sysconf("SC_PHYS_PAGES") * PAGE
        self.has_unmarked_memory = False
        self._blocks: list[Block] = []  # by address, with the last ones freed
        self._freed: collections.deque[Block] = collections.deque()
        self._next = HEAP_ADDRESS + _LEAST_GAP

    def close(self) -> None:
        for block in list(self.live()):
            self.free(block, Site())
        unmap(HEAP_ADDRESS, HEAP_BYTES)
        os.close(self.file)

    def live(self) -> Iterator[Block]:
        return (each for each in self._blocks if each.freed_at is None)

    def _place(self, address: int) -> int:
        return bisect.bisect(self._blocks, address, key=lambda each: each.start)

    def find(self, address: int) -> Block | None:
        """The block that holds this byte, also if it has been freed."""
        place = self._place(address)
        return self._blocks[place - 1] if place and address < self._blocks[place - 1].end else None

    def find_live(self, address: int) -> Block | None:
        block = self.find(address)
        return block if block and block.freed_at is None else None

    def overlapping(self, start: int, end: int) -> list[Block]:
        candidates = self._blocks[max(self._place(start) - 1, 0) : self._place(end - 1)]
        return [each for each in candidates if each.end > start]

    def nearest_before(self, address: int) -> Block | None:
        """For an address in the heap that lies in no block."""
        place = self._place(address)
        return self._blocks[place - 1] if is_in_heap(address) and place else None

    def reserve(self, size: int) -> int:
        """Addresses that no block has."""
        room, wrapped = whole_pages(size) + max(whole_pages(size), _LEAST_GAP), False
        while (taken := self.overlapping(self._next, self._next + room)) or self._is_past_end(room):
            if taken:
                self._next = whole_pages(taken[-1].end) + _LEAST_GAP
            else:
                require(not wrapped, Error.OutOfMemory)
                self._next, wrapped = HEAP_ADDRESS + _LEAST_GAP, True
        self._next += room
        return self._next - room

    def _is_past_end(self, room: int) -> bool:
        return self._next + room > HEAP_ADDRESS + HEAP_BYTES

    def free_bytes(self, device: int) -> int:
        return self.device_bytes - self.used_bytes[device]

    def allocate(
        self, kind: Kind, size: int, owner: object, site: Site, flags: int = 0, device: int = 0
    ) -> Block:
        most = {Kind.DEVICE: self.free_bytes(device), Kind.PINNED: self._host_bytes}
        require(whole_pages(size) <= most.get(kind, self.device_bytes + self._host_bytes), Error.OutOfMemory)
        block = Block(kind, self.reserve(size), size, owner, site, flags, device=device)
        self.add(block)
        self.back(block)
        return block

    def add(self, block: Block) -> None:
        self._blocks.insert(self._place(block.start), block)

    def back(self, block: Block) -> None:
        """Gives memory to a new block, or again to one of a graph or a pool."""
        if block.freed_at is not None:
            block.freed_at = None
            if block in self._freed:
                self._freed.remove(block)
            else:
                self.add(block)
        block.memory = array_at(block.start, block.size)
        Device.memory.add(block.memory)
        if block.kind is Kind.DEVICE:
            self.used_bytes[block.device] += whole_pages(block.size)
            # Marking commits the memory, and a GPU may have much more of it than the host.
            if sum(self.used_bytes) <= self._host_bytes // 4:
                mark_unwritten(block.memory)
                self.has_unmarked_memory |= block.size > MOST_UNWRITTEN_BYTES
            else:
                self.has_unmarked_memory = True

    def forget(self, start: int, end: int) -> None:
        """The blocks there, but not their bytes."""
        for block in self.overlapping(start, end):
            if block.freed_at is None:
                self.free(block, Site())
            else:
                self._blocks.remove(block)

    def free(self, block: Block, site: Site) -> None:
        if block.memory is not None:
            Device.memory.remove(block.memory)
        block.freed_at, block.memory = site, None
        if block.on_free:
            block.on_free()
        if block.kind in (Kind.REGISTERED, Kind.VARIABLE, Kind.MAPPED):  # whose addresses others will have
            del self._blocks[self._place(block.start) - 1]
            return
        discard(block.start, block.size)
        if block.kind is Kind.DEVICE:
            self.used_bytes[block.device] -= whole_pages(block.size)
        self._freed.append(block)
        if len(self._freed) > _REMEMBERED_FREES:
            del self._blocks[self._place(self._freed.popleft().start) - 1]
