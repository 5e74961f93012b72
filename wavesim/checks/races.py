"""Finds LDS accesses that nothing orders, with vector clocks.

A wave's clock has, for every wave and stream, the last operation known to be done (`known[0]`) and to have
been issued (`known[1]`). An access that was issued before a barrier but not waited for is a missing wait; one
that is not known at all is a race.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from wavesim.checks import records as r
from wavesim.checks.records import signed
from wavesim.checks.waits import describe_wait
from wavesim.engine.rows import lanes_beyond
from wavesim.engine.transfers import is_batched, move_at_pointers
from wavesim.native.events import ATOMIC, MAX_LANES, READ, WRITE
from wavesim.native.jit import jit
from wavesim.native.pointers import first_lane, lanes_in, poke32

_IS_ATOMIC = _BEFORE_ATOMIC = 1 << 31  # in the epoch of a write, and in place of a read's
_WAVE_BITS = (r.MOST_WAVES - 1) * r.STREAMS << r.KEY_SHIFT


class Shadow(NamedTuple):
    """What is remembered of one workgroup's LDS."""

    cells: np.ndarray
    values: np.ndarray  # uint8: what was last stored
    cell_shift: np.ndarray  # one number: log2 of the bytes of a cell
    waves: np.ndarray  # WAVE


@jit
def merge(into: np.ndarray, known: np.ndarray) -> None:
    for part in range(2):
        for key in range(into.shape[1]):
            into[part, key] = max(into[part, key], known[part, key])


@jit
def release(
    into: np.ndarray, known: np.ndarray, wave: Any, finished_stream: int, other_finished: int
) -> None:
    """Hand on what a wave knows. All that it has issued in two streams counts as done."""
    own = wave.index * r.STREAMS
    for stream in range(1, r.STREAMS):
        known[1, own + stream] = wave.issued[stream]
        if finished_stream < 0 or stream in (finished_stream, other_finished):
            into[0, own + stream] = max(into[0, own + stream], wave.issued[stream])
    merge(into, known)


@jit
def sync_object(name: int) -> int:
    return 2 + name % (r.SYNC_OBJECTS - 2)


@jit
def _is_ordered(epoch: int, own_key: int, known: np.ndarray, streams: np.ndarray) -> bool:
    key = epoch >> r.KEY_SHIFT & r.KEY_MASK
    if epoch & r.NUMBER_MASK <= known[0, np.uint64(key)] or key == own_key:
        return True
    # The LDS serves a wave's own instructions in order. Only copies from memory arrive on their own time.
    return key // r.STREAMS == own_key // r.STREAMS and not streams[key % r.STREAMS].copies_to_lds


@jit
def _describe_barrier_wait(site: Any, stream: int, number: int, issued: int, wave: Any, other: Any) -> None:
    """The wait with which another wave came to the barrier that this one last passed."""
    waits = other.barrier_waits[(wave.signals - 1) & 1]
    is_known = 0 < wave.signals <= other.signals
    since = is_known and number <= waits[stream, 1] <= issued
    site.stream, site.wait = stream, waits[stream, 0] if since else -1
    site.younger, site.barrier = (
        (waits[stream, 1] if since else issued) - number,
        waits[0, 0] if is_known else -1,
    )


@jit
def _conflict(
    context: Any, sites: np.ndarray, wave: Any, waves: np.ndarray, known: np.ndarray,
    epoch: int, other_writes: bool, writes: bool, lane: int, address: int,
) -> None:  # fmt: skip
    key, number = epoch >> r.KEY_SHIFT & r.KEY_MASK, epoch & r.NUMBER_MASK
    other, stream = divmod(key, r.STREAMS)
    kind = r.LDS_IN_FLIGHT if other == wave.index or number <= known[1, key] else r.LDS_RACE
    site = sites[context.instruction, kind]
    # Of the operations in flight that the first case meets, the youngest decides the count.
    behind = (wave.issued[stream] if other == wave.index else known[1, key]) - number
    is_younger = kind == r.LDS_IN_FLIGHT and site.stream == stream and behind < site.issued - site.number
    if r.note(sites, context, kind, 0) or (is_younger and site.event == context.event):
        site.other, site.other_wave, site.barrier = epoch >> r.INSTRUCTION_SHIFT, other, wave.barrier
        site.subject, site.writes, site.other_writes = address, writes, other_writes
        if other == wave.index:
            describe_wait(site, stream, number, wave)
        elif kind == r.LDS_IN_FLIGHT:
            _describe_barrier_wait(site, stream, number, known[1, key], wave, waves[other])
        site.number, site.issued = number, number + behind
    if site.event == context.event:
        site.lanes |= 1 << lane


@jit
def _split_cells(shadow: Shadow, shift: int) -> None:
    """Cells are as wide as the narrowest access so far. They are split in place, from the top down."""
    cells, finer = shadow.cells, shadow.cell_shift[0] - shift
    for index in range((len(shadow.values) >> shift) - 1, -1, -1):
        part, whole = cells[index], cells[index >> finer]
        part.write, part.read, part.other_read = whole.write, whole.read, whole.other_read
        part.other_atomic, part.same_writers = whole.other_atomic, whole.same_writers
    shadow.cell_shift[0] = shift


@jit
def _stored_byte(access: Any, lane: int, offset: int) -> int:
    return access.data[offset >> 2, lane] >> 8 * (offset & 3) & 0xFF


@jit
def is_overwritten(access: Any, lane: int) -> bool:
    """Of an instruction's lanes that store to one address, only one leaves its value: here, the last."""
    for later in range(lane + 1, MAX_LANES):
        if signed(access.lanes) >> later & 1 and access.address[later] == access.address[lane]:
            return True
    return False


@jit
def _stores_the_same(access: Any, lane: int, values: np.ndarray) -> bool:
    address = signed(access.address[lane])
    for offset in range(min(access.bytes, r.WIDEST_CELL, len(values) - address)):
        if values[address + offset] != _stored_byte(access, lane, offset):
            return is_overwritten(access, lane)
    return True


@jit
def remember_values(access: Any, values: np.ndarray) -> None:
    lanes = signed(access.lanes)
    size, start, end = min(signed(access.bytes), r.WIDEST_CELL), values.ctypes.data, len(values)
    addresses = access.address.ctypes.data
    is_whole = lanes == -1 or lanes == 0xFFFFFFFF
    if is_whole and is_batched(size) and size <= end and not lanes & lanes_beyond(addresses, -1, end - size):
        move_at_pointers(start, addresses, lanes_in(lanes), access.data.ctypes.data, size, False)
        return
    while lanes:
        lane = first_lane(lanes)
        lanes &= lanes - 1
        address = signed(access.address[lane])
        if address + size > end:
            continue
        if size < 4:
            for offset in range(size):
                values[address + offset] = _stored_byte(access, lane, offset)
            continue
        for dword in range(size >> 2):
            poke32(start + address + 4 * dword, access.data[dword, lane])


@jit
def _is_done(epoch: int, done: np.ndarray) -> bool:
    return bool(epoch & r.NUMBER_MASK <= done[np.uint64(epoch >> r.KEY_SHIFT & r.KEY_MASK)])


@jit
def _mark_reads(access: Any, epoch: int, done: np.ndarray, cells: np.ndarray, shift: int) -> tuple[int, int]:
    """Gives the lanes that need a closer look, and those that read what nothing has written."""
    lanes, count, doubtful, unwritten = signed(access.lanes), signed(access.bytes) >> shift, 0, 0
    while lanes:
        lane = first_lane(lanes)
        lanes &= lanes - 1
        index = signed(access.address[lane]) >> shift
        end = min(index + count, len(cells))
        while index < end:
            cell = cells[np.uint64(index)]
            index += 1
            write, read = cell.write, cell.read
            if not write or not _is_done(write, done) or cell.other_atomic:
                doubtful |= 1 << lane
                unwritten |= (write == 0) << lane
            cell.other_read = read if (read ^ epoch) & _WAVE_BITS else cell.other_read
            cell.read = epoch
    return doubtful, unwritten


@jit
def _overwrite(cell: Any, epoch: int) -> None:
    """A later atomic does not race with this one, so it has to find what came before."""
    if not epoch & _IS_ATOMIC:
        cell.read = cell.other_read = cell.other_atomic = 0
    elif cell.write and not cell.write & _IS_ATOMIC:
        cell.other_read = cell.write | _BEFORE_ATOMIC
    cell.write, cell.same_writers = epoch, 0


@jit
def _mark_writes(access: Any, epoch: int, done: np.ndarray, cells: np.ndarray, shift: int) -> tuple[int, int]:
    """Where all earlier accesses are done. Gives the lanes with other cells, and those that are first."""
    lanes, count, doubtful, stored = signed(access.lanes), signed(access.bytes) >> shift, 0, 0
    while lanes:
        lane = first_lane(lanes)
        lanes &= lanes - 1
        index = signed(access.address[lane]) >> shift
        end = min(index + count, len(cells))
        while index < end:
            cell = cells[np.uint64(index)]
            index += 1
            stored |= (cell.write != 0) << lane
            is_quiet = (
                _is_done(cell.write, done) & _is_done(cell.read, done) & _is_done(cell.other_read, done)
            )
            if is_quiet and not cell.other_atomic:
                _overwrite(cell, epoch)
            else:
                doubtful |= 1 << lane
    return doubtful, signed(access.lanes) & ~stored


@jit
def _look_closer(
    context: Any, access: Any, lanes: int, epoch: int, streams: np.ndarray, sites: np.ndarray,
    wave: Any, known: np.ndarray, shadow: Shadow,
) -> None:  # fmt: skip
    shift, key, kind = shadow.cell_shift[0], epoch >> r.KEY_SHIFT & r.KEY_MASK, access.kind
    while lanes:
        lane = first_lane(lanes)
        lanes &= lanes - 1
        first = signed(access.address[lane]) >> shift
        for index in range(first, min(first + (access.bytes >> shift), len(shadow.values) >> shift)):
            cell, address = shadow.cells[index], index << shift
            ordered = _is_ordered(cell.write, key, known, streams)
            if kind != ATOMIC and not _is_ordered(cell.other_atomic, key, known, streams) and ordered:
                other, writes = cell.other_atomic, kind == WRITE
                _conflict(context, sites, wave, shadow.waves, known, other, True, writes, lane, address)
            if kind == READ:
                if not ordered and not cell.same_writers >> wave.index & 1:
                    _conflict(
                        context, sites, wave, shadow.waves, known, cell.write, True, False, lane, address
                    )
                continue
            # Two atomics do not race, nor do two waves that store the same. The first stays on record.
            alike = (
                not (ordered or (cell.write ^ epoch) & _IS_ATOMIC) and (cell.write ^ epoch) & _WAVE_BITS != 0
            )
            if alike and kind == WRITE and _stores_the_same(access, lane, shadow.values):
                cell.same_writers |= 1 << wave.index
                context.remarks += 1
                continue
            joins = alike and kind == ATOMIC
            if not (ordered or joins):
                _conflict(context, sites, wave, shadow.waves, known, cell.write, True, True, lane, address)
            for other in (cell.read, cell.other_read):
                if not _is_ordered(other, key, known, streams):
                    writes = other & _BEFORE_ATOMIC != 0
                    _conflict(context, sites, wave, shadow.waves, known, other, writes, True, lane, address)
            if joins:
                cell.other_atomic = epoch
            else:
                _overwrite(cell, epoch)


@jit
def check_lds(
    context: Any, access: Any, stream: int, streams: np.ndarray, sites: np.ndarray,
    wave: Any, known: np.ndarray, shadow: Shadow,
) -> int:  # fmt: skip
    """Check an access and remember it. Gives the lanes that read what nothing has written."""
    lanes, bits = signed(access.lanes), access.bytes | 1 << shadow.cell_shift[0]
    for lane in range(MAX_LANES):
        bits |= signed(access.address[lane]) & -(lanes >> lane & 1)
    shift = first_lane(bits)
    if shift < shadow.cell_shift[0]:
        _split_cells(shadow, shift)
    key = wave.index * r.STREAMS + stream
    epoch = context.instruction << r.INSTRUCTION_SHIFT | key << r.KEY_SHIFT | wave.issued[stream]
    epoch |= _IS_ATOMIC * (access.kind == ATOMIC)
    cells = shadow.cells[: len(shadow.values) >> shift]
    if access.kind == READ:
        doubtful, unwritten = _mark_reads(access, epoch, known[0], cells, shift)
    else:
        doubtful, first = _mark_writes(access, epoch, known[0], cells, shift)
        unwritten = first if access.kind == ATOMIC else 0
    if doubtful:
        _look_closer(context, access, doubtful, epoch, streams, sites, wave, known, shadow)
    if access.kind == WRITE and not context.replaying:
        remember_values(access, shadow.values)
    return unwritten
