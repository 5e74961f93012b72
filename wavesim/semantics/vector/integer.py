"""Vector integer arithmetic, logic and moves."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from wavesim.native.microops import DST, SRC0
from wavesim.semantics.core.bits import bit_field, leading_sign_bits, or_minus_one
from wavesim.semantics.core.context import Context
from wavesim.semantics.core.formats import format_named
from wavesim.semantics.core.lanes import lane_id
from wavesim.semantics.core.registry import instruction
from wavesim.semantics.core.signatures import S32, Count, S, T
from wavesim.semantics.core.values import I64, U32, U64, Bool, Int, select
from wavesim.semantics.scalar.integer import add_with_carry, multiply_high, subtract_with_borrow
from wavesim.semantics.vector.valu import Traits, valu

SATURATES = Traits(saturates=True)
_WITH_HALVES = Traits(saturates=True, keeps_high=True)
_INTEGERS = "u16 i16 u32 i32"
_SUMS: dict[str, Callable[[Any, Any], Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "subrev": lambda a, b: b - a,
}
_EXTREMES = {"min": Int.min, "max": Int.max}
_24_BITS = {"u32_u24": "u24", "i32_i24": "i24"}

Binary = Callable[[Any, Any], Any]


@valu("v_mov_{T}", T="b16 b32 b64")
@valu("v_accvgpr_read_{T} v_accvgpr_write_{T} v_accvgpr_mov_{T}", T="b32")
def _(a: T) -> T:
    return a


@instruction("v_swap_b32")
def _(context: Context) -> None:
    context.write(0, context.bits(1))
    context.write(1, context.bits(0, slot=DST), slot=SRC0)


@instruction("v_swap_b16")
def _(context: Context) -> None:
    first, second = context.bits(0, slot=DST), context.bits(1)
    to_first, to_second = (16 * (context.field(position, "half") == "h") for position in (0, 1))
    new_first = first.with_field(to_first, 16, second >> to_second)
    # The two may be halves of one register. The trace serves all register numbers, so it finds that out
    # by writing the first before it reads the second again.
    saved = U32.of("mov32", first >> to_first)
    context.write_now(0, new_first)
    context.write(1, context.bits(1).with_field(to_second, 16, saved), slot=SRC0)


@valu("v_cndmask_{T}", T="b16 b32")
def _(a: T, b: T, condition: Bool) -> T:
    return select(condition, b, a)


@valu("v_{op}_{T} v_{op}_nc_{T}", SATURATES, op=_SUMS, T="u16 u32 i32")
@valu("v_{op}_{T} v_{op}_nc_{T}", _WITH_HALVES, op=_SUMS, T="i16")
def _(a: T, b: T, *, op: Binary) -> T:
    return op(a, b)


@valu("v_{adds}_nc_u64", adds={"add": True, "sub": False})
def _(a: U64, b: U64, context: Context, *, adds: bool) -> U64:
    if context.modifier("clamp"):
        b = b.min(~a if adds else a)
    return a + b if adds else a - b


def _carry(op: str, a: U32, b: U32, carry: Bool, context: Context) -> tuple[U32, Bool]:
    adds = op.startswith("add")
    if op.endswith("rev"):
        a, b = b, a
    result, out = add_with_carry(a, b, carry) if adds else subtract_with_borrow(a, b, carry)
    return select(out, U32(-adds), result) if context.modifier("clamp") else result, out


@valu("v_{op}_co_u32", op="add sub subrev")
def _(a: U32, b: U32, context: Context, *, op: str) -> tuple[U32, Bool]:
    return _carry(op, a, b, Bool(False), context)


@valu("v_{op}_co_u32", op="addc subb subbrev")
@valu("v_{op}_co_ci_u32", op="add sub subrev")
def _(a: U32, b: U32, carry: Bool, context: Context, *, op: str) -> tuple[U32, Bool]:
    return _carry(op, a, b, carry, context)


@valu("v_mul_lo_{T}", T="u16 u32")
@valu("v_mul_{T}", T="u64")
def _(a: T, b: T) -> T:
    return a * b


valu("v_mul_hi_{T}", T="u32 i32")(multiply_high)


@valu("v_mul_{S}", SATURATES, S=_24_BITS)
def _(a: S, b: S) -> S32:
    return a * b


@valu("v_mul_hi_{S}", S=_24_BITS)
def _(a: S, b: S) -> U32:
    return multiply_high(a, b)


@valu("v_mad_{S}", SATURATES, S={**_24_BITS, "u32_u16": "u16", "i32_i16": "i16"})
def _(a: S, b: S, c: S32) -> S32:
    return a * b + c


@valu("v_mad_{T}", _WITH_HALVES, T="u16 i16")
@valu("v_mad_legacy_{T}", SATURATES, T="u16 i16")
@valu("v_mad_{T}", T="u32")
def _(a: T, b: T, c: T) -> T:
    return a * b + c


@valu("v_mad_{T}_{S} v_mad_co_{T}_{S}", T="u64", S="u32")
@valu("v_mad_{T}_{S} v_mad_co_{T}_{S}", T="i64", S="i32")
def _wide_multiply_add(a: S, b: S, c: T, context: Context) -> tuple[T, Bool]:
    """The flag is bit 64 of the 65-bit sum."""
    kind = type(c)
    product = kind(a) * kind(b)
    total = product + c
    flag = overflows = U64(total) < U64(c)
    limit = kind(-1)
    if c.SIGNED:
        flag ^= (product < 0) ^ (c < 0)
        overflows, limit = flag ^ (total < 0), kind(flag) + ((1 << 63) - 1)
    return select(overflows, limit, total) if context.modifier("clamp") else total, flag


@valu("v_mad_nc_{T}_{S}", T="u64", S="u32")
@valu("v_mad_nc_{T}_{S}", T="i64", S="i32")
def _(a: S, b: S, c: T, context: Context) -> T:
    return _wide_multiply_add(a, b, c, context)[0]


@valu("v_add_{op}_{T}", op=_EXTREMES, T="u32 i32")
def _(a: T, b: T, c: T, context: Context, *, op: Binary, T: str) -> T:
    """The sum always saturates; `clamp` makes a negative result zero."""
    result = op(type(c)((I64(a) + I64(b)).clip(*format_named(T).range)), c)
    return result.max(0) if context.modifier("clamp") else result


@valu("v_{op}_{T}", op=_EXTREMES, T=f"{_INTEGERS} u64 i64")
def _(a: T, b: T, *, op: Binary) -> T:
    return op(a, b)


@valu("v_{op}3_{T}", Traits(keeps_high=True), op=_EXTREMES, T=_INTEGERS)
def _(a: T, b: T, c: T, *, op: Binary) -> T:
    return op(op(a, b), c)


@valu("v_{first}{second}_{T}", first=_EXTREMES, second=_EXTREMES, T="u32 i32")
def _(a: T, b: T, c: T, *, first: Binary, second: Binary) -> T:
    return second(first(a, b), c)


@valu("v_med3_{T}", Traits(keeps_high=True), T=_INTEGERS)
def _(a: Int, b: Int, c: Int) -> Int:
    return a.min(b).max(a.max(b).min(c))


@valu("v_{op}_{T}", op={"and": operator.and_, "or": operator.or_, "xor": operator.xor}, T="b16 b32")
@valu("v_{op}_{T}", op={"xnor": lambda a, b: ~(a ^ b)}, T="b32")
def _(a: T, b: T, *, op: Binary) -> T:
    return op(a, b)


@valu("v_not_{T}", T="b16 b32")
def _(a: T) -> T:
    return ~a


_TERNARY: dict[str, Callable[[U32, U32, U32], U32]] = {
    "add3_u32": lambda a, b, c: a + b + c,
    "or3_b32": lambda a, b, c: a | b | c,
    "xor3_b32": lambda a, b, c: a ^ b ^ c,
    "and_or_b32": lambda a, b, c: (a & b) | c,
    "xad_u32": lambda a, b, c: (a ^ b) + c,
    "lshl_add_u32": lambda a, shift, c: (a << shift) + c,
    "add_lshl_u32": lambda a, b, shift: (a + b) << shift,
    "lshl_or_b32": lambda a, shift, c: (a << shift) | c,
    "bfi_b32": lambda mask, a, b: (mask & a) | (~mask & b),
}


@valu("v_{op}", op=_TERNARY)
def _(a: U32, b: U32, c: U32, *, op: Callable[[U32, U32, U32], U32]) -> U32:
    return op(a, b, c)


@valu("v_bitop3_{T}", Traits(keeps_high=True), T="b16 b32")
def _(a: T, b: T, c: T, context: Context) -> T:
    return truth_table(context.modifier("bitop3", 0) & 0xFF, [a, b, c])


@valu("v_bitop2_b32")
def _(a: U32, b: U32, context: Context) -> U32:
    """Only in a VOPD pair: v_bitop3 with a third source of zero."""
    return truth_table(context.modifier("bitop3", 0) & 0xFF, [a, b, U32(0)])


def truth_table(table: int, inputs: list[U32]) -> U32:
    """The first input is the high bit of the table's index."""
    if not inputs:
        return U32(-table)
    half = 1 << len(inputs) - 1
    clear, different = table % (1 << half), table % (1 << half) ^ table >> half
    return truth_table(clear, inputs[1:]) ^ (inputs[0] & truth_table(different, inputs[1:]))


def _shift_count(count: U32, name: str) -> U32:
    return count & 15 if format_named(name).bits == 16 else count


@valu("v_lshlrev_{T}", T="b16 b32 b64")
def shift_left(count: Count, a: T, *, T: str) -> T:
    return a << _shift_count(count, T)


@valu("v_lshrrev_{T}", T="b16 b32 b64")
@valu("v_ashrrev_{T}", T="i16 i32 i64")
def shift_right(count: Count, a: T, *, T: str) -> T:
    return a >> _shift_count(count, T)


@valu("v_lshl_add_u64")
def _(a: U64, shift: U32, c: U64) -> U64:
    return (a << select(shift & 7 <= 4, shift & 7, 0)) + c


@valu("v_bfe_{T}", T="u32 i32")
def _(a: Int, offset: U32, width: U32) -> Int:
    return bit_field(a, offset, width & 31)


@valu("v_bfm_b32")
def _(width: U32, offset: U32) -> U32:
    return ((U32(1) << width) - 1) << offset


@valu("v_bfrev_b32")
def _(a: U32) -> U32:
    return a.reversed()


@valu("v_bcnt_u32_b32")
def _(a: U32, b: U32) -> U32:
    return a.popcount() + b


@valu("v_ffbh_u32 v_clz_i32_u32")
def _(a: U32) -> U32:
    return or_minus_one(a.leading_zeros(), 32)


@valu("v_ffbl_b32 v_ctz_i32_b32")
def _(a: U32) -> U32:
    return or_minus_one(a.trailing_zeros(), 32)


valu("v_ffbh_{T} v_cls_{T}", T="i32")(leading_sign_bits)


@valu("v_mbcnt_{half}_u32_b32", half={"lo": 0, "hi": 1})
def _(mask: U32, b: U32, *, half: int) -> U32:
    earlier_lanes = (U64(1) << lane_id()) - 1
    return (mask & earlier_lanes.words()[half]).popcount() + b
