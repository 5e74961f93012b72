"""Every memset."""

from __future__ import annotations

import functools

from wavesim.frontends.hip_program import transfers
from wavesim.frontends.hip_program.calling import (
    Pointer,
    Size,
    UInt,
    call_with_stream,
)
from wavesim.frontends.hip_program.queues import Queue
from wavesim.frontends.hip_program.runtime import Thread
from wavesim.frontends.hip_program.structs import Extent, PitchedPtr
from wavesim.frontends.hip_program.transfers import Box, Waiter

Fill = tuple[Box, int, int]  # the target, the value and its size


def _submit(thread: Thread, fill: Fill, queue: Queue, is_async: bool) -> None:
    if fill[0].size:
        transfers.memset(thread, *fill).submit(thread, queue, Waiter.NOBODY if is_async else Waiter.HOST)


_filling = functools.partial(call_with_stream, _submit)


@_filling("hipMemset", "hipMemsetAsync")
def _bytes(thread: Thread, target: Pointer, value: UInt, size: Size) -> Fill:
    return Box(target, size), value, 1


@_filling("hipMemset2D", "hipMemset2DAsync")
def _rows(thread: Thread, target: Pointer, pitch: Size, value: UInt, width: Size, height: Size) -> Fill:
    return Box(target, width, height, 1, pitch), value, 1


@_filling("hipMemset3D", "hipMemset3DAsync")
def _slices(thread: Thread, target: PitchedPtr, value: UInt, extent: Extent) -> Fill:
    slice_pitch = target.pitch * max(target.ysize, extent.height)
    return Box(target.ptr, extent.width, extent.height, extent.depth, target.pitch, slice_pitch), value, 1


def _add_calls_for(size: int) -> None:
    @_filling(f"hipMemsetD{8 * size}", f"hipMemsetD{8 * size}Async")
    def elements(thread: Thread, target: Pointer, value: UInt, count: Size) -> Fill:
        return Box(target, count * size), value, size

    @_filling(f"hipMemsetD2D{8 * size}", f"hipMemsetD2D{8 * size}Async")
    def rows(thread: Thread, target: Pointer, pitch: Size, value: UInt, count: Size, height: Size) -> Fill:
        return Box(target, count * size, height, 1, pitch), value, size


for _size in (1, 2, 4):
    _add_calls_for(_size)
