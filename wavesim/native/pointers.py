"""Raw host memory for compiled code. Every address that reaches these has been checked."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

I8, I32, I64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)
HOST_LINE = 64  # bytes
MIXER = 0x2545F4914F6CDD1D  # a product with it has hashed high bits


def native(emit: Callable[..., ir.Value | None]) -> Any:
    """Turn `emit(builder, *int64 values)` into a function of compiled code that returns an int64."""

    def typer(_context: Any, *arguments: Any) -> Any:
        def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
            wide = [
                context.cast(builder, builder.extract_value(values[0], position), kind, types.int64)
                for position, kind in enumerate(signature.args[0])
            ]
            result = emit(builder, *wide)
            return I64(0) if result is None else result

        return types.int64(types.StarArgTuple.from_types(arguments)), generate

    typer.__name__ = emit.__name__
    return intrinsic(typer)


def at(builder: ir.IRBuilder, address: ir.Value, kind: ir.Type, offset: ir.Value | int = 0) -> ir.Value:
    start = (builder.inttoptr if address.type == I64 else builder.bitcast)(address, I8.as_pointer())
    moved = builder.gep(start, [I64(offset) if isinstance(offset, int) else offset])
    return builder.bitcast(moved, kind.as_pointer())


def read(builder: ir.IRBuilder, address: ir.Value, kind: ir.Type, offset: ir.Value | int = 0) -> ir.Value:
    return builder.load(at(builder, address, kind, offset), align=1)


def write(builder: ir.IRBuilder, address: ir.Value, value: ir.Value, offset: ir.Value | int = 0) -> None:
    builder.store(value, at(builder, address, value.type, offset), align=1)


def _accessors(kind: ir.IntType) -> tuple[Any, Any]:
    def peek(builder: ir.IRBuilder, address: ir.Value) -> ir.Value:
        return builder.zext(read(builder, address, kind), I64)

    def poke(builder: ir.IRBuilder, address: ir.Value, value: ir.Value) -> None:
        write(builder, address, builder.trunc(value, kind))

    return native(peek), native(poke)


peek8, poke8 = _accessors(I8)
peek16, poke16 = _accessors(ir.IntType(16))
peek32, poke32 = _accessors(I32)
peek64, poke64 = _accessors(I64)


@native
def count_up(builder: ir.IRBuilder, address: ir.Value) -> ir.Value:
    """Add 1 to an int64 that threads share, and give the sum."""
    return builder.add(builder.atomic_rmw("add", at(builder, address, I64), I64(1), "seq_cst"), I64(1))


@native
def peek_shared(builder: ir.IRBuilder, address: ir.Value) -> ir.Value:
    return builder.load_atomic(at(builder, address, I64), "acquire", 8)


@native
def first_lane(builder: ir.IRBuilder, lanes: ir.Value) -> ir.Value:
    return builder.cttz(lanes, ir.IntType(1)(0))


@native
def lanes_in(builder: ir.IRBuilder, lanes: ir.Value) -> ir.Value:
    return builder.ctpop(lanes)


@native
def keep_apart(builder: ir.IRBuilder) -> None:
    """The function that calls this is not inlined: it would crowd its callers' registers, or be copied."""
    builder.function.attributes.add("noinline")


@native
def prefetch(builder: ir.IRBuilder, address: ir.Value) -> None:
    """A hint, which may name any address. It spares the host's first cache, which the registers fill."""
    place = at(builder, address, I8)
    signature = ir.FunctionType(ir.VoidType(), [place.type, I32, I32, I32])
    hint = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    builder.call(hint, [place, I32(0), I32(2), I32(1)])  # to be read, into the second cache, as data
