"""Allocating and freeing device, pitched, pinned and registered memory."""

from __future__ import annotations

import functools

from wavesim.frontends.hip_program.calling import NotNull, Pointer, Size, UInt, call, call_as
from wavesim.frontends.hip_program.heap import CONTIGUOUS, SIGNAL, Block, Kind
from wavesim.frontends.hip_program.runtime import Thread
from wavesim.frontends.hip_program.sites import Site
from wavesim.frontends.hip_program.status import Error, Refused, require
from wavesim.frontends.hip_program.structs import Extent, PitchedPtr
from wavesim.runtime.allocations import joined_spans

_PITCH_ALIGNMENT = 256
_BOTH_COHERENCIES = 0xC000_0000
_REGISTER_FLAGS = 0x8000_000F


def allocate(thread: Thread, out: int, kind: Kind, size: int, flags: int = 0) -> None:
    thread.refuse_during_capture()
    thread.host.put(out, 0)
    if size:
        block = thread.heap.allocate(kind, size, thread.runtime, thread.site, flags, thread.device)
        thread.host.put(out, block.start)


@call
def hipMalloc(thread: Thread, out: NotNull, size: Size) -> None:
    allocate(thread, out, Kind.DEVICE, size)


@call
def hipExtMallocWithFlags(thread: Thread, out: NotNull, size: Size, flags: UInt) -> None:
    require(flags <= CONTIGUOUS and (flags != SIGNAL or size == 8))
    allocate(thread, out, Kind.PINNED if flags == SIGNAL else Kind.DEVICE, size, flags)


def _allocate_pitched(thread: Thread, out: int, width: int, rows: int) -> int:
    pitch = width + -width % _PITCH_ALIGNMENT
    require(pitch < 1 << 64)
    allocate(thread, out, Kind.DEVICE, pitch * rows)
    return pitch


@call
def hipMallocPitch(thread: Thread, out: NotNull, pitch: NotNull, width: Size, height: Size) -> None:
    thread.host.put(pitch, _allocate_pitched(thread, out, width, height))


@call
def hipMemAllocPitch(
    thread: Thread, out: NotNull, pitch: NotNull, width: Size, height: Size, element: UInt
) -> None:
    require(width and height and element in (4, 8, 16))
    hipMallocPitch(thread, out, pitch, width, height)


@call
def hipMalloc3D(thread: Thread, out: NotNull, extent: Extent) -> None:
    pitch = _allocate_pitched(thread, out, extent.width, extent.height * extent.depth)
    thread.host.write(out, bytes(PitchedPtr(thread.host.get(out), pitch, extent.width, extent.height)))


@call_as("hipHostMalloc", "hipExtHostAlloc")
def _allocate_pinned(thread: Thread, out: NotNull, size: Size, flags: UInt) -> None:
    require(flags & _BOTH_COHERENCIES != _BOTH_COHERENCIES)
    allocate(thread, out, Kind.PINNED, size, flags)


@call
def hipHostAlloc(thread: Thread, out: NotNull, size: Size, flags: UInt) -> None:
    require(flags <= 7)
    allocate(thread, out, Kind.PINNED, size, flags)


@call_as("hipMallocHost", "hipMemAllocHost")
def _allocate_pinned_plainly(thread: Thread, out: NotNull, size: Size) -> None:
    allocate(thread, out, Kind.PINNED, size)


def block_to_free(thread: Thread, address: int) -> Block:
    block, site = thread.heap.find(address), thread.site
    if block and not block.is_allocated and block.kind is not Kind.UNMAPPED:
        thread.system.report(
            "use-after-free", site, f"{thread.call} frees {block} again, freed at {block.freed_at}"
        )
    elif not block or block.kind not in (Kind.DEVICE, Kind.PINNED, Kind.MANAGED) or block.name:
        thread.system.report(
            "invalid-free", site, f"{thread.call} is given {address:#x}, which HIP did not allocate"
        )
    elif address != block.start:
        thread.system.report(
            "invalid-free", site, f"{thread.call} is given byte {address - block.start:,} of {block}"
        )
    else:
        return block
    raise Refused(Error.InvalidValue)


@call_as("hipFree", "hipHostFree", "hipFreeHost")
def _free(thread: Thread, address: Pointer) -> None:
    thread.refuse_during_capture()
    if thread.runtime.give_back(address):
        thread.runtime.synchronize()
    elif address:
        block = block_to_free(thread, address)
        thread.runtime.synchronize(None if block.is_on_host else block.device)
        thread.heap.free(block_to_free(thread, address), thread.site)  # pending work may have freed it


@call
def hipMemGetInfo(thread: Thread, free: Pointer, total: Pointer) -> None:
    thread.host.put_if_wanted(free, thread.heap.free_bytes(thread.device))
    thread.host.put_if_wanted(total, thread.heap.device_bytes)


@call
def hipHostRegister(thread: Thread, address: NotNull, size: Size, flags: UInt) -> None:
    thread.refuse_during_capture()
    require(size and not flags & ~_REGISTER_FLAGS)
    for byte in (address, address + size - 1):
        thread.host.read(byte, 1)
    # HIP takes registered memory again. Here, registrations that overlap are one block.
    earlier = thread.heap.overlapping(address, address + size)
    require(all(each in thread.runtime.registered for each in earlier), Error.HostMemoryAlreadyRegistered)
    sizes = {start: length for each in earlier for start, length in each.attributes["sizes"].items()}
    for each in earlier:
        thread.heap.free(each, thread.site)
    _register(thread, {**sizes, address: max(size, sizes.get(address, 0))}, flags, thread.site)


def _register(thread: Thread, sizes: dict[int, int], flags: int, site: Site) -> None:
    """`sizes` are by address."""
    for first, end in joined_spans((start, start + size) for start, size in sizes.items()):
        block = Block(Kind.REGISTERED, first, end - first, thread.runtime, site, flags, device=thread.device)
        block.attributes["sizes"] = {start: size for start, size in sizes.items() if first <= start < end}
        block.on_free = functools.partial(thread.runtime.registered.remove, block)
        thread.runtime.registered.append(block)
        thread.heap.add(block)


@call
def hipHostUnregister(thread: Thread, address: NotNull) -> None:
    thread.refuse_during_capture()
    block = thread.heap.find_live(address)
    if not block or block.kind is not Kind.REGISTERED:
        raise Refused(Error.HostMemoryNotRegistered)
    thread.runtime.synchronize()
    sizes = block.attributes["sizes"]
    del sizes[max(start for start in sizes if start <= address)]
    thread.heap.free(block, thread.site)
    _register(thread, sizes, block.flags, block.site)
