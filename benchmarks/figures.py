"""What the benchmarks share."""

from __future__ import annotations

import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parent.parent
KERNELS = ROOT / "tests" / "kernels" / "bench"
TARGET = "gfx942"
GEMM_TILE, GEMM_LDS = 128, {"gfx942": 32768, "gfx950": 68016}


class Figure(NamedTuple):
    name: str
    value: str
    goal: str = ""
    met: bool = True


def processor_seconds(action: Callable[[], object], repeat: int = 1) -> float:
    """The least processor time that one of `repeat` calls takes."""
    return min(timeit.repeat(action, timer=time.process_time, number=1, repeat=repeat))


def best_in_turns(*actions: Callable[[], Any]) -> list[float]:
    """The shortest of five times for each. They take turns, so that a change in the host's load hits all."""
    rounds = [[timeit.timeit(action, number=1) for action in actions] for _ in range(5)]
    return [min(times) for times in zip(*rounds, strict=True)]


def best_of_three(action: Callable[[], Any]) -> tuple[float, Any]:
    """The shortest time in seconds, and the last outcome."""
    seconds = []
    for _ in range(3):
        outcome, start = None, time.perf_counter()  # two outcomes at once would count as memory
        outcome = action()
        seconds.append(time.perf_counter() - start)
    return min(seconds), outcome
