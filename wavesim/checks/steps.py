"""A long list of small numbers that mostly repeats itself, as the steps of a wave through its loops do.

It is cut into blocks, and equal blocks are stored once. So a loop takes room for its length, not its trips.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from wavesim.checks.records import signed
from wavesim.native.events import sparse_array
from wavesim.native.jit import jit
from wavesim.native.pointers import MIXER

_BLOCK_BITS = 6
_BLOCK = 1 << _BLOCK_BITS
_MOST_BLOCKS, _MOST_DISTINCT_BLOCKS = 1 << 22, 1 << 16  # of all lists together
_PROBES = 8
_WEIGHTS = np.array([pow(MIXER, place + 1, 1 << 31) for place in range(_BLOCK)], np.uint32)


class Steps(NamedTuple):
    """A list for each wave. Their lengths are the user's to know."""

    order: np.ndarray  # uint16[wave, position // _BLOCK]: its place in `blocks`
    blocks: np.ndarray  # uint16[wave, place, position % _BLOCK]
    full: np.ndarray  # int64[wave]: how many of those are complete. The next one is being filled
    by_hash: np.ndarray  # uint16[wave, hash]: a place in `blocks`, which may since have been given away

    @classmethod
    def allocate(cls, waves: int, has_room: bool) -> Steps:
        share, short = 1 << (waves - 1).bit_length(), np.dtype(np.uint16)
        blocks, distinct = _MOST_BLOCKS // share * has_room, _MOST_DISTINCT_BLOCKS // share * has_room
        return cls(
            sparse_array((waves, blocks), short),
            sparse_array((waves, distinct, _BLOCK), short),
            np.zeros(waves, np.int64),
            sparse_array((waves, distinct), short),
        )


@jit
def step_at(steps: Steps, wave: int, position: int) -> int:
    return signed(steps.blocks[wave, steps.order[wave, position >> _BLOCK_BITS], position & _BLOCK - 1])


@jit
def has_room(steps: Steps, wave: int, length: int, more: int) -> bool:
    blocks = (more >> _BLOCK_BITS) + 2
    fits_order = (length >> _BLOCK_BITS) + blocks <= steps.order.shape[1]
    return bool(fits_order and steps.full[wave] + blocks <= steps.blocks.shape[1])


@jit
def _are_equal(blocks: np.ndarray, first: int, second: int) -> bool:
    differences = 0
    for place in range(_BLOCK):
        differences |= blocks[first, place] != blocks[second, place]
    return not differences


@jit
def _share_block(steps: Steps, wave: int) -> int:
    """The place of the block that has just been filled: that of an equal one, if there is any."""
    blocks, by_hash, mixed = steps.blocks[wave], steps.by_hash[wave], 0
    new: int = steps.full[wave]
    for place in range(_BLOCK):
        mixed += signed(blocks[new, place]) * signed(_WEIGHTS[place])
    slot = (mixed ^ mixed >> 17) >> 8 & len(by_hash) - 1
    for _ in range(_PROBES):
        twin = signed(by_hash[slot])
        if twin < new and _are_equal(blocks, twin, new):
            return twin
        if not 0 < twin < new:
            break
        slot = slot + 1 & len(by_hash) - 1
    by_hash[slot], steps.full[wave] = new, new + 1
    return new


@jit
def append_step(steps: Steps, wave: int, length: int, step: int) -> None:
    place, is_last = steps.full[wave], length & _BLOCK - 1 == _BLOCK - 1
    steps.blocks[wave, place, length & _BLOCK - 1] = step
    steps.order[wave, length >> _BLOCK_BITS] = _share_block(steps, wave) if is_last else place


@jit
def cut_steps(steps: Steps, wave: int, length: int) -> None:
    last, full = length >> _BLOCK_BITS, 0
    for block in range(last):
        full = max(full, signed(steps.order[wave, block]) + 1)
    for place in range(length & _BLOCK - 1):
        steps.blocks[wave, full, place] = steps.blocks[wave, steps.order[wave, last], place]
    steps.order[wave, last] = steps.full[wave] = full
