"""The registers, LDS, scratch and event rings of the workgroups that are resident in one machine."""

from __future__ import annotations

import numpy as np

from wavesim.engine import state
from wavesim.engine.bank_cost import new_work
from wavesim.engine.dispatch import Dispatch
from wavesim.engine.state import ENDLESS_STRIDE, aligned_words
from wavesim.native import microops as micro
from wavesim.native.events import EventRings

_SHORT_RING, _LONG_RING = 2048, 4096  # events; a ring has to hold a wave's whole turn


class Residents:
    def __init__(
        self, dispatch: Dispatch, slots: int, counts: np.ndarray, rings: EventRings | None, timed: bool
    ) -> None:
        recording = timed or bool(dispatch.observers)
        self.dispatch, self.counts = dispatch, counts
        code, waves = dispatch.code, slots * dispatch.waves_per_workgroup
        lds_bytes = code.allocated_lds(dispatch.lds_bytes)
        self.scalars = self._table(waves, micro.SCALAR_WORDS)
        self.vectors = self._table(waves, (code.rows + code.index_limit) * micro.LANES).reshape(
            waves, -1, micro.LANES
        )
        self.scratch = self._table(waves, dispatch.scratch_bytes // 4 + micro.LANES)
        self.lds = self._table(slots, -(-lds_bytes // micro.ROW) * micro.LANES)
        self._temporaries = aligned_words(micro.TEMPORARY_BYTES // 4)
        self.bank_work = new_work()
        stride = code.stride if dispatch.waves_per_workgroup > 1 else ENDLESS_STRIDE
        events = _LONG_RING if stride == ENDLESS_STRIDE else _SHORT_RING
        self.rings = rings or (
            EventRings.allocate(waves, events, cleared=False)
            if recording
            else EventRings.allocate(waves, 1, 1)
        )
        self.waves = np.zeros(waves, state.WAVE)
        self.workgroups = np.zeros(slots, state.WORKGROUP)
        for records, name in (
            (self.waves, "scalars"),
            (self.waves, "vectors"),
            (self.waves, "scratch"),
            (self.workgroups, "lds"),
        ):
            table = getattr(self, name)
            records[name] = table.ctypes.data + np.arange(len(table)) * (table.nbytes // len(table))
        self.cores = aligned_words(state.CORE.itemsize // 4).view(state.CORE)
        self.cores.view(np.uint8)[state.CORE["memo_patterns"].itemsize :] = 0
        self.core = self.cores[0]
        self.core["bases"][micro.TEMPORARY] = self._temporaries.ctypes.data
        for name, value in {
            "wave_size": code.kernel.wave_size,
            "lanes": -1 if code.kernel.wave_size == 64 else 0xFFFFFFFF,
            "waves_per_workgroup": dispatch.waves_per_workgroup,
            "rows": code.rows,
            "index_limit": code.index_limit,
            "lds_bytes": lds_bytes,
            "scratch_bytes": dispatch.scratch_bytes,
            "budget": min(dispatch.budget, 1 << 62),
            "recording": recording,
            "is_dry": code.is_dry,
            "stride": stride,
            "timed": timed,
            "ordered": dispatch.ordered.ctypes.data if timed and dispatch.ordered is not None else 0,
            "order": 0 if dispatch.order is None else dispatch.order.ctypes.data,
            "provenances": dispatch.provenances.ctypes.data,
            "store_count": 0 if dispatch.store_count is None else dispatch.store_count.ctypes.data,
            "grid": dispatch.grid,
            "cluster": dispatch.cluster,
        }.items():
            self.core[name] = value
        self.load_regions()

    def load_regions(self) -> None:
        """Each machine has a copy, as the scratch region follows its running wave."""
        readable, writable = self._loaded = self.dispatch.space.regions
        self.regions = np.concatenate([readable, writable], dtype=state.REGION)
        for start, memory in self.dispatch.stand_ins.items():
            self.regions["host"][len(readable) + np.flatnonzero(writable["start"] == start)] = (
                memory.ctypes.data
            )
        self.core["readable_regions"] = len(readable)
        self.core["scratch_regions"] = np.flatnonzero(self.regions["start"] == micro.SCRATCH_ADDRESS)

    def admit(self, address: int, provenance: int) -> bool:
        """Add the device's allocation at this address to the regions. False if they stay as they are."""
        space = self.dispatch.space
        space.admit(address, provenance)
        if space.regions is self._loaded:
            return False
        running = self.regions[self.core["scratch_regions"]]
        self.load_regions()
        self.regions[self.core["scratch_regions"]] = running
        return True

    @staticmethod
    def _table(rows: int, words: int) -> np.ndarray:
        return aligned_words(rows * words).reshape(rows, words)

    def fingerprint(self) -> int:
        """Equal twice over, it means that the waves only went round in circles."""
        parts = (self.scalars, self.vectors, self.lds, self.waves[["pc", "state", "signals"]].tolist())
        return hash(
            (
                *(part.tobytes() for part in parts[:3]),
                *parts[3],
                int(self.core["stores"]),
                int(self.core["retired"]),
            )
        )
