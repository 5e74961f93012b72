"""Tags: which level of the hierarchy serves a line."""

from __future__ import annotations

import numpy as np

from wavesim.engine.regions import last_starting_by
from wavesim.native.jit import jit
from wavesim.timing.records import BYPASSES_L2, DRAM, L2, LAST_LEVEL, WAYS
from wavesim.timing.waves import Record

# A way is a tag, a dirty bit and the low bits of the cycle at which its data arrives.
_TAG_SHIFT, _DIRTY, _CYCLE_MASK = 28, 1 << 27, (1 << 27) - 1
_LONGEST_FILL = 1 << 20
NO_SET = -1


@jit
def scrambled(number: int | np.uint64) -> np.uint64:
    mixed = np.uint64(number) * np.uint64(0x9E3779B97F4A7C15)
    return (mixed ^ mixed >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)


@jit
def set_of(level: Record, copy: int, line: int) -> int:
    """A run of `sets` lines fills each set once, from a start that is hashed to spread strided accesses."""
    if level.sets == 0:
        return NO_SET
    sets = np.uint64(level.sets)
    place = (np.uint64(line) + (scrambled(np.uint64(line) // sets) >> np.uint64(40))) % sets
    return level.first_set + copy * level.sets + np.int64(place)


@jit
def hits(tags: np.ndarray, place: int, line: int) -> bool:
    """Look a line up in its set, and make it the most recently used."""
    if place == NO_SET:
        return False
    ways, tag = tags[place], np.int64(scrambled(line) >> np.uint64(_TAG_SHIFT + 1)) | 1
    moved = tag << _TAG_SHIFT
    for way in range(WAYS):
        moved, ways[way] = ways[way], moved
        if moved >> _TAG_SHIFT == tag:
            ways[0] = moved
            return True
    return False


@jit
def displace_oldest(tags: np.ndarray, place: int, held: np.ndarray, path: Record) -> None:
    """Make room in a path's L1 for the line that has just missed in this set."""
    if place == NO_SET:
        return
    oldest = held[path.oldest]
    ways = tags[oldest & _CYCLE_MASK]
    held[path.oldest] = tags[place, 0] & ~_CYCLE_MASK | place  # its set stands in for the cycle
    path.oldest = path.oldest + 1 if path.oldest + 1 < len(held) else 0
    for way in range(WAYS):
        if ways[way] >> _TAG_SHIFT == oldest >> _TAG_SHIFT:
            ways[way] = 0


@jit
def note_fill(tags: np.ndarray, place: int, cycle: int) -> None:
    """For the line that was last looked up in this set."""
    if place != NO_SET:
        tags[place, 0] = tags[place, 0] & ~_CYCLE_MASK | cycle & _CYCLE_MASK


@jit
def fill_of(tags: np.ndarray, place: int, now: int) -> int:
    """When that line arrives, if it is still on its way; else 0."""
    stamp = tags[place, 0] & _CYCLE_MASK
    ahead = (stamp - now) & _CYCLE_MASK
    return now + ahead if stamp and ahead < _LONGEST_FILL else 0


@jit
def _dirties(tags: np.ndarray, place: int) -> bool:
    """Whether a store to that line adds to what must be written back."""
    was_dirty = tags[place, 0] & _DIRTY
    tags[place, 0] |= _DIRTY
    return not was_dirty


@jit
def misses_at_rate(level: Record, rate: float) -> bool:
    """True for the given share of calls, evenly spread."""
    level.miss_credit += rate
    if level.miss_credit < 1.0:
        return False
    level.miss_credit -= 1.0
    return True


@jit
def _buffer_of(buffers: np.ndarray, line: int) -> Record:
    """The first is for the lines that lie in no other."""
    index = last_starting_by(buffers, 0, len(buffers), line)
    return buffers[index if line < buffers[index].end else 0]


@jit
def _was_left_in(index: int, level: Record, buffer: Record, line: int) -> bool:
    """Whether an earlier launch left a line there. This one's own lines push those out in time."""
    level.inserted += 1
    buffer.inserted[index] += 1
    is_in_reach = buffer.warm_first <= line < buffer.warm_end and level.inserted <= level.capacity
    return is_in_reach and scrambled(~line) >> np.uint64(48) < buffer.warm_share[index] * 65536


@jit
def look_up(
    levels: np.ndarray, tags: np.ndarray, buffers: np.ndarray, die: int, line: int, policy: int, stores: bool
) -> tuple[int, int, int]:
    """The farthest level that a request reaches, and the line's sets in L2 and in the last level.

    A store reaches as far as the write-back that it causes. A cold cache is full of other data, so it
    absorbs nothing.
    """
    l2, last = levels[L2], levels[LAST_LEVEL]
    near = NO_SET if policy & BYPASSES_L2 and last.sets else set_of(l2, die, line)
    if hits(tags, near, line):
        if not (stores and _dirties(tags, near)):
            return L2, near, NO_SET
        buffer = _buffer_of(buffers, line)
    else:
        buffer = _buffer_of(buffers, line)
        buffer.first_touched, buffer.last_touched = (
            min(buffer.first_touched, line),
            max(buffer.last_touched, line),
        )
        if near != NO_SET:
            was_left = _was_left_in(L2, l2, buffer, line)
            # Where each die has an L2, a launch ends by writing them back.
            stays_dirty = was_left and l2.copies == 1
            if stores or stays_dirty:
                _dirties(tags, near)
            if stays_dirty or (was_left and not stores):
                return L2, near, NO_SET
    far = set_of(last, 0, line)
    if far == NO_SET:
        return DRAM, near, far
    if hits(tags, far, line):
        return DRAM if stores and _dirties(tags, far) else LAST_LEVEL, near, far
    was_left = _was_left_in(LAST_LEVEL, last, buffer, line)
    if stores or was_left:
        _dirties(tags, far)
    return LAST_LEVEL if was_left else DRAM, near, far
