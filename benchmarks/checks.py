"""What all the checks together cost on everyday Triton kernels. Exits with 1 if a figure misses its goal.

python benchmarks/checks.py [--gpu GPU] [--scale N] [NAME ...]

Time is that of the processor, on one thread and without timing, where the checks' share is largest.
Memory is what the checks add to the peak, over the bytes of the launch's writable arrays, which are
all of them here. It is also given over those of the one array that the kernel does write.
"""

from __future__ import annotations

import argparse
import ctypes
import gc
import sys
import warnings
from pathlib import Path

import torch
from everyday_kernels import WORK, Work
from figures import processor_seconds

import wavesim

MOST_TIME, MOST_MEMORY = 2, 1
_PR_SET_THP_DISABLE = 41


def seconds(work: Work, gpu: str, checks: bool) -> float:
    with wavesim.simulate(gpu, threads=1, timing=False, checks=checks) as session:
        # A session's first launch also copies its inputs, which would hide what the checks take.
        taken = processor_seconds(work.launch, repeat=2)
    work.check()
    assert not [each for each in session.results[-1].findings if each.severity == "error"]
    return taken


def _status(name: str) -> int:
    return 1024 * int(Path("/proc/self/status").read_text().partition(f"{name}:")[2].split()[0])


def peak_bytes(work: Work, gpu: str, checks: bool) -> int:
    """What the launch adds to the process's resident memory at most. This needs Linux and glibc."""
    libc = ctypes.CDLL(None)
    libc.prctl(_PR_SET_THP_DISABLE, 1, 0, 0, 0)  # huge pages would round both runs' copies of the inputs
    gc.collect()
    libc.malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before = _status("VmRSS")
    with wavesim.simulate(gpu, threads=1, timing=False, checks=checks):
        work.launch()
    libc.prctl(_PR_SET_THP_DISABLE, 0, 0, 0, 0)
    return _status("VmHWM") - before


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpu", default="mi300x")
    parser.add_argument("--scale", type=int, default=1, help="multiplies the size of each launch")
    parser.add_argument("--rounds", type=int, default=3, help="of which the fastest counts")
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(WORK))
    arguments, all_met = parser.parse_args(), True
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    torch.manual_seed(0)
    for name in arguments.names or WORK:
        work = WORK[name](arguments.scale)
        rounds = [[seconds(work, arguments.gpu, on) for on in (False, True)] for _ in range(arguments.rounds)]
        plain, checked = map(min, zip(*rounds, strict=True))
        added = peak_bytes(work, arguments.gpu, True) - peak_bytes(work, arguments.gpu, False)
        share, of_output = added / sum(each.nbytes for each in work.tensors), added / work.tensors[-1].nbytes
        met = checked <= MOST_TIME * plain and share <= MOST_MEMORY
        all_met &= met
        print(
            f"{name:10}{plain:6.2f} s, with checks {checked / plain:.2f}x; "
            f"{added / 2**20:6.1f} MiB, {share:4.0%} of its arrays and {of_output:.0%} of its output: "
            f"{'met' if met else 'MISSED'}",
            flush=True,
        )
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
