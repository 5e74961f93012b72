"""A wave as the services of instructions see it: the engine's side of semantics/services.py."""

from __future__ import annotations

from collections.abc import Callable, Hashable

import numpy as np

from wavesim.base.errors import KernelFault
from wavesim.engine import faults, state
from wavesim.engine.inspection import Wave
from wavesim.isa.program import KernelInfo
from wavesim.native.events import ABRIDGED, COPIED, GLOBAL, MAX_ACCESSES, MAX_LANES
from wavesim.semantics.core.services import State

_KEPT_FOR_LDS = 2  # records: a tile, and the barrier that it arrives at
_RECORD_BYTES = 16384  # of memory: timing keeps a list of the cache lines of one record


class ServedWave(Wave):
    @property
    def kernel(self) -> KernelInfo:
        return self.machine.dispatch.code.kernel

    @property
    def workgroup_waves(self) -> int:
        return self.machine.dispatch.waves_per_workgroup

    @property
    def workgroup_barrier(self) -> tuple[int, int]:
        workgroup = self.machine.workgroups[self.slot]
        return int(workgroup["live_waves"]), int(workgroup["arrived"])

    def shared(self, key: Hashable, create: Callable[[], State]) -> State:
        shared = self.machine.dispatch.shared
        found: State = shared[key] if key in shared else shared.setdefault(key, create())
        return found

    def bad_access(self, address: int, size: int, writing: bool) -> KernelFault:
        return faults.bad_access(self, address, size, writing)

    def fault(self, message: str) -> KernelFault:
        return faults.fault_at(self, message)

    def note_lds_overrun(self) -> None:
        self.machine.counts["lds_out_of_range"][self.pc] += 1

    def note_access(self, space: int, kind: int, starts: np.ndarray, size: int) -> None:
        if not (self.machine.core["recording"] and len(starts) and size):
            return
        events, accesses, cursor = (ring[self.index] for ring in self.machine.rings)
        event = events[(cursor["written"] - 1) % len(events)]
        room = MAX_ACCESSES - _KEPT_FOR_LDS - int(event["accesses"]) if space == GLOBAL else 1
        if room <= 0:
            accesses[(cursor["accesses_written"] - 1) % len(accesses)]["stores_before"] = ABRIDGED
            return
        # Where there are too many, fewer and longer ones stand for them: as many bytes of memory, or all
        # the LDS in between.
        rows = min(max(_RECORD_BYTES // size, 1), MAX_LANES) if space == GLOBAL else MAX_LANES
        merged = -(-len(starts) // (room * rows))
        if space == GLOBAL:
            region = self.region(int(starts[0]), False)
            assert region is not None
            starts, size = starts[::merged] - region["start"] + region["canonical"], size * merged
        elif merged > 1:
            starts, size = starts[:1], int(starts[-1] - starts[0]) + size
        for first in range(0, len(starts), rows):
            lanes, access = (
                starts[first : first + rows],
                accesses[cursor["accesses_written"] % len(accesses)],
            )
            access["space"], access["kind"], access["bytes"] = space, kind, size
            access["lanes"], access["address"][: len(lanes)] = (1 << len(lanes)) - 1, lanes
            access["unwritten"], access["stores_before"] = 0, ABRIDGED if merged > 1 else COPIED
            if space != GLOBAL:
                access["address_hash"] = 0
                first_bytes = self.lds.take(lanes[:, None] + np.arange(16), mode="clip")
                access["data"][:, : len(lanes)] = first_bytes.view(np.uint32).T
            cursor["accesses_written"] += 1
            event["accesses"] += 1

    def signal(self, bits: int, waves: list[int] | None = None) -> None:
        peers = self.machine.waves[self.index - self.number :][: self.workgroup_waves]
        peers["signals"][slice(None) if waves is None else waves] |= bits

    def wait(self, bits: int) -> None:
        self.record["state"], self.record["awaited"] = state.AT_BARRIER, bits
