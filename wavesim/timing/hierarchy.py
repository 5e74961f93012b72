"""Builds the state of the caches and their queues from a config."""

from __future__ import annotations

import functools
import mmap

import numpy as np

from wavesim.arch import Arch
from wavesim.timing import records as r

NO_RATES = np.zeros((0, 0, r.SOURCES), np.float32)
_L1_SPARE_TAGS = 4  # a line may lie anywhere in L1, so its sets only find lines, and must not fill


def paths_of(arch: Arch) -> int:
    return -(-arch.simds // arch.timing.memory.simds_per_path)


def levels_of(arch: Arch, units: int, *, shared: bool, thinning: int = 1) -> np.ndarray:
    """For so many timed units.

    If the levels beyond L1 are not `shared`, they have no tags, and one queue with all the GPU's bandwidth.
    `thinning` shrinks them for a stream of which only one line in so many is looked up.
    """
    return _levels(arch, units, shared, thinning).copy()


@functools.lru_cache(maxsize=64)
def _levels(arch: Arch, units: int, shared: bool, thinning: int) -> np.ndarray:
    memory = arch.timing.memory
    configs = {
        r.L1: (memory.l1, units * paths_of(arch)),
        r.L2: (memory.l2, arch.dies),
        r.LAST_LEVEL: (memory.last_level, 1),
        r.DRAM: (memory.dram, 1),
        r.SCALAR_CACHE: (memory.scalar_cache, units),
    }
    levels = np.zeros(r.LEVELS, r.LEVEL)
    levels["channels"] = levels["copies"] = levels["write_cost"] = 1
    for index, (config, copies) in configs.items():
        level, sets = levels[index], -(-config.kib * 1024 // (memory.line_bytes * r.WAYS * thinning))
        level["latency"], level["capacity"], level["write_cost"] = (
            config.latency,
            copies * sets * r.WAYS,
            config.write_cost,
        )
        level["loaded_latency"] = config.loaded_latency
        level["turnaround_latency"] = config.turnaround_latency
        if shared or index in (r.L1, r.SCALAR_CACHE):
            level["sets"], level["copies"] = sets * (_L1_SPARE_TAGS if index == r.L1 else 1), copies
        if config.gb_per_s:
            level["line_cycles"] = memory.line_bytes * arch.clock_mhz / (1000 * config.gb_per_s)
    channels = memory.channels
    levels["least_store"][r.L2] = channels.least_store
    levels["line_cycles"][r.ATOMICS] = memory.atomics.line_cycles / (channels.count * arch.dies)
    if shared:
        for index, count in ((r.L2, channels.count), (r.ATOMICS, channels.count * arch.dies)):
            level = levels[index]
            level["channels"], level["is_hashed"] = count, channels.hashed
            level["channel_shift"] = max(channels.interleave_bytes // memory.line_bytes, 1).bit_length() - 1
            level["line_cycles"] *= channels.count * arch.dies
    for first, size in (("first_set", "sets"), ("first_queue", "channels")):
        sizes = levels[size] * levels["copies"]
        levels[first] = np.cumsum(sizes) - sizes
    return levels


def new_tags(levels: np.ndarray) -> np.ndarray:
    # Mapped, not allocated: a small launch touches little of a last-level cache's megabytes of tags.
    sets = max(int((levels["sets"] * levels["copies"]).sum()), 1)
    return np.frombuffer(mmap.mmap(-1, sets * r.WAYS * 8), np.int64).reshape(-1, r.WAYS)


def new_memory(
    arch: Arch, units: int, levels: np.ndarray, buffers: np.ndarray, rates: np.ndarray = NO_RATES
) -> r.Memory:
    queues = np.zeros(int((levels["channels"] * levels["copies"]).sum()), r.CHANNEL)
    # Half a line of credit rounds to the nearest.
    credits = np.full((rates.shape[1], r.SOURCES), 0.5, np.float32)
    paths = np.zeros(units * paths_of(arch), r.MEMORY_PATH)
    held = np.zeros((len(paths), levels["capacity"][r.L1] // max(len(paths), 1)), np.int64)
    return r.Memory(
        paths, levels, new_tags(levels), held, queues, buffers, rates, credits, np.zeros(0, r.USE)
    )


def busy_cycles(memory: r.Memory) -> list[float]:
    """For how long each level's channels were in use, on average. Of the atomic units, the busiest counts."""
    levels, busy = memory.levels, memory.queues["busy"]
    cycles = np.add.reduceat(busy, levels["first_queue"]) / (levels["channels"] * levels["copies"])
    cycles[r.ATOMICS] = np.maximum.reduceat(busy, levels["first_queue"])[r.ATOMICS]
    return list(cycles.tolist())
