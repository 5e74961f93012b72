"""What `advise` costs, over a default run of the same launch. Exits with 1 if that is more than ten times.

python benchmarks/advice.py [NAME ...]
"""

from __future__ import annotations

import sys
import warnings

import torch
from everyday_kernels import WORK
from figures import processor_seconds

import wavesim

MOST = 10


def ratio(name: str) -> float:
    work = WORK[name](1)
    with wavesim.simulate("mi300x", threads=1) as session:
        default = processor_seconds(work.launch, repeat=3)
    advised = processor_seconds(lambda: session.results[0].advise(seconds=0), repeat=2)
    print(f"{name:10}{default:6.2f} s, advice without recompiling {advised / default:.1f}x", flush=True)
    return advised / default


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    sys.exit(int(max(map(ratio, sys.argv[1:] or WORK)) > MOST))
