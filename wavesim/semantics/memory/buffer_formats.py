"""Buffer loads and stores that convert between registers and a data format in memory."""

from __future__ import annotations

import functools
import itertools
import operator
from typing import NamedTuple

import numpy as np

from wavesim.native.microops import DST
from wavesim.semantics.core.context import Context
from wavesim.semantics.core.floats import clamp
from wavesim.semantics.core.lanes import lookup
from wavesim.semantics.core.minifloats import HALF, TO_ZERO
from wavesim.semantics.core.observations import Access, Kind
from wavesim.semantics.core.registry import instruction
from wavesim.semantics.core.trace import Unsupported
from wavesim.semantics.core.values import F32, F64, I32, U32, Bool, first_true, pack, select
from wavesim.semantics.memory import access
from wavesim.semantics.memory.access import Location, Width
from wavesim.semantics.memory.buffer import first_address_operand, locate

UNORM, SNORM, USCALED, SSCALED, UINT, SINT, FLOAT = 0, 1, 2, 3, 4, 5, 7
_NUMBERS = ("UNORM", "SNORM", "USCALED", "SSCALED", "UINT", "SINT", "RESERVED_6", "FLOAT")
_FIXED = (UNORM, SNORM, USCALED, SSCALED, UINT, SINT)
# In the order of their codes, each with the number formats that gfx11 pairs it with. X is named last.
_LAYOUTS = {
    "INVALID": (UNORM,),
    "8": _FIXED,
    "16": (*_FIXED, FLOAT),
    "8_8": _FIXED,
    "32": (UINT, SINT, FLOAT),
    "16_16": (*_FIXED, FLOAT),
    "10_11_11": (FLOAT,),
    "11_11_10": (FLOAT,),
    "10_10_10_2": (UNORM, SNORM, UINT, SINT),
    "2_10_10_10": _FIXED,
    "8_8_8_8": _FIXED,
    "32_32": (UINT, SINT, FLOAT),
    "16_16_16_16": (*_FIXED, FLOAT),
    "32_32_32": (UINT, SINT, FLOAT),
    "32_32_32_32": (UINT, SINT, FLOAT),
    "RESERVED_15": (),
}
# gfx11's codes by name, each as the older `layout | number << 4`.
_UNIFIED = {
    f"BUF_FMT_{name}_{_NUMBERS[number]}": layout | number << 4
    for layout, (name, numbers) in enumerate(_LAYOUTS.items())
    for number in numbers
}
_CHANNEL_BITS = np.array(
    [int.from_bytes(bytes(map(int, name.split("_"))), "big") if name[0].isdigit() else 0 for name in _LAYOUTS]
)
_SIZES = (1, 2, 4, 8, 12, 16)
_DEFAULT_CODE = 1
_SELECT_ONE, _SELECT_X = 1, 4
_COUNTS = {"x": 1, "xy": 2, "xyz": 3, "xyzw": 4}
_FORMS = {
    **{f"format_{name}": (count, None) for name, count in _COUNTS.items()},
    **{
        f"{d16}_{name}": (count, 0) for name, count in _COUNTS.items() for d16 in ("format_d16", "d16_format")
    },
    **dict.fromkeys(("format_d16_hi_x", "d16_hi_format_x"), (1, 16)),
}


class _Format(NamedTuple):
    """All of it is known only at run time, when it comes from the descriptor."""

    widths: list[U32]  # of the four channels, in bits; 0 for one that is absent
    number: U32
    selects: list[U32]  # for each register, the channel or constant that it stands for

    @property
    def starts(self) -> list[U32]:
        """The first bit of each channel, and the end of the last."""
        return list(itertools.accumulate(self.widths, initial=U32(0)))

    @property
    def is_integer(self) -> Bool:
        return (self.number == UINT) | (self.number == SINT)

    @property
    def is_signed(self) -> Bool:
        return self.number.bit(0) & (self.number != FLOAT)


def _code_in_text(context: Context) -> int:
    given = context.modifier("format", None)
    if isinstance(given, int):
        return given
    if given is None:
        return int(context.modifier("dfmt", _DEFAULT_CODE) | context.modifier("nfmt", 0) << 4)
    layout, number = _DEFAULT_CODE, UNORM
    for word in str(given).strip("[]").split(","):
        if word in _UNIFIED:
            number, layout = divmod(_UNIFIED[word], 16)
        elif (name := word.removeprefix("BUF_DATA_FORMAT_")) in _LAYOUTS:
            layout = list(_LAYOUTS).index(name)
        elif (name := word.removeprefix("BUF_NUM_FORMAT_")) in _NUMBERS:
            number = _NUMBERS.index(name)
        else:
            raise Unsupported(f"there is no buffer format {word}")
    code, unified = layout | number << 4, list(_UNIFIED.values())
    if context.has("rdna_isa") and code not in unified:
        raise Unsupported(f"there is no buffer format {given}")
    return unified.index(code) if context.has("rdna_isa") else code


def _format(context: Context, descriptor: int) -> _Format:
    flags, unified = context.words(descriptor, 4)[3], context.has("rdna_isa")
    if context.name.startswith("tbuffer"):
        code, selects = U32(_code_in_text(context)), [U32(_SELECT_X + channel) for channel in range(4)]
    else:
        code = flags.field(12, 6) if unified else flags.field(15, 4) | flags.field(12, 3) << 4
        selects = [flags.field(3 * register, 3) for register in range(4)]
    if unified:
        context.fault("its buffer format is one that only images have", code >= len(_UNIFIED))
        code = lookup(np.array(list(_UNIFIED.values())), code)
    widths = lookup(_CHANNEL_BITS, code)
    return _Format([widths.field(8 * channel, 8) for channel in range(4)], code >> 4, selects)


def _by_size(where: Location, form: _Format) -> dict[int, Location]:
    """The lanes to move for each size that an element may have. It is in range whole or not at all."""
    assert where.limit is not None
    return {
        size: where._replace(lanes=where.lanes & (form.starts[-1] == 8 * size) & (where.limit >= size))
        for size in _SIZES
    }


def _largest(form: _Format, width: U32) -> U32:
    return U32(-1) >> (32 - width) >> U32(form.is_signed)


def _decode(form: _Format, words: list[U32], channel: int) -> U32:
    start, width = form.starts[channel], form.widths[channel]
    word = first_true(*((start >> 5 == n, words[n]) for n in range(1, channel + 1)), otherwise=words[0])
    top = word << (32 - width - start)
    whole = select(form.is_signed, U32(I32(top) >> (32 - width)), top >> (32 - width))
    number = select(form.is_signed, F32(I32(whole)), F32(whole))
    normalised = clamp(number / F32(_largest(form, width)), -1.0, 1.0, 0.0)
    # Floats of 10 and 11 bits are halves with no sign and a shorter fraction.
    small_float = HALF.decode(whole << (15 - width.min(15)))
    return first_true(
        (width == 0, U32(0)),
        (form.number <= SNORM, normalised.bits),
        (form.number <= SSCALED, number.bits),
        ((form.number == FLOAT) & (width < 32), small_float.bits),
        otherwise=whole,
    )


def _encode(form: _Format, value: U32, width: U32) -> U32:
    largest, number = _largest(form, width), F32.from_bits(value)
    scaled = F64(clamp(number, -1.0, 1.0, 0.0)) * F64(largest)
    rounded = select(form.number <= SNORM, scaled.apply("rint"), F64(number))
    signed = select(form.is_integer, I32(value), I32(rounded)).min(largest).max(~largest)
    unsigned = select(form.is_integer, value, U32(rounded)).min(largest)
    half = HALF.encode(number, TO_ZERO)
    bits = first_true(
        (form.is_signed, U32(signed)),
        (form.number != FLOAT, unsigned),
        (width == 32, value),
        (width == 16, half),
        (number < 0, U32(0)),
        otherwise=half >> (15 - width),
    )
    return select(width == 0, U32(0), bits & (U32(-1) >> (32 - width)))


def _narrowed(form: _Format, value: U32) -> U32:
    number, cut = F32.from_bits(value), (form.number == FLOAT) & (form.widths[0] == 32)
    return first_true(
        (form.is_integer, value), (cut, HALF.encode(number, TO_ZERO)), otherwise=HALF.encode(number)
    )


def _widened(form: _Format, word: U32, bit: int) -> U32:
    whole = select(form.is_signed, U32(I32(word).field(bit, 16)), word.field(bit, 16))
    return select(form.is_integer, whole, HALF.decode(word, bit).bits)


def _declare(context: Context, kind: Kind, count: int, half: int | None) -> None:
    """The format in the descriptor decides the bytes in memory, so those of the registers stand for them."""
    context.observations.memory = Access(kind, "global", count * (4 if half is None else 2))


@instruction("buffer_load_{shape} tbuffer_load_{shape}", shape=_FORMS)
def _(context: Context, *, shape: tuple[int, int | None]) -> None:
    count, half = shape
    first = first_address_operand(context)
    form = _format(context, first + 1)
    parts = [
        access.load(context, where, size) for size, where in _by_size(locate(context, first), form).items()
    ]
    _declare(context, "load", count, half)
    words = [functools.reduce(operator.or_, (part[n] for part in parts if n < len(part))) for n in range(4)]
    channels = [_decode(form, words, channel) for channel in range(4)]
    one = select(form.is_integer, U32(1), F32(1.0).bits)
    values = [
        first_true(
            (choice == _SELECT_ONE, one),
            *((choice == _SELECT_X + n, channel) for n, channel in enumerate(channels)),
            otherwise=U32(0),
        )
        for choice in form.selects[:count]
    ]
    if half is not None:
        values = [_narrowed(form, value) for value in values]
        if count % 2 and not half and not context.has("d16_clears_other_half"):
            values.append(context.words(0, (count + 1) // 2, DST)[-1] >> 16)
        values = pack(values, 16)
    if context.modifier("lds"):
        access.store_loaded_in_lds(context, values, Width(4 * len(values)))
    else:
        access.write_loaded(context, 0, values, Width(4 * len(values), half=half or None))


@instruction("buffer_store_{shape} tbuffer_store_{shape}", shape=_FORMS)
def _(context: Context, *, shape: tuple[int, int | None]) -> None:
    count, half = shape
    form = _format(context, 2)
    values = context.words(0, count if half is None else (count + 1) // 2, DST)
    if half is not None:
        context.field(0, "half")
        values = [_widened(form, values[n // 2], half + 16 * (n % 2)) for n in range(count)]
    values += [values[0]] * (4 - count)
    words = [U32(0)] * 4
    for channel, (start, width) in enumerate(zip(form.starts, form.widths, strict=False)):
        sources = (
            (choice == _SELECT_X + channel, value) for choice, value in zip(form.selects, values, strict=True)
        )
        bits = _encode(form, first_true(*sources, otherwise=values[channel]), width) << start
        for n in range(channel + 1):
            words[n] |= select(start >> 5 == n, bits, 0)
    for size, where in _by_size(locate(context, 1), form).items():
        access.store(context, where, words[: Width(size).words], size)
    _declare(context, "store", count, half)
