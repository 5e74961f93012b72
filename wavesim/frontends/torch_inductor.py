"""Has Inductor generate Triton kernels for the simulated GPU.

Dynamo and Inductor see the tensors as the CPU's, which they are. Inductor's Triton backend for the CPU is
given the GPU's properties, so it compiles for HIP and launches through the session's Triton driver. The
generated code runs under the session's torch-function mode, as a script does.
"""

from __future__ import annotations

import contextlib
import math
import os
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch
import torch._dynamo
import torch._functorch.config
import triton
from torch._dynamo.convert_frame import CatchErrorsWrapper
from torch._dynamo.device_interface import CpuInterface
from torch._dynamo.output_graph import SubgraphTracer
from torch._dynamo.types import ConvertFrameReturn, FrameAction, FrameExecStrategy
from torch._dynamo.variables import ConstantVariable, TensorVariable
from torch._inductor import config, ir
from torch._inductor.codecache import CacheBase
from torch._inductor.runtime import triton_helpers, triton_heuristics
from torch._inductor.runtime.cache_dir_utils import cache_dir, temporary_cache_dir
from torch._inductor.runtime.hints import DeviceProperties
from torch._inductor.scheduler import ExternKernelSchedulerNode
from torch.utils._triton import has_triton, triton_backend, triton_hash_with_backend

from wavesim.base.errors import InputError
from wavesim.frontends import torch_autocast, torch_gpu_choices
from wavesim.frontends.hooks import replaced
from wavesim.frontends.session import current_stream
from wavesim.frontends.torch_runtime import DEVICE, names_gpu
from wavesim.frontends.torch_storage import is_on_device
from wavesim.frontends.triton_driver import try_config
from wavesim.frontends.tuning import TuningRecorder
from wavesim.runtime.session_log import HostOperation

_SETTINGS = {
    "cpu_backend": "triton",
    "compile_threads": 1,  # a worker process has no session
    "use_static_cuda_launcher": False,  # it calls HIP itself
    "triton.cudagraphs": False,  # they save the host's time, which is not simulated
    # Inductor has no template of a GPU's matrix product for the CPU's tensors.
    "max_autotune": False,
    "max_autotune_gemm": False,
    # Their keys would be those of the CPU, and a tuning's result is a prediction.
    "fx_graph_cache": False,
    "fx_graph_remote_cache": False,
    "autotune_local_cache": False,
    "autotune_remote_cache": False,
    "bundled_autotune_remote_cache": False,
}
_AUTOGRAD_SETTINGS = {
    "enable_autograd_cache": False,
    "enable_remote_autograd_cache": False,
    "force_non_lazy_backward_lowering": True,  # within backward(), the mode would be on
}
_UNSUPPORTED = ("freezing", "cpp_wrapper", "fx_wrapper")  # Inductor would take its CPU code for them
_SEARCHES = ("benchmark_all_configs", "_coordinate_descent_tuning")  # of an autotuner
_LIBRARY_CALLS = (ir.ExternKernelOut, ir.ExternKernelAlloc, ir.ScatterFallback, ir.IndexPutFallback)


def _properties(device: Any) -> DeviceProperties:
    gpu = torch.cuda.get_device_properties(DEVICE)
    values = {name: value for name, value in vars(gpu).items() if name in DeviceProperties._fields}
    return DeviceProperties(type="hip", index=0, cc=gpu.gcnArchName, **values)


class _Interface(CpuInterface):
    """What Inductor's autotuner asks of a device. The one for "cuda" calls HIP."""

    device: Any = contextlib.nullcontext
    exchange_device = maybe_exchange_device = staticmethod(lambda device: 0)


def _allocate(size: Any, stride: Any, dtype: torch.dtype) -> torch.Tensor:
    return torch.empty_strided(size, stride, dtype=dtype, device=DEVICE)


def _skipping_wavesim(convert: Callable[..., Any]) -> Callable[..., Any]:
    """After a graph break, Dynamo would go on to compile the simulator."""

    def convert_frame(converter: Any, frame: Any, *args: Any, **options: Any) -> Any:
        if str(frame.f_globals.get("__name__")).startswith("wavesim."):
            return ConvertFrameReturn(
                frame_exec_strategy=FrameExecStrategy(FrameAction.SKIP, FrameAction.SKIP)
            )
        return convert(converter, frame, *args, **options)

    return convert_frame


def _tracing_on_cpu(create_proxy: Callable[..., Any]) -> Callable[..., Any]:
    def create(tracer: Any, kind: str, target: Any, args: Any, kwargs: Any, *rest: Any, **more: Any) -> Any:
        if kind == "call_method" and target == "cuda":
            target, args = "to", (args[0], "cpu")
            kwargs = {name: value for name, value in kwargs.items() if name != "device"}
        elif kind == "call_method" and target == "to" and len(args) > 1 and names_gpu(args[1]):
            args = (args[0], "cpu", *args[2:])
        elif names_gpu(kwargs.get("device")):
            kwargs = kwargs | {"device": torch.device("cpu")}
        return create_proxy(tracer, kind, target, args, kwargs, *rest, **more)

    return create


def count_host_operation() -> None:
    """Generated code calls this."""
    current_stream().note(HostOperation())


def _recording(search: Callable[..., Any]) -> Callable[..., Any]:
    def tune(tuner: Any, *args: Any, **options: Any) -> Any:
        recorder, bench = TuningRecorder(), tuner.bench

        def measure(launcher: Any, *given: Any, **keywords: Any) -> float:
            milliseconds: float = bench(launcher, *given, **keywords)
            if reason := tuner.benchmark_failure_reasons.get(launcher):
                recorder.refusal = reason.name.lower().replace("_", " ")
            return milliseconds

        def try_one(launcher: Any, *given: Any, **keywords: Any) -> Any:
            if recorder.has_enough:
                return math.inf
            return recorder.trial(launcher.config, lambda: measure(launcher, *given, **keywords))

        with replaced(tuner, {"bench": try_one}):
            outcome = search(tuner, *args, **options)
        recorder.finish(tuner.fn.__name__, tuner.size_hints or {})
        return outcome

    return tune


def _counting(codegen: Callable[..., None]) -> Callable[..., None]:
    def generate(call: Any, wrapper: Any) -> None:
        if isinstance(call.node, _LIBRARY_CALLS) and not _is_custom(call.node.op_overload):
            wrapper.add_import_once(f"from {__name__} import count_host_operation")
            wrapper.writeline("count_host_operation()")
        codegen(call, wrapper)

    return generate


def _is_custom(operator: Any) -> bool:
    """Such an operator launches its own kernels."""
    return getattr(operator, "namespace", "aten") not in ("aten", "prims", "mkldnn", "higher_order")


def _goes_only_to_custom_operators(argument: torch.fx.Node) -> bool:
    """Such an operator takes host tensors as it does in eager mode."""
    targets = [user.target for user in argument.users]
    packets = (each for each in targets if isinstance(each, torch._ops.OpOverloadPacket))
    overloads = {each: getattr(each, each.overloads()[0]) for each in packets}
    return all(_is_custom(overloads.get(each, each)) for each in targets)


def _refusal(what: str, remedy: str) -> Callable[..., Any]:
    """It is raised by the compiled graph: Dynamo would wrap a compiler's error, or swallow it."""

    def refuse(*args: Any) -> Any:
        raise InputError(f"torch.compile {what} is not supported on the simulator; {remedy}")

    return refuse


def _only_eager(compile_graph: Callable[..., Any]) -> Callable[..., Any]:
    """torch itself traces some operators, such as `flex_attention`, with a backend that generates nothing."""

    def compile_with(backend: Any, *args: Any, **options: Any) -> Any:
        if backend.compiler_name == "eager":
            return compile_graph(backend, *args, **options)
        return _refusal(f"with the backend {backend.compiler_name}", "use the default one")

    return compile_with


def _with_casts(run_node: Callable[..., Any]) -> Callable[..., Any]:
    """Dynamo learns the type of each result by running its operation on fake tensors."""

    def run(*args: Any) -> Any:
        with torch_autocast.casting(is_tracing=True):
            return run_node(*args)

    return run


def _forget_device() -> None:
    torch._dynamo.reset_code_caches()
    for remembered in (has_triton, triton_backend, triton_hash_with_backend, CacheBase.get_system):
        remembered.cache_clear()


class Inductor:
    """The hooks, from a session's first compiled call until it is closed."""

    def __init__(self) -> None:
        self._arch: Any = None
        self._hooks, self._caches = contextlib.ExitStack(), contextlib.ExitStack()
        self._compile_graph = torch._TorchCompileInductorWrapper.__call__
        benchmarker = SimpleNamespace(benchmark=lambda fn, **options: try_config(fn))
        tuner = triton_heuristics.CachingAutotuner
        tensor_answers = {
            "method_attr_device": lambda tensor, tx: ConstantVariable.create(DEVICE),
            "method_attr_is_cuda": lambda tensor, tx: ConstantVariable.create(True),
            "method_attr_is_cpu": lambda tensor, tx: ConstantVariable.create(False),
        }
        for owner, attributes in (
            (
                torch._TorchCompileInductorWrapper,
                {"__call__": lambda *a, **kw: self._compile(*a, **kw)},
            ),
            (torch._TorchCompileWrapper, {"__call__": _only_eager(torch._TorchCompileWrapper.__call__)}),
            (CatchErrorsWrapper, {"__call__": _skipping_wavesim(CatchErrorsWrapper.__call__)}),
            (torch._dynamo.utils, {"run_node": _with_casts(torch._dynamo.utils.run_node)}),
            (TensorVariable, tensor_answers),
            (SubgraphTracer, {"create_proxy": _tracing_on_cpu(SubgraphTracer.create_proxy)}),
            (ExternKernelSchedulerNode, {"codegen": _counting(ExternKernelSchedulerNode.codegen)}),
            (DeviceProperties, {"create": staticmethod(_properties)}),
            (CpuInterface, {"raise_if_triton_unavailable": staticmethod(lambda device=None: None)}),
            (triton_helpers, {"set_driver_to_cpu": lambda: None}),
            (triton_heuristics, {"benchmarker": benchmarker}),
            (tuner, {"get_device_interface": lambda tuner: _Interface}),
            (tuner, {name: _recording(getattr(tuner, name)) for name in _SEARCHES}),
            (torch._C._dynamo.guards, {"_empty_strided_cpu": _allocate}),
        ):
            self._hooks.enter_context(replaced(owner, attributes))
        self._hooks.enter_context(torch_gpu_choices.activate())

    def follow_session(self) -> None:
        """Dynamo's guards cannot tell GPUs apart, so what was compiled for another device is dropped."""
        arch = current_stream().arch
        if arch is self._arch:
            return
        self._caches.close()
        self._arch = arch
        _forget_device()
        self._caches.callback(_forget_device)
        # Inductor would move Triton's cache into its own, for the rest of the process.
        if "TRITON_CACHE_DIR" not in os.environ:
            os.environ["TRITON_CACHE_DIR"] = triton.knobs.cache.dir
            self._caches.callback(os.environ.pop, "TRITON_CACHE_DIR", None)
        self._caches.enter_context(temporary_cache_dir(os.path.join(cache_dir(), "wavesim", arch.target)))

    def close(self) -> None:
        with self._hooks:
            self._caches.close()

    def _compile(self, backend: Any, graph: Any, inputs: Any, config_patches: Any = None) -> Any:
        arguments = enumerate(graph.graph.find_nodes(op="placeholder"))
        handed_on = {place for place, each in arguments if _goes_only_to_custom_operators(each)}
        patches = config_patches or {}
        settings = config.get_config_copy() | backend.config | patches
        if unsupported := [name for name in _UNSUPPORTED if settings[name]]:
            return _refusal(f"with {' and '.join(unsupported)}", "leave that option out")
        if settings["max_autotune"]:
            patches = patches | {"max_autotune_pointwise": True}
        with torch._functorch.config.patch(_AUTOGRAD_SETTINGS), torch_autocast.casting(is_tracing=True):
            compiled = self._compile_graph(backend, graph, inputs, config_patches=patches | _SETTINGS)

        def run(*args: Any) -> Any:
            # Dynamo also passes Python's numbers as host tensors without dimensions.
            used = (each for place, each in enumerate(args) if place not in handed_on)
            tensors = [each for each in used if isinstance(each, torch.Tensor)]
            on_host = [each for each in tensors if not is_on_device(each)]
            if on_host and (len(on_host) == len(tensors) or any(each.dim() for each in on_host)):
                _refusal("of code that takes host tensors", 'move them to "cuda" first')()
            return compiled(*args)

        return run
