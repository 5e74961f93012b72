"""Compute units that have no work: too few workgroups, a last round that is nearly empty, or uneven ones."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator

import numpy as np

from wavesim.advice.advice import Advice
from wavesim.advice.evidence import Evidence
from wavesim.advice.trials import Idea, Trials, modest_unless_far_behind
from wavesim.timing.suppositions import Supposition

_BALANCED, _UNEVEN, _MUCH_SLOWER = 0.85, 1.3, 1.5
_DIVISIBLE_BYTES = 1 << 18  # a workgroup that takes so much from DRAM loops over data, which more could share


def _spread_evenly(evidence: Evidence, said: str, share: float) -> Idea:
    """`share` of the GPU is in use. Only what a loop repeats, or what keeps a pipe busy, can be divided."""
    profile, units, count = evidence.profile, evidence.arch.compute_units, evidence.workgroups
    trips = evidence.issued / evidence.waves
    shares = profile.cause_cycles.sum(axis=1) / profile.wave_cycles
    in_trips = float(shares @ np.clip(1 / np.maximum(trips, 1), share, 1))
    waves = -(-math.prod(evidence.result.block) // evidence.kernel.wave_size)
    in_waves = evidence.slack + (1 - evidence.slack) * max(share, 1 / waves)
    left = max(min(in_trips, in_waves), evidence.shared_floor)
    # A workgroup with less work for each trip still waits as often.
    must_split = in_waves > _MUCH_SLOWER * left
    advice = evidence.advice(
        "tail",
        evidence.placed(evidence.loop or evidence.ran, shares),
        said,
        f"divide the work among {'at least' if count < units else 'a multiple of'} {units} workgroups, not "
        f"{count:,}",
        hip="launch more blocks with less work each, or " * (not must_split)
        + "split the loop among blocks and add up their parts",
        triton="take smaller blocks, or " * (not must_split)
        + "split the loop among programs and add up their parts (split-K)",
    )

    def attempt(trials: Trials) -> Advice:
        microseconds = profile.launch_microseconds + left * profile.cycles / evidence.arch.clock_mhz
        return trials.with_time(advice, max(microseconds, profile.microseconds * share), is_bound=True)

    return Idea(advice, 1 - left, attempt)


def _longest_first(evidence: Evidence, bound: Idea) -> Idea:
    advice = bound.advice

    def attempt(trials: Trials) -> Advice | None:
        lengths = trials.survey.instructions if trials.survey else np.ones(1)
        if lengths.max() < _UNEVEN * lengths.mean():
            return bound.attempt(trials)
        width = evidence.result.grid[0]
        rises = width > 1 and np.corrcoef(np.arange(len(lengths)) % width, lengths)[0, 1] > 0.9
        said = (
            f"the longest workgroup has {lengths.max() / lengths.mean():.1f} times the mean's "
            f"work, and {advice.evidence}"
        )
        how = (
            "reverse the first dimension's numbers, and make it the last"
            if rises
            else "sort their work by length"
        )
        ordered = trials.timed(
            dataclasses.replace(advice, evidence=said, change=f"start the long workgroups first: {how}"),
            Supposition(order=np.argsort(-lengths, kind="stable")),
        )
        even = bound.attempt(trials)
        cut = even and dataclasses.replace(
            even, evidence=said, change="cut the long workgroups' work into equal pieces"
        )
        return modest_unless_far_behind(ordered, cut)

    return bound._replace(attempt=attempt)


def ideas(evidence: Evidence) -> Iterator[Idea]:
    profile, units, count = evidence.profile, evidence.arch.compute_units, evidence.workgroups
    share = profile.balance * profile.used_units / units
    in_loop = [evidence.name(each) for each in evidence.global_accesses if each in evidence.loop]
    takes_turns = in_loop and all("cmpswap" in each for each in in_loop)  # more would only wait longer
    if share >= _BALANCED or takes_turns:
        return
    is_few = count < units
    said = (
        f"only {count} of {units} compute units have work"
        if is_few
        else f"the mean compute unit has {profile.balance:.0%} of the work of the one that ends last"
    )
    bound = _spread_evenly(evidence, said, share)
    if is_few:
        # A small trial run has few workgroups by design, and a loop of arithmetic may be serial.
        yield bound._replace(
            is_last_resort=profile.bytes_from["DRAM"] * profile.work_ratio < count * _DIVISIBLE_BYTES
        )
    else:
        yield _longest_first(evidence, bound)
