"""The history of each watched byte.

Memory is cut into pages, and a page into cells as wide as the accesses to it allow. A cell holds only the
number of its newest entry, and all the cells that an access covers share one.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from wavesim.checks.global_memory import records as r
from wavesim.engine.regions import last_starting_by
from wavesim.native.jit import jit


@jit
def region_at(context: Any, regions: np.ndarray, address: int) -> int:
    """Its index, or -1."""
    index = last_starting_by(regions, r.signed(0), context.regions, address)
    return index if context.regions and regions[index].start <= address < regions[index].end else -1


@jit
def page_of(region: Any, address: int) -> int:
    page: int = region.first_page + (address >> r.PAGE_SHIFT) - (region.start >> r.PAGE_SHIFT)
    return page


@jit
def history_at(state: r.State, region: Any, address: int) -> int:
    page = state.pages[page_of(region, address)]
    newest: int = state.cells[(page >> 4) + ((address & r.PAGE_BYTES - 1) >> (page & 15))] if page else 0
    return newest


@jit
def refined(context: Any, cells: np.ndarray, page: int, shift: int) -> int:
    """A page with cells of this size in place of a coarser or an empty one, unless the pool has run out."""
    pool, count = context.pools[r.CELLS], r.PAGE_BYTES >> shift
    first: int = context.free_cells[shift]
    if first:
        context.free_cells[shift] = cells[first] & 0xFFFFFFFF
    elif pool.used + count <= len(cells):
        first = pool.used
        pool.used += count
    else:
        context.starved = pool.is_short = 1
        return page
    old, old_shift = page >> 4, page & 15 if page else r.PAGE_SHIFT  # cell 0 is always empty
    for index in range(count):
        cells[first + index] = cells[old + (index >> old_shift - shift)]
    if page:
        cells[old], context.free_cells[old_shift] = context.free_cells[old_shift], old
    return first << 4 | shift


@jit
def new_entry(context: Any, entries: np.ndarray) -> int:
    """0 if the pool has run out."""
    pool = context.pools[r.ENTRIES]
    index: int = pool.free
    if index:
        pool.free = entries[index].older
    elif pool.used < len(entries):
        index = pool.used
        pool.used += 1
    else:
        context.starved = pool.is_short = 1
    return index


@jit
def relinked(context: Any, entries: np.ndarray, count: int, tail: int) -> int:
    """Copies of the first `count` of `context.kept`, in front of `tail`."""
    for place in range(count - 1, -1, -1):
        index = new_entry(context, entries)
        if not index:
            break
        copy, old = entries[index], entries[context.kept[place]]
        copy.older, copy.wave, copy.time, copy.instruction = tail, old.wave, old.time, old.instruction
        copy.number, copy.released, copy.flags = old.number, old.released, old.flags
        tail = index
    return tail


@jit
def collect_entries(state: r.State) -> None:
    """Free the entries that no cell leads to. The pool stays short if that gains too little."""
    context, entries = state.contexts[0], state.entries
    for number in range(context.pages):
        page = state.pages[number]
        for cell in range(r.PAGE_BYTES >> (page & 15) if page else 0):
            index = state.cells[(page >> 4) + cell]
            while index and not entries[index].flags & r.MARKED:
                entries[index].flags |= r.MARKED
                index = entries[index].older
    pool = context.pools[r.ENTRIES]
    pool.free = freed = 0
    for index in range(pool.used - 1, 0, -1):
        entry = entries[index]
        if not entry.flags & r.MARKED:
            entry.older, entry.released, pool.free, freed = pool.free, 0, index, freed + 1
        entry.flags &= ~r.MARKED
    pool.is_short = freed < max(len(entries) // 3, (context.pools[r.CELLS].used + context.pages) // 64)
