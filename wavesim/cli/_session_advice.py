"""The advice in the report of `wavesim exec`: all of it with --advise, and else the first that is cheap."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from contextlib import nullcontext
from typing import TYPE_CHECKING

from wavesim.advice.advice import AdviceList
from wavesim.advice.adviser import first_advice, suspicion
from wavesim.base.errors import KernelFault
from wavesim.cli._progress import progress_display
from wavesim.report.launch_tables import identity

if TYPE_CHECKING:
    from wavesim.api.session_result import SessionResult
    from wavesim.report.session import SessionReport
    from wavesim.runtime.kept_inputs import Kept
    from wavesim.runtime.launch import Launch
    from wavesim.runtime.session_log import Entry, Role

_CHEAP_BYTES, _MOST_SHAPES = 1 << 28, 256  # of the inputs that are copied unasked
_LEAST_SHARE, _MOST_KERNELS = 0.05, 8  # of the program's time


class SessionAdviser:
    """Keeps the inputs of each kernel's longest launch, among the first of each shape."""

    def __init__(self, only: str | None, is_asked: bool, seconds: float | None) -> None:
        self._only, self._is_asked, self._seconds = only, is_asked, seconds
        self._shapes: set[Hashable] = set()
        self._copied = 0
        self._longest: dict[Hashable, tuple[str, SessionResult]] = {}

    def wants(self, launch: Launch, label: str, role: Role) -> bool:
        shape, size = (
            (launch.kernel, launch.grid, launch.block),
            sum(each.nbytes for _, each in launch.arrays),
        )
        if not (label == self._only if self._only else role.is_programs_own and shape not in self._shapes):
            return False
        if not self._is_asked and (self._copied + size > _CHEAP_BYTES or len(self._shapes) >= _MOST_SHAPES):
            return False
        self._shapes.add(shape)
        self._copied += size
        return bool(launch.options.timing)

    def inspect(self, label: str, kept: Kept, result: SessionResult | None) -> None:
        if result:
            known = self._longest.get(key := identity(result.kernel))
            if not known or (result.cycles or 0) > (known[1].cycles or 0):
                self._longest[key] = label, result

    def advice(self, session: SessionReport) -> dict[str, AdviceList]:
        """By launch, for the kernels that take the most time."""
        if self._only:
            return {label: self._of(result) for label, result in self._longest.values()}
        times, longest = Counter[Hashable](), dict[Hashable, "Entry"]()
        for group in session.groups:
            key = identity(group.first.kernel)
            times[key] += round(1000 * sum(each.result.microseconds or 0 for each in group.entries))
            if key not in longest or (group.first.cycles or 0) > (longest[key].result.cycles or 0):
                longest[key] = group.entries[0]
        found: dict[str, AdviceList] = {}
        for key, time in times.most_common(_MOST_KERNELS if self._is_asked else 1):
            if time < _LEAST_SHARE * times.total() and found:
                break
            if key in self._longest:
                found[self._longest[key][0]] = self._of(self._longest[key][1])
            else:
                missed = "Not simulated again: it ran in a child process." * self._is_asked
                found[longest[key].label] = AdviceList(suspicion(longest[key].result), missed)
        return found

    def _of(self, result: SessionResult) -> AdviceList:
        try:
            return self._simulated(result)
        except KernelFault:  # such as a kernel that waits for the host's store
            missed = "Not simulated again: it does not run to its end on a copy of its inputs."
            return AdviceList(suspicion(result), missed * self._is_asked)

    def _simulated(self, result: SessionResult) -> AdviceList:
        if self._is_asked:
            with progress_display(f"{result.kernel.name}, compiled again", "sets of options") as progress:
                return result.advise(seconds=self._seconds, progress=progress)
        first = first_advice(
            result, lambda: nullcontext(result.kept.restored(result.kernel.name).launch), is_alone=False
        )
        return first.beside(result.microseconds)
