"""Each slow kernel gets its rule's advice first. The expected gain is its twin's, simulated on its own."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

SOURCE = Path(__file__).with_name("twins.hip")


class Twins(NamedTuple):
    kind: str
    grid: int
    n: int
    inputs: int = 0  # floats, if more than one for each thread
    outputs: int = 0
    mended_grid: int = 0
    arch: str = "mi300x"
    block: int = 256


CASES = {
    "banks": Twins("bank-conflict", 304, 128),
    "fields": Twins("uncoalesced", 2432, 0, inputs=2432 * 256 * 40),
    "narrow": Twins("narrow", 32768, 0, 1 << 21, 1 << 21, mended_grid=4096),
    "indexed": Twins("scratch", 304, 4),
    "spills": Twins("scratch", 304, 16),
    "crowded_lds": Twins("occupancy", 9728, 1),
    "bounded_lds": Twins("occupancy", 9728, 1),
    "prefetch": Twins("prefetch", 304, 16, inputs=304 * 17 * 1024),
    "strict": Twins("strict-wait", 304, 16, inputs=304 * 17 * 256),
    "pitch": Twins("stride", 3328, 4096, inputs=3328 * 4 * 4128, arch="mi210"),
    "sharing": Twins("locality", 2432, 16, inputs=304 * 16 * 1024),
    "few": Twins("tail", 8, 1 << 19, 1 << 21, 304 * 256, mended_grid=304),
    "long_last": Twins("tail", 4864, 128, block=1024),
    "contended": Twins("atomics", 1216, 0, outputs=16),
    "branches": Twins("divergence", 608, 1024),
    "division": Twins("slow-math", 608, 128),
    "doubles": Twins("slow-math", 104, 512, arch="rx7900xtx"),
    "sines": Twins("slow-math", 608, 32),
    "unrolled": Twins("instruction-cache", 4, 4, block=64),
}


@pytest.mark.parametrize("name", CASES)
def test_the_first_advice_leads_to_the_twin(hip_kernel, name, request):
    if name == "sines":
        request.getfixturevalue("rocm_headers")
    case = CASES[name]
    buffers = [np.zeros(size or case.grid * case.block, np.float32) for size in (case.inputs, case.outputs)]
    args = [*buffers, case.n]
    slow, mended = (hip_kernel(SOURCE, f"{name}_{twin}", case.arch) for twin in ("slow", "mended"))
    first = slow.advise(case.grid, case.block, args)[0]
    assert not args[1].any()
    assert first.kind == case.kind and first.where.startswith("twins.hip:")

    grid = case.mended_grid or case.grid
    before = slow.run(case.grid, case.block, args, sample_only=True, checks=False).microseconds
    gain = before / mended.run(grid, case.block, args, sample_only=True, checks=False).microseconds
    assert gain > 1.1
    assert first.speedup >= 0.8 * gain if first.is_bound else first.speedup == pytest.approx(gain, rel=0.2)
    assert case.kind not in [each.kind for each in mended.advise(grid, case.block, args)]
