"""Copies of the memory that a launch started with, from which it can run again at any later time."""

from __future__ import annotations

import collections
import dataclasses
import threading
import weakref
from collections.abc import Callable, Hashable, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
from xxhash import xxh3_128_digest

from wavesim.base.dtypes import as_dtype
from wavesim.base.errors import InputError
from wavesim.runtime.allocations import bounds_of, bytes_of, joined_spans, owner_of
from wavesim.runtime.device import Device
from wavesim.runtime.launch import Launch
from wavesim.runtime.named_arguments import named_arguments
from wavesim.runtime.relocation import relocate

MOST_KEPT_BYTES = 1 << 30
_PAGE = 4096
_FREE_BYTES, _MOST_BYTES_OF_AN_INSTRUCTION = 1 << 22, 64 * 16


class View(NamedTuple):
    """An array or a tensor, without its memory."""

    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in bytes
    dtype: np.dtype | str  # the name may be one that NumPy lacks
    itemsize: int
    writable: bool = True

    @classmethod
    def of(cls, array: np.ndarray) -> View:
        layout = array.shape, array.strides, array.dtype, array.itemsize
        return cls(array.ctypes.data, *layout, array.flags.writeable)


Arguments = Callable[[], Mapping[str, Any]]  # gives them by name, with a View for each tensor


class Rerun(NamedTuple):
    """A launch on fresh copies of its inputs."""

    launch: Launch
    arguments: dict[str, Any]  # by name, with a typed and shaped array over those copies for each tensor

    def for_tool(self, tool: str, options: Mapping[str, Any], **fixed: Any) -> Rerun:
        """With other options; see `Options.overridden`."""
        chosen = self.launch.options.overridden(tool, options, **fixed)
        return self._replace(launch=dataclasses.replace(self.launch, options=chosen))


class _Copy:
    """Of one allocation. Launches share it for as long as the allocation stays the same."""

    def __init__(self, memory: np.ndarray, digest: bytes, may_be_unwritten: bool) -> None:
        self.start, self.data = memory.ctypes.data, memory.copy()
        self.digest, self.may_be_unwritten = digest, may_be_unwritten


class Inputs:
    """What one launch started with."""

    def __init__(self, keeper: Keeper, launch: Launch, arguments: Arguments | None) -> None:
        self._keeper, module = keeper, launch.kernel.module
        self._copies = [keeper.copy_of(array) for _, array in launch.arrays]
        self._variables = module.snapshot() if module.has_state else None
        self._reachable = {name: View.of(array) for name, array in launch.options.reachable.items()}
        self._launch = dataclasses.replace(
            launch,
            args=tuple(map(_without_memory, launch.args)),
            values=tuple((name, _without_memory(value)) for name, value in launch.values),
            options=launch.options.changed(reachable=(), progress=None),
            write=None,
            footprint=None,
            may_reach=None,
            await_store=None,
        )
        self._arguments = arguments and arguments()

    def add(self, memory: np.ndarray) -> None:
        """An allocation that a pointer leads to, before the launch first accesses it."""
        self._copies.append(self._keeper.copy_of(memory))
        self._reachable[f"array {len(self._copies)}, which a pointer leads to"] = View.of(memory)

    def restored(self) -> Rerun:
        memory, launch = _Memory(self._copies), self._launch
        kernel, moves = launch.kernel, [*memory.moves]
        if self._variables:
            module = kernel.module.copy_with(self._variables)
            segments = [each for segment, each in module.segments() if segment.writable]
            moves += [
                (old.ctypes.data, new)
                for (_, old), (_, new) in zip(kernel.module.segments(), module.segments(), strict=True)
            ]
            for each in segments:
                relocate(each, memory.moves)
            kernel = dataclasses.replace(kernel, module=module)
        for _, each in memory.moves:
            relocate(each, moves)

        def moved(value: Any) -> Any:
            if isinstance(value, View):
                return memory.array(value)
            relocate(data := np.frombuffer(value, np.uint8).copy(), moves)
            return data.tobytes()

        values = tuple((name, moved(value)) for name, value in launch.values)
        args = tuple(
            given if not isinstance(old, View) and new == old else _like(given, new)
            for given, (_, old), (_, new) in zip(launch.args, launch.values, values, strict=True)
        )
        reachable = {name: memory.array(view) for name, view in self._reachable.items()}
        options = launch.options.changed(reachable=reachable)
        again = dataclasses.replace(launch, kernel=kernel, args=args, values=values, options=options)
        if self._arguments is None:
            return Rerun(again, named_arguments(again))
        named = {
            name: moved(each) if isinstance(each, View) else each for name, each in self._arguments.items()
        }
        return Rerun(again, named)


def _without_memory(value: Any) -> Any:
    return View.of(value) if isinstance(value, np.ndarray) else value


def _like(given: Any, packed: bytes | np.ndarray) -> Any:
    return np.frombuffer(packed, np.uint64)[0] if isinstance(given, int | np.integer) else packed


class _Memory:
    """New allocations with the contents of some copies, aligned as the old ones were."""

    def __init__(self, copies: list[_Copy]) -> None:
        self.moves: list[tuple[int, np.ndarray]] = []
        for low, high in joined_spans((each.start, each.start + len(each.data)) for each in copies):
            pages = np.empty(high - low + _PAGE, np.uint8)
            # Through a memoryview, it is an allocation of its own, which starts where the old one did.
            new = np.frombuffer(pages.data[(low - pages.ctypes.data) % _PAGE :][: high - low], np.uint8)
            allocation = Device.memory.add(new)
            for each in reversed(copies):
                if low <= each.start and each.start + len(each.data) <= high:
                    new[each.start - low :][: len(each.data)] = each.data
                    allocation.may_be_unwritten |= each.may_be_unwritten
            self.moves.append((low, new))

    def array(self, view: View) -> np.ndarray:
        try:
            dtype = as_dtype(view.dtype)
        except TypeError:
            dtype = np.dtype(f"u{view.itemsize}")
        if 0 in view.shape:
            return np.empty(view.shape, dtype)
        low, memory = next(each for each in reversed(self.moves) if each[0] <= view.address)
        array = np.ndarray(view.shape, dtype, memory, view.address - low, view.strides)
        array.flags.writeable = view.writable
        return array


class Kept:
    """A result's hold on its inputs, which a Keeper may take away."""

    def __init__(self, inputs: Inputs | None, why_not: str = "") -> None:
        self.inputs, self.why_not = inputs, why_not

    def restored(self, kernel: str) -> Rerun:
        if self.inputs is None:
            raise InputError(f"the inputs of this launch of {kernel} were not kept: {self.why_not}")
        return self.inputs.restored()


class Keeper:
    """Keeps the inputs of a session's launches: with True as far as that is cheap, with "all" of each."""

    def __init__(self, keeps: bool | Literal["all"]) -> None:
        self._keeps, self._bytes, self._lock = keeps, 0, threading.Lock()
        self._latest: weakref.WeakValueDictionary[tuple[int, int], _Copy] = weakref.WeakValueDictionary()
        self._instructions: dict[Hashable, int] = {}  # of the last launch of each kernel and shape
        self._repeats: collections.deque[Kept] = collections.deque()
        self._firsts: collections.deque[Kept] = collections.deque()

    def copy_of(self, array: np.ndarray) -> _Copy:
        owner = owner_of(array)
        memory, allocation = bytes_of(owner), Device.memory.add(owner, array.flags.writeable)
        digest = xxh3_128_digest(memory.data)  # comparing would read twice as much
        with self._lock:
            last = self._latest.get(place := (allocation.start, allocation.end))
            if last and (last.digest, last.may_be_unwritten) == (digest, allocation.may_be_unwritten):
                return last
            made = self._latest[place] = _Copy(memory, digest, allocation.may_be_unwritten)
            self._count(len(memory))
            weakref.finalize(made, self._count, -len(memory))
            return made

    def _count(self, size: int) -> None:
        self._bytes += size

    def before(self, launch: Launch, arguments: Arguments | None) -> Kept:
        if not self._keeps:
            return NOT_KEPT
        if self._keeps == "all":
            return Kept(Inputs(self, launch, arguments))
        size = sum(dict(map(_start_and_size, (array for _, array in launch.arrays))).values())
        earlier = self._instructions.get(_shape_of(launch))
        if size > MOST_KEPT_BYTES:
            return Kept(None, _TOO_MUCH)
        if earlier is not None and size > _FREE_BYTES + earlier * _MOST_BYTES_OF_AN_INSTRUCTION:
            return Kept(None, _TOO_SPARSE)
        kept = Kept(Inputs(self, launch, arguments))
        (self._firsts if earlier is None else self._repeats).append(kept)
        return kept

    def after(self, launch: Launch, instructions: int) -> None:
        if self._keeps is not True:
            return
        self._instructions[_shape_of(launch)] = instructions
        while self._bytes > MOST_KEPT_BYTES and (oldest_first := self._repeats or self._firsts):
            dropped = oldest_first.popleft()
            dropped.inputs, dropped.why_not = None, _TOO_MUCH


_REMEDY = 'give keep_inputs="all" to wavesim.simulate'
_TOO_MUCH = f"a session keeps {MOST_KEPT_BYTES >> 30} GiB of them; {_REMEDY}"
_TOO_SPARSE = f"it repeats an earlier one, on arrays far larger than it can have touched; {_REMEDY}"
NOT_KEPT = Kept(None, "it was a trial of a tuning, or ran in a child process or without keep_inputs")


def _shape_of(launch: Launch) -> Hashable:
    return launch.kernel, launch.grid, launch.block


def _start_and_size(array: np.ndarray) -> tuple[int, int]:
    low, high = bounds_of(owner_of(array))
    return low, high - low
