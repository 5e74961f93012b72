"""Data-parallel primitives: the first source comes from another lane."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from wavesim.semantics.core.context import Context
from wavesim.semantics.core.lanes import lanes_where, mask_of, permute
from wavesim.semantics.core.observations import NO_LANE, Route
from wavesim.semantics.core.trace import Unsupported
from wavesim.semantics.core.values import U32, Bool, V, seldom_lanes, select

_LANE = np.arange(64)
_ROW, _COLUMN = _LANE & ~15, _LANE & 15

# The source lane of each lane, by control and its argument.
_CONTROLS: dict[str, Callable[[Any], np.ndarray]] = {
    "quad_perm": lambda lanes: (_LANE & ~3) + np.reshape(lanes, 4)[_LANE & 3] % 4,
    "dpp8": lambda lanes: (_LANE & ~7) + np.reshape(lanes, 8)[_LANE & 7] % 8,
    "row_shl": lambda n: np.where(_COLUMN + n < 16, _LANE + n, NO_LANE),
    "row_shr": lambda n: np.where(n <= _COLUMN, _LANE - n, NO_LANE),
    "row_ror": lambda n: _ROW + (_COLUMN - n) % 16,
    "wave_shl": lambda n: np.where(_LANE < 63, _LANE + 1, NO_LANE),
    "wave_shr": lambda n: _LANE - 1,
    "wave_rol": lambda n: (_LANE + 1) % 64,
    "wave_ror": lambda n: (_LANE - 1) % 64,
    "row_mirror": lambda n: _LANE ^ 15,
    "row_half_mirror": lambda n: _LANE ^ 7,
    "row_bcast": lambda n: _ROW - 1 if n == 15 else np.where(_LANE >= 32, 31, NO_LANE),
    "row_newbcast": lambda n: _ROW + n % 16,
    "row_share": lambda n: _ROW + n % 16,
    "row_xmask": lambda n: _LANE ^ n % 16,
}


def is_active(context: Context, source_lanes: U32 | np.ndarray) -> Bool:
    some_are_idle = context.lane_bits(~context.exec) != 0
    return seldom_lanes(some_are_idle, lambda: permute(U32(context.exec), source_lanes) != 0, Bool(True))


def _first_source(context: Context) -> int:
    """Its position. Only a comparison has no vector register as its result."""
    vectors = [position for position, operand in enumerate(context.operands) if operand.kind == "v"]
    return next((position for position in vectors if position or context.name.startswith("v_cmp")), 1)


def apply_dpp(context: Context, value: V) -> tuple[V, Bool]:
    """The first source as the instruction sees it, and the lanes that write a result."""
    control = next((name for name in context.statement.modifiers if name in _CONTROLS), None)
    if control is None:
        return value, context.exec
    try:
        sources = _CONTROLS[control](context.modifier(control, None))
    except (ValueError, TypeError):
        raise Unsupported(f"its modifier '{control}' has a wrong value") from None
    reads_inactive, in_masks, keeps = bool(context.modifier("fi", 0)), np.ones(len(_LANE), int), False
    if control != "dpp8":
        rows, banks = context.modifier("row_mask", 15), context.modifier("bank_mask", 15)
        in_masks = (rows >> (_LANE >> 4)) & (banks >> (_COLUMN >> 2)) & 1
        keeps = not context.modifier("bound_ctrl", 0)
    route = Route(
        _first_source(context), enabled=mask_of(in_masks), reads_inactive=reads_inactive, keeps=keeps
    )
    context.declare_route(route, sources)
    valid = lanes_where(sources != NO_LANE)
    if not reads_inactive:
        valid &= is_active(context, sources)
    moved, enabled = select(valid, permute(value, sources), 0), context.exec & lanes_where(in_masks)
    return moved, enabled & valid if keeps else enabled
