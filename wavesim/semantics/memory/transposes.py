"""Loads that transpose. Each lane reads at its own address, and the elements then change lanes."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from wavesim.native.microops import LANES, ROW
from wavesim.semantics.core.context import Context
from wavesim.semantics.core.lanes import consecutive, lanes_where, per_lane
from wavesim.semantics.core.registry import instruction
from wavesim.semantics.core.values import U32, Bool, pack
from wavesim.semantics.memory import access
from wavesim.semantics.memory.access import Location
from wavesim.semantics.memory.flat import locate
from wavesim.semantics.memory.lds import lds_location

_LANE = np.arange(LANES)


class Transpose(NamedTuple):
    """Element `e` of a lane is element `lane % elements` of what lane `source(lane, e)` read."""

    size: int
    bits: int
    source: Callable[[np.ndarray, int], np.ndarray]

    @property
    def elements(self) -> int:
        return 8 * self.size // self.bits


def _dealt(size: int, bits: int) -> Transpose:
    """The elements that 16 lanes load, in lane order, are dealt out to those lanes in turn."""
    count = 8 * size // bits
    return Transpose(size, bits, lambda lane, e: (lane & ~15) + ((lane & 15) + 16 * e) // count)


_FOR_MFMA = {
    "b64_tr_b16": _dealt(8, 16),
    "b64_tr_b8": _dealt(8, 8),
    "b64_tr_b4": _dealt(8, 4),
    "b96_tr_b6": _dealt(12, 6),
}
_FOR_WMMA = {
    "tr16_b128": Transpose(16, 16, lambda lane, e: (lane & 24) + e),
    "tr8_b64": Transpose(8, 8, lambda lane, e: (lane & 16) + (lane & 8) // 2 + e // 4 * 8 + e % 4),
    "tr6_b96": Transpose(12, 6, lambda lane, e: (lane & 16) // 4 + e // 4 * 8 + e % 4),
    "tr4_b64": Transpose(8, 4, lambda lane, e: (lane & 16) // 2 + e // 8 * 16 + e % 8),
}
_ON_RDNA = {"tr_b128": _FOR_WMMA["tr16_b128"], "tr_b64": _FOR_WMMA["tr8_b64"]}
LDS_TRANSPOSES = {
    **{f"ds_read_{name}": form for name, form in _FOR_MFMA.items()},
    **{f"ds_load_{name}": form for name, form in _FOR_WMMA.items()},
}


def _transposed(context: Context, where: Location, form: Transpose, sources: list[np.ndarray]) -> list[U32]:
    """One gather for each element, over all the loaded rows at once."""
    rows = consecutive(access.load(context, where, form.size))
    word, shift = np.divmod(_LANE % form.elements * form.bits, 32)

    def gather(row: np.ndarray, lanes: np.ndarray) -> U32:
        index = per_lane(row * LANES + lanes).place
        return U32.at(context.trace.compute("gather", ROW, rows, index, size=4 * LANES - 1), False)

    elements = [gather(word, lanes) >> per_lane(shift) for lanes in sources]
    if (straddles := shift + form.bits > 32).any():
        rest = [gather(word + straddles, lanes) << per_lane(31 - shift) << 1 for lanes in sources]
        elements = [low | high for low, high in zip(elements, rest, strict=True)]
    return pack(elements, form.bits)


def _any_lane(context: Context) -> Bool:
    active: Bool = context.lane_bits(context.exec) != 0
    return active


def _require_whole_wave(context: Context) -> None:
    context.fault("a transposing load needs every lane active", ~context.exec & _any_lane(context))


def _sources(form: Transpose) -> list[np.ndarray]:
    return [form.source(_LANE, element) for element in range(form.elements)]


@instruction("ds_read_{form}", form=_FOR_MFMA)
def _(context: Context, *, form: Transpose) -> None:
    _require_whole_wave(context)
    context.write(0, _transposed(context, lds_location(context, 1), form, _sources(form)))


@instruction("ds_load_{form}", form=_FOR_WMMA)
def _(context: Context, *, form: Transpose) -> None:
    lanes = _any_lane(context)
    where = lds_location(context, 1)._replace(lanes=lanes)
    context.write(0, _transposed(context, where, form, _sources(form)), lanes)


@instruction("global_load_{form}", form=_FOR_WMMA | _ON_RDNA)
def _(context: Context, *, form: Transpose) -> None:
    _require_whole_wave(context)
    (where,), sources = locate(context, "global", 1, 2, form.size), _sources(form)
    if context.wave_size == 64:  # the low lanes load, and the high lanes take the later half of the elements
        where = where._replace(lanes=where.lanes & lanes_where(_LANE < 32))
        half = form.elements // 2
        sources = [np.where(_LANE < 32, sources[e], sources[half + e]) for e in range(half)]
    context.write(0, _transposed(context, where, form, sources))
