"""`torch.cuda.CUDAGraph`. As on a GPU, nothing runs during a capture, and its results are unwritten."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from wavesim.base.errors import InputError
from wavesim.frontends import memory
from wavesim.frontends.hooks import replaced
from wavesim.frontends.session import current_stream, refuse_in_capture
from wavesim.frontends.torch_custom_ops import is_python, run_implementation

_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
_NEED_VALUES = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
_ALLOCATE = {"empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided"}


def _on_meta(tensor: torch.Tensor) -> torch.Tensor:
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")


def _unwritten_result(operation: Any, args: Any, options: dict[str, Any]) -> Any:
    """Only the shapes are worked out, since the inputs may hold anything before a replay."""
    inputs = tree_leaves((args, options))
    args, options = tree_map_only(torch.Tensor, _on_meta, (args, options))
    originals = dict(zip(map(id, tree_leaves((args, options))), inputs, strict=True))
    try:
        result = operation(*args, **options | ({"device": "meta"} if "device" in options else {}))
    except RuntimeError:
        if _NEED_VALUES.intersection(operation.tags):
            refuse_in_capture(str(operation))
        raise

    def on_host(shaped: torch.Tensor) -> torch.Tensor:
        if (given := originals.get(id(shaped))) is not None:
            return given if given.shape == shaped.shape else given.resize_(shaped.shape)
        made = torch.empty_strided(shaped.shape, shaped.stride(), dtype=shaped.dtype, device="cpu")
        memory.leave_unwritten(made.untyped_storage())
        return made

    return tree_map_only(torch.Tensor, on_host, result)


def _step(operation: Any, *values: Any) -> Callable[[], None]:
    """It keeps the tensors' memory and shapes as they are now, whatever becomes of the tensors."""
    args, options, result = tree_map_only(torch.Tensor, torch.Tensor.detach, values)

    def run() -> None:
        with torch._C.DisableTorchFunction(), torch.inference_mode():
            fresh = operation(*args, **options)
            for output, value in zip(tree_leaves(result), tree_leaves(fresh), strict=True):
                # Of the statistics that only training needs, the CPU leaves some empty.
                if isinstance(value, torch.Tensor) and value.numel():
                    output.copy_(value)

    return run


class _Recorder(TorchDispatchMode):
    """Puts torch's own operations into a graph, between the launches."""

    def __init__(self, steps: list[Callable[[], object]]) -> None:
        super().__init__()
        self._steps = steps

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Skipping it takes importing it, which takes seconds."""
        return False

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        options = kwargs or {}
        # In inference mode `to` and `reshape` arrive whole, and pass for views although they may copy.
        if torch._C._dispatch_has_kernel_for_dispatch_key(operation.name(), _COMPOSITE):
            with self, torch._C.DisableTorchFunction():
                return operation._op_dk(_COMPOSITE, *args, **options)
        if operation.is_view or torch.Tag.inplace_view in operation.tags or operation.namespace == "profiler":
            return operation(*args, **options)
        if is_python(operation):
            with self:
                return run_implementation(operation, args, options)
        with torch._C.DisableTorchFunction():
            result = _unwritten_result(operation, args, options)
            if operation.overloadpacket.__name__ not in _ALLOCATE:
                self._steps.append(_step(operation, args, options, result))
        return result


class Graph:
    def __init__(self, *args: Any, **options: Any) -> None:
        self._steps: list[Callable[[], object]] | None = None
        self._capturing = contextlib.ExitStack()

    def capture_begin(self, *args: Any, **options: Any) -> None:
        self._steps = []
        self._capturing.enter_context(replaced(current_stream(), {"capture": self._steps}))
        self._capturing.enter_context(_Recorder(self._steps))

    def capture_end(self) -> None:
        self._capturing.close()

    def replay(self) -> None:
        if self._steps is None:
            raise InputError("this graph has captured nothing, so it cannot be replayed")
        for step in self._steps:
            step()

    def reset(self) -> None:
        self._steps = None

    def pool(self) -> None:
        """Graphs share no memory."""

    def instantiate(self) -> None:
        """A replay needs nothing more."""


@contextlib.contextmanager
def capture(cuda_graph: Graph, *args: Any, **options: Any) -> Iterator[None]:
    cuda_graph.capture_begin()
    try:
        yield
    finally:
        cuda_graph.capture_end()
