"""The LLVM instructions for each lane operation. One definition serves a row and a uniform value."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

from llvmlite import ir
from numba.core import cgutils

from wavesim.engine.rows import BIT, F32, F64, call, constant, host_has, join, like, splat
from wavesim.native.pointers import I32, I64

Emitter = Callable[..., ir.Value]


def _width(value: ir.Value) -> int:
    return int(getattr(value.type, "element", value.type).width)


def _as_float(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    return builder.bitcast(value, like(value, F32 if _width(value) == 32 else F64))


def _instruction(name: str) -> Emitter:
    return lambda builder, *values: getattr(builder, name)(*values)


def _intrinsic(name: str, *extra: ir.Value) -> Emitter:
    return lambda builder, *values: call(builder, name, *values, *extra)


def _on_floats(emit: Emitter) -> Emitter:
    return lambda builder, *values: emit(builder, *(_as_float(builder, value) for value in values))


def _compare(method: str, test: str) -> Emitter:
    return lambda builder, a, b: getattr(builder, method)(test, a, b)


def _convert(name: str, element: ir.Type) -> Emitter:
    return lambda builder, value: getattr(builder, name)(value, like(value, element))


def _from_unsigned(element: ir.Type) -> Emitter:
    """As a sum of two exact halves. LLVM's own way subtracts, which gives -0 when rounding down."""

    def emit(builder: ir.IRBuilder, word: ir.Value) -> ir.Value:
        kind = like(word, element)
        high = builder.sitofp(builder.lshr(word, constant(word.type, 16)), kind)
        low = builder.sitofp(builder.and_(word, constant(word.type, 0xFFFF)), kind)
        return builder.fadd(builder.fmul(high, constant(kind, 65536.0)), low)

    return emit


def _shift(name: str) -> Emitter:
    """As on the GPU, the count is taken modulo the width."""

    def emit(builder: ir.IRBuilder, value: ir.Value, count: ir.Value) -> ir.Value:
        count = builder.and_(count, constant(count.type, _width(value) - 1))
        return getattr(builder, name)(
            value, builder.zext(count, value.type) if _width(value) == 64 else count
        )

    return emit


def _saturate(name: str, low: float, high: float) -> Emitter:
    def emit(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
        x = builder.select(builder.fcmp_ordered("==", x, x), x, constant(x.type, 0.0))
        for test, bound in (("<", constant(x.type, low)), (">", constant(x.type, high))):
            x = builder.select(builder.fcmp_ordered(test, x, bound), bound, x)
        return getattr(builder, name)(x, like(x, I32))

    return _on_floats(emit)


def _library(name: str) -> Emitter:
    """A loop of calls, where LLVM would write out 64."""

    def emit(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
        if not isinstance(x.type, ir.VectorType):
            return call(builder, name, x)
        row = cgutils.alloca_once_value(builder, x)
        lanes = builder.bitcast(row, F64.as_pointer())
        with cgutils.for_range(builder, I64(x.type.count)) as loop:
            lane = builder.gep(lanes, [loop.index])
            builder.store(call(builder, name, builder.load(lane)), lane)
        return builder.load(row)

    return _on_floats(emit)


def _exp2_of_f32(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    """Worked out in f64 by a series. For every f32, it rounds to the same as glibc's exp2 does."""
    wide, held = like(x, F64), x
    for test, bound in ((">", -200.0), ("<", 200.0)):
        limit = constant(x.type, bound)
        held = builder.select(builder.fcmp_ordered(test, held, limit), held, limit)
    whole = call(builder, "floor", builder.fadd(held, constant(x.type, 0.5)))
    fraction, total = builder.fsub(builder.fpext(held, wide), builder.fpext(whole, wide)), None
    for power in reversed(range(14)):
        term = constant(wide, math.log(2) ** power / math.factorial(power))
        total = call(builder, "fmuladd", total, fraction, term) if total else term
    exponent = builder.sext(builder.fptosi(whole, like(x, I32)), like(x, I64))
    moved = builder.add(
        builder.bitcast(total, exponent.type), builder.shl(exponent, constant(exponent.type, 52))
    )
    result = builder.fptrunc(builder.bitcast(moved, wide), x.type)
    # Whatever the rounding, an infinity gives zero or itself.
    result = builder.select(
        builder.fcmp_ordered("==", x, constant(x.type, -math.inf)), constant(x.type, 0.0), result
    )
    return builder.select(
        builder.fcmp_ordered("<", x, constant(x.type, math.inf)), result, builder.fadd(x, x)
    )


def _f16_to_f32(builder: ir.IRBuilder, word: ir.Value, first_bit: ir.Value) -> ir.Value:
    """Not every host converts halves, and those that do make a signalling NaN quiet."""
    number = functools.partial(constant, word.type)
    top = _shift("shl")(builder, word, builder.xor(first_bit, number(16)))
    unbiased = builder.and_(builder.ashr(top, number(3)), number(0x8FFFE000))
    scaled = builder.fmul(_as_float(builder, unbiased), constant(like(word, F32), 2.0**112))
    special = builder.icmp_signed("==", builder.and_(top, number(0x7C000000)), number(0x7C000000))
    return builder.select(
        special, builder.or_(unbiased, number(0x7F800000)), builder.bitcast(scaled, word.type)
    )


def quietly_widened(builder: ir.IRBuilder, word: ir.Value, first_bit: int) -> ir.Value:
    """As `_f16_to_f32`, but by the host's own conversion where it has one."""
    if not (host_has("f16c") or host_has("fp-armv8")):
        return _f16_to_f32(builder, word, constant(word.type, first_bit))
    bits = builder.trunc(builder.lshr(word, constant(word.type, first_bit)), like(word, ir.IntType(16)))
    return builder.fpext(builder.bitcast(bits, like(word, ir.HalfType())), like(word, F32))


def _f32_to_f16(builder: ir.IRBuilder, word: ir.Value) -> ir.Value:
    """To nearest, if the host rounds so: adding a power of two leaves a half's precision in the low bits."""
    number = functools.partial(constant, word.type)
    magnitude = builder.and_(word, number(0x7FFFFFFF))
    held = call(builder, "smin", magnitude, number((127 + 16) << 23))
    power = call(builder, "smax", builder.and_(held, number(0x7F800000)), number((127 - 14) << 23))
    anchor = builder.add(power, number(13 << 23))
    total = builder.bitcast(builder.fadd(_as_float(builder, held), _as_float(builder, anchor)), word.type)
    code = builder.add(
        builder.sub(total, anchor), builder.sub(builder.lshr(power, number(13)), number(113 << 10))
    )
    nan = builder.or_(builder.and_(builder.lshr(word, number(13)), number(0x3FF)), number(0x7E00))
    code = builder.select(builder.icmp_signed(">", magnitude, number(0x7F800000)), nan, code)
    return builder.or_(code, builder.and_(builder.lshr(word, number(16)), number(0x8000)))


def _extreme(test: str, merge_zeros: str, meets_nans: bool = True) -> Emitter:
    """A NaN loses to a number, and -0 is below +0."""

    def emit(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
        x, y = _as_float(builder, a), _as_float(builder, b)
        first, tie = builder.fcmp_ordered(test, x, y), getattr(builder, merge_zeros)(a, b)
        if meets_nans:
            first = builder.or_(first, builder.fcmp_unordered("uno", y, y))
        return builder.select(builder.fcmp_ordered("==", x, y), tie, builder.select(first, a, b))

    return emit


def _is_signalling(builder: ir.IRBuilder, bits: ir.Value) -> ir.Value:
    infinity, quiet = (0xFF << 23, 1 << 22) if _width(bits) == 32 else (0x7FF << 52, 1 << 51)
    magnitude = builder.and_(bits, constant(bits.type, infinity + 2 * quiet - 1))
    payload = builder.sub(magnitude, constant(bits.type, infinity + 1))
    return builder.icmp_unsigned("<", payload, constant(bits.type, quiet - 1))


def _picked(builder: ir.IRBuilder, high: ir.Value, low: ir.Value, selectors: ir.Value) -> ir.Value:
    """Selectors 0 to 7 take a byte, 8 to 11 the sign of a half, 12 is zeros and any more is ones."""
    number = functools.partial(constant, selectors.type)

    def spread(value: ir.Value) -> ir.Value:
        return value if value.type == low.type else splat(builder, value, low.type.count)

    parts, ones = [], number(0)
    for shift in range(0, 32, 8):
        selector = builder.and_(builder.lshr(selectors, number(shift)), number(0xFF))
        is_byte = builder.icmp_signed("<", selector, number(8))
        byte = builder.select(is_byte, selector, builder.or_(builder.shl(selector, number(1)), number(1)))
        word = builder.select(builder.icmp_signed("!=", builder.and_(byte, number(4)), number(0)), high, low)
        on_top = builder.shl(
            word, spread(builder.and_(builder.shl(builder.not_(byte), number(3)), number(31)))
        )
        placed = builder.ashr(on_top, spread(builder.select(is_byte, number(24 - shift), number(31))))
        taken, filled = (
            builder.select(builder.icmp_signed(order, selector, number(12)), number(0xFF << shift), number(0))
            for order in "<>"
        )
        parts.append(builder.and_(placed, spread(taken)))
        ones = builder.or_(ones, filled)
    return functools.reduce(builder.or_, parts, spread(ones))


def _pick_bytes(builder: ir.IRBuilder, high: ir.Value, low: ir.Value, selectors: ir.Value) -> ir.Value:
    if selectors.type == I32:
        return _picked(builder, high, low, selectors)
    # Lanes nearly always share their selectors, which are then decoded once.
    first, lanes = builder.extract_element(selectors, I32(0)), selectors.type.count
    differing = builder.icmp_unsigned("!=", selectors, splat(builder, first, lanes))
    shared = builder.icmp_unsigned("==", builder.bitcast(differing, ir.IntType(lanes)), ir.IntType(lanes)(0))
    result = cgutils.alloca_once(builder, low.type)
    with builder.if_else(shared) as branches:
        for branch, chosen in zip(branches, (first, selectors), strict=True):
            with branch:
                builder.store(_picked(builder, high, low, chosen), result)
    return builder.load(result)


# By the operation's name, less the width of those that come in two.
EMITTERS: dict[str, Emitter] = {
    "mov": lambda builder, value: value,
    "select": lambda builder, a, b, condition: builder.select(condition, a, b),
    **{name: _instruction(name) for name in ("add", "sub", "mul", "xor")},
    "and": _instruction("and_"),
    "or": _instruction("or_"),
    **{name: _intrinsic(name) for name in ("umin", "umax", "smin", "smax")},
    "popcount": _intrinsic("ctpop"),
    "clz": _intrinsic("ctlz", BIT(0)),
    "ctz": _intrinsic("cttz", BIT(0)),
    "reverse": _intrinsic("bitreverse"),
    "shl": _shift("shl"),
    "shr": _shift("lshr"),
    "sar": _shift("ashr"),
    "eq": _compare("icmp_unsigned", "=="),
    "ne": _compare("icmp_unsigned", "!="),
    "ult": _compare("icmp_unsigned", "<"),
    "ule": _compare("icmp_unsigned", "<="),
    "slt": _compare("icmp_signed", "<"),
    "sle": _compare("icmp_signed", "<="),
    "feq": _on_floats(_compare("fcmp_ordered", "==")),
    "flt": _on_floats(_compare("fcmp_ordered", "<")),
    "fle": _on_floats(_compare("fcmp_ordered", "<=")),
    **{name: _on_floats(_instruction(name)) for name in ("fadd", "fsub", "fmul", "fdiv")},
    **{name: _on_floats(_intrinsic(name)) for name in ("fma", "sqrt", "floor", "trunc", "rint")},
    **{name: _library(name) for name in ("exp2", "log2", "sin")},
    "exp2_f32": _on_floats(_exp2_of_f32),
    "zext": _convert("zext", I64),
    "sext": _convert("sext", I64),
    "join": join,
    "fmin": _extreme("<", "or_"),
    "fmax": _extreme(">", "and_"),
    "signalling": _is_signalling,
    "pick_bytes": _pick_bytes,
    "f16_to_f32": _f16_to_f32,
    "f32_to_f16": _f32_to_f16,
    "f32_to_f64": _on_floats(_convert("fpext", F64)),
    "f64_to_f32": _on_floats(_convert("fptrunc", F32)),
    "i32_to_f32": _convert("sitofp", F32),
    "u32_to_f32": _from_unsigned(F32),
    "i32_to_f64": _convert("sitofp", F64),
    "u32_to_f64": _from_unsigned(F64),
    "f64_to_i32": _saturate("fptosi", -(2.0**31), 2.0**31 - 1),
    "f64_to_u32": _saturate("fptoui", 0.0, 2.0**32 - 1),
}
# Cheaper ones, for operands that are no NaNs.
FOR_NUMBERS: dict[str, Emitter] = {
    "fmin": _extreme("<", "or_", meets_nans=False),
    "fmax": _extreme(">", "and_", meets_nans=False),
    "signalling": lambda builder, bits: constant(like(bits, BIT), 0),
}
