"""Copies and memsets, which are all boxes of up to three dimensions."""

from __future__ import annotations

import enum
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from wavesim.arch import Arch
from wavesim.frontends.hip_program import structs
from wavesim.frontends.hip_program.graphs import NodeType
from wavesim.frontends.hip_program.heap import Block, Kind
from wavesim.frontends.hip_program.queues import Action, Queue, Work
from wavesim.frontends.hip_program.runtime import Runtime, Thread
from wavesim.frontends.hip_program.schedule import Demand, Engine
from wavesim.frontends.hip_program.sites import Site
from wavesim.frontends.hip_program.status import Error, Refused, require
from wavesim.native.events import READ, WRITE

HOST_TO_HOST, HOST_TO_DEVICE, DEVICE_TO_HOST, DEVICE_TO_DEVICE, DEFAULT = range(5)
WITHOUT_COMPUTE_UNITS = 1024
_STAGED_BYTES = 1 << 20  # HIP takes a copy of so much pageable memory, and returns without waiting


class Box(NamedTuple):
    address: int
    width: int  # in bytes
    height: int = 1
    depth: int = 1
    pitch: int = 0
    slice_pitch: int = 0

    @property
    def size(self) -> int:
        return self.width * self.height * self.depth

    @property
    def reach(self) -> int:
        """From its first byte to behind its last."""
        return (self.depth - 1) * self.slice_pitch + (self.height - 1) * self.pitch + self.width

    def spans(self) -> np.ndarray:
        if self.reach == self.size:
            return np.array([[self.address, self.address + self.size]])
        rows = np.add.outer(np.arange(self.depth) * self.slice_pitch, np.arange(self.height) * self.pitch)
        return self.address + np.add.outer(rows.ravel(), [0, self.width])

    def within(self, memory: np.ndarray, start: int) -> np.ndarray:
        # A pitch that is not used may be anything.
        strides = self.slice_pitch * (self.depth > 1), self.pitch * (self.height > 1), 1
        shape = self.depth, self.height, self.width
        return np.ndarray(shape, np.uint8, memory, self.address - start, strides)


def check_direction(kind: int) -> None:
    require(kind <= DEFAULT or kind == WITHOUT_COMPUTE_UNITS, Error.InvalidMemcpyDirection)


def checked_block(
    runtime: Runtime, box: Box, what: str, site: Site, may_be_freed: bool = False, is_running: bool = False
) -> Block | None:
    """The block that holds all of a box; none for pageable memory. `what` is like "hipMemcpy reads"."""
    system = runtime.system
    require(box.address)
    require(box.height == 1 or box.pitch >= box.width)
    require(box.size <= box.reach or not box.size)  # or its slices lie on each other
    block = system.heap.find(box.address) or system.heap.nearest_before(box.address)
    if block is None:
        return None
    block = block.attributes.get("for_copies") or block
    if not (block.freed_at is None if is_running else block.is_allocated or may_be_freed):
        system.report("use-after-free", site, f"{what} {block.described_as_gone()}")
        raise Refused(Error.InvalidValue)
    if (excess := box.address + box.reach - block.end) > 0:
        at = box.address - block.start
        message = f"{what} {box.reach:,} bytes from byte {at:,} of {block}, which is {excess:,} past the end"
        system.report("copy-out-of-bounds", site, message)
        raise Refused(Error.InvalidValue)
    return block


def _check_host(thread: Thread, box: Box, verb: str) -> None:
    try:
        for address in (box.address, box.address + box.reach - 1):
            thread.host.read(address, 1)
    except Refused as refusal:
        if thread.host.is_gone():  # it was killed during the call
            raise
        message = f"{thread.call} {verb} {box.reach:,} bytes at {box.address:#x}, and {refusal}"
        thread.system.report("copy-out-of-bounds", thread.site, message)
        raise


def _pieces(box: Box, data: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    spans = box.spans()
    return zip(spans[:, 0].tolist(), data.reshape(len(spans), -1), strict=True)


def read(runtime: Runtime, box: Box, block: Block | None, room: np.ndarray | None = None) -> np.ndarray:
    """The program's own memory is read straight into `room`, if that has no gaps."""
    if block and block.memory is not None:
        return box.within(block.memory, block.start)
    if room is None or not room.flags.c_contiguous:
        room = np.empty((box.depth, box.height, box.width), np.uint8)
    for address, piece in _pieces(box, room):
        runtime.host.read_into(address, piece)
    return room


def _write(runtime: Runtime, box: Box, block: Block | None, data: np.ndarray) -> None:
    if block and block.memory is not None:
        box.within(block.memory, block.start)[...] = data
        if block.on_write:
            block.on_write()
        return
    whole = np.ascontiguousarray(np.broadcast_to(data, (box.depth, box.height, box.width)))
    for address, piece in _pieces(box, whole):
        runtime.host.write(address, piece)


def _devices_of(*blocks: Block | None) -> list[int]:
    return [each.device for each in blocks if each and not each.is_on_host]


def _demand(arch: Arch, size: int, blocks: list[Block | None]) -> Demand:
    """The last block is the one written. Within a GPU's memory, HIP uses a kernel."""
    memory, link, devices = arch.memory, arch.timing.host_link, _devices_of(*blocks)
    over_link = link.microseconds + size / link.gb_per_s / 1e3
    if len(set(devices)) > 1:
        return Demand(over_link, Engine.TO_PEER, peer=devices[-1])
    if len(devices) == len(blocks) or memory.integrated:
        moving = size * len(blocks) / memory.peak_gb_per_s / 1e3
        return Demand(arch.timing.dispatch.launch_microseconds + moving)
    return Demand(over_link, Engine.TO_DEVICE if _devices_of(blocks[-1]) else Engine.TO_HOST)


def _account(runtime: Runtime, work: Work, *accesses: tuple[int, Box, Block | None]) -> None:
    system = runtime.system
    work.demand = _demand(system.arch, accesses[0][1].size, [block for *_, block in accesses])
    system.copies += 1
    if system.stream.options.checks and runtime.queues.may_overlap(work):
        for kind, box, block in accesses:
            if block or runtime.has_xnack:
                runtime.note_access(work, kind, box.spans(), None if block else runtime.pageable)


def _block_when_run(runtime: Runtime, box: Box, work: Work, verb: str) -> Block | None:
    try:
        return checked_block(runtime, box, f"{work.action.name} {verb}", work.action.site, is_running=True)
    except Refused:
        raise Refused(Error.IllegalAddress) from None


class Waiter(enum.Enum):
    """What a call keeps waiting until its transfer is done."""

    NOBODY = enum.auto()  # an asynchronous call
    HOST = enum.auto()
    HOST_UNLESS_CAPTURED = enum.auto()  # a synchronous call that names its stream
    TARGET = enum.auto()  # the null stream of the GPU that is written, in place of the host


class Transfer(NamedTuple):
    action: Action
    must_wait: bool  # even if the call is asynchronous, since the memory is pageable
    may_return_early: bool  # even if the call is synchronous, since the host cannot tell
    devices: Sequence[int] = ()  # whose memory a copy reads or writes, in that order

    def submit(self, thread: Thread, queue: Queue, waiter: Waiter) -> None:
        if waiter in (Waiter.HOST, Waiter.TARGET):
            thread.refuse_during_any_capture(Error.StreamCaptureImplicit)
        queues, marker = thread.runtime.queues, Action(thread.call, thread.site)
        is_elsewhere = len(set(self.devices)) == 1 and queue.device not in self.devices
        if is_elsewhere and queue not in thread.runtime.captures:
            # HIP gives it to the null stream of the GPU that has the memory.
            work = thread.submit(queues.nulls[self.devices[0]], self.action, queues.predecessors(queue))
            queues.submit(queue, marker, filter(None, [work]))
        else:
            work = thread.submit(queue, self.action)
        if not work:
            return
        if waiter is Waiter.TARGET and self.devices and not self.must_wait:
            queues.submit(queues.nulls[self.devices[-1]], marker, [work])
        elif self.must_wait or not (waiter is Waiter.NOBODY or self.may_return_early):
            thread.runtime.wait_for([work])


def _is_plain_device_memory(block: Block | None) -> bool:
    return bool(block and not (block.is_on_host or block.flags or block.attributes.get("synchronous")))


def _side(box: Box) -> structs.Copy3DSide:
    pitch = box.pitch or box.width
    rows = box.slice_pitch // pitch or box.height
    return structs.Copy3DSide(pitched=structs.PitchedPtr(box.address, pitch, box.width, rows))


def copy(thread: Thread, target: Box, source: Box, kind: int, may_stage: bool = False) -> Transfer:
    runtime, site, is_for_graph = thread.runtime, thread.site, thread.is_building_graph
    require(target.address and source.address)
    check_direction(kind)
    source_block = checked_block(runtime, source, f"{thread.call} reads", site, is_for_graph)
    target_block = checked_block(runtime, target, f"{thread.call} writes", site, is_for_graph)
    require(source_block or target_block or runtime.has_xnack or kind in (HOST_TO_HOST, DEFAULT))
    for box, block, verb in ((source, source_block, "reads"), (target, target_block, "writes")):
        if not block:
            _check_host(thread, box, verb)
    may_stage &= not runtime.has_xnack  # as an earlier kernel may have yet to write the source
    is_staged = may_stage and target_block and not source_block and source.size <= _STAGED_BYTES
    staged = read(runtime, source, None) if is_staged else None

    def run(work: Work) -> None:
        origin = _block_when_run(runtime, source, work, "reads")
        written = _block_when_run(runtime, target, work, "writes")
        room = (
            target.within(written.memory, written.start) if written and written.memory is not None else None
        )
        _write(runtime, target, written, read(runtime, source, origin, room) if staged is None else staged)
        _account(runtime, work, (READ, source, origin), (WRITE, target, written))

    devices = _devices_of(source_block, target_block)
    on_device = all(map(_is_plain_device_memory, (source_block, target_block))) and len(set(devices)) == 1
    is_pageable = not (source_block and target_block) and staged is None
    parameters = structs.Copy3D(_side(source), _side(target), structs.Extent(*source[1:4]), kind)
    # A link is booked with the GPU that sends.
    action = Action(thread.call, site, run, NodeType.MEMCPY, parameters, kind, *devices[:1])
    return Transfer(action, is_pageable, on_device, devices)


def memset(thread: Thread, target: Box, value: int, element_bytes: int) -> Transfer:
    runtime, site = thread.runtime, thread.site
    block = checked_block(runtime, target, f"{thread.call} writes", site, thread.is_building_graph)
    require(block)
    pattern = np.frombuffer((value % 256**element_bytes).to_bytes(element_bytes, "little"), np.uint8)

    def run(work: Work) -> None:
        written = _block_when_run(runtime, target, work, "writes")
        data = (
            pattern[:1]
            if len(set(pattern.tolist())) == 1
            else np.tile(pattern, target.width // element_bytes)
        )
        _write(runtime, target, written, data)
        _account(runtime, work, (WRITE, target, written))

    is_whole = block is not None and block.start == target.address and block.kind is Kind.DEVICE
    parameters = structs.MemsetParameters(
        target.address, element_bytes, target.height, target.pitch, value, target.width // element_bytes
    )
    shape = (target.width, target.height) if target.height > 1 else None
    action = Action(thread.call, site, run, NodeType.MEMSET, parameters, shape)
    return Transfer(action, False, is_whole and _is_plain_device_memory(block))
