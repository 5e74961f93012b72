"""Builds the Case for a matrix instruction from where its elements lie, with NumPy's product to expect."""

import dataclasses
import zlib
from typing import NamedTuple

import ml_dtypes
import numpy as np

from tests.instructions.case import Case, register_range

DTYPES = {
    **{"f64": np.float64, "f32": np.float32, "xf32": np.float32, "f16": np.float16},
    **{"bf16": ml_dtypes.bfloat16, "fp8": ml_dtypes.float8_e4m3fn, "bf8": ml_dtypes.float8_e5m2},
    **{"fp8z": ml_dtypes.float8_e4m3fnuz, "bf8z": ml_dtypes.float8_e5m2fnuz},
    **{"fp6": ml_dtypes.float6_e2m3fn, "bf6": ml_dtypes.float6_e3m2fn, "fp4": ml_dtypes.float4_e2m1fn},
    **{"i32": np.int32, "i8": np.int8, "u8": np.uint8, "i4": ml_dtypes.int4, "u4": ml_dtypes.uint4},
    **{"u2": ml_dtypes.uint2, "e8m0": ml_dtypes.float8_e8m0fnu},
}
_IN_EVERY_FORMAT = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.5, -1, -1.5, -2, -3, -4, -6])
_INDEX_PAIRS = np.array([(0, 1), (0, 2), (0, 3), (1, 2), (1, 3), (2, 3)])


def is_integer(name):
    return name[0] in "iu"


def width(name):
    return (ml_dtypes.iinfo if is_integer(name) else ml_dtypes.finfo)(DTYPES[name]).bits


class Operand(NamedTuple):
    """`lane` and `bit` broadcast to [block, row, column], after an axis of copies if there are any."""

    type: str
    lane: np.ndarray
    bit: np.ndarray

    @property
    def shape(self):
        return (1, 1, *np.broadcast(self.lane, self.bit).shape)[-3:]

    @property
    def registers(self):
        return (int(np.max(self.bit)) + width(self.type) + 31) // 32

    def transposed(self):
        lane, bit = (each.swapaxes(-1, -2) for each in np.broadcast_arrays(self.lane, self.bit))
        return Operand(self.type, lane, bit)

    def _bits(self):
        lane, bit = np.broadcast_arrays(self.lane, self.bit)
        lane, bit = lane.reshape(-1, *self.shape, 1), bit.reshape(-1, *self.shape, 1)
        return lane, bit + np.arange(width(self.type))

    def placed(self, values, words):
        """`words`, [lane, register], with these values written into them."""
        codes = np.broadcast_to(values, self.shape).astype(DTYPES[self.type])[..., None].copy().view(np.uint8)
        bits = np.unpackbits(words.view(np.uint8), axis=1, bitorder="little")
        bits[self._bits()] = np.unpackbits(codes, axis=-1, bitorder="little")[..., : width(self.type)]
        return np.packbits(bits, axis=1, bitorder="little").view(np.uint32)

    def read(self, words):
        bits = np.unpackbits(np.ascontiguousarray(words).view(np.uint8), axis=1, bitorder="little")
        codes = np.packbits(bits[self._bits()][0], axis=-1, bitorder="little")
        return np.ascontiguousarray(codes).view(DTYPES[self.type])[..., 0].astype(np.float64)


@dataclasses.dataclass(frozen=True)
class Product:
    name: str
    wave_size: int
    a: Operand  # if sparse, of the values that are kept
    b: Operand
    c: Operand
    d: Operand
    index: Operand | None = None
    scales: tuple[Operand, ...] = ()  # [row, block of k] and [block of k, column]
    modifiers: str = ""
    accumulators: str = "v"

    def with_modifiers(self, modifiers, **changes):
        return dataclasses.replace(self, modifiers=f"{self.modifiers} {modifiers}".strip(), **changes)

    @property
    def result(self):
        """The destination's registers."""
        return _registers(self.accumulators, 96, self.c if self.index else self.d)

    def case(self, expect=None, *, a=None, b=None, c=None, index=None, scales=None, texts=None, state=None):
        """Values that are left out are drawn so that every sum is exact in any order.

        `expect` is D, or a function of A, B and C. `texts` replaces operands, by their position.
        """
        rng = np.random.default_rng(zlib.crc32(f"{self.name} {self.modifiers}".encode()))
        registers = dict(state or {})

        def fill(name, operand, values):
            """Gives the values as the instruction reads them, which under a broadcast is not all."""
            count = (self.c if name == self.result and self.index else operand).registers
            noise = rng.integers(1 << 32, size=(self.wave_size, count), dtype=np.uint32)
            values = self._drawn(rng, operand) if values is None else values
            registers[name] = operand.placed(values, noise)
            return operand.read(registers[name])

        third = _registers("v", 64, self.index) if self.index else _registers(self.accumulators, 64, self.c)
        names = [self.result, _registers("v", 0, self.a), _registers("v", 32, self.b), third]
        fill(self.result, self.d, None)
        a, b = fill(names[1], self.a, a), fill(names[2], self.b, b)
        c = fill(self.result if self.index else third, self.c, c)
        if self.index:
            pairs = rng.choice(_INDEX_PAIRS, a.size // 2).reshape(a.shape)
            places = fill(third, self.index, pairs if index is None else index).astype(int)
            a, kept = np.zeros((1, a.shape[1], 2 * a.shape[2])), a
            np.add.at(
                a[0], (np.arange(a.shape[1])[:, None], places[0] + np.arange(kept.shape[2]) // 2 * 4), kept[0]
            )
        if self.scales:
            names += [_registers("v", 16, self.scales[0]), _registers("v", 18, self.scales[1])]
            left, right = map(fill, names[4:], self.scales, scales or (None, None))
            block = a.shape[2] // left.shape[2]
            a, b = a * left.repeat(block, 2), b * right.repeat(block, 1)
        d = a @ b + c if expect is None else expect(a, b, c) if callable(expect) else expect
        if self.d.type == "i32":
            d = np.asarray(d).astype(np.int64)  # from there it wraps
        operands = ", ".join((dict(enumerate(names)) | (texts or {})).values())
        expected = {self.result: self.d.placed(d, registers[self.result]).squeeze()}
        code = f"{self.name} {operands} {self.modifiers}".strip()
        return Case(code, registers, expected, wave_size=self.wave_size)

    def _drawn(self, rng, operand):
        if any(operand is scale for scale in self.scales):
            return rng.choice([0.5, 1, 2, 4] if operand.type == "e8m0" else [0.5, 1, 1.5, 3], operand.shape)
        if is_integer(operand.type):
            limits = ml_dtypes.iinfo(DTYPES[operand.type])
            return rng.integers(limits.min, limits.max, operand.shape, endpoint=True)
        if width(self.d.type) == 16:
            return rng.integers(-2, 3, operand.shape)
        return rng.choice(_IN_EVERY_FORMAT, operand.shape)


def _registers(file, first, operand):
    return register_range(file, first, operand.registers)


def with_signs(product):
    """An iu8 or iu4 form in its four mixes of signed and unsigned."""
    for a_signed, b_signed in np.ndindex(2, 2):
        a = product.a._replace(type="ui"[a_signed] + product.a.type[1:])
        b = product.b._replace(type="ui"[b_signed] + product.b.type[1:])
        yield product.with_modifiers(f"neg_lo:[{a_signed},{b_signed},0]", a=a, b=b)
