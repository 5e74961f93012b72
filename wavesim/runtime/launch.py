"""One checked launch, as sessions, launch files, sweeps, the debugger and the GPU runner all hold it."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from wavesim.arch import Occupancy
from wavesim.base.errors import InputError
from wavesim.runtime import limits
from wavesim.runtime.arguments import Packed, pack_arguments
from wavesim.runtime.kernel import LoadedKernel
from wavesim.runtime.options import Options
from wavesim.runtime.untyped_arguments import check_untyped

if TYPE_CHECKING:
    from wavesim.runtime.footprint import Footprint
    from wavesim.timing.suppositions import Supposition


@dataclass(frozen=True, eq=False)
class Launch:
    kernel: LoadedKernel
    grid: limits.Shape
    block: limits.Shape
    args: tuple[Any, ...]  # as they were given
    values: tuple[Packed, ...]  # and as the kernel gets them
    lds_bytes: int  # static and dynamic
    occupancy: Occupancy
    options: Options
    cooperative: bool | None = None  # whether its grid has a barrier; None if the caller has no way to say
    write: Callable[[bool, bytes], None] | None = None  # takes what it prints, True for standard error
    footprint: Footprint | None = None  # is to learn which bytes it touches
    may_reach: Callable[[int], bool] | None = None  # for an address in none of its arrays; may allocate it
    await_store: Callable[[int], bool] | None = None  # see Scheduler
    supposition: Supposition | None = None  # under which it is timed, to try out some advice

    @classmethod
    def checked(
        cls,
        kernel: LoadedKernel,
        grid: Any,
        block: Any,
        args: Sequence[Any],
        dynamic_lds: Any,
        options: Options,
    ) -> Launch:
        info, arch = kernel.info, kernel.arch
        if not isinstance(args, list | tuple):
            raise InputError(f"args must be a list or a tuple, not a {type(args).__name__}")
        block = limits.checked_block(block, info, arch)
        grid = limits.checked_grid(grid, block, info)
        lds_bytes = limits.checked_lds_bytes(dynamic_lds, info, arch)
        occupancy = limits.checked_occupancy(block, lds_bytes, info, arch)
        values = pack_arguments(info, args, options.reachable)
        check_untyped(kernel, args, values)
        return cls(kernel, grid, block, tuple(args), tuple(values), lds_bytes, occupancy, options)

    @property
    def dynamic_lds(self) -> int:
        return self.lds_bytes - self.kernel.info.lds_bytes

    @property
    def capacity(self) -> int:
        """The workgroups that the GPU holds at once."""
        return self.kernel.arch.compute_units * self.occupancy.workgroups_per_unit

    @property
    def arrays(self) -> list[tuple[str, np.ndarray]]:
        """The arguments that are arrays, then the reachable ones, each with its name for messages."""
        given = [(name, value) for name, value in self.values if isinstance(value, np.ndarray)]
        return [*given, *self.options.reachable.items()]

    def with_options(self, **changes: Any) -> Launch:
        """Reachable arrays add to its own."""
        options = self.options.changed(**changes)
        if "reachable" in changes:
            options = options.changed(reachable={**self.options.reachable, **options.reachable})
        return dataclasses.replace(self, options=options)
