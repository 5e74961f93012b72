"""The micro-ops that touch only registers."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from llvmlite import ir
from numba.core import cgutils

from wavesim.engine.lane_ops import EMITTERS, Emitter, quietly_widened
from wavesim.engine.matrix_core import emit_product
from wavesim.engine.rows import BIT, BITS, DOUBLES, WORDS, constant, join, lanes_at_once, splat, write_lanes
from wavesim.native.jit import jit
from wavesim.native.microops import FIELDS, LANE_OPS, LANES, MICRO_OP, NAMES, ROW
from wavesim.native.pointers import I8, I32, I64, at, native, read, write

# Of the addresses of a micro-op, of the bases, of the handlers, and of a micro-op to stop at.
HANDLER = ir.FunctionType(I64, [I64] * 4)


class Operands(NamedTuple):
    """Host addresses, and the size field."""

    dst: ir.Value
    a: ir.Value
    b: ir.Value
    c: ir.Value
    mask: ir.Value
    size: ir.Value


def read_source(builder: ir.IRBuilder, address: ir.Value, kind: str, uniform: bool) -> ir.Value:
    if kind == "m":
        mask = read(builder, address, I64)
        return builder.trunc(mask, BIT) if uniform else builder.bitcast(mask, BITS)
    if uniform:
        return read(builder, address, I32 if kind == "w" else I64)
    low = read(builder, address, WORDS)
    return low if kind == "w" else join(builder, low, read(builder, address, WORDS, ROW))


def _write_result(builder: ir.IRBuilder, op: Operands, value: ir.Value, kind: str, uniform: bool) -> None:
    if uniform:
        write(builder, op.dst, builder.sext(value, I64) if kind == "m" else value)
        return
    lanes = read(builder, op.mask, I64)
    if kind == "m":
        write(builder, op.dst, builder.and_(builder.bitcast(value, I64), lanes))
    elif kind == "w":
        write_lanes(builder, op.dst, builder.bitcast(value, WORDS), lanes)
    else:
        doubles = builder.bitcast(value, DOUBLES)
        write_lanes(builder, op.dst, builder.trunc(doubles, WORDS), lanes)
        write_lanes(
            builder, op.dst, builder.trunc(builder.lshr(doubles, constant(DOUBLES, 32)), WORDS), lanes, ROW
        )


def lane_op(
    name: str, uniform: bool, special: Emitter | None = None
) -> Callable[[ir.IRBuilder, Operands], None]:
    result, sources = LANE_OPS[name].split(":")

    def emit(builder: ir.IRBuilder, op: Operands) -> None:
        values = [read_source(builder, *source, uniform) for source in zip(op[1:4], sources, strict=False)]
        emitter = special or EMITTERS.get(name) or EMITTERS[name[:-2]]
        _write_result(builder, op, emitter(builder, *values), result, uniform)

    return emit


def _broadcast(kind: str) -> Callable[[ir.IRBuilder, Operands], None]:
    return lambda builder, op: _write_result(
        builder, op, splat(builder, read_source(builder, op.a, kind, True)), kind, False
    )


def _word_offset(builder: ir.IRBuilder, index: ir.Value, last: ir.Value | None = None) -> ir.Value:
    if last is not None:
        index = builder.and_(builder.zext(index, I64), last)
    return builder.shl(index, I64(2))


def _gather(builder: ir.IRBuilder, op: Operands) -> None:
    count = lanes_at_once()
    with cgutils.for_range_slice(builder, I64(0), I64(ROW), I64(4 * count)) as (first, _):
        indices, words = at(builder, op.b, I8, first), ir.VectorType(I32, count)(ir.Undefined)
        for lane in range(count):
            source = _word_offset(builder, read(builder, indices, I32, 4 * lane), op.size)
            words = builder.insert_element(words, read(builder, op.a, I32, source), I32(lane))
        write(builder, op.dst, words, first)


def _scatter(builder: ir.IRBuilder, op: Operands) -> None:
    write(builder, op.dst, constant(WORDS, 0))
    lanes = read(builder, op.c, I64)
    with (
        cgutils.for_range(builder, I64(LANES)) as loop,
        builder.if_then(builder.trunc(builder.lshr(lanes, loop.index), BIT)),
    ):
        lane = _word_offset(builder, loop.index)
        target = _word_offset(builder, read(builder, op.b, I32, lane), I64(LANES - 1))
        write(builder, op.dst, read(builder, op.a, I32, lane), target)


def _read_lane(builder: ir.IRBuilder, op: Operands) -> None:
    lane = _word_offset(builder, read(builder, op.b, I32), I64(LANES - 1))
    write(builder, op.dst, read(builder, op.a, I32, lane))


def _copy_rows(builder: ir.IRBuilder, op: Operands) -> None:
    lanes = read(builder, op.mask, I64)
    with cgutils.for_range(builder, op.size) as loop:
        offset = builder.mul(loop.index, I64(ROW))
        write_lanes(builder, op.dst, read(builder, op.a, WORDS, offset), lanes, offset)


def _copy_words(builder: ir.IRBuilder, op: Operands) -> None:
    with cgutils.for_range(builder, op.size) as loop:
        offset = _word_offset(builder, loop.index)
        write(builder, op.dst, read(builder, op.a, I32, offset), offset)


def _widen_halves(builder: ir.IRBuilder, op: Operands) -> None:
    with cgutils.for_range(builder, op.size) as loop:
        offset = builder.mul(loop.index, I64(ROW))
        words, target = read(builder, op.a, WORDS, offset), builder.add(op.dst, builder.shl(offset, I64(1)))
        for half in range(2):
            write(builder, target, quietly_widened(builder, words, 16 * half), half * ROW)


def _set_rounding(builder: ir.IRBuilder, op: Operands) -> None:
    # MODE counts nearest, up, down, to zero from 0; LLVM counts them 1, 2, 3, 0.
    mode = builder.and_(builder.add(builder.trunc(op.size, I32), I32(1)), I32(3))
    signature = ir.FunctionType(ir.VoidType(), [I32])
    builder.call(cgutils.get_or_insert_function(builder.module, signature, "llvm.set.rounding"), [mode])


EMITTERS_BY_NAME: dict[str, Callable[[ir.IRBuilder, Operands], None]] = {
    **{name: lane_op(name, False) for name in LANE_OPS},
    **{f"s_{name}": lane_op(name, True) for name in LANE_OPS},
    "broadcast32": _broadcast("w"),
    "broadcast64": _broadcast("d"),
    "gather": _gather,
    "scatter": _scatter,
    "read_lane": _read_lane,
    "copy": _copy_rows,
    "s_copy": _copy_words,
    "product": lambda builder, op: emit_product(builder, *op, sparse=False),
    "sparse_product": lambda builder, op: emit_product(builder, *op, sparse=True),
    "widen_halves": _widen_halves,
    "rounding": _set_rounding,
}


def field_of(builder: ir.IRBuilder, op: ir.Value, name: str) -> ir.Value:
    return builder.sext(read(builder, op, I32, 4 * FIELDS.index(name)), I64)


def _call(builder: ir.IRBuilder, handler: ir.Value, *arguments: ir.Value, tail: str = "musttail") -> ir.Value:
    return builder.call(builder.inttoptr(handler, HANDLER.as_pointer()), arguments, tail=tail)


def _handler_of(builder: ir.IRBuilder, op: ir.Value, handlers: ir.Value) -> ir.Value:
    return read(builder, handlers, I64, builder.shl(field_of(builder, op, "code"), I64(3)))


def go_on_after(builder: ir.IRBuilder, op: ir.Value) -> None:
    _, bases, handlers, stop = builder.function.args
    following = builder.add(op, I64(MICRO_OP.itemsize))
    for test, value, bound in (("!=", field_of(builder, op, "last"), I64(0)), ("==", following, stop)):
        with builder.if_then(builder.icmp_signed(test, value, bound), likely=False):
            builder.ret(I64(0))
    builder.ret(_call(builder, _handler_of(builder, following, handlers), following, bases, handlers, stop))


def _define(function: ir.Function, name: str) -> None:
    builder = ir.IRBuilder(function.append_basic_block())
    op, bases, *_ = function.args
    if name == "fused":
        builder.ret(_call(builder, read(builder, op, I64, 4 * FIELDS.index("size")), *function.args))
        return
    if name not in EMITTERS_BY_NAME and name != "skip":
        builder.ret(op)
        return
    addresses = []
    for field in Operands._fields[:-1]:
        encoded = field_of(builder, op, field)
        base = read(builder, bases, I64, builder.shl(builder.and_(encoded, I64(7)), I64(3)))
        addresses.append(builder.add(base, builder.ashr(encoded, I64(3))))
    operands = Operands._make([*addresses, field_of(builder, op, "size")])
    if name == "skip":
        skipped = builder.select(read_source(builder, operands.a, "m", True), I64(0), operands.size)
        op = builder.add(op, builder.mul(skipped, I64(MICRO_OP.itemsize)))
    else:
        EMITTERS_BY_NAME[name](builder, operands)
    go_on_after(builder, op)


@native
def _enter_handlers(builder: ir.IRBuilder, op: ir.Value, bases: ir.Value, stop: ir.Value) -> ir.Value:
    """Run micro-ops from address `op` on. Gives 0 at their end or at `stop`, or the first op of another kind.

    Each operation is a function that jumps to the next: LLVM compiles many small functions far faster
    than one large one, and the host predicts their jumps better.
    """
    module = builder.module
    functions = [ir.Function(module, HANDLER, module.get_unique_name(f"wavesim.{name}")) for name in NAMES]
    for function, name in zip(functions, NAMES, strict=True):
        function.linkage = "internal"
        _define(function, name)
    pointers = ir.Constant(ir.ArrayType(functions[0].type, len(functions)), functions)
    handlers = builder.ptrtoint(cgutils.global_constant(builder, "wavesim.alu", pointers), I64)
    return _call(builder, _handler_of(builder, op, handlers), op, bases, handlers, stop, tail="")


@jit
def run_alu(op: int, bases: int, stop: int) -> int:
    """A function of its own, so that all callers share one copy of the handlers."""
    stopped: int = _enter_handlers(op, bases, stop)
    return stopped
