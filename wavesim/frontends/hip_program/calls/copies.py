"""Every copy. A function here says what to copy, and `_copying` makes its calls."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

from wavesim.frontends.hip_program import structs, transfers
from wavesim.frontends.hip_program.calling import (
    NotNull,
    Ordinal,
    Pointer,
    Size,
    UInt,
    call,
    call_with_stream,
)
from wavesim.frontends.hip_program.calls.arrays import Array, array_of
from wavesim.frontends.hip_program.calls.modules import variable_at
from wavesim.frontends.hip_program.queues import Queue
from wavesim.frontends.hip_program.runtime import Thread
from wavesim.frontends.hip_program.status import Error, Refused, require
from wavesim.frontends.hip_program.transfers import (
    DEFAULT,
    DEVICE_TO_DEVICE,
    DEVICE_TO_HOST,
    HOST_TO_DEVICE,
    HOST_TO_HOST,
    Box,
    Waiter,
    check_direction,
)

Copy = tuple[Box, Box, int]  # the target, the source and the hipMemcpyKind
_HOST_TYPE, _ARRAY_TYPE = 1, 10  # hipMemoryType; before ROCm 6 they are 0 and 2
_MOST_PITCH = (1 << 31) - 1


def _submit(thread: Thread, copy: Copy, queue: Queue, is_async: bool, waiter: Waiter = Waiter.HOST) -> None:
    """`waiter` is that of the synchronous call."""
    target, source, kind = copy
    if source.size:
        may_stage = is_async and queue not in thread.runtime.captures
        transfer = transfers.copy(thread, target, source, kind, may_stage=may_stage)
        transfer.submit(thread, queue, Waiter.NOBODY if is_async else waiter)


_copying = functools.partial(call_with_stream, _submit)
_copying_to_peer = functools.partial(call_with_stream, functools.partial(_submit, waiter=Waiter.TARGET))


@_copying("hipMemcpy", "hipMemcpyAsync")
def linear(thread: Thread, target: Pointer, source: Pointer, size: Size, kind: UInt) -> Copy:
    return Box(target, size), Box(source, size), kind


@call
def hipMemcpyWithStream(
    thread: Thread, target: Pointer, source: Pointer, size: Size, kind: UInt, queue: Queue
) -> None:
    _submit(thread, linear(thread, target, source, size, kind), queue, False, Waiter.HOST_UNLESS_CAPTURED)


@_copying("hipMemcpyHtoD", "hipMemcpyHtoDAsync")
@_copying("hipMemcpyDtoH", "hipMemcpyDtoHAsync")
@_copying("hipMemcpyDtoD", "hipMemcpyDtoDAsync")
def _with_device(thread: Thread, target: Pointer, source: Pointer, size: Size) -> Copy:
    return linear(thread, target, source, size, DEVICE_TO_DEVICE)


@_copying_to_peer("hipMemcpyPeer", "hipMemcpyPeerAsync")
def _peer(thread: Thread, target: Pointer, to: Ordinal, source: Pointer, of: Ordinal, size: Size) -> Copy:
    return linear(thread, target, source, size, DEVICE_TO_DEVICE)


def _in_variable(thread: Thread, symbol: int, size: int, offset: int, verb: str) -> Box:
    block = variable_at(thread, symbol)
    if offset + size > block.size:
        message = f"{thread.call} {verb} {size:,} bytes from byte {offset:,} of {block}"
        thread.system.report("copy-out-of-bounds", thread.site, message)
        raise Refused(Error.InvalidValue)
    return Box(block.start + offset, size)


@_copying("hipMemcpyToSymbol", "hipMemcpyToSymbolAsync")
def to_symbol(thread: Thread, symbol: Pointer, source: Pointer, size: Size, offset: Size, kind: UInt) -> Copy:
    require(kind not in (HOST_TO_HOST, DEVICE_TO_HOST), Error.InvalidMemcpyDirection)
    return _in_variable(thread, symbol, size, offset, "writes"), Box(source, size), kind


@_copying("hipMemcpyFromSymbol", "hipMemcpyFromSymbolAsync")
def from_symbol(
    thread: Thread, target: Pointer, symbol: Pointer, size: Size, offset: Size, kind: UInt
) -> Copy:
    require(kind not in (HOST_TO_HOST, HOST_TO_DEVICE), Error.InvalidMemcpyDirection)
    return Box(target, size), _in_variable(thread, symbol, size, offset, "reads"), kind


def _rows(address: int, pitch: int, width: int, height: int) -> Box:
    require(pitch >= width or not height, Error.InvalidPitchValue)
    require(pitch <= _MOST_PITCH)
    return Box(address, width, height, 1, pitch)


@_copying("hipMemcpy2D", "hipMemcpy2DAsync")
def _pitched(
    thread: Thread,
    target: Pointer,
    target_pitch: Size,
    source: Pointer,
    source_pitch: Size,
    width: Size,
    height: Size,
    kind: UInt,
) -> Copy:
    check_direction(kind)
    return _rows(target, target_pitch, width, height), _rows(source, source_pitch, width, height), kind


@_copying("hipMemcpy2DToArray", "hipMemcpy2DToArrayAsync")
def _rows_to_array(
    thread: Thread,
    array: Pointer,
    x: Size,
    y: Size,
    source: NotNull,
    pitch: Size,
    width: Size,
    height: Size,
    kind: UInt,
) -> Copy:
    return (
        array_of(thread, array).box((x, y, 0), (width, height, 1)),
        _rows(source, pitch, width, height),
        kind,
    )


@_copying("hipMemcpy2DFromArray", "hipMemcpy2DFromArrayAsync")
def _rows_from_array(
    thread: Thread,
    target: NotNull,
    pitch: Size,
    array: Pointer,
    x: Size,
    y: Size,
    width: Size,
    height: Size,
    kind: UInt,
) -> Copy:
    return (
        _rows(target, pitch, width, height),
        array_of(thread, array).box((x, y, 0), (width, height, 1)),
        kind,
    )


@_copying("hipMemcpy2DArrayToArray")
def _rows_between_arrays(
    thread: Thread,
    target: Pointer,
    to_x: Size,
    to_y: Size,
    source: Pointer,
    x: Size,
    y: Size,
    width: Size,
    height: Size,
    kind: UInt,
) -> Copy:
    extent = width, height, 1
    return (
        array_of(thread, target).box((to_x, to_y, 0), extent),
        array_of(thread, source).box((x, y, 0), extent),
        kind,
    )


def _run_of(array: Array, x: int, y: int, size: int) -> Box:
    return Box(array.start + y * array.limits[0] + x, size)


@_copying("hipMemcpyToArray")
def _to_array(
    thread: Thread, array: Array, x: Size, y: Size, source: Pointer, size: Size, kind: UInt
) -> Copy:
    return _run_of(array, x, y, size), Box(source, size), kind


@_copying("hipMemcpyFromArray")
def _from_array(
    thread: Thread, target: Pointer, array: Array, x: Size, y: Size, size: Size, kind: UInt
) -> Copy:
    return Box(target, size), _run_of(array, x, y, size), kind


@_copying("hipMemcpyHtoA", "hipMemcpyHtoAAsync")
@_copying("hipMemcpyDtoA")
def _to_first_row(thread: Thread, array: Array, x: Size, source: Pointer, size: Size) -> Copy:
    return array.box((x, 0, 0), (size, 1, 1)), Box(source, size), DEFAULT


@_copying("hipMemcpyAtoH", "hipMemcpyAtoHAsync")
@_copying("hipMemcpyAtoD")
def _from_first_row(thread: Thread, target: Pointer, array: Array, x: Size, size: Size) -> Copy:
    return Box(target, size), array.box((x, 0, 0), (size, 1, 1)), DEFAULT


@_copying("hipMemcpyAtoA")
def _between_first_rows(
    thread: Thread, target: Array, to_x: Size, source: Array, x: Size, size: Size
) -> Copy:
    return target.box((to_x, 0, 0), (size, 1, 1)), source.box((x, 0, 0), (size, 1, 1)), DEFAULT


def _box_at(address: int, pitch: int, rows: int, origin: Sequence[int], extent: Sequence[int]) -> Box:
    (x, y, z), (width, height, depth) = origin, extent
    pitch, rows = pitch or width, rows or height
    if math.prod(extent):
        require(address and x + width <= pitch < _MOST_PITCH and (depth == 1 or height <= rows))
    return Box(address + x + (y + z * rows) * pitch, width, height, depth, pitch, pitch * rows)


@_copying("hipMemcpy3D", "hipMemcpy3DAsync")
def three_dimensional(thread: Thread, parameters: NotNull) -> Copy:
    """An array's positions count elements, and so does the extent if there is an array."""
    return _in_three_dimensions(thread, thread.host.struct(parameters, structs.Copy3D))


@_copying_to_peer("hipMemcpy3DPeer", "hipMemcpy3DPeerAsync")
def _peer_3d(thread: Thread, parameters: NotNull) -> Copy:
    given = thread.host.struct(parameters, structs.PeerCopy3D)
    thread.checked_device(given.source_device)
    thread.checked_device(given.target_device)
    return _in_three_dimensions(
        thread, structs.Copy3D(given.source, given.target, given.extent, DEVICE_TO_DEVICE)
    )


def _in_three_dimensions(thread: Thread, given: structs.Copy3D) -> Copy:
    sides = given.target, given.source
    require(all(bool(side.array) != bool(side.pitched.ptr) for side in sides))
    arrays = [thread.runtime.lookup(side.array, Array) if side.array else None for side in sides]
    units = {array.element_bytes for array in arrays if array} or {1}
    require(len(units) == 1)
    extent, boxes = (given.extent.width * min(units), given.extent.height, given.extent.depth), []
    for side, array in zip(sides, arrays, strict=True):
        at, pitched = side.position, side.pitched
        if array:
            boxes.append(array.box((at.x * min(units), at.y, at.z), extent))
        else:
            require(pitched.pitch >= pitched.xsize, Error.InvalidPitchValue)
            boxes.append(_box_at(pitched.ptr, pitched.pitch, pitched.ysize, (at.x, at.y, at.z), extent))
    check_direction(given.kind)
    return boxes[0], boxes[1], given.kind


def _driver_box(thread: Thread, side: Any, extent: Sequence[int]) -> Box:
    origin, is_old = (side.x, side.y, getattr(side, "z", 0)), thread.runtime.major < 6
    if side.type == (2 if is_old else _ARRAY_TYPE):
        return thread.runtime.lookup(side.array, Array).box(origin, extent)
    address = side.host if side.type == _HOST_TYPE - is_old else side.device
    return _box_at(address, side.pitch, getattr(side, "height", 0), origin, extent)


@_copying("hipDrvMemcpy3D", "hipDrvMemcpy3DAsync")
def driver_3d(thread: Thread, parameters: NotNull) -> Copy:
    given = thread.host.struct(parameters, structs.DriverCopy3D)
    extent = given.extent.width, given.extent.height, given.extent.depth
    return _driver_box(thread, given.target, extent), _driver_box(thread, given.source, extent), DEFAULT


@_copying("hipMemcpyParam2D", "hipMemcpyParam2DAsync")
@_copying("hipDrvMemcpy2DUnaligned")
def _driver_2d(thread: Thread, parameters: NotNull) -> Copy:
    given = thread.host.struct(parameters, structs.DriverCopy2D)
    extent = given.width, given.height, 1
    return _driver_box(thread, given.target, extent), _driver_box(thread, given.source, extent), DEFAULT
