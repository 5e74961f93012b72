"""Matrix products over elements that have been widened to a row each."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from wavesim.native.microops import ABSENT, LANES, PRODUCT_GROUP, PRODUCT_RUN, ROW
from wavesim.semantics.core.lanes import consecutive, lanes_where, permute, rows_at
from wavesim.semantics.core.trace import Trace
from wavesim.semantics.core.values import F32, U32, first_true, select


class Elements(NamedTuple):
    """A matrix: `position[block, i, j]` is `row * LANES + lane` among `rows`."""

    rows: Sequence[Any]
    position: np.ndarray

    def fetch(self, wanted: np.ndarray) -> Any:
        """Give each lane the element at `wanted[lane]`."""
        row, lane = np.divmod(wanted, LANES)
        first, *others = np.unique(row)
        value = permute(self.rows[first], lane)
        for other in others:
            value = select(lanes_where(row == other), permute(self.rows[other], lane), value)
        return value

    def by_lane(self, values: np.ndarray) -> np.ndarray:
        """`values[block, i, j]`, as [row, lane] of where this matrix holds that element."""
        flat = np.full(len(self.rows) * LANES, np.broadcast_to(values, self.position.shape).flat[0])
        flat[self.position] = values
        arranged = flat.reshape(-1, LANES)
        if (self.position % LANES).max() < LANES // 2:  # lanes that do not exist ask for nothing new
            arranged[:, LANES // 2 :] = arranged[:, : LANES // 2]
        return arranged


def densified(kept: Elements, index: Elements) -> Elements:
    """A sparse A with ABSENT where a value was left out. Each two kept values become four."""
    firsts = kept.position[..., ::2]
    used_rows, row_number = np.unique(firsts // LANES, return_inverse=True)
    wanted = kept.by_lane(index.position)
    rows = []
    for first in used_rows:
        low, high = kept.rows[first : first + 2]
        low_place, high_place = index.fetch(wanted[first]), index.fetch(wanted[first + 1])
        # The guides forbid equal indices, but a padding zero is easily given its neighbour's.
        high = select(low_place == high_place, low + high, high)
        rows += [
            first_true(
                (high_place == place, high), (low_place == place, low), otherwise=F32.from_bits(ABSENT)
            )
            for place in range(4)
        ]
    starts = 4 * row_number.reshape(firsts.shape) * LANES + firsts % LANES
    position = starts[..., None] + np.arange(4) * LANES
    return Elements(rows, position.reshape(*firsts.shape[:2], -1))


def _table(a: np.ndarray, b: np.ndarray, d: np.ndarray, from_c: bool) -> np.ndarray | None:
    """The table that engine/matrix_core.py describes, if these positions fit it."""
    blocks, m, n = d.shape
    if m % PRODUCT_GROUP or n % PRODUCT_RUN:
        return None
    a_steps, b_steps = a[0, 0] - a[0, 0, 0], b[0, :, 0] - b[0, 0, 0]
    in_runs = all((np.diff(each.reshape(-1, PRODUCT_RUN)) == 1).all() for each in (b, d))
    in_runs &= bool((np.diff(a[..., 0].reshape(-1, PRODUCT_GROUP)) == 1).all())
    if not (in_runs and (a == a[..., :1] + a_steps).all() and (b == b[:, :1] + b_steps[:, None]).all()):
        return None
    groups = [
        [a[block, rows[0], 0], b[block, 0, column], *d[block, rows, column]]
        for block in range(blocks)
        for rows in np.arange(m).reshape(-1, PRODUCT_GROUP)
        for column in range(0, n, PRODUCT_RUN)
    ]
    offsets = np.concatenate([np.stack([a_steps, b_steps], axis=1).flat, np.ravel(groups)])
    return np.concatenate([[len(groups), len(a_steps), from_c, n % (2 * PRODUCT_RUN) == 0], 4 * offsets])


def multiply(a: Elements, b: Elements, c: Elements, from_c: bool = False, sparse: bool = False) -> list[Any]:
    """The rows of A x B + C, summed in rising k with fused multiply-adds: from C on, or with C added last."""
    table = _table(a.position, b.position, c.position, from_c) if isinstance(c.rows[0], F32) else None
    if table is not None:
        trace = Trace.current
        # A wave64 on RDNA3 lists each row twice. Where D is C, the second would add to the first's result.
        is_repeated = np.unique(c.position).size < c.position.size
        addend = [F32(-0.0)] * len(c.rows) if is_repeated else c.rows
        sources = [consecutive(rows) for rows in (a.rows, b.rows, addend)]
        name = "sparse_product" if sparse else "product"
        place = trace.compute(
            name, len(c.rows) * ROW, *sources, size=len(c.rows), mask=trace.pool.words(table)
        )
        sums = [F32.from_bits(row) for row in rows_at(place, len(c.rows))]
        return [total + row for total, row in zip(sums, c.rows, strict=True)] if is_repeated else sums
    totals = list(c.rows) if from_c else [type(row)(-0.0) for row in c.rows]
    for k in range(a.position.shape[2]):
        lefts, rights = c.by_lane(a.position[:, :, k, None]), c.by_lane(b.position[:, None, k, :])
        for row, total in enumerate(totals):
            left = a.fetch(lefts[row])
            totals[row] = left.fma(b.fetch(rights[row]), total)
            if sparse:
                totals[row] = select(U32(left.bits) == ABSENT, total, totals[row])
    return totals if from_c else [total + row for total, row in zip(totals, c.rows, strict=True)]
