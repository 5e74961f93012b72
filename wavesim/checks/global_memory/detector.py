"""Watches a launch's global memory. One state serves all its threads, which take turns at it."""

from __future__ import annotations

import math
import threading
import weakref
from collections.abc import Callable, Iterable

import numpy as np

from wavesim.base.errors import Finding
from wavesim.checks.authorship import Authorship
from wavesim.checks.global_memory import records as r
from wavesim.checks.global_memory.messages import findings_of
from wavesim.checks.global_memory.stages import check_stages
from wavesim.checks.global_memory.stream import check_events
from wavesim.checks.global_memory.tables import Tables, study
from wavesim.checks.tables import Knowledge
from wavesim.engine.code import Code
from wavesim.engine.dispatch import Dispatch
from wavesim.native.events import EventRings, sparse_zeros
from wavesim.native.jit import Repeated
from wavesim.native.microops import SCRATCH_ADDRESS
from wavesim.semantics.provenance import MOST_POINTERS, UNKNOWN_POINTER

_SMALLEST_POOL = 1024
_RESERVED = 1 << 22  # pages and cells of a large launch, which take no memory until they are used
_NARROWEST_NODE = 16
_studied: weakref.WeakKeyDictionary[Code, Tables] = weakref.WeakKeyDictionary()


def _enlarged(array: np.ndarray, length: int) -> np.ndarray:
    """With zeros, to at least this length. In place if it can be, as a copy doubles the memory."""
    if length > len(array):
        array = np.require(array, requirements="O")
        array.resize((max(length, len(array) * 4 // 3), *array.shape[1:]), refcheck=False)
    return array


class _Pointers:
    """The bits of a provenance through which instructions of each kind may reach memory."""

    def __init__(self, ops: np.ndarray, provenances: np.ndarray) -> None:
        chosen = np.flatnonzero(ops["flags"] & r.ACCESSES)
        self.loads = self.stores = self.atomics = self.meeting_atomics = self.acquiring = 0
        for flags, reach, pointers in set(
            zip(
                ops["flags"][chosen].tolist(),
                ops["reach"][chosen].tolist(),
                provenances[chosen].tolist(),
                strict=True,
            )
        ):
            self.loads |= pointers * bool(flags & r.LOAD)
            self.stores |= pointers * bool(flags & r.STORE)
            self.atomics |= pointers * bool(flags & r.ATOMIC)
            self.meeting_atomics |= pointers * bool(flags & (r.LOAD | r.ACQUIRES) or reach < r.DEVICE)
            self.acquiring |= pointers * bool(flags & r.ACQUIRES)

    def may_conflict(self, pointers: int) -> bool:
        return bool(pointers & self.stores or (pointers & self.atomics and pointers & self.meeting_atomics))


class Detector:
    """An observer of the engine, for a dispatch that numbers its stores."""

    def __init__(
        self,
        dispatch: Dispatch,
        knowledge: Knowledge,
        authors: Authorship,
        arguments: Iterable[np.ndarray | int],
    ) -> None:
        """`arguments` are the kernel's pointers in order, each an array or an address."""
        self._check_events, self.authors = Repeated(check_events), authors
        self._addresses = [each if isinstance(each, int) else each.ctypes.data for each in arguments]
        code, provenances, waves_per_workgroup = (
            dispatch.code,
            dispatch.provenances,
            dispatch.waves_per_workgroup,
        )
        if code not in _studied:
            _studied[code] = study(code, knowledge.operands, authors)
        self._tables = tables = _studied[code]
        self._space, self._lock = dispatch.space, threading.Lock()
        self._provenances = provenances  # kept alive, as the context has only its address
        self._is_lock_free = dispatch.is_lock_free or (lambda start: False)
        self._pointers, self._known_regions = _Pointers(tables.ops, provenances), np.zeros(0)
        contexts, flags = np.zeros(1, r.CONTEXT), tables.ops["flags"]
        self._context = context = contexts[0]
        workgroups, cluster_size = math.prod(dispatch.grid), math.prod(dispatch.cluster)
        synchronises = bool(self._pointers.acquiring) or cluster_size > 1
        level_bits = (max(waves_per_workgroup * r.CLOCK_FIELDS, _NARROWEST_NODE) - 1).bit_length()
        for name, value in {
            **tables.model._asdict(),
            "has_spare_waves": tables.has_spare_waves,
            "has_protocol": synchronises
            and (flags & (r.ACQUIRES | r.STEERS | r.FEEDS_SWAP) == r.ACQUIRES | r.STEERS).any(),
            "synchronises": synchronises,
            "waves_per_workgroup": waves_per_workgroup,
            "wave_bits": (waves_per_workgroup - 1).bit_length(),
            "cluster_size": cluster_size,
            "provenances": provenances.ctypes.data,
            "levels": -(-(workgroups - 1).bit_length() // level_bits) * synchronises,
            "level_bits": level_bits,
        }.items():
            context[name] = value
        context["pools"]["used"] = 1
        self._waves, self._meetings = 0, workgroups // cluster_size * (cluster_size > 1)
        reserved = min(_RESERVED, _SMALLEST_POOL << workgroups.bit_length())
        self._state = r.State(
            contexts=contexts,
            ops=tables.ops,
            sites=sparse_zeros((len(flags), r.PROBLEMS), r.SITE),
            regions=np.zeros(0, r.REGION),
            pages=sparse_zeros((reserved,), np.int64),
            cells=sparse_zeros((reserved,), np.int32),
            entries=np.zeros(_SMALLEST_POOL, r.ENTRY),
            quiet=sparse_zeros((min(1 << r.QUIET_BITS, 256 << workgroups.bit_length()), 3), np.int32),
            clocks=np.zeros((_SMALLEST_POOL // 4, 1 << level_bits), np.int32),
            clock_marks=np.zeros(_SMALLEST_POOL // 4, np.uint8),
            waves=np.zeros(0, r.WAVE),
            meetings=np.zeros(self._meetings, r.MEETING),
        )

    def attach(self, rings: EventRings, slots: int) -> Callable[[np.ndarray], None]:
        with self._lock:
            first_wave, first_meeting = self._waves, self._meetings
            self._waves += len(rings.cursors)
            self._meetings += slots * r.MEETINGS_PER_SLOT
            self._enlarge(waves=self._waves, meetings=self._meetings)
            self._state.waves["workgroup"][first_wave:] = -1
        turns = np.zeros(len(rings.cursors), np.int64)

        def listen(_first: np.ndarray) -> None:
            with self._lock:
                if self._space.regions[1] is not self._known_regions:
                    self._add_regions()
                while not self._check_events(self._state, rings, turns, first_wave, first_meeting):
                    self._enlarge_pools()

        return listen

    def _enlarge(self, **lengths: int) -> None:
        arrays = {name: _enlarged(getattr(self._state, name), length) for name, length in lengths.items()}
        self._state = self._state._replace(**arrays)

    def _enlarge_pools(self) -> None:
        pools = self._context["pools"]
        for pool, name in ((r.ENTRIES, "entries"), (r.CLOCKS, "clocks"), (r.CELLS, "cells")):
            if pools["is_short"][pool]:
                self._enlarge(**{name: len(getattr(self._state, name)) + _SMALLEST_POOL})
        self._enlarge(clock_marks=len(self._state.clocks))
        pools["is_short"] = 0

    def _add_regions(self) -> None:
        """A launch gains regions as its pointers lead to other allocations."""
        context, pointers, old = self._context, self._pointers, self._state.regions
        self._known_regions = writable = self._space.regions[1]
        if len(old):
            places = old["start"].searchsorted(writable["canonical"], "right") - 1
            writable = writable[(places < 0) | (old["end"][places] <= writable["canonical"])]
        pages, rows = int(context["pages"]), []
        for start, end, host, canonical, *_ in writable.tolist():
            if start != SCRATCH_ADDRESS and start < end and not self._is_lock_free(start):
                own = UNKNOWN_POINTER
                for place, address in enumerate(self._addresses):
                    own |= (start <= address <= end) << min(place, MOST_POINTERS)
                flags = pointers.may_conflict(own), bool(own & pointers.acquiring), bool(own & pointers.loads)
                rows.append((canonical, canonical + end - start, host, pages, own, *flags))
                pages += (end - start) // r.PAGE_BYTES + 2
        regions = np.concatenate([old, np.array(rows, r.REGION)], dtype=r.REGION)
        self._state = self._state._replace(regions=regions[regions["start"].argsort(kind="stable")])
        context["regions"], context["pages"] = len(regions), pages
        self._enlarge(pages=pages)

    def findings(self, dispatch: Dispatch) -> list[Finding]:
        if self._context["has_protocol"] and (self._tables.ops["flags"] & r.SPINS).any():
            check_stages(self._state, np.zeros((math.prod(dispatch.grid), r.STAGES_PER_WORKGROUP), r.STAGE))
        if not self._context["found"]:
            return []
        return findings_of(dispatch, self._tables, self._state.sites, self.authors)
