"""Arithmetic that runs with most lanes switched off."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from wavesim.advice.evidence import Evidence
from wavesim.advice.trials import Idea, supposing
from wavesim.timing import records as r
from wavesim.timing.profile import Cause
from wavesim.timing.suppositions import Supposition, without

_SPARSE = 0.7


def ideas(evidence: Evidence) -> Iterator[Idea]:
    ops, issued, size = evidence.ops, evidence.issued, evidence.kernel.wave_size
    active = evidence.use["active_lanes"] / np.maximum(issued * size, 1)
    computes = (ops["action"] == r.PLAIN) & (ops["pipe"] != r.PIPE_MATRIX) & (issued > 0)
    if evidence.language(evidence.ran[0]) in ("triton", "gluon"):
        # It gives a scalar's store or atomic to one lane, whatever its user does.
        computes &= evidence.use["active_lanes"] > issued
    if not (sparse := np.flatnonzero(computes & (active < _SPARSE)).tolist()):
        return
    work = issued * np.maximum(ops["cycles"], ops["issue_cycles"])
    wasted = work * (1 - active)
    index, threads = evidence.placed(sparse, wasted), math.prod(evidence.result.block)
    mean = 1 - wasted[sparse].sum() / max(work[sparse].sum(), 1)
    said = (
        f"{work[sparse].sum() / work.sum():.0%} of the work runs with {mean * size:.0f} of {size} "
        "lanes active"
    )
    if threads < size:
        advice = evidence.advice(
            "divergence", index, said, f"fill the waves: a workgroup has only {threads} threads"
        )
    else:
        advice = evidence.advice(
            "divergence",
            index,
            said,
            "let the lanes of a wave take the same path",
            hip="branch on threadIdx.x / warpSize, sort the items by their case or length, or give "
            "each a whole wave",
            triton="group the elements by their case, and branch for a whole block",
        )

    def with_full_waves() -> Supposition:
        """Of the instructions with idle lanes, that share costs nothing."""
        owed, dropped = 0.0, []
        for each in sparse:
            owed += wasted[each]
            if owed >= work[each] / 2:
                owed -= work[each]
                dropped.append(each)
        return Supposition(without(ops, dropped))

    promise = wasted[sparse].sum() / work.sum() * (1 - evidence.share([Cause.WAIT_MEMORY, Cause.WAIT_LDS]))
    yield supposing(advice, promise, with_full_waves, is_bound=True)._replace(is_last_resort=threads < size)
