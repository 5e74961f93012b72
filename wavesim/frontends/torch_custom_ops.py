"""Runs a custom operator's CUDA implementation, although the dispatcher sees tensors on the CPU."""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Callable
from typing import Any

import torch

from wavesim.frontends.torch_storage import is_on_device

_Key = torch._C.DispatchKey
_CUDA = torch._C.DispatchKeySet(_Key.CUDA)
_BACKENDS = torch._C._dispatch_keyset_full_after(_Key.BackendSelect)
_NATIVE_KERNEL = re.compile(r"^(CUDA|Composite)\S*: registered at \S+\.(cpp|cc|cxx|cu|hip|h):", re.MULTILINE)


class CudaKernels:
    """`device_mode` serves the "cuda" device, which torch switches off within an operator."""

    def __init__(self, device_mode: Callable[[], contextlib.AbstractContextManager[Any]]) -> None:
        self._device_mode = device_mode
        self._libraries: dict[Any, Any] = {}

    def serving(self, operator: Any) -> Callable[..., Any]:
        """What to call for an operator, or a packet of overloads, whose arguments are on the device."""
        is_packet = isinstance(operator, torch._ops.OpOverloadPacket)
        overloads = [getattr(operator, name) for name in operator.overloads()] if is_packet else [operator]
        for overload in overloads:
            if not is_python(overload):
                continue
            if overload.has_kernel_for_dispatch_key(_Key.CompositeImplicitAutograd):
                if len(overloads) == 1 and not overload.has_kernel_for_dispatch_key(_Key.CUDA):
                    return functools.partial(self._decompose, overload)
            else:
                self._redirect(overload)
        return operator

    def _decompose(self, overload: Any, *args: Any, **options: Any) -> Any:
        with self._device_mode():
            return overload.redispatch(_CUDA, *args, **options)

    def _redirect(self, overload: Any) -> None:
        """BackendSelect comes after autograd, so a registered derivative still applies."""
        has_cuda = torch._C._dispatch_has_computed_kernel_for_dispatch_key(overload.name(), "CUDA")
        if not has_cuda or overload.has_kernel_for_dispatch_key(_Key.BackendSelect):
            return

        def select(keys: Any, *args: Any, **options: Any) -> Any:
            if not is_on_device((*args, *options.values())):
                return overload.redispatch(keys & _BACKENDS, *args, **options)
            with self._device_mode():
                return overload.redispatch(_CUDA, *args, **options)

        library = self._libraries[overload] = torch.library.Library(overload.namespace, "IMPL")
        library.impl(overload, select, "BackendSelect", with_keyset=True)

    def close(self) -> None:
        while self._libraries:
            self._libraries.popitem()[1]._destroy()


def run_implementation(overload: Any, args: Any, options: dict[str, Any]) -> Any:
    """From within a dispatch mode, which then sees what the operator does."""
    key = _Key.BackendSelect if overload.has_kernel_for_dispatch_key(_Key.BackendSelect) else _Key.CPU
    return overload.redispatch(torch._C.DispatchKeySet(key).add(_Key.CPU), *args, **options)


def is_python(overload: Any) -> bool:
    """Compiled code for a GPU cannot run here; such an operator keeps its CPU kernel."""
    if overload.namespace in ("aten", "prim", "prims"):
        return False
    name = overload.name()
    return torch._C._dispatch_has_kernel(name) and not _NATIVE_KERNEL.search(torch._C._dispatch_dump(name))
