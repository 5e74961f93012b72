"""`torch.cuda` for the simulated GPU. Work runs as it is submitted, which is an order that streams allow."""

from __future__ import annotations

import collections
import contextlib
import functools
import inspect
import itertools
import math
import uuid
import warnings
from collections.abc import Callable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any, ClassVar

import torch

from wavesim.frontends import torch_graphs
from wavesim.frontends.hooks import replaced
from wavesim.frontends.rocm_probes import HIP_VERSION, device_name
from wavesim.frontends.session import current_stream, memory_clock_khz, refuse_in_capture
from wavesim.frontends.torch_storage import DeviceMemory
from wavesim.runtime.session_log import DEFAULT_QUEUE

DEVICE = torch.device("cuda", 0)
# Where torch.cuda's functions are defined, and where libraries also import them from.
_SUBMODULES = (torch.cuda.memory, torch.cuda.random, torch.cuda.graphs, torch.cuda.streams)
_KINDS_OF_MEMORY = ("allocated", "reserved")  # which are the same, as nothing is cached


def names_gpu(device: Any) -> bool:
    is_index = isinstance(device, int) and not isinstance(device, bool)
    return is_index or str(device).partition(":")[0] == "cuda"


def _always(value: Any) -> Callable[..., Any]:
    """A new function each time, as torch's compiler refuses one that has several names."""
    return lambda *args, **options: value


class Event:
    """Its time is the sum of the predicted times of the launches before it."""

    def __init__(self, *args: Any, **options: Any) -> None:
        self._microseconds = math.nan

    def record(self, stream: Any = None) -> None:
        queue = current_stream()
        self._microseconds = queue.read_clock() if queue.options.timing else math.nan

    def elapsed_time(self, end: Event) -> float:
        """NaN if nothing was timed in between: torch's own operations run on the host."""
        return (end._microseconds - self._microseconds) / 1000 or math.nan

    query = _always(True)
    synchronize = wait = _always(None)


class Stream:
    """It only names the row of a session's time line on which launches are shown."""

    cuda_stream = priority = device_index = 0
    device = DEVICE
    numbers: ClassVar[Iterator[int]] = itertools.count()
    current: ClassVar[Stream]

    def __init__(self, *args: Any, **options: Any) -> None:
        self.stream_id = next(self.numbers)
        self._outer: list[Stream] = []

    def make_current(self) -> None:
        Stream.current = self
        current_stream().queue = f"stream {self.stream_id}" if self.stream_id else DEFAULT_QUEUE

    def __enter__(self) -> Stream:
        self._outer.append(Stream.current)
        self.make_current()
        return self

    def __exit__(self, *exception: object) -> None:
        self._outer.pop().make_current()

    def is_capturing(self) -> bool:
        return current_stream().capture is not None

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record()
        return event

    query = _always(True)
    synchronize = wait_event = wait_stream = _always(None)
    priority_range = _always((0, -1))


class _Device(contextlib.nullcontext):
    """There is only one to switch to."""

    def __init__(self, device: Any) -> None:
        super().__init__()


def _properties(device: Any = None) -> SimpleNamespace:
    arch = current_stream().arch
    digits = arch.target.removeprefix("gfx")
    return SimpleNamespace(
        name=device_name(arch),
        gcnArchName=arch.target,
        major=int(digits[:-2]),
        minor=int(digits[-2], 16),
        multi_processor_count=arch.compute_units,
        warp_size=arch.wave_sizes[0],
        max_threads_per_block=arch.max_workgroup_size,
        max_threads_per_multi_processor=arch.simds * arch.waves_per_simd * arch.wave_sizes[0],
        shared_memory_per_block=arch.lds.max_workgroup_bytes,
        shared_memory_per_block_optin=arch.lds.max_workgroup_bytes,
        shared_memory_per_multiprocessor=arch.lds.bytes,
        regs_per_multiprocessor=arch.simds * arch.registers.vgpr_file * arch.wave_sizes[0],
        L2_cache_size=arch.timing.memory.l2.kib << 10,  # of one die
        total_memory=arch.memory.gib << 30,
        clock_rate=round(arch.clock_mhz * 1000),
        memory_clock_rate=memory_clock_khz(arch),
        memory_bus_width=arch.memory.bus_bits,
        is_integrated=int(arch.memory.integrated),
        is_multi_gpu_board=0,
        uuid=uuid.uuid5(uuid.NAMESPACE_OID, device_name(arch)),
        pci_domain_id=0,
        pci_bus_id=0,
        pci_device_id=0,
    )


def _free_and_total(device: Any = None) -> tuple[int, int]:
    total = _properties().total_memory
    return max(total - DeviceMemory.allocated, 0), total


def _memory_stats(device: Any = None) -> dict[str, int]:
    figures = {"current": DeviceMemory.allocated, "peak": DeviceMemory.peak}
    return collections.defaultdict(
        int, {f"{kind}_bytes.all.{name}": size for kind in _KINDS_OF_MEMORY for name, size in figures.items()}
    )


def _profiling_the_host(construct: Callable[..., None]) -> Callable[..., None]:
    def construct_for_host(profile: Any, *args: Any, **options: Any) -> None:
        if options.pop("use_device", None):
            warnings.warn("torch's profiler sees only the host; wavesim exec times the kernels", stacklevel=2)
        construct(profile, *args, **options | {"use_cpu": True})

    return construct_for_host


def _seed(seed: int) -> None:
    torch.default_generator.manual_seed(int(seed))


@contextlib.contextmanager
def activate() -> Iterator[None]:
    Stream.numbers = itertools.count()
    Stream.current = Stream()
    DeviceMemory.reset_peak()
    idle = ["init", "set_device", "empty_cache", "graph_pool_handle", "set_sync_debug_mode", "_sleep"]
    idle += ["seed", "seed_all", "ipc_collect", "set_per_process_memory_fraction", "empty_host_cache"]
    idle += ["reset_accumulated_memory_stats", "reset_accumulated_host_memory_stats"]
    idle += ["reset_peak_host_memory_stats"]
    resets = ("reset_peak_memory_stats", "reset_max_memory_allocated", "reset_max_memory_cached")
    constants: tuple[tuple[Sequence[str], Any], ...] = (
        (idle, None),
        (("host_memory_stats",), collections.defaultdict(int)),
        (("memory_snapshot",), []),
        (("memory_summary",), "The simulated GPU's tensors are in the host's memory."),
        (("get_per_process_memory_fraction",), 1.0),
        (("get_allocator_backend",), "native"),
        (("default_stream",), Stream.current),
        (("is_available", "is_bf16_supported", "is_initialized"), True),
        (("get_sync_debug_mode",), 0),
    )
    functions: dict[str, Any] = {
        **{name: _always(value) for names, value in constants for name in names},
        **{name: lambda device=None: DeviceMemory.reset_peak() for name in resets},
        **{f"memory_{kind}": lambda device=None: DeviceMemory.allocated for kind in _KINDS_OF_MEMORY},
        **{f"max_memory_{kind}": lambda device=None: DeviceMemory.peak for kind in _KINDS_OF_MEMORY},
        "memory_stats": _memory_stats,
        "synchronize": lambda device=None: refuse_in_capture("synchronize"),
        "current_device": lambda: current_stream().device_index,
        "device_count": _always(1),
        "current_stream": lambda device=None: Stream.current,
        "set_stream": lambda stream: stream and stream.make_current(),
        "stream": lambda stream: stream or contextlib.nullcontext(),
        "mem_get_info": _free_and_total,
        "get_rng_state": lambda device=None: torch.get_rng_state(),
        # The device's random numbers are the host's.
        "default_generators": (torch.default_generator,),
        "manual_seed": lambda seed: _seed(seed),
        "manual_seed_all": lambda seed: _seed(seed),
        "set_rng_state": lambda new_state, device=None: torch.set_rng_state(new_state),
        "set_rng_state_all": lambda new_states: torch.set_rng_state(next(iter(new_states))),
        "initial_seed": lambda: torch.initial_seed(),
        "get_rng_state_all": lambda: [torch.get_rng_state()],
        "get_arch_list": lambda: [current_stream().arch.target],
        "get_device_properties": _properties,
        "get_device_name": lambda device=None: _properties().name,
        "get_device_capability": lambda device=None: (_properties().major, _properties().minor),
        "is_current_stream_capturing": lambda: current_stream().capture is not None,
        "device": _Device,
        "device_of": _Device,
        "Event": Event,
        "Stream": Stream,
        "ExternalStream": Stream,
        "CUDAGraph": torch_graphs.Graph,
        "graph": torch_graphs.capture,
    }
    generic = {
        **{
            name: functools.partial(each)
            for name, each in functions.items()
            if name != "get_device_capability" and callable(each)
        },
        "current_accelerator": _always(torch.device("cuda")),
        "get_memory_info": _free_and_total,
        "device_index": _always(contextlib.nullcontext()),
        **{name: _always(0) for name in ("current_device_index", "current_device_idx")},
        **{name: _always(None) for name in ("set_device_index", "set_device_idx")},
    }
    native = {
        "_cuda_getArchFlags": lambda: current_stream().arch.target,
        "_cuda_getCurrentRawStream": _always(Stream.cuda_stream),
    }
    module_of = inspect.unwrap(torch.get_device_module)  # which Dynamo looks for behind it
    device_module = functools.wraps(module_of)(lambda device=None: module_of(device or DEVICE))
    profile = torch.autograd.profiler.profile
    with contextlib.ExitStack() as patches:
        for owner, attributes in (
            *((each, _those_of(each, functions)) for each in _SUBMODULES),
            (torch.cuda, functions),
            (torch.accelerator, _those_of(torch.accelerator, generic)),
            (torch, {"Event": Event, "get_device_module": device_module}),
            (torch._C, native),
            (torch.cuda.nvtx, {name: _always(None) for name in ("range_push", "range_pop", "mark")}),
            (torch.cuda.profiler, {name: _always(None) for name in ("start", "stop")}),
            (profile, {"__init__": _profiling_the_host(profile.__init__)}),
            (torch.version, {"hip": torch.version.hip or HIP_VERSION}),  # by which scripts know ROCm
        ):
            patches.enter_context(replaced(owner, attributes))
        yield


def _those_of(module: Any, functions: dict[str, Any]) -> dict[str, Any]:
    return {name: each for name, each in functions.items() if hasattr(module, name)}
