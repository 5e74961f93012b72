"""What `Kernel.banks` costs over a plain run of the benchmark GEMM, and how long a fix search takes."""

import json

import numpy as np
from figures import KERNELS, processor_seconds

import wavesim

SIZE = 1024
REPEAT = 2  # the first call compiles


def gemm(target: str) -> None:
    launch = json.loads((KERNELS / f"gemm_f16.{target}.json").read_text())
    kernel = wavesim.load(KERNELS / launch["code"])
    a, b = np.ones((2, SIZE, SIZE), np.float16)
    args = [a, b, np.zeros((SIZE, SIZE), np.float16), SIZE, SIZE, SIZE, None, None]
    shape = ((SIZE // 128) ** 2, launch["block"], args, launch["dynamic_lds"])
    plain = processor_seconds(lambda: kernel.run(*shape, checks=False, threads=1), REPEAT)
    banks = processor_seconds(lambda: kernel.banks(*shape, checks=False, threads=1), REPEAT)
    print(f"{SIZE}^3 GEMM on {target}: run {plain:.2f} s, banks {banks:.2f} s, ratio {banks / plain:.1f}")


def hopeless_search() -> None:
    """Scattered dwords over 64 KiB: no candidate ends the search early."""
    scattered = [("ds_read_b32", "((lane + 64 * k) * (lane + 7919) * 40503 >> 5) % 16000")]
    seconds = processor_seconds(
        lambda: wavesim.lds_conflicts("gfx942", scattered, element_bytes=4, loops={"k": 1024}), REPEAT
    )
    print(f"search over 1,024 scattered accesses: {seconds:.2f} s")


if __name__ == "__main__":
    gemm("gfx942")
    gemm("gfx1100")
    hopeless_search()
