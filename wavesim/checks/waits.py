"""Follows each load to the wait that proves it done, and each register to what wrote it."""

from __future__ import annotations

from typing import Any

import numpy as np

from wavesim.checks import records as r
from wavesim.isa.program import EXEC
from wavesim.native.jit import entry, jit


@jit
def apply_wait(op: Any, instruction: int, wave: Any, done: np.ndarray) -> None:
    for stream in range(1, r.STREAMS):
        if op.limits[stream] >= 0:
            proved = wave.issued[stream] - op.limits[stream]
            done[stream] = max(done[stream], proved)
            place = wave.waits[stream] % r.RECENT
            wave.recent_waits[stream, place, 0] = instruction
            wave.recent_waits[stream, place, 1] = wave.issued[stream]
            wave.recent_waits[stream, place, 2] = proved
            wave.waits[stream] += 1


@jit
def issue(op: Any, streams: np.ndarray, wave: Any, done: np.ndarray) -> None:
    for stream in (op.stream, op.lds_stream, op.translation_stream):
        if stream:
            wave.issued[stream] += 1
            if streams[stream].ordered:  # a full counter holds up the wave rather than overflow
                done[stream] = max(done[stream], wave.issued[stream] - streams[stream].capacity)


@entry
def follow_counters(
    instructions: np.ndarray, ops: np.ndarray, streams: np.ndarray, waves: np.ndarray, done: np.ndarray
) -> None:
    """Take one wave, the only one of `waves`, through these instructions, and check nothing."""
    for instruction in instructions:
        op = ops[instruction]
        if op.flags & r.WAITS:
            apply_wait(op, instruction, waves[0], done)
        issue(op, streams, waves[0], done)


@jit
def rely_on(stream: int, number: int, wave: Any, loosest: np.ndarray) -> None:
    """The latest wait that covers this operation has to go on covering it."""
    for back in range(1, min(wave.waits[stream], r.RECENT) + 1):
        place = (wave.waits[stream] - back) % r.RECENT
        if wave.recent_waits[stream, place, 2] >= number:
            wait = wave.recent_waits[stream, place, 0]
            loosest[wait, stream] = min(loosest[wait, stream], wave.recent_waits[stream, place, 1] - number)
            return


@jit
def describe_wait(site: Any, stream: int, number: int, wave: Any) -> None:
    """The wait that left an operation in flight, if any came after it, and the count that would do."""
    place = (wave.waits[stream] - 1) % r.RECENT
    since = wave.waits[stream] > 0 and wave.recent_waits[stream, place, 1] >= number
    site.stream, site.wait = stream, wave.recent_waits[stream, place, 0] if since else -1
    site.number, site.issued = number, wave.issued[stream]
    site.younger = (wave.recent_waits[stream, place, 1] if since else wave.issued[stream]) - number


@jit
def _too_early(
    context: Any, sites: np.ndarray, wave: Any, done: np.ndarray,
    register: int, writes: bool, lanes: int, other: int, stream: int, number: int,
) -> None:  # fmt: skip
    site = sites[context.instruction, r.MISSING_WAIT]
    again = site.event == context.event and site.stream == stream and number > site.number
    if r.note(sites, context, r.MISSING_WAIT, lanes) or again:
        site.other, site.subject, site.writes = other, register, writes
        describe_wait(site, stream, number, wave)
    done[stream] = number  # go on as if it had been mended


@jit
def check_registers(
    context: Any, op: Any, touches: np.ndarray, streams: np.ndarray, report: r.Report,
    wave: Any, registers: np.ndarray, done: np.ndarray, active: int,
) -> None:  # fmt: skip
    lanes = -1 if op.flags & r.EVERY_LANE else active
    for position in range(op.first_read, op.end):
        touch = touches[np.uint64(position)]
        held = registers[touch.register]
        if not (held.stream | held.held_stream):
            continue
        writes = position >= op.first_write
        if not held.held_stream or held.held_number <= done[held.held_stream]:
            held.held_stream = 0
        elif writes and op.translation_stream == held.held_stream:
            # Addresses are translated in order, so LLVM counts this as a wait for the holder's.
            done[held.held_stream] = held.held_number
        elif writes and not op.translation_stream and lanes:
            _too_early(
                context, report.sites, wave, done, touch.register, True, lanes, held.holder,
                held.held_stream, held.held_number,
            )  # fmt: skip
        # Where loads of one stream land in order, one may follow another into a register.
        in_order = streams[op.stream].ordered and not op.flags & r.MAY_OVERTAKE
        follows = writes and op.stream == held.stream and in_order
        halves = touch.halves if writes else touch.halves & touch.part
        if follows or not (held.lanes & lanes and held.halves & halves):
            continue
        is_last = halves & held.last_halves != 0
        load, awaited = (held.load, held.number) if is_last else (held.earlier_load, held.earlier_number)
        for stream, number in ((held.stream, awaited), (held.second_stream, held.second_number)):
            if stream and number > done[stream]:
                _too_early(
                    context, report.sites, wave, done, touch.register, writes, held.lanes & lanes, load,
                    stream, number,
                )  # fmt: skip
            elif stream and context.finds_excess:
                rely_on(stream, number, wave, report.loosest)
        if is_last:
            held.stream = held.second_stream = 0


@jit
def start_operation(
    op: Any, instruction: int, touches: np.ndarray, wave: Any, registers: np.ndarray, done: np.ndarray,
    lanes: int, stream: int, second_stream: int,
) -> None:  # fmt: skip
    """Mark what a memory operation will write, and what it still has to read."""
    for position in range(op.first_write, op.end):
        touch = touches[np.uint64(position)]
        held = registers[touch.register]
        if held.number <= done[held.stream] or not held.stream:
            held.lanes = held.halves = 0
        held.lanes |= lanes if touch.register >= r.FIRST_VGPR else -1
        if held.last_halves & ~touch.halves:
            held.earlier_load, held.earlier_number = held.load, held.number
        follows = held.halves != 0 and stream == held.stream and not (second_stream | held.second_stream)
        held.halves |= touch.halves
        held.last_halves = touch.halves if follows else held.halves
        held.stream, held.number, held.load = stream, wave.issued[stream], instruction
        held.second_stream, held.second_number = second_stream, wave.issued[second_stream]
    if op.translation_stream:
        # A replay would need a vector instruction's EXEC too.
        for position in range(op.first_read - (op.flags & r.HOLDS_EXEC != 0), op.first_write):
            held = registers[touches[np.uint64(position)].register if position >= op.first_read else EXEC]
            held.held_stream, held.holder = op.translation_stream, instruction
            held.held_number = wave.issued[op.translation_stream]
