"""Conversions to and from floats of 8, 6 and 4 bits, with their scales, and stochastic rounding."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from wavesim.native.microops import SRC0
from wavesim.semantics.core.context import Context
from wavesim.semantics.core.floats import clamp, is_inf
from wavesim.semantics.core.formats import Format, format_named
from wavesim.semantics.core.lanes import per_lane, permute
from wavesim.semantics.core.minifloats import E5M3, Minifloat, minifloat
from wavesim.semantics.core.registry import instruction
from wavesim.semantics.core.trace import Unsupported
from wavesim.semantics.core.values import F32, U32, Bool, first_true, pack, select, unpack
from wavesim.semantics.vector.dpp import apply_dpp
from wavesim.semantics.vector.valu import decode_source, select_part, valu, with_sign_modifiers, write_part

_WIDE = {name: format_named(name) for name in ("f16", "bf16", "f32")}
_SINGLE = {"f32": _WIDE["f32"]}
_EIGHT, _SIX = "fp8 bf8", "fp6 bf6"
_COUNTS = {"": 1, "pk_": 2, "pk8_": 8, "pk16_": 16, "pk32_": 32, "2xpk16_": 32}


def _counts(*spellings: str) -> dict[str, int]:
    return {spelling: _COUNTS[spelling] for spelling in spellings}


@valu("v_prng_b32")
def next_random(state: U32) -> U32:
    return (state << 1) ^ select(state.bit(31), U32(197), 0)


def _noise(seed: U32, shared: bool) -> Iterator[U32]:
    """Random bits for one element after another, at the top of a word. Two elements may share a word."""
    while True:
        yield from (seed << 16, seed & 0xFFFF0000) if shared else (seed,)
        seed = next_random(seed)


def _scale_factor(exponent: U32) -> F32:
    """The value of an E8M0 code."""
    return first_true(
        (exponent == 0, F32(2.0**-127)),
        (exponent == 255, F32(math.nan)),
        otherwise=F32.from_bits(exponent << 23),
    )


def _scale_in_exponent(context: Context, position: int) -> F32:
    bits = context.bits(position, "f32", SRC0 + position - 1)
    return _scale_factor(with_sign_modifiers(context, position, bits, 32).field(23, 8))


def _scale_of_block(context: Context, small: Minifloat) -> F32:
    """The E8M0 byte that `scale_sel` picks. Both halves of the wave take theirs from the same 16 lanes."""
    choice, lane = context.modifier("scale_sel", 0), np.arange(64)
    upper, second = lane >> 4 & 1, choice >> 1 & 1
    if small.bits < 8:
        byte = second + 2 * upper if choice & 4 else 2 * second + upper
    elif choice < 8:
        byte = np.full_like(lane, 2 * second + (choice >> 2))
    elif choice == 8:
        byte = upper
    else:
        raise Unsupported(f"scale_sel:{choice} is reserved, or its meaning is not known")
    scales = permute(context.bits(2, slot=SRC0 + 1), lane % 16 + 16 * (choice & 1))
    return _scale_factor((scales >> per_lane(8 * byte)) & 0xFF)


def _small_format(context: Context, name: str) -> Minifloat:
    if name == "fp8" and context.has("fp8_e5m3") and context.modifier("clamp"):
        return E5M3
    return minifloat(name, context.arch)


def _first_source(context: Context, bits: int, kind: Format | None = None) -> tuple[list[U32], Bool]:
    if bits > 32:
        return context.words(1, bits // 32, kind=kind or format_named("b32")), context.exec
    word, lanes = apply_dpp(context, context.bits(1, kind or "b32"))
    return [word], lanes


class _Parts(NamedTuple):
    """Where a source or a result that is narrower than a register starts in it."""

    source: int
    result: int


def _parts(context: Context, source_bits: int, result_bits: int) -> _Parts:
    """A byte is named by `byte_sel`, or by two bits of op_sel; a half by one bit, or by `.h`."""
    op_sel = context.switches("op_sel", 4 if result_bits == 8 else max(len(context.operands), 2))

    def start(bits: int, position: int, two_bits: list[int], one_bit: int) -> int:
        if bits == 16:
            return 16 * (context.field(position, "half") == "h" or one_bit)
        if bits != 8:
            return 0
        if not context.has("rdna_isa"):
            return 8 * two_bits[0] + 16 * two_bits[1]
        byte = context.modifier("byte_sel", 0)
        if byte not in range(4):
            raise Unsupported(f"its modifier 'byte_sel' cannot be {byte}")
        return int(8 * byte)

    return _Parts(start(source_bits, 1, op_sel[:2], op_sel[0]), start(result_bits, 0, op_sel[2:], op_sel[-1]))


def _write(context: Context, codes: list[U32], width: int, first_bit: int, lanes: Bool) -> None:
    words = pack(codes, width)
    if len(codes) * width < 32:
        write_part(context, words[0], first_bit, len(codes) * width, lanes)
    else:
        context.write(0, words, lanes)


@instruction("v_cvt_{count}{wide}_{small}", count=_counts("", "pk_"), wide=_WIDE, small=_EIGHT)
@instruction("v_cvt_scalef32_{count}{wide}_{small}", count=_COUNTS, wide=_WIDE, small=f"{_EIGHT} {_SIX} fp4")
@instruction("v_cvt_scale_{count}{wide}_{small}", count=_COUNTS, wide=_WIDE, small=f"{_EIGHT} {_SIX} fp4")
def _widen(context: Context, *, count: int, wide: Format, small: str) -> None:
    source = _small_format(context, small)
    parts = _parts(context, count * source.bits, count * wide.bits)
    words, lanes = _first_source(context, count * source.bits)
    if context.statement.sdwa:
        context.ignore("dst_sel", "dst_unused")
        words = [select_part(context, 1, 0, words[0])]
    values = [source.decode(unpack(words, parts.source + n * source.bits, source.bits)) for n in range(count)]
    if "_scale" in context.name:
        factor = (
            _scale_of_block(context, source) if "_scale_" in context.name else _scale_in_exponent(context, 2)
        )
        values = [value * factor for value in values]
    if wide.small:
        codes = [wide.small.encode(value, saturate=context.mode.saturates_halves) for value in values]
    else:
        codes = [value.bits for value in values]
    _write(context, codes, wide.bits, parts.result, lanes)


def _wide_sources(
    context: Context, wide: Format, count: int, operands: int, first_bit: int
) -> tuple[list[F32], Bool]:
    """The elements of two operands alternate."""
    each = count // operands
    first, lanes = _first_source(context, each * wide.bits, wide)
    sources = [first, context.words(2, len(first), SRC0 + 1, wide)] if operands == 2 else [first]
    elements = [
        with_sign_modifiers(
            context, 1 + source, unpack(words, first_bit + n * wide.bits, wide.bits), wide.bits
        )
        for n in range(each)
        for source, words in enumerate(sources)
    ]
    return [F32(decode_source(context, bits, wide)) for bits in elements], lanes


def _saturated(scaled: F32, source: F32, small: Minifloat, infinity_is_nan: bool) -> F32:
    held = clamp(scaled, -small.largest_value, small.largest_value, nan=scaled)
    return select(is_inf(source), F32(math.nan), held) if infinity_is_nan else held


@instruction("v_cvt_{count}{small}_{wide}", count=_counts("pk_"), small=_EIGHT, wide=_WIDE)
@instruction("v_cvt_sr_{small}_{wide}", small=_EIGHT, wide=_WIDE)
@instruction("v_cvt_sr_{small}_{wide}", small="f16 bf16", wide=_SINGLE)
@instruction("v_cvt_sr_{count}{small}_{wide}", count=_counts("pk_"), small="f16 bf16", wide=_SINGLE)
@instruction(
    "v_cvt_scalef32_{count}{small}_{wide} v_cvt_scalef32_sr_{count}{small}_{wide}",
    count=_COUNTS,
    small=f"{_EIGHT} {_SIX} fp4",
    wide=_WIDE,
)
def _narrow(context: Context, *, small: str, wide: Format, count: int = 1) -> None:
    """The operands are one or two of values, then any random bits, then any scale, which divides."""
    stochastic, scaled = "_sr_" in context.name, "_scale" in context.name
    operands = len(context.operands) - 1 - stochastic - scaled
    in_two = wide.bits == 32 and ("2xpk" in context.name or (count == 2 and not (stochastic and scaled)))
    if operands != 1 + in_two:
        raise Unsupported(f"it takes {2 + in_two + stochastic + scaled} operands")
    result = _small_format(context, small)
    parts = _parts(context, count * wide.bits, count * result.bits)
    sources, lanes = _wide_sources(context, wide, count, operands, parts.source)
    values = sources
    if scaled:
        factor = 1.0 / _scale_in_exponent(context, len(context.operands) - 1)
        values = [value * factor for value in sources]
    saturates = context.mode.saturates_halves
    if saturates and result.bits == 8:
        values = [
            _saturated(value, source, result, count == 8)
            for value, source in zip(values, sources, strict=True)
        ]
    if stochastic:
        seed = context.bits(1 + operands, slot=SRC0 + operands)
        noise = _noise(seed, shared=count > 1 and context.has("rdna_isa"))
        codes = [result.encode(value, saturate=saturates, noise=next(noise)) for value in values]
    else:
        codes = [result.encode(value) for value in values]
    _write(context, codes, result.bits, parts.result, lanes)
