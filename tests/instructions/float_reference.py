"""Floating-point formats and exact rounding, for the cases of the float families.

Cases are written for 64 lanes; `for_target` keeps those that a target has, and halves them for wave32.
"""

import dataclasses
import functools
import math
import re
from fractions import Fraction

import ml_dtypes
import numpy as np

from tests.instructions.case import Case, default_wave_size, register_range
from wavesim.isa.targets import mnemonics

LANES = 64
DTYPES = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64}
NEAREST, UP, DOWN, TO_ZERO = range(4)
KEEP_DENORMALS, DX10_CLAMP, IEEE, FP16_OVFL = 0xF0, 1 << 8, 1 << 9, 1 << 23
OLD = 0x4B3C5A69  # what a destination holds beforehand


def rounded(x, dtype, rounding=NEAREST):
    """The value of `dtype` that an exact number rounds to, as a Python float."""
    if (not isinstance(x, Fraction) and not math.isfinite(x)) or x == 0:
        return float(x)
    info, exact = ml_dtypes.finfo(dtype), Fraction(x)
    power = exact.numerator.bit_length() - exact.denominator.bit_length()
    power -= abs(exact) < Fraction(2) ** power
    step = Fraction(2) ** (max(power, info.minexp) - info.nmant)
    result = abs((round, math.ceil, math.floor, math.trunc)[rounding](exact / step) * step)
    if result > float(info.max):
        result = math.inf if rounding in (NEAREST, UP if x > 0 else DOWN) else float(info.max)
    return float(result) if x > 0 else -float(result)


def fused(a, b, c, dtype, rounding=NEAREST):
    """a * b + c, rounded once."""

    def lane(a, b, c):
        if not (math.isfinite(a) and math.isfinite(b)):
            return a * b + c
        if not math.isfinite(c):
            return c
        exact = Fraction(a) * Fraction(b) + Fraction(c)
        if exact:
            return rounded(exact, dtype, rounding)
        signs = math.copysign(1, a) * math.copysign(1, b), math.copysign(1, c)
        return -0.0 if (min if rounding == DOWN else max)(signs) < 0 else 0.0

    return per_element(lane, a, b, c).astype(dtype)


def per_element(function, *arrays):
    return np.frompyfunc(function, len(arrays), 1)(*(wide(each) for each in arrays)).astype(np.float64)


def wide(x):
    return np.asarray(x).astype(np.float64)


def narrowed(x, dtype, rounding=NEAREST):
    return per_element(lambda each: rounded(each, dtype, rounding), x).astype(dtype)


def flushed(x):
    return np.where(abs(wide(x)) < float(ml_dtypes.finfo(x.dtype).tiny), wide(x) * 0, wide(x)).astype(x.dtype)


def clamped(x):
    return np.where(x > 0, np.minimum(wide(x), 1), 0).astype(x.dtype)


def extreme(a, b, largest, nan_wins=False):
    """-0 is below +0."""

    def lane(a, b):
        if math.isnan(a) or math.isnan(b):
            return math.nan if nan_wins else b if math.isnan(a) else a
        return (max if largest else min)(a, b, key=lambda x: (x, math.copysign(1, x)))

    return per_element(lane, a, b).astype(a.dtype)


@functools.cache
def samples(name, seed):
    """Edge values and ordinary ones. The first lanes pair special values differently for each seed."""
    info, random = ml_dtypes.finfo(DTYPES[name]), np.random.default_rng(seed)
    top, tiny, least = float(info.max), float(info.tiny), float(info.smallest_subnormal)
    special = np.array([0.0, -0.0, np.inf, np.nan])[np.arange(16) >> 2 * (seed % 2) & 3]
    edges = [-np.inf, np.nan, 0, top, -top, tiny, -tiny, least, -least, tiny / 2, 1, -1, 0.5, 1.5, 2.5, -2.5]
    ordinary = random.normal(size=32) * 2.0 ** random.integers(-6, 9, 32)
    rest = random.permutation(np.concatenate([edges, ordinary]))
    return np.concatenate([np.roll(special, seed // 2), rest]).astype(DTYPES[name])


def pair_samples(name, seed):
    return np.stack([samples(name, seed), samples(name, seed + 7)[::-1]], axis=1)


def random_words(seed):
    words = np.random.default_rng(seed).integers(0, 1 << 32, LANES, dtype=np.uint32)
    words[:6] = np.roll([0, 0xFFFFFFFF, 0x7FFF7FFF, 0x80008000, 0x7FFFFFFF, 0x80000000], seed)
    return words


def register(first, values):
    """The name of the registers, from `first` on, that hold one lane of `values`."""
    return register_range("v", first, -(-values[0].nbytes // 4))


def in_half(values, high=False, other=OLD):
    """16-bit values in one half of a word, with the other half of `other`. Wider ones stay as they are."""
    if values[0].nbytes != 2:
        return values
    both = np.full(LANES, other, np.uint32).view(values.dtype).reshape(LANES, 2, -1)
    both[:, int(high)] = values.reshape(LANES, -1)
    return both.reshape(LANES, -1)


def _lanes(case, chosen):
    def part(values):
        return {
            name: each[chosen] if np.ndim(each) and name[0] == "v" else each for name, each in values.items()
        }

    return dataclasses.replace(case, registers=part(case.registers), expect=part(case.expect))


def for_target(target, cases):
    known = mnemonics(target)
    with np.errstate(all="ignore"):
        cases = list(cases)
    for case in cases:
        if re.sub("(_e32|_e64|_dpp|_sdwa)+$", "", case.code.split()[0]) not in known:
            continue
        if default_wave_size(target) == LANES:
            yield case
        else:
            yield from (_lanes(case, slice(first, first + 32)) for first in (0, 32))


def listed(generator):
    """Work out a generator's cases once for all the targets that share its arguments."""
    return functools.cache(np.errstate(all="ignore")(lambda *arguments: list(generator(*arguments))))


def operation(name, sources, result, modifiers="", *, keeps_high=False, mode=None, ulps=0, operands="{}"):
    """A case for `name result, *sources`. `operands` may wrap or add to the text of the sources."""
    names = [register(32 * (n + 1), each) for n, each in enumerate(sources)]
    text = operands.format(*names) if operands != "{}" else ", ".join(names)
    registers = dict(zip(names, map(in_half, sources), strict=True)) | {"v0": OLD}
    return Case(
        f"{name} {register(0, result)}, {text} {modifiers}",
        registers | ({} if mode is None else {"mode": mode}),
        {register(0, result): in_half(result, other=OLD if keeps_high else 0)},
        ulps=ulps,
    )
