"""Moves between lanes, in the vector ALU and through the LDS unit."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from wavesim.native.microops import DST, ROW, SRC0, SRC1
from wavesim.semantics.core.context import Context
from wavesim.semantics.core.lanes import lane_id, lanes_where, mask_of, permute, read_lane
from wavesim.semantics.core.observations import FIRST_ACTIVE_LANE, NO_LANE, Route
from wavesim.semantics.core.registry import instruction
from wavesim.semantics.core.values import U32, Bool, select
from wavesim.semantics.vector.dpp import is_active

_LANE = np.arange(64)
_ACROSS = {"": 0, "x": 16}
_TO_SCALAR = Route(1, enabled=1, ignores_exec=True)


def _shuffle(context: Context, route: Route, sources: U32 | np.ndarray, slot: int = SRC0) -> U32:
    """The route's operand, as the lanes that `sources` name have it, modulo 64."""
    value = context.bits(route.source, slot=slot)
    context.declare_route(route, sources & 63)
    return permute(value if route.reads_inactive else select(context.exec, value, 0), sources)


@instruction("v_readlane_b32")
def _(context: Context) -> None:
    lane = context.uniform(2) & (context.wave_size - 1)
    context.declare_route(_TO_SCALAR, lane if lane.known is None else lane.known)
    context.write(0, read_lane(context.bits(1), lane))


@instruction("v_readfirstlane_b32")
def _(context: Context) -> None:
    # With no lane active the count is the wave size, and lane 0 is read.
    lane = context.lane_bits(context.exec).trailing_zeros() & (context.wave_size - 1)
    context.declare_route(_TO_SCALAR, FIRST_ACTIVE_LANE)
    context.write(0, read_lane(context.bits(1), lane))


@instruction("v_writelane_b32")
def _(context: Context) -> None:
    lane, route = context.uniform(2) & (context.wave_size - 1), Route(1, ignores_exec=True, keeps=True)
    if lane.known is None:
        context.declare_route(route, select(lane_id() == lane, lane, NO_LANE))
    else:
        context.declare_route(route._replace(enabled=1 << lane.known), lane.known)
    context.write(0, context.uniform(1), lane_id() == lane)


@instruction("v_permlane{distance}_swap_b32", distance={"16": 16, "32": 32})
def _(context: Context, *, distance: int) -> None:
    context.ignore("fi", "bound_ctrl")
    upper, partners = mask_of(_LANE & distance), _LANE ^ distance
    first = _shuffle(context, Route(1, result=0, enabled=upper), partners)
    second = _shuffle(context, Route(0, result=1, enabled=~upper), partners, DST)
    context.write(0, first, context.exec & lanes_where(_LANE & distance))
    context.write(1, second, context.exec & lanes_where(~_LANE & distance), SRC0)


def _permute_lane(context: Context) -> U32:
    """The lane that the address operand names. Before gfx12, RDNA permutes within 32 lanes."""
    lane = (context.bits(1) + context.modifier("offset", 0)) >> 2
    halved = context.wave_size == 32 or (context.has("rdna_isa") and not context.has("gfx12_isa"))
    return (lane & 31) | (lane_id() & 32) if halved else lane


@instruction("ds_bpermute_b32")
def _(context: Context) -> None:
    context.write(0, _shuffle(context, Route(2, reads_inactive=False), _permute_lane(context), SRC1))


@instruction("ds_bpermute_fi_b32")
def _(context: Context) -> None:
    context.write(0, _shuffle(context, Route(2), _permute_lane(context), SRC1))


@instruction("ds_permute_b32")
def _(context: Context) -> None:
    active = Bool.from_mask(context.exec.mask & (1 << context.wave_size) - 1)
    targets = _permute_lane(context).spread()

    def scattered(value: U32) -> U32:
        return U32.at(context.trace.compute("scatter", ROW, value.spread(), targets, active.place), False)

    context.declare_route(Route(2), scattered(lane_id() + 1) - 1)  # NO_LANE where nothing arrives
    context.write(0, scattered(context.bits(2, slot=SRC1)))


def _swizzle_sources(pattern: int) -> np.ndarray:
    lane, mask = _LANE & 31, pattern & 31
    if pattern >= 0xE000:  # FFT
        reversed_lane = np.array([int(f"{n:05b}"[::-1], 2) for n in lane])
        source = reversed_lane >> mask.bit_count() | lane & mask
    elif pattern >= 0xC000:  # rotate
        distance = (pattern >> 5 & 31) * (-1 if pattern >> 10 & 1 else 1)
        source = lane & mask | (lane + distance) & ~mask
    elif pattern >= 0x8000:  # within quads
        source = lane & ~3 | pattern >> 2 * (lane & 3) & 3
    else:
        source = (lane & mask | pattern >> 5 & 31) ^ (pattern >> 10 & 31)
    return _LANE & 32 | source & 31


@instruction("ds_swizzle_b32")
def _(context: Context) -> None:
    sources = _swizzle_sources(context.modifier("offset", 0))
    context.write(0, _shuffle(context, Route(1, reads_inactive=False), sources))


def _permute_in_rows(context: Context, across: int, columns: U32) -> None:
    sources = ((lane_id() & 48) ^ across) | columns & 15
    fetch_inactive, zero_fill = context.switches("op_sel", 2)
    context.declare_route(Route(1, reads_inactive=bool(fetch_inactive), keeps=not zero_fill), sources)
    valid = Bool(True) if fetch_inactive else is_active(context, sources)
    moved = select(valid, permute(context.bits(1), sources), 0)
    context.write(0, moved, context.exec if zero_fill else context.exec & valid)


@instruction("v_permlane{across}16_b32", across=_ACROSS)
def _(context: Context, *, across: int) -> None:
    selectors = select(lanes_where(_LANE & 8), context.uniform(3), context.uniform(2))
    _permute_in_rows(context, across, selectors >> (lane_id() << 2))


@instruction("v_permlane{across}16_var_b32", across=_ACROSS)
def _(context: Context, *, across: int) -> None:
    _permute_in_rows(context, across, context.bits(2, slot=SRC1))


@instruction("v_permlane64_b32")
def _(context: Context) -> None:
    context.ignore_operands()
    if context.wave_size == 64:
        context.write(0, _shuffle(context, Route(1), _LANE ^ 32))


def _lane_in_group(chosen: U32, width: U32) -> U32:
    return (lane_id() & -width) | (chosen & (width - 1))


def _exchanged(mask: U32, width: U32) -> U32:
    """A lane may reach into an earlier group, but not into a later one."""
    partner = lane_id() ^ mask
    return select(partner < (lane_id() & -width) + width, partner, lane_id())


_IN_GROUPS: dict[str, Callable[[U32, U32], U32]] = {
    "bcast": _lane_in_group,
    "up": lambda n, width: select(n <= lane_id() & (width - 1), lane_id() - n, lane_id()),
    "down": lambda n, width: select(n <= ~lane_id() & (width - 1), lane_id() + n, lane_id()),
    "xor": _exchanged,
}


@instruction("v_permlane_{source}_b32", source=_IN_GROUPS)
def _(context: Context, *, source: Callable[[U32, U32], U32]) -> None:
    context.write(0, _shuffle(context, Route(1), source(context.uniform(2), context.uniform(3))))


@instruction("v_permlane_idx_gen_b32")
def _(context: Context) -> None:
    context.write(0, _lane_in_group(context.bits(1), context.uniform(2)) << 2)
