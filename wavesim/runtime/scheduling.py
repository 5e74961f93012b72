"""Which workgroups are resident, and on which host thread.

A job is some timed compute units or a run of untimed workgroups. A thread works on one at a time, and takes
on more only while those it has are polling memory, up to what the GPU would hold.
"""

from __future__ import annotations

import itertools
import math
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from wavesim.engine import state
from wavesim.engine.dispatch import Dispatch
from wavesim.engine.faults import deadlock
from wavesim.engine.machine import NO_WORKGROUPS, Machine, queue_of
from wavesim.engine.state import COUNTS
from wavesim.native.background import abandon_compilations
from wavesim.runtime.reductions import Reductions
from wavesim.runtime.tasks import Task, TimedTask, UntimedTask
from wavesim.timing.launch import TimedPart

_CHUNKS_PER_THREAD = 64
_LARGEST_CHUNK = 4096
_WATCHED_ROUNDS = 16
_ROUNDS_IN_STEP = 32  # no more, as a chain of n workgroups would take n rounds
_PROGRESS_SECONDS = 0.1


def _untimed_queues(units: Sequence[TimedPart], total: int, threads: int) -> Iterator[np.ndarray]:
    if sum(len(unit.workgroups) for unit in units) == total:
        return
    timed = np.concatenate([np.zeros(0, np.int64), *(unit.workgroups for unit in units)])
    timed.sort()
    chunks = threads * _CHUNKS_PER_THREAD if threads > 1 else 1
    length = min(max(total // chunks, 1), _LARGEST_CHUNK)
    for first in range(0, total, length):
        end = min(first + length, total)
        low, high = timed.searchsorted((first, end))
        yield queue_of(np.delete(np.arange(first, end), timed[low:high] - first))


class Scheduler:
    def __init__(
        self,
        dispatch: Dispatch,
        units: Sequence[TimedPart],
        capacity: int,
        threads: int,
        only_timed: bool = False,
        new_machine: Callable[..., Machine] = Machine,
        await_store: Callable[[int], bool] | None = None,
    ) -> None:
        """`await_store` gives the host time for a store that stuck waves poll for, and is False once there is
        no hope of one. It is told how often it has been called since they last made progress.
        """
        self.await_store = await_store or (lambda waits: False)
        self.dispatch, self.capacity, self.new_machine = dispatch, capacity, new_machine
        self.total = sum(len(unit.workgroups) for unit in units) if only_timed else math.prod(dispatch.grid)
        jobs_at_most = self.total - sum(len(unit.workgroups) - 1 for unit in units)
        # Other atomics, and flags, take effect in a fixed order because one thread runs everything.
        self._reductions = Reductions(dispatch, int(min(threads, jobs_at_most)))
        self._threads = self._reductions.threads
        queues = _untimed_queues(units, self.total, self._threads)
        jobs: Iterator[TimedPart | np.ndarray] = itertools.chain(units, queues)
        self._jobs = enumerate(jobs)
        self._lock = threading.Lock()
        self._workers = [Worker(self, dispatch)]
        self._workers += [
            Worker(self, self._reductions.for_another_thread()) for _ in range(self._threads - 1)
        ]
        self._failure: tuple[float, BaseException] | None = None

    def next_job(self) -> tuple[int, TimedPart | np.ndarray] | None:
        with self._lock:
            return next(self._jobs, None)

    def is_cancelled(self, job: int) -> bool:
        """Earlier jobs outlive a failure, so that the one reported does not depend on the threads."""
        return self._failure is not None and self._failure[0] < job

    def fail(self, job: float, error: BaseException) -> None:
        with self._lock:
            if self._failure is None or job < self._failure[0]:
                self._failure = (job, error)

    def run(self, progress: Callable[[float, int], None] | None = None) -> None:
        next_report = 0.0

        def report() -> None:
            nonlocal next_report
            if progress and time.monotonic() >= next_report:
                next_report = time.monotonic() + _PROGRESS_SECONDS / 10
                progress(sum(worker.retired for worker in self._workers), self.total)

        helpers = [threading.Thread(target=worker.run, daemon=True) for worker in self._workers[1:]]
        try:
            for helper in helpers:
                helper.start()
            self._workers[0].run(report)
            for helper in helpers:
                while helper.is_alive():
                    helper.join(_PROGRESS_SECONDS)
                    report()
        except BaseException as error:
            self.fail(-1, error)
            for helper in helpers:
                while helper.is_alive():
                    if isinstance(error, KeyboardInterrupt):
                        abandon_compilations()  # which it may be waiting for
                    helper.join(_PROGRESS_SECONDS)
        self._reductions.merge()
        if self._failure:
            raise self._failure[1]
        if progress:
            progress(self.total, self.total)

    def rounds(self) -> Iterator[None]:
        """Run on the caller's thread, a moment for each item."""
        return self._workers[0].rounds()

    def counts(self) -> np.ndarray:
        total = self._workers[0].counts.copy()
        for worker in self._workers[1:]:
            for name in COUNTS.names or ():
                merge = np.maximum if name in state.MAXIMA else np.add
                total[name] = merge(total[name], worker.counts[name])
        return state.settled(total)


class _DeadlockWatch:
    """Waves are stuck if all state comes back, every one that can run having run in between."""

    def __init__(self) -> None:
        self._rounds = 0
        self._seen: dict[tuple[int, ...], np.ndarray] = {}

    def sees_a_circle(self, machines: Sequence[Machine]) -> bool:
        self._rounds += 1
        # Hashing is slow, so it is done for a few rounds after each power of two.
        if (
            self._rounds < _WATCHED_ROUNDS
            or self._rounds - (1 << self._rounds.bit_length() - 1) >= _WATCHED_ROUNDS
        ):
            self._seen.clear()
            return False
        waves = np.concatenate([machine.waves for machine in machines])
        fingerprint = tuple(machine.fingerprint() for machine in machines)
        if fingerprint not in self._seen:
            self._seen[fingerprint] = waves["instructions"]
            return False
        ran = waves["instructions"] > self._seen[fingerprint]
        return bool((ran | np.isin(waves["state"], (state.ENDED, state.AT_BARRIER))).all())


class Worker:
    def __init__(self, scheduler: Scheduler, dispatch: Dispatch) -> None:
        # A cycle would keep the launch's arrays until the collector next runs.
        self._scheduler: Scheduler = weakref.proxy(scheduler)
        self._dispatch = dispatch
        self.counts = np.zeros(len(self._dispatch.code.program.instructions) + 1, COUNTS)
        self._tasks: list[Task] = []
        self._spare: list[Machine] = []
        self._queue = NO_WORKGROUPS
        self._job = 0
        self._retired_before = 0
        self._rounds_in_step = 0

    @property
    def retired(self) -> int:
        return self._retired_before + sum(int(machine.core["retired"]) for machine in self._machines())

    def _machines(self) -> list[Machine]:
        return [machine for task in self._tasks.copy() for machine in task.machines]

    def run(self, report: Callable[[], None] = lambda: None) -> None:
        try:
            for _ in self.rounds():
                report()
        except Exception as error:
            self._scheduler.fail(self._job, error)

    def rounds(self) -> Iterator[None]:
        watch, waits = _DeadlockWatch(), 0
        while (self._tasks or self._admit()) and not self._scheduler.is_cancelled(self._job):
            activity = self._round()
            yield
            held_up = activity & state.POLLED_MEMORY or (not activity and self._dispatch.code.communicates)
            if (held_up and self._admit()) or activity & state.PROGRESSED:
                watch, waits = _DeadlockWatch(), 0
            elif watch.sees_a_circle(machines := self._machines()):
                if not self._scheduler.await_store(waits):
                    unstarted = self._scheduler.total - self._resident() - self.retired
                    raise deadlock(machines, bool(held_up) and unstarted > 0)
                watch, waits = _DeadlockWatch(), waits + 1

    def _set_giving_way(self, machine: Machine, has_company: bool) -> None:
        """A workgroup that ran on through several flags would seem to be ordered before those that wait."""
        machine.core["gives_way"] = has_company and self._rounds_in_step < _ROUNDS_IN_STEP

    def _round(self) -> int:
        activity = 0
        for task in self._tasks.copy():
            if isinstance(task, UntimedTask):
                self._set_giving_way(task.machines[0], len(self._tasks) > 1)
            outcome = task.step()
            activity |= state.PROGRESSED if outcome is None else outcome
            if outcome is None:
                self._tasks.remove(task)
                for machine in task.machines:
                    self._retired_before += int(machine.core["retired"])
                    machine.core["retired"] = 0
                if isinstance(task, UntimedTask):
                    self._spare += task.machines
        self._rounds_in_step += bool(activity & state.GAVE_WAY)
        return activity

    def _resident(self) -> int:
        return sum(len(machine.workgroups) for machine in self._machines())

    def _admit(self) -> bool:
        """Make more workgroups resident: twice as many, or a grid-wide barrier would take n squared."""
        admitted = False
        for _ in range(max(len(self._tasks), 1)):
            if self._resident() >= self._scheduler.capacity or not (task := self._next_task()):
                break
            self._tasks.append(task)
            admitted = True
        return admitted

    def _next_task(self) -> Task | None:
        while self._queue[0] >= len(self._queue):
            job = self._scheduler.next_job()
            if job is None:
                return None
            self._job, work = job
            if not isinstance(work, np.ndarray):
                return TimedTask(self._dispatch, work, self.counts)
            self._queue = work
        machine = (
            self._spare.pop() if self._spare else self._scheduler.new_machine(self._dispatch, 1, self.counts)
        )
        task = UntimedTask(machine, self._queue)
        if self._tasks:  # take a workgroup now, so that the next task finds the queue as it is
            self._set_giving_way(machine, True)
            machine.run(queue_of(self._queue[self._queue[0] :][:1]))
            self._queue[0] += 1
        return task
