"""A loop that waits for its loads as soon as it has issued them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from wavesim.advice.advice import Advice
from wavesim.advice.evidence import Evidence
from wavesim.advice.trials import Idea, Trials, modest_unless_far_behind
from wavesim.isa.program import Unit
from wavesim.semantics.slicing import Role
from wavesim.timing import suppositions
from wavesim.timing.profile import Cause
from wavesim.timing.suppositions import Supposition

_DEEP, _FEW_REGISTERS = 4, 8  # trips in flight, for a loop that loads so little


def _relaxed(evidence: Evidence, loads: Sequence[int], counter: str, trips: int) -> Supposition:
    """As if so many trips' loads were in flight: the loop's only wait for them stands before the first."""
    ops, arch, per_trip = evidence.ops.copy(), evidence.arch, evidence.issued[loads[0]]
    raising = [
        each for each in evidence.loop if counter in evidence.program.instructions[each].statement.counters
    ]
    for index in evidence.loop:
        if counter in (waits := evidence.facts(index).waits):
            suppositions.set_waits(ops[index], arch, {**waits, counter: None})
    later = sum(each > loads[-1] for each in raising if evidence.issued[each])
    in_a_trip = round(evidence.issued[raising].sum() / per_trip)
    suppositions.set_waits(ops[loads[0]], arch, {counter: later + (trips - 1) * in_a_trip})
    return Supposition(ops)


def ideas(evidence: Evidence) -> Iterator[Idea]:
    loop, ops, profile = evidence.loop, evidence.ops, evidence.profile
    loads = [each for each in evidence.global_accesses if each in loop and not ops["stores"][each]]
    work = np.r_[0, np.cumsum(np.maximum(ops["cycles"], ops["issue_cycles"]) * evidence.issued)]
    waits = [
        each
        for each in loop
        if (load := int(profile.awaited[each])) in loads
        and load < each
        and work[each] - work[load] < 0.5 * (work[loop.stop] - work[loop.start])
    ]
    if not waits:
        return
    stalls = profile.cause_cycles[:, Cause.WAIT_MEMORY]
    index, share = (
        int(profile.awaited[max(waits, key=stalls.__getitem__)]),
        evidence.share([Cause.WAIT_MEMORY], waits),
    )
    counter = evidence.program.instructions[index].statement.counters[0]
    said = (
        f"the loop waits for its load from {evidence.array_name(index)} at once, for {share:.0%} "
        "of the waves' cycles"
    )
    ahead = evidence.advice(
        "prefetch",
        index,
        said,
        "load the next trip's data before working on this trip's",
        hip="load the first trip before the loop, and in the loop the next into registers, ahead of "
        "the arithmetic",
        triton="load the first tiles before the loop, and in it the next ones ahead of the arithmetic",
        gluon="issue the next tile's copy into a second buffer before the wait for this one",
    )
    deep = evidence.advice(
        "prefetch",
        index,
        said,
        f"keep the loads of {_DEEP} trips in flight",
        hip=f"unroll {_DEEP} times as far, with all the loads first, into an array, and __restrict__ "
        "on the pointers",
        triton=f"let each trip take a block {_DEEP} times as long",
    )

    def attempt(trials: Trials) -> Advice | None:
        roles = trials.roles()
        if any(
            roles[each] not in (Role.SKIPPED, Role.PROBED) for each in loads if not evidence.facts(each).lds
        ):
            return None  # an address or a branch needs what it loads
        is_light = ops["bytes"][loads].sum() <= 4 * _FEW_REGISTERS * evidence.kernel.wave_size
        has_barrier = any(evidence.facts(each).unit is Unit.BARRIER for each in loop)
        entries = evidence.waves / evidence.issued[index]

        def with_trips(advice: Advice, trips: int) -> Advice:
            """The first trip's load and the last trip's work overlap with nothing."""
            ideal = trials.outcome(_relaxed(evidence, loads, counter, trips)).microseconds or 0.0
            return trials.with_time(advice, ideal + (profile.microseconds - ideal) * min(2 * entries, 1))

        # A batch of trips drains before the next starts.
        bold = with_trips(deep, _DEEP - 1) if is_light and not has_barrier else None
        return modest_unless_far_behind(with_trips(ahead, 1), bold)

    yield Idea(ahead, min(share, evidence.slack), attempt)
