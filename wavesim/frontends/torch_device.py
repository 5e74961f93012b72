"""Serves torch's "cuda" device from host memory.

A tensor is on the device if its storage is marked so. What is computed from such a tensor is too, and moving
between host and device copies, so that a kernel cannot change the original that a script compares with.
"""

from __future__ import annotations

import contextlib
import functools
import re
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
import torch.utils._device
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode, _get_current_function_mode_stack
from torch.utils import checkpoint

from wavesim.api.stream import open_stream
from wavesim.frontends import memory, torch_autocast, torch_compile, torch_runtime
from wavesim.frontends.hooks import replaced
from wavesim.frontends.session import refuse_in_capture
from wavesim.frontends.torch_budget import charge_beforehand
from wavesim.frontends.torch_custom_ops import CudaKernels
from wavesim.frontends.torch_runtime import names_gpu
from wavesim.frontends.torch_storage import is_marked, is_on_device, marked, put_on_device, tensors_in
from wavesim.runtime.session_log import HostOperation, Role

_HOST = torch.device("cpu")
_Tensor: Any = torch.Tensor
# What a tensor on the device says of itself.
_ANSWERS = {
    _Tensor.device.__get__: torch_runtime.DEVICE,
    _Tensor.is_cuda.__get__: True,
    _Tensor.is_cpu.__get__: False,
    _Tensor.get_device: 0,
}
# These are the same wherever a tensor is, and a launch asks them often.
_QUERIES = {
    *(getattr(_Tensor, name).__get__ for name in ("dtype", "shape", "ndim")),
    *(_Tensor.size, _Tensor.stride, _Tensor.dim, _Tensor.numel, _Tensor.element_size),
    _Tensor.is_contiguous,
}
_READ_ON_HOST = {_Tensor.tolist, _Tensor.numpy, _Tensor.__array__}
_IN_PLACE = re.compile(r"(?!requires_grad|detach).*[^_]_|__setitem__")
_LEAVE_UNWRITTEN = {
    *(torch.empty, torch.empty_like, torch.empty_strided, torch.empty_permuted),
    *(_Tensor.new_empty, _Tensor.new_empty_strided),
}

# On a GPU these sum halves in float32. On the CPU they may not, and scripts take them for the reference.
_SUMS_IN_FLOAT32 = {
    getattr(torch.nn.functional, name) for name in ("layer_norm", "group_norm", "rms_norm", "linear")
} | {
    getattr(owner, name) for owner in (torch, _Tensor) for name in ("matmul", "mm", "bmm", "addmm", "baddbmm")
}


def _move(tensor: torch.Tensor, to_device: bool, **options: Any) -> torch.Tensor:
    crosses = to_device != is_on_device(tensor)
    moved = tensor.to(_HOST, **options | {"copy": options.get("copy", False) or crosses})
    if to_device:
        put_on_device(moved)
    if crosses and moved.grad_fn:  # its gradient goes the other way
        moved.grad_fn.register_hook(functools.partial(_move_gradient, not to_device))
    return moved


def _move_gradient(to_device: bool, gradients: Any, _: Any) -> Any:
    return None if gradients[0] is None else (_move(gradients[0], to_device),)


def _to(tensor: torch.Tensor, *args: Any, **options: Any) -> torch.Tensor:
    if args and isinstance(args[0], torch.Tensor):
        args = (torch_runtime.DEVICE if is_on_device(args[0]) else args[0].device, args[0].dtype, *args[1:])
    elif args and isinstance(args[0], torch.dtype | type):
        args = (options.pop("device", None), *args)
    options |= dict(zip(("device", "dtype", "non_blocking", "copy"), args, strict=False))
    device = options.pop("device", None)
    if device is None:
        return _move(tensor, is_on_device(tensor), **options)
    if names_gpu(device) or torch.device(device).type == "cpu":
        return _move(tensor, names_gpu(device), **options)
    return tensor.to(device, **options)


def _cuda(tensor: torch.Tensor, device: Any = None, non_blocking: bool = False, **options: Any) -> Any:
    return _move(tensor, True, **options)


def _type(tensor: torch.Tensor, dtype: Any = None, *args: Any, **options: Any) -> Any:
    """A type such as "torch.cuda.FloatTensor" names the device too."""
    if dtype is None:
        return tensor.type().replace("torch.", "torch.cuda.") if is_on_device(tensor) else tensor.type()
    if isinstance(dtype, torch.dtype):
        return _to(tensor, dtype)
    name = dtype if isinstance(dtype, str) else f"{dtype.__module__}.{dtype.__name__}"
    return _move(
        tensor, ".cuda." in name, dtype=torch.empty(0, device=_HOST).type(name.replace(".cuda.", ".")).dtype
    )


def _data_ptr(tensor: torch.Tensor) -> int:
    memory.expose(tensor.untyped_storage())
    return tensor.data_ptr()


def _untyped_storage(tensor: torch.Tensor) -> Any:
    """It has a `data_ptr` too. That of a subclass may be only a stand-in."""
    storage = tensor.untyped_storage()
    if type(tensor) in (torch.Tensor, torch.nn.Parameter) and is_marked(storage):
        memory.expose(storage)
    return storage


def _register_hook(tensor: torch.Tensor, hook: Callable[..., Any]) -> Any:
    def on_device(gradient: Any) -> Any:
        put_on_device(gradient)
        return hook(gradient)

    return tensor.register_hook(on_device if is_on_device(tensor) else hook)


def _in_float32(function: Callable[..., Any], args: Any, options: Mapping[str, Any]) -> Any:
    """Also serves `out_dtype`, which only a GPU has."""
    options = dict(options)
    if args and isinstance(args[-1], torch.dtype):
        *args, options["out_dtype"] = args
    dtype = options.pop("out_dtype", None)
    if dtype is None:
        dtypes = {tensor.dtype for tensor in tensors_in((*args, *options.values()))}
        if dtypes not in ({torch.float16}, {torch.bfloat16}) or torch.is_autocast_enabled("cuda"):
            return function(*args, **options)
        dtype = dtypes.pop()
    out = options.pop("out", None)

    def widened(value: Any) -> Any:
        return value.float() if isinstance(value, torch.Tensor) else value

    result = function(*map(widened, args), **{name: widened(x) for name, x in options.items()}).to(dtype)
    return result if out is None else out.resize_(result.shape).copy_(result)


def _one_hot(input: torch.Tensor, num_classes: int = -1) -> torch.Tensor:
    """The CPU's reads the values first, which a graph cannot capture."""
    if num_classes == -1:
        return torch.nn.functional.one_hot(input)
    return input.new_zeros((*input.shape, num_classes)).scatter(-1, input[..., None], 1)


def _taking_an_index(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a function that parses a device. A lone number is that of a GPU."""

    def named(device: Any) -> Any:
        return f"cuda:{device}" if isinstance(device, int) else device

    def call(*args: Any, **options: Any) -> Any:
        if "device" in options:
            options["device"] = named(options["device"])
        return function(*map(named, args[:1]), *args[1:], **options)

    return call


_METHODS: dict[Any, Callable[..., Any]] = {
    **{each: _taking_an_index(each) for each in (torch.device, torch._C._nn._parse_to)},
    _Tensor.to: _to,
    _Tensor.cuda: _cuda,
    _Tensor.type: _type,
    _Tensor.cpu: lambda tensor, **options: _move(tensor, False, **options),
    _Tensor.type_as: lambda tensor, other: _to(tensor, other),
    _Tensor.register_hook: _register_hook,
    _Tensor.data_ptr: _data_ptr,
    _Tensor.untyped_storage: _untyped_storage,
    _Tensor.pin_memory: lambda tensor, *args, **options: tensor.clone(),
}


def _on_device(function: Callable[..., Any], args: Any, options: Mapping[str, Any]) -> Any:
    if function in _SUMS_IN_FLOAT32:
        function, args, options = _in_float32, (function, args, options), {}
    elif function in (torch.histc, _Tensor.histc) and args and not args[0].is_floating_point():
        # Only a GPU's counts integers.
        return function(args[0].double(), *args[1:], **options).to(args[0].dtype)
    elif function is torch.nn.functional.scaled_dot_product_attention:
        # The CPU has only these, whichever the script has asked for.
        function = sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.MATH])(function)
    elif function is torch.nn.functional.one_hot:
        function = _one_hot
    elif function in _READ_ON_HOST:
        refuse_in_capture(function.__name__)
    elif isinstance(function, torch._ops.OpOverload | torch._ops.OpOverloadPacket):
        function = _cuda_kernels.serving(function)
    if torch.is_autocast_enabled("cuda"):
        with torch_autocast.casting():
            return function(*args, **options)
    return function(*args, **options)


def _made(result: Any, inputs: Any) -> list[torch.Tensor]:
    """The results with memory of their own. A host tensor that is copied into, or viewed, stays there."""
    if not (tensors := list(tensors_in(result))):
        return tensors
    given = {id(tensor.untyped_storage()) for tensor in tensors_in(inputs)}
    return [each for each in tensors if id(each.untyped_storage()) not in given]


def _traced(function: Any, args: Any, options: dict[str, Any]) -> Any:
    """What Dynamo traces of the mode. A graph's tensors are all on the device, so the host's end it."""
    device = options.get("device")
    if function is _Tensor.to and len(args) > 1 and isinstance(args[1], (str, torch.device)):
        device = args[1]
    if function is _Tensor.cpu or not (device is None or names_gpu(device)):
        torch._dynamo.graph_break()
    return function(*args, **options)


class _HostAsDevice(TorchFunctionMode):
    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        options = dict(kwargs or {})
        if torch.compiler.is_dynamo_compiling():
            return _traced(function, args, options)
        if function in _QUERIES or not (stream := open_stream()):  # a thread may outlive its session
            return function(*args, **options)
        if function in _METHODS:
            return _METHODS[function](*args, **options)
        if function in _ANSWERS and is_on_device(args[0]):
            return _ANSWERS[function]
        if options.get("pin_memory"):
            options["pin_memory"] = False
        inputs = (*args, *options.values())
        device = options.get("device")
        if device is None and function in torch.utils._device._device_constructors():
            device = torch.utils._device.CURRENT_DEVICE
        on_device = is_on_device(inputs) if device is None else names_gpu(device)
        if device is not None and on_device:
            options["device"] = _HOST
        if budget := stream.top.budget:
            charge_beforehand(budget, function, args, options)
        result = _on_device(function, args, options) if on_device else function(*args, **options)
        if function in (torch.as_tensor, torch.asarray) and device is not None:
            source = args[0] if args else options.get("data", options.get("obj"))
            shares = isinstance(source, torch.Tensor) or hasattr(source, "__array_interface__")
            if shares and on_device != is_on_device(source):
                return _move(result, on_device, copy=True)
        name = getattr(function, "__name__", "operation")
        made = _made(result, inputs) if on_device or budget else []
        is_timed = on_device and stream.role is Role.BENCHMARK and function not in _LEAVE_UNWRITTEN
        if is_timed and (made or "out" in options or _IN_PLACE.fullmatch(name)):
            stream.note(HostOperation(is_benchmarked=True))
        if made:
            if budget:
                budget.after_host_operation(name, sum(each.numel() for each in made))
            if on_device:
                put_on_device(made)
            for tensor in made if on_device and function in _LEAVE_UNWRITTEN else ():
                memory.leave_unwritten(tensor.untyped_storage())
        return result


_cuda_kernels = CudaKernels(_HostAsDevice)


def _restore_on_device(storage: Any, location: str) -> Any:
    return marked(storage) if names_gpu(location) else None


def _storage_to_device(storage: Any, device: Any = None, non_blocking: bool = False) -> Any:
    return storage if is_marked(storage) else marked(storage.clone())


@contextlib.contextmanager
def _loading_to_device() -> Iterator[None]:
    """Tensors are saved as the host's, so that their files also load without a session."""
    registry, entry = torch.serialization._package_registry, (0, lambda storage: None, _restore_on_device)
    registry.insert(0, entry)
    try:
        yield
    finally:
        registry.remove(entry)


class _AnyGenerator(type(torch.Generator)):  # type: ignore[misc]
    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, torch._C.Generator)


class _Generator(torch.Generator, metaclass=_AnyGenerator):
    def __new__(cls, device: Any = "cpu") -> Any:
        return torch._C.Generator(_HOST if names_gpu(device) else device)


def _with_device(function: Callable[..., Any]) -> Callable[..., Any]:
    """For code that starts without the mode: a thread, and the hooks and recomputations of `backward()`."""

    def call(*args: Any, **options: Any) -> Any:
        with _HostAsDevice():
            return function(*args, **options)

    return call


def _starting_with_device(start: Callable[[Any], None]) -> Callable[[Any], None]:
    def start_thread(thread: Any) -> None:
        thread.run = _with_device(thread.run)
        start(thread)

    return start_thread


def _without_device(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any) -> Any:
        with torch._C.DisableTorchFunction():
            return function(*args)

    return call


def _in_backward(apply: Callable[..., Any]) -> Callable[..., Any]:
    """torch works out gradients where the mode cannot see it."""

    def apply_on_device(context: Any, *gradients: Any) -> Any:
        put_on_device(gradients)
        return apply(context, *gradients)

    return apply_on_device


@contextlib.contextmanager
def activate() -> Iterator[None]:
    backward = torch.autograd.function.BackwardCFunction
    entries = [name for name in ("apply", "apply_boxed") if name in vars(backward)]
    # A checkpoint compares what its tensors said within an operation, where they are the host's.
    checks = checkpoint._allowed_determinism_checks_to_fns
    checks = {name: _without_device(each) for name, each in checks.items()}
    had_default = any(
        isinstance(mode, torch.utils._device.DeviceContext) for mode in _get_current_function_mode_stack()
    )
    with (
        torch_runtime.activate(),
        torch_compile.activate(),
        contextlib.closing(_cuda_kernels),
        _loading_to_device(),
        replaced(_Tensor, {"record_stream": lambda tensor, stream: None}),
        replaced(torch.UntypedStorage, {"cuda": _storage_to_device}),
        replaced(torch, {"Generator": _Generator}),
        replaced(backward, {name: _in_backward(getattr(backward, name)) for name in entries}),
        replaced(torch.autograd, {"_engine_run_backward": _with_device(torch.autograd._engine_run_backward)}),
        replaced(threading.Thread, {"start": _starting_with_device(threading.Thread.start)}),
        replaced(checkpoint, {"_allowed_determinism_checks_to_fns": checks}),
        _HostAsDevice(),
    ):
        try:
            yield
        finally:
            if not had_default:
                torch.set_default_device(None)
