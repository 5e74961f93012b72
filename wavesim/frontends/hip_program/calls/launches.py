"""Every way to launch a kernel."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import Any

from wavesim.frontends.hip_program import structs
from wavesim.frontends.hip_program.calling import Int, NotNull, Pointer, Size, UInt, call, call_as
from wavesim.frontends.hip_program.calls.events import hipEventRecord
from wavesim.frontends.hip_program.calls.modules import kernel_at
from wavesim.frontends.hip_program.code import Symbol
from wavesim.frontends.hip_program.launching import Request, launch_action, reporting_refusal
from wavesim.frontends.hip_program.queues import Event
from wavesim.frontends.hip_program.runtime import Thread
from wavesim.frontends.hip_program.status import Error, Unimplemented, require
from wavesim.frontends.hip_program.structs import Dim3

_ATTRIBUTE_BYTES, _COOPERATIVE = 72, 2  # of a hipLaunchAttribute; the others are hints
_NO_WAIT_BEFORE, _NO_WAIT_AFTER = 1, 2  # of a launch on several GPUs
_MOST_ARGUMENT_BYTES = 1 << 20
_MANGLED = "_Z24hip{}ModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_{}"


def _is_of_module(thread: Thread) -> bool:
    return "Module" in thread.call or "Drv" in thread.call


def _symbol_of(thread: Thread, function: int) -> Symbol:
    if _is_of_module(thread):
        return thread.runtime.lookup(function, Symbol, Error.InvalidHandle)
    return kernel_at(thread, function)


def _launch(
    thread: Thread, function: int, stream: int, *details: Any, events: Sequence[int] = (0, 0)
) -> None:
    """`details` are those of a Request."""
    with reporting_refusal(thread):
        queue = thread.queue(stream, Error.InvalidValue)
        symbol = _symbol_of(thread, function)
        start, stop = (thread.runtime.lookup(each, Event) if each else None for each in events)
        bad_shape = Error.InvalidValue if _is_of_module(thread) else Error.InvalidConfiguration
        action = launch_action(thread, Request(queue.device, symbol, *details), bad_shape)
        if start:
            hipEventRecord(thread, start, queue)
        thread.submit(queue, action)
        if stop:
            hipEventRecord(thread, stop, queue)


@call
def hipLaunchKernel(
    thread: Thread,
    function: Pointer,
    grid: Dim3,
    block: Dim3,
    arguments: Pointer,
    lds_bytes: Size,
    stream: Pointer,
) -> None:
    _launch(thread, function, stream, grid.shape, block.shape, lds_bytes, arguments)


@call
def hipExtLaunchKernel(
    thread: Thread,
    function: Pointer,
    grid: Dim3,
    block: Dim3,
    arguments: Pointer,
    lds_bytes: Size,
    stream: Pointer,
    start: Pointer,
    stop: Pointer,
) -> None:
    _launch(thread, function, stream, grid.shape, block.shape, lds_bytes, arguments, events=(start, stop))


@call
def hipLaunchCooperativeKernel(
    thread: Thread,
    function: Pointer,
    grid: Dim3,
    block: Dim3,
    arguments: Pointer,
    lds_bytes: UInt,
    stream: Pointer,
) -> None:
    _launch(thread, function, stream, grid.shape, block.shape, lds_bytes, arguments, 0, True)


@call_as("hipModuleLaunchKernel", "hipModuleLaunchCooperativeKernel")
def _launch_of_module(
    thread: Thread, function: Pointer, x: UInt, y: UInt, z: UInt, block_x: UInt, block_y: UInt, block_z: UInt,
    lds_bytes: UInt, stream: Pointer, arguments: Pointer, extra: Pointer,
) -> None:  # fmt: skip
    is_cooperative = "Cooperative" in thread.call  # that call has no `extra`
    given = arguments, 0 if is_cooperative else extra, is_cooperative
    _launch(thread, function, stream, (x, y, z), (block_x, block_y, block_z), lds_bytes, *given)


@call_as(
    "hipExtModuleLaunchKernel",
    "hipHccModuleLaunchKernel",
    _MANGLED.format("Ext", "j"),
    _MANGLED.format("Hcc", ""),
)
def _launch_by_threads(
    thread: Thread, function: Pointer, x: UInt, y: UInt, z: UInt, block_x: UInt, block_y: UInt, block_z: UInt,
    lds_bytes: Size, stream: Pointer, arguments: Pointer, extra: Pointer, start: Pointer, stop: Pointer,
) -> None:  # fmt: skip
    require(x and y and z)
    require(block_x and block_y and block_z, Error.InvalidConfiguration)
    require(block_x * block_y * block_z <= thread.arch.max_workgroup_size)
    block = min(x, block_x), min(y, block_y), min(z, block_z)
    if x % block[0] or y % block[1] or z % block[2]:
        raise Unimplemented("for a grid that is no whole number of workgroups")
    grid = x // block[0], y // block[1], z // block[2]
    _launch(thread, function, stream, grid, block, lds_bytes, arguments, extra, events=(start, stop))


def _launch_on_each_gpu(
    thread: Thread, given: int, count: int, flags: int, layout: Any, is_cooperative: bool
) -> None:
    runtime = thread.runtime
    require(0 < count <= len(thread.system.devices) and flags <= _NO_WAIT_BEFORE | _NO_WAIT_AFTER)
    launches = [thread.host.struct(given + place * ctypes.sizeof(layout), layout) for place in range(count)]
    queues = [thread.queue(each.stream, Error.InvalidValue) for each in launches]
    require(all(each.stream for each in launches), Error.InvalidHandle)
    require(len({each.device for each in queues}) == count, Error.InvalidDevice)
    for each, queue in zip(launches, queues, strict=True):
        arguments = _symbol_of(thread, each.function).kernel(queue.device).info.arguments or ()
        if is_cooperative and count > 1 and any(one.kind == "hidden_multigrid_sync_arg" for one in arguments):
            raise Unimplemented("for kernels that may wait for those of other GPUs")
    if not flags & _NO_WAIT_BEFORE:
        runtime.wait_for(queue.last for queue in queues if queue.last)
    for each in launches:
        shape = each.grid.shape, each.block.shape, each.lds_bytes
        _launch(thread, each.function, each.stream, *shape, each.arguments, 0, is_cooperative)
    if not flags & _NO_WAIT_AFTER:
        runtime.wait_for(queue.last for queue in queues if queue.last)


@call
def hipExtLaunchMultiKernelMultiDevice(thread: Thread, given: NotNull, count: Int, flags: UInt) -> None:
    _launch_on_each_gpu(thread, given, count, flags, structs.LaunchParameters, False)


@call
def hipLaunchCooperativeKernelMultiDevice(thread: Thread, given: NotNull, count: Int, flags: UInt) -> None:
    _launch_on_each_gpu(thread, given, count, flags, structs.LaunchParameters, True)


@call
def hipModuleLaunchCooperativeKernelMultiDevice(
    thread: Thread, given: NotNull, count: UInt, flags: UInt
) -> None:
    _launch_on_each_gpu(thread, given, count, flags, structs.FunctionLaunchParameters, True)


def _launch_as_configured(thread: Thread, given: Any, function: int, arguments: int, extra: int) -> None:
    attributes = (
        thread.host.words(given.attributes + place * _ATTRIBUTE_BYTES, 3, "I") for place in range(given.count)
    )
    is_cooperative = any(kind == _COOPERATIVE and value for kind, _, value in attributes)
    shape = given.grid.shape, given.block.shape, given.lds_bytes
    _launch(thread, function, given.stream, *shape, arguments, extra, is_cooperative)


@call
def hipLaunchKernelExC(thread: Thread, configuration: NotNull, function: Pointer, arguments: Pointer) -> None:
    given = thread.host.struct(configuration, structs.LaunchConfiguration)
    _launch_as_configured(thread, given, function, arguments, 0)


@call
def hipDrvLaunchKernelEx(
    thread: Thread, configuration: NotNull, function: Pointer, arguments: Pointer, extra: Pointer
) -> None:
    given = thread.host.struct(configuration, structs.DriverLaunchConfiguration)
    _launch_as_configured(thread, given, function, arguments, extra)


@call
def hipConfigureCall(thread: Thread, grid: Dim3, block: Dim3, lds_bytes: Size, stream: Pointer) -> None:
    thread.configured.append((stream, grid.shape, block.shape, lds_bytes, bytearray()))


@call
def hipSetupArgument(thread: Thread, value: Pointer, size: Size, offset: Size) -> None:
    require(thread.configured, Error.MissingConfiguration)
    require(offset + size <= _MOST_ARGUMENT_BYTES)
    packed = thread.configured[-1][-1]
    packed += bytes(max(offset - len(packed), 0))
    packed[offset : offset + size] = thread.host.read(value, size)


@call
def hipLaunchByPtr(thread: Thread, function: Pointer) -> None:
    require(thread.configured, Error.MissingConfiguration)
    *configuration, packed = thread.configured.pop()
    _launch(thread, function, *configuration, 0, 0, False, bytes(packed))
