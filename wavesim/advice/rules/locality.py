"""Workgroups that share data but run far apart, in time or on different dies, so that L2 fetches it again."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator

import numpy as np

from wavesim.advice.advice import Advice
from wavesim.advice.evidence import Evidence
from wavesim.advice.trials import Idea, Trials
from wavesim.timing.suppositions import Supposition

_REFETCHED = 1.5


def _by_die(ids: np.ndarray, dies: int) -> np.ndarray:
    """Workgroups go to the dies in turn. This gives each die a run of `ids`."""
    order = np.empty_like(ids)
    order[np.argsort(np.arange(len(ids)) % dies, kind="stable")] = ids
    return order


def _grouped(count: int, width: int, rows: int) -> np.ndarray:
    """Of tiles in rows of `width`: down so many rows, then on to the next column."""
    ids = np.arange(count)
    row, column = np.divmod(ids, width)
    return ids[np.lexsort((row, column, row // rows))]


def _by_die_text(count: int, dies: int) -> str:
    """In Python, as is the next. The first dies get one more if the workgroups do not go round."""
    extra = f" + min(id % {dies}, {count % dies})" * bool(count % dies)
    return f"id = id % {dies} * {count // dies}{extra} + id // {dies}"


def _grouped_text(height: int, width: int, rows: int) -> str:
    group = rows * width
    if height % rows == 0:
        return f"row = id // {group} * {rows} + id % {rows}; column = id % {group} // {rows}"
    return (
        f"first = id // {group} * {rows}; rows = min({height} - first, {rows}); "
        f"row = first + id % {group} % rows; column = id % {group} // rows"
    )


def ideas(evidence: Evidence) -> Iterator[Idea]:
    profile, arch, count = evidence.profile, evidence.arch, evidence.workgroups
    fetched = (profile.bytes_from["last level"] + profile.bytes_from["DRAM"]) * profile.work_ratio
    times = fetched / max(sum(each.size for each in evidence.result.arrays), 1)
    loads = [each for each in evidence.global_accesses if not evidence.ops["stores"][each]]
    is_movable = not evidence.result.kernel.code().communicates and evidence.kernel.cluster_size in (
        None,
        (1, 1, 1),
    )
    if times < _REFETCHED or not loads or not is_movable or count < arch.compute_units:
        return
    index = evidence.placed(loads, evidence.use["lines"])
    said = (
        f"L2 fetches {times:.1f} times the arrays' bytes, as workgroups that share data do not run together"
    )
    names = {"hip": "blockIdx", "triton": "tl.program_id", "gluon": "gl.program_id"}
    number = names.get(evidence.language(index), "the workgroup's number")
    divide = "/" if evidence.language(index) in ("hip", "assembly") else "//"
    advice = evidence.advice("locality", index, said, f"renumber the workgroups, with id the flat {number}")

    def attempt(trials: Trials) -> Advice | None:
        def renumbered(order: np.ndarray, *steps: str) -> Advice:
            steps = tuple(each.replace("//", divide) for each in steps)
            return trials.timed(dataclasses.replace(advice, details=steps), Supposition(order=order))

        spread = [f"give each die a run of them: {_by_die_text(count, arch.dies)}"] * (arch.dies > 1)
        plain = renumbered(_by_die(np.arange(count), arch.dies), *spread) if spread else None
        width = evidence.result.grid[0] if evidence.result.grid[1] > 1 else 0
        width = width or (trials.survey.recorder.sharing_period() if trials.survey else 0)
        if not width or count % width:
            return plain
        rows = min(
            1 << round(math.log2(max(min(evidence.capacity, count) / arch.dies, 4)) / 2), count // width
        )
        tiles = f"go down groups of {rows} rows of tiles: {_grouped_text(count // width, width, rows)}"
        grouped = renumbered(_by_die(_grouped(count, width, rows), arch.dies), *spread, tiles)
        return plain if plain and (plain.speedup or 0) > 0.98 * (grouped.speedup or 0) else grouped

    yield Idea(advice, 0.5 * evidence.memory_share * (1 - 1 / times), attempt, is_plain=False)
