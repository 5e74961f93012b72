"""What happened in a session, in order, for its reports to read."""

from __future__ import annotations

import array
import dataclasses
import enum
import sys
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from wavesim.runtime.outcome import Outcome

DEFAULT_QUEUE = "default stream"
AnOutcome = TypeVar("AnOutcome", bound=Outcome)


class Role(enum.IntEnum):
    LAUNCH = 0
    BENCHMARK = 1  # of the call that do_bench times
    WARM_UP = 2  # of a call before that
    TRIAL = 3  # of a tuning

    @property
    def is_programs_own(self) -> bool:
        return self in (Role.LAUNCH, Role.BENCHMARK)

    @property
    def text(self) -> str:
        return self.name.lower().replace("_", "-")


@dataclass(frozen=True)
class Ran:
    result: Outcome
    role: Role
    queue: str


@dataclass(frozen=True)
class Trial:
    """One config of a tuning."""

    settings: Mapping[str, str]
    microseconds: float | None  # as the tuner saw them; None if the config could not run
    launch: Outcome | None  # the last that it made
    refusal: str = ""  # why it could not run


@dataclass(frozen=True)
class Tuning:
    kernel: str
    key: Mapping[str, str]  # the arguments that it was tuned for
    trials: Sequence[Trial]
    winner: int


@dataclass(frozen=True)
class HostOperation:
    """One of torch's own kernels was called: by torch.compile's code, or else in what do_bench timed."""

    is_benchmarked: bool = False


Event = Ran | Tuning | HostOperation


class Entry(NamedTuple):
    label: str  # "3" for the third launch, "t3" for the third of those that only measured time
    result: Outcome
    role: Role
    queue: str
    start: float  # in microseconds


class SessionLog(Generic[AnOutcome]):
    """A program may launch a million times, so a launch takes only a few bytes beside its result."""

    def __init__(self) -> None:
        self.results: list[AnOutcome] = []
        self.trials: list[AnOutcome] = []  # the launches of do_bench and of tunings
        self.tunings: list[Tuning] = []
        self.host_operations = self.benchmarked_host_operations = 0
        self._roles, self._starts = bytearray(), array.array("d")
        self._queues: list[str] = []
        self._end = 0.0

    def next_label(self, role: Role) -> str:
        return str(len(self.results) + 1) if role is Role.LAUNCH else f"t{len(self.trials) + 1}"

    def add(self, event: Event, microseconds: float = 0.0) -> None:
        """A launch starts at `microseconds`, or else when the last has ended."""
        if isinstance(event, Tuning):
            self.tunings.append(event)
        elif isinstance(event, HostOperation):
            self.host_operations += not event.is_benchmarked
            self.benchmarked_host_operations += event.is_benchmarked
        else:
            results: list[Any] = self.results if event.role is Role.LAUNCH else self.trials
            results.append(event.result)
            self._roles.append(event.role)
            self._queues.append(sys.intern(event.queue))
            self._starts.append(max(microseconds, self._end))
            self._end = self._starts[-1] + (event.result.microseconds or 0.0)

    def entries(self) -> Iterator[Entry]:
        """A benchmark that left its checks to its warm-up has the findings of that."""
        results, trials = enumerate(self.results, 1), enumerate(self.trials, 1)
        warm_ups: dict[Hashable, Outcome] = {}
        for role, queue, start in zip(map(Role, self._roles), self._queues, self._starts, strict=True):
            number, result = next(results if role is Role.LAUNCH else trials)
            key = result.kernel, result.grid, result.block
            if role is Role.WARM_UP and result.options["checks"]:
                warm_ups[key] = result
            elif role is Role.BENCHMARK and not result.options["checks"] and (checked := warm_ups.get(key)):
                options = {**result.options, "checks": checked.options["checks"]}
                result = dataclasses.replace(result, options=options, findings=checked.findings)
            yield Entry(str(number) if role is Role.LAUNCH else f"t{number}", result, role, queue, start)
