"""Which of torch's storages are on the simulated GPU, and how much of its memory they take."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar

import torch

_MARK = "_on_simulated_gpu"
_BLOCK = 512  # bytes, to which torch's allocator rounds up


class DeviceMemory:
    """A storage on the device holds one, so that its bytes count for as long as it lives."""

    allocated: ClassVar[int] = 0
    peak: ClassVar[int] = 0

    def __init__(self, size: int) -> None:
        self._size = -(-size // _BLOCK) * _BLOCK
        DeviceMemory.allocated += self._size
        DeviceMemory.peak = max(self.peak, self.allocated)

    def __del__(self) -> None:
        type(self).allocated -= self._size

    @classmethod
    def reset_peak(cls) -> None:
        cls.peak = cls.allocated


def tensors_in(value: Any) -> Iterator[torch.Tensor]:
    """Those with a storage, in arguments or results."""
    if isinstance(value, torch.Tensor):
        while torch._C._functorch.is_functorch_wrapped_tensor(value):  # within vmap or grad
            value = torch._C._functorch.get_unwrapped(value)
        if torch._C._has_storage(value):
            yield value
    elif isinstance(value, list | tuple) and value and not isinstance(value[0], float):
        for item in value:
            yield from tensors_in(item)


def is_marked(storage: Any) -> bool:
    return hasattr(storage, _MARK)


def marked(storage: Any) -> Any:
    if not is_marked(storage):
        setattr(storage, _MARK, DeviceMemory(storage.nbytes()))
    return storage


def is_on_device(value: Any) -> bool:
    with torch._C.DisableTorchFunction():
        return any(is_marked(tensor.untyped_storage()) for tensor in tensors_in(value))


def put_on_device(value: Any) -> None:
    with torch._C.DisableTorchFunction():
        for tensor in tensors_in(value):
            if tensor.is_cpu:
                marked(tensor.untyped_storage())
