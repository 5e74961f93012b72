"""The operands of a matrix instruction, widened to a row for each element that a lane holds."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from wavesim.base.dtypes import as_dtype
from wavesim.native.microops import DST, LANES, PRODUCT_GROUP, ROW, SRC0, SRC1, SRC2, VECTOR
from wavesim.semantics.core.context import Context
from wavesim.semantics.core.floats import flush
from wavesim.semantics.core.formats import format_named
from wavesim.semantics.core.lanes import consecutive, lookup, permute, rows_at
from wavesim.semantics.core.minifloats import E5M3, code_values, minifloat
from wavesim.semantics.core.trace import Unsupported
from wavesim.semantics.core.values import F32, F64, I32, U32, join, select, unpack
from wavesim.semantics.matrix.lane_maps import MatrixShape, Placement
from wavesim.semantics.matrix.products import Elements, densified

_XF32_BITS = 0xFFFFE000
_F32 = format_named("f32")


def _elements(placement: Placement, element_at: Callable[[int], Any]) -> Elements:
    bits, row = np.unique(placement.bit, return_inverse=True)
    return Elements(
        [element_at(int(bit)) for bit in bits], row.reshape(placement.bit.shape) * LANES + placement.lane
    )


def _widen(context: Context, words: Sequence[U32], bit: int, name: str, signed: bool = True) -> Any:
    word, shift = divmod(bit, 32)
    if name == "f64":
        return F64.from_bits(join(*words[word : word + 2]))
    if name in ("f32", "xf32"):
        return F32.from_bits(words[word] & _XF32_BITS if name == "xf32" else words[word])
    if name == "i32":
        return I32(words[word])
    if name.startswith("i"):  # their products, and sums of those, are exact in f32
        return F32(I32((I32 if signed else U32)(words[word]).field(shift, int(name[-1]))))
    kind = minifloat(name, context.arch)
    if shift + kind.bits > 32:
        return kind.decode(unpack(words, bit, kind.bits))
    return kind.decode(words[word], shift)


def _widened_halves(context: Context, words: Sequence[U32]) -> list[F32]:
    rows = 2 * len(words)
    place = context.trace.compute("widen_halves", rows * ROW, consecutive(words), size=len(words))
    return [F32.from_bits(row) for row in rows_at(place, rows)]


def flushes(context: Context, shape: MatrixShape, matrix: str) -> bool:
    """Whether denormals in "a", "b", "c" or "d" count as zero."""
    if shape.a_type != "f32":
        return shape.a_type in ("f16", "bf16") and context.has("matrix_flushes_denormals")
    if not context.has("matrix_f32_inputs_obey_mode" if matrix in "ab" else "matrix_f32_sums_obey_mode"):
        return False
    return context.mode.flushes_outputs(_F32) if matrix == "d" else context.mode.flushes_inputs(_F32)


def _signs(context: Context, shape: MatrixShape) -> tuple[list[int], list[int]]:
    """neg_lo and neg_hi, for A, B and C."""
    if shape.a_type == "f64" and context.has("matrix_f64_negates"):
        blgp = context.modifier("blgp", 0)
        return [bit | blgp >> place & 1 for place, bit in enumerate(context.switches("neg", 3))], [0, 0, 0]
    if not context.has("rdna_isa"):
        return [0, 0, 0], [0, 0, 0]
    integers = shape.d_type == "i32"
    halves = shape.a.bits == 16 and context.has("matrix_negates_halves")
    signs = context.switches("neg_lo", 3), context.switches("neg_hi", 3)
    for name, given, factors in zip(("neg_lo", "neg_hi"), signs, (halves or integers, halves), strict=True):
        for matrix, bit, allowed in zip(
            "ABC", given, (factors, factors, not (integers or shape.sparse)), strict=True
        ):
            if bit and not allowed:
                raise Unsupported(f"the ISA guide requires its {name} bit for {matrix} to be 0")
    return signs


def _rows_by_copy(shape: MatrixShape) -> np.ndarray:
    """On RDNA3 each run of 16 lanes has its own A and B, so its rows of D are a block of their own.

    This gives [run, row], with the rows repeated until there are as many as lanes.
    """
    runs = 1 + len(shape.a.copies)
    return np.tile(np.arange(shape.m).reshape(-1, runs).T, runs)


def read_factor(context: Context, shape: MatrixShape, side: int) -> Elements:
    """A, made dense, for side 0 and B for side 1."""
    placement, name = ((shape.a, shape.a_type), (shape.b, shape.b_type))[side]
    # The f8f6f4 forms may be given more registers than a narrow format fills.
    count = max(placement.registers, context.operand(1 + side).size * shape.chooses_formats)
    _require_vector(context, 1 + side)
    words = context.words(1 + side, count, (SRC0, SRC1)[side])
    first_lanes = np.array([0, *placement.copies])[:, None]
    if placement.copies and side == 0:  # the engine wants a block's rows in neighbouring lanes
        words = [permute(word, (first_lanes + _rows_by_copy(shape)).ravel()) for word in words]
    low, high = (signs[side] for signs in _signs(context, shape))
    flushed = flushes(context, shape, "ab"[side])

    halves = _widened_halves(context, words) if name == "f16" else None

    def element_at(bit: int) -> Any:
        signed = bool(low) or not name.startswith("iu")
        value = halves[bit // 16] if halves else _widen(context, words, bit, name, signed)
        if flushed:
            value = select(abs(value) < 2.0**-14, value * 0.0, value) if name == "f16" else flush(value)
        negated = high if placement.bits == 16 and bit % 32 else low
        return -value if negated and not name.startswith("i") else value

    elements = _elements(placement, element_at)
    if placement.copies:
        block = elements.position[0] if side else elements.position[0, :PRODUCT_GROUP]
        return elements._replace(position=block + first_lanes[..., None])
    if side == 1 or shape.index is None:
        return elements
    _require_vector(context, 3)
    indices = context.words(3, shape.index.registers, SRC2)
    return densified(elements, _elements(shape.index, lambda bit: unpack(indices, bit, 2)))


def _require_vector(context: Context, position: int) -> None:
    if context.operand(position).kind not in ("v", "a"):
        raise Unsupported(f"operand {position + 1} must be a vector register")


def read_addend(context: Context, shape: MatrixShape) -> Elements:
    position, slot = (0, DST) if shape.sparse else (3, SRC2)
    is_constant = context.operand(position).kind in ("int", "float")
    if not is_constant:
        _require_vector(context, position)
    words = context.words(position, shape.c.registers, slot, format_named(shape.c_type))
    negated, absolute = (signs[2] for signs in _signs(context, shape))
    flushed = flushes(context, shape, "c")

    def element_at(bit: int) -> Any:
        value = _widen(context, words, 0 if is_constant else bit, shape.c_type)
        value = flush(value) if flushed else value
        value = abs(value) if absolute else value
        return -value if negated else value

    elements = _elements(shape.c, element_at)
    if shape.a.copies:
        return elements._replace(position=elements.position[0, _rows_by_copy(shape)[:, :PRODUCT_GROUP]])
    return elements


@functools.cache
def _scale_values(name: str) -> np.ndarray:
    """The f32 bits for each code. No scale has a sign."""
    codes = np.arange(256, dtype=np.uint8)
    if name == "e5m3":
        values = code_values(E5M3)
    elif name == "e4m3":
        values = (codes & 0x7F).view(as_dtype("float8_e4m3fn"))
    else:
        values = codes.view(as_dtype("float8_e8m0fnu"))
    return values.astype(np.float32).view(np.uint32)


def read_scales(context: Context, shape: MatrixShape, side: int) -> Elements:
    placement, name = ((shape.a_scale, shape.a_scale_type), (shape.b_scale, shape.b_scale_type))[side]
    assert placement and name
    operand, table = context.operand(4 + side), _scale_values(name)
    words = context.words(4 + side, placement.registers, VECTOR)

    def element_at(bit: int) -> F32:
        if operand.kind in ("v", "a"):
            return F32.from_bits(lookup(table, words[bit // 32] >> bit % 32))
        if context.has("matrix_scalar_scales_are_f32"):  # whatever op_sel says: llvm-project pull 158117
            return F32.from_bits(lookup(table, words[0] >> 23))
        if operand.kind == "s":
            return F32.from_bits(lookup(table, words[0]))
        if operand.value != 0:
            raise Unsupported("the only constant scale that the ISA guide defines is 0, which means 1.0")
        return F32(1.0)

    return _elements(placement, element_at)
