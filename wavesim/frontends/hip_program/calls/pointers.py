"""What HIP knows of a pointer."""

from __future__ import annotations

import contextlib

from wavesim.frontends.hip_program import structs
from wavesim.frontends.hip_program.calling import NotNull, Pointer, UInt, call
from wavesim.frontends.hip_program.heap import Block, Kind
from wavesim.frontends.hip_program.runtime import Thread
from wavesim.frontends.hip_program.status import Error, Refused, require

_UNREGISTERED, _HOST, _DEVICE, _MANAGED = range(4)  # hipMemoryType; before ROCm 6 it starts at _HOST
_NO_DEVICE = -2
_SYNCHRONOUS = 6
_UNSUPPORTED_ATTRIBUTES = (1, 5, 10, 14, 15, 17)  # in HIP too


def live_block(thread: Thread, address: int, error: Error = Error.InvalidValue) -> Block:
    if not ((block := thread.heap.find(address)) and block.is_allocated):
        raise Refused(error)
    return block


def _memory_type(thread: Thread, block: Block) -> int:
    return (_HOST if block.is_on_host else _DEVICE) - (thread.runtime.major < 6)


@call
def hipPointerGetAttributes(thread: Thread, out: NotNull, address: NotNull) -> None:
    attributes, is_old = structs.PointerAttributes(_UNREGISTERED, _NO_DEVICE), thread.runtime.major < 6
    if (block := thread.heap.find(address)) and block.is_allocated:
        is_managed = block.kind is Kind.MANAGED
        kind = _MANAGED if is_managed and not is_old else _memory_type(thread, block)
        attributes = structs.PointerAttributes(
            kind, block.device, address, address * block.is_on_host, is_managed, block.flags
        )
    require(attributes.device != _NO_DEVICE or not is_old)
    thread.host.write(out, bytes(attributes))


@call
def hipPointerGetAttribute(thread: Thread, out: NotNull, attribute: UInt, address: NotNull) -> None:
    require(attribute not in _UNSUPPORTED_ATTRIBUTES, Error.NotSupported)
    block = live_block(thread, address)
    values = {  # by hipPointer_attribute
        2: (_memory_type(thread, block), "I"),
        3: (address, "Q"),
        **({4: (address, "Q")} if block.is_on_host else {}),
        _SYNCHRONOUS: (block.attributes.get("synchronous", False), "?"),
        7: (block.serial, "I"),
        8: (block.kind is Kind.MANAGED, "?"),
        9: (block.device, "i"),
        11: (block.start, "Q"),
        12: (block.size % (1 << 32), "I"),
        13: (True, "?"),
        16: (block.flags, "I"),
    }
    require(attribute in values)
    thread.host.put(out, *values[attribute])


@call
def hipDrvPointerGetAttributes(
    thread: Thread, count: UInt, attributes: NotNull, outs: NotNull, address: NotNull
) -> None:
    """One that has no answer is left as it is."""
    require(count)
    for attribute, out in zip(
        thread.host.words(attributes, count, "I"), thread.host.words(outs, count), strict=True
    ):
        with contextlib.suppress(Refused):
            hipPointerGetAttribute(thread, out, attribute, address)


@call
def hipPointerSetAttribute(thread: Thread, value: NotNull, attribute: UInt, address: NotNull) -> None:
    require(attribute == _SYNCHRONOUS and thread.host.get(value, "I") <= 1)
    block = live_block(thread, address, Error.InvalidDevicePointer)
    block.attributes["synchronous"] = thread.host.get(value, "?")


@call
def hipMemGetAddressRange(thread: Thread, start: Pointer, size: Pointer, address: Pointer) -> None:
    block = live_block(thread, address, Error.NotFound)
    thread.host.put_if_wanted(start, block.start)
    thread.host.put_if_wanted(size, block.size)


@call
def hipMemPtrGetInfo(thread: Thread, address: Pointer, size: NotNull) -> None:
    thread.host.put(size, live_block(thread, address).size)


@call
def hipHostGetDevicePointer(thread: Thread, out: NotNull, address: Pointer, flags: UInt) -> None:
    require(flags == 0)
    live_block(thread, address)
    thread.host.put(out, address)


@call
def hipHostGetFlags(thread: Thread, out: NotNull, address: Pointer) -> None:
    block = live_block(thread, address)
    require(block.kind in (Kind.PINNED, Kind.MANAGED))
    thread.host.put(out, block.flags, "I")
