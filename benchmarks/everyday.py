"""Everyday Triton kernels: processor time over torch's for the same result.

python benchmarks/everyday.py [--gpu GPU] [NAME ...]

Everything runs on one thread. Times are the best of three, but for that of Triton's interpreter.
It exits with 1 if a geometric mean misses its goal.
"""

from __future__ import annotations

import argparse
import os
import statistics
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from unittest import mock

import threadpoolctl
import torch
from everyday_kernels import WORK
from figures import processor_seconds

import wavesim

MODES = {"results only": {"timing": False, "checks": False}, "defaults": {}}
GOALS = 5, 12


def _interpreted(name: str) -> float:
    with threadpoolctl.threadpool_limits(1):
        return processor_seconds(WORK[name](1).launch)


def ratios_of(name: str, gpu: str, with_interpreter: bool) -> list[float]:
    work, times = WORK[name](1), []
    for options in MODES.values():
        with wavesim.simulate(gpu, threads=1, **options):
            work.tensors[-1].zero_()
            times.append(processor_seconds(work.launch, repeat=3))
        work.check()
    baseline = processor_seconds(work.by_torch, repeat=3)
    if with_interpreter:  # Triton reads the variable on import
        with (
            mock.patch.dict(os.environ, TRITON_INTERPRET="1"),
            ProcessPoolExecutor(1, get_context("spawn")) as child,
        ):
            times.append(child.submit(_interpreted, name).result())
    return [each / baseline for each in times]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpu", default="mi300x")
    parser.add_argument("--no-interpreter", action="store_true", help="leave out Triton's interpreter")
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(WORK))
    arguments, rows = parser.parse_args(), []
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    torch.manual_seed(0)
    print(" " * 15, *(f"{each:>14}" for each in [*MODES, *["interpreter"] * (not arguments.no_interpreter)]))
    for name in arguments.names or WORK:
        rows.append(ratios_of(name, arguments.gpu, not arguments.no_interpreter))
        print(f"{name:15}", *(f"{each:13.1f}x" for each in rows[-1]), flush=True)
    means = [statistics.geometric_mean(column) for column in zip(*rows, strict=True)]
    print(f"{'geometric mean':15}", *(f"{each:13.1f}x" for each in means))
    print(f"{'goal':15}", *(f"{each:13}x" for each in GOALS))
    return 0 if all(mean <= goal for mean, goal in zip(means, GOALS, strict=False)) else 1


if __name__ == "__main__":
    sys.exit(main())
