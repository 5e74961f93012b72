"""The values that definitions compute with. Each operator records a micro-op.

A value is uniform or differs by lane; the two mix freely, and Python numbers take the type of the
other operand. Integers wrap, and shift counts are taken modulo the width. `U32(x)` and its kin
convert; `x.bits` and `F32.from_bits(x)` reinterpret.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from wavesim.native.microops import LANE_OPS, LANES, ROW
from wavesim.semantics.core.trace import Place, Trace

V = TypeVar("V", bound="Value")

_FOLDS: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
}


class Value:
    BITS: ClassVar[int]
    place: Place
    uniform: bool
    known: int | None  # the bits of a constant

    def __init__(self, source: Any) -> None:
        made = self._convert(source)
        self.__dict__.update(made.__dict__)

    @classmethod
    def _convert(cls, source: Any) -> Value:
        raise NotImplementedError

    @classmethod
    def at(cls, place: Place, uniform: bool, known: int | None = None) -> Self:
        value = cls.__new__(cls)
        value.place, value.uniform, value.known = place, uniform, known
        return value

    @classmethod
    def from_bits(cls, bits: Value | int) -> Self:
        if isinstance(bits, Value):
            assert bits.BITS == cls.BITS
            return cls.at(bits.place, bits.uniform, bits.known)
        bits &= (1 << cls.BITS) - 1
        return cls.at(Trace.current.pool.constant(bits.to_bytes(8, "little")), True, bits)

    @classmethod
    def of(cls, name: str, *sources: Value, mask: Bool | None = None) -> Self:
        """The result of a lane operation."""
        uniform = all(source.uniform for source in sources) and mask is None
        places = [source.place if uniform else source.spread() for source in sources]
        size = 8 if uniform or LANE_OPS[name][0] == "m" else cls.BITS // 32 * ROW
        place = Trace.current.compute(
            f"s_{name}" if uniform else name, size, *places, mask=None if mask is None else mask.place
        )
        return cls.at(place, uniform)

    def spread(self) -> Place:
        """Where the value lies for every lane."""
        if not self.uniform:
            return self.place
        if self.known is None:
            return Trace.current.compute(f"broadcast{self.BITS}", self.BITS // 32 * ROW, self.place)
        words = [self.known >> shift & 0xFFFFFFFF for shift in range(0, self.BITS, 32)]
        return Trace.current.pool.constant(b"".join(word.to_bytes(4, "little") * LANES for word in words))

    def words(self) -> list[U32]:
        if self.known is not None:
            return [U32(self.known >> shift) for shift in range(0, self.BITS, 32)]
        step = 4 if self.uniform else ROW
        return [U32.at(self.place.moved(step * word), self.uniform) for word in range(self.BITS // 32)]

    def _coerce(self, other: Any) -> Self:
        if not isinstance(other, Value):
            return type(self)(other)
        assert other.BITS == self.BITS and isinstance(other, Float) == isinstance(self, Float), "mixed types"
        return self.from_bits(other)

    def _binary(self, name: str, other: Any) -> Self:
        return self.of(f"{name}{self.BITS}", self, self._coerce(other))

    def _compare(self, name: str, other: Any) -> Bool:
        return Bool.of(f"{name}{self.BITS}", self, self._coerce(other))

    def __gt__(self, other: Any) -> Bool:
        return self._coerce(other) < self

    def __ge__(self, other: Any) -> Bool:
        return self._coerce(other) <= self

    def __lt__(self, other: Any) -> Bool:
        raise NotImplementedError

    def __le__(self, other: Any) -> Bool:
        raise NotImplementedError

    def __bool__(self) -> bool:
        raise TypeError("a traced value has no truth value yet; use select()")


class Bool(Value):
    """A lane mask. A uniform one has all its bits alike."""

    BITS = 64

    @classmethod
    def _convert(cls, source: bool) -> Value:
        return cls.from_bits(-int(source))

    @classmethod
    def from_mask(cls, mask: U64) -> Bool:
        assert mask.uniform
        return cls.at(mask.place, False, mask.known)

    @property
    def mask(self) -> U64:
        return U64.at(self.place, True, self.known)

    def spread(self) -> Place:
        return self.place

    def _logic(self, other: Bool, combine: Callable[[U64, U64], U64]) -> Bool:
        mask = combine(self.mask, other.mask)
        return Bool.at(mask.place, self.uniform and other.uniform, mask.known)

    def __and__(self, other: Bool) -> Bool:
        return self._logic(other, operator.and_)

    def __or__(self, other: Bool) -> Bool:
        return self._logic(other, operator.or_)

    def __xor__(self, other: Bool) -> Bool:
        return self._logic(other, operator.xor)

    def __invert__(self) -> Bool:
        return self ^ Bool(True)


class Int(Value):
    SIGNED: ClassVar[bool]

    @classmethod
    def _convert(cls, source: Any) -> Value:
        if isinstance(source, Bool):
            return select(source, cls(1), cls(0))
        if isinstance(source, Float):  # towards zero, saturating; NaN gives 0
            assert cls.BITS == 32
            return cls.of("f64_to_i32" if cls.SIGNED else "f64_to_u32", F64(source))
        if not isinstance(source, Int):
            return cls.from_bits(operator.index(source))
        if source.known is not None:
            return cls.from_bits(source.number)
        if source.BITS >= cls.BITS:
            return cls.at(source.place, source.uniform)
        return cls.of("sext" if source.SIGNED else "zext", source)

    @property
    def number(self) -> int:
        """A constant, as a Python int."""
        assert self.known is not None
        return self.known - (self.known >> (self.BITS - 1) << self.BITS) if self.SIGNED else self.known

    @property
    def bits(self) -> Any:
        return (U32 if self.BITS == 32 else U64)(self)

    @property
    def signed(self) -> Any:
        return (I32 if self.BITS == 32 else I64)(self)

    def _binary(self, name: str, other: Any) -> Self:
        other = self._coerce(other)
        if name in _FOLDS and self.known is not None:
            if other.known is not None:
                return self.from_bits(_FOLDS[name](self.known, other.known))
            if name != "sub":
                return other._binary(name, self)
        neutral = {"add": 0, "sub": 0, "or": 0, "xor": 0, "mul": 1, "and": (1 << self.BITS) - 1}
        if other.known is not None and other.known == neutral.get(name):
            return self
        return other if other.known == 0 and name in ("and", "mul") else super()._binary(name, other)

    def _shift(self, name: str, count: Int | int) -> Self:
        count = U32(count)
        if count.known is not None:
            steps = count.known % self.BITS
            if self.known is not None:
                return self.from_bits(self.number << steps if name == "shl" else self.number >> steps)
            if steps == 0:
                return self
        return self if self.known == 0 else self.of(f"{name}{self.BITS}", self, count)

    def __add__(self, other: Int | int) -> Self:
        return self._binary("add", other)

    def __sub__(self, other: Int | int) -> Self:
        return self._binary("sub", other)

    def __rsub__(self, other: int) -> Self:
        return self._coerce(other) - self

    def __mul__(self, other: Int | int) -> Self:
        return self._binary("mul", other)

    def __and__(self, other: Int | int) -> Self:
        return self._binary("and", other)

    def __or__(self, other: Int | int) -> Self:
        return self._binary("or", other)

    def __xor__(self, other: Int | int) -> Self:
        return self._binary("xor", other)

    def __lshift__(self, count: Int | int) -> Self:
        return self._shift("shl", count)

    def __rshift__(self, count: Int | int) -> Self:
        return self._shift("sar" if self.SIGNED else "shr", count)

    def __neg__(self) -> Self:
        return 0 - self

    def __invert__(self) -> Self:
        return self ^ -1

    def __abs__(self) -> Self:
        return self.max(-self)

    def __eq__(self, other: Any) -> Bool:  # type: ignore[override]
        return self._compare("eq", other)

    def __ne__(self, other: Any) -> Bool:  # type: ignore[override]
        return self._compare("ne", other)

    def __lt__(self, other: Any) -> Bool:
        return self._compare("slt" if self.SIGNED else "ult", other)

    def __le__(self, other: Any) -> Bool:
        return self._compare("sle" if self.SIGNED else "ule", other)

    def min(self, other: Int | int) -> Self:
        return self._binary("smin" if self.SIGNED else "umin", other)

    def max(self, other: Int | int) -> Self:
        return self._binary("smax" if self.SIGNED else "umax", other)

    def clip(self, low: int, high: int) -> Self:
        return self.max(low).min(high)

    def popcount(self) -> U32:
        return U32(self.of(f"popcount{self.BITS}", self))

    def leading_zeros(self) -> U32:
        return U32(self.of(f"clz{self.BITS}", self))

    def trailing_zeros(self) -> U32:
        return U32(self.of(f"ctz{self.BITS}", self))

    def reversed(self) -> Self:
        return self.of(f"reverse{self.BITS}", self)

    def field(self, low: int, width: int) -> Self:
        """`width` bits from bit `low` on, extended as the type says."""
        if self.SIGNED:
            return self << (self.BITS - low - width) >> (self.BITS - width)
        return self >> low if low + width == self.BITS else (self >> low) & ((1 << width) - 1)

    def with_field(self, low: int, width: int, value: Int | int) -> Self:
        ones = ((1 << width) - 1) << low
        return (self & ~ones) | ((type(self)(value) << low) & ones)

    def bit(self, position: Int | int) -> Bool:
        return (self & (type(self)(1) << position)) != 0


class U32(Int):
    BITS, SIGNED = 32, False


class I32(Int):
    BITS, SIGNED = 32, True


class U64(Int):
    BITS, SIGNED = 64, False


class I64(Int):
    BITS, SIGNED = 64, True


class Float(Value):
    FRACTION_BITS: ClassVar[int]
    BIAS: ClassVar[int]
    narrow: F32 | None = None  # the F32 that this was widened from

    @classmethod
    def _convert(cls, source: Any) -> Value:
        if isinstance(source, Int):
            assert source.BITS == 32
            return cls.of(f"{'i' if source.SIGNED else 'u'}32_to_f{cls.BITS}", source)
        if not isinstance(source, Float):
            with np.errstate(over="ignore"):
                return cls.from_bits(
                    int.from_bytes(np.array(source, f"<f{cls.BITS // 8}").tobytes(), "little")
                )
        if isinstance(source, cls):
            return source
        if isinstance(source, F64):
            return cls.of("f64_to_f32", source) if source.narrow is None else source.narrow
        wide = cls.of("f32_to_f64", source)
        wide.narrow = F32(source)
        return wide

    @property
    def bits(self) -> Any:
        return (U32 if self.BITS == 32 else U64).from_bits(self)

    def __add__(self, other: Float | float) -> Self:
        return self._binary("fadd", other)

    def __sub__(self, other: Float | float) -> Self:
        return self._binary("fsub", other)

    def __mul__(self, other: Float | float) -> Self:
        return self._binary("fmul", other)

    def __truediv__(self, other: Float | float) -> Self:
        return self._binary("fdiv", other)

    def __rtruediv__(self, other: float) -> Self:
        return self._coerce(other) / self

    def __neg__(self) -> Self:
        return self.from_bits(self.bits ^ (1 << self.BITS - 1))

    def __abs__(self) -> Self:
        return self.from_bits(self.bits & ((1 << self.BITS - 1) - 1))

    def __eq__(self, other: Any) -> Bool:  # type: ignore[override]
        return self._compare("feq", other)

    def __ne__(self, other: Any) -> Bool:  # type: ignore[override]
        return ~(self == other)

    def __lt__(self, other: Any) -> Bool:
        return self._compare("flt", other)

    def __le__(self, other: Any) -> Bool:
        return self._compare("fle", other)

    def fma(self, factor: Float | float, addend: Float | float) -> Self:
        return self.of(f"fma{self.BITS}", self, self._coerce(factor), self._coerce(addend))

    def apply(self, function: str) -> Self:
        """sqrt, floor, trunc or rint; or, worked out in f64, exp2, log2 or sin."""
        if function in LANE_OPS:
            return type(self)(F64.of(function, F64(self)))
        return self.of(f"{function}{self.BITS}", self)


class F32(Float):
    BITS, FRACTION_BITS, BIAS = 32, 23, 127


class F64(Float):
    BITS, FRACTION_BITS, BIAS = 64, 52, 1023


# In a definition's signature these name the operand's format. Its value is a wider type's.
F16 = F64
U16 = U32
I16 = I32


def select(condition: Bool, chosen: V, other: Any) -> V:
    other = chosen._coerce(other)
    if condition.known in (0, (1 << 64) - 1):
        return chosen if condition.known else other
    return chosen.of(f"select{chosen.BITS}", chosen, other, condition)


def seldom(condition: Bool, rare: Callable[[], Sequence[U32]], usual: Sequence[U32]) -> list[U32]:
    """As `select` on a uniform condition, but `rare`, which has no effects, costs nothing unless it holds."""
    assert condition.uniform
    trace = Trace.current
    places = [trace.temporary(ROW) for _ in usual]

    def assign(values: Sequence[U32]) -> None:
        for place, value in zip(places, values, strict=True):
            trace.move("mov32", place, value.spread())

    assign(usual)
    with trace.only_if(condition.place):
        assign(rare())
    return [U32.at(place, False) for place in places]


def seldom_lanes(condition: Bool, rare: Callable[[], Bool], usual: Bool) -> Bool:
    """As `seldom`, for a lane mask."""
    trace = Trace.current
    trace.move("s_mov64", place := trace.temporary(8), usual.place)
    with trace.only_if(condition.place):
        trace.move("s_mov64", place, rare().place)
    return Bool.at(place, False)


def first_true(*cases: tuple[Bool, V], otherwise: V) -> V:
    for condition, value in reversed(cases):
        otherwise = select(condition, value, otherwise)
    return otherwise


def join(low: Int, high: Int) -> U64:
    if low.known is not None and high.known is not None:
        return U64(low.known | high.known << 32)
    if low.uniform == high.uniform and low.place.moved(4 if low.uniform else ROW) == high.place:
        return U64.at(low.place, low.uniform)
    return U64.of("join", low, high)


def pack(fields: Sequence[Int], width: int) -> list[U32]:
    """The low `width` bits of each field, one after another, in as many words as that takes."""
    words = [U32(0)] * -(-len(fields) * width // 32)
    for position, field in enumerate(fields):
        word, shift = divmod(position * width, 32)
        bits = U32(field) if shift + width == 32 else U32(field).field(0, width)
        words[word] |= bits << shift
        if shift + width > 32:
            words[word + 1] |= bits >> (32 - shift)
    return words


def unpack(words: Sequence[U32], bit: int, width: int) -> U32:
    """The field that starts at `bit`, which may straddle two words."""
    word, shift = divmod(bit, 32)
    if shift + width <= 32:
        return words[word].field(shift, width)
    return ((words[word] >> shift) | (words[word + 1] << (32 - shift))).field(0, width)
