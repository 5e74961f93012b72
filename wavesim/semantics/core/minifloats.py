"""Floats of 16 bits and fewer, to and from F32."""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np

from wavesim.arch import Arch
from wavesim.base.dtypes import as_dtype
from wavesim.semantics.core.floats import is_inf, is_nan, is_negative, round_to_odd
from wavesim.semantics.core.lanes import lookup
from wavesim.semantics.core.values import F32, I32, U32, Bool, Float, select

NEAREST, UP, DOWN, TO_ZERO = range(4)


class Minifloat(NamedTuple):
    dtype: str | None  # None for E5M3, the one format with no sign
    bits: int
    fraction_bits: int
    bias: int
    largest: int  # the codes of the largest finite value, of what overflow gives, and of a NaN
    overflow: int
    nan: int

    @property
    def sign(self) -> int:
        return 1 << self.bits - 1

    @property
    def largest_value(self) -> float:
        return float(code_values(self)[self.largest])

    def decode(self, word: U32, first_bit: int = 0) -> F32:
        """The element at `first_bit` of a word, exactly."""
        if self is HALF:
            return F32.of("f16_to_f32", word, U32(first_bit))
        if self.bits == 16:
            return F32.from_bits(word & 0xFFFF0000 if first_bit else word << 16)
        return F32.from_bits(lookup(code_values(self).view(np.uint32), word >> first_bit))

    def encode(
        self, x: Float, rounding: int = NEAREST, saturate: bool = False, noise: U32 | None = None
    ) -> U32:
        """The code for x. `saturate` stops finite values at the largest.

        With `noise`, its top bits are added below the last place and the sum is cut: stochastic rounding.
        """
        single = round_to_odd(x)
        if self is HALF and rounding == NEAREST and not saturate and noise is None:
            return U32.of("f32_to_f16", single)
        magnitude = abs(single).bits
        biased = I32(magnitude >> 23).max(1)
        significand = magnitude - ((biased - 1) << 23)
        # The code's exponent field less one, and how far below its normal range the value is.
        field = biased - (128 - self.bias)
        dropped = U32((23 - self.fraction_bits - field.min(0)).min(31))
        below = (U32(1) << dropped) - 1
        negative = is_negative(single)
        away = (
            Bool(rounding == NEAREST) if rounding in (NEAREST, TO_ZERO) else negative ^ Bool(rounding == UP)
        )
        if noise is not None:
            usual = 23 - self.fraction_bits
            significand, dropped = significand >> (-field).clip(0, 31), U32(usual)
            increment = noise >> (32 - usual)
        elif rounding == NEAREST:
            increment = (below >> 1) + ((significand >> dropped) & 1)
        else:
            increment = select(away, below, 0)
        code = U32(field.max(0) << self.fraction_bits) + ((significand + increment) >> dropped)
        overflows = is_inf(single) if saturate else is_inf(single) | away
        code = select(code > self.largest, select(overflows, U32(self.overflow), self.largest), code)
        if self.dtype is None:
            return select(is_nan(single), U32(self.nan), code)
        signed = code | select(negative, U32(self.sign), 0)
        nan = U32(self.nan)
        if self.nan == self.sign:  # the code of -0 is the NaN
            signed = select(code == 0, code, signed)
        elif self.bits == 16:
            payload = (magnitude >> (23 - self.fraction_bits)).field(0, self.fraction_bits)
            nan = nan | payload | (signed & self.sign)
        else:
            nan |= signed & self.sign
        return select(is_nan(single), nan, signed)


@functools.cache
def code_values(kind: Minifloat) -> np.ndarray:
    codes = np.arange(1 << kind.bits, dtype=np.uint8)
    if kind.dtype is not None:
        return codes.view(as_dtype(kind.dtype)).astype(np.float32)
    values = (codes.astype(np.uint32) << 23 - kind.fraction_bits).view(np.float32) * 2.0 ** (127 - kind.bias)
    return np.where(codes == kind.nan, np.float32("nan"), values)


HALF = Minifloat("float16", 16, 10, 15, 0x7BFF, 0x7C00, 0x7E00)
BRAIN = Minifloat("bfloat16", 16, 7, 127, 0x7F7F, 0x7F80, 0x7FC0)
E5M3 = Minifloat(None, 8, 3, 15, 0xFE, 0xFF, 0xFF)
_EVERYWHERE = {
    "f16": HALF,
    "bf16": BRAIN,
    "fp6": Minifloat("float6_e2m3fn", 6, 3, 1, 0x1F, 0x1F, 0x1F),
    "bf6": Minifloat("float6_e3m2fn", 6, 2, 3, 0x1F, 0x1F, 0x1F),
    "fp4": Minifloat("float4_e2m1fn", 4, 1, 1, 0x7, 0x7, 0x7),
}
_OCP = {
    "fp8": Minifloat("float8_e4m3fn", 8, 3, 7, 0x7E, 0x7F, 0x7F),
    "bf8": Minifloat("float8_e5m2", 8, 2, 15, 0x7B, 0x7C, 0x7E),
}
_FNUZ = {
    "fp8": Minifloat("float8_e4m3fnuz", 8, 3, 8, 0x7F, 0x80, 0x80),
    "bf8": Minifloat("float8_e5m2fnuz", 8, 2, 16, 0x7F, 0x80, 0x80),
}


def minifloat(name: str, arch: Arch) -> Minifloat:
    """What a format's name in a mnemonic means on this GPU."""
    return _EVERYWHERE.get(name) or (_FNUZ if arch.has("fp8_fnuz") else _OCP)[name]
