"""Vector floating-point arithmetic.

Transcendentals are worked out in f64 and rounded once. The hardware's are within about one unit in the
last place of that, so they may differ in the last bit.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from wavesim.semantics.core import floats
from wavesim.semantics.core.context import Context
from wavesim.semantics.core.floats import (
    copy_sign,
    exponent,
    flush,
    is_inf,
    is_nan,
    ldexp,
    nan_extreme,
    quiet,
)
from wavesim.semantics.core.lanes import lookup
from wavesim.semantics.core.minifloats import HALF, NEAREST, TO_ZERO
from wavesim.semantics.core.signatures import S, T
from wavesim.semantics.core.values import (
    F32,
    F64,
    I16,
    I32,
    U32,
    Bool,
    Float,
    first_true,
    join,
    seldom,
    select,
)
from wavesim.semantics.vector.valu import Traits, valu

FLOATS = "f16 f32 f64"
ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
}
ROUNDINGS: dict[str, Callable[[Float], Float]] = {
    "floor": lambda a: a.apply("floor"),
    "ceil": lambda a: -(-a).apply("floor"),
    "trunc": lambda a: a.apply("trunc"),
    "rndne": lambda a: a.apply("rint"),
}
_KEEPS_HIGH = Traits(keeps_high=True)
_FLUSHES = Traits(flushes=True)
_UNFUSED = Traits(flushes=True, keeps_high=True)
_LARGEST = {"min": False, "max": True}

Unary = Callable[[Float], Float]


@valu("v_{op}_{T}", op={**ARITHMETIC, "subrev": lambda a, b: b - a}, T=FLOATS)
def _(a: T, b: T, *, op: Callable[[T, T], T]) -> T:
    return op(a, b)


@valu("v_fma_{T} v_fmaak_{T} v_fmamk_{T}", _KEEPS_HIGH, T=FLOATS)
@valu("v_fma_legacy_{T}", T="f16")
def _(a: Float, b: Float, c: Float) -> Float:
    return a.fma(b, c)


@valu("v_fmac_{T}", _KEEPS_HIGH, T=FLOATS)
def _(a: Float, b: Float, d: Float) -> Float:
    return a.fma(b, d)


def _flushed_half(x: Float) -> Float:
    return select(abs(x) < 2.0**-14, copy_sign(type(x)(0.0), x), x)


@valu("v_mad_{T} v_madak_{T} v_madmk_{T}", _UNFUSED, T="f16 f32")
@valu("v_mad_legacy_{T}", T="f16")
def multiply_add(a: Float, b: Float, c: Float) -> Float:
    """The product is rounded, and denormals are flushed throughout."""
    if isinstance(a, F32):
        return flush(a * b) + c
    product = F64(HALF.decode(HALF.encode(_flushed_half(a) * _flushed_half(b))))
    return _flushed_half(_flushed_half(product) + _flushed_half(c))


@valu("v_mac_{T}", _UNFUSED, T="f16 f32")
def _(a: Float, b: Float, d: Float) -> Float:
    return multiply_add(a, b, d)


@valu("v_mul_legacy_f32 v_mul_dx9_zero_f32")
def _multiply_zero_wins(a: F32, b: F32) -> F32:
    return select((a == 0) | (b == 0), F32(0.0), a * b)


@valu("v_mad_legacy_f32", _FLUSHES)
def _(a: F32, b: F32, c: F32) -> F32:
    return flush(_multiply_zero_wins(a, b)) + c


@valu("v_fma_dx9_zero_f32")
def _fma_zero_wins(a: F32, b: F32, c: F32) -> F32:
    return select((a == 0) | (b == 0), c, a.fma(b, c))


@valu("v_fmac_dx9_zero_f32")
def _(a: F32, b: F32, d: F32) -> F32:
    return _fma_zero_wins(a, b, d)


@valu("v_mullit_f32")
def _(a: F32, b: F32, c: F32) -> F32:
    lowest = F32.from_bits(0xFF7FFFFF)
    return select((b > lowest) & (c > 0), _multiply_zero_wins(a, b), lowest)


def extreme(a: Float, b: Float, largest: bool, rule: str, context: Context) -> Float:
    """`rule` is what follows min or max in the mnemonic."""
    if rule == "imum":
        return nan_extreme(a, b, largest)
    if rule == "_num":
        return floats.number_extreme(select(is_nan(a), quiet(a), a), b, largest)
    return floats.number_extreme(a, b, largest, signalling_wins=context.mode.ieee)


@valu("v_{largest}{rule}_{T}", largest=_LARGEST, rule={"": "", "_num": "_num", "imum": "imum"}, T=FLOATS)
def _(a: Float, b: Float, context: Context, *, largest: bool, rule: str) -> Float:
    return extreme(a, b, largest, rule, context)


_THREE = {"3": "", "3_num": "_num", "imum3": "imum"}


@valu("v_{largest}{rule}_{T}", _KEEPS_HIGH, largest=_LARGEST, rule=_THREE, T="f16 f32")
def extreme_of_three(a: Float, b: Float, c: Float, context: Context, *, largest: bool, rule: str) -> Float:
    return extreme(extreme(a, b, largest, rule, context), c, largest, rule, context)


_BOTH = {
    "minmax": (False, ""),
    "maxmin": (True, ""),
    "minmax_num": (False, "_num"),
    "maxmin_num": (True, "_num"),
    "minimummaximum": (False, "imum"),
    "maximumminimum": (True, "imum"),
}


@valu("v_{form}_{T}", form=_BOTH, T="f16 f32")
def _(a: Float, b: Float, c: Float, context: Context, *, form: tuple[bool, str]) -> Float:
    largest, rule = form
    return extreme(extreme(a, b, largest, rule, context), c, not largest, rule, context)


@valu("v_med3{rule}_{T}", _KEEPS_HIGH, rule={"": "", "_num": "_num"}, T="f16 f32")
def _(a: Float, b: Float, c: Float, context: Context, *, rule: str) -> Float:
    larger = functools.partial(floats.ordered_extreme, largest=True)
    top = larger(larger(a, b), c)
    median = first_true((top == a, larger(b, c)), (top == b, larger(a, c)), otherwise=larger(a, b))
    smallest = extreme_of_three(a, b, c, context, largest=False, rule=rule)
    return select(is_nan(a) | is_nan(b) | is_nan(c), smallest, median)


@valu("v_{op}_{T}", op=ROUNDINGS, T=FLOATS)
def _(a: Float, *, op: Unary) -> Float:
    return op(a)


@valu("v_fract_{T}", T=FLOATS)
def _(a: Float, *, T: str) -> Float:
    below_one = 1 - 2.0 ** -{"f16": 11, "f32": 24, "f64": 53}[T]
    fraction = a - a.apply("floor")
    return select(fraction > below_one, type(a)(below_one), fraction)


def _sine_of_turns(turns: F64) -> F64:
    """Reduced exactly, so that whole and half turns give exact zeros."""
    reduced = turns - turns.apply("rint")
    folded = select(abs(reduced) > 0.25, copy_sign(F64(0.5), reduced) - reduced, reduced)
    return select(turns == 0, turns, (folded * math.tau).apply("sin"))


TRANSCENDENTALS: dict[str, Unary] = {
    "rcp": lambda a: 1.0 / a,
    "sqrt": lambda a: a.apply("sqrt"),
    "rsq": lambda a: 1.0 / F64(a).apply("sqrt"),
    "exp": lambda a: F32.of("exp2_f32", a) if isinstance(a, F32) else a.apply("exp2"),
    "log": lambda a: a.apply("log2"),
}
_PERIODIC: dict[str, Unary] = {
    "sin": lambda a: _sine_of_turns(F64(a)),
    "cos": lambda a: _sine_of_turns(F64(0.25) - abs(F64(a) - F64(a).apply("rint"))),
}


@valu("v_{op}_{T} v_s_{op}_{T}", _FLUSHES, op=TRANSCENDENTALS, T=f"{FLOATS} bf16")
@valu("v_{op}_legacy_{T} v_{op}_iflag_{T}", _FLUSHES, op=TRANSCENDENTALS, T="f32")
@valu("v_{op}_{T}", op=_PERIODIC, T="f16 bf16 f32")
def _(a: Float, *, op: Unary) -> Float:
    return op(a)


@valu("v_tanh_{T}", T="f16 bf16 f32")
def _(a: Float) -> Float:
    magnitude = abs(F64(a))
    curve = F64(1.0) - 2.0 / ((magnitude * (2 / math.log(2))).apply("exp2") + 1.0)
    result = first_true((magnitude < 2.0**-10, magnitude), (magnitude >= 8, F64(1.0)), otherwise=curve)
    return copy_sign(result, F64(a))


@functools.cache
def _bits_of_two_over_pi() -> np.ndarray:
    """The first 1201 bits after the point, and then zeros, in words from the most significant on."""
    one, words = 1 << 1300, 128

    def arctangent_of_inverse(n: int) -> int:
        return sum((-1) ** k * (one // n ** (2 * k + 1) // (2 * k + 1)) for k in range(300))

    pi = 16 * arctangent_of_inverse(5) - 4 * arctangent_of_inverse(239)
    bits = (2 * one << 1201) // pi << 32 * words - 1201
    return np.frombuffer(bits.to_bytes(4 * words, "big"), ">u4")


@valu("v_trig_preop_f64")
def _(a: F64, segment: U32, context: Context) -> F64:
    """53 bits of 2/pi, past those that a large `a` would multiply into whole turns."""
    skipped = I32(segment & 31) * 53 + (exponent(a) - 1077).max(0)
    first, second, third = (lookup(_bits_of_two_over_pi(), (skipped >> 5) + n) for n in range(3))
    high = (join(second, first) << (skipped & 31)).words()[1]
    low = (join(third, second) << (skipped & 31)).words()[1]
    power = select(exponent(a) >= 1968, I32(128 - 53), -53) - skipped
    context.trace.effect("rounding", size=TO_ZERO)
    result = ldexp(F64(high) * 2.0**21 + F64(low >> 11), power)
    context.trace.effect("rounding", size=NEAREST)
    return result


@valu("v_cube{part}_f32", part={"id": 0, "sc": 1, "tc": 2, "ma": 3})
def _(x: F32, y: F32, z: F32, *, part: int) -> F32:
    """The face of a cube map, the two coordinates on it, and twice the major axis."""
    on_z = select(z < 0, F32(5.0), 4.0), select(z < 0, -x, x), -y, z * 2.0
    on_y = select(y < 0, F32(3.0), 2.0), x, select(y < 0, -z, z), y * 2.0
    on_x = select(x < 0, F32(1.0), 0.0), select(x < 0, z, -z), -y, x * 2.0
    z_is_major = (abs(z) >= abs(x)) & (abs(z) >= abs(y))
    return first_true((z_is_major, on_z[part]), (abs(y) >= abs(x), on_y[part]), otherwise=on_x[part])


@valu("v_ldexp_{T}", T="f32 f64")
def _(a: Float, power: I32, context: Context) -> Float:
    is_normal = U32(power + (a.BIAS - 1)) < 2 * a.BIAS
    return _if_all(context, is_normal, a * floats.power_of_two(type(a), power), lambda: ldexp(a, power))


@valu("v_ldexp_{T}", T="f16")
def _(a: Float, power: I16) -> Float:
    return ldexp(a, power.clip(-100, 100))


@valu("v_frexp_mant_{T}", T=FLOATS)
def _(a: Float) -> Float:
    return floats.frexp(a)[0]


@valu("v_frexp_exp_{T}_{S}", T="i16 i32", S=FLOATS)
def _(a: S) -> T:
    return floats.frexp(a)[1]


# Division scales by 2 ** SCALE when the quotient is within LARGE of overflow, or something is denormal.
_SCALE = {32: 64, 64: 128}
_LARGE = {32: 96, 64: 768}
_MODERATE = 47  # powers of two


def _are_moderate(*values: Float) -> Bool:
    """So near to 1 that dividing them needs no scaling, and meets no special case."""
    near = (U32(exponent(each) - (each.BIAS - _MODERATE)) <= 2 * _MODERATE for each in values)
    return functools.reduce(operator.and_, near)


def _if_all(context: Context, is_plain: Bool, plain: Float, general: Callable[[], Float]) -> Float:
    """`general`, which costs nothing while all active lanes are plain."""
    words = seldom(context.lane_bits(context.exec & ~is_plain) != 0, lambda: general().words(), plain.words())
    return _from_words(plain, words)


def _from_words(like: Float, words: Sequence[U32]) -> Float:
    return like.from_bits(words[0] if like.BITS == 32 else join(*words))


@valu("v_div_scale_{T}", T="f32 f64")
def _(a: Float, denominator: Float, numerator: Float, context: Context) -> tuple[Float, Bool]:
    def general() -> list[U32]:
        scaled, flag = _scaled_for_division(a, denominator, numerator)
        return [*scaled.words(), U32(flag)]

    is_needed = context.lane_bits(context.exec & ~_are_moderate(denominator, numerator)) != 0
    *words, flag = seldom(is_needed, general, [*a.words(), U32(0)])
    return _from_words(a, words), flag != 0


def _scaled_for_division(a: Float, denominator: Float, numerator: Float) -> tuple[Float, Bool]:
    """docs/numerics.md says where this departs from the guides' pseudocode, and why."""
    up, down = a * 2.0 ** _SCALE[a.BITS], a * 2.0 ** -_SCALE[a.BITS]
    zero = (numerator == 0) | (denominator == 0)
    distance = exponent(numerator) - exponent(denominator)
    large = distance >= _LARGE[a.BITS]
    denormal = exponent(denominator) == 0
    huge = exponent(1.0 / denominator) == 0
    tiny = (exponent(numerator / denominator) == 0) | (distance <= 1 - a.BIAS)
    scaled = first_true(
        (zero, type(a)(math.nan)),
        (large, select(a == denominator, up, a)),
        (denormal, up),
        (huge & tiny, select(a == denominator, down, a)),
        (huge, down),
        (tiny, select(a == numerator, up, a)),
        (exponent(numerator) <= a.FRACTION_BITS + (a.BITS == 64), up),
        otherwise=a,
    )
    return scaled, zero | large | (tiny & ~denormal)


@valu("v_div_fmas_{T}", Traits(keeps_denormals=True), T="f32 f64")
def _(a: Float, b: Float, c: Float, context: Context) -> Float:
    flags = context.vcc
    return _if_all(context, ~flags, a.fma(b, c), lambda: _unscaled_sum(a, b, c, flags))


def _unscaled_sum(a: Float, b: Float, c: Float, flags: Bool) -> Float:
    """Undoes the scaling of v_div_scale. The guide's fixed factor would not: it depends on the quotient."""
    factor = 2.0 ** _SCALE[a.BITS]
    result = a.fma(b, c)
    down = result / factor
    # A denormal result is rounded once: a tie that the first rounding made goes the way of its error.
    gap, error = result - down * factor, a.fma(b, c - result)
    tie = abs(gap) == 2.0 ** (_SCALE[a.BITS] - a.BIAS - a.FRACTION_BITS)
    beyond = ((gap > 0) & (error > 0)) | ((gap < 0) & (error < 0))
    down = select(tie & beyond, (result + gap) / factor, down)
    return select(flags, select(exponent(c) > a.BIAS, result * factor, down), result)


@valu("v_div_fixup_{T}", _KEEPS_HIGH, T=FLOATS)
@valu("v_div_fixup_legacy_{T}", T="f16")
def _(quotient: Float, denominator: Float, numerator: Float, context: Context, *, T: str) -> Float:
    sign = quotient.from_bits(denominator.bits ^ numerator.bits)
    is_plain = _are_moderate(denominator, numerator) & floats.is_finite(quotient)
    general = functools.partial(_fixed_quotient, quotient, denominator, numerator, sign, T)
    return _if_all(context, is_plain, copy_sign(quotient, sign), general)


def _fixed_quotient(quotient: Float, denominator: Float, numerator: Float, sign: Float, name: str) -> Float:
    kind = type(quotient)
    underflows = exponent(numerator) - exponent(denominator) < -(kind.BIAS + kind.FRACTION_BITS)
    overflows = (exponent(quotient) == 2 * kind.BIAS + 1) & Bool(name != "f16")
    return first_true(
        (is_nan(numerator), quiet(numerator)),
        (is_nan(denominator), quiet(denominator)),
        (
            ((denominator == 0) & (numerator == 0)) | (is_inf(denominator) & is_inf(numerator)),
            -kind(math.nan),
        ),
        ((denominator == 0) | is_inf(numerator), copy_sign(kind(math.inf), sign)),
        (is_inf(denominator) | (numerator == 0) | underflows, copy_sign(kind(0.0), sign)),
        (overflows, copy_sign(kind(math.inf), sign)),
        otherwise=copy_sign(quotient, sign),
    )
