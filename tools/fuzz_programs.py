"""The inputs of tools/fuzz.py that a running program gives: HIP calls, printf messages and variables."""

from __future__ import annotations

import contextlib
import functools
import io
import struct
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import Any

import numpy as np

import wavesim
from tools import mutations
from wavesim.api.stream import Stream
from wavesim.arch import load_arch
from wavesim.base.dtypes import as_dtype
from wavesim.engine.printf import formatted
from wavesim.frontends.hip_program import calls  # noqa: F401 (importing registers them)
from wavesim.frontends.hip_program.calling import CALLS, answer
from wavesim.frontends.hip_program.host import BadPointer, HostMemory
from wavesim.frontends.hip_program.runtime import Runtime, Thread
from wavesim.frontends.hip_program.sites import Site, Sites
from wavesim.frontends.hip_program.system import System
from wavesim.isa.program import Variable
from wavesim.runtime.variables import Variables

_START, _WORDS = 0x1000_0000_0000, 2048
# Sizes are small or impossible: gigabytes would look like a hang.
_NUMBERS = (0, 0, 0, 0, 1, 1, 1, 2, 3, 4, 8, 64, 256, 4096, 1 << 48, 1 << 63, (1 << 64) - 1)
_MAKERS = ("hipStreamCreate", "hipEventCreate", "hipGraphCreate", "hipMalloc", "hipHostMalloc")
# These wait for as long as the program wants, or start a compiler.
_LEFT_OUT = ("WaitValue", "BatchMemOp", "Callback", "HostFunc", "HostNode", "hiprtcCompile", "hiprtcLink")


class _SmallProgram(HostMemory):
    """A few pages in place of a process."""

    def __init__(self) -> None:
        super().__init__(-1, 0)
        self.cells = np.zeros(_WORDS, np.uint64)

    def _move(self, move: Any, address: int, data: memoryview) -> None:
        if not data.nbytes:
            return
        if not _START <= address <= _START + self.cells.nbytes - data.nbytes:
            raise BadPointer(address)
        own = self.cells.data.cast("B")[address - _START :][: data.nbytes]
        target, source = (data, own) if move.__name__ == "preadv" else (own, data)
        target[:] = source

    def is_gone(self) -> bool:
        return False


@contextlib.contextmanager
def _thread(host: HostMemory, major: int) -> Iterator[Thread]:
    system = System(Stream(load_arch("gfx942"), wavesim.Options()), 2)
    runtime = Runtime(system, host, Sites(-1), 0, major)
    with contextlib.closing(system.heap), system.lock, contextlib.redirect_stderr(io.StringIO()):
        try:
            yield Thread(runtime)
            runtime.run_pending(at_once=True)
        finally:
            runtime.release_memory(Site())
    if system.failures:
        raise system.failures[0]


def hip_calls(rng: Random, _: Path) -> None:
    """Requests whose words, and the memory behind them, are handles, pointers and odd numbers."""
    names, host = (
        sorted(name for name in CALLS if not any(each in name for each in _LEFT_OUT)),
        _SmallProgram(),
    )
    with _thread(host, rng.choice((5, 6, 7))) as thread:
        for name in _MAKERS:
            answer(thread, name, 0, [_START, 4096 * ("Malloc" in name), *[0] * 14])

        def word() -> int:
            things = [*thread.runtime.objects, *(each.start for each in thread.heap.live())] or [0]
            pointer = _START + 8 * rng.randrange(_WORDS // 8)
            return rng.choice((rng.choice(_NUMBERS), rng.choice(_NUMBERS), rng.choice(things), pointer))

        for _call in range(40):
            for place in rng.sample(range(_WORDS // 8), 16):
                host.cells[place] = word()
            answer(thread, rng.choice(names), 0, [word() for _ in range(16)])


def printf(rng: Random, _: Path) -> None:
    conversions = (
        f"%{rng.choice(('', '-', '+#', '0 '))}{rng.choice(('', '*', '7'))}{rng.choice(('', '.', '.*', '.3'))}"
        f"{rng.choice(('', 'hh', 'll', 'z', 'L'))}{rng.choice('diouxXfFeEgGaAcspn%')}"
        for _ in range(3)
    )
    text = mutations.of_text(" ".join(conversions), rng).encode(errors="replace")
    words = [
        rng.choice((rng.getrandbits(64), rng.choice(_NUMBERS), 0x7FF << 52)) for _ in range(rng.randrange(9))
    ]
    formatted(text + bytes(8 - len(text) % 8) + struct.pack(f"{len(words)}Q", *words))


@functools.cache
def _values() -> list[Any]:
    numbers = [0, -1, 2.5, 1e300, float("nan"), 1 << 63, 1 << 200, 1j, True, None, "2", b"", bytes(8), {}]
    types = ("i1", "u4", ">i4", "f2", "f8", "?", "c8", "M8[s]", "i2,i2", "V4")
    return [*numbers, *(np.ones(shape, each) for each in types for shape in ((), 0, 2, (2, 2)))]


def variables(rng: Random, _: Path) -> None:
    """Anything that Python or a launch file may assign to a module's variable."""
    dtype, shape = (
        rng.choice((None, "float32", "int8", "uint64", "bfloat16", "bool")),
        rng.choice(((), (2,), (2, 2))),
    )
    size = as_dtype(dtype or "int32").itemsize * int(np.prod(shape))
    variable = Variable(
        "x", "x", 0, size, True, dtype, shape, rng.choice((True, False, None)), rng.random() < 0.9
    )
    value = rng.choice(
        (lambda: rng.choice(_values()), lambda: rng.choices(_values(), k=rng.choice((1, 2, 4))))
    )()
    Variables("k.s", {variable: np.zeros(size, np.uint8)})[rng.choice(("x",) * 9 + ("y",))] = value
