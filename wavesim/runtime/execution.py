"""A launch from its start to its outcome."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from wavesim.base.cores import usable_cores
from wavesim.base.errors import FailedAssertion, Finding, KernelFault
from wavesim.checks.authorship import Authorship
from wavesim.checks.findings import checker_for, gather_findings, knowledge_of
from wavesim.checks.global_memory.detector import Detector
from wavesim.checks.silencing import Silence
from wavesim.checks.wait_causes import looser_waits
from wavesim.engine import abi
from wavesim.engine.dispatch import Dispatch
from wavesim.engine.interpreter import run_waves
from wavesim.engine.machine import Machine
from wavesim.engine.observers import Observer
from wavesim.native.jit import while_compiling
from wavesim.runtime.address_map import AddressMap, OnReach, module_buffers
from wavesim.runtime.host_services import HostServices, text_of, write_to_standard_streams
from wavesim.runtime.launch import Launch
from wavesim.runtime.outcome import Array, Outcome
from wavesim.runtime.scheduling import Scheduler
from wavesim.runtime.timed_launch import TimedLaunch
from wavesim.runtime.worst_accesses import WorstAccesses
from wavesim.timing.profile import Profile
from wavesim.timing.residency import Residency
from wavesim.timing.rewriting import Rewriter
from wavesim.timing.suppositions import Supposition

DEFAULT_BUDGET = 50_000_000
WARMED_PARTS = ("checks", "global-checks", "timing")


if usable_cores() > 1:
    while_compiling(run_waves, "wavesim.runtime.warming", WARMED_PARTS)


def _arrays_of(addresses: AddressMap) -> tuple[Array, ...]:
    """Tensors that share their storage are one array."""
    names: dict[tuple[int, int], dict[str, None]] = {}
    for each in addresses.arrays:
        names.setdefault((each.canonical, each.end - each.start), {})[each.name] = None
    return tuple(Array(" or ".join(own), *place) for place, own in names.items())


class Execution:
    """A launch that is ready to run."""

    def __init__(
        self,
        launch: Launch,
        observers: Sequence[Observer] = (),
        new_machine: Callable[..., Machine] = Machine,
        on_reach: OnReach | None = None,
        history: Residency | None = None,
    ) -> None:
        """`history` is that of the device's caches, for a launch that follows others."""
        self.launch, options, kernel = launch, launch.options, launch.kernel
        code, info = kernel.code(options.exact), kernel.info
        pointers = abi.pointer_arguments(info, launch.values)
        addresses = AddressMap([*pointers.values()], [*options.reachable.items()], launch.may_reach)
        supposed = launch.supposition or Supposition()
        self._arrays = _arrays_of(addresses)
        line_bytes = kernel.arch.timing.memory.line_bytes
        self._unset = kernel.module.variables.unset()
        self._host = HostServices(launch)
        kernarg = abi.kernarg_segment(
            info, launch.values, launch.grid, launch.block, launch.dynamic_lds, self._host.hidden_values
        )
        provided = abi.runtime_memory(info, kernarg, launch.grid, launch.block, launch.lds_bytes)
        scratch_bytes = abi.scratch_bytes_per_lane(info) * info.wave_size
        space = addresses.space(
            [*provided, *self._host.buffers, *module_buffers(kernel.module, self._unset)],
            scratch_bytes,
            on_reach,
        )
        initial = abi.initial_state(code, launch.block, kernarg)
        self._checker = (
            checker_for(code, initial, launch.lds_bytes, options.checks == "all", math.prod(launch.grid))
            if options.checks
            else None
        )
        self._worst = WorstAccesses(code.program) if options.timing and launch.lds_bytes else None
        self.dispatch = Dispatch(
            code,
            space,
            addresses.widened(code.provenances(tuple(pointers))),
            initial,
            launch.grid,
            launch.lds_bytes,
            scratch_bytes,
            options.max_instructions or DEFAULT_BUDGET,
            [*observers, *filter(None, [self._checker, launch.footprint])],
            [*filter(None, [self._worst])],
            rewriter=Rewriter(supposed.rewrites, len(code.program.instructions), line_bytes)
            if supposed.rewrites
            else None,
            order=supposed.order,
            host_calls=self._host.calls,
            is_lock_free=self._host.is_lock_free,
            ordered=code.ordered_accesses(tuple(pointers)) if options.timing else None,
            store_count=np.zeros(1, np.int64) if options.checks else None,
        )
        authors = Authorship(code.program, launch.kernel.origin)
        self._detector = (
            Detector(self.dispatch, knowledge_of(code), authors, [each for _, each in pointers.values()])
            if options.checks
            else None
        )
        self.dispatch.observers.extend(filter(None, [self._detector]))
        self.timer = (
            TimedLaunch(launch, self.dispatch, tuple(pointers), addresses.placed, history)
            if options.timing
            else None
        )
        units, threads = self.timer.parts if self.timer else (), options.threads or usable_cores()
        self.scheduler = Scheduler(
            self.dispatch,
            units,
            launch.capacity,
            threads,
            options.sample_only,
            new_machine,
            launch.await_store,
        )

    def run(self, on_work: Callable[[int, float], None] | None = None, prints: bool = False) -> Outcome:
        """`on_work` is told now and then of the instructions so far, and the share of the workgroups done.

        `prints` writes out what the kernel printed, which a launch that is only repeated should not.
        """

        def report(done: float, total: int) -> None:
            if self.launch.options.progress:
                self.launch.options.progress(done, total)
            if on_work:
                on_work(int(self.scheduler.counts()["executions"].sum()), done / total)

        try:
            with self.explaining_faults():
                self.scheduler.run(report)
        finally:
            for is_error, text in self._host.printed() if prints else ():
                (self.launch.write or write_to_standard_streams)(is_error, text)
        if self.launch.footprint:
            self.launch.footprint.finish(self.dispatch.space.buffers)
        return self.outcome()

    @contextlib.contextmanager
    def explaining_faults(self) -> Iterator[None]:
        try:
            yield
        except KernelFault as fault:
            fault.findings += self._findings(None, finished=False)
            if "raised trap" in str(fault) and (said := self._host.failed_assertion()):
                raise FailedAssertion(f"{fault}\n  {said}", fault.findings) from None
            raise

    def _findings(self, profile: Profile | None, finished: bool) -> list[Finding]:
        if not (self._checker and self._detector):
            return []
        counts = self.scheduler.counts()
        findings = gather_findings(
            self.dispatch, self._checker, self._detector, counts, self._unset, profile, finished
        )
        return Silence(self.launch.options.silence).apply(findings)

    def looser_waits(self) -> dict[int, dict[str, int | None]]:
        """After a run with all checks: the counts that would have done, at each wait that was stricter."""
        assert self._checker
        code, executions = self.dispatch.code, self.scheduler.counts()["executions"]
        return looser_waits(code.program, knowledge_of(code), self._checker.report().loosest, executions)

    def outcome(self) -> Outcome:
        launch, profile = self.launch, self.timer.profile() if self.timer else None
        return Outcome(
            launch.kernel,
            launch.grid,
            launch.block,
            launch.lds_bytes,
            launch.occupancy,
            launch.options.of_result(),
            self.scheduler.total,
            self._findings(profile, finished=True),
            self.scheduler.counts(),
            profile,
            self._worst.kept if self._worst else None,
            printed=text_of(self._host.printed()),
            arrays=self._arrays,
        )
