"""Sends the launches of Triton, Gluon and FlyDSL to a simulated GPU."""

from __future__ import annotations

import contextlib
import math
import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from wavesim.api.session import Session
from wavesim.api.stream import Stream, open_stream
from wavesim.arch import Arch, load_arch
from wavesim.base.errors import InputError
from wavesim.frontends.children import parents_stream, shared_with_children
from wavesim.frontends.hooks import environment, front_ends
from wavesim.frontends.memory import memory_of, pointed_to, pointer_tables, views_of
from wavesim.frontends.rocm_probes import probe_environment
from wavesim.runtime.kept_inputs import Keeper
from wavesim.runtime.kernel import LoadedKernel
from wavesim.runtime.launch import Launch
from wavesim.runtime.options import Options, switch_or_all

one_at_a_time = threading.RLock()  # a script's threads share the GPU


def current_stream() -> Stream:
    if (stream := open_stream()) is None:
        raise InputError("this kernel was loaded for the simulator; launch it within wavesim.simulate(...)")
    return stream


def refuse_in_capture(name: str) -> None:
    if current_stream().capture is not None:
        raise InputError(f"{name} makes the host wait for the GPU, which a graph cannot capture")


def memory_clock_khz(arch: Arch) -> int:
    """The clock that gives the peak bandwidth at two transfers a cycle, as programs work it out."""
    return round(arch.memory.peak_gb_per_s * 1e6 * 8 / arch.memory.bus_bits / 2)


def submit(
    kernel: LoadedKernel,
    grid: Sequence[int],
    block: Sequence[int],
    args: Sequence[Any],
    dynamic_lds: int,
    tensors: Mapping[str, Any],
    cooperative: bool = False,
    scalars: Mapping[str, Any] | None = None,
) -> None:
    """How a front end launches a kernel. It runs at once, unless a graph is being captured.

    Args:
        args: As for `Kernel.run`, with each pointer as the `np.uint64` of its address.
        tensors: The torch tensors and NumPy arrays that the pointers lead into, by a name for messages.
            One that an earlier launch had, or whose `data_ptr()` was called, is also found by its address.
        cooperative: Whether all its workgroups have to be resident at once.
        scalars: The other arguments by name, for the debugger to show beside the tensors.
    """
    tensors = dict(tensors)

    def run() -> None:
        stream = current_stream()
        if stream.process != os.getpid() and not stream.to_parent:
            raise InputError(
                f"{kernel.name} is launched in a child process, which a real GPU's session does not reach; "
                "open wavesim.simulate(...) in the child"
            )
        options = stream.options.changed(reachable={**stream.options.reachable, **memory_of(tensors)})
        launch = Launch.checked(kernel, grid, block, args, dynamic_lds, options)
        if cooperative:
            _check_all_resident(launch)
        if stream.before_launch or stream.gpu is not None:
            launch = launch.with_options(reachable=pointed_to(launch, pointer_tables(tensors)))
        with one_at_a_time:
            stream.run(launch, arguments=lambda: {**views_of(tensors), **(scalars or {})})

    if (capture := current_stream().capture) is None:
        run()
    else:
        capture.append(run)


def _check_all_resident(launch: Launch) -> None:
    arch, workgroups = launch.kernel.arch, math.prod(launch.grid)
    if workgroups > (most := launch.capacity):
        raise InputError(
            f"the cooperative launch of {launch.kernel.name} has {workgroups:,} workgroups, and {arch.name} "
            f"holds {most:,} of them at once; HIP refuses it with hipErrorCooperativeLaunchTooLarge"
        )


@contextlib.contextmanager
def opened(stream: Stream) -> Iterator[Session]:
    with contextlib.ExitStack() as stack:
        if outer := open_stream():
            outer.gather()
        stack.enter_context(stream.receiving())
        if stream.gpu is None:
            stack.enter_context(environment(**probe_environment(stream.arch)))
            stack.enter_context(shared_with_children(stream))
        if not outer:
            stack.enter_context(front_ends())
        yield Session(stream)


_inherited = contextlib.ExitStack()


def inherit_session() -> None:
    """Gives a child process its parent's GPU for as long as it lives, unless it has opened its own."""
    if not open_stream() and (stream := parents_stream()):
        _inherited.enter_context(stream.receiving())
        _inherited.enter_context(environment(**probe_environment(stream.arch)))
        _inherited.enter_context(front_ends())


@contextlib.contextmanager
def simulate(
    arch: str | os.PathLike[str],
    *,
    save_launches: str | os.PathLike[str] | None = None,
    device: int | None = None,
    keep_inputs: bool | Literal["all"] = True,
    **options: Any,
) -> Iterator[Session]:
    """Run the launches of a `with` block on the simulator: Triton's, Gluon's, FlyDSL's and wavesim's own.

    Within it, torch's "cuda" device is host memory. Sessions nest, and the innermost gets the launches.

    Args:
        arch: A GPU ("mi300x"), a target ("gfx942") or the path of a config.
        save_launches: A folder in which each launch is saved as a launch file, before it runs.
        device: The index of a real GPU to send the launches to instead, through HIP.
        keep_inputs: Whether to copy what each launch starts with, for its result's `banks` and `debug`.
            True keeps up to 1 GiB, and leaves out repeats that touch little of their arrays.
        options: Those of `Kernel.run`, such as `timing=False`. They are the defaults of every launch.
    """
    stream = Stream(load_arch(arch), Options.given_to("simulate", options), device)
    stream.keeper = Keeper(switch_or_all(keep_inputs, "keep_inputs"))
    if outer := open_stream():
        stream.overseer = outer.overseer
    if save_launches is not None:
        from wavesim.frontends.saving import save_launches_of

        save_launches_of(stream, Path(save_launches).expanduser(), arch)
    if stream.overseer and stream.overseer.before_launch:
        _announce_to(stream.overseer.before_launch, stream)
    with opened(stream) as session:
        yield session


def _announce_to(listener: Callable[[Launch], None], stream: Stream) -> None:
    own = stream.before_launch

    def before_launch(launch: Launch) -> None:
        if own:
            own(launch)
        if not stream.is_measuring and stream.gpu is None:
            listener(launch)

    stream.before_launch = before_launch
