"""As the HIP twins, from a session; and the options that Triton is compiled with again."""

import numpy as np
import pytest

import wavesim

pytest.importorskip("triton")
from tests.advice import triton_twins

# The kind, the grids of the slow kernel and of its twin, n, the floats in and out, and the GPU.
CASES = {
    "fields": ("uncoalesced", 608, 608, 0, 608 * 1024 * 40, 608 * 1024, "mi300x"),
    "narrow": ("narrow", 32768, 4096, 0, 1 << 21, 1 << 21, "mi300x"),
    "prefetch": ("prefetch", 304, 304, 16, 304 * 16 * 2048, 304 * 64, "mi300x"),
    "pitch": ("stride", 832, 832, 2048, 832 * 64 * 2080, 832 * 64, "mi210"),
    "sharing": ("locality", 2432, 2432, 0, 304 * 16384, 2432, "mi300x"),
    "few": ("tail", 8, 304, 1 << 22, 1 << 22, 304, "mi300x"),
    "contended": ("atomics", 608, 608, 0, 608 * 1024, 16, "mi300x"),
    "largest": ("atomics", 4096, 512, 0, 1 << 21, 1, "mi300x"),
    "exponentials": ("slow-math", 608, 608, 64, 608 * 1024, 608 * 1024, "mi300x"),
    "division": ("slow-math", 608, 608, 64, 608 * 1024, 608 * 1024, "mi300x"),
}


def launched(kernel, grid, *args, arch="mi300x", **options):
    with wavesim.simulate(arch, checks=False, sample_only=True, keep_inputs="all") as session:
        kernel[grid](*args, **options)
    return session.results[0]


@pytest.mark.parametrize("name", CASES)
def test_the_first_advice_leads_to_the_twin(name):
    kind, *grids, n, inputs, outputs, arch = CASES[name]
    args = np.zeros(inputs, np.float32), np.zeros(outputs, np.float32), n
    slow, mended = (
        launched(getattr(triton_twins, name), (grid,), *args, is_mended, arch=arch)
        for grid, is_mended in zip(grids, (False, True), strict=True)
    )
    first, gain = slow.advise(seconds=0)[0], slow.microseconds / mended.microseconds
    assert first.kind == kind and first.where.startswith("triton_twins.py:") and gain > 1.1
    assert first.speedup >= 0.8 * gain if first.is_bound else first.speedup == pytest.approx(gain, rel=0.2)
    assert kind not in [each.kind for each in mended.advise(seconds=0)]


def test_a_renumbering_reaches_every_tile_once_in_a_grid_that_does_not_divide():
    width, height = 131, 19
    arrays = np.zeros((width + height) * 8192, np.float32), np.zeros(width * height, np.float32)
    advice = launched(triton_twins.tiles, (width, height), *arrays).advise(seconds=0)
    [steps] = [each.details for each in advice if each.kind == "locality"]
    code, reached = "\n".join(each.partition(": ")[2] for each in steps), []
    for number in range(width * height):
        exec(code, names := {"id": number})
        reached.append((names["row"], names["column"]))
    assert sorted(reached) == list(np.ndindex(height, width))


def attention(**options):
    q, k, v = np.random.default_rng(0).standard_normal((3, 256, 128)).astype(np.float16)
    return launched(triton_twins.attention, (2, 1), q, k, v, np.zeros_like(q), 256, 128, 64, 128, **options)


def test_spills_lead_with_the_option_that_ends_them():
    slow, seen = attention(num_stages=1, waves_per_eu=4), []
    advice = slow.advise(progress=lambda done, total: seen.append(done))
    assert advice[0].kind == "scratch" and seen[:2] == [0, 1]

    settings = dict(each.split("=") for each in advice[0].change.removeprefix("launch with ").split(", "))
    mended = attention(
        **{"num_stages": 1, "waves_per_eu": 4} | {name: int(each) for name, each in settings.items()}
    )
    assert (
        advice[0].speedup == pytest.approx(slow.microseconds / mended.microseconds)
        and advice[0].speedup > 1.5
    )
    assert "scratch" not in [each.kind for each in mended.advise(seconds=0)]
    [option] = [each for each in advice if each.kind == "option"]
    gains = [float(row.split("x")[0]) for row in option.details]
    assert gains == sorted(gains, reverse=True) and any("kpack=2" in row for row in option.details)


def test_options_that_there_was_no_time_for_are_named():
    assert "kpack=2" in attention(num_stages=1, waves_per_eu=4).advise(seconds=0).note.partition("No time")[2]
