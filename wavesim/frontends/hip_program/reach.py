"""The memory that one launch can reach."""

from __future__ import annotations

import struct
import time
from collections.abc import Sequence

import numpy as np

from wavesim.frontends.hip_program.heap import FINE_GRAINED, UNCACHED, Kind
from wavesim.frontends.hip_program.mirrors import Mirrors
from wavesim.frontends.hip_program.runtime import POLL_SECONDS, Runtime

_MOST_WAITS = 500  # of POLL_SECONDS each


class Reach:
    def __init__(self, runtime: Runtime, device: int, mirrors: Mirrors) -> None:
        self._runtime, self._device, self._mirrors = runtime, device, mirrors
        self._shares_with_host = False

    def named_by(self, values: Sequence[bytes]) -> dict[str, np.ndarray]:
        """Also by the words of a struct, and by a pointer to its end."""
        found: dict[int, tuple[str, np.ndarray]] = {}
        for place, value in enumerate(values):
            for number, (word,) in enumerate(struct.iter_unpack("Q", value[: len(value) // 8 * 8])):
                name = f"args[{place}]" + (f" at byte {8 * number}" if len(value) > 8 else "")
                if word and (named := self._memory_at(word, name) or self._memory_at(word - 1, name)):
                    found.setdefault(id(named[1]), named)
        return dict(found.values())

    def _memory_at(self, address: int, name: str) -> tuple[str, np.ndarray] | None:
        block = self._runtime.system.heap.find_live(address)
        if block and block.memory is not None:
            is_named = block.kind not in (Kind.VARIABLE, Kind.MAPPED) and self.admits(address)
            return (name, block.memory) if is_named else None
        if (memory := self._mirrors.at(address)) is None:
            return None
        return f"the pageable memory around {name}" if self._runtime.has_xnack else name, memory

    def admits(self, address: int) -> bool:
        """False if memory is there that the GPU has no access to. The program's own is copied in."""
        runtime = self._runtime
        if not (block := runtime.system.heap.find_live(address)) or block.memory is None:
            self._mirrors.at(address)
            return True
        is_allowed = runtime.may_access(self._device, block)
        if is_allowed and block.device != self._device and not block.is_on_host:
            runtime.system.note("a kernel that uses another GPU's memory is timed as if that were its own")
        self._shares_with_host |= block.is_on_host or block.flags in (FINE_GRAINED, UNCACHED)
        return is_allowed

    def await_store(self, waits: int) -> bool:
        """The program runs on, and may yet write the coherent memory that the kernel polls."""
        if not self._shares_with_host or waits >= _MOST_WAITS or self._runtime.host.is_gone():
            return False
        time.sleep(POLL_SECONDS)
        self._runtime.system.note("the time of a kernel that waits for the host's store is no prediction")
        return True
