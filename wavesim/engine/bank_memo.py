"""Remembers what LDS accesses cost, since loops repeat a few patterns of addresses at moving origins."""

from __future__ import annotations

from typing import Any

import numpy as np

from wavesim.engine.bank_cost import access_cycles
from wavesim.engine.rows import copy_row, lanes_off_pattern, relative_row
from wavesim.engine.state import HINT_BITS, MEMO_BITS
from wavesim.native.jit import jit
from wavesim.native.microops import ROW
from wavesim.native.pointers import MIXER, first_lane, keep_apart, peek32, peek64


@jit
def _is_remembered(core: Any, place: int, row: int, origin: int, lanes: int, rule: int) -> bool:
    memo, pattern = core.memo[place], core.memo_patterns.ctypes.data + place * ROW
    return (
        memo.lanes == lanes and memo.rule == rule + 1 and not lanes & lanes_off_pattern(row, origin, pattern)
    )


@jit
def _remember(
    core: Any, rules: np.ndarray, work: np.ndarray, row: int, origin: int, lanes: int, rule: int
) -> int:
    """Gives the access's place in the memo."""
    keep_apart()
    pattern = core.pattern.ctypes.data
    mixed = relative_row(pattern, row, lanes, origin)
    place: int = (mixed + 977 * rule + lanes) * MIXER >> 64 - MEMO_BITS & (1 << MEMO_BITS) - 1
    if not _is_remembered(core, place, row, origin, lanes, rule):
        memo = core.memo[place]
        copy_row(core.memo_patterns.ctypes.data + place * ROW, pattern)
        memo.lanes, memo.rule, memo.hash = lanes, rule + 1, mixed
        memo.cycles, memo.conflict_cycles, _, _ = access_cycles(rules[rule], core.pattern, lanes, work)
    return place


@jit
def _hint(row: int, origin: int, wave_size: int, seed: int) -> int:
    """From three pairs of lanes. Hashing them all would take longer than the access does."""
    origins = origin << 32 | origin
    first, middle, last = peek64(row), peek64(row + wave_size + 8), peek64(row + 4 * wave_size - 8)
    mixed: int = (seed + first - origins + (middle - origins) * 1021 + (last - origins) * 1048573) * MIXER
    return mixed >> 64 - HINT_BITS & (1 << HINT_BITS) - 1


@jit
def charge_banks(
    core: Any, rules: np.ndarray, work: np.ndarray, row: int, offset: int, lanes: int, rule: int
) -> int:
    """`offset` is added to each address. Gives the access's `address_hash`."""
    start = peek32(row + 4 * first_lane(lanes)) + offset & -max(rules[rule].alignment, 4) if lanes else 0
    origin = start - offset & 0xFFFFFFFF
    hint = _hint(row, origin, core.wave_size, lanes + rule)
    place = int(np.int64(core.memo_hints[hint]))
    if not _is_remembered(core, place, row, origin, lanes, rule):
        place = core.memo_hints[hint] = _remember(core, rules, work, row, origin, lanes, rule)
    memo = core.memo[place]
    core.lds_cycles, core.lds_conflict_cycles = memo.cycles, memo.conflict_cycles
    mixed: int = memo.hash * MIXER + start + 1
    return mixed
