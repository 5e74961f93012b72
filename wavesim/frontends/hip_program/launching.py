"""From a launch's raw arguments to a Launch, and from its result or fault back to the program."""

from __future__ import annotations

import contextlib
import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from wavesim.base.errors import BadAccess, FailedAssertion, InputError, KernelFault, WavesimError
from wavesim.frontends.hip_program.code import Symbol
from wavesim.frontends.hip_program.graphs import NodeType
from wavesim.frontends.hip_program.heap import Kind
from wavesim.frontends.hip_program.mirrors import Mirrors
from wavesim.frontends.hip_program.queues import Action, Work
from wavesim.frontends.hip_program.reach import Reach
from wavesim.frontends.hip_program.runtime import Runtime, Thread
from wavesim.frontends.hip_program.schedule import kernel_demand
from wavesim.frontends.hip_program.status import Error, Refused, require
from wavesim.frontends.memory import pointed_to
from wavesim.isa.program import Argument
from wavesim.isa.signatures import plain_name
from wavesim.runtime import limits
from wavesim.runtime.arguments import visible_parameters
from wavesim.runtime.footprint import Footprint
from wavesim.runtime.launch import Launch
from wavesim.runtime.session_log import DEFAULT_QUEUE

_BUFFER_POINTER, _BUFFER_SIZE, _END = 1, 2, 3  # the keys of `extra`
_PAGEABLE_NOTE = (
    "kernels used pageable memory, where overruns and unwritten values are not found, "
    "and faults and migrations of pages are not timed"
)


class Request(NamedTuple):
    device: int
    symbol: Symbol
    grid: limits.Shape
    block: limits.Shape
    lds_bytes: int
    arguments: int  # the address of a pointer to each
    extra: int = 0  # or of a list that names one buffer with them all
    is_cooperative: bool = False
    packed: bytes | None = None  # or that buffer itself


@dataclasses.dataclass(eq=False)
class KernelCall:
    """A kernel node's parameters."""

    request: Request
    values: Sequence[bytes]
    address: int = 0  # of a copy of the arguments that the program can read, once it has asked for one


@contextlib.contextmanager
def _refused_as(error: Error) -> Iterator[None]:
    try:
        yield
    except InputError as reason:
        raise Refused(error, str(reason)) from None


@contextlib.contextmanager
def reporting_refusal(thread: Thread) -> Iterator[None]:
    """`kernel<<<...>>>` returns nothing, so many programs never learn that a launch did not happen."""
    try:
        yield
    except Refused as refusal:
        if refusal.error is not thread.runtime.fault:
            message = f"the launch fails with {refusal.error.hip_name}: {str(refusal) or refusal.error.text}"
            # A program may try a launch to learn its limits, but not whether its own code loads.
            is_wrong_code = refusal.error is Error.NoBinaryForGpu
            thread.system.report(
                "refused-launch", thread.site, message, "error" if is_wrong_code else "warning"
            )
        raise


def launch_action(thread: Thread, request: Request, bad_shape: Error) -> Action:
    """`bad_shape` is the error for a grid or a block out of range, which depends on the call."""
    device, code = request.device, request.symbol.code
    reason = f"its module was loaded on GPU {code.device}, and its stream is of GPU {device}"
    require(code.device in (None, device), Error.InvalidDevice, reason)
    kernel, arch = request.symbol.kernel(device), thread.arch
    if math.prod(request.block) > arch.max_workgroup_size or not all((*request.grid, *request.block)):
        with _refused_as(bad_shape):
            limits.checked_grid(
                request.grid, limits.checked_block(request.block, kernel.info, arch), kernel.info
            )
    with _refused_as(Error.LaunchFailure):
        block = limits.checked_block(request.block, kernel.info, arch)
    with _refused_as(bad_shape):
        grid = limits.checked_grid(request.grid, block, kernel.info)
    with _refused_as(Error.InvalidValue):
        lds_bytes = limits.checked_lds_bytes(request.lds_bytes, kernel.info, arch)
    with _refused_as(Error.LaunchOutOfResources):
        occupancy = limits.checked_occupancy(block, lds_bytes, kernel.info, arch)
    if request.is_cooperative and math.prod(grid) > (
        most := occupancy.workgroups_per_unit * arch.compute_units
    ):
        raise Refused(
            Error.CooperativeLaunchTooLarge, f"{arch.name} holds {most:,} of its workgroups at once"
        )
    declared = visible_parameters(kernel.info)
    require(declared is not None, Error.InvalidImage, f"{kernel.name} has no metadata")
    values = _argument_bytes(thread, request, declared or [])
    args = tuple(
        np.uint64(int.from_bytes(value, "little")) if each.kind == "global_buffer" else value
        for each, value in zip(declared or [], values, strict=True)
    )
    named = tuple((f"args[{place}]", value) for place, value in enumerate(values))
    options = thread.system.stream.options
    launch = Launch(kernel, grid, block, args, named, lds_bytes, occupancy, options, request.is_cooperative)
    runtime, name = thread.runtime, f"the launch of {plain_name(kernel.name)}"

    def run(work: Work) -> None:
        if runtime.system.stream.before_launch:
            code.on(device).update_module()
        _run(runtime, launch, values, work)

    return Action(name, thread.site, run, NodeType.KERNEL, KernelCall(request, values), device=device)


def _argument_bytes(thread: Thread, request: Request, declared: Sequence[Argument]) -> list[bytes]:
    host, packed = thread.host, request.packed
    require(not (request.arguments and request.extra), reason="it has both kernelParams and extra")
    if request.extra:
        keys = host.words(request.extra, 5)
        require(keys[::2] == (_BUFFER_POINTER, _BUFFER_SIZE, _END), reason="its extra list is malformed")
        # HIP goes by the kernel's own sizes, whatever the stated one.
        return [host.read(keys[1] + each.offset, each.size) for each in declared]
    if packed is not None:
        return [packed[each.offset :][: each.size].ljust(each.size, b"\0") for each in declared]
    require(request.arguments or not declared, reason="it has no arguments")
    pointers = host.words(request.arguments, len(declared))
    return [host.read(pointer, each.size) for pointer, each in zip(pointers, declared, strict=True)]


def _stream_name(runtime: Runtime, work: Work) -> str:
    nulls = runtime.queues.nulls
    name = DEFAULT_QUEUE if work.lane == nulls[work.device].lane else f"stream {work.lane}"
    return f"GPU {work.runs_on}, {name}" if len(nulls) > 1 else name


def _run(runtime: Runtime, launch: Launch, values: Sequence[bytes], work: Work) -> None:
    stream = runtime.system.stream
    stream.caches = runtime.system.caches[work.runs_on]
    may_race = launch.options.checks and runtime.queues.may_overlap(work)
    footprint = Footprint() if may_race or runtime.registered or runtime.has_xnack else None
    try:
        with (
            Mirrors(runtime, footprint) as mirrors,
            runtime.system.watching(plain_name(launch.kernel.name)) as progress,
        ):
            reach = Reach(runtime, work.runs_on, mirrors)
            reachable = reach.named_by(values)
            launch = dataclasses.replace(
                launch,
                options=launch.options.changed(reachable=reachable, progress=progress),
                footprint=footprint,
                write=runtime.write,
                may_reach=reach.admits,
                await_store=reach.await_store,
            )
            if stream.before_launch:
                for block in runtime.registered:  # so that the pointers to them are followed
                    mirrors.at(block.start)
                launch = launch.with_options(reachable=pointed_to(launch, reachable.values()))
            stream.run(launch, queue=_stream_name(runtime, work))
        runtime.system.merge_last_result()
        if profile := stream.results[-1].profile:
            work.demand = kernel_demand(profile, stream.arch, work.unit_mask)
            if work.unit_mask:
                runtime.system.note(
                    "launches are timed on the whole GPU; a CU mask only scales the events' times"
                )
    except MemoryError:
        shape = limits.format_shape(launch.grid)
        too_large = InputError(f"the host has too little memory for {work.action.name}, on a grid of {shape}")
        raise _stop(runtime, too_large, work) from None
    except WavesimError as failure:
        raise _stop(runtime, failure, work) from None
    for kind, spans in footprint.spans.items() if footprint else ():
        pageable = mirrors.parts_of(spans) if runtime.has_xnack else spans[:0]
        if len(pageable):
            runtime.system.note(_PAGEABLE_NOTE)
        if may_race:
            runtime.note_access(work, kind, spans)
            runtime.note_access(work, kind, pageable, runtime.pageable)


def _stop(runtime: Runtime, failure: WavesimError, work: Work) -> Refused:
    system, action, error = runtime.system, work.action, Error.LaunchFailure
    if isinstance(failure, FailedAssertion):
        error = Error.Assert
    elif isinstance(failure, BadAccess):
        error, block = Error.IllegalAddress, system.heap.find(failure.address)
        if block and block.freed_at is not None:
            whose = block.described_as_gone()
            system.report("use-after-free", action.site, f"{action.name} accesses {whose}")
            failure.args = (f"{failure}\n  that is in {whose}",)
        elif block and not runtime.may_access(work.runs_on, block):
            whose = f"{block}, on GPU {block.device}, to which GPU {work.runs_on} has no access"
            cure = f"call hipDeviceEnablePeerAccess({block.device}, 0) on GPU {work.runs_on}, or copy it"
            if block.kind is Kind.MAPPED:
                cure = "grant it with hipMemSetAccess"
            system.report("wrong-gpu", action.site, f"{action.name} accesses {whose}; {cure}")
            failure.args = (f"{failure}\n  that is in {whose}",)
        elif (
            not (block or runtime.has_xnack)
            and runtime.sites.mapping_at(failure.address, fresh=True)
            and not system.heap.nearest_before(failure.address)
        ):
            unless = " without HSA_XNACK=1" * system.arch.has("xnack")
            failure.args = (
                f"{failure}\n  that is the host's pageable memory, which a kernel cannot reach{unless}",
            )
    failure.args = (f"{failure}\n  launched at {action.site}",)
    system.failures.append(failure.with_traceback(None))
    label = "kernel fault: " if isinstance(failure, KernelFault) else ""
    runtime.write(True, f"wavesim: {label}{failure}\n".encode(errors="replace"))
    return Refused(error)
