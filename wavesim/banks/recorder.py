"""Gathers the different LDS accesses of a launch, how often each is made, and who reads whose data.

Loops and workgroups repeat a few accesses, so all of them usually fit. Of an instruction with too many,
those with the smallest hashes are kept: a fair sample that does not depend on the order of the threads.
"""

from __future__ import annotations

import threading
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wavesim.banks.accesses import INACTIVE, Access, Addressing, addressing_of
from wavesim.engine.code import Code
from wavesim.engine.observers import Listener
from wavesim.native.events import LDS, MAX_LANES, READ, WRITE, EventRings
from wavesim.native.jit import entry, jit
from wavesim.native.pointers import MIXER
from wavesim.runtime.outcome import Outcome

KEPT_PER_INSTRUCTION = 1024
_LARGEST_KEY = (1 << 63) - 1
_NOBODY = -1
_FOUND = np.dtype(
    [(name, np.int64) for name in ("key", "instruction", "ring", "place", "first", "parts", "severity")]
)
_SITE = np.dtype(
    [
        ("ends_wave", np.int64),
        ("parent", np.int64),  # a union-find forest of the instructions that handle the same data
        ("low", np.int64),
        ("high", np.int64),
    ]
)
_SLOT = np.dtype([("ended_waves", np.int64), ("narrowest_write", np.int64)])


@jit
def _root(sites: np.ndarray, index: int) -> int:
    while sites[index].parent != index:
        sites[index].parent = sites[sites[index].parent].parent
        index = sites[index].parent
    return index


@jit
def _link(sites: np.ndarray, one: int, other: int) -> None:
    one, other = _root(sites, one), _root(sites, other)
    sites[max(one, other)].parent = min(one, other)


@jit
def _follow_data(access: Any, instruction: int, sites: np.ndarray, writers: np.ndarray, slot: Any) -> None:
    """Links a reader to the last writer of its bytes. The first reader of unwritten ones stands in."""
    site, linked = sites[instruction], instruction
    if access.kind != READ:
        slot.narrowest_write = min(slot.narrowest_write, access.bytes & -access.bytes)
    for lane in range(MAX_LANES):
        if not np.int64(access.lanes) >> lane & 1:
            continue
        start = int(np.int64(access.address[lane]))
        end = min(start + access.bytes, len(writers))
        site.low, site.high = min(site.low, start), max(site.high, end)
        claims = access.kind != READ
        if access.kind != WRITE:
            for byte in range(start, end, slot.narrowest_write):
                if writers[byte] == _NOBODY:
                    claims = True
                elif writers[byte] != linked:
                    linked = writers[byte]
                    _link(sites, instruction, linked)
        if claims:
            for byte in range(start, end):
                writers[byte] = instruction


@jit
def _hash(access: Any, seed: int) -> int:
    key = (seed * MIXER + np.int64(access.lanes)) * 0x5851F42D4C957F2D + access.bytes
    for lane in range(MAX_LANES):
        if np.int64(access.lanes) >> lane & 1:
            key = (key ^ (key >> 31) ^ np.int64(access.address[lane])) * MIXER
    return int(key & _LARGEST_KEY)


@jit
def _earliest_ring(rings: EventRings, positions: np.ndarray) -> int:
    earliest, turn = -1, _LARGEST_KEY
    for ring in range(len(positions)):
        if positions[ring] < rings.cursors[ring].written:
            event = rings.events[ring, positions[ring] & (rings.events.shape[1] - 1)]
            if event.turn < turn:
                earliest, turn = ring, event.turn
    return earliest


@entry
def _scan(
    rings: EventRings,
    positions: np.ndarray,
    sites: np.ndarray,
    writers: np.ndarray,
    slots: np.ndarray,
    found: np.ndarray,
) -> int:
    """Goes through the new events in the order that they happened, and lists their LDS accesses."""
    waves, count = len(positions) // len(slots), 0
    event_mask, access_mask = rings.events.shape[1] - 1, rings.accesses.shape[1] - 1
    while True:
        ring = _earliest_ring(rings, positions)
        if ring < 0:
            return count
        slot, wave = slots[ring // waves], ring % waves
        turn = rings.events[ring, positions[ring] & event_mask].turn
        while positions[ring] < rings.cursors[ring].written:
            event = rings.events[ring, positions[ring] & event_mask]
            if event.turn != turn:
                break
            positions[ring] += 1
            for position in range(event.first_access, event.first_access + event.accesses):
                access = rings.accesses[ring, position & access_mask]
                if access.space != LDS:
                    continue
                _follow_data(access, event.instruction, sites, writers[ring // waves], slot)
                new = found[count]
                count += 1
                new.key = _hash(access, event.instruction * waves + wave)
                new.instruction, new.ring, new.place = event.instruction, ring, position & access_mask
                new.first, new.parts = event.first_access, event.accesses
                # Of equally costly ones, the first wave's at the lowest address is the easiest to read.
                origin = np.int64(access.address[0]) if np.int64(access.lanes) & 1 else 0xFFFFF
                new.severity = (event.lds_cycles << 46) - (wave << 40) - (origin << 20) - (new.key >> 43)
            slot.ended_waves += sites[event.instruction].ends_wave
            if slot.ended_waves == waves:
                slot.ended_waves, slot.narrowest_write = 0, 16
                for byte in range(writers.shape[1]):
                    writers[ring // waves, byte] = _NOBODY


@dataclass(frozen=True)
class Site:
    """All that is known of the accesses of one instruction."""

    accesses: list[Access]
    complete: bool  # or else `accesses` is a sample
    total: int  # accesses made, sampled or not
    worst: Access
    extent: range  # of bytes, from the lowest touched to the highest
    family: int  # shared by the instructions that write and read the same data


class AccessRecorder:
    """An observer for one launch."""

    def __init__(self, code: Code, lds_bytes: int) -> None:
        self._code = code
        self._lds_bytes = code.allocated_lds(lds_bytes)
        instructions = code.program.instructions
        self._blank_sites = np.zeros(len(instructions) + 1, _SITE)
        self._blank_sites["ends_wave"][:-1] = [i.statement.name.startswith("s_endpgm") for i in instructions]
        self._blank_sites["parent"], self._blank_sites["low"] = np.arange(len(instructions) + 1), _LARGEST_KEY
        self._lock = threading.Lock()
        self._sites_of_machines: list[np.ndarray] = []
        self._counts: Counter[int] = Counter()
        self._kept: dict[int, dict[int, Access]] = defaultdict(dict)
        self._worst: dict[int, list[Access]] = {}
        self._totals = np.zeros(len(instructions), np.int64)
        self._key_limits = np.full(len(instructions), _LARGEST_KEY)
        self._severities = np.full(len(instructions), -_LARGEST_KEY)

    def attach(self, rings: EventRings, slots: int) -> Listener:
        sites = self._blank_sites.copy()
        self._sites_of_machines.append(sites)
        writers = np.full((slots, self._lds_bytes), _NOBODY, np.int32)
        states = np.array([(0, 16)] * slots, _SLOT)
        found = np.zeros(rings.accesses.size, _FOUND)
        waves = len(rings.cursors) // slots

        def listen(first: np.ndarray) -> None:
            if count := _scan(rings, first.copy(), sites, writers, states, found):
                with self._lock:
                    self._note_worst(found[:count], rings.accesses, waves)
                    self._count(found[:count], rings.accesses, waves)

        return listen

    def _note_worst(self, found: np.ndarray, records: np.ndarray, waves: int) -> None:
        worse = found[found["severity"] > self._severities[found["instruction"]]]
        for _, instruction, ring, _, first, parts, severity in worse.tolist():
            if severity > self._severities[instruction]:
                self._severities[instruction] = severity
                made = records[ring].take(range(first, first + parts), mode="wrap")
                self._worst[instruction] = [
                    self._copy(record, instruction, ring % waves) for record in made[made["space"] == LDS]
                ]

    def _count(self, found: np.ndarray, records: np.ndarray, waves: int) -> None:
        np.add.at(self._totals, found["instruction"], 1)
        found = found[found["key"] <= self._key_limits[found["instruction"]]]
        known = len(self._counts)
        self._counts.update(found["key"].tolist())
        if len(self._counts) == known:
            return
        for key, instruction, ring, place, *_ in found.tolist():
            if key not in self._kept[instruction]:
                self._kept[instruction][key] = self._copy(records[ring, place], instruction, ring % waves)
        for instruction, kept in self._kept.items():
            if len(kept) > 2 * KEPT_PER_INSTRUCTION:
                self._thin_out(instruction)

    def _thin_out(self, instruction: int) -> None:
        kept = self._kept[instruction]
        for key in sorted(kept, reverse=True)[:-KEPT_PER_INSTRUCTION]:
            del kept[key], self._counts[key]
            self._key_limits[instruction] = key - 1

    def _copy(self, record: np.void, instruction: int, wave: int) -> Access:
        active = record["lanes"] >> np.arange(MAX_LANES, dtype=np.uint64) & np.uint64(1)
        addresses = np.where(active, record["address"].astype(np.int64), INACTIVE)
        size, is_read = int(record["bytes"]), record["kind"] == READ
        name = self._code.program.instructions[instruction].statement.name
        for number, (kind, width, mnemonic) in enumerate(self._code.lowering.pool.bank_rules):
            if (mnemonic, width, kind == "read") == (name, size, is_read):
                rule = self._code.tables.rules[number]
                return Access(instruction, name, wave, size, addresses, rule, addressing_of(name, kind))
        addressing = Addressing.TENSOR_STORE if is_read else Addressing.TENSOR_LOAD
        return Access(instruction, name, wave, size, addresses, None, addressing)

    def sites(self) -> dict[int, Site]:
        """By instruction, once the launch is over."""
        families = {instruction: {instruction} for instruction in self._kept}
        for table in self._sites_of_machines:
            for instruction in self._kept:
                mine, theirs = families[instruction], families[int(table["parent"][instruction])]
                if mine is not theirs:
                    families.update(dict.fromkeys(merged := mine | theirs, merged))
        sites = {}
        for instruction, kept in sorted(self._kept.items()):
            self._thin_out(instruction)
            accesses = [replace(kept[key], count=self._counts[key]) for key in sorted(kept)]
            total = int(self._totals[instruction])
            low = min(int(table["low"][instruction]) for table in self._sites_of_machines)
            high = max(int(table["high"][instruction]) for table in self._sites_of_machines)
            sites[instruction] = Site(
                accesses=accesses,
                complete=sum(access.count for access in accesses) == total,
                total=total,
                worst=max(self._worst[instruction], key=lambda access: access.cost.cycles),
                extent=range(min(low, high), high),
                family=min(families[instruction]),
            )
        return sites


def worst_accesses(outcome: Outcome) -> dict[int, list[Access]]:
    """One or two for each timed instruction, the lower first. Tensor copies follow no rule, so have none."""
    if outcome.worst_lds_accesses is None:
        return {}
    recorder = AccessRecorder(outcome.kernel.code(outcome.options["exact"]), outcome.lds_bytes)
    recorder.attach(outcome.worst_lds_accesses, 1)(np.zeros(1, np.int64))
    found = {
        index: [each for each in site.accesses if each.rule is not None for _ in range(each.count)]
        for index, site in recorder.sites().items()
    }
    return {index: sorted(own, key=lambda each: each.active.tolist()) for index, own in found.items() if own}
