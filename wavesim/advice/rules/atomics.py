"""Many atomics on few addresses."""

from __future__ import annotations

import math
from collections.abc import Iterator

from wavesim.advice.evidence import Evidence
from wavesim.advice.trials import Idea, supposing
from wavesim.timing import suppositions
from wavesim.timing.suppositions import Rewrite, Supposition

_CONTENDED = 16  # updates of each word
_SPARE_WORKGROUPS = 4  # for each compute unit, so that fewer would still fill the GPU


def _is_lock(evidence: Evidence, index: int) -> bool:
    """A compare-and-swap whose array is also overwritten. Nothing is summed there."""
    return "cmpswap" in evidence.name(index) and any(
        "_store" in evidence.name(each) or "atomic_swap" in evidence.name(each)
        for each in evidence.global_accesses
        if evidence.array_of(each) == evidence.array_of(index)
    )


def ideas(evidence: Evidence) -> Iterator[Idea]:
    use, profile = evidence.use, evidence.profile
    atomics = [each for each in evidence.global_accesses if evidence.facts(each).is_global_atomic]
    if not atomics:
        return
    index = evidence.placed(atomics, use["lanes"])
    group = [each for each in atomics if evidence.array_of(each) == evidence.array_of(index)]
    updates, array = use["lanes"][group].sum() * profile.work_ratio, evidence.array_of(index)
    words = max(array.size // 4, 1) if array else math.inf
    repeated = float(use["rivals"][group].sum() / use["lanes"][group].sum())
    is_combined = updates < 2 * evidence.workgroups
    if (updates < _CONTENDED * words and repeated < 0.5) or _is_lock(evidence, index):
        return
    if is_combined and evidence.workgroups < _SPARE_WORKGROUPS * evidence.arch.compute_units:
        return
    busy = profile.utilisation.get("atomics", 0.0)
    said = (
        f"{updates:,.0f} atomics update {evidence.array_name(index)}, and keep the busiest atomic unit "
        f"{busy:.0%} busy" + f"; {repeated:.0%} of the lanes repeat another's address" * (repeated >= 0.1)
    )
    rewrites = dict.fromkeys(group, Rewrite(suppositions.DROPPED))
    if is_combined:
        advice = evidence.advice(
            "atomics",
            index,
            said,
            "launch fewer workgroups, each of which combines more values before its atomic",
            hip="loop over the elements with the grid's size as the step",
            triton="take a larger block, or loop over several",
        )
    else:
        rewrites[index] = Rewrite(suppositions.ONCE_A_WORKGROUP)
        advice = evidence.advice(
            "atomics",
            index,
            said,
            "combine the values in the workgroup first, and update each address once",
            hip="reduce with __shfl_down, or accumulate in __shared__ memory, and let one thread call "
            "the atomic",
            triton="use tl.sum or tl.histogram over a larger block before the atomic",
            wavesim="use block_reduce, and let one thread call the atomic",
        )
    promise = max(busy, evidence.memory_share * use["lines"][group].sum() / use["lines"].sum())
    yield supposing(advice, promise, lambda: Supposition(rewrites=rewrites), is_bound=True)
