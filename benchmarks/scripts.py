"""What a Triton launch on torch's tensors costs beyond the simulation. It needs the triton extra."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from figures import TARGET, Figure, processor_seconds

import wavesim
from wavesim.api.result import run_launch
from wavesim.runtime.launch import Launch
from wavesim.timing.residency import Residency

SIZE, TURNS = 1024, 500


def torch_launch() -> Iterator[Figure]:
    """The baseline launches the same code on NumPy arrays, also with the caches that the last launch left."""
    import torch
    import triton
    import triton.language as tl

    @triton.jit
    def add(x, y, out, n, BLOCK: tl.constexpr):
        at = tl.arange(0, BLOCK)
        tl.store(out + at, tl.load(x + at, at < n) + tl.load(y + at, at < n), at < n)

    def as_a_script() -> None:
        add[(1,)](x, y, out, SIZE, BLOCK=SIZE)

    def alone() -> None:
        run_launch(Launch.checked(kernel, 1, 256, [*arrays, SIZE, None, None], 0, wavesim.Options()), caches)

    with wavesim.simulate(TARGET) as session:
        x, y, out = (torch.ones(SIZE, device="cuda") for _ in range(3))
        as_a_script()
        kernel, arrays = session.results[0].kernel, [np.ones(SIZE, np.float32) for _ in range(3)]
        caches = Residency(kernel.arch)
        script, bare = np.median(
            [(processor_seconds(as_a_script), processor_seconds(alone)) for _ in range(TURNS)], axis=0
        )
    added = script - bare
    value = f"{added * 1e3:.2f} ms, {script / bare:.2f} times a bare launch"
    yield Figure("added to a launch by torch and Triton", value, "at most 1 ms", added <= 0.001)
