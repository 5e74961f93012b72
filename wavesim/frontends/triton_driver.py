"""A Triton driver whose GPU is the current session's. Triton's own JIT specialises and compiles."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import math
import warnings
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import triton
import triton.backends
import triton.testing
from triton._C.libtriton import amd
from triton.backends.amd.driver import ty_to_cpp
from triton.backends.compiler import GPUTarget
from triton.backends.driver import DriverBase
from triton.compiler import CompiledKernel
from triton.runtime import Autotuner, JITFunction, _allocation
from triton.tools.tensor_descriptor import TensorDescriptor

from wavesim.arch import Arch
from wavesim.base.errors import InputError
from wavesim.frontends.hooks import replaced
from wavesim.frontends.session import (
    current_stream,
    memory_clock_khz,
    one_at_a_time,
    refuse_in_capture,
    submit,
)
from wavesim.frontends.triton_arguments import ArgumentList, as_tensors
from wavesim.frontends.triton_blas import HostBlas
from wavesim.frontends.triton_variant import assembly_of, variant_of
from wavesim.frontends.tuning import TuningRecorder
from wavesim.isa.loader import assemble
from wavesim.isa.origin import Origin
from wavesim.runtime.kernel import LoadedKernel, choose_kernel
from wavesim.runtime.module import Module


def _with_cluster(assembly: str, workgroups: int) -> str:
    """Triton gives a cluster's size at launch. In the metadata, it also reaches a saved launch."""
    if workgroups == 1 or ".cluster_dims:" in assembly:
        return assembly
    key = "    .kernarg_segment_size:"
    return assembly.replace(key, f"    .cluster_dims: [{workgroups}, 1, 1]\n{key}")


class _Function:
    """A compiled kernel as the simulator has loaded it."""

    def __init__(self, compiled: CompiledKernel) -> None:
        assembly = _with_cluster(assembly_of(compiled), compiled.metadata.num_ctas)
        self._variant, metadata = variant_of(compiled, assembly), compiled.metadata
        # These make the arguments depend on the options.
        if not (metadata.global_scratch_size or getattr(metadata, "tensordesc_meta", None)):
            again = functools.partial(_recompiled, compiled.src, metadata.target, self._variant.options)
            self._variant = dataclasses.replace(self._variant, recompile=again)
        # Triton's own lacks the cluster's size.
        self._origin = Origin(
            assembly, binary=compiled.asm["hsaco"] if compiled.metadata.num_ctas == 1 else None
        )
        self._program = assemble(assembly, name=f"{compiled.name}.amdgcn")
        self.info = choose_kernel(self._program, compiled.name)
        self._kernel: LoadedKernel | None = None

    def on(self, arch: Arch) -> LoadedKernel:
        if arch.target != self._program.target:
            cause = "; unset TRITON_OVERRIDE_ARCH" if triton.knobs.runtime.override_arch else ""
            raise InputError(
                f"{self.info.name} is code for {self._program.target}, and {arch.name} runs "
                f"{arch.target}{cause}"
            )
        if self._kernel is None or self._kernel.arch is not arch:
            module = Module(self._program)
            self._kernel = LoadedKernel(self._program, self.info, arch, module, self._origin, self._variant)
        return self._kernel


def _recompiled(
    source: Any, target: GPUTarget, options: Mapping[str, Any], changes: Mapping[str, int], arch: Arch
) -> tuple[LoadedKernel, tuple[int, ...], int]:
    try:
        with warnings.catch_warnings(action="ignore"):
            compiled = triton.compile(source, target, {**options, **changes})
    except (RuntimeError, AssertionError, triton.TritonError) as error:
        raise InputError(f"Triton refuses it: {error}") from None
    metadata = compiled.metadata
    return _Function(compiled).on(arch), (metadata.num_warps * metadata.warp_size,), metadata.shared


class _Launcher:
    def __init__(self, source: Any, metadata: Any) -> None:
        self._signature, self._metadata = source.signature, metadata

    def __call__(
        self,
        x: int,
        y: int,
        z: int,
        stream: int,
        function: _Function,
        packed_metadata: Sequence[int],
        launch_metadata: Any,
        enter_hook: Callable[[Any], None] | None,
        exit_hook: Callable[[Any], None] | None,
        *args: Any,
    ) -> None:
        metadata, programs = self._metadata, x * y * z
        if len(args) != len(self._signature):
            raise InputError(
                f"{metadata.name} takes {len(self._signature)} arguments with its constexprs, not {len(args)}"
            )
        arguments = ArgumentList(metadata)
        for (name, kind), value in zip(self._signature.items(), args, strict=True):
            arguments.add(str(name), kind, value)
        scratch = profile = None
        if size := programs * metadata.global_scratch_size:
            scratch = _allocation._allocator.get()(size, metadata.global_scratch_align, stream)
        if size := programs * metadata.profile_scratch_size:
            allocate = _allocation._profile_allocator.get() if _allocation.has_profile_allocator() else _zeros
            profile = allocate(size, metadata.profile_scratch_align, stream)
        arguments.add("global_scratch", "*i8", scratch)
        arguments.add("profile_scratch", "*i8", profile)
        if enter_hook:
            enter_hook(launch_metadata)
        if programs:
            waves, cluster, lds_bytes = packed_metadata
            submit(
                function.on(current_stream().arch),
                (x * cluster, y, z),
                (waves * metadata.warp_size,),
                arguments.values,
                lds_bytes,
                arguments.tensors,
                cooperative=metadata.launch_cooperative_grid and cluster == 1,
                scalars={
                    name: each for name, each in arguments.scalars.items() if name not in arguments.tensors
                },
            )
        if exit_hook:
            exit_hook(launch_metadata)


def _zeros(size: int, alignment: int, stream: int) -> np.ndarray:
    memory = np.zeros(size + alignment, np.uint8)
    return memory[-memory.ctypes.data % alignment :]


class _Utilities:
    def get_device_properties(self, device: int) -> dict[str, Any]:
        arch = current_stream().arch
        lanes = arch.wave_sizes[0]
        return {
            "arch": arch.target,
            "warpSize": lanes,
            "multiprocessor_count": arch.compute_units,
            "max_shared_mem": arch.lds.max_workgroup_bytes,
            "max_num_regs": arch.simds * arch.registers.vgpr_file * lanes,
            "max_threads_per_sm": arch.simds * arch.waves_per_simd * lanes,
            "sm_clock_rate": round(arch.clock_mhz * 1000),
            "mem_clock_rate": memory_clock_khz(arch),
            "mem_bus_width": arch.memory.bus_bits,
            "cooperativeLaunch": 1,
        }


class _Driver(DriverBase):
    launcher_cls = _Launcher
    utils = _Utilities()

    @classmethod
    def is_active(cls) -> bool:
        return True

    def map_python_to_cpp_type(self, kind: str) -> str:
        return ty_to_cpp(kind)

    def get_current_target(self) -> GPUTarget:
        arch = current_stream().arch
        return GPUTarget("hip", triton.knobs.runtime.override_arch or arch.target, arch.wave_sizes[0])

    def get_current_device(self) -> int:
        return current_stream().device_index

    def set_current_device(self, device: int) -> None:
        """There is only one."""

    def get_current_stream(self, device: int | None = None) -> int:
        return 0

    def get_device_interface(self) -> Any:
        import torch

        return torch.cuda

    def get_device_capability(self, device: int | None = None) -> tuple[int, int]:
        return self.get_device_interface().get_device_capability()

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cuda", 0)

    def get_benchmarker(self) -> Callable[..., Any]:
        return triton.testing.do_bench

    def get_empty_cache_for_benchmark(self) -> None:
        """Flushing the simulated caches takes no buffer."""

    def clear_cache(self, cache: None) -> None:
        current_stream().caches.flush()


def _init_handles(load: Callable[[CompiledKernel], None]) -> Callable[[CompiledKernel], None]:
    """Triton offers a driver only the code object, and reading that would take a disassembler."""

    def load_from_assembly(compiled: CompiledKernel) -> None:
        def load_binary(name: str, binary: bytes, lds_bytes: int, device: int) -> tuple[Any, ...]:
            function = _Function(compiled)
            info = function.info
            threads = info.max_workgroup_size or current_stream().arch.max_workgroup_size
            return function, function, info.vgprs + info.agprs, info.scratch_bytes // 4, threads

        if not isinstance(compiled.function, _Function):
            with one_at_a_time, replaced(_Driver.utils, {"load_binary": load_binary}):
                try:
                    load(compiled)
                finally:
                    # Otherwise it would look for a driver to unload it, after the session too.
                    compiled.module = None

    return load_from_assembly


def _do_bench(
    fn: Callable[[], object],
    warmup: float = 25,
    rep: float = 100,
    grad_to_none: Sequence[Any] | None = None,
    quantiles: Sequence[float] | None = None,
    return_mode: str = "mean",
    *,
    in_graph: bool = False,
) -> Any:
    """Predicted milliseconds, from one call after a warm-up. NaN if `fn` launches no kernel."""
    refuse_in_capture("a benchmark or a first tuning")
    for tensor in grad_to_none or ():
        tensor.grad = None
    milliseconds = current_stream().measure(fn, in_graph) / 1000 or math.nan
    if quantiles is not None and len(quantiles) > 1:
        return [milliseconds] * len(quantiles)
    return [milliseconds] if quantiles is None and return_mode == "all" else milliseconds


def try_config(fn: Callable[[], object], **options: Any) -> Any:
    """The autotuner launches its choice afterwards, so a trial needs only the workgroups that are timed."""
    with replaced(current_stream(), {"outputs_unused": True}):
        return _do_bench(fn, **options)


def _do_bench_graph(fn: Callable[[], object], rep: float = 20, *args: Any, **options: Any) -> Any:
    return _do_bench(fn, 0, rep, *args, in_graph=True, **options)


def _taking_arrays(method: Callable[..., Any]) -> Callable[..., Any]:
    def with_tensors(*args: Any, **options: Any) -> Any:
        return method(*as_tensors(args), **{name: as_tensors(value) for name, value in options.items()})

    return with_tensors


# Each autotuner's choices for each simulated GPU.
_choices: weakref.WeakKeyDictionary[Autotuner, dict[int, dict]] = weakref.WeakKeyDictionary()


@contextlib.contextmanager
def _recording(tuner: Autotuner, args: Sequence[Any], options: Mapping[str, Any]) -> Iterator[None]:
    recorder, bench = TuningRecorder(), tuner._bench

    def measure(call: Callable[[], object], **keywords: Any) -> Any:
        try:
            return (tuner._do_bench or try_config)(call, **keywords)
        except Exception as error:  # Triton passes over a config that does not fit
            recorder.refusal = (
                str(error).strip().rpartition("\n")[2].partition(". ")[0] or type(error).__name__
            )
            raise

    def try_one(*given: Any, config: Any, **keywords: Any) -> Any:
        if recorder.has_enough:
            return [math.inf] * 3
        return recorder.trial(config, lambda: bench(*given, config=config, **keywords))

    with replaced(tuner, {"do_bench": measure, "_bench": try_one}):
        yield
    named = dict(zip(tuner.arg_names, args, strict=False), **options)
    recorder.finish(tuner.base_fn.__name__, {name: named[name] for name in tuner.keys if name in named})


def _tuning_for_each_gpu(run: Callable[..., Any]) -> Callable[..., Any]:
    """Triton keeps one choice for all devices, and on disk a real GPU would take a prediction for its own."""

    def run_tuned(tuner: Autotuner, *args: Any, **options: Any) -> Any:
        choices = _choices.setdefault(tuner, {})
        device = current_stream().device_index
        if not any(tuner.cache is each for each in choices.values()):
            _restore.callback(setattr, tuner, "cache", tuner.cache)
        tuner.cache = choices.setdefault(device, {})
        with replaced(tuner, {"cache_results": False}), _recording(tuner, args, options):
            return run(tuner, *args, **options)

    return run_tuned


_restore = contextlib.ExitStack()


@contextlib.contextmanager
def _as_only_backend() -> Iterator[None]:
    backends = triton.backends.backends
    before = dict(backends)
    backends.clear()
    backends["amd"] = triton.backends.Backend(before["amd"].compiler, _Driver)
    try:
        yield
    finally:
        backends.update(before)


@contextlib.contextmanager
def activate() -> Iterator[None]:
    from triton.experimental.gluon.amd.gfx1250 import TensorDescriptor as GluonDescriptor

    if triton.knobs.runtime.interpret:
        raise InputError("TRITON_INTERPRET is set, so no kernel would reach the simulator; unset it")
    driver = _Driver()
    benchmarks = {
        **dict.fromkeys(("do_bench", "do_bench_proton"), _do_bench),
        **dict.fromkeys(("do_bench_cudagraph", "do_bench_cudagraph_proton"), _do_bench_graph),
    }
    with contextlib.ExitStack() as patches:
        patches.enter_context(_restore)
        patches.enter_context(_as_only_backend())
        for owner, attributes in (
            (triton.runtime.driver, {"_default": driver, "_active": driver}),
            (triton.testing, benchmarks),
            (amd.hipblas, {"HipblasLt": HostBlas}),
            (CompiledKernel, {"_init_handles": _init_handles(CompiledKernel._init_handles)}),
            (JITFunction, {"run": _taking_arrays(JITFunction.run)}),
            (Autotuner, {"run": _taking_arrays(_tuning_for_each_gpu(Autotuner.run))}),
        ):
            patches.enter_context(replaced(owner, attributes))
        for descriptor in (TensorDescriptor, GluonDescriptor):
            constructors = {
                "__init__": _taking_arrays(descriptor.__init__),
                "from_tensor": staticmethod(_taking_arrays(descriptor.from_tensor)),
            }
            patches.enter_context(replaced(descriptor, constructors))
        yield
