"""The HIP runtime's state for one process, and for each of its threads."""

from __future__ import annotations

import collections
import itertools
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from wavesim.frontends.hip_program.code import Code, Symbol
from wavesim.frontends.hip_program.graphs import Capture, CaptureMode
from wavesim.frontends.hip_program.heap import Block, Kind
from wavesim.frontends.hip_program.host import HostMemory
from wavesim.frontends.hip_program.queues import Action, Queue, Queues, Work, last_end
from wavesim.frontends.hip_program.schedule import Schedule
from wavesim.frontends.hip_program.sites import Site, Sites
from wavesim.frontends.hip_program.status import Error, Refused, require
from wavesim.frontends.hip_program.stream_races import VERBS, StreamRaces
from wavesim.frontends.hip_program.system import Stopped, System

T = TypeVar("T")
LEGACY_STREAM, PER_THREAD_STREAM = 1, 2
POLL_SECONDS = 0.01  # for what no call announces: a store of the host's that a stream waits for
_MOST_PENDING = 256
_ADDRESSES = 1 << 47  # of a process
# Handles are no addresses, so that a program which follows one crashes there and then.
_new_handle = itertools.count(0x5157_0000_0000_0000, 64).__next__


class Runtime:
    def __init__(self, system: System, host: HostMemory, sites: Sites, process: int, major: int) -> None:
        self.system, self.host, self.sites, self.process = system, host, sites, process
        self.major = major  # of the ROCm that the program was built for
        self.queues, self.schedules = Queues(system.devices), [Schedule() for _ in system.devices]
        self.peers: set[tuple[int, int]] = set()  # each GPU that may access another, and that other
        self.races = StreamRaces(system.heap, self.queues)
        self.objects: dict[int, Any] = {}  # by handle
        self.symbols: dict[int, Symbol] = {}  # by the address of the host's stand-in
        self.registered: list[Block] = []
        self.is_started = False
        self.pageable: Block | None = None  # with XNACK, it stands for all memory that HIP does not know
        self.borrowed: list[int] = []  # pointers that it has imported
        self.captures: dict[Queue, Capture] = {}
        self.callbacks: collections.deque[tuple[Work, bytes]] = collections.deque()
        self.has_callbacks = self.has_callback_thread = False
        self.printed: list[tuple[bool, bytes]] = []  # for the program to write; True for standard error
        self.fault = Error.Success  # once a kernel has failed, all work ends with it
        self.last_call = time.monotonic()
        self.after_waiting: dict[object, Callable[[], None]] = {}
        self._time_in_work = 0.0
        self._states: dict[tuple[object, int], Any] = {}

    def start(self) -> None:
        """ROCm reads its settings at the program's first call."""
        self.is_started, arch = True, self.system.arch
        if self.host.getenv("HSA_XNACK") == "1" and arch.has("xnack"):
            self.pageable = Block(Kind.PAGEABLE, 0, _ADDRESSES, self, Site())

    @property
    def has_xnack(self) -> bool:
        return self.pageable is not None

    def state(self, kind: Callable[[int], T], device: int) -> T:
        """A GPU's one object of this type, in which a group of calls keeps what only it needs."""
        if (kind, device) not in self._states:
            self._states[kind, device] = kind(device)
        found: T = self._states[kind, device]
        return found

    def may_access(self, device: int, block: Block) -> bool:
        """With a kernel. Copies reach every GPU."""
        if block.kind is Kind.MAPPED:
            return device in block.access
        is_near = block.is_on_host or block.device == device
        return is_near or (device, block.device) in self.peers or device in block.access

    def handle_for(self, thing: Any) -> int:
        if not (handle := getattr(thing, "handle", 0)):
            handle = thing.handle = _new_handle()
        self.objects[handle] = thing
        return handle

    def lookup(self, handle: int, kind: type[T], error: Error = Error.InvalidValue) -> T:
        if not isinstance(found := self.objects.get(handle), kind):
            raise Refused(error)
        return found

    def drop(self, thing: Any) -> None:
        self.objects.pop(getattr(thing, "handle", 0), None)

    def write(self, is_error: bool, text: bytes) -> None:
        self.printed.append((is_error, text))

    def inherit(self, parent: Runtime) -> None:
        """A forked process has the kernels and variables that were registered before `main`."""
        copies: dict[Code, Code] = {}
        for address, symbol in parent.symbols.items():
            if (code := symbol.code) not in copies:
                copies[code] = Code(self.system, self, code.name, code.read)
                copies[code].managed = code.managed
            self.symbols[address] = Symbol(copies[code], symbol.name, symbol.stand_in)

    def end_capture(self, capture: Capture) -> None:
        for queue in capture.tails:
            self.captures.pop(queue, None)

    def run_pending(self, at_once: bool = False) -> None:
        """All work that waits for nothing else. `at_once` does not let long work take its time."""
        pending, has_run = self.queues.pending, True
        while pending and has_run:
            has_run = False
            for work in pending:
                if (
                    all(each.is_done for each in work.waits_for)
                    and (work.ends_at is not None or self._start(work))
                    and (at_once or self._programs_time >= work.lasts_until)
                ):
                    work.waits_for, work.is_done, has_run = [], True, True
            pending[:] = (each for each in pending if not each.is_done)
            if has_run:
                self.system.lock.notify_all()

    @property
    def _programs_time(self) -> float:
        """The host's clock, which here stands still while work is simulated."""
        return time.monotonic() - self._time_in_work

    def _start(self, work: Work) -> bool:
        work.not_before = last_end(work.waits_for, work.not_before)
        started = time.monotonic()
        if self._run(work) is False:
            return False
        self._time_in_work += time.monotonic() - started
        work.ends_at, work.copies_before = work.not_before, self.system.copies
        if work.demand:
            work.ends_at = self.schedules[work.runs_on].book(work.not_before, work.demand)
            # Programs keep a stream busy with a kernel that waits, and count on seeing it so.
            if (seconds := work.demand.microseconds / 1e6) > POLL_SECONDS:
                work.lasts_until = self._programs_time + seconds
        return True

    def _run(self, work: Work) -> bool | None:
        try:
            if not (self.fault or self.system.is_stopped):
                return work.action.run(work)
        except Refused as refusal:
            self.fault = refusal.error
        except Stopped:
            pass
        except Exception as error:
            self.system.failures.append(error)
            self.fault = Error.LaunchFailure
        return None

    def wait_for(self, works: Iterable[Work]) -> None:
        self.queues.awaited = works = list(works)
        self.run_pending()
        self.queues.awaited = []
        while not all(each.is_done for each in works):
            self.system.lock.wait(POLL_SECONDS)
            if self.host.is_gone() or self.system.is_stopped:
                raise Refused(Error.Unknown)
            self.run_pending()
        self.queues.note_synchronized(works)
        self.races.forget_synchronized()
        for tidy in self.after_waiting.values():
            tidy()
        require(not self.fault, self.fault)

    def poll(self, works: list[Work]) -> None:
        """Work that was pending is not ready, but will be when the program asks again."""
        if not all(each.is_done for each in works):
            self.run_pending()
            raise Refused(Error.NotReady)
        self.wait_for(works)

    def synchronize(self, device: int | None = None) -> None:
        self.wait_for(self.queues.everything(device))

    def note_access(self, work: Work, kind: int, spans: np.ndarray, block: Block | None = None) -> None:
        """Without `block`, of those in the heap."""
        for where, address, earlier, later in self.races.note(work, kind, spans, block):
            other = earlier.work.action
            self.system.report(
                "stream-race",
                work.action.site,
                f"{work.action.name} {VERBS[later.kind]} {where.described_byte(address)}, which "
                f"{other.name} at {other.site} {VERBS[earlier.kind]} in another stream or branch of a graph, "
                "and nothing orders the two; make one wait for an event that is recorded after the other",
            )

    def give_back(self, address: int) -> bool:
        """Whether it was imported. Such memory stays its owner's."""
        if is_borrowed := address in self.borrowed:
            self.borrowed.remove(address)
        return is_borrowed

    def release_memory(self, site: Site, device: int | None = None) -> None:
        for block in list(self.system.heap.live()):
            if block.owner is self and block.kind is not Kind.VARIABLE and device in (None, block.device):
                self.system.heap.free(block, site)


@dataclass(eq=False)
class Thread:
    """One of the program's, during a call."""

    runtime: Runtime
    call: str = ""
    return_address: int = 0
    has_own_default_stream: bool = False  # as the calls whose names end in _spt ask
    last_error: Error = Error.Success
    capture_mode: int = CaptureMode.GLOBAL
    device: int = 0  # its current one
    own_streams: dict[int, Queue] = field(default_factory=dict)  # by device
    contexts: list[int] = field(default_factory=list)
    callback: Work | None = None  # that it is running
    configured: list[Any] = field(default_factory=list)  # by hipConfigureCall

    def __post_init__(self) -> None:
        self.system, self.host = self.runtime.system, self.runtime.host
        self.heap, self.arch = self.system.heap, self.system.arch

    @property
    def site(self) -> Site:
        return self.runtime.sites.at(self.return_address)

    @property
    def is_building_graph(self) -> bool:
        """A graph may name memory that is not allocated yet."""
        return self.call.startswith(("hipGraph", "hipDrvGraph")) or bool(self.runtime.captures)

    def queue(self, handle: int = 0, error: Error = Error.ContextIsDestroyed) -> Queue:
        queues = self.runtime.queues
        if handle == PER_THREAD_STREAM or (not handle and self.has_own_default_stream):
            if self.own_streams.get(self.device) not in queues.created:
                self.own_streams[self.device] = Queue(self.device)
                queues.created.append(self.own_streams[self.device])
            return self.own_streams[self.device]
        return (
            self.runtime.lookup(handle, Queue, error) if handle > LEGACY_STREAM else queues.nulls[self.device]
        )

    def checked_device(self, device: int, error: Error = Error.InvalidDevice) -> int:
        if device >= len(self.system.devices):
            self.system.note(f"the program asked for GPU {device}, and there is none; --gpus gives it more")
        require(device in self.system.devices, error)
        return device

    def submit(self, queue: Queue, action: Action, after: Iterable[Work] = ()) -> Work | None:
        """None if the stream is being captured."""
        runtime = self.runtime
        if capture := runtime.captures.get(queue):
            capture.add(queue, action)
            return None
        require(not runtime.fault, runtime.fault)
        if len(runtime.queues.pending) % _MOST_PENDING == _MOST_PENDING - 1:
            runtime.run_pending()
        return runtime.queues.submit(queue, action, after)

    def refuse_during_any_capture(self, error: Error) -> None:
        _invalidate(list(self.runtime.captures.values()), error)

    def refuse_during_capture(self) -> None:
        """For a call that the modes of the capture and of this thread may allow."""
        if self.capture_mode != CaptureMode.RELAXED:
            disturbed = [
                each
                for each in self.runtime.captures.values()
                if each.mode == self.capture_mode == CaptureMode.GLOBAL
                or (each.thread is self and each.mode != CaptureMode.RELAXED)
            ]
            _invalidate(disturbed, Error.StreamCaptureUnsupported)


def _invalidate(captures: list[Capture], error: Error) -> None:
    for capture in captures:
        capture.is_invalidated = True
    require(not captures, error)
