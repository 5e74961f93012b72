"""The timer of some CUs or WGPs: sets up the compiled model, takes in workgroups, and follows the clock."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wavesim.arch import Arch
from wavesim.arch.timing import AssumedMisses
from wavesim.native.events import EventRings
from wavesim.native.jit import Repeated
from wavesim.timing import hierarchy, power, scheduler
from wavesim.timing import records as r
from wavesim.timing.power import VALU_POWER
from wavesim.timing.profile import Timeline

_NO_DURATIONS = np.zeros((0, 0), r.DURATIONS)
_EPOCH = 64  # cycles by which units that share caches may be out of step
_LONE_EPOCH = 1024
_FIRST_PAUSE, _PAUSE_GROWTH = 4096, 1.25
_OFF_CORE = [r.LAST_LEVEL, r.DRAM]  # these have a clock of their own
SHARED_LEVELS = {"l2": r.L2, "last_level": r.LAST_LEVEL, "dram": r.DRAM, "atomics": r.ATOMICS}


@dataclass(frozen=True, kw_only=True)
class Setup:
    """What the units of a launch have in common."""

    arch: Arch
    ops: np.ndarray
    wave_size: int
    waves_per_workgroup: int
    slots: int
    cu_mode: bool = False  # each workgroup keeps to one half of a WGP
    lds_bytes: int = 0  # allocated to each workgroup
    assumed_misses: AssumedMisses | None = None  # in place of the events' addresses
    ideal_lds: bool = False
    ideal_memory: bool = False


class Placement(NamedTuple):
    """Where each wave of a workgroup runs, and the earliest cycle at which it may issue."""

    simds: Sequence[int]
    starts: Sequence[int]
    phase: int = 0
    weight: float = 1.0  # the lines of the whole GPU that each of its lines stands for


class Measured(NamedTuple):
    """What is left of a timer when it is done."""

    starts: np.ndarray  # int64[unit]
    ends: np.ndarray
    utilisation: dict[str, float]  # as cycles for which all of the resource was busy, summed over the units
    lines: np.ndarray  # int64[level]
    statistics: np.ndarray
    use: np.ndarray
    timelines: list[Timeline]


class Timer:
    """`units` are their numbers. Together they stand for `stands_for` times their own work.

    Wave w of slot s of the i-th unit has ring (i * slots + s) * waves_per_workgroup + w.
    """

    def __init__(
        self,
        setup: Setup,
        units: Sequence[int],
        memory: r.Memory,
        timeline_lengths: Sequence[int],
        stands_for: float = 1.0,
    ) -> None:
        self.setup, self.units, self._stands_for = setup, units, stands_for
        self._memory = memory._replace(use=np.zeros(len(setup.ops), r.USE))
        self._timeline_lengths, self._peak_levels = timeline_lengths, memory.levels.copy()
        self._energies = setup.ops["cycles"] * setup.ops["power"]
        self._advance = Repeated(scheduler.advance)
        self._clocks = np.zeros(1, r.CLOCK)
        self._clocks["epoch"] = _EPOCH if len(units) > 1 else _LONE_EPOCH
        self._clocks["pause"] = (
            _FIRST_PAUSE if setup.arch.timing.power and not setup.assumed_misses else r.NEVER
        )
        self._starts = np.full(len(units), r.NEVER)
        self._waves: list[list[tuple[int, int, int]]] = [[] for _ in units]
        self._serials = [0] * len(units)

    def start(self, rings: EventRings, durations: np.ndarray = _NO_DURATIONS) -> None:
        """`durations` has the shape of the event rings."""
        setup, count, simds = self.setup, len(self.units), self.setup.arch.simds
        waves, ends = setup.slots * setup.waves_per_workgroup, np.cumsum(self._timeline_lengths)
        unit, places = _unit_records(setup, count), np.arange(count)
        unit["first_entry"], unit["end_entry"] = ends - self._timeline_lengths, ends
        unit["first_path"], unit["first_ring"] = places * hierarchy.paths_of(setup.arch), places * waves
        unit["scalar_cache"] = self._copies(setup.arch.timing.memory.scalar_cache_shared_by)
        unit["shares_queues"] = count > 1
        unit["die"] = np.asarray(self.units) % self._memory.levels["copies"][r.L2]
        self._rings = rings
        self._machine = r.Machine(
            unit=unit,
            ops=setup.ops,
            statistics=np.zeros(len(setup.ops), r.STATISTICS),
            simds=np.zeros((count, simds), r.SIMD),
            waves=np.zeros((count, waves), r.WAVE),
            groups=np.zeros((count, setup.slots), r.GROUP),
            unfetched=np.zeros((count, waves + 1), np.int64),
            lds_ports=np.zeros((count, -(-simds // 2)), r.LDS_PORT),
            code=self._instruction_caches(unit),
            timeline=np.empty(ends[-1], r.TIMELINE),
            durations=durations,
        )
        self._machine.simds["next"], self._machine.simds["last_valu"] = r.NEVER << 8, -1

    def _copies(self, shared_by: int) -> np.ndarray:
        """Which copy each unit uses, of a cache that so many neighbours on a die share."""
        dies = self.setup.arch.dies
        caches = [unit // dies // shared_by * dies + unit % dies for unit in self.units]
        return np.searchsorted(sorted(set(caches)), caches)

    def _instruction_caches(self, unit: np.ndarray) -> np.ndarray:
        timing, lines = self.setup.arch.timing, int(self.setup.ops["code_line"].max()) + 1
        cache = timing.fetch.cache
        if (
            not cache
            or self.setup.ideal_memory
            or lines <= (capacity := cache.kib * 1024 // cache.line_bytes)
        ):
            return np.zeros((0, 0), r.CODE_LINE)
        unit["instruction_cache"], unit["code_capacity"] = self._copies(cache.shared_by), capacity
        unit["code_prefetch"], unit["code_miss_cycles"] = cache.prefetch_lines, timing.memory.l2.latency
        return np.zeros((unit["instruction_cache"].max() + 1, lines + 1), r.CODE_LINE)

    def admit(self, place: int, slot: int, workgroup: int, placement: Placement) -> None:
        """Into a free slot of the unit at this place among `units`."""
        machine, count = self._machine, self.setup.waves_per_workgroup
        unit, group = machine.unit[place], machine.groups[place, slot]
        waves, serial = machine.waves[place, slot * count : (slot + 1) * count], self._serials[place]
        waves["simd"], waves["start"], waves["state"] = placement.simds, placement.starts, r.ARRIVING
        waves["serial"], self._serials[place] = np.arange(serial, serial + count), serial + count
        group["phase"], group["weight"], unit["arrivals"] = placement.phase, placement.weight, 1
        if not serial:
            self._starts[place] = min(placement.starts)
        if unit["entries"] < self._timeline_lengths[place]:
            self._waves[place] += [(workgroup, wave, simd) for wave, simd in enumerate(placement.simds)]

    def advance(self) -> int:
        """DONE; or STARVED, or the slot of a workgroup that has retired, for the unit at `place`."""
        while (status := self._advance(self._clocks, self._machine, self._memory, self._rings)) == r.PAUSED:
            self._follow_the_clock()
        return status

    @property
    def place(self) -> int:
        return int(self._clocks["unit"][0])

    @property
    def position(self) -> tuple[int, int, int]:
        """It changes whenever the timer has come further."""
        return self.place, int(self._clocks["horizon"][0]), int(self._machine.unit["entries"][self.place])

    @property
    def live_units(self) -> int:
        return int(np.count_nonzero(self._machine.unit["live"]))

    def free_from(self, place: int, slot: int) -> int:
        return int(self._machine.groups["end"][place, slot])

    def _follow_the_clock(self) -> None:
        """As the shader clock falls, the memory beyond L2 takes fewer of its cycles."""
        arch, cycles, levels = self.setup.arch, int(self._clocks["horizon"][0]), self._memory.levels
        span = cycles + arch.timing.dispatch.launch_microseconds * arch.clock_mhz
        shares = {
            name: busy * self._stands_for / (span * arch.compute_units) for name, busy in self._busy().items()
        }
        share, peak = power.sustained_share(arch, shares), self._peak_levels
        on_core = peak["latency"][r.L2]
        levels["line_cycles"][_OFF_CORE] = peak["line_cycles"][_OFF_CORE] * share
        levels["latency"][_OFF_CORE] = on_core + (peak["latency"][_OFF_CORE] - on_core) * share
        for name in ("loaded_latency", "turnaround_latency"):
            levels[name][_OFF_CORE] = peak[name][_OFF_CORE] * share
        self._clocks["pause"] = cycles * _PAUSE_GROWTH // self._clocks["epoch"] * self._clocks["epoch"]

    def _busy(self) -> dict[str, float]:
        arch, busy = self.setup.arch, self._machine.unit["busy"].sum(axis=0).tolist()
        fills_both_halves = (
            self.setup.cu_mode or self.setup.slots * self.setup.lds_bytes > arch.lds.bytes // 2
        )
        two_ported = (arch.timing.lds.banks_per_pair and fills_both_halves) or arch.lds.partitions
        found = {
            "matrix": busy[r.PIPE_MATRIX] / arch.simds,
            "valu": (busy[r.PIPE_VALU] + busy[r.PIPE_TRANSCENDENTAL]) / arch.simds,
            "salu": busy[r.PIPE_SCALAR] / arch.simds,
            "lds": busy[r.PIPE_LDS] / (-(-arch.simds // 2) if two_ported else 1),
            "vmem": busy[r.PIPE_MEMORY] / hierarchy.paths_of(arch),
        }
        found[VALU_POWER] = float((self._machine.statistics["issued"] * self._energies).sum()) / arch.simds
        # The queues have carried the whole GPU's lines.
        shared = hierarchy.busy_cycles(self._memory)
        for name, level in SHARED_LEVELS.items():
            if self._peak_levels["line_cycles"][level] and (level != r.ATOMICS or shared[level]):
                found[name] = shared[level] * arch.compute_units / self._stands_for
        return found

    def measured(self) -> Measured:
        """Once it is DONE."""
        unit, timeline = self._machine.unit, self._machine.timeline
        firsts, lengths = (
            unit["first_entry"].tolist(),
            np.minimum(unit["entries"], self._timeline_lengths).tolist(),
        )
        later = [
            timeline[first : first + length].copy()
            for first, length in zip(firsts[1:], lengths[1:], strict=True)
        ]
        # A view would keep the whole buffer for as long as the result lives, and a copy need two.
        timeline.resize(lengths[0], refcheck=False)
        timelines = [
            Timeline(number, entries, tuple(waves), len(entries) == issued)
            for number, entries, waves, issued in zip(
                self.units, [timeline, *later], self._waves, unit["entries"].tolist(), strict=True
            )
        ]
        lines, statistics = self._memory.levels["lines"].copy(), self._machine.statistics
        return Measured(
            self._starts, unit["end"].copy(), self._busy(), lines, statistics, self._memory.use, timelines
        )


def _unit_records(setup: Setup, count: int) -> np.ndarray:
    arch, timing, memory = setup.arch, setup.arch.timing, setup.arch.timing.memory
    values = {
        "slot_mask": timing.slot_cycles - 1,
        "dies": arch.dies,
        "wave_size": setup.wave_size,
        "waves_per_group": setup.waves_per_workgroup,
        "has_addresses": setup.assumed_misses is None,
        "ideal_lds": setup.ideal_lds,
        "ideal_memory": setup.ideal_memory,
        "barrier_cycles": timing.barrier_cycles,
        "jump_cycles": timing.fetch.taken_branch,
        "block_cycles": timing.fetch.block_cycles,
        "lds_queue": timing.lds.queue_entries,
        "lds_split": timing.lds.banks_per_pair and setup.cu_mode,
        "path_simds": memory.simds_per_path,
        "memory_queue": memory.queue_entries,
        "address_cycles": memory.address_cycles,
        "path_bytes": memory.bytes_per_cycle,
        "line_shift": memory.line_bytes.bit_length() - 1,
        "lines_in_flight": memory.lines_in_flight,
        "rival_cost": memory.atomics.rival_cost,
    }
    unit = np.zeros(count, r.UNIT)
    for name, value in values.items():
        unit[name] = value
    if arch.lds.partitions:
        unit["lds_partition_bytes"] = 0 if setup.ideal_lds else arch.lds.partitions.bytes
    elif timing.lds.banks_per_pair and not setup.cu_mode:
        # In WGP mode an access goes to the half that holds its address, whichever SIMD it comes from.
        unit["lds_partition_bytes"], unit["lds_slot_bytes"] = arch.lds.bytes // 2, setup.lds_bytes
    if banks := memory.l1_banks:
        unit["tag_banks"] = banks.tags
        unit["by_quads"], unit["wide_lanes"] = banks.by_quads, banks.wide_lanes_per_cycle
    if queue := timing.alu_queue:
        unit["queued_alu"], unit["crossing"] = True, (queue.scalar_crossing, queue.valu_crossing)
        unit["alu_queue"], unit["alu_queue_cycles"] = queue.entries, queue.release_cycles
    return unit
