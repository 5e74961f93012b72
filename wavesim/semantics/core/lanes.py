"""Values by lane: constants that differ by lane, masks, moves between lanes, and where rows lie."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from wavesim.native.microops import LANES, ROW
from wavesim.semantics.core.trace import Place, Trace
from wavesim.semantics.core.values import U32, U64, Bool, Int, V, Value, join


def per_lane(numbers: np.ndarray) -> U32:
    """A constant that differs by lane."""
    return U32.at(Trace.current.pool.words(np.resize(numbers, LANES)), False)


def lane_id() -> U32:
    return per_lane(np.arange(LANES))


def mask_of(chosen: np.ndarray) -> int:
    return sum(1 << int(lane) for lane in np.flatnonzero(np.resize(chosen, LANES)))


def lanes_where(chosen: np.ndarray) -> Bool:
    return Bool.from_mask(U64(mask_of(chosen)))


def permute(value: V, source_lanes: Int | np.ndarray) -> V:
    """Each lane gets the value of the lane that it names, modulo 64."""
    if isinstance(source_lanes, np.ndarray):
        if value.uniform or np.array_equal(source_lanes, np.arange(len(source_lanes))):
            return value
        source_lanes = per_lane(source_lanes)
    words = [
        U32.at(
            Trace.current.compute("gather", ROW, word.spread(), source_lanes.spread(), size=LANES - 1), False
        )
        for word in value.words()
    ]
    return value.from_bits(words[0] if len(words) == 1 else join(*words))


def lookup(table: np.ndarray, index: Int) -> U32:
    """`table[index]`. The table's length is a power of two, and higher bits of the index are ignored."""
    trace = Trace.current
    place = trace.compute("gather", ROW, trace.pool.words(table), index.spread(), size=len(table) - 1)
    return read_lane(U32.at(place, False), U32(0)) if index.uniform else U32.at(place, False)


def read_lane(value: U32, lane: U32) -> U32:
    return (
        value
        if value.uniform
        else U32.at(Trace.current.compute("read_lane", 4, value.place, lane.place), True)
    )


def consecutive(rows: Sequence[Value]) -> Place:
    """Where these words lie in rows, one after another."""
    places = [row.spread() for row in rows]
    if all(place == places[0].moved(ROW * position) for position, place in enumerate(places)):
        return places[0]
    block = Trace.current.temporary(ROW * len(rows))
    for position, place in enumerate(places):
        Trace.current.move("mov32", block.moved(ROW * position), place)
    return block


def rows_at(place: Place, count: int) -> list[U32]:
    return [U32.at(place.moved(ROW * row), False) for row in range(count)]
