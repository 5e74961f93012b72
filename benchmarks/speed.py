"""wavesim's speed as ratios to baselines from the same run. Exits with 1 if a figure misses its floor.

python benchmarks/speed.py
"""

from __future__ import annotations

import argparse
import os
import sys

# These can hold OpenBLAS to a slow kernel, which would flatter the ratio. It reads them on import.
for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(variable, None)

from cliffs import distinct_literals, global_atomics, slow_instructions  # noqa: E402
from growth import large_gemm, many_launches, scaling  # noqa: E402
from latency import compile_gemm, long_kernel, repeat_launch, start_up  # noqa: E402
from programs import hip_program  # noqa: E402
from rates import gemm_f16, valu_loop  # noqa: E402
from scripts import torch_launch  # noqa: E402

BENCHMARKS = (
    valu_loop,
    gemm_f16,
    slow_instructions,
    global_atomics,
    distinct_literals,
    large_gemm,
    scaling,
    many_launches,
    repeat_launch,
    torch_launch,
    long_kernel,
    compile_gemm,
    start_up,
    hip_program,
)


def main() -> int:
    benchmarks = {benchmark.__name__: benchmark for benchmark in BENCHMARKS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=benchmarks, action="append")
    all_met = True
    for name in parser.parse_args().only or benchmarks:
        for figure in benchmarks[name]():
            goal = f"{figure.goal}: {'met' if figure.met else 'MISSED'}" if figure.goal else ""
            print(f"{figure.name:40} {figure.value:52} {goal}".rstrip(), flush=True)
            all_met &= figure.met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
