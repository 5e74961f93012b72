"""Streams, and the order of the work in them.

Work waits until the program asks for it or leaves the runtime alone for a moment. So a program that reads a
result without synchronising finds none, as on a GPU. Then it runs in the order in which it was submitted.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from wavesim.frontends.hip_program.schedule import Demand
from wavesim.frontends.hip_program.sites import Site

new_lane = itertools.count().__next__
"""A lane is work in which each piece follows the last: a stream, or a chain of a graph's nodes."""


@dataclass(frozen=True)
class Action:
    """What a call asks for. It goes into a stream, or into a node of a graph."""

    name: str  # for messages
    site: Site
    run: Callable[[Work], bool | None] = lambda work: None  # False if it has to be tried again
    node_type: int = 5  # its hipGraphNodeType; by default the empty node's
    parameters: Any = None  # as the program gave them, for a graph to give back
    fixed: object = None  # what an update of an instantiated graph may not change
    device: int | None = None  # the GPU that does it, whichever stream it is in


@dataclass(eq=False)
class Work:
    action: Action
    device: int  # its stream's
    lane: int
    tick: int  # rises with each submission
    follows: dict[int, int]  # a vector clock: in each lane, the last tick that is ordered before it
    waits_for: list[Work]
    not_before: float  # in microseconds of the GPU's clock, as is the next
    ends_at: float | None = None  # known once it has run
    demand: Demand | None = None  # set as it runs, if it takes time
    unit_mask: int = 0  # its stream's
    lasts_until: float = 0.0  # on the program's clock
    is_done: bool = False
    copies_before: int = 0  # how many had been run when it was done
    is_started: bool = False  # a callback, which the program runs
    has_returned: bool = False

    @property
    def runs_on(self) -> int:
        return self.device if self.action.device is None else self.action.device


def last_end(works: Iterable[Work], at_least: float) -> float:
    return max([at_least, *(each.ends_at for each in works if each.ends_at is not None)])


@dataclass(eq=False)
class Queue:
    """A hipStream_t."""

    device: int
    is_blocking: bool = True  # it waits for its GPU's null stream, and that for it
    priority: int = 0
    is_null: bool = False
    lane: int = field(default_factory=new_lane)
    last: Work | None = None
    handle: int = 0
    unit_mask: int = 0  # a bit for each compute unit that its kernels may use; 0 for all


@dataclass(eq=False)
class Event:
    flags: int
    device: int
    work: Work | None = None
    queue: Queue | None = None  # that it was last recorded in
    captured: Any = None  # the capture that it was last recorded in, and the nodes that it follows


class Queues:
    """All the work of one process."""

    def __init__(self, devices: range) -> None:
        self.nulls = [Queue(device, is_null=True) for device in devices]
        self.created: list[Queue] = []
        self.pending: list[Work] = []
        self.awaited: list[Work] = []  # while pending work runs because the host waits for these
        self.synchronized: dict[int, int] = {}  # in each lane, the last tick that the host has waited for
        self._announced: dict[int, int] = {}  # and the last that a callback may have told it of
        self._waited_until = 0.0  # on the GPU's clock
        self._last_of_lane: dict[int, Work] = {}  # unless the host has waited for it
        self._blocking_since_null: list[dict[int, Work]] = [{} for _ in devices]
        self._ticks = itertools.count(1)

    def predecessors(self, queue: Queue) -> list[Work]:
        """What new work in this stream would wait for."""
        others: list[Work | None] = []
        if queue.is_null:
            others += self._blocking_since_null[queue.device].values()
        elif queue.is_blocking:
            others.append(self.nulls[queue.device].last)
        return [each for each in (queue.last, *others) if each]

    def submit(self, queue: Queue, action: Action, after: Iterable[Work] = ()) -> Work:
        queue.last = self.add(queue.device, queue.lane, action, [*self.predecessors(queue), *after])
        queue.last.unit_mask = queue.unit_mask
        if queue.is_null:
            self._blocking_since_null[queue.device].clear()
        elif queue.is_blocking:
            self._blocking_since_null[queue.device][queue.lane] = queue.last
        return queue.last

    def add(self, device: int, lane: int, action: Action, after: list[Work]) -> Work:
        follows = {lane: next(self._ticks)}
        for clock in (self._announced, *(each.follows for each in after)):
            for other, tick in clock.items():
                if tick > follows.get(other, 0) and tick > self.synchronized.get(other, 0):
                    follows[other] = tick
        waits_for = [each for each in after if not each.is_done]
        work = Work(
            action, device, lane, follows[lane], follows, waits_for, last_end(after, self._waited_until)
        )
        self.pending.append(work)
        self._last_of_lane[lane] = work
        return work

    def everything(self, device: int | None) -> list[Work]:
        """Of one GPU, or of all."""
        return [each for each in self._last_of_lane.values() if device in (None, each.device)]

    def note_synchronized(self, works: list[Work]) -> None:
        self._waited_until = last_end(works, self._waited_until)
        for lane, tick in (each for work in works for each in work.follows.items()):
            self.synchronized[lane] = max(tick, self.synchronized.get(lane, 0))
            if lane in self._last_of_lane and self._last_of_lane[lane].tick <= tick:
                del self._last_of_lane[lane]

    def note_announced(self, callback: Work) -> None:
        """The host may submit work because this callback runs, so what it submits from now on follows it."""
        known = [*self._announced.items(), *callback.follows.items()]
        self._announced = {
            lane: tick for lane, tick in sorted(known) if tick > self.synchronized.get(lane, 0)
        }

    def is_synchronized(self, work: Work) -> bool:
        return work.tick <= self.synchronized.get(work.lane, 0)

    def is_ordered(self, earlier: Work, later: Work) -> bool:
        return earlier.tick <= later.follows.get(earlier.lane, 0) or self.is_synchronized(earlier)

    def may_overlap(self, work: Work) -> bool:
        """Whether other work, submitted or to come, may be unordered with this, which runs now."""
        if not any(self.is_ordered(work, each) for each in self.awaited):
            return True  # the program may yet create a stream
        has_free_streams = len(self.created) > 1 or any(not each.is_blocking for each in self.created)
        ordered_lanes = {self.nulls[0].lane, *(each.lane for each in self.created)}
        return len(self.nulls) > 1 or has_free_streams or not self._last_of_lane.keys() <= ordered_lanes
