"""Six kernels in the bundled compiler against tuned Triton, in simulated time. See docs/compiler.md."""

from __future__ import annotations

import argparse
import functools
import math
import statistics
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import compiler_kernels
import compiler_rivals
import numpy as np
import torch
from torch import Tensor
from triton.runtime.errors import OutOfResources

import wavesim
import wavesim.compiler as wc
from wavesim.arch import load_arch

KERNELS = ("rmsnorm", "softmax", "transpose", "gemm", "attention", "decode")
TIMED = {"sample_only": True, "checks": False, "caches": "cold"}
MOST_EACH, MOST_AGAINST_AITER = 1.05, 1.15


def problem(
    name: str, arch: str, small: bool = False
) -> tuple[Sequence[Tensor], Callable[[], tuple[Tensor, Tensor]]]:
    """The arguments, and a function that gives the output and what it should be."""
    n = 512 if small else 4096

    def tensor(*shape: int) -> Tensor:
        return (torch.randn if small else torch.zeros)(shape, dtype=torch.bfloat16)

    if name in ("attention", "decode"):
        heads, queries, keys = (32, n // 2, n // 2) if name == "attention" else (64, 16, 4096)
        q, k, v, out = (tensor(2 if small else heads, rows, 128) for rows in (queries, keys, keys, queries))
        return (q, k, v, out), lambda: (
            out,
            (q.float() @ k.float().mT / math.sqrt(128)).softmax(2) @ v.float(),
        )
    if name in ("gemm", "transpose"):
        a, b, out = tensor(n, n), tensor(n, n), tensor(n, n)
        if name == "gemm":
            return (a, b, out), lambda: (out, a.float() @ b.float().T)
        return (a, out), lambda: (out, a.T)
    x, weight, out = tensor(8 if small else n, 4096), tensor(1, 4096), tensor(8 if small else n, 4096)
    if name == "softmax":
        return (x, out), lambda: (out, x.float().softmax(1))
    fp8 = torch.float8_e4m3fnuz if load_arch(arch).has("fp8_fnuz") else torch.float8_e4m3fn
    out, scales = torch.zeros(x.shape, dtype=fp8), torch.zeros(len(x), 1)
    normalised = functools.partial(torch.nn.functional.rms_norm, normalized_shape=(4096,), eps=1e-6)
    return (x, weight, out, scales), lambda: (out.float() * scales, normalised(x.float()) * weight)


def best_of_triton(name: str, arch: str) -> tuple[float, tuple]:
    """Microseconds, and the settings."""
    launcher, (arguments, _), times = getattr(compiler_rivals, name), problem(name, arch), []
    for settings in compiler_rivals.SETTINGS[launcher]:
        with wavesim.simulate(arch, keep_inputs=False, **TIMED) as session:
            try:
                launcher(*arguments, *settings)
            except OutOfResources:
                continue
        times.append((sum(each.microseconds for each in session.results), settings))
    return min(times)


def tuned(name: str, arch: str, arguments: Sequence[Tensor]) -> wc.Tuned:
    plan = getattr(compiler_kernels, name)
    return wc.tune(functools.partial(plan, load_arch(arch), *arguments), compiler_kernels.SETTINGS[plan])


def check(name: str, arch: str, our_settings: Mapping[str, Any], their_settings: tuple) -> None:
    """Both winners run whole at a small size, with the checks on, against torch."""

    def ours(*arguments: Tensor) -> None:
        for kernel, grid in getattr(compiler_kernels, name)(load_arch(arch), *arguments, **our_settings):
            findings = kernel.launch(grid).findings
            assert not [each for each in findings if each.severity == "error"], findings

    for run in (ours, lambda *arguments: getattr(compiler_rivals, name)(*arguments, *their_settings)):
        arguments, outputs = problem(name, arch, small=True)
        with wavesim.simulate(arch, timing=False):
            run(*arguments)
        got, expected = (each.float() for each in outputs())
        tolerance = 0.07 if name == "rmsnorm" else 0.01
        torch.testing.assert_close(got, expected, rtol=tolerance, atol=0.005 * float(expected.abs().max()))


def against_aiter(code_object: str, n: int = 8192) -> float:
    """Our time over that of aiter's bf16gemm_bf16_tn_256x256."""
    kernel, (a, b, c) = wavesim.load(code_object, arch="gfx950"), np.zeros((3, n, n), np.uint16)
    slots = [c, None, a, b, np.float32(1), np.float32(0), *[2 * n, 0] * 4, n, n, n, 1, 1, None, 0, None]
    # Each argument has 16 bytes, and the metadata lists the padding as parameters too.
    given = dict(zip(range(0, 16 * len(slots), 16), slots, strict=True))
    arguments = [given.get(each.offset) for each in kernel.parameters]
    arguments = [0 if each is None else each for each in arguments]
    theirs = kernel.run((n // 256, n // 256), 256, arguments, **TIMED).microseconds
    ours = tuned("gemm", "gfx950", [torch.from_numpy(each).view(torch.bfloat16) for each in (a, b, c)])
    print(f"gfx950 gemm at {n}^3: {ours.microseconds:.1f} us, aiter {theirs:.1f} us, {ours.settings}")
    return ours.microseconds / theirs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arch", nargs="*", default=["gfx942", "gfx950", "gfx1201"])
    parser.add_argument("--only", nargs="*", choices=KERNELS, default=KERNELS)
    parser.add_argument("--aiter", metavar="FILE", help="hsa/gfx950/bf16gemm/bf16gemm_bf16_tn_256x256.co")
    options, is_met = parser.parse_args(), True
    for arch in options.arch:
        ratios = []
        for name in options.only:
            ours, (theirs, settings) = tuned(name, arch, problem(name, arch)[0]), best_of_triton(name, arch)
            check(name, arch, ours.settings, settings)
            ratios.append(ours.microseconds / theirs)
            times = f"{ours.microseconds:8.1f} us, Triton {theirs:8.1f} us, ratio {ratios[-1]:.2f}"
            print(f"{arch:8}{name:10}{times}  {ours.settings} against {settings}", flush=True)
        print(f"{arch:8}geometric mean {statistics.geometric_mean(ratios):.2f}")
        is_met &= max(ratios) <= MOST_EACH and statistics.geometric_mean(ratios) < 1
    if options.aiter:
        is_met &= against_aiter(options.aiter) <= MOST_AGAINST_AITER
    sys.exit(not is_met)


if __name__ == "__main__":
    main()
