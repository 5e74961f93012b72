"""Finds work in two streams that touches the same bytes with nothing to order it."""

from __future__ import annotations

import collections
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from wavesim.frontends.hip_program.heap import Block, Heap
from wavesim.frontends.hip_program.queues import Queues, Work
from wavesim.native.events import ATOMIC, READ, WRITE

_REMEMBERED = 64  # accesses to one block, in one lane and of one kind, since the host last waited for it
VERBS = {READ: "reads", WRITE: "writes", ATOMIC: "updates"}


class Access(NamedTuple):
    work: Work
    kind: int
    spans: np.ndarray  # [span, (start, end)], in order and apart


class Race(NamedTuple):
    block: Block
    address: int
    earlier: Access
    later: Access


class StreamRaces:
    def __init__(self, heap: Heap, queues: Queues) -> None:
        self._heap, self._queues = heap, queues
        self._history: dict[Block, dict[tuple[int, int], collections.deque[Access]]] = {}

    def note(self, work: Work, kind: int, spans: np.ndarray, within: Block | None) -> Iterator[Race]:
        """Gives the races with what has run before."""
        if not len(spans):
            return
        for block in [within] if within else self._heap.overlapping(int(spans[0, 0]), int(spans[-1, 1])):
            own = spans[spans[:, 1].searchsorted(block.start, "right") : spans[:, 0].searchsorted(block.end)]
            if not len(own):
                continue
            access, lanes = Access(work, kind, own), self._history.setdefault(block, {})
            for (_, other_kind), accesses in lanes.items():
                if (kind == WRITE or kind != other_kind) and (
                    race := self._last_race(block, accesses, access)
                ):
                    yield race
            accesses = lanes.setdefault((work.lane, kind), collections.deque(maxlen=_REMEMBERED))
            if accesses and np.array_equal(accesses[-1].spans, own):
                accesses.pop()
            accesses.append(access)

    def _last_race(self, block: Block, accesses: collections.deque[Access], later: Access) -> Race | None:
        for earlier in reversed(accesses):
            if self._queues.is_ordered(earlier.work, later.work):
                break
            if (address := _first_common(earlier.spans, later.spans)) is not None:
                return Race(block, address, earlier, later)
        return None

    def forget_all(self) -> None:
        self._history.clear()

    def forget_synchronized(self) -> None:
        for block, lanes in list(self._history.items()):
            for key in [key for key, each in lanes.items() if self._queues.is_synchronized(each[-1].work)]:
                del lanes[key]
            if not lanes:
                del self._history[block]


def _first_common(first: np.ndarray, second: np.ndarray) -> int | None:
    following = first[np.minimum(first[:, 1].searchsorted(second[:, 0], "right"), len(first) - 1)]
    starts = np.maximum(following[:, 0], second[:, 0])
    common = starts[starts < np.minimum(following[:, 1], second[:, 1])]
    return int(common[0]) if len(common) else None
