"""Adds up what the timers of a launch measured into its Profile."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from wavesim.arch import Arch
from wavesim.timing import power
from wavesim.timing import records as r
from wavesim.timing.dispatcher import interval_of
from wavesim.timing.profile import Profile
from wavesim.timing.timer import SHARED_LEVELS, Measured, Setup

_HOT_SPOT_SHARE = 0.25
_LEVEL_NAMES = ("L1", "L2", "last level", "DRAM", "scalar cache")


def _statistics(parts: Sequence[Measured]) -> np.ndarray:
    total = parts[0].statistics.copy()
    for new in (part.statistics for part in parts[1:]):
        total["cycles"] += new["cycles"]
        total["issued"] += new["issued"]
        total["in_one_tag_bank"] += new["in_one_tag_bank"]
        lead = new["awaited_votes"] - total["awaited_votes"]
        wins = (lead > 0) | ((lead == 0) & (new["awaited"] > total["awaited"]))
        for name in ("awaited", "awaited_votes"):
            total[name][wins] = new[name][wins]
    return total


def _use(parts: Sequence[Measured]) -> np.ndarray:
    if len(parts) == 1:
        return parts[0].use
    each = np.stack([part.use for part in parts], dtype=r.USE)
    total = each[each["most_lines"].argmax(axis=0), np.arange(each.shape[1])]
    for name in r.USE_SUMS:
        total[name] = each[name].sum(axis=0)
    return np.asarray(total)


def profile_of(
    setup: Setup,
    parts: Sequence[Measured],
    cycles: int,
    workgroups: int,
    work_ratio: float = 1.0,
    crowding: float = 1.0,
    notes: Sequence[str] = (),
    balance: float = 1.0,
) -> Profile:
    """The launch has `work_ratio` times the work that was timed."""
    arch, statistics, dispatch = setup.arch, _statistics(parts), setup.arch.timing.dispatch
    timed_units, used_units = sum(len(part.ends) for part in parts), min(workgroups, arch.compute_units)
    spans = sum(int(part.ends.sum()) for part in parts)
    busy = {
        name: sum(part.utilisation.get(name, 0) for part in parts)
        for part in parts
        for name in part.utilisation
    }
    whole = {name: each * work_ratio / arch.compute_units for name, each in busy.items()}
    # A unit's own pipes count while it has work; what units share counts over the whole launch.
    utilisation = {
        name: min(1.0, whole[name] / max(cycles, 1) if name in SHARED_LEVELS else each / max(spans, 1))
        for name, each in busy.items()
        if name != power.VALU_POWER
    }
    per_die = -(-workgroups // min(arch.dies, arch.compute_units))
    utilisation["dispatch"] = min(
        1.0, (per_die - 1) * interval_of(arch, setup.waves_per_workgroup) / max(cycles, 1)
    )
    whole["l2"] = whole.get("l2", 0) / crowding
    launch_microseconds = dispatch.launch_microseconds + _cold_code_microseconds(
        setup, statistics, used_units
    )
    span = cycles + launch_microseconds * arch.clock_mhz
    load = {name: each / max(span, 1) for name, each in whole.items()}
    clock_mhz = arch.clock_mhz * power.sustained_share(arch, load)
    waited = statistics["cycles"][:, r.WAIT_LDS : r.WAIT_SCALAR + 1].any(axis=1) & (setup.ops["waits"] > 0)
    working = sum(int((part.ends - part.starts).sum()) for part in parts)
    lines = np.sum([part.lines for part in parts], axis=0) * arch.timing.memory.line_bytes
    return Profile(
        cycles=cycles,
        microseconds=launch_microseconds + cycles / clock_mhz,
        launch_microseconds=launch_microseconds,
        clock_mhz=clock_mhz,
        load=load,
        timed_units=timed_units,
        used_units=used_units,
        wave_cycles=int(statistics["cycles"].sum()),
        cause_cycles=statistics["cycles"].copy(),
        utilisation=utilisation,
        crowding=crowding,
        balance=balance,
        notes=(*notes, *_notes(setup, statistics)),
        resident_waves=statistics["cycles"].sum().item() / (arch.simds * max(1, working)),
        ideal_lds=setup.ideal_lds,
        work_ratio=work_ratio,
        use=_use(parts),
        issued=statistics["issued"].copy(),
        awaited=np.where(waited, statistics["awaited"], -1),
        bytes_from=dict(zip(_LEVEL_NAMES, lines.tolist(), strict=False)),
        timelines=tuple(timeline for part in parts for timeline in part.timelines),
    )


def _cold_code_microseconds(setup: Setup, statistics: np.ndarray, used_units: int) -> float:
    """Every instruction cache in use starts empty, and takes all the code that runs."""
    arch, cache = setup.arch, setup.arch.timing.fetch.cache
    if not (cache and cache.cold_bytes_per_cycle):
        return 0.0
    caches_of_a_die = -(-used_units // (arch.dies * cache.shared_by))
    code_bytes = min(int(setup.ops["code_bytes"] @ (statistics["issued"] > 0)), cache.kib * 1024)
    return caches_of_a_die * code_bytes / cache.cold_bytes_per_cycle / arch.clock_mhz


@functools.lru_cache(maxsize=16)
def _grade_of_dram(arch: Arch) -> str:
    return arch.grade("timing.memory.dram")


def _notes(setup: Setup, statistics: np.ndarray) -> list[str]:
    arch, notes = setup.arch, []
    if not arch.timing.recorded:
        notes.append(f"Timing for {arch.target} is inferred: no hardware recording has checked it.")
    elif (grade := _grade_of_dram(arch)) in ("inferred", "assumed"):
        notes.append(f"Memory speeds of the {arch.name} are {grade}, not measured.")
    if statistics["issued"][setup.ops["action"] == r.UNSEEN_BARRIER].any():
        notes.append("Cluster and named barriers cost only their latency: waits at them are too short.")
    memory, is_load = arch.timing.memory, (setup.ops["action"] == r.VECTOR_ACCESS) & ~setup.ops["stores"]
    share = statistics["in_one_tag_bank"].sum() / max(1, statistics["issued"][is_load].sum())
    if memory.l1_banks and memory.l1_banks.hot_spots and share >= _HOT_SPOT_SHARE:
        notes.append(
            f"{share:.0%} of loads read rows a multiple of {memory.l1_banks.tags * memory.line_bytes} bytes "
            f"apart, which share one bank of cache tags. The {arch.name} can be slower at that than "
            "predicted: try padding the rows."
        )
    if setup.ideal_lds:
        notes.append("What if: the LDS had no conflicts.")
    if setup.ideal_memory:
        notes.append("What if: every memory access hit the nearest cache.")
    return notes
